//! `blind-spot`: what the inputs cannot show.

mod application;
mod log;
mod rule;
mod runs;
mod snapshot;
#[cfg(test)]
mod tests;

pub use rule::RULE;
