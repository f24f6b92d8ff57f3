//! `blind-spot`: what the inputs cannot show.

mod log;
mod rule;
mod snapshot;
#[cfg(test)]
mod tests;

pub use rule::RULE;

use crate::diagnosis::claim::Claims;
use crate::diagnosis::evidence::server::Evidence;

pub fn check(evidence: &Evidence) -> Claims {
    snapshot::check(evidence).and(log::check(evidence))
}
