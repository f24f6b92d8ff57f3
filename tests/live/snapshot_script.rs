//! The snapshot's SQL on awkward servers and from other clients. No scheduler runs.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::dba::Dba;
use crate::locks::Transaction;
use crate::process::{Tethered, eventually, output};
use crate::run::Desk;
use crate::server::{Kind, Server};
use crate::snapshots::{client, create_users, only_store, take};
use crate::store::{Indexes, Store, now_ms};

/// With three tables each, more than the 400 definitions that MySQL caches at least, and several tenants to a batch.
const TENANTS: usize = 140;
const IN_ERROR: &str = "UPDATE QRTZ_TRIGGERS SET TRIGGER_STATE = 'ERROR' WHERE TRIGGER_NAME = 'report-1';";

#[test]
#[ignore = "needs MariaDB and Quartz"]
fn mysql() {
    let server = prove(Server::mysql());
    reads_xml_and_html(&server);
    // MySQL 8.0 shows the text of a driver's prepared statement, but not of one from PREPARE.
    if !server.sql("SELECT version();").starts_with("8.0.") {
        reads_prepared_statements_without_their_values(&server);
    }
    reads_many_tenants_past_a_locked_one(&server);
}

#[test]
#[ignore = "needs PostgreSQL and Quartz"]
fn postgres() {
    let server = prove(Server::postgres());
    stays_out_of_the_report(&server);
    reads_many_tenants_past_a_locked_one(&server);
}

fn prove(server: Server) -> Server {
    println!("\n{}", server.sql("SELECT version();").trim());
    create_users(&server);
    describes_jobs_across_collations(&server);
    reads_quartz_1_and_the_times_of_dotnet(&server);
    follows_a_waiting_alter(&server);
    server
}

fn run(store: &Store, user: &str, flags: &[&str], client_flags: &[&str]) -> String {
    let script = Desk::new().run(&[&["snapshot", store.server.name()], flags].concat()).stdout;
    output(client(store, user).args(client_flags), &script)
}

/// The records that have all of `pattern`. A server prints a truth value as a word or as a number.
fn records(snapshot: &str, pattern: Value) -> Vec<Value> {
    let plain = |value: &Value| value.as_bool().map_or(value.clone(), |truth| json!(u8::from(truth)));
    let fits = |record: &Value| pattern.as_object().unwrap().iter().all(|(name, value)| plain(&record[name]) == *value);
    snapshot.lines().filter_map(|line| serde_json::from_str(line).ok()).filter(fits).collect()
}

#[track_caller]
fn assert_has(snapshot: &str, pattern: Value) {
    assert!(!records(snapshot, pattern.clone()).is_empty(), "no {pattern} in:\n{snapshot}");
}

fn describes_jobs_across_collations(server: &Server) {
    let store = only_store(server, 2000, Indexes::None);
    let started_ms = now_ms() - 90_000;
    store.sql(&format!(
        "{IN_ERROR} UPDATE QRTZ_TRIGGERS SET TRIGGER_STATE = 'BLOCKED' WHERE TRIGGER_NAME = 'report-2';
         UPDATE QRTZ_JOB_DETAILS SET JOB_CLASS_NAME = 'app.Rollup', IS_NONCONCURRENT = '1', IS_UPDATE_DATA = '1',
           JOB_DATA = 'canary-7f3a' WHERE JOB_NAME = 'report-2';
         INSERT INTO QRTZ_FIRED_TRIGGERS (SCHED_NAME, ENTRY_ID, TRIGGER_NAME, TRIGGER_GROUP, INSTANCE_NAME, FIRED_TIME, SCHED_TIME,
           PRIORITY, STATE, JOB_NAME, JOB_GROUP)
         VALUES ('main', '1', 'report-2', 'tenant-2', 'a', {started_ms}, {started_ms} - 4000, 5, 'EXECUTING', 'report-2', 'tenant-2');"
    ));
    store.sql(server.pick(
        "ALTER TABLE QRTZ_FIRED_TRIGGERS CONVERT TO CHARACTER SET utf8mb4 COLLATE utf8mb4_unicode_ci;",
        "ALTER TABLE QRTZ_FIRED_TRIGGERS ALTER JOB_NAME TYPE text COLLATE \"C\";",
    ));
    let one_query = run(&store, "reader", &["--one-query"], server.pick(&["--raw"], &["-At"]));
    for snapshot in [&take(&store, "monitor", 2), &one_query] {
        assert_has(
            snapshot,
            json!({"qrtz": "class", "class": "Workload$Tick", "triggers": 1999, "is_nonconcurrent": 0}),
        );
        assert_has(snapshot, json!({"qrtz": "stopped", "class": "Workload$Tick", "state": "ERROR", "triggers": 1}));
        assert_has(snapshot, json!({"qrtz": "running", "class": "app.Rollup", "node": "a", "is_nonconcurrent": 1}));
        assert_has(snapshot, json!({"qrtz": "data", "class": "app.Rollup", "bytes": 11, "rewrites_data": 1}));
        assert_has(snapshot, json!({"qrtz": "work", "node": "a", "running": 1, "late_ms": 4000}));
        assert!(records(snapshot, json!({"qrtz": "unattended"})).is_empty(), "the BLOCKED trigger has its firing");
        assert!(!snapshot.contains("report-") && !snapshot.contains("canary"), "{snapshot}");
    }
    let named = run(&store, "reader", &["--seconds", "2", "--job-names"], &[]);
    for (reason, name) in [("ERROR", "report-1"), ("BLOCKED", "report-2"), ("RUNNING", "report-2")] {
        assert_has(&named, json!({"qrtz": "name", "reason": reason, "name": name}));
    }

    let mut saved = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(Vec::new());
    one_query.lines().for_each(|row| saved.write_record([row]).unwrap());
    let report = Dba::default().analyze(&store, &saved.into_inner().unwrap(), None, &[]);
    report.finding("stuck-triggers:error");
    assert!(report.run.problems().iter().any(|label| label.starts_with("poll-full-scan")), "{}", report.run.stdout);
}

fn reads_quartz_1_and_the_times_of_dotnet(server: &Server) {
    let store = only_store(server, 3, Indexes::None);
    let late_ticks = (now_ms() - 70_000) * 10_000 + 621_355_968_000_000_000;
    store.sql(&format!(
        "UPDATE QRTZ_TRIGGERS SET NEXT_FIRE_TIME = NEXT_FIRE_TIME * 10000 + 621355968000000000;
         UPDATE QRTZ_TRIGGERS SET NEXT_FIRE_TIME = {late_ticks}, PREV_FIRE_TIME = {late_ticks} WHERE TRIGGER_NAME = 'report-1';
         CREATE TABLE OLD_TRIGGERS AS SELECT TRIGGER_NAME, TRIGGER_GROUP, JOB_NAME, JOB_GROUP, NEXT_FIRE_TIME, PREV_FIRE_TIME,
           TRIGGER_STATE, TRIGGER_TYPE, START_TIME, END_TIME, CALENDAR_NAME, MISFIRE_INSTR FROM QRTZ_TRIGGERS;
         CREATE TABLE OLD_JOB_DETAILS AS SELECT JOB_NAME, JOB_GROUP, JOB_CLASS_NAME, JOB_DATA, IS_DURABLE AS IS_STATEFUL FROM QRTZ_JOB_DETAILS;
         CREATE TABLE OLD_CRON_TRIGGERS AS SELECT TRIGGER_NAME, TRIGGER_GROUP, CRON_EXPRESSION, TIME_ZONE_ID FROM QRTZ_CRON_TRIGGERS LIMIT 2;
         CREATE TABLE OLD_SCHEDULER_STATE AS SELECT INSTANCE_NAME, LAST_CHECKIN_TIME, CHECKIN_INTERVAL FROM QRTZ_SCHEDULER_STATE;
         CREATE TABLE OLD_FIRED_TRIGGERS AS SELECT ENTRY_ID, TRIGGER_NAME, TRIGGER_GROUP, INSTANCE_NAME, FIRED_TIME, STATE, JOB_NAME, JOB_GROUP
           FROM QRTZ_FIRED_TRIGGERS;"
    ));
    store.sql(server.pick("DO 0;", "GRANT SELECT ON ALL TABLES IN SCHEMA public TO monitor;"));
    let snapshot = take(&store, "monitor", 2);
    for scheduler in ["main", ""] {
        let counts = json!({"qrtz": "triggers", "reading": 2, "scheduler": scheduler, "total": 3, "overdue": 1, "due_soon": 1,
            "passed_over": 1, "fired": 0, "fired_in_minutes": 1});
        assert_has(&snapshot, counts);
    }
    assert_has(&snapshot, json!({"qrtz": "class", "scheduler": "", "triggers": 3, "is_nonconcurrent": 1}));
    assert_has(&snapshot, json!({"qrtz": "orphans", "scheduler": "", "total": 1}));
}

/// Starts a statement that will wait, and returns once it does.
fn start_waiting(store: &Store, user: &str, statement: &str) -> Tethered {
    let waiters = || {
        store.sql(store.server.pick(
            "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE STATE LIKE 'Waiting for%lock';",
            "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock';",
        ))
    };
    let before = waiters();
    let mut session = Tethered::spawn(client(store, user).stdout(Stdio::null()));
    writeln!(session.0.stdin.as_mut().unwrap(), "{statement}").unwrap();
    assert!(eventually(|| waiters() != before), "{statement}");
    session
}

fn follows_a_waiting_alter(server: &Server) {
    let store = only_store(server, 20, Indexes::Shipped);
    store.sql(
        server.pick("DO 0;", "CREATE INDEX ON QRTZ_TRIGGERS (SCHED_NAME, TRIGGER_STATE, (NEXT_FIRE_TIME::numeric));"),
    );
    let idle = Transaction::begin(&store, "SELECT COUNT(*) FROM QRTZ_TRIGGERS;");
    let _alter = start_waiting(
        &store,
        "shop",
        "/* migration */ ALTER TABLE QRTZ_TRIGGERS ADD note VARCHAR(9) DEFAULT 'canary';",
    );
    let _quartz = start_waiting(
        &store,
        "scheduler",
        "UPDATE QRTZ_TRIGGERS SET TRIGGER_STATE = 'WAITING' WHERE SCHED_NAME = 'main' AND TRIGGER_NAME = 'report-1';",
    );
    let snapshot = run(&store, "monitor", &["--seconds", "2"], &[]);
    drop(idle);

    assert!(!snapshot.contains("canary") && !snapshot.contains("report-"), "{snapshot}");
    let wait = server.pick("metadata", "table");
    assert_has(&snapshot, json!({"qrtz": "session", "user": "shop", "kind": "alter", "wait": wait}));
    assert_has(&snapshot, json!({"qrtz": "session", "operation": "trigger-state-update", "wait": wait}));
    assert_has(&snapshot, json!({"qrtz": "unread", "pass": "counts", "is_locked": 1}));
    if server.kind == Kind::MySql && !server.is_mysql_5() {
        assert_has(&snapshot, json!({"qrtz": "lock", "mode": "SHARED_READ", "is_granted": 1, "is_running": 0}));
    }
    let report = Desk::new().write("db.snapshot", snapshot).analyze(&["db.snapshot"]);
    assert_eq!(report.code, 0, "{}", report.stderr);
    assert!(report.problems().iter().all(|label| label.starts_with("lock-wait")), "{}", report.stdout);
}

fn reads_xml_and_html(server: &Server) {
    let store = only_store(server, 20, Indexes::Shipped);
    store.sql(IN_ERROR);
    for style in ["--xml", "--html"] {
        let snapshot = run(&store, "monitor", &["--seconds", "2"], &[style]);
        Dba::default().analyze(&store, snapshot.as_bytes(), None, &[]).finding("stuck-triggers:error");
    }
}

fn reads_prepared_statements_without_their_values(server: &Server) {
    let store = only_store(server, 20, Indexes::Shipped);
    // MariaDB counts a prepared statement's executions only with this.
    server
        .sql("UPDATE performance_schema.setup_consumers SET ENABLED = 'YES' WHERE NAME = 'events_statements_current';");
    let _session = Transaction::begin(
        &store,
        "PREPARE plain FROM \"SELECT JOB_NAME FROM QRTZ_JOB_DETAILS WHERE JOB_DATA LIKE '%canary''s%' OR JOB_GROUP = 7654321\";
         PREPARE commented FROM 'SELECT JOB_GROUP /* canary */ FROM QRTZ_JOB_DETAILS'; EXECUTE plain; EXECUTE commented;",
    );
    let snapshot = take(&store, "monitor", 2);
    let prepared = records(&snapshot, json!({"qrtz": "prepared", "reading": 2, "database": "jobs", "calls": 1}));
    let texts: Vec<_> = prepared.iter().filter_map(|record| record["text"].as_str()).collect();
    let expected = ["SELECT JOB_NAME FROM QRTZ_JOB_DETAILS WHERE JOB_DATA LIKE ? OR JOB_GROUP = ?"];
    // MySQL 5.7 cannot remove the values.
    assert_eq!((prepared.len(), &texts[..]), (2, &expected[..usize::from(!server.is_mysql_5())]));
}

fn stays_out_of_the_report(server: &Server) {
    let store = only_store(server, 20, Indexes::Shipped);
    server.sql("ALTER DATABASE jobs SET log_min_duration_statement = 100;");
    let log = server.log_of(|| {
        take(&store, "monitor", 2);
        store.sql("SELECT pg_sleep_for('0.1 s') AS the_application;");
    });
    assert!(String::from_utf8_lossy(&log).contains("pg_sleep("));
    let queries = &Desk::new().write("server.log", log).analyze(&["server.log"]).files["queries.csv"];
    assert!(queries.contains("the_application") && !queries.contains("pg_sleep("), "{queries}");
}

fn reads_many_tenants_past_a_locked_one(server: &Server) {
    let store = only_store(server, 3, Indexes::None);
    let mut tenants = server.pick("SET GLOBAL table_definition_cache = 400;", "").to_owned();
    for number in 0..TENANTS {
        tenants += &format!("CREATE SCHEMA t{number};");
        for table in ["QRTZ_TRIGGERS", "QRTZ_FIRED_TRIGGERS", "QRTZ_SCHEDULER_STATE"] {
            tenants += &format!("CREATE TABLE t{number}.{table} AS SELECT * FROM {table};");
        }
        let grants = format!(
            "GRANT USAGE ON SCHEMA t{number} TO monitor; GRANT SELECT ON ALL TABLES IN SCHEMA t{number} TO monitor;"
        );
        tenants += &server.pick(format!("GRANT SELECT ON t{number}.* TO monitor@'127.0.0.1';"), grants);
    }
    // By name, t99 is the last tenant, and t98 is in its batch.
    store.sql(&(tenants + &IN_ERROR.replace("QRTZ_", "t99.QRTZ_")));
    store.sql(server.pick("GRANT ALL ON t98.* TO shop@'127.0.0.1';", ""));
    let _holder =
        Transaction::begin(&store, server.pick("LOCK TABLES t98.QRTZ_TRIGGERS WRITE;", "LOCK t98.QRTZ_TRIGGERS;"));
    let snapshot = take(&store, "monitor", 2);

    assert_eq!(records(&snapshot, json!({"qrtz": "counted"})).len(), 2 * TENANTS, "all but t98, and the store itself");
    assert!(records(&snapshot, json!({"qrtz": "unread"})).iter().all(|record| record["schema"] == "t98"));
    let report = Desk::new().write("db.snapshot", snapshot).analyze(&["db.snapshot"]);
    assert_eq!(report.code, 0, "{}", report.stderr);
    let stuck = report.rows("findings.csv").into_iter().find(|row| row["rule"] == "stuck-triggers").unwrap();
    assert!(stuck["check_sql"].contains("t99"), "{stuck:?}");
}
