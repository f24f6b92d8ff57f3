//! The figures of a snapshot that are worth following from night to night.

use serde::Serialize;

use super::model::Snapshot;
use crate::quartz::Operation;

/// One set of Quartz tables at the end of a snapshot.
#[derive(Debug, Serialize)]
pub struct SetTotals {
    pub database: String,
    /// Only on PostgreSQL.
    pub schema: Option<String>,
    /// In the letter case of the tables.
    pub prefix: String,
    /// These two are `None` where the triggers could not be counted.
    pub triggers: Option<u64>,
    pub overdue_triggers: Option<u64>,
    /// `None` without statement statistics, or where they have no poll.
    pub polls: Option<PollTotals>,
}

/// Totals since the server started or its statistics were reset. After a reset they are lower than before.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct PollTotals {
    pub calls: u64,
    pub time_us: u64,
    /// Only on MySQL.
    pub rows_examined: Option<u64>,
}

impl Snapshot {
    pub fn totals(&self) -> Vec<SetTotals> {
        let add = |sum: PollTotals, more: PollTotals| PollTotals {
            calls: sum.calls.saturating_add(more.calls),
            time_us: sum.time_us.saturating_add(more.time_us),
            rows_examined: sum.rows_examined.zip(more.rows_examined).map(|(sum, more)| sum.saturating_add(more)),
        };
        let totals = self.sets.iter().map(|set| {
            let polls = self.statements_on(set).into_iter().flatten();
            let overdue = set.schedulers.iter().map(|scheduler| scheduler.last.waiting().overdue);
            SetTotals {
                database: set.database.clone(),
                schema: set.schema.clone(),
                prefix: set.prefix.clone(),
                triggers: set.is_counted.then(|| set.triggers()),
                overdue_triggers: set.is_counted.then(|| overdue.fold(0, u64::saturating_add)),
                polls: polls
                    .filter(|cost| cost.statement.operation == Operation::AcquireTriggers)
                    .map(|cost| cost.since_reset)
                    .reduce(add),
            }
        });
        totals.collect()
    }
}
