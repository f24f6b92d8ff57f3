//! The values of `--since`, `--until`, `--stale-after` and `--timezone`.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime};

/// An IANA name, or an offset. Abbreviations are refused: `CST` is three different zones.
pub fn timezone(text: &str) -> Option<TimeZone> {
    jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(text).ok()
}

/// Days start, and times without an offset are read, in the zone of `now`.
pub fn moment(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let zoned = match text {
        "now" => Ok(now.clone()),
        "today" => now.start_of_day(),
        "yesterday" => now.yesterday().and_then(|day| day.start_of_day()),
        _ => match (text.parse::<Timestamp>(), text.parse::<DateTime>()) {
            (Ok(exact), _) => return Some(exact),
            (_, Ok(local)) => local.to_zoned_datetime(now.time_zone().clone()),
            _ => text.parse::<Span>().and_then(|ago| now.checked_sub(ago.abs())),
        },
    };
    zoned.ok().map(|zoned| zoned.timestamp())
}

/// A length of time above zero, such as `36h`.
pub fn age_us(text: &str, now: Timestamp) -> Option<u64> {
    let then = now.to_zoned_datetime(TimeZone::UTC).checked_sub(text.parse::<Span>().ok()?).ok()?;
    u64::try_from(now.as_microsecond() - then.timestamp().as_microsecond()).ok().filter(|&us| us > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn days_are_those_of_the_zone() {
        let now: ZonedDateTime = "2025-03-04T02:30:00[Asia/Shanghai]".parse().unwrap();
        for (text, expected) in [
            ("yesterday", "2025-03-02T16:00:00Z"),
            ("today", "2025-03-03T16:00:00Z"),
            ("24h", "2025-03-02T18:30:00Z"),
            ("7d", "2025-02-24T18:30:00Z"),
            ("2025-03-01", "2025-02-28T16:00:00Z"),
            ("2025-03-01 09:00", "2025-03-01T01:00:00Z"),
            ("2025-03-01T09:00:00Z", "2025-03-01T09:00:00Z"),
        ] {
            assert_eq!(moment(text, &now).unwrap().to_string(), expected, "{text}");
        }
        assert!(moment("03/01/2025", &now).is_none());
    }

    #[test]
    fn an_ambiguous_zone_is_refused() {
        assert!(timezone("Asia/Shanghai").is_some() && timezone("+08:00").is_some());
        assert!(timezone("CST").is_none());
    }
}
