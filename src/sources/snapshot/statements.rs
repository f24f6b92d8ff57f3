//! What statements on Quartz's tables cost, by the server's own statistics.

use std::collections::BTreeSet;

use super::cost::StatementCost;
use super::model::{Snapshot, Tables};
use super::scheduler::Scheduler;
use crate::engine::Engine;
use crate::quartz::Operation;

/// Why MySQL's statistics may lack some statements on a set of tables. They leave out server-side prepared statements,
/// which the server remembers only while they are open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StatisticsGap {
    /// Users of the tables' database ran this many prepared statements between the readings, on any table.
    PreparedStatements { executions: u64 },
    /// A scheduler fired or checked in between the readings, and the statistics show none of Quartz's own statements.
    WorkNotCounted,
}

impl Snapshot {
    /// Costliest first. `None` without statistics, or where their text does not tell these tables from another schema's.
    pub fn statements_on(&self, set: &Tables) -> Option<Vec<&StatementCost>> {
        let on_tables: Vec<_> = self.statements.as_ref()?.iter().filter(|cost| cost.may_be_on(set)).collect();
        let is_shared = |cost: &&StatementCost| self.sets.iter().filter(|other| cost.may_be_on(other)).nth(1).is_some();
        (!on_tables.iter().any(is_shared)).then_some(on_tables)
    }

    /// If this is `Some`, the statements that were seen are true, but another one may have run unseen.
    pub fn statistics_gap(&self, set: &Tables) -> Option<StatisticsGap> {
        let costs = self.statements_on(set).filter(|_| self.engine == Engine::MySql)?;
        let sessions = self.samples.iter().flat_map(|sample| &sample.sessions);
        let users: BTreeSet<_> = sessions
            .filter(|session| session.database.as_ref() == Some(&set.database))
            .filter_map(|session| session.user.as_ref())
            .collect();
        let executions = (self.prepared_executions.iter())
            .filter(|(user, _)| users.contains(user) || !self.server.sees_sessions)
            .fold(0, |sum, (_, calls)| calls.saturating_add(sum));
        if executions > 0 {
            return Some(StatisticsGap::PreparedStatements { executions });
        }
        let has_worked =
            |scheduler: &Scheduler| scheduler.fired_during_snapshot() || scheduler.checked_in_during_snapshot();
        let is_counted = costs.iter().any(|cost| cost.calls > 0 && cost.statement.operation != Operation::Unrecognised);
        (set.schedulers.iter().any(has_worked) && !is_counted).then_some(StatisticsGap::WorkNotCounted)
    }

    /// How long before the last reading of the statistics any scheduler on these tables last polled. Only MySQL keeps that
    /// time, and not for prepared statements, so this is `None` where the statistics have a gap.
    pub fn last_poll_ms_ago(&self, set: &Tables) -> Option<i64> {
        let costs = self.statements_on(set).filter(|_| self.statistics_gap(set).is_none())?;
        let mut polls = costs.iter().filter(|cost| cost.statement.operation == Operation::AcquireTriggers);
        polls.try_fold(None, |newest: Option<i64>, cost| {
            let ms_ago = cost.last_ms_ago?;
            Some(Some(newest.map_or(ms_ago, |newest| newest.min(ms_ago))))
        })?
    }
}

impl StatementCost {
    /// Whether it can have run on these tables. PostgreSQL does not say in which schema a bare name was found.
    pub(super) fn may_be_on(&self, set: &Tables) -> bool {
        let named = self.statement.named.folded();
        let is_there = match (&set.schema, &named.schema) {
            (Some(stated), Some(schema)) => stated.eq_ignore_ascii_case(schema),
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
    use crate::sources::snapshot::testing::{END_MS, Script};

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

    #[test]
    fn prepared_statements_are_read_and_leave_a_gap() {
        let poll = "SELECT * FROM QRTZ_TRIGGERS WHERE TRIGGER_STATE = ? AND NEXT_FIRE_TIME <= ?";
        let measures = |script: Script| {
            let snapshot = script.read();
            let calls: Vec<_> = snapshot.statements.iter().flatten().map(|cost| cost.calls).collect();
            (calls, snapshot.statistics_gap(&snapshot.sets[0]), snapshot.last_poll_ms_ago(&snapshot.sets[0]))
        };
        let plain = Script::firing(Engine::MySql).statement(poll, json!({"last_ms": END_MS - 700}));
        assert_eq!(measures(plain), (vec![10], None, Some(700)));
        assert_eq!(measures(Script::healthy(Engine::MySql)).1, Some(StatisticsGap::WorkNotCounted));
        let prepared = Script::firing(Engine::MySql)
            .statement(poll, json!({"qrtz": "prepared", "id": "1.1"}))
            .statement(poll, json!({"qrtz": "prepared", "id": "2.1"}))
            .with(json!({"qrtz": "executions", "reading": 2, "user": "quartz", "calls": 25}))
            .with(json!({"qrtz": "executions", "reading": 2, "user": "stranger", "calls": 9}));
        assert_eq!(measures(prepared), (vec![20], Some(StatisticsGap::PreparedStatements { executions: 25 }), None));
    }
}
