//! What the application's own table of runs says of each task.

use std::collections::BTreeMap;

use jiff::civil::{Date, DateTime};
use serde::Deserialize;

/// The sums of one task, over all the rows that were read or over one day.
#[derive(Debug, Deserialize)]
pub struct RunsRecord {
    schema: String,
    table: String,
    /// A bean or a class, and after a `#` perhaps a method. It is empty for a name that the script left out.
    task: String,
    day: Option<String>,
    runs: u64,
    failures: u64,
    first: Option<String>,
    last: Option<String>,
    /// A 1 for each failure and a 0 for each success, the newest first.
    recent: String,
    p95_ms: Option<i64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RunSums {
    pub runs: u64,
    pub failures: u64,
    pub p95_ms: Option<u64>,
}

impl RunSums {
    /// A percentile cannot be added up, so the slower method of a task gives it.
    pub fn plus(self, other: Self) -> Self {
        Self {
            runs: self.runs.saturating_add(other.runs),
            failures: self.failures.saturating_add(other.failures),
            p95_ms: self.p95_ms.max(other.p95_ms),
        }
    }
}

/// The runs of one method of a task.
#[derive(Debug, Default)]
pub struct TaskRuns {
    pub database: String,
    pub table: String,
    /// It is empty where the table has something else than the name of a bean or a class.
    pub task: String,
    pub method: String,
    pub sums: RunSums,
    /// These times have no zone, and are usually in the application's.
    pub first: Option<DateTime>,
    pub last: Option<DateTime>,
    /// Whether each of its last runs failed, the newest first.
    pub recent_failures: Vec<bool>,
    pub days: BTreeMap<Date, RunSums>,
}

impl TaskRuns {
    /// `database` is the one that a PostgreSQL snapshot covers. On MySQL a schema is a database.
    pub(super) fn of_records(records: Vec<RunsRecord>, database: Option<&str>) -> Vec<Self> {
        let mut tasks = BTreeMap::<_, Self>::new();
        for record in records {
            let sums = RunSums {
                runs: record.runs,
                failures: record.failures.min(record.runs),
                p95_ms: record.p95_ms.and_then(|p95_ms| p95_ms.try_into().ok()),
            };
            let runs = tasks.entry((record.schema.clone(), record.table.clone(), record.task.clone())).or_default();
            if let Some(day) = record.day {
                runs.days.extend(day.parse().ok().map(|day| (day, sums)));
                continue;
            }
            let (task, method) = record.task.split_once('#').unwrap_or((&record.task, ""));
            *runs = Self {
                database: database.unwrap_or(&record.schema).to_owned(),
                task: task.to_owned(),
                method: method.to_owned(),
                table: record.table,
                sums,
                first: record.first.and_then(|time| time.parse().ok()),
                last: record.last.and_then(|time| time.parse().ok()),
                recent_failures: record.recent.chars().map(|outcome| outcome == '1').collect(),
                days: std::mem::take(&mut runs.days),
            };
        }
        tasks.into_values().filter(|runs| runs.sums.runs > 0).collect()
    }
}
