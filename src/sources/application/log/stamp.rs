//! Times as logging libraries write them, which may lack a date, a year or a zone.

use std::sync::LazyLock;

use jiff::SignedDuration;
use jiff::civil::{Date, Time};
use jiff::tz::Offset;
use regex::bytes::{Captures, Regex};

use crate::sources::application::byte_pattern;

const MONTH_NAMES: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const CHINESE_MONTHS: [&str; 12] = ["一", "二", "三", "四", "五", "六", "七", "八", "九", "十", "十一", "十二"];
const HALVES_OF_DAY: [(&str, i8); 6] = [("AM", 0), ("PM", 12), ("am", 0), ("pm", 12), ("上午", 0), ("下午", 12)];
/// `September 30, 2026` is the longest date.
const DATE_BYTES: usize = 24;
/// Every zone's offset is a multiple of this.
pub const ZONE_STEP: SignedDuration = SignedDuration::from_mins(15);
/// A collector stamps a line within this time of its being written.
const COLLECTOR_DELAY: SignedDuration = SignedDuration::from_secs(60);

/// Each of these ends where the time starts.
static DATES: LazyLock<[Regex; 4]> = LazyLock::new(|| {
    let name = format!("(?i-u:{})[a-zA-Z]{{0,6}}", MONTH_NAMES.join("|"));
    [
        format!("(?<year>20[0-9]{{2}})[-/.年]?(?<month>[0-9]{{1,2}}|{name})[-/.月]?(?<day>[0-9]{{1,2}})日?$"),
        format!("(?<day>[0-9]{{1,2}})[-/. ]?(?<month>{name})[-/., ]{{0,2}}(?<year>20[0-9]{{2}})$"),
        format!("(?<month>{name}|[0-9]{{1,2}}月|[一二三四五六七八九十]{{1,2}}月)[. ]{{1,2}}(?<day>[0-9]{{1,2}})(?:,? (?<year>20[0-9]{{2}}))?$"),
        "(?<first>[0-9]{1,2})(?<separator>[-/.])(?<second>[0-9]{1,2})[-/.](?<year>20[0-9]{2})$".to_owned(),
    ]
    .map(|text| byte_pattern(&text))
});
/// `java.util.Date` writes its zone and its year after the time.
static YEAR_AFTER_TIME: LazyLock<Regex> =
    LazyLock::new(|| byte_pattern(r"(?-u)^(?: ?[A-Z]{2,5})? (20\d\d)(?:[^-/.\d]|$)"));

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Day {
    Unknown,
    Certain(Date),
    WithoutYear {
        month: i8,
        day: i8,
    },
    /// Two numbers and then the year. A reading is `None` where it gives no date.
    YearLast {
        month_first: Option<Date>,
        day_first: Option<Date>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamp {
    pub day: Day,
    pub time: Time,
    pub offset: Option<Offset>,
    /// The logging library wrote the milliseconds, so every file of the process has the same ones for this record.
    pub is_precise: bool,
}

fn digits(text: &[u8]) -> usize {
    text.iter().take_while(|byte| byte.is_ascii_digit()).count()
}

fn number<T: TryFrom<u64>>(text: &[u8]) -> Option<T> {
    let is_number = (1..=9).contains(&text.len()) && digits(text) == text.len();
    let value = || text.iter().fold(0, |value, digit| value * 10 + u64::from(digit - b'0'));
    T::try_from(is_number.then(value)?).ok()
}

fn ends_word(rest: &[u8]) -> bool {
    rest.first().is_none_or(|byte| !byte.is_ascii_alphanumeric())
}

fn without_space(text: &[u8]) -> &[u8] {
    // Java writes a narrow no-break space before AM and PM since version 20.
    text.strip_prefix(b" ").or_else(|| text.strip_prefix("\u{202f}".as_bytes())).unwrap_or(text)
}

fn month(text: &[u8]) -> Option<i8> {
    let text = text.strip_suffix("月".as_bytes()).unwrap_or(text);
    let is_named = |name: &&str| text.get(..3).is_some_and(|start| start.eq_ignore_ascii_case(name.as_bytes()));
    let in_chinese = || CHINESE_MONTHS.iter().position(|name| name.as_bytes() == text);
    number(text).or_else(|| Some(MONTH_NAMES.iter().position(is_named).or_else(in_chinese)? as i8 + 1))
}

fn day_of_captures(found: &Captures, after_time: &[u8]) -> Option<Day> {
    let field = |name| found.name(name).map(|field| field.as_bytes());
    let year = field("year").or_else(|| Some(YEAR_AFTER_TIME.captures(after_time)?.get(1)?.as_bytes()));
    let date = |month, day| Date::new(number(year?)?, month, day).ok();
    if let Some((first, second)) = field("first").and_then(number).zip(field("second").and_then(number)) {
        // Only the countries that write the day first separate with dots.
        let month_first = date(first, second).filter(|_| field("separator") != Some(b"."));
        let day_first = date(second, first);
        return month_first.or(day_first).map(|_| Day::YearLast { month_first, day_first });
    }
    let month = month(field("month")?)?;
    let day = number(field("day")?)?;
    if year.is_some() { date(month, day).map(Day::Certain) } else { Some(Day::WithoutYear { month, day }) }
}

fn day_before(before: &[u8], after_time: &[u8]) -> Option<Day> {
    let length = before.iter().rposition(|byte| !b" T_:,-@".contains(byte))? + 1;
    let text = &before[length.saturating_sub(DATE_BYTES)..length];
    // Nearly every log has this form, which is too frequent for the patterns.
    if let Some(iso @ [b'2', b'0', _, _, b'-', _, _, b'-', _, _]) = text.last_chunk::<10>() {
        return Date::new(number(&iso[..4])?, number(&iso[5..7])?, number(&iso[8..])?).ok().map(Day::Certain);
    }
    DATES.iter().find_map(|date| day_of_captures(&date.captures(text)?, after_time))
}

fn offset_after(rest: &[u8]) -> Option<Offset> {
    let rest = without_space(rest);
    let named = [&b"Z"[..], b"UTC", b"GMT"].into_iter().find_map(|name| rest.strip_prefix(name));
    let [sign @ (b'+' | b'-'), figures @ ..] = named.unwrap_or(rest) else {
        return named.filter(|rest| ends_word(rest)).map(|_| Offset::UTC);
    };
    let hours = number::<i32>(figures.get(..2)?).filter(|&hours| hours <= 14)?;
    let rest = figures[2..].strip_prefix(b":").unwrap_or(&figures[2..]);
    let minutes = rest.get(..2).and_then(number::<i32>).filter(|minutes| minutes % 15 == 0);
    let seconds = (hours * 60 + minutes.unwrap_or(0)) * 60;
    let offset = Offset::from_seconds(if *sign == b'-' { -seconds } else { seconds }).ok();
    offset.filter(|_| ends_word(&rest[minutes.map_or(0, |_| 2)..]))
}

impl Stamp {
    /// The first stamp in the text, and the offset of its first colon.
    pub fn find(text: &[u8]) -> Option<(usize, Self)> {
        memchr::memchr_iter(b':', text).find_map(|colon| Some((colon, Self::around(text, colon)?)))
    }

    /// `colon` is the offset of the one that may follow the hour.
    fn around(text: &[u8], colon: usize) -> Option<Self> {
        let ([_, minute @ .., b':', tens, ones], mut rest) = text[colon..].split_first_chunk::<6>()? else {
            return None;
        };
        let hour_digits = text[..colon].iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
        let (mut before, hour) = text[..colon].split_at(colon - hour_digits);
        let mut hour = number::<i8>(hour).filter(|_| hour_digits <= 2 && digits(rest) == 0)?;
        let mut nanosecond = None;
        if let [b'.' | b',' | b':', figures @ ..] = rest
            && let length @ 1.. = digits(figures)
        {
            let kept = length.min(9);
            nanosecond = Some(number::<i32>(&figures[..kept])? * 10_i32.pow(9 - kept as u32));
            rest = &figures[length..];
        }
        let mut has_half = false;
        for (word, start_hour) in HALVES_OF_DAY.into_iter().filter(|_| hour <= 12) {
            match without_space(rest).strip_prefix(word.as_bytes()).filter(|rest| ends_word(rest)) {
                Some(after) => rest = after,
                None if !word.is_ascii() && before.trim_ascii_end().ends_with(word.as_bytes()) => {
                    before = &before[..before.trim_ascii_end().len() - word.len()];
                }
                None => continue,
            }
            hour = hour % 12 + start_hour;
            has_half = true;
            break;
        }
        let time = Time::new(hour, number(minute)?, number(&[*tens, *ones])?, nanosecond.unwrap_or(0)).ok()?;
        let day = day_before(before, rest).unwrap_or(Day::Unknown);
        // `0:00:05` alone is more likely a duration.
        let is_time = day != Day::Unknown
            || has_half
            || (hour_digits == 2 && ends_word(&before[before.len().saturating_sub(1)..]));
        is_time.then(|| Self { day, time, offset: offset_after(rest), is_precise: nanosecond.is_some() })
    }

    pub fn of_epoch_ms(epoch_ms: i64) -> Option<Self> {
        let wall = Offset::UTC.to_datetime(jiff::Timestamp::from_millisecond(epoch_ms).ok()?);
        let stamp =
            Self { day: Day::Certain(wall.date()), time: wall.time(), offset: Some(Offset::UTC), is_precise: true };
        (2000..2100).contains(&wall.year()).then_some(stamp)
    }

    /// The library's own time, with the date and the zone that a collector's stamp on the same line shows it to have.
    pub fn completed_by(self, collectors: Self) -> Self {
        match (collectors.day, collectors.offset) {
            _ if self.day != Day::Unknown && (self.offset.is_some() || collectors.offset.is_none()) => self,
            (Day::Certain(date), Some(offset)) => self.in_zone_of(date, collectors.time, offset).unwrap_or(collectors),
            (day, _) if self.time.duration_since(collectors.time).abs() < COLLECTOR_DELAY => Self { day, ..self },
            _ => collectors,
        }
    }

    fn in_zone_of(self, date: Date, time: Time, offset: Offset) -> Option<Self> {
        const WESTERNMOST_S: i64 = -10 * 3600;
        const DAY_S: i64 = 86_400;
        let collected = offset.to_timestamp(date.to_datetime(time)).ok()?;
        let ahead_s = self.time.duration_since(Offset::UTC.to_datetime(collected).time()).as_secs();
        let step_s = ZONE_STEP.as_secs();
        let zone_s = (ahead_s + step_s / 2).div_euclid(step_s) * step_s;
        if (ahead_s - zone_s).abs() >= COLLECTOR_DELAY.as_secs() {
            return None;
        }
        let zone = Offset::from_seconds(((zone_s - WESTERNMOST_S).rem_euclid(DAY_S) + WESTERNMOST_S) as i32).ok()?;
        let written = collected.checked_add(SignedDuration::from_secs(ahead_s - zone_s)).ok()?;
        Some(Self { day: Day::Certain(zone.to_datetime(written).date()), offset: Some(zone), ..self })
    }
}
