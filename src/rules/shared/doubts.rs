//! Evidence against "healthy" and "fixed" that is too weak, or too unspecific, to be a finding.

use crate::digest::{CLEARLY_SLOW_US, Class, Costs, LONG_WAIT_US};
use crate::parse::Failure;
use crate::quartz::{Operation, Statement};
use crate::rules::evidence::timing::{CRAWLING_US, LEAST_SCANS, LEAST_TIMED_CALLS};
use crate::rules::evidence::{Evidence, TableSet};
use crate::rules::sentences::verdicts::Doubt;

/// Any server has outliers. One execution in this many is more than that.
const OUTLIER_SHARE: u64 = 100;

/// Quartz.NET probes for columns that may not exist, and nodes race to insert a lock's row. Both fail by design.
pub fn may_fail(statement: &Statement, failure: Failure) -> bool {
    failure == Failure::Other && matches!(statement.operation, Operation::SchemaProbe | Operation::LockInsert)
}

pub fn has_failed(class: &Class, statement: &Statement) -> bool {
    Failure::ALL.into_iter().any(|failure| class.sums.failed(failure).0 > 0 && !may_fail(statement, failure))
}

/// Quartz's statements take a millisecond or so. One that takes half a second delays firings, and so do many slow ones.
pub fn was_slow(class: &Class) -> bool {
    let (sums, slow_calls) = (&class.sums, class.sums.calls_taking(CRAWLING_US..));
    sums.longest_us().max(sums.longest_step_us) >= LONG_WAIT_US
        || (slow_calls >= LEAST_TIMED_CALLS && slow_calls * OUTLIER_SHARE >= sums.calls)
        || (sums.calls >= LEAST_TIMED_CALLS && sums.step_us / sums.calls >= CLEARLY_SLOW_US)
}

fn has_slow_minority(polls: &Costs) -> bool {
    let is_common = |calls: u64| calls >= LEAST_SCANS && calls * OUTLIER_SHARE >= polls.runs().calls;
    polls.heavy.runs.calls > 0 || (!polls.has_rows() && is_common(polls.clearly_slow_calls))
}

pub fn against_polls(set: &TableSet) -> Option<Doubt> {
    let mut classes = set.classes.iter().filter(|(_, statement)| statement.operation == Operation::AcquireTriggers);
    match () {
        () if classes.clone().any(|(class, statement)| has_failed(class, statement)) => Some(Doubt::Failures),
        () if classes.any(|(class, _)| was_slow(class)) => Some(Doubt::SlowPolls),
        () if set.polling.totals.values().any(|total| has_slow_minority(&total.polls)) => Some(Doubt::SlowPolls),
        () => set.polling.has_overflow.then_some(Doubt::Incomplete),
    }
}

pub fn against_locks(set: &TableSet) -> Option<Doubt> {
    let mut classes = set.classes.iter().filter(|(_, statement)| statement.operation == Operation::RowLock);
    match () {
        () if classes.clone().any(|(class, statement)| has_failed(class, statement)) => Some(Doubt::Failures),
        () if classes.any(|(class, _)| was_slow(class)) || set.locks.has_other_waits => Some(Doubt::LockWaits),
        () => None,
    }
}

/// A threshold is worth naming only where the polls would otherwise prove health.
pub fn against_health(set: &TableSet, evidence: &Evidence, has_cheap_polls: bool) -> Option<Doubt> {
    let any =
        |test: fn(&Class, &Statement) -> bool| set.classes.iter().any(|(class, statement)| test(class, statement));
    let others = match () {
        () if any(has_failed) || set.deadlocks.calls > 0 => Some(Doubt::Failures),
        () if any(|class, _| was_slow(class)) => Some(Doubt::SlowStatements),
        () if evidence.is_incomplete() => Some(Doubt::Incomplete),
        () => (has_cheap_polls && set.may_have_threshold()).then_some(Doubt::Threshold),
    };
    against_polls(set).or_else(|| against_locks(set)).or(others)
}
