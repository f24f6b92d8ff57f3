//! Files as people really hand them in: copied from a container, damaged by a server's fault, or not a slow log at all.

use crate::mysql::{NORMALISED, SQL, executions, listed, record, totals};
use crate::postgres::{line, statement};

fn behind(prefix: &str, text: &str) -> String {
    text.lines().map(|line| format!("{prefix}{line}\n")).collect()
}

#[test]
fn a_container_s_name_is_taken_off_every_line() {
    let stderr = (statement(1) + &statement(2)).replace(" WHERE", "\n\tWHERE");
    let error_entry = "2025-03-04T01:15:01.500000Z 0 [Note] [MY-010000] [Server] hush\n";
    let slow_log = (record(1, "jobs") + error_entry + &record(2, "jobs")).replace(" WHERE", "\nWHERE");
    for (format, text) in [("stderr", stderr), ("mysql", slow_log)] {
        for (prefix, other_prefix) in [
            ("db-1   | ", "web-1  | "),
            ("db_1 | 2025-03-04T01:16:00.123456789Z ", "web_1 | 2025-03-04T01:16:00.123456789Z "),
            ("\x1b[36mdb_1  |\x1b[0m ", "\x1b[33mweb_1 |\x1b[0m "),
            ("\x1b[36mdb-1  | \x1b[0m", "\x1b[33mweb-1  | \x1b[0m"),
            ("shop_db.1.x7k2@node1    | ", "shop_web.1.p3@node2    | "),
            ("[pod/db-0/postgres] ", "[pod/db-0/exporter] "),
        ] {
            let log = behind(prefix, &text).replace('\n', &format!("\n{other_prefix}ERROR:  hush\n"));
            let run = listed(&log, &[]);
            assert_eq!(totals(&run), [format!("container/{format}|2|5.000000|0")], "{log}");
            assert_eq!(run.cells("queries.csv", &["server", "database", "query"]), [format!("|jobs|{NORMALISED}")]);
        }
    }
}

#[test]
fn two_containers_are_two_servers() {
    let run = listed(behind("one-1  | ", &statement(1)) + &behind("two-1  | ", &statement(2)), &[]);
    assert_eq!(run.cells("servers.csv", &["server", "statements"]), ["one-1|1", "two-1|1"]);
}

#[test]
fn a_line_prefix_with_a_bar_is_no_container() {
    let log = format!("jobs | {}", statement(1));
    assert_eq!(totals(&listed(&log, &["--log-line-prefix", "%d | %m [%p] %u@%d "])), ["stderr|1|2.500000|0"]);
    assert_eq!(totals(&listed(log.replace(" WHERE", "\n\tWHERE"), &[])), ["stderr|1|2.500000|0"]);
}

#[test]
fn a_header_line_without_its_mark_is_no_sql() {
    for bare in ["  Tmp_tables: 1  Tmp_disk_tables: 1\n# Full_scan: Yes\n", "Filesort: No  Tmp_disk_tables: 1\n"] {
        let run = listed(record(1, "jobs").replace("use jobs", &format!("{bare}use jobs")), &[]);
        assert_eq!(run.cells("queries.csv", &["database", "query"]), [format!("jobs|{NORMALISED}")], "{bare}");
        assert_eq!(run.rows("events.csv").len(), 1, "{bare}");
    }
    let labelled = listed("start_time,query_time,sql_text\n2025-03-04 01:15:02,2,Again: LOOP DO 1; END LOOP\n", &[]);
    assert!(labelled.cells("queries.csv", &["query"])[0].contains("loop"));
}

#[test]
fn start_time_is_the_start_on_mariadb_unless_the_rows_say_otherwise() {
    let header = "start_time\tuser_host\tquery_time\tlock_time\trows_sent\trows_examined\tdb\tlast_insert_id\tinsert_id\t\
                  server_id\tsql_text\tthread_id";
    // Each row is the second of its `start_time` and its duration, all in one session.
    let first_end = |has_header: bool, is_mariadb: bool, rows: &[(u32, u32)], flags: &[&str]| {
        let last = |cell| if is_mariadb { format!("\t{cell}\n") } else { "\n".to_owned() };
        let row = |(at, took): &(u32, u32)| {
            format!("2025-03-04 01:15:{at}.000000\tu[u] @  []\t00:00:0{took}\t00:00:00\t1\t1\tjobs\t0\t0\t1\t{SQL}\t41")
                + &last("0")
        };
        let header = if has_header { header.to_owned() + &last("rows_affected") } else { String::new() };
        executions(&listed(header + &rows.iter().map(row).collect::<String>(), flags))[0][17..19].to_owned()
    };
    for has_header in [true, false] {
        assert_eq!(first_end(has_header, true, &[(20, 5)], &[]), "25");
        assert_eq!(first_end(has_header, false, &[(20, 5)], &[]), "20");
        // As a start, the first row would overlap the second. That is an older MariaDB.
        assert_eq!(first_end(has_header, true, &[(20, 5), (22, 1)], &[]), "20");
        // As an end, the second would overlap the first. That export has left out MariaDB's column.
        assert_eq!(first_end(has_header, false, &[(20, 1), (22, 5)], &[]), "21");
    }
    assert_eq!(first_end(true, true, &[(20, 5)], &["--column", "end=start_time"]), "20");
}

#[test]
fn a_log_without_durations_says_what_it_has_and_the_setting() {
    let announced = line(1, 41, &format!("LOG:  statement: {SQL}"));
    let run = listed(announced.repeat(3), &[]);
    assert!(run.stdout.contains("3 statements") && run.stdout.contains("log_min_duration_statement"), "{}", run.stdout);
    assert!(!run.stdout.contains("--since") && !run.stdout.contains("no statements"), "{}", run.stdout);
    assert!(listed(statement(1), &["--database", "other"]).stdout.contains("--since"));
    let timed = listed(announced + &line(2, 41, "LOG:  duration: 2.000 ms"), &[]);
    assert!(!timed.files["report.json"].contains("without a duration"));

    let entry = format!("250304  1:15:02\t   41 Query\t{SQL}\n");
    for general_log in [entry.clone(), format!("mysqld, Version: 10.11.9-MariaDB. started with:\n{}", entry.repeat(9))]
    {
        let run = listed(general_log, &[]);
        assert!(run.code == 2 && run.stderr.contains("slow_query_log"), "{}", run.stderr);
    }
}

#[test]
fn the_result_of_a_query_is_pointed_to_the_snapshot() {
    for result in [
        " a | b\n---+---\n 1 | 2\n",
        "+---+\n| a |\n+---+\n",
        "*************************** 1. row ***************************\nId: 7\n",
        "-[ RECORD 1 ]---\npid | 7\n",
        " count\n-------\n     7\n(1 row)\n",
        "\"TRIGGER_NAME\",\"TRIGGER_STATE\"\r\n\"hush\",\"ERROR\"\r\n",
        "waiting_pid\tblocking_pid\n7\t8\n",
    ] {
        let run = listed(result, &[]);
        assert!(run.code == 2 && run.stderr.contains("snapshot") && !run.stderr.contains("--column"), "{result}");
    }
    assert!(listed("Text,Elapsed\nselect 1,2\n", &[]).stderr.contains("--column"));
}

#[test]
fn a_statement_that_only_failed_is_not_among_the_costliest() {
    let failure =
        line(2, 41, "ERROR:  canceling statement due to lock timeout") + &line(2, 41, "STATEMENT:  DELETE FROM carts");
    let run = listed(statement(1) + &failure, &[]);
    assert!(run.stdout.contains("1×") && !run.stdout.contains("carts"), "{}", run.stdout);
    assert!(run.files["queries.csv"].contains("carts"));
}

#[test]
fn a_dba_s_statement_on_quartz_s_table_is_not_quartz_s() {
    for sql in [
        "ALTER TABLE QRTZ_TRIGGERS ADD INDEX i (PRIORITY)",
        "OPTIMIZE TABLE QRTZ_TRIGGERS",
        "LOCK TABLE QRTZ_LOCKS READ",
    ] {
        let run = listed(record(1, "jobs") + &record(2, "jobs").replace(SQL, sql), &[]);
        assert_eq!(run.cells("clients.csv", &["total_time_s", "quartz_time_s"]), ["5.000000|2.500000"], "{sql}");
    }
}

#[test]
fn an_envelope_s_size_is_that_of_its_file() {
    let table = format!("start_time,query_time,sql_text\n2025-03-04 01:15:02,2,{SQL}\n");
    let utf16: Vec<u8> = format!("\u{feff}{table}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [table.into_bytes(), utf16, behind("db-1 | ", &statement(1)).into_bytes()] {
        assert_eq!(listed(&content, &[]).cells("inputs.csv", &["bytes"]), [content.len().to_string()]);
    }
}
