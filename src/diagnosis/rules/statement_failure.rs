use crate::diagnosis::evidence::cluster;
use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::application::{store_failures, store_finding, when};
use crate::diagnosis::shared::failures::{self, CountedErrors, FailureFact, FailureRemedy, Failures};
use crate::diagnosis::shared::slowness::may_fail;
use crate::sources::application::log::StoreError;
use crate::sources::slow_log::digest::EventKind;
use crate::topology::Node;

pub static RULE: Rule = Rule {
    id: "statement-failure",
    title: Text("Quartz statements are cancelled or fail", "Quartz 语句被取消或执行出错"),
    detects: Text(
        "Quartz's own statements fail, for a reason other than a lock.",
        "Quartz 自己的语句因与锁无关的原因而失败。",
    ),
    thresholds: &[
        Threshold {
            source: Source::Log,
            measure: Text("Statements that a timeout cancelled", "因超时被取消的语句"),
            value: Text("1", "1 条"),
        },
        Threshold {
            source: Source::Log,
            measure: Text("Statements that ended in another error", "出现其他错误的语句"),
            value: Text("3", "3 条"),
        },
        Threshold {
            source: Source::ApplicationLog,
            measure: Text(
                "Steps of the job store or the firing loop that ended in an exception, and pools that could open no connection",
                "任务存储或触发循环中抛出异常的步骤，以及无法建立连接的连接池",
            ),
            value: Text("1", "1 次"),
        },
    ],
    notes: &[
        Text(
            "The chain of exceptions tells a lost connection, a wrong delegate, a missing table and a read-only server apart. Any other error is reported with its innermost class.",
            "根据异常链可以区分连接中断、delegate 配置错误、表不存在和服务器只读；其他错误会连同最内层的异常类一起报告。",
        ),
        Text(
            "PostgreSQL always logs these. MySQL shows them only with log_slow_extra, or on Percona Server.",
            "PostgreSQL 总会记录这类错误；MySQL 需要开启 log_slow_extra，或使用 Percona Server。",
        ),
    ],
    example: Text(
        "A timeout or a client cancelled 500 Quartz statements",
        "500 条 Quartz 语句因超时或客户端请求被取消",
    ),
    hurts: Text(
        "A poll that fails fires nothing, and Quartz pauses before it tries again. The statements that did finish can still look fast.",
        "轮询失败时不会触发任何任务，Quartz 还要暂停一段时间才重试。而执行成功的那些语句看起来可能依然很快。",
    ),
    remedy: Text(
        "Find out why the statement was slow or was rejected. A longer timeout only hides it.",
        "查明语句为什么慢或被拒绝。调大超时时间只是掩盖问题。",
    ),
    causes: FailureCause::ALL,
    check_title: Some(Text("None of Quartz's statements fails", "Quartz 的语句都没有执行失败")),
    contradicts: &["trigger-backlog"],
    effects: &[(
        &["statement-failure"],
        &[
            "scheduler-stalled:not-firing",
            "scheduler-stalled:no-node",
            "scheduler-stalled:silent-node",
            "unsafe-cluster:false-failover",
            "job-failure:no-connection",
            "misfires",
        ],
    )],
    refuted_by: &["lock-failure"],
    checks: &[check],
    ..Rule::DEFAULTS
};

causes! {
    enum FailureCause {
        Cancelled = "cancelled" =>
            "A time limit on the server or in the client cancelled the statement, because it was slow or was blocked.",
            "语句因执行过慢或被阻塞，被服务器或客户端的超时设置取消。";
        Error = "error" =>
            "The server rejected the statement, for example for a missing privilege, a read-only server or a duplicate key.",
            "服务器拒绝了该语句，例如权限不足、实例只读或主键重复。";
        NoConnection = "no-connection" =>
            "The application could not connect to the database, or lost its connection. A socket timeout that cuts a lock wait off looks the same.",
            "应用连不上数据库，或连接中断。socket 超时打断锁等待时也会有同样的表现。";
        Restart = "restart" =>
            "The database server restarted while the application ran, and Quartz could fire nothing meanwhile. It is `info`.",
            "应用运行期间数据库服务器发生了重启，其间 Quartz 无法触发任何任务。级别为 info。";
    }
}

sentences! {
    enum CancelRemedy {
        FindWhySlow =>
            "A cancelled statement is not logged with its duration or plan. Run the check SQL to see whether the poll has its index and how many triggers are due, and look for locks on the table. Raising the timeout only hides the cause.",
            "被取消的语句不会记录耗时和执行计划。请执行检查 SQL，确认轮询所需的索引是否存在、到期的触发器有多少，并排查表上的锁。调大超时时间只会掩盖问题。";
    }

    enum NodeFailure {
        CannotConnect { node: String, times: u64 } =>
            "The pool of {node} failed to open a connection at least {times:+}",
            "{node} 的连接池至少有 {times} 次无法建立连接";
        Restarted { at: At } =>
            "The database server restarted at {at}",
            "数据库服务器在 {at} 重启过";
        FindRestart =>
            "If that was not planned, the server's error log tells why.",
            "若不是计划内的重启，请查看服务器的错误日志了解原因。";
        CheckServer =>
            "Check whether the database was up, reachable and below its connection limit at that time, and the driver's socket timeout.",
            "请确认当时数据库是否正常运行、网络是否连通、连接数是否已达上限，并检查驱动的 socket 超时设置。";
        UsePostgresDelegate { delegate: Setting } =>
            "Set {delegate} to org.quartz.impl.jdbcjobstore.PostgreSQLDelegate.",
            "把 {delegate}设为 org.quartz.impl.jdbcjobstore.PostgreSQLDelegate。";
        FindTables { prefix: Setting } =>
            "Check that the data source leads to the database and schema with Quartz's tables, and that {prefix} matches their names. MySQL on Linux tells upper from lower case in them. Do not run Quartz's own script on existing tables, as it drops them first.",
            "请确认数据源指向的库和 schema 中有 Quartz 的表，且 {prefix}与表名一致。Linux 上的 MySQL 区分表名大小写。不要对已有的表执行 Quartz 自带的建表脚本，它会先删除这些表。";
        FindWhyCancelled =>
            "Take a snapshot while it happens, to see whether the statement scans or waits for a lock. Raising the timeout only hides the cause.",
            "请在问题发生时采集快照，确认该语句是在扫描还是在等锁。调大超时时间只会掩盖问题。";
        ReadException =>
            "The application's log has the whole exception, with its message.",
            "应用日志中对应时间处有完整的异常信息。";
    }

    enum ReadOnly {
        Server =>
            "The server is read-only.",
            "该服务器处于只读状态。";
        UseWritableServer =>
            "Point Quartz at the server that takes writes. After a failover, restart the application so that its pool connects again. If this server should take writes, find out why it was made read-only.",
            "请让 Quartz 连接可写的服务器。主备切换之后，请重启应用，使连接池重新建立连接。若这台服务器本应可写，请查明它为何被设为只读。";
    }

    enum FailureDoubt {
        Failures =>
            "some of Quartz's statements failed",
            "Quartz 的部分语句执行失败";
        FailedLogins { calls: u64 } =>
            "Quartz's database user failed to log in {calls} times",
            "Quartz 使用的数据库用户有 {calls} 次登录失败";
        FailedCommits { calls: u64 } =>
            "{calls} commits of Quartz's database user failed",
            "Quartz 使用的数据库用户有 {calls} 次提交失败";
        IdleTimeouts { calls: u64 } =>
            "the server ended {calls} sessions of Quartz's database user for being idle in a transaction",
            "Quartz 使用的数据库用户有 {calls} 个会话因事务空闲超时被终止";
    }
}

/// One or two errors can come from a restart or a failover.
const LEAST_ERRORS: u64 = 3;

const NOT_UNDERSTOOD: Text = Text(
    "This error is not understood. It may come from the server, the driver or the application.",
    "无法识别该错误。它可能来自服务器、驱动或应用本身。",
);
const WRONG_DELEGATE: Text = Text(
    "Quartz's default driver delegate reads job data in a way that PostgreSQL's columns do not allow.",
    "Quartz 默认的 delegate 读取任务数据的方式不适用于 PostgreSQL 的列类型。",
);
const NO_TABLE: Text = Text(
    "The server has no table of the name that Quartz asks for, so that step can never succeed.",
    "服务器上没有 Quartz 所请求的表，因此该步骤永远不会成功。",
);
const READ_ONLY: Text = Text(
    "The server takes no writes, as a replica or a former primary does not, and Quartz writes for every firing.",
    "服务器不接受写入（如从库或切换前的主库），而 Quartz 每次触发都需要写入。",
);

/// Quartz logs only the first failure of a series, so a single one counts.
fn logged_errors(cluster: &Cluster) -> Option<Finding> {
    let delegate = Setting { name: "jobStore.driverDelegateClass", client: Client::Java };
    let prefix = Setting { name: "jobStore.tablePrefix", client: cluster.client() };
    let kinds = [
        (StoreError::WrongDelegate, WRONG_DELEGATE, boxed(NodeFailure::UsePostgresDelegate { delegate })),
        (StoreError::MissingTable, NO_TABLE, boxed(NodeFailure::FindTables { prefix })),
        (StoreError::ReadOnly, READ_ONLY, boxed(ReadOnly::UseWritableServer)),
        (StoreError::Other, NOT_UNDERSTOOD, boxed(NodeFailure::ReadException)),
    ];
    let kinds = kinds.map(|(error, reason, remedy)| (store_failures(cluster, &[error]), reason, remedy));
    let mut logged = kinds.into_iter().filter(|(failures, ..)| !failures.is_empty());
    // The first failure sums the finding up, so it must be of the kind that the reason is about.
    let (mut failures, reason, remedy) = logged.next()?;
    failures.extend(logged.flat_map(|(failures, ..)| failures));
    Some(Finding {
        // The error is not always the server's, and only the server can tell more of it.
        confidence: Confidence::Likely,
        reason,
        remedy: vec![remedy],
        ..store_finding(cluster, &RULE, FailureCause::Error.cause(), &failures)?
    })
}

fn logged_cancellations(cluster: &Cluster) -> Option<Finding> {
    let failures = store_failures(cluster, &[StoreError::Cancelled]);
    let finding = store_finding(cluster, &RULE, FailureCause::Cancelled.cause(), &failures)?;
    Some(Finding { remedy: vec![boxed(NodeFailure::FindWhyCancelled)], ..finding })
}

fn lost_connections(cluster: &Cluster) -> Option<Finding> {
    let cause = FailureCause::NoConnection.cause();
    let of_pool = || {
        let timeouts = cluster.logged(|sign| *sign == Sign::CannotConnect);
        let first = timeouts.first()?;
        let summary = NodeFailure::CannotConnect { node: first.node_name(), times: first.total().count };
        let summary = Observation::in_application_log(summary, first.total().span);
        let periods = cluster::periods(&timeouts);
        let evidence = Vec::from_iter(when(&periods));
        Some(Finding { periods, evidence, ..cluster.finding(&RULE, Some(cause), None, summary) })
    };
    let finding =
        store_finding(cluster, &RULE, cause, &store_failures(cluster, &[StoreError::Unreachable])).or_else(of_pool)?;
    Some(Finding { remedy: vec![boxed(NodeFailure::CheckServer)], ..finding })
}

/// Every server has started at some time. That was a restart only if something shows the application to be older.
fn restart(evidence: &Evidence) -> Option<Finding> {
    let starts_us = evidence.server_starts_us();
    let epoch_us = *starts_us.last()?;
    let is_older = |node: &Node| {
        let process = node.last_process();
        let definitions = process.dumps.iter().filter_map(|dump| Some(dump.at_us? - dump.age_us?));
        let logged = process.runs.iter().filter_map(|run| run.firing.first());
        node.is_dated && node.is_news(Some(epoch_us)) && definitions.chain(logged).any(|start_us| start_us < epoch_us)
    };
    let summary = NodeFailure::Restarted { at: At { epoch_us } };
    let summary = Observation::in_snapshot(summary, Span::between(epoch_us, epoch_us));
    (starts_us.len() > 1 || evidence.application.nodes.iter().any(is_older)).then(|| Finding {
        severity: Severity::Info,
        remedy: vec![boxed(NodeFailure::FindRestart)],
        ..Finding::new(&RULE, Some(FailureCause::Restart.cause()), evidence.subject(), summary)
    })
}

fn check(evidence: &Evidence) -> Claims {
    let mut claims = Claims { findings: Vec::from_iter(restart(evidence)), ..Claims::default() };
    for cluster in evidence.clusters() {
        claims.findings.extend(
            [logged_errors, logged_cancellations, lost_connections].into_iter().filter_map(|check| check(&cluster)),
        );
    }
    for context in SnapshotContext::all(&RULE, &evidence.sets) {
        let errors = CountedErrors::of(&context, false);
        let found = errors.finding(FailureCause::Error.cause(), FailureRemedy::ReadErrors);
        let mut found = found.map(|finding| as_errors(finding, context.set));
        if let Some(finding) = found.as_mut().filter(|_| context.view.snapshot.server.is_read_only) {
            finding.evidence.push(context.view.saw(ReadOnly::Server));
            finding.remedy = vec![boxed(ReadOnly::UseWritableServer)];
        }
        errors.conclude(&mut claims, found, None);
    }
    for set in &evidence.sets {
        let found = [cancelled(set), errors(set)];
        if found.iter().all(Option::is_none) {
            claims.proofs.extend(failures::log_proof(&RULE, set, evidence));
        }
        claims.findings.extend(found.into_iter().flatten());
        claims.doubt_in_log(&RULE, set.subject(), doubt(set));
    }
    claims
}

/// `lock-failure` has the row locks that time out.
fn is_own(statement: &Statement, failure: Failure) -> bool {
    !may_fail(statement, failure) && (statement.operation, failure) != (Operation::RowLock, Failure::StatementTimeout)
}

/// Someone's query at a console is not Quartz's.
fn failures<'a>(set: &'a TableSet, failure: Failure) -> Failures<'a> {
    Failures::of(set, |class, statement| {
        match statement.operation != Operation::Unrecognised && is_own(statement, failure) {
            true => class.sums.failed(failure),
            false => Default::default(),
        }
    })
}

fn cancelled(set: &TableSet) -> Option<Finding> {
    let failures = failures(set, Failure::StatementTimeout);
    let summary = FailureFact::Cancelled { total: failures.total };
    let finding = failures.finding(&RULE, FailureCause::Cancelled.cause(), summary)?;
    let is_polling = failures.classes.iter().any(|(class, _)| class.operation().is_some_and(Operation::is_polling));
    Some(match is_polling {
        true => Finding { remedy: vec![boxed(CancelRemedy::FindWhySlow)], check_sql: probes::poll(set, ""), ..finding },
        false => Finding { check_sql: probes::lock_holders(set), ..finding },
    })
}

fn errors(set: &TableSet) -> Option<Finding> {
    let failures = failures(set, Failure::Other);
    let finding =
        failures.finding(&RULE, FailureCause::Error.cause(), FailureFact::Errors { total: failures.total })?;
    Some(as_errors(finding, set))
}

fn as_errors(finding: Finding, set: &TableSet) -> Finding {
    Finding {
        severity: if finding.calls >= Some(LEAST_ERRORS) { Severity::Warning } else { Severity::Info },
        remedy: vec![boxed(FailureRemedy::ReadErrors)],
        check_sql: finding.table.map(|table| probes::writability(set, table)).unwrap_or_default(),
        ..finding
    }
}

/// Errors of whole sessions name no table. The application may share Quartz's user, so they are a doubt and not a finding.
fn doubt(set: &TableSet) -> Option<FailureDoubt> {
    let has_any = |failure| {
        set.classes.iter().any(|(class, statement)| is_own(statement, failure) && class.sums.failed(failure).0 > 0)
    };
    let has_failures = has_any(Failure::Other) || has_any(Failure::StatementTimeout);
    let count = |kind| set.session_failures.get(&kind).copied().filter(|&calls| calls >= LEAST_ERRORS);
    (has_failures.then_some(FailureDoubt::Failures))
        .or(count(EventKind::FailedLogin).map(|calls| FailureDoubt::FailedLogins { calls }))
        .or(count(EventKind::FailedCommit).map(|calls| FailureDoubt::FailedCommits { calls }))
        .or(count(EventKind::IdleInTransactionTimeout).map(|calls| FailureDoubt::IdleTimeouts { calls }))
}

#[cfg(test)]
mod tests {

    use crate::diagnosis::testing::*;
    use crate::sources::application::testing::{failed_poll, logged};

    const TIMEOUT: &str = "canceling statement due to statement timeout";

    #[test]
    fn cancelled_polls_are_a_problem_however_quick_the_others_are() {
        let log = |cancelled| (0..cancelled).fold(Inputs::healthy_postgres(), |log, _| log.error(TIMEOUT, POLL));
        assert!(log(0).is_healthy());
        assert_eq!(log(1).findings(), ["statement-failure:cancelled confirmed"]);
        assert_eq!([9, 10].map(|cancelled| log(cancelled).is_critical()), [false, true]);
    }

    #[test]
    fn one_error_is_no_problem_but_defeats_health() {
        let log =
            |errors| (0..errors).fold(Inputs::healthy_postgres(), |log, _| log.error("permission denied", UPDATE));
        assert!(log(1).findings().is_empty() && !log(1).is_healthy());
        assert_eq!(log(3).findings(), ["statement-failure:error confirmed"]);
    }

    #[test]
    fn the_race_for_a_lock_row_and_other_tables_do_not_count() {
        let insert = "INSERT INTO QRTZ_LOCKS (SCHED_NAME, LOCK_NAME) VALUES ('main', 'TRIGGER_ACCESS')";
        assert!(
            Inputs::healthy_postgres()
                .error("duplicate key", insert)
                .error(TIMEOUT, "SELECT * FROM orders")
                .is_healthy()
        );
    }

    #[test]
    fn cheap_polls_are_not_health_if_sessions_of_their_user_keep_failing() {
        for lines in [
            &["FATAL:  password authentication failed for user \"scheduler\""][..],
            &["致命错误:  用户 \"scheduler\" Password 认证失败"],
            &["FATAL:  role \"scheduler\" is not permitted to log in"],
            &["FATAL:  terminating connection due to idle-in-transaction timeout"],
            &["ERROR:  could not extend file \"base/5/9\": No space left on device", "STATEMENT:  COMMIT"],
            &["ERROR:  could not serialize access due to read/write dependencies", "STATEMENT:  COMMIT"],
        ] {
            let is_healthy = |times, who| with_messages(times, who, lines).is_healthy();
            assert!(!is_healthy(3, "scheduler@jobs "), "{lines:?}");
            assert!(is_healthy(2, "scheduler@jobs "), "{lines:?}");
            assert!(is_healthy(3, "web@jobs ") && is_healthy(3, "scheduler@shop "), "{lines:?}");
        }
    }

    #[test]
    fn the_applications_log_tells_a_rejected_statement_from_a_lost_connection() {
        let failed = |cause| Inputs::application(&logged(0, &failed_poll(cause)));
        let delegate = failed("org.postgresql.util.PSQLException: Bad value for type long");
        assert_eq!(delegate.findings(), ["statement-failure:error likely"]);
        assert!(delegate.remedy().contains("PostgreSQLDelegate"));
        let refused = failed("java.net.ConnectException: Connection refused");
        assert_eq!(refused.findings(), ["statement-failure:no-connection confirmed"]);
    }

    #[test]
    fn a_start_that_fails_on_the_wrong_delegate_is_not_put_down_to_its_shutdown() {
        use crate::sources::application::testing::{changed, failed_poll, logged, started};
        let before_shutdown = |cause: &str| {
            let log = [started(0, "a"), logged(9, &failed_poll(cause)), changed(9, "a", "shutting down")];
            Inputs::application(&log.concat()).findings().len()
        };
        assert_eq!(before_shutdown("org.postgresql.util.PSQLException: Bad value for type long : \\x"), 1);
        assert_eq!(before_shutdown("java.sql.SQLException: HikariDataSource has been closed."), 0);
    }
}
