//! The nightly job on a server that logs only what takes 1 s, from a problem's first night to its fix.

use crate::cluster::Cluster;
use crate::run::Desk;
use crate::server::Server;
use crate::snapshots::{create_users, only_store, take};
use crate::store::Indexes;

#[test]
#[ignore = "needs MariaDB, Java and Quartz"]
fn mysql() {
    tells_a_problem_once_and_then_its_fix(&Server::mysql());
}

#[test]
#[ignore = "needs PostgreSQL, Java and Quartz"]
fn postgres() {
    tells_a_problem_once_and_then_its_fix(&Server::postgres());
}

fn tells_a_problem_once_and_then_its_fix(server: &Server) {
    create_users(server);
    let store = only_store(server, 20_000, server.pick(Indexes::None, Indexes::Shipped));
    let desk = Desk::new();
    let mut cluster = None;
    server.log_of(|| {
        server.sql(server.pick(
            "SET GLOBAL long_query_time = 1, GLOBAL slow_query_log = ON;",
            "ALTER SYSTEM SET log_min_duration_statement = 1000; SELECT pg_reload_conf();",
        ));
        cluster = Some(Cluster::start(&store));
    });
    let night = || {
        cluster.as_ref().unwrap().fire(4);
        store.sql(server.pick("SELECT SLEEP(1.1);", "SELECT pg_sleep(1.1);"));
        desk.write("logs/tonight.snapshot", take(&store, "monitor", 2));
        let log = std::fs::read(server.path(server.pick("slow.log", "server.log"))).unwrap();
        let run = desk.write("logs/server.log", &log).analyze(&["logs", "--history", "history.db", "--only-changes"]);
        assert_eq!(run.code, 0, "{}", run.stderr);
        run
    };
    // Other rules are left alone: a loaded machine can cause real lock waits at any time.
    let first = night();
    assert!(first.stdout.contains("- poll-full-scan"), "{}", first.stdout);
    let second = night();
    assert!(!second.stdout.contains("poll-full-scan"), "{}", second.stdout);
    assert_eq!(second.stdout.is_empty(), second.problems().iter().all(|problem| first.problems().contains(problem)));
    let trend = second.cells("trend.csv", &["measure", "source"]);
    assert!(trend.contains(&"poll_ms_per_call|snapshot".into()), "{trend:?}");

    store.sql(&second.files["fixes.sql"]);
    let third = night();
    assert!(
        third.stdout.lines().any(|line| line.starts_with("- poll-full-scan") && line.contains("fixed")),
        "{}",
        third.stdout
    );

    let starts = || {
        let history = rusqlite::Connection::open(desk.path("history.db")).unwrap();
        history
            .query_row("SELECT count(DISTINCT counted_since_s) FROM snapshots", [], |row| row.get::<_, i64>(0))
            .unwrap()
    };
    assert_eq!(starts(), 1);
    store.sql(server.pick(
        "TRUNCATE performance_schema.events_statements_summary_by_digest;",
        "SELECT pg_stat_statements_reset();",
    ));
    assert!(!night().stdout.contains("poll-full-scan"));
    assert_eq!(starts(), 2, "a reset of the statistics must show");
}
