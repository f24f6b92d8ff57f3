//! What `setup` prints must run, and must set what it says.

use crate::dba::Dba;
use crate::process::{attempt, eventually};
use crate::run::Desk;
use crate::server::{Kind, Server};
use crate::store::{Indexes, Store};

/// Leaves the server logging every statement.
pub fn configures_the_log(server: &Server, dba: &Dba) {
    let name = server.name();
    let [chinese, script] = ["zh-CN", "en"].map(|lang| Desk::new().run(&["setup", name, "--lang", lang]).stdout);
    server.sql(&chinese);
    server.sql(&script);
    let store = Store::create(server, "idle", 0, Indexes::None);
    let log = server.log_of(|| drop(store.sql(server.pick("SELECT SLEEP(0.1);", "SELECT pg_sleep(0.1);"))));
    let check = &dba.analyze(&store, &log, None, &[]).finding("blind-spot:no-quartz-statements")["check_sql"];
    let shows = |settings: &[&str]| {
        let are_set = eventually(|| settings.iter().all(|setting| store.sql(check).contains(setting)));
        assert!(are_set, "{settings:?} in:\n{}", store.sql(check));
    };
    shows(match server.kind {
        Kind::MariaDb => &["long_query_time\t0.010000", "slow_query_log\tON", "query_plan,explain"],
        Kind::MySql if server.is_mysql_5() => &["long_query_time\t0.010000", "slow_query_log\tON"],
        Kind::MySql => &["long_query_time\t0.010000", "slow_query_log\tON", "log_slow_extra\tON"],
        Kind::Postgres => &["log_min_duration_statement\t5", "log_lock_waits\ton", "auto_explain.log_analyze\ton"],
    });

    // The optional steps are commented out.
    server.sql(&script.replace("-- SET ", "SET ").replace("-- ALTER ", "ALTER "));
    shows(server.pick(&["long_query_time\t0.000000"], &["log_min_duration_statement\t0", "%u@%d"]));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn new_connections_work_where_auto_explain_cannot_be_loaded() {
    let server = Server::postgres();
    let shows = |name: &str, value: &str| eventually(|| server.sql(&format!("SHOW {name};")).trim() == value);
    server.sql("ALTER SYSTEM SET dynamic_library_path = '/nonexistent'; SELECT pg_reload_conf();");
    assert!(shows("dynamic_library_path", "/nonexistent"));
    attempt(&mut server.client(None), "LOAD 'auto_explain';").unwrap_err();

    // Without ON_ERROR_STOP, which is how a DBA runs psql, the script goes on after any error.
    attempt(server.tool("psql").arg("-X"), &Desk::new().run(&["setup", "postgres"]).stdout).unwrap();
    assert!(shows("log_lock_waits", "on"), "the other settings take effect, and each query here is a new connection");
    assert!(shows("session_preload_libraries", ""));
}

/// Row counts do not depend on the machine's load, as times do.
pub fn log_every_plan(server: &Server) {
    if server.kind == Kind::Postgres {
        server.sql("ALTER SYSTEM SET auto_explain.log_min_duration = 0; SELECT pg_reload_conf();");
        assert!(eventually(|| server.sql("SHOW auto_explain.log_min_duration;").trim() == "0"));
    }
}
