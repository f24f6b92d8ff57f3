use serde_json::{Value, json};

use crate::diagnosis::testing::*;

/// Session 1 takes the lock at `start` and commits 2 s later, while session 2 waits.
fn hold(log: Inputs, start: f64, statement_ms: f64) -> Inputs {
    let log = log
        .by(1, "shop")
        .timed(LOCK, start, 0.1)
        .timed(UPDATE, start + 0.001 + statement_ms / 1e3, statement_ms)
        .timed("COMMIT", start + 2.0, 0.1);
    log.by(2, "scheduler").timed(LOCK, start + 2.001, 1900.0).timed("COMMIT", start + 2.002, 0.1)
}

#[test]
fn names_the_session_that_held_the_lock_and_did_nothing() {
    let log = hold(hold(Inputs::mysql(), 0.0, 0.1), 5.0, 0.1);
    assert_eq!(log.findings(), ["lock-wait:long-transaction confirmed"]);
    assert!(log.evidence().contains("session 1 (shop@192.0.2.1)"));
}

#[test]
fn one_long_wait_is_not_enough() {
    assert!(hold(Inputs::mysql(), 0.0, 0.1).findings().is_empty());
}

#[test]
fn blames_a_slow_statement_under_the_lock() {
    let log = hold(hold(Inputs::mysql(), 0.0, 1990.0), 5.0, 1990.0);
    assert_eq!(log.findings(), ["lock-wait:slow-holder confirmed"]);
    assert!(log.evidence().contains("trigger-update"));
}

#[test]
fn a_slow_statement_of_another_session_is_not_the_holder() {
    let bystander = |log: Inputs, start: f64| {
        log.by(1, "shop")
            .timed(LOCK, start, 0.1)
            .by(3, "scheduler")
            .timed(UPDATE, start + 1.99, 1900.0)
            .by(2, "scheduler")
            .timed(LOCK, start + 2.0, 1900.0)
    };
    assert_eq!(bystander(bystander(Inputs::mysql(), 0.0), 5.0).findings(), ["lock-wait:long-transaction confirmed"]);
}

/// Ten sessions take turns of 30 ms.
fn queue(log: Inputs, turns: std::ops::Range<u32>) -> Inputs {
    turns
        .fold(log, |log, turn| log.by(u64::from(turn % 10) + 1, "scheduler").timed(LOCK, f64::from(turn) * 0.03, 270.0))
}

#[test]
fn a_queue_of_quick_turns_is_saturation() {
    assert_eq!(queue(Inputs::mysql(), 10..300).findings(), ["lock-wait:saturation likely"]);
}

#[test]
fn a_queue_within_a_storm_is_its_effect_and_one_that_came_first_is_not() {
    let storm = |seconds| Inputs::mysql().every_second(SCAN, seconds, 26_000, 6000);
    let within = queue(storm(0..20), 10..300);
    assert_eq!(within.findings(), ["trigger-backlog:misfired confirmed"]);
    assert!(within.evidence().contains("290 lock waits"));
    assert_eq!(queue(storm(60..80), 10..2500).findings().len(), 2);
}

/// Session 2 waits again and again, behind a holder whose quick statements are under the log's threshold.
fn victim_only(log: Inputs) -> Inputs {
    [10.0, 15.0, 20.0].into_iter().fold(log.by(2, "scheduler"), |log, end| log.timed(LOCK, end, 1900.0))
}

#[test]
fn with_a_threshold_a_victim_is_not_named_as_the_holder() {
    let just_over_the_threshold = Inputs::mysql().timed(LOCK, 0.0, 6.0);
    let threshold_set_back = Inputs::mysql().timed(LOCK, 0.0, 0.1).timed("COMMIT", 0.001, 0.1);
    for log in [just_over_the_threshold, threshold_set_back].map(victim_only) {
        assert_eq!(log.findings(), ["lock-wait:long-transaction possible"]);
        assert!(log.evidence().contains("The holder is not in the log"));
    }
}

/// Four nodes of real Quartz on PostgreSQL 15, where each commit takes 30 ms.
#[test]
fn slow_commits_on_a_real_server_are_saturation() {
    let log = Inputs::captured(include_bytes!("../../../../tests/fixtures/postgres-saturation.log.gz"));
    assert_eq!(log.findings(), ["lock-wait:saturation confirmed"]);
}

#[test]
fn a_wait_stamped_with_its_start_does_not_make_its_victim_the_holder() {
    let hold = |log: Inputs, start: u32| {
        let log = log.by(1, "shop").started(LOCK, start, 0.1).started("COMMIT", start + 5, 0.1);
        [2, 3].into_iter().fold(log, |log, session| {
            log.by(session, "scheduler").started(LOCK, start, 5000.0).started("COMMIT", start + 5, 0.1)
        })
    };
    let evidence = hold(hold(Inputs::mysql(), 0), 10).evidence();
    assert!(evidence.contains("session 1 (shop@192.0.2.1)"), "{evidence}");
}

#[test]
fn a_holder_that_queued_for_a_moment_is_still_named() {
    let hold = |log: Inputs, start: f64| {
        let log = log.by(2, "scheduler").timed(LOCK, start, 0.1).timed("COMMIT", start + 0.009, 0.1);
        log.by(1, "shop").timed(LOCK, start + 0.01, 9.0).by(2, "scheduler").timed(LOCK, start + 2.0, 1900.0)
    };
    assert!(hold(hold(Inputs::mysql(), 0.0), 2.01).evidence().contains("session 1 (shop"));
}

#[test]
fn a_wait_of_ten_seconds_is_critical_even_where_the_poll_reports_it() {
    let behind = |sql: &str, wait_ms: f64| {
        let log = Inputs::mysql().rows(COUNT, 0, 20_000, 1).every_second(POLL, 1..200, 20_000, 1).by(1, "scheduler");
        let log = log.timed(LOCK, 200.0 - wait_ms / 1e3, 0.1).record(sql, 200.0, wait_ms, (20_000, 1));
        log.by(2, "scheduler").timed(LOCK, 200.001, wait_ms - 10.0)
    };
    assert_eq!(behind(POLL, 10_100.0).findings(), ["poll-full-scan:missing-index likely"]);
    for sql in [POLL, UPDATE] {
        assert_eq!([9000.0, 10_100.0].map(|wait_ms| behind(sql, wait_ms).is_critical()), [false, true]);
    }
}

#[test]
fn short_waits_matter_once_they_go_on_for_a_minute() {
    let log = |seconds| {
        (0..seconds).step_by(2).fold(Inputs::mysql(), |log, second: u32| log.timed(LOCK, second.into(), 450.0))
    };
    assert_eq!([40, 70].map(|seconds| log(seconds).findings().len()), [0, 1]);
}

fn still_waiting(second: u32, waiter: u32, holder: u32, sql: &str) -> String {
    let prefix = format!("2025-03-04 00:00:{second:02}.000 UTC [{waiter}] scheduler@jobs");
    format!(
        "{prefix} LOG:  process {waiter} still waiting for ShareLock on transaction 1 after 1000.100 ms\n\
         {prefix} DETAIL:  Process holding the lock: {holder}. Wait queue: {waiter}.\n{prefix} STATEMENT:  {sql}\n"
    )
}

#[test]
fn waits_that_have_not_ended_are_reported_with_the_head_of_their_chain() {
    for (sql, finding) in [(LOCK, "lock-wait:undetermined possible"), (UPDATE, "lock-wait:other-rows confirmed")] {
        let waiting = || Inputs::postgres().raw(&still_waiting(2, 22, 21, sql)).raw(&still_waiting(3, 21, 20, sql));
        assert_eq!(waiting().findings(), [finding]);
        assert!(waiting().evidence().contains("2 waits had not ended") && waiting().evidence().contains("session 20"));
        assert!(
            waiting().by(21, "a").timed("COMMIT", 4.0, 0.1).by(22, "a").timed("COMMIT", 4.0, 0.1).findings().is_empty()
        );
    }
}

#[test]
fn the_holders_own_statement_is_quoted_without_its_values() {
    let hold = |log: Inputs, end: u32| {
        let log = log.raw(&still_waiting(end - 1, 2, 1, LOCK)).by(1, "shop");
        log.timed("UPDATE ledger SET day = 'secret'", end.into(), 1990.0).by(2, "scheduler").timed(
            LOCK,
            f64::from(end) + 0.01,
            2000.0,
        )
    };
    let log = hold(hold(Inputs::postgres(), 5), 10);
    assert_eq!(log.findings(), ["lock-wait:long-transaction likely"]);
    assert!(
        log.evidence().contains("session 1 (shop).Meanwhile that session ran: update ledger set day = ?."),
        "{}",
        log.evidence()
    );
}

#[test]
fn mysql_shows_waits_on_other_tables_as_lock_time() {
    let log = |lock_s: f64| {
        Inputs::mysql()
            .raw(&format!("# Query_time: 51.0  Lock_time: {lock_s} Rows_sent: 0  Rows_examined: 0\n{UPDATE};\n"))
    };
    assert_eq!(log(50.9).findings(), ["lock-wait:other-rows confirmed"]);
    assert!(log(50.9).is_critical() && log(0.001).findings().is_empty());
}

#[test]
fn lock_waits_that_only_the_statistics_show_are_not_health() {
    let locking = |time_us: u64| verdict(mysql().statement(LOCK, json!({"time_us": time_us, "rows_examined": 10})));
    assert_eq!([10_000, 30_000_000].map(locking), [Verdict::Healthy, Verdict::CannotTell]);
}

#[test]
fn the_cause_of_a_lock_wait_is_what_the_holder_did() {
    let behind = |holder: Value| found(mysql().session(0..12, holder).wait(0..12, 2, 1));
    assert_eq!(behind(json!({"id": 1, "is_running": 0})), ["lock-wait:long-transaction confirmed"]);
    assert_eq!(behind(json!({"id": 1, "table": "QRTZ_TRIGGERS"})), ["lock-wait:slow-holder confirmed"]);
    let briefly = |holder: Value| verdict(mysql().session(0..6, holder).wait(0..6, 2, 1));
    assert_eq!(briefly(json!({"id": 1, "is_running": 0})), Verdict::Problems);
    assert_eq!(briefly(json!({"id": 1})), Verdict::CannotTell, "one wait for a statement can be a stalled disk");
    assert_eq!(found(mysql().wait(0..12, 2, 1)), ["lock-wait:undetermined possible"]);
    let turn = |script: Script, n: u32| {
        let sample = i64::from(n)..i64::from(n) + 1;
        script.session(sample.clone(), json!({"id": 100 + n})).wait(sample, 200 + n, 100 + n)
    };
    assert_eq!(found((0..30).fold(mysql(), turn)), ["lock-wait:saturation confirmed"]);
    assert_eq!(verdict((0..6).fold(mysql(), turn)), Verdict::Healthy);
    assert_eq!(verdict(mysql().wait(0..4, 2, 1)), Verdict::CannotTell);
}
