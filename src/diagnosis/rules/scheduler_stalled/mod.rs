//! `scheduler-stalled`: nothing fires the triggers that are due.

mod application;
mod finding;
mod log;
mod rule;
mod snapshot;
#[cfg(test)]
mod tests;
mod thread;

pub use rule::RULE;
