//! Reads MySQL and PostgreSQL slow logs and tells whether the Quartz scheduler hurts the database, why, and what to run.
//!
//! The product is the `qrtz-digest` command, and [`run`] is the whole of this library's API.
//! Data flows one way: `input`, `sources`, `topology`, `diagnosis`, `advice`, `tracking`, `report`. `docs/architecture.md` has the map.

mod advice;
mod cli;
mod diagnosis;
mod engine;
#[doc(hidden)]
pub mod harness;
mod input;
mod lang;
mod limits;
mod measures;
mod pipeline;
mod quartz;
mod replacement;
mod report;
mod simd;
mod sources;
mod spaces;
mod sql;
mod state;
#[cfg(test)]
mod testing;
mod topology;
mod tracking;
mod wording;
mod workload;

pub use cli::run;
