//! A problem stays the same problem, and is told once, whichever sources come on each night.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::subsequence;

use crate::invariants::seeded;
use crate::nights::{HEALTHY, lock_waits_from, moved_snapshot, night, night_s, other_work_at};
use crate::run::{Desk, Run};
use crate::shop::Source::{self, ApplicationLog, Dump, SlowLog, Snapshot};
use crate::shop::{SOURCES, configuration, healthy_snapshot, text_of};

const LEAK: &str = "pool-pressure";
const STALL: &str = "scheduler-stalled";
const BROKEN_GZIP: &[u8] = b"\x1f\x8b\x08\0\0";

/// Replaces the shop's files with those of `sources` on that day. A slow log that does not come is empty.
fn send(desk: &Desk, day: i64, sources: &[Source]) {
    for source in SOURCES {
        _ = std::fs::remove_file(desk.path(&format!("logs/{}", source.file_name())));
    }
    desk.write("logs/slow.log", "");
    for source in sources {
        desk.write(&format!("logs/{}", source.file_name()), source.text(night_s(day)));
    }
}

fn after(desk: &Desk, day: i64, sources: &[Source]) -> Run {
    send(desk, day, sources);
    let run = desk.watch(&["--metrics", "qrtz.prom"]);
    assert_eq!(run.code, 0, "{}", run.stderr);
    run
}

/// `status rule` of each change.
fn changes(run: &Run) -> Vec<String> {
    run.cells("changes.csv", &["status", "rule"]).iter().map(|change| change.replace('|', " ")).collect()
}

/// `status rule` of each line of the notice.
fn told(run: &Run) -> Vec<String> {
    let status_and_rule =
        |line: &&str| format!("{} {}", line.rsplit(' ').next().unwrap(), line.split(' ').next().unwrap());
    run.news().iter().map(status_and_rule).collect()
}

fn open_problems(desk: &Desk) -> Vec<String> {
    let metrics = std::fs::read_to_string(desk.path("qrtz.prom")).unwrap();
    let counts = metrics.lines().filter_map(|line| line.strip_prefix("qrtz_digest_rule_problems{"));
    counts.map(|line| line.split("rule=\"").nth(1).unwrap().replace("\"}", "")).collect()
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn an_incident_is_told_once_whichever_sources_come(
        nights in prop::collection::vec(subsequence(SOURCES.to_vec(), 1..=SOURCES.len()), 6),
    ) {
        let desk = Desk::new();
        let mut seen = BTreeSet::new();
        for (day, sources) in (0..).zip(&nights) {
            let run = after(&desk, day, sources);
            let shows_leak = sources.contains(&ApplicationLog) || sources.contains(&Dump);
            let shown = [shows_leak.then_some(LEAK), sources.contains(&Snapshot).then_some(STALL)];
            let shown: BTreeSet<&str> = shown.into_iter().flatten().collect();
            let new = told(&run).iter().filter(|line| line.starts_with("new")).count();
            // A night is news only if it shows nothing that an earlier one has.
            prop_assert_eq!(new, usize::from(!shown.is_empty() && shown.is_disjoint(&seen)), "day {}: {}", day, run.stdout);
            for change in changes(&run) {
                let (status, rule) = change.split_once(' ').unwrap();
                prop_assert!(status != "fixed" && !(status == "not-seen" && shown.contains(rule)), "day {}: {}", day, change);
            }
            seen.extend(shown);
            prop_assert!(open_problems(&desk).iter().all(|count| count.ends_with(" 1")));
        }
    }
}

#[test]
fn a_stall_stays_one_problem_while_its_cause_comes_to_light_and_goes() {
    let desk = Desk::new();
    assert_eq!(told(&after(&desk, 0, &[Snapshot])), ["new scheduler-stalled"]);
    let explained = after(&desk, 1, &[Snapshot, ApplicationLog]);
    assert_eq!(changes(&explained), ["unchanged pool-pressure", "unchanged scheduler-stalled"]);
    assert_eq!(explained.stdout, "");
    for day in 2..7 {
        assert_eq!(changes(&after(&desk, day, &[Snapshot])), ["unchanged scheduler-stalled"]);
    }
    assert_eq!(changes(&after(&desk, 7, &[ApplicationLog])), ["unchanged pool-pressure"]);
    assert_eq!(open_problems(&desk), ["scheduler-stalled 1"]);
    send(&desk, 8, &[]);
    assert_eq!(
        told(&desk.write("logs/db.snapshot", healthy_snapshot(night_s(8))).watch(&[])),
        ["fixed scheduler-stalled"]
    );
    assert_eq!(told(&after(&desk, 9, &[ApplicationLog])), ["new pool-pressure"]);
}

#[test]
fn a_stall_that_was_told_as_fixed_is_told_again_beside_an_open_problem() {
    let desk = Desk::new();
    after(&desk, 0, &[Snapshot]);
    send(&desk, 1, &[]);
    let healthy = desk.write("logs/db.snapshot", healthy_snapshot(night_s(1))).watch(&[]);
    assert_eq!(told(&healthy), ["fixed scheduler-stalled"]);
    assert_eq!(told(&after(&desk, 2, &[ApplicationLog])), ["new pool-pressure"]);
    assert_eq!(told(&after(&desk, 2, &[Snapshot])), ["new scheduler-stalled"]);
}

#[test]
fn a_log_that_arrives_a_night_late_explains_the_stall_of_its_time() {
    for (first, late) in [(Snapshot, ApplicationLog), (ApplicationLog, Snapshot)] {
        let desk = Desk::new();
        assert_eq!(told(&after(&desk, 0, &[first])).len(), 1);
        let run = after(&desk, 0, &[late]);
        assert!(changes(&run).len() == 1 && !run.stdout.contains("is new"), "{:?}", changes(&run));
    }
}

#[test]
fn an_incident_outlives_the_memory_of_its_first_sign() {
    let desk = Desk::new();
    after(&desk, 0, &[Snapshot, ApplicationLog]);
    for day in [20, 40, 41] {
        assert_eq!(after(&desk, day, &[Snapshot]).stdout, "");
    }
    assert_eq!(open_problems(&desk), ["scheduler-stalled 1"]);
}

#[test]
fn a_muted_cause_does_not_silence_its_effect() {
    let desk = Desk::new();
    after(&desk, 0, &[Snapshot, ApplicationLog]);
    send(&desk, 1, &[Snapshot, ApplicationLog]);
    desk.write("mute.toml", "[[mute]]\nrule = 'pool-pressure'\nreason = 'known'");
    assert_eq!(told(&desk.watch(&["--config", "mute.toml"])), ["new scheduler-stalled"]);
}

#[test]
fn a_plain_baseline_matches_across_sources_too() {
    let desk = Desk::new();
    let compared = |day, sources: &[Source]| {
        send(&desk, day, sources);
        changes(&desk.analyze(&["logs", "--baseline", "qrtz-report"]))
    };
    assert_eq!(compared(0, &SOURCES), ["new pool-pressure"]);
    assert_eq!(compared(1, &[Snapshot]), ["unchanged scheduler-stalled"]);
    assert_eq!(compared(2, &[ApplicationLog]), ["unchanged pool-pressure"]);
    assert_eq!(compared(3, &[SlowLog]), ["not-seen pool-pressure"]);
}

#[test]
fn a_leak_keeps_its_identity_when_the_first_file_of_its_server_comes() {
    let desk = Desk::new();
    desk.write("logs/app.log", ApplicationLog.text(night_s(0))).watch(&[]);
    let run = after(&desk, 1, &SOURCES);
    assert!(changes(&run).len() == 1 && !run.stdout.contains("is new"), "{:?}", changes(&run));
}

#[test]
fn a_snapshot_that_joins_an_applications_log_shows_the_effect_of_its_leak() {
    let desk = Desk::new();
    desk.write("logs/app.log", ApplicationLog.text(night_s(0))).watch(&[]);
    let run = desk.write("logs/db.snapshot", Snapshot.text(night_s(0))).watch(&[]);
    assert!(changes(&run).len() == 1 && !run.stdout.contains("is new"), "{:?}", changes(&run));
    assert_eq!(desk.query("SELECT DISTINCT status FROM problems"), ["open"]);
}

#[test]
fn a_milder_finding_of_a_known_incident_is_no_improvement() {
    let desk = Desk::new();
    after(&desk, 0, &[Snapshot, Dump]);
    assert_eq!(changes(&after(&desk, 1, &[Dump])), ["unchanged pool-pressure"]);
}

#[test]
fn a_problem_remembers_its_database_and_scheduler_through_a_night_that_names_neither() {
    for (known, other) in [("\"jobs\"", "\"staff\""), ("\"main\"", "\"batch\"")] {
        let desk = Desk::new();
        after(&desk, 0, &[Snapshot, ApplicationLog]);
        after(&desk, 1, &[ApplicationLog]);
        send(&desk, 2, &[]);
        let run = desk.write("logs/db.snapshot", Snapshot.text(night_s(2)).replace(known, other)).watch(&[]);
        assert_eq!(told(&run), ["new scheduler-stalled"], "{other}");
    }
}

#[test]
fn hung_jobs_of_another_class_are_another_problem() {
    let text = text_of("tests/fixtures/incidents/mysql-hung-workers.snapshot.gz");
    let desk = Desk::new();
    let first = desk.write("logs/db.snapshot", moved_snapshot(&text, night_s(0))).watch(&[]);
    let class = first.rows("findings.csv")[0]["job_class"].clone();
    let of_other_class = moved_snapshot(&text.replace(&class, "shop.OtherJob"), night_s(1));
    assert_eq!(told(&desk.write("logs/db.snapshot", of_other_class).watch(&[])), ["new scheduler-stalled"]);
}

#[test]
fn a_log_that_names_the_database_with_the_table_shows_the_same_problem_as_a_snapshot() {
    let snapshot = crate::snapshot_input::fixture("mysql-no-index.snapshot");
    let desk = Desk::new();
    let first = desk.write("logs/db.snapshot", moved_snapshot(&snapshot, night_s(0))).watch(&[]);
    let finding = &first.rows("findings.csv")[0];
    std::fs::remove_file(desk.path("logs/db.snapshot")).unwrap();
    let log = night(1, 20_000).replace("QRTZ_", &format!("{}.QRTZ_", finding["database"]));
    let run = desk.write("logs/slow.log", log.replace("'main'", "'clusterScheduler'")).watch(&[]);
    assert_eq!(changes(&run), ["unchanged poll-full-scan"]);
}

#[test]
fn each_mistake_in_a_configuration_is_a_problem_of_its_own() {
    let desk = Desk::new();
    desk.write("logs/slow.log", other_work_at(night_s(0)));
    desk.write("logs/application.properties", configuration(true)).watch(&[]);
    let other = configuration(false) + "spring.datasource.url=jdbc:postgresql://db/jobs\n";
    let mut news = told(&desk.write("logs/application.properties", other).watch(&[]));
    news.sort();
    assert_eq!(news, ["fixed config-audit:schema-reset", "new config-audit:wrong-delegate"]);
}

#[test]
fn a_configuration_that_stays_away_for_days_is_no_news_when_it_returns() {
    let desk = Desk::new();
    let tonight = |day| desk.write("logs/db.snapshot", healthy_snapshot(night_s(day))).watch(&[]);
    desk.write("logs/application.properties", configuration(true));
    assert_eq!(told(&tonight(0)), ["new config-audit:schema-reset"]);
    std::fs::remove_file(desk.path("logs/application.properties")).unwrap();
    assert!((1..6).all(|day| tonight(day).stdout.is_empty()));
    desk.write("logs/application.properties", configuration(true));
    assert_eq!(tonight(6).stdout, "");
}

#[test]
fn nothing_is_fixed_on_a_server_whose_input_was_lost() {
    for lost in ["slow.log.1.gz", "app.log.1.gz", "conf/application-prod.yml.gz", "earlier.snapshot.gz"] {
        let desk = Desk::new();
        send(&desk, 0, &[Snapshot]);
        desk.write("logs/application.properties", configuration(true)).watch(&[]);
        desk.write("logs/application.properties", configuration(false));
        desk.write("logs/db.snapshot", healthy_snapshot(night_s(1))).write(&format!("logs/{lost}"), BROKEN_GZIP);
        let run = desk.watch(&[]);
        assert_eq!(run.code, 3, "{lost}");
        assert_eq!(changes(&run), ["not-seen scheduler-stalled", "not-seen config-audit"], "{lost}");
        std::fs::remove_file(desk.path(&format!("logs/{lost}"))).unwrap();
        let run = desk.write("logs/db.snapshot", healthy_snapshot(night_s(2))).watch(&[]);
        assert_eq!(told(&run), ["fixed scheduler-stalled", "fixed config-audit:schema-reset"], "{lost}");
    }
}

#[test]
fn a_loss_on_one_server_delays_no_fix_on_another() {
    let desk = Desk::new();
    let tonight = |day, rows| {
        desk.write("logs/db1/slow.log", night(day, rows)).write("logs/db2/slow.log", night(day, rows + 1)).watch(&[])
    };
    tonight(0, 9000);
    desk.write("logs/db2/app.log.gz", BROKEN_GZIP);
    assert_eq!(tonight(1, HEALTHY).news(), ["poll-full-scan (db1 jobs TRIGGERS) is fixed"]);
}

#[test]
fn nights_with_lost_input_do_not_count_as_nights_without_the_problem() {
    let desk = Desk::new();
    desk.write("logs/slow.log", lock_waits_from(night_s(0), 5)).watch(&[]);
    desk.write("logs/slow.log.1.gz", BROKEN_GZIP);
    for day in 1..5 {
        desk.write("logs/slow.log", other_work_at(night_s(day))).watch(&[]);
    }
    assert_eq!(desk.write("logs/slow.log", lock_waits_from(night_s(5), 5)).watch(&[]).news(), [""; 0]);
}
