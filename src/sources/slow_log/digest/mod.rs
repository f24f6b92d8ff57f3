//! Totals, histograms and timelines. Nothing here knows a log format.
//!
//! A `Tally` adds up whichever blocks its worker gets, and hands its sums to the file's `Ledger`, where they merge
//! exactly in any order. What depends on order (how polling went, who waited for whom, what was in flight together)
//! goes through the file's `Sequence` and its other steps in turn.

mod classes;
mod collections;
mod executions;
mod ledger;
mod load;
mod locks;
mod merged;
mod polls;
mod runs;
mod sequence;
mod specimens;
mod tally;

pub use classes::class::{Class, ClassId, SetId};
pub use classes::sums::{Percentiles, Position, Sums, reads_too_much};
pub use collections::names::NameId;
pub use collections::timeline::Load;
pub use collections::top::Top;
pub use executions::{Execution, Listing};
pub use ledger::Ledger;
pub use load::busiest::{BusiestWatch, notable_runs};
pub use load::class_usage::{CLASS_SHARDS, ClassRecorder, ClassUsage, calls_by_shard};
pub use load::days::{DaySums, day_of};
pub use load::events::{EventKind, EventSum};
pub use load::pool::{FULL_POOL_SHARE, PoolLevel, PoolWatch};
pub use load::usage::{Activity, Usage, Work};
pub use locks::history::{Burst, Holder, HolderSource, LONG_WAIT_US, LockHistory, Unfinished, WAIT_GAP_US, Waits};
pub use merged::Digest;
pub use polls::costs::{CLEARLY_SLOW_US, Costs, LEAST_SCAN_US, LOOKUP_MULTIPLE, Period};
pub use polls::history::{CELL_US, EPISODE_GAP_US, Pace, PollHistory, STORM_GAP_US, Segment, runs_of};
pub use sequence::{Batch, Sequence};
pub use specimens::Specimen;
pub use tally::{Settings, Tally, Totals};
