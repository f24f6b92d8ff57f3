//! `--state` and `--baseline`.

use std::collections::BTreeMap;
use std::io::Write;
use std::process::Stdio;
use std::time::Instant;

use crate::run::{Desk, Run, in_project, native, sample};

const NIGHT: [&str; 3] = ["logs", "--state", "state.json"];

/// Calls and microseconds, by database and class.
type Totals = BTreeMap<String, (u64, u64)>;

fn add(totals: &mut Totals, run: &Run) {
    assert_eq!(run.code, 0, "{}", run.stderr);
    for row in run.rows("queries.csv") {
        let sum = totals.entry(format!("{} {}", row["database"], row["query"])).or_default();
        *sum = (
            sum.0 + row["calls"].parse::<u64>().unwrap(),
            sum.1 + row["total_time_s"].replace('.', "").parse::<u64>().unwrap(),
        );
    }
}

fn totals_of(run: &Run) -> Totals {
    let mut totals = Totals::new();
    add(&mut totals, run);
    totals
}

pub fn gzipped(text: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

const MYSQL: &str = "mysqld, Version: 8.4.0 (Source). started with:\nTcp port: 1  Unix socket: s\nTime  Id Command    Argument\n\
# Time: 2025-03-04T01:00:00.000000Z\n# User@Host: a[a] @ h []  Id: 1\n# Query_time: 1.000000  Lock_time: 0.000000 Rows_sent: 1  Rows_examined: 1\nuse jobs;\nSET timestamp=1741050000;\nSELECT a\nFROM t;\n\
# Time: 2025-03-04T01:00:01.000000Z\n# Query_time: 2.000000\nSET timestamp=1741050001;\nSELECT 'b';\n";

const POSTGRES: &str = "2025-03-04 01:00:00 UTC [1] a@b LOG:  statement: SELECT 'secret'\n\
2025-03-04 01:00:00 UTC [2] a@b LOG:  duration: 5.000 ms  execute S_1: SELECT c\n\
2025-03-04 01:00:00 UTC [3] a@b LOG:  duration: 3.000 ms  plan:\n\tQuery Text: DELETE FROM t\n\tDelete on t  (cost=0..1 rows=1)\n\
2025-03-04 01:00:01 UTC [1] a@b LOG:  duration: 7.000 ms\n\
2025-03-04 01:00:01 UTC [2] a@b LOG:  duration: 4.000 ms  plan:\n\tQuery Text: SELECT c\n\tResult  (cost=0..1 rows=1)\n\
2025-03-04 01:00:01 UTC [3] a@b LOG:  duration: 3.500 ms  statement: DELETE FROM t\n";

#[test]
fn a_log_that_grows_a_few_bytes_at_a_time_is_read_exactly_once() {
    for log in [MYSQL, POSTGRES] {
        let desk = Desk::new();
        let mut nights = Totals::new();
        let line_ends = log.match_indices('\n').map(|(at, _)| at + 1);
        let mut lengths: Vec<usize> = line_ends.chain((0..log.len()).step_by(23)).collect();
        lengths.sort_unstable();
        for length in lengths {
            let run = desk.write("logs/slow.log", &log[..length]).analyze(&NIGHT);
            // A few bytes are too little to tell a log from any other file.
            if run.code != 2 || length > 80 {
                add(&mut nights, &run);
            }
            assert!(!std::fs::read_to_string(desk.path("state.json")).unwrap_or_default().contains("secret"));
        }
        assert_eq!(nights, totals_of(&desk.analyze(&["logs"])));
    }
}

#[test]
fn a_log_is_known_by_its_content_through_every_kind_of_rotation() {
    let first = sample("mysql-no-index");
    let second = sample("mysql-healthy");
    let desk = Desk::new();
    let mut nights = Totals::new();
    let mut night = |expected: Option<u64>| {
        let run = desk.analyze(&NIGHT);
        assert!(expected.is_none_or(|statements| statements == run.statements()), "{expected:?}: {}", run.stdout);
        add(&mut nights, &run);
    };
    desk.write("logs/slow.log", &first[..first.len() / 2]);
    night(None);
    // copytruncate has copied the log, and not yet truncated it.
    desk.write("logs/slow.log", &first).write("logs/slow.log.1", &first);
    night(None);
    desk.write("logs/slow.log", [&vec![0; 5000], &second[..]].concat());
    night(Some(2250));
    desk.write("logs/slow.log.2.gz", gzipped(&first)).write("logs/slow.log.1", &second).write("logs/slow.log", "");
    night(Some(0));
    assert_eq!(nights, totals_of(&desk.analyze(&["logs"])));
}

#[test]
fn a_resumed_log_keeps_its_database_and_line_numbers() {
    let desk = Desk::new();
    desk.write("logs/slow.log", &MYSQL[..MYSQL.rfind("# Time").unwrap()]).analyze(&NIGHT);
    let run = desk.write("logs/slow.log", MYSQL).analyze(&NIGHT);
    assert_eq!(
        run.cells("queries.csv", &["database", "query", "worst_at"]),
        [native("jobs|select ?|logs/slow.log:11")]
    );
}

#[test]
fn a_run_killed_at_any_moment_loses_nothing() {
    const KILLS: u32 = 16;
    let desk = Desk::new();
    desk.write("logs/slow.log", sample("mysql-no-index"));
    let started = Instant::now();
    let whole = desk.analyze(&["logs"]);
    let length = started.elapsed();
    let mut cut_short = 0;
    for kill in 0..KILLS {
        _ = std::fs::remove_file(desk.path("state.json"));
        desk.write("old.log", MYSQL).analyze(&["old.log"]);
        let mut child = desk.command([&["analyze"], &NIGHT[..]].concat()).stdout(Stdio::null()).spawn().unwrap();
        // Scattered over the run and a little past it, and thickest at the end, where the files are written.
        let scatter = (f64::from(kill) * 0.618).fract().sqrt();
        std::thread::sleep(length.mul_f64(1.1 * scatter));
        child.kill().unwrap();
        cut_short += u32::from(!child.wait().unwrap().success());
        let left = desk.run(&["--version"]);
        assert!([2, 2209].contains(&left.statements()), "a report file is the old one or the new one");
        let was_saved = desk.path("state.json").exists();
        let next = desk.analyze(&NIGHT);
        let (reported, rest) = if was_saved { (&left, 0) } else { (&next, 2209) };
        assert_eq!((totals_of(reported), next.statements()), (totals_of(&whole), rest));
    }
    assert!(cut_short > 0);
}

#[test]
fn a_report_that_cannot_be_written_leaves_the_records_unread() {
    let desk = Desk::new();
    desk.write("logs/slow.log", MYSQL).write("blocked/queries.csv/in-the-way", "");
    assert_eq!(desk.analyze(&[&NIGHT[..], &["--out", "blocked"]].concat()).code, 2);
    assert_eq!(desk.analyze(&NIGHT).statements(), 2);
}

#[test]
fn a_state_that_is_in_use_damaged_or_newer_is_refused_and_left_as_it_is() {
    let desk = Desk::new();
    desk.write("logs/slow.log", MYSQL);
    for (state, complaint) in [
        ("{\"state_version\": 1, \"logs\": [{", "it is damaged"),
        ("", "it is damaged"),
        ("{\"state_version\": 3}", "newer qrtz-digest"),
    ] {
        let run = desk.write("state.json", state).analyze(&NIGHT);
        assert!(run.code == 2 && run.stderr.contains("state.json") && run.stderr.contains(complaint), "{}", run.stderr);
        assert_eq!(std::fs::read_to_string(desk.path("state.json")).unwrap(), state);
    }
    let lock = std::fs::File::open(desk.path("state.json.lock")).unwrap();
    lock.lock().unwrap();
    let run = desk.analyze(&NIGHT);
    assert!(run.code == 2 && run.stderr.contains("another run is using it"), "{}", run.stderr);
}

#[test]
fn a_state_of_version_1_still_opens() {
    let desk = Desk::new();
    desk.write("state.json", std::fs::read(in_project("tests/fixtures/state-v1.json")).unwrap());
    let run = desk.write("logs/mysql.log", MYSQL).write("logs/postgres.log", POSTGRES).analyze(&NIGHT);
    assert_eq!(
        run.cells("queries.csv", &["database", "query", "calls", "total_time_s"]),
        ["jobs|select ?|1|2.000000", "b|select ?|1|0.007000", "b|delete from t|0|0.000500", "b|select c|0|0.000000"]
    );
}

/// A sample, in the database that `mysql-no-index` is in.
fn in_orders(name: &str) -> Vec<u8> {
    regex::bytes::Regex::new(r"(?m)^use \w+;").unwrap().replace_all(&sample(name), &b"use orders;"[..]).into_owned()
}

#[test]
fn each_night_is_compared_with_the_last() {
    let sick = sample("mysql-no-index");
    let sicker = regex::bytes::Regex::new("Rows_examined: 2000")
        .unwrap()
        .replace_all(&sick, &b"Rows_examined: 9000"[..])
        .into_owned();
    let desk = Desk::new();
    for (log, expected) in [
        (sick.clone(), &["new||20009.0000"][..]),
        (sick.repeat(2), &["unchanged|20009.0000|20009.0000"]),
        (sicker, &["worse|20009.0000|90009.0000"]),
        (sick, &["better|90009.0000|20009.0000"]),
        (MYSQL.into(), &["not-seen|20009.0000|"]),
        (sample("mysql-healthy"), &["not-seen|20009.0000|"]),
        (in_orders("mysql-healthy"), &["fixed|20009.0000|9.0000"]),
        (in_orders("mysql-healthy"), &[]),
    ] {
        let run = desk.write("slow.log", log).analyze(&["slow.log", "--baseline", "qrtz-report"]);
        assert_eq!(run.cells("changes.csv", &["status", "before", "after"]), expected);
        let texts = [&run.stdout, &run.files["ticket.md"], &run.files["report.html"]];
        match expected.first().map(|row| row.split('|').next().unwrap().replace('-', " ")) {
            Some(word) => assert!(texts.iter().all(|text| text.contains(&word)), "{word}"),
            None => {
                assert!(run.stdout.starts_with("Healthy") && texts.iter().all(|text| !text.contains("poll-full-scan")))
            }
        }
    }
}

fn replaced(log: &[u8], pattern: &str, text: &str) -> Vec<u8> {
    regex::bytes::Regex::new(pattern).unwrap().replace_all(log, text.as_bytes()).into_owned()
}

#[test]
fn only_the_health_of_the_same_database_and_scheduler_is_a_fix() {
    let sick = sample("mysql-no-index");
    let healthy = sample("mysql-healthy");
    let truncated = replaced(&healthy, r"(?m)^use \w+;\n", "");
    for (before, after, status) in [
        (sick.clone(), truncated.clone(), "fixed"),
        ([&sick[..], &healthy].concat(), truncated, "not-seen"),
        (sick, replaced(&in_orders("mysql-healthy"), "clusterScheduler", "small"), "not-seen"),
    ] {
        let desk = Desk::new();
        desk.write("slow.log", before).analyze(&["slow.log"]);
        let run = desk.write("slow.log", after).analyze(&["slow.log", "--baseline", "qrtz-report"]);
        assert_eq!(run.cells("changes.csv", &["status"]), [status]);
    }
}

#[test]
fn a_truncated_log_that_names_no_database_is_not_filtered_away() {
    let log = replaced(&sample("mysql-no-index"), r"(?m)^use \w+;\n", "");
    let run = Desk::new().write("slow.log", log).analyze(&["slow.log", "--database", "orders"]);
    assert_eq!(run.problems(), ["poll-full-scan:missing-index"]);
}

#[test]
fn a_baseline_of_version_1_still_opens_and_others_are_refused() {
    let desk = Desk::new();
    desk.write("slow.log", in_orders("mysql-healthy"));
    let against =
        |report: &[u8]| desk.write("before/report.json", report).analyze(&["slow.log", "--baseline", "before"]);
    let stored = std::fs::read(in_project("tests/fixtures/report-v1.json")).unwrap();
    assert_eq!(against(&stored).cells("changes.csv", &["status", "rule"]), ["fixed|poll-full-scan"]);
    assert!(against(b"{\"schema_version\": 2}").stderr.contains("newer qrtz-digest"));
    assert!(against(&stored[..100]).stderr.contains("damaged"));
}

#[test]
fn a_baseline_of_version_1_matches_the_same_problem_on_a_server_that_now_has_a_name() {
    let desk = Desk::new();
    desk.write("before/report.json", std::fs::read(in_project("tests/fixtures/report-v1.json")).unwrap());
    let night = |first: Vec<u8>| {
        desk.write("fleet/db1/slow.log", first).write("fleet/db2/slow.log", in_orders("mysql-healthy"));
        desk.analyze(&["fleet", "--baseline", "before"]).cells("changes.csv", &["status", "server"])
    };
    assert_eq!(night(sample("mysql-no-index")), ["unchanged|db1"]);
    assert_eq!(night(MYSQL.into()), ["not-seen|"], "it may have been on the server that shows nothing");
    assert_eq!(night(in_orders("mysql-healthy")), ["fixed|"]);
}

#[test]
fn a_cause_that_becomes_better_known_is_no_new_problem() {
    let desk = Desk::new();
    let without_counts =
        replaced(&sample("mysql-backlog"), r"SELECT COUNT\(TRIGGER_NAME\) FROM QRTZ_TRIGGERS", "SELECT 1 FROM t");
    let first =
        desk.write("slow.log", replaced(&without_counts, r"Rows_sent: \d+", "Rows_sent: 1")).analyze(&["slow.log"]);
    assert_eq!(first.problems(), ["poll-full-scan:undetermined"]);
    let run = desk.write("slow.log", sample("mysql-backlog")).analyze(&["slow.log", "--baseline", "qrtz-report"]);
    assert_eq!(run.cells("changes.csv", &["status", "rule"]), ["unchanged|trigger-backlog"]);
}

#[test]
fn a_problem_that_is_not_seen_for_30_days_leaves_the_baseline() {
    let desk = Desk::new();
    let night = |log: Vec<u8>| {
        desk.write("slow.log", log)
            .analyze(&["slow.log", "--baseline", "qrtz-report"])
            .cells("changes.csv", &["status"])
    };
    assert_eq!(night(replaced(&sample("mysql-no-index"), r"# Time: [\d-]+T", "# Time: 2025-03-04T")), ["new"]);
    assert_eq!(night(MYSQL.replace("2025-03-04", "2025-04-02").into()), ["not-seen"]);
    assert!(night(MYSQL.replace("2025-03-04", "2025-04-05").into()).is_empty());
}
