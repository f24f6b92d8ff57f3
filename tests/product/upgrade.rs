//! What earlier releases stored still opens, and none of their problems is announced again.
//!
//! Release b4d77db wrote the fixtures with the `config.toml` beside them, over two nights. The polls of `db1` scan, those
//! of `db2` were fixed on the second night, `db3` is muted, and `db4` has only a snapshot, which lacks the index.
//!
//! Release 84efffd wrote its fixtures with its `config.toml` from the files in `logs.tar.gz`. `shop` has every source, a leak
//! that stalls its scheduler, and a faulty configuration. `billing` has only an application's log, with a leak. `mail` has
//! only a snapshot, with hung workers. `orders` has only a slow log, with polls that scan and a muted scan.

use std::io::Read;

use crate::nights::{HEALTHY, night, night_s};
use crate::run::{Desk, Run, in_project};
use crate::shop::{SOURCES, Source};

fn stored(name: &str) -> Vec<u8> {
    stored_by("b4d77db", name)
}

fn stored_by(release: &str, name: &str) -> Vec<u8> {
    let file = std::fs::File::open(in_project(&format!("tests/fixtures/release-{release}/{name}.gz"))).unwrap();
    let mut bytes = Vec::new();
    flate2::read::GzDecoder::new(file).read_to_end(&mut bytes).unwrap();
    bytes
}

fn third_night() -> Desk {
    let desk = Desk::new();
    desk.write("config.toml", std::fs::read(in_project("tests/fixtures/release-b4d77db/config.toml")).unwrap());
    for (server, rows) in [("db1", 50_000), ("db2", HEALTHY), ("db3", 70_000)] {
        desk.write(&format!("logs/{server}/slow.log.2"), night(2, rows));
    }
    let later = crate::snapshot_input::fixture("mysql-no-index.snapshot").replace("17983539", "17983540");
    desk.write("logs/db4/tonight.snapshot", later);
    desk
}

fn assert_nothing_is_news(run: &Run) {
    assert_eq!((run.code, run.stdout.as_str()), (0, ""), "{}", run.stderr);
    let mut changes = run.cells("changes.csv", &["server", "status"]);
    changes.sort();
    assert_eq!(changes, ["eu/db1|unchanged", "eu/db3|unchanged", "eu/db4|unchanged"]);
}

#[test]
fn its_history_and_config_open_and_match() {
    let desk = third_night();
    desk.write("history.db", stored("history.db")).write("logs/db1/slow.log.1", night(1, 50_000));
    let run = desk.analyze(&["--config", "config.toml"]);
    assert_nothing_is_news(&run);
    assert_eq!(run.trend("polls").iter().filter(|point| point.ends_with("|40")).count(), 9);
    assert_eq!(
        desk.query("SELECT server, status FROM problems ORDER BY server"),
        ["eu/db1|open", "eu/db2|fixed", "eu/db3|muted", "eu/db4|open"]
    );
}

#[test]
fn its_report_opens_as_a_baseline_and_matches() {
    let desk = third_night();
    desk.write("before/report.json", stored("report.json"));
    assert_nothing_is_news(&desk.analyze(&["--config", "config.toml", "--baseline", "before"]));
    let plain = desk.analyze(&["logs", "--server", "eu", "--baseline", "before"]);
    assert_eq!(plain.cells("changes.csv", &["status"]), ["unchanged"; 3]);
}

/// That release read three nights of `db1_DATE` (sick), `db2_DATE` (healthy) and `db3` (sick).
#[test]
fn its_servers_with_dates_in_their_names_are_merged() {
    let desk = Desk::new();
    desk.write("history.db", stored("history-with-dated-names.db"));
    for (folder, rows) in [("db1_20250304", 50_000), ("db2_20250304", HEALTHY), ("db3", 70_000)] {
        desk.write(&format!("logs/{folder}/slow.log"), night(3, rows));
    }
    let run = desk.watch(&[]);
    assert_eq!((run.code, run.stdout.as_str()), (0, ""), "{}", run.stderr);
    assert_eq!(run.cells("changes.csv", &["server", "status"]), ["db3|unchanged", "db1|unchanged"]);
    assert_eq!(desk.query("SELECT server FROM servers"), ["db1", "db2", "db3"]);
    assert_eq!(desk.query("SELECT server, sum(polls) FROM days GROUP BY server"), ["db1|160", "db2|160", "db3|160"]);
    let open = "SELECT server, date(first_seen_us / 1e6, 'unixepoch') FROM problems WHERE status = 'open'";
    assert_eq!(desk.query(open), ["db1|2025-03-01", "db3|2025-03-01"]);
}

#[test]
fn a_problem_that_it_had_not_seen_for_days_is_news_when_it_returns() {
    let desk = third_night();
    desk.write("history.db", stored("history.db"));
    // A week of logs that showed neither the problem nor health moved only the server's last record.
    let week_later = "UPDATE servers SET last_record_us = last_record_us + 7 * 86400000000 WHERE server = 'eu/db1'";
    desk.query(week_later);
    desk.write("logs/db1/slow.log.2", night(9, 50_000));
    assert_eq!(desk.analyze(&["--config", "config.toml"]).news(), ["poll-full-scan (eu/db1 jobs TRIGGERS) is new"]);
}

const WITH_HISTORY: [&str; 4] = ["--config", "config.toml", "--history", "history.db"];
const WITH_STATE: [&str; 6] = ["--config", "config.toml", "--state", "state.json", "--baseline", "before"];
const WITH_BASELINE: [&str; 4] = ["--config", "config.toml", "--baseline", "before"];

/// The logs that release 84efffd read, and all that it stored.
fn fleet() -> Desk {
    let desk = Desk::new();
    tar::Archive::new(&stored_by("84efffd", "logs.tar")[..]).unpack(desk.path("")).unwrap();
    desk.write("config.toml", std::fs::read(in_project("tests/fixtures/release-84efffd/config.toml")).unwrap());
    desk.write("history.db", stored_by("84efffd", "history.db"))
        .write("state.json", stored_by("84efffd", "state.json"));
    desk.write("before/report.json", stored_by("84efffd", "report.json"));
    desk
}

fn assert_is_silent(run: &Run) {
    assert_eq!((run.code, run.stdout.as_str()), (0, ""), "{}", run.stderr);
    let statuses = run.cells("changes.csv", &["status"]);
    assert!(statuses.iter().all(|status| status != "new" && status != "fixed"), "{statuses:?}");
}

#[test]
fn the_stores_of_84efffd_know_what_was_read_and_keep_every_problem() {
    for flags in [&WITH_HISTORY[..], &WITH_STATE] {
        let desk = fleet();
        let run = desk.analyze(flags);
        assert_is_silent(&run);
        assert_eq!(run.statements(), 0, "{flags:?}");
        let report: serde_json::Value = serde_json::from_str(&run.files["report.json"]).unwrap();
        let problems = report["baseline"].as_array().unwrap();
        let mut rules: Vec<&str> = problems.iter().map(|problem| problem["rule"].as_str().unwrap()).collect();
        rules.sort_unstable();
        let all =
            ["config-audit", "poll-full-scan", "pool-pressure", "pool-pressure", "scheduler-stalled", "table-scan"];
        assert_eq!(rules, all, "{flags:?}");
    }
}

#[test]
fn the_history_of_84efffd_keeps_its_rows() {
    let desk = fleet();
    let tables = [
        "SELECT * FROM days",
        "SELECT * FROM snapshots",
        "SELECT sum(count) FROM application_days",
        "SELECT id, status, first_seen_us, last_reported_us FROM problems ORDER BY id",
    ];
    let before = tables.map(|select| desk.query(select));
    assert!(before.iter().all(|rows| !rows.is_empty()));
    assert_is_silent(&desk.analyze(&WITH_HISTORY));
    assert_eq!(tables.map(|select| desk.query(select)), before);
}

#[test]
fn the_report_of_84efffd_matches_the_same_files() {
    let run = fleet().analyze(&WITH_BASELINE);
    assert_is_silent(&run);
    assert_eq!(run.cells("changes.csv", &["status"]), ["unchanged"; 6]);
}

#[test]
fn the_problems_of_84efffd_go_on_whichever_sources_come_next() {
    for flags in [&WITH_HISTORY[..], &WITH_STATE] {
        for sources in SOURCES.chunks(1).chain([&SOURCES[..]]) {
            let desk = fleet();
            for source in SOURCES {
                let path = format!("logs/shop/{}", source.file_name());
                if sources.contains(&source) {
                    desk.write(&path, source.text(night_s(1)));
                } else if source != Source::SlowLog {
                    std::fs::remove_file(desk.path(&path)).unwrap();
                }
            }
            let billing = std::fs::read_to_string(desk.path("logs/billing/app.log")).unwrap();
            desk.write("logs/billing/app.log", billing.replace("2025-03-01", "2025-03-02"));
            assert_is_silent(&desk.write("logs/orders/slow.log", night(1, 50_000)).analyze(flags));
        }
    }
}
