//! `lock-wait`: waits for Quartz's lock are long enough to delay firing.

mod log;
mod rule;
mod snapshot;
#[cfg(test)]
mod tests;

pub use rule::RULE;

use crate::diagnosis::claim::Claims;
use crate::diagnosis::evidence::server::Evidence;

pub fn check(evidence: &Evidence) -> Claims {
    log::check(evidence).and(snapshot::check(evidence))
}
