//! What a snapshot shows of the cluster.

use std::collections::BTreeSet;

use super::rule::{ClusterCause, ClusterRemedy, ClusterSeen, EXPECTED, RULE, cluster_remedy};
use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::jobs::LISTED;
use crate::sources::snapshot::NodeActivity;

/// A node sleeps for the rest of its interval after each check-in. This allows for the rounding of its timer and its clock.
const CHECKIN_JITTER_MS: i64 = 100;
/// A restart makes one check-in early.
const LEAST_EARLY_CHECKINS: usize = 2;

pub fn check(evidence: &Evidence) -> Claims {
    let mut claims = Claims::default();
    for context in SnapshotContext::newest(&RULE, &evidence.sets) {
        let shared = context.schedulers().iter().filter_map(|scheduler| shared_id(&context, scheduler));
        let found = not_clustered(&context).into_iter().chain(shared).collect();
        let nodes = context.schedulers().iter().map(Scheduler::live_nodes).sum::<usize>() as u64;
        let proof = context.proof(ClusterSeen::Regular { nodes }, Vec::new());
        context.conclude(&mut claims, found, context.lacks_counts().or_else(|| inconclusive(&context)), proof);
    }
    claims
}

fn inconclusive(context: &SnapshotContext) -> Option<Inconclusive> {
    let schedulers = context.schedulers();
    let is_too_short =
        |scheduler: &Scheduler| scheduler.last.nodes.iter().any(|node| scheduler.watched_ms() < node.interval_ms);
    match schedulers.iter().flat_map(Scheduler::nodes).find(|node| early_checkins(node) > 0) {
        Some(node) => Some(Inconclusive::doubt(ClusterSeen::Early { node: node.name })),
        None if context.view.snapshot.revision == 0 => Some(Inconclusive::unknown(SnapshotLimit::OlderScript)),
        None if schedulers.is_empty() || schedulers.iter().any(|scheduler| scheduler.live_nodes() == 0) => {
            Some(Inconclusive::unknown(ClusterSeen::NoCheckins))
        }
        None => schedulers.iter().any(is_too_short).then(|| Inconclusive::unknown(ClusterSeen::TooShort)),
    }
}

fn early_checkins(node: &NodeActivity) -> usize {
    let least_ms = node.interval_ms.unwrap_or(0).saturating_sub(CHECKIN_JITTER_MS);
    node.checkin_steps_ms.iter().filter(|&&step_ms| step_ms < least_ms).count()
}

fn shared_id(context: &SnapshotContext, scheduler: &Scheduler) -> Option<Finding> {
    let node = scheduler.nodes().into_iter().find(|node| early_checkins(node) >= LEAST_EARLY_CHECKINS)?;
    let steps = node.checkin_steps_ms.iter().take(LISTED).map(|&step_ms| Micros::from_ms(step_ms)).collect();
    let fact = ClusterSeen::Steps { steps, interval: Micros::from_ms(node.interval_ms?) };
    let remedy = ClusterRemedy::OwnIds { id: Setting { name: "scheduler.instanceId", client: context.set.client() } };
    Some(finding(context, scheduler, ClusterCause::SharedId, [ClusterSeen::TooOften { node: node.name }, fact], remedy))
}

/// A statement does not show whose it is, so this needs tables with a single scheduler.
fn not_clustered(context: &SnapshotContext) -> Option<Finding> {
    let [scheduler] = context.schedulers() else { return None };
    let snapshot = context.view.snapshot;
    let mut clients = snapshot.scheduler_clients(context.view.tables)?;
    // In a deployment the host that ran the scheduler first has disconnected by the end.
    clients.retain(|client| {
        client.last_ms >= snapshot.started_ms && snapshot.client_activity(&client.host, Some(&client.user)).is_some()
    });
    let hosts: BTreeSet<String> = clients.into_iter().map(|client| client.host).collect();
    if hosts.len() < 2 || scheduler.live_nodes() > 0 || !context.view.tables.was_read(Table::SchedulerState) {
        return None;
    }
    let remedy = cluster_remedy(context.set.client());
    let summary = ClusterSeen::Unclustered { name: scheduler.name.clone(), hosts: hosts.len() as u64 };
    let fact = ClusterSeen::Hosts { hosts: hosts.into_iter().take(LISTED).collect() };
    Some(finding(context, scheduler, ClusterCause::NotClustered, [summary, fact], remedy))
}

fn finding(
    context: &SnapshotContext,
    scheduler: &Scheduler,
    cause: ClusterCause,
    [summary, fact]: [ClusterSeen; 2],
    remedy: ClusterRemedy,
) -> Finding {
    Finding {
        severity: Severity::Critical,
        confidence: Confidence::Likely,
        table: Some(Table::SchedulerState),
        evidence: context.saw_all([fact]),
        remedy: vec![boxed(remedy)],
        expected: Some(EXPECTED),
        check_sql: probes::schedulers(context.set),
        ..context.finding(Some(cause.cause()), Some(scheduler), summary)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::diagnosis::testing::*;

    /// No node checks in. The host `node` polls, and the host `other` runs `operation` and keeps connections for `samples`.
    fn beside(operation: &str, samples: i64) -> Vec<String> {
        let ran = |host: &str, operation: &str| {
            json!({"qrtz": "ran", "at_ms": END_MS, "user": "quartz", "host": host, "database": "app",
                "table": "qrtz_triggers", "operation": operation, "ms_ago": 8000})
        };
        let script = Script::firing(MySql).without(json!({"qrtz": "node"}));
        let script = script.with(ran("node", "acquire-triggers")).with(ran("other", operation));
        found(script.session(0..samples, json!({"host": "other", "connections": 8, "id": null, "is_running": 0})))
    }

    #[test]
    fn a_second_host_counts_only_if_it_runs_the_scheduler_and_stays() {
        assert_eq!(beside("acquire-triggers", 40), ["unsafe-cluster:not-clustered likely"]);
        assert!(beside("trigger-update", 40).is_empty(), "a web node that only schedules jobs");
        assert!(beside("acquire-triggers", 10).is_empty(), "a deployment");
    }

    #[test]
    fn one_early_checkin_is_a_doubt_and_two_are_a_shared_id() {
        let restarted =
            Script::firing(MySql).change(json!({"qrtz": "node", "reading": 2}), json!({"checked_in": START_MS + 3000}));
        assert_eq!(verdict(restarted), Verdict::CannotTell);
        assert_eq!(found(Script::firing(MySql).checkin(2000)), ["unsafe-cluster:shared-id likely"]);
    }
}
