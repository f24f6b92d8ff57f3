use serde_json::json;

use crate::diagnosis::testing::*;

#[test]
fn cheap_polls_are_not_health_if_they_stop_while_quick_statements_go_on() {
    let is_healthy = |database: &str, later_s: f64, ms: f64| {
        Inputs::healthy_postgres().in_database(database).timed("SELECT 1 FROM orders", later_s, ms).is_healthy()
    };
    assert!(!is_healthy("jobs", 7200.0, 0.1));
    assert!(is_healthy("jobs", 7200.0, 1500.0), "the threshold was raised again");
    assert!(is_healthy("shop", 7200.0, 0.1));
    assert_eq!([90.0, 100.0].map(|later_s| is_healthy("jobs", later_s, 0.1)), [true, false]);
}

const CHECKIN: &str =
    "UPDATE QRTZ_SCHEDULER_STATE SET LAST_CHECKIN_TIME = 1 WHERE SCHED_NAME = 'main' AND INSTANCE_NAME = 'a'";

/// A MySQL log without a threshold, whose last poll ends at 600 s.
fn polling_every(gap_s: usize) -> Inputs {
    (0..=600).step_by(gap_s).fold(Inputs::mysql(), |log, second| log.timed(POLL, second.into(), 0.05))
}

#[test]
fn on_mysql_check_ins_without_polls_tell_much_sooner_than_other_statements() {
    let is_healthy = |sql, later_s, ms| polling_every(10).timed(sql, later_s, ms).is_healthy();
    assert_eq!([630.0, 640.0].map(|later_s| is_healthy(CHECKIN, later_s, 0.1)), [true, false]);
    assert!(is_healthy(CHECKIN, 640.0, 15.0), "the threshold was raised again");
    assert_eq!([2400.0, 7200.0].map(|later_s| is_healthy("SELECT 1 FROM orders", later_s, 0.1)), [true, false]);
}

#[test]
fn a_scheduler_that_seldom_polls_has_not_stopped_between_two_polls() {
    let is_healthy = |later_s| polling_every(60).timed(CHECKIN, later_s, 0.1).is_healthy();
    assert_eq!([655.0, 730.0].map(is_healthy), [true, false]);
}

#[test]
fn cheap_polls_are_not_health_if_the_server_crashed() {
    let is_healthy = |line| with_messages(1, "", &[line]).is_healthy();
    assert!(!is_healthy("LOG:  terminating any other active server processes"));
    assert!(!is_healthy("LOG:  database system was not properly shut down; automatic recovery in progress"));
    assert!(!is_healthy("日志:  中断任何其它已激活的服务器进程"));
    assert!(is_healthy("LOG:  database system was shut down at 2025-03-04 00:00:29 UTC"));
}

#[test]
fn overdue_triggers_that_nothing_works_on_are_a_stall() {
    assert_eq!(found(late(dead(mysql()), 6000, 6000, HOUR_MS)), ["scheduler-stalled:no-node confirmed"]);
    assert_eq!(found(late(idle(mysql()), 9, 9, HOUR_MS)), ["scheduler-stalled:not-firing likely"]);
    assert_eq!(found(dead(mysql())), ["scheduler-stalled:silent-node confirmed"]);
    let replica = late(dead(mysql()), 9, 9, HOUR_MS).change(json!({"qrtz": "server"}), json!({"is_read_only": 1}));
    assert_eq!(verdict(replica), Verdict::CannotTell);
}

#[test]
fn a_scheduler_without_checkins_needs_another_sign_of_life() {
    let alone = || mysql().without(json!({"qrtz": "node"}));
    assert_eq!(verdict(alone()), Verdict::Healthy);
    assert_eq!(verdict(idle(alone())), Verdict::CannotTell);
    assert_eq!(verdict(idle(alone()).statement(POLL, json!({"rows_examined": 0}))), Verdict::Healthy);
    let left_cluster = mysql().change(json!({"qrtz": "node"}), json!({"checked_in": START_MS - HOUR_MS}));
    assert_eq!(verdict(left_cluster), Verdict::Healthy);
}

#[test]
fn a_node_whose_clock_is_behind_is_alive_if_it_checks_in() {
    let skewed =
        dead(mysql()).change(json!({"qrtz": "node", "reading": 2}), json!({"checked_in": START_MS - HOUR_MS + 7500}));
    assert_eq!(verdict(skewed.statement(POLL, json!({"rows_examined": 0}))), Verdict::Healthy);
}

#[test]
fn nodes_whose_clocks_disagree_are_not_healthy() {
    let with_peer = |ahead_ms: i64| {
        let peer = json!({"qrtz": "node", "name": "b", "checked_in": END_MS + ahead_ms, "interval_ms": 7500});
        verdict(mysql().in_both_readings(peer))
    };
    assert_eq!([-5000, 3000, 600_000].map(with_peer), [Verdict::Healthy, Verdict::Healthy, Verdict::Problems]);
}

#[test]
fn a_running_scheduler_does_not_hide_a_dead_one_and_an_old_name_is_no_alarm() {
    let other = |silent_ms: i64| {
        let then = START_MS - silent_ms;
        mysql().in_both_readings(
            json!({"qrtz": "triggers", "scheduler": "other", "state": "WAITING", "total": 9, "due": 9,
            "overdue": 9, "misfired": 9, "next_fire": then, "last_fire": then}),
        )
    };
    assert_eq!(found(other(HOUR_MS)), ["scheduler-stalled:no-node likely"]);
    assert_eq!(verdict(other(100 * HOUR_MS)), Verdict::CannotTell);
}

/// Every trigger is a daily one, and none came due.
fn daily(engine: crate::engine::Engine) -> Script {
    let none = json!({"due_soon": 0, "due_soon_again": 0, "fired": 0, "fired_in_minutes": 0, "fired_in_hours": 0});
    idle(Script::firing(engine)).change(json!({"qrtz": "triggers"}), none)
}

#[test]
fn an_idle_scheduler_is_no_problem_and_is_healthy_only_if_it_polls() {
    assert_eq!(verdict(daily(MySql)), Verdict::CannotTell);
    assert_eq!(
        verdict(daily(MySql).statement(POLL, json!({"rows_examined": 0, "rows_returned": 0}))),
        Verdict::Healthy
    );
}

#[test]
fn a_scheduler_whose_triggers_are_all_paused_is_not_healthy() {
    let paused = daily(MySql).change(json!({"qrtz": "triggers"}), json!({"state": "PAUSED"}));
    assert_eq!(found(paused.statement(POLL, json!({"rows_examined": 0}))), ["scheduler-stalled:all-paused confirmed"]);
}
