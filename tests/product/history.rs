//! `--history`: each record counts once, whatever happens to a run.

use std::process::Stdio;
use std::time::Instant;

use crate::manual::fenced;
use crate::nights::{DAY_S, HEALTHY, WATCH, healthy_snapshot_at, moved_snapshot, night, night_s, polls_from};
use crate::run::{Desk, in_project};

const WITH_ALL_FILES: [&str; 4] = ["--state", "state.json", "--metrics", "qrtz.prom"];

fn content(desk: &Desk) -> Vec<String> {
    ["days", "snapshots", "problems", "servers"]
        .iter()
        .flat_map(|table| desk.query(&format!("SELECT * FROM {table}")))
        .collect()
}

#[test]
fn late_logs_and_repeated_runs_give_the_days_of_one_run() {
    let nightly = Desk::new();
    let at_once = Desk::new();
    for (day, rows) in [(2, 30_000), (0, 10_000), (3, HEALTHY), (1, 20_000)] {
        nightly.after_night(day, rows);
        assert_eq!(nightly.watch(&[]).statements(), 0);
        at_once.write(&format!("logs/slow.log.{day}"), night(day, rows));
    }
    let run = at_once.watch(&["--threads", "3"]);
    assert_eq!(
        run.trend("poll_rows_per_call"),
        ["2025-03-01|10000", "2025-03-02|20000", "2025-03-03|30000", "2025-03-04|9"]
    );
    assert_eq!(run.trend("poll_ms_per_call")[..2], ["2025-03-01|2.5", "2025-03-02|5"]);
    assert_eq!(run.trend("slow_time_s")[0], "2025-03-01|0.204");
    assert_eq!(run.trend("peak_connections")[0], "2025-03-01|0.0025");
    assert_eq!(nightly.watch(&[]).files["trend.csv"], run.files["trend.csv"]);
    assert!(!String::from_utf8_lossy(&std::fs::read(nightly.path("history.db")).unwrap()).contains("secret"));
}

#[test]
fn a_day_is_that_of_the_zone_and_adds_up_over_runs() {
    let desk = Desk::new();
    let zone = ["--timezone", "Asia/Kolkata"];
    // Midnight there is at 18:30 UTC.
    let midnight_s = 20_148 * DAY_S + 18 * 3600 + 1800;
    desk.write("logs/slow.log.1", polls_from(midnight_s - 250, 1000)).watch(&zone);
    let run = desk.write("logs/slow.log", polls_from(midnight_s + 7200, 8000)).watch(&zone);
    assert_eq!(run.trend("polls"), ["2025-03-01|10", "2025-03-02|70"]);
    assert_eq!(run.trend("poll_rows_per_call"), ["2025-03-01|1000", "2025-03-02|5000"]);
}

#[test]
fn a_new_history_takes_over_from_the_state_and_then_decides() {
    let desk = Desk::new();
    let old_flags = ["--state", "state.json", "--baseline", "qrtz-report"];
    desk.write("logs/slow.log.0", night(0, 50_000)).analyze(&[&["logs"], &old_flags[..]].concat());
    let run = desk.write("logs/slow.log.1", night(1, 50_000)).watch(&old_flags);
    assert_eq!((run.trend("polls"), run.stdout.as_str()), (vec!["2025-03-02|40".to_owned()], ""));
    std::fs::remove_file(desk.path("state.json")).unwrap();
    assert_eq!(desk.watch(&old_flags).trend("polls"), ["2025-03-02|40"]);
    let without_history = desk.analyze(&["logs", "--state", "state.json"]);
    assert!(without_history.statements() == 0 && !without_history.files.contains_key("trend.csv"));
}

/// One night has been read, and a worse one waits.
fn before_the_second_night() -> Desk {
    let desk = Desk::new();
    desk.write("logs/slow.log.0", night(0, 50_000)).watch(&WITH_ALL_FILES);
    desk.write("logs/slow.log.1", night(1, 200_000));
    desk
}

/// Repeats a run that was cut short, and demands what one clean run leaves.
fn assert_recovers(desk: &Desk, printed: &[u8], clean: &Desk, how: &str) {
    let next = desk.watch(&WITH_ALL_FILES);
    assert_eq!(next.code, 0, "{how}: {}", next.stderr);
    assert_eq!(content(desk), content(clean), "{how}");
    assert_eq!(next.trend("polls"), ["2025-03-01|40", "2025-03-02|40"], "{how}");
    assert!((String::from_utf8_lossy(printed) + next.stdout.as_str()).contains("1 worse"), "{how}: the news was lost");
    assert_eq!(desk.analyze(&["logs", "--state", "state.json"]).statements(), 0, "{how}: the state lags");
}

#[test]
fn runs_that_are_killed_and_repeated_leave_the_history_of_one_clean_run() {
    const KILLS: u32 = 25;
    let clean = before_the_second_night();
    let started = Instant::now();
    clean.watch(&WITH_ALL_FILES);
    let length = started.elapsed();
    let mut cut_short = 0;
    for kill in 0..KILLS {
        let desk = before_the_second_night();
        let arguments = [&["analyze"], &WATCH[..], &WITH_ALL_FILES].concat();
        let mut child = desk.command(arguments).stdout(Stdio::piped()).spawn().unwrap();
        std::thread::sleep(length * kill / KILLS);
        child.kill().unwrap();
        let output = child.wait_with_output().unwrap();
        cut_short += u32::from(!output.status.success());
        assert_recovers(&desk, &output.stdout, &clean, &format!("kill {kill}"));
    }
    assert!(cut_short > 0);
}

#[test]
#[ignore = "needs strace"]
fn a_kill_or_a_full_disk_at_any_write_leaves_the_history_of_one_clean_run() {
    let clean = before_the_second_night();
    clean.watch(&WITH_ALL_FILES);
    // Returns how many calls there were to fail.
    let fail_each = |call: &str, fault: &str| {
        let fails = |number: &usize| {
            let desk = before_the_second_night();
            let injection = format!("inject={call}:{fault}:when={number}");
            let mut strace = std::process::Command::new("strace");
            strace.args(["-f", "-o", "trace", "-e", &format!("trace={call}"), "-e", &injection]);
            strace.args([crate::run::BINARY, "analyze", "--threads", "1"]).args(WATCH).args(WITH_ALL_FILES);
            let output = strace.current_dir(desk.path("")).output().unwrap();
            assert_recovers(&desk, &output.stdout, &clean, &injection);
            let trace = std::fs::read_to_string(desk.path("trace")).unwrap();
            trace.contains("INJECTED") || trace.contains("SIGKILL")
        };
        (1..).take_while(fails).count()
    };
    let calls = ["pwrite64", "write", "fsync", "fdatasync", "?rename,?renameat,?renameat2", "?unlink,?unlinkat"];
    // Each run mostly waits for the disk, so they go side by side.
    let faults: usize = std::thread::scope(|scope| {
        let series =
            calls.map(|call| ["signal=KILL", "error=ENOSPC"].map(|fault| scope.spawn(move || fail_each(call, fault))));
        series.into_iter().flatten().map(|series| series.join().unwrap()).sum()
    });
    println!("{faults} faults");
    assert!(faults > 50, "only {faults} faults were injected");
}

#[test]
fn a_report_that_cannot_be_written_leaves_the_history_as_it_is() {
    let desk = before_the_second_night();
    let before = std::fs::read(desk.path("history.db")).unwrap();
    desk.write("blocked/queries.csv/in-the-way", "");
    assert_eq!(desk.watch(&["--out", "blocked"]).code, 2);
    assert_eq!(desk.watch(&["--metrics", "blocked/queries.csv/in-the-way/qrtz.prom"]).code, 2);
    assert!(std::fs::read(desk.path("history.db")).unwrap() == before);
    assert!(desk.watch(&[]).stdout.contains("1 worse"));
}

#[test]
fn a_history_that_is_damaged_newer_or_in_use_is_refused_and_left_as_it_is() {
    let desk = before_the_second_night();
    let path = desk.path("history.db");
    let report = desk.run(&["--version"]).files;
    let good = std::fs::read(&path).unwrap();
    let after = |sql: &str| {
        std::fs::write(&path, &good).unwrap();
        rusqlite::Connection::open(&path).unwrap().execute_batch(sql).unwrap();
        std::fs::read(&path).unwrap()
    };
    for (bytes, complaint) in [
        (b"x".to_vec(), "it is damaged"),
        (night(0, 1).into_bytes(), "it is damaged"),
        (good[..good.len() / 2].to_vec(), "it is damaged"),
        ([&good[..4096], &[0; 4096], &good[8192..]].concat(), "it is damaged"),
        (after("PRAGMA application_id = 0"), "not a history"),
        (after("DELETE FROM documents"), "it is damaged"),
        (after("UPDATE documents SET json = '['"), "it is damaged"),
        (after("PRAGMA user_version = 0"), "it is damaged"),
        (after("DROP TABLE problems"), "it is damaged"),
        (after("PRAGMA user_version = 99"), "version 99, from a newer qrtz-digest"),
    ] {
        let run = desk.write("history.db", &bytes).watch(&[]);
        assert!(run.code == 2 && run.stderr.contains("history.db") && run.stderr.contains(complaint), "{}", run.stderr);
        assert!(std::fs::read(&path).unwrap() == bytes && run.files == report, "{}", run.stderr);
    }
    desk.write("history.db", &good);
    let other = rusqlite::Connection::open(&path).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert!(desk.watch(&[]).stderr.contains("another run or program is using it"));
}

/// Each fixture has read `night(0, 50_000)`.
#[test]
fn a_history_of_any_version_opens_and_takes_the_lateness_of_jobs() {
    for version in [1, 2, 3] {
        let desk = Desk::new();
        let stored = std::fs::read(in_project(&format!("tests/fixtures/history-v{version}.db"))).unwrap();
        desk.write("history.db", &stored).write("logs/slow.log.0", night(0, 50_000)).write("blocked/queries.csv/x", "");
        assert_eq!(desk.watch(&["--out", "blocked"]).code, 2);
        assert!(std::fs::read(desk.path("history.db")).unwrap() == stored, "a run that fails migrates nothing");

        let run = desk.after_night(1, HEALTHY);
        assert_eq!(run.trend("polls"), ["2025-03-01|40", "2025-03-02|40"]);
        assert_eq!(run.cells("changes.csv", &["status", "before", "after"]), ["fixed|50000.0000|9.0000"]);
        assert_eq!(desk.query("PRAGMA user_version"), ["5"]);

        // The first of these is from a script that did not measure lateness.
        desk.write("logs/tonight.snapshot", healthy_snapshot_at(night_s(2))).watch(&[]);
        let snapshot = moved_snapshot(&crate::snapshot_input::fixture("mysql-with-lateness.snapshot"), night_s(3));
        let run = desk.write("logs/tonight.snapshot", snapshot).watch(&["--metrics", "qrtz.prom"]);
        assert_eq!(
            (run.trend("triggers").len(), run.trend("start_lateness_ms")),
            (2, vec!["2025-03-04|149".to_owned()])
        );
        let metrics = std::fs::read_to_string(desk.path("qrtz.prom")).unwrap();
        assert!(metrics.contains("start_lateness_seconds{server=\"\"} 0.149\n"), "{metrics}");
    }
}

#[test]
fn the_tables_are_documented_and_their_queries_run() {
    let desk = Desk::new();
    desk.after_night(0, 50_000);
    desk.after_night(3, HEALTHY);
    let queries = fenced("docs/history.md", "sql");
    let answers: Vec<_> = queries.trim().split_terminator(';').map(|sql| desk.query(sql)).collect();
    assert_eq!(answers, [["|poll-full-scan|3"], ["2025-03||6.25"]]);
    let page = std::fs::read_to_string(in_project("docs/history.md")).unwrap();
    for table in desk.query("SELECT name FROM sqlite_schema WHERE type = 'table'") {
        let row = page.lines().find(|line| line.starts_with(&format!("| `{table}` |"))).unwrap();
        for column in desk.query(&format!("SELECT name FROM pragma_table_info('{table}')")) {
            assert!(row.contains(&format!("`{column}`")), "{table}.{column}");
        }
    }
}

#[test]
fn its_own_files_are_no_input_and_flags_that_would_lose_records_are_refused() {
    let desk = Desk::new();
    desk.write("logs/slow.log", night(0, HEALTHY));
    let inside = || desk.analyze(&["logs", "--history", "logs/history.db", "--metrics", "logs/qrtz.prom"]);
    assert_eq!([inside(), inside()].map(|run| run.rows("inputs.csv").len()), [1, 1]);
    for (flags, complaint) in [
        (&["--history", "h", "--until", "today"][..], "--until cannot be used with --history"),
        (&["--history", "h", "--metrics", "./h"], "named twice"),
        (&["--only-changes"], "needs --history or --baseline"),
        (&["--stale-after", "36"], "give 36h"),
        (&["--stale-after", "0h"], "give 36h"),
    ] {
        let run = desk.analyze(&[&["logs"], flags].concat());
        assert!(run.code == 2 && run.stderr.contains(complaint), "{}", run.stderr);
    }
}

#[test]
fn steady_growth_is_forecast() {
    let desk = Desk::new();
    for day in 0..8 {
        desk.write(&format!("logs/slow.log.{day}"), night(day, 200_000 * (day as u64 + 1)));
    }
    let run = desk.analyze(&["logs", "--history", "history.db", "--metrics", "qrtz.prom"]);
    let expected = "At this rate it will reach 1.0 s in about 12 days, around 2025-03-20.";
    assert!(run.stdout.split_whitespace().collect::<Vec<_>>().join(" ").contains(expected), "{}", run.stdout);
    let metrics = std::fs::read_to_string(desk.path("qrtz.prom")).unwrap();
    assert!(metrics.contains("time_to_limit_seconds{server=\"\"} 1036800\n"), "{metrics}");
    assert!(metrics.contains("poll_duration_seconds{server=\"\"} 0.4\n"), "{metrics}");
    assert!(!desk.after_night(8, HEALTHY).files["report.json"].contains("At this rate"));
}

/// The healthy snapshot as it would be `day` days later, when the server has counted these polls since `since_s`.
fn snapshot_of(day: i64, since_s: Option<i64>, calls: u64, time_ms: u64) -> String {
    let moved = |found: &regex::Captures| (found[0].parse::<i64>().unwrap() + (day - 30) * DAY_S * 1000).to_string();
    let text = crate::snapshot_input::healthy();
    let text = regex::Regex::new(r"\b17983\d{8}\b").unwrap().replace_all(&text, moved);
    let since = serde_json::json!(since_s);
    let time_us = time_ms * 1000;
    let rows = calls * 9;
    text.replace(
        r#""calls": 42, "errors": 0, "reading": 2, "time_us": 71307, "database": "app", "rows_examined": 378"#,
        &format!(
            r#""calls": {calls}, "since_s": {since}, "reading": 2, "time_us": {time_us}, "database": "app", "rows_examined": {rows}"#
        ),
    )
}

#[test]
fn snapshots_give_the_polls_of_a_whole_day_and_a_reset_gives_no_figure() {
    let desk = Desk::new();
    let nights = [
        (0, Some(1), 1000, 1000),
        (1, Some(1), 4000, 7000),
        // The totals are higher than before, so only their start shows that they were reset.
        (2, Some(2), 5000, 90_000),
        (3, Some(2), 7000, 96_000),
        (4, Some(2), 100, 100),
        (5, None, 3000, 9000),
        (6, None, 6000, 19_000),
        (7, Some(3), 1000, 1000),
        (12, Some(3), 9000, 9000),
    ];
    // The second night arrives last.
    let runs = [0, 2, 3, 4, 5, 6, 7, 8, 1, 1].map(|place| {
        let (day, since_s, calls, time_ms) = nights[place];
        desk.write(&format!("logs/{day}.snapshot"), snapshot_of(day, since_s, calls, time_ms)).watch(&[])
    });
    let run = runs.last().unwrap();
    assert_eq!(run.trend("poll_ms_per_call"), ["2026-11-27|2", "2026-11-29|3"]);
    assert_eq!(run.trend("poll_rows_per_call"), ["2026-11-27|9", "2026-11-29|9"]);
    assert_eq!(run.trend("polls"), ["2026-11-27|3000", "2026-11-29|2000"]);
    assert_eq!((run.trend("triggers").len(), &*run.trend("triggers")[0]), (9, "2026-11-27|20008"));
    assert!(run.files["report.html"].contains("3.0 ms on 2026-11-29, from the snapshot"));
}
