//! `poll-full-scan`: the poll reads the whole table, and an index would prevent that.

mod log;
mod rule;
mod snapshot;
#[cfg(test)]
mod tests;

pub use rule::RULE;
