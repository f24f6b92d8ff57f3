//! Whether `start_time` in `mysql.slow_log` is a statement's start or its end.
//!
//! MySQL writes the end there, and so did MariaDB before its releases of February 2024. An export names no version.
//! But a session runs one statement at a time, so the wrong meaning can make its statements overlap.

use crate::measures::SECOND_US;
use crate::sources::slow_log::parse::event::Stamp;

/// The time and the duration are read from different clocks, a moment apart.
const CLOCK_TOLERANCE_US: i64 = 1000;

pub struct Execution {
    pub session: u64,
    pub time: Stamp,
    pub duration_us: i64,
}

/// `None` where both meanings fit the executions, or neither does.
pub fn is_start(mut executions: Vec<Execution>) -> Option<bool> {
    executions.sort_by_key(|execution| (execution.session, execution.time.us));
    let mut fits_start = true;
    let mut fits_end = true;
    for pair in executions.chunk_by(|one, other| one.session == other.session).flat_map(|session| session.windows(2)) {
        let tolerance_us = if pair[0].time.whole_second { SECOND_US } else { CLOCK_TOLERANCE_US };
        let room_us = pair[1].time.us - pair[0].time.us + tolerance_us;
        fits_start &= pair[0].duration_us <= room_us;
        fits_end &= pair[1].duration_us <= room_us;
    }
    (fits_start != fits_end).then_some(fits_start)
}
