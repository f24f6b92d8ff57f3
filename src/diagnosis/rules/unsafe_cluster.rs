use std::collections::BTreeSet;

use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::jobs::LISTED;
use crate::diagnosis::shared::snapshot_context::{Inconclusive, SnapshotContext, SnapshotLimit};
use crate::sources::snapshot::{NodeActivity, Scheduler};

pub static RULE: Rule = Rule {
    id: "unsafe-cluster",
    title: Text("The nodes are not a safe cluster", "节点没有组成安全的集群"),
    detects: Text(
        "In a snapshot: two hosts poll or fire the triggers of one scheduler while no node checks in, or one node's row in SCHEDULER_STATE changes twice sooner than its interval. A host that only schedules jobs does not count.",
        "快照显示：两台主机都在轮询或触发同一个调度器的触发器，却没有任何节点写心跳；或 SCHEDULER_STATE 中某个节点的记录两次早于心跳间隔就发生了变化。只提交任务的主机不计在内。",
    ),
    hurts: Text(
        "A job can run twice, and a node that starts or stops can disturb the jobs of another.",
        "同一个任务可能重复执行；一个节点启动或停止时，还可能干扰另一个节点上的任务。",
    ),
    remedy: Text(
        "Turn clustering on for every node that uses these tables, and give each node an id of its own.",
        "为使用这套表的每个节点开启集群模式，并让每个节点使用各自唯一的 id。",
    ),
    causes: ClusterCause::ALL,
    check_title: Some(Text("The nodes form one cluster, each with its own id", "各节点组成一个集群，且 id 互不相同")),
    effects: &[(&["unsafe-cluster:not-clustered"], &["lock-failure:deadlock", "statement-failure:error"])],
    ..Rule::DEFAULTS
};

causes! {
    enum ClusterCause {
        NotClustered = "not-clustered" =>
            "Several nodes share the tables without clustering, so they take no common lock.",
            "多个节点共用这套表却没有开启集群，因此它们之间没有共同的锁。";
        SharedId = "shared-id" =>
            "Several nodes have the same instance id, so Quartz takes them for one. It cannot notice that one has failed, and a node that starts recovers the others' running jobs as its own.",
            "多个节点使用相同的 instanceId，Quartz 会把它们当成同一个节点：既发现不了其中某个节点宕机，节点启动时还会把其他节点正在执行的任务当作自己的遗留任务来恢复。";
    }
}

sentences! {
    enum ClusterSeen {
        Unclustered { name: String, hosts: u64 } =>
            "{hosts} hosts run the scheduler \"{name}\", and no node checks in",
            "有 {hosts} 台主机在运行调度器“{name}”，却没有任何节点写心跳";
        Hosts { hosts: Vec<String> } =>
            "During the snapshot {hosts} each polled or fired triggers. One node behind several proxies would look the same.",
            "快照期间 {hosts} 都在轮询或触发。若是单个节点经由多个代理连接，也会有同样的表现。";
        TooOften { node: String } =>
            "The node {node} checks in more often than one process can",
            "节点 {node} 的心跳比单个进程应有的更频繁";
        Steps { steps: Vec<Micros>, interval: Micros } =>
            "Its row changed after {steps}, but its check-in interval is {interval}.",
            "它的心跳记录两次变化之间相隔 {steps}，而心跳间隔是 {interval}。";
        Early { node: String } =>
            "the node {node} checked in early once, as it does after a restart or when two nodes share its id",
            "节点 {node} 有一次心跳提前了，可能是刚重启，也可能是两个节点共用了这个 id";
        Regular { nodes: u64 } =>
            "{nodes} node{nodes:#} checked in, none more often than its interval",
            "{nodes} 个节点心跳正常，都没有快于心跳间隔";
        TooShort =>
            "the snapshot is shorter than the interval of the check-ins",
            "快照的时长短于心跳间隔";
        NoCheckins =>
            "no node checks in, and the snapshot did not see a second host run the scheduler",
            "没有节点写心跳，快照也没有看到第二台主机在运行调度器";
    }

    enum ClusterRemedy {
        Cluster { clustered: Setting, id: Setting } =>
            "Set {clustered} to true and {id} to AUTO on every node. Stop all the nodes before you start the first with these settings, and keep their clocks within a second of each other.",
            "在每个节点上把 {clustered} 设为 true，把 {id} 设为 AUTO。先停止全部节点，再用新配置启动，并保持各节点的时钟误差在一秒以内。";
        OwnIds { id: Setting } =>
            "Set {id} to AUTO on every node, and restart them at a time when no job is running.",
            "在每个节点上把 {id} 设为 AUTO，并在没有任务执行时重启。";
    }
}

const EXPECTED: Text = Text(
    "nodes.csv has one row for each node, with a recent check-in.",
    "nodes.csv 中每个节点各占一行，且都有最近的心跳。",
);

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
    let is_too_short = |own: &Scheduler| own.last.nodes.iter().any(|node| own.watched_ms() < node.interval_ms);
    match schedulers.iter().flat_map(Scheduler::nodes).find(|node| early_checkins(node) > 0) {
        Some(node) => Some(Inconclusive::doubt(ClusterSeen::Early { node: node.name })),
        None if context.view.snapshot.revision == 0 => Some(Inconclusive::unknown(SnapshotLimit::OlderScript)),
        None if schedulers.is_empty() || schedulers.iter().any(|own| own.live_nodes() == 0) => {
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
    let client = context.set.client();
    let clustered =
        Setting { name: if client == Client::Java { "jobStore.isClustered" } else { "jobStore.clustered" }, client };
    let remedy = ClusterRemedy::Cluster { clustered, id: Setting { name: "scheduler.instanceId", client } };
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
