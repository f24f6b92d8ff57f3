use serde_json::json;

use crate::diagnosis::testing::*;
use crate::sources::application::testing::*;

#[test]
fn a_trigger_is_stuck_only_if_both_readings_show_it() {
    let blocked = json!({"qrtz": "unattended", "acquired": 0, "blocked": 2, "reading": 2});
    assert_eq!(verdict(mysql().in_set(blocked.clone())), Verdict::Healthy);
    let lasting =
        mysql().in_set(blocked).in_set(json!({"qrtz": "unattended", "acquired": 0, "blocked": 2, "reading": 1}));
    assert_eq!(found(lasting), ["stuck-triggers:blocked confirmed"]);
    assert_eq!(
        found(mysql().in_set(json!({"qrtz": "orphans", "total": 1}))),
        ["stuck-triggers:no-detail-row confirmed"]
    );
}

#[test]
fn a_job_that_blocks_its_trigger_past_the_misfire_threshold_is_worth_a_look() {
    let running = |for_ms: i64| {
        let then = START_MS - for_ms;
        let blocked = json!({"qrtz": "triggers", "state": "BLOCKED", "total": 1, "due": 1, "overdue": 1, "misfired": 1, "next_fire": then});
        found(
            mysql()
                .in_both_readings(blocked)
                .in_both_readings(json!({"qrtz": "firings", "executing": 1, "oldest": then})),
        )
    };
    assert_eq!(running(2 * HOUR_MS), ["stuck-triggers:long-running-job possible"]);
    assert!(running(30_000).is_empty());
}

#[test]
fn sql_that_changes_triggers_is_commented_out_and_takes_no_odd_name() {
    let fixes = |scheduler: &str| {
        let failed = json!({"qrtz": "triggers", "scheduler": scheduler, "state": "ERROR", "total": 1, "due": 0, "overdue": 0, "misfired": 0});
        Inputs::snapshot(&mysql().in_both_readings(failed)).assess().findings.remove(0).fixes
    };
    let sql = fixes("main").remove(0).sql;
    assert!(sql.contains("UPDATE") && sql.lines().skip(1).all(|line| line.starts_with("-- ")), "{sql}");
    assert!(fixes("x'\nOR 1").is_empty());
}

/// A job that is due every 10 s has run for `running_s` at the end of a snapshot, and a dump shows it in `frames`.
fn overrunning(running_s: i64, frames: &[&str]) -> Inputs {
    let start_ms = END_MS - running_s * 1000;
    let script = Script::firing(MySql)
        .running("shop.Dispatcher", "a", 1, running_s * 1000)
        .in_set(json!({"qrtz": "stopped", "class": "shop.Dispatcher", "state": "BLOCKED", "triggers": 1, "next_fire": start_ms + 10_000}))
        .daily(1, json!({"class": "shop.Dispatcher", "cron": "* * * * * ?", "next_ms": start_ms + 10_000, "is_nonconcurrent": 1}))
        .last_fired(start_ms);
    let dispatched = [
        "shop.ReportTask.build(ReportTask.java:7)",
        "java.lang.reflect.Method.invoke(Method.java:1)",
        "shop.Dispatcher.execute(Dispatcher.java:20)",
    ];
    Inputs::application(&dump(105, IDLE, &[frames, &dispatched].concat())).with_snapshot(100, &script)
}

#[test]
fn a_job_that_outlasts_two_periods_and_half_a_minute_is_followed_to_its_task() {
    let inputs = overrunning(46, &["java.lang.Thread.sleep(Native Method)"]);
    assert_eq!(
        inputs.summary(),
        "The task shop.ReportTask has run for at least 46.0 s, and its next run is 36.0 s late"
    );
    assert!(inputs.evidence().contains("ReportTask.java:7") && !inputs.evidence().contains("Dispatcher.java"));
    assert!(overrunning(25, &[]).findings().is_empty());
}

#[test]
fn ten_seconds_are_enough_where_the_time_goes_to_a_scan() {
    const SCANNING: &str = "SELECT COUNT(*) FROM orders WHERE phone = 1";
    let in_database = || overrunning(21, &["com.mysql.cj.NativeSession.execSQL(NativeSession.java:657)"]);
    let inputs = in_database().record(SCANNING, 104.0, 1200.0, (2_000_000, 1));
    assert_eq!(inputs.findings(), ["stuck-triggers:long-running-job confirmed"]);
    assert!(
        inputs.evidence().contains("from orders where phone = ?") && inputs.assess().findings[0].query_id.is_some()
    );
    let ambiguous = inputs.record("SELECT * FROM users WHERE name = 1", 105.0, 1200.0, (2_000_000, 1));
    assert!(ambiguous.findings().is_empty() && in_database().findings().is_empty());
}

#[test]
fn a_task_that_may_overlap_gets_its_slow_statement_in_a_note() {
    let with_statement_of = |ms| {
        let frames =
            ["com.mysql.cj.NativeSession.execSQL(NativeSession.java:657)", "shop.SumJob.execute(SumJob.java:7)"];
        let log = Inputs::mysql().record("SELECT * FROM stock WHERE shelf = 3", 100.0, ms, (900_000, 1));
        log.with_application(&dump(105, IDLE, &frames)).with_snapshot(100, &Script::firing(MySql))
    };
    let has_note = |inputs: &Inputs| inputs.assess().findings.iter().any(|finding| finding.rule.id == "stuck-triggers");
    let slow = with_statement_of(24_000.0);
    assert!(has_note(&slow) && slow.is_healthy());
    assert!(!has_note(&with_statement_of(2_000.0)));
}

#[test]
fn a_task_that_is_deadlocked_on_two_workers_is_told_once() {
    let deadlock = dump(0, IDLE, &["shop.MoveJob.execute(MoveJob.java:7)"])
        + "Found one Java-level deadlock:\n===\n\"main_Worker-1\":\n\"main_Worker-2\":\n";
    let inputs = Inputs::application(&deadlock);
    assert_eq!(inputs.findings(), ["stuck-triggers:long-running-job confirmed"]);
    assert_eq!(inputs.evidence().matches("MoveJob.java").count(), 1);
}
