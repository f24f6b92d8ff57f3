//! `lock-failure` and `statement-failure` from MySQL's count of errors for each statement. PostgreSQL keeps none.

use super::Examination;
use crate::diagnosis::cause::Cause;
use crate::diagnosis::evidence::Evidence;
use crate::diagnosis::finding::{Confidence, Figure, Finding, Outcome, Severity};
use crate::diagnosis::lock_failure;
use crate::diagnosis::sentences::failures::{FailureCount, FailureFact, FailureRemedy};
use crate::diagnosis::sentences::snapshots::{FailureSeen, Reservation};
use crate::diagnosis::sentences::{Statement, boxed};
use crate::diagnosis::shared::doubts;
use crate::diagnosis::sql::probes;
use crate::diagnosis::statement_failure::{self, LEAST_ERRORS};
use crate::engine::Engine;
use crate::quartz::Operation;
use crate::sources::slow_log::digest::LONG_WAIT_US;
use crate::sources::slow_log::parse::Failure;
use crate::sources::snapshot::StatementCost;

pub fn check(evidence: &Evidence) -> Outcome {
    let mut outcome = Outcome::default();
    for (rule, of_locks) in [(&lock_failure::RULE, true), (&statement_failure::RULE, false)] {
        for exam in Examination::all(rule, &evidence.sets) {
            let snapshot = exam.seen.snapshot;
            let is_own = |cost: &&StatementCost| {
                let operation = cost.statement.operation;
                (operation == Operation::RowLock) == of_locks
                    && operation != Operation::Unrecognised
                    && !doubts::may_fail(&cost.statement, Failure::Other)
            };
            let calls = exam.seen.ran().filter(is_own).fold(0, |sum, cost| cost.calls.saturating_add(sum));
            let failed: Vec<_> = exam.seen.ran().filter(is_own).filter(|cost| cost.errors > 0).collect();
            let reservation = match snapshot.deadlocks {
                _ if !failed.is_empty() => Some(Reservation::Errors),
                Some(deadlocks @ 1..) if of_locks => Some(Reservation::Deadlocks { deadlocks }),
                _ if snapshot.engine == Engine::Postgres => Some(Reservation::ErrorsOnlyInLog),
                _ if exam.seen.statements.is_none() => Some(Reservation::NoStatistics),
                _ => (calls == 0).then_some(Reservation::NoneRan),
            };
            let health = exam.health(FailureSeen::NoErrors { calls }, vec![figure(0, calls)]);
            exam.conclude(&mut outcome, Vec::from_iter(finding(&exam, &failed, calls)), reservation, health);
        }
    }
    outcome
}

fn figure(errors: u64, calls: u64) -> Figure {
    Figure { measure: "failures_per_1000_calls", value: 1000.0 * errors as f64 / calls.max(1) as f64 }
}

fn finding(exam: &Examination, failed: &[&StatementCost], calls: u64) -> Option<Finding> {
    let (worst, total) = (failed.first()?, failed.iter().fold(0, |sum, cost| cost.errors.saturating_add(sum)));
    // The statistics do not name the error. A timeout takes its time, and a deadlock is found at once.
    let (cause, confidence) = match worst.statement.operation {
        Operation::RowLock if worst.time_us / worst.errors >= LONG_WAIT_US => (Cause::LockTimeout, Confidence::Likely),
        Operation::RowLock => (Cause::Deadlock, Confidence::Possible),
        _ => (Cause::Error, Confidence::Likely),
    };
    let count = |cost: &&StatementCost| FailureCount::Of {
        statement: Statement::quoted(cost.statement.operation.id()),
        calls: cost.errors,
    };
    Some(Finding {
        severity: if cause != Cause::Error || total >= LEAST_ERRORS { Severity::Warning } else { Severity::Info },
        confidence,
        table: Some(worst.statement.table),
        calls: Some(total),
        figures: vec![figure(total, calls)],
        evidence: vec![exam.seen.saw(FailureFact::Statements { operations: failed.iter().map(count).collect() })],
        remedy: vec![boxed(if cause == Cause::LockTimeout {
            FailureRemedy::CatchHolder
        } else {
            FailureRemedy::ReadErrors
        })],
        check_sql: match cause {
            Cause::Error => probes::writability(exam.set, worst.statement.table),
            _ => probes::lock_holders(exam.set),
        },
        ..exam.finding(Some(cause), None, FailureFact::Errors { total })
    })
}
