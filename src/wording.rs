//! Numbers, times, names and ids as people read them.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::lang::{Lang, say};
use crate::measures::Span;

#[derive(Clone, Debug, Default)]
pub struct Wording {
    pub lang: Lang,
    /// Times are shown in this zone, or in UTC.
    pub timezone: Option<TimeZone>,
}

/// `20,009`
pub fn count(number: u64) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// `1 wait` or `2 waits`. Chinese has no plural, and its sentences bring their own measure word.
pub fn counted(number: u64, noun: &str, lang: Lang) -> String {
    lang.pick(format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" }), count(number))
}

/// About three figures: `0.05 ms`, `53 ms`, `2.2 s`, `143 s`, `14 min`.
pub fn duration(us: u64) -> String {
    let ms = us as f64 / 1e3;
    match us {
        ..1000 => format!("{ms:.2} ms"),
        1000..9950 => format!("{ms:.1} ms"),
        9950..999_500 => format!("{ms:.0} ms"),
        999_500..120_000_000 => format!("{:.1} s", ms / 1e3),
        120_000_000..600_000_000 => format!("{:.0} s", ms / 1e3),
        600_000_000..7_200_000_000 => format!("{:.0} min", ms / 6e4),
        _ => format!("{:.1} h", ms / 3.6e6),
    }
}

pub fn percent(part: u64, whole: u64) -> String {
    format!("{:.0}%", 100.0 * part as f64 / whole.max(1) as f64)
}

/// Log text for a terminal or a one-line field: a control character or a change of writing direction shows as `�`.
pub fn printable(text: &str) -> String {
    let is_hidden = |character: char| {
        character.is_control() || matches!(character, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
    };
    // Nearly all text is plain ASCII, which this tests many bytes at a time.
    if text.bytes().fold(true, |is_plain, byte| is_plain & (b' '..=b'~').contains(&byte)) {
        return text.to_owned();
    }
    text.replace(is_hidden, "\u{FFFD}")
}

/// A name comes from the log, so it can be of any length.
const MAX_NAME_BYTES: usize = 200;

pub fn shown(text: &str, max_bytes: usize) -> String {
    let kept = &text[..text.floor_char_boundary(max_bytes)];
    printable(kept) + if kept.len() < text.len() { "…" } else { "" }
}

pub fn name(text: &str) -> String {
    shown(text, MAX_NAME_BYTES)
}

/// A normalised statement for one line. The bodies of a `WITH` clause and a long list of columns go first, as the
/// statement's own table and filter say more.
pub fn brief(query: &str, max_chars: usize) -> String {
    let is_long = query.chars().nth(max_chars).is_some();
    let text = if is_long { without_columns(&without_cte_bodies(query)) } else { query.to_owned() };
    shown(&text, text.char_indices().nth(max_chars).map_or(text.len(), |(end, _)| end))
}

/// A normalised statement with every clause. A long select list goes, unless it holds a subquery.
pub fn with_clauses(query: &str) -> String {
    const SHORT_BYTES: usize = 160;
    const MAX_BYTES: usize = 8000;
    let short = without_columns(query);
    let is_whole = query.len() > SHORT_BYTES && short.matches("select ").count() == query.matches("select ").count();
    shown(if is_whole { &short } else { query }, MAX_BYTES)
}

/// The offsets of the characters that are outside all brackets and quoted names. The outermost brackets are among them.
fn outer_offsets(query: &str) -> impl Iterator<Item = usize> {
    let mut depth = 0_usize;
    let mut open_quote = None;
    query.char_indices().filter_map(move |(offset, character)| {
        let depth_before = depth;
        match (open_quote, character) {
            (Some(quote), _) => open_quote = Some(quote).filter(|&quote| quote != character),
            (None, '"' | '`') => open_quote = Some(character),
            (None, '(') => depth += 1,
            (None, ')') => depth = depth.saturating_sub(1),
            _ => {}
        }
        (open_quote.is_none() && depth.min(depth_before) == 0).then_some(offset)
    })
}

/// Where the first of `words` stands in the outer statement. Each starts with its space.
fn find_outer(query: &str, words: &[&str]) -> Option<usize> {
    let is_comparison = |offset: usize| query[..offset].ends_with(" distinct") && query[offset..].starts_with(" from ");
    outer_offsets(query)
        .find(|&offset| words.iter().any(|word| query[offset..].starts_with(word)) && !is_comparison(offset))
}

fn without_cte_bodies(query: &str) -> String {
    let verbs = [" select ", " insert ", " update ", " delete ", " merge "];
    let Some(start) = query.starts_with("with ").then(|| find_outer(query, &verbs)).flatten() else {
        return query.to_owned();
    };
    format!("with …{}", &query[start..])
}

fn without_columns(query: &str) -> String {
    let Some(head) = ["select ", "with … select "].into_iter().find(|head| query.starts_with(head)) else {
        return query.to_owned();
    };
    match find_outer(query, &[" from ", " union ", " intersect ", " except ", ";"]).map(|end| &query[end..]) {
        Some(tail) if tail.starts_with(" from ") => format!("{head}…{tail}"),
        _ => query.to_owned(),
    }
}

pub fn query_id_text(query_id: u64) -> String {
    id_text('q', query_id)
}

pub fn family_id_text(id: u64) -> String {
    id_text('f', id)
}

pub fn index_id_text(id: u64) -> String {
    id_text('i', id)
}

/// The letter keeps a spreadsheet from reading an id such as 12e45 as a number.
fn id_text(letter: char, id: u64) -> String {
    let digits = (0..16).rev().map(|position| char::from(b"0123456789abcdef"[(id >> (4 * position)) as usize % 16]));
    std::iter::once(letter).chain(digits).collect()
}

/// Joins the parts that are not empty.
pub fn join_present(parts: &[&str], separator: &str) -> String {
    parts.iter().copied().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(separator)
}

impl Wording {
    fn zoned(&self, us: i64) -> jiff::ZonedDateTime {
        Timestamp::from_microsecond(us)
            .unwrap_or_default()
            .to_zoned_datetime(self.timezone.clone().unwrap_or(TimeZone::UTC))
    }

    pub fn iso(&self, us: i64) -> String {
        let time = self.zoned(us);
        match self.timezone {
            Some(_) => time.timestamp().display_with_offset(time.offset()).to_string(),
            None => time.timestamp().to_string(),
        }
    }

    /// `pattern` is one of `strftime`'s.
    pub fn time_as(&self, pattern: &str, us: i64) -> String {
        self.zoned(us).strftime(pattern).to_string()
    }

    pub fn time(&self, us: i64) -> String {
        format!("{} {}", self.time_as("%F %T", us), self.zone_at(us))
    }

    pub fn zone_at(&self, us: i64) -> String {
        if self.timezone.is_some() { self.time_as("%:z", us) } else { "UTC".to_owned() }
    }

    /// `2025-03-04 09:10:01 to 09:15:00 UTC`
    pub fn span(&self, span: Span) -> Option<String> {
        let (first, last) = span.bounds()?;
        let is_one_day = self.zoned(first).date() == self.zoned(last).date();
        let from = self.time_as("%F %T", first);
        if from == self.time_as("%F %T", last) {
            return Some(format!("{from} {}", self.zone_at(last)));
        }
        let to = self.time_as(if is_one_day { "%T" } else { "%F %T" }, last);
        let zone = self.zone_at(last);
        Some(say!(self.lang, "{from} to {to} {zone}", "{from} 至 {to} {zone}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_form_has_the_from_and_where_of_the_statement_itself() {
        for (query, expected) in [
            ("select a, (select count(*) from u where b = ?) from t where c = ?", "select … from t where c = ?"),
            ("select extract(day from created), trim(? from a) from t", "select … from t"),
            ("select a is distinct from b, \"c from (\", `d from e` from t", "select … from t"),
            ("with r (a) as (select a from u where b = ?) select a, b from t, r", "with … select … from t, r"),
            ("with r as (select a from u where b = ?) delete from t", "with … delete from t"),
            ("select (select a from u where b = ?), (select a from v)", "select (select a from u where …"),
            ("select ?, ?, ?, ?, ?, ?, ?, ? union select a from u", "select ?, ?, ?, ?, ?, ?, ?, ? …"),
            ("select a, b from t", "select a, b from t"),
        ] {
            assert_eq!(brief(query, 30), expected);
        }
    }

    #[test]
    fn numbers_read_well() {
        assert_eq!([0, 999, 20_009, 1_000_000].map(count), ["0", "999", "20,009", "1,000,000"]);
        assert_eq!(
            [50, 7_440, 53_100, 999_900, 143_000_000, 840_000_000].map(duration),
            ["0.05 ms", "7.4 ms", "53 ms", "1.0 s", "143 s", "14 min"]
        );
    }
}
