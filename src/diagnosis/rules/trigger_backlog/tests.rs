use serde_json::json;

use crate::diagnosis::testing::*;
use crate::sources::application::testing::{IN_SOCKET, handed_over};

#[test]
fn fires_when_the_count_is_cheap_while_the_poll_scans() {
    let log = Inputs::mysql().rows(COUNT, 0, 0, 1).every_second(POLL, 1..20, 20_000, 1);
    assert_eq!(log.findings(), ["trigger-backlog:due likely"]);
    assert!(log.assess().findings[0].fixes.is_empty());
}

#[test]
fn an_old_backlog_is_known_by_its_first_minute() {
    let log =
        Inputs::mysql().rows(COUNT, 2, 3800, 1).rows(COUNT, 62, 100_000, 1).every_second(POLL, 1..130, 100_000, 1);
    assert_eq!(log.findings(), ["trigger-backlog:due likely"]);
}

#[test]
fn a_cheap_count_from_before_the_index_was_dropped_is_no_backlog() {
    let healthy = Inputs::mysql().rows(COUNT, 0, 0, 1).every_second(POLL, 1..5, 9, 1);
    let log = healthy.every_second(POLL, 6..90, 20_000, 1).rows(COUNT, 60, 20_000, 1);
    assert_eq!(log.findings(), ["poll-full-scan:missing-index likely"]);
}

#[test]
fn a_poll_that_forces_the_index_has_it() {
    let hinted = |sql: &str| sql.replace("TRIGGERS", "TRIGGERS t FORCE INDEX (IDX_QRTZ_T_NFT_ST)");
    let log = Inputs::mysql().rows(&hinted(COUNT), 0, 20_000, 1).every_second(&hinted(POLL), 1..20, 20_000, 1);
    assert_eq!(log.findings(), ["trigger-backlog:due likely"]);
}

#[test]
fn a_burst_between_cheap_polls_is_a_backlog() {
    let log = Inputs::mysql().every_second(POLL, 0..20, 9, 1).every_second(POLL, 20..40, 20_000, 1).every_second(
        POLL,
        40..60,
        9,
        1,
    );
    assert_eq!(log.findings(), ["trigger-backlog:due likely"]);
}

#[test]
fn a_storm_is_found_even_where_the_poll_is_cheap() {
    let log = Inputs::mysql()
        .every_second(SCAN, 0..20, 26_000, 6000)
        .every_second(COUNT, 0..20, 20_000, 1)
        .every_second(POLL, 0..20, 9, 1);
    assert_eq!(log.findings(), ["trigger-backlog:misfired confirmed"]);
}

#[test]
fn a_storm_does_not_hide_the_missing_index_after_it() {
    let log = Inputs::mysql()
        .every_second(SCAN, 0..20, 26_000, 6000)
        .every_second(POLL, 0..200, 20_000, 1)
        .rows(COUNT, 60, 20_000, 1);
    assert_eq!(log.findings(), ["poll-full-scan:missing-index likely", "trigger-backlog:misfired confirmed"]);
}

#[test]
fn a_few_misfires_each_minute_are_no_storm() {
    let log =
        (0..30).fold(Inputs::mysql(), |log, minute| log.rows(SCAN, minute * 60, 3, 3).rows(POLL, minute * 60, 9, 1));
    assert!(log.findings().is_empty());
}

#[test]
fn a_storm_of_a_minute_is_critical() {
    assert_eq!(
        [50, 70].map(|seconds| Inputs::mysql().every_second(SCAN, 0..seconds, 26_000, 6000).is_critical()),
        [false, true]
    );
}

#[test]
fn a_count_that_a_threshold_may_have_hidden_gives_no_likely_cause() {
    let log = |count_s| Inputs::mysql().every_second(POLL, 0..120, 100_000, 1).rows(COUNT, count_s, 100_000, 1);
    assert_eq!(log(58).findings(), ["poll-full-scan:undetermined possible"]);
    assert_eq!(log(100).record(COUNT, 5000.0, 6.0, (9, 1)).findings(), ["trigger-backlog:due possible"]);
}

#[test]
fn triggers_that_ignore_misfires_are_a_backlog_however_late() {
    assert_eq!(found(late(mysql(), 6000, 0, HOUR_MS)), ["trigger-backlog:due confirmed"]);
    assert_eq!(found(late(mysql(), 6000, 6000, HOUR_MS)), ["trigger-backlog:misfired confirmed"]);
    assert_eq!(verdict(late(mysql(), 5, 0, 30_000)), Verdict::CannotTell);
    assert_eq!(verdict(late(mysql(), 5, 0, 500)), Verdict::Healthy);
}

#[test]
fn cheap_polls_do_not_show_that_triggers_fire_beside_a_finding_that_they_cannot() {
    let status = |inputs: Inputs| {
        inputs.assess().checklist.iter().find(|check| check.rule.id == "trigger-backlog").unwrap().status
    };
    let held = |log: Inputs, end_s: f64| log.timed(LOCK, end_s, 20_000.0);
    assert_eq!(status(Inputs::healthy_postgres()), CheckStatus::Passed);
    assert_eq!(status(held(held(Inputs::healthy_postgres(), 80.0), 101.0)), CheckStatus::NotChecked);
    let stalled = late(dead(Script::healthy(Postgres)), 9, 9, HOUR_MS);
    assert_eq!(status(Inputs::healthy_postgres().with_snapshot(60, &stalled)), CheckStatus::Failed);
}

#[test]
fn more_workers_in_a_cluster_come_with_the_lock_that_keeps_each_node_polling() {
    let busy_on = |nodes: &[&str]| {
        let work =
            |node, second: i64| json!({"qrtz": "work", "at_ms": START_MS + second * 1000, "node": node, "running": 5});
        let readings = nodes.iter().flat_map(|node| (0..10).map(move |second| work(node, second)));
        readings.fold(late(Script::firing(MySql), 30, 0, 75_000), Script::in_set)
    };
    let idle_node = json!({"qrtz": "node", "name": "b", "checked_in": START_MS, "interval_ms": 7500});
    for (script, is_cluster) in
        [(busy_on(&["a"]), false), (busy_on(&["a", "b"]), true), (busy_on(&["a"]).in_both_readings(idle_node), true)]
    {
        let remedy = Inputs::snapshot(&script).remedy();
        assert!(remedy.contains("`org.quartz.threadPool.threadCount=15`"), "{remedy}");
        assert_eq!(remedy.contains("`org.quartz.jobStore.acquireTriggersWithinLock=true`"), is_cluster, "{remedy}");
    }
}

#[test]
fn workers_that_queue_for_an_executor_need_its_threads_and_no_more_workers() {
    let backlog = || Inputs::mysql().with_snapshot(100, &late(Script::firing(MySql), 30, 0, 75_000));
    assert!(backlog().remedy().contains("threadCount"));
    let queued = backlog().with_application(&handed_over(105, &[IN_SOCKET], 5));
    assert_eq!(queued.findings(), ["trigger-backlog:due confirmed"]);
    assert!(queued.remedy().contains("core threads") && !queued.remedy().contains("threadCount"));
    assert!(queued.evidence().contains("StockTask.java:7"));
}
