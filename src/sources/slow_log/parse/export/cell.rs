//! Numbers and times as consoles and spreadsheets write them. What could mean two things is not read.

use crate::sources::slow_log::parse::clock::{Clock, epoch};
use crate::sources::slow_log::parse::event::Stamp;
use crate::sources::slow_log::parse::text::leading;

const GROUP_MARKS: [char; 4] = [' ', '\u{a0}', '\u{202f}', '\''];

/// `20009`, `20009.00`, `20,009`, `20 009` or `2.0009E+04`.
pub fn count(text: &str) -> Option<u64> {
    if let Ok(plain) = text.parse() {
        return Some(plain);
    }
    if text.contains(['e', 'E']) {
        return with_exponent(text).map(|number| number.round() as u64);
    }
    // Three zeros would be a group of thousands.
    let whole = [".0", ",0", ".00", ",00"].iter().find_map(|zeros| text.strip_suffix(zeros)).unwrap_or(text);
    let mut groups = whole.split(|mark| GROUP_MARKS.contains(&mark) || mark == ',' || mark == '.');
    let first = groups.next()?.parse::<u64>().ok()?;
    groups.try_fold(first, |sum, group| {
        sum.checked_mul(1000)?.checked_add(group.parse().ok().filter(|_| group.len() == 3)?)
    })
}

/// `1234.5`, `1,234.5`, `1.234,5` or `1234,5`. `1,234` is read only in a file that is known to have decimal commas.
pub fn amount(text: &str, has_decimal_comma: bool) -> Option<f64> {
    let text = text.trim();
    if text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
        && let Ok(plain) = text.parse()
    {
        return Some(plain);
    }
    if text.contains(['e', 'E']) {
        return with_exponent(text);
    }
    let Some((whole, fraction)) = text.rsplit_once([',', '.']) else {
        return text.parse().ok().or_else(|| count(text).map(|whole| whole as f64));
    };
    let mark = char::from(text.as_bytes()[whole.len()]);
    if whole.contains(mark) {
        return count(text).map(|whole| whole as f64);
    }
    let could_be_group = fraction.len() == 3 && (1..=3).contains(&whole.len()) && whole != "0";
    if mark == ',' && could_be_group && !has_decimal_comma {
        return None;
    }
    format!("{}.{fraction}", if whole.is_empty() { 0 } else { count(whole)? }).parse().ok()
}

/// Such a number has no groups of thousands, so a comma in it is a decimal point.
fn with_exponent(text: &str) -> Option<f64> {
    text.replace(',', ".").parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0)
}

pub fn looks_like_date(cell: &[u8]) -> bool {
    !cell.windows(2).any(|pair| pair.eq_ignore_ascii_case(b"e-"))
        && cell.iter().filter(|byte| matches!(byte, b'-' | b'/' | b'.')).count() >= 2
}

pub fn looks_like_time(cell: &[u8]) -> bool {
    looks_like_date(cell) || epoch_time(cell).is_some()
}

/// Ten digits are seconds, thirteen milliseconds and sixteen microseconds, for any date from 2001 to 2286.
fn epoch_time(cell: &[u8]) -> Option<Stamp> {
    match cell.iter().take_while(|byte| byte.is_ascii_digit()).count() {
        10 => leading(epoch, cell),
        digits @ (13 | 16) => leading(epoch, &[&cell[..10], b".", &cell[10..digits]].concat()),
        _ => None,
    }
}

/// A time with the year first and 24 hours, or since the epoch.
pub fn time(text: &str, is_utc: bool, clock: &mut Clock) -> Option<Stamp> {
    // `PM` would pass for a zone, and `GMT+08:00` for GMT.
    if matches!(text.as_bytes(), [.., b'A' | b'P' | b'a' | b'p', b'M' | b'm']) {
        return None;
    }
    let named_offset = text.rfind(['+', '-']).and_then(|sign| {
        let (before, offset) = text.split_at(sign);
        Some([before.strip_suffix("GMT").or(before.strip_suffix("UTC"))?, offset].concat())
    });
    let text = named_offset.as_deref().unwrap_or(text);
    let mut whole = |text: &str| clock.read(text.as_bytes()).filter(|(rest, _)| rest.is_empty()).map(|(_, time)| time);
    let in_utc = if is_utc { whole(&format!("{text}Z")) } else { None };
    in_utc.or_else(|| whole(text)).or_else(|| epoch_time(text.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_is_read_as_a_spreadsheet_writes_it() {
        for text in ["20000", "20000.0", "20,000.00", "20.000", "20 000", "2E+04", "2.000E+04", "2,0e4"] {
            assert_eq!(count(text), Some(20_000), "{text}");
        }
    }

    #[test]
    fn an_amount_is_read_where_it_has_one_meaning() {
        for (text, has_decimal_comma, expected) in [
            ("1234.125", false, Some(1234.125)),
            ("1,234.125", false, Some(1234.125)),
            ("1.234,125", true, Some(1234.125)),
            ("1\u{a0}234,125", true, Some(1234.125)),
            ("1,234,000", false, Some(1_234_000.0)),
            ("1,25", false, Some(1.25)),
            ("0,125", false, Some(0.125)),
            ("1.5E-3", false, Some(0.0015)),
            ("1,5E3", false, Some(1500.0)),
            ("1,234", true, Some(1.234)),
            ("1,234", false, None),
            ("-1.5", false, None),
        ] {
            assert_eq!(amount(text, has_decimal_comma), expected, "{text}");
        }
    }
}
