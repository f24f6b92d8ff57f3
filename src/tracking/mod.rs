//! What changed since earlier runs: baselines, the life of a problem, trends, forecasts, and their storage.

pub mod baseline;
pub mod changes;
pub mod forecast;
pub mod history;
pub mod life;
pub mod query_changes;
pub mod trend;
