//! When a class of Quartz's statements in a log counts as slow, or as failed.

use crate::diagnosis::evidence::timing::{CRAWLING_US, LEAST_TIMED_CALLS};
use crate::diagnosis::prelude::*;
use crate::sources::slow_log::digest::{CLEARLY_SLOW_US, Class, LONG_WAIT_US};

/// Any server has outliers. One execution in this many is more than that.
pub const OUTLIER_SHARE: u64 = 100;

/// Quartz.NET probes for columns that may not exist, and nodes race to insert a lock's row. Both fail by design.
pub fn may_fail(statement: &Statement, failure: Failure) -> bool {
    failure == Failure::Other && matches!(statement.operation, Operation::SchemaProbe | Operation::LockInsert)
}

pub fn has_failed(class: &Class, statement: &Statement) -> bool {
    Failure::ALL.into_iter().any(|failure| class.sums.failed(failure).0 > 0 && !may_fail(statement, failure))
}

/// Quartz's statements take a millisecond or so. One that takes half a second delays firings, and so do many slow ones.
pub fn was_slow(class: &Class) -> bool {
    let sums = &class.sums;
    let slow_calls = class.sums.calls_taking(CRAWLING_US..);
    sums.longest_us().max(sums.longest_step_us) >= LONG_WAIT_US
        || (slow_calls >= LEAST_TIMED_CALLS && slow_calls * OUTLIER_SHARE >= sums.calls)
        || (sums.calls >= LEAST_TIMED_CALLS && sums.step_us / sums.calls >= CLEARLY_SLOW_US)
}

/// Whether `test` holds for any of the set's classes of one operation.
pub fn any_class(set: &TableSet, operation: Operation, test: impl Fn(&Class, &Statement) -> bool) -> bool {
    set.classes.iter().any(|(class, statement)| statement.operation == operation && test(class, statement))
}
