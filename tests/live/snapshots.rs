//! Snapshots of servers in each state that the rules know, and in states that only look like them.

use std::process::Command;
use std::time::Duration;

use crate::cluster::Cluster;
use crate::dba::{Dba, Report};
use crate::locks::{LOCK, Transaction};
use crate::process::{attempt, eventually, output};
use crate::run::Desk;
use crate::server::{Kind, Server};
use crate::store::{Indexes, Store, now_ms};

pub const ONLY_IN_SNAPSHOTS: [&str; 5] =
    ["scheduler-stalled", "stuck-triggers", "unsafe-cluster", "large-job-data", "table-bloat"];
/// Quartz takes a node for dead 15 s after its last check-in.
const UNTIL_DEAD: Duration = Duration::from_secs(14);

fn script(server: &Server, seconds: u32) -> String {
    Desk::new().run(&["snapshot", server.name(), "--seconds", &seconds.to_string()]).stdout
}

/// The client as a DBA starts it, with nothing but where to connect and as whom.
pub fn client(store: &Store, user: &str) -> Command {
    let mut client = store.server.tool(store.server.pick("mariadb", "psql"));
    let port = format!("--port={}", store.server.port);
    let login = store.server.pick("--user", "--username");
    client.args(["-h", "127.0.0.1", &port, &format!("{login}={user}"), store.name]);
    client
}

/// `reader` has SELECT on the tables alone. `monitor` may also watch the server.
pub fn create_users(server: &Server) {
    server.sql(server.pick(
        "CREATE USER reader@'127.0.0.1', monitor@'127.0.0.1'; GRANT PROCESS ON *.* TO monitor@'127.0.0.1';
         GRANT SELECT ON performance_schema.* TO monitor@'127.0.0.1';",
        "CREATE USER reader; CREATE USER monitor IN ROLE pg_monitor;",
    ));
}

/// The server's only store, as a MySQL snapshot covers every database.
pub fn only_store<'a>(server: &'a Server, triggers: u32, indexes: Indexes) -> Store<'a> {
    server.sql(server.pick("DROP DATABASE IF EXISTS jobs;", "DROP DATABASE IF EXISTS jobs WITH (FORCE);"));
    let store = Store::create(server, "jobs", triggers, indexes);
    let_users_read(&store);
    store
}

/// The store must be named `jobs`.
pub fn let_users_read(store: &Store) {
    store.sql(store.server.pick(
        "GRANT SELECT ON jobs.* TO reader@'127.0.0.1', monitor@'127.0.0.1';",
        "GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader, monitor; CREATE EXTENSION pg_stat_statements;",
    ));
}

pub fn take(store: &Store, user: &str, seconds: u32) -> String {
    let snapshot = output(&mut client(store, user), &script(store.server, seconds));
    for secret in ["canary", "sync-", "report-", "tenant-", "'main'"] {
        assert!(!snapshot.contains(secret), "{secret} in:\n{snapshot}");
    }
    snapshot
}

fn inspect<'a>(store: &'a Store, dba: &Dba) -> Report<'a> {
    dba.analyze(store, take(store, "monitor", 2).as_bytes(), None, &[])
}

#[test]
#[ignore = "needs MariaDB, Java and Quartz"]
fn mysql() {
    prove(&Server::mysql());
}

#[test]
#[ignore = "needs PostgreSQL, Java and Quartz"]
fn postgres() {
    prove(&Server::postgres());
}

fn prove(server: &Server) {
    println!("\n{}", server.sql("SELECT version();").trim());
    create_users(server);
    let dba = Dba::default();
    confirms_a_cause_and_then_its_fix(server, &dba);
    tells_a_dead_node_from_a_scheduler_that_never_checks_in(server, &dba);
    finds_stuck_triggers(server, &dba);
    finds_a_shared_id_and_large_job_data(server, &dba);
    names_the_holder_and_measures_the_pool(server, &dba);
    gives_the_grants_that_it_lacked(server, &dba);
    survives_a_table_lock(server);
    if server.kind == Kind::Postgres {
        names_what_holds_vacuum_back(server, &dba);
        finds_partitions_in_another_schema(server, &dba);
    }
    let checked = dba.checked.into_inner();
    assert!(ONLY_IN_SNAPSHOTS[..server.pick(4, 5)].iter().all(|&rule| checked.contains(rule)), "{checked:?}");
}

fn confirms_a_cause_and_then_its_fix(server: &Server, dba: &Dba) {
    let store = only_store(server, 20_000, server.pick(Indexes::None, Indexes::Shipped));
    let cluster = Cluster::start(&store);
    let before = take(&store, "monitor", 3);
    let sick = dba.analyze(&store, before.as_bytes(), None, &[]);
    let label = server.pick("poll-full-scan:missing-index", "poll-full-scan:numeric-cast");
    assert_eq!(sick.finding(label)["confidence"], "confirmed");
    assert_eq!(sick.fix(), 1);

    cluster.fire(6);
    let desk = Desk::new();
    desk.write("before", before).write("after", take(&store, "monitor", 3)).analyze(&["before"]);
    let cured = desk.analyze(&["after", "--baseline", "qrtz-report"]);
    assert!(
        cured.cells("changes.csv", &["rule", "status"]).contains(&"poll-full-scan|fixed".into()),
        "{}",
        cured.stdout
    );
    assert_eq!(cured.cells("servers.csv", &["verdict"]), ["healthy"], "{}", cured.stdout);

    store.delay_triggers(3600);
    cluster.kill();
    let cluster = Cluster::start(&store);
    let storm = inspect(&store, dba);
    assert_eq!(storm.finding("trigger-backlog:misfired")["confidence"], "confirmed");
    storm.assert_lacks(&["poll-full-scan", "scheduler-stalled"]);
    drop(cluster);
}

fn tells_a_dead_node_from_a_scheduler_that_never_checks_in(server: &Server, dba: &Dba) {
    let store = only_store(server, 20, Indexes::Shipped);
    Cluster::start(&store).kill();
    std::thread::sleep(UNTIL_DEAD);
    let silent = inspect(&store, dba).run.cells("findings.csv", &["rule", "evidence"]);
    assert!(silent.iter().any(|row| row.starts_with("scheduler-stalled") && row.contains("node-0")), "{silent:?}");
    store.delay_triggers(600);
    store.sql("UPDATE QRTZ_TRIGGERS SET PREV_FIRE_TIME = PREV_FIRE_TIME - 600000; DELETE FROM QRTZ_FIRED_TRIGGERS;");
    let stalled = inspect(&store, dba);
    assert_eq!(stalled.finding("scheduler-stalled:no-node")["confidence"], "confirmed");
    stalled.assert_lacks(&["trigger-backlog"]);

    // The cluster's old check-ins stay in the table for good.
    let alone = Cluster::start_with(&store, &["-Dalone=true"]);
    alone.fire(12);
    assert_eq!(store.sql("SELECT COUNT(*) FROM QRTZ_SCHEDULER_STATE;").trim(), "2");
    inspect(&store, dba).assert_lacks(&ONLY_IN_SNAPSHOTS);

    let week_ago = now_ms() - 7 * 86_400_000;
    store.sql(&format!(
        "INSERT INTO QRTZ_JOB_DETAILS (SCHED_NAME, JOB_NAME, JOB_GROUP, JOB_CLASS_NAME, IS_DURABLE, IS_NONCONCURRENT,
           IS_UPDATE_DATA, REQUESTS_RECOVERY) VALUES ('old', 'a', 'a', 'A', '1', '0', '0', '0');
         INSERT INTO QRTZ_TRIGGERS (SCHED_NAME, TRIGGER_NAME, TRIGGER_GROUP, JOB_NAME, JOB_GROUP, NEXT_FIRE_TIME, PREV_FIRE_TIME,
           TRIGGER_STATE, TRIGGER_TYPE, START_TIME, MISFIRE_INSTR) VALUES ('old', 'a', 'a', 'a', 'a', {week_ago}, {week_ago}, 'WAITING', 'CRON', 1, 0);
         INSERT INTO QRTZ_CRON_TRIGGERS VALUES ('old', 'a', 'a', '0 0 * * * ?', 'UTC');
         INSERT INTO QRTZ_SCHEDULER_STATE VALUES ('old', 'gone', {week_ago}, 7500);"
    ));
    let renamed = inspect(&store, dba);
    assert_eq!(renamed.finding("scheduler-stalled:left-behind")["severity"], "info");
    renamed.assert_lacks(&ONLY_IN_SNAPSHOTS);
}

fn finds_stuck_triggers(server: &Server, dba: &Dba) {
    let store = only_store(server, 20, Indexes::Shipped);
    let set = |state: &str, number: u32| {
        store
            .sql(&format!("UPDATE QRTZ_TRIGGERS SET TRIGGER_STATE = '{state}' WHERE TRIGGER_NAME = 'report-{number}';"))
    };
    // A paused trigger, and one that waits for its own job to end, are as they should be.
    set("PAUSED", 1);
    set("BLOCKED", 2);
    store.sql(&format!(
        "INSERT INTO QRTZ_FIRED_TRIGGERS (SCHED_NAME, ENTRY_ID, TRIGGER_NAME, TRIGGER_GROUP, INSTANCE_NAME, FIRED_TIME, SCHED_TIME,
           PRIORITY, STATE, JOB_NAME, JOB_GROUP) VALUES ('main', '1', 'report-2', 'tenant-2', 'a', {}, 0, 5, 'EXECUTING', 'report-2', 'tenant-2');",
        now_ms()
    ));
    inspect(&store, dba).assert_lacks(&ONLY_IN_SNAPSHOTS);

    set("ERROR", 3);
    set("BLOCKED", 4);
    set("ACQUIRED", 5);
    store.sql("DELETE FROM QRTZ_CRON_TRIGGERS WHERE TRIGGER_NAME = 'report-6';");
    let states = || store.sql("SELECT TRIGGER_STATE, COUNT(*) FROM QRTZ_TRIGGERS GROUP BY 1 ORDER BY 1;");
    let stuck = inspect(&store, dba);
    let before = states();
    for (cause, name) in
        [("error", "report-3"), ("blocked", "report-4"), ("acquired", "report-5"), ("no-detail-row", "report-6")]
    {
        let listed = store.sql(&stuck.finding(&format!("stuck-triggers:{cause}"))["check_sql"]);
        assert!(listed.contains(name) && listed.lines().count() == 1, "{cause}: {listed}");
    }
    stuck.fix();
    stuck.apply("fix_sql");
    assert_eq!(states(), before, "no fix may change Quartz's data");

    // The SQL that is commented out does what it says.
    for fix in stuck.run.cells("findings.csv", &["fix_sql"]) {
        let lines: Vec<_> = fix.lines().filter_map(|line| line.strip_prefix("-- ")).collect();
        store.sql(&(lines.join("\n") + "\n").repeat(2));
    }
    assert_eq!(states(), "BLOCKED\t1\nPAUSED\t1\nWAITING\t18\n");
}

fn finds_a_shared_id_and_large_job_data(server: &Server, dba: &Dba) {
    let store = only_store(server, 20, Indexes::Shipped);
    store.sql(server.pick(
        "ALTER TABLE QRTZ_JOB_DETAILS MODIFY JOB_DATA LONGBLOB;
         UPDATE QRTZ_JOB_DETAILS SET JOB_DATA = REPEAT('x', 2000000) WHERE JOB_NAME = 'report-7';",
        "UPDATE QRTZ_JOB_DETAILS SET JOB_DATA = REPEAT('x', 2000000)::bytea WHERE JOB_NAME = 'report-7';",
    ));
    store.sql("UPDATE QRTZ_TRIGGERS SET PREV_FIRE_TIME = START_TIME WHERE JOB_NAME = 'report-7';");
    let _first = Cluster::start(&store);
    let _second = Cluster::start(&store);
    let report = dba.analyze(&store, take(&store, "monitor", 14).as_bytes(), None, &[]);
    report.finding("unsafe-cluster:shared-id");
    let listed = store.sql(&report.finding("large-job-data")["check_sql"]);
    assert!(listed.lines().any(|line| line.ends_with("report-7\t2000000")), "{listed}");
}

fn names_the_holder_and_measures_the_pool(server: &Server, dba: &Dba) {
    let store = only_store(server, 20, Indexes::Shipped);
    let gauge = server.path("gauge");
    let cluster = Cluster::start_with(&store, &[&format!("-Dgauge={}", gauge.display())]);
    let measure = |when: &str| {
        let start_ms = now_ms();
        let snapshot = take(&store, "monitor", 10);
        let end_ms = now_ms();
        let report = dba.analyze(&store, snapshot.as_bytes(), None, &[]);
        let readings = std::fs::read_to_string(&gauge).unwrap();
        let during = |line: &str| {
            let (at_ms, active) = line.split_once(' ')?;
            active.parse::<f64>().ok().filter(|_| (start_ms..end_ms).contains(&at_ms.parse().unwrap()))
        };
        let active: Vec<f64> = readings.lines().filter_map(during).collect();
        let theirs = active.iter().sum::<f64>() / active.len() as f64;
        let pool = report.run.rows("pools.csv").into_iter().find(|row| row["user"] == "scheduler").unwrap();
        let ours: f64 = pool["mean_in_use"].parse().unwrap();
        println!("{when}: {ours:.2} connections in use, and {theirs:.2} by HikariCP's gauge");
        assert!((ours - theirs).abs() <= f64::max(0.2 * theirs, 0.3));
        assert_eq!(pool["open"], "16");
        report
    };
    cluster.fire(12);
    measure("six jobs a second");
    let holder = Transaction::begin(&store, LOCK);
    let waits = measure("behind a lock").finding("lock-wait:long-transaction");
    assert!(waits["evidence"].contains("shop@127.0.0.1") && waits["confidence"] == "confirmed", "{waits:?}");
    drop(holder);
}

fn gives_the_grants_that_it_lacked(server: &Server, dba: &Dba) {
    let store = only_store(server, 2000, Indexes::None);
    let _cluster = Cluster::start(&store);
    let read_only = server.pick("--init-command=SET SESSION TRANSACTION READ ONLY", "-X");
    let mut reader = client(&store, "reader");
    reader.arg(read_only).env("PGOPTIONS", "-c default_transaction_read_only=on");
    let mut as_reader = || dba.analyze(&store, output(&mut reader, &script(server, 2)).as_bytes(), None, &[]);
    let limited = as_reader();
    assert!(limited.run.cells("findings.csv", &["rule", "confidence"]).contains(&"poll-full-scan|confirmed".into()));
    assert!(limited.run.rows("pools.csv").is_empty());
    assert_eq!(limited.fix(), 1);
    let unsure = as_reader();
    assert_eq!(unsure.run.cells("servers.csv", &["verdict"]), ["cannot-tell"], "locks and connections were not seen");

    let remedy = &unsure.finding("blind-spot:privileges")["remedy"];
    let grants = remedy.match_indices("GRANT ").map(|(start, _)| remedy[start..].split_inclusive(';').next().unwrap());
    store.sql(&grants.collect::<String>());
    assert!(!as_reader().run.files["findings.csv"].contains("privileges"));
}

fn survives_a_table_lock(server: &Server) {
    let store = only_store(server, 20, Indexes::Shipped);
    // The indexes can be read behind the lock, and on PostgreSQL the shipped ones alone are a finding.
    let cast_index = "CREATE INDEX ON QRTZ_TRIGGERS (SCHED_NAME, TRIGGER_STATE, (NEXT_FIRE_TIME::numeric));";
    store.sql(server.pick("DO 0;", cast_index));
    let _holder = Transaction::begin(&store, server.pick("LOCK TABLES QRTZ_TRIGGERS WRITE;", "LOCK QRTZ_TRIGGERS;"));
    let desk = Desk::new();
    let mut client = client(&store, "monitor");
    _ = attempt(client.stdout(std::fs::File::create(desk.path("locked")).unwrap()), &script(server, 2));
    let run = desk.analyze(&["locked"]);
    assert_eq!(run.code, 0, "{}", run.stderr);
    assert_eq!(run.problems(), ["lock-wait:table-lock"], "{}", run.stdout);
}

fn names_what_holds_vacuum_back(server: &Server, dba: &Dba) {
    let store = only_store(server, 500, Indexes::Shipped);
    let churn = || {
        store.sql(&"UPDATE QRTZ_TRIGGERS SET NEXT_FIRE_TIME = NEXT_FIRE_TIME + 1;\n".repeat(60));
        let counted =
            "SELECT n_tup_upd % 30000 = 0 AND n_tup_upd > 0 FROM pg_stat_user_tables WHERE relname = 'qrtz_triggers';";
        assert!(eventually(|| store.sql(counted).trim() == "t"));
        store.sql("VACUUM QRTZ_TRIGGERS;");
    };
    // A long transaction is no problem until there are dead rows that it keeps.
    churn();
    let holder = Transaction::begin(&store, "SELECT txid_current();");
    inspect(&store, dba).assert_lacks(&ONLY_IN_SNAPSHOTS);
    churn();
    let bloated = inspect(&store, dba);
    let finding = bloated.finding("table-bloat:vacuum-held-back");
    assert!(finding["evidence"].contains("shop@127.0.0.1"), "{finding:?}");
    drop(holder);
    store.sql(&finding["fix_sql"]);
    inspect(&store, dba).assert_lacks(&ONLY_IN_SNAPSHOTS);
}

fn finds_partitions_in_another_schema(server: &Server, dba: &Dba) {
    let store = only_store(server, 2000, Indexes::None);
    store.sql(
        "CREATE SCHEMA \"Sched\"; CREATE TABLE \"Sched\".t_triggers (LIKE qrtz_triggers) PARTITION BY HASH (trigger_name);
         CREATE TABLE half_0 PARTITION OF \"Sched\".t_triggers FOR VALUES WITH (MODULUS 2, REMAINDER 0);
         CREATE TABLE half_1 PARTITION OF \"Sched\".t_triggers FOR VALUES WITH (MODULUS 2, REMAINDER 1);
         INSERT INTO \"Sched\".t_triggers SELECT * FROM qrtz_triggers; DROP TABLE qrtz_triggers CASCADE;
         CREATE INDEX ON half_0 (sched_name, trigger_state, (next_fire_time::numeric));
         GRANT USAGE ON SCHEMA \"Sched\" TO monitor; GRANT SELECT ON \"Sched\".t_triggers TO monitor;",
    );
    let sick = inspect(&store, dba);
    sick.finding("poll-full-scan:numeric-cast");
    assert_eq!(sick.fix(), 1);
    inspect(&store, dba).assert_lacks(&["poll-full-scan"]);
    assert_eq!(sick.apply("undo_sql"), -1);
}
