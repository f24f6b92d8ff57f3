//! The slow log of MySQL, MariaDB, Percona Server and TiDB.
//!
//! Nothing in it is escaped, so a string can imitate a record and no split is provably right. One local rule serves
//! every block size: a record starts at an opening header line that follows a `;`, or whose header has a `Query_time`.

mod header;
mod usual;

use std::hint::cold_path;

use memchr::memmem;
use nom::Parser;
use nom::bytes::complete::tag;
use nom::sequence::{preceded, terminated};

use crate::engine::Engine;
use crate::simd::{find_byte, has_shape};
use crate::sources::slow_log::parse::clock::{Clock, epoch};
use crate::sources::slow_log::parse::event::{Event, Kind, MAX_DURATION_US, Open, Plan, Skip, Stamp};
use crate::sources::slow_log::parse::innodb::{is_error_log, read_deadlock, starts_deadlock};
use crate::sources::slow_log::parse::text::{
    Cursor, Parsed, integer, is_blank, leading, lines, split_line, without_padding,
};
use crate::sources::slow_log::parse::{Decoder, Format, Grammar, Options, Parsing};
use header::{ADMINISTRATOR_COMMAND, Header, Opener, ends_statement};

/// Opens a transaction in InnoDB's report of a deadlock, which can share a stream with the slow log.
const STATUS_TRANSACTION: &[u8] = b"TRANSACTION ";

pub static FORMAT: Format = Format {
    name: "mysql",
    detect,
    decoder: Decoder::Native(Grammar { engine: Engine::MySql, starts_record, is_finished, parse }),
};

fn detect(sample: &[u8], _: &Options) -> Option<usize> {
    let shows = |rest: &[u8], line: &[u8]| banner_version(line).is_some() || has_header(without_padding(rest));
    lines(sample).find(|&(offset, line)| shows(&sample[offset..], line)).map(|(offset, _)| offset)
}

fn starts_record(behind: &[u8], ahead: &[u8]) -> bool {
    Opener::of(ahead).is_some_and(|opener| ends_statement(behind) || (opener == Opener::Time && has_header(ahead)))
}

fn has_header(text: &[u8]) -> bool {
    Opener::of(text).is_some()
        && Header::read(&mut Cursor::new(text), &mut Event::default(), &mut Clock::new(None)).has_duration
}

fn is_finished(record: &[u8]) -> bool {
    let mut cursor = Cursor::new(record);
    Header::read(&mut cursor, &mut Event::default(), &mut Clock::new(None));
    let body = lines(cursor.rest).map(|(_, line)| line.trim_ascii_end());
    let body: Vec<&[u8]> = body.filter(|line| !is_blank(line) && !is_error_log(line)).collect();
    record.ends_with(b"\n")
        && match body[..] {
            [only] if used_database(only).is_some() => false,
            [.., last] => is_banner_end(last) || (last.ends_with(b";") && set_timestamp(last).is_none()),
            [] => false,
        }
}

fn parse<'a>(block: &'a [u8], parsing: &mut Parsing<'a, '_>) -> u64 {
    let mut cursor = Cursor::new(block);
    let mut in_stray_text = false;
    while !cursor.rest.is_empty() {
        if let Some(event) = usual::read_header(&mut cursor, &mut parsing.caches.clock) {
            in_stray_text = !body(event, &Header::with_duration(), &mut cursor, parsing);
            continue;
        }
        cold_path();
        cursor.rest = without_padding(cursor.rest);
        let line = cursor.line;
        if Opener::of(cursor.rest).is_some() {
            in_stray_text = !record(&mut cursor, parsing);
            continue;
        }
        if starts_deadlock(cursor.rest) {
            read_deadlock(&mut cursor, parsing);
            pass_error_log(&mut cursor);
            continue;
        }
        let text = cursor.take_line();
        if let Some(version) = banner_version(text) {
            parsing.events.push(Event { kind: Kind::Open(Open::Banner), line, sql: version, ..Event::default() });
            in_stray_text = false;
        } else if !(is_blank(text)
            || is_banner_port(text)
            || is_banner_end(text)
            || std::mem::replace(&mut in_stray_text, true))
        {
            parsing.skip(line, Skip::Stray);
        }
    }
    cursor.line
}

/// Reads the record at an opening line. Returns false if it has no duration, and its text is yet to be passed over.
#[inline(never)]
fn record<'a>(cursor: &mut Cursor<'a>, parsing: &mut Parsing<'a, '_>) -> bool {
    let mut event = Event { line: cursor.line, ..Event::default() };
    let start = cursor.rest;
    let header = Header::read(cursor, &mut event, &mut parsing.caches.clock);
    // TiDB writes no banner, so each of its records stands in for one.
    if event.database.is_some() && split_line(start).1.starts_with(b"# Txn_start_ts: ") {
        parsing.events.push(Event {
            kind: Kind::Open(Open::Banner),
            line: event.line,
            sql: b"TiDB",
            ..Event::default()
        });
    }
    body(event, &header, cursor, parsing)
}

/// Reads what follows the header, which has filled in `event`. Returns what `record` does.
#[inline(always)]
fn body<'a>(mut event: Event<'a>, header: &Header<'a>, cursor: &mut Cursor<'a>, parsing: &mut Parsing<'a, '_>) -> bool {
    if let Some(database) = take_use(cursor) {
        parsing.events.push(Event { kind: Kind::Open(Open::Use), line: event.line, sql: database, ..Event::default() });
    }
    if !header.has_duration {
        parsing.skip(event.line, Skip::Malformed);
        return false;
    }
    // From 8.0.14 `SET timestamp` is the start. Those servers write an ISO `# Time`, which is always the end.
    let timestamp = take_set_timestamp(cursor, event.end.is_none());
    event.end = event.end.or(timestamp).or_else(|| parsing.caches.clock.read_compact(header.compact_time));
    event.sql = take_statement(cursor);
    pass_error_log(cursor);
    if let Some(candidate_indexes) = header.possible_keys {
        event.plan = Some(parsing.arena.alloc(Plan { candidate_indexes, ..Default::default() }));
    }
    match event.sql {
        [b'#', b' ', command @ ..] if event.sql.starts_with(ADMINISTRATOR_COMMAND) => event.sql = command,
        [b't', ..] if event.sql.starts_with(b"throttle: ") => {
            event = Event { kind: Kind::Summary, is_sampled: true, rows_examined: None, rows_sent: None, ..event };
        }
        // The fingerprint leaves out the values that TiDB appends, but each set of them would need a key of its own.
        [.., b']', b';'] => {
            event.sql = memmem::find(event.sql, b" [arguments: ").map_or(event.sql, |end| &event.sql[..end])
        }
        _ => {}
    }
    if event.duration_us > MAX_DURATION_US {
        parsing.skip(event.line, Skip::ImpossibleDuration);
    } else {
        event.lock_us = event.lock_us.filter(|&lock_us| lock_us <= MAX_DURATION_US);
        parsing.records += 1;
        // With the room made first, the event is written in place and not copied there.
        parsing.events.extend([event]);
    }
    true
}

fn used_database(line: &[u8]) -> Option<&[u8]> {
    match line.strip_prefix(b"use ")?.trim_ascii_end().strip_suffix(b";")? {
        [b'`', name @ .., b'`'] | name => Some(name),
    }
}

/// A `use` line with nothing after it is the statement itself.
#[inline(always)]
fn take_use<'a>(cursor: &mut Cursor<'a>) -> Option<&'a [u8]> {
    if !cursor.rest.starts_with(b"use ") {
        return None;
    }
    let mut after = *cursor;
    let database =
        used_database(after.take_line()).filter(|_| !after.rest.is_empty() && Opener::of(after.rest).is_none())?;
    *cursor = after;
    Some(database)
}

/// The digits of `SET timestamp=1741050900;`, which may set insert ids first.
#[inline(always)]
fn set_timestamp(line: &[u8]) -> Option<&[u8]> {
    line.strip_prefix(b"SET timestamp=").or_else(|| after_insert_ids(line))?.trim_ascii_end().strip_suffix(b";")
}

fn after_insert_ids(line: &[u8]) -> Option<&[u8]> {
    let mut settings = line.strip_prefix(b"SET ")?;
    for name in [&b"last_insert_id="[..], b"insert_id="] {
        let skipped: Parsed<u64> = preceded(tag(name), terminated(integer, tag(","))).parse(settings);
        settings = skipped.map_or(settings, |(rest, _)| rest);
    }
    settings.strip_prefix(b"timestamp=")
}

#[inline(always)]
fn take_set_timestamp(cursor: &mut Cursor, is_needed: bool) -> Option<Stamp> {
    const USUAL: &[u8] = b"SET timestamp=0000000000;\n";
    if !is_needed
        && let Some((line, rest)) = cursor.rest.split_at_checked(USUAL.len())
        && has_shape(line, USUAL)
    {
        *cursor = Cursor { rest, line: cursor.line + 1 };
        return None;
    }
    cold_path();
    let mut after = *cursor;
    let digits = set_timestamp(after.take_line())?;
    *cursor = after;
    is_needed.then(|| leading(epoch, digits)).flatten()
}

#[inline(always)]
fn take_statement<'a>(cursor: &mut Cursor<'a>) -> &'a [u8] {
    // Most statements are one line that starts with a word, and have the next record straight after them.
    if cursor.rest.first().is_some_and(u8::is_ascii_alphabetic)
        && !cursor.rest.starts_with(STATUS_TRANSACTION)
        && let Some(end) = find_byte(cursor.rest, b'\n')
        && cursor.rest[end - 1..].starts_with(b";\n# Time: ")
    {
        let statement = &cursor.rest[..end];
        *cursor = Cursor { rest: &cursor.rest[end + 1..], line: cursor.line + 1 };
        return statement;
    }
    cold_path();
    take_any_statement(cursor)
}

#[inline(never)]
fn take_any_statement<'a>(cursor: &mut Cursor<'a>) -> &'a [u8] {
    let start = cursor.rest;
    let mut after_semicolon = true;
    let mut last_whole = None;
    while !cursor.rest.is_empty() {
        let next = without_padding(cursor.rest);
        if (Opener::of(next).is_some() && (after_semicolon || has_header(next)))
            || (after_semicolon && (is_error_log(next) || next.starts_with(STATUS_TRANSACTION)))
        {
            break;
        }
        let mut after = *cursor;
        let line = after.take_line();
        if banner_version(line).is_some() && is_banner_port(split_line(after.rest).0) {
            break;
        }
        after_semicolon = line.ends_with(b";");
        *cursor = after;
        if line.trim_ascii_end().ends_with(b";") {
            last_whole = Some(after);
        }
    }
    // The server ends each statement with a semicolon. Lines after the last one are another program's.
    *cursor = last_whole.unwrap_or(*cursor);
    cursor.since(start)
}

/// A container's server often writes its slow log and its error log to one stream.
#[inline(always)]
fn pass_error_log(cursor: &mut Cursor) {
    while is_error_log(cursor.rest) && !starts_deadlock(cursor.rest) {
        cursor.take_line();
    }
}

#[inline(always)]
fn banner_version(line: &[u8]) -> Option<&[u8]> {
    const LABEL: &[u8] = b", Version: ";
    let version = &line[memmem::find(line.trim_ascii_end().strip_suffix(b"started with:")?, LABEL)? + LABEL.len()..];
    version.split(|&byte| byte == b' ').next()
}

fn is_banner_port(line: &[u8]) -> bool {
    line.first_chunk().is_some_and(|start: &[u8; 9]| start.eq_ignore_ascii_case(b"tcp port:"))
}

fn is_banner_end(line: &[u8]) -> bool {
    line.starts_with(b"Time") && line.trim_ascii_end().ends_with(b"Argument")
}
