//! Exports of one server that overlap in time count each row once. Those of two servers count in full.

use std::ops::Range;

use jiff::Timestamp;
use serde_json::json;

use crate::nightly::gzipped;
use crate::nights::{night_s, record};
use crate::run::{Desk, Run, in_project};

const HEADER: &str = "start_time,user_host,query_time,lock_time,rows_sent,rows_examined,db,sql_text\n";

type Form = fn(&[i64]) -> String;

fn time(number: i64) -> Timestamp {
    Timestamp::from_second(night_s(0) + 60 * number).unwrap()
}

fn row(number: i64, table: &str) -> String {
    let time = time(number).strftime("%F %T");
    let fraction = table.len();
    format!("{time},web[web] @  [192.0.2.7],00:00:01.{fraction},00:00:00,1,{number},shop,SELECT id FROM {table}\n")
}

fn table_of(numbers: impl IntoIterator<Item = i64>, table: &str) -> String {
    HEADER.to_owned() + &numbers.into_iter().map(|number| row(number, table)).collect::<String>()
}

fn csv(numbers: &[i64]) -> String {
    table_of(numbers.iter().copied(), "parcel")
}

fn newest_first(numbers: &[i64]) -> String {
    table_of(numbers.iter().rev().copied(), "parcel")
}

fn api_answer(numbers: &[i64]) -> String {
    let row = |&number: &i64| json!({"ExecutionStartTime": time(number).to_string(), "QueryTimeMS": 1250, "DBName": "shop", "SQLText": "SELECT 1", "ParseRowCounts": number});
    json!({"Items": {"SQLSlowRecord": numbers.iter().map(row).collect::<Vec<_>>()}}).to_string()
}

/// The server's own text, which names its database only in the first record that it wrote.
fn cloudwatch(numbers: &[i64]) -> String {
    let event = |&number: &i64| {
        let text = record(time(number).as_second(), "SELECT 1", 1.25, 1, 1);
        let message = if number % 10 == 0 { text } else { text.replace("use jobs;\n", "") };
        json!({"timestamp": time(number).as_millisecond(), "message": message})
    };
    json!({"events": numbers.iter().map(event).collect::<Vec<_>>()}).to_string()
}

const FORMS: [Form; 4] = [csv, newest_first, api_answer, cloudwatch];

fn numbers(range: Range<i64>) -> Vec<i64> {
    range.collect()
}

fn night(desk: &Desk) -> Run {
    let run = desk.analyze(&["logs", "--state", "state.json"]);
    assert_eq!(run.code, 0, "{}", run.stderr);
    run
}

fn calls_by_server(run: &Run) -> Vec<String> {
    run.cells("servers.csv", &["server", "statements"])
}

#[test]
fn each_night_reads_the_rows_that_are_new() {
    for form in FORMS {
        let desk = Desk::new();
        // The window moves on, grows at its end, grows at its start, and shrinks.
        for (range, new_rows) in [(20..32, 12), (26..38, 6), (26..41, 3), (10..41, 10), (30..35, 0), (30..35, 0)] {
            assert_eq!(
                night(desk.write("logs/export", form(&numbers(range.clone())))).statements(),
                new_rows,
                "{range:?}"
            );
        }
    }
}

#[test]
fn a_repeated_record_still_names_the_database_of_the_new_ones() {
    let desk = Desk::new();
    night(desk.write("logs/monday.json", cloudwatch(&numbers(0..12))));
    let run = night(desk.write("logs/tuesday.json", cloudwatch(&numbers(6..18))));
    assert_eq!(run.cells("queries.csv", &["database", "calls"]), ["jobs|6"]);
}

#[test]
fn one_run_over_overlapping_exports_sees_one_server() {
    for form in FORMS {
        let desk = Desk::new();
        for (name, range) in [("a", 40..60), ("b", 100..120), ("c", 0..140), ("old/d", 130..150)] {
            desk.write(&format!("logs/{name}"), form(&numbers(range)));
        }
        for run in [desk.analyze(&["logs"]), desk.analyze(&["logs", "--statements"]), desk.watch(&[])] {
            assert_eq!(calls_by_server(&run), ["|150"]);
            assert!(run.files["report.json"].contains("counted once"));
        }
    }
}

#[test]
fn the_exports_of_two_servers_count_in_full() {
    // Every third row is of a job that runs on both servers alike.
    let export = |range: Range<i64>, table| {
        let rows = range.map(|number| row(number, if number % 3 == 0 { "common" } else { table }));
        HEADER.to_owned() + &rows.collect::<String>()
    };
    let desk = Desk::new();
    desk.write("logs/a-monday.csv", export(0..30, "first")).write("logs/b-monday.csv", export(0..31, "second"));
    assert_eq!(calls_by_server(&desk.watch(&[])), ["a-monday.csv|30", "b-monday.csv|31"]);
    desk.write("logs/a-tuesday.csv", export(15..45, "first")).write("logs/b-tuesday.csv", export(15..50, "second"));
    assert_eq!(calls_by_server(&desk.watch(&[])), ["a-monday.csv|15", "b-monday.csv|19"]);
    assert_eq!(calls_by_server(&desk.analyze(&["logs"])), ["a-monday.csv|45", "b-monday.csv|50"]);

    let fleet = Desk::new();
    fleet.write("logs/db1/export.csv", csv(&numbers(0..9))).write("logs/db2/export.csv", csv(&numbers(0..9)));
    for run in [fleet.analyze(&["logs"]), night(&fleet)] {
        assert_eq!(calls_by_server(&run), ["db1|9", "db2|9"]);
    }
}

#[test]
fn the_export_of_a_clone_counts_in_full() {
    let export = |table| table_of(0..300, "shared") + &table_of(300..305, table)[HEADER.len()..];
    let run = Desk::new().write("logs/a.csv", export("first")).write("logs/b.csv", export("second")).analyze(&["logs"]);
    assert_eq!(calls_by_server(&run), ["a.csv|305", "b.csv|305"]);
}

#[test]
fn identical_rows_of_one_export_all_count() {
    let desk = Desk::new();
    assert_eq!(night(desk.write("logs/export.csv", csv(&[1, 2, 2, 2, 3, 4, 4]))).statements(), 7);
    assert_eq!(night(desk.write("logs/export.csv", csv(&[2, 2, 3, 4, 4, 4, 5, 5]))).statements(), 3);
}

#[test]
fn rows_that_go_or_come_behind_the_same_start_lose_nothing() {
    let desk = Desk::new();
    let write =
        |numbers: Vec<i64>| night(desk.write("logs/export.csv.gz", gzipped(csv(&numbers).as_bytes()))).statements();
    assert_eq!(write(numbers(0..1000)), 1000);
    assert_eq!(write((0..800).chain(900..1010).collect()), 10);
    assert_eq!(write((0..800).chain(900..1200).collect()), 190);

    // A further page is added at the end of a file that is sorted when it is read.
    let desk = Desk::new();
    night(desk.write("logs/export.csv", newest_first(&numbers(10..20))));
    let run = night(desk.write("logs/export.csv", newest_first(&numbers(5..20))));
    assert_eq!(run.cells("queries.csv", &["calls", "rows_examined"]), [format!("5|{}", 5 + 6 + 7 + 8 + 9)]);
}

#[test]
fn a_filtered_export_and_a_full_one_add_up_to_the_full_one() {
    let desk = Desk::new();
    assert_eq!(night(desk.write("logs/filtered.csv", table_of((0..60).step_by(4), "parcel"))).statements(), 15);
    assert_eq!(night(desk.write("logs/full.csv", csv(&numbers(0..60)))).statements(), 45);
}

#[test]
fn large_exports_are_told_apart_by_a_sample_and_the_state_stays_small() {
    let desk = Desk::new();
    for (range, table, new_rows) in
        [(0..21_000, "parcel", 21_000), (3000..24_000, "parcel", 3000), (4000..9000, "other", 5000)]
    {
        assert_eq!(night(desk.write("logs/export.csv", table_of(range, table))).statements(), new_rows);
        assert!(std::fs::metadata(desk.path("state.json")).unwrap().len() < 200_000);
    }
}

#[test]
fn a_state_of_version_2_still_opens() {
    let stored = |name: &str| std::fs::read(in_project(&format!("tests/fixtures/{name}"))).unwrap();
    let desk = Desk::new();
    desk.write("state.json", stored("state-v2.json")).write("config.toml", stored("exports-84efffd/config.toml"));
    desk.write("logs/db1/friday.csv", stored("exports-84efffd/friday.csv"));
    desk.write("logs/db2/slow.log.2.gz", stored("exports-84efffd/slow.log.1.gz"));
    assert_eq!(desk.analyze(&["--config", "config.toml", "logs", "--state", "state.json"]).statements(), 6);
}

/// That release wrote the state and the history over `db1/monday.csv` and `db2/slow.log.1.gz`.
#[test]
fn the_stores_of_release_84efffd_read_nothing_twice() {
    let stored = |name: &str| std::fs::read(in_project(&format!("tests/fixtures/exports-84efffd/{name}"))).unwrap();
    for (flag, store) in [("--state", "state.json"), ("--history", "history.db")] {
        for keeps_monday in [true, false] {
            let desk = Desk::new();
            desk.write(store, stored(store)).write("logs/db2/slow.log.2.gz", stored("slow.log.1.gz"));
            if keeps_monday {
                desk.write("logs/db1/monday.csv", stored("monday.csv"));
            }
            let read = || desk.analyze(&["--config", "config.toml", "logs", flag, store]).statements();
            desk.write("config.toml", stored("config.toml")).write("logs/db1/friday.csv", stored("friday.csv"));
            assert_eq!([read(), read()], [6, 0], "{flag}");
        }
    }
}
