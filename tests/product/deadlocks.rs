//! InnoDB's deadlocks and lock waits. The files are from MySQL 8.4 and MariaDB 10.11, which each met a cycle of two and one of three.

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
    let desk = Desk::new();
    let status = capture("mysql-status");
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

/// A status at `second` past 01:15, in which session 7 has locks and two others have waited for `waited` so far.
fn status_with_waits(second: u32, waited: &str, bystander: &str) -> String {
    let waiter = |session: u32| {
        format!(
            "---TRANSACTION 6{session}, ACTIVE 9 sec starting index read\nmysql tables in use 1, locked 1\n\
             LOCK WAIT 2 lock struct(s), heap size 1128, 1 row lock(s)\n\
             MySQL thread id {session}, OS thread handle 1, query id 40 192.0.2.7 scheduler statistics\n\
             SELECT * FROM QRTZ_LOCKS WHERE SCHED_NAME = 'hush' AND LOCK_NAME = 'TRIGGER_ACCESS' FOR UPDATE\n\
             ------- TRX HAS BEEN WAITING {waited} FOR THIS LOCK TO BE GRANTED:\n\
             RECORD LOCKS space id 14 page no 3 index PRIMARY of table `jobs`.`QRTZ_LOCKS` trx id 6 lock_mode X waiting\n \
             0: len 4; hex 68757368; asc hush;;\n\n------------------\n"
        )
    };
    format!(
        "=====\n2025-03-04 01:15:{second} 0x7efd INNODB MONITOR OUTPUT\n=====\nTRANSACTIONS\n------------\n\
         LIST OF TRANSACTIONS FOR EACH SESSION:\n---TRANSACTION 4220, not started\n0 lock struct(s), heap size 1128\n{}{}{bystander}\
         ---TRANSACTION 63, ACTIVE 30 sec\n2 lock struct(s), heap size 1128, 1 row lock(s)\n\
         MySQL thread id 7, OS thread handle 2, query id 34 192.0.2.9 shop \n--------\nFILE I/O\n--------\n",
        waiter(8),
        waiter(9)
    )
}

/// `calls|total_time_s|holder` of the finding.
fn waits(status: &str) -> String {
    let findings = listed(status, &[]).rows("findings.csv");
    let finding = findings.iter().find(|row| row["rule"] == "lock-wait").expect(status);
    let holder =
        finding["evidence"].split_once("was session ").map_or("", |(_, rest)| &rest[..=rest.find(')').unwrap()]);
    format!("{}|{}|{holder}", finding["calls"], finding["total_time_s"])
}

#[test]
fn a_status_shows_its_waits_and_the_only_possible_holder() {
    let named = "2|10.000000|7 (shop@192.0.2.9)";
    let status = status_with_waits(20, "5 SEC", "");
    assert_eq!(waits(&status), named);
    assert_eq!(waits(&status_with_waits(20, "5000000 us", "")), named);
    assert_eq!(waits(&format!("Type\tName\tStatus\nInnoDB\t\t{}\n", status.replace('\n', "\\n"))), named);
    assert_eq!(waits(&status[status.find("LIST OF").unwrap()..]), named);
    let other = |active_s: u32| {
        let bystander = format!(
            "---TRANSACTION 70, ACTIVE {active_s} sec\n3 lock struct(s)\nMySQL thread id 3, OS thread handle 3\n"
        );
        waits(&status_with_waits(20, "5 SEC", &bystander))
    };
    assert_eq!(other(0), named);

    let unnamed = "2|10.000000|";
    assert_eq!(other(20), unnamed);
    assert_eq!(waits(&status_with_waits(20, "5 SEC", "... truncated...\n")), unnamed);
    assert_eq!(waits(&status[status.find("---TRANSACTION 68").unwrap()..]), unnamed);
    assert_eq!(waits(&status[..status.find("FILE I/O").unwrap()]), unnamed);
}

#[test]
fn a_wait_that_several_statuses_show_counts_once_and_is_not_stretched() {
    let series = [(20, "5 SEC"), (23, "8 SEC"), (50, "1 SEC")].map(|(at, waited)| status_with_waits(at, waited, ""));
    assert!(waits(&series.concat()).starts_with("4|18.000000|"));
}
