//! A database that holds Quartz's tables.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::read_to_string;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use crate::cluster::QUARTZ_JAR;
use crate::process::output;
use crate::server::{Kind, Server};

pub struct Store<'a> {
    pub server: &'a Server,
    pub name: &'static str,
}

/// The program that will run on a store.
pub struct Application<'a> {
    /// Its table script is used.
    pub quartz_jar: &'a Path,
    pub job_class: &'a str,
}

/// Which secondary indexes a store starts with.
#[derive(Clone, Copy, PartialEq)]
pub enum Indexes {
    None,
    Shipped,
}

pub fn now_ms() -> u128 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis()
}

/// Quartz's own table script.
fn tables(quartz_jar: &Path, server: &Server, indexes: Indexes) -> String {
    let mut jar = zip::ZipArchive::new(File::open(quartz_jar).expect("Quartz is installed")).unwrap();
    let name = format!("org/quartz/impl/jdbcjobstore/tables_{}.sql", server.pick("mysql_innodb", "postgres"));
    let script = read_to_string(jar.by_name(&name).unwrap()).unwrap();
    let script = script.lines().filter(|line| !line.starts_with(['#', '-'])).collect::<Vec<_>>().join("\n");
    let wanted = if indexes == Indexes::Shipped { "CREATE" } else { "CREATE TABLE" };
    script.split_inclusive(';').filter(|statement| statement.trim_start().starts_with(wanted)).collect()
}

/// Up to 100,000 jobs in 500 groups, each with a cron trigger that sleeps for a day or more.
fn rows(triggers: u32, job_class: &str) -> String {
    let now = now_ms();
    let key = "CONCAT('report-', n), CONCAT('tenant-', n % 500)";
    format!(
        "CREATE TABLE digits (d INT);
         INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
         CREATE TABLE numbers AS SELECT n FROM (SELECT a.d + 10 * b.d + 100 * c.d + 1000 * e.d + 10000 * f.d AS n
           FROM digits a, digits b, digits c, digits e, digits f) every_number WHERE n < {triggers};
         INSERT INTO QRTZ_JOB_DETAILS (SCHED_NAME, JOB_NAME, JOB_GROUP, JOB_CLASS_NAME, IS_DURABLE, IS_NONCONCURRENT,
           IS_UPDATE_DATA, REQUESTS_RECOVERY) SELECT 'main', {key}, '{job_class}', '1', '0', '0', '0' FROM numbers;
         INSERT INTO QRTZ_TRIGGERS (SCHED_NAME, TRIGGER_NAME, TRIGGER_GROUP, JOB_NAME, JOB_GROUP, NEXT_FIRE_TIME,
           PREV_FIRE_TIME, PRIORITY, TRIGGER_STATE, TRIGGER_TYPE, START_TIME, END_TIME, MISFIRE_INSTR)
           SELECT 'main', {key}, {key}, {now} + 86400000 + n * 7001, -1, 5, 'WAITING', 'CRON', {now} - 86400000, 0, 0
           FROM numbers;
         INSERT INTO QRTZ_CRON_TRIGGERS SELECT 'main', {key}, CONCAT('0 ', n % 60, ' ', n % 23, ' 1 1 ?'), 'UTC'
           FROM numbers;"
    )
}

impl<'a> Store<'a> {
    pub fn create(server: &'a Server, name: &'static str, triggers: u32, indexes: Indexes) -> Self {
        let workload = Application { quartz_jar: Path::new(QUARTZ_JAR), job_class: "Workload$Tick" };
        Self::create_for(&workload, server, name, triggers, indexes)
    }

    pub fn create_for(
        application: &Application,
        server: &'a Server,
        name: &'static str,
        triggers: u32,
        indexes: Indexes,
    ) -> Self {
        server.sql(&format!("CREATE DATABASE {name};"));
        if server.kind != Kind::Postgres {
            server.sql(&format!("GRANT ALL ON {name}.* TO scheduler@'127.0.0.1', shop@'127.0.0.1';"));
        }
        let store = Self { server, name };
        store.sql(&(tables(application.quartz_jar, server, indexes) + &rows(triggers, application.job_class)));
        store.refresh_statistics();
        store
    }

    pub fn sql(&self, script: &str) -> String {
        output(&mut self.server.client(Some(self.name)), script)
    }

    pub fn refresh_statistics(&self) {
        self.sql(
            self.server.pick("ANALYZE TABLE QRTZ_TRIGGERS, QRTZ_JOB_DETAILS, QRTZ_CRON_TRIGGERS;", "VACUUM ANALYZE;"),
        );
    }

    /// Makes the triggers whose number starts with 1 late: 11,111 of 20,000.
    pub fn delay_triggers(&self, seconds: u128) {
        let due = now_ms() - seconds * 1000;
        self.sql(&format!("UPDATE QRTZ_TRIGGERS SET NEXT_FIRE_TIME = {due} WHERE TRIGGER_NAME LIKE 'report-1%';"));
        self.refresh_statistics();
    }

    /// The table and name of every index that works.
    pub fn indexes(&self) -> BTreeSet<String> {
        let listed = self.sql(self.server.pick(
            "SELECT TABLE_NAME, INDEX_NAME FROM information_schema.STATISTICS WHERE TABLE_SCHEMA = DATABASE();",
            "SELECT indrelid::regclass, indexrelid::regclass FROM pg_index WHERE indisvalid;",
        ));
        listed.lines().map(str::to_lowercase).collect()
    }

    /// The schema in each form that `--schema` takes.
    pub fn dumps(&self) -> Vec<String> {
        let dump = |program, flags: &[&str], input| output(self.server.tool(program).args(flags).arg(self.name), input);
        if self.server.kind == Kind::Postgres {
            return vec![dump("pg_dump", &["-s"], ""), dump("pg_dump", &["-s", "--create", "--clean"], "")];
        }
        let show = "SHOW CREATE TABLE QRTZ_TRIGGERS; SHOW CREATE TABLE QRTZ_JOB_DETAILS;";
        let shown = ["--batch", "--table", "--vertical"].map(|form| dump("mariadb", &[form], show));
        [dump("mariadb-dump", &["--no-data"], "")].into_iter().chain(shown).collect()
    }
}
