//! `lock-wait`: waits for Quartz's lock are long enough to delay firing.

mod application;
mod chain;
mod log;
mod rule;
mod snapshot;
#[cfg(test)]
mod tests;

pub use chain::session;
pub use rule::{RULE, Session};
