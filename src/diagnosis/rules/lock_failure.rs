use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::application::{store_failures, store_finding};
use crate::diagnosis::shared::failures::{self, CountedErrors, FailureFact, FailureRemedy, Failures};
use crate::sources::application::log::StoreError;
use crate::sources::slow_log::digest::{Digest, LONG_WAIT_US};

pub static RULE: Rule = Rule {
    id: "lock-failure",
    title: Text("Quartz statements fail on locks", "Quartz 语句因锁而失败"),
    detects: Text("A statement on a Quartz table failed because of a lock.", "访问 Quartz 表的语句因锁而失败。"),
    thresholds: &[Threshold {
        source: Source::Log,
        measure: Text("Deadlocks, lock timeouts and serialization failures", "死锁、锁超时或串行化冲突"),
        value: Text("1", "1 次"),
    }],
    notes: &[
        Text(
            "PostgreSQL always logs these. MySQL's slow log shows them only with log_slow_extra, or on Percona Server.",
            "PostgreSQL 总会记录这类错误；MySQL 的慢日志需要开启 log_slow_extra，或使用 Percona Server。",
        ),
        Text(
            "Deadlocks are also read from SHOW ENGINE INNODB STATUS and from the error log.",
            "死锁也可以从 SHOW ENGINE INNODB STATUS 的输出和错误日志中读取。",
        ),
    ],
    example: Text("10 Quartz statements failed on a lock timeout", "10 条 Quartz 语句因锁超时而失败"),
    hurts: Text(
        "Quartz rolls back and tries again after a pause, so firings come late, and a call from the application fails.",
        "Quartz 会回滚并在暂停后重试，触发因此延迟；来自应用的调用则直接报错。",
    ),
    remedy: Text("Remove the conflict. A longer timeout only hides it.", "应消除冲突本身，调大超时时间只是掩盖问题。"),
    causes: LockFailure::ALL,
    check_title: Some(Text("No deadlock or lock timeout on Quartz's tables", "Quartz 的表上没有死锁和锁超时")),
    contradicts: &["trigger-backlog"],
    effects: &[(&["lock-failure"], &["misfires", "unsafe-cluster:false-failover"])],
    checks: &[check],
    ..Rule::DEFAULTS
};

causes! {
    enum LockFailure {
        Deadlock = "deadlock" =>
            "Two sessions each waited for the other to release a lock.",
            "两个会话互相等待对方释放锁。";
        LockTimeout = "timeout" =>
            "Another transaction held a lock for longer than the timeout allows.",
            "另一个事务持锁的时间超过了超时设置。";
        Serialization = "serialization" =>
            "Quartz's connections run at an isolation level above READ COMMITTED.",
            "Quartz 的连接使用了高于 READ COMMITTED 的隔离级别。";
    }
}

sentences! {
    enum ConflictRemedy {
        AcquireWithinLock { setting: Setting } =>
            "Set {setting} to true, so that nodes claim triggers one at a time. Keep the application's own SQL from writing to Quartz's tables.",
            "把 {setting} 设为 true，让各节点依次获取触发器；同时避免应用自己的 SQL 直接写 Quartz 的表。";
        FindOtherSide =>
            "The application's log names only the victim. The server's log, or a snapshot while it happens, shows the other transaction.",
            "应用日志只记录了受害的一方。服务器的日志，或问题发生时采集的快照，可以看出另一个事务是谁。";
        MaybeAlterTable =>
            "On MySQL an ALTER TABLE on Quartz's tables causes this error too, even an online one, and InnoDB records no deadlock for it. If the errors came only while one ran, nothing needs fixing.",
            "在 MySQL 上，对 Quartz 的表执行 ALTER TABLE（即使是在线的）也会引发这个错误，而且 InnoDB 不会记录这种死锁。如果错误只出现在 ALTER 执行期间，则无需处理。";
        LockOrder =>
            "The application's transaction takes its own row locks and Quartz's lock in different orders. Call the scheduler at the same point in every such transaction, or after it commits.",
            "应用的事务获取自己的行锁和 Quartz 的锁时顺序不一致。请在所有这类事务中的同一位置调用调度器，或在提交之后再调用。";
        ReadCommitted { setting: Setting } =>
            "Set {setting} to false, as it overrides the pool's isolation level. Then run Quartz's connections at READ COMMITTED.",
            "把 {setting} 设为 false（它会覆盖连接池的隔离级别），并让 Quartz 的连接使用 READ COMMITTED。";
        SpringIsolation =>
            "In Spring Boot that is spring.datasource.hikari.transaction-isolation.",
            "Spring Boot 中对应 spring.datasource.hikari.transaction-isolation。";
    }

    enum ConflictDoubt {
        InLog =>
            "Quartz took part in a deadlock",
            "有死锁涉及 Quartz 的语句";
        Deadlocks { deadlocks: u64 } =>
            "the database had {deadlocks} deadlock{deadlocks:#} during the snapshot, and only the server's log shows which statements took part",
            "快照期间该数据库发生了 {deadlocks} 次死锁，涉及哪些语句只有日志才能说明";
    }
}

fn in_application(evidence: &Evidence) -> Vec<Finding> {
    let kinds = [
        (StoreError::Deadlock, LockFailure::Deadlock),
        (StoreError::LockTimeout, LockFailure::LockTimeout),
        (StoreError::Serialization, LockFailure::Serialization),
    ];
    let clusters = evidence.clusters();
    let of_kind = |cluster: &Cluster, error, kind: LockFailure| {
        let finding = store_finding(cluster, &RULE, kind.cause(), &store_failures(cluster, &[error]))?;
        let mut remedy = vec![boxed(RULE.remedy), boxed(ConflictRemedy::FindOtherSide)];
        if error == StoreError::Deadlock && cluster.subject().engine != Some(Engine::Postgres) {
            remedy.push(boxed(ConflictRemedy::MaybeAlterTable));
        }
        Some(Finding { remedy, ..finding })
    };
    clusters.iter().flat_map(|cluster| kinds.map(|(error, kind)| of_kind(cluster, error, kind))).flatten().collect()
}

fn check(evidence: &Evidence) -> Claims {
    let mut claims = Claims { findings: in_application(evidence), ..Claims::default() };
    for context in SnapshotContext::all(&RULE, &evidence.sets) {
        let errors = CountedErrors::of(&context, true);
        let deadlocks = context.view.snapshot.deadlocks.filter(|&deadlocks| deadlocks > 0);
        let doubt = deadlocks.map(|deadlocks| Inconclusive::doubt(ConflictDoubt::Deadlocks { deadlocks }));
        errors.conclude(&mut claims, in_snapshot(&errors, context.set), doubt);
    }
    for set in &evidence.sets {
        let found = [deadlocks(set, evidence.digest), timeouts(set), conflicts(set)];
        if found.iter().all(Option::is_none) {
            claims.proofs.extend(failures::log_proof(&RULE, set, evidence));
        }
        claims.doubt_in_log(&RULE, set.subject(), (set.deadlocks.calls > 0).then_some(ConflictDoubt::InLog));
        let with_check = |finding| Finding { check_sql: probes::lock_holders(set), ..finding };
        claims.findings.extend(found.into_iter().flatten().map(with_check));
    }
    claims
}

fn deadlocks(set: &TableSet, digest: &Digest) -> Option<Finding> {
    const LISTED: usize = 3;
    let parties = set.by_class(&digest.deadlock_parties).into_iter();
    let (of_quartz, others): (Vec<_>, Vec<_>) = parties
        .filter_map(|(class, deadlocks)| Some((digest.class(class)?, deadlocks.calls)))
        .partition(|(class, _)| class.set().is_some());
    let side = |&(class, deadlocks)| FailureFact::OtherSide { statement: Quoted::of(class), deadlocks };
    let setting = Setting { name: "jobStore.acquireTriggersWithinLock", client: set.client() };
    let remedy =
        if others.is_empty() { ConflictRemedy::AcquireWithinLock { setting } } else { ConflictRemedy::LockOrder };
    let total = set.deadlocks.calls;
    let other_sides = others.iter().take(LISTED).map(side).collect();
    let failures = Failures { set, classes: of_quartz, total, span: set.deadlocks.span, other_sides };
    let finding = failures.finding(&RULE, LockFailure::Deadlock.cause(), FailureFact::Deadlocks { total })?;
    Some(Finding { remedy: vec![boxed(remedy)], ..finding })
}

fn timeouts(set: &TableSet) -> Option<Finding> {
    let failures = Failures::of(set, |class, statement| {
        let (calls, span) = class.sums.failed(Failure::LockTimeout);
        // A row lock does nothing but wait, so any time limit that ends it is a lock timeout.
        let only_waits = statement.operation == Operation::RowLock;
        let (cancelled, when) =
            if only_waits { class.sums.failed(Failure::StatementTimeout) } else { Default::default() };
        (calls + cancelled, Span::sum([&span, &when]))
    });
    let summary = FailureFact::LockTimeouts { total: failures.total };
    let finding = failures.finding(&RULE, LockFailure::LockTimeout.cause(), summary)?;
    Some(Finding { remedy: vec![boxed(FailureRemedy::CatchHolder)], ..finding })
}

fn conflicts(set: &TableSet) -> Option<Finding> {
    let failures = Failures::of(set, |class, _| class.sums.failed(Failure::Serialization));
    let client = set.client();
    let summary = FailureFact::Conflicts { total: failures.total };
    let finding = failures.finding(&RULE, LockFailure::Serialization.cause(), summary)?;
    let switch =
        ConflictRemedy::ReadCommitted { setting: Setting { name: "jobStore.txIsolationLevelSerializable", client } };
    let steps = [switch].into_iter().chain((client == Client::Java).then_some(ConflictRemedy::SpringIsolation));
    Some(Finding { remedy: steps.map(boxed).collect(), ..finding })
}

/// A timeout takes its time, and a deadlock is found at once.
fn in_snapshot(errors: &CountedErrors, set: &TableSet) -> Option<Finding> {
    let worst = errors.failed.first()?;
    let (cause, confidence, remedy) = match worst.time_us / worst.errors >= LONG_WAIT_US {
        true => (LockFailure::LockTimeout, Confidence::Likely, FailureRemedy::CatchHolder),
        false => (LockFailure::Deadlock, Confidence::Possible, FailureRemedy::ReadErrors),
    };
    Some(Finding { confidence, check_sql: probes::lock_holders(set), ..errors.finding(cause.cause(), remedy)? })
}

#[cfg(test)]
mod tests {

    use crate::diagnosis::testing::*;
    use crate::sources::application::testing::{failed_poll, logged};

    #[test]
    fn fires_for_each_kind_of_failure() {
        assert_eq!(
            Inputs::postgres().error("deadlock detected", UPDATE).findings(),
            ["lock-failure:deadlock confirmed"]
        );
        assert_eq!(
            Inputs::postgres().error("canceling statement due to statement timeout", LOCK).findings(),
            ["lock-failure:timeout confirmed"]
        );
        assert_eq!(
            Inputs::postgres().error("could not serialize access due to concurrent update", LOCK).findings(),
            ["lock-failure:serialization confirmed"]
        );
    }

    #[test]
    fn other_tables_and_other_errors_do_not_count() {
        assert!(Inputs::postgres().error("deadlock detected", "UPDATE orders SET total = 1").findings().is_empty());
        let cancelled = Inputs::postgres().error("canceling statement due to statement timeout", POLL);
        assert_eq!(cancelled.findings(), ["statement-failure:cancelled confirmed"]);
    }

    #[test]
    fn many_failures_are_critical_and_the_errors_that_follow_them_are_no_second_problem() {
        let timeout = |log: Inputs| {
            log.error("canceling statement due to lock timeout", LOCK).error("current transaction is aborted", LOCK)
        };
        let log = |timeouts| (0..timeouts).fold(Inputs::postgres(), |log, _| timeout(log));
        assert_eq!(log(9).findings(), ["lock-failure:timeout confirmed"]);
        assert_eq!([9, 10].map(|timeouts| log(timeouts).is_critical()), [false, true]);
    }

    #[test]
    fn names_the_applications_side_of_a_deadlock_whichever_was_rolled_back() {
        let update = "update orders set state = 'secret'";
        for (victim, other) in [(LOCK, update), (update, LOCK)] {
            let detail = format!("DETAIL:  Process 7 waits for a lock.\n\tProcess 7: {victim}\n\tProcess 8: {other}");
            let log = Inputs::postgres()
                .error(&format!("deadlock detected\n2025-03-04 00:00:00.000 UTC [7] scheduler@jobs {detail}"), victim);
            assert_eq!(log.findings(), ["lock-failure:deadlock confirmed"]);
            assert!(
                log.evidence().contains("update orders set state = ?") && log.remedy().contains("different orders"),
                "{}",
                log.evidence()
            );
        }
    }

    #[test]
    fn the_applications_log_gives_the_kind_of_conflict() {
        for (error, found) in [
            ("Deadlock found when trying to get lock", "lock-failure:deadlock confirmed"),
            ("(conn=7) Lock wait timeout exceeded", "lock-failure:timeout confirmed"),
            ("ERROR: could not serialize access", "lock-failure:serialization confirmed"),
        ] {
            let log = logged(0, &failed_poll(&format!("java.sql.SQLException: {error}")));
            let inputs = Inputs::application(&log);
            assert_eq!(inputs.findings(), [found]);
            assert_eq!(inputs.remedy().contains("ALTER TABLE"), found.contains("deadlock"), "{}", inputs.remedy());
        }
    }
}
