//! Our totals against those of Debian's pt-query-digest and pgBadger, on the same logs.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::Value;

use crate::review::EVENTS;
use crate::run::{Desk, Run, sample};

fn output(desk: &Desk, program: &str, arguments: &[&str]) -> Vec<u8> {
    let output = Command::new(program).args(arguments).current_dir(desk.path("")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// The sum of one column of `clients.csv` by another.
fn ours(run: &Run, by: &str, column: &str) -> BTreeMap<String, f64> {
    let mut sums = BTreeMap::new();
    run.rows("clients.csv")
        .iter()
        .for_each(|row| *sums.entry(row[by].clone()).or_default() += row[column].parse::<f64>().unwrap());
    sums
}

fn number(value: &Value) -> f64 {
    value.as_f64().or_else(|| value.as_str()?.parse().ok()).unwrap_or_else(|| panic!("{value}"))
}

#[test]
#[ignore = "needs pt-query-digest"]
fn totals_by_user_and_host_agree_with_pt_query_digest() {
    let desk = Desk::new();
    let log = regex::bytes::Regex::new(r"(shop\[shop\] @) .*?\]")
        .unwrap()
        .replace_all(&sample("mysql-no-index"), &b"$1  [192.0.2.7]"[..])
        .into_owned();
    let run = desk.write("slow.log", log).analyze(&["slow.log"]);
    for (attribute, column) in [("user", "user"), ("host", "client")] {
        let arguments =
            ["--no-version-check", "--group-by", attribute, "--limit", "100%", "--output", "json", "slow.log"];
        let theirs: Value = serde_json::from_slice(&output(&desk, "pt-query-digest", &arguments)).unwrap();
        let calls = ours(&run, column, "calls");
        let seconds = ours(&run, column, "total_time_s");
        let classes = theirs["classes"].as_array().unwrap();
        assert!(classes.len() > 1 && classes.len() == calls.len(), "{theirs}");
        for class in classes {
            let name = class["fingerprint"].as_str().unwrap();
            assert_eq!(number(&class["query_count"]), calls[name], "{name}");
            assert!((number(&class["metrics"]["Query_time"]["sum"]) - seconds[name]).abs() < 1e-5, "{name}");
        }
    }
}

fn pgbadger(desk: &Desk, prefix: &str) -> Value {
    // pgBadger refuses to start while another has its pid file, and tests run side by side.
    let folder = desk.path("").display().to_string();
    let folders = ["--pid-dir", &folder, "--tempdir", &folder];
    output(
        desk,
        "pgbadger",
        &[&folders[..], &["-q", "-f", "stderr", "-p", prefix, "-o", "badger.json", "pg.log"]].concat(),
    );
    // It writes control characters and bytes that are not UTF-8 into its strings as they are.
    let text =
        String::from_utf8_lossy(&std::fs::read(desk.path("badger.json")).unwrap()).replace(char::is_control, " ");
    serde_json::from_str(&text).unwrap()
}

#[test]
#[ignore = "needs pgBadger"]
fn totals_by_user_and_host_agree_with_pgbadger() {
    let desk = Desk::new();
    let with_host = |found: &regex::bytes::Captures| {
        [&found[0], if &found[1] == b"shop" { b"192.0.2.7 " } else { b"192.0.2.8 " }].concat()
    };
    let log = regex::bytes::Regex::new(r"(?m)^\S+ \S+ UTC \[\d+\] (\w+)@\w+ ")
        .unwrap()
        .replace_all(&sample("postgres-healthy"), with_host)
        .into_owned();
    let run = desk.write("pg.log", log).analyze(&["pg.log"]);
    let theirs = pgbadger(&desk, "%m [%p] %q%u@%d %h ");
    for (section, column) in [("user_info", "user"), ("host_info", "client")] {
        let calls = ours(&run, column, "calls");
        let counted = theirs[section]["postgres"]
            .as_object()
            .unwrap()
            .iter()
            .map(|(name, info)| (name.clone(), number(&info["count"])));
        assert!(calls.len() > 1);
        assert_eq!(counted.collect::<BTreeMap<_, _>>(), calls);
    }
}

#[test]
#[ignore = "needs pgBadger"]
fn counts_of_events_agree_with_pgbadger() {
    let desk = Desk::new();
    let run = desk.write("pg.log", EVENTS.repeat(3)).analyze(&["pg.log"]);
    let theirs = pgbadger(&desk, "%m [%p] %q%u@%d ");
    let ours = |kind: &str, column: &str| {
        let rows = run.rows("events.csv").into_iter().filter(|row| row["kind"] == kind);
        rows.map(|row| row[column].parse::<f64>().unwrap()).sum::<f64>()
    };
    let errors = |words: &str| {
        let messages = theirs["error_info"]["postgres"].as_object().unwrap().iter();
        messages.filter(|(message, _)| message.contains(words)).map(|(_, info)| number(&info["count"])).sum::<f64>()
    };
    assert_eq!(ours("temporary-file", "count"), number(&theirs["tempfile_info"]["postgres"]["count"]));
    assert_eq!(ours("temporary-file", "total"), number(&theirs["tempfile_info"]["postgres"]["size"]));
    assert_eq!(ours("lock-wait", "count"), number(&theirs["lock_info"]["postgres"]["ShareLock"]["count"]));
    assert_eq!(ours("autovacuum", "count"), number(&theirs["autovacuum_info"]["postgres"]["count"]));
    assert_eq!(ours("checkpoint", "total"), number(&theirs["checkpoint_info"]["total"]));
    for (kind, words) in [
        ("deadlock", "deadlock detected"),
        ("cancelled", "statement timeout"),
        ("refused-connection", "too many clients"),
    ] {
        assert_eq!((ours(kind, "count"), errors(words)), (3.0, 3.0), "{kind}");
    }
}
