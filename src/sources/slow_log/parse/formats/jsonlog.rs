//! `log_destination = jsonlog`: one flat object on each line.

use bumpalo::Bump;
use nom::Parser;
use nom::bytes::complete::take_till1;

use crate::engine::Engine;
use crate::simd::Finder;
use crate::sources::slow_log::parse::event::{Event, Skip};
use crate::sources::slow_log::parse::postgres::language::Label;
use crate::sources::slow_log::parse::postgres::message::Message;
use crate::sources::slow_log::parse::text::{
    Cursor, Parsed, integer, is_blank, leading, lines, skip_spaces, without_padding,
};
use crate::sources::slow_log::parse::{Decoder, Format, Grammar, Options, Parsing};

pub static FORMAT: Format = Format {
    name: "jsonlog",
    detect,
    decoder: Decoder::Native(Grammar { engine: Engine::Postgres, starts_record, is_finished, parse }),
};

fn detect(sample: &[u8], _: &Options) -> Option<usize> {
    let shows = |line| {
        record(without_padding(line))
            .is_some_and(|record| !record.severity.raw.is_empty() && !record.time.raw.is_empty())
    };
    lines(sample).find(|(_, line)| shows(line)).map(|(offset, _)| offset)
}

fn starts_record(_: &[u8], _: &[u8]) -> bool {
    true
}

fn is_finished(record: &[u8]) -> bool {
    record.ends_with(b"\n")
}

/// A string with its quotes, or a bare value.
#[derive(Clone, Copy, Default)]
struct Value<'a> {
    raw: &'a [u8],
    has_escapes: bool,
}

impl<'a> Value<'a> {
    #[inline]
    fn bare(self) -> &'a [u8] {
        match self.raw {
            b"null" => b"",
            [b'"', text @ .., b'"'] | text => text,
        }
    }

    #[inline]
    fn text(self, arena: &'a Bump) -> Option<&'a [u8]> {
        if !self.has_escapes {
            return Some(self.bare());
        }
        let escaped = self.bare();
        let mut backslashes = Finder::default();
        let text = arena.alloc_slice_copy(escaped);
        let mut from = 0;
        let mut length = 0;
        while let Some(at) = backslashes.next(escaped, from, |lanes| lanes.is(b'\\')) {
            text[length..][..at - from].copy_from_slice(&escaped[from..at]);
            length += at - from + 1;
            text[length - 1] = match escaped[at + 1] {
                b'n' => b'\n',
                b't' => b'\t',
                byte @ (b'"' | b'\\') => byte,
                _ => return self.text_with_rare_escapes(arena),
            };
            from = at + 2;
        }
        text.copy_within(from.., length);
        Some(&text[..length + escaped.len() - from])
    }

    fn text_with_rare_escapes(self, arena: &'a Bump) -> Option<&'a [u8]> {
        let text: String = serde_json::from_str(&String::from_utf8_lossy(self.raw)).ok()?;
        Some(arena.alloc_str(&text).as_bytes())
    }
}

/// The value at `at`, and where it ends. `marks` finds the line's quotes and backslashes.
#[inline(always)]
fn value<'a>(line: &'a [u8], mut at: usize, marks: &mut Finder) -> Option<(Value<'a>, usize)> {
    at = line.len() - skip_spaces(&line[at..]).len();
    if line.get(at) != Some(&b'"') {
        let bare: Parsed<_> = take_till1(|byte| matches!(byte, b',' | b'}' | b'{' | b'[' | b' ')).parse(&line[at..]);
        return bare.ok().map(|(_, raw)| (Value { raw, has_escapes: false }, at + raw.len()));
    }
    let mut end = at + 1;
    let mut has_escapes = false;
    loop {
        end = marks.next(line, end, |lanes| lanes.is(b'"') | lanes.is(b'\\'))?;
        if line[end] == b'"' {
            return Some((Value { raw: &line[at..=end], has_escapes }, end + 1));
        }
        end += 2;
        has_escapes = true;
    }
}

#[derive(Default)]
struct Record<'a> {
    time: Value<'a>,
    user: Value<'a>,
    database: Value<'a>,
    process: Value<'a>,
    client: Value<'a>,
    severity: Value<'a>,
    message: Value<'a>,
    detail: Value<'a>,
    context: Value<'a>,
    statement: Value<'a>,
}

#[inline]
fn record(line: &[u8]) -> Option<Record<'_>> {
    let mut record = Record::default();
    let mut marks = Finder::default();
    let mut at = line.starts_with(b"{").then_some(1)?;
    loop {
        let (key, colon) = value(line, at, &mut marks).filter(|&(_, colon)| line.get(colon) == Some(&b':'))?;
        let (value, end) = value(line, colon + 1, &mut marks)?;
        match key.bare() {
            b"timestamp" => record.time = value,
            b"user" => record.user = value,
            b"dbname" => record.database = value,
            b"pid" => record.process = value,
            b"remote_host" => record.client = value,
            b"error_severity" => record.severity = value,
            b"message" => record.message = value,
            b"detail" => record.detail = value,
            b"context" => record.context = value,
            b"statement" => record.statement = value,
            _ => {}
        }
        match skip_spaces(&line[end..]) {
            [b',', rest @ ..] => at = line.len() - rest.len(),
            [b'}', rest @ ..] => return is_blank(rest).then_some(record),
            _ => return None,
        }
    }
}

fn parse<'a>(block: &'a [u8], parsing: &mut Parsing<'a, '_>) -> u64 {
    let mut cursor = Cursor::new(block);
    while !cursor.rest.is_empty() {
        let number = cursor.line;
        let line = without_padding(cursor.take_line());
        if !is_blank(line) && deliver(line, number, parsing).is_none() {
            parsing.skip(number, if line.starts_with(b"{") { Skip::Malformed } else { Skip::Stray });
        }
    }
    cursor.line
}

fn deliver<'a>(text: &'a [u8], line: u64, parsing: &mut Parsing<'a, '_>) -> Option<()> {
    let record = record(text)?;
    let arena = parsing.arena;
    let message = Message {
        severity: Label::named(record.severity.bare())?,
        text: record.message.text(arena)?,
        detail: record.detail.text(arena)?,
        context: record.context.text(arena)?,
        statement: record.statement.text(arena)?,
    };
    let event = Event {
        line,
        end: parsing.caches.clock.read(record.time.bare()).map(|(_, stamp)| stamp),
        session: leading(integer, record.process.bare()).unwrap_or(0),
        user: record.user.text(arena)?,
        database: Some(record.database.text(arena)?),
        client: record.client.bare(),
        ..Event::default()
    };
    message.deliver(event, parsing);
    Some(())
}
