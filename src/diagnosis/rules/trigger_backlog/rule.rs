//! The rule's explanation, its causes and its sentences.

use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::polls::CountCost;

pub static RULE: Rule = Rule {
    id: "trigger-backlog",
    title: Text("Triggers are piling up", "触发器积压"),
    detects: Text(
        "Polling reads many rows because many triggers are waiting to fire.",
        "轮询读取大量行，是因为等待触发的触发器本来就很多。",
    ),
    thresholds: &[
        Threshold {
            source: Source::Log,
            measure: Text("The rows that a poll examines, although the index exists", "索引存在时，一次轮询扫描的行数"),
            value: Text("the value of --scan-rows", "--scan-rows 的值"),
        },
        Threshold {
            source: Source::Snapshot,
            measure: Text("The triggers that are due", "到期的触发器数"),
            value: Text("the value of --scan-rows", "--scan-rows 的值"),
        },
        Threshold {
            source: Source::Snapshot,
            measure: Text("The triggers that are over a minute late", "延迟一分钟以上的触发器数"),
            value: Text("20", "20 个"),
        },
        Threshold {
            source: Source::Snapshot,
            measure: Text("The delay of any one trigger", "任一触发器的延迟"),
            value: Text("35 s", "35 秒"),
        },
    ],
    notes: &[
        Text(
            "A log shows that the index exists if misfire-count is cheap while the poll scans, or if the plan uses it. In a misfire storm, misfire-scan runs again and again.",
            "轮询扫描期间 misfire-count 开销很小，或者执行计划已经用上了索引，说明索引是存在的。发生 misfire 风暴时，misfire-scan 会反复执行。",
        ),
        Text(
            "In a snapshot the scheduler must be firing, and a threshold must be reached at both its start and its end.",
            "快照中的调度器必须在工作，且快照开始和结束时都要达到阈值。",
        ),
    ],
    example: Text(
        "misfire-scan ran 23 times in 8.9 s and fetched 5,895 late triggers each time",
        "misfire-scan 在 8.9 s 内执行了 23 次，每次取回 5,895 个错过的触发器",
    ),
    hurts: Text(
        "Jobs start late. Each poll sorts the whole backlog to take a few triggers from it, so a larger backlog is cleared more slowly.",
        "任务延迟启动。每次轮询都要把整个积压排序，却只取走几个，积压越多消化得越慢。",
    ),
    remedy: Text(
        "An index will not help. Fire in batches, give the scheduler enough worker threads, and spread the fire times.",
        "加索引没有用。应改为批量触发、配足工作线程，并把触发时间错开。",
    ),
    causes: BacklogCause::ALL,
    check_title: Some(Text("Triggers fire on time", "触发器按时触发")),
    needs_proof: true,
    effects: &[
        (&["trigger-backlog:misfired"], &["lock-wait:saturation", "lock-wait:slow-holder", "lock-wait:undetermined"]),
        (&["trigger-backlog"], &["misfires", "missed-firings"]),
    ],
    mistaken_for: &["poll-full-scan"],
    continues: &["poll-full-scan:undetermined"],
    tells_of_jobs: true,
    refuted_by: &["scheduler-stalled", "misfires", "missed-firings", "stuck-triggers"],
    checks: &[super::log::check, super::snapshot::check],
    ..Rule::DEFAULTS
};

causes! {
    enum BacklogCause {
        Due = "due" =>
            "Many triggers are due at once, and the scheduler fires them more slowly than they come due.",
            "大量触发器同时到期，调度器来不及处理。";
        Misfired = "misfired" =>
            "Many triggers have missed their time, usually after an outage. Quartz processes them 20 at a time while it holds the lock.",
            "大量触发器错过了触发时间（多见于停机之后）。Quartz 持锁处理它们，每轮只处理 20 个。";
    }
}

sentences! {
    /// A log shows what the polls cost, which says nothing of the jobs by itself.
    enum BacklogHarm {
        Queue =>
            "Jobs started late, as many were waiting to fire",
            "大量任务排队等待触发，因而延迟启动";
        MayQueue =>
            "Jobs may have started late, as many seem to have been waiting to fire",
            "似乎有大量任务在排队等待触发，可能已经延迟启动";
        Missed =>
            "Many jobs missed their time, and ran late or were skipped",
            "大量任务错过了触发时间，被延迟执行或跳过";
    }

    /// What tells a backlog from a missing index in a log.
    enum BacklogProof {
        IndexInPlan =>
            "The plan uses the index, and still finds that many rows.",
            "执行计划已经用上索引，匹配的行仍然这么多。";
        ManyDue { rows: u64 } =>
            "Over {rows} triggers really were due.",
            "确实有超过 {rows} 个触发器到期。";
        CheapCount { cost: CountCost } =>
            "At the same time misfire-count {cost}, so the index exists.",
            "同一时段的 misfire-count {cost}，可见索引是存在的。";
        IndexListed =>
            "The plan lists the index, but does not use it because too many rows match.",
            "执行计划列出了该索引，但因匹配的行太多而没有选用。";
        IndexForced =>
            "The poll forces the index with a hint, so the index exists.",
            "轮询语句用 FORCE INDEX 指定了该索引，可见索引是存在的。";
        IndexInSchema =>
            "The schema has the index. This finding assumes that the index already existed when the log was written.",
            "表结构中已有该索引；此结论以日志期间索引就已存在为前提。";
        CheapBeforeAndAfter =>
            "Polls were cheap before and after, so the index exists.",
            "此前和此后的轮询开销都很小，可见索引是存在的。";
        CountsUnlogged =>
            "For over a minute of this period, no misfire-count was slow enough to be logged. Without the index it would be as slow as the poll. The check SQL shows whether the index exists.",
            "其间一分多钟都没有 misfire-count 慢到被记入日志；如果缺少索引，它会和轮询一样慢。索引是否存在，可用检查 SQL 确认。";
    }

    enum BacklogSeen {
        Due { due: u64, triggers: u64, lateness: Micros } =>
            "{due} of {triggers} triggers are waiting to fire, up to {lateness} late",
            "{triggers} 个触发器中有 {due} 个已到期未触发，最长延迟 {lateness}";
        Misfired { misfired: u64, triggers: u64, lateness: Micros } =>
            "{misfired} of {triggers} triggers have misfired, and are up to {lateness} late",
            "{triggers} 个触发器中有 {misfired} 个已错过触发时间，最长延迟 {lateness}";
        Trend { name: String, before: u64, after: u64, length: Micros, executing: u64 } =>
            "In {length} the due triggers of the scheduler \"{name}\" went from {before} to {after}, with {executing} job{executing:#} running.",
            "{length} 内，调度器“{name}”的到期触发器由 {before} 个变为 {after} 个，当时有 {executing} 个任务在执行。";
        NeverMisfire { ignoring: u64 } =>
            "{ignoring} of them ignore misfires, so each will fire however late it is.",
            "其中 {ignoring} 个设置为忽略 misfire，无论多晚都会逐个触发。";
        ClearMisfires { batch: Setting } =>
            "An index will not fix this. Find out why the scheduler stopped or fell behind. To clear the misfires in fewer passes, raise {batch} from 20 to a few hundred; each pass then holds the lock longer.",
            "加索引解决不了这个问题。先查明调度器为何停止或落后。若要减少处理轮数，可把 {batch} 从 20 调到几百，但每轮持锁时间会变长。";
        Late { due: u64, lateness: Micros } =>
            "up to {due} due trigger{due:#} had not fired yet, and the longest delay was {lateness}",
            "最多有 {due} 个触发器到期未触发，最长延迟 {lateness}";
        NoneLate { triggers: u64 } =>
            "Among {triggers} waiting trigger{triggers:#}, none was seen to be late",
            "{triggers} 个等待中的触发器里，没有观察到延迟";
        OnTime { triggers: u64, lateness: Micros } =>
            "Among {triggers} waiting trigger{triggers:#}, the longest delay that was seen was {lateness}",
            "{triggers} 个等待中的触发器里，观察到的最长延迟为 {lateness}";
    }

    /// How fast the backlog is worked off, and what limits that.
    enum Pace {
        Clears { per_s: f64, time: Micros } =>
            "It starts {per_s} jobs a second, and at this pace clears the backlog in {time}.",
            "每秒启动 {per_s} 个任务，按此速度需要 {time} 才能消化积压。";
        NeverClears { per_s: f64 } =>
            "It starts at least {per_s} jobs a second, and the backlog did not shrink.",
            "每秒至少启动 {per_s} 个任务，积压没有减少。";
        Workers { running: f64, workers: u64, job: Micros } =>
            "The workers are the limit: on average {running} of {workers} were busy, which is about {job} for each job that started.",
            "瓶颈是工作线程：{workers} 个中平均有 {running} 个在忙，相当于每启动一个任务占用约 {job}。";
        Poll { share: Share } =>
            "The poll is the limit: sorting the backlog took {share} of the time.",
            "瓶颈是轮询：给积压排序占了 {share} 的时间。";
        Lock { running: f64 } =>
            "The limit is Quartz's own transactions, which run one at a time under its lock. On average {running} jobs were running.",
            "瓶颈是 Quartz 自身的事务，它们持锁逐个执行；平均只有 {running} 个任务在运行。";
        Pool { client: String, in_use: f64, open: u64 } =>
            "The connection pool is the limit: {client} had {in_use} of its {open} connections in use on average.",
            "瓶颈是连接池：{client} 的 {open} 个连接中平均有 {in_use} 个在使用。";
    }

    enum PaceRemedy {
        Workers { threads: Assignment, pool: u64 } =>
            "Set {threads} on every node. That should at least halve the time, if what the jobs call can take the load. If the jobs use the database, give each node's pool {pool} connections. Larger batches will not help.",
            "在每个节点上设置 {threads}。只要任务依赖的系统承受得住，耗时应能至少减半。如果任务要访问数据库，每个节点的连接池需要 {pool} 个连接。加大批量没有作用。";
        TakeTurns { within_lock: Assignment<bool> } =>
            "A cluster also needs {within_lock} for that. Without it the nodes race for the same trigger, and one that loses three times in a row stops polling for up to idleWaitTime, 30 s by default.",
            "集群还需要同时设置 {within_lock}。否则各节点会争抢同一个触发器，连续三次没有抢到的节点会暂停轮询，最长可达 idleWaitTime（默认 30 秒）。";
        Batches { size: Assignment, threads: Assignment } =>
            "On every node set {size}, at least {threads} so that a batch finds free workers, and jobStore.acquireTriggersWithinLock to true. One poll then serves several firings, which should at least halve the time.",
            "在每个节点上设置 {size}，至少设置 {threads}，让一批任务有空闲线程可用，并把 jobStore.acquireTriggersWithinLock 设为 true。这样一次轮询可供多次触发使用，耗时应能至少减半。";
        Pool { size: u64 } =>
            "Raise each node's pool to {size} connections, or give Quartz a pool of its own.",
            "把每个节点的连接池扩大到 {size} 个连接，或为 Quartz 单独配置连接池。";
        NoSetting =>
            "No setting is likely to double this pace, and neither are more nodes, as they share one lock.",
            "调整配置很难让这个速度翻倍；增加节点也不行，因为它们共用同一把锁。";
        Spread { per_minute: u64 } =>
            "Spread the fire times so that fewer than {per_minute} triggers are due in any minute.",
            "把触发时间错开，使每分钟到期的触发器少于 {per_minute} 个。";
    }

    enum BacklogRemedy {
        NoIndex =>
            "Do not add an index.",
            "不需要加索引。";
        MoreThreads { threads: Setting } =>
            "If all workers are busy, raise {threads}, and the connection pool with it. Spread the fire times so that fewer triggers are due at once.",
            "若工作线程全忙，调大 {threads}，并相应扩大连接池。同时把触发时间错开。";
        ClearMisfires { batch: Setting } =>
            "An index will not fix this. Find out why the scheduler stopped or fell behind. To clear a large backlog in fewer scans, raise {batch} from 20 to a few hundred; each pass then holds the lock longer. Only a log from after the storm can show whether the index that the poll needs is missing.",
            "加索引解决不了这个问题。先查明调度器为何停止或落后。若想用更少的扫描消化积压，可把 {batch} 从 20 调到几百，代价是每轮持锁时间变长。轮询是否缺少索引，要等风暴过后再分析日志才能判断。";
    }
}

pub const FEW_DUE: Text = Text(
    "In the result of the check SQL, the number of due triggers falls to a few, and polls are cheap again.",
    "检查 SQL 中的 due 降到个位数，轮询恢复正常。",
);
pub const NO_MISFIRES: Text = Text(
    "In the result of the check SQL, over_a_minute_late falls to 0, and misfire-scan stops.",
    "检查 SQL 中的 over_a_minute_late 降到 0，misfire-scan 不再执行。",
);
pub const NONE_OVERDUE: Text = Text("In the next snapshot no trigger is overdue.", "下一次快照中不再有逾期的触发器。");
