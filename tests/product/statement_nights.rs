//! The application's statements from night to night.

use crate::advice::{Cost, LOOKUP, SCAN, calls_on};
use crate::run::{Desk, Run, in_project};

const ROLLUP: &str = "SELECT SUM(amount) FROM payment WHERE branch_id = 77";
const ONCE: Cost = Cost { seconds: 1.3, read: 16_000, ..SCAN };

fn night(desk: &Desk, day: u64, log: String, flags: &[&str]) -> Run {
    desk.write(&format!("logs/slow.log.{}", 40 - day), log);
    desk.analyze(&[&["logs", "--history", "history.db", "--only-changes"], flags].concat())
}

/// The notice of each night, on which the rollup runs so often at that cost.
fn notices(nights: &[(u64, Cost)], flags: &[&str]) -> Vec<String> {
    let desk = Desk::new();
    let notice = |(day, &(calls, cost)): (u64, &(u64, Cost))| {
        let other = calls_on(day, 1, Cost { seconds: 1.0, ..LOOKUP }, "COMMIT");
        night(&desk, day, other + &calls_on(day, calls, cost, ROLLUP), flags).stdout
    };
    (1..).zip(nights).map(notice).collect()
}

fn told_on(nights: &[(u64, Cost)]) -> Vec<usize> {
    let notices = notices(nights, &["--notify-statements"]);
    (0..nights.len()).filter(|&night| !notices[night].is_empty()).collect()
}

#[test]
fn a_nightly_statement_that_reads_far_more_is_told_once() {
    let worse = Cost { seconds: 9.0, read: 3_000_000, ..ONCE };
    assert_eq!(told_on(&[(1, ONCE), (1, ONCE), (0, ONCE), (1, worse), (1, worse)]), [3]);
    assert!(notices(&[(1, ONCE), (1, worse)], &[]).concat().is_empty());
}

#[test]
fn one_slow_call_with_the_usual_rows_and_a_busier_night_are_no_regression() {
    assert!(told_on(&[(1, ONCE), (1, ONCE), (1, Cost { seconds: 8.0, ..ONCE }), (7, ONCE)]).is_empty());
}

#[test]
fn weighty_advice_is_told_once_and_then_compared_with_what_was_measured() {
    let notices = notices(
        &[(60, SCAN), (60, SCAN), (60, Cost { read: 12, ..LOOKUP }), (60, LOOKUP), (60, SCAN)],
        &["--notify-statements"],
    );
    assert!(
        notices[0].contains("New advice (missing-index)") && notices[0].contains("payment (branch_id)"),
        "{}",
        notices[0]
    );
    assert!(
        notices[2].contains("800,000 rows")
            && notices[2].contains("expected rows per call to fall")
            && notices[2].contains("12 rows"),
        "{}",
        notices[2]
    );
    assert_eq!([&notices[1], &notices[3]], ["", ""]);
    assert!(notices[4].contains("Much worse"), "{}", notices[4]);
}

#[test]
fn an_index_that_did_not_help_is_not_called_a_success() {
    let desk = Desk::new();
    desk.write("a.log", calls_on(1, 9, SCAN, ROLLUP)).analyze(&["a.log", "--out", "before"]);
    desk.write(
        "schema.sql",
        "CREATE TABLE `payment` (id int PRIMARY KEY, branch_id int, amount int, KEY k (branch_id));",
    );
    let after = |log: String| {
        desk.write("b.log", log).analyze(&["b.log", "--baseline", "before", "--schema", "schema.sql"]).stdout
    };
    let words = |text: String| text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(words(after(calls_on(2, 9, SCAN, ROLLUP))).contains("Its index exists, but it still takes"));
    assert!(words(after(calls_on(2, 1, LOOKUP, "COMMIT"))).contains("under the threshold or did not run"));
}

#[test]
fn the_stored_history_keeps_each_familys_days_and_what_was_told() {
    let desk = Desk::new();
    if std::env::var_os("UPDATE_FIXTURES").is_some() {
        night(&desk, 1, calls_on(1, 60, SCAN, ROLLUP), &["--notify-statements"]);
        std::fs::copy(desk.path("history.db"), in_project("tests/fixtures/history-v5.db")).unwrap();
    }
    desk.write("history.db", std::fs::read(in_project("tests/fixtures/history-v5.db")).unwrap());
    let run = night(&desk, 2, calls_on(2, 60, Cost { read: 900_000, ..SCAN }, ROLLUP), &["--notify-statements"]);
    assert_eq!(run.stdout, "");
    assert!(run.files["report.html"].contains("800,000 on 2025-03-01, 900,000 on 2025-03-02"));
}
