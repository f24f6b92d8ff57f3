//! What changed since earlier runs: baselines, problems over time, trends, forecasts, and their storage.

mod absence;
pub mod baseline;
pub mod change;
pub mod comparison;
pub mod family;
pub mod forecast;
pub mod history;
mod lifecycle;
mod matching;
pub mod problem;
pub mod query_changes;
mod times;
pub mod trend;
