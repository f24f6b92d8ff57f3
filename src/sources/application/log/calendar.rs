//! Places the stamps of one sender in time, from what they and the file's name tell.

use std::ops::Range;
use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use regex::Regex;

use super::stamp::{Day, Stamp};
use super::stream::{Clock, Dating};
use crate::measures::{DAY_US, SECOND_US};
use crate::sources::application::pattern;

/// Threads write their lines slightly out of order, and summer time ends by an hour. A longer step back is midnight.
const MIDNIGHT_STEP_US: i64 = 2 * 3600 * SECOND_US;
/// No thread is this late with its line, so a longer step back in the repeated hour is the clock being set back.
pub const DISORDER_US: i64 = 60 * SECOND_US;
/// A log without any date starts on this day until other files date it. Nobody takes it for a real one.
const PROVISIONAL_DAY: Date = Date::constant(1970, 1, 1);

static DATE_IN_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)(20\d\d)[-_.]?(\d\d)[-_.]?(\d\d)"));

/// What is known of a file's times before it is read.
#[derive(Clone)]
pub struct Timing {
    /// The zone of `--timezone`.
    pub zone: Option<TimeZone>,
    /// The time between `--since` and `--until`.
    pub period: Range<i64>,
    pub named_day: Option<Date>,
    /// The file's time of modification, or else the present. No record is much newer.
    pub latest: Timestamp,
}

pub fn day_in_name(file_name: &str) -> Option<Date> {
    let found = DATE_IN_NAME.captures(file_name)?;
    Date::new(found[1].parse().ok()?, found[2].parse().ok()?, found[3].parse().ok()?).ok()
}

impl Timing {
    /// Whether the records between two stamps are needed to place them. Midnight, the end of summer time and the order of
    /// day and month can show in any record.
    pub fn needs_records_between(&self, first: Stamp, last: Stamp) -> bool {
        match (first.day, last.day) {
            (Day::Certain(_), _) if first.offset.is_some() => false,
            (Day::Certain(first_day), Day::Certain(last_day)) => self.zone.as_ref().is_some_and(|zone| {
                let midnight = |day: Date| Offset::UTC.to_timestamp(day.into()).ok();
                let start = first_day.yesterday().ok().and_then(midnight);
                let change = start.and_then(|start| zone.following(start).next());
                change.is_some_and(|change| zone.to_datetime(change.timestamp()).date() <= last_day)
            }),
            _ => true,
        }
    }
}

/// It must be given the stamps in the file's order.
#[derive(Clone)]
pub struct Calendar<'a> {
    pub timing: &'a Timing,
    /// How it reads two numbers before a year.
    pub is_day_first: bool,
    /// The stamps that give a date only in the other order.
    pub misfits: u64,
    /// The last offset that a stamp had. A thread dump in a log has the same local time, and does not say so.
    last_offset: Option<Offset>,
    /// The day of the last stamp.
    day: Date,
    last_us: Option<i64>,
    has_date: bool,
    has_stamp_without_zone: bool,
    /// How far the first stamps were from the day that a later one has shown, until `take_correction_us` is called.
    correction_us: i64,
}

fn offset_us(offset: Offset) -> i64 {
    i64::from(offset.seconds()) * SECOND_US
}

impl<'a> Calendar<'a> {
    pub fn new(timing: &'a Timing) -> Self {
        Self {
            timing,
            is_day_first: false,
            misfits: 0,
            last_offset: None,
            day: timing.named_day.unwrap_or(PROVISIONAL_DAY),
            last_us: None,
            has_date: timing.named_day.is_some(),
            has_stamp_without_zone: false,
            correction_us: 0,
        }
    }

    pub fn place(&mut self, stamp: Stamp) -> Option<i64> {
        let has_passed_midnight =
            |last_us| self.on_current_day(stamp).is_some_and(|at_us| last_us - at_us > MIDNIGHT_STEP_US);
        let date = self.date_of(stamp.day);
        if (date.is_none() || !self.has_date) && self.last_us.is_some_and(has_passed_midnight) {
            self.day = self.day.tomorrow().ok()?;
        }
        self.misfits += u64::from(date.is_none() && matches!(stamp.day, Day::YearLast { .. }));
        if let Some(date) = date {
            // A thread dump's date also dates the times before it.
            let provisional_us = self.on_current_day(stamp).filter(|_| !self.has_date && self.last_us.is_some());
            self.day = date;
            self.has_date = true;
            self.correction_us =
                self.on_current_day(stamp).zip(provisional_us).map_or(0, |(at_us, before_us)| at_us - before_us);
            self.last_us = self.last_us.map(|last_us| last_us + self.correction_us);
        }
        self.last_offset = stamp.offset.or(self.last_offset);
        self.has_stamp_without_zone |= self.last_offset.is_none();
        self.last_us = self.on_current_day(stamp);
        self.last_us
    }

    /// How far to move the times that were placed before the last stamp.
    pub fn take_correction_us(&mut self) -> i64 {
        std::mem::take(&mut self.correction_us)
    }

    fn date_of(&self, day: Day) -> Option<Date> {
        match day {
            Day::Unknown => None,
            Day::Certain(date) => Some(date),
            Day::YearLast { day_first, .. } if self.is_day_first => day_first,
            Day::YearLast { month_first, .. } => month_first,
            Day::WithoutYear { month, day } => {
                // The log's zone may be up to a day ahead of UTC.
                let latest = Offset::UTC.to_datetime(self.timing.latest).date().tomorrow().ok()?;
                let in_year = |year| Date::new(year, month, day).ok().filter(|date| *date <= latest);
                in_year(latest.year()).or_else(|| in_year(latest.year() - 1))
            }
        }
    }

    /// The zone of `--timezone`, once the day is known on which its rules are to be applied.
    fn zone_for(&self, stamp: Stamp) -> Option<&TimeZone> {
        self.timing.zone.as_ref().filter(|_| stamp.offset.is_none() && self.has_date)
    }

    fn on_current_day(&self, stamp: Stamp) -> Option<i64> {
        let wall = self.day.to_datetime(stamp.time);
        let Some(zone) = self.zone_for(stamp) else {
            return at_us(wall, stamp.offset.or(self.last_offset).unwrap_or(Offset::UTC));
        };
        match zone.to_ambiguous_timestamp(wall).offset() {
            AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Gap { before: offset, .. } => {
                at_us(wall, offset)
            }
            AmbiguousOffset::Fold { before, after } => {
                let is_in_order = |first_us: &i64| self.last_us.is_none_or(|last_us| last_us - first_us <= DISORDER_US);
                at_us(wall, before).filter(is_in_order).or_else(|| at_us(wall, after))
            }
        }
    }

    /// The first of the two times that the clock shows an hour, if the stamp that was just placed was put into it.
    pub fn repeated_hour(&self, stamp: Stamp) -> Option<Range<i64>> {
        let zone = self.zone_for(stamp)?;
        let AmbiguousOffset::Fold { before, after } =
            zone.to_ambiguous_timestamp(self.day.to_datetime(stamp.time)).offset()
        else {
            return None;
        };
        let last_us = self.last_us?;
        let end_us = zone.following(Timestamp::from_microsecond(last_us).ok()?).next()?.timestamp().as_microsecond();
        Some(end_us - (offset_us(before) - offset_us(after))..end_us).filter(|hour| hour.contains(&last_us))
    }

    pub fn has_date(&self) -> bool {
        self.has_date
    }

    /// A stream without a date has not been read in the zone of `--timezone` yet.
    pub fn clock(&self) -> Clock {
        Clock {
            dating: if self.has_date || self.last_us.is_none() { Dating::Stated } else { Dating::Missing },
            offset_us: self.last_offset.map(offset_us),
            has_assumed_zone: self.has_stamp_without_zone,
        }
    }

    /// How far the last stamp lies before the latest time that it can have. It is `None` for a stamp after that.
    pub fn age_us(&self) -> Option<i64> {
        Some(self.timing.latest.as_microsecond() + DAY_US - self.last_us?).filter(|&age_us| age_us >= 0)
    }
}

fn at_us(wall: DateTime, offset: Offset) -> Option<i64> {
    Some(offset.to_timestamp(wall).ok()?.as_microsecond())
}
