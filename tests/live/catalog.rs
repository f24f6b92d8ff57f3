//! `snapshot --for` on the application's tables. The server has none of Quartz's.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use qrtz_digest::harness::catalog::{Catalog, ColumnStatistics, DataType, IndexKey, KeyTerm, Table};
use qrtz_digest::harness::{catalog_in, catalog_in_dump};
use serde_json::json;

use crate::process::{Tethered, output};
use crate::run::Desk;
use crate::server::{Kind, Server};
use crate::snapshots::create_users;

const LARGE_ROWS: u32 = 400_000;
/// Several times the sample, so that these tables are not read whole either.
const MEDIUM_ROWS: u32 = 60_000;
/// MySQL's script counts a sample's worth of rows, and then reads the sample.
const MAX_ROWS_READ: u32 = 50_000;
const COLUMNS: [&str; 8] = ["state", "account", "batch", "made_at", "email", "note", "is_done", "no_such_column"];
/// Each table's name, the definition of its key, the key's values, and its rows.
const TABLES: [(&str, &str, &str, u32); 6] = [
    ("outbox", "id BIGINT PRIMARY KEY", "n", LARGE_ROWS),
    ("invoice", "tenant INT, id INT, PRIMARY KEY (tenant, id)", "MOD(n, 3), n", MEDIUM_ROWS),
    ("ticket", "id VARCHAR(20) PRIMARY KEY", "CONCAT('T-', 1000000 + n)", MEDIUM_ROWS),
    (
        "reading",
        "meter VARCHAR(9), at TIMESTAMP(0), PRIMARY KEY (meter, at)",
        "CONCAT('m', MOD(n, 40)), {time}",
        MEDIUM_ROWS,
    ),
    ("event", "id {bytes_type} PRIMARY KEY", "{bytes}", MEDIUM_ROWS),
    ("small", "id INT", "n", 6000),
];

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

fn prove(server: &Server) {
    println!("\n{}", server.sql("SELECT version();").trim());
    create_tables(server);
    // PostgreSQL's tables are sampled until ANALYZE has seen them, and then its statistics are used.
    if server.kind == Kind::Postgres {
        statistics_are_near_the_truth(server);
    }
    let names = TABLES.map(|(name, ..)| name).join(", ");
    in_app(server, &server.pick(format!("ANALYZE TABLE {names};"), "ANALYZE;".to_owned()));
    statistics_are_near_the_truth(server);
    one_query_has_definitions_and_sizes(server);
    a_dump_says_what_the_server_does(server);
    if server.kind != Kind::Postgres {
        a_descending_key_costs_no_more(server);
    }
    a_locked_or_forbidden_table_loses_only_itself(server);
}

pub fn in_app(server: &Server, sql: &str) -> String {
    let sql = server.pick(format!("SET NAMES utf8mb4; {sql}"), sql.replace('`', "\""));
    output(&mut server.client(Some("app")), &sql)
}

fn create_tables(server: &Server) {
    create_users(server);
    server.sql(server.pick("CREATE DATABASE app; CREATE DATABASE other;", "CREATE DATABASE app;"));
    in_app(
        server,
        "CREATE TABLE digits (d INT); INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);",
    );
    let time =
        server.pick("TIMESTAMP('2024-01-01') + INTERVAL n MINUTE", "TIMESTAMP '2024-01-01' + n * INTERVAL '1 minute'");
    let scattered = server.pick("CRC32(SHA2(n, 256))", "abs(hashint4(n)::bigint)");
    for (name, key, key_values, rows) in TABLES {
        let key = key.replace("{bytes_type}", server.pick("BINARY(6)", "BYTEA"));
        let bytes = server.pick("UNHEX(LPAD(HEX(n * 977), 12, '0'))", "int4send(n)");
        let options = match name {
            "ticket" => " PARTITION BY HASH (id); CREATE TABLE ticket_0 PARTITION OF ticket FOR VALUES WITH (MODULUS 2, REMAINDER 0);
                CREATE TABLE ticket_1 PARTITION OF ticket FOR VALUES WITH (MODULUS 2, REMAINDER 1)",
            _ => " WITH (autovacuum_enabled = off)",
        };
        let (first, constraint) = key
            .split_once(", PRIMARY")
            .map_or((&*key, String::new()), |(columns, rest)| (columns, format!(", PRIMARY{rest}")));
        in_app(
            server,
            &format!(
                "CREATE TABLE {name} ({first}, state VARCHAR(20), account INT, batch INT, made_at {time_type}, email VARCHAR(60), note TEXT,
                   is_done BOOLEAN{constraint}){options};
                 INSERT INTO {name} SELECT {key_values}, CASE WHEN n < {rows} * 0.995 THEN 'canary-sent' ELSE 'Canary-new' END,
                   MOD({scattered}, {rows} / 10), FLOOR(n / 5), {time}, CONCAT('canary', n, '@example.com'),
                   CASE WHEN MOD({scattered}, 4) = 0 THEN 'canary' END, MOD({scattered}, 10) > 0
                 FROM (SELECT a.d + 10 * b.d + 100 * c.d + 1000 * d.d + 10000 * e.d + 100000 * f.d AS n
                   FROM digits a, digits b, digits c, digits d, digits e, digits f WHERE f.d * 100000 < {rows}) numbers WHERE n < {rows} ORDER BY n;",
                key_values = key_values.replace("{time}", time).replace("{bytes}", bytes),
                time_type = server.pick("DATETIME", "TIMESTAMP"),
                options = server.pick("", options),
            ),
        );
    }
    let elsewhere = server.pick("", "CREATE SCHEMA other; GRANT USAGE ON SCHEMA other TO monitor;");
    let function = match server.kind {
        Kind::MariaDb => "",
        _ if server.is_mysql_5() => "",
        Kind::MySql => "CREATE INDEX computed ON small ((lower(email)), (concat(email, 'canary')));",
        Kind::Postgres => "CREATE INDEX computed ON small (lower(email), (email || 'canary')) WHERE state <> 'canary';",
    };
    in_app(
        server,
        &format!(
            "{elsewhere} {function} CREATE TABLE other.`订单` (`State` VARCHAR(9) DEFAULT 'canary'); INSERT INTO other.`订单` VALUES ('canary');
             CREATE TABLE secret (state INT); INSERT INTO secret VALUES (1); CREATE VIEW recent AS SELECT state FROM small;
             CREATE TABLE partly (state INT, hidden INT PRIMARY KEY); INSERT INTO partly VALUES (1, 1);"
        ),
    );
    let monitor = server.pick("monitor@'127.0.0.1'", "monitor");
    let readable = TABLES.iter().map(|(name, ..)| *name).chain(["other.`订单`", "recent"]);
    let grants: String = readable.map(|name| format!("GRANT SELECT ON {name} TO {monitor};")).collect();
    in_app(server, &format!("{grants} GRANT SELECT (state) ON partly TO {monitor};"));
}

/// The output of the script for these tables, as `user` runs it without `--force`.
pub fn snapshot_of(server: &Server, user: &str, tables: &[&str], flags: &[&str]) -> String {
    let request = |name: &&str| {
        let database = (!name.contains('订')).then_some("app");
        let columns = [&COLUMNS[..], &["State"]].concat();
        json!({"server": "", "engine": server.pick("mysql", "postgres"), "database": database, "schema": null, "table": name, "columns": columns})
    };
    let desk = Desk::new();
    desk.write(
        "report/report.json",
        json!({"catalog_request": Vec::from_iter(tables.iter().map(request))}).to_string(),
    );
    let script = desk.run(&[&["snapshot", server.name(), "--for", "report"], flags].concat()).stdout;
    let mut client = server.tool(server.pick("mariadb", "psql"));
    client.args([
        "-h",
        "127.0.0.1",
        &format!("--port={}", server.port),
        &format!("{}={user}", server.pick("--user", "--username")),
        "app",
    ]);
    client.args(server.pick(["--default-character-set=utf8mb4"], ["--quiet"]));
    let errors = server.path("client.log");
    let snapshot = output(client.stderr(std::fs::File::create(&errors).unwrap()), &script);
    assert_eq!(std::fs::read_to_string(errors).unwrap(), "");
    assert!(!snapshot.to_lowercase().contains("canary"), "{snapshot}");
    let run = desk.write("db.snapshot", &snapshot).analyze(&["db.snapshot"]);
    assert_eq!(run.code, 0, "{}\n{snapshot}", run.stderr);
    snapshot
}

fn catalog_of(server: &Server, tables: &[&str], flags: &[&str]) -> Catalog {
    catalog_in(snapshot_of(server, "monitor", tables, flags).as_bytes())
}

fn table<'a>(catalog: &'a Catalog, name: &str) -> Option<&'a Table> {
    catalog.tables.iter().find(|table| table.path.name == name)
}

fn statistics<'a>(catalog: &'a Catalog, name: &str, column: &str) -> Option<&'a ColumnStatistics> {
    table(catalog, name)?.columns.iter().find(|candidate| candidate.name == column)?.statistics.as_ref()
}

/// The rows that the server has read from a table so far.
fn rows_read(server: &Server, name: &str) -> u32 {
    let mysql = format!(
        "SELECT COUNT_READ FROM performance_schema.table_io_waits_summary_by_table WHERE OBJECT_NAME = '{name}';"
    );
    let postgres = format!(
        "SELECT pg_sleep(0.2) \\gset\nSELECT sum(seq_tup_read) FROM pg_stat_user_tables WHERE relname LIKE '{name}%';"
    );
    in_app(server, &server.pick(mysql, postgres)).trim().parse().unwrap()
}

fn statistics_are_near_the_truth(server: &Server) {
    let names = TABLES.map(|(name, ..)| name);
    let read_before = names.map(|name| rows_read(server, name));
    let catalog = catalog_of(server, &names, &["--seconds", "2"]);
    for ((name, .., rows), read_before) in TABLES.into_iter().zip(read_before) {
        let read = rows_read(server, name) - read_before;
        assert!(read < MAX_ROWS_READ, "{read} rows of {name} were read");
        let rows = f64::from(rows);
        let near = |what: &str, found: Option<f64>, truth: f64, factor: f64| {
            println!("{name}: {what} is {found:?} for {truth}");
            assert!(
                found.is_some_and(|found| found >= truth / factor && found <= truth * factor),
                "{name}: {what} is {found:?}, not {truth}"
            );
        };
        let of =
            |column| statistics(&catalog, name, column).unwrap_or_else(|| panic!("{name}.{column} in {catalog:?}"));
        let share = |column, value| of(column).value_shares.as_ref().and_then(|shares| shares.of(value));
        let sizes = table(&catalog, name).unwrap().statistics.as_ref().unwrap();
        near("rows", Some(sizes.rows), rows, 1.3);
        // MySQL forgets a table's writes when an ALTER copies it.
        assert!(sizes.writes_per_s.is_some_and(|writes| writes > 0.0 || name == "small"), "{sizes:?}");
        near("accounts", Some(of("account").distinct), rows / 10.0, 1.5);
        // Where the key has two columns, one batch's rows lie in several runs, which misleads any sample of runs.
        near("batches", Some(of("batch").distinct), rows / 5.0, 3.0);
        near("addresses", Some(of("email").distinct), rows, 1.3);
        near("address bytes", of("email").mean_bytes, 24.0, 1.2);
        near("span", of("made_at").span, rows * 60.0, 1.1);
        near("NULL share", Some(of("note").null_share), 0.75, 1.05);
        near("done", share("is_done", "1"), 0.9, 1.05);
        near("sent", share("state", "canary-sent"), 0.995, 1.03);
        // PostgreSQL's random pages can miss so short a tail.
        if server.kind != Kind::Postgres {
            near("new", share("state", "Canary-new"), 0.005, 3.0);
        }
        assert!(of("email").value_shares.is_none() && of("account").value_shares.is_none());
    }
    let small = table(&catalog, "small").unwrap();
    if let Some(index) = small.indexes.first() {
        let lower = KeyTerm::Function { name: "lower".to_owned(), column: "email".to_owned() };
        assert_eq!(index.keys[0], IndexKey::from(lower));
        assert!(matches!(index.keys[1].term, KeyTerm::Expression { .. }));
    }
    assert!(
        matches!(&small.columns[1].data_type, DataType::Text(text) if text.max_chars == Some(20) && text.collation.is_some())
    );
}

fn one_query_has_definitions_and_sizes(server: &Server) {
    let catalog = catalog_of(server, &["invoice", "missing", "订单"], &["--one-query"]);
    let invoice = table(&catalog, "invoice").unwrap();
    assert_eq!((catalog.tables.len(), invoice.columns.len(), invoice.indexes[0].keys.len()), (2, 9, 2));
    assert!(
        invoice.statistics.as_ref().is_some_and(|sizes| sizes.rows > 40_000.0 && sizes.data_bytes > Some(1_000_000))
    );
    assert!(
        statistics(&catalog, "invoice", server.pick("tenant", "state")).is_some_and(|column| column.distinct < 5.0)
    );
}

fn a_dump_says_what_the_server_does(server: &Server) {
    let flags = server.pick(&["--no-data", "--skip-lock-tables", "app"][..], &["-s", "app"]);
    let dumped = catalog_in_dump(&output(server.tool(server.pick("mariadb-dump", "pg_dump")).args(flags), "")).unwrap();
    let outline = |table: &Table| {
        let mut indexes = table.indexes.clone();
        // Of an expression, MySQL's snapshot does not name the columns.
        indexes.iter_mut().for_each(|index| index.keys.retain(|key| !matches!(key.term, KeyTerm::Expression { .. })));
        let mut columns = table.columns.clone();
        for column in &mut columns {
            column.statistics = None;
            // A dump leaves out a default collation.
            if let DataType::Text(text) = &mut column.data_type {
                text.collation = None;
            }
        }
        format!("{columns:?} {indexes:?}")
    };
    let names = TABLES.map(|(name, ..)| name);
    let catalog = catalog_of(server, &names, &["--one-query"]);
    for name in names {
        assert_eq!(outline(table(&dumped, name).unwrap()), outline(table(&catalog, name).unwrap()));
    }
    assert!(table(&dumped, "recent").is_some_and(|view| view.is_view && view.columns[0].name == "state"));
}

fn a_descending_key_costs_no_more(server: &Server) {
    in_app(
        server,
        "CREATE TABLE newest_first (PRIMARY KEY (tenant, id DESC)) SELECT tenant, id, state FROM invoice;
         GRANT SELECT ON newest_first TO monitor@'127.0.0.1';",
    );
    let catalog = catalog_of(server, &["newest_first"], &["--seconds", "2"]);
    assert!(statistics(&catalog, "newest_first", "state").is_some_and(|column| column.distinct < 3.0));
    assert!(rows_read(server, "newest_first") < MAX_ROWS_READ);
}

fn a_locked_or_forbidden_table_loses_only_itself(server: &Server) {
    let mut holder = Tethered::spawn(server.client(Some("app")).stdout(Stdio::piped()));
    let lock = server.pick("LOCK TABLES ticket WRITE;", "BEGIN; LOCK TABLE ticket, small;");
    writeln!(holder.0.stdin.as_ref().unwrap(), "{lock} SELECT 1;").unwrap();
    BufReader::new(holder.0.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();

    let tables = ["ticket", "secret", "partly", "missing", "recent", "订单", server.pick("SMALL", "small")];
    let catalog = catalog_of(server, &tables, &["--seconds", "2"]);
    assert!(table(&catalog, "ticket").is_some_and(|ticket| ticket.indexes.len() == 1));
    assert!(table(&catalog, "recent").is_some_and(|view| view.is_view));
    assert!(table(&catalog, "partly").is_none_or(|partly| partly.indexes.len() == 1 && partly.columns.len() == 2));
    assert!(statistics(&catalog, "secret", "state").is_none());
    assert!(statistics(&catalog, "订单", "State").is_some_and(|column| column.value_shares.is_none()));
    assert!(statistics(&catalog, "small", "state").is_some());
}
