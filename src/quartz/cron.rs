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
const DAY_MS: i64 = 24 * HOUR_MS;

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

/// Some of the minutes of one hour.
#[derive(Clone, Copy)]
pub struct Stretch {
    pub start_ms: i64,
    /// Bit `n` stands for the minute that starts `n` minutes after `start_ms`.
    pub minutes: u64,
}

/// The positions of the bits that are set, from the lowest.
pub fn set_bits(bits: u64) -> impl Iterator<Item = usize> {
    let rests = std::iter::successors(Some(bits), |rest| Some(rest & rest.wrapping_sub(1)));
    rests.take_while(|&rest| rest != 0).map(|rest| rest.trailing_zeros() as usize)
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

    /// The day of the date's month that stands before `W`.
    fn named_before_nearest_weekday(&self, date: Date) -> Option<i16> {
        match *self {
            Self::WeekdayNearest(day) => Some(day),
            Self::BeforeLast { days, is_nearest_weekday: true } => Some(i16::from(date.days_in_month()) - days),
            _ => None,
        }
    }

    fn include(&self, date: Date) -> bool {
        let day = i16::from(date.day());
        let last = i16::from(date.days_in_month());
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

/// Counts the times of the day, hour or minute that begins `start_ms` into a day by the local clock, whose times
/// `instant_ms` turns into instants. `fields` are the smaller units' values and lengths. The unit is taken apart only
/// if it holds an end of the period or a change of the clocks.
fn count_from(
    start_ms: i64,
    fields: &[(&[i16], i64)],
    period_ms: &Range<i64>,
    instant_ms: &impl Fn(i64) -> Option<i64>,
) -> Option<Times> {
    let offset_ms = |pick: fn(&[i16]) -> Option<&i16>| {
        fields.iter().map(|&(values, unit_ms)| Some(i64::from(*pick(values)?) * unit_ms)).sum::<Option<i64>>()
    };
    let first_offset_ms = offset_ms(<[i16]>::first)?;
    let last_offset_ms = offset_ms(<[i16]>::last)?;
    match [first_offset_ms, last_offset_ms].map(|offset_ms| instant_ms(start_ms + offset_ms)) {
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
            let starts = values.iter().map(|&value| start_ms + i64::from(value) * unit_ms);
            starts
                .filter_map(|start_ms| count_from(start_ms, smaller, period_ms, instant_ms))
                .reduce(Times::followed_by)
        }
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

    /// The instant of `start`, unless the clocks change in the `length_ms` from then on.
    fn steady_from_ms(&self, start: DateTime, length_ms: i64) -> Option<i64> {
        let last = start.saturating_add(SignedDuration::from_millis(length_ms - MINUTE_MS));
        let start_ms = self.instant_ms(start)?;
        (self.instant_ms(last)? - start_ms == length_ms - MINUTE_MS).then_some(start_ms)
    }

    /// The minutes in which it fires on the days of the period, in order. The zone is asked about each day, and about
    /// its hours and minutes only where the clocks change.
    pub fn stretches(&self, period_ms: &Range<i64>) -> impl Iterator<Item = Stretch> + use<'_> {
        let minutes = self.minutes.iter().fold(0, |bits, minute| bits | 1 << minute);
        self.dates(period_ms).flat_map(move |date| {
            let day_ms = self.steady_from_ms(date.into(), DAY_MS);
            self.hours.iter().flat_map(move |&hour| {
                let at = move |minute: i16| date.at(hour as i8, minute as i8, 0, 0);
                let in_steady_day = day_ms.map(|day_ms| day_ms + i64::from(hour) * HOUR_MS);
                let hour_ms = in_steady_day.or_else(|| self.steady_from_ms(at(0), HOUR_MS));
                let singly = if hour_ms.is_some() { &[] } else { &self.minutes[..] };
                let singly = singly.iter().filter_map(move |&minute| self.instant_ms(at(minute)));
                let whole = hour_ms.map(|start_ms| Stretch { start_ms, minutes });
                whole.into_iter().chain(singly.map(|start_ms| Stretch { start_ms, minutes: 1 }))
            })
        })
    }

    /// The start of each minute in which it fires, for the minutes that overlap the period.
    pub fn minutes(&self, period_ms: Range<i64>) -> impl Iterator<Item = i64> {
        self.stretches(&period_ms)
            .skip_while(move |stretch| stretch.start_ms + HOUR_MS <= period_ms.start)
            .flat_map(|Stretch { start_ms, minutes }| {
                set_bits(minutes).map(move |bit| start_ms + bit as i64 * MINUTE_MS)
            })
            .skip_while(move |&minute_ms| minute_ms + MINUTE_MS <= period_ms.start)
            .take_while(move |&minute_ms| minute_ms < period_ms.end)
    }

    pub fn times(&self, period_ms: Range<i64>) -> impl Iterator<Item = i64> {
        let start_ms = self.start_ms(&period_ms);
        self.minutes(start_ms..period_ms.end)
            .flat_map(|minute_ms| self.seconds.iter().map(move |&second| minute_ms + i64::from(second) * SECOND_MS))
            .filter(move |at_ms| (start_ms..period_ms.end).contains(at_ms))
    }

    /// Counts the times that every release of Quartz gives, when it goes from the period's start to one after the other.
    /// That takes about one step for each day.
    ///
    /// Quartz 2.5 differs from 2.3 for `W`. It passes over the rest of a month once the day that the expression names is
    /// over, so a later weekday gets only one run. And it keeps the time of day when it goes on to that day within a month.
    pub fn count_in_every_release(&self, period_ms: Range<i64>) -> Option<Times> {
        let period_ms = self.start_ms(&period_ms)..period_ms.end;
        let start = self.local(period_ms.start)?;
        let on_date = |date: Date| {
            let Some(named_day) = self.days.named_before_nearest_weekday(date) else {
                return self.count_on(date, &period_ms);
            };
            let is_same_month = date.first_of_month() == start.date().first_of_month();
            let kept_ms = self.instant_ms(date.to_datetime(start.time())).filter(|_| is_same_month);
            let from_kept_time = kept_ms.and_then(|kept_ms| self.count_on(date, &(kept_ms..i64::MAX)));
            let from_ms = from_kept_time.map_or(period_ms.start, |times| times.first_ms);
            let times = self.count_on(date, &(from_ms..period_ms.end))?;
            match i16::from(date.day()) > named_day {
                true if is_same_month && i16::from(start.day()) >= named_day => None,
                true => Some(Times { count: 1, last_ms: times.first_ms, ..times }),
                false => Some(times),
            }
        };
        self.dates(&period_ms).filter_map(on_date).reduce(Times::followed_by)
    }

    fn count_on(&self, date: Date, period_ms: &Range<i64>) -> Option<Times> {
        let fields = [(&self.hours[..], HOUR_MS), (&self.minutes[..], MINUTE_MS), (&self.seconds[..], SECOND_MS)];
        match self.steady_from_ms(date.into(), DAY_MS) {
            Some(day_ms) => count_from(0, &fields, period_ms, &|offset_ms| Some(day_ms + offset_ms)),
            None => count_from(0, &fields, period_ms, &|offset_ms| {
                self.instant_ms(DateTime::from(date).saturating_add(SignedDuration::from_millis(offset_ms)))
            }),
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
                    let counted = cron.count_in_every_release(at_ms(start)..at_ms(end));
                    assert_eq!(counted, listed.reduce(Times::followed_by), "{expression} in {zone} from {start}");
                }
            }
        }
        let decade_ms = at_ms("2016-01-01T00:00Z")..at_ms("2026-01-01T00:00Z");
        assert_eq!(
            Cron::parse("* * * * * ?", "UTC").unwrap().count_in_every_release(decade_ms).unwrap().count,
            3653 * 86_400
        );
    }

    #[test]
    fn the_runs_that_quartz_2_5_drops_are_not_due_in_every_release() {
        let at_ms = |time: &str| format!("2026-{time}Z").parse::<Timestamp>().unwrap().as_millisecond();
        // The 15th is a Thursday in January, a Sunday in February and a Saturday in August.
        for (start, end, count) in [
            ("01-01T00:00", "01-31T00:00", 2),
            ("01-05T10:00", "01-31T00:00", 1),
            ("01-20T10:00", "02-28T00:00", 1),
            ("02-16T09:01", "02-28T00:00", 0),
            ("08-14T09:01", "08-28T00:00", 1),
        ] {
            let times =
                Cron::parse("0 0 9,15 15W * ?", "UTC").unwrap().count_in_every_release(at_ms(start)..at_ms(end));
            assert_eq!(times.map_or(0, |times| times.count), count, "{start}");
        }
    }

    #[test]
    fn what_is_not_certain_is_refused() {
        let expressions =
            ["0 0 0 * *", "0 0 0 * * *", "0 0 0 31W * ?", "0 0 0 1 JAN/2 ?", "0 60 0 * * ?", "0 H 0 * * ?"];
        assert!(expressions.iter().all(|expression| Cron::parse(expression, "UTC").is_none()));
        assert!(Cron::parse("0 0 0 * * ?", "China Standard Time").is_none());
    }
}
