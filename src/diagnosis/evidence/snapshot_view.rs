//! One set of Quartz tables as one snapshot saw it.

use super::progress::SURELY_LATE_MS;
use crate::diagnosis::sentences::{Observation, Sentence};
use crate::measures::{SECOND_US, Span};
use crate::quartz::{Operation, Table};
use crate::sources::slow_log::digest::reads_too_much;
use crate::sources::snapshot::{LockWaits, Snapshot, StatementCost, Tables};

/// A nightly job has a snapshot for each day's logs. An older one says nothing of them.
const OUTDATED_US: i64 = 86_400 * SECOND_US;
/// Reading fewer pages than this costs next to nothing, and an index may need as many.
const LEAST_SCAN_PAGES: u64 = 20;
/// A statement that reads at most one page of a table in this many does not scan it.
const PAGES_PER_READ_PAGE: u64 = 10;

pub struct SnapshotView<'a> {
    pub snapshot: &'a Snapshot,
    pub tables: &'a Tables,
    pub waits: LockWaits,
    /// Costliest first. `None` without the server's statement statistics.
    pub statements: Option<Vec<&'a StatementCost>>,
    /// The logs end long after it.
    pub is_outdated: bool,
}

/// What some statements cost between the two readings.
#[derive(Default)]
pub struct Cost {
    /// The calls that succeeded.
    pub calls: u64,
    pub time_us: u64,
    /// For each call. MySQL counts rows, and PostgreSQL pages.
    pub rows: Option<u64>,
    pub pages: Option<u64>,
    pub returned: u64,
}

impl Cost {
    pub fn of<'a>(statements: impl Iterator<Item = &'a StatementCost> + Clone) -> Self {
        let sum = |of: fn(&StatementCost) -> Option<u64>| statements.clone().filter_map(of).reduce(u64::saturating_add);
        // A call that failed may have read nothing, and would make the others look cheap.
        let calls = sum(|cost| Some(cost.calls.saturating_sub(cost.errors))).unwrap_or(0);
        let per_call = |of| sum(of)?.checked_div(calls);
        Self {
            calls,
            time_us: sum(|cost| Some(cost.time_us)).unwrap_or(0),
            rows: per_call(|cost| cost.rows_examined),
            pages: per_call(|cost| cost.pages),
            returned: per_call(|cost| Some(cost.rows_returned)).unwrap_or(0),
        }
    }

    pub fn mean_us(&self) -> u64 {
        self.time_us.checked_div(self.calls).unwrap_or(0)
    }
}

pub fn span_of(snapshot: &Snapshot) -> Span {
    Span::between(snapshot.started_ms * 1000, snapshot.ended_ms * 1000)
}

impl<'a> SnapshotView<'a> {
    /// `logs_end_us` is the time of the server's last logged statement.
    pub fn new(snapshot: &'a Snapshot, tables: &'a Tables, logs_end_us: Option<i64>) -> Self {
        Self {
            snapshot,
            tables,
            waits: snapshot.lock_waits(tables),
            statements: snapshot.statements_on(tables),
            is_outdated: logs_end_us.is_some_and(|end_us| end_us - snapshot.ended_ms * 1000 > OUTDATED_US),
        }
    }

    pub fn span(&self) -> Span {
        span_of(self.snapshot)
    }

    pub fn saw(&self, fact: impl Sentence + 'static) -> Observation {
        Observation::in_snapshot(fact, self.span())
    }

    /// The statements that ran between the two readings.
    pub fn ran(&self) -> impl Iterator<Item = &'a StatementCost> + Clone {
        self.statements.iter().flatten().copied().filter(|cost| cost.calls > 0)
    }

    pub fn cost_of(&self, operation: Operation) -> Cost {
        Cost::of(self.ran().filter(|cost| cost.statement.operation == operation))
    }

    /// Whether a poll succeeded during the snapshot, or no longer before it than an idle scheduler waits.
    pub fn has_polled_lately(&self) -> bool {
        let mut polls = self.ran().filter(|cost| cost.statement.operation == Operation::AcquireTriggers);
        let is_recent = self.snapshot.last_poll_ms_ago(self.tables).is_some_and(|ago_ms| ago_ms <= SURELY_LATE_MS);
        self.cost_of(Operation::AcquireTriggers).calls > 0 || (is_recent && polls.all(|cost| cost.errors == 0))
    }

    /// Whether statements of this cost read much of `table`. `None` where the figures show neither that nor the opposite.
    pub fn scans(&self, cost: &Cost, table: Table, scan_rows: u64) -> Option<bool> {
        if let Some(rows) = cost.rows {
            return Some(reads_too_much(rows, cost.returned, scan_rows));
        }
        let pages = cost.pages?;
        let usage = self.tables.usage.get(&table)?;
        let is_large = reads_too_much(usage.live_rows, cost.returned, scan_rows);
        match () {
            // The size is from the last VACUUM or ANALYZE, and 0 before the first.
            () if usage.pages == 0 => None,
            () if is_large && pages >= LEAST_SCAN_PAGES.max(usage.pages / 2) => Some(true),
            () => (pages <= usage.pages / PAGES_PER_READ_PAGE).then_some(false),
        }
    }
}
