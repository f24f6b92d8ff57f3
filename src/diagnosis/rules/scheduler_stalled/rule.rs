//! The rule's explanation, its causes and its sentences.

use crate::diagnosis::prelude::*;

pub static RULE: Rule = Rule {
    id: "scheduler-stalled",
    title: Text("The scheduler is not firing", "调度器已停止触发"),
    detects: Text(
        "In a snapshot: triggers are overdue and no node is working on them, or a node has stopped checking in. A scheduler that is not clustered never checks in, so only its triggers are judged. A scheduler that has been silent for a day, while another runs in the same tables, is assumed to have been renamed, and is only `info`.",
        "快照显示：触发器已逾期却没有节点处理，或某个节点停止了心跳。非集群调度器从不写心跳，因此只根据其触发器判断。若某个调度器已超过一天没有活动，而同一套表中另有调度器在运行，则视为改名前的遗留数据，级别为 info。",
    ),
    hurts: Text(
        "Jobs do not run, and no slow log shows that: a scheduler that has stopped sends nothing.",
        "任务不再执行，而慢日志看不出来：停止的调度器不会发出任何语句。",
    ),
    remedy: Text(
        "Find out why the application is down, in standby, or out of worker threads, and start it. Quartz then catches up by itself.",
        "查明应用为何停止、处于 standby 或工作线程耗尽，然后恢复它。Quartz 会自行处理错过的触发。",
    ),
    causes: StallCause::ALL,
    check_title: Some(Text("The scheduler and its nodes are running", "调度器及其节点在运行")),
    needs_proof: true,
    is_symptom: true,
    contradicts: &["trigger-backlog"],
    ..Rule::DEFAULTS
};

causes! {
    enum StallCause {
        NoNode = "no-node" =>
            "No node is running, or none can reach the database.",
            "没有节点在运行，或所有节点都连不上数据库。";
        NotFiring = "not-firing" =>
            "Nodes are running but fire nothing. Their worker threads are all busy, or they are in standby.",
            "节点在运行却不触发任务：工作线程全部被占用，或处于 standby。";
        SilentNode = "silent-node" =>
            "A node has stopped, and no other node has taken over from it.",
            "某个节点已经停止，且没有其他节点接管。";
        LeftBehind = "left-behind" =>
            "The rows of a scheduler that was renamed or retired are still in the tables.",
            "已改名或已下线的调度器的数据仍留在表中。";
    }
}

sentences! {
    enum Stall {
        Overdue { name: String, overdue: u64, lateness: Micros } =>
            "The scheduler \"{name}\" is not firing, and has {overdue} trigger{overdue:#} overdue by up to {lateness}",
            "调度器“{name}”有 {overdue} 个触发器逾期未处理，最长延迟 {lateness}";
        Silent { name: String, silent: u64, nodes: u64 } =>
            "{silent} of {nodes} node{nodes:#} of the scheduler \"{name}\" stopped checking in",
            "调度器“{name}”的 {nodes} 个节点中有 {silent} 个停止了心跳";
        LeftBehind { name: String, triggers: u64 } =>
            "The scheduler \"{name}\" no longer runs, and has left {triggers} trigger{triggers:#} in the tables",
            "调度器“{name}”已不再运行，表中还留有它的 {triggers} 个触发器";
        LastFired { ago: Micros } =>
            "The last firing on record was {ago} ago.",
            "最近一次触发是在 {ago} 之前。";
        NeverFired =>
            "No firing is on record.",
            "没有任何触发记录。";
        LastCheckin { node: String, ago: Micros, interval: Micros } =>
            "The node {node} last checked in {ago} ago, but its check-in interval is {interval}.",
            "节点 {node} 最近一次心跳是在 {ago} 之前，而心跳间隔是 {interval}。";
        Now { nodes: u64, executing: u64 } =>
            "There were check-ins from {nodes} node{nodes:#}, and {executing} job{executing:#} on record as running.",
            "当前有 {nodes} 个节点心跳正常，记录中有 {executing} 个任务在执行。";
        CheckingIn { nodes: u64 } =>
            "{nodes} node{nodes:#} checked in on time",
            "{nodes} 个节点心跳正常";
        RunningAlone =>
            "The scheduler is not clustered, and is running",
            "调度器未启用集群，且在正常运行";
        Healthy { triggers: u64 } =>
            "the snapshot shows {triggers} trigger{triggers:#} with none late or stuck, an indexed poll, and no long lock wait",
            "快照显示 {triggers} 个触发器都没有延迟或卡住，轮询有索引可用，也没有较长的锁等待";
    }

    enum StallCaveat {
        Crash =>
            "the database server crashed, and Quartz can fire nothing while it is down (see events.csv)",
            "数据库发生过崩溃，宕机期间 Quartz 无法触发任何任务（见 events.csv）";
        Silence { since: At, length: Micros } =>
            "a scheduler may have stopped: its last poll was at {since}, and the log has quick statements of its database for {length} after that",
            "调度器可能已经停止：最后一次轮询在 {since}，此后 {length} 内日志仍在记录该库其他很快的语句";
        Unused =>
            "no scheduler was seen to use these tables",
            "没有看到任何调度器在使用这些表";
        NoSignOfLife { name: String } =>
            "nothing shows that the scheduler \"{name}\" is running (if it is idle and not clustered, take the snapshot with --seconds 35 to catch one of its polls)",
            "看不出调度器“{name}”是否在运行（空闲的非集群调度器只能通过轮询看到，请使用 --seconds 35）";
        MissedCheckin =>
            "a node has missed its check-in",
            "有节点错过了心跳";
        ClocksDiffer { skew: Micros } =>
            "the check-ins of two nodes are {skew} further apart than their interval, so their clocks may differ",
            "两个节点的心跳时间之差比心跳间隔多出 {skew}，它们的时钟可能不一致";
    }

    enum StallRemedy {
        Start =>
            "Start the application, or find out why it cannot reach this database. If it is running, compare its clock with the server's. Do not change any rows: Quartz recovers by itself, and may then fire all missed triggers at once.",
            "启动应用，或排查它为何连不上该数据库。若应用在运行，请核对它与服务器的时钟。不要改表：Quartz 会自行恢复，届时错过的触发器可能集中触发。";
        LookAtThreads =>
            "Take a thread dump of a node. Look for worker threads that all hang in jobs, for a scheduler in standby, and for errors in the application's log.",
            "对节点做线程转储，查看工作线程是否全部卡在任务中、调度器是否处于 standby，以及应用日志中是否有错误。";
        LookAtPeers =>
            "The other nodes should have taken over its jobs and removed its row. Compare the nodes' clocks, and look for errors of the cluster manager in their logs.",
            "其他节点本应接管它的任务并删除这条记录。请核对各节点的时钟，并查看其日志中集群管理器的报错。";
        StartOrRemove =>
            "Another scheduler is running in these tables. If this one should run too, start it. If it was renamed, schedule its jobs under the new name, and then remove the old rows.",
            "这套表中另有调度器在运行。若这个调度器也应运行，请启动它；若是改了名，请先在新名字下重建任务，再清除旧数据。";
        RemoveOldName =>
            "If it was renamed, make sure that its jobs exist under the new name. Then remove its rows with Scheduler.clear() under the old name, which cannot be undone. If it should be running, start it.",
            "若是改了名，请确认其任务已在新名字下存在，再以旧名字调用 Scheduler.clear() 清除数据（不可恢复）。若它本应运行，请启动它。";
    }
}

pub const EXPECTED: Text = Text(
    "In the next snapshot no trigger is overdue, and every node checks in.",
    "下一次快照中不再有逾期的触发器，各节点心跳正常。",
);
