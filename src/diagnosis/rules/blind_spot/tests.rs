use serde_json::json;

use crate::diagnosis::testing::*;

fn spots(log: Inputs) -> Vec<&'static str> {
    log.assess()
        .findings
        .iter()
        .filter(|finding| finding.rule.id == "blind-spot")
        .map(|finding| finding.cause_id())
        .collect()
}

#[test]
fn says_what_each_log_cannot_show() {
    assert_eq!(spots(Inputs::mysql().timed("SELECT 1", 0.0, 2000.0)), ["no-quartz-statements"]);
    assert_eq!(
        spots(Inputs::mysql().on_version("5.7.44-log").timed(UPDATE, 0.0, 2000.0)),
        ["few-polls", "lock-waits-unlogged", "slow-statements"]
    );
    assert_eq!(
        spots((0..9).fold(Inputs::postgres(), |log, second| log.timed(POLL, second.into(), 0.05))),
        ["no-plans"]
    );
    assert!(
        spots(Inputs::mysql().timed("throttle: 12 'index not used' warning(s) suppressed.", 0.0, 1.0))
            .contains(&"sampled")
    );
}

fn updates(version: &str, calls: u32, ms: f64) -> Inputs {
    (0..calls).fold(Inputs::mysql().on_version(version), |log, second| log.timed(UPDATE, second.into(), ms))
}

#[test]
fn old_mariadb_leaves_waits_out_too_and_one_quick_statement_proves_nothing() {
    for log in [updates("10.5.22-MariaDB", 5, 20.0), updates("5.7.44-log", 1, 0.1)] {
        assert_eq!(spots(log), ["few-polls", "lock-waits-unlogged"]);
    }
}

#[test]
fn says_when_there_are_more_incidents_than_it_keeps() {
    let waits =
        |bursts| (0..bursts).fold(Inputs::mysql(), |log, burst: u32| log.timed(LOCK, f64::from(burst) * 400.0, 900.0));
    assert_eq!([2000, 2001].map(|bursts| spots(waits(bursts)).contains(&"limit-reached")), [false, true]);
}

#[test]
fn a_newer_server_or_no_threshold_logs_its_waits() {
    for (version, shortest_ms) in
        [("8.0.28", 200.0), ("10.11.6-MariaDB", 200.0), ("8.0.11-TiDB-v7.5.0", 200.0), ("5.7.44-log", 0.1)]
    {
        assert_eq!(
            spots(updates(version, 5, shortest_ms)),
            ["few-polls", "slow-statements"][..1 + usize::from(shortest_ms > 1.0)],
            "{version}"
        );
    }
}

#[test]
fn cheap_polls_are_not_health_while_commits_crawl() {
    let is_healthy = |slow: u32, ms: f64| {
        let commit = |log: Inputs, at: u32| log.timed("COMMIT", (60 + at).into(), if at < slow { ms } else { 1.0 });
        (0..1000).fold(Inputs::healthy_postgres(), commit).is_healthy()
    };
    assert!(is_healthy(0, 0.0) && is_healthy(9, 200.0) && is_healthy(4, 900.0));
    assert!(!is_healthy(10, 200.0) && !is_healthy(5, 900.0) && !is_healthy(1, 60_000.0));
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

#[test]
fn tables_that_a_snapshot_left_out_are_named_and_defeat_health() {
    let table = json!({"qrtz": "table", "schema": "zeta", "name": "qrtz_triggers", "has_sched_name": 1, "is_granted": 1, "is_safe": 1});
    let script = Script::firing(MySql).change(json!({"qrtz": "snapshot"}), json!({"max_sets": 1})).in_set(table);
    let inputs = Inputs::snapshot(&script);
    assert!(!inputs.is_healthy());
    let assessment = inputs.assess();
    let finding = assessment.findings.iter().find(|finding| finding.cause_id() == "too-many-sets").unwrap();
    assert!(finding.summary.fact.text(&Default::default()).contains("1 set of Quartz's tables, from zeta.qrtz_"));
}

#[test]
fn one_query_asks_for_the_full_script_and_for_no_grant() {
    let blind = json!({"sees_sessions": 0, "keeps_statements": 0, "sees_statements": 0});
    let script = Script::firing(Postgres).change(json!({"qrtz": "server"}), blind);
    let causes = |script: &Script| -> Vec<&str> {
        Inputs::snapshot(script).assess().findings.iter().map(|finding| finding.cause_id()).collect()
    };
    assert_eq!(causes(&script), ["privileges", "no-statistics"]);
    assert_eq!(causes(&script.change(json!({"qrtz": "snapshot"}), json!({"is_one_query": 1}))), ["one-query"]);
}
