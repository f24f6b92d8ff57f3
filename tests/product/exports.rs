//! Logs in an envelope, and statements exported as a table.

use serde_json::{Value, json};

use crate::mysql::{NORMALISED, SQL, executions, lines, listed, record, totals};
use crate::postgres::{self, statement};
use crate::run::{Desk, Run};

fn json_lines(values: impl IntoIterator<Item = Value>) -> String {
    values.into_iter().map(|value| format!("{value}\n")).collect()
}

pub fn docker(text: &str) -> String {
    json_lines(
        text.split_inclusive('\n')
            .map(|line| json!({"log": line, "stream": "stderr", "time": "2025-03-04T01:16:00.5Z"})),
    )
}

pub fn kubernetes(text: &str) -> String {
    text.lines().map(|line| format!("2025-03-04T01:16:00.123456789Z stderr F {line}\n")).collect()
}

fn quoted(cell: &str) -> String {
    format!("\"{}\"", cell.replace('"', "\"\""))
}

#[track_caller]
fn assert_refused(run: &Run, cause: &str) {
    assert!(run.code == 2 && run.stderr.contains(cause), "exit {}: {}", run.code, run.stderr);
}

/// Two backends, whose pieces interleave. One message has a second line, and the other is cut inside a literal.
fn syslog(header: &str) -> String {
    let start = "sched@jobs LOG:  duration: 2500.000 ms  statement: SELECT * FROM QRTZ_TRIGGERS";
    let pieces = [
        ("41", format!("[5-1] {start} -- by name")),
        ("42", format!("[9-1] {start} WHERE TRIGGER_NAME = 'a")),
        ("41", "[5-2] #011WHERE TRIGGER_NAME = 'hush'".into()),
        ("42", "[9-2]  hush'".into()),
    ];
    pieces.map(|(process, piece)| format!("{}{piece}\n", header.replace("PID", process))).concat()
}

const ISO_SYSLOG: &str = "2025-03-04T09:15:02+08:00 db1 postgres[PID]: ";

#[test]
fn syslog_pieces_are_joined_under_each_header() {
    for log in [
        syslog("Mar  4 01:15:02 db1 postgres[PID]: "),
        syslog("<134>Mar  4 01:15:02 db1 jobs-db[PID]: "),
        syslog(ISO_SYSLOG),
        syslog("<134>1 2025-03-04T01:15:02.000Z db1 postgres PID - - "),
        syslog("<134>1 2025-03-04T01:15:02.000Z db1 postgres PID - [meta sequenceId=\"7\"] "),
        syslog("2025-03-04T01:15:02+00:00 app[postgres.PID]: [BLUE] "),
        syslog("83 <134>1 2025-03-04T01:15:02+00:00 host app postgres.PID - [BLUE] "),
        syslog("Mar 04 01:15:02 db1 postgres[PID]: ").replace("#011", "        ") + "-- Boot 5c1f --\n",
        syslog(ISO_SYSLOG) + &"2025-03-04T09:15:03+08:00 db1 postfix/qmgr[7]: 4B2: removed\n".repeat(12),
    ] {
        let run = listed(&log, &[]);
        assert_eq!(
            (run.code, totals(&run), lines(&run)),
            (0, vec!["syslog/stderr|2|5.000000|0".into()], vec![1, 2]),
            "{log}"
        );
        assert_eq!(run.cells("queries.csv", &["database", "query"]), [format!("jobs|{NORMALISED}")], "{log}");
        assert!(run.cells("inputs.csv", &["last_seen"])[0].ends_with("-03-04T01:15:02Z"), "{log}");
        assert_eq!(run.files["report.json"].contains("no year"), !log.contains("2025"), "{log}");
    }
}

#[test]
fn a_syslog_piece_whose_start_was_dropped_is_skipped() {
    let run = listed(syslog(ISO_SYSLOG) + &ISO_SYSLOG.replace("PID", "41") + "[6-2] hush' AND b = 1\n", &[]);
    assert_eq!(
        run.cells("inputs.csv", &["statements", "problem"]),
        ["2|1 skipped, at line 5 (text outside any record)"]
    );
}

fn relayed(header: &str, text: &str) -> String {
    text.lines().map(|line| format!("{header}{}\n", line.replace('\t', "#011"))).collect()
}

#[test]
fn a_relay_s_own_lines_stay_out_of_the_log_that_it_passes_on() {
    let of_patroni = "2025-03-04 01:15:02,511 INFO: no action. I am hush, the leader\n\thush\n";
    let stderr = statement(1).replace(" WHERE", "\n\tWHERE") + of_patroni + &statement(2);
    let slow_log = record(1, "jobs").replace(" WHERE", "\nWHERE") + &record(2, "jobs").replace("use jobs;\n", "");
    for (format, text) in [("stderr", stderr), ("mysql", slow_log)] {
        for header in [
            "Mar  4 01:15:02 db1 patroni[900]: ",
            "2025-03-04T01:15:02+0000 db1 sh[900]: ",
            "Mar  4 01:15:02 db1 database: ",
            "Mar  4 01:15:02 db1 slow-log ",
            "<134>1 2025-03-04T01:15:02.000Z db1 database - - - ",
        ] {
            let other = "Mar  4 01:15:02 db1 cron[5]: ERROR:  hush\n";
            let log = relayed(header, &text).replace('\n', &format!("\n{other}"));
            let run = listed(&log, &[]);
            assert_eq!(totals(&run), [format!("syslog/{format}|2|5.000000|0")], "{log}");
            assert_eq!(run.cells("queries.csv", &["database", "query"]), [format!("jobs|{NORMALISED}")], "{log}");
            assert!(!run.files["report.json"].contains("no year"), "{log}");
        }
    }
}

#[test]
fn a_syslog_with_both_engines_gives_both() {
    let mysql = |second| relayed("Mar  4 01:15:02 db1 mysqld[7]: ", &record(second, "jobs"));
    let log = mysql(1) + &syslog(ISO_SYSLOG);
    let both = ["syslog/mysql|1|2.500000|0", "syslog/stderr|2|5.000000|0"];
    assert_eq!(totals(&listed(&log, &[])), both);
    assert_eq!(totals(&listed(syslog(ISO_SYSLOG) + &mysql(1), &[])), [both[1], both[0]]);
    assert_eq!(totals(&listed(crate::containers::tar(&[("syslog", log.as_bytes())]), &[])), both);
    assert_eq!(totals(&listed(&log, &["--engine", "postgres"])), [both[1]]);

    let desk = Desk::new();
    let night = |log: &str| desk.write("syslog", log).analyze(&["syslog", "--state", "state.json"]);
    assert_eq!(night(&mysql(1)).statements(), 1);
    assert_eq!(night(&log).cells("inputs.csv", &["statements"]), ["0", "2"]);
    assert_eq!(night(&(log.clone() + &mysql(2))).cells("inputs.csv", &["statements"]), ["1", "0"]);
    let mut servers = desk.analyze(&["syslog"]).cells("servers.csv", &["engine", "statements"]);
    servers.sort();
    assert_eq!(servers, ["mysql|2", "postgres|2"]);

    let mut piped = desk.command(["analyze", "-"]);
    piped.stdin(std::fs::File::open(desk.path("syslog")).unwrap());
    let run = desk.finish(piped);
    assert_eq!((run.code, run.statements()), (0, 4), "{}", run.stderr);
}

#[test]
fn postgres_comes_out_of_each_envelope() {
    let text = statement(2);
    let message = format!("duration: 2500.000 ms  statement: {SQL}");
    let (start, end) = text.split_at(text.find(" WHERE").unwrap());
    let long = format!("{start}{}", " ".repeat((16 << 10) - start.len()));
    let operator =
        json!({"level": "info", "ts": "2025-03-04T01:15:00Z", "logger": "wal-archive", "msg": "Archived WAL file"});
    let cnpg = json!({"level": "info", "logger": "postgres", "msg": "record", "record": {
        "log_time": "2025-03-04 01:15:02.000 UTC", "user_name": "sched", "database_name": "jobs", "process_id": "41",
        "error_severity": "LOG", "message": message}});
    let cloud_sql =
        |text: &str| json!({"textPayload": text, "timestamp": "2025-03-04T01:15:02.5Z", "severity": "INFO"});
    let azure = json!({"records": [{"time": "2025-03-04T01:15:03Z", "properties": {
        "timestamp": "2025-03-04 01:15:02.000 UTC", "processId": 41, "errorLevel": "LOG", "message": text.trim_end()}}]});
    let single_server = |prefix: &str, time: &str| {
        let properties = json!({"prefix": prefix, "message": message.replace(" WHERE", "\nWHERE"), "detail": "", "errorLevel": "LOG"});
        json!({"LogicalServerName": "db1", "time": time, "properties": properties}).to_string()
    };
    for (format, log, line) in [
        ("json/stderr", docker(&text), 1),
        ("json/stderr", docker(&long) + &docker(end), 1),
        (
            "json/stderr",
            docker(&(postgres::line(1, 7, "LOG:  checkpoint starting: time") + &text)).replace("\\n", ""),
            2,
        ),
        ("stamped/stderr", kubernetes(&text), 1),
        ("stamped/stderr", kubernetes(start).replace(" F ", " P ") + &kubernetes(end), 1),
        ("stamped/stderr", format!("2025-03-04T01:15:03.000Z {start}\n\t{end}"), 1),
        ("json/jsonlog", json_lines(vec![operator; 12]) + &json_lines([cnpg]), 13),
        ("json/stderr", json_lines([cloud_sql(start), cloud_sql(&format!("\t{end}"))]), 1),
        ("json/stderr", azure.to_string(), 1),
        ("json/stderr", single_server("2025-03-04 01:15:02 UTC-67c65000.29- sched@jobs ", "2025-03-04T01:15:09Z"), 1),
        ("json/stderr", single_server("sched@jobs ", "2025-03-04T01:15:02Z"), 1),
        ("json/stderr", json_lines([json!({"MESSAGE": text.trim_end(), "_PID": "7"})]), 1),
    ] {
        let run = listed(&log, &[]);
        assert_eq!(executions(&run), ["2025-03-04T01:15:02Z|jobs|sched||2500.000||"], "{log}");
        assert_eq!(
            (run.code, totals(&run), lines(&run)),
            (0, vec![format!("{format}|1|2.500000|0")], vec![line]),
            "{log}"
        );
        assert_eq!(run.cells("queries.csv", &["query"]), [NORMALISED], "{log}");
    }
}

/// The second and the text of three records. The last two take their database from the one before.
fn events(database: &str, first_second: u32) -> Vec<(u32, String)> {
    let event = |second| {
        let text = record(second, database);
        (
            second,
            if second == first_second { text } else { text.replace(&format!("use {database};\n"), "") }
                .trim_end()
                .into(),
        )
    };
    [0, 2, 4].map(|later| event(first_second + later)).into()
}

#[test]
fn each_form_of_cloudwatch_is_read_in_either_order() {
    for is_newest_first in [false, true] {
        let mut events = events("jobs", 1);
        let whole: String = events.iter().map(|(_, text)| format!("{text}\n")).collect();
        if is_newest_first {
            events.reverse();
        }
        let ms = |second: u32| 1_741_050_900_000 + u64::from(second) * 1000;
        let each = |form: &dyn Fn(u32, &str) -> String| {
            events.iter().map(|(second, text)| form(*second, text)).collect::<String>()
        };
        let list: Vec<_> =
            events.iter().map(|(second, text)| json!({"timestamp": ms(*second), "message": text})).collect();
        let insights = |(second, text): &(u32, String)| json!([{"field": "@timestamp", "value": format!("2025-03-04 01:15:0{second}.000")}, {"field": "@message", "value": text}]);
        for (format, log) in [
            ("json", format!("{:#}", json!({"events": list, "searchedLogStreams": [], "nextToken": "f/1"}))),
            ("json", json!({"messageType": "DATA_MESSAGE", "logEvents": list}).to_string()),
            (
                "json",
                format!(
                    "{:#}",
                    json!({"results": events.iter().map(insights).collect::<Vec<_>>(), "status": "Complete"})
                ),
            ),
            ("json", format!("{:#}", json!({"LogFileData": whole, "Marker": "1:9"}))),
            (
                "table",
                format!("timestamp,message\n{}", each(&|second, text| format!("{},{}\n", ms(second), quoted(text)))),
            ),
            (
                "table",
                format!(
                    "@timestamp,@message\n{}",
                    each(&|second, text| format!("2025-03-04 01:15:0{second}.000,{}\n", quoted(text)))
                ),
            ),
            ("stamped", each(&|second, text| format!("2025-03-04T01:15:0{second}.000Z {text}\n"))),
        ] {
            let run = listed(&log, &[]);
            let expected =
                [1, 3, 5].map(|second| format!("2025-03-04T01:15:0{second}Z|jobs|sched|192.0.2.10|2500.000|70|1"));
            assert_eq!(executions(&run), expected, "{log}");
            assert_eq!(totals(&run), [format!("{format}/mysql|3|7.500000|0")], "{log}");
            assert!(!run.files["report.json"].contains("read as UTC"), "{log}");
        }
    }
}

#[test]
fn servers_in_one_export_keep_their_own_databases() {
    let mut events: Vec<_> = [("jobs", 1), ("shop", 2)]
        .into_iter()
        .flat_map(|(server, first)| events(server, first).into_iter().map(move |(second, text)| (second, server, text)))
        .collect();
    events.sort();
    let time = |second| format!("2025-03-04T01:15:0{second}Z");
    let cloudwatch = events
        .iter()
        .map(|(second, server, text)| json!({"logStreamName": server, "timestamp": time(second), "message": text}));
    // Cloud SQL has an entry for each line, and its downloads hold the error log too.
    let cloud_sql = events.iter().flat_map(|(second, server, text)| {
        let lines = text.lines().map(|line| ("mysql-slow.log", line)).chain([("mysql.err", "[Note] Aborted connection hush")]);
        lines.map(move |(log, line)| {
            json!({"textPayload": line, "timestamp": time(second), "logName": format!("projects/p/logs/cloudsql.googleapis.com%2F{log}"),
                   "resource": {"labels": {"database_id": server}}})
        })
    });
    let newest_first: Vec<_> = cloud_sql.clone().collect::<Vec<_>>().into_iter().rev().collect();
    for log in [
        json!({"events": cloudwatch.collect::<Vec<_>>()}).to_string(),
        json_lines(cloud_sql),
        format!("{:#}", json!(newest_first)),
    ] {
        let mut found = listed(&log, &[]).cells("queries.csv", &["database", "calls", "query"]);
        found.sort();
        assert_eq!(found, ["jobs", "shop"].map(|database| format!("{database}|3|{NORMALISED}")), "{log}");
    }
}

#[test]
fn a_slice_that_starts_inside_a_line_keeps_its_envelope() {
    let text = statement(1) + &statement(2);
    for (log, expected) in
        [(docker(&text), "json/stderr|1|2.500000|1"), (syslog(ISO_SYSLOG), "syslog/stderr|1|2.500000|2")]
    {
        assert_eq!(totals(&listed(&log[log.find("sched@").unwrap()..], &[])), [expected]);
    }
}

#[test]
fn a_container_s_log_may_open_with_the_banner() {
    let banner = "mysqld, Version: 8.4.0 (MySQL). started with:\nTcp port: 3306  Unix socket: /s\nTime  Id Command    Argument\n";
    let log = kubernetes(&format!("[Entrypoint]: started\n{banner}{}", record(1, "jobs")));
    assert_eq!(totals(&listed(log, &[])), ["stamped/mysql|1|2.500000|1"]);
}

#[test]
fn json_without_rows_is_empty_only_if_it_is_a_known_answer() {
    assert_eq!(totals(&listed(r#"{"events": [], "nextForwardToken": "f/1"}"#, &[])), ["json|0|0.000000|0"]);
    assert_refused(&listed(r#"{"list": [{"text": "SELECT 'hush'", "took": 1}], "warnings": []}"#, &[]), "--column");
    assert_refused(&listed(r#"{"level": "info", "msg": "hush"}"#, &[]), "not a MySQL slow log");
    let answer = json!({"events": [{"message": record(1, "jobs")}, {"message": record(2, "jobs")}]});
    assert_refused(&listed(format!("{answer:#}").replace("}\n  ]", "},\n  ]"), &[]), "line 9 is not valid JSON");
    for whole in [answer.to_string(), format!("{answer:#}")] {
        assert_refused(&listed(&whole[..whole.len() - 40], &[]), "cut off");
    }
}

fn slow_log_row(second: u32, sql: &str) -> String {
    format!(
        "\"2025-03-04 01:15:{second:02}.000000\",\"sched[sched] @  [192.0.2.10]\",\"00:00:02.500000\",\"00:00:00.250000\",\
         1,70,\"jobs\",0,0,1,\"{sql}\",41\n"
    )
}

#[test]
fn mysql_slow_log_is_read_in_each_form() {
    let header = "start_time,user_host,query_time,lock_time,rows_sent,rows_examined,db,last_insert_id,insert_id,server_id,sql_text,thread_id\n";
    let two_lines = SQL.replace(" WHERE", "\nWHERE");
    let escaped = slow_log_row(2, &two_lines.replace('\n', "\\n"));
    let tabs = |text: &str| text.replace('"', "").replace(',', "\t");
    let hex: String = SQL.bytes().map(|byte| format!("{byte:02X}")).collect();
    for (form, log, line) in [
        ("the engine's file", escaped.replace("'hush'", r#"\"hush, \\\" \\\\\""#), 1),
        ("5.5", escaped.replace(",41\n", "\n"), 1),
        ("mysql -B", tabs(header) + &tabs(&escaped), 2),
        ("mysql -B -N", tabs(&escaped), 1),
        ("ISO times", escaped.replace("04 01:15:02.000000", "04T01:15:02.000Z"), 1),
        ("exponents", tabs(header) + &tabs(&escaped.replace("1,70", "1E+00,7.00E+01")), 2),
        ("RFC 4180", header.to_uppercase() + &slow_log_row(2, &two_lines), 2),
        ("hexadecimal", header.to_owned() + &slow_log_row(2, &format!("0x{hex}")), 2),
    ] {
        let run = listed(&log, &[]);
        assert_eq!(executions(&run), ["2025-03-04T01:15:02Z|jobs|sched|192.0.2.10|2500.000|70|1"], "{form}");
        assert_eq!(run.cells("queries.csv", &["lock_time_s", "query"]), [format!("0.250000|{NORMALISED}")], "{form}");
        assert_eq!((totals(&run), lines(&run)), (vec!["table/mysql|1|2.500000|0".into()], vec![line]), "{form}");
    }
    assert_refused(&listed(escaped.replace("2025-03-04", "04/03/2025"), &[]), "the column \"start_time\"");
    assert_eq!(totals(&listed(escaped.repeat(2) + &slow_log_row(2, "41"), &[])), ["table/mysql|2|5.000000|1"]);
    assert_refused(&listed(header.to_owned() + &slow_log_row(2, "BLOB"), &[]), "CONVERT(sql_text");
}

#[test]
fn the_rows_of_mysql_slow_log_tell_what_start_time_means() {
    const LOCK: &str = "SELECT * FROM QRTZ_LOCKS WHERE SCHED_NAME = 'main' AND LOCK_NAME = 'TRIGGER_ACCESS' FOR UPDATE";
    const COLUMNS: [&str; 7] =
        ["start_time", "user_host", "query_time", "lock_time", "rows_examined", "db", "sql_text"];
    // Ten sessions start to wait two seconds apart, and all end together.
    let rows = |gives_start: bool| {
        (0..10).map(move |session| {
            let start_us = 2_001_000 * session;
            let end_us = 25_000_000 + 700 * session;
            let clock = |us: i32| format!("{:02}.{:06}", us / 1_000_000, us % 1_000_000);
            let time = format!("2025-03-04 09:00:{}", clock(if gives_start { start_us } else { end_us }));
            let duration = format!("00:00:{}", clock(end_us - start_us));
            [&*time, "sched[sched] @  [192.0.2.11]", &duration, "00:00:00.001200", "1", "jobs", LOCK].map(String::from)
        })
    };
    let table =
        |gives_start| COLUMNS.join(",") + "\n" + &rows(gives_start).map(|row| row.join(",") + "\n").collect::<String>();
    let objects = json_lines(rows(true).map(|row| COLUMNS.into_iter().zip(row).collect()));
    for (export, flags, is_assumed) in [
        (table(true), &[][..], false),
        (objects, &[], false),
        (table(false), &[], true),
        (table(false), &["--column", "end=start_time"], false),
    ] {
        let run = listed(&export, &[&["--pool-size", "10"], flags].concat());
        assert!(
            run.cells("statements.csv", &["time"]).iter().all(|end| end.starts_with("2025-03-04T09:00:25")),
            "{export}"
        );
        assert!(run.problems().iter().any(|problem| problem.starts_with("pool-pressure")), "{export}");
        assert_eq!(run.stdout.contains("start=start_time"), is_assumed, "{}", run.stdout);
    }
    let of_mariadb = listed(slow_log_row(2, SQL).replace(",41\n", ",41,0\n"), &[]);
    assert!(of_mariadb.stdout.contains("end=start_time"), "{}", of_mariadb.stdout);
}

#[test]
fn each_vendor_s_layout_gives_the_same_execution() {
    let account = "sched[sched] @  [192.0.2.10]";
    let start = "2025-03-04T01:15:00Z";
    let end = "2025-03-04T01:15:02Z";
    let local_end = "2025-03-04 09:15:02";
    #[rustfmt::skip]
    let answers = [
        json!({"Items": {"SQLSlowRecord": [{"ExecutionStartTime": start, "QueryTimeMS": 2000, "QueryTimes": 2, "LockTimeMS": 250, "LockTimes": 0,
            "ParseRowCounts": 70, "ReturnRowCounts": 1, "SQLText": SQL, "DBName": "jobs", "HostAddress": account}]}, "RequestId": "r"}),
        json!({"Code": 200, "Message": "Successful", "Data": {"Logs": [{"QueryStartTime": start, "QueryTime": 2000, "QueryTimeSeconds": 2, "LockTime": 250,
            "LockTimeSeconds": 0.25, "RowsExamined": 70, "RowsSent": 1, "SQLText": SQL, "DBName": "jobs", "AccountName": "sched", "HostAddress": "192.0.2.10"}]}}),
        json!({"__topic__": "rds_slow_log", "start_time": "1741050902", "query_time": "2", "lock_time": "0.25", "rows_examined": "70", "rows_sent": "1",
            "query_sql": SQL, "db_name": "jobs", "user_host": account}),
        json!({"Response": {"Items": [{"Timestamp": 1_741_050_902, "QueryTime": 2.0, "LockTime": 0.25, "RowsExamined": 70, "RowsSent": 1, "SqlText": SQL,
            "Database": "jobs", "UserName": "sched", "UserHost": "192.0.2.10"}]}}),
        json!({"Data": {"Logs": [{"QueryStartTime": "2025-03-04 01:15:00", "QueryTimeSeconds": 2, "LockTimeSeconds": 0.25, "RowsExamined": 70, "RowsSent": 1,
            "SQLText": SQL, "DBName": "jobs", "AccountName": "sched", "HostAddress": "192.0.2.10"}]}}),
        json!({"Response": {"Rows": [{"Timestamp": "2025-03-04 09:15:00", "QueryTime": 2.0, "LockTime": 0.25, "RowsExamined": 70, "RowsSent": 1, "SqlText": SQL,
            "Database": "jobs", "UserName": "sched", "UserHost": "192.0.2.10"}]}}),
        json!({"slow_log_list": [{"start_time": "2025-03-04T01:15:02", "count": "1", "time": "2.00000 s", "lock_time": "0.25000 s", "rows_examined": "70",
            "rows_sent": "1", "query_sample": SQL, "database": "jobs", "users": "sched", "client_ip": "192.0.2.10"}]}),
        json!({"slow_logs": [{"execute_at": 1_741_050_900_000_u64, "query_time": 2, "lock_time": 0.25, "rows_examined": 70, "rows_sent": 1, "sql": SQL,
            "database": "jobs", "user": "sched", "client": "192.0.2.10"}]}),
        json!([{"StartTime": end, "QueryDurationMs": 2000, "LockDurationMs": 250, "RowsExamined": 70, "RowsSent": 1, "SqlText": SQL, "Db": "jobs", "Host": account}]),
    ];
    #[rustfmt::skip]
    let tables = [
        ("执行开始时间,SQL ID,SQL,数据库,用户,访问来源,执行耗时(秒),锁等待耗时(秒),扫描行数,返回行数", format!("2025-03-04 09:15:00,9f,{SQL},jobs,sched,192.0.2.10,2,0.25,70,1")),
        ("执行时间,SQL 语句,客户端地址,用户名,数据库,执行时长（秒）,加锁时长（秒）,解析行数,返回行数", format!("2025/3/4 09:15:02,{SQL},192.0.2.10,sched,jobs,2,0.25,70,1")),
        ("Execution Time,SQL Statement,Client Address,Username,Database,Duration (sec),Lock Time (sec),Parsed Rows,Returned Rows", format!("{local_end},{SQL},192.0.2.10,sched,jobs,2,0.25,70,1")),
        ("执行语句,执行时间(毫秒),锁等待时间(毫秒),扫描行数,返回行数,库名,用户,客户端IP,timestamp", format!("{SQL},2000,250,70,1,jobs,sched,192.0.2.10,2025/03/04 04:15:02 GMT+03:00")),
        ("start_time_t [UTC],query_time_d,lock_time_s,rows_examined_s,rows_sent_s,sql_text_s,db_s,user_host_s", format!("2025-03-04 01:15:02,2,0.25,70,1,{SQL},jobs,{account}")),
    ];
    let tables = tables.map(|(header, row)| format!("{header}\n{row}\n"));
    for log in answers.map(|answer| format!("{answer:#}")).into_iter().chain(tables) {
        let run = listed(&log, &["--timezone", "Asia/Shanghai"]);
        assert_eq!(executions(&run), ["2025-03-04T09:15:02+08:00|jobs|sched|192.0.2.10|2000.000|70|1"], "{log}");
        assert_eq!(run.cells("queries.csv", &["lock_time_s", "query"]), [format!("0.250000|{NORMALISED}")], "{log}");
    }
}

#[test]
fn a_vendor_s_postgres_answer_is_read_as_postgres() {
    let alibaba = |engine| {
        let row = json!({"ExecutionStartTime": "2025-03-04T01:15:00Z", "QueryTimeMS": 2000, "LockTimes": 0, "ParseRowCounts": 0,
            "SQLText": SQL, "DBName": "jobs", "UserName": "sched", "HostAddress": "192.0.2.10"});
        json!({"Engine": engine, "TotalRecordCount": 1, "Items": {"SQLSlowRecord": [row]}}).to_string()
    };
    let tencent = json!({"Response": {"TotalCount": 1, "DurationAnalysis": [{"Count": 1, "TimeSegment": "2-3s"}], "RawSlowQueryList": [{
        "SessionStartTime": "2025-03-04 09:15:00 CST", "Duration": 2000.0, "RawQuery": SQL, "DatabaseName": "jobs",
        "UserName": "sched", "ClientAddr": "192.0.2.10:4000"}]}});
    for log in [alibaba("PostgreSQL"), tencent.to_string()] {
        let run = listed(&log, &["--timezone", "Asia/Shanghai"]);
        assert_eq!(executions(&run), ["2025-03-04T09:15:02+08:00|jobs|sched|192.0.2.10|2000.000||"], "{log}");
        assert_eq!(run.cells("inputs.csv", &["engine", "problem"]), ["postgres|"], "{log}");
    }
    assert_refused(&listed(alibaba("SQLServer"), &[]), "SQL Server");
}

#[test]
fn a_page_of_an_answer_says_so_until_the_file_has_them_all() {
    let row = |second: u64| json!({"Timestamp": 1_741_050_900 + second, "QueryTime": 2, "SqlText": SQL});
    let counted = |second| json!({"Response": {"TotalCount": 4.0, "Items": [row(second + 1), row(second)]}});
    let linked = |second, token| json!({"events": [{"message": record(second, "jobs")}], "nextToken": token});
    for (pages, remark) in [
        ([counted(5), counted(1)], "only 2 of the API's 4 records"),
        ([linked(1, json!("f/1")), linked(2, Value::Null)], "a further page"),
    ] {
        let is_sampled = |run: &Run| run.cells("findings.csv", &["cause"]).contains(&"sampled".into());
        let first = listed(pages[0].to_string(), &[]);
        assert!(first.code == 0 && first.stdout.contains(remark) && is_sampled(&first), "{}", first.stdout);
        let all = listed(json_lines(pages), &[]);
        assert_eq!((all.cells("inputs.csv", &["problem"]), is_sampled(&all)), (vec![String::new()], false));
    }
}

#[test]
fn lines_that_end_in_cr_alone_are_refused_in_an_envelope_too() {
    let table = format!("start_time\tquery_time\tsql_text\tdb\n2025-03-04 01:15:02\t2\t{SQL}\tjobs\n");
    let status = "==\n2025-03-04 01:15:02 0x7f INNODB MONITOR OUTPUT\n==\n".to_owned();
    for log in [table, status, slow_log_row(2, SQL).repeat(2), syslog(ISO_SYSLOG), kubernetes(&record(1, "jobs"))] {
        assert_refused(&listed(log.replace('\n', "\r"), &[]), "CR alone");
    }
}

#[test]
fn a_table_saved_by_a_spreadsheet_gives_the_same_result() {
    let table = |took: &str| {
        format!(
            "执行时间|SQL|执行耗时(秒)|扫描行数\n2025-03-04 01:15:02|{SQL}|{took}|20009\n\n2025-03-04 01:15:03|{SQL}|2|5\n"
        )
    };
    let commas = table("1234.125").replace('|', ",");
    for (log, first_line, skipped) in [
        (commas.clone(), 2, 0),
        (format!("\u{feff}{}", commas.replace('\n', "\r\n")), 2, 0),
        (format!("慢日志明细\n,,,\n{commas},,,\n"), 4, 0),
        (table("1234.125").replace('|', "\t"), 2, 0),
        (table("1.234,125").replace('|', ";"), 2, 0),
        (table("\"1,234.125\"").replace('|', ",").replace("20009", "\"20,009\""), 2, 0),
        (format!("{commas}合计,,1236.125,20014\n"), 2, 1),
        (format!("{commas},合计,1236.125,20014\n"), 2, 1),
        (format!("{commas}2025-03-04 01:15:04,SELECT 1,2,3,4\n"), 2, 1),
    ] {
        let run = listed(&log, &[]);
        assert_eq!(
            run.cells("statements.csv", &["duration_ms", "rows_examined"]),
            ["1234125.000|20009", "2000.000|5"],
            "{log}"
        );
        assert_eq!(totals(&run), [format!("table/mysql|2|1236.125000|{skipped}")], "{log}");
        assert_eq!(lines(&run), [first_line, first_line + 2], "{log}");
    }
}

#[test]
fn a_unit_is_never_guessed() {
    for (header, row, advice) in [
        ("SQL,执行耗时", "2", "--column 'duration=执行耗时:s'"),
        ("sql,duration_s", "2", "--column 'duration=duration_s:s'"),
        ("sql,query_time(min)", "2", "--column 'duration=query_time(min):s'"),
        ("sql,query_time_ms,lock_time", "2,1", "--column 'lock=lock_time:s'"),
        ("SQLText,QueryTime,QueryStartTime", "2,2025-03-04T01:15:00Z", "--column 'duration=QueryTime:s'"),
    ] {
        assert_refused(&listed(format!("{header}\n{SQL},{row}\n"), &[]), advice);
    }
}

#[test]
fn a_time_is_never_guessed_or_dropped() {
    for time in [
        "03/04/2025 09:15",
        "04.03.2025 09:15",
        "4 Mar 2025 09:15",
        "45720.385",
        "2025-03-04 9:15:00 pm",
        "2025-03-04 09:15:00 UTC+8",
    ] {
        assert_refused(
            &listed(format!("timestamp,sql,query_time\n{time},{SQL},2\n"), &[]),
            "line 2: the column \"timestamp\"",
        );
    }
}

#[test]
fn an_unknown_column_of_times_is_pointed_out() {
    let run = listed(format!("Done,sql,query_time\n2025-03-04 09:15:00,{SQL},2\n"), &[]);
    assert!(run.code == 0 && run.stdout.contains("end=NAME"), "{}", run.stdout);
}

#[test]
fn column_and_engine_name_any_other_export() {
    let log = format!(
        "Text,Elapsed,Done,Schema,ExecutionStartTime\n{SQL},2500,2025-03-04T01:15:02Z,jobs,2020-01-01T00:00:00Z\n"
    );
    assert_refused(&listed(&log, &[]), "--column");
    let columns = [
        "--column",
        "sql=Text",
        "--column",
        "duration=elapsed:ms",
        "--column",
        "end=Done",
        "--column",
        "database=Schema",
    ];
    for (flags, format, is_assumed) in
        [(&[][..], "table/mysql", true), (&["--engine", "postgres"], "table/jsonlog", false)]
    {
        let run = listed(&log, &[&columns, flags].concat());
        assert_eq!(executions(&run), ["2025-03-04T01:15:02Z|jobs|||2500.000||"]);
        assert_eq!(totals(&run), [format!("{format}|1|2.500000|0")]);
        assert_eq!(run.files["report.json"].contains("--engine postgres"), is_assumed);
    }
}

#[test]
fn state_reads_a_growing_wrapped_file_exactly_once() {
    let second_round = syslog(ISO_SYSLOG).replace("[5-", "[6-").replace("[9-", "[10-");
    let records: String = (1..5).map(|second| record(second, "jobs")).collect();
    for log in [
        syslog(ISO_SYSLOG) + &second_round,
        relayed("Mar  4 01:15:02 db1 mysqld[7]: ", &records),
        docker(&records),
        kubernetes(&records),
        docker(&(1..5).map(statement).collect::<String>()),
        // Newer MariaDB gives the start, so that its times step back.
        [9, 5, 7, 1].map(|second| slow_log_row(second, SQL)).concat(),
    ] {
        let desk = Desk::new();
        let mut read = Vec::new();
        // Once its format shows, the file is met at the end of every line and twice inside it.
        let ends: Vec<usize> = log.match_indices('\n').map(|(at, _)| at + 1).collect();
        let first = if log.contains("# Time") { 2 } else { 0 };
        let cuts = ends[first..]
            .windows(2)
            .flat_map(|line| [line[0], line[0] + 47, line[1] - 9].map(|cut| cut.min(line[1] - 9)));
        for cut in cuts.chain([log.len(); 2]) {
            let run = desk.write("db.log", &log[..cut]).analyze(&["db.log", "--state", "state.json", "--statements"]);
            assert_eq!(run.code, 0, "{}{}", run.stderr, &log[..cut]);
            read.extend(run.cells("statements.csv", &["source", "database", "duration_ms"]));
        }
        let run = desk.analyze(&["db.log", "--statements"]);
        assert_eq!(
            (read.len(), read),
            (4, run.cells("statements.csv", &["source", "database", "duration_ms"])),
            "{log}"
        );
    }
}

#[test]
fn state_keeps_what_each_host_of_a_syslog_said_last() {
    let from = |host: &str, text: &str| relayed(&format!("Mar  4 01:15:02 {host} database[7]: "), text);
    let announced = |database| postgres::line(1, 41, &format!("LOG:  statement: {SQL} AND {database} = 1"));
    let bare = record(3, "jobs").replace("use jobs;\n", "");
    for (first, later, column) in [
        (["jobs", "shop"].map(|database| record(1, database)), bare, "database"),
        (["jobs", "shop"].map(announced), postgres::line(3, 41, "LOG:  duration: 2.0 ms"), "query"),
    ] {
        let desk = Desk::new();
        let start = from("db1", &first[0]) + &from("db2", &first[1]);
        let run = |log: &str| desk.write("syslog", log).analyze(&["syslog", "--state", "state.json"]);
        assert_eq!(run(&start).code, 0);
        let mut found =
            run(&(start + &from("db2", &later) + &from("db1", &later))).cells("queries.csv", &["server", column]);
        found.sort();
        assert!(matches!(&found[..], [one, other] if one.contains("jobs") && other.contains("shop")), "{found:?}");
    }
}
