use serde_json::json;

use crate::diagnosis::testing::*;

#[test]
fn fires_when_the_count_scans_along_with_the_poll() {
    let log = Inputs::mysql().rows(COUNT, 0, 20_000, 1).every_second(POLL, 1..20, 20_000, 1);
    assert_eq!(log.findings(), ["poll-full-scan:missing-index likely"]);
}

#[test]
fn an_old_backlog_is_ruled_out_only_by_a_poll_that_found_nothing() {
    let evidence = |sent| {
        let log = Inputs::mysql().rows(COUNT, 0, 20_000, 1).every_second(POLL, 1..20, 20_000, sent);
        log.evidence()
    };
    assert!(evidence(1).contains("over a minute old looks the same"));
    assert!(evidence(0).contains("so the cause is not a backlog"));
}

#[test]
fn scans_that_are_hours_apart_are_not_called_healthy() {
    let log = |scans| {
        (1..=scans)
            .fold(Inputs::mysql().every_second(POLL, 0..100, 9, 1), |log, hour| log.rows(POLL, hour * 3600, 900_000, 1))
    };
    assert_eq!(log(9).findings(), ["poll-full-scan:undetermined possible"]);
    let passing =
        Inputs::mysql().every_second(POLL, 0..100, 9, 1).rows(POLL, 100, 900_000, 1).every_second(POLL, 101..200, 9, 1);
    assert!(passing.findings().is_empty() && !passing.is_healthy());
}

#[test]
fn polls_that_crawl_are_not_hidden_by_more_quick_ones() {
    let log = |every: u32| {
        (0..300).fold(Inputs::postgres(), |log, second| {
            log.timed(POLL, second.into(), if second % every == 0 { 300.0 } else { 0.05 }).timed(
                READ,
                second.into(),
                0.03,
            )
        })
    };
    assert_eq!(log(3).findings().len(), 1);
    assert!(log(50).findings().is_empty() && !log(50).is_healthy());
}

#[test]
fn a_scan_of_a_tiny_table_is_the_best_plan() {
    assert!(Inputs::mysql().rows(COUNT, 0, 28, 1).every_second(POLL, 1..20, 28, 1).findings().is_empty());
}

#[test]
fn without_a_count_the_cause_is_undetermined() {
    assert_eq!(
        Inputs::mysql().every_second(POLL, 1..20, 20_000, 1).findings(),
        ["poll-full-scan:undetermined possible"]
    );
}

#[test]
fn a_cheap_count_just_after_the_fix_is_no_backlog() {
    let before = Inputs::mysql().rows(COUNT, 0, 20_000, 1).every_second(POLL, 1..24, 20_000, 1);
    let log = before.rows(COUNT, 25, 0, 1).every_second(POLL, 26..60, 9, 1);
    assert_eq!(log.findings(), ["poll-full-scan:missing-index likely"]);
    assert!(log.evidence().contains("stopped at 2025-03-04 00:00:23 UTC"));
}

#[test]
fn a_small_scheduler_in_the_same_tables_does_not_hide_a_large_one() {
    let small_poll = POLL.replace("main", "small");
    let small_count = COUNT.replace("main", "small");
    let log = Inputs::mysql().rows(COUNT, 0, 20_000, 1).every_second(POLL, 1..9, 20_000, 1);
    let log = log.rows(&small_count, 3, 20, 1).every_second(&small_poll, 1..200, 20, 1);
    assert_eq!(log.findings(), ["poll-full-scan:missing-index likely"]);
}

#[test]
fn on_postgres_the_fix_depends_on_the_client() {
    let slow = |poll| {
        (1..20).fold(Inputs::postgres().timed(COUNT, 0.0, 7.0), |log, second| {
            log.timed(poll, second.into(), 7.0).timed(READ, second.into(), 0.03)
        })
    };
    assert_eq!(slow(POLL).findings(), ["poll-full-scan:numeric-cast likely"]);
    assert_eq!(slow(DOTNET_POLL).findings(), ["poll-full-scan:missing-index likely"]);
    assert!(!slow(DOTNET_POLL).assess().findings[0].fixes[0].sql.contains("numeric"));
}

#[test]
fn polls_as_slow_as_everything_else_are_no_scan() {
    let log = (1..20)
        .fold(Inputs::postgres(), |log, second| log.timed(POLL, second.into(), 30.0).timed(READ, second.into(), 25.0));
    assert!(log.findings().is_empty());
    assert!(!log.is_healthy(), "outliers over a threshold are no evidence of health either");
}

#[test]
fn the_schema_settles_the_cause() {
    let log = || Inputs::mysql().every_second(POLL, 1..20, 20_000, 1);
    assert_eq!(log().with_triggers_keys("").findings(), ["poll-full-scan:missing-index confirmed"]);
    assert_eq!(
        log().with_triggers_keys(", KEY k (TRIGGER_STATE, NEXT_FIRE_TIME)").findings(),
        ["trigger-backlog:due likely"]
    );
}

#[test]
fn quartz_1_8_gets_an_index_without_sched_name() {
    let old = |sql: &str| sql.replace("SCHED_NAME = 'main' AND ", "");
    let assessment =
        Inputs::mysql().rows(&old(COUNT), 0, 20_000, 1).every_second(&old(POLL), 1..20, 20_000, 1).assess();
    assert!(assessment.findings[0].fixes[0].sql.contains("(TRIGGER_STATE, NEXT_FIRE_TIME)"));
    assert!(!assessment.findings[0].fixes[0].sql.contains("SCHED_NAME"));
}

#[test]
fn a_name_that_is_not_plain_never_reaches_sql() {
    let hostile = |sql: &str| sql.replace("QRTZ_TRIGGERS", "`x'; DROP TABLE t; -- QRTZ_TRIGGERS`");
    let log = Inputs::mysql().rows(&hostile(COUNT), 0, 20_000, 1).every_second(&hostile(POLL), 1..20, 20_000, 1);
    let assessment = log.assess();
    assert!(assessment.findings[0].fixes.is_empty() && assessment.findings[0].check_sql.is_empty());
    assert!(log.remedy().contains("by hand"));
}

#[test]
fn on_postgres_slow_polls_alone_may_be_a_backlog_on_a_fixed_table() {
    let log = (1..20).fold(Inputs::postgres(), |log, second| log.timed(POLL, second.into(), 17.0));
    assert_eq!(log.findings(), ["poll-full-scan:undetermined possible"]);
}

#[test]
fn a_newer_dump_makes_no_backlog_of_polls_that_found_nothing_due() {
    let log = Inputs::mysql().rows(COUNT, 0, 20_000, 1).every_second(POLL, 1..20, 20_000, 0);
    let log = log.with_triggers_keys(", KEY k (TRIGGER_STATE, NEXT_FIRE_TIME)");
    assert_eq!(log.findings(), ["poll-full-scan:missing-index likely"]);
}

#[test]
fn a_time_between_a_lookup_and_a_clear_scan_is_not_called_healthy() {
    let polls = |ms| {
        (1..20)
            .fold(Inputs::postgres(), |log, second| log.timed(POLL, second.into(), ms).timed(READ, second.into(), 0.02))
    };
    assert!(polls(0.05).is_healthy());
    assert!(polls(0.5).findings().is_empty() && !polls(0.5).is_healthy());
}

#[test]
fn polls_of_a_tenth_of_a_second_are_critical() {
    let log = |ms| (1..20).fold(Inputs::postgres(), |log, second| log.timed(POLL, second.into(), ms));
    assert_eq!([90.0, 110.0].map(|ms| log(ms).is_critical()), [false, true]);
}

#[test]
fn a_slow_minority_is_a_problem_of_unknown_cause_or_at_least_no_health() {
    let log = |interval_s: u32, slow_in_ten: u32| {
        (0..200).fold(Inputs::postgres(), |log, poll| {
            let at = f64::from(poll * interval_s);
            let ms = if poll % 10 < slow_in_ten { 80.0 } else { 0.05 };
            log.timed(POLL, at, ms).timed(READ, at, 0.03).timed(COUNT, at, 0.05)
        })
    };
    for interval_s in [1, 25] {
        assert_eq!(log(interval_s, 4).findings(), ["poll-full-scan:undetermined possible"]);
        assert!(log(interval_s, 0).is_healthy() && !log(interval_s, 1).is_healthy());
    }
}

#[test]
fn slow_bind_steps_and_rows_that_were_not_counted_defeat_health() {
    let bind = format!("2025-03-04 00:01:00.000 UTC [7] scheduler@jobs LOG:  duration: 300.000 ms  bind S_1: {POLL}\n");
    assert!(!Inputs::healthy_postgres().raw(&bind.repeat(5)).is_healthy());
    let uncounted = (0..9).fold(Inputs::mysql(), |log, poll| log.record(POLL, f64::from(poll * 6), 5000.0, (0, 1)));
    assert_eq!(uncounted.findings(), ["poll-full-scan:undetermined possible"]);
}

#[test]
fn fire_times_tell_the_client_and_a_limit_does_not() {
    let cause = |poll: &str, time: &str| {
        let poll = poll.replace("<= 9", &format!("<= {time}"));
        (1..20)
            .fold(Inputs::postgres().timed(COUNT, 0.0, 7.0), |log, second| log.timed(&poll, second.into(), 7.0))
            .findings()
    };
    assert_eq!(cause(POLL, "638766432000000000"), ["poll-full-scan:missing-index likely"]);
    assert_eq!(cause(&format!("{POLL} LIMIT 1"), "1741046400000"), ["poll-full-scan:numeric-cast likely"]);
}

#[test]
fn the_cast_and_a_backlog_are_both_reported() {
    let plan = |second| {
        format!(
            "2025-03-04 00:00:0{second}.000 UTC [7] scheduler@jobs LOG:  duration: 90.000 ms  plan:\n\tQuery Text: {POLL}\n\
         \tSeq Scan on qrtz_triggers  (cost=0..1 rows=1) (actual rows=5000 loops=1)\n\
         \t  Filter: ((next_fire_time)::numeric <= 9)\n\t  Rows Removed by Filter: 900000\n"
        )
    };
    let log = (0..5).fold(Inputs::postgres(), |log, second| log.raw(&plan(second)));
    assert_eq!(log.findings(), ["poll-full-scan:numeric-cast confirmed", "trigger-backlog:due confirmed"]);
}

#[test]
fn a_missing_index_is_confirmed_on_a_large_table_and_audited_on_a_small_one() {
    assert_eq!(found(unindexed(mysql())), ["poll-full-scan:missing-index confirmed"]);
    let small = Inputs::snapshot(&waiting(unindexed(mysql()), json!({"total": 999}))).assess();
    assert_eq!(small.verdict, Verdict::Healthy);
    assert!(small.findings[0].is_followed && !small.findings[0].fixes.is_empty());
    assert!(small.checklist.iter().any(|check| check.rule.id == "index-audit" && check.status == CheckStatus::Failed));
    let cheap = unindexed(mysql()).statement(POLL, json!({"rows_examined": 90}));
    assert_eq!(found(cheap), ["index-audit:missing confirmed"], "some other index serves the poll");
}

#[test]
fn only_java_needs_the_cast_on_postgres() {
    let columns = json!({"columns": "sched_name,trigger_state,next_fire_time"});
    let plain = || Script::healthy(Postgres).change(json!({"name": "poll"}), columns.clone());
    assert_eq!(found(plain()), ["poll-full-scan:numeric-cast confirmed"]);
    let ticks = |ms: i64| TICKS_AT_EPOCH + ms * 10_000;
    let dotnet = waiting(plain(), json!({"next_fire": ticks(END_MS + 900), "last_fire": ticks(START_MS)}));
    assert_eq!(
        verdict(dotnet.change(json!({"qrtz": "node"}), json!({"checked_in": ticks(START_MS)}))),
        Verdict::Healthy
    );
}

#[test]
fn a_poll_on_postgres_is_compared_by_its_pages_and_not_by_its_time() {
    let script = unindexed(Script::healthy(Postgres)).statement(POLL, json!({"pages": 3850, "time_us": 74_400}));
    let first = Inputs::snapshot(&script).assess().findings[0].figures[0];
    assert_eq!((first.measure.id(), first.value), ("pages_per_call", 385.0));
}

#[test]
fn an_index_that_the_poll_does_not_use_is_not_health() {
    let scanning = || mysql().statement(POLL, json!({"rows_examined": 200_000}));
    assert_eq!(found(scanning()), ["poll-full-scan:undetermined possible"]);
    assert_eq!(found(late(scanning(), 6000, 0, 20_000)), ["trigger-backlog:due confirmed"]);
}

#[test]
fn polls_that_fail_are_neither_cheap_nor_a_sign_of_life() {
    let failing =
        |script: Script| script.statement(POLL, json!({"rows_examined": 0, "rows_returned": 0, "errors": 10}));
    assert_eq!(
        found(failing(unindexed(mysql()))),
        ["poll-full-scan:missing-index confirmed", "statement-failure:error likely"]
    );
    let stalled = Inputs::snapshot(&failing(late(dead(mysql()), 9, 9, HOUR_MS)));
    assert_eq!(stalled.findings(), ["statement-failure:error likely"]);
    assert_eq!(stalled.assess().findings[0].effects[0].rule.id, "scheduler-stalled");
    let failed = |second| {
        format!(
            "# Time: 2025-03-04T00:00:{second}.000000Z\n# Query_time: 0.0001  Rows_sent: 0  Rows_examined: 0  Errno: 1176\n{POLL};\n"
        )
    };
    let scanning = Inputs::mysql().rows(COUNT, 0, 20_000, 1).every_second(POLL, 1..20, 20_000, 1);
    let then_failing = (20..59).fold(scanning, |log, second| log.raw(&failed(second)));
    assert_eq!(then_failing.summary(), "19 of 19 polls read 20,000 rows to return 1");
    assert!(!then_failing.evidence().contains("later polls were cheap"));
}
