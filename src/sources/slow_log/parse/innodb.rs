//! A deadlock as InnoDB prints it, in its status and in the error log.
//!
//! Only each side's statement, session and database are kept. The rest holds the locked rows, which are a user's data.

use std::net::IpAddr;
use std::sync::LazyLock;

use memchr::memmem;
use regex::bytes::Regex;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Parsing;
use super::clock::Clock;
use super::event::{Deadlock, Event, Failure, Kind, Skip, Stamp};
use super::text::{Cursor, integer, leading, split_line, without_padding};
use crate::engine::Engine;
use crate::sql;

/// What a line is shows within this much of it. Blocks are cut with no more of a line in sight.
const TELLING_BYTES: usize = 256;
/// A cycle of more transactions is reported by its first ones.
const MAX_SIDES: usize = 16;

pub const STATUS_TITLE: &[u8] = b"LATEST DETECTED DEADLOCK";
/// Follows the time in the first line of a status.
pub const STATUS_HEADER: &[u8] = b" INNODB MONITOR OUTPUT";

#[derive(Clone, Copy, PartialEq)]
pub enum Line<'a> {
    /// Announces a deadlock.
    Title,
    /// `*** (1) TRANSACTION:`
    FirstHeading,
    /// `TRANSACTION 37, ACTIVE 0 sec`
    Transaction,
    /// `MySQL thread id 5, ...`, from the number on. The statement follows.
    Thread(&'a [u8]),
    Lock(&'a [u8]),
    /// `*** WE ROLL BACK TRANSACTION (1)`
    Victim(u64),
    /// Any other heading, and the rows under a lock.
    Detail,
    /// Another entry of the error log, a slow log's record, or the next section of the status.
    Unrelated,
    Text,
}

static ERROR_LOG_PREFIX: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?x-u) ^ \d{4}-\d\d-\d\d[T\x20][\x20\da-f:.+Z-]{8,40} \x20\[(?:Note|Warning|ERROR|System)\]\x20
        (?:\[MY-\d+\]\x20)? (?<innodb> InnoDB: | \[InnoDB\] )?",
    )
    .expect("a valid pattern")
});
static ROW_DUMP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)^(?:Record lock, |Trx read view |\d+: (?:len \d|SQL )|---TRANSACTION |-{7} TRX HAS |-{8,}$)")
        .expect("a valid pattern")
});

fn telling_part(text: &[u8]) -> &[u8] {
    split_line(&text[..text.len().min(TELLING_BYTES)]).0
}

/// Whether `text` starts with an entry of the error log.
#[inline(always)]
pub fn is_error_log(text: &[u8]) -> bool {
    text.first() == Some(&b'2') && ERROR_LOG_PREFIX.is_match(telling_part(text))
}

/// The kind of the first line of `text`.
pub fn kind_of(text: &[u8]) -> Line<'_> {
    let has = |phrase: &[u8]| memmem::find(telling_part(text), phrase).is_some();
    let prefix = is_error_log(text).then(|| ERROR_LOG_PREFIX.captures(telling_part(text))).flatten();
    let line = without_padding(split_line(&text[prefix.as_ref().map_or(0, |found| found.get_match().end())..]).0);
    let line = line.trim_ascii();
    let after = |starts: &[&str]| starts.iter().find_map(|start| line.strip_prefix(start.as_bytes()));
    let is_transaction = || after(&["TRANSACTION "]).is_some() && has(b", ACTIVE ");
    match () {
        () if prefix.as_ref().is_some_and(|found| found.name("innodb").is_none()) => Line::Unrelated,
        () if starts_status(text) => Line::Unrelated,
        () if telling_part(text).trim_ascii() == STATUS_TITLE => Line::Title,
        // MySQL 5.6 writes no level before this.
        () if has(b"InnoDB") && has(b"ransactions deadlock detected") => Line::Title,
        () if after(&["# Time: ", "# User@Host: ", "# Query_time: "]).is_some() || line == b"TRANSACTIONS" => {
            Line::Unrelated
        }
        () if after(&["*** (1) TRANSACTION:"]).is_some() => Line::FirstHeading,
        () if is_transaction() => Line::Transaction,
        () if let Some(rest) = after(&["MySQL thread id ", "MariaDB thread id "]) => Line::Thread(rest),
        () if let Some(lock) = after(&["RECORD LOCKS ", "TABLE LOCK "]) => Line::Lock(lock),
        () if let Some(rest) = after(&["*** WE ROLL BACK TRANSACTION ("]) => {
            Line::Victim(leading(integer, rest).unwrap_or(0))
        }
        () if prefix.is_some() || line.starts_with(b"*** ") || ROW_DUMP.is_match(line) => Line::Detail,
        () => Line::Text,
    }
}

/// Whether the first line of `text` is the first of a status, or a whole status on one line.
pub fn starts_status(text: &[u8]) -> bool {
    let start = telling_part(text);
    memmem::find(start, STATUS_HEADER).is_some_and(|at| !start[..at].ends_with(b"END OF"))
}

/// Whether a deadlock starts with the first line of `text`. People paste one without its title, and MySQL 8 leaves
/// out the title and every heading unless `log_error_verbosity` is 3.
pub fn starts_deadlock(text: &[u8]) -> bool {
    matches!(kind_of(text), Line::Title | Line::FirstHeading | Line::Transaction)
}

/// Whether no deadlock or list of transactions goes on past the start of `text`.
pub fn is_boundary(text: &[u8]) -> bool {
    let start = telling_part(text);
    kind_of(start) == Line::Title || starts_status(start) || (is_error_log(start) && kind_of(start) == Line::Unrelated)
}

/// Whether the first line of `text` could be a part of a deadlock that is written entry by entry.
pub fn is_innodb_entry(text: &[u8]) -> bool {
    kind_of(text) != Line::Unrelated
}

#[derive(Default)]
pub struct Side<'a> {
    pub thread: &'a [u8],
    pub sql: &'a [u8],
    pub database: &'a [u8],
    /// The page or table of the first lock that it holds, and of the lock that it waits for.
    held: &'a [u8],
    awaited: &'a [u8],
}

impl<'a> Side<'a> {
    pub fn add_lock(&mut self, lock: &'a [u8]) {
        static LOCK: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?-u)^(?<place>space id \d+ page no \d+|table \S+)").expect("a valid pattern")
        });
        static DATABASE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"(?-u)table [`"]([^`"/]+)"#).expect("a valid pattern"));
        let place = LOCK.find(lock).map_or(&b""[..], |found| found.as_bytes());
        if lock.ends_with(b" waiting") && self.awaited.is_empty() {
            self.awaited = place;
            self.database = DATABASE.captures(lock).and_then(|found| found.get(1)).map_or(b"", |name| name.as_bytes());
        } else if self.held.is_empty() {
            self.held = place;
        }
    }

    /// After the query id come the host's name, its address or both, then the user and what it is doing.
    pub fn user_and_client(&self) -> (&'a [u8], &'a [u8]) {
        const LABEL: &[u8] = b"query id ";
        let rest = memmem::find(self.thread, LABEL).map_or(&b""[..], |at| &self.thread[at + LABEL.len()..]);
        let is_address = |word: &[u8]| str::from_utf8(word).is_ok_and(|word| word.parse::<IpAddr>().is_ok());
        match rest.split(|&byte| byte == b' ').skip(1).take(3).collect::<Vec<_>>()[..] {
            [_, address, user] if is_address(address) => (user, address),
            [host, user, ..] if is_address(host) || host == b"localhost" => (user, host),
            _ => (b"", b""),
        }
    }
}

/// The last side waits for what the first one holds.
fn is_cycle(sides: &[Side]) -> bool {
    matches!(sides, [first, .., last] if !last.awaited.is_empty() && last.awaited == first.held)
}

/// Reads the deadlock at the cursor, where `starts_deadlock` holds. Returns whether the server had written all of it.
pub fn read_deadlock<'a>(cursor: &mut Cursor<'a>, parsing: &mut Parsing<'a, '_>) -> bool {
    let line = cursor.line;
    let has_headings = kind_of(cursor.rest) != Line::Transaction;
    let mut sides = Vec::<Side>::new();
    let mut victim = None;
    let mut time = None;
    let start_bytes = cursor.rest.len();
    while !cursor.rest.is_empty() && victim.is_none() {
        let kind = kind_of(cursor.rest);
        let starts_next = match kind {
            Line::Title | Line::Unrelated => true,
            Line::FirstHeading => !sides.is_empty(),
            Line::Transaction => !has_headings && (is_cycle(&sides) || sides.len() == MAX_SIDES),
            _ => false,
        };
        if cursor.rest.len() < start_bytes && (starts_next || is_boundary(cursor.rest)) {
            break;
        }
        let text = cursor.take_line();
        match (kind, sides.last_mut()) {
            (Line::Transaction, _) => sides.push(Side::default()),
            // A second such line in one side is a line of a string in its statement.
            (Line::Thread(thread), Some(side)) if side.thread.is_empty() => {
                side.thread = thread;
                side.sql = take_statement(cursor);
            }
            (Line::Lock(lock), Some(side)) => side.add_lock(lock),
            (Line::Victim(number), _) => victim = Some(number),
            (_, None) => time = time.or_else(|| time_of(text, &mut parsing.caches.clock)),
            _ => {}
        }
    }
    let is_whole = victim.is_some() || (!has_headings && is_cycle(&sides));
    // The status prints a lone transaction like this for a foreign key error too.
    if has_headings || sides.iter().any(|side| !side.awaited.is_empty()) {
        deliver(sides, victim, Event { line, end: time, ..Event::default() }, parsing);
    }
    is_whole
}

/// The server rolls one side back. Where it does not say which, the last one stands for the deadlock.
fn deliver<'a>(mut sides: Vec<Side<'a>>, victim: Option<u64>, event: Event<'a>, parsing: &mut Parsing<'a, '_>) {
    if sides.iter().all(|side| side.sql.is_empty()) {
        return parsing.skip(event.line, Skip::Malformed);
    }
    let text_hash = sides.iter().fold(1, |hash, side| xxh3_64_with_seed(side.thread, hash));
    let named = victim.and_then(|number| usize::try_from(number).ok()?.checked_sub(1));
    let victim = sides.remove(named.filter(|&index| index < sides.len()).unwrap_or(sides.len() - 1));
    let others: Vec<_> = sides.iter().map(|side| side.sql).filter(|sql| !sql.is_empty()).take(MAX_SIDES).collect();
    let deadlock = parsing.arena.alloc(Deadlock { other_statements: parsing.arena.alloc_slice_copy(&others) });
    let databases = [&victim].into_iter().chain(&sides).map(|side| side.database);
    let (user, client) = victim.user_and_client();
    parsing.records += 1;
    parsing.events.push(Event {
        kind: Kind::Failed,
        failure: Some(Failure::Deadlock),
        session: leading(integer, victim.thread).unwrap_or(0),
        text_hash,
        sql: victim.sql,
        database: Some(databases.into_iter().find(|name| !name.is_empty()).unwrap_or_default()),
        user,
        client,
        deadlock: Some(deadlock),
        ..event
    });
}

pub fn take_statement<'a>(cursor: &mut Cursor<'a>) -> &'a [u8] {
    let start = cursor.rest;
    while !cursor.rest.is_empty() && kind_of(cursor.rest) == Line::Text && !is_boundary(cursor.rest) {
        cursor.take_line();
    }
    let lines = cursor.since(start);
    lines[..sql::statement_bytes(lines, Engine::MySql)].trim_ascii()
}

/// MariaDB pads the hour with a space, and MySQL up to 5.5 writes `250304  9:15:02`.
pub fn time_of(line: &[u8], clock: &mut Clock) -> Option<Stamp> {
    let line = telling_part(line).trim_ascii_start();
    match line.split_at_checked(10) {
        Some((date, [b' ', time @ ..])) if date[4] == b'-' => {
            clock.read(&[date, b" ", time.trim_ascii_start()].concat()).map(|(_, time)| time)
        }
        _ => clock.read(line).map(|(_, time)| time).or_else(|| clock.read_compact(line)),
    }
}
