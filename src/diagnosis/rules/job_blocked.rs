use super::lock_wait::{Session, session};
use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::tasks::{self, Sighting};
use crate::sources::application::threads::Wait;
use crate::sources::slow_log::digest::Class;
use crate::sources::snapshot::{Head, JobClass, LockChain};

pub static RULE: Rule = Rule {
    id: "job-blocked",
    title: Text("A task waits for a lock on the application's table", "任务在等待应用表上的锁"),
    detects: Text(
        "A statement waits for a lock on a table that is not Quartz's, while a job is running.",
        "某条语句在非 Quartz 的表上等锁，其间有任务在执行。",
    ),
    thresholds: &[
        Threshold {
            source: Source::Snapshot, measure: Text("The wait", "等锁时间"), value: Text("10 s", "10 秒")
        },
        Threshold {
            source: Source::Snapshot,
            measure: Text(
                "The wait behind a session that has been idle for 10 s",
                "持锁的会话已空闲 10 秒时的等锁时间",
            ),
            value: Text("2 s", "2 秒"),
        },
    ],
    notes: &[
        Text(
            "The server does not know whose statement it is. So the finding is `info` unless a thread dump shows a task waiting for the database, or the job is as old as the wait.",
            "服务器不知道这条语句属于谁，因此只有线程转储显示任务在等待数据库，或任务的运行时长与等待时长一致时才报告为问题，否则级别为 info。",
        ),
        Text("Busy workers and a full pool are listed as its effects.", "工作线程占满和连接池耗尽会作为它的后果列出。"),
    ],
    example: Text(
        "The task shop.StockTask has waited 50.0 s for a lock on one of the application's tables, behind session 88 (ops@127.0.0.1), which has been idle for 71.0 s",
        "任务 shop.StockTask 在应用的表上等锁已有 50.0 s，持锁者是会话 88（ops@127.0.0.1，已空闲 71.0 s）",
    ),
    hurts: Text(
        "Each run that waits keeps a worker and a connection, so in the end no other job can start.",
        "每个等锁的任务都占着一个工作线程和一个连接，最终其他任务都无法启动。",
    ),
    remedy: Text(
        "Have the holder commit or roll back, or end its session, which undoes its changes. A larger pool or more workers only add waiters. Mark the job with DisallowConcurrentExecution, so that one lock cannot take every worker.",
        "请让持锁者提交或回滚，或终止它的会话（其修改会被撤销）。调大连接池或增加工作线程只会增加等待者。给任务加上 DisallowConcurrentExecution，以免一个锁占满所有工作线程。",
    ),
    effects: &[(
        &["job-blocked"],
        &[
            "scheduler-stalled:workers-busy",
            "scheduler-stalled:not-firing",
            "scheduler-stalled:silent-node",
            "scheduler-stalled:no-node",
            "stuck-triggers:long-running-job",
            "unsafe-cluster:false-failover",
            "trigger-backlog",
            "pool-pressure",
            "job-failure:lock-timeout",
            "job-failure:pool-timeout",
            "missed-firings",
            "misfires",
        ],
    )],
    tells_of_jobs: true,
    check_title: Some(Text(
        "No task waits long for a lock on the application's tables",
        "没有任务在应用的表上长时间等锁",
    )),
    refuted_by: &["job-failure:lock-timeout"],
    checks: &[check],
    ..Rule::DEFAULTS
};

sentences! {
    enum Waiter {
        Task { task: String } =>
            "The task {task}",
            "任务 {task} ";
        Job { class: String } =>
            "A job of {class}",
            "{class} 的任务";
        MayBeJob { class: String } =>
            "A statement that may be from a job of {class}",
            "一条可能来自 {class} 任务的语句";
    }

    enum Locked {
        Table { table: String } =>
            "the table {table}",
            "表 {table} ";
        Unnamed =>
            "one of the application's tables",
            "应用的表";
    }

    enum Blocked {
        Behind { waiter: Waiter, table: Locked, length: Micros, holder: Session } =>
            "{waiter} has waited {length} for a lock on {table}, behind {holder}",
            "{waiter}在{table}上等锁已有 {length}，持锁者是{holder}";
        Waits { waiter: Waiter, table: Locked, length: Micros } =>
            "{waiter} has waited {length} for a lock on {table}",
            "{waiter}在{table}上等锁已有 {length}";
        Waiters { waiters: u64 } =>
            "Up to {waiters} statement{waiters:#} waited at once.",
            "最多有 {waiters} 条语句同时在等待。";
        CutOff =>
            "That wait is older than any running job. A timeout in the application has probably ended its run, while the statement waits on.",
            "这次等待比任何正在执行的任务都久：很可能是应用端的超时已结束了那次执行，而语句仍在等待。";
        Between { session: Session } =>
            "Ahead of it waits {session}.",
            "排在它前面等待的是{session}。";
        Suspect { session: Session } =>
            "The server does not name the holder, which may be {session}.",
            "服务器没有给出持锁者，可能是{session}。";
        Statement { statement: Quoted } =>
            "At that time this statement waited for locks: {statement}.",
            "当时在等锁的语句：{statement}。";
        Nothing =>
            "No job waited long for a lock on the application's tables",
            "没有任务在应用的表上长时间等锁";
    }
}

const HELD: Text = Text(
    "Another session has locked rows or a table that the task needs, and has not ended its transaction.",
    "另一个会话锁住了任务需要的行或表，且尚未结束事务。",
);
const EXPECTED: Text =
    Text("The check SQL lists no holder, and the jobs end.", "检查 SQL 不再列出持锁者，任务正常结束。");

/// An application's own transactions hold a row for a few seconds.
const LONG_WAIT_MS: i64 = 10_000;
/// Behind a session that does nothing, only a short lock timeout keeps the waits this short.
const WAIT_BEHIND_IDLE_MS: i64 = 2_000;
/// A job reaches its first statement soon after its start, and MySQL gives a wait's age in whole seconds.
const SAME_AGE_MS: i64 = 3_000;

fn check(evidence: &Evidence) -> Claims {
    let mut claims = Claims::default();
    for context in SnapshotContext::all(&RULE, &evidence.sets) {
        let chains = context.view.snapshot.application_lock_chains(context.view.tables);
        let long: Vec<&LockChain> = chains.iter().filter(|chain| is_long(chain)).collect();
        let of_chain =
            |chain| context.schedulers().iter().find_map(|scheduler| finding(&context, scheduler, chain, evidence));
        claims.findings.extend(long.iter().copied().filter_map(of_chain));
        if long.is_empty() {
            let proof = context.proof(Blocked::Nothing, Vec::new());
            context.conclude(&mut claims, Vec::new(), context.lacks_sessions(), proof);
        }
    }
    claims
}

fn is_long(chain: &LockChain) -> bool {
    let is_behind_idle = chain.holder().is_some_and(|holder| !holder.is_running && holder.state_ms >= LONG_WAIT_MS);
    chain.longest_wait_ms >= if is_behind_idle { WAIT_BEHIND_IDLE_MS } else { LONG_WAIT_MS }
}

/// The application's statement that spent most time on locks at that time, which only MySQL's log tells.
fn logged_statement<'a>(
    evidence: &'a Evidence,
    context: &SnapshotContext,
    chain: &LockChain,
    span: Span,
) -> Option<&'a Class> {
    let table = chain.waiter.other_table.as_deref().and_then(|name| name.rsplit('.').next()).unwrap_or_default();
    let has_waited =
        |class: &&Class| 2 * class.sums.lock_us.unwrap_or(0) > class.sums.time_us && class.text.contains(table);
    tasks::logged_statements(evidence, Some(context.set), span)
        .into_iter()
        .filter(has_waited)
        .max_by_key(|class| class.sums.lock_us)
}

fn finding(
    context: &SnapshotContext,
    scheduler: &Scheduler,
    chain: &LockChain,
    evidence: &Evidence,
) -> Option<Finding> {
    let wait_ms = chain.waiter.state_ms;
    let has_age =
        |class: &JobClass, age_ms: i64| class.running.iter().any(|jobs| (jobs.oldest_ms - age_ms).abs() <= SAME_AGE_MS);
    let is_as_old = |class: &JobClass| has_age(class, wait_ms);
    let is_old_enough = |class: &JobClass| class.oldest_running_ms() >= Some(wait_ms.min(LONG_WAIT_MS) - SAME_AGE_MS);
    let (start_us, end_us) = context.view.span().bounds()?;
    let held_ms = chain.holder().map_or(0, |holder| holder.state_ms).max(chain.longest_wait_ms);
    let span = Span::between(start_us.min(end_us - held_ms * 1000), end_us);
    let mut workers = tasks::sightings(&tasks::dumps_around(evidence, &scheduler.name, span));
    let has_dumped_jobs = !workers.is_empty();
    workers.retain(|worker| worker.job.wait == Some(Wait::Database));
    // A driver's timeout ends the run while its statement waits on, so only the newest wait is then as old as a job.
    let may_wait =
        |class: &&JobClass| is_old_enough(class) || (!workers.is_empty() && has_age(class, chain.newest_wait_ms));
    let candidates = jobs::classes(scheduler).iter().filter(may_wait);
    let class = candidates.max_by_key(|class| (is_as_old(class), class.running_jobs()))?;
    let (severity, confidence) = match (!workers.is_empty(), is_as_old(class)) {
        (true, true) => (Severity::Warning, Confidence::Confirmed),
        (true, false) => (Severity::Warning, Confidence::Likely),
        (false, true) if !has_dumped_jobs => (Severity::Warning, Confidence::Likely),
        (false, _) => (Severity::Info, Confidence::Possible),
    };
    let workers = tasks::of_main_task(workers);
    let task = workers.first().and_then(|worker| worker.job.task.clone());
    let waiter = match task.clone() {
        Some(task) => Waiter::Task { task },
        None if severity == Severity::Info => Waiter::MayBeJob { class: class.name.clone() },
        None => Waiter::Job { class: class.name.clone() },
    };
    let table = chain.waiter.other_table.clone().map_or(Locked::Unnamed, |table| Locked::Table { table });
    let length = Micros::from_ms(chain.longest_wait_ms);
    let summary = match chain.holder() {
        Some(holder) => Blocked::Behind { waiter, table, length, holder: session(holder) },
        None => Blocked::Waits { waiter, table, length },
    };
    let statement = logged_statement(evidence, context, chain, span);
    let mut facts = context.saw_all(chain_facts(chain));
    facts.extend(context.saw_all((!is_old_enough(class)).then_some(Blocked::CutOff)));
    facts.extend(workers.last().map(Sighting::fact));
    facts.extend(
        statement
            .map(|class| Observation::in_log(Blocked::Statement { statement: Quoted::of(class) }, class.sums.span)),
    );
    facts.extend(context.saw_all(jobs::running([class])));
    let mut finding = Finding {
        severity,
        confidence,
        query_id: statement.map(|class| class.query_id),
        periods: vec![span],
        evidence: facts,
        reason: HELD,
        expected: Some(EXPECTED),
        check_sql: probes::lock_holders_on(context.set, chain.waiter.other_table.as_deref().unwrap_or_default()),
        ..context.finding(None, Some(scheduler), summary)
    };
    finding.subject.about = About::Task { job_class: class.name.clone() };
    finding.subject.task = task;
    Some(finding)
}

fn chain_facts(chain: &LockChain) -> Vec<Blocked> {
    let mut facts = vec![Blocked::Waiters { waiters: chain.peak_waiters as u64 }];
    let administrative = chain
        .links
        .iter()
        .filter(|link| link.waits_for.is_some() && link.statement.is_some_and(|kind| kind.is_administrative()));
    facts.extend(administrative.map(|link| Blocked::Between { session: session(link) }));
    if let Head::Unnamed { suspects } = &chain.head {
        facts.extend(suspects.iter().map(|link| Blocked::Suspect { session: session(link) }));
    }
    facts
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::diagnosis::testing::*;
    use crate::sources::application::testing::*;

    const IN_DRIVER: &str = "com.mysql.cj.NativeSession.execSQL(NativeSession.java:657)";
    const JOB: &str = "shop.StockJob.execute(StockJob.java:8)";

    /// Session 7 has waited `wait_s` for a row that the idle session 88 has held for as long.
    fn blocked(wait_s: i64, job_age_s: i64) -> Script {
        Script::firing(MySql)
            .running("shop.StockJob", "a", 2, job_age_s * 1000)
            .session(0..40, json!({"id": 88, "user": "ops", "is_running": 0, "state_ms": wait_s * 1000}))
            .session(
                0..40,
                json!({"id": 7, "is_waiting": 1, "wait": "row", "other_table": "stock", "state_ms": wait_s * 1000}),
            )
            .during(0..40, json!({"qrtz": "wait", "waiter": "7", "holder": "88"}))
    }

    #[test]
    fn the_holder_the_table_and_the_task_are_named_and_busy_workers_are_the_effect() {
        assert_eq!(found(blocked(30, 30)), ["job-blocked likely"]);
        let hung = |at_s| dump(at_s, FOR_WORKER, &[IN_SOCKET, IN_DRIVER, JOB]);
        let inputs = Inputs::application(&(hung(70) + &hung(105))).with_snapshot(100, &blocked(30, 30));
        assert_eq!(inputs.findings(), ["job-blocked confirmed"]);
        let summary = inputs.summary();
        assert!(
            ["task shop.StockJob", "table stock", "88", "ops"].iter().all(|part| summary.contains(part)),
            "{summary}"
        );
    }

    #[test]
    fn a_short_wait_and_another_clients_wait_are_no_problem() {
        assert!(found(blocked(4, 4)).is_empty());
        assert!(found(blocked(30, 900)).is_empty());
        let elsewhere = Inputs::application(&dump(105, IDLE, &[IN_SOCKET, JOB])).with_snapshot(100, &blocked(30, 30));
        assert!(elsewhere.findings().is_empty());
    }

    #[test]
    fn a_run_that_its_driver_cut_off_leaves_a_longer_wait_behind() {
        let with_job_of = |age_s| {
            let newest = json!({"id": 8, "is_waiting": 1, "wait": "row", "other_table": "stock", "state_ms": 2000});
            let script = blocked(40, age_s)
                .session(0..40, newest)
                .during(0..40, json!({"qrtz": "wait", "waiter": "8", "holder": "88"}));
            Inputs::application(&dump(105, IDLE, &[IN_SOCKET, IN_DRIVER, JOB])).with_snapshot(100, &script).findings()
        };
        assert_eq!(with_job_of(2), ["job-blocked likely"]);
        assert!(with_job_of(6).is_empty());
    }
}
