//! Each rule on made-up snapshots, with the near misses.

use serde_json::{Value, json};

use crate::diagnosis::Verdict;
use crate::diagnosis::testing::{LOCK, Log, POLL};
use crate::engine::Engine::{MySql, Postgres};
use crate::sources::snapshot::TICKS_AT_EPOCH;
use crate::sources::snapshot::testing::{END_MS, START_MS, Script};

const HOUR_MS: i64 = 3_600_000;

fn mysql() -> Script {
    Script::healthy(MySql)
}

fn found(script: Script) -> Vec<String> {
    Log::snapshot(&script).findings()
}

fn verdict(script: Script) -> Verdict {
    Log::snapshot(&script).assess().verdict
}

fn waiting(script: Script, fields: Value) -> Script {
    script.change(json!({"state": "WAITING", "scheduler": "main"}), fields)
}

/// `due` triggers have been waiting for `late_ms` at the end, and `misfired` of them do not ignore misfires.
fn late(script: Script, due: u64, misfired: u64, late_ms: i64) -> Script {
    let overdue = if late_ms > 70_000 { due } else { 0 };
    waiting(script, json!({"due": due, "overdue": overdue, "misfired": misfired, "next_fire": END_MS - late_ms}))
}

/// Nothing has fired for an hour.
fn idle(script: Script) -> Script {
    waiting(script, json!({"last_fire": START_MS - HOUR_MS}))
}

fn dead(script: Script) -> Script {
    idle(script).change(json!({"qrtz": "node"}), json!({"checked_in": START_MS - HOUR_MS}))
}

fn unindexed(script: Script) -> Script {
    script.without(json!({"qrtz": "index", "name": "poll"}))
}

fn usage(live: u64, dead: u64, vacuumed_ms_ago: i64) -> Value {
    json!({"qrtz": "usage", "table": "qrtz_triggers", "rows_read": 0, "live_rows": live, "dead_rows": dead, "pages": 400,
        "vacuumed_ms_ago": vacuumed_ms_ago, "skips_autovacuum": 0})
}

#[test]
fn a_missing_index_is_confirmed_on_a_large_table_and_audited_on_a_small_one() {
    assert_eq!(found(unindexed(mysql())), ["poll-full-scan:missing-index confirmed"]);
    assert_eq!(found(waiting(unindexed(mysql()), json!({"total": 999}))), ["index-audit:missing confirmed"]);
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
    let first = Log::snapshot(&script).assess().findings[0].figures[0];
    assert_eq!((first.measure, first.value), ("pages_per_call", 385.0));
}

#[test]
fn an_index_that_the_poll_does_not_use_is_not_health() {
    let scanning = || mysql().statement(POLL, json!({"rows_examined": 200_000}));
    assert_eq!(found(scanning()), ["poll-full-scan:undetermined possible"]);
    assert_eq!(found(late(scanning(), 6000, 0, 20_000)), ["trigger-backlog:due confirmed"]);
}

#[test]
fn triggers_that_ignore_misfires_are_a_backlog_however_late() {
    assert_eq!(found(late(mysql(), 6000, 0, HOUR_MS)), ["trigger-backlog:due confirmed"]);
    assert_eq!(found(late(mysql(), 6000, 6000, HOUR_MS)), ["trigger-backlog:misfired confirmed"]);
    assert_eq!(verdict(late(mysql(), 5, 0, 30_000)), Verdict::CannotTell);
    assert_eq!(verdict(late(mysql(), 5, 0, 500)), Verdict::Healthy);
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
    assert_eq!(verdict(skewed), Verdict::Healthy);
}

#[test]
fn nodes_whose_clocks_disagree_are_not_healthy() {
    let with_peer = |ahead_ms: i64| {
        let peer = json!({"qrtz": "node", "name": "b", "checked_in": END_MS + ahead_ms, "interval_ms": 7500});
        verdict(mysql().in_both_readings(peer))
    };
    assert_eq!([-5000, 3000, 600_000].map(with_peer), [Verdict::Healthy, Verdict::Healthy, Verdict::CannotTell]);
}

#[test]
fn lock_waits_that_only_the_statistics_show_are_not_health() {
    let locking = |time_us: u64| verdict(mysql().statement(LOCK, json!({"time_us": time_us, "rows_examined": 10})));
    assert_eq!([10_000, 30_000_000].map(locking), [Verdict::Healthy, Verdict::CannotTell]);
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
fn a_job_that_blocks_its_trigger_for_hours_is_worth_a_look() {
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
    assert!(running(HOUR_MS / 2).is_empty());
}

#[test]
fn sql_that_changes_triggers_is_commented_out_and_takes_no_odd_name() {
    let fixes = |scheduler: &str| {
        let failed = json!({"qrtz": "triggers", "scheduler": scheduler, "state": "ERROR", "total": 1, "due": 0, "overdue": 0, "misfired": 0});
        Log::snapshot(&mysql().in_both_readings(failed)).assess().findings.remove(0).fixes
    };
    let sql = fixes("main").remove(0).sql;
    assert!(sql.contains("UPDATE") && sql.lines().skip(1).all(|line| line.starts_with("-- ")), "{sql}");
    assert!(fixes("x'\nOR 1").is_empty());
}

#[test]
fn dead_rows_between_two_vacuums_are_no_bloat() {
    let with = |usage| Script::healthy(Postgres).in_both_readings(usage);
    let holder = json!({"qrtz": "horizon", "kind": "session", "id": "77", "user": "bi", "transactions_ago": 9, "open_ms": HOUR_MS});
    assert_eq!(
        found(with(usage(20_000, 90_000, 30_000)).with(holder.clone())),
        ["table-bloat:vacuum-held-back confirmed"]
    );
    assert_eq!(found(with(usage(20_000, 90_000, HOUR_MS))), ["table-bloat:not-vacuumed likely"]);
    assert_eq!(verdict(with(usage(20_000, 15_000, 30_000))), Verdict::Healthy);
    assert_eq!(verdict(with(usage(900_000, 90_000, HOUR_MS)).with(holder)), Verdict::Healthy);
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

#[test]
fn a_pool_is_judged_by_the_connections_in_use() {
    let busy = |samples: i64| {
        let emptied = mysql().without(json!({"qrtz": "session"}));
        (1..=8).fold(emptied, |script, id| {
            script.session(0..samples, json!({"id": id, "is_running": 0, "table": "QRTZ_LOCKS"}))
        })
    };
    assert_eq!(Log::snapshot(&busy(10)).with_pool_size(10).findings(), ["pool-pressure confirmed"]);
    assert!(
        Log::snapshot(&busy(10)).with_pool_size(20).is_healthy()
            && Log::snapshot(&busy(3)).with_pool_size(10).is_healthy()
    );
    assert_eq!(found(busy(40)), ["pool-pressure possible"]);
    assert_eq!(found(mysql().session(0..40, json!({"connections": 85, "user": "web"}))), ["pool-pressure confirmed"]);
}

#[test]
fn statement_statistics_show_scans_and_errors() {
    let by_group = |rows: u64| {
        mysql().statement("SELECT * FROM QRTZ_TRIGGERS WHERE JOB_GROUP = ?", json!({"rows_examined": rows}))
    };
    assert_eq!(found(by_group(200_000)), ["job-group-scan confirmed"]);
    assert_eq!(verdict(by_group(100)), Verdict::Healthy);
    let by_data = mysql().statement("SELECT * FROM QRTZ_TRIGGERS WHERE JOB_DATA LIKE ?", json!({"rows_examined": 10}));
    assert_eq!(found(by_data), ["job-data-filter confirmed"]);
    let failing = |errors: u64| mysql().statement(POLL, json!({"rows_examined": 10, "errors": errors}));
    assert_eq!(found(failing(9)), ["statement-failure:error likely"]);
    assert_eq!(verdict(failing(1)), Verdict::CannotTell);
}

#[test]
fn what_a_snapshot_did_not_see_is_never_health() {
    assert_eq!([MySql, Postgres].map(|engine| verdict(Script::healthy(engine))), [Verdict::Healthy; 2]);
    for (script, what) in [
        (mysql().change(json!({"qrtz": "server"}), json!({"sees_sessions": 0})), "sessions"),
        (mysql().change(json!({"name": "qrtz_fired_triggers"}), json!({"is_granted": 0})), "firings"),
        (
            mysql().change(json!({"name": "qrtz_triggers"}), json!({"is_safe": 0})).without(json!({"qrtz": "counted"})),
            "triggers",
        ),
        (mysql().without(json!({"qrtz": "table"})), "tables"),
        (mysql().without(json!({"qrtz": "triggers"})).without(json!({"qrtz": "node"})), "a scheduler"),
        (mysql().without(json!({"part": "orphans"})), "a part"),
        (mysql().session(0..9, json!({"id": 1, "table": "QRTZ_TRIGGERS", "state_ms": 9000})), "the end of a statement"),
    ] {
        assert_eq!(verdict(script), Verdict::CannotTell, "{what}");
    }
}
