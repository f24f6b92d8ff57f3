//! Snapshots of a live server: the script that takes one, its output read into a model, and measures of that model.
//! Nothing here knows about logs, files or findings.

mod assemble;
mod attribution;
mod catalog;
mod chains;
mod clients;
mod cost;
mod firing;
mod identity;
mod intact;
mod jobs;
mod layout;
mod locks;
mod metadata_locks;
mod model;
mod nodes;
mod pool;
mod read;
mod record;
#[cfg(test)]
mod recorded;
mod request;
mod runs;
mod sample;
mod schedule;
mod scheduler;
mod script;
mod statements;
#[cfg(test)]
pub mod testing;
mod throughput;
mod totals;

pub use chains::{Head, Link, LockChain};
pub use cost::{PollTotals, StatementCost};
pub use identity::Identity;
pub use jobs::{CutLists, JobClass, RunningJobs};
pub use locks::{Hold, LockWaits};
pub use model::{Damage, Snapshot, TableUsage, Tables, Unread};
pub use nodes::NodeActivity;
pub use pool::PoolLevel;
pub use read::{Refusal, is_failed_start, is_snapshot, read};
pub use record::{Horizon, HorizonKind, NameReason, Pass, StatementKind};
pub use request::{CatalogRequest, RequestError};
pub use runs::{RunSums, TaskRuns};
pub use schedule::{Group, LEAST_BURST, Minute, Miss, MissKind, Schedule, WEEK_MINUTES};
pub use scheduler::{Activity, Counts, Scheduler};
pub use script::{RunsTable, ScriptOptions, TablePrefix, one_query, script};
pub use throughput::Throughput;
pub use totals::SetTotals;

/// As `inputs.csv` has it.
pub const FORMAT_NAME: &str = "snapshot";
/// Raised when an older release would misread the script's output. New records and fields need no new version.
const FORMAT_VERSION: u32 = 1;
/// Raised when the script collects more, so that what an older one lacks is not taken for zero. The first had none.
const REVISION: u32 = 2;
/// A working scheduler starts a job within milliseconds, so a trigger that has been due for this long is late.
pub const LATE_MS: i64 = 2_000;
/// No time in milliseconds is this large, and every time in ticks is.
const LEAST_TICKS: i64 = 100_000_000_000_000_000;
/// Quartz's default `misfireThreshold`: a trigger that is later than this is overdue.
pub const OVERDUE_MS: i64 = 60_000;
/// Quartz.NET stores ticks: ten-thousandths of a millisecond since the year 1.
pub const TICKS_AT_EPOCH: i64 = 621_355_968_000_000_000;
/// Later than any clock, and early enough that sums of times in microseconds cannot overflow.
const LATEST_MS: i64 = 253_402_000_000_000;

/// A time as Quartz stores it, in milliseconds since 1970.
fn in_ms(stored: i64) -> i64 {
    if stored > LEAST_TICKS { (stored - TICKS_AT_EPOCH) / 10_000 } else { stored.max(0) }
}
