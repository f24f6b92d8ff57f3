//! The document `task_days`: each task's runs on each day, by the application's own table of runs.

use std::collections::BTreeMap;

use jiff::ToSpan;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::file::{History, HistoryError};
use crate::limits::MAX_TREND_DAYS;
use crate::sources::snapshot::RunSums;
use crate::topology::Analysis;

const TASK_DAYS: &str = "task_days";

#[derive(Clone, Serialize, Deserialize)]
pub struct TaskDay {
    /// As in the table of runs, which is usually in the application's time zone.
    pub day: String,
    pub server: String,
    pub database: String,
    pub task: String,
    pub runs: u64,
    pub failures: u64,
    pub p95_ms: Option<u64>,
}

fn of_snapshots(analysis: &Analysis) -> Vec<TaskDay> {
    let mut days = Vec::new();
    for server in &analysis.servers {
        for tasks in server.snapshots.iter().filter_map(|(_, snapshot)| snapshot.runs.as_ref()) {
            let mut by_day = BTreeMap::<_, RunSums>::new();
            for runs in tasks.iter().filter(|runs| !runs.task.is_empty()) {
                for (day, sums) in &runs.days {
                    let known = by_day.entry((day, &runs.database, &runs.task)).or_default();
                    *known = known.plus(*sums);
                }
            }
            days.extend(by_day.into_iter().map(|((day, database, task), RunSums { runs, failures, p95_ms })| {
                TaskDay {
                    day: day.to_string(),
                    server: server.name.clone(),
                    database: database.clone(),
                    task: task.clone(),
                    runs,
                    failures,
                    p95_ms,
                }
            }));
        }
    }
    days
}

impl History {
    /// Adds this run's days and returns the recent ones, oldest first. Two snapshots read many of the same rows, so of
    /// their sums for one day the one with more runs is kept.
    pub fn extend_task_days(&self, analysis: &Analysis, today: Date) -> Result<Vec<TaskDay>, HistoryError> {
        let mut days: Vec<TaskDay> = self.document(TASK_DAYS)?.unwrap_or_default();
        for (old, new) in &analysis.renames {
            days.iter_mut().filter(|day| day.server == *old).for_each(|day| day.server.clone_from(new));
        }
        days.extend(of_snapshots(analysis));
        let Some(newest) = days.iter().filter_map(|day| day.day.parse::<Date>().ok()).max() else { return Ok(days) };
        let oldest = newest.min(today).saturating_sub(i64::from(MAX_TREND_DAYS).days()).to_string();
        days.retain(|day| day.day > oldest);
        let key = |day: &TaskDay| (day.day.clone(), day.server.clone(), day.database.clone(), day.task.clone());
        days.sort_by_cached_key(|day| (key(day), std::cmp::Reverse(day.runs)));
        days.dedup_by_key(|day| key(day));
        self.save_document(TASK_DAYS, &days)?;
        Ok(days)
    }
}
