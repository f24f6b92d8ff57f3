//! The figures of a snapshot that are worth following from night to night.

use serde::Serialize;

use super::cost::PollTotals;
use super::model::Snapshot;
use crate::quartz::Operation;

/// One set of Quartz tables at the end of a snapshot.
#[derive(Debug, Serialize)]
pub struct SetTotals {
    pub database: String,
    /// Only on PostgreSQL.
    pub schema: Option<String>,
    /// The prefix is in the letter case of the tables.
    pub prefix: String,
    /// These two are `None` where the triggers could not be counted.
    pub triggers: Option<u64>,
    pub overdue_triggers: Option<u64>,
    /// `None` without statement statistics, or where they have no poll.
    pub polls: Option<PollTotals>,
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
