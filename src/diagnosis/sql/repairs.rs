//! SQL that lists and releases stuck triggers, and that vacuums a table. What changes Quartz's data is commented out.

use super::ddl::{Target, is_plain};
use crate::diagnosis::cause::Cause;
use crate::diagnosis::evidence::TableSet;
use crate::diagnosis::finding::Fix;
use crate::engine::Engine;
use crate::quartz::Table;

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
fn stuck(set: &TableSet, scheduler: &str, cause: Cause) -> Option<String> {
    let condition = match cause {
        Cause::InError => "t.TRIGGER_STATE = 'ERROR'".to_owned(),
        Cause::Blocked => format!("t.TRIGGER_STATE = 'BLOCKED' AND {}", lacks(set, Table::FiredTriggers, "JOB")?),
        Cause::Acquired => format!("t.TRIGGER_STATE = 'ACQUIRED' AND {}", lacks(set, Table::FiredTriggers, "TRIGGER")?),
        Cause::LongRunningJob => "t.TRIGGER_STATE = 'BLOCKED'".to_owned(),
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

pub fn list_stuck(set: &TableSet, scheduler: &str, cause: Cause) -> String {
    let Some(target) = Target::of(set, Table::Triggers) else { return String::new() };
    let condition = stuck(set, scheduler, cause).unwrap_or("t.TRIGGER_STATE NOT IN ('WAITING', 'PAUSED')".to_owned());
    format!(
        "{}SELECT t.TRIGGER_GROUP, t.TRIGGER_NAME, t.JOB_GROUP, t.JOB_NAME, t.TRIGGER_STATE, t.NEXT_FIRE_TIME\n\
         FROM {} t WHERE {condition}\nORDER BY t.NEXT_FIRE_TIME LIMIT 1000;",
        target.psql_connect(),
        target.sql()
    )
}

pub fn release_stuck(set: &TableSet, scheduler: &str, cause: Cause) -> Option<Fix> {
    let target = Target::of(set, Table::Triggers)
        .filter(|_| matches!(cause, Cause::InError | Cause::Blocked | Cause::Acquired))?;
    // At a terminal psql stays in the old database if it cannot connect to this one.
    let guard = if set.engine == Engine::Postgres {
        format!(" AND current_database() = '{}'", set.database)
    } else {
        String::new()
    };
    let update = format!(
        "{}UPDATE {} t SET TRIGGER_STATE = 'WAITING'\nWHERE {}{guard};",
        target.psql_connect(),
        target.sql(),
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

pub fn list_dead_rows(set: &TableSet, table: Table) -> String {
    Target::of(set, table).map_or(String::new(), |target| {
        format!(
            "{}SELECT relid::regclass, n_live_tup, n_dead_tup, last_vacuum, last_autovacuum FROM pg_stat_all_tables\n\
             WHERE relid = ANY (:'qrtz_parts');\n\
             SELECT pid, usename, client_addr, state, now() - xact_start AS open_for FROM pg_stat_activity\n\
             WHERE pid <> pg_backend_pid() AND (backend_xmin IS NOT NULL OR backend_xid IS NOT NULL)\n\
             ORDER BY greatest(age(backend_xmin), age(backend_xid)) DESC LIMIT 5;\n\
             SELECT slot_name, active, age(xmin) FROM pg_replication_slots WHERE xmin IS NOT NULL;\n\
             SELECT transaction, owner, prepared FROM pg_prepared_xacts;",
            target.psql_locate()
        )
    })
}

/// Giving pages back to the system takes a lock that Quartz would wait for, so that step is left out.
pub fn vacuum(set: &TableSet, tables: impl Iterator<Item = Table>) -> Option<Fix> {
    let each =
        |table| Some(format!("{}VACUUM (ANALYZE, TRUNCATE false) :qrtz_table;", Target::of(set, table)?.psql_locate()));
    let sql = tables.map(each).collect::<Option<Vec<_>>>()?.join("\n");
    Some(Fix {
        statement: String::new(),
        sql,
        undo_sql: "/* VACUUM changes no data, so there is nothing to undo. */".to_owned(),
    })
}
