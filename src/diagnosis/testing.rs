//! Builds one server's inputs for the rules' tests: a log, snapshots, a schema and the application's files, in any mix.

use std::ops::Range;

use serde_json::{Value, json};

use super::assessment::Assessment;
pub use super::checklist::CheckStatus;
use super::finding::{Finding, Severity};
use super::sentences::Observation;
use super::settings::Settings;
pub use super::verdict::Verdict;
use crate::engine::Engine;
pub use crate::engine::Engine::{MySql, Postgres};
use crate::sources::application::testing::MIDNIGHT_S;
use crate::sources::schema::Schema;
pub use crate::sources::snapshot::TICKS_AT_EPOCH;
pub use crate::sources::snapshot::testing::{DAY_MS, END_MS, START_MS, Script, TONIGHT_MS};
use crate::topology::{Analysis, Naming};
use crate::wording::Wording;
use crate::{harness, pipeline};

pub const POLL: &str = "SELECT TRIGGER_NAME FROM QRTZ_TRIGGERS WHERE SCHED_NAME = 'main' AND TRIGGER_STATE = 'WAITING' AND NEXT_FIRE_TIME <= 9 AND NEXT_FIRE_TIME >= 1";
pub const DOTNET_POLL: &str = "SELECT TRIGGER_NAME FROM QRTZ_TRIGGERS WHERE SCHED_NAME = 'main' AND TRIGGER_STATE = $1 AND NEXT_FIRE_TIME <= $2 AND NEXT_FIRE_TIME >= $3 LIMIT 1";
pub const COUNT: &str = "SELECT COUNT(TRIGGER_NAME) FROM QRTZ_TRIGGERS WHERE SCHED_NAME = 'main' AND NOT (MISFIRE_INSTR = -1) AND NEXT_FIRE_TIME < 1 AND TRIGGER_STATE = 'WAITING'";
pub const SCAN: &str = "SELECT TRIGGER_NAME FROM QRTZ_TRIGGERS WHERE SCHED_NAME = 'main' AND NOT (MISFIRE_INSTR = -1) AND NEXT_FIRE_TIME < 1 AND TRIGGER_STATE = 'WAITING'";
pub const READ: &str =
    "SELECT * FROM QRTZ_TRIGGERS WHERE SCHED_NAME = 'main' AND TRIGGER_NAME = 'a' AND TRIGGER_GROUP = 'b'";
pub const UPDATE: &str = "UPDATE QRTZ_TRIGGERS SET NEXT_FIRE_TIME = 1 WHERE SCHED_NAME = 'main' AND TRIGGER_NAME = 'a' AND TRIGGER_GROUP = 'b'";
pub const LOCK: &str = "SELECT * FROM QRTZ_LOCKS WHERE SCHED_NAME = 'main' AND LOCK_NAME = 'TRIGGER_ACCESS' FOR UPDATE";

pub const HOUR_MS: i64 = 3_600_000;

/// Times are seconds after the midnight that starts 4 March 2025.
pub struct Inputs {
    engine: Engine,
    text: String,
    session: (u64, &'static str),
    database: String,
    settings: Settings,
    dump: Option<String>,
    snapshots: Vec<String>,
    application_files: Vec<String>,
}

impl Inputs {
    fn new(engine: Engine) -> Self {
        Self {
            engine,
            text: String::new(),
            session: (7, "scheduler"),
            database: "jobs".to_owned(),
            settings: Settings { scan_rows: 1000, ..Settings::default() },
            dump: None,
            snapshots: Vec::new(),
            application_files: Vec::new(),
        }
    }

    pub fn mysql() -> Self {
        Self::new(Engine::MySql)
    }

    pub fn postgres() -> Self {
        Self::new(Engine::Postgres)
    }

    /// A minute of an indexed scheduler, with no threshold.
    pub fn healthy_postgres() -> Self {
        (0..60)
            .fold(Self::postgres(), |log, second| log.timed(POLL, second.into(), 0.05).timed(READ, second.into(), 0.03))
    }

    /// A real server's log, from its gzip file.
    pub fn captured(gzip: &[u8]) -> Self {
        Self { text: std::io::read_to_string(flate2::read::GzDecoder::new(gzip)).unwrap(), ..Self::postgres() }
    }

    pub fn snapshot(script: &Script) -> Self {
        Self { snapshots: vec![script.text()], ..Self::mysql() }
    }

    pub fn application(file: &str) -> Self {
        Self::mysql().with_application(file)
    }

    /// Adds a log, a thread dump or a configuration. All are of one node, unless their lines name a container.
    pub fn with_application(mut self, file: &str) -> Self {
        self.application_files.push(file.to_owned());
        self
    }

    /// Adds a snapshot of the log's database that starts at `start_s`.
    pub fn with_snapshot(mut self, start_s: i64, script: &Script) -> Self {
        let shift_ms = (MIDNIGHT_S + start_s) * 1000 - START_MS;
        let shifted = |time: &regex::Captures| (time[0].parse::<i64>().unwrap() + shift_ms).to_string();
        let text = script.text().replace("\"app\"", &format!("\"{}\"", self.database));
        self.snapshots.push(regex::Regex::new(r"\b17\d{11}\b").unwrap().replace_all(&text, shifted).into_owned());
        self
    }

    /// A record as MariaDB 10.11 writes it: stamped with the whole second in which it started.
    pub fn started(mut self, sql: &str, start_s: u32, ms: f64) -> Self {
        let (session, user) = self.session;
        self.text += &format!(
            "# User@Host: {user}[{user}] @  [192.0.2.1]\n# Thread_id: {session}  Schema: jobs  QC_hit: No\n\
             # Query_time: {:.6}  Lock_time: 0.000000  Rows_sent: 1  Rows_examined: 1\nSET timestamp={};\n{sql};\n",
            ms / 1e3,
            MIDNIGHT_S + i64::from(start_s)
        );
        self
    }

    /// The session and user of the statements that follow.
    pub fn by(self, session: u64, user: &'static str) -> Self {
        Self { session: (session, user), ..self }
    }

    /// The database of the statements that follow.
    pub fn in_database(self, name: &str) -> Self {
        Self { database: name.to_owned(), ..self }
    }

    /// Text as the server wrote it.
    pub fn raw(mut self, text: &str) -> Self {
        self.text += text;
        self
    }

    pub fn on_version(mut self, version: &str) -> Self {
        self.text += &format!("mysqld, Version: {version} (Source). started with:\n");
        self
    }

    pub fn with_pool_size(mut self, size: u64) -> Self {
        self.settings.pool_size = Some(size);
        self
    }

    /// Adds a schema whose TRIGGERS table has these keys, besides its primary key and the one on its job.
    pub fn with_triggers_keys(mut self, keys: &str) -> Self {
        let dump = format!(
            "CREATE TABLE `QRTZ_TRIGGERS` (SCHED_NAME text, TRIGGER_STATE text, NEXT_FIRE_TIME bigint, \
             PRIMARY KEY (SCHED_NAME, TRIGGER_NAME, TRIGGER_GROUP), KEY j (SCHED_NAME, JOB_NAME, JOB_GROUP){keys});"
        );
        self.dump = Some(dump);
        self
    }

    pub fn record(mut self, sql: &str, end_s: f64, ms: f64, (examined, sent): (u64, u64)) -> Self {
        let end = jiff::Timestamp::from_microsecond(MIDNIGHT_S * 1_000_000 + (end_s * 1e6).round() as i64).unwrap();
        let (time, (session, user), database) = (format!("{end:.6}"), self.session, &self.database);
        self.text += &match self.engine {
            Engine::MySql => format!(
                "# Time: {time}\n# User@Host: {user}[{user}] @  [192.0.2.1]  Id: {session}\n\
                 # Query_time: {:.6}  Lock_time: 0.000000 Rows_sent: {sent}  Rows_examined: {examined}\nuse {database};\n{sql};\n",
                ms / 1e3
            ),
            Engine::Postgres => format!(
                "{} [{session}] {user}@{database} LOG:  duration: {ms:.3} ms  statement: {sql}\n",
                time.replace('T', " ")
            ),
        };
        self
    }

    pub fn timed(self, sql: &str, end_s: f64, ms: f64) -> Self {
        self.record(sql, end_s, ms, (1, 1))
    }

    pub fn rows(self, sql: &str, end_s: u32, examined: u64, sent: u64) -> Self {
        self.record(sql, end_s.into(), 20.0, (examined, sent))
    }

    pub fn every_second(self, sql: &str, seconds: Range<u32>, examined: u64, sent: u64) -> Self {
        seconds.fold(self, |log, second| log.rows(sql, second, examined, sent))
    }

    pub fn error(mut self, message: &str, sql: &str) -> Self {
        let prefix = "2025-03-04 00:00:00.000 UTC [7] scheduler@jobs";
        self.text += &format!("{prefix} ERROR:  {message}\n{prefix} STATEMENT:  {sql}\n");
        self
    }

    /// The text of each file.
    pub fn files(&self) -> Vec<&[u8]> {
        let log = Some(&self.text).filter(|text| !text.is_empty());
        log.into_iter().chain(&self.snapshots).chain(&self.application_files).map(String::as_bytes).collect()
    }

    pub fn assess(&self) -> Assessment {
        self.analyse(&self.files()).1
    }

    pub fn analyse(&self, files: &[&[u8]]) -> (Analysis, Assessment) {
        let mut schema = Schema::default();
        self.dump.iter().for_each(|dump| schema.read(dump, |_| true).unwrap());
        let naming = Naming { schemas: [("schema.sql".into(), schema)].into(), ..Naming::default() };
        let analysis = harness::analyse(files, &pipeline::Settings::default(), &naming);
        let [assessment] = analysis.assess(&naming, &self.settings).try_into().ok().expect("one server");
        (analysis, assessment)
    }

    pub fn is_healthy(&self) -> bool {
        self.assess().verdict == Verdict::Healthy
    }

    pub fn is_critical(&self) -> bool {
        self.assess().findings[0].severity == Severity::Critical
    }

    /// The worst finding's summary, in English.
    pub fn summary(&self) -> String {
        self.assess().findings[0].summary.fact.text(&Wording::default())
    }

    pub fn evidence(&self) -> String {
        let text = |seen: &Observation| seen.fact.text(&Wording::default());
        self.assess().findings[0].evidence.iter().map(text).collect()
    }

    pub fn remedy(&self) -> String {
        self.assess().findings[0].remedy.iter().map(|step| step.text(&Wording::default())).collect()
    }

    /// `rule:cause confidence` for each warning or worse.
    pub fn findings(&self) -> Vec<String> {
        let problems = self.assess().findings.into_iter().filter(|finding| finding.severity > Severity::Info);
        let label =
            |finding: &Finding| [finding.rule.id, finding.cause_id()].join(":").trim_end_matches(':').to_owned();
        problems.map(|finding| format!("{} {:?}", label(&finding), finding.confidence).to_lowercase()).collect()
    }
}

pub fn mysql() -> Script {
    Script::healthy(MySql)
}

pub fn found(script: Script) -> Vec<String> {
    Inputs::snapshot(&script).findings()
}

pub fn verdict(script: Script) -> Verdict {
    Inputs::snapshot(&script).assess().verdict
}

pub fn waiting(script: Script, fields: Value) -> Script {
    script.change(json!({"state": "WAITING", "scheduler": "main"}), fields)
}

/// `due` triggers have been waiting for `late_ms` at the end, and `misfired` of them do not ignore misfires.
pub fn late(script: Script, due: u64, misfired: u64, late_ms: i64) -> Script {
    let overdue = if late_ms > 70_000 { due } else { 0 };
    waiting(script, json!({"due": due, "overdue": overdue, "misfired": misfired, "next_fire": END_MS - late_ms}))
}

/// Nothing has fired for an hour, and nothing is due for another.
pub fn idle(script: Script) -> Script {
    waiting(script, json!({"last_fire": START_MS - HOUR_MS, "next_fire": END_MS + HOUR_MS}))
}

pub fn dead(script: Script) -> Script {
    idle(script).change(json!({"qrtz": "node"}), json!({"checked_in": START_MS - HOUR_MS}))
}

pub fn unindexed(script: Script) -> Script {
    script.without(json!({"qrtz": "index", "name": "poll"}))
}

pub fn with_messages(times: usize, who: &str, lines: &[&str]) -> Inputs {
    let message: String = lines.iter().map(|line| format!("2025-03-04 00:00:30.000 UTC [9] {who}{line}\n")).collect();
    Inputs::healthy_postgres().raw(&message.repeat(times))
}
