use serde_json::json;

use crate::diagnosis::testing::*;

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
