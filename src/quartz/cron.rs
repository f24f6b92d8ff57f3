//! Quartz's cron expressions, and the times at which they fire.
//!
//! The cron crates follow Unix cron at a change of summer time. Quartz differs at both: it never fires at a time that
//! the clocks jump over, and in the hour that comes twice it fires only in the second pass.

use std::ops::Range;

use jiff::civil::{Date, DateTime, Weekday};
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

const SECOND_MS: i64 = 1_000;
pub const MINUTE_MS: i64 = 60 * SECOND_MS;
const HOUR_MS: i64 = 60 * MINUTE_MS;

const MONTHS: [&str; 12] = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"];
const WEEKDAYS: [&str; 7] = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];
/// Past this, `L-n` and `nW` can name a day that a month lacks, and what Quartz does then differs between its releases.
const SHORTEST_MONTH_DAYS: i16 = 28;

#[derive(Debug)]
pub struct Cron {
    /// Each list is sorted.
    seconds: Vec<i16>,
    minutes: Vec<i16>,
    hours: Vec<i16>,
    days: Days,
    months: Vec<i16>,
    /// `None` for every year.
    years: Option<Vec<i16>>,
    zone: TimeZone,
}

/// How often a schedule fires in a period.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Times {
    pub count: u64,
    pub first_ms: i64,
    pub last_ms: i64,
}

impl Times {
    fn followed_by(self, later: Self) -> Self {
        Self { count: self.count + later.count, first_ms: self.first_ms, last_ms: later.last_ms }
    }
}

/// Weekdays count from 1 for Sunday.
#[derive(Debug)]
enum Days {
    OfMonth(Vec<i16>),
    /// `15W`
    WeekdayNearest(i16),
    /// `L`, `L-3` and `LW`
    BeforeLast {
        days: i16,
        is_nearest_weekday: bool,
    },
    OfWeek(Vec<i16>),
    /// `6L`
    LastWeekday(i16),
    /// `6#3`
    NthWeekday {
        weekday: i16,
        week: i16,
    },
}

/// The values that one field of an expression can have.
struct Field {
    least: i16,
    most: i16,
    names: &'static [&'static str],
}

impl Field {
    const SIXTY: Self = Self { least: 0, most: 59, names: &[] };
    const HOUR: Self = Self { least: 0, most: 23, names: &[] };
    const DAY: Self = Self { least: 1, most: 31, names: &[] };
    const MONTH: Self = Self { least: 1, most: 12, names: &MONTHS };
    const WEEKDAY: Self = Self { least: 1, most: 7, names: &WEEKDAYS };
    const YEAR: Self = Self { least: 1970, most: 2199, names: &[] };

    fn value(&self, text: &str) -> Option<i16> {
        let named = (self.least..).zip(self.names).find(|(_, name)| **name == text).map(|(value, _)| value);
        named.or_else(|| text.parse().ok()).filter(|value| (self.least..=self.most).contains(value))
    }

    fn list(&self, text: &str) -> Option<Vec<i16>> {
        let mut values = text.split(',').map(|item| self.item(item)).collect::<Option<Vec<_>>>()?.concat();
        values.sort_unstable();
        values.dedup();
        Some(values)
    }

    /// A value or a range, with or without a step. A range such as `22-2` wraps around.
    fn item(&self, text: &str) -> Option<Vec<i16>> {
        let (range, step) = match text.split_once('/') {
            // Some releases of Quartz ignore a step after a name.
            Some((range, _)) if range.contains(char::is_alphabetic) => return None,
            Some((range, step)) => (range, Some(step.parse::<usize>().ok()?)),
            None => (text, None),
        };
        let (first, last) = match range.split_once('-') {
            None if range == "*" || (range.is_empty() && step.is_some()) => (self.least, self.most),
            _ if step == Some(0) => return Some(vec![self.value(range.split('-').next()?)?]),
            None if step.is_some() => (self.value(range)?, self.most),
            None => (self.value(range)?, self.value(range)?),
            Some((first, last)) => (self.value(first)?, self.value(last)?),
        };
        let size = self.most - self.least + 1;
        let unwrapped = (first..=if last < first { last + size } else { last }).step_by(step.unwrap_or(1).max(1));
        Some(unwrapped.map(|value| (value - self.least) % size + self.least).collect())
    }
}

impl Days {
    fn of_month(text: &str) -> Option<Self> {
        let bare = text.trim_end_matches('W');
        let is_nearest_weekday = bare != text;
        Some(match bare.strip_prefix('L') {
            Some("") => Self::BeforeLast { days: 0, is_nearest_weekday },
            Some(offset) => {
                let days = Field::DAY.value(offset.strip_prefix('-')?).filter(|&days| days < SHORTEST_MONTH_DAYS)?;
                Self::BeforeLast { days, is_nearest_weekday }
            }
            None if is_nearest_weekday => {
                Self::WeekdayNearest(Field::DAY.value(bare).filter(|&day| day <= SHORTEST_MONTH_DAYS)?)
            }
            None => Self::OfMonth(Field::DAY.list(text)?),
        })
    }

    fn of_week(text: &str) -> Option<Self> {
        Some(match (text.split_once('#'), text.strip_suffix('L')) {
            (Some((weekday, week)), _) => {
                Self::NthWeekday { weekday: Field::WEEKDAY.value(weekday)?, week: week.parse().ok()? }
            }
            (_, Some("")) => Self::OfWeek(vec![Field::WEEKDAY.most]),
            (_, Some(weekday)) => Self::LastWeekday(Field::WEEKDAY.value(weekday)?),
            _ => Self::OfWeek(Field::WEEKDAY.list(text)?),
        })
    }

    fn include(&self, date: Date) -> bool {
        let (day, last) = (i16::from(date.day()), i16::from(date.days_in_month()));
        let own_weekday = i16::from(date.weekday().to_sunday_one_offset());
        match *self {
            Self::OfMonth(ref days) => days.contains(&day),
            Self::WeekdayNearest(target) => day == nearest_weekday(date, target),
            Self::BeforeLast { days, is_nearest_weekday: true } => day == nearest_weekday(date, last - days),
            Self::BeforeLast { days, .. } => day == last - days,
            Self::OfWeek(ref weekdays) => weekdays.contains(&own_weekday),
            Self::LastWeekday(weekday) => own_weekday == weekday && day + 7 > last,
            Self::NthWeekday { weekday, week } => own_weekday == weekday && (day + 6) / 7 == week,
        }
    }
}

/// The day from Monday to Friday that is nearest to the day `target` of the date's month, and in that month.
fn nearest_weekday(date: Date, target: i16) -> i16 {
    match date.weekday().wrapping_add(target - i16::from(date.day())) {
        Weekday::Saturday if target == 1 => target + 2,
        Weekday::Saturday => target - 1,
        Weekday::Sunday if target == i16::from(date.days_in_month()) => target - 2,
        Weekday::Sunday => target + 1,
        _ => target,
    }
}

/// A zone as Java names it: `Asia/Shanghai`, or an offset such as `GMT+08:00`.
fn zone_named(name: &str) -> Option<TimeZone> {
    let Some(offset) = name.strip_prefix("GMT").filter(|rest| rest.starts_with(['+', '-'])) else {
        return TimeZone::get(name).ok();
    };
    let (hours, minutes) = offset[1..].split_once(':').unwrap_or((&offset[1..], "0"));
    let seconds = (i32::from(hours.parse::<u8>().ok()?) * 60 + i32::from(minutes.parse::<u8>().ok()?)) * 60;
    Offset::from_seconds(if offset.starts_with('-') { -seconds } else { seconds }).ok().map(TimeZone::fixed)
}

impl Cron {
    /// `None` for an expression or a zone whose times are not certain.
    pub fn parse(expression: &str, zone: &str) -> Option<Self> {
        let expression = expression.to_ascii_uppercase();
        let fields: Vec<&str> = expression.split_whitespace().collect();
        let (&[seconds, minutes, hours, day, months, weekday], years) = fields.split_first_chunk()?;
        Some(Self {
            seconds: Field::SIXTY.list(seconds)?,
            minutes: Field::SIXTY.list(minutes)?,
            hours: Field::HOUR.list(hours)?,
            days: match (day, weekday) {
                (day, "?") => Days::of_month(day)?,
                ("?", weekday) => Days::of_week(weekday)?,
                _ => return None,
            },
            months: Field::MONTH.list(months)?,
            years: match years.first() {
                None | Some(&"*") => None,
                Some(years) => Some(Field::YEAR.list(years)?),
            },
            zone: zone_named(zone)?,
        })
    }

    pub fn firings_per_minute(&self) -> u64 {
        self.seconds.len() as u64
    }

    fn local(&self, at_ms: i64) -> Option<DateTime> {
        Some(self.zone.to_datetime(Timestamp::from_millisecond(at_ms).ok()?))
    }

    fn instant_ms(&self, local: DateTime) -> Option<i64> {
        let time = self.zone.to_ambiguous_timestamp(local);
        let exists = !matches!(time.offset(), AmbiguousOffset::Gap { .. });
        time.later().ok().filter(|_| exists).map(Timestamp::as_millisecond)
    }

    fn fires_on(&self, date: Date) -> bool {
        self.months.contains(&date.month().into())
            && self.years.as_ref().is_none_or(|years| years.contains(&date.year()))
            && self.days.include(date)
    }

    /// The days of the period on which it fires.
    fn dates(&self, period_ms: &Range<i64>) -> impl Iterator<Item = Date> + use<'_> {
        let [first, last] = [period_ms.start, period_ms.end].map(|at_ms| self.local(at_ms).map(DateTime::date));
        let dates = std::iter::successors(first, |date| date.tomorrow().ok());
        dates.take_while(move |&date| Some(date) <= last).filter(|&date| self.fires_on(date))
    }

    /// From the first pass of a repeated hour, Quartz goes on at the same time of the second.
    fn start_ms(&self, period_ms: &Range<i64>) -> i64 {
        self.local(period_ms.start).and_then(|local| self.instant_ms(local)).unwrap_or(period_ms.start)
    }

    /// The start of each minute in which it fires, for the minutes that overlap the period.
    pub fn minutes(&self, period_ms: Range<i64>) -> impl Iterator<Item = i64> {
        let first = self.local(period_ms.start);
        let hours = self.dates(&period_ms).flat_map(|date| self.hours.iter().map(move |&hour| (date, hour as i8)));
        hours
            .filter(move |&hour| Some(hour) >= first.map(|first| (first.date(), first.hour())))
            .flat_map(|(date, hour)| self.minutes.iter().map(move |&minute| date.at(hour, minute as i8, 0, 0)))
            .filter_map(|local| self.instant_ms(local))
            .skip_while(move |&minute_ms| minute_ms + MINUTE_MS <= period_ms.start)
            .take_while(move |&minute_ms| minute_ms < period_ms.end)
    }

    pub fn times(&self, period_ms: Range<i64>) -> impl Iterator<Item = i64> {
        let start_ms = self.start_ms(&period_ms);
        self.minutes(start_ms..period_ms.end)
            .flat_map(|minute_ms| self.seconds.iter().map(move |&second| minute_ms + i64::from(second) * SECOND_MS))
            .filter(move |at_ms| (start_ms..period_ms.end).contains(at_ms))
    }

    /// Counts what `times` gives, in about one step for each day.
    pub fn count(&self, period_ms: Range<i64>) -> Option<Times> {
        let period_ms = self.start_ms(&period_ms)..period_ms.end;
        let fields = [(&self.hours[..], HOUR_MS), (&self.minutes[..], MINUTE_MS), (&self.seconds[..], SECOND_MS)];
        let days = self.dates(&period_ms).filter_map(|date| self.count_from(date.into(), &fields, &period_ms));
        days.reduce(Times::followed_by)
    }

    /// Counts the times of the day, hour or minute that begins at `start`. `fields` are the smaller units' values and lengths.
    /// The unit is taken apart only if it holds an end of the period or a change of the clocks.
    fn count_from(&self, start: DateTime, fields: &[(&[i16], i64)], period_ms: &Range<i64>) -> Option<Times> {
        let after = |offset_ms: i64| start.saturating_add(SignedDuration::from_millis(offset_ms));
        let offset_ms = |pick: fn(&[i16]) -> Option<&i16>| {
            fields.iter().map(|&(values, unit_ms)| Some(i64::from(*pick(values)?) * unit_ms)).sum::<Option<i64>>()
        };
        let first_offset_ms = offset_ms(<[i16]>::first)?;
        let last_offset_ms = offset_ms(<[i16]>::last)?;
        match [first_offset_ms, last_offset_ms].map(|offset_ms| self.instant_ms(after(offset_ms))) {
            [Some(first_ms), Some(last_ms)] if last_ms < period_ms.start || first_ms >= period_ms.end => None,
            [Some(first_ms), Some(last_ms)]
                if period_ms.contains(&first_ms)
                    && period_ms.contains(&last_ms)
                    && last_ms - first_ms == last_offset_ms - first_offset_ms =>
            {
                Some(Times { count: fields.iter().map(|(values, _)| values.len() as u64).product(), first_ms, last_ms })
            }
            // The clocks jump over all of it.
            [None, None] => None,
            _ => {
                let (&(values, unit_ms), smaller) = fields.split_first()?;
                let starts = values.iter().map(|&value| after(i64::from(value) * unit_ms));
                starts.filter_map(|start| self.count_from(start, smaller, period_ms)).reduce(Times::followed_by)
            }
        }
    }

    pub fn fires_at(&self, at_ms: i64) -> bool {
        self.times(at_ms..at_ms + 1).next().is_some()
    }

    /// Its last time before `at_ms`, within a year.
    pub fn time_before(&self, at_ms: i64) -> Option<i64> {
        let lengths_min = [1, 60, 24 * 60, 31 * 24 * 60, 366 * 24 * 60];
        lengths_min.into_iter().find_map(|length_min| self.times(at_ms - length_min * MINUTE_MS..at_ms).last())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first three times from the start of 2026.
    fn first_times(expression: &str, zone: &str) -> Vec<String> {
        let start_ms = "2026-01-01T00:00Z".parse::<Timestamp>().unwrap().as_millisecond();
        let cron = Cron::parse(expression, zone).unwrap();
        let times = cron.times(start_ms..start_ms + 1000 * 24 * 60 * MINUTE_MS).take(3);
        times.map(|at_ms| Timestamp::from_millisecond(at_ms).unwrap().strftime("%y-%m-%d %H:%M").to_string()).collect()
    }

    #[test]
    fn the_special_days_are_those_of_quartz() {
        for (expression, expected) in [
            ("0 0 23-1/2 * * ?", ["26-01-01 01:00", "26-01-01 23:00", "26-01-02 01:00"]),
            ("0 0 0 L-2 * ?", ["26-01-29 00:00", "26-02-26 00:00", "26-03-29 00:00"]),
            ("0 0 0 LW * ?", ["26-01-30 00:00", "26-02-27 00:00", "26-03-31 00:00"]),
            ("0 0 0 1W jul-sep ?", ["26-07-01 00:00", "26-08-03 00:00", "26-09-01 00:00"]),
            ("0 0 0 ? * 6L", ["26-01-30 00:00", "26-02-27 00:00", "26-03-27 00:00"]),
            ("0 0 0 ? * MON#5 2027", ["27-03-29 00:00", "27-05-31 00:00", "27-08-30 00:00"]),
        ] {
            assert_eq!(first_times(expression, "UTC"), expected, "{expression}");
        }
    }

    #[test]
    fn a_time_that_summer_time_skips_is_lost_and_a_repeated_one_fires_in_the_second_pass() {
        assert_eq!(first_times("0 30 2 28-30 3 ?", "Europe/Berlin")[..2], ["26-03-28 01:30", "26-03-30 00:30"]);
        assert_eq!(first_times("0 30 2 25,26 10 ?", "Europe/Berlin")[..2], ["26-10-25 01:30", "26-10-26 01:30"]);
        assert_eq!(first_times("0 0 9 * * ?", "GMT+08:00")[0], "26-01-01 01:00");
    }

    #[test]
    fn counting_agrees_with_listing_also_where_the_clocks_change() {
        let at_ms = |time: &str| time.parse::<Timestamp>().unwrap().as_millisecond();
        for (start, end) in [
            ("2026-03-27T11:07:31.5Z", "2026-03-30T08:15:20Z"),
            ("2026-10-23T22:00:00Z", "2026-10-25T01:30:00Z"),
            ("2026-10-25T00:20:00Z", "2026-10-27T00:00:01Z"),
            ("2026-10-02T00:00:00Z", "2026-10-05T00:00:00Z"),
            ("2026-05-01T10:00:01Z", "2026-05-01T10:00:02Z"),
        ] {
            for zone in ["UTC", "Europe/Berlin", "Australia/Lord_Howe"] {
                for expression in ["0/20 * * * * ?", "0 30 2 * * ?", "5,50 0/7 1-3,23 ? * SUN,FRI"] {
                    let cron = Cron::parse(expression, zone).unwrap();
                    let listed = cron.times(at_ms(start)..at_ms(end));
                    let listed = listed.map(|at_ms| Times { count: 1, first_ms: at_ms, last_ms: at_ms });
                    let counted = cron.count(at_ms(start)..at_ms(end));
                    assert_eq!(counted, listed.reduce(Times::followed_by), "{expression} in {zone} from {start}");
                }
            }
        }
        let decade_ms = at_ms("2016-01-01T00:00Z")..at_ms("2026-01-01T00:00Z");
        assert_eq!(Cron::parse("* * * * * ?", "UTC").unwrap().count(decade_ms).unwrap().count, 3653 * 86_400);
    }

    #[test]
    fn what_is_not_certain_is_refused() {
        let expressions =
            ["0 0 0 * *", "0 0 0 * * *", "0 0 0 31W * ?", "0 0 0 1 JAN/2 ?", "0 60 0 * * ?", "0 H 0 * * ?"];
        assert!(expressions.iter().all(|expression| Cron::parse(expression, "UTC").is_none()));
        assert!(Cron::parse("0 0 0 * * ?", "China Standard Time").is_none());
    }
}
