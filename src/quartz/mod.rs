//! Facts about Quartz's job store, as data, and the step from a statement's shape to the operation that it is.
//! Nothing here knows about logs.

mod classify;
mod columns;
mod indexes;
mod operations;
mod tables;

pub use classify::{Statement, classify};
pub use columns::Columns;
pub use indexes::{Client, Fit, IndexSpec};
pub use operations::{Operation, UnderLock};
pub use tables::Table;

/// The rows of the LOCKS table. Quartz 1.x has all five, later versions the first two.
pub const LOCK_NAMES: [&str; 5] = ["TRIGGER_ACCESS", "STATE_ACCESS", "JOB_ACCESS", "CALENDAR_ACCESS", "MISFIRE_ACCESS"];

/// How the poll's index is named by Quartz's scripts, and by `fixes.sql`.
pub const POLL_INDEX_NAME_ENDINGS: [&str; 2] = ["T_NFT_ST", "T_POLL"];
