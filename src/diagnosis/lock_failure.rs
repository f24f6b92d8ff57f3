use super::cause::Cause;
use super::evidence::{Evidence, TableSet};
use super::finding::{Finding, Outcome};
use super::rule::Rule;
use super::sentences::failures::{FailureFact, FailureRemedy};
use super::sentences::{Setting, Statement, boxed};
use super::shared::failures::{self, Failures};
use super::sql::probes;
use crate::lang::Text;
use crate::measures::{Merge, Span};
use crate::quartz::{Client, Operation};
use crate::sources::slow_log::digest::Digest;
use crate::sources::slow_log::parse::Failure;

pub static RULE: Rule = Rule {
    id: "lock-failure",
    title: Text("Quartz statements fail on locks", "Quartz 语句因锁而失败"),
    detects: Text(
        "A statement on a Quartz table ended in a deadlock, a lock timeout or a serialization failure. PostgreSQL always logs these. MySQL's slow log shows them only with log_slow_extra, or on Percona Server. Deadlocks are also read from SHOW ENGINE INNODB STATUS and from the error log.",
        "访问 Quartz 表的语句因死锁、锁超时或串行化冲突而失败。PostgreSQL 总会记录这类错误；MySQL 的慢日志需要开启 log_slow_extra，或使用 Percona Server。死锁也可以从 SHOW ENGINE INNODB STATUS 的输出和错误日志中读取。",
    ),
    hurts: Text(
        "Quartz rolls back and tries again after a pause, so firings come late, and a call from the application fails.",
        "Quartz 会回滚并在暂停后重试，触发因此延迟；来自应用的调用则直接报错。",
    ),
    remedy: Text("Remove the conflict. A longer timeout only hides it.", "应消除冲突本身，调大超时时间只是掩盖问题。"),
    causes: &[Cause::Deadlock, Cause::LockTimeout, Cause::Serialization],
};

pub fn check(evidence: &Evidence) -> Outcome {
    let mut outcome = Outcome::default();
    for set in &evidence.sets {
        let found = [deadlocks(set, evidence.digest), timeouts(set), conflicts(set)];
        if found.iter().all(Option::is_none) {
            outcome.health.extend(failures::health(&RULE, set, evidence));
        }
        let with_check = |finding| Finding { check_sql: probes::lock_holders(set), ..finding };
        outcome.findings.extend(found.into_iter().flatten().map(with_check));
    }
    outcome
}

fn deadlocks(set: &TableSet, digest: &Digest) -> Option<Finding> {
    const LISTED: usize = 3;
    let parties = set.by_class(&digest.deadlock_parties).into_iter();
    let (own, others): (Vec<_>, Vec<_>) = parties
        .filter_map(|(class, deadlocks)| Some((digest.class(class)?, deadlocks.calls)))
        .partition(|(class, _)| class.set().is_some());
    let side = |&(class, deadlocks)| FailureFact::OtherSide { statement: Statement::of(class), deadlocks };
    let setting = Setting { name: "jobStore.acquireTriggersWithinLock", client: set.client() };
    let remedy =
        if others.is_empty() { FailureRemedy::AcquireWithinLock { setting } } else { FailureRemedy::LockOrder };
    let (total, sides) = (set.deadlocks.calls, others.iter().take(LISTED).map(side).collect());
    let failures = Failures { classes: own, total, span: set.deadlocks.span };
    let finding = failures.finding(&RULE, Cause::Deadlock, FailureFact::Deadlocks { total }, sides, set)?;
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
    let finding = failures.finding(&RULE, Cause::LockTimeout, summary, Vec::new(), set)?;
    Some(Finding { remedy: vec![boxed(FailureRemedy::CatchHolder)], ..finding })
}

fn conflicts(set: &TableSet) -> Option<Finding> {
    let (failures, client) = (Failures::of(set, |class, _| class.sums.failed(Failure::Serialization)), set.client());
    let summary = FailureFact::Conflicts { total: failures.total };
    let finding = failures.finding(&RULE, Cause::Serialization, summary, Vec::new(), set)?;
    let switch =
        FailureRemedy::ReadCommitted { setting: Setting { name: "jobStore.txIsolationLevelSerializable", client } };
    let steps = [switch].into_iter().chain((client == Client::Java).then_some(FailureRemedy::SpringIsolation));
    Some(Finding { remedy: steps.map(boxed).collect(), ..finding })
}

#[cfg(test)]
mod tests {
    use crate::diagnosis::testing::{LOCK, Log, POLL, UPDATE};

    #[test]
    fn fires_for_each_kind_of_failure() {
        assert_eq!(Log::postgres().error("deadlock detected", UPDATE).findings(), ["lock-failure:deadlock confirmed"]);
        assert_eq!(
            Log::postgres().error("canceling statement due to statement timeout", LOCK).findings(),
            ["lock-failure:timeout confirmed"]
        );
        assert_eq!(
            Log::postgres().error("could not serialize access due to concurrent update", LOCK).findings(),
            ["lock-failure:serialization confirmed"]
        );
    }

    #[test]
    fn other_tables_and_other_errors_do_not_count() {
        assert!(Log::postgres().error("deadlock detected", "UPDATE orders SET total = 1").findings().is_empty());
        let cancelled = Log::postgres().error("canceling statement due to statement timeout", POLL);
        assert_eq!(cancelled.findings(), ["statement-failure:cancelled confirmed"]);
    }

    #[test]
    fn many_failures_are_critical_and_the_errors_that_follow_them_are_no_second_problem() {
        let timeout = |log: Log| {
            log.error("canceling statement due to lock timeout", LOCK).error("current transaction is aborted", LOCK)
        };
        let log = |timeouts| (0..timeouts).fold(Log::postgres(), |log, _| timeout(log));
        assert_eq!(log(9).findings(), ["lock-failure:timeout confirmed"]);
        assert_eq!([9, 10].map(|timeouts| log(timeouts).is_critical()), [false, true]);
    }

    #[test]
    fn names_the_applications_side_of_a_deadlock_whichever_was_rolled_back() {
        let own = "update orders set state = 'secret'";
        for (victim, other) in [(LOCK, own), (own, LOCK)] {
            let detail = format!("DETAIL:  Process 7 waits for a lock.\n\tProcess 7: {victim}\n\tProcess 8: {other}");
            let log = Log::postgres()
                .error(&format!("deadlock detected\n2025-03-04 00:00:00.000 UTC [7] scheduler@jobs {detail}"), victim);
            assert_eq!(log.findings(), ["lock-failure:deadlock confirmed"]);
            assert!(
                log.evidence().contains("update orders set state = ?") && log.remedy().contains("different orders"),
                "{}",
                log.evidence()
            );
        }
    }
}
