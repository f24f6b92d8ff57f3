//! Times of day as logs write them. The calendar is consulted once for each new minute.

use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use nom::Parser;
use nom::character::complete::{char, one_of};
use nom::sequence::preceded;

use super::event::Stamp;
use super::text::{Parsed, decimal, fraction, integer, skip_spaces};

const SECOND_US: i64 = 1_000_000;
/// The end of the year 9000. Later times are damage, and leave no room for arithmetic.
const MAX_EPOCH_US: u64 = 221_876_928_000 * SECOND_US as u64;

#[derive(Clone, Copy)]
struct Minute {
    /// As if the zone were UTC.
    wall_us: i64,
    /// The time as it is read in the zone that the user named.
    local_us: i64,
    /// That zone has this minute twice, as its summer time ends. `local_us` is the first.
    is_repeated: bool,
}

pub struct Clock {
    zone: Option<TimeZone>,
    last: Option<([u8; 16], Minute)>,
    pub assumed_zone: bool,
}

impl Clock {
    pub fn new(zone: Option<TimeZone>) -> Self {
        Self { zone, last: None, assumed_zone: false }
    }

    /// Reads `2025-03-04 09:10:01.250 +08` and its relatives: with `T` or slashes, and with no seconds or zone.
    #[inline(always)]
    pub fn read<'a>(&mut self, input: &'a [u8]) -> Option<(&'a [u8], Stamp)> {
        let (rest, minute) = match (input.split_first_chunk(), &self.last) {
            (Some((text, rest @ [b':', ..])), Some((last_text, minute))) if text == last_text => (rest, *minute),
            _ => self.new_minute(input)?,
        };
        let (rest, second) = match rest {
            [b':', tens @ b'0'..=b'6', ones @ b'0'..=b'9', rest @ ..] => {
                (rest, i64::from((tens - b'0') * 10 + ones - b'0'))
            }
            _ => (rest, 0),
        };
        let (rest, part_us, whole_second) = match rest {
            [b'.', digits @ ..] => {
                let (rest, part) = if digits.get(3).is_some_and(u8::is_ascii_digit) {
                    fraction::<6>(digits)
                } else {
                    milliseconds(digits)
                };
                (rest, part as i64, false)
            }
            _ => (rest, 0, true),
        };
        let (letters, (rest, offset_s)) = (rest, zone(rest));
        self.assumed_zone |= offset_s.is_none();
        let minute_us = match offset_s {
            Some(offset_s) => minute.wall_us - offset_s * SECOND_US,
            None if minute.is_repeated => {
                self.second_time_us(minute, &letters[..letters.len() - rest.len()]).unwrap_or(minute.local_us)
            }
            None => minute.local_us,
        };
        Some((rest, Stamp { us: minute_us + second * SECOND_US + part_us, whole_second }))
    }

    /// The second time that a repeated minute comes, if `letters` name the zone as it is then: `CET` and not `CEST`.
    #[cold]
    fn second_time_us(&self, minute: Minute, letters: &[u8]) -> Option<i64> {
        let zone = self.zone.as_ref()?;
        let wall = Offset::UTC.to_datetime(jiff::Timestamp::from_microsecond(minute.wall_us).ok()?);
        let later = zone.to_ambiguous_timestamp(wall).later().ok()?;
        (zone.to_offset_info(later).abbreviation().as_bytes() == letters.trim_ascii()).then(|| later.as_microsecond())
    }

    #[cold]
    fn new_minute<'a>(&mut self, input: &'a [u8]) -> Option<(&'a [u8], Minute)> {
        let (rest, [year, month, day, hour, minute]) = date_and_minute(input).ok()?;
        let small = |number| i8::try_from(number).ok();
        let year = i16::try_from(year).ok().filter(|year| (1970..=9000).contains(year))?;
        let wall = DateTime::new(year, small(month)?, small(day)?, small(hour)?, small(minute)?, 0, 0).ok()?;
        let wall_us = Offset::UTC.to_timestamp(wall).ok()?.as_microsecond();
        let local_us =
            self.zone.as_ref().map_or(Some(wall_us), |zone| Some(zone.to_timestamp(wall).ok()?.as_microsecond()))?;
        let is_fold =
            |zone: &TimeZone| matches!(zone.to_ambiguous_timestamp(wall).offset(), AmbiguousOffset::Fold { .. });
        let minute = Minute { wall_us, local_us, is_repeated: self.zone.as_ref().is_some_and(is_fold) };
        self.last = input[..input.len() - rest.len()].try_into().ok().map(|text| (text, minute));
        Some((rest, minute))
    }

    /// Reads MySQL's old `250304  9:15:02`.
    pub fn read_compact(&mut self, input: &[u8]) -> Option<Stamp> {
        let (&[y1, y2, m1, m2, d1, d2], time) = input.split_first_chunk()?;
        let iso = [&[b'2', b'0', y1, y2, b'-', m1, m2, b'-', d1, d2, b' '][..], skip_spaces(time)].concat();
        self.read(&iso).map(|(_, stamp)| stamp)
    }
}

#[inline(always)]
fn milliseconds(digits: &[u8]) -> (&[u8], u64) {
    let (rest, part) = fraction::<3>(digits);
    (rest, part * 1000)
}

/// Seconds since the epoch, with or without a fraction.
#[inline]
pub fn epoch(input: &[u8]) -> Parsed<'_, Stamp> {
    match decimal::<6>(input)? {
        (rest, us @ ..=MAX_EPOCH_US) => {
            let whole_second = !input[..input.len() - rest.len()].contains(&b'.');
            Ok((rest, Stamp { us: us as i64, whole_second }))
        }
        _ => Err(nom::Err::Error(())),
    }
}

fn date_and_minute(input: &[u8]) -> Parsed<'_, [u64; 5]> {
    let after = |separators| preceded(one_of(separators), integer);
    (integer, after("-/"), after("-/"), after("T "), preceded(char(':'), integer)).map(Into::into).parse(input)
}

/// The offset from UTC in seconds. Letters other than UTC's give none: `CST` alone is three different zones.
#[inline(always)]
fn zone(input: &[u8]) -> (&[u8], Option<i64>) {
    let two_digits = |tens: u8, ones: u8| i64::from((tens - b'0') * 10 + ones - b'0');
    match input.strip_prefix(b" ").unwrap_or(input) {
        [b'Z', rest @ ..] | [b'U', b'T', b'C', rest @ ..] | [b'G', b'M', b'T', rest @ ..] => (rest, Some(0)),
        [sign @ (b'+' | b'-'), tens @ b'0'..=b'1', ones @ b'0'..=b'9', rest @ ..] => {
            let (rest, minutes) = match rest {
                // RDS puts a colon and the client's address straight after the zone.
                [b':', _, _, b'0'..=b'9' | b'.', ..] => (rest, 0),
                [b':', tens @ b'0'..=b'5', ones @ b'0'..=b'9', rest @ ..]
                | [tens @ b'0'..=b'5', ones @ b'0'..=b'9', rest @ ..] => (rest, two_digits(*tens, *ones)),
                _ => (rest, 0),
            };
            let seconds = (two_digits(*tens, *ones) * 60 + minutes) * 60;
            (rest, Some(if *sign == b'-' { -seconds } else { seconds }))
        }
        letters => match letters.iter().take_while(|byte| byte.is_ascii_alphabetic()).count() {
            0 => (input, None),
            count => (&letters[count..], None),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trusts_numbers_and_utc_but_not_other_letters() {
        for (text, zone, expected, assumed) in [
            ("2025-03-04T01:10:01.250000123Z", None, "2025-03-04T01:10:01.25Z", false),
            ("2025-03-04 09:10:01.250 +08", None, "2025-03-04T01:10:01.25Z", false),
            ("2025-03-04 09:10:01 +08:10.1.2.3(5)", None, "2025-03-04T01:10:01Z", false),
            ("2025-03-04 06:55:01 +0545", Some("America/Chicago"), "2025-03-04T01:10:01Z", false),
            ("2025-03-04 09:10:01 CST", None, "2025-03-04T09:10:01Z", true),
            ("2025-03-04 09:10:01 CST", Some("Asia/Shanghai"), "2025-03-04T01:10:01Z", true),
            ("2025-10-26 02:10:00 CEST", Some("Europe/Berlin"), "2025-10-26T00:10:00Z", true),
            ("2025-10-26 02:10:00 CET", Some("Europe/Berlin"), "2025-10-26T01:10:00Z", true),
            ("2025-11-02 01:10:00.5 CST", Some("America/Chicago"), "2025-11-02T07:10:00.5Z", true),
            ("2025-10-26 02:10:00", Some("Europe/Berlin"), "2025-10-26T00:10:00Z", true),
            ("2025/3/4 9:10", Some("Asia/Shanghai"), "2025-03-04T01:10:00Z", true),
        ] {
            let mut clock = Clock::new(zone.map(|name| TimeZone::get(name).unwrap()));
            for _from_cache in [false, true] {
                let (_, stamp) = clock.read(text.as_bytes()).unwrap();
                assert_eq!(jiff::Timestamp::from_microsecond(stamp.us).unwrap().to_string(), expected, "{text}");
                assert_eq!(clock.assumed_zone, assumed, "{text}");
            }
        }
    }

    #[test]
    fn a_date_in_an_unknown_order_is_not_guessed() {
        assert!(Clock::new(None).read(b"03/04/2025 09:10:01").is_none());
    }
}
