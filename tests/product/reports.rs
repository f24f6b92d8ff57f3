//! What the report files hold, and what they must never hold.

use regex::bytes::{Captures, Regex};

use crate::run::{Desk, analyze, in_project, native, sample};

#[test]
fn the_totals_add_up_and_match_the_servers_own() {
    let run = analyze(sample("mysql-no-index"), &[]);
    assert_eq!(
        run.cells("inputs.csv", &["format", "statements", "total_time_s", "skipped_records"]),
        ["mysql|2209|5.147957|0"]
    );
    let micros = |row: &crate::run::Row| row["total_time_s"].replace('.', "").parse::<u64>().unwrap();
    assert_eq!((run.statements(), run.rows("queries.csv").iter().map(micros).sum()), (2209, 5_147_957));
    let poll = &run.cells("queries.csv", &["operation", "calls", "rows_examined", "scan_calls", "max_ms"])[0];
    assert!(poll.starts_with("acquire-triggers|68|1360612|68|119.7"), "{poll}");
    assert_eq!(run.cells("tables.csv", &["table", "handbook_pool_impact"])[0], "TRIGGERS|high");
    let shares: f64 = run.rows("tables.csv").iter().map(|row| row["pool_share"].parse::<f64>().unwrap()).sum();
    assert!((shares - 1.0).abs() < 0.001);
    assert_eq!(run.rows("timeline.csv").iter().map(|row| row["statements"].parse::<u64>().unwrap()).sum::<u64>(), 2209);
}

#[test]
fn a_query_id_is_the_same_in_every_release_and_on_both_engines() {
    let mysql = analyze("# Query_time: 1\nSELECT `a` FROM t WHERE b IN (1, 2) AND c = 'x';\n", &[]);
    let postgres = analyze("LOG:  duration: 1.0 ms  execute S_1: select a from T where b in ($1) and c=$2\n", &[]);
    for run in [mysql, postgres] {
        assert_eq!(
            run.cells("queries.csv", &["query_id", "query"]),
            ["q7ec44a41444bb161|select a from t where b in (...) and c = ?"]
        );
    }
}

#[test]
fn what_the_log_does_not_tell_is_an_empty_cell() {
    let run = analyze("LOG:  duration: 2.000 ms  statement: SELECT 1\nLOG:  duration: 1.000 ms\n", &[]);
    let columns =
        ["query", "calls", "mean_ms", "p50_ms", "lock_time_s", "rows_examined", "scan_calls", "first_seen", "worst_at"];
    assert_eq!(run.cells("queries.csv", &columns), ["select ?|1|2.000|2.000|||||input.log:1", "(no text)|0|||||||"]);
}

#[test]
fn no_literal_is_shown_unless_asked_for() {
    let secret = regex::Regex::new(r"canary-7f3a|63616e617279|sync-\d|PAID|订单").unwrap();
    let desk = Desk::new();
    let samples = in_project("samples");
    let run = desk.analyze(&[samples.to_str().unwrap(), "--statements", "--state", "state.json"]);
    let state = std::fs::read_to_string(desk.path("state.json")).unwrap();
    for text in run.files.values().chain([&run.stdout, &state]) {
        assert!(!secret.is_match(text), "{:?}", secret.find(text));
    }
    assert!(desk.analyze(&[samples.to_str().unwrap(), "--show-literals"]).files["queries.csv"].contains("canary-7f3a"));
}

#[test]
fn log_text_stays_text_in_a_spreadsheet_and_a_terminal() {
    let wait = "# User@Host: [@SUM(1)] @ [-2+3]\n# Query_time: 3\nuse =cmd|'/c calc'!A1\u{1b}[2J;\nSELECT * FROM QRTZ_LOCKS WHERE LOCK_NAME = 'a' FOR UPDATE;\n";
    let run = analyze(wait.repeat(2), &["--statements"]);
    assert_eq!(
        run.cells("statements.csv", &["database", "user", "client"])[0],
        "'=cmd|'/c calc'!A1\u{fffd}[2J|'@SUM(1)|'-2+3"
    );
    assert!(run.stdout.contains("calc") && !run.stdout.contains('\u{1b}'));
}

#[test]
fn statements_csv_has_the_rows_of_plans_that_come_late() {
    let run = analyze(sample("postgres-numeric-cast"), &["--statements"]);
    let rows = run.cells("statements.csv", &["operation", "rows_examined", "scan", "lock_name"]);
    assert_eq!(rows.len(), 1146);
    assert_eq!(rows.iter().filter(|row| *row == "acquire-triggers|20008|true|").count(), 82);
    assert!(rows.iter().filter(|row| row.starts_with("row-lock")).all(|row| row.ends_with("_ACCESS")));
}

#[test]
fn only_our_own_left_overs_are_removed() {
    let desk = Desk::new();
    desk.write("a.log", sample("mysql-healthy"))
        .write("qrtz-report/notes.txt", "mine")
        .write("qrtz-report/changes.csv", "mine too");
    assert!(desk.analyze(&["a.log", "--statements"]).files.contains_key("statements.csv"));
    let run = desk.analyze(&["."]);
    assert!(!run.files.contains_key("statements.csv"));
    assert_eq!((run.files["notes.txt"].as_str(), run.files["changes.csv"].as_str()), ("mine", "mine too"));
    assert_eq!(run.cells("inputs.csv", &["path"]), [native("./a.log")], "the report's folder is no input");
}

#[cfg(windows)]
#[test]
fn a_file_that_is_open_in_excel_leaves_the_whole_earlier_report() {
    use std::os::windows::fs::OpenOptionsExt;
    const FILE_SHARE_READ: u32 = 1;
    let desk = Desk::new();
    let before = desk.write("a.log", sample("mysql-healthy")).analyze(&["a.log"]);
    let _open = std::fs::File::options()
        .read(true)
        .share_mode(FILE_SHARE_READ)
        .open(desk.path("qrtz-report/clients.csv"))
        .unwrap();
    let refused = desk.write("a.log", sample("mysql-no-index")).analyze(&["a.log"]);
    assert!(refused.code == 2 && refused.stderr.contains("open in another program"), "{}", refused.stderr);
    assert!(refused.files == before.files);
}

#[test]
fn one_sick_hour_in_a_healthy_day_is_reported_with_its_time() {
    let time = Regex::new(r"(?m)^# Time: 2026-12-25T15").unwrap();
    let in_hour = |name, hour: u32| {
        let moved =
            time.replace_all(&sample(name), |_: &Captures| format!("# Time: 2026-12-25T{hour:02}")).into_owned();
        Regex::new(r"(?m)^use \w+;").unwrap().replace_all(&moved, &b"use jobs;"[..]).into_owned()
    };
    let day: Vec<u8> =
        (0..24).flat_map(|hour| in_hour(if hour == 13 { "mysql-no-index" } else { "mysql-healthy" }, hour)).collect();
    let run = analyze(day, &[]);
    let [finding] = &run.rows("findings.csv")[..] else { panic!("{}", run.stdout) };
    assert_eq!((finding["rule"].as_str(), finding["cause"].as_str()), ("poll-full-scan", "missing-index"));
    assert!(finding["evidence"].contains("When: 2026-12-25 13:24:56 to 13:25:11 UTC."), "{}", finding["evidence"]);
    assert_eq!(finding["summary"], "68 of 1,701 polls read 20,009 rows to return 1");
}

#[test]
fn chinese_reports_keep_their_ids_and_open_in_excel() {
    let run = analyze(sample("mysql-no-index"), &["--lang", "zh-CN"]);
    assert!(run.stdout.starts_with("警告：68 次轮询中有 68 次扫描了 20,009 行，只返回 1 行\n"), "{}", run.stdout);
    assert!(
        run.files["findings.csv"].starts_with("\u{feff}severity,rule,")
            && run.files["findings.csv"].contains("warning,poll-full-scan,missing-index")
    );
    assert!(run.files["ticket.md"].contains("全表扫描") && run.files["report.html"].contains("连接池水位"));
    assert!(run.files["fixes.sql"].starts_with("-- "), "a client would take a byte order mark for SQL");
}

#[test]
fn the_page_and_the_ticket_stay_small_for_any_log() {
    let long = "<&>".repeat(2000);
    let record = |database: u32| {
        let head = format!(
            "# Time: 2025-03-04T00:{:02}:00Z\n# User@Host: [{long}] @ [{long}]\n# Query_time: 3 Lock_time: 0 Rows_sent: 1 Rows_examined: 9000\nuse d{database}{long};\n",
            database % 60
        );
        format!("{head}SELECT `{long}` FROM `{long}QRTZ_JOB_DETAILS` WHERE JOB_DATA = 1;\n")
    };
    let run = analyze((0..200).map(record).collect::<String>(), &[]);
    assert_eq!(run.problems().len(), 200);
    assert!(run.files["report.html"].len() < 2_000_000, "{}", run.files["report.html"].len());
    assert!(run.files["ticket.md"].chars().count() < 65_536);
}

#[test]
fn servers_that_poll_at_the_same_time_are_no_evidence_for_each_other() {
    let record = |second: u32, rows: u32, sql: &str| {
        format!(
            "# Time: 2025-03-04T01:00:{second:02}Z\n# Query_time: 0.05 Lock_time: 0 Rows_sent: 1 Rows_examined: {rows}\n\
             use jobs;\n{sql} AND TRIGGER_STATE = 'WAITING' AND NEXT_FIRE_TIME < 9;\n"
        )
    };
    let log = |rows| {
        let count = record(9, rows, "SELECT COUNT(*) FROM QRTZ_TRIGGERS WHERE MISFIRE_INSTR <> -1");
        let poll = |second| record(second, rows, "SELECT * FROM QRTZ_TRIGGERS WHERE NEXT_FIRE_TIME > 1");
        count + &(9..30).map(poll).collect::<String>()
    };
    let run = Desk::new().write("logs/production", log(20_000)).write("logs/staging", log(9)).analyze(&["logs"]);
    assert_eq!(run.problems(), ["poll-full-scan:missing-index"]);
    assert_eq!(run.cells("servers.csv", &["server", "problems"]), ["production|1", "staging|0"]);
}

#[test]
fn statements_that_crawl_for_no_known_reason_are_not_called_healthy() {
    let update = "# Query_time: 19\nuse catalog;\nUPDATE QRTZ_TRIGGERS SET PRIORITY = 1 WHERE TRIGGER_NAME = 'a';\n";
    assert!(analyze(sample("mysql-healthy"), &[]).stdout.starts_with("Healthy"));
    let run = analyze([&sample("mysql-healthy"), update.as_bytes()].concat(), &[]);
    assert_eq!(run.cells("findings.csv", &["cause"]), ["slow-statements"]);
    assert!(run.files["report.json"].contains("cannot-tell"));
}

#[test]
fn the_audit_keeps_to_the_databases_that_are_named() {
    let desk = Desk::new();
    desk.write("slow.log", "").write(
        "dump.sql",
        "USE `staging`;\nCREATE TABLE `QRTZ_TRIGGERS` (SCHED_NAME text, TRIGGER_STATE text, NEXT_FIRE_TIME bigint);\n",
    );
    let alters = |database| {
        desk.analyze(&["slow.log", "--schema", "dump.sql", "--database", database]).files["fixes.sql"].contains("ALTER")
    };
    assert_eq!((alters("staging"), alters("orders")), (true, false));
}
