//! `blind-spot`: what the inputs cannot show.

mod application;
mod log;
mod rule;
mod snapshot;
#[cfg(test)]
mod tests;

pub use rule::RULE;

use crate::diagnosis::prelude::*;

pub fn check(evidence: &Evidence) -> Claims {
    application::check(evidence).and(snapshot::check(evidence)).and(log::check(evidence))
}
