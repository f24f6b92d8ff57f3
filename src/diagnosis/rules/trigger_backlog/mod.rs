//! `trigger-backlog`: triggers come due faster than the scheduler fires them.

mod limit;
mod log;
mod rule;
mod snapshot;
#[cfg(test)]
mod tests;

pub use rule::RULE;
