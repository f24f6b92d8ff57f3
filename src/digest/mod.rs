//! Totals, histograms and timelines. Nothing here knows a log format.
//!
//! A `Tally` adds up whichever blocks its worker gets, and hands its sums to the file's `Ledger`, where they merge
//! exactly in any order. What depends on order (how polling went, who waited for whom, what was in flight together)
//! goes through the file's `Sequence` and `LoadWatch`.

mod admission;
mod bins;
mod class;
mod class_usage;
mod days;
mod events;
mod executions;
mod histogram;
mod identify;
mod ledger;
mod lock_history;
mod locks;
mod measures;
mod merged;
mod names;
mod poll_history;
mod polling;
mod pool;
mod prefetch;
mod reported_waits;
mod rows;
mod runs;
mod sequence;
mod sums;
mod tally;
mod timeline;
mod top;
mod usage;

pub use class::{Class, ClassId, SetId};
pub use class_usage::ClassUsage;
pub use days::{DAY_US, DaySums, day_of};
pub use events::{EventKind, EventSum};
pub use executions::{Execution, Listing};
pub use ledger::Ledger;
pub use lock_history::{Burst, Holder, HolderSource, LONG_WAIT_US, Unfinished, WAIT_GAP_US, Waits};
pub use measures::{Merge, Span, Timings};
pub use merged::Digest;
pub use names::NameId;
pub use poll_history::{CELL_US, EPISODE_GAP_US, Pace, PollHistory, STORM_GAP_US, Segment, runs_of};
pub use polling::{CLEARLY_SLOW_US, Costs, LEAST_SCAN_US, LOOKUP_MULTIPLE, Period};
pub use pool::PoolLevel;
pub use sequence::{Batch, LoadWatch, Sequence};
pub use sums::{Position, Sums};
pub use tally::{Settings, Tally, Totals};
pub use timeline::{Load, SECOND_US};
pub use top::Top;
pub use usage::{Activity, Work};
