//! Read-only SQL with which a DBA confirms a finding on the live server.

use super::ddl::{Target, is_plain};
use super::lock_holders;
use crate::diagnosis::evidence::table_set::TableSet;
use crate::engine::Engine;
use crate::quartz::{CHECK_MARK, Client, Table};
use crate::sources::snapshot::TICKS_AT_EPOCH;

const POSTGRES_NOW_MS: &str = "(extract(epoch FROM now()) * 1000)::bigint";

pub fn indexes(set: &TableSet, table: Table) -> String {
    Target::of(set, table).map_or(String::new(), |target| match set.engine {
        Engine::MySql => format!("SHOW INDEX FROM {};", target.sql()),
        Engine::Postgres => format!(
            "{}SELECT pg_get_indexdef(indexrelid), indisvalid FROM pg_index WHERE indrelid = ANY (:'qrtz_parts');",
            target.psql_locate()
        ),
    })
}

/// Whether the server takes writes, and on PostgreSQL who may write to the table.
pub fn writability(set: &TableSet, table: Table) -> String {
    Target::of(set, table).map_or(String::new(), |target| match set.engine {
        Engine::MySql => "SHOW GLOBAL VARIABLES LIKE '%read_only';".to_owned(),
        Engine::Postgres => format!(
            "{}SELECT pg_is_in_recovery(), current_setting('default_transaction_read_only') AS is_read_only,\n  \
               relowner::regrole, relacl FROM pg_class WHERE oid = :'qrtz_table'::regclass;",
            target.psql_locate()
        ),
    })
}

/// The indexes, how many triggers are due, and on PostgreSQL the plan that Java's poll gets.
pub fn poll(set: &TableSet, scheduler: &str) -> String {
    let Some(target) = Target::of(set, Table::Triggers) else { return String::new() };
    let table = if set.engine == Engine::MySql { target.sql() } else { ":qrtz_table".to_owned() };
    let now_ms = if set.engine == Engine::MySql { "UNIX_TIMESTAMP() * 1000" } else { POSTGRES_NOW_MS };
    let before = |offset: &str| match set.client() {
        Client::Java => format!("{now_ms} {offset}"),
        Client::DotNet => format!("({now_ms} {offset}) * 10000 + {TICKS_AT_EPOCH}"),
    };
    let mut sql = format!(
        "{}\nSELECT COUNT(*) AS waiting,\n  \
           COUNT(CASE WHEN NEXT_FIRE_TIME <= {} THEN 1 END) AS due,\n  \
           COUNT(CASE WHEN NEXT_FIRE_TIME < {} THEN 1 END) AS over_a_minute_late\n\
         FROM {table} {CHECK_MARK} WHERE TRIGGER_STATE = 'WAITING';",
        indexes(set, Table::Triggers),
        before("+ 30000"),
        before("- 60000"),
    );
    if set.poll_index(set.client()).casts() && (is_plain(scheduler) || !set.has_sched_name()) {
        let of_scheduler =
            if set.has_sched_name() { format!("SCHED_NAME = '{scheduler}' AND ") } else { String::new() };
        sql += &format!(
            "\nEXPLAIN SELECT TRIGGER_NAME FROM {table}\n\
             WHERE {of_scheduler}TRIGGER_STATE = 'WAITING' AND NEXT_FIRE_TIME <= {POSTGRES_NOW_MS}::numeric;"
        );
    }
    sql
}

/// Each scheduler's overdue triggers, how long ago each node checked in, and the jobs that are running.
pub fn schedulers(set: &TableSet) -> String {
    let (Some(triggers), Some(nodes)) = (Target::of(set, Table::Triggers), Target::of(set, Table::SchedulerState))
    else {
        return String::new();
    };
    let now_ms = if set.engine == Engine::MySql { "UNIX_TIMESTAMP() * 1000" } else { POSTGRES_NOW_MS };
    let age_s = |stored: &str| match set.client() {
        Client::Java => format!("ROUND(({now_ms} - {stored}) / 1000)"),
        Client::DotNet => format!("ROUND(({now_ms} - ({stored} - {TICKS_AT_EPOCH}) / 10000) / 1000)"),
    };
    let running = Target::of(set, Table::FiredTriggers).map_or(String::new(), |fired| {
        format!(
            "\nSELECT INSTANCE_NAME, JOB_GROUP, JOB_NAME, {} AS seconds_running\n\
             FROM {} {CHECK_MARK} WHERE STATE = 'EXECUTING' ORDER BY FIRED_TIME LIMIT 1000;",
            age_s("FIRED_TIME"),
            fired.sql()
        )
    });
    let (name, by_name) = if set.has_sched_name() { ("SCHED_NAME, ", " GROUP BY SCHED_NAME") } else { ("", "") };
    format!(
        "{connect}SELECT {name}COUNT(*) AS waiting, {late} AS worst_seconds_late\n\
         FROM {triggers} {CHECK_MARK} WHERE TRIGGER_STATE = 'WAITING' AND NEXT_FIRE_TIME > 0{by_name};\n\
         SELECT {name}INSTANCE_NAME, {silent} AS seconds_since_checkin FROM {nodes} {CHECK_MARK};{running}",
        connect = triggers.psql_connect(),
        late = age_s("MIN(NEXT_FIRE_TIME)"),
        silent = age_s("LAST_CHECKIN_TIME"),
        triggers = triggers.sql(),
        nodes = nodes.sql(),
    )
}

/// Catches the holder of a lock while others wait.
pub fn lock_holders(set: &TableSet) -> String {
    lock_holders_on(set, &set.subject().prefix)
}

/// The same for the tables whose names have `name_part` in them, which is in lower case.
pub fn lock_holders_on(set: &TableSet, name_part: &str) -> String {
    let scope = lock_holders::Scope::new(&set.database, name_part);
    match set.engine {
        Engine::MySql if set.is_tidb => lock_holders::TIDB.to_owned(),
        Engine::MySql => lock_holders::mysql(&scope),
        Engine::Postgres => lock_holders::postgres(&scope),
    }
}

pub fn connections(engine: Engine) -> String {
    match engine {
        Engine::MySql => {
            "SELECT USER, SUBSTRING_INDEX(HOST, ':', 1) AS client, COUNT(*) AS connections, SUM(COMMAND <> 'Sleep') AS active, @@max_connections\n\
             FROM information_schema.PROCESSLIST GROUP BY 1, 2 ORDER BY 3 DESC;"
        }
        Engine::Postgres => {
            "SELECT usename, client_addr, count(*) AS connections, count(*) FILTER (WHERE state <> 'idle') AS active,\n  \
               current_setting('max_connections') AS max_connections\n\
             FROM pg_stat_activity WHERE usename IS NOT NULL GROUP BY 1, 2 ORDER BY 3 DESC;"
        }
    }
    .to_owned()
}

/// The jobs of one class with the most JOB_DATA. It reads the data of every job of that class.
pub fn job_data_sizes(set: &TableSet, class: &str) -> String {
    // Quartz.NET names a class together with its assembly.
    let is_plain_class = is_plain(&class.replace(['.', ',', ' ', '+'], "_"));
    Target::of(set, Table::JobDetails).filter(|_| is_plain_class).map_or(String::new(), |target| {
        format!(
            "{}SELECT JOB_GROUP, JOB_NAME, OCTET_LENGTH(JOB_DATA) AS job_data_bytes FROM {} {CHECK_MARK}\n\
             WHERE JOB_CLASS_NAME = '{class}' AND JOB_DATA IS NOT NULL ORDER BY job_data_bytes DESC LIMIT 20;",
            target.psql_connect(),
            target.sql()
        )
    })
}

/// The triggers whose last firing was in a period, or that have never fired, and whose next firing is not before a time.
pub fn last_fired_between(set: &TableSet, period_ms: Option<(i64, i64)>, next_ms: i64) -> String {
    let stored = |at_ms: i64| if set.client() == Client::Java { at_ms } else { at_ms * 10_000 + TICKS_AT_EPOCH };
    let last_firing =
        period_ms.map_or("COALESCE(PREV_FIRE_TIME, -1) < START_TIME".to_owned(), |(first_ms, last_ms)| {
            format!("PREV_FIRE_TIME >= {} AND PREV_FIRE_TIME < {}", stored(first_ms), stored(last_ms + 1))
        });
    Target::of(set, Table::Triggers).map_or(String::new(), |target| {
        format!(
            "{}SELECT JOB_GROUP, JOB_NAME, TRIGGER_NAME, PREV_FIRE_TIME, NEXT_FIRE_TIME FROM {}\n\
             WHERE {last_firing} AND NEXT_FIRE_TIME >= {} LIMIT 10000;",
            target.psql_connect(),
            target.sql(),
            stored(next_ms)
        )
    })
}

/// The times at which the most triggers are next due.
pub fn busiest_times(set: &TableSet) -> String {
    Target::of(set, Table::Triggers).map_or(String::new(), |target| {
        format!(
            "{}SELECT NEXT_FIRE_TIME, COUNT(*) AS due_together FROM {} WHERE TRIGGER_STATE = 'WAITING'\n\
             GROUP BY NEXT_FIRE_TIME ORDER BY due_together DESC LIMIT 10;",
            target.psql_connect(),
            target.sql()
        )
    })
}

/// The settings that decide what the log holds.
pub fn logging(engine: Engine) -> String {
    match engine {
        Engine::MySql => "SHOW GLOBAL VARIABLES WHERE Variable_name REGEXP '^(version$|slow_query_log$|long_query_time|log_slow|tidb_slow_log_threshold|log_throttle|min_examined)';",
        Engine::Postgres => "SELECT name, setting FROM pg_settings WHERE name ~ '^(log_min_duration|log_lock_waits|log_line_prefix|auto_explain)';",
    }
    .to_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::diagnosis::testing::*;

    #[test]
    fn a_check_that_the_dba_has_run_is_no_finding_in_the_next_log() {
        let incidents = [
            late(dead(mysql()), 1, 1, HOUR_MS),
            late(mysql(), 5000, 5000, HOUR_MS),
            mysql().in_set(json!({"qrtz": "orphans", "total": 1})),
            Script::firing(MySql)
                .in_set(json!({"qrtz": "table", "name": "qrtz_job_details", "has_sched_name": 1, "is_granted": 1, "is_safe": 1}))
                .in_set(json!({"qrtz": "index", "table": "qrtz_job_details", "name": "key", "columns": "sched_name,job_name,job_group", "is_hidden": 0}))
                .in_set(json!({"qrtz": "data", "class": "app.Tick", "bytes": 1_000_000})),
        ];
        for incident in incidents {
            let finding = Inputs::snapshot(&incident).assess().findings.remove(0);
            let check = finding.check_sql.replace("`app`", "`jobs`");
            assert!(check.contains("FROM `jobs`."), "{}: {check}", finding.rule.id);
            let log = (0..20).fold(Inputs::mysql(), |log, second| log.timed(POLL, second.into(), 0.05));
            let log = check.split_terminator(';').fold(log, |log, sql| log.every_second(sql.trim(), 20..25, 20_000, 1));
            assert_eq!(log.findings(), [""; 0], "{check}");
            assert!(log.is_healthy(), "{check}");
        }
    }
}
