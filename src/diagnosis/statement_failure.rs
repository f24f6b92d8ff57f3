use super::cause::Cause;
use super::evidence::{Evidence, TableSet};
use super::finding::{Finding, Outcome, Severity};
use super::rule::Rule;
use super::sentences::boxed;
use super::sentences::failures::{FailureFact, FailureRemedy};
use super::shared::doubts;
use super::shared::failures::{self, Failures};
use super::sql::probes;
use crate::lang::Text;
use crate::quartz::Operation;
use crate::sources::slow_log::parse::Failure;

pub static RULE: Rule = Rule {
    id: "statement-failure",
    title: Text("Quartz statements are cancelled or fail", "Quartz 语句被取消或执行出错"),
    detects: Text(
        "One of Quartz's own statements was cancelled by a timeout, or three or more ended in an error that is not about locks. PostgreSQL always logs these. MySQL shows them only with log_slow_extra, or on Percona Server.",
        "Quartz 自己的语句因超时被取消，或出现三次以上与锁无关的错误。PostgreSQL 总会记录这类错误；MySQL 需要开启 log_slow_extra，或使用 Percona Server。",
    ),
    hurts: Text(
        "A poll that fails fires nothing, and Quartz pauses before it tries again. The statements that did finish can still look fast.",
        "轮询失败时不会触发任何任务，Quartz 还要暂停一段时间才重试。而执行成功的那些语句看起来可能依然很快。",
    ),
    remedy: Text(
        "Find out why the statement was slow or was rejected. A longer timeout only hides it.",
        "查明语句为什么慢或被拒绝。调大超时时间只是掩盖问题。",
    ),
    causes: &[Cause::Cancelled, Cause::Error],
};

/// One or two errors can come from a restart or a failover.
pub const LEAST_ERRORS: u64 = 3;

pub fn check(evidence: &Evidence) -> Outcome {
    let mut outcome = Outcome::default();
    for set in &evidence.sets {
        let found = [cancelled(set), errors(set)];
        if found.iter().all(Option::is_none) {
            outcome.health.extend(failures::health(&RULE, set, evidence));
        }
        outcome.findings.extend(found.into_iter().flatten());
    }
    outcome
}

fn failures<'a>(set: &TableSet<'a>, failure: Failure) -> Failures<'a> {
    Failures::of(set, |class, statement| match statement.operation {
        // Someone's query at a console is not Quartz's, and `lock-failure` has the row locks that time out.
        Operation::Unrecognised => Default::default(),
        Operation::RowLock if failure == Failure::StatementTimeout => Default::default(),
        _ if doubts::may_fail(statement, failure) => Default::default(),
        _ => class.sums.failed(failure),
    })
}

fn cancelled(set: &TableSet) -> Option<Finding> {
    let failures = failures(set, Failure::StatementTimeout);
    let summary = FailureFact::Cancelled { total: failures.total };
    let finding = failures.finding(&RULE, Cause::Cancelled, summary, Vec::new(), set)?;
    let is_polling = failures.classes.iter().any(|(class, _)| class.operation().is_some_and(Operation::is_polling));
    Some(match is_polling {
        true => {
            Finding { remedy: vec![boxed(FailureRemedy::FindWhySlow)], check_sql: probes::poll(set, ""), ..finding }
        }
        false => Finding { check_sql: probes::lock_holders(set), ..finding },
    })
}

fn errors(set: &TableSet) -> Option<Finding> {
    let failures = failures(set, Failure::Other);
    let finding =
        failures.finding(&RULE, Cause::Error, FailureFact::Errors { total: failures.total }, Vec::new(), set)?;
    Some(Finding {
        severity: if failures.total >= LEAST_ERRORS { Severity::Warning } else { Severity::Info },
        remedy: vec![boxed(FailureRemedy::ReadErrors)],
        check_sql: finding.table.map(|table| probes::writability(set, table)).unwrap_or_default(),
        ..finding
    })
}

#[cfg(test)]
mod tests {
    use crate::diagnosis::testing::{Log, POLL, UPDATE};

    const TIMEOUT: &str = "canceling statement due to statement timeout";

    #[test]
    fn cancelled_polls_are_a_problem_however_quick_the_others_are() {
        let log = |cancelled| (0..cancelled).fold(Log::healthy_postgres(), |log, _| log.error(TIMEOUT, POLL));
        assert!(log(0).is_healthy());
        assert_eq!(log(1).findings(), ["statement-failure:cancelled confirmed"]);
        assert_eq!([9, 10].map(|cancelled| log(cancelled).is_critical()), [false, true]);
    }

    #[test]
    fn one_error_is_no_problem_but_defeats_health() {
        let log = |errors| (0..errors).fold(Log::healthy_postgres(), |log, _| log.error("permission denied", UPDATE));
        assert!(log(1).findings().is_empty() && !log(1).is_healthy());
        assert_eq!(log(3).findings(), ["statement-failure:error confirmed"]);
    }

    #[test]
    fn the_race_for_a_lock_row_and_other_tables_do_not_count() {
        let insert = "INSERT INTO QRTZ_LOCKS (SCHED_NAME, LOCK_NAME) VALUES ('main', 'TRIGGER_ACCESS')";
        assert!(
            Log::healthy_postgres().error("duplicate key", insert).error(TIMEOUT, "SELECT * FROM orders").is_healthy()
        );
    }
}
