//! `log_destination = jsonlog`: one flat object on each line.

use bumpalo::Bump;
use nom::Parser;
use nom::bytes::complete::take_till1;
use nom::character::complete::char;
use nom::sequence::separated_pair;

use super::language::Label;
use super::message::Message;
use crate::engine::Engine;
use crate::lanes::find;
use crate::parse::event::{Event, Skip};
use crate::parse::text::{Cursor, Parsed, integer, is_blank, leading, lines, skip_spaces, without_padding};
use crate::parse::{Format, Grammar, Options, Parsing, Reading};

pub static FORMAT: Format = Format {
    name: "jsonlog",
    detect,
    reading: Reading::Native(Grammar { engine: Engine::Postgres, starts_record, is_finished, parse }),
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
        // Read as bytes, because the server writes each database's own encoding.
        serde::Deserializer::deserialize_bytes(&mut serde_json::Deserializer::from_slice(self.raw), IntoArena(arena))
            .ok()
    }
}

struct IntoArena<'a>(&'a Bump);

impl<'a> serde::de::Visitor<'_> for IntoArena<'a> {
    type Value = &'a [u8];

    fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<&'a [u8], E> {
        Ok(self.0.alloc_slice_copy(bytes))
    }
}

#[inline(always)]
fn value(input: &[u8]) -> Parsed<'_, Value<'_>> {
    let input = skip_spaces(input);
    if !input.starts_with(b"\"") {
        return take_till1(|byte| matches!(byte, b',' | b'}' | b'{' | b'[' | b' '))
            .map(|raw| Value { raw, has_escapes: false })
            .parse(input);
    }
    let (mut at, mut has_escapes) = (1, false);
    loop {
        at = find(input, at, |lanes| lanes.is(b'"') | lanes.is(b'\\')).ok_or(nom::Err::Error(()))?;
        if input[at] == b'"' {
            return Ok((&input[at + 1..], Value { raw: &input[..=at], has_escapes }));
        }
        (at, has_escapes) = (at + 2, true);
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
    let (mut record, mut input) = (Record::default(), line.strip_prefix(b"{")?);
    loop {
        let (rest, (key, value)) = separated_pair(value, char(':'), value).parse(input).ok()?;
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
        match skip_spaces(rest) {
            [b',', rest @ ..] => input = rest,
            [b'}', rest @ ..] => return is_blank(rest).then_some(record),
            _ => return None,
        }
    }
}

fn parse<'a>(block: &'a [u8], parsing: &mut Parsing<'a, '_>) -> u64 {
    let mut cursor = Cursor::new(block);
    while !cursor.rest.is_empty() {
        let (number, line) = (cursor.line, without_padding(cursor.take_line()));
        if !is_blank(line) && deliver(line, number, parsing).is_none() {
            parsing.skip(number, if line.starts_with(b"{") { Skip::Malformed } else { Skip::Stray });
        }
    }
    cursor.line
}

fn deliver<'a>(text: &'a [u8], line: u64, parsing: &mut Parsing<'a, '_>) -> Option<()> {
    let (record, arena) = (record(text)?, parsing.arena);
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
