//! The application's table of runs, and a job that waits for a row of the application's. No scheduler runs.

use std::io::Write;
use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::locks::Transaction;
use crate::process::{Tethered, output};
use crate::run::{Desk, Run};
use crate::server::{Kind, Server};
use crate::snapshots::{client, create_users, only_store};
use crate::store::{Indexes, Store, now_ms};

/// The rule whose check meets a server here.
pub const RULE: &str = "job-blocked";
const ROWS: u64 = 10_000_000;
/// What the script reads of a table of runs, twice on MySQL.
const READ_ROWS: u64 = 50_000;

#[test]
#[ignore = "needs MariaDB and Quartz"]
fn mysql() {
    prove(&Server::mysql());
}

#[test]
#[ignore = "needs PostgreSQL and Quartz"]
fn postgres() {
    prove(&Server::postgres());
}

fn prove(server: &Server) {
    println!("\n{}", server.sql("SELECT version();").trim());
    create_users(server);
    let store = only_store(server, 10, Indexes::None);
    store.sql(server.pick("", "ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT SELECT ON TABLES TO monitor;"));
    finds_tables_by_their_columns(&store);
    names_the_holder_of_a_row(&store);
    reads_a_bounded_part_of_ten_million_rows(&store);
}

fn take(store: &Store, flags: &[&str]) -> String {
    let script = Desk::new().run(&[&["snapshot", store.server.name(), "--seconds", "2"], flags].concat()).stdout;
    let snapshot = output(&mut client(store, "monitor"), &script);
    assert!(!snapshot.contains("canary"), "{snapshot}");
    snapshot
}

fn analyze(snapshot: &str) -> Run {
    let run = Desk::new().write("db.snapshot", snapshot).analyze(&["db.snapshot", "--history", "history.db"]);
    assert_eq!(run.code, 0, "{}", run.stderr);
    run
}

fn tasks(run: &Run) -> Vec<String> {
    let mut tasks = run.cells("tasks.csv", &["runs", "task", "failures", "p95_s"]);
    tasks.retain(|task| !task.starts_with('|'));
    tasks.sort();
    tasks
}

fn finds_tables_by_their_columns(store: &Store) {
    let (time, flag) = store.server.pick(("datetime", "bit(1)"), ("timestamp", "boolean"));
    store.sql(&format!(
        "{}CREATE TABLE sys_job_log (job_log_id bigint PRIMARY KEY, invoke_target varchar(500), job_message varchar(500),
           status char(1), exception_info varchar(2000), create_time {time});
         INSERT INTO sys_job_log VALUES (1, 'mailTask.send(''canary.a'')', 'canary 总共耗时：376毫秒', '0', '', NOW()),
           (2, 'mailTask.send(''canary'')', 'canary 总共耗时：20毫秒', '1', 'canary', NOW()), (3, 'mailTask.send', '', '1', 'canary', NOW()),
           (4, 'mailTask.send()', NULL, '1', 'canary', NOW()), (5, 'canary@example.org x', '', '0', '', NOW());
         CREATE TABLE history (log_id bigint PRIMARY KEY, bean_name varchar(200), method_name varchar(200), params varchar(200),
           is_success {flag}, time bigint, create_time {time});
         INSERT INTO history VALUES (1, 'cleanTask', 'run', 'canary', false, 5, NOW()), (2, 'cleanTask', 'run', 'canary', true, 70, NOW()),
           (3, 'syncTask', 'run', 'canary', true, 9, NOW());
         CREATE TABLE sys_job (job_id bigint PRIMARY KEY, invoke_target varchar(500), status char(1), create_time {time});
         INSERT INTO sys_job VALUES (1, 'otherTask.run', '1', NOW());",
        store.server.pick("SET NAMES utf8mb4;", "SET client_encoding = 'UTF8';")
    ));
    let run = analyze(&take(store, &["--runs"]));
    assert_eq!(tasks(&run), ["1|syncTask|0|0.009000", "2|cleanTask|1|0.070000", "4|mailTask|3|0.376000"]);
    assert!(
        run.cells("findings.csv", &["severity", "rule", "task"]).contains(&"warning|job-failure|mailTask".to_owned())
    );
    assert!(run.cells("task_trend.csv", &["task", "runs", "failures"]).contains(&"mailTask|4|3".to_owned()));
    assert_eq!(
        tasks(&analyze(&take(store, &["--runs", "history"]))),
        ["1|syncTask|0|0.009000", "2|cleanTask|1|0.070000"]
    );
    assert!(tasks(&analyze(&take(store, &[]))).is_empty());

    let lock = Transaction::begin(store, store.server.pick("LOCK TABLES history WRITE;", "LOCK TABLE history;"));
    let run = analyze(&take(store, &["--runs", "history"]));
    assert!(run.cells("findings.csv", &["cause"]).contains(&"no-runs".to_owned()), "a locked table is passed over");
    drop(lock);
}

fn names_the_holder_of_a_row(store: &Store) {
    store.sql("CREATE TABLE stock (id int PRIMARY KEY, note varchar(50)); INSERT INTO stock VALUES (1, '');");
    // Declared first to be dropped last, as it ends only after the holder.
    let mut job = Tethered::spawn(store.server.client(Some(store.name)).stdout(Stdio::null()).stderr(Stdio::null()));
    let _holder = Transaction::begin(store, "UPDATE stock SET note = 'held' WHERE id = 1;");
    let started_ms = now_ms();
    store.sql(&format!(
        "INSERT INTO QRTZ_FIRED_TRIGGERS (SCHED_NAME, ENTRY_ID, TRIGGER_NAME, TRIGGER_GROUP, INSTANCE_NAME, FIRED_TIME, SCHED_TIME,
           PRIORITY, STATE, JOB_NAME, JOB_GROUP)
         SELECT SCHED_NAME, 'a', TRIGGER_NAME, TRIGGER_GROUP, 'node', {started_ms}, {started_ms}, 5, 'EXECUTING', JOB_NAME, JOB_GROUP
         FROM QRTZ_TRIGGERS LIMIT 1;"
    ));
    writeln!(job.0.stdin.as_mut().unwrap(), "UPDATE stock SET note = ' from canary' WHERE id = 1;").unwrap();
    std::thread::sleep(Duration::from_secs(10));
    let findings = analyze(&take(store, &[])).rows("findings.csv");
    let finding = findings.iter().find(|finding| finding["rule"] == RULE).expect("a blocked job");
    assert!(finding["summary"].contains("the table stock") && finding["summary"].contains("shop@"), "{finding:?}");
    let holders = store.sql(&finding["check_sql"]);
    assert!(holders.lines().any(|line| line.contains("shop") && line.contains("holder")), "{holders}");
}

fn reads_a_bounded_part_of_ten_million_rows(store: &Store) {
    let numbers = match store.server.kind {
        Kind::Postgres => format!("generate_series(1, {ROWS}) AS numbers (n)"),
        _ => "(SELECT a.n * 10000 + b.n + 1 AS n FROM counter a STRAIGHT_JOIN counter b WHERE a.n < 1000) numbers"
            .to_owned(),
    };
    let counter: Vec<String> = (0..10_000).map(|number| format!("({number})")).collect();
    store.sql(&format!(
        "CREATE TABLE counter (n int PRIMARY KEY); INSERT INTO counter VALUES {};
         CREATE TABLE schedule_job_log (log_id bigint PRIMARY KEY, bean_name varchar(20), error varchar(20), times int, create_time {});
         {} INSERT INTO schedule_job_log SELECT n, 'tickTask', CASE WHEN n % 1000 = 500 THEN 'canary' END, n % 100, NOW() FROM {numbers};",
        counter.join(","),
        store.server.pick("datetime", "timestamp"),
        store.server.pick("SET unique_checks = 0, foreign_key_checks = 0;", ""),
    ));
    let rows_read = || -> u64 {
        let counted = store.sql(store.server.pick(
            "SELECT COUNT_READ FROM performance_schema.table_io_waits_summary_by_table WHERE OBJECT_NAME = 'schedule_job_log';",
            "SELECT pg_sleep(1); SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables WHERE relname = 'schedule_job_log';",
        ));
        counted.trim().parse().unwrap()
    };
    let before = rows_read();
    let start = Instant::now();
    let snapshot = take(store, &["--runs", "schedule_job_log"]);
    let with_runs = start.elapsed();
    let read = rows_read() - before;
    let start = Instant::now();
    take(store, &[]);
    println!(
        "--runs read {read} of {ROWS} rows; the script took {with_runs:.1?} with it and {:.1?} without",
        start.elapsed()
    );
    assert!((READ_ROWS..=2 * READ_ROWS + 10).contains(&read));
    let run = analyze(&snapshot);
    assert_eq!(tasks(&run), ["50000|tickTask|50|0.094000"]);
    assert!(run.cells("findings.csv", &["severity", "rule"]).contains(&"info|job-failure".to_owned()));
}
