//! Telling a scan from its time alone, where the log has no row counts.

use crate::measures::Timings;
use crate::sources::slow_log::digest::{CLEARLY_SLOW_US, LEAST_SCAN_US, LOOKUP_MULTIPLE};

/// Timing is noisy, so it takes several executions to show anything.
pub const LEAST_TIMED_CALLS: u64 = 5;
/// Fewer scans than this, among polls that do not scan, are a passing choice of the planner.
pub const LEAST_SCANS: u64 = 3;
/// No indexed statement takes this long as a rule. At this cost for a poll, a node fires at most ten batches a second.
pub const CRAWLING_US: u64 = 100_000;
/// A scan of a thousand triggers takes about this long, so nothing quicker has read many rows.
const QUICKEST_SCAN_US: u64 = 200;
/// An indexed search that sorts a few rows stays within this many key lookups.
const INDEXED_MULTIPLE: u64 = 10;

/// Quartz makes several lookups for each poll. Where the log has far fewer, its threshold hides all but the outliers.
pub fn are_representative(lookups: &Timings, calls: u64) -> bool {
    lookups.calls >= LEAST_TIMED_CALLS.max(calls / 2)
}

pub fn suggests_scan(calls: u64, typical_us: u64, lookups: &Timings) -> bool {
    let least_us = if are_representative(lookups, calls) {
        LEAST_SCAN_US.max(lookups.typical_us().saturating_mul(LOOKUP_MULTIPLE))
    } else {
        CLEARLY_SLOW_US
    };
    calls >= LEAST_TIMED_CALLS && typical_us >= least_us
}

/// Between this and `suggests_scan` lie the scans of small tables, of which time tells nothing.
pub fn rules_out_scan(calls: u64, typical_us: u64, lookups: &Timings) -> bool {
    // A slow server makes lookups slow too.
    let keeps_up =
        are_representative(lookups, calls) && typical_us <= lookups.typical_us().saturating_mul(INDEXED_MULTIPLE);
    calls >= LEAST_TIMED_CALLS && (typical_us < QUICKEST_SCAN_US || keeps_up)
}
