//! `log_destination = csvlog`, as the server writes it or as a spreadsheet saves it again.
//!
//! A line that has a record's first columns starts a record, even inside quotes. Text in a field cannot imitate those
//! columns, as its quotes are doubled; and a record that was cut short then costs only itself.

use bumpalo::Bump;
use memchr::memchr_iter;
use nom::Parser;
use nom::character::complete::one_of;

use crate::engine::Engine;
use crate::simd::find;
use crate::sources::slow_log::parse::client::without_port;
use crate::sources::slow_log::parse::event::{Event, Skip};
use crate::sources::slow_log::parse::postgres::language::Label;
use crate::sources::slow_log::parse::postgres::message::Message;
use crate::sources::slow_log::parse::postgres::prefix::process_of_session;
use crate::sources::slow_log::parse::text::{
    Cursor, Parsed, integer, is_blank, leading, lines, split_line, without_padding,
};
use crate::sources::slow_log::parse::{Decoder, Format, Grammar, Options, Parsing};

pub static FORMAT: Format = Format {
    name: "csvlog",
    detect,
    decoder: Decoder::Native(Grammar { engine: Engine::Postgres, starts_record, is_finished, parse }),
};

const TIME: usize = 0;
const USER: usize = 1;
const DATABASE: usize = 2;
const PROCESS: usize = 3;
const CLIENT: usize = 4;
const SESSION: usize = 5;
const SEVERITY: usize = 11;
const MESSAGE: usize = 13;
const DETAIL: usize = 14;
const CONTEXT: usize = 18;
const QUERY: usize = 19;
/// Servers write 23 to 26 columns. None after these is read.
const COLUMNS: usize = 20;

fn detect(sample: &[u8], _: &Options) -> Option<usize> {
    lines(sample).find(|(_, line)| opens_record(without_padding(line))).map(|(offset, _)| offset)
}

fn starts_record(_: &[u8], ahead: &[u8]) -> bool {
    opens_record(ahead)
}

fn is_finished(text: &[u8]) -> bool {
    text.ends_with(b"\n") && record(text, &mut [Field::default(); COLUMNS]).is_some()
}

/// The separator that follows the time in the first column.
#[inline]
fn separator(line: &[u8]) -> Option<u8> {
    const SHORTEST_TIME: usize = "2025/3/4 9:10".len();
    const LONGEST_TIME: usize = "\"2025-03-04 09:10:01.250000 +05:45\"".len();
    let [b'1' | b'2', _, _, _, b'-' | b'/', ..] = line.strip_prefix(b"\"").unwrap_or(line) else { return None };
    line.iter().take(LONGEST_TIME + 1).skip(SHORTEST_TIME).copied().find(|byte| matches!(byte, b',' | b';' | b'\t'))
}

fn opens_record(text: &[u8]) -> bool {
    const MAX_OPENING_BYTES: usize = 1024;
    let Some(separator) = separator(text) else { return false };
    let mut rest = split_line(&text[..text.len().min(MAX_OPENING_BYTES)]).0;
    let mut next = || {
        let (after, field) = field(rest, separator).ok()?;
        rest = after.strip_prefix(&[separator])?;
        Some(field.raw)
    };
    // Any decimal would pass for a session id, but for the eight digits of its time.
    let is_session = |id: &[u8]| id.get(8) == Some(&b'.') && process_of_session(id).is_some();
    (0..SESSION).all(|_| next().is_some()) && next().is_some_and(is_session)
}

#[derive(Clone, Copy, Default)]
struct Field<'a> {
    raw: &'a [u8],
    has_doubled_quotes: bool,
    line_feeds: u32,
}

impl<'a> Field<'a> {
    #[inline]
    fn text(self, arena: &'a Bump) -> &'a [u8] {
        if !self.has_doubled_quotes {
            return self.raw;
        }
        let text = arena.alloc_slice_copy(self.raw);
        let mut length = 0;
        let mut from = 0;
        for end in memchr_iter(b'"', self.raw).step_by(2).chain([self.raw.len()]) {
            text.copy_within(from..end, length);
            length = length + end - from;
            from = end + 1;
        }
        &text[..length]
    }
}

#[inline(always)]
fn field(input: &[u8], separator: u8) -> Parsed<'_, Field<'_>> {
    // Half of the columns are empty.
    if input.first() == Some(&separator) {
        return Ok((input, Field::default()));
    }
    let Some(body) = input.strip_prefix(b"\"") else {
        let (raw, rest) =
            input.split_at(find(input, 0, |lanes| lanes.is(separator) | lanes.is(b'\n')).unwrap_or(input.len()));
        return Ok((rest, Field { raw, ..Field::default() }));
    };
    let mut field = Field::default();
    let mut at = 0;
    loop {
        at = find(body, at, |lanes| lanes.is(b'"') | lanes.is(b'\n')).ok_or(nom::Err::Error(()))?;
        match &body[at..] {
            [b'\n', next_line @ ..] if opens_record(next_line) => return Err(nom::Err::Error(())),
            [b'\n', ..] => (field.line_feeds, at) = (field.line_feeds + 1, at + 1),
            [_, b'"', ..] => (field.has_doubled_quotes, at) = (true, at + 2),
            _ => return Ok((&body[at + 1..], Field { raw: &body[..at], ..field })),
        }
    }
}

/// Fills `fields`, and returns what follows the record and how many line feeds it took.
#[inline]
fn record<'a>(mut input: &'a [u8], fields: &mut [Field<'a>; COLUMNS]) -> Option<(&'a [u8], u64)> {
    let separator = separator(input)?;
    let mut count = 0;
    let mut line_feeds = 0;
    loop {
        let (rest, field) = field(input, separator).ok()?;
        if let Some(slot) = fields.get_mut(count) {
            *slot = field;
        }
        count += 1;
        line_feeds += u64::from(field.line_feeds);
        match rest.split_first() {
            Some((&next, rest)) if next == separator => input = rest,
            _ if count < COLUMNS => return None,
            None => return Some((rest, line_feeds)),
            Some(_) => {
                let ending: Parsed<_> = one_of("\n").parse(rest.strip_prefix(b"\r").unwrap_or(rest));
                return ending.ok().map(|(rest, _)| (rest, line_feeds + 1));
            }
        }
    }
}

fn parse<'a>(block: &'a [u8], parsing: &mut Parsing<'a, '_>) -> u64 {
    let mut cursor = Cursor::new(block);
    let mut fields = [Field::default(); COLUMNS];
    let mut in_stray_text = false;
    while !cursor.rest.is_empty() {
        cursor.rest = without_padding(cursor.rest);
        let line = cursor.line;
        let is_next = !in_stray_text || opens_record(cursor.rest);
        let Some((rest, line_feeds)) = is_next.then(|| record(cursor.rest, &mut fields)).flatten() else {
            let text = cursor.take_line();
            if is_next && !is_blank(text) {
                parsing.skip(line, if opens_record(text) { Skip::Malformed } else { Skip::Stray });
                in_stray_text = true;
            }
            continue;
        };
        cursor = Cursor { rest, line: line + line_feeds };
        in_stray_text = false;
        let Some(severity) = Label::named(fields[SEVERITY].raw) else {
            parsing.skip(
                line,
                if str::from_utf8(fields[SEVERITY].raw).is_ok() { Skip::Malformed } else { Skip::OtherEncoding },
            );
            continue;
        };
        let text = |column: usize| fields[column].text(parsing.arena);
        let message = Message {
            severity,
            text: text(MESSAGE),
            detail: text(DETAIL),
            context: text(CONTEXT),
            statement: text(QUERY),
        };
        let event = Event {
            line,
            session: leading(integer, fields[PROCESS].raw).unwrap_or(0),
            user: text(USER),
            database: Some(text(DATABASE)),
            client: without_port(fields[CLIENT].raw),
            end: parsing.caches.clock.read(fields[TIME].raw).map(|(_, stamp)| stamp),
            ..Event::default()
        };
        message.deliver(event, parsing);
    }
    cursor.line
}
