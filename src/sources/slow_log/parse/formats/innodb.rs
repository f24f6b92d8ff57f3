//! The deadlocks and lock waits in `SHOW ENGINE INNODB STATUS`, and the deadlocks in an error log under `innodb_print_all_deadlocks`.

use bumpalo::Bump;
use memchr::memmem;

use crate::engine::Engine;
use crate::sources::slow_log::parse::event::Skip;
use crate::sources::slow_log::parse::innodb::{
    STATUS_HEADER, STATUS_TITLE, is_boundary, read_deadlock, starts_deadlock, starts_status, time_of,
};
use crate::sources::slow_log::parse::innodb_waits::{Status, is_gap, read_waits, starts_transaction};
use crate::sources::slow_log::parse::text::{Cursor, lines, split_line};
use crate::sources::slow_log::parse::{Caches, Decoder, Format, Grammar, Options, Parsing};

pub static FORMAT: Format = Format {
    name: "innodb",
    detect,
    decoder: Decoder::Native(Grammar { engine: Engine::MySql, starts_record, is_finished, parse }),
};

const LIST_HEADING: &[u8] = b"LIST OF TRANSACTIONS FOR EACH SESSION:";
const SLOW_LOG_MEASURES: &[u8] = b"# Query_time: ";

/// A slow log reads the deadlocks between its records by itself. Without a deadlock, an error log is no input.
fn detect(sample: &[u8], _: &Options) -> Option<usize> {
    let has = |text, phrase| memmem::find(text, phrase).is_some();
    let has_sides = has(sample, b", OS thread handle ") || has(sample, b"MySQL thread id ");
    if has(sample, SLOW_LOG_MEASURES) || !(has_sides || has(sample, STATUS_HEADER)) {
        return None;
    }
    let shows = |line| has(line, STATUS_HEADER) || starts_deadlock(line) || starts_transaction(line);
    lines(sample).find(|(_, line)| shows(line)).map(|(offset, _)| offset)
}

/// A status is not cut at its deadlock, because the waits after that take their time from its first line.
fn starts_record(_: &[u8], ahead: &[u8]) -> bool {
    is_boundary(ahead) && split_line(ahead).0.trim_ascii() != STATUS_TITLE
}

fn is_finished(record: &[u8]) -> bool {
    let options = Options::default();
    let arena = Bump::new();
    record.ends_with(b"\n")
        && read(&mut Cursor::new(record), &mut Parsing::new(&arena, &mut Caches::new(&options), Vec::new()))
}

fn parse<'a>(block: &'a [u8], parsing: &mut Parsing<'a, '_>) -> u64 {
    let mut cursor = Cursor::new(block);
    read(&mut cursor, parsing);
    cursor.line
}

/// Returns false if the text ends in the middle of a deadlock, or of a list of transactions.
fn read<'a>(cursor: &mut Cursor<'a>, parsing: &mut Parsing<'a, '_>) -> bool {
    read_lines(cursor, parsing, true)
}

/// `may_unescape` is false inside a status that was on one line, so that such lines cannot nest without end.
fn read_lines<'a>(cursor: &mut Cursor<'a>, parsing: &mut Parsing<'a, '_>, may_unescape: bool) -> bool {
    let mut is_whole = true;
    let mut status = None::<Status>;
    while !cursor.rest.is_empty() {
        if starts_record(b"", cursor.rest) {
            status = None;
        }
        if starts_deadlock(cursor.rest) {
            is_whole = read_deadlock(cursor, parsing);
            continue;
        }
        if starts_transaction(cursor.rest) {
            is_whole = read_waits(cursor, status.take().unwrap_or_default(), parsing);
            continue;
        }
        let number = cursor.line;
        let line = cursor.take_line();
        is_whole = true;
        if line.starts_with(SLOW_LOG_MEASURES) {
            parsing.skip(number, Skip::Stray);
        } else if may_unescape && is_status_on_one_line(line) {
            let text = parsing.arena.alloc_slice_copy(&unescaped(line));
            let earlier_events = parsing.events.len();
            read_lines(&mut Cursor::new(text), parsing, false);
            parsing.events[earlier_events..].iter_mut().for_each(|event| event.line = number);
        } else if starts_status(line) {
            status = Some(Status { time: time_of(line, &mut parsing.caches.clock), has_list_start: false });
        } else if line.trim_ascii() == LIST_HEADING || is_gap(line) {
            status.get_or_insert_default().has_list_start = !is_gap(line);
        }
    }
    is_whole
}

fn is_status_on_one_line(line: &[u8]) -> bool {
    [STATUS_TITLE, LIST_HEADING]
        .iter()
        .any(|title| memmem::find(line, title).is_some_and(|at| line[..at].ends_with(b"\\n")))
}

/// Where its output goes to a file, the client prints the whole status on one line.
fn unescaped(line: &[u8]) -> Vec<u8> {
    let mut bytes = line.iter().copied();
    let unescape = |byte| match byte {
        b'n' => b'\n',
        b't' => b'\t',
        b'0' => 0,
        other => other,
    };
    std::iter::from_fn(|| {
        bytes.next().and_then(|byte| if byte == b'\\' { bytes.next().map(unescape) } else { Some(byte) })
    })
    .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `time user@client database: victim < other sides`, with each statement as its first word.
    fn deadlocks(log: &[u8]) -> Vec<String> {
        let options = Options::default();
        let arena = Bump::new();
        let mut caches = Caches::new(&options);
        let mut parsing = Parsing::new(&arena, &mut caches, Vec::new());
        parse(log, &mut parsing);
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let verb = |sql: &&[u8]| {
            assert!(sql.ends_with(b"id = 1") || sql.ends_with(b"FOR UPDATE"), "{}", text(sql));
            text(&sql[..6])
        };
        let describe = |event: &crate::sources::slow_log::parse::Event| {
            let time = event.end.map(|end| jiff::Timestamp::from_second(end.us / 1_000_000).unwrap().to_string());
            let others: Vec<_> = event.deadlock.unwrap().other_statements.iter().map(verb).collect();
            let user = text(event.user);
            let client = text(event.client);
            let database = text(event.database.unwrap());
            format!(
                "{} {user}@{client} {database}: {} < {}",
                time.unwrap_or_default(),
                verb(&event.sql),
                others.join(" ")
            )
        };
        parsing.events.iter().map(describe).collect()
    }

    #[test]
    fn reads_every_side_of_real_deadlocks() {
        let read = |name| std::fs::read(format!("{}/tests/fuzz/seeds/innodb/{name}.log", env!("CARGO_MANIFEST_DIR")));
        for (name, expected) in [
            ("mariadb-status-one-line", &["2026-12-27T05:58:06Z root@localhost jobs: UPDATE < SELECT"][..]),
            ("mysql-status", &["2026-12-27T05:58:21Z root@localhost jobs: UPDATE < SELECT"]),
            (
                "mysql-error-quiet",
                &[" root@localhost jobs: SELECT < UPDATE", " root@localhost jobs: UPDATE < DELETE SELECT"],
            ),
        ] {
            assert_eq!(deadlocks(&read(name).unwrap()), expected, "{name}");
        }
        for name in ["mariadb-error", "mysql-error"] {
            let found = deadlocks(&read(name).unwrap());
            assert!(
                found[0].starts_with("2026-12-27T05:58:") && found[0].ends_with("jobs: UPDATE < SELECT"),
                "{found:?}"
            );
            assert!(
                found.len() == 2 && ["SELECT", "UPDATE", "DELETE"].iter().all(|verb| found[1].contains(verb)),
                "{found:?}"
            );
        }
    }
}
