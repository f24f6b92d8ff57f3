//! The rule's explanation, its causes and its sentences.

use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::application::CodePlace;

pub static RULE: Rule = Rule {
    id: "scheduler-stalled",
    title: Text("The scheduler is not firing", "调度器已停止触发"),
    detects: Text(
        "Triggers are due, and none fires. That is a problem even where the cause is unknown. The rule also reports a node that has stopped checking in, a scheduler whose triggers are all paused, and a scheduler whose thread has died.",
        "有触发器到期，却一个也没有触发。即使原因不明，这也是一个问题。节点停止心跳、调度器的触发器全部暂停、调度线程已经终止时也会报告。",
    ),
    thresholds: &[
        Threshold {
            source: Source::Snapshot,
            measure: Text("The time without any firing, while a trigger is due", "有触发器到期时，没有任何触发的时间"),
            value: Text("30 s", "30 秒"),
        },
        Threshold {
            source: Source::Snapshot,
            measure: Text("The time for which that trigger has been due", "该触发器已到期的时间"),
            value: Text("5 s, or 35 s if it has never fired", "5 秒；从未触发过的为 35 秒"),
        },
        Threshold {
            source: Source::ApplicationLog,
            measure: Text(
                "The time that the log goes on after a pause, without a start or a shutdown",
                "调度器暂停后日志持续的时间，其间没有启动或关闭",
            ),
            value: Text("1 min", "1 分钟"),
        },
        Threshold {
            source: Source::ThreadDump,
            measure: Text(
                "The time between two dumps that tells workers that hang from busy ones",
                "区分工作线程卡住还是繁忙所需的两次转储的间隔",
            ),
            value: Text("30 s", "30 秒"),
        },
        Threshold {
            source: Source::ThreadDump,
            measure: Text(
                "The time that the scheduler waits at one place, though every worker is idle",
                "工作线程全部空闲时，调度线程在同一处等待的时间",
            ),
            value: Text("30 s", "30 秒"),
        },
    ],
    notes: &[
        Text(
            "Check-ins do not count as work, because they go on in standby and while every worker hangs.",
            "心跳不能说明调度器在工作，因为 standby 或工作线程全部卡住时心跳仍会继续。",
        ),
        Text(
            "A scheduler that has been silent for a day, while another runs in the same tables, is assumed to have been renamed, and is only `info`.",
            "若某个调度器已超过一天没有活动，而同一套表中另有调度器在运行，则视为改名前的遗留数据，级别为 info。",
        ),
        Text(
            "A standby, and a scheduler that waits for a free worker, are `info` while another node fires, unless the workers hang.",
            "若其他节点仍在触发且工作线程没有卡住，standby 和等待空闲工作线程这两种情况的级别为 info。",
        ),
        Text(
            "Once its process has stopped or restarted, a hang is at most a warning, and a standby is `info`.",
            "进程停止或重启之后，工作线程卡住的级别最高为 warning，standby 的级别为 info。",
        ),
    ],
    example: Text(
        "The scheduler \"main\" had no free worker: 10 of 10 were in shop.SyncJob.execute(SyncJob.java:9)",
        "调度器“main”没有空闲的工作线程：10 个中有 10 个停在 shop.SyncJob.execute(SyncJob.java:9)",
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
    check_title: Some(Text("The scheduler has not stopped firing", "调度器没有停止触发")),
    needs_proof: true,
    is_symptom: true,
    // While nothing fires, no trigger can be seen to be stuck, and the runs that are due are not yet on record as missed.
    contradicts: &["trigger-backlog", "missed-firings", "stuck-triggers"],
    effects: &[
        (
            &[
                "scheduler-stalled:workers-busy",
                "scheduler-stalled:not-firing",
                "scheduler-stalled:no-node",
                "scheduler-stalled:standby",
                "scheduler-stalled:thread-died",
            ],
            &["trigger-backlog", "lock-wait:saturation", "misfires", "missed-firings"],
        ),
        (&["scheduler-stalled:standby"], &["scheduler-stalled:not-firing", "scheduler-stalled:no-node"]),
        (&["scheduler-stalled:workers-busy", "scheduler-stalled:thread-died"], &["scheduler-stalled:not-firing"]),
    ],
    tells_of_jobs: true,
    checks: &[super::log::check, super::snapshot::check, super::application::check, super::thread::check],
    vague_causes: &["not-firing", "no-node"],
    ..Rule::DEFAULTS
};

causes! {
    enum StallCause {
        NoNode = "no-node" =>
            "No node is running, or none can reach the database.",
            "没有节点在运行，或所有节点都连不上数据库。";
        WorkersBusy = "workers-busy" =>
            "Every worker thread is running a job that does not end, so no other job can start.",
            "所有工作线程都被迟迟不结束的任务占用，其他任务因此无法启动。";
        Standby = "standby" =>
            "The application has put the scheduler into standby. It still checks in and handles misfires, but fires nothing.",
            "应用把调度器置为了 standby。它仍会写心跳、处理 misfire，但不再触发任何任务。";
        NotFiring = "not-firing" =>
            "A node is running but fires nothing, and the server does not show why. It may be in standby, or its scheduler thread may be stuck.",
            "节点在运行却不触发任务，从服务器上看不出原因。它可能处于 standby，也可能是调度线程卡住了。";
        ThreadDied = "thread-died" =>
            "The thread that fires the triggers has ended, most often of an OutOfMemoryError. The node still checks in, so no other node takes it for failed.",
            "负责触发任务的调度线程已经终止，最常见的原因是 OutOfMemoryError。节点仍在写心跳，因此其他节点不会判定它失效。";
        SilentNode = "silent-node" =>
            "A node has stopped checking in, and no other node has taken over from it.",
            "某个节点停止了心跳，且没有其他节点接管。";
        AllPaused = "all-paused" =>
            "Every trigger has been paused, so nothing fires until they are resumed.",
            "所有触发器都已暂停，恢复之前不会触发任何任务。";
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
        LastFired { at: At; ago: Micros } =>
            "The last firing on record was at {at}.",
            "最近一次触发是在 {at}。";
        NeverFired =>
            "No firing is on record.",
            "没有任何触发记录。";
        LastCheckin { node: String, at: At, interval: Micros; ago: Micros } =>
            "The node {node} last checked in at {at}, but its check-in interval is {interval}.",
            "节点 {node} 最近一次心跳是在 {at}，而心跳间隔是 {interval}。";
        Now { nodes: u64, executing: u64 } =>
            "There were check-ins from {nodes} node{nodes:#}, and {executing} job{executing:#} on record as running.",
            "当前有 {nodes} 个节点心跳正常，记录中有 {executing} 个任务在执行。";
        Unfired { name: String, due: u64, waited: Micros } =>
            "The scheduler \"{name}\" is not firing: {due} trigger{due:#} came due within {waited}, and none fired",
            "调度器“{name}”没有触发任务：{waited} 内有 {due} 个触发器到期，却一个也没有触发";
        WorkersHeld { name: String, jobs: Count, class: String, oldest: Micros } =>
            "The scheduler \"{name}\" is not firing, while {jobs} job{jobs:#} of {class} held its workers for up to {oldest}",
            "调度器“{name}”没有触发任务，其工作线程被 {jobs} 个 {class} 任务占用，最久的已有 {oldest}";
        AllPaused { name: String, paused: u64 } =>
            "The scheduler \"{name}\" has {paused} trigger{paused:#}, all paused",
            "调度器“{name}”的 {paused} 个触发器全部处于暂停状态";
        Paused { paused: u64 } =>
            "It has {paused} paused trigger{paused:#}.",
            "它有 {paused} 个触发器处于暂停状态。";
        StillConnected { client: String, open: u64, idle: Micros } =>
            "{client} still has {open} connection{open:#} open, and has run nothing on them for {idle}.",
            "{client} 仍保持着 {open} 个连接，但已有 {idle} 没有执行任何语句。";
    }

    enum Standstill {
        NoneRan { scheduler: OfScheduler, since: At } =>
            "No job{scheduler} has run since {since}",
            "自 {since} 起，{scheduler}没有任何任务执行";
        NoneStarted { scheduler: OfScheduler, since: At } =>
            "No job{scheduler} has started since {since}",
            "自 {since} 起，{scheduler}没有任何任务启动";
    }

    /// Several schedulers can share one set of tables, and only one of them may have stopped.
    enum OfScheduler {
        Only => "", "";
        Named { name: String } =>
            " of the scheduler \"{name}\"",
            "调度器“{name}”";
    }

    /// What a node's own log and thread dumps show.
    enum NodeStall {
        Standby { name: String, nodes: Vec<String>, since: At } =>
            "The scheduler \"{name}\" has been in standby on {nodes} since {since}",
            "调度器“{name}”自 {since} 起在 {nodes} 上处于 standby";
        Paused { node: String, at: At, length: Micros } =>
            "{node} paused the scheduler at {at}, and neither started nor shut it down in the {length} that followed.",
            "{node} 在 {at} 暂停了调度器，此后 {length} 内既没有启动也没有关闭它。";
        StandbyEnded { name: String, node: String, since: At, end: At } =>
            "The scheduler \"{name}\" was in standby on {node} from {since}. That ended at {end}",
            "调度器“{name}”自 {since} 起在 {node} 上处于 standby，该状态已于 {end} 结束";
        FindWhoPaused =>
            "If jobs were late at that time and the standby was not intended, find what called standby() on the scheduler.",
            "若当时有任务延迟，且这次 standby 并非有意为之，请查明是什么调用了调度器的 standby()。";
        JustPaused { node: String } =>
            "the log of {node} ends soon after its scheduler was paused, which may be a standby or a shutdown",
            "{node} 的日志在调度器暂停后不久就结束了，可能是进入了 standby，也可能是正在关闭";
        WorkersAt { name: String, workers: u64, jobs: u64, code: CodePlace } =>
            "The scheduler \"{name}\" had no free worker: {jobs} of {workers} were in {code}",
            "调度器“{name}”没有空闲的工作线程：{workers} 个中有 {jobs} 个停在 {code}";
        NoFreeWorker { node: String, workers: u64, jobs: u64, code: CodePlace } =>
            "On {node} the scheduler waited for a worker, and {jobs} of its {workers} were in {code}.",
            "{node} 的调度线程在等待工作线程，{workers} 个工作线程中有 {jobs} 个停在 {code}。";
        Unmoved { node: String, jobs: u64, code: CodePlace, length: Micros } =>
            "On {node} every worker was at the same place in dumps {length} apart, {jobs} of them in {code}.",
            "在相隔 {length} 的转储中，{node} 的每个工作线程都停在原处，其中 {jobs} 个停在 {code}。";
        Moving { node: String } =>
            "On {node} some workers have moved since the dump before, so they may be busy and not stuck.",
            "与上一次转储相比，{node} 有工作线程的位置发生了变化，因此可能只是繁忙而非卡住。";
    }

    /// What shows that a scheduler works.
    enum SignOfWork {
        Fired { fired: u64 } =>
            "{fired} trigger{fired:#} fired during the snapshot",
            "快照期间有 {fired} 个触发器触发";
        FiredSome =>
            "triggers fired during the snapshot",
            "快照期间有触发器触发";
        FiredBefore { ago: Micros } =>
            "nothing came due during the snapshot, and a trigger fired {ago} before its end",
            "快照期间没有触发器到期，快照结束前 {ago} 有触发器触发";
        Polled =>
            "nothing came due during the snapshot, and the scheduler was polling",
            "快照期间没有触发器到期，调度器在正常轮询";
        WithPaused { sign: Observation, paused: u64 } =>
            "{sign} ({paused} paused trigger{paused:#} not counted)",
            "{sign}（另有 {paused} 个触发器处于暂停状态）";
    }

    enum Working {
        Summary { sign: Observation, nodes: u64 } =>
            "The scheduler is running: {sign}, and {nodes} node{nodes:#} checked in",
            "调度器在运行：{sign}，{nodes} 个节点心跳正常";
        WithoutCheckins { sign: Observation } =>
            "The scheduler is running: {sign}",
            "调度器在运行：{sign}";
        WithUnjudged { headline: Observation, triggers: u64 } =>
            "{headline}. For skipped runs, {triggers} trigger{triggers:#} could not be judged",
            "{headline}。另有 {triggers} 个触发器无法判断是否有执行被跳过";
        Headline { sign: Observation, triggers: u64 } =>
            "{sign}. Of {triggers} trigger{triggers:#} none was stuck or kept waiting by the scheduler, the poll did not scan, and no lock wait was long",
            "{sign}。{triggers} 个触发器都没有卡住或被调度器延误，轮询没有全表扫描，也没有较长的锁等待";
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
        MissedCheckin =>
            "a node has missed its check-in",
            "有节点错过了心跳";
        ClocksDiffer { skew: Micros } =>
            "the check-ins of two nodes are {skew} further apart than their interval, so their clocks may differ",
            "两个节点的心跳时间之差比心跳间隔多出 {skew}，它们的时钟可能不一致";
        Unfired { name: String, due: u64 } =>
            "the scheduler \"{name}\" had {due} trigger{due:#} due, and fired half of them or fewer during the snapshot",
            "快照期间调度器“{name}”有 {due} 个触发器到期，其中至少一半没有触发";
        NoRecentPoll { ago: Micros } =>
            "a scheduler with a free worker polls twice a minute, but the last poll was {ago} before the snapshot's end",
            "有空闲工作线程的调度器每分钟会轮询两次，但最近一次轮询比快照结束早了 {ago}";
        FewPolls { polls: u64, length: Micros } =>
            "a scheduler with a free worker polls twice a minute, but the server counted {polls} poll{polls:#} in {length}",
            "有空闲工作线程的调度器每分钟会轮询两次，但服务器在 {length} 内只记录了 {polls} 次轮询";
        NothingSincePause { name: String, paused: u64 } =>
            "the scheduler \"{name}\" has {paused} paused trigger{paused:#}, and has fired nothing since the pause",
            "调度器“{name}”有 {paused} 个触发器处于暂停状态，且暂停之后没有触发过任何任务";
        NoPollYet { name: String } =>
            "no trigger of the scheduler \"{name}\" came due, and a snapshot with --seconds 35 would show whether it polls",
            "调度器“{name}”没有触发器到期；使用 --seconds 35 采集快照可以看出它是否在轮询";
        NothingDueFor { name: String, wait: Micros } =>
            "no trigger of the scheduler \"{name}\" came due, and only a snapshot over the time of its next one, {wait} later, would show whether it fires",
            "调度器“{name}”没有触发器到期；下一个触发器在 {wait} 之后到期，只有覆盖那个时刻的快照才能看出它是否触发";
    }

    enum StallRemedy {
        Start =>
            "Start the application, or find out why it cannot reach this database. If it is running, compare its clock with the server's. Do not change any rows: Quartz recovers by itself, and may then fire all missed triggers at once.",
            "启动应用，或排查它为何连不上该数据库。若应用在运行，请核对它与服务器的时钟。不要改表：Quartz 会自行恢复，届时错过的触发器可能集中触发。";
        LookAtPeers =>
            "The other nodes should have taken over its jobs and removed its row. Compare the nodes' clocks, and look for errors of the cluster manager in their logs.",
            "其他节点本应接管它的任务并删除这条记录。请核对各节点的时钟，并查看其日志中集群管理器的报错。";
        StartOrRemove =>
            "Another scheduler is running in these tables. If this one should run too, start it. If it was renamed, schedule its jobs under the new name, and then remove the old rows.",
            "这套表中另有调度器在运行。若这个调度器也应运行，请启动它；若是改了名，请先在新名字下重建任务，再清除旧数据。";
        RemoveOldName =>
            "If it was renamed, make sure that its jobs exist under the new name. Then remove its rows with Scheduler.clear() under the old name, which cannot be undone. If it should be running, start it.",
            "若是改了名，请确认其任务已在新名字下存在，再以旧名字调用 Scheduler.clear() 清除数据（不可恢复）。若它本应运行，请启动它。";
        LookAtThreads =>
            "Look in each node's log for a scheduler that was paused (put into standby) and for errors. If there are none, take a thread dump, and see what the thread QuartzSchedulerThread is waiting for.",
            "请在各节点的日志中查找调度器被暂停（standby）的记录和报错。若都没有，请做线程转储，查看 QuartzSchedulerThread 线程在等待什么。";
        EndJobs { threads: Setting } =>
            "Take a thread dump of a node to see what these jobs wait for, and then restart the node to free its workers. Give that call a timeout, and mark a job that must not pile up with DisallowConcurrentExecution. Raising {threads} helps only if the jobs are meant to run this long.",
            "先对节点做线程转储，查明这些任务在等待什么，再重启节点以释放工作线程。给该调用加上超时，并给不应堆积的任务加上 DisallowConcurrentExecution。只有这些任务本来就需要运行这么久时，调大 {threads} 才有用。";
        FreeWorkers =>
            "Mark a job that must not pile up with DisallowConcurrentExecution. Restarting the node frees its workers.",
            "给不应堆积的任务加上 DisallowConcurrentExecution。重启节点可以释放工作线程。";
        MoreWorkers { threads: Setting } =>
            "Raising {threads} helps only if the jobs are meant to run this long.",
            "只有这些任务本来就需要运行这么久时，调大 {threads} 才有用。";
        DumpAgain =>
            "Workers can all be busy for a moment. To see whether they hang, analyse two dumps of the node that are at least 30 s apart.",
            "工作线程可能只是一时全部繁忙。要确认是否卡住，请分析同一节点间隔至少 30 秒的两次转储。";
        LeaveStandby =>
            "Find the code that calls Scheduler.standby(), or stops Spring's SchedulerFactoryBean. Then call start() or restart the node. The triggers that misfired may then fire at once.",
            "找出调用 Scheduler.standby() 或停止 Spring 的 SchedulerFactoryBean 的代码，然后调用 start() 或重启节点。届时 misfire 的触发器可能集中触发。";
        LookAtPool =>
            "If those connections are the node's, it is still there: a connection leak has emptied its pool, or its JVM is frozen. Take a thread dump, and look in its log for pool timeouts. A restart brings the node back, but a leak will return.",
            "若这些连接属于该节点，说明它并未退出：要么是连接泄漏耗尽了连接池，要么是 JVM 被冻结。请做线程转储，并在日志中查找连接池超时。重启可以恢复节点，但泄漏还会再次发生。";
        Resume =>
            "If the pause is over, call resumeAll or resume each trigger. They may then fire what they missed at once. If it is meant to last, mute this cause.",
            "若暂停已无必要，请调用 resumeAll 或逐个恢复触发器；届时错过的触发可能立即执行。若需要长期暂停，请将此原因静音（mute）。";
    }
}

pub const EXPECTED: Text = Text(
    "In the next snapshot the triggers that are due fire, and every node checks in.",
    "下一次快照中到期的触发器正常触发，各节点心跳正常。",
);
