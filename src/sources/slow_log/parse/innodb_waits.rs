//! The lock waits in the list of transactions of `SHOW ENGINE INNODB STATUS`.
//!
//! The list says who waits, and not for whom. But every chain of waits ends at a transaction that has locks and does not
//! wait. Where the list has only one such, that is the holder.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::Parsing;
use super::event::{Event, Kind, MAX_DURATION_US, Stamp};
use super::innodb::{Line, Side, is_boundary, kind_of, take_statement};
use super::text::{Cursor, integer, leading, split_line};
use crate::measures::SECOND_US;

const TRANSACTION_START: &[u8] = b"---TRANSACTION ";
/// The section that follows the list.
const NEXT_SECTION: &[u8] = b"FILE I/O";
/// InnoDB leaves out the middle of a status of over 1 MB, and says so.
const GAP_MARK: &[u8] = b"... truncated...";

#[derive(Default)]
struct Transaction<'a> {
    side: Side<'a>,
    line: u64,
    active_s: u64,
    has_locks: bool,
    /// How long it has waited. `None` if it does not wait.
    waited_us: Option<u64>,
}

impl Transaction<'_> {
    fn session(&self) -> u64 {
        leading(integer, self.side.thread).unwrap_or(0)
    }

    fn add_facts(&mut self, line: &[u8]) {
        static FACTS: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(
                r"(?x-u) ^\s* (?: ---TRANSACTION\x20\w+,\x20ACTIVE\x20(?:\(PREPARED\)\x20)?(?<active>\d+)
                | (?:[A-Z\x20]+)? (?<locks>[1-9]\d*)\x20lock\x20struct
                | -+\x20TRX\x20HAS\x20BEEN\x20WAITING\x20(?<waited>\d+)\x20(?<unit>SEC|us) )",
            )
            .expect("a valid pattern")
        });
        let Some(facts) = FACTS.captures(line) else { return };
        let number = |name| leading(integer, facts.name(name)?.as_bytes());
        self.active_s = number("active").unwrap_or(self.active_s);
        self.has_locks |= number("locks").is_some();
        if let Some(waited) = number("waited") {
            let unit_us = if &facts["unit"] == b"SEC" { SECOND_US as u64 } else { 1 };
            self.waited_us = Some(waited.saturating_mul(unit_us).min(MAX_DURATION_US));
        }
    }
}

/// Whether the first line of `text` opens a transaction of the list.
pub fn starts_transaction(text: &[u8]) -> bool {
    split_line(text).0.trim_ascii_start().starts_with(TRANSACTION_START)
}

/// Whether the line says that a part of the status is missing.
pub fn is_gap(line: &[u8]) -> bool {
    line.trim_ascii() == GAP_MARK
}

/// What the lines before the list said.
#[derive(Clone, Copy, Default)]
pub struct Status {
    pub time: Option<Stamp>,
    /// The list's heading was seen, and no gap since.
    pub has_list_start: bool,
}

/// Reads the list at the cursor, where `starts_transaction` holds. Returns whether its end was there.
pub fn read_waits<'a>(cursor: &mut Cursor<'a>, status: Status, parsing: &mut Parsing<'a, '_>) -> bool {
    let mut transactions = Vec::<Transaction>::new();
    let mut has_end = false;
    let mut has_gap = false;
    while !(cursor.rest.is_empty() || has_end || (!transactions.is_empty() && is_boundary(cursor.rest))) {
        if starts_transaction(cursor.rest) {
            transactions.push(Transaction { line: cursor.line, ..Transaction::default() });
        }
        let kind = kind_of(cursor.rest);
        let line = cursor.take_line();
        has_end = line.trim_ascii() == NEXT_SECTION;
        has_gap |= is_gap(line);
        let Some(transaction) = transactions.last_mut() else { break };
        match kind {
            Line::Thread(thread) if transaction.side.thread.is_empty() => {
                transaction.side.thread = thread;
                transaction.side.sql = take_statement(cursor);
            }
            Line::Lock(lock) => transaction.side.add_lock(lock),
            _ => transaction.add_facts(line),
        }
    }
    let is_whole = status.has_list_start && has_end && !has_gap;
    deliver(&transactions, only_holder(&transactions).filter(|_| is_whole), status.time, parsing);
    has_end
}

/// A transaction that began after every wait did would have had to pass the whole queue, and does not count.
fn only_holder<'t, 'a>(transactions: &'t [Transaction<'a>]) -> Option<&'t Transaction<'a>> {
    let shortest_wait_s = transactions.iter().filter_map(|transaction| transaction.waited_us).min()? / SECOND_US as u64;
    // Both times are rounded down, from different clocks.
    let may_hold = |candidate: &&Transaction| {
        candidate.has_locks && candidate.waited_us.is_none() && candidate.active_s.saturating_add(1) >= shortest_wait_s
    };
    let mut candidates = transactions.iter().filter(may_hold);
    candidates.next().filter(|_| candidates.next().is_none())
}

fn deliver<'a>(
    transactions: &[Transaction<'a>],
    holder: Option<&Transaction<'a>>,
    time: Option<Stamp>,
    parsing: &mut Parsing<'a, '_>,
) {
    let (user, client) = holder.map(|holder| holder.side.user_and_client()).unwrap_or_default();
    for transaction in transactions.iter().filter(|transaction| !transaction.side.sql.is_empty()) {
        let Some(duration_us) = transaction.waited_us else { continue };
        parsing.records += 1;
        parsing.events.push(Event {
            kind: Kind::SeenWaiting { waiter: transaction.session() as u32 },
            line: transaction.line,
            end: time,
            duration_us,
            sql: transaction.side.sql,
            database: Some(transaction.side.database),
            session: holder.map_or(0, Transaction::session),
            user,
            client,
            ..Event::default()
        });
    }
}
