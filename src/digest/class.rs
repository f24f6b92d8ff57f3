//! One statement class in one database, and its totals.

use std::cmp::Reverse;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::admission::{Application, Quota};
use super::histogram::Histogram;
use super::measures::{Merge, Span, grow, grow_known};
use crate::engine::Engine;
use crate::limits::MAX_TEXT_CHARS;
use crate::parse::{Event, Failure, Kind};
use crate::quartz::{Operation, Statement};
use crate::sql;

const OTHER: &str = "(other)";
const NO_TEXT: &str = "(no text)";
/// A scan reads this many times the rows that it returns or changes.
const SCAN_RATIO: u64 = 10;

/// Names one set of Quartz tables: an engine, a database and a prefix.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SetId(u64);

/// A line of the `member`th log inside the `file`th input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub file: u32,
    pub member: u32,
    pub line: u64,
}

#[derive(Debug)]
pub struct QuartzClass {
    pub statement: Statement,
    pub set: SetId,
}

#[derive(Debug)]
pub struct Class {
    pub engine: Engine,
    pub database: String,
    pub query_id: u64,
    /// Normalised, and cut at the limit.
    pub text: String,
    pub quartz: Option<Box<QuartzClass>>,
    pub calls: u64,
    pub time_us: u64,
    pub durations: Histogram,
    /// As the server logged it.
    pub lock_us: Option<u64>,
    /// Executions whose row counts are known.
    pub measured_calls: u64,
    pub rows_examined: Option<u64>,
    pub rows_sent: Option<u64>,
    pub scan_calls: u64,
    pub scan_rows: u64,
    /// Some execution told how many rows it changed.
    pub shows_changes: bool,
    pub span: Span,
    /// The longest execution; of equals, the earliest.
    pub worst: Option<(u64, Reverse<Position>)>,
    /// That execution as it was logged. Kept only on request.
    pub example: Option<Box<str>>,
    failures: Option<Box<[(u64, Span); 4]>>,
}

pub fn is_scan(event: &Event, scan_rows: u64) -> Option<bool> {
    let useful = event.rows_sent.max(event.rows_changed).unwrap_or(0);
    event.rows_examined.map(|examined| examined >= scan_rows && examined / SCAN_RATIO >= useful)
}

fn cut(mut text: String) -> String {
    if let Some((end, _)) = text.char_indices().nth(MAX_TEXT_CHARS) {
        text.truncate(text.floor_char_boundary(end - 1));
        text.push('…');
    }
    text.shrink_to_fit();
    text
}

/// `query_id` and database as one key.
pub fn class_id(engine: Engine, database: &[u8], query_id: u64) -> u64 {
    xxh3_64_with_seed(database, query_id.wrapping_add(engine as u64))
}

impl Class {
    pub fn new(engine: Engine, database: &[u8], normalised: String, statement: Option<Statement>) -> Self {
        let set = |statement: &Statement| SetId(class_id(engine, database, xxh3_64(statement.prefix().as_bytes())));
        Self {
            engine,
            database: String::from_utf8_lossy(database).into_owned(),
            query_id: sql::query_id(&normalised),
            text: if normalised.is_empty() { NO_TEXT.to_owned() } else { cut(normalised) },
            quartz: statement.map(|statement| Box::new(QuartzClass { set: set(&statement), statement })),
            calls: 0,
            time_us: 0,
            durations: Histogram::default(),
            lock_us: None,
            measured_calls: 0,
            rows_examined: None,
            rows_sent: None,
            scan_calls: 0,
            scan_rows: 0,
            shows_changes: false,
            span: Span::default(),
            worst: None,
            example: None,
            failures: None,
        }
    }

    pub fn statement(&self) -> Option<&Statement> {
        self.quartz.as_ref().map(|quartz| &quartz.statement)
    }

    pub fn operation(&self) -> Option<Operation> {
        self.statement().map(|statement| statement.operation)
    }

    /// All of a row lock's time is waiting, whatever the server logs as `Lock_time`.
    pub fn lock_wait_us(&self) -> Option<u64> {
        if self.operation() == Some(Operation::RowLock) { Some(self.time_us) } else { self.lock_us }
    }

    /// How often it failed in this way, and when.
    pub fn failed(&self, failure: Failure) -> (u64, Span) {
        self.failures.as_ref().map(|failures| failures[failure as usize]).unwrap_or_default()
    }

    /// The 50th, 95th and 99th percentile.
    pub fn percentiles_us(&self) -> [Option<u64>; 3] {
        let longest = self.worst.map(|(duration_us, _)| duration_us);
        self.durations.percentiles([50, 95, 99]).map(|estimate| estimate.min(longest))
    }

    /// The id settles every tie: database names that are not UTF-8 can differ and still decode alike.
    pub(super) fn rank(&self, id: u64) -> impl Ord {
        (Reverse(self.time_us), Reverse(self.calls), self.query_id, self.engine, &self.database, id)
    }

    pub(super) fn application(&self, id: u64) -> Application {
        let quota = match self.operation() {
            Some(operation) if operation.is_polling() || operation == Operation::RowLock => Quota::Unlimited,
            Some(_) => Quota::Quartz,
            None if self.text == OTHER => Quota::Unlimited,
            None => Quota::Ordinary,
        };
        Application { id, text_bytes: self.text.len(), quota }
    }

    /// Takes every class past the limit.
    pub(super) fn other(engine: Engine) -> Self {
        Self::new(engine, b"", OTHER.to_owned(), None)
    }

    pub(super) fn other_id(engine: Engine) -> u64 {
        class_id(engine, b"", sql::query_id(OTHER))
    }

    pub(super) fn into_other(self) -> (u64, Self) {
        let mut other = Self::other(self.engine);
        other.merge(self);
        (Self::other_id(other.engine), other)
    }

    #[inline]
    pub(super) fn add(&mut self, event: &Event, position: Position, scan_rows: u64, keeps_example: bool) {
        let at = event.end.map(|end| end.us);
        if let Some(failure) = event.failure {
            let (count, span) = &mut self.failures.get_or_insert_default()[failure as usize];
            *count += 1;
            span.add(at);
        }
        if let Some(is_scan) = is_scan(event, scan_rows) {
            self.measured_calls += 1;
            grow_known(&mut self.rows_examined, event.rows_examined);
            self.shows_changes |= event.rows_changed.is_some();
            if is_scan {
                self.scan_calls += 1;
                grow(&mut self.scan_rows, event.rows_examined.unwrap_or(0));
            }
        }
        grow_known(&mut self.rows_sent, event.rows_sent);
        self.span.add(at);
        if matches!(event.kind, Kind::Statement | Kind::Step | Kind::Summary) {
            self.calls += u64::from(event.kind != Kind::Step);
            grow(&mut self.time_us, event.duration_us);
            grow_known(&mut self.lock_us, event.lock_us);
        }
        if event.kind == Kind::Statement {
            self.durations.add(event.duration_us);
            if self.worst < Some((event.duration_us, Reverse(position))) {
                self.worst = Some((event.duration_us, Reverse(position)));
                self.example = (keeps_example && self.text != OTHER).then(|| example(event));
            }
        }
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.calls += other.calls;
        grow(&mut self.time_us, other.time_us);
        self.durations.merge(&other.durations);
        grow_known(&mut self.lock_us, other.lock_us);
        self.measured_calls += other.measured_calls;
        grow_known(&mut self.rows_examined, other.rows_examined);
        grow_known(&mut self.rows_sent, other.rows_sent);
        self.scan_calls += other.scan_calls;
        grow(&mut self.scan_rows, other.scan_rows);
        self.shows_changes |= other.shows_changes;
        self.span.merge(&other.span);
        if self.worst < other.worst {
            (self.worst, self.example) = (other.worst, other.example);
        }
        self.example = self.example.take().filter(|_| self.text != OTHER);
        if let Some(failures) = other.failures {
            for (own, (count, span)) in self.failures.get_or_insert_default().iter_mut().zip(*failures) {
                own.0 += count;
                own.1.merge(&span);
            }
        }
        if let Some(quartz) = other.quartz {
            self.note_spelling(quartz.statement.named);
        }
    }

    /// Where a log spells a table in several ways, the choice must not depend on which came first.
    pub(super) fn note_spelling(&mut self, named: sql::TableName) {
        if let Some(quartz) = self.quartz.as_mut().filter(|quartz| named < quartz.statement.named) {
            quartz.statement.named = named;
        }
    }
}

#[cold]
fn example(event: &Event) -> Box<str> {
    // A character takes at most four bytes.
    let text = |bytes: &[u8]| String::from_utf8_lossy(&bytes[..bytes.len().min(4 * (MAX_TEXT_CHARS + 1))]).into_owned();
    cut(if event.parameters.is_empty() {
        text(event.sql)
    } else {
        format!("{} -- {}", text(event.sql), text(event.parameters))
    })
    .into()
}
