//! `blind-spot`: what the inputs cannot show.

mod log;
mod rule;
mod snapshot;
#[cfg(test)]
mod tests;

pub use rule::RULE;

use crate::diagnosis::prelude::*;

pub fn check(evidence: &Evidence) -> Claims {
    snapshot::check(evidence).and(log::check(evidence))
}
