//! `pool-pressure`: a client's connection pool, or the server's limit on connections, is nearly used up.

mod application;
mod log;
mod rule;
mod snapshot;
#[cfg(test)]
mod tests;

pub use rule::RULE;

use crate::diagnosis::prelude::*;

pub fn check(evidence: &Evidence) -> Claims {
    snapshot::check(evidence).and(log::check(evidence)).and(application::check(evidence))
}
