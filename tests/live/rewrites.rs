//! Each rewritten condition returns the rows that the statement did, and is faster.

use std::time::{Duration, Instant};

use crate::catalog::in_app;
use crate::process::output;
use crate::run::Desk;
use crate::server::{Kind, Server};

#[test]
#[ignore = "needs MariaDB"]
fn mysql() {
    prove(&Server::mysql());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres() {
    prove(&Server::postgres());
}

/// A slow condition, its cause, and the value of each placeholder in its rewrite.
type Case = (&'static str, &'static str, &'static [(&'static str, &'static str)]);

const DAY: &[(&str, &str)] = &[(":day", "'2025-02-03'")];
const ON_BOTH: &[Case] = &[
    ("CAST(made_at AS DATE) = '2025-02-03'", "wrapped-column", DAY),
    (
        "CAST(made_at AS DATE) BETWEEN '2025-02-03' AND '2025-02-04'",
        "wrapped-column",
        &[(":from", "'2025-02-03'"), (":to", "'2025-02-04'")],
    ),
    (
        "CAST(made_at AS DATE) > '2027-10-01' AND CAST(made_at AS DATE) < '2027-10-04'",
        "wrapped-column",
        &[(":from", "'2027-10-01'"), (":to", "'2027-10-04'")],
    ),
    ("id + 5 = 700", "wrapped-column", &[(":value", "700"), (":amount", "5")]),
    ("id - 5 <= 70", "wrapped-column", &[(":to", "70"), (":amount", "5")]),
    ("LEFT(code, 5) = '10012'", "wrapped-column", &[(":value", "'10012'")]),
    ("COALESCE(shelf, 7) = 7", "wrapped-column", &[(":value", "7"), (":default", "7")]),
    ("CAST(id AS CHAR(9)) = '700'", "wrapped-column", &[(":value", "700")]),
];
const ON_MYSQL: &[Case] = &[
    ("code = 1000700", "type-mismatch", &[(":value", "1000700")]),
    ("DATE_FORMAT(made_at, '%Y-%m') = '2025-02'", "wrapped-column", &[(":day", "'2025-02-01'")]),
    ("made_at LIKE '2025-02-03%'", "wrapped-column", DAY),
    ("UNIX_TIMESTAMP(made_at) < 1735776000", "wrapped-column", &[(":to", "1735776000")]),
    ("LOWER(code) = '1000700'", "wrapped-column", &[(":value", "'1000700'")]),
];
const ON_POSTGRES: &[Case] = &[
    ("id = 700.0", "type-mismatch", &[(":value", "700.0")]),
    ("to_char(made_at, 'YYYY-MM') = '2025-02'", "wrapped-column", &[(":day", "'2025-02-01'")]),
];
const DEEP_PAGE: &str = "SELECT id, note FROM item ORDER BY made_at DESC, id DESC LIMIT 20 OFFSET 90000";

fn create_table(server: &Server) {
    server.sql(server.pick("CREATE DATABASE app; SET GLOBAL slow_query_log = 1;", "CREATE DATABASE app;"));
    // Two rows share each time, so that a page can end between them.
    let time = server.pick(
        "TIMESTAMP '2025-01-01 00:00:00' + INTERVAL (n DIV 2) * 30 MINUTE",
        "TIMESTAMP '2025-01-01' + n / 2 * INTERVAL '30 min'",
    );
    in_app(
        server,
        &format!(
            "CREATE TABLE digits (d INT); INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
             CREATE TABLE item (id INT PRIMARY KEY, code VARCHAR(20) NOT NULL, made_at {} NOT NULL, shelf INT, note VARCHAR(200));
             INSERT INTO item SELECT n, CONCAT('', 1000000 + n), {time}, NULLIF(n % 5000, 0), REPEAT('x', 100)
             FROM (SELECT a.d + 10 * b.d + 100 * c.d + 1000 * e.d + 10000 * f.d AS n FROM digits a, digits b, digits c, digits e, digits f) numbers;
             CREATE INDEX by_code ON item (code); CREATE INDEX by_time ON item (made_at, id); CREATE INDEX by_shelf ON item (shelf);
             {} item;",
            server.pick("DATETIME", "TIMESTAMP"),
            server.pick("ANALYZE TABLE", "VACUUM ANALYZE"),
        ),
    );
}

/// The cause and the rewrite that the product gives, from the statement's own log and a snapshot.
fn advice(server: &Server, sql: &str, snapshot: &mut Option<String>) -> (String, String) {
    let logs_all = server.pick("SET long_query_time = 0;", "SET log_min_duration_statement = 0;");
    let log = server.log_of(|| drop(in_app(server, &format!("{logs_all}\n{}", format!("{sql};\n").repeat(3)))));
    let desk = Desk::new();
    let snapshot = snapshot.get_or_insert_with(|| {
        desk.write("all.log", &log).analyze(&["all.log"]);
        let script = desk.run(&["snapshot", server.name(), "--seconds", "2", "--for", "qrtz-report"]).stdout;
        output(&mut server.client(Some("app")), &script)
    });
    let run = desk.write("slow.log", log).write("db.snapshot", snapshot).analyze(&["slow.log", "db.snapshot"]);
    assert_eq!(run.code, 0, "{}", run.stdout);
    let row = run
        .rows("advice.csv")
        .into_iter()
        .find(|row| row["table"] == "item")
        .unwrap_or_else(|| panic!("{sql}\n{}", run.stdout));
    (row["cause"].clone(), row["rewrite"].clone())
}

/// The rows of a statement, and the least time that 25 calls take beyond starting the client.
fn measured(server: &Server, sql: &str) -> (String, Duration) {
    let counted = format!("SELECT COUNT(*) FROM ({sql}) found;\n").repeat(25);
    let time = |script: &str| {
        let once = |_| {
            let start = Instant::now();
            in_app(server, script);
            start.elapsed()
        };
        (0..3).map(once).min().unwrap()
    };
    (in_app(server, &format!("{sql};")), time(&counted).saturating_sub(time("SELECT 1;")))
}

fn compare(server: &Server, slow: &str, rewritten: &str) {
    let ((rows, before), (new_rows, after)) = (measured(server, slow), measured(server, rewritten));
    println!("{before:>10.1?} {after:>10.1?}  {rewritten}");
    assert!(!rows.is_empty() && rows == new_rows, "{slow} and {rewritten} differ");
    assert!(after < before, "{rewritten} is not faster than {slow}");
}

fn filled(rewrite: &str, values: &[(&str, &str)]) -> String {
    values.iter().fold(rewrite.to_owned(), |text, (name, value)| text.replace(name, value))
}

fn prove(server: &Server) {
    println!("\n{}", server.sql("SELECT version();").trim());
    create_table(server);
    let mut snapshot = None;
    // The snapshot describes the columns of the first statement.
    advice(
        server,
        "SELECT COUNT(*) FROM item WHERE id + 0 > 0 AND code <> '' AND made_at IS NOT NULL AND shelf <> 0",
        &mut snapshot,
    );
    let of_engine = if server.kind == Kind::Postgres { ON_POSTGRES } else { ON_MYSQL };
    for (condition, cause, values) in ON_BOTH.iter().chain(of_engine) {
        let select = |condition: &str| format!("SELECT id, note FROM item WHERE {condition} ORDER BY note, id");
        let (found, rewrite) = advice(server, &select(condition), &mut snapshot);
        assert_eq!((found.as_str(), rewrite.is_empty()), (*cause, false), "{condition}");
        compare(server, &select(condition), &select(&filled(&rewrite, values)));
    }

    let (cause, rewrite) = advice(server, DEEP_PAGE, &mut snapshot);
    assert_eq!(cause, "deep-offset");
    let last_time = format!("'{}'", in_app(server, "SELECT made_at FROM item WHERE id = 10000;").trim());
    let values = [(":last_made_at", last_time.as_str()), (":last_id", "10000"), (":size", "20")];
    compare(server, DEEP_PAGE, &format!("SELECT id, note FROM item WHERE {}", filled(&rewrite, &values)));
}
