//! Snapshots of a live server: the script that takes one, its output read into a model, and measures of that model.
//! Nothing here knows about logs, files or findings.

mod locks;
mod model;
mod pool;
mod read;
mod record;
mod scheduler;
mod script;
mod statements;
#[cfg(test)]
pub mod testing;
mod totals;

pub use locks::{Hold, LockWaits};
pub use model::{Damage, Snapshot, TableUsage, Tables};
pub use pool::PoolLevel;
pub use read::{Refusal, is_failed_start, is_snapshot, read};
pub use record::{Horizon, HorizonKind};
pub use scheduler::{Activity, Scheduler};
pub use script::script;
pub use statements::StatementCost;
pub use totals::{PollTotals, SetTotals};

/// As `inputs.csv` has it.
pub const FORMAT_NAME: &str = "snapshot";
/// Raised when an older release would misread the script's output. New records and fields need no new version.
const FORMAT_VERSION: u32 = 1;
/// Quartz's default `misfireThreshold`: a trigger that is later than this is overdue.
pub const OVERDUE_MS: i64 = 60_000;
/// Quartz.NET stores ticks: ten-thousandths of a millisecond since the year 1.
pub const TICKS_AT_EPOCH: i64 = 621_355_968_000_000_000;
