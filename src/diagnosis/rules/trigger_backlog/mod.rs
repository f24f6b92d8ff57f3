//! `trigger-backlog`: triggers come due faster than the scheduler fires them.

mod limit;
mod log;
mod rule;
mod snapshot;
#[cfg(test)]
mod tests;

pub use rule::RULE;

use crate::diagnosis::prelude::*;

pub fn check(evidence: &Evidence) -> Claims {
    log::check(evidence).and(snapshot::check(evidence))
}
