//! Builds small logs for the rules' tests.

use std::ops::Range;

use super::{Assessment, Observation, Settings, Severity, Verdict};
use crate::engine::Engine;
use crate::sources::schema::Schema;
use crate::sources::snapshot::testing::Script;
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

/// Times are seconds after the midnight that starts 4 March 2025.
pub struct Log {
    engine: Engine,
    text: String,
    session: (u64, &'static str),
    database: String,
    settings: Settings,
    dump: Option<String>,
}

impl Log {
    fn new(engine: Engine) -> Self {
        Self {
            engine,
            text: String::new(),
            session: (7, "scheduler"),
            database: "jobs".to_owned(),
            settings: Settings { scan_rows: 1000, ..Settings::default() },
            dump: None,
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
        Self { text: script.text(), ..Self::mysql() }
    }

    /// A record as MariaDB 10.11 writes it: stamped with the whole second in which it started.
    pub fn started(mut self, sql: &str, start_s: u32, ms: f64) -> Self {
        let (session, user) = self.session;
        self.text += &format!(
            "# User@Host: {user}[{user}] @  [192.0.2.1]\n# Thread_id: {session}  Schema: jobs  QC_hit: No\n\
             # Query_time: {:.6}  Lock_time: 0.000000  Rows_sent: 1  Rows_examined: 1\nSET timestamp={};\n{sql};\n",
            ms / 1e3,
            1_741_046_400 + start_s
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
        let end = jiff::Timestamp::from_microsecond(1_741_046_400_000_000 + (end_s * 1e6).round() as i64).unwrap();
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

    pub fn assess(&self) -> Assessment {
        let (mut settings, mut schema) = (pipeline::Settings::default(), Schema::default());
        self.dump.iter().for_each(|dump| schema.read(dump, |_| true).unwrap());
        settings.naming.schemas.push(("schema.sql".into(), schema));
        harness::analyse(self.text.as_bytes(), &settings).assess(&settings.naming, &self.settings).remove(0)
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
            |finding: &super::Finding| [finding.rule.id, finding.cause_id()].join(":").trim_end_matches(':').to_owned();
        problems.map(|finding| format!("{} {:?}", label(&finding), finding.confidence).to_lowercase()).collect()
    }
}
