//! What the nodes' own logs show of their cluster.

use super::rule::{ClusterCause, ClusterLogged, ClusterRemedy, EXPECTED, NO_FAILOVER, RULE, cluster_remedy};
use crate::diagnosis::evidence::cluster;
use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::jobs::LISTED;
use crate::topology::{Node, Run, RunState, UNCLUSTERED_ID};

/// The clocks of two nodes may differ by a few seconds, so a shorter overlap can be one node replacing the other.
const LEAST_OVERLAP_US: u64 = 10 * SECOND_US.unsigned_abs();
/// A pause, and the takeover that it causes, are logged within this time of the node's waking.
const FAILOVER_GAP_US: i64 = 300 * SECOND_US;

pub fn check(evidence: &Evidence) -> Claims {
    let mut claims = Claims::default();
    for cluster in evidence.clusters() {
        let found = [not_clustered(&cluster), shared_id(&cluster), false_failover(&cluster)];
        let check_sql = || cluster.set.map(probes::schedulers).unwrap_or_default();
        claims
            .findings
            .extend(found.into_iter().flatten().map(|finding| Finding { check_sql: check_sql(), ..finding }));
    }
    claims
}

/// A scheduler that was firing on a node.
#[derive(Clone, Copy)]
struct Side<'a> {
    node: &'a Node,
    run: &'a Run,
}

impl Side<'_> {
    fn is_running(&self) -> bool {
        self.run.state == RunState::Started
    }

    fn shares_tables_with(&self, other: &Side) -> bool {
        self.node.environment == other.node.environment && self.run.scheduler == other.run.scheduler
    }
}

/// Two processes that ran one scheduler at the same time.
struct Overlap<'a> {
    sides: [Side<'a>; 2],
    span: Span,
    /// It is `None` while the overlap goes on.
    end_us: Option<i64>,
}

/// The newest overlap of two runs that `are_in_conflict`. One that goes on comes before any that has ended.
fn overlap<'a>(cluster: &Cluster<'a>, are_in_conflict: impl Fn(&Run, &Run) -> bool) -> Option<Overlap<'a>> {
    let dated = cluster.nodes.iter().filter(|node| node.is_dated);
    let mut sides: Vec<Side> = dated.flat_map(|&node| node.runs().map(move |run| Side { node, run })).collect();
    sides.retain(|side| side.run.firing.first().is_some() && side.run.is_persistent != Some(false));
    sides.sort_by_key(|side| side.run.firing.first());
    let conflict = |one: &Side, other: &Side| {
        one.shares_tables_with(other) && !std::ptr::eq(one.node, other.node) && are_in_conflict(one.run, other.run)
    };
    let overlap_of = |one: Side<'a>, other: Side<'a>| {
        let span = Span::between(other.run.firing.first()?, one.run.firing.last().min(other.run.firing.last())?);
        let mut later = sides[sides.partition_point(|side| side.run.firing.first() <= span.last())..].iter();
        let next = later.find(|next| one.shares_tables_with(next));
        let repeats = |side: &Side, next: &Side| conflict(side, next) && are_in_conflict(next.run, next.run);
        Some(Overlap { sides: [one, other], span, end_us: end_of([one, other], next, repeats) })
    };
    let mut overlaps = Vec::new();
    for (index, one) in sides.iter().enumerate() {
        let meanwhile = sides[index + 1..].iter().take_while(|other| other.run.firing.first() < one.run.firing.last());
        overlaps.extend(meanwhile.filter(|other| conflict(one, other)).filter_map(|other| overlap_of(*one, *other)));
    }
    overlaps.retain(|overlap| {
        let is_to_report =
            |side: &Side| side.node.is_in_period(overlap.span.last()) && side.node.is_news(overlap.end_us);
        overlap.span.length_us() >= LEAST_OVERLAP_US && overlap.sides.iter().any(is_to_report)
    });
    overlaps.into_iter().max_by_key(|overlap| (overlap.end_us.is_none(), overlap.span.last()))
}

/// An overlap ends when one side stops. A container that is killed logs no stop, so the `next` start after the overlap ends
/// it too, unless that one `repeats` the fault beside a side that goes on.
fn end_of(sides: [Side; 2], next: Option<&Side>, repeats: impl Fn(&Side, &Side) -> bool) -> Option<i64> {
    let (running, stopped): (Vec<Side>, Vec<Side>) = sides.into_iter().partition(Side::is_running);
    if next.is_some_and(|next| next.is_running() && running.iter().any(|side| repeats(side, next))) {
        return None;
    }
    stopped.iter().filter_map(|side| side.run.since_us).chain(next.and_then(|next| next.run.firing.first())).min()
}

impl Overlap<'_> {
    fn finding(
        &self,
        cluster: &Cluster,
        cause: ClusterCause,
        summary: ClusterLogged,
        remedy: ClusterRemedy,
    ) -> Finding {
        let started = |Side { node, run }: Side| {
            let at = At { epoch_us: run.firing.first()? };
            let fact = ClusterLogged::Started { log: node.label.clone(), id: run.node.clone(), at };
            Some(Observation::in_application_log(fact, run.firing))
        };
        let caveat = Observation::in_application_log(ClusterLogged::MayBeOtherDatabases, Span::default());
        let summary = Observation::in_application_log(summary, self.span);
        let mut finding = Finding {
            severity: Severity::Critical,
            ended_us: self.end_us,
            confidence: Confidence::Likely,
            time_scope: if self.end_us.is_some() { TimeScope::Events } else { TimeScope::UntilChanged },
            evidence: self.sides.into_iter().filter_map(started).chain([caveat]).collect(),
            remedy: vec![boxed(remedy)],
            expected: Some(EXPECTED),
            ..cluster.finding(&RULE, Some(cause.cause()), Some(Table::SchedulerState), summary)
        };
        finding.subject.schedulers = [self.sides[0].run.scheduler.clone()].into();
        finding
    }
}

fn not_clustered(cluster: &Cluster) -> Option<Finding> {
    // Only the banner tells that a scheduler keeps its jobs in a database, and not in its own memory.
    let overlap = overlap(cluster, |one, other| {
        [one, other].iter().all(|run| run.is_persistent == Some(true))
            && [one, other].iter().any(|run| run.is_clustered == Some(false))
    })?;
    let [one, other] = overlap.sides.map(|side| side.node.label.clone());
    let summary = ClusterLogged::Unclustered { name: overlap.sides[0].run.scheduler.clone(), one, other };
    Some(overlap.finding(cluster, ClusterCause::NotClustered, summary, cluster_remedy(cluster.client())))
}

fn shared_id(cluster: &Cluster) -> Option<Finding> {
    let is_clustered = |run: &Run| run.is_clustered.unwrap_or(run.node != UNCLUSTERED_ID);
    let overlap = overlap(cluster, |one, other| one.node == other.node && is_clustered(one) && is_clustered(other))?;
    let [one, other] = overlap.sides.map(|side| side.node.label.clone());
    let summary = ClusterLogged::SameId { id: overlap.sides[0].run.node.clone(), one, other };
    let remedy = ClusterRemedy::OwnIds { id: Setting { name: "scheduler.instanceId", client: cluster.client() } };
    Some(overlap.finding(cluster, ClusterCause::SharedId, summary, remedy))
}

/// A takeover alone is no sign of it, as every deployment causes one. Only the node itself knows that it was alive.
fn false_failover(cluster: &Cluster) -> Option<Finding> {
    let woken = cluster.logged(|sign| matches!(sign, Sign::TakenForDead { .. }));
    let first = woken.first()?;
    let Sign::TakenForDead { node: id } = first.sign else { return None };
    let mut periods = cluster::periods(&woken);
    let nearby = |is_wanted: &dyn Fn(&Sign) -> bool| {
        cluster.logged(is_wanted).into_iter().find_map(|records| {
            let is_near = |span: &Span| first.bursts.iter().any(|burst| burst.span.is_near(*span, FAILOVER_GAP_US));
            Some((records.node_name(), records.bursts.iter().map(|burst| burst.span).find(is_near)?))
        })
    };
    let mut evidence = Vec::new();
    if let Some((by, span)) = nearby(&|sign| matches!(sign, Sign::Takeover { node } if node == id)) {
        let fact = ClusterLogged::TookOver { by, node: id.clone(), at: At { epoch_us: span.first()? } };
        evidence.push(Observation::in_application_log(fact, span));
        periods.insert(0, span);
    }
    if let Some((node, span)) = nearby(&|sign| *sign == Sign::ProcessPaused) {
        evidence.push(Observation::in_application_log(ClusterLogged::StoodStill { node }, span));
    }
    evidence.extend(woken.iter().take(LISTED).filter_map(|records| {
        let Sign::TakenForDead { node } = records.sign else { return None };
        let total = records.total();
        let fact =
            ClusterLogged::Woke { node: node.clone(), times: total.count, at: At { epoch_us: total.span.first()? } };
        Some(Observation::in_application_log(fact, total.span))
    }));
    let total = cluster::total(&woken);
    let summary = Observation::in_application_log(ClusterLogged::TakenForDead { node: id.clone() }, total.span);
    let interval = Setting { name: "jobStore.clusterCheckinInterval", client: cluster.client() };
    Some(Finding {
        calls: Some(total.count),
        periods,
        evidence,
        remedy: vec![boxed(ClusterRemedy::FindPause { interval })],
        expected: Some(NO_FAILOVER),
        ..cluster.finding(&RULE, Some(ClusterCause::FalseFailover.cause()), Some(Table::SchedulerState), summary)
    })
}

#[cfg(test)]
mod tests {
    use crate::diagnosis::testing::*;
    use crate::sources::application::testing::*;

    fn running(node: &str, from_s: i64, until_s: i64) -> String {
        started(from_s, node) + &logged(until_s, "Served a request")
    }

    fn found(one: &str, other: &str) -> Vec<String> {
        Inputs::application(&in_container("one", one)).with_application(&in_container("other", other)).findings()
    }

    #[test]
    fn one_id_is_shared_only_by_two_processes_at_the_same_time() {
        assert_eq!(found(&running("a", 0, 100), &running("a", 7, 100)), ["unsafe-cluster:shared-id likely"]);
        for other in [running("b", 7, 100), running("a", 95, 200)] {
            assert!(found(&running("a", 0, 100), &other).is_empty(), "{other}");
        }
    }

    #[test]
    fn nodes_without_clustering_conflict_only_in_a_database() {
        let alone = |from_s| running("NON_CLUSTERED", from_s, 100).replace("is clustered", "is not clustered");
        assert_eq!(found(&alone(0), &alone(7)), ["unsafe-cluster:not-clustered likely"]);
        let in_memory = |from_s| alone(from_s).replace("supports persistence", "does not support persistence");
        assert!(found(&in_memory(0), &in_memory(7)).is_empty());
        assert!(found(&alone(0), &alone(7).replace("main", "billing")).is_empty());
    }

    #[test]
    fn a_takeover_is_false_only_if_the_node_says_that_it_was_alive() {
        let peer =
            started(0, "a") + &logged(300, "ClusterManager: Scanning for instance \"b\"'s failed in-progress jobs.");
        assert!(found(&peer, &running("b", 7, 280)).is_empty());
        let woke = "This scheduler instance (b) is still active but was recovered by another instance in the cluster.";
        assert_eq!(found(&peer, &(started(7, "b") + &logged(310, woke))), ["unsafe-cluster:false-failover confirmed"]);
    }
}
