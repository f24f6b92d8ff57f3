//! What statements on Quartz's tables cost, by the server's own statistics.

use std::collections::BTreeMap;

use super::model::{Snapshot, Tables};
use super::record::{self, Reading};
use super::totals::PollTotals;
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
}

pub(super) fn costs(readings: &[record::Statement], engine: Engine, sets: &[Tables]) -> Vec<StatementCost> {
    let prefixes: Vec<String> = sets.iter().map(|set| set.prefix.to_ascii_lowercase()).collect();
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
            statement: classify(&Shape::of(&text, engine), &prefixes)?,
            text,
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
    let mut costs: Vec<_> = last.into_iter().filter_map(cost).collect();
    costs.sort_by(|one, other| (other.time_us, &one.text).cmp(&(one.time_us, &other.text)));
    costs
}

impl Snapshot {
    /// Costliest first. `None` without statistics, or where their text does not tell these tables from another schema's.
    pub fn statements_on(&self, set: &Tables) -> Option<Vec<&StatementCost>> {
        let own: Vec<_> = self.statements.as_ref()?.iter().filter(|cost| cost.may_be_on(set)).collect();
        let is_shared = |cost: &&StatementCost| self.sets.iter().filter(|other| cost.may_be_on(other)).nth(1).is_some();
        (!own.iter().any(is_shared)).then_some(own)
    }
}

impl StatementCost {
    /// Whether it can have run on these tables. PostgreSQL does not say in which schema a bare name was found.
    fn may_be_on(&self, set: &Tables) -> bool {
        let named = self.statement.named.folded();
        let is_there = match (&set.schema, &named.schema) {
            (Some(own), Some(schema)) => own.eq_ignore_ascii_case(schema),
            (None, Some(database)) => set.database.eq_ignore_ascii_case(database),
            (_, None) => set.database == self.database,
        };
        is_there && set.names.get(&self.statement.table).is_some_and(|name| name.eq_ignore_ascii_case(&named.name))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::sources::snapshot::testing::Script;

    #[test]
    fn only_what_happened_between_the_readings_counts() {
        let rows = |first_calls: u64| {
            let text = "SELECT * FROM `QRTZ_TRIGGERS` WHERE `TRIGGER_STATE` = ? AND `NEXT_FIRE_TIME` <= ?";
            let script = Script::healthy(Engine::MySql)
                .statement(text, json!({"reading": 1, "calls": first_calls, "rows_examined": 9000}))
                .statement(text, json!({"calls": 12, "rows_examined": 9018}));
            let cost = script.read().statements.unwrap().remove(0);
            (cost.calls, cost.rows_examined)
        };
        assert_eq!(rows(10), (2, Some(18)));
        assert_eq!(rows(500), (12, Some(9018)), "the statistics were reset in between");
    }
}
