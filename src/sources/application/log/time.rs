//! Times as logging libraries write them, which may lack a date or a zone.

use std::ops::Range;
use std::sync::LazyLock;

use jiff::civil::{Date, Time};
use jiff::tz::{Offset, TimeZone};
use regex::Regex;

use crate::measures::{DAY_US, SECOND_US};
use crate::sources::application::pattern;

/// Threads write their lines slightly out of order, and summer time ends by an hour. A longer step back is midnight.
const MIDNIGHT_STEP_US: i64 = 2 * 3600 * SECOND_US;
const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

static STAMP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x-u) (?: (?<year>20\d\d) [-/.]? (?<month>\d\d) [-/.]? (?<day>\d\d) [T\x20_]
                   | (?<day_first>\d\d) [-\x20] (?<month_name>[A-Z][a-z]{2}) [-\x20] (?<year_last>20\d\d) \x20 | \b )
          (?<hour>\d\d) : (?<minute>\d\d) : (?<second>\d\d) (?: [.,:] (?<fraction>\d{1,9}) )?
          (?: \x20? (?: (?<utc>Z|UTC) \b | (?<sign>[+-]) (?<hours>[01]\d) :? (?<minutes>[034][05])? \b ) )?",
    )
});
static DATE_IN_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)(20\d\d)[-_.]?(\d\d)[-_.]?(\d\d)"));

#[derive(Clone, Copy, Debug)]
pub struct Stamp {
    date: Option<Date>,
    time: Time,
    offset: Option<Offset>,
}

impl Stamp {
    pub fn find(text: &str) -> Option<Self> {
        let found = STAMP.captures(text)?;
        let text = |name| found.name(name).map(|own| own.as_str());
        let small = |name| text(name)?.parse::<i8>().ok();
        let named_month = || Some(MONTHS.iter().position(|&month| Some(month) == text("month_name"))? as i8 + 1);
        let date = text("year").or(text("year_last")).and_then(|year| {
            Date::new(year.parse().ok()?, small("month").or_else(named_month)?, small("day").or(small("day_first"))?)
                .ok()
        });
        let nanoseconds = format!("{:0<9}", text("fraction").unwrap_or_default()).parse().ok()?;
        let time = Time::new(small("hour")?, small("minute")?, small("second")?, nanoseconds).ok()?;
        let offset = small("hours").and_then(|hours| {
            let seconds = i32::from(hours) * 3600 + i32::from(small("minutes").unwrap_or(0)) * 60;
            Offset::from_seconds(if text("sign") == Some("-") { -seconds } else { seconds }).ok()
        });
        Some(Self { date, time, offset: offset.or(text("utc").map(|_| Offset::UTC)) })
    }

    pub fn of_epoch_ms(epoch_ms: i64) -> Option<Self> {
        let wall = Offset::UTC.to_datetime(jiff::Timestamp::from_millisecond(epoch_ms).ok()?);
        (2000..2100).contains(&wall.year()).then_some(Self {
            date: Some(wall.date()),
            time: wall.time(),
            offset: Some(Offset::UTC),
        })
    }

    /// The one of two stamps of a line that leaves less to assume.
    pub fn fuller(own: Option<Self>, collectors: Option<Self>) -> Option<Self> {
        own.filter(|own| own.date.is_some() && own.offset.is_some()).or(collectors).or(own)
    }
}

/// Places the stamps of one file in time. It must be given them in the file's order.
pub struct Calendar {
    /// `--timezone`.
    zone: Option<TimeZone>,
    /// That of the last stamp that had one. A thread dump in a log has the same local time, and does not say so.
    pub(super) last_offset: Option<Offset>,
    now_us: i64,
    /// `--since` and `--until`.
    pub period: Range<i64>,
    /// The day of the last stamp.
    day: Date,
    last_us: Option<i64>,
    /// Neither a stamp nor the file's name has given a date.
    has_no_date: bool,
    pub assumed_zone: bool,
}

impl Calendar {
    pub fn new(zone: Option<TimeZone>, now: jiff::Timestamp, period: Range<i64>, file_name: &str) -> Self {
        let named = DATE_IN_NAME
            .captures(file_name)
            .and_then(|found| Date::new(found[1].parse().ok()?, found[2].parse().ok()?, found[3].parse().ok()?).ok());
        Self {
            day: named.unwrap_or_else(|| zone.as_ref().unwrap_or(&TimeZone::UTC).to_datetime(now).date()),
            zone,
            last_offset: None,
            now_us: now.as_microsecond(),
            period,
            last_us: None,
            has_no_date: named.is_none(),
            assumed_zone: false,
        }
    }

    pub(super) fn place(&mut self, stamp: Stamp) -> Option<i64> {
        if let Some(date) = stamp.date {
            self.day = date;
            // One date, such as a thread dump's, does not date the times before it.
            self.has_no_date &= self.last_us.is_some();
        } else if self.last_us.zip(self.on_current_day(stamp)).is_some_and(|(last, at)| last - at > MIDNIGHT_STEP_US) {
            self.day = self.day.tomorrow().ok()?;
        }
        self.last_offset = stamp.offset.or(self.last_offset);
        self.assumed_zone |= self.last_offset.is_none();
        self.last_us = self.on_current_day(stamp);
        self.last_us
    }

    fn on_current_day(&self, stamp: Stamp) -> Option<i64> {
        let wall = self.day.to_datetime(stamp.time);
        let time = match (stamp.offset, &self.zone) {
            (None, Some(zone)) => zone.to_timestamp(wall),
            (offset, _) => offset.or(self.last_offset).unwrap_or(Offset::UTC).to_timestamp(wall),
        };
        Some(time.ok()?.as_microsecond())
    }

    /// Whether the times were read as UTC for want of anything better.
    pub(super) fn assumed_utc(&self) -> bool {
        self.assumed_zone && self.zone.is_none()
    }

    pub fn assumed_date(&self) -> bool {
        self.has_no_date && self.last_us.is_some()
    }

    /// A log without dates is taken to end in the last 24 hours, which is known only once it has been read.
    pub(super) fn correction_us(&self) -> i64 {
        let last_us = self.last_us.filter(|_| self.has_no_date);
        last_us.map_or(0, |last_us| (self.now_us - last_us).div_euclid(DAY_US).min(0) * DAY_US)
    }
}
