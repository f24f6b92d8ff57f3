//! The rule's explanation, its causes and its sentences.

use crate::diagnosis::prelude::*;

pub static RULE: Rule = Rule {
    id: "unsafe-cluster",
    title: Text("The nodes are not a safe cluster", "节点没有组成安全的集群"),
    detects: Text(
        "Several processes run one scheduler, and are no proper cluster.",
        "多个进程运行同一个调度器，却没有构成正确的集群。",
    ),
    thresholds: &[
        Threshold {
            source: Source::Snapshot,
            measure: Text(
                "Hosts that poll or fire the triggers of one scheduler, while no node checks in",
                "没有节点写心跳时，轮询或触发同一个调度器的主机数",
            ),
            value: Text("2", "2 台"),
        },
        Threshold {
            source: Source::Snapshot,
            measure: Text(
                "Changes of one node's row in SCHEDULER_STATE that come sooner than its interval",
                "SCHEDULER_STATE 中某个节点的记录早于心跳间隔发生变化的次数",
            ),
            value: Text("2", "2 次"),
        },
        Threshold {
            source: Source::Snapshot,
            measure: Text(
                "How far a check-in lies in the server's future, or two nodes' check-ins lie apart beyond their interval",
                "心跳时间比服务器时间超前多少，或两个节点的心跳时间之差比心跳间隔多出多少",
            ),
            value: Text("over 7.5 s", "超过 7.5 秒"),
        },
        Threshold {
            source: Source::ApplicationLog,
            measure: Text(
                "The time for which two processes run one scheduler, without clustering or with the same id",
                "两个进程在未开启集群或使用相同 id 的情况下同时运行同一个调度器的时间",
            ),
            value: Text("10 s", "10 秒"),
        },
        Threshold {
            source: Source::ApplicationLog,
            measure: Text(
                "Messages of a node that it was recovered while it was still active",
                "节点记录自己仍在运行却被接管的次数",
            ),
            value: Text("1", "1 次"),
        },
    ],
    notes: &[
        Text(
            "A host that only schedules jobs does not count, and neither does the takeover that a deployment causes.",
            "只提交任务的主机和发布时的正常接管不计在内。",
        ),
        Text(
            "Logs in different folders count only if a takeover or a snapshot joins them. An overlap that has ended is a warning.",
            "不同目录中的日志，只有在接管记录或快照表明它们属于同一集群时才会比较。已经结束的重叠运行，级别为 warning。",
        ),
        Text(
            "A wrong clock is `info` where all nodes agree with each other.",
            "时钟有误但各节点彼此一致时，级别为 info。",
        ),
        Text(
            "A node whose only scheduler keeps its jobs in memory is a warning beside nodes that use the tables, and `info` alone.",
            "某个节点唯一的调度器把任务保存在内存中时，若另有节点在使用数据库表则为 warning，否则为 info。",
        ),
    ],
    example: Text(
        "app1 and app2 ran the scheduler \"main\" at the same time without clustering",
        "app1 和 app2 同时运行调度器“main”，却没有开启集群",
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
    effects: &[
        (&["unsafe-cluster:not-clustered"], &["lock-failure:deadlock", "statement-failure:error"]),
        (
            &["unsafe-cluster:clock-skew"],
            &["unsafe-cluster:false-failover", "scheduler-stalled:silent-node", "missed-firings", "misfires"],
        ),
    ],
    risk: Some(Text("Jobs may run twice, or at the wrong time", "任务可能重复执行，或在错误的时间执行")),
    checks: &[super::snapshot::check, super::clocks::check, super::application::check, super::in_memory::check],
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
        FalseFailover = "false-failover" =>
            "A running node checked in too late, so another took it for dead and recovered its jobs. They may have run twice.",
            "运行中的节点没能按时写心跳，另一个节点误以为它已宕机并接管了它的任务。这些任务可能重复执行了。";
        ClockSkew = "clock-skew" =>
            "Each node goes by its own clock. One that is ahead fires every trigger early, and takes the others for dead and recovers their running jobs.",
            "每个节点都按自己的时钟工作。时钟超前的节点会提前触发所有任务，还会误判其他节点已宕机并接管它们正在执行的任务。";
        InMemory = "in-memory" =>
            "A scheduler with RAMJobStore shares nothing with other nodes, and forgets its triggers when it stops. Each such node runs all of its jobs itself.",
            "使用 RAMJobStore 的调度器不与其他节点共享任何状态，停止后触发器也随之丢失。每个这样的节点都会独自执行它的全部任务。";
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

    /// What the nodes' own logs show.
    enum ClusterLogged {
        Unclustered { name: String, one: String, other: String } =>
            "{one} and {other} ran the scheduler \"{name}\" at the same time without clustering",
            "{one} 和 {other} 同时运行调度器“{name}”，却没有开启集群";
        SameId { id: String, one: String, other: String } =>
            "{one} and {other} ran at the same time with the same instance id, {id}",
            "{one} 和 {other} 同时运行，且使用了相同的 instanceId：{id}";
        Started { log: String, id: String, at: At } =>
            "{log} started as {id} at {at}.",
            "{log} 于 {at} 以 {id} 的身份启动。";
        MayBeOtherDatabases =>
            "A log does not name its database, so two applications with a database each would look the same.",
            "日志中没有数据库的信息，因此两个各用各的数据库的应用也会有同样的表现。";
        TakenForDead { node: String } =>
            "The node {node} was taken for dead while it was running",
            "节点 {node} 仍在运行，却被判定为已宕机";
        TookOver { by: String, node: String, at: At } =>
            "{by} recovered the jobs of {node} at {at}.",
            "{by} 于 {at} 接管了 {node} 的任务。";
        StoodStill { node: String } =>
            "The pool of {node} noticed that its process had stood still, or that its clock had jumped.",
            "{node} 的连接池发现进程曾经停顿，或时钟发生了跳变。";
        Woke { node: String, times: u64, at: At } =>
            "{node} noticed {times} time{times:#} that it had been recovered, first at {at}.",
            "{node} 有 {times} 次发现自己已被接管，第一次在 {at}。";
    }

    enum ClusterRemedy {
        FindPause { interval: Setting } =>
            "Check whether the jobs that ran on that node then have run twice. Find why it checked in late: a long garbage collection, a paused machine, an empty pool, or clocks that differ. Raising {interval} allows longer pauses, but delays a real failover.",
            "请核对当时在该节点上执行的任务是否重复执行，并查明心跳为何延迟：长时间的 GC、机器被挂起、连接池耗尽或时钟不一致。调大 {interval}可以容忍更长的停顿，但真正宕机时的接管也会变慢。";
        Cluster { clustered: Setting, id: Setting } =>
            "Set {clustered} to true and {id} to AUTO on every node. Stop all the nodes before you start the first with these settings, and keep their clocks within a second of each other.",
            "在每个节点上把 {clustered} 设为 true，把 {id} 设为 AUTO。先停止全部节点，再用新配置启动，并保持各节点的时钟误差在一秒以内。";
        OwnIds { id: Setting } =>
            "Set {id} to AUTO on every node, and restart them at a time when no job is running.",
            "在每个节点上把 {id} 设为 AUTO，并在没有任务执行时重启。";
    }
}

pub const EXPECTED: Text = Text(
    "nodes.csv has one row for each node, with a recent check-in.",
    "nodes.csv 中每个节点各占一行，且都有最近的心跳。",
);

pub const NO_FAILOVER: Text = Text("No node logs that another has recovered it.", "不再有节点记录自己被其他节点接管。");

pub fn cluster_remedy(client: Client) -> ClusterRemedy {
    let name = if client == Client::Java { "jobStore.isClustered" } else { "jobStore.clustered" };
    ClusterRemedy::Cluster { clustered: Setting { name, client }, id: Setting { name: "scheduler.instanceId", client } }
}
