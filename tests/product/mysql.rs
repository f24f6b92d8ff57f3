//! The slow log, as each server of the MySQL family writes it.

use std::collections::BTreeSet;

use crate::run::{Run, analyze, in_project};

/// A Quartz statement, so that `statements.csv` lists it. No report may hold its literal.
pub const SQL: &str = "SELECT * FROM QRTZ_TRIGGERS WHERE TRIGGER_NAME = 'hush'";
pub const NORMALISED: &str = "select * from qrtz_triggers where trigger_name = ?";

/// Six lines that end at `second` past 01:15 UTC and take 2.5 s.
pub fn record(second: u32, database: &str) -> String {
    format!(
        "# Time: 2025-03-04T01:15:{second:02}.000000Z\n# User@Host: sched[sched] @  [192.0.2.10]  Id:    41\n\
         # Query_time: 2.500000  Lock_time: 0.250000 Rows_sent: 1  Rows_examined: 70\nuse {database};\n\
         SET timestamp=1741050900;\n{SQL};\n"
    )
}

/// Analyses one file, lists its executions, and checks that no literal got out.
pub fn listed(content: impl AsRef<[u8]>, flags: &[&str]) -> Run {
    let run = analyze(content, &[&["--statements"], flags].concat());
    for text in run.files.values().chain([&run.stdout, &run.stderr]) {
        assert!(!text.contains("hush"), "a literal in: {text}");
    }
    run
}

pub fn executions(run: &Run) -> Vec<String> {
    run.cells("statements.csv", &["time", "database", "user", "client", "duration_ms", "rows_examined", "rows_sent"])
}

/// The line of each execution.
pub fn lines(run: &Run) -> Vec<u64> {
    let sources = run.cells("statements.csv", &["source"]);
    sources.iter().map(|source| source.rsplit_once(':').unwrap().1.parse().unwrap()).collect()
}

/// `format|statements|total_time_s|skipped_records` of each file.
pub fn totals(run: &Run) -> Vec<String> {
    run.cells("inputs.csv", &["format", "statements", "total_time_s", "skipped_records"])
}

const BANNER: &str = "/rdsdbbin/oscar/bin/mysqld, Version: 8.0.32 (Source distribution). started with:\n\
                      Tcp port: 3306  Unix socket: /tmp/mysql.sock\nTime                 Id Command    Argument\n";

#[test]
fn each_server_gives_the_same_execution() {
    let user = "# User@Host: sched[sched] @ app1 [192.0.2.10]";
    let measures = "# Query_time: 2.000000  Lock_time: 0.250000 Rows_sent: 1  Rows_examined: 70";
    let old = "# Time: 250304  9:15:02";
    let iso = "# Time: 2025-03-04T01:15:02.000000Z";
    let at_end = "SET timestamp=1741050902;";
    let at_start = "SET timestamp=1741050900;";
    for (server, header) in [
        ("5.0", format!("{old} {user}\n# Query_time: 2  Lock_time: 0  Rows_sent: 1  Rows_examined: 70\nuse jobs;")),
        ("5.5", format!("{user}\n{measures}\nuse jobs;\nSET last_insert_id=7,insert_id=9,timestamp=1741050902;")),
        ("5.6", format!("{old}\n{user}  Id:    41\n{measures}\nuse `jobs`;\n{at_end}")),
        ("5.7", format!("# Time: 2025-03-04T03:15:02.000000+02:00\n{user}  Id: 41\n{measures}\nuse jobs;\n{at_end}")),
        ("8.0.14 to 9", format!("{iso}\n{user}  Id: 41\n{measures}\nuse jobs;\n{at_start}")),
        ("RDS", format!("{BANNER}{BANNER}{iso}\n{user}  Id: 41\n{measures}\nuse jobs;\n{at_start}")),
        ("Cloud SQL", format!("{iso}\n{user}  thread_id: 41  server_id: 1234567\n{measures}\nuse jobs;\n{at_start}")),
        (
            "log_slow_extra",
            format!(
                "{iso}\n{user}  Id: 41\n{measures} Thread_id: 41 Errno: 0 Killed: 0 Read_rnd_next: 9 Start:  \
                 End: 2025-03-04T01:15:02.000000Z\nuse jobs;\n{at_start}"
            ),
        ),
        (
            "MariaDB",
            format!(
                "{old}\n{user}\n# Thread_id: 41  Schema: jobs  QC_hit: No\n{measures}\n# Rows_affected: 0  Bytes_sent: 88\n\
                 #\n# explain: id\ttable\tpossible_keys\n# explain: 1\tQRTZ_TRIGGERS\tPRIMARY\n#\n{at_start}"
            ),
        ),
        (
            "Percona",
            format!(
                "{iso}\n{user}  Id: 41\n# Schema: jobs  Last_errno: 0  Killed: 0\n{measures}  Rows_affected: 0\n\
                 #   InnoDB_rec_lock_wait: 0.000000\n# No InnoDB statistics available for this query\n{at_end}"
            ),
        ),
        (
            "TiDB",
            format!(
                "# Time: 2025-03-04T09:15:02.000000123+08:00\n# Txn_start_ts: 4564\n{user}\n# Conn_ID: 41\n# Query_time: 2\n\
                 # Process_keys: 70 Total_keys: 71\n# DB: jobs\n# Result_rows: 1\n# Prev_stmt: SET @a = 'DB: hush';\nuse jobs;"
            ),
        ),
    ] {
        let run = listed(format!("{header}\n{SQL};\n"), &["--timezone", "+08:00"]);
        assert_eq!(executions(&run), ["2025-03-04T09:15:02+08:00|jobs|sched|192.0.2.10|2000.000|70|1"], "{server}");
        assert_eq!((run.code, totals(&run)), (0, vec!["mysql|1|2.000000|0".into()]), "{server}");
        assert_eq!(run.cells("queries.csv", &["query"]), [NORMALISED], "{server}");
    }
}

#[test]
fn short_format_has_no_user() {
    let record = format!(
        "# Query_time: 1.5  Lock_time: 0.0 Rows_sent: 1  Rows_examined: 7\nSET timestamp=1741050902;\n{SQL};\n"
    );
    let run = listed(record.repeat(2), &[]);
    assert_eq!(executions(&run), ["2025-03-04T01:15:02Z||||1500.000|7|1"; 2]);
    assert_eq!(lines(&run), [1, 4]);
}

#[test]
fn tidb_keeps_its_arguments_and_its_use_to_one_record() {
    let record = |rest: &str| format!("# Time: 2025-03-04T01:15:02Z\n# Txn_start_ts: 1\n# Query_time: 1\n{rest};\n");
    let prepared = "# DB: jobs\nuse jobs;\nSELECT * FROM QRTZ_TRIGGERS WHERE TRIGGER_NAME = ? [arguments: hush]";
    let run = listed(record(prepared) + &record(SQL), &[]);
    assert_eq!(run.cells("statements.csv", &["database"]), ["jobs", ""]);
    assert_eq!(run.cells("queries.csv", &["query"]), [NORMALISED; 2]);
}

#[test]
fn use_carries_over_until_a_banner() {
    let bare = |second| record(second, "x").replace("use x;\n", "");
    let run = listed([bare(1), record(2, "jobs"), bare(3), BANNER.into(), bare(4), record(5, "shop")].concat(), &[]);
    assert_eq!(run.cells("statements.csv", &["database"]), ["", "jobs", "jobs", "", "shop"]);
    assert_eq!(lines(&run), [1, 6, 12, 20, 25]);
}

#[test]
fn throttling_and_sampling_are_told_and_never_scaled() {
    let summary = record(2, "jobs").replace(SQL, "throttle:         12 'index not used' warning(s) suppressed.");
    let sampled = record(2, "jobs").replace("use ", "# Log_slow_rate_type: query  Log_slow_rate_limit: 100\nuse ");
    for (second, maxima) in [(summary, vec!["", "2500.000"]), (sampled, vec!["2500.000"])] {
        let run = listed(record(1, "jobs") + &second, &[]);
        assert_eq!(totals(&run), ["mysql|2|5.000000|0"]);
        let mut found = run.cells("queries.csv", &["max_ms"]);
        found.sort();
        assert_eq!(found, maxima);
        assert!(run.cells("findings.csv", &["rule", "cause"]).contains(&"blind-spot|sampled".into()));
    }
}

#[test]
fn skipped_records_are_counted_and_located() {
    let wrapped = record(2, "jobs").replace("2.500000", "18446744073709.550781");
    let damaged = record(3, "jobs").replace("# Query_time: 2.500000", "# Query_time: ?");
    let run =
        listed(["AND a = 'hush';\n".into(), record(1, "jobs"), wrapped, damaged, record(4, "jobs")].concat(), &[]);
    assert_eq!((run.code, totals(&run)), (0, vec!["mysql|2|5.000000|3".into()]));
    let problem = "3 skipped, at line 1 (text outside any record), line 8 (an impossible duration, from a clock that \
                   stepped back), line 14 (a damaged or unknown record)";
    assert_eq!(run.cells("inputs.csv", &["problem"]), [problem]);
    assert!(run.stdout.contains("3 skipped"), "{}", run.stdout);
}

#[test]
fn a_log_that_is_mostly_skipped_is_lost_input() {
    let damaged = record(3, "jobs").replace("2.500000", "?");
    assert_eq!(listed(record(1, "jobs") + &damaged.repeat(10), &[]).code, 3);
    assert_eq!(listed(BANNER.to_owned() + &damaged.repeat(3), &[]).code, 3);
}

#[test]
fn the_general_log_has_the_same_banner_and_is_refused() {
    let run = listed(BANNER.to_owned() + &format!("2025-03-04T01:15:02.000000Z\t   41 Query\t{SQL}\n").repeat(9), &[]);
    assert_eq!(run.code, 2);
    assert!(run.stderr.contains("not a MySQL slow log"), "{}", run.stderr);
    assert_eq!(totals(&listed(BANNER, &[])), ["mysql|0|0.000000|0"]);
    assert_eq!(totals(&listed(format!("{BANNER}# Ti"), &[])), ["mysql|0|0.000000|1"]);
}

#[test]
fn a_slice_that_starts_in_a_statement_is_not_taken_for_an_export() {
    for start in [
        "{\"note\": \"hush\"}');",
        "[{\n  \"note\": 1}]');",
        "  timestamp, message\nFROM audit;",
        "sql, duration\nFROM t;",
    ] {
        let run = listed(format!("{start}\n{}", record(1, "jobs")), &[]);
        assert_eq!(totals(&run), ["mysql|1|2.500000|1"], "{start}");
    }
}

#[test]
fn the_error_log_in_the_same_stream_stays_out_of_statements() {
    let warning = "2025-03-04T01:15:01.500000Z 7 [Warning] [MY-010055] [Server] Aborted connection 7 to db: 'jobs'\n";
    let run = listed([&record(1, "jobs"), warning, &record(2, "jobs")].concat(), &[]);
    assert_eq!(run.cells("queries.csv", &["calls", "query"]), [format!("2|{NORMALISED}")]);
}

#[test]
fn spaces_at_line_ends_change_nothing() {
    let run = listed(record(1, "jobs").replace('\n', "  \n"), &[]);
    assert_eq!(run.cells("queries.csv", &["database", "query"]), [format!("jobs|{NORMALISED}")]);
}

/// The statements, their time and the number of classes in a file of `tests/fixtures`.
pub fn fixture(name: &str) -> String {
    let run = analyze(std::fs::read(in_project(&format!("tests/fixtures/{name}.log"))).unwrap(), &[]);
    let called = run.rows("queries.csv").into_iter().filter(|row| row["calls"] != "0");
    let classes: BTreeSet<_> = called.map(|row| row["query_id"].clone()).collect();
    format!("{}|{}", run.cells("inputs.csv", &["statements", "total_time_s"])[0], classes.len())
}

#[test]
fn awkward_logs_add_up() {
    for (name, expected) in [
        ("banner-after-statement", "3|6.750000|1"),
        ("binary-literal-escapes", "3|3.060000|1"),
        ("crlf-line-endings", "3|4.875000|2"),
        ("database-carry-over", "6|21.000000|2"),
        ("hash-inside-literal", "4|5.000000|2"),
        ("lists-without-space", "4|4.600000|2"),
        ("mariadb-empty-schema", "4|5.250040|3"),
        ("use-as-statement", "4|1.900300|3"),
    ] {
        assert_eq!(fixture(&format!("mysql/{name}")), expected, "{name}");
    }
}
