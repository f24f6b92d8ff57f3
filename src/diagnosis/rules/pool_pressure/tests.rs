use serde_json::json;

use crate::diagnosis::testing::*;

fn nine_in_flight() -> Inputs {
    (1..10).fold(Inputs::mysql(), |log, session| log.by(session, "scheduler").timed(UPDATE, 5.0, 3000.0))
}

#[test]
fn fires_when_one_host_fills_its_pool() {
    let log = nine_in_flight().with_pool_size(10);
    assert_eq!(log.findings(), ["pool-pressure confirmed"]);
    assert_eq!(log.summary(), "Statements from 192.0.2.1 used at least 9.0 of 10 connections");
}

#[test]
fn a_larger_pool_or_no_known_size_is_no_finding() {
    assert!(nine_in_flight().with_pool_size(12).findings().is_empty());
    assert!(nine_in_flight().findings().is_empty());
}

#[test]
fn fires_when_the_server_refuses_connections() {
    assert_eq!(Inputs::postgres().error("sorry, too many clients already", "").findings(), ["pool-pressure confirmed"]);
}

#[test]
fn the_applications_statements_count_and_ten_full_seconds_are_critical() {
    let log = |ms| {
        (1..10).fold(Inputs::mysql().timed(UPDATE, 0.0, 1.0), |log, session| {
            log.by(session, "web").timed("SELECT 1", 20.0, ms)
        })
    };
    assert_eq!([9000.0, 10_000.0].map(|ms| log(ms).with_pool_size(10).is_critical()), [false, true]);
    assert!(log(9000.0).with_pool_size(10).evidence().contains("the application's statements 100%"));
}

#[test]
fn mariadb_stamps_a_record_with_its_start() {
    let log = |version| {
        (0..9).fold(Inputs::mysql().on_version(version), |log, session| {
            log.started(UPDATE, 10 * session, f64::from(90 - 10 * session) * 1e3)
        })
    };
    assert_eq!(log("10.11.9-MariaDB").with_pool_size(10).findings(), ["pool-pressure confirmed"]);
    assert!(log("10.11.6-MariaDB").with_pool_size(10).findings().is_empty());
}

#[test]
fn a_pool_is_judged_by_the_connections_in_use() {
    let busy = |samples: i64| {
        let emptied = mysql().without(json!({"qrtz": "session"}));
        (1..=8).fold(emptied, |script, id| {
            script.session(0..samples, json!({"id": id, "is_running": 0, "table": "QRTZ_LOCKS"}))
        })
    };
    assert_eq!(Inputs::snapshot(&busy(10)).with_pool_size(10).findings(), ["pool-pressure confirmed"]);
    assert!(
        Inputs::snapshot(&busy(10)).with_pool_size(20).is_healthy()
            && Inputs::snapshot(&busy(3)).with_pool_size(10).is_healthy()
    );
    assert_eq!(found(busy(40)), ["pool-pressure possible"]);
    assert_eq!(found(mysql().session(0..40, json!({"connections": 85, "user": "web"}))), ["pool-pressure confirmed"]);
}

#[test]
fn one_full_pool_is_one_finding_although_the_log_shows_none_of_quartz() {
    let found = |host: &str| {
        let busy =
            |script: Script, id: u32| script.session(0..40, json!({"id": id, "host": host, "table": "QRTZ_LOCKS"}));
        let snapshot = (1..10).fold(mysql().without(json!({"qrtz": "session"})), busy);
        let log = (1..10).fold(Inputs::mysql(), |log, session| log.by(session, "web").timed("SELECT 1", 9.0, 8000.0));
        log.with_snapshot(0, &snapshot).with_pool_size(10).findings()
    };
    assert_eq!(found("192.0.2.1"), ["pool-pressure confirmed"]);
    assert_eq!(found("192.0.2.2"), ["pool-pressure confirmed", "pool-pressure possible"]);
}
