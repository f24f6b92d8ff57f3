//! `stuck-triggers`: triggers are in a state from which Quartz never fires them.

mod application;
mod overlap;
mod overrun;
mod rule;
mod snapshot;
mod sql;
#[cfg(test)]
mod tests;

pub use rule::RULE;
