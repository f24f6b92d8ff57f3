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
            rows_examined: self.rows_examined.zip(more.rows_examined).map(|(own, more)| own.saturating_add(more)),
            since_s: self.since_s.zip(more.since_s).map(|(own, more)| own.max(more)),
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
            rows_examined: rows.and_then(|(own, earlier)| own.checked_sub(earlier)),
            since_s: self.since_s,
        })
    }
}

impl Snapshot {
    pub fn totals(&self) -> Vec<SetTotals> {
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
                    .reduce(PollTotals::plus),
            }
        });
        totals.collect()
    }
}
