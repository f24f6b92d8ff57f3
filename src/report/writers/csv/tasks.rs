//! The columns of `tasks.csv`.

use super::files::{Column, or_empty, plain, seconds};
use crate::report::model::tasks::TaskRow;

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
