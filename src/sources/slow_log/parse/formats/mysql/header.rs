//! The `#` lines that open a record.

use memchr::{memchr, memchr_iter};

use super::usual;
use crate::sources::slow_log::parse::client::account;
use crate::sources::slow_log::parse::clock::Clock;
use crate::sources::slow_log::parse::event::{Event, Failure};
use crate::sources::slow_log::parse::text::{Cursor, Parsed, decimal, integer, leading, skip_spaces, split_line};

pub const ADMINISTRATOR_COMMAND: &[u8] = b"# administrator command: ";
const TIME: &[u8] = b"# Time: ";
const USER: &[u8] = b"# User@Host: ";
const QUERY_TIME: &[u8] = b"# Query_time: ";

/// The lines that can open a record, in the order in which they come.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Opener {
    Time,
    User,
    QueryTime,
}

impl Opener {
    #[inline(always)]
    pub fn of(line: &[u8]) -> Option<Self> {
        match line.get(2)? {
            b'T' if line.starts_with(TIME) => Some(Self::Time),
            b'U' if line.starts_with(USER) => Some(Self::User),
            b'Q' if line.starts_with(QUERY_TIME) => Some(Self::QueryTime),
            _ => None,
        }
    }
}

pub fn ends_statement(text: &[u8]) -> bool {
    text.ends_with(b";\n") || text.ends_with(b";\r\n")
}

/// What a header holds besides the fields of its `Event`.
#[derive(Default)]
pub struct Header<'a> {
    pub has_duration: bool,
    /// The old `250304  9:15:02`, which has no zone and so is the last resort.
    pub compact_time: &'a [u8],
    pub possible_keys: Option<&'a [u8]>,
    possible_keys_column: Option<usize>,
}

impl<'a> Header<'a> {
    pub fn with_duration() -> Self {
        Self { has_duration: true, ..Self::default() }
    }

    #[inline(always)]
    pub fn read(cursor: &mut Cursor<'a>, event: &mut Event<'a>, clock: &mut Clock) -> Self {
        let mut header = Self::default();
        let mut last_opener = None;
        let mut after_semicolon = false;
        while cursor.rest.first() == Some(&b'#') || (header.has_duration && is_header_without_mark(cursor.rest)) {
            let opener = Opener::of(cursor.rest);
            let ends_header = match opener {
                Some(_) => opener <= last_opener || after_semicolon,
                None => cursor.rest.starts_with(ADMINISTRATOR_COMMAND),
            };
            if ends_header {
                break;
            }
            last_opener = opener.or(last_opener);
            let line = cursor.rest;
            // Each parser stops where its fields do, and that is mostly the end of the line.
            let unread = match opener {
                Some(Opener::Time) => header.time(&line[TIME.len()..], cursor, event, clock),
                Some(Opener::User) => user_line(&line[USER.len()..], cursor, event),
                Some(Opener::QueryTime) => header.measures(&line[QUERY_TIME.len()..], cursor, event),
                None => header.other_line(cursor.take_line(), event),
            };
            after_semicolon = unread.ends_with(b";");
        }
        header
    }

    #[inline(always)]
    fn time(&mut self, text: &'a [u8], cursor: &mut Cursor<'a>, event: &mut Event<'a>, clock: &mut Clock) -> &'a [u8] {
        if text.get(4) == Some(&b'-')
            && let Some((rest, end)) = clock.read(text)
        {
            event.end = Some(end);
            return cursor.finish_line(rest);
        }
        self.compact_time = cursor.finish_line(text);
        // Some logs of MySQL 5.0 have both on one line.
        if let Some(user) = memchr(b'#', self.compact_time).and_then(|at| self.compact_time[at..].strip_prefix(USER)) {
            any_user_line(user, event);
        }
        self.compact_time
    }

    #[inline(always)]
    fn measures(&mut self, text: &'a [u8], cursor: &mut Cursor<'a>, event: &mut Event<'a>) -> &'a [u8] {
        let Ok((mut rest, duration_us)) = decimal::<6>(skip_spaces(text)) else { return cursor.finish_line(text) };
        self.has_duration = true;
        event.duration_us = duration_us;
        if let Ok((after, (lock_us, sent, examined))) = usual_measures(rest) {
            rest = after;
            event.lock_us = Some(lock_us);
            event.rows_sent = Some(sent);
            event.rows_examined = Some(examined);
        }
        let further = cursor.finish_line(rest);
        if !further.is_empty() {
            pairs(further, event);
        }
        further
    }

    fn other_line(&mut self, line: &'a [u8], event: &mut Event<'a>) -> &'a [u8] {
        // TiDB's lines that run to their end, and hold text that could pass for a key.
        const FREE_TEXT: [&[u8]; 4] = [b"# Prev_stmt: ", b"# Warnings", b"# Plan: ", b"# Binary_plan: "];
        if let Some(row) = line.strip_prefix(b"# explain: ") {
            let mut cells = row.split(|&byte| byte == b'\t');
            match self.possible_keys_column {
                None => self.possible_keys_column = cells.position(|name| name == b"possible_keys"),
                Some(column) => self.possible_keys = self.possible_keys.or_else(|| cells.nth(column)),
            }
        } else if !FREE_TEXT.iter().any(|start| line.starts_with(start)) {
            pairs(line, event);
        }
        line
    }
}

/// Percona Server can leave out the `#` of a line such as `# Tmp_tables: 0  Tmp_disk_tables: 0`.
#[inline(always)]
fn is_header_without_mark(text: &[u8]) -> bool {
    !(text.starts_with(b"SET ") || text.starts_with(b"use ")) && starts_with_measure(text)
}

/// Whether the line starts with `Key: ` and a number, `Yes` or `No`. No statement does, not even one with a label.
#[inline(never)]
fn starts_with_measure(text: &[u8]) -> bool {
    let text = skip_spaces(text);
    let key_bytes = text.iter().take_while(|byte| byte.is_ascii_alphabetic() || **byte == b'_').count();
    let Some(rest) = text[key_bytes..].strip_prefix(b": ").filter(|_| key_bytes > 0) else { return false };
    let value = split_line(skip_spaces(rest)).0.split(|&byte| byte == b' ').next();
    matches!(value, Some([b'0'..=b'9', ..] | b"Yes" | b"No"))
}

/// The three fields that follow `Query_time` on every server but TiDB.
#[inline(always)]
fn usual_measures(input: &[u8]) -> Parsed<'_, (u64, u64, u64)> {
    let (rest, lock_us) = decimal::<6>(after_key(input, b"Lock_time: ")?)?;
    let (rest, sent) = integer(after_key(rest, b"Rows_sent: ")?)?;
    let (rest, examined) = integer(after_key(rest, b"Rows_examined: ")?)?;
    Ok((rest, (lock_us, sent, examined)))
}

/// What follows any spaces and then `name`, whose fixed length makes it one comparison.
#[inline(always)]
fn after_key<'a, const N: usize>(input: &'a [u8], name: &[u8; N]) -> Result<&'a [u8], nom::Err<()>> {
    skip_spaces(input).strip_prefix(name).ok_or(nom::Err::Error(()))
}

/// Reads `Key: value` pairs in any order, and passes over unknown keys.
fn pairs<'a>(line: &'a [u8], event: &mut Event<'a>) {
    for colon in memchr_iter(b':', line).filter(|&colon| line.get(colon + 1).is_none_or(|&next| next == b' ')) {
        let key = line[..colon].rsplit(|&byte| byte == b' ').next().unwrap_or_default();
        let value = line.get(colon + 2..).unwrap_or_default();
        let number = || leading(integer, skip_spaces(value));
        match key {
            b"Thread_id" | b"Conn_ID" => event.session = number().unwrap_or(event.session),
            b"Lock_time" | b"LockKeys_time" => event.lock_us = leading(decimal::<6>, value),
            b"Rows_sent" | b"Result_rows" => event.rows_sent = number(),
            b"Rows_examined" | b"Process_keys" => event.rows_examined = number(),
            b"Created_tmp_disk_tables" | b"Tmp_disk_tables" => event.has_disk_table = number() > Some(0),
            b"Read_key" | b"Read_next" | b"Read_prev" | b"Read_rnd_next" => {
                event.handler_reads = event.handler_reads.saturating_add(number().unwrap_or(0))
            }
            b"QC_hit" => event.is_mariadb = true,
            b"Rows_affected" => event.rows_changed = number(),
            b"Log_slow_rate_limit" => event.is_sampled = number() > Some(1),
            b"Schema" | b"DB" => event.database = Some(schema_name(value)),
            // TiDB's `use` lines belong to one session, so they must not carry over.
            b"Txn_start_ts" => event.database = event.database.or(Some(b"")),
            b"Errno" | b"Last_errno" => (event.shows_errors, event.failure) = (true, number().and_then(failure)),
            _ => {}
        }
    }
}

/// A name can hold spaces, or be empty and followed by the next key.
fn schema_name(value: &[u8]) -> &[u8] {
    let end = memchr(b':', value).map(|colon| value[..colon].iter().rposition(|&byte| byte == b' ').unwrap_or(0));
    value[..end.unwrap_or(value.len())].trim_ascii()
}

fn failure(errno: u64) -> Option<Failure> {
    const ER_CHECKREAD: u64 = 1020;
    const ER_LOCK_WAIT_TIMEOUT: u64 = 1205;
    const ER_LOCK_DEADLOCK: u64 = 1213;
    const ER_QUERY_INTERRUPTED: u64 = 1317;
    const MARIADB_ER_STATEMENT_TIMEOUT: u64 = 1969;
    const ER_QUERY_TIMEOUT: u64 = 3024;
    const ER_LOCK_NOWAIT: u64 = 3572;
    match errno {
        ER_LOCK_WAIT_TIMEOUT | ER_LOCK_NOWAIT => Some(Failure::LockTimeout),
        ER_LOCK_DEADLOCK => Some(Failure::Deadlock),
        ER_CHECKREAD => Some(Failure::Serialization),
        ER_QUERY_INTERRUPTED | ER_QUERY_TIMEOUT | MARIADB_ER_STATEMENT_TIMEOUT => Some(Failure::StatementTimeout),
        0 => None,
        _ => Some(Failure::Other),
    }
}

#[inline(always)]
fn user_line<'a>(text: &'a [u8], cursor: &mut Cursor<'a>, event: &mut Event<'a>) -> &'a [u8] {
    let line = cursor.finish_line(text);
    if usual_user_line(line, event).is_none() {
        any_user_line(line, event);
    }
    line
}

/// An account, and perhaps an id.
#[inline(always)]
fn usual_user_line<'a>(line: &'a [u8], event: &mut Event<'a>) -> Option<()> {
    let (rest, user, client) = usual::account(line)?;
    if !rest.is_empty() {
        event.session = leading(integer, skip_spaces(skip_spaces(rest).strip_prefix(b"Id:")?))?;
    }
    event.user = user;
    event.client = client;
    Some(())
}

fn any_user_line<'a>(text: &'a [u8], event: &mut Event<'a>) {
    // Cloud SQL ends the line with `thread_id` and `server_id`.
    const THREAD: &[u8] = b" thread_id: ";
    if let Some(at) = memchr::memmem::find(text, THREAD) {
        event.session = leading(integer, skip_spaces(&text[at + THREAD.len()..])).unwrap_or(0);
        (event.user, event.client) = account(&text[..at]);
        return;
    }
    let (head, id) = text.split_at(text.len() - text.iter().rev().take_while(|byte| byte.is_ascii_digit()).count());
    let account_text =
        head.trim_ascii_end().strip_suffix(b"Id:").inspect(|_| event.session = leading(integer, id).unwrap_or(0));
    (event.user, event.client) = account(account_text.unwrap_or(text));
}
