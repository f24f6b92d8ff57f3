//! What one statement cost, from two readings of the server's statistics.

use std::collections::BTreeMap;

use serde::Serialize;

use super::record::{self, Reading};
use crate::engine::Engine;
use crate::quartz::{self, classify};
use crate::sql::{Shape, normalise};

/// A statement's cost between the two readings. The totals since the server's last reset may predate a fix.
#[derive(Debug)]
pub struct StatementCost {
    pub database: String,
    pub statement: quartz::Statement,
    /// Without values.
    pub text: String,
    /// 0 for a statement that ran only before the snapshot.
    pub calls: u64,
    pub time_us: u64,
    pub errors: u64,
    /// MySQL counts rows, and PostgreSQL pages.
    pub rows_examined: Option<u64>,
    pub pages: Option<u64>,
    pub rows_returned: u64,
    pub since_reset: PollTotals,
    /// How long before the last reading it last ended. Only MySQL says, and not for a prepared statement.
    pub last_ms_ago: Option<i64>,
}

/// Totals since the server started or its statistics were reset.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct PollTotals {
    pub calls: u64,
    pub time_us: u64,
    /// Only on MySQL.
    pub rows_examined: Option<u64>,
    /// When the newest of these counts began, so that any reset changes it. `None` where the server does not say.
    pub since_s: Option<i64>,
}

impl PollTotals {
    pub fn plus(self, more: Self) -> Self {
        Self {
            calls: self.calls.saturating_add(more.calls),
            time_us: self.time_us.saturating_add(more.time_us),
            rows_examined: self.rows_examined.zip(more.rows_examined).map(|(rows, more)| rows.saturating_add(more)),
            since_s: self.since_s.zip(more.since_s).map(|(since_s, more)| since_s.max(more)),
        }
    }

    /// The polls since an earlier reading. `None` unless both are sure to count from the same moment.
    pub fn minus(self, earlier: Self) -> Option<Self> {
        if self.since_s? != earlier.since_s? {
            return None;
        }
        let rows = self.rows_examined.zip(earlier.rows_examined);
        Some(Self {
            calls: self.calls.checked_sub(earlier.calls)?,
            time_us: self.time_us.checked_sub(earlier.time_us)?,
            rows_examined: rows.and_then(|(later, earlier)| later.checked_sub(earlier)),
            since_s: self.since_s,
        })
    }
}

impl StatementCost {
    fn add(&mut self, more: &Self) {
        let sum = |figure: Option<u64>, more: Option<u64>| Some(figure?.saturating_add(more?));
        self.calls = self.calls.saturating_add(more.calls);
        self.time_us = self.time_us.saturating_add(more.time_us);
        self.errors = self.errors.saturating_add(more.errors);
        self.rows_examined = sum(self.rows_examined, more.rows_examined);
        self.rows_returned = self.rows_returned.saturating_add(more.rows_returned);
        self.since_reset = self.since_reset.plus(more.since_reset);
    }
}

/// Both readings of the server's statistics.
#[derive(Default)]
pub(super) struct Statistics {
    pub statements: Vec<record::Statement>,
    pub prepared: Vec<record::Statement>,
}

impl Statistics {
    /// Costliest first. `prefixes` are in lower case, and `read_at_ms` is the time of the last reading.
    pub fn costs(&self, engine: Engine, prefixes: &[String], read_at_ms: Option<i64>) -> Vec<StatementCost> {
        let mut costs = each_cost(&self.statements, engine, prefixes, read_at_ms);
        // Every connection prepares its own copy of a statement.
        let mut prepared = BTreeMap::<_, StatementCost>::new();
        for cost in each_cost(&self.prepared, engine, prefixes, read_at_ms) {
            prepared.entry((cost.database.clone(), cost.text.clone())).and_modify(|sum| sum.add(&cost)).or_insert(cost);
        }
        costs.extend(prepared.into_values());
        costs.sort_by(|one, other| (other.time_us, &one.text).cmp(&(one.time_us, &other.text)));
        costs
    }
}

fn each_cost(
    readings: &[record::Statement],
    engine: Engine,
    prefixes: &[String],
    read_at_ms: Option<i64>,
) -> Vec<StatementCost> {
    let (first, last): (Vec<_>, Vec<_>) = readings.iter().partition(|totals| totals.reading == Reading::First);
    let first: BTreeMap<_, _> = first.into_iter().map(|totals| ((&totals.database, &totals.id), totals)).collect();
    let cost = |last: &record::Statement| {
        let text = normalise(last.text.as_ref()?.as_bytes(), engine);
        // Fewer calls than before mean that the statistics were reset in between.
        let first = first.get(&(&last.database, &last.id)).filter(|first| first.calls <= last.calls);
        let growth = |of: fn(&record::Statement) -> Option<u64>| {
            Some(of(last)?.saturating_sub(first.and_then(|first| of(first)).unwrap_or(0)))
        };
        Some(StatementCost {
            database: last.database.clone().unwrap_or_default(),
            statement: classify(&Shape::of(&text, engine), prefixes)?,
            text,
            last_ms_ago: read_at_ms.zip(last.last_ms).map(|(now_ms, last_ms)| now_ms.saturating_sub(last_ms).max(0)),
            since_reset: PollTotals {
                calls: last.calls,
                time_us: last.time_us,
                rows_examined: last.rows_examined,
                since_s: last.since_s,
            },
            calls: growth(|totals| Some(totals.calls))?,
            time_us: growth(|totals| Some(totals.time_us))?,
            errors: growth(|totals| Some(totals.errors))?,
            rows_examined: growth(|totals| totals.rows_examined),
            pages: growth(|totals| totals.pages),
            rows_returned: growth(|totals| Some(totals.rows_returned))?,
        })
    };
    last.into_iter().filter_map(cost).collect()
}
