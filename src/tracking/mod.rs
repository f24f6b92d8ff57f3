//! What changed since earlier runs: baselines, problems over time, trends, forecasts, and their storage.

mod absence;
pub mod baseline;
pub mod change;
pub mod comparison;
pub mod forecast;
pub mod history;
mod incidents;
mod key;
mod lifecycle;
mod matching;
mod memory;
pub mod problem;
mod proofs;
pub mod query_changes;
pub mod state;
mod times;
mod track;
pub mod trend;
pub mod watch;

pub use memory::Memory;
pub use track::{Settings, Tracked, track};
