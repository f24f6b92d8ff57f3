//! Scans by statements other than the poll. Four rules share these checks, each for one kind of filter.

pub mod filter;
pub mod log;
pub mod snapshot;
mod text;

pub use text::Filter;

use crate::diagnosis::prelude::*;

/// `adjust` adds what is particular to the rule to a finding in the logs.
pub fn check(rule: &'static Rule, filter: Filter, evidence: &Evidence, adjust: log::Adjust) -> Claims {
    snapshot::check(rule, filter, evidence).and(log::check(rule, filter, evidence, adjust))
}
