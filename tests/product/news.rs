//! `--only-changes` and `--stale-after`: what is told, and when.

use jiff::Timestamp;

use crate::nights::{HEALTHY, WATCH, healthy_snapshot_at, night, polls_from};
use crate::run::{Desk, Run};

/// The status of the night's one problem if it was printed, or else `-`.
fn told(run: &Run) -> String {
    if run.stdout.is_empty() { "-".to_owned() } else { run.cells("changes.csv", &["status"]).join(",") }
}

fn story(nights: &[(i64, u64)]) -> String {
    let desk = Desk::new();
    nights.iter().map(|&(day, rows)| told(&desk.after_night(day, rows))).collect::<Vec<_>>().join(" ")
}

fn daily(rows: &[u64]) -> String {
    story(&(0..).zip(rows.iter().copied()).collect::<Vec<_>>())
}

#[test]
fn slow_growth_adds_up_to_news() {
    assert_eq!(daily(&[10_000, 12_500, 15_600, 19_500, 24_400, HEALTHY, HEALTHY]), "new - worse - worse fixed -");
    assert_eq!(daily(&[20_000, 8000, 20_000, 8000, 31_000]), "new - - - worse");
}

#[test]
fn a_problem_near_a_threshold_does_not_come_and_go() {
    assert_eq!(daily(&[1100, 900, 1100, 900, 1100]), "new - - - -");
    assert_eq!(story(&[(0, 1100), (1, 900), (6, 900), (7, 900)]), "new - - fixed");
    let on_and_off = [(0, 9000), (1, HEALTHY), (2, 9000), (3, HEALTHY), (4, 9000), (5, HEALTHY), (11, HEALTHY)];
    assert_eq!(story(&on_and_off), "new fixed new - - - fixed");
}

#[test]
fn a_late_log_neither_fixes_a_problem_nor_brings_one_back() {
    assert_eq!(
        story(&[(5, 9000), (1, HEALTHY), (2, 90_000), (6, HEALTHY), (3, 9000), (7, HEALTHY)]),
        "new - - fixed - -"
    );
}

#[test]
fn a_warning_that_turns_critical_is_news() {
    let desk = Desk::new();
    let severity = |run: Run| format!("{} {}", told(&run), run.rows("findings.csv")[0]["severity"]);
    let nights = [(0, 390_000), (1, 410_000), (2, 390_000), (3, 410_000)];
    assert_eq!(
        nights.map(|(day, rows)| severity(desk.after_night(day, rows))),
        ["new warning", "worse critical", "- warning", "- critical"]
    );
}

#[test]
fn a_baseline_is_enough_for_only_changes() {
    let desk = Desk::new();
    let stories = [(0, 10_000), (1, 12_500), (2, 15_600), (3, HEALTHY)].map(|(day, rows)| {
        told(&desk.write("slow.log", night(day, rows)).analyze(&[
            "slow.log",
            "--baseline",
            "qrtz-report",
            "--only-changes",
        ]))
    });
    assert_eq!(stories, ["new", "-", "worse", "fixed"]);
}

#[test]
fn a_muted_problem_is_news_once_the_mute_is_lifted() {
    let desk = Desk::new();
    desk.write("mute.toml", "[[mute]]\nrule = 'poll-full-scan'\nreason = 'known'");
    assert_eq!(told(&desk.write("logs/slow.log.0", night(0, 9000)).watch(&["--config", "mute.toml"])), "-");
    assert_eq!(desk.query("SELECT status, last_reported_us FROM problems"), ["muted|"]);
    assert_eq!(told(&desk.after_night(1, 9000)), "new");
}

#[test]
fn lost_input_is_always_told() {
    let desk = Desk::new();
    desk.write("logs/slow.log", night(0, HEALTHY)).write("logs/slow.log.1.gz", b"\x1f\x8b\x08\0\0");
    for run in [desk.watch(&[]), desk.watch(&[])] {
        assert!(run.code == 3 && run.stdout.contains("slow.log.1.gz"), "{}", run.stdout);
    }
}

fn hours_ago(hours: i64) -> String {
    polls_from(Timestamp::now().as_second() - hours * 3600, HEALTHY)
}

#[test]
fn a_server_that_goes_silent_or_vanishes_is_stale() {
    for memory in [["--history", "history.db"], ["--state", "state.json"], ["--baseline", "qrtz-report"]] {
        let desk = Desk::new();
        let stale_after = |age| {
            let run = desk.analyze(&[&["logs", "--stale-after", age], &memory[..]].concat());
            let stale = run.rows("findings.csv").into_iter().filter(|row| row["rule"] == "stale-input");
            stale.map(|row| row["server"].clone()).collect::<Vec<_>>().join(" ")
        };
        desk.write("logs/db1/slow.log", hours_ago(2)).write("logs/db2/slow.log", hours_ago(10));
        assert_eq!(["36h", "36h", "5h"].map(stale_after), ["", "", "db2"], "{memory:?}");
        std::fs::remove_dir_all(desk.path("logs/db2")).unwrap();
        assert_eq!(["36h", "5h", "5h"].map(stale_after), ["", "db2", "db2"], "{memory:?}");
        std::fs::remove_dir_all(desk.path("logs")).unwrap();
        assert_eq!(stale_after("1h"), "db1 db2", "{memory:?}");
    }
}

#[test]
fn silence_is_told_once_and_so_is_its_end() {
    let desk = Desk::new();
    let watch = || told(&desk.watch(&["--stale-after", "36h"]));
    desk.write("logs/slow.log.1", hours_ago(50));
    assert_eq!([watch(), watch()], ["new", "-"]);
    desk.write("logs/slow.log", hours_ago(20));
    assert_eq!([watch(), watch()], ["fixed", "-"]);
}

#[test]
fn a_clock_that_runs_ahead_hides_no_silence() {
    let desk = Desk::new();
    desk.write("logs/slow.log", hours_ago(-10_000)).watch(&[]);
    assert_eq!(desk.watch(&["--stale-after", "1ms"]).problems(), ["stale-input:"]);
}

#[test]
fn a_snapshot_counts_as_input_also_where_it_is_the_only_one() {
    let desk = Desk::new();
    let taken_s = Timestamp::now().as_second() - 7200;
    desk.write("logs/quiet/slow.log", "").write("logs/old/slow.log", hours_ago(100));
    for (later_s, server) in (0..).zip(["bare", "quiet", "old"]) {
        desk.write(&format!("logs/{server}/tonight.snapshot"), healthy_snapshot_at(taken_s + later_s));
    }
    assert_eq!(desk.watch(&["--stale-after", "36h", "--metrics", "qrtz.prom"]).stdout, "");
    assert_eq!(desk.query("SELECT server FROM servers WHERE last_record_us > 0"), ["bare", "old", "quiet"]);
    let metrics = std::fs::read_to_string(desk.path("qrtz.prom")).unwrap();
    assert!(metrics.contains(&format!("last_record_timestamp_seconds{{server=\"bare\"}} {}", taken_s / 100_000)));
    std::fs::remove_dir_all(desk.path("logs/bare")).unwrap();
    assert!(desk.watch(&["--stale-after", "1h"]).news().contains(&"stale-input (bare) is new"));
}

#[test]
fn a_history_keeps_a_notice_that_nobody_read_even_if_its_log_is_gone() {
    let desk = Desk::new();
    desk.write("logs/db1/slow.log", night(0, 9000));
    assert_eq!([(); 2].map(|()| desk.analyze_into_closed_pipe(&WATCH)), [Some(2); 2]);
    let run = desk.write("logs/db1/slow.log", night(1, HEALTHY)).watch(&[]);
    assert_eq!(
        run.news(),
        ["poll-full-scan (db1 jobs TRIGGERS) is new", "poll-full-scan (db1 jobs TRIGGERS) is fixed"]
    );
    assert_eq!(desk.analyze_into_closed_pipe(&WATCH), Some(0), "there is nothing to deliver");
    assert_eq!(desk.watch(&[]).stdout, "");
}

#[test]
fn without_a_history_a_notice_that_nobody_read_does_not_count() {
    for flags in [&["--baseline", "qrtz-report", "--only-changes"][..], &["--state", "state.json", "--quiet"]] {
        let desk = Desk::new();
        let arguments = [&["slow.log"], flags].concat();
        assert_eq!(desk.write("slow.log", night(0, 9000)).analyze_into_closed_pipe(&arguments), Some(2));
        assert!(desk.analyze(&arguments).stdout.contains("poll-full-scan"), "{flags:?}");
        assert_eq!(desk.analyze_into_closed_pipe(&["slow.log"]), Some(0), "as after `| head`");
    }
}
