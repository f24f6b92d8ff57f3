//! The columns of `tasks.csv` and `task_trend.csv`.

use super::files::{Column, or_empty, plain, seconds};
use crate::report::model::tasks::TaskRow;
use crate::tracking::history::TaskDay;
use crate::wording::name;

pub const TASKS: &[Column<TaskRow>] = &[
    ("server", &|row| row.of.server.clone()),
    ("database", &|row| row.of.database.clone()),
    ("scheduler", &|row| row.of.scheduler.clone()),
    ("task", &|row| row.task.clone()),
    ("job_class", &|row| row.job_class.clone()),
    ("runs", &|row| plain(&row.runs)),
    ("failures", &|row| plain(&row.failures)),
    ("skipped", &|row| plain(&row.skipped)),
    ("last_run", &|row| plain(&row.last_run)),
    ("p95_s", &|row| or_empty(row.p95_us, seconds)),
    ("running", &|row| plain(&row.running)),
    ("running_s", &|row| or_empty(row.running_us, seconds)),
    ("waiting_for", &|row| plain(&row.waiting_for)),
    ("line", &|row| plain(&row.line)),
];

pub const TASK_DAYS: &[Column<TaskDay>] = &[
    ("day", &|row| row.day.clone()),
    ("server", &|row| name(&row.server)),
    ("database", &|row| name(&row.database)),
    ("task", &|row| name(&row.task)),
    ("runs", &|row| row.runs.to_string()),
    ("failures", &|row| row.failures.to_string()),
    ("p95_s", &|row| or_empty(row.p95_ms, |ms| seconds(ms.saturating_mul(1000)))),
];
