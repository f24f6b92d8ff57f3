//! When a problem that is already known is news again, and when it is not.

use jiff::Timestamp;

use crate::nights::{
    HEALTHY, healthy_snapshot_at, lock_waits_from, night, night_s, other_work_at, polls_from, scans_from,
};
use crate::run::Desk;

/// Gives a server each night's log in turn. Returns each night's news, or `-`.
fn told(nights: impl IntoIterator<Item = String>) -> Vec<String> {
    let desk = Desk::new();
    let after = |log| match desk.write("logs/db1/slow.log", log).watch(&[]).news().join(", ") {
        news if news.is_empty() => "-".to_owned(),
        news => news.replace("db1 ", ""),
    };
    nights.into_iter().map(after).collect()
}

/// The last word of each night's news, for this many lock waits on each day.
fn waits(nights: &[(i64, i64)]) -> String {
    let logs =
        nights.iter().map(|&(day, count)| other_work_at(night_s(day) - 60) + &lock_waits_from(night_s(day), count));
    told(logs).iter().map(|news| news.rsplit(' ').next().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_problem_is_news_again_after_three_days_of_input_without_it() {
    assert_eq!(waits(&[(0, 5), (1, 0), (2, 0), (3, 0), (4, 5), (5, 5)]), "new - - - new -");
    assert_eq!(waits(&[(0, 5), (1, 0), (2, 0), (3, 5), (4, 0), (5, 0), (6, 5)]), "new - - - - - -");
    assert_eq!(waits(&[(0, 5), (1, 0), (12, 0), (13, 5)]), "new - - -", "no input is no absence");
}

#[test]
fn a_run_that_catches_up_sees_a_return_and_makes_up_none() {
    let first = || lock_waits_from(night_s(0), 5);
    let days =
        |log: fn(i64) -> String| (1..15).map(night_s).map(log).collect::<String>() + &lock_waits_from(night_s(15), 5);
    assert_eq!(told([first(), days(other_work_at)])[1], "lock-wait (jobs LOCKS) is new");
    assert_eq!(told([first(), days(|at_s| lock_waits_from(at_s, 5))])[1], "-");
}

#[test]
fn far_more_of_the_same_is_worse() {
    assert_eq!(waits(&[(0, 4), (1, 25), (2, 3), (3, 45), (4, 45), (5, 4), (6, 45)]), "new - - worse - - -");
}

#[test]
fn logs_do_not_end_a_problem_that_only_snapshots_show() {
    let desk = Desk::new();
    let sick =
        |day| crate::nights::moved_snapshot(&crate::snapshot_input::fixture("mysql-no-index.snapshot"), night_s(day));
    assert_eq!(desk.write("logs/tonight.snapshot", sick(0)).watch(&[]).news().len(), 1);
    for day in 1..6 {
        desk.write("logs/slow.log", other_work_at(night_s(day))).watch(&[]);
    }
    assert_eq!(desk.write("logs/tonight.snapshot", sick(6)).watch(&[]).stdout, "");
}

#[test]
fn snapshots_show_that_an_empty_log_was_quiet() {
    let desk = Desk::new();
    desk.write("logs/slow.log", lock_waits_from(night_s(0), 5)).watch(&[]);
    for day in 1..4 {
        desk.write("logs/tonight.snapshot", healthy_snapshot_at(night_s(day))).watch(&[]);
    }
    let run = desk.write("logs/slow.log", lock_waits_from(night_s(9), 5)).watch(&[]);
    assert!(run.stdout.contains("is new: it is back after 9 days"), "{}", run.stdout);
    assert_eq!(desk.query("SELECT status FROM problems ORDER BY first_seen_us"), ["forgotten", "open"]);
}

#[test]
fn each_statement_that_scans_is_told_once_whichever_is_the_worst() {
    let both = |day, fired, triggers| {
        scans_from(night_s(day), "FIRED_TRIGGERS", fired) + &scans_from(night_s(day) + 60, "TRIGGERS", triggers)
    };
    let nights = [(5, 0), (5, 6), (5, 6), (5, 6), (5, 6), (6, 5), (5, 6)];
    let news = told((0..).zip(nights).map(|(day, (fired, triggers))| both(day, fired, triggers)));
    assert_eq!(news[..2], ["table-scan (jobs FIRED_TRIGGERS) is new", "table-scan (jobs TRIGGERS) is new"]);
    assert_eq!(news[2..], ["-"; 5]);
}

#[test]
fn another_scheduler_in_the_same_tables_is_another_problem() {
    assert_eq!(
        told([night(0, 9000), night(1, 9000).replace("'main'", "'batch'")]),
        ["poll-full-scan (jobs TRIGGERS) is new"; 2]
    );
}

#[test]
fn every_outage_is_told_and_so_is_its_end() {
    let desk = Desk::new();
    desk.write("logs/db1/slow.log", polls_from(Timestamp::now().as_second() - 7200, HEALTHY));
    let news = ["1h", "3h", "1h", "3h", "1h", "3h"].map(|age| desk.watch(&["--stale-after", age]).news().concat());
    assert_eq!(news[..], ["stale-input (db1) is new", "stale-input (db1) is fixed"].repeat(3));
}

#[test]
fn growth_that_is_no_news_yet_is_still_told_as_growth() {
    let desk = Desk::new();
    desk.after_night(0, 10_000);
    let run = desk.after_night(1, 12_000);
    assert_eq!((run.cells("changes.csv", &["status"]), run.stdout.as_str()), (vec!["unchanged".to_owned()], ""));
    assert!(run.files["report.html"].contains("up 20%: rows read per call went from 10,000 to 12,000"));
}

fn unnamed(log: String) -> String {
    log.replace("use jobs;\n", "")
}

#[test]
fn records_after_copytruncate_do_not_go_to_the_database_that_is_named_next() {
    let healthy = |day| polls_from(night_s(day) + 3600, HEALTHY).replace("use jobs", "use well");
    let shop = other_work_at(night_s(0) + 1800).replace("use jobs", "use shop");
    for between in [String::new(), shop] {
        let desk = Desk::new();
        let run = desk.write("logs/slow.log", unnamed(night(0, 50_000)) + &between + &healthy(0)).watch(&[]);
        assert_eq!(run.cells("changes.csv", &["rule", "database"]), ["poll-full-scan|"]);
        assert!(!run.files["fixes.sql"].contains("well"));
        assert_eq!(desk.write("logs/slow.log", healthy(1)).watch(&[]).stdout, "", "it is not fixed");
    }
}

#[test]
fn a_problem_whose_records_are_named_only_on_some_nights_is_told_once() {
    let other = |day| polls_from(night_s(day) + 3600, HEALTHY).replace("use jobs", "use well");
    let later = |day| polls_from(night_s(day) + 7200, 50_000);
    let news = told([
        night(0, 50_000) + &other(0),
        unnamed(night(1, 50_000)) + &other(1) + &later(1),
        unnamed(night(2, 50_000)) + &other(2),
        night(3, HEALTHY) + &other(3),
    ]);
    assert_eq!(news, ["poll-full-scan (jobs TRIGGERS) is new", "-", "-", "poll-full-scan (jobs TRIGGERS) is fixed"]);
}
