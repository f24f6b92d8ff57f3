//! `log_destination = stderr`: a prefix, a label and text. Further lines of the text start with a tab.

use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::engine::Engine;
use crate::sources::slow_log::parse::event::{Event, Skip};
use crate::sources::slow_log::parse::postgres::language::{Label, find_label};
use crate::sources::slow_log::parse::postgres::message::{Message, holds_sql};
use crate::sources::slow_log::parse::text::{Cursor, is_blank, lines, split_line, without_padding};
use crate::sources::slow_log::parse::{Decoder, Format, Grammar, Options, Parsing};
use crate::sql;

pub static FORMAT: Format = Format {
    name: "stderr",
    detect,
    decoder: Decoder::Native(Grammar { engine: Engine::Postgres, starts_record, is_finished, parse }),
};

/// Applications write `ERROR: ` and `INFO:    ` too. Only the server writes exactly two spaces, or a statement.
fn detect(sample: &[u8], _: &Options) -> Option<usize> {
    let shows = |line: &[u8]| {
        find_label(line).is_some_and(|found| match (found.label, &line[found.text_start..]) {
            (Label::Remark, _) | (_, [b' ', ..]) => false,
            (label, text) => found.has_two_spaces || (label == Label::Log && holds_sql(text)),
        })
    };
    lines(sample).find(|(_, line)| shows(without_padding(line))).map(|(offset, _)| offset)
}

fn starts_record(_: &[u8], ahead: &[u8]) -> bool {
    let line = split_line(ahead).0;
    without_padding(line) == line && find_label(line).is_some_and(|found| !found.label.is_follow_up())
}

fn is_finished(record: &[u8]) -> bool {
    // A container's runtime writes a message line by line. A plan has a cost at least, or its closing brace.
    let lacks_plan = split_line(record).0.ends_with(b"plan:")
        && memchr::memmem::find(record, b"  (cost=").is_none()
        && !record.trim_ascii_end().ends_with(b"\n\t}");
    record.ends_with(b"\n") && !lacks_plan
}

fn parse<'a>(block: &'a [u8], parsing: &mut Parsing<'a, '_>) -> u64 {
    let mut cursor = Cursor::new(block);
    let mut open: Option<(Message, Event)> = None;
    let mut in_stray_text = false;
    while !cursor.rest.is_empty() {
        cursor.rest = without_padding(cursor.rest);
        let start = cursor.rest;
        let number = cursor.line;
        let line = cursor.take_long_line();
        let Some(found) = parsing.caches.prefixes.split(line) else {
            if !is_blank(line) && (!std::mem::replace(&mut in_stray_text, true) || is_lost_statement(line)) {
                if let Some((message, event)) = open.take() {
                    message.deliver(event, parsing);
                }
                parsing.skip(number, if str::from_utf8(line).is_ok() { Skip::Stray } else { Skip::OtherEncoding });
            }
            continue;
        };
        take_continuation(&mut cursor, found.label, &start[found.text_start..]);
        let text = cursor.since(&start[found.text_start..]);
        match (found.label, &mut open) {
            (Label::Detail, Some((message, _))) => message.detail = text,
            (Label::Context, Some((message, _))) => message.context = text,
            (Label::Statement, Some((message, _))) => message.statement = text,
            (label, _) if label.is_follow_up() => {}
            (label, _) => {
                if let Some((message, event)) = &open {
                    message.deliver(*event, parsing);
                }
                let event = parsing.caches.prefixes.layout().read(found.prefix, number, &mut parsing.caches.clock);
                open = Some((Message::new(label, text), event));
                in_stray_text = false;
            }
        }
    }
    if let Some((message, event)) = open {
        message.deliver(event, parsing);
    }
    cursor.line
}

/// A duration in an unknown language or encoding. Each counts, where a run of other stray lines counts once.
#[cold]
fn is_lost_statement(line: &[u8]) -> bool {
    static DURATION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u): \d+\.\d{3} ").expect("a valid pattern"));
    !line.starts_with(b"\t") && DURATION.is_match(line)
}

/// Passes the further lines of a text that starts at `text`, in the line before the cursor.
#[inline]
fn take_continuation(cursor: &mut Cursor, label: Label, text: &[u8]) {
    match cursor.rest {
        // A prefix, or another program's line: either way it starts with a year.
        [] | [b'1' | b'2', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b'-', ..] => {}
        [b'\t', ..] => {
            while cursor.rest.starts_with(b"\t") {
                cursor.take_line();
            }
        }
        _ => take_untabbed(cursor, label, text),
    }
}

/// Some exports lose the tabs. Other programs' output lands in the log without one too, and must not pass for SQL.
#[cold]
fn take_untabbed(cursor: &mut Cursor, label: Label, text: &[u8]) {
    static FOREIGN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)^(?:\[?\d{4}[-/]\d\d|[a-z_./-]+: |[A-Z]+: )").expect("a valid pattern"));
    let continues = |rest: &[u8]| {
        let line = without_padding(split_line(rest).0);
        !rest.is_empty() && find_label(line).is_none() && !FOREIGN.is_match(line)
    };
    let first = split_line(text).0;
    if !(continues(cursor.rest) && (label.is_follow_up() || holds_sql(first))) {
        return;
    }
    let mut end = *cursor;
    while continues(end.rest) {
        end.take_line();
    }
    let lines = &text[..text.len() - end.rest.len()];
    let is_sql = label == Label::Statement || !(label.is_follow_up() || first.trim_ascii_end().ends_with(b"plan:"));
    let own_bytes = if is_sql { sql::statement_bytes(lines, Engine::Postgres) } else { lines.len() };
    while text.len() - cursor.rest.len() < own_bytes {
        cursor.take_line();
    }
}
