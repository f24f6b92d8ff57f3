//! `scheduler-stalled`: nothing fires the triggers that are due.

mod log;
mod rule;
mod snapshot;
#[cfg(test)]
mod tests;

pub use rule::RULE;
pub use snapshot::{LONG_OVERDUE_MS, cause};

use crate::diagnosis::prelude::*;

pub fn check(evidence: &Evidence) -> Claims {
    log::check(evidence).and(snapshot::check(evidence))
}
