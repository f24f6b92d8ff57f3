//! Where a record starts in any text layout, and what a container's runtime has put before each line.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use memchr::{memchr, memrchr};
use regex::bytes::Regex;

use super::json;
use super::time::Stamp;
use crate::sources::application::byte_pattern;
use crate::sources::application::pasted::plain;

/// Every usual layout has its time or its level within this much of a line's start.
const HEADER_BYTES: usize = 160;

/// A layout that starts with a padded level in lower case looks like a container's prefix.
const LEVELS: [&[u8]; 6] = [b"trace", b"debug", b"info", b"warn", b"error", b"fatal"];

/// A name from `docker compose logs` or `kubectl logs --prefix`, and then the time from `--timestamps` or a node's file.
/// Spring Boot's own time looks like the latter, which does no harm. Docker pads a name with spaces. A word that has only
/// one space before its bar is more likely a thread or a user in the application's own layout, so it names no node.
static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
    byte_pattern(
        r"(?x-u) ^ (?: ([a-z][\w.@-]{0,200}) \x20{2,} \| \x20? | [a-z][\w.-]{0,200} \x20 \| \x20?
                      | \[pod/ ([\w.-]{1,200}) /[\w.-]{1,200} \] \x20 )?
          (?: (\d{4}-\d\d-\d\dT[\d:.]{8,18} (?:Z|[+-]\d\d:\d\d)) \x20 (?:std(?:out|err) \x20 [FP] \x20)? )?",
    )
});
/// A line of a stack trace or a thread dump, whose text may well hold a time or a level. MyBatis starts its with `###`.
static CONTINUATION: LazyLock<Regex> = LazyLock::new(|| {
    byte_pattern(
        r#"(?-u)^(?:[\t";]|\s\s|###|Caused by|(?:[\w$]+\.)+[\w$]*(?:Exception|Error)\b[^ ]?(?: \(|: |\s*$| [^ ]))"#,
    )
});
static TIME_OR_LEVEL: LazyLock<Regex> = LazyLock::new(|| {
    byte_pattern(
        r"(?x-u) \d\d:\d\d:\d\d | ^\{ | ^(?:trce|dbug|info|warn|fail|crit):
          | (?:\b|\[\d\dm) (?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL|SEVERE|DBG|INF|WRN|ERR|FTL) \b",
    )
});

struct Line<'a> {
    container: &'a [u8],
    collectors_time: &'a [u8],
    text: &'a [u8],
}

fn up_to_line_feed(text: &[u8]) -> &[u8] {
    &text[..memchr(b'\n', text).unwrap_or(text.len())]
}

fn first_line(text: &[u8]) -> Cow<'_, [u8]> {
    plain(up_to_line_feed(text))
}

impl<'a> Line<'a> {
    fn of(line: &'a [u8]) -> Self {
        let prefix = PREFIX.captures(line);
        let part = |group| prefix.as_ref().and_then(|prefix| prefix.get(group)).map(|part| part.as_bytes());
        Self {
            container: part(1).filter(|name| !LEVELS.contains(name)).or(part(2)).unwrap_or_default(),
            collectors_time: part(3).unwrap_or_default(),
            text: &line[part(0).map_or(0, <[u8]>::len)..],
        }
    }

    fn header(&self) -> &'a [u8] {
        &self.text[..self.text.len().min(HEADER_BYTES)]
    }
}

pub fn starts_record(_behind: &[u8], ahead: &[u8]) -> bool {
    // Most lines near a known message are frames, which this spares the patterns.
    if ahead.starts_with(b"\t") {
        return false;
    }
    let line = first_line(ahead);
    let header = Line::of(&line).header();
    !CONTINUATION.is_match(header) && TIME_OR_LEVEL.is_match(header)
}

pub fn has_records(sample: &[u8]) -> bool {
    record_starts(sample).next().is_some()
}

/// Whether the first line of JSON in a file is from a logging library. A banner or a cut line may come before it.
pub fn has_json_layout(sample: &[u8]) -> bool {
    // Spring Boot's banner has about ten lines, and every log that is read passes through here.
    const SEARCHED_LINES: usize = 50;
    let lines = sample.split(|&byte| byte == b'\n').take(SEARCHED_LINES).map(plain);
    let first =
        lines.filter(|line| line.trim_ascii_end().ends_with(b"}")).find_map(|line| json::parse(Line::of(&line).text));
    first.is_some_and(|fields| json::is_from_library(&fields))
}

pub fn record_starts(text: &[u8]) -> impl DoubleEndedIterator<Item = usize> {
    let lines = std::iter::once(0).chain(memchr::memchr_iter(b'\n', text).map(|feed| feed + 1));
    lines.filter(|&start| starts_record(b"", &text[start..]))
}

/// The record that holds the byte at `offset`.
pub fn record_around(text: &[u8], offset: usize) -> Range<usize> {
    let start = record_start_before(text, offset);
    let later_lines = memchr::memchr_iter(b'\n', &text[offset..]).map(|feed| offset + feed + 1);
    let end = later_lines.into_iter().find(|&start| starts_record(b"", &text[start..]));
    start..end.unwrap_or(text.len())
}

fn record_start_before(text: &[u8], mut offset: usize) -> usize {
    while let Some(feed) = memrchr(b'\n', &text[..offset]) {
        if starts_record(b"", &text[feed + 1..]) {
            return feed + 1;
        }
        offset = feed;
    }
    0
}

/// When a record was written, and by which container.
#[derive(Clone)]
pub struct Origin {
    /// Empty for a line without such a prefix.
    pub container: String,
    pub stamp: Option<Stamp>,
}

impl Origin {
    /// `record` starts with the record, and may go on after it.
    pub fn of(record: &[u8]) -> Self {
        let first = first_line(record);
        let line = Line::of(&first);
        let find = |text| Stamp::find(&String::from_utf8_lossy(text));
        let own = json::parse(line.text).map_or_else(|| find(line.header()), |fields| json::stamp(&fields));
        Self {
            container: String::from_utf8_lossy(line.container).into_owned(),
            stamp: Stamp::fuller(own, find(line.collectors_time)),
        }
    }
}

/// A record's message and its stack trace, without any prefix or JSON around them.
pub fn text_of(record: &[u8]) -> String {
    let record = plain(record);
    let first = Line::of(up_to_line_feed(&record));
    if let Some(fields) = json::parse(first.text) {
        return json::text(&fields);
    }
    let mut text = String::with_capacity(record.len());
    for raw in record.split(|&byte| byte == b'\n') {
        let (container, line) = match raw {
            [b'\t', ..] => (first.container, raw),
            _ => {
                let line = Line::of(raw);
                (line.container, line.text)
            }
        };
        if container == first.container {
            text += &String::from_utf8_lossy(line.trim_ascii_end());
            text.push('\n');
        }
    }
    text
}
