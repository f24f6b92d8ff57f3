//! The rule's explanation, its causes and its sentences.

use crate::diagnosis::prelude::*;

pub static RULE: Rule = Rule {
    id: "stuck-triggers",
    title: Text("Triggers are stuck", "触发器卡住"),
    detects: Text("Some triggers cannot fire, while the scheduler works.", "调度器在工作，但部分触发器无法触发。"),
    thresholds: &[
        Threshold {
            source: Source::Snapshot,
            measure: Text(
                "Triggers that are in ERROR, or lack their detail row",
                "处于 ERROR 状态或缺少明细行的触发器",
            ),
            value: Text("1", "1 个"),
        },
        Threshold {
            source: Source::Snapshot,
            measure: Text(
                "Triggers that are BLOCKED or ACQUIRED with nothing running, at both its start and its end",
                "快照开始和结束时都处于 BLOCKED 或 ACQUIRED 状态、却没有执行记录的触发器",
            ),
            value: Text("1", "1 个"),
        },
        Threshold {
            source: Source::Snapshot,
            measure: Text(
                "The time for which a trigger's own job keeps it waiting",
                "触发器被自己尚未结束的任务阻塞的时间",
            ),
            value: Text("the misfire threshold, by default 60 s", "misfire 阈值，默认为 60 秒"),
        },
        Threshold {
            source: Source::Snapshot,
            measure: Text("The time for which a job has run", "任务已运行的时间"),
            value: Text("two of its periods, and 30 s", "两个调度周期，且达到 30 秒"),
        },
        Threshold {
            source: Source::ThreadDump,
            measure: Text(
                "The same, where the slow log shows that its time goes to a statement that scans",
                "同上，且慢日志表明时间花在了全表扫描的语句上",
            ),
            value: Text("10 s", "10 秒"),
        },
        Threshold {
            source: Source::ThreadDump,
            measure: Text("Tasks in a Java deadlock", "陷入 Java 死锁的任务"),
            value: Text("1", "1 个"),
        },
        Threshold {
            source: Source::ApplicationLog,
            measure: Text(
                "Jobs that a node could not load, or that its executor rejected, so that their trigger went into ERROR",
                "节点无法加载或被执行器拒绝、触发器因此被置为 ERROR 的任务",
            ),
            value: Text("1", "1 个"),
        },
        Threshold {
            source: Source::ApplicationLog,
            measure: Text(
                "Failures of the poll or the misfire handler on a missing class or detail row",
                "轮询或 misfire 处理因缺少类或明细行而失败",
            ),
            value: Text("1", "1 次"),
        },
    ],
    notes: &[
        Text(
            "A missing class or detail row is critical where it holds up the other triggers too.",
            "缺少类或明细行连带阻塞了其他触发器时，级别为 critical。",
        ),
        Text(
            "An overrun is reported for each job class, names its task where a thread dump shows it, and can be muted with `job_class` or `task`.",
            "运行超时按任务类分别报告，有线程转储时会指出具体的任务，可用 `job_class` 或 `task` 静音。",
        ),
        Text(
            "A task that may overlap itself delays no trigger. If a thread dump shows it in a statement that takes 10 s, that is `info`.",
            "允许并发的任务不会拖住触发器。若线程转储显示它正在执行一条耗时达到 10 秒的语句，级别为 info。",
        ),
    ],
    example: Text(
        "The task shop.ReportTask has run for at least 45.9 s, and its next run is 36.0 s late",
        "任务 shop.ReportTask 已运行至少 45.9 s，它的下一次执行已延迟 36.0 s",
    ),
    hurts: Text(
        "Quartz polls only for WAITING triggers. These never fire again, and nothing reports it.",
        "Quartz 只轮询 WAITING 状态的触发器。这些触发器再也不会触发，也没有任何报错。",
    ),
    remedy: Text(
        "List them with the check SQL, remove the cause, and then reset them through Quartz's API. SQL that changes Quartz's data is offered only as a comment.",
        "用检查 SQL 列出它们，消除原因后通过 Quartz 的 API 重置。修改 Quartz 数据的 SQL 只以注释形式提供。",
    ),
    causes: StuckCause::ALL,
    check_title: Some(Text("No trigger is stuck", "没有卡住的触发器")),
    needs_proof: true,
    contradicts: &["trigger-backlog"],
    effects: &[(
        &["stuck-triggers:long-running-job", "stuck-triggers:no-detail-row", "stuck-triggers:missing-class"],
        &["misfires"],
    )],
    tells_of_jobs: true,
    checks: &[super::snapshot::check, super::application::check, super::overrun::deadlocks, super::overlap::check],
    has_separate_causes: true,
    ..Rule::DEFAULTS
};

causes! {
    enum StuckCause {
        InError = "error" =>
            "Quartz could not start the job, and put the trigger into ERROR, where it stays until it is reset.",
            "Quartz 无法启动任务，于是把触发器置为 ERROR，此后不再触发。";
        Blocked = "blocked" =>
            "A job that disallows concurrent execution has ended, but its triggers were not released.",
            "禁止并发的任务已经结束，但它的触发器没有被释放。";
        Acquired = "acquired" =>
            "A node acquired the triggers, and then neither fired nor released them.",
            "某个节点获取了这些触发器，之后既没有触发也没有释放。";
        NoDetailRow = "no-detail-row" =>
            "The row with the trigger's schedule is missing, so Quartz cannot load it. Such a trigger can stop the whole poll when it comes due.",
            "保存调度规则的明细行已丢失，Quartz 无法加载该触发器。它到期时可能导致整个轮询失败。";
        MissingClass = "missing-class" =>
            "The tables name a class that the node does not have, so Quartz cannot load the job or its trigger, and fails on it again at every attempt.",
            "表中记录的类在该节点上不存在，Quartz 无法加载这个任务或它的触发器，每次尝试都会再次失败。";
        LongRunningJob = "long-running-job" =>
            "A job that disallows concurrent execution is still on record as running. It may hang, or its node may have died.",
            "禁止并发的任务仍记录为执行中。它可能已经卡死，或其节点已经宕机。";
    }
}

sentences! {
    enum Stuck {
        InError { stuck: u64, name: String } =>
            "The scheduler \"{name}\" has {stuck} trigger{stuck:#} in ERROR",
            "调度器“{name}”有 {stuck} 个触发器处于 ERROR 状态";
        Unattended { stuck: u64, name: String, state: &'static str } =>
            "The scheduler \"{name}\" has {stuck} {state} trigger{stuck:#} with nothing running",
            "调度器“{name}”有 {stuck} 个触发器处于 {state} 状态，却没有对应的任务在执行";
        NoDetailRow { stuck: u64, name: String } =>
            "The scheduler \"{name}\" has {stuck} trigger{stuck:#} without a row in a detail table",
            "调度器“{name}”有 {stuck} 个触发器缺少明细行";
        BehindJob { stuck: u64, name: String } =>
            "The scheduler \"{name}\" has {stuck} overdue trigger{stuck:#} behind a job that started over a minute ago",
            "调度器“{name}”有 {stuck} 个逾期的触发器被已执行一分钟以上的任务阻塞";
        Among { triggers: u64 } =>
            "It has {triggers} trigger{triggers:#} in total.",
            "它共有 {triggers} 个触发器。";
        Lateness { state: &'static str, lateness: Micros } =>
            "The earliest trigger in {state} is {lateness} overdue.",
            "{state} 状态中最早的触发器已逾期 {lateness}。";
        Nothing { triggers: u64 } =>
            "None of {triggers} trigger{triggers:#} is stuck",
            "{triggers} 个触发器都没有卡住";
        Overrun { class: String, running: Micros, lateness: Micros } =>
            "A job of {class} has run for {running}, and its next run is {lateness} late",
            "{class} 的任务已运行 {running}，它的下一次执行已延迟 {lateness}";
        TaskOverrun { task: String, running: Micros, lateness: Micros } =>
            "The task {task} has run for at least {running}, and its next run is {lateness} late",
            "任务 {task} 已运行至少 {running}，它的下一次执行已延迟 {lateness}";
        Period { period: Micros } =>
            "It is due every {period}, and may not overlap itself, so it loses the runs that come due meanwhile.",
            "它每 {period} 到期一次，且禁止并发，因此其间到期的执行都会被耽误。";
        InStatement { task: String, mean: Micros } =>
            "The task {task} seems to spend its time in a statement that takes {mean} on average",
            "任务 {task} 的时间很可能花在了一条平均耗时 {mean} 的语句上";
        Deadlocked { task: String, node: String } =>
            "The task {task} is in a Java deadlock on {node}, and will never end",
            "任务 {task} 在 {node} 上陷入了 Java 死锁，永远不会结束";
        OfClass { stuck: Count, class: String } =>
            "The class {class} has {stuck} of them.",
            "其中 {stuck} 个属于 {class}。";
    }

    /// What the log of the node that acquired a trigger shows.
    enum StuckLogged {
        MissingClass { node: String, class: String, exception: String, times: u64 } =>
            "The node {node} lacks the class {class} ({exception}), and put a trigger into ERROR {times} time{times:#}",
            "节点 {node} 缺少类 {class}（{exception}），{times} 次把触发器置为了 ERROR";
        Unloadable { node: String, exception: String, times: u64 } =>
            "The node {node} could not load a job ({exception}), and put a trigger into ERROR {times} time{times:#}",
            "节点 {node} 无法加载任务（{exception}），{times} 次把触发器置为了 ERROR";
        Rejected { node: String, times: u64 } =>
            "On {node} Spring's TaskExecutor rejected a job {times:+}, and Quartz put that job's triggers into ERROR",
            "节点 {node} 上 Spring 的 TaskExecutor 有 {times} 次拒绝了任务，Quartz 把该任务的触发器置为了 ERROR";
        BlocksMisfires =>
            "That error rolls the misfire handler's whole pass back, so the other misfired triggers do not fire either.",
            "该错误会使整轮 misfire 处理回滚，因此其他错过触发的触发器也不会触发。";
        BlocksPoll =>
            "That error ends the whole poll, so the other triggers that are due do not fire either.",
            "该错误会使整次轮询失败，因此其他到期的触发器也不会触发。";
        SetToError { node: String, times: u64 } =>
            "The node {node} put a trigger into ERROR {times} time{times:#}",
            "节点 {node} 有 {times} 次把触发器置为了 ERROR";
    }

    enum StuckRemedy {
        DeployClass =>
            "Deploy a build with that class to every node of this scheduler, or give an application that lacks it a scheduler name of its own. Then call resetTriggerFromErrorState for each trigger in ERROR.",
            "把包含该类的版本部署到这个调度器的每个节点，或让缺少该类的应用改用自己的调度器名称。然后对每个处于 ERROR 状态的触发器调用 resetTriggerFromErrorState。";
        RestoreClass =>
            "Deploy a build with that class to every node of this scheduler, or give an application that lacks it a scheduler name of its own. If the class was renamed or removed, remove its jobs with deleteJob, which does not load the class, and schedule those that are still needed again.",
            "把包含该类的版本部署到这个调度器的每个节点，或让缺少该类的应用改用自己的调度器名称。若该类已改名或删除，请用 deleteJob 删除它的任务（该方法不会加载这个类），再重新调度仍然需要的任务。";
        FindOrphans =>
            "The exception in the log names one such trigger, and the report of a snapshot has the check SQL that lists them all.",
            "日志中的异常给出了其中一个触发器；快照的报告中有列出全部此类触发器的检查 SQL。";
        UseOwnWorkers =>
            "Quartz cannot tell when a TaskExecutor is full or shutting down, and keeps handing it jobs. Leave the scheduler's taskExecutor unset, so that it uses its own workers and waits for a free one. Then call resetTriggerFromErrorState for each trigger in ERROR.",
            "Quartz 无法得知 TaskExecutor 已满或正在关闭，会继续向它提交任务。请不要给调度器设置 taskExecutor，让它使用自己的工作线程并等待空闲线程。然后对每个处于 ERROR 状态的触发器调用 resetTriggerFromErrorState。";
        FixAndReset =>
            "The log has the whole exception. Fix its cause, and then call resetTriggerFromErrorState for each trigger in ERROR.",
            "日志中对应时间处有完整的异常信息。解决之后，对每个处于 ERROR 状态的触发器调用 resetTriggerFromErrorState。";
        ResetErrors =>
            "The application's log has the reason, most often a job class that a node cannot load. Fix that, and then call resetTriggerFromErrorState for each trigger that the check SQL lists. Java's Quartz has that method from 2.3; before that, call rescheduleJob with the same trigger. A trigger in a paused group becomes PAUSED, also with the SQL. The SQL is commented out: it bypasses Quartz's lock, and the jobs may run at once.",
            "原因见应用日志，最常见的是某个节点无法加载任务类。解决后，对检查 SQL 列出的每个触发器调用 resetTriggerFromErrorState。Java 版从 2.3 起才有该方法，更早的版本请用同一个触发器调用 rescheduleJob。已暂停的组中的触发器会变为 PAUSED，用 SQL 也是如此。SQL 已被注释掉：它绕过了 Quartz 的锁，任务可能立即执行。";
        Release =>
            "Make sure that none of the jobs that the check SQL lists is still running, and then call rescheduleJob for each trigger. The SQL is commented out: it bypasses Quartz's lock, and a job may run at once, or twice.",
            "确认检查 SQL 列出的任务都已不在执行，再对每个触发器调用 rescheduleJob。SQL 已被注释掉：它绕过了 Quartz 的锁，任务可能立即执行或重复执行。";
        Reschedule =>
            "Their schedules are lost, so no SQL can restore them. Restore the detail rows from a backup. Or, for each trigger that the check SQL lists, first schedule a new trigger for its job under another name, and then remove the old one with unscheduleJob. Keep that order: removing a job's last trigger also deletes the job and its data, unless the job is durable.",
            "它们的调度规则已经丢失，SQL 无法恢复。请从备份中恢复明细行；或对检查 SQL 列出的每个触发器，先用另一个名字为其任务创建新触发器，再调用 unscheduleJob 删除旧的。顺序不能颠倒：除非任务是持久的（durable），删除其最后一个触发器时，任务及其数据也会被删除。";
        AllowLonger =>
            "If the task may take so long, schedule it less often, or mute this finding with task.",
            "若该任务本来就需要这么久，请降低调度频率，或用 task 将此问题静音。";
        LookAtJob =>
            "If the job should not take so long, take a thread dump of its node and restart that node. Quartz releases the triggers when the job ends or the node starts. If it may take so long, schedule it less often, or mute this finding with job_class.",
            "若该任务不应运行这么久，请对其节点做线程转储并重启。任务结束或节点启动时，Quartz 会释放这些触发器。若它本来就需要这么久，请降低调度频率，或用 job_class 将此问题静音。";
    }
}

pub const EXPECTED: Text = Text("The check SQL no longer lists any trigger.", "检查 SQL 不再列出任何触发器。");
