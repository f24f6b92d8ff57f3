//! Sums for each calendar day and database. The history stores them.

use std::collections::BTreeMap;
use std::ops::Range;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use crate::measures::{Merge, grow};
use crate::quartz::Operation;
use crate::sources::slow_log::digest::classes::class::Role;
use crate::sources::slow_log::digest::collections::names::NameId;
use crate::sources::slow_log::parse::{Event, Kind};

pub type Days = BTreeMap<(Date, NameId), DaySums>;

/// A statement counts on the day on which it ended.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct DaySums {
    pub statements: u64,
    pub time_us: u64,
    pub quartz_statements: u64,
    pub lock_wait_us: u64,
    pub polls: u64,
    pub poll_us: u64,
    /// The polls whose row counts are known.
    pub measured_polls: u64,
    pub poll_rows: u64,
}

impl DaySums {
    #[inline]
    fn add(&mut self, event: &Event, role: Role) {
        let calls = u64::from(matches!(event.kind, Kind::Statement | Kind::Summary));
        let time_us = if event.kind == Kind::Plan { 0 } else { event.duration_us };
        self.statements += calls;
        grow(&mut self.time_us, time_us);
        let Role::Quartz(_, operation) = role else { return };
        self.quartz_statements += calls;
        let wait_us = if operation == Operation::RowLock { time_us } else { event.lock_us.unwrap_or(0) };
        grow(&mut self.lock_wait_us, wait_us);
        if operation == Operation::AcquireTriggers && matches!(event.kind, Kind::Statement | Kind::Plan) {
            self.polls += calls;
            grow(&mut self.poll_us, time_us);
            // Some proxies and exports write 0 for a count that they lack.
            if let Some(rows) = event.rows_examined.filter(|&rows| rows >= event.rows_sent.unwrap_or(0)) {
                self.measured_polls += 1;
                grow(&mut self.poll_rows, rows);
            }
        }
    }
}

impl Merge for DaySums {
    fn merge(&mut self, other: &Self) {
        self.statements += other.statements;
        grow(&mut self.time_us, other.time_us);
        self.quartz_statements += other.quartz_statements;
        grow(&mut self.lock_wait_us, other.lock_wait_us);
        self.polls += other.polls;
        grow(&mut self.poll_us, other.poll_us);
        self.measured_polls += other.measured_polls;
        grow(&mut self.poll_rows, other.poll_rows);
    }
}

/// `None` for a time outside the calendar.
pub fn day_of(at_us: i64, zone: &TimeZone) -> Option<Date> {
    Some(Timestamp::from_microsecond(at_us).ok()?.to_zoned_datetime(zone.clone()).date())
}

/// One worker's sums. Neighbouring events nearly always share a day, so the calendar is seldom asked.
pub struct DayRecorder {
    zone: TimeZone,
    days: Days,
    open_day: Date,
    open_us: Range<i64>,
    open: foldhash::HashMap<NameId, DaySums>,
}

impl DayRecorder {
    pub fn new(zone: TimeZone) -> Self {
        Self { zone, days: Days::new(), open_day: Date::MIN, open_us: 0..0, open: Default::default() }
    }

    pub fn add(&mut self, at_us: i64, database: NameId, event: &Event, role: Role) {
        if self.open_us.contains(&at_us) || self.open_day_at(at_us).is_some() {
            self.open.entry(database).or_default().add(event, role);
        }
    }

    #[cold]
    fn open_day_at(&mut self, at_us: i64) -> Option<()> {
        self.close();
        let start =
            Timestamp::from_microsecond(at_us).ok()?.to_zoned_datetime(self.zone.clone()).start_of_day().ok()?;
        let end = start.tomorrow().and_then(|next| next.start_of_day()).ok()?;
        self.open_day = start.date();
        self.open_us = start.timestamp().as_microsecond()..end.timestamp().as_microsecond();
        Some(())
    }

    fn close(&mut self) {
        for (database, sums) in self.open.drain() {
            self.days.entry((self.open_day, database)).or_default().merge(&sums);
        }
    }

    pub fn finish(mut self) -> Days {
        self.close();
        self.days
    }
}
