//! Clocks that differ, by the times that the nodes write at their check-ins.

use super::rule::{ClusterCause, EXPECTED, RULE};
use crate::diagnosis::prelude::*;

/// Quartz takes a node for dead whose check-in is this late, so clocks must agree more closely.
const SLACK_MS: i64 = 7_500;

sentences! {
    enum ClockSeen {
        Ahead { node: String, skew: Micros } =>
            "The clock of the node {node} is at least {skew} ahead of the database server's",
            "节点 {node} 的时钟比数据库服务器至少快 {skew}";
        Differ { name: String, skew: Micros } =>
            "The clocks of two nodes of the scheduler \"{name}\" differ by at least {skew}",
            "调度器“{name}”有两个节点的时钟至少相差 {skew}";
        AllAgree =>
            "The nodes agree with each other, so it may be the server's clock that is wrong. Quartz does not use that one.",
            "各节点的时钟彼此一致，因此有误的可能是服务器的时钟，而 Quartz 并不使用它。";
    }
}

const SYNCHRONISE: Text = Text(
    "Synchronise the clocks of all nodes and of the server with NTP. Stop a node before its clock is set back, and check whether the jobs that were running on the others have run twice.",
    "请用 NTP 同步所有节点和服务器的时钟。回拨时钟之前请先停止该节点，并核对其他节点上当时正在执行的任务是否重复执行。",
);

pub fn check(evidence: &Evidence) -> Claims {
    let mut claims = Claims::default();
    for context in SnapshotContext::newest(&RULE, &evidence.sets) {
        claims.findings.extend(context.schedulers().iter().filter_map(|scheduler| finding(&context, scheduler)));
    }
    claims
}

fn finding(context: &SnapshotContext, scheduler: &Scheduler) -> Option<Finding> {
    let leads = [&scheduler.first, &scheduler.last]
        .into_iter()
        .flat_map(|counts| counts.nodes.iter().map(|node| (-counts.age_ms(node.checked_in), &node.name)));
    let ahead = leads.max().filter(|&(lead_ms, _)| lead_ms > SLACK_MS);
    let ahead = ahead.map(|(lead_ms, node)| ClockSeen::Ahead { node: node.clone(), skew: Micros::from_ms(lead_ms) });
    let differ = scheduler
        .clock_skew_ms()
        .map(|skew_ms| ClockSeen::Differ { name: scheduler.name.clone(), skew: Micros::from_ms(skew_ms) });
    let is_confirmed = ahead.is_some() && differ.is_some();
    let do_nodes_agree = differ.is_none() && scheduler.live_nodes() > 1;
    let mut facts = ahead.into_iter().chain(differ);
    let summary = facts.next()?;
    let mut evidence: Vec<Observation> = context.saw_all(facts).into_iter().map(Observation::into_sentence).collect();
    evidence.extend(context.saw_all(do_nodes_agree.then_some(ClockSeen::AllAgree)));
    Some(Finding {
        severity: if do_nodes_agree { Severity::Info } else { Severity::Warning },
        confidence: if is_confirmed { Confidence::Confirmed } else { Confidence::Likely },
        table: Some(Table::SchedulerState),
        evidence,
        remedy: vec![boxed(SYNCHRONISE)],
        expected: Some(EXPECTED),
        check_sql: probes::schedulers(context.set),
        ..context.finding(Some(ClusterCause::ClockSkew.cause()), Some(scheduler), summary)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::diagnosis::testing::*;

    #[test]
    fn a_check_in_from_the_future_shows_a_wrong_clock() {
        let peer = |lead_ms: i64| json!({"qrtz": "node", "name": "b", "checked_in": END_MS + lead_ms, "interval_ms": 7500, "reading": 2});
        let with_peer = |lead_ms| Script::firing(MySql).in_set(peer(lead_ms));
        assert_eq!(found(with_peer(45_000)), ["unsafe-cluster:clock-skew confirmed"]);
        assert!(found(with_peer(900)).is_empty());
        let all_ahead =
            with_peer(45_000).change(json!({"name": "a", "reading": 2}), json!({"checked_in": END_MS + 41_000}));
        assert!(found(all_ahead).is_empty());
    }
}
