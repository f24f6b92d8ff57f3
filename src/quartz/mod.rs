//! Facts about Quartz's job store, as data, and the step from a statement's shape to the operation that it is.
//! Nothing here knows about logs.

mod classify;
mod columns;
mod cron;
mod indexes;
mod instance;
mod operations;
mod tables;

pub use classify::{CHECK_MARK, SNAPSHOT_MARK, Statement, classify};
pub use columns::Columns;
pub use cron::{Cron, MINUTE_MS, Stretch, Times, set_bits};
pub use indexes::{Client, Fit, IndexSpec, OWN_POLL_INDEX_ENDING, ShippedIndex, is_poll_index_name};
pub use instance::generated_at_ms;
pub use operations::{Operation, UnderLock};
pub use tables::Table;

/// The rows of the LOCKS table. Quartz 1.x has all five, later versions the first two.
pub const LOCK_NAMES: [&str; 5] = ["TRIGGER_ACCESS", "STATE_ACCESS", "JOB_ACCESS", "CALENDAR_ACCESS", "MISFIRE_ACCESS"];
