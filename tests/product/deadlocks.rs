//! InnoDB's deadlocks. The files are from MySQL 8.4 and MariaDB 10.11, which each met a cycle of two and one of three.

use crate::exports::{docker, kubernetes};
use crate::mysql::{NORMALISED, listed, record, totals};
use crate::run::{Desk, Run, in_project};

fn capture(name: &str) -> String {
    String::from_utf8_lossy(&std::fs::read(in_project(&format!("tests/fuzz/seeds/innodb/{name}.log"))).unwrap()).into()
}

/// The lock's statement is a side of every deadlock, so each of them counts.
fn deadlocks(run: &Run) -> Vec<String> {
    let findings = run.rows("findings.csv").into_iter().filter(|row| row["cause"] == "deadlock");
    findings.map(|row| format!("{}|{}", row["database"], row["calls"])).collect()
}

const CAPTURES: [(&str, u32); 5] = [
    ("mariadb-error", 2),
    ("mysql-error", 2),
    ("mysql-error-quiet", 2),
    ("mysql-status", 1),
    ("mariadb-status-one-line", 1),
];

#[test]
fn each_server_s_deadlocks_are_reported_with_both_sides_and_no_row() {
    for (name, count) in CAPTURES {
        let run = listed(capture(name), &[]);
        assert_eq!((run.code, totals(&run)), (0, vec!["innodb|0|0.000000|0".into()]), "{name}");
        assert_eq!(deadlocks(&run), [format!("jobs|{count}")], "{name}");
        let findings = &run.files["findings.csv"];
        assert!(findings.contains("update orders set note = ? where id = ?"), "{name}: {findings}");
        assert!(run.files.values().all(|text| !text.contains("6d61696e") && !text.contains("68757368")), "{name}");
    }
}

#[test]
fn an_error_log_comes_out_of_each_envelope() {
    let journal = |text: &str| -> String {
        let lines = text.lines().filter(|line| !line.is_empty());
        lines.map(|line| format!("2025-03-04T01:16:00+0000 db1 mariadbd[7]: {line}\n")).collect()
    };
    for (name, count) in &CAPTURES[..3] {
        for log in [docker(&capture(name)), kubernetes(&capture(name)), journal(&capture(name))] {
            assert_eq!(deadlocks(&listed(&log, &[])), [format!("jobs|{count}")], "{log}");
        }
    }
}

#[test]
fn a_deadlock_between_the_records_of_a_slow_log_is_read_too() {
    for (name, count) in &CAPTURES[..3] {
        let run = listed([record(1, "jobs"), capture(name), record(2, "jobs")].concat(), &[]);
        assert_eq!(deadlocks(&run), [format!("jobs|{count}")], "{name}");
        assert!(run.cells("queries.csv", &["calls", "query"]).contains(&format!("2|{NORMALISED}")), "{name}");
    }
}

#[test]
fn a_status_that_repeats_its_latest_deadlock_counts_it_once() {
    let (desk, status) = (Desk::new(), capture("mysql-status"));
    let run = |copies| desk.write("status", status.repeat(copies)).analyze(&["status", "--state", "state.json"]);
    assert_eq!(deadlocks(&run(3)), ["jobs|1"]);
    assert_eq!(deadlocks(&run(4)), [""; 0]);
}

#[test]
fn a_string_that_imitates_the_status_is_not_shown() {
    let status = capture("mysql-status");
    let imitated = status.replacen("note = ", "memo = 'a\nMySQL thread id 3, OS thread handle 1\nhush', note = ", 1);
    assert_ne!(imitated, status);
    let run = listed(imitated, &[]);
    assert_eq!(deadlocks(&run), ["jobs|1"]);
    assert!(run.files.values().all(|text| !text.contains("hush")));
}

#[test]
fn a_pasted_part_is_enough() {
    let status = capture("mysql-status");
    let part = &status[status.find("*** (1)").unwrap()..status.find("*** WE ROLL").unwrap()];
    assert_eq!(deadlocks(&listed(part.replace('\n', "\r\n    "), &[])), ["jobs|1"]);
}
