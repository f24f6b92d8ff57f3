//! `poll-full-scan`: the poll reads the whole table, and an index would prevent that.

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
