//! The review of all statements, Quartz's or not.

use crate::run::{Desk, analyze};

pub fn record(second: u32, account: &str, seconds: f64, sql: &str) -> String {
    let (user, host) = account.split_once('@').unwrap();
    format!(
        "# Time: 2025-03-04T01:{:02}:{:02}.000000Z\n# User@Host: {user}[{user}] @  [{host}]  Id: 9\n\
         # Query_time: {seconds:.6}  Lock_time: 0.000000 Rows_sent: 1  Rows_examined: 70\nuse shop;\n{sql};\n",
        second / 60 % 60,
        second % 60
    )
}

fn shop() -> String {
    [
        record(1, "web@10.0.0.1", 1.0, "SELECT a FROM orders_01 JOIN crm.buyers WHERE id = 1"),
        record(2, "web@10.0.0.2", 2.0, "SELECT a FROM orders_02 JOIN crm.buyers WHERE id = 2"),
        record(3, "etl@10.0.0.3", 4.0, "SELECT a FROM orders_02 JOIN crm.buyers WHERE id = 3"),
        record(4, "etl@10.0.0.3", 0.5, "INSERT INTO archive SELECT * FROM orders_01"),
        record(5, "web@10.0.0.1", 0.25, "DELETE FROM QRTZ_FIRED_TRIGGERS WHERE SCHED_NAME = 's' AND ENTRY_ID = 'x'"),
    ]
    .concat()
}

#[test]
fn the_load_is_told_by_family_client_and_table() {
    let run = analyze(shop(), &[]);
    assert_eq!(
        run.cells("families.csv", &["classes", "calls", "total_time_s", "p95_ms", "query"])[..2],
        [
            "2|3|7.000000|4000.000|select a from orders_# join crm.buyers where id = ?",
            "1|1|0.500000|500.000|insert into archive select * from orders_01"
        ]
    );
    assert_eq!(run.cells("queries.csv", &["tables", "top_user", "top_client"])[0], "orders_02 crm.buyers|etl|10.0.0.3");
    assert_eq!(
        run.cells("clients.csv", &["user", "client", "calls", "total_time_s", "quartz_time_s"]),
        ["etl|10.0.0.3|2|4.500000|0.000000", "web|10.0.0.2|1|2.000000|0.000000", "web|10.0.0.1|2|1.250000|0.250000"]
    );
    assert_eq!(
        run.cells("table_load.csv", &["database", "table", "reads", "writes"])[..4],
        ["crm|buyers|3|0", "shop|orders_02|2|0", "shop|orders_01|2|0", "shop|archive|0|1"]
    );
    assert!([&run.stdout, &run.files["ticket.md"]].iter().all(|text| text.contains("# join crm.buyers")));
}

#[test]
fn users_and_clients_can_be_picked_and_then_prove_no_health() {
    assert_eq!(analyze(shop(), &["--user", "web"]).statements(), 3);
    assert_eq!(analyze(shop(), &["--user", "web", "--client", "10.0.0.1", "--client", "10.0.0.3"]).statements(), 2);
    let picked = analyze(crate::run::sample("mysql-healthy"), &["--user", "scheduler"]);
    assert_eq!(picked.cells("servers.csv", &["verdict"]), ["cannot-tell"]);
}

#[test]
fn totals_stay_right_past_the_limits_on_clients_and_tables() {
    const ROWS: u64 = 50_000;
    let log: String = (0..ROWS + 3)
        .map(|number| record(0, &format!("u{number}@h"), 0.001, &format!("SELECT 1 FROM t{number}")))
        .collect();
    let run = analyze(log, &[]);
    for (file, name, calls) in [("clients.csv", "user", "calls"), ("table_load.csv", "table", "reads")] {
        let rows = run.cells(file, &[name, calls]);
        assert_eq!((rows.len() as u64, rows[0].as_str()), (ROWS + 1, "(other)|3"));
    }
}

#[test]
fn a_users_or_tables_name_stays_text() {
    let run = analyze(record(0, "=cmd<b>@h", 1.0, "SELECT 1 FROM `+x<b>`"), &[]);
    assert_eq!(run.cells("clients.csv", &["user"]), ["'=cmd<b>"]);
    assert_eq!(run.cells("table_load.csv", &["table"]), ["'+x<b>"]);
    assert!(!run.files["report.html"].contains("cmd<b>") && !run.files["report.html"].contains("x<b>"));
}

/// Each statement is a table's name, the seconds of one call, and the number of calls.
fn changes(before: &[(&str, f64, u32)], after: &[(&str, f64, u32)]) -> Vec<String> {
    let night = |statements: &[(&str, f64, u32)]| -> String {
        let calls =
            statements.iter().flat_map(|&(table, seconds, calls)| (0..calls).map(move |call| (call, table, seconds)));
        calls.map(|(call, table, seconds)| record(call, "web@h", seconds, &format!("SELECT 1 FROM {table}"))).collect()
    };
    let desk = Desk::new();
    desk.write("slow.log", night(before)).analyze(&["slow.log"]);
    let run = desk.write("slow.log", night(after)).analyze(&["slow.log", "--baseline", "qrtz-report"]);
    run.cells("query_changes.csv", &["status", "query"]).iter().map(|row| row.replace("select ? from ", "")).collect()
}

#[test]
fn a_change_is_in_the_time_of_one_call_and_needs_enough_calls() {
    let before =
        [("a", 1.0, 9), ("b", 4.0, 9), ("c", 1.0, 9), ("d", 1.0, 9), ("e", 1.0, 2), ("log_01", 1.0, 9), ("f", 1.0, 9)];
    let after = [
        ("a", 2.0, 9),
        ("b", 1.0, 9),
        ("c", 1.0, 90),
        ("g", 1.0, 9),
        ("e", 9.0, 2),
        ("log_02", 1.0, 9),
        ("f", 1.0, 9),
        ("f", 90.0, 1),
    ];
    assert_eq!(changes(&before, &after), ["worse|a", "new|g", "better|b", "gone|d"]);
}

#[test]
fn a_new_threshold_is_no_change_in_the_statements() {
    let low = [("a", 0.1, 50), ("a", 1.2, 6), ("b", 0.2, 9), ("c", 0.2, 9), ("d", 0.2, 9), ("e", 2.0, 9)];
    assert_eq!(changes(&low, &[("a", 1.2, 6), ("e", 2.0, 9)]), [""; 0]);
}

pub const EVENTS: &str = "\
2025-03-04 01:00:00.000 UTC [7] web@shop LOG:  temporary file: path \"base/pgsql_tmp/pgsql_tmp7.0\", size 1000
2025-03-04 01:00:00.000 UTC [7] web@shop STATEMENT:  SELECT a FROM t ORDER BY b
2025-03-04 01:00:00.000 UTC [7] web@shop LOG:  temporary file: path \"base/pgsql_tmp/pgsql_tmp7.1\", size 234
2025-03-04 01:00:00.000 UTC [7] web@shop STATEMENT:  SELECT a FROM t ORDER BY b
2025-03-04 01:00:01.000 UTC [7] web@shop LOG:  duration: 1500.000 ms  statement: SELECT a FROM t ORDER BY b
2025-03-04 01:00:02.000 UTC [3] LOG:  checkpoint starting: time
2025-03-04 01:00:05.000 UTC [3] LOG:  checkpoint complete: wrote 3 buffers (0.0%); 0 WAL file(s) added, 0 removed, 0 recycled; write=2.002 s, sync=0.001 s, total=2.500 s; sync files=2, longest=0.001 s, average=0.001 s; distance=0 kB, estimate=0 kB
2025-03-04 01:00:06.000 UTC [4] LOG:  automatic vacuum of table \"shop.public.t\": index scans: 1
\tpages: 0 removed, 45 remain, 45 scanned (100.00% of total)
\ttuples: 10 removed, 100 remain, 0 are dead but not yet removable
\tsystem usage: CPU: user: 0.00 s, system: 0.00 s, elapsed: 0.25 s
2025-03-04 01:00:08.000 UTC [8] web@shop LOG:  process 8 still waiting for ShareLock on transaction 7 after 1000.100 ms
2025-03-04 01:00:08.000 UTC [8] web@shop DETAIL:  Process holding the lock: 7. Wait queue: 8.
2025-03-04 01:00:08.000 UTC [8] web@shop STATEMENT:  UPDATE t SET a = 1
2025-03-04 01:00:09.000 UTC [8] web@shop LOG:  process 8 acquired ShareLock on transaction 7 after 2000.000 ms
2025-03-04 01:00:09.000 UTC [8] web@shop STATEMENT:  UPDATE t SET a = 1
2025-03-04 01:00:10.000 UTC [8] web@shop ERROR:  deadlock detected
2025-03-04 01:00:10.000 UTC [8] web@shop DETAIL:  Process 8 waits for ShareLock on transaction 7; blocked by process 7.
\tProcess 8: UPDATE t SET a = 1
\tProcess 7: UPDATE u SET a = 'secret'
2025-03-04 01:00:10.000 UTC [8] web@shop STATEMENT:  UPDATE t SET a = 1
2025-03-04 01:00:11.000 UTC [7] web@shop ERROR:  canceling statement due to statement timeout
2025-03-04 01:00:11.000 UTC [7] web@shop STATEMENT:  SELECT a FROM t ORDER BY b
2025-03-04 01:00:12.000 UTC [9] web@shop FATAL:  sorry, too many clients already
";

#[test]
fn events_are_counted_with_their_statements() {
    assert_eq!(
        analyze(EVENTS, &[]).cells("events.csv", &["kind", "database", "count", "total", "unit", "query"]),
        [
            "deadlock|shop|1|||update t set a = ?",
            "deadlock-other-side|shop|1|||update u set a = ?",
            "cancelled|shop|1|||select a from t order by b",
            "refused-connection|shop|1|||",
            "lock-wait|shop|1|2.000000|s|update t set a = ?",
            "temporary-file|shop|2|1234|bytes|select a from t order by b",
            "checkpoint||1|2.500000|s|",
            "autovacuum|shop|1|0.250000|s|",
        ]
    );
}

#[test]
fn a_finding_lists_what_else_ran_at_its_time() {
    let lock = "SELECT * FROM QRTZ_LOCKS WHERE SCHED_NAME = 's' AND LOCK_NAME = 'TRIGGER_ACCESS' FOR UPDATE";
    let log =
        [(10, 9.0, "SELECT 1 FROM earlier"), (600, 2.0, lock), (604, 3.0, "SELECT 1 FROM beside"), (605, 2.0, lock)];
    let run = analyze(log.map(|(second, seconds, sql)| record(second, "a@h", seconds, sql)).concat(), &[]);
    assert_eq!(run.cells("findings.csv", &["meanwhile"])[0], "select ? from beside (about 3.0 s)");
}
