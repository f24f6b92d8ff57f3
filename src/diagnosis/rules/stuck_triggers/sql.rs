//! SQL that lists and releases stuck triggers. What changes Quartz's data is commented out.

use super::rule::StuckCause;
use crate::diagnosis::prelude::*;
use crate::diagnosis::sql::ddl::is_plain;
use crate::quartz::CHECK_MARK;

const DETAILS: [(Table, &str); 4] = [
    (Table::CronTriggers, "'CRON'"),
    (Table::SimpleTriggers, "'SIMPLE'"),
    (Table::SimpropTriggers, "'CAL_INT', 'DAILY_I', 'RECUR'"),
    (Table::BlobTriggers, "'BLOB'"),
];

/// `NOT EXISTS` of a row in `table` with the trigger's `key`, which is `TRIGGER` or `JOB`.
fn lacks(set: &TableSet, table: Table, key: &str) -> Option<String> {
    let scheduler = if set.has_sched_name() { "o.SCHED_NAME = t.SCHED_NAME AND " } else { "" };
    Some(format!(
        "NOT EXISTS (SELECT 1 FROM {} o\n  WHERE {scheduler}o.{key}_NAME = t.{key}_NAME AND o.{key}_GROUP = t.{key}_GROUP)",
        Target::of(set, table)?.sql()
    ))
}

/// The condition on the triggers `t`. `None` where it cannot be told apart from those of other schedulers.
fn stuck(set: &TableSet, scheduler: &str, cause: StuckCause) -> Option<String> {
    let condition = match cause {
        StuckCause::InError => "t.TRIGGER_STATE = 'ERROR'".to_owned(),
        StuckCause::Blocked => format!("t.TRIGGER_STATE = 'BLOCKED' AND {}", lacks(set, Table::FiredTriggers, "JOB")?),
        StuckCause::Acquired => {
            format!("t.TRIGGER_STATE = 'ACQUIRED' AND {}", lacks(set, Table::FiredTriggers, "TRIGGER")?)
        }
        StuckCause::LongRunningJob => "t.TRIGGER_STATE = 'BLOCKED'".to_owned(),
        _ => {
            let of_type =
                |(table, types)| Some(format!("t.TRIGGER_TYPE IN ({types}) AND {}", lacks(set, table, "TRIGGER")?));
            format!("({})", DETAILS.into_iter().filter_map(of_type).collect::<Vec<_>>().join("\n  OR "))
        }
    };
    match set.has_sched_name() {
        true => is_plain(&scheduler.replace([' ', '.'], "_"))
            .then(|| format!("t.SCHED_NAME = '{scheduler}' AND {condition}")),
        false => Some(condition),
    }
}

pub fn list_stuck(set: &TableSet, scheduler: &str, cause: StuckCause) -> String {
    let Some(target) = Target::of(set, Table::Triggers) else { return String::new() };
    let condition = stuck(set, scheduler, cause).unwrap_or("t.TRIGGER_STATE NOT IN ('WAITING', 'PAUSED')".to_owned());
    format!(
        "{}SELECT * FROM (SELECT t.TRIGGER_GROUP, t.TRIGGER_NAME, t.JOB_GROUP, t.JOB_NAME, t.TRIGGER_STATE, t.NEXT_FIRE_TIME\n\
         FROM {} t WHERE {condition}) {CHECK_MARK}\nORDER BY NEXT_FIRE_TIME LIMIT 1000;",
        target.psql_connect(),
        target.sql()
    )
}

/// Pausing a group passes over its triggers in ERROR. So Quartz pauses such a trigger when it resets it, and so must we.
fn released_state(set: &TableSet, triggers: &Target, cause: StuckCause) -> String {
    if cause != StuckCause::InError {
        return "'WAITING'".to_owned();
    }
    let scheduler = if set.has_sched_name() { "p.SCHED_NAME = t.SCHED_NAME AND " } else { "" };
    format!(
        "CASE WHEN EXISTS (SELECT 1 FROM {} p\n  WHERE {scheduler}p.TRIGGER_GROUP = t.TRIGGER_GROUP) THEN 'PAUSED' ELSE 'WAITING' END",
        triggers.sibling(Table::Triggers, Table::PausedTriggerGroups).sql()
    )
}

pub fn release_stuck(set: &TableSet, scheduler: &str, cause: StuckCause) -> Option<Fix> {
    let target = Target::of(set, Table::Triggers)
        .filter(|_| matches!(cause, StuckCause::InError | StuckCause::Blocked | StuckCause::Acquired))?;
    // At a terminal psql stays in the old database if it cannot connect to this one.
    let guard = if set.engine == Engine::Postgres {
        format!(" AND current_database() = '{}'", set.database)
    } else {
        String::new()
    };
    let update = format!(
        "{}UPDATE {} t SET TRIGGER_STATE = {}\nWHERE {}{guard};",
        target.psql_connect(),
        target.sql(),
        released_state(set, &target, cause),
        stuck(set, scheduler, cause)?
    );
    Some(Fix {
        statement: String::new(),
        sql: format!(
            "/* Risk: this bypasses Quartz's lock, and the jobs may run at once, or twice. Stop the scheduler first. */\n{}",
            textwrap::indent(&update, "-- ")
        ),
        undo_sql:
            "/* A job that has run cannot be undone. Keep the check's list, and pause those triggers through Quartz. */"
                .to_owned(),
    })
}
