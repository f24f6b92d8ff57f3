//! Made-up snapshots for tests, written in the script's own format.

use serde_json::{Value, json};

use super::Snapshot;
use crate::engine::Engine;

pub const START_MS: i64 = 1_772_586_600_000;
const SAMPLES: i64 = 40;
const SAMPLE_GAP_MS: i64 = 250;
pub const END_MS: i64 = START_MS + SAMPLES * SAMPLE_GAP_MS;
pub const DAY_MS: i64 = 86_400_000;
/// 23:00 UTC on the snapshot's day, a Wednesday.
pub const TONIGHT_MS: i64 = START_MS - START_MS % DAY_MS + 23 * 3_600_000;

/// Ten seconds of a server with the database `app`, the scheduler `main`, and the poll's index.
pub struct Script {
    records: Vec<Value>,
    schema: &'static str,
}

impl Script {
    pub fn healthy(engine: Engine) -> Self {
        let schema = if engine == Engine::MySql { "app" } else { "public" };
        let mut script = Self { records: Vec::new(), schema }
            .with(json!({"qrtz": "snapshot", "format": 1, "engine": engine, "backslash": "\\", "samples": SAMPLES, "at_ms": START_MS}))
            .with(json!({"qrtz": "server", "version": "1.0", "account": "monitor", "database": "app", "max_connections": 100,
                "is_read_only": 0, "sees_sessions": 1, "keeps_statements": 1, "sees_statements": 1}));
        for part in ["tables", "indexes", "orphans", "horizon"] {
            script.records.push(json!({"qrtz": "done", "part": part}));
        }
        let fire_time = if engine == Engine::MySql { "next_fire_time" } else { "next_fire_time::numeric" };
        for (table, index, columns) in [
            ("triggers", "key", "trigger_name,trigger_group"),
            ("triggers", "job", "job_name,job_group"),
            ("triggers", "poll", &format!("trigger_state,{fire_time}")),
            ("fired_triggers", "key", "entry_id"),
            ("scheduler_state", "key", "instance_name"),
            ("locks", "key", "lock_name"),
        ] {
            let table = format!("qrtz_{table}");
            if index == "key" {
                script = script.in_set(
                    json!({"qrtz": "table", "name": table, "has_sched_name": 1, "is_granted": 1, "is_safe": 1}),
                );
            }
            let columns = format!("sched_name,{columns}");
            script = script
                .in_set(json!({"qrtz": "index", "table": table, "name": index, "columns": columns, "is_hidden": 0}));
        }
        for (reading, at_ms) in [(1, START_MS), (2, END_MS)] {
            script = script
                .in_set(json!({"qrtz": "counted", "reading": reading, "at_ms": at_ms}))
                .with(json!({"qrtz": "counters", "reading": reading, "refused_connections": 0, "deadlocks": 0}))
                .with(json!({"qrtz": "done", "part": "statements", "reading": reading}))
                .in_set(json!({"qrtz": "node", "reading": reading, "name": "a", "checked_in": at_ms - 900, "interval_ms": 7500}))
                .in_set(json!({"qrtz": "triggers", "reading": reading, "state": "WAITING", "total": 20_000, "due": 0, "overdue": 0,
                    "misfired": 0, "next_fire": at_ms + 1000, "last_fire": at_ms - 1000}));
        }
        script
            .during(0..SAMPLES, json!({"qrtz": "sample"}))
            .session(0..SAMPLES, json!({"connections": 8, "id": null, "is_running": 0}))
    }

    /// As `healthy`, from a script of revision 1. Six triggers of the class `app.Tick` came due and fired.
    pub fn firing(engine: Engine) -> Self {
        Self::healthy(engine)
            .change(json!({"qrtz": "snapshot"}), json!({"revision": 1, "max_sets": 2000}))
            .change(json!({"qrtz": "counters", "reading": 2}), json!({"at_ms": END_MS}))
            .change(
                json!({"qrtz": "triggers"}),
                json!({"due_soon": 6, "due_soon_again": 6, "fired_in_minutes": 6, "fired_in_hours": 6}),
            )
            .change(json!({"qrtz": "triggers", "reading": 2}), json!({"fired": 6}))
            .change(json!({"qrtz": "node", "reading": 2}), json!({"checked_in": START_MS + 6600}))
            .change(json!({"qrtz": "session"}), json!({"newest_state_ms": 0}))
            .in_set(json!({"qrtz": "jobs", "at_ms": END_MS, "max_triggers": 100_000}))
            .in_set(json!({"qrtz": "class", "class": "app.Tick", "triggers": 20_000}))
    }

    /// Jobs of a class that have been running on a node since `age_ms` before the end.
    pub fn running(self, class: &str, node: &str, jobs: u64, age_ms: i64) -> Self {
        let start = END_MS - age_ms;
        let work = |at_ms: i64| json!({"qrtz": "work", "at_ms": at_ms, "node": node, "running": jobs, "oldest_start": start, "newest_start": start});
        self.in_set(json!({"qrtz": "running", "class": class, "node": node, "jobs": jobs, "oldest_start": start}))
            .in_both_readings(json!({"qrtz": "firings", "executing": jobs, "oldest": start, "newest": start}))
            .in_set(work(START_MS))
            .in_set(work(END_MS))
    }

    /// Adds triggers to the schedule that are due every day at 23:00 and last fired on time, unless `fields` say otherwise.
    pub fn daily(self, triggers: u64, fields: Value) -> Self {
        let usual = json!({"qrtz": "group", "class": "app.Nightly", "triggers": triggers, "cron": "0 0 23 * * ?", "zone": "UTC",
            "misfire": 0, "has_calendar": 0, "next_ms": TONIGHT_MS});
        let script = self.in_set(json!({"qrtz": "schedule", "triggers": triggers})).in_set(usual);
        let mut script = script.last_fired(TONIGHT_MS - DAY_MS);
        let group = script.records.pop().unwrap();
        script.with(merged(group, &fields))
    }

    /// Changes the triggers that `daily` has just added.
    pub fn last_fired(mut self, at_ms: i64) -> Self {
        let group = self.records.pop().unwrap();
        self.with(merged(group, &json!({"first_previous_ms": at_ms, "last_previous_ms": at_ms})))
    }

    /// A check-in of the node `a` between the readings, `after_ms` from the start.
    pub fn checkin(self, after_ms: i64) -> Self {
        let at_ms = START_MS + after_ms;
        self.in_set(json!({"qrtz": "checkin", "node": "a", "at_ms": at_ms, "checked_in": at_ms}))
    }

    /// A MySQL metadata lock on one table, granted to the idle `console@desk` unless `fields` say otherwise.
    pub fn metadata_lock(self, samples: std::ops::Range<i64>, fields: Value) -> Self {
        let usual = json!({"qrtz": "lock", "object": 1, "scope": "TABLE", "is_granted": 1, "user": "console", "host": "desk",
            "is_running": 0, "state_ms": 0});
        self.during(samples, merged(usual, &fields))
    }

    /// A table lock kept the script from reading the triggers and the jobs.
    pub fn locked_out(mut self) -> Self {
        let read = ["counted", "triggers", "firings", "node", "work", "jobs", "class", "running"];
        self.records.retain(|record| !read.iter().any(|kind| record["qrtz"] == *kind));
        let passes = ["counts", "jobs", "orphans"].into_iter();
        passes.fold(self, |script, pass| script.in_set(json!({"qrtz": "unread", "pass": pass, "is_locked": 1})))
    }

    pub fn with(mut self, record: Value) -> Self {
        self.records.push(record);
        self
    }

    /// Adds a record about the tables and, unless it names another, the scheduler `main`.
    pub fn in_set(self, record: Value) -> Self {
        let record = merged(json!({"schema": self.schema, "prefix": "qrtz_", "scheduler": "main"}), &record);
        self.with(record)
    }

    pub fn in_both_readings(self, record: Value) -> Self {
        [1, 2].into_iter().fold(self, |script, reading| script.in_set(merged(json!({"reading": reading}), &record)))
    }

    pub fn during(self, samples: std::ops::Range<i64>, record: Value) -> Self {
        samples.fold(self, |script, n| script.with(merged(json!({"at_ms": START_MS + n * SAMPLE_GAP_MS}), &record)))
    }

    /// A connection of `quartz@node` that runs a statement, unless `fields` say otherwise.
    pub fn session(self, samples: std::ops::Range<i64>, fields: Value) -> Self {
        let usual = json!({"qrtz": "session", "user": "quartz", "host": "node", "database": "app", "connections": 1,
            "lock_id": fields["id"].to_string(), "transaction": "1", "is_running": 1, "is_waiting": 0, "state_ms": 0});
        self.during(samples, merged(usual, &fields))
    }

    /// The session `waiter` waits for the row lock behind `holder`.
    pub fn wait(self, samples: std::ops::Range<i64>, waiter: u32, holder: u32) -> Self {
        self.session(samples.clone(), json!({"id": waiter, "is_waiting": 1, "table": "QRTZ_LOCKS"}))
            .during(samples, json!({"qrtz": "wait", "waiter": waiter.to_string(), "holder": holder.to_string()}))
    }

    /// A statement that ran only between the readings.
    pub fn statement(self, text: &str, fields: Value) -> Self {
        let usual = json!({"qrtz": "statement", "reading": 2, "database": "app", "id": text, "text": text, "calls": 10,
            "time_us": 1000, "rows_returned": 10});
        self.with(merged(usual, &fields))
    }

    /// Sets `fields` in every record that has all of `pattern`.
    pub fn change(mut self, pattern: Value, fields: Value) -> Self {
        assert!(self.records.iter().any(|record| matches(record, &pattern)), "no record is like {pattern}");
        for record in self.records.iter_mut().filter(|record| matches(record, &pattern)) {
            *record = merged(record.take(), &fields);
        }
        self
    }

    pub fn without(mut self, pattern: Value) -> Self {
        assert!(self.records.iter().any(|record| matches(record, &pattern)), "no record is like {pattern}");
        self.records.retain(|record| !matches(record, &pattern));
        self
    }

    pub fn text(&self) -> String {
        self.records.iter().chain([&json!({"qrtz": "end"})]).map(|record| line(record) + "\n").collect()
    }

    pub fn read(&self) -> Snapshot {
        super::read(&self.text()).unwrap().remove(0)
    }
}

/// With the spaces that every server puts after a colon.
fn line(record: &Value) -> String {
    record.to_string().replace("\":", "\": ")
}

fn matches(record: &Value, pattern: &Value) -> bool {
    pattern.as_object().unwrap().iter().all(|(name, value)| record[name] == *value)
}

fn merged(mut record: Value, fields: &Value) -> Value {
    record.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    record
}
