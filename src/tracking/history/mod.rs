//! The history: a SQLite file with each day's figures and each problem's life. `docs/history.md` has its tables.
//!
//! A run is one transaction, and the bookmarks are part of it. So a record is either counted and marked as read, or
//! neither, however the run ends.

mod application;
mod days;
mod documents;
mod families;
mod file;
mod processes;
mod snapshots;
mod tasks;

pub use application::{ApplicationDay, application_days};
pub use days::{Day, days_of};
pub use families::FamilyDay;
pub use file::{History, HistoryError};
pub use snapshots::{SnapshotCounts, snapshot_counts};
pub use tasks::TaskDay;
