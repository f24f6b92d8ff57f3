//! Real snapshots as input: alone, with logs, in fleets, damaged, and from night to night.

use std::io::{Read, Write};

use crate::run::{Desk, Run, analyze, in_project, sample};

/// Output of the script in format 1, which every later release must read.
pub fn fixture(name: &str) -> String {
    let file = std::fs::File::open(in_project(&format!("tests/fixtures/snapshot-v1/{name}.gz"))).unwrap();
    let mut text = String::new();
    flate2::read::GzDecoder::new(file).read_to_string(&mut text).unwrap();
    text
}

pub fn healthy() -> String {
    fixture("mysql-healthy.snapshot")
}

fn unindexed() -> String {
    fixture("mysql-no-index.snapshot")
}

fn verdicts(run: &Run) -> Vec<String> {
    run.cells("servers.csv", &["server", "verdict"])
}

#[test]
fn a_snapshot_is_known_by_its_content_also_zipped_and_as_windows_saves_it() {
    let text = format!("\u{feff}{}", healthy().replace('\n', "\r\n"));
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    archive.start_file("out.txt", zip::write::SimpleFileOptions::default()).unwrap();
    archive.write_all(&utf16).unwrap();
    for content in [healthy().into_bytes(), text.into_bytes(), archive.finish().unwrap().into_inner(), utf16] {
        let run = analyze(content, &[]);
        assert_eq!((run.code, verdicts(&run)), (0, vec!["|healthy".into()]), "{}", run.stdout);
        assert_eq!(run.cells("inputs.csv", &["format"]), ["snapshot"]);
        let mut open = run.cells("checklist.csv", &["rule", "status"]);
        open.retain(|row| !row.ends_with("|passed"));
        open.retain(|row| !row.starts_with("jvm-pressure") && !row.starts_with("job-failure"));
        let newer = ["unsafe-cluster", "large-job-data", "missed-firings", "crowded-schedule"];
        assert_eq!(open, newer.map(|rule| format!("{rule}|not-checked")), "its script was older");
    }
}

#[test]
fn a_damaged_snapshot_is_reported_and_never_healthy() {
    let whole = healthy();
    let with_error =
        whole.replacen("qrtz_digest_snapshot\n{\"qrtz\": \"end\"}", "ERROR 1205 (HY000) at line 9: secret", 1);
    let after_other_text = whole.replacen("{\"due\"", "Warning: {\"due\"", 1);
    for (text, problem) in [
        (&whole[..whole.len() - 9], "cut off"),
        (&with_error, "client's error 1205"),
        (&after_other_text, "is damaged"),
    ] {
        let run = analyze(text, &[]);
        assert_eq!((run.code, verdicts(&run)), (3, vec!["|cannot-tell".into()]));
        assert!(
            run.stderr.contains(problem) && run.files.values().all(|file| !file.contains("secret")),
            "{}",
            run.stderr
        );
    }
    let cut = analyze(&unindexed()[..unindexed().len() / 2], &[]);
    assert_eq!((cut.code, cut.problems()), (3, vec!["poll-full-scan:missing-index".into()]));
}

#[test]
fn a_client_that_could_not_connect_or_the_script_itself_gets_a_clear_error() {
    let script = Desk::new().run(&["snapshot", "postgres"]).stdout;
    for (text, message) in
        [("", "could connect"), ("ERROR 1045 (28000): denied", "error 1045"), (&script, "script itself")]
    {
        let desk = Desk::new();
        let alone = desk.write("db.snapshot", text).analyze(&["db.snapshot"]);
        assert!(alone.code == 2 && alone.stderr.contains(message), "{}", alone.stderr);
        let with_log = desk.write("slow.log", sample("mysql-healthy")).analyze(&["db.snapshot", "slow.log"]);
        assert_eq!((with_log.code, verdicts(&with_log)), (3, vec!["|cannot-tell".into()]));
    }
}

#[test]
fn a_log_and_a_snapshot_make_one_finding_whose_evidence_names_its_source() {
    let desk = Desk::new();
    desk.write("a", fixture("postgres-lock-holder.snapshot")).write("b", fixture("postgres-lock-holder.log"));
    let alone = desk.analyze(&["b"]);
    assert!(alone.stdout.contains("qrtz-digest snapshot postgres | psql"), "{}", alone.stdout);
    let both = desk.analyze(&["a", "b"]);
    assert_eq!(both.cells("findings.csv", &["cause", "confidence", "database"]), ["long-transaction|confirmed|app"]);
    let evidence = &both.rows("findings.csv")[0]["evidence"];
    assert!(
        ["(snapshot) The main holder", "shop@127.0.0.1", "(log) "].iter().all(|part| evidence.contains(part)),
        "{evidence}"
    );
    assert!(!both.stdout.contains("qrtz-digest snapshot"));
    assert!(both.cells("pools.csv", &["user", "open", "runs_quartz"]).contains(&"scheduler|16|true".into()));
}

#[test]
fn an_index_that_exists_today_does_not_overrule_an_earlier_log() {
    let desk = Desk::new();
    desk.write("now", healthy().replace("\"app\"", "\"orders\"")).write("then", sample("mysql-no-index"));
    let run = desk.analyze(&["now", "then"]);
    assert_eq!(run.problems(), ["poll-full-scan:missing-index"]);
    let finding = &run.rows("findings.csv")[0];
    assert!(finding["evidence"].contains("index existed") && finding["fix_sql"].is_empty(), "{finding:?}");
}

#[test]
fn a_snapshot_shows_an_index_to_be_fixed_but_not_a_backlog_of_another_day() {
    for (log, database, status) in [("mysql-no-index", "orders", "fixed"), ("mysql-backlog", "reports", "not-seen")] {
        let desk = Desk::new();
        desk.write("then", sample(log)).write("now", healthy().replace("\"app\"", &format!("\"{database}\"")));
        desk.analyze(&["then"]);
        assert_eq!(desk.analyze(&["now", "--baseline", "qrtz-report"]).cells("changes.csv", &["status"]), [status]);
    }
}

#[test]
fn a_small_tables_missing_index_is_no_news_and_is_fixed_without_the_lesser_ones() {
    let desk = Desk::new();
    for (night, lacking, status) in
        [(0, "IDX_QRTZ_", "new"), (1, "IDX_QRTZ_", "unchanged"), (2, "IDX_QRTZ_J_", "fixed")]
    {
        let snapshot = crate::nights::healthy_snapshot_at(crate::nights::night_s(night)).replace("20007", "11");
        let lines: Vec<_> = snapshot.lines().filter(|line| !line.contains(lacking)).collect();
        let run = desk.write("logs/db.snapshot", lines.join("\n") + "\n").watch(&["--fail-on", "warning"]);
        assert_eq!(run.cells("changes.csv", &["status", "rule"]), [format!("{status}|index-audit")]);
        assert_eq!((run.code, &*run.stdout), (0, ""));
    }
}

#[test]
fn slow_commits_in_quartzs_database_defeat_a_healthy_snapshot() {
    let with_commits = |count: u32, seconds: f64, database: &str| {
        let commit = |minute| {
            format!(
                "# Time: 2026-12-27T02:{minute:02}:00.000000Z\n# User@Host: app[app] @  [192.0.2.1]  Id: 7\n\
                 # Query_time: {seconds:.6}  Lock_time: 0.000000 Rows_sent: 0  Rows_examined: 0\nuse {database};\nCOMMIT;\n"
            )
        };
        let log: String = (0..count).map(commit).collect();
        Desk::new().write("db/slow.log", log).write("db/a.snapshot", healthy()).analyze(&["db"])
    };
    let stalled = with_commits(40, 3.0, "app");
    assert_eq!(verdicts(&stalled), ["|cannot-tell"]);
    assert!(stalled.stdout.contains("40 commits in Quartz's database took 500 ms or more"), "{}", stalled.stdout);
    for run in [with_commits(2, 3.0, "app"), with_commits(40, 0.12, "app"), with_commits(40, 3.0, "warehouse")] {
        assert_eq!(verdicts(&run), ["|healthy"]);
    }
}

#[test]
fn a_snapshot_never_speaks_for_another_server() {
    let desk = Desk::new();
    desk.write("fleet/db1/slow.log", sample("mysql-no-index")).write("fleet/db2/tonight", healthy());
    assert_eq!(verdicts(&desk.analyze(&["fleet"])), ["db1|problems", "db2|healthy"]);
    desk.write("flat/a.snapshot", unindexed()).write("flat/b.snapshot", healthy());
    assert_eq!(verdicts(&desk.analyze(&["flat"])), ["a.snapshot|problems", "b.snapshot|healthy"]);
}

#[test]
fn snapshots_that_may_be_of_clones_are_one_server_only_under_one_name() {
    let snapshot = fixture("postgres-lock-holder.snapshot");
    let servers = |one: &str, other: &str| {
        Desk::new()
            .write(one, &snapshot)
            .write(other, format!("\n{snapshot}"))
            .analyze(&["db"])
            .cells("servers.csv", &["server"])
    };
    assert_eq!(servers("db/orders.snapshot", "db/billing.snapshot"), ["billing.snapshot", "orders.snapshot"]);
    assert_eq!(servers("db/jobs-2026-03-04.snapshot", "db/jobs-2026-03-05.snapshot"), [""]);
}

#[test]
fn state_and_selection_apply_to_a_snapshot() {
    let desk = Desk::new();
    let night = |flags: &[&str]| verdicts(&desk.analyze(&[&["tonight"], flags].concat()));
    desk.write("tonight", healthy());
    for flags in [["--database", "other"], ["--until", "2020-01-01"]] {
        assert_eq!(night(&flags), ["|cannot-tell"]);
    }
    assert_eq!([(); 2].map(|()| night(&["--state", "state"])), [["|healthy"], ["|cannot-tell"]]);
    desk.write("tonight", unindexed());
    assert_eq!(night(&["--state", "state"]), ["|problems"]);
}

#[test]
fn the_scripts_own_statements_in_a_log_are_left_out() {
    let record = |sql: &str| {
        format!("2026-03-04 01:10:00.000 UTC [77] monitor@jobs LOG:  duration: 2200.000 ms  statement: {sql}\n")
    };
    let log = [
        "SELECT count(*) AS qrtz_digest_snapshot FROM qrtz_triggers t WHERE trigger_state = 'BLOCKED'",
        "SELECT FROM pg_sleep(0.13) AS qrtz_digest_snapshot;",
        "SELECT id FROM orders",
    ];
    let run = analyze(log.map(record).concat(), &[]);
    assert!(run.rows("queries.csv").len() == 1 && run.files["queries.csv"].contains("orders"), "{}", run.stdout);
}
