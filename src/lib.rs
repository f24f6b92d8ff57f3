//! Reads MySQL and PostgreSQL slow logs and tells whether the Quartz scheduler hurts the database, why, and what to run.
//!
//! The product is the `qrtz-digest` command, and [`run`] is the whole of this library's API.
//! Data flows one way: `input`, `parse`, `sql`, `digest`, `rules`, `report`. `docs/architecture.md` has the map.

mod cli;
mod digest;
mod engine;
#[doc(hidden)]
pub mod harness;
mod history;
mod input;
mod lanes;
mod lang;
mod limits;
mod parse;
mod pipeline;
mod quartz;
mod replacement;
mod report;
mod rules;
mod snapshot;
mod sql;
mod state;
#[cfg(test)]
mod testing;
mod wording;

pub use cli::run;
