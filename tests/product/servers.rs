//! Which logs belong to which server, and that no evidence crosses from one to another.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::run::{Desk, Run, sample};

fn replaced(log: &[u8], pattern: &str, text: &str) -> Vec<u8> {
    regex::bytes::Regex::new(pattern).unwrap().replace_all(log, text.as_bytes()).into_owned()
}

/// A MySQL sample in the database `app`.
fn log(name: &str) -> Vec<u8> {
    replaced(&sample(name), r"(?m)^use \w+;", "use app;")
}

/// Two statements an hour apart on that day of March.
fn hour(day: u32, seconds: u32) -> String {
    let record =
        |hour| format!("# Time: 2025-03-{day:02}T0{hour}:00:00.000000Z\n# Query_time: {seconds}.0\nSELECT 1;\n");
    record(1) + &record(2)
}

fn names(files: &[(&str, u32)], arguments: &[&str]) -> Vec<String> {
    let desk = Desk::new();
    (1..).zip(files).for_each(|(seconds, &(path, day))| _ = desk.write(path, hour(day, seconds)));
    desk.analyze(arguments).cells("servers.csv", &["server", "statements"])
}

#[test]
fn folders_tell_servers_apart() {
    let fleet = [("f/db1/slow.log", 2), ("f/db1/old/slow.log.1", 1), ("f/db2/mysql/slow.log", 2)];
    assert_eq!(names(&fleet, &["f"]), ["db1|4", "db2|2"]);
    assert_eq!(names(&fleet, &["f/db2", "f/db1"]), ["db1|4", "db2|2"]);
    assert_eq!(names(&fleet, &["f", "--server", "eu"]), ["eu/db1|4", "eu/db2|2"]);
    assert_eq!(names(&fleet, &["f/db1"]), ["|4"]);
    assert_eq!(names(&fleet, &["f/db1", "--server", "main"]), ["main|4"]);
    assert_eq!(names(&[("f/2025-03-01/slow.log", 1), ("f/2025-03-02/slow.log", 2)], &["f"]), ["|4"]);
    let by_day = [("f/20250301/db1/slow.log", 1), ("f/20250302/db1/slow.log", 2), ("f/20250302/db2/slow.log", 2)];
    assert_eq!(names(&by_day, &["f"]), ["db1|4", "db2|2"]);
    assert_eq!(names(&[("a/logs/slow.log", 1), ("b/logs/slow.log", 1)], &["a/logs", "b/logs"]), ["a|2", "b|2"]);
}

#[test]
fn logs_that_overlap_in_one_folder_are_from_different_servers() {
    assert_eq!(
        names(&[("f/a.log", 2), ("f/a.log.1", 1), ("f/b.log", 2), ("f/b.log.1", 1)], &["f"]),
        ["a.log|4", "b.log|4"]
    );
    assert_eq!(names(&[("f/a.log", 1), ("f/b.log", 2)], &["f"]), ["|4"]);
}

#[test]
fn hosts_in_one_syslog_are_servers() {
    let line = |host, ms| {
        format!(
            "2025-03-04T01:00:00+00:00 {host} postgres[7]: [1-1] LOG:  duration: {ms}.000 ms  statement: SELECT * FROM QRTZ_LOCKS\n"
        )
    };
    let run = Desk::new().write("all.log", line("db2", 2) + &line("db1", 1)).analyze(&["all.log", "--statements"]);
    assert_eq!(run.cells("servers.csv", &["server", "total_time_s"]), ["db1|0.001000", "db2|0.002000"]);
    assert_eq!(run.cells("statements.csv", &["server", "duration_ms"]), ["db2|2.000", "db1|1.000"]);
}

fn verdicts(run: &Run) -> Vec<String> {
    run.cells("servers.csv", &["server", "verdict"])
}

#[test]
fn one_servers_health_does_not_fix_another() {
    let desk = Desk::new();
    desk.write("f/sick/slow.log", log("mysql-no-index")).write("f/well/slow.log", log("mysql-healthy"));
    let night = || desk.analyze(&["f", "--baseline", "qrtz-report"]);
    let first = night();
    assert_eq!(verdicts(&first), ["sick|problems", "well|healthy"]);
    assert!(first.files["fixes/sick.sql"].contains("ADD INDEX") && !first.files.contains_key("fixes/well.sql"));

    std::fs::remove_dir_all(desk.path("f/sick")).unwrap();
    let second = night();
    assert_eq!(verdicts(&second), ["well|healthy"], "it keeps its name, though it is alone");
    assert_eq!(second.cells("changes.csv", &["status", "server"]), ["not-seen|sick"]);
    assert!(!second.files.contains_key("fixes/sick.sql"));

    desk.write("f/sick/slow.log", log("mysql-healthy"));
    assert_eq!(night().cells("changes.csv", &["status", "server"]), ["fixed|sick"]);
}

#[test]
fn lost_input_and_a_schema_belong_to_their_own_server() {
    let desk = Desk::new();
    ["a", "b", "c"].iter().for_each(|name| _ = desk.write(&format!("f/{name}/slow.log"), log("mysql-healthy")));
    desk.write("f/b/slow.log.1.gz", b"\x1f\x8b\x08").write("f/d/slow.log", "");
    desk.write(
        "f/c/schema.sql",
        "CREATE TABLE `QRTZ_TRIGGERS` (SCHED_NAME text, TRIGGER_STATE text, NEXT_FIRE_TIME bigint);",
    );
    let run = desk.analyze(&["f", "--schema", "f/c/schema.sql"]);
    assert_eq!(verdicts(&run), ["c|problems", "b|cannot-tell", "d|cannot-tell", "a|healthy"]);
    assert_eq!(desk.analyze(&["--schema", "f/c/schema.sql"]).problems(), ["index-audit:missing"]);
}

#[test]
fn a_mute_can_name_a_server() {
    let desk = Desk::new();
    desk.write("f/a/slow.log", log("mysql-no-index")).write("f/b/slow.log", log("mysql-no-index"));
    desk.write("c.toml", "[[mute]]\nrule = 'poll-full-scan'\nserver = 'a'\nreason = 'retired'");
    assert_eq!(verdicts(&desk.analyze(&["f", "--config", "c.toml"])), ["b|problems", "a|cannot-tell"]);
}

const SAMPLES: [&str; 3] = ["mysql-no-index", "mysql-backlog", "mysql-healthy"];

proptest! {
    #![proptest_config(ProptestConfig { cases: 8, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn other_servers_and_the_order_of_files_change_no_diagnosis(
        sample_index in 0..SAMPLES.len(),
        others in [0..SAMPLES.len(), 0..SAMPLES.len()],
        paths in Just(vec!["own/1.log", "own/2.log", "x/slow.log", "y/slow.log"]).prop_shuffle(),
    ) {
        let desk = Desk::new();
        let log_of_own = log(SAMPLES[sample_index]);
        let middle = log_of_own.len() / 2;
        let cut = middle + log_of_own[middle..].windows(7).position(|text| text == b"# Time:").unwrap();
        desk.write("own/1.log", &log_of_own[..cut]).write("own/2.log", &log_of_own[cut..]);
        desk.write("x/slow.log", log(SAMPLES[others[0]])).write("y/slow.log", log(SAMPLES[others[1]]));
        let diagnosis = |run: Run, server: &str| {
            let rows = run.cells("findings.csv", &["server", "rule", "cause", "severity", "confidence", "calls"]);
            let all = rows.into_iter().chain(verdicts(&run));
            all.filter_map(|row| Some(row.strip_prefix(&format!("{server}|"))?.to_owned())).collect::<Vec<_>>()
        };
        let alone = diagnosis(desk.write("whole.log", &log_of_own).analyze(&["whole.log"]), "");
        prop_assert_eq!(diagnosis(desk.analyze(&paths), "own"), alone);
    }
}
