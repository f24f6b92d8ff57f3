//! Made-up nights of one MySQL scheduler, for the tests of the history.

use std::sync::LazyLock;

use jiff::Timestamp;
use regex::{Captures, Regex};
use rusqlite::types::Value;

use crate::run::{Desk, Run};

pub const DAY_S: i64 = 86_400;
/// 2025-03-01
const FIRST_DAY: i64 = 20_148;
pub const POLLS: i64 = 40;
/// What an indexed poll reads.
pub const HEALTHY: u64 = 9;

const POLL: &str = "SELECT TRIGGER_NAME, TRIGGER_GROUP, NEXT_FIRE_TIME, PRIORITY FROM QRTZ_TRIGGERS WHERE SCHED_NAME = 'main' \
    AND TRIGGER_STATE = 'WAITING' AND NEXT_FIRE_TIME <= 1741050000000 AND (MISFIRE_INSTR = -1 OR (MISFIRE_INSTR != -1 \
    AND NEXT_FIRE_TIME >= 1741050000000)) ORDER BY NEXT_FIRE_TIME ASC, PRIORITY DESC";
const COUNT: &str = "SELECT COUNT(TRIGGER_NAME) FROM QRTZ_TRIGGERS WHERE SCHED_NAME = 'main' AND NOT (MISFIRE_INSTR = -1) \
    AND NEXT_FIRE_TIME < 1741050000000 AND TRIGGER_STATE = 'WAITING'";
const APPLICATION: &str = "SELECT * FROM customers WHERE name = 'secret-name'";

/// One record of MySQL's slow log, in the database `jobs`.
pub fn record(at_s: i64, sql: &str, seconds: f64, rows: u64, sent: u64) -> String {
    let at = Timestamp::from_second(at_s).unwrap().strftime("%FT%T.500000Z");
    format!(
        "# Time: {at}\n# User@Host: app[app] @  [192.0.2.1]  Id: 7\n\
         # Query_time: {seconds:.6}  Lock_time: 0.000000 Rows_sent: {sent}  Rows_examined: {rows}\nuse jobs;\n{sql};\n"
    )
}

/// Waits of 2 s for the scheduler's lock, as a log with a threshold has them.
pub fn lock_waits_from(start_s: i64, count: i64) -> String {
    const LOCK: &str = "SELECT * FROM QRTZ_LOCKS WHERE SCHED_NAME = 'main' AND LOCK_NAME = 'TRIGGER_ACCESS' FOR UPDATE";
    (0..count).map(|wait| record(start_s + 5 * wait, LOCK, 2.0, 1, 1)).collect()
}

/// A console's query that reads all of a table.
pub fn scans_from(start_s: i64, table: &str, count: i64) -> String {
    let sql = format!("SELECT * FROM QRTZ_{table} WHERE PRIORITY = 5");
    (0..count).map(|scan| record(start_s + scan, &sql, 0.9, 60_000, 1)).collect()
}

/// A slow statement of the application's, which shows that the log is alive and nothing about Quartz.
pub fn other_work_at(at_s: i64) -> String {
    record(at_s, APPLICATION, 1.5, 1, 1)
}

/// Polls that each read `rows` rows, at 4,000 a millisecond, every 25 s from `start_s` on.
pub fn polls_from(start_s: i64, rows: u64) -> String {
    let mut log = String::new();
    for poll in 0..POLLS {
        for (second, sql, sent) in [(0, POLL, 0), (1, COUNT, 1), (2, APPLICATION, 1)] {
            let (seconds, rows) = if sql == APPLICATION { (0.0001, 1) } else { (rows as f64 / 4e6, rows) };
            log += &record(start_s + 25 * poll + second, sql, seconds, rows, sent);
        }
    }
    log
}

/// 01:00 UTC, `day` days after 2025-03-01.
pub fn night_s(day: i64) -> i64 {
    (FIRST_DAY + day) * DAY_S + 3600
}

pub fn night(day: i64, rows: u64) -> String {
    polls_from(night_s(day), rows)
}

/// The snapshot as it would be if it had started at `start_s`.
pub fn moved_snapshot(text: &str, start_s: i64) -> String {
    static TIME_MS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u)\b17\d{11}\b").unwrap());
    let shift_ms = start_s * 1000 - TIME_MS.find(text).unwrap().as_str().parse::<i64>().unwrap();
    TIME_MS.replace_all(text, |found: &Captures| (found[0].parse::<i64>().unwrap() + shift_ms).to_string()).into_owned()
}

/// A real snapshot of a healthy MySQL server. Its database is `app`.
pub fn healthy_snapshot_at(start_s: i64) -> String {
    static TEXT: LazyLock<String> = LazyLock::new(crate::snapshot_input::healthy);
    moved_snapshot(&TEXT, start_s)
}

pub const WATCH: [&str; 4] = ["logs", "--history", "history.db", "--only-changes"];

impl Desk {
    pub fn watch(&self, flags: &[&str]) -> Run {
        self.analyze(&[&WATCH, flags].concat())
    }

    /// Runs with a reader of the output that has already gone. Returns the exit code.
    pub fn analyze_into_closed_pipe(&self, arguments: &[&str]) -> Option<i32> {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        self.command([&["analyze"], arguments].concat()).stdout(writer).output().unwrap().status.code()
    }

    pub fn after_night(&self, day: i64, rows: u64) -> Run {
        let run = self.write(&format!("logs/slow.log.{day}"), night(day, rows)).watch(&[]);
        assert_eq!(run.code, 0, "{}", run.stderr);
        run
    }

    /// Each row's cells, joined by `|`.
    pub fn query(&self, sql: &str) -> Vec<String> {
        let history = rusqlite::Connection::open(self.path("history.db")).unwrap();
        let mut select = history.prepare(sql).unwrap();
        let columns = select.column_count();
        let text = |value| match value {
            Value::Text(text) => text,
            Value::Integer(number) => number.to_string(),
            Value::Real(number) => number.to_string(),
            Value::Null | Value::Blob(_) => String::new(),
        };
        let rows = select.query_map([], |row| {
            Ok((0..columns).map(|column| text(row.get_unwrap(column))).collect::<Vec<_>>().join("|"))
        });
        rows.unwrap().map(Result::unwrap).collect()
    }
}

impl Run {
    /// The lines of the notice that each name a change, without their figures.
    pub fn news(&self) -> Vec<&str> {
        self.stdout.lines().filter_map(|line| line.strip_prefix("- ")?.split(": ").next()).collect()
    }

    /// `day|value` of one measure in `trend.csv`.
    pub fn trend(&self, measure: &str) -> Vec<String> {
        let rows = self.rows("trend.csv").into_iter().filter(|row| row["measure"] == measure);
        rows.map(|row| format!("{}|{}", row["day"], row["value"])).collect()
    }
}
