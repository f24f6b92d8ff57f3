//! The main promise: the poll scans, the report says why, and its fix ends that.

use crate::cluster::log_of_run;
use crate::dba::{Dba, Report};
use crate::server::{Kind, Server};
use crate::store::{Indexes, Store};

const TRIGGERS: u32 = 100_000;

struct Poll {
    median_ms: f64,
    rows: Option<f64>,
}

fn measure(report: &Report, when: &str) -> Poll {
    let queries = report.run.rows("queries.csv");
    let row = queries.iter().find(|row| row["operation"] == "acquire-triggers").expect("polls are in the log");
    let calls = row["calls"].parse::<f64>().unwrap();
    let median_ms = row["p50_ms"].parse().unwrap();
    let rows = row["rows_examined"].parse::<f64>().ok().filter(|_| row["engine"] == "mysql").map(|rows| rows / calls);
    let read = rows.map_or(String::new(), |rows| format!(", {rows:.0} rows each"));
    println!("{when} the fix: {calls} polls, median {median_ms} ms{read}");
    Poll { median_ms, rows }
}

pub fn is_cured_by_the_fix(server: &Server, dba: &Dba) {
    // On PostgreSQL the poll scans even with every index that Quartz ships.
    let store = Store::create(server, "poll", TRIGGERS, server.pick(Indexes::None, Indexes::Shipped));
    let label = server.pick("poll-full-scan:missing-index", "poll-full-scan:numeric-cast");
    let sick_log = log_of_run(&store);
    let sick = dba.analyze(&store, &sick_log, None, &[]);
    let check = sick.finding(label)["check_sql"].clone();
    sick.assert_lacks(&["trigger-backlog"]);
    for dump in store.dumps() {
        assert_eq!(dba.analyze(&store, &sick_log, Some(&dump), &[]).finding(label)["confidence"], "confirmed");
    }
    assert!(!store.sql(&check).to_lowercase().contains("t_poll"));

    assert_eq!(sick.fix(), 1);
    assert!(store.sql(&check).to_lowercase().contains("t_poll"));
    let cured_log = log_of_run(&store);
    let cured = dba.analyze(&store, &cured_log, None, &[]);
    cured.assert_lacks(&["poll-full-scan", "trigger-backlog"]);
    let before = measure(&sick, "before");
    let after = measure(&cured, "after");
    match server.kind {
        Kind::Postgres => assert!(after.median_ms * 10.0 <= before.median_ms),
        _ => assert!(after.rows.unwrap() * 100.0 <= before.rows.unwrap()),
    }
    for dump in store.dumps() {
        dba.analyze(&store, &cured_log, Some(&dump), &[]).assert_lacks(&["poll-full-scan", "index-audit"]);
        let outdated = dba.analyze(&store, &sick_log, Some(&dump), &[]);
        let script = &outdated.run.files["fixes.sql"];
        assert!(!script.to_lowercase().contains("t_poll"), "{script}\n{dump}");
    }

    assert_eq!(sick.apply("undo_sql"), -1);
    // The guard reads only the catalogue, and an empty table builds its indexes at once.
    store.sql(server.pick("SET foreign_key_checks = 0; TRUNCATE QRTZ_TRIGGERS;", "TRUNCATE QRTZ_TRIGGERS CASCADE;"));
    adds_an_index_only_where_none_serves(&store, &sick);
}

fn adds_an_index_only_where_none_serves(store: &Store, report: &Report) {
    let time = store.server.pick("NEXT_FIRE_TIME", "(NEXT_FIRE_TIME::numeric)");
    let mut cases = vec![
        (format!("(SCHED_NAME, TRIGGER_STATE, {time})"), 0),
        (format!("(TRIGGER_STATE, {time})"), 0),
        (format!("(SCHED_NAME, TRIGGER_STATE, {time}, PRIORITY DESC)"), 0),
        (format!("(SCHED_NAME, {time}, TRIGGER_STATE)"), 1),
        (format!("(PRIORITY, TRIGGER_STATE, {time})"), 1),
        ("(SCHED_NAME, TRIGGER_STATE)".to_owned(), 1),
    ];
    cases.extend(match store.server.kind {
        Kind::Postgres => Some((format!("(TRIGGER_STATE, {time}) WHERE PRIORITY = 1"), 1)),
        Kind::MySql if !store.server.is_mysql_5() => Some((format!("((PRIORITY + 1), TRIGGER_STATE, {time})"), 1)),
        _ => None,
    });
    for (definition, added) in cases {
        store.sql(&format!("CREATE INDEX theirs ON QRTZ_TRIGGERS {definition};"));
        assert_eq!(report.fix() as isize, added, "{definition}");
        assert_eq!(report.apply("undo_sql"), -added, "{definition}");
        store.sql(store.server.pick("DROP INDEX theirs ON QRTZ_TRIGGERS;", "DROP INDEX theirs;"));
    }
}
