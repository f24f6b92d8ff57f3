//! The rule's explanation, its causes and its sentences.

use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::application::CodePlace;

pub static RULE: Rule = Rule {
    id: "job-failure",
    title: Text("A task fails", "任务执行失败"),
    detects: Text(
        "A task fails at most of its runs, or several times running. Rarer failures are `info`.",
        "某个任务的多数执行都失败，或连续失败；更少见的失败级别为 info。",
    ),
    thresholds: &[
        Threshold {
            source: Source::ApplicationLog,
            measure: Text(
                "Failures that follow each other at the pace of the job's schedule, or of a usual one",
                "间隔符合该任务的调度周期或常见周期的连续失败",
            ),
            value: Text("3", "3 次"),
        },
        Threshold {
            source: Source::ApplicationLog,
            measure: Text("Failures within one minute", "一分钟内的失败"),
            value: Text("10", "10 次"),
        },
        Threshold {
            source: Source::Snapshot,
            measure: Text(
                "Failures running, in the table of runs that `snapshot --runs` reads",
                "`snapshot --runs` 读取的执行记录表中的连续失败",
            ),
            value: Text("3, or most runs", "3 次，或多数执行"),
        },
        Threshold {
            source: Source::Snapshot,
            measure: Text(
                "The time without a run after a failure in that table, while a trigger is paused",
                "有触发器处于暂停状态时，该表中失败之后再未执行的时长",
            ),
            value: Text("3 of the task's usual gaps", "该任务平常间隔的 3 倍"),
        },
    ],
    notes: &[
        Text(
            "Each stack trace that passes through Quartz's worker is a failure, whoever logged it, unless its level is DEBUG.",
            "凡是经过 Quartz 工作线程的异常堆栈都算一次失败，无论由谁记录（DEBUG 级别除外）。",
        ),
        Text(
            "A log does not show the runs that succeed. The application's own table of runs tells for certain.",
            "日志看不到成功的执行，应用自己的执行记录表则能直接确认。",
        ),
        Text("Each task is a finding, and can be muted with `task`.", "每个任务单独报告，可用 `task` 静音。"),
        Text(
            "A listener that throws before a job is a warning at once, as that run is lost.",
            "监听器在任务执行前抛出异常时，该次执行会丢失，因此一次即为 warning。",
        ),
    ],
    example: Text("The task shop.InvoiceTask failed 8 times", "任务 shop.InvoiceTask 失败了 8 次"),
    hurts: Text(
        "Quartz fires the job on time and does not run it again, so the scheduler looks healthy while the work stays undone.",
        "Quartz 按时触发了任务，失败后也不会重试，因此调度器看起来一切正常，工作却没有完成。",
    ),
    remedy: Text(
        "The application's log has the whole exception, with its message. Fix its cause, and then run the work that failed by hand if it is still needed.",
        "应用日志中对应时间处有完整的异常信息。解决之后，如果仍有必要，请手工补跑失败的工作。",
    ),
    causes: FailureCause::ALL,
    is_about_tasks: true,
    tells_of_jobs: true,
    check_title: Some(Text("No task keeps failing", "没有持续失败的任务")),
    checked_by: Source::ApplicationLog,
    checks: &[super::check::check, super::listeners::check, super::absence::check],
    vague_causes: &["exception"],
    ..Rule::DEFAULTS
};

causes! {
    enum FailureCause {
        Exception = "exception" =>
            "The task throws an exception.",
            "任务抛出了异常。";
        PoolTimeout = "pool-timeout" =>
            "The task got no connection from the pool in time.",
            "任务没能及时从连接池取得连接。";
        NoConnection = "no-connection" =>
            "The task could not connect to its database, or lost its connection.",
            "任务连不上数据库，或连接中断。";
        LockTimeout = "lock-timeout" =>
            "One of the task's statements waited for a lock until it timed out.",
            "任务的某条语句等锁超时。";
        OutOfMemory = "out-of-memory" =>
            "The JVM ran out of memory while the task ran.",
            "任务执行期间 JVM 内存耗尽。";
        Listener = "listener" =>
            "A job listener or a trigger listener throws. Before a job, Quartz then leaves the job out. After a job, it may not record its end, which keeps the triggers of a job that may not overlap BLOCKED.",
            "任务监听器或触发器监听器抛出了异常。若发生在任务执行前，Quartz 会跳过该任务；若发生在执行后，可能不会记录任务结束，禁止并发的任务的触发器会一直处于 BLOCKED 状态。";
    }
}

sentences! {
    enum TaskName {
        Known { task: String } =>
            "The task {task}",
            "任务 {task} ";
        Unknown =>
            "A task whose name is not known",
            "某个名称未知的任务";
    }

    enum Failed {
        Logged { task: TaskName, failures: u64 } =>
            "{task} failed {failures:+}",
            "{task}失败了 {failures} 次";
        Threw { exception: String, code: CodePlace, failures: u64 } =>
            "It threw {exception} in {code}, {failures:+}.",
            "其中 {failures} 次在 {code} 抛出 {exception}。";
        AtPace { failures: u64, period: Micros } =>
            "{failures} failures followed each other {period} apart, as a schedule's runs do.",
            "有 {failures} 次失败以 {period} 的间隔接连发生，与定时执行的节奏一致。";
        InOneMinute { failures: u64 } =>
            "{failures} failures fell into one minute.",
            "一分钟内失败了 {failures} 次。";
        Recorded { task: TaskName, failures: u64, runs: u64 } =>
            "{task} failed in {failures} of its last {runs} run{runs:#}",
            "{task}最近的 {runs} 次执行中有 {failures} 次失败";
        LastRun { task: TaskName } =>
            "{task} has not run since it failed",
            "{task}失败之后再未执行";
        InTable { table: String, name: String, failures: u64, runs: u64, streak: Count, last: String } =>
            "The table {table} has {failures} failure{failures:#} in {runs} run{runs:#} of {name}, {streak} of them since its last success. Its last run was at {last}.",
            "表 {table} 记录了 {name} 的 {runs} 次执行，其中 {failures} 次失败，最近一次成功之后已连续失败 {streak} 次。最近一次执行是在 {last}。";
        Stopped { silence: Micros, gap: Micros, paused: u64 } =>
            "It used to run every {gap}, and has not run in the {silence} since it failed. The scheduler has {paused} paused trigger{paused:#}, so the application may have paused it.",
            "它原本每 {gap} 执行一次，失败之后的 {silence} 内却再未执行。调度器中有 {paused} 个触发器处于暂停状态，可能是应用在失败后暂停了它。";
        NotRun { node: String, failures: u64 } =>
            "On {node} a listener threw before a job {failures:+}, so the job was not run",
            "节点 {node} 上的监听器有 {failures} 次在任务执行前抛出异常，任务因此没有执行";
        AfterRun { node: String, failures: u64 } =>
            "On {node} a listener threw after a job {failures:+}",
            "节点 {node} 上的监听器有 {failures} 次在任务执行后抛出异常";
        Succeeds { task: String } =>
            "The last runs of {task} succeeded",
            "{task} 最近的几次执行都成功了";
        Scattered =>
            "The failures are few or scattered, so its other runs may have succeeded.",
            "这些失败次数较少或比较分散，其余的执行可能是成功的。";
    }
}

pub const FIND_HOLDER: Text = Text(
    "Take a snapshot while the task waits, as that names the session which holds the lock.",
    "请在任务等锁期间采集快照，以找出持锁的会话。",
);
pub const CATCH_IN_LISTENER: Text = Text(
    "Make the listener catch its own exceptions. Then run the jobs that were left out by hand if they are still needed, and take a snapshot to see whether a trigger has stayed BLOCKED.",
    "请让监听器自行捕获异常。之后如有必要，请手工补跑被跳过的任务，并采集快照确认是否有触发器停留在 BLOCKED 状态。",
);
pub const READ_TABLE: Text = Text(
    "Look for the exception in the table's newest rows of this task, or in the application's log. Fix its cause, and then run the work that failed by hand if it is still needed.",
    "请在该表中这个任务最新的记录或应用日志里查看异常信息。解决之后，如果仍有必要，请手工补跑失败的工作。",
);
pub const RESUME: Text =
    Text("If its job is paused, resume it in the application.", "如果该任务已被暂停，请在应用中恢复它。");
pub const EXPECTED: Text = Text("The task's next runs succeed.", "该任务之后的执行都能成功。");
