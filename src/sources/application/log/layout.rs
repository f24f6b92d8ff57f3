//! Where a record starts in any text layout, and what a collector has put before each line.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use encoding_rs::UTF_8;
use memchr::{memchr, memrchr};
use regex::bytes::Regex;

use super::header::{HEADER_BYTES, Header, has_level};
use super::json;
use super::stamp::Stamp;
use crate::sources::application::byte_pattern;
use crate::sources::application::pasted::plain;
use crate::sources::application::stack::Frame;

/// `Unmixer` puts syslog's time between two of these, at the start of a line.
pub const TIME_MARK: u8 = 0x1e;
/// Behind a collector's time, a time that starts later than this is a part of the message.
const OWN_STAMP_BYTES: usize = 36;
/// The first records of a file show its layout.
const SAMPLED_RECORDS: usize = 50;

/// A line of a stack trace or a thread dump, whose text may well hold a time or a level. MyBatis starts its with `###`.
static CONTINUATION: LazyLock<Regex> = LazyLock::new(|| {
    byte_pattern(
        r#"(?-u)^(?:[\t";]|\s\s|###|!\x20|Caused by|Wrapped by|(?:[\w$]+\.)+[\w$]*(?:Exception|Error|\$Snapshot)\b[^ ]?(?: \(|: |\s*$| [^ ]))"#,
    )
});
/// `java.util.logging` writes the time on one line, and the level and the message on the next.
static LEVEL_AND_MESSAGE: LazyLock<Regex> =
    LazyLock::new(|| byte_pattern("^(?:SEVERE|WARNING|INFO|CONFIG|FINE|严重|警告|信息): "));
/// PostgreSQL's levels end in a colon and two spaces, and MySQL's error log has a thread's number before its own.
static DATABASE_LEVEL: LazyLock<Regex> = LazyLock::new(|| {
    byte_pattern(r"(?-u)[A-Z]:\x20\x20|\d\x20\[(?:ERROR|Warning|Note|System)\]\x20(?:\[MY-|InnoDB|WSREP|mysqld)")
});
/// Java's and .NET's loggers are named after classes.
static LOGGER_NAME: LazyLock<Regex> = LazyLock::new(|| byte_pattern(r"(?-u)\b(?:[A-Za-z]\w*\.)+[A-Z][a-z]\w+"));

/// A line of a GC log has no level, and by default only the JVM's age for a time.
static GC_LINE: LazyLock<Regex> = LazyLock::new(|| {
    byte_pattern(
        r"(?x-u) ^(?:\[[^\]]*\])+\x20(?:GC\(\d|Using\x20(?:G1|Serial|Parallel|Shenandoah|The\x20Z))
          | ^(?:\[[^\]]*\])+\[gc[\x20,\]]
          | ^(?:[\d:.,T+-]+:\x20)*\[(?:Full\x20)?GC[\x20(]",
    )
});

struct Line<'a> {
    /// A word that the line has before a bar. It may be a container, or a padded field of the layout such as the user.
    field: &'a [u8],
    collectors_time: &'a [u8],
    text: &'a [u8],
}

fn up_to_line_feed(text: &[u8]) -> &[u8] {
    &text[..memchr(b'\n', text).unwrap_or(text.len())]
}

fn first_line(text: &[u8]) -> Cow<'_, [u8]> {
    plain(up_to_line_feed(text))
}

/// A word at the start of the line, the number of spaces between it and a bar, and the text after that bar.
pub fn word_before_bar(line: &[u8]) -> Option<(&[u8], usize, &[u8])> {
    let is_in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_.@-".contains(byte);
    let word_bytes =
        line.first().filter(|byte| byte.is_ascii_alphabetic()).map(|_| line.iter().take_while(is_in_name).count())?;
    let spaces = line[word_bytes..].iter().take_while(|&&byte| byte == b' ').count();
    let text = line[word_bytes + spaces..].strip_prefix(b"|").filter(|_| spaces > 0)?;
    Some((&line[..word_bytes], spaces, text.strip_prefix(b" ").unwrap_or(text)))
}

/// The time from `docker logs --timestamps` or a node's file, and the text after it. Spring Boot's own time looks the same,
/// which does no harm.
pub fn split_iso_time(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let [b'2', _, _, _, b'-', _, _, b'-', _, _, b'T', _, _, b':', ..] = line else { return None };
    let (time, text) = line.split_at(memchr(b' ', line).unwrap_or(line.len()));
    let text = text.get(1..).unwrap_or_default();
    let text = match text {
        [b's', b't', b'd', _, _, _, b' ', b'F' | b'P', rest @ ..] => rest.strip_prefix(b" ").unwrap_or(rest),
        _ => text,
    };
    matches!(time, [.., b'Z'] | [.., b'+' | b'-', _, _, b':', _, _] | [.., b'+' | b'-', _, _, _, _])
        .then_some((time, text))
}

impl<'a> Line<'a> {
    fn of(line: &'a [u8]) -> Self {
        let (field, _, line) = word_before_bar(line).unwrap_or((b"", 0, line));
        let marked = line.strip_prefix(&[TIME_MARK]).and_then(|rest| {
            let end = memchr(TIME_MARK, rest)?;
            Some((&rest[..end], &rest[end + 1..]))
        });
        let (collectors_time, text) = marked.or_else(|| split_iso_time(line)).unwrap_or((b"", line));
        Self { field, collectors_time, text }
    }

    fn header(&self) -> &'a [u8] {
        &self.text[..self.text.len().min(HEADER_BYTES)]
    }

    fn starts_record(&self) -> bool {
        let header = self.header();
        let has_time_or_level = || {
            header.starts_with(b"{")
                || Stamp::find(header).is_some()
                || has_level(header)
                || has_level(self.field)
                || LEVEL_AND_MESSAGE.is_match(header)
                || GC_LINE.is_match(header)
        };
        !CONTINUATION.is_match(header) && has_time_or_level()
    }

    fn stamp(&self) -> Option<Stamp> {
        let written = Stamp::find(self.header());
        let Some(collected) = self.collectors_stamp() else { return written.map(|(_, stamp)| stamp) };
        let written = written.filter(|&(colon, _)| colon < OWN_STAMP_BYTES);
        Some(written.map_or(collected, |(_, stamp)| stamp.completed_by(collected)))
    }

    fn collectors_stamp(&self) -> Option<Stamp> {
        let (colon, stamp) = Stamp::find(self.collectors_time)?;
        // A library writes milliseconds, and a collector writes more digits or none.
        let fraction = self.collectors_time.get(colon + ":00:00.".len()..).unwrap_or_default();
        let is_precise = stamp.is_precise && fraction.iter().take_while(|byte| byte.is_ascii_digit()).count() == 3;
        Some(Stamp { is_precise, ..stamp })
    }
}

/// Whether the line that `text` starts with is the first of a record.
pub fn starts_record(text: &[u8]) -> bool {
    // Most lines near a known message are frames, which this spares the patterns.
    !text.starts_with(b"\t") && Line::of(&first_line(text)).starts_record()
}

/// A block must not part a message from the line before it, which has its time.
pub fn starts_block(_behind: &[u8], ahead: &[u8]) -> bool {
    starts_record(ahead) && !LEVEL_AND_MESSAGE.is_match(Line::of(&first_line(ahead)).text)
}

pub fn has_records(sample: &[u8]) -> bool {
    record_starts(sample).next().is_some()
}

fn sampled_lines(sample: &[u8]) -> impl Iterator<Item = Cow<'_, [u8]>> {
    record_starts(sample).take(SAMPLED_RECORDS).map(|start| first_line(&sample[start..]))
}

/// Whether a text is an application's log even without any known message: most of its records have a library's level,
/// or a time and a logger's name.
pub fn has_library_layout(sample: &[u8]) -> bool {
    let is_librarys = |text: &[u8]| {
        let line = Line::of(text);
        let header = line.header();
        match json::parse(line.text) {
            Some(fields) => json::is_from_library(&fields),
            None if DATABASE_LEVEL.is_match(header) => false,
            None if GC_LINE.is_match(header) => true,
            None => {
                [has_level(header), line.stamp().is_some(), LOGGER_NAME.is_match(header)]
                    .map(u8::from)
                    .iter()
                    .sum::<u8>()
                    >= 2
            }
        }
    };
    let votes: Vec<bool> = sampled_lines(sample).map(|line| is_librarys(&line)).collect();
    2 * votes.iter().filter(|&&is_for| is_for).count() >= votes.len().max(1)
}

/// Whether one of a text's first lines has a time and a level, or is a frame of a stack trace, as no configuration's is.
pub fn has_times_or_frames(sample: &[u8]) -> bool {
    let is_logs = |text: &[u8]| {
        let line = first_line(text);
        let starts_with_time =
            Stamp::find(&line).is_some_and(|(colon, _)| colon < OWN_STAMP_BYTES && !line[..colon].contains(&b'='));
        (starts_with_time && has_level(&line)) || Frame::of_line(&String::from_utf8_lossy(&line)).is_some()
    };
    line_starts(sample)
        .take(SAMPLED_RECORDS)
        .any(|start| !sample[start..].starts_with(b"#") && is_logs(&sample[start..]))
}

/// Whether a Java or .NET program wrote the text, and not some other one with a like layout, such as Patroni.
pub fn names_loggers(sample: &[u8]) -> bool {
    sampled_lines(sample).any(|line| LOGGER_NAME.is_match(&line) || GC_LINE.is_match(&line))
}

/// Whether the first line of JSON in a file is from a logging library. A banner or a cut line may come before it.
pub fn has_json_layout(sample: &[u8]) -> bool {
    // Spring Boot's banner has about ten lines, and every log that is read passes through here.
    const SEARCHED_LINES: usize = 50;
    let lines = sample.split(|&byte| byte == b'\n').take(SEARCHED_LINES).map(plain);
    let is_librarys = |line: Cow<[u8]>| json::parse(Line::of(&line).text).map(|fields| json::is_from_library(&fields));
    let first = lines.filter(|line| line.trim_ascii_end().ends_with(b"}")).find_map(is_librarys);
    json::parse_indented(sample).map(|fields| json::is_from_library(&fields)).or(first) == Some(true)
}

pub fn line_starts(text: &[u8]) -> impl DoubleEndedIterator<Item = usize> {
    std::iter::once(0).chain(memchr::memchr_iter(b'\n', text).map(|feed| feed + 1))
}

pub fn record_starts(text: &[u8]) -> impl DoubleEndedIterator<Item = usize> {
    line_starts(text).filter(|&start| starts_record(&text[start..]))
}

pub fn line_start(text: &[u8], offset: usize) -> usize {
    memrchr(b'\n', &text[..offset]).map_or(0, |feed| feed + 1)
}

/// The record that holds the byte at `offset`. It starts no earlier than `known_start`, which is a record's start.
pub fn record_around(text: &[u8], known_start: usize, offset: usize) -> Range<usize> {
    let after_feed = |from: usize| move |feed: usize| from + feed + 1;
    let is_start = |&start: &usize| starts_record(&text[start..]);
    let mut earlier_lines = memchr::memrchr_iter(b'\n', &text[known_start..offset]).map(after_feed(known_start));
    let mut later_lines = memchr::memchr_iter(b'\n', &text[offset..]).map(after_feed(offset));
    earlier_lines.find(is_start).unwrap_or(known_start)..later_lines.find(is_start).unwrap_or(text.len())
}

/// The first time in a record's first line, and the text on both sides of that time and its date.
pub fn around_stamp(record: &[u8]) -> Option<(Stamp, [&[u8]; 2])> {
    let (colon, stamp) = Stamp::find(up_to_line_feed(&record[..record.len().min(HEADER_BYTES)]))?;
    let (before, after) = record.split_at(colon);
    let start = before.iter().rposition(|byte| !matches!(byte, b'0'..=b'9' | b'-' | b'/' | b' ' | b'T'));
    let end = after.iter().position(|byte| !matches!(byte, b'0'..=b'9' | b':' | b'.' | b','))?;
    Some((stamp, [&before[..start.map_or(0, |last| last + 1)], &after[end..]]))
}

/// The stamp of a line in a text layout, if the line starts a record.
pub fn stamp_of_line(text: &[u8]) -> Option<Stamp> {
    let first = (!text.starts_with(b"\t")).then(|| first_line(text))?;
    let line = Line::of(&first);
    line.stamp().filter(|_| !CONTINUATION.is_match(line.header()))
}

fn json_header(fields: &json::Fields, line: &Line) -> Header {
    let mut header = json::header(fields);
    if let Some(collected) = line.collectors_stamp() {
        header.stamp = Some(header.stamp.map_or(collected, |stamp| stamp.completed_by(collected)));
    }
    header
}

/// `before` is the text before the record, whose last line may have the record's time.
fn text_header(before: &[u8], line: &Line) -> Header {
    let line_before = before.len().checked_sub(1).filter(|_| LEVEL_AND_MESSAGE.is_match(line.text));
    let stamp_before = line_before.and_then(|feed| stamp_of_line(&before[line_start(before, feed)..]));
    Header::of_text(line.text, stamp_before.or_else(|| line.stamp()))
}

/// The header of the record that starts at `start`.
pub fn header_at(text: &[u8], start: usize) -> Header {
    let first = first_line(&text[start..]);
    let line = Line::of(&first);
    match json::parse_indented(&text[start..]).or_else(|| json::parse(line.text)) {
        Some(fields) => json_header(&fields, &line),
        None => text_header(&text[..start], &line),
    }
}

/// A record's header, and its message and stack trace without any prefix or JSON around them.
pub fn record_at(text: &[u8], range: Range<usize>) -> (Header, String) {
    let record = plain(&text[range.clone()]);
    let first = Line::of(up_to_line_feed(&record));
    if let Some(fields) = json::parse_indented(&record).or_else(|| json::parse(first.text)) {
        return (json_header(&fields, &first), json::text(&fields));
    }
    let mut message = Vec::with_capacity(record.len() + 1);
    let mut start = 0;
    for end in memchr::memchr_iter(b'\n', &record).chain([record.len()]) {
        let line = &record[std::mem::replace(&mut start, end + 1)..end];
        message.extend_from_slice(if line.starts_with(b"\t") { line } else { Line::of(line).text }.trim_ascii_end());
        message.push(b'\n');
    }
    (text_header(&text[..range.start], &first), UTF_8.decode_without_bom_handling(&message).0.into_owned())
}
