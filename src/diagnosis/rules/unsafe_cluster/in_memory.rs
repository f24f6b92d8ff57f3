//! A node that keeps its jobs in memory, by the banner in its log.

use super::rule::{ClusterCause, RULE};
use crate::diagnosis::prelude::*;
use crate::topology::{Node, Run, RunState};

sentences! {
    enum InMemory {
        BesideCluster { node: String, name: String } =>
            "The node {node} keeps the jobs of \"{name}\" in memory (RAMJobStore), beside nodes that use the tables",
            "节点 {node} 把调度器“{name}”的任务保存在内存中（RAMJobStore），而其他节点在使用数据库表";
        Alone { node: String, name: String } =>
            "The node {node} keeps the jobs of \"{name}\" in memory (RAMJobStore), so the database shows nothing of them",
            "节点 {node} 把调度器“{name}”的任务保存在内存中（RAMJobStore），因此数据库中看不到这些任务";
        UsedTables =>
            "Before its last start, this node used the tables too.",
            "最近一次启动之前，该节点也在使用数据库表。";
        MayBeOther =>
            "If it is another application with jobs of its own, nothing runs twice.",
            "如果它是另一个应用，执行的是它自己的任务，则不会重复执行。";
    }
}

const USE_TABLES: Text = Text(
    "If it has the same jobs as the others, each runs twice. Stop it, and deploy the build and the configuration that use the JDBC job store.",
    "如果它与其他节点的任务相同，每个任务都会执行两次。请停止该节点，改为部署使用 JDBC 任务存储的版本和配置。",
);
const BEFORE_SECOND_NODE: Text = Text(
    "That is sound for a single node. Before you run a second one with the same jobs, switch to a clustered JDBC job store.",
    "只有一个节点时这样做没有问题。在运行第二个任务相同的节点之前，请改用开启集群的 JDBC 任务存储。",
);

pub fn check(evidence: &Evidence) -> Claims {
    let mut claims = Claims::default();
    for cluster in evidence.clusters() {
        claims.findings.extend(cluster.nodes.iter().filter_map(|node| finding(&cluster, node, evidence)));
    }
    claims
}

fn uses_tables(node: &Node) -> bool {
    let process = node.last_process();
    process.runs.iter().any(|run| run.is_persistent == Some(true) && run.state != RunState::Ended)
        || process.dumps.last().is_some_and(|dump| dump.node.is_some())
}

fn finding(cluster: &Cluster, node: &Node, evidence: &Evidence) -> Option<Finding> {
    let run = node.run_in_memory().filter(|run| node.is_in_period(run.firing.last()))?;
    let peers = || evidence.application.nodes.iter().filter(|peer| !std::ptr::eq(*peer, node) && uses_tables(peer));
    let views = evidence.sets.iter().filter_map(|set| set.snapshots.last());
    let schedulers = views.filter(|view| view.span().last() >= run.since_us).flat_map(|view| &view.tables.schedulers);
    let live: Vec<&Scheduler> = schedulers.filter(|scheduler| scheduler.live_nodes() > 0).collect();
    let is_beside_cluster = !live.is_empty() || peers().any(|peer| peer.environment == node.environment);
    let used_tables = node.runs().any(|earlier: &Run| earlier.is_persistent != Some(false));
    let has_same_name = live.iter().any(|scheduler| scheduler.name == run.scheduler)
        || peers().any(|peer| peer.schedulers().contains(run.scheduler.as_str()));
    let label = node.label.clone();
    let name = run.scheduler.clone();
    let seen = |fact| Observation::in_application_log(fact, run.firing);
    let finding = |summary| cluster.finding(&RULE, Some(ClusterCause::InMemory.cause()), None, seen(summary));
    Some(match is_beside_cluster {
        true => Finding {
            confidence: if used_tables || has_same_name { Confidence::Likely } else { Confidence::Possible },
            time_scope: TimeScope::UntilChanged,
            evidence: vec![seen(if used_tables { InMemory::UsedTables } else { InMemory::MayBeOther })],
            remedy: vec![boxed(USE_TABLES)],
            ..finding(InMemory::BesideCluster { node: label, name })
        },
        false => Finding {
            severity: Severity::Info,
            remedy: vec![boxed(BEFORE_SECOND_NODE)],
            ..finding(InMemory::Alone { node: label, name })
        },
    })
}

#[cfg(test)]
mod tests {
    use crate::diagnosis::testing::*;
    use crate::sources::application::testing::*;

    fn in_memory(at_s: i64) -> String {
        started(at_s, "NON_CLUSTERED")
            .replace("which supports persistence. and is", "which does not support persistence. and is not")
    }

    #[test]
    fn a_node_in_memory_is_a_problem_only_beside_nodes_that_use_the_tables() {
        let alone = Inputs::application(&in_memory(0));
        assert!(alone.findings().is_empty() && alone.summary().contains("in memory"));
        assert_eq!(alone.with_snapshot(60, &mysql()).findings(), ["unsafe-cluster:in-memory likely"]);
    }

    #[test]
    fn a_helper_beside_the_nodes_clustered_scheduler_is_none() {
        let log = started(0, "a") + &in_memory(1).replace("main", "helper");
        assert!(Inputs::application(&log).with_snapshot(60, &mysql()).is_healthy());
    }
}
