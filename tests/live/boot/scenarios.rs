//! What happens to the application, and what the server's log and a snapshot must each say of it.

use std::collections::BTreeSet;
use std::time::Duration;

use super::Pool;
use super::scene::{Files, SYNC_JOBS, Scene};
use crate::dba::Report;
use crate::holders::waiting_sessions;
use crate::process::eventually;
use crate::run::{Desk, Run};
use crate::server::Kind;

/// As in each file of `application/config`.
const WORKERS: usize = 5;
const POOL_SIZE: usize = 10;
/// No shorter silence is a stall, because an idle scheduler polls only this often. Quartz's settings cannot shorten that.
const STALL: Duration = Duration::from_secs(30);
/// One wait is a finding from five seconds on. They are counted from when the server shows the wait, as a loaded
/// scheduler may ask for the lock seconds after the transaction took it.
const BLOCKED_BEFORE_SNAPSHOT: Duration = Duration::from_secs(5);
/// Twice as many as a log needs polls to judge them.
const FIRINGS: usize = 10;
/// A loaded machine can cause real lock waits at any time, but not in each of this many runs.
const HEALTHY_ATTEMPTS: usize = 6;
/// The only rules whose findings a loaded machine can make true.
const EFFECTS_OF_LOAD: [&str; 2] = ["lock-wait", "trigger-backlog:due"];
/// These come from Quartz.NET, Quartz 1.x, a scheduler outside a cluster, or `clear()`.
const NOT_SENT: [&str; 9] = [
    "clear-all",
    "fired-by-trigger",
    "list-firings",
    "listener",
    "node-release",
    "recover-states",
    "schema-probe",
    "triggers-by-state",
    "unrecognised",
];

fn is_healthy(report: &Report) -> bool {
    report.run.cells("servers.csv", &["verdict"]) == ["healthy"]
}

/// Fails if the report names any problem but `expected` and the effects of load.
fn assert_only(report: &Report, expected: &[&str]) {
    let is_true = |label: &String| expected.iter().chain(&EFFECTS_OF_LOAD).any(|allowed| label.starts_with(allowed));
    assert!(report.run.problems().iter().all(is_true), "{}", report.run.stdout);
}

/// Fails unless the first finding is `label`, and has these words in its summary or its evidence.
fn assert_first(run: &Run, label: &str, words: &str) {
    let said = run.cells("findings.csv", &["summary", "evidence"]).remove(0);
    assert!(run.problems().first().is_some_and(|first| first == label) && said.contains(words), "{}", run.stdout);
}

pub fn missing_index_is_found_and_fixed(scene: &Scene) {
    let label = scene.store.server.pick("poll-full-scan:missing-index", "poll-full-scan:numeric-cast");
    // Only the misfire-count at the start tells a missing index from a backlog, as the next one is a minute later.
    let files = scene.record_from("missing-index", scene.first_byte, || scene.node.fire(FIRINGS), || ());
    let from_snapshot = scene.analyze(&files.snapshot);
    assert_eq!(from_snapshot.finding(label)["confidence"], "confirmed");
    assert_only(&from_snapshot, &[label]);
    let from_log = scene.analyze(&files.slow_log);
    from_log.finding(label);
    assert_only(&from_log, &[label]);
    assert_eq!(from_log.fix(), 1);
}

pub fn healthy_run_is_healthy(scene: &Scene) {
    // The first firings may have been acquired before the fix.
    scene.node.fire(SYNC_JOBS);
    // MySQL rolls back a transaction that overlaps the fix's ALTER, and the application's log still tells of that.
    let has_fix_caused_deadlock = scene.node.log().contains("Deadlock found");
    let mut has_been_healthy = [false; 2];
    let mut printed = String::new();
    for _ in 0..HEALTHY_ATTEMPTS {
        let files = scene.record("healthy", || scene.node.fire(FIRINGS), || ());
        for (input, has_been) in [&files.slow_log, files.snapshot.as_bytes()].into_iter().zip(&mut has_been_healthy) {
            let report = scene.analyze(input);
            assert_only(&report, &[]);
            *has_been |= is_healthy(&report);
            printed += &report.run.stdout;
        }
        if has_been_healthy == [true; 2] {
            let mut problems = scene.analyze_files(&files, ".").problems();
            problems.retain(|label| !EFFECTS_OF_LOAD.iter().any(|effect| label.starts_with(effect)));
            if has_fix_caused_deadlock {
                problems.retain(|label| label != "lock-failure:deadlock");
            }
            // Only the configuration with Druid leaves acquireTriggersWithinLock off.
            let audit = (scene.stack.pool == Pool::Druid).then_some("config-audit:unlocked-acquire");
            assert_eq!(problems, Vec::from_iter(audit));
            return;
        }
    }
    panic!("the log or the snapshot was never healthy:\n{printed}");
}

pub fn every_statement_is_classified(scene: &Scene) {
    let firings = scene.node.count("fired");
    let log = scene.log_from(scene.first_byte);
    let text = String::from_utf8_lossy(&log);
    let is_prepared = text.contains(scene.store.server.pick("administrator command: Prepare;", "execute S_"));
    assert_eq!(is_prepared, scene.stack.prepares_on_server);

    let mut queries = Desk::new().write("server.log", &log).analyze(&["server.log"]).rows("queries.csv");
    queries.retain(|row| row["top_user"] == "scheduler" && row["query"].contains("qrtz_"));
    for row in &queries {
        assert!(!["", "unrecognised"].contains(&row["operation"].as_str()), "{}", row["query"]);
    }
    // A statement whose text was lost would be in no class of Quartz's.
    let starts = queries.iter().filter(|row| row["operation"] == "fired-update");
    assert!(starts.map(|row| row["calls"].parse::<usize>().unwrap()).sum::<usize>() >= firings);
    let listed = Desk::new().run(&["explain"]).stdout;
    let operations = listed.split_once("\nOperations\n").unwrap().1.split_whitespace();
    let expected: BTreeSet<_> = operations.filter(|operation| !NOT_SENT.contains(operation)).collect();
    assert_eq!(queries.iter().map(|row| row["operation"].as_str()).collect::<BTreeSet<_>>(), expected);
}

pub fn transaction_holds_the_lock(scene: &Scene) {
    let node = &scene.node;
    let hold = || {
        node.fire(FIRINGS);
        node.expect("calling", 1, "place-order");
        node.wait_until("the scheduler to ask for the lock", || waiting_sessions(&scene.store) > 0);
        std::thread::sleep(BLOCKED_BEFORE_SNAPSHOT);
    };
    let files = scene.record("transactional", hold, || {
        node.ask("answer-calls");
        node.fire(FIRINGS);
    });
    let holder = format!("session {} (scheduler@127.0.0.1)", scene.store.sql("SELECT placed_by FROM orders;").trim());
    for input in [&files.slow_log, files.snapshot.as_bytes()] {
        let report = scene.analyze(input);
        assert!(report.finding("lock-wait:long-transaction")["evidence"].contains(&holder), "{}", report.run.stdout);
        assert_only(&report, &[]);
    }
}

pub fn workers_hang(scene: &Scene) {
    let node = &scene.node;
    let hang = || {
        node.fire(FIRINGS);
        node.expect("calling", WORKERS, &format!("schedule InvoiceJob {WORKERS}"));
        node.stay_silent(STALL);
    };
    let files = scene.record("hung-workers", hang, || ());
    let report = scene.analyze(&files.snapshot);
    report.finding("scheduler-stalled:workers-busy");
    assert_only(&report, &["scheduler-stalled:workers-busy"]);
    let running = report.run.cells("jobs.csv", &["job_class", "running"]);
    assert!(running.contains(&format!("com.example.shop.InvoiceJob|{WORKERS}")), "{running:?}");
    assert_log_shows_that_polls_stopped(scene, &files);
    assert_first(&scene.analyze_files(&files, "."), "scheduler-stalled:workers-busy", "(PaymentGateway.java:");

    // New triggers spare the scheduler the firings that it has missed.
    for command in ["unschedule InvoiceJob", "unschedule SyncJob", "answer-calls"] {
        node.ask(command);
    }
    node.ask(&format!("schedule SyncJob {SYNC_JOBS}"));
}

pub fn connections_leak(scene: &Scene) {
    let node = &scene.node;
    let leak = || {
        node.fire(FIRINGS);
        node.ask(&format!("schedule ExportJob {POOL_SIZE}"));
        node.stay_silent(STALL);
    };
    let files = scene.record("leak", leak, || {
        // Druid names a borrower only when it takes the connection back, which would have ended the incident too soon.
        if scene.stack.pool == Pool::Druid {
            node.ask("set-pool removeAbandonedTimeout 20");
            node.wait_until("Druid's reports", || node.log().matches("abandon connection").count() >= POOL_SIZE);
        }
    });
    let report = scene.analyze(&files.snapshot);
    let evidence = &report.finding("scheduler-stalled:silent-node")["evidence"];
    assert!(evidence.contains(&format!("still has {POOL_SIZE} connections open")), "{evidence}");
    assert_only(&report, &["scheduler-stalled:silent-node"]);
    for name in ["app.log", "."] {
        assert_first(&scene.analyze_files(&files, name), "pool-pressure:leak", "(ExportJob.java:");
    }
    // The application sends nothing any more, and on MySQL another client's statements say nothing of its threshold.
    match scene.store.server.kind {
        Kind::Postgres => assert_log_shows_that_polls_stopped(scene, &files),
        _ => assert_only(&scene.analyze(&files.slow_log), &[]),
    }
}

/// The stall still lasts, so the log grows until it has a statement that is both late and quick enough to tell.
fn assert_log_shows_that_polls_stopped(scene: &Scene, files: &Files) {
    let mut printed = String::new();
    let mut size = 0;
    let is_told = eventually(|| {
        let grown = scene.log_from(files.first_byte);
        if std::mem::replace(&mut size, grown.len()) < grown.len() {
            let report = scene.analyze(grown);
            assert_only(&report, &[]);
            printed = report.run.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
        }
        printed.contains("a scheduler may have stopped")
    });
    assert!(is_told, "{printed}");
}
