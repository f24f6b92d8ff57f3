//! The script that adds an index to one of the application's tables.

use qrtz_digest::harness::catalog::{IndexKey, KeyTerm, Table};
use qrtz_digest::harness::{catalog_in, index_scripts};

use crate::catalog::{in_app, snapshot_of};
use crate::process::output;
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

fn column(name: &str) -> IndexKey {
    KeyTerm::Column(name.to_owned()).into()
}

fn descending(name: &str) -> IndexKey {
    IndexKey { is_descending: true, ..column(name) }
}

fn function(name: &str, column: &str) -> IndexKey {
    KeyTerm::Function { name: name.to_owned(), column: column.to_owned() }.into()
}

fn described(server: &Server) -> Table {
    catalog_in(snapshot_of(server, "shop", &["Audit"], &["--one-query"]).as_bytes()).tables.remove(0)
}

/// Runs the script twice in one session, and then its undo twice. Gives the keys of each index that the script added.
fn added_by(server: &Server, keys: &[IndexKey]) -> Vec<Vec<IndexKey>> {
    let before = described(server);
    let (sql, undo_sql) = index_scripts(&before, keys).unwrap();
    output(&mut server.client(None), &format!("{sql}\n{sql}\n"));
    let added = described(server).indexes.into_iter().filter(|index| !before.indexes.contains(index));
    let added = added.map(|index| index.keys).collect();
    output(&mut server.client(None), &format!("{undo_sql}\n{undo_sql}\n"));
    let keys_of =
        |table: Table| std::collections::BTreeSet::from_iter(table.indexes.into_iter().map(|index| index.keys));
    assert_eq!(keys_of(described(server)), keys_of(before), "{keys:?}");
    added
}

fn prove(server: &Server) {
    println!("\n{}", server.sql("SELECT version();").trim());
    server.sql(server.pick("CREATE DATABASE app; GRANT ALL ON app.* TO shop@'127.0.0.1';", "CREATE DATABASE app;"));
    in_app(
        server,
        &format!(
            "CREATE TABLE owner (id INT PRIMARY KEY);
             CREATE TABLE `Audit` (id INT PRIMARY KEY, `group` INT, `CreatedAt` {}, `邮箱` VARCHAR(60), note TEXT, owner INT, a INT, b INT,
               FOREIGN KEY (owner) REFERENCES owner (id));
             CREATE INDEX existing ON `Audit` (a, b, `group`);",
            server.pick("DATETIME", "TIMESTAMP")
        ),
    );
    let text = server.pick(
        IndexKey { prefix_chars: Some(20), ..column("note") },
        IndexKey { has_pattern_ops: true, ..column("note") },
    );
    let mut new = vec![
        vec![column("group"), column("CreatedAt")],
        vec![column("邮箱"), text],
        vec![column("owner"), column("a")],
    ];
    let mut served = vec![vec![column("a")], vec![descending("a"), descending("b")]];
    let mixed = vec![column("a"), descending("b")];
    if server.is_mysql_5() {
        served.push(mixed)
    } else {
        new.push(mixed)
    }
    if server.kind == Kind::Postgres {
        in_app(
            server,
            "ALTER TABLE `Audit` ADD email VARCHAR(60); CREATE INDEX upper_case ON `Audit` ((upper(email)), a);",
        );
        served.push(vec![function("upper", "email")]);
        new.push(vec![function("lower", "email"), column("a")]);
    }
    for keys in new {
        assert_eq!(added_by(server, &keys), [keys]);
    }
    for keys in served {
        assert!(added_by(server, &keys).is_empty(), "{keys:?}");
    }
}
