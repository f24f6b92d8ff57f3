//! What to collect next, where the evidence does not settle the question.

use super::evidence::server::Evidence;
use super::finding::{Confidence, Finding, Severity};
use super::sentences::{Sentence, boxed, sentences};
use super::verdict::Verdict;
use crate::engine::Engine;

sentences! {
    enum NextStep {
        Snapshot { command: &'static str } =>
            "Take a read-only snapshot to see what the log cannot show, and analyse it together with the logs: {command}",
            "请采集一份只读快照来补足日志看不到的信息，并与日志一起分析：{command}";
        DumpsOrSnapshot { command: &'static str } =>
            "While jobs are late, take two thread dumps with jstack, at least 30 s apart, or a read-only snapshot of the database. Analyse them together with the logs: {command}",
            "请在任务延迟期间，用 jstack 间隔至少 30 秒采集两份线程转储，或采集一份数据库的只读快照，并与日志一起分析：{command}";
        AnotherSnapshot =>
            "Take another snapshot while jobs are due, and after following any note in this report. Analyse it together with the slow log of the same time.",
            "请先按本报告的提示处理（如有），再在有任务到期时重新采集快照，并与同一时段的慢日志一起分析。";
    }
}

/// The snapshot script needs InnoDB's tables, which TiDB lacks.
pub fn of(verdict: Verdict, findings: &[Finding], evidence: &Evidence) -> Option<Box<dyn Sentence>> {
    let is_unsure = |finding: &Finding| finding.is_problem() && finding.confidence < Confidence::Confirmed;
    let is_only_muted = findings.iter().any(|finding| finding.severity > Severity::Info);
    let is_open = verdict == Verdict::CannotTell && !is_only_muted;
    if !evidence.snapshots.is_empty() {
        return is_open.then(|| boxed(NextStep::AnotherSnapshot));
    }
    let is_needed = is_open || findings.iter().any(is_unsure);
    let command = match evidence.engine {
        Some(Engine::MySql) => "`qrtz-digest snapshot mysql | mysql --force -h HOST -u USER -p > db.snapshot`",
        Some(Engine::Postgres) => "`qrtz-digest snapshot postgres | psql -h HOST DATABASE > db.snapshot`",
        None => "`qrtz-digest snapshot --help`",
    };
    let nodes = &evidence.application.nodes;
    let lacks_dumps = !nodes.is_empty() && nodes.iter().all(|node| node.dumps().next().is_none());
    let step = if lacks_dumps { NextStep::DumpsOrSnapshot { command } } else { NextStep::Snapshot { command } };
    (is_needed && !evidence.is_tidb).then(|| boxed(step))
}
