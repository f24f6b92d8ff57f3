//! Logs that would have shown a failed task, and show none.

use super::rule::RULE;
use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::pace;
use crate::topology::Node;

sentences! {
    enum NoFailure {
        InLogs { nodes: u64, period: Span } =>
            "No task's exception was logged on {nodes} node{nodes:#} from {period}",
            "{period} 期间，{nodes} 个节点的日志中都没有任务的异常";
        MayBeHidden =>
            "a node's log is missing, incomplete, or has none of Quartz's INFO messages, so it may hide a failure",
            "有节点的日志缺失、不完整，或没有 Quartz 的 INFO 级别信息，因此可能看不到失败";
        Errors =>
            "jobs keep logging errors without a stack trace, which may be failures",
            "任务反复记录不带异常堆栈的错误日志，可能是执行失败";
    }
}

pub fn check(evidence: &Evidence) -> Claims {
    let mut claims = Claims::default();
    for cluster in evidence.clusters() {
        if let Some(errors) = pace::unexplained_errors(evidence, &cluster) {
            let why = Observation::in_application_log(NoFailure::Errors, errors.span);
            claims.doubts.push(Caveat { rule: &RULE, subject: cluster.subject(), why, time_scope: TimeScope::Events });
        }
        if !cluster.logged(|sign| sign.failed_task().is_some()).is_empty() {
            continue;
        }
        let period = Span::sum(cluster.nodes.iter().map(|node| &node.log.span));
        let subject = cluster.subject();
        let is_whole = evidence.application.lost_files.is_empty() && period.first().is_some();
        if is_whole && cluster.nodes.iter().all(|node| would_show_failures(node)) {
            let summary = NoFailure::InLogs { nodes: cluster.nodes.len() as u64, period };
            let summary = Observation::in_application_log(summary, period);
            // The task that failed on an earlier night may not have run since.
            claims
                .proofs
                .push(Proof { clears_problems: false, ..Proof::new(&RULE, subject, summary, TimeScope::Period) });
        } else {
            let why = Observation::in_application_log(NoFailure::MayBeHidden, period);
            claims.unknowns.push(Caveat { rule: &RULE, subject, why, time_scope: TimeScope::Period });
        }
    }
    claims
}

/// Quartz logs a JobExecutionException at the level INFO, as it does its start.
fn would_show_failures(node: &Node) -> bool {
    node.has_log && !node.log.is_partial && node.runs().next().is_some()
}
