//! Runs real Quartz on real servers, and then all the SQL that the reports suggest. See `docs/live-test.md`.
#![cfg(unix)]

mod cluster;
mod dba;
mod process;
#[allow(dead_code, reason = "the tests of the product use the rest")]
#[path = "../product/run.rs"]
mod run;
mod server;
mod store;
mod terminal;

mod advice;
mod application_indexes;
mod backlog;
mod boot;
mod catalog;
mod console;
mod fixes;
mod holders;
mod libraries;
mod locks;
mod nights;
mod poll;
mod rewrites;
mod schedule;
mod setup;
mod snapshot_script;
mod snapshots;
mod tasks;

use std::collections::BTreeSet;

use dba::Dba;
use server::{Kind, Server};

#[test]
#[ignore = "needs MariaDB, Java and Quartz"]
fn mysql() {
    prove(&Server::mysql());
}

#[test]
#[ignore = "needs PostgreSQL, Java and Quartz"]
fn postgres() {
    prove(&Server::postgres());
}

fn prove(server: &Server) {
    println!("\n{}", server.sql("SELECT version();").trim());
    let dba = Dba::default();
    setup::configures_the_log(server, &dba);
    poll::is_cured_by_the_fix(server, &dba);
    setup::log_every_plan(server);
    console::scans_are_cured_by_their_fixes(server, &dba);
    console::audit_restores_indexes(server, &dba);
    backlog::gets_no_index(server, &dba);
    locks::holder_is_caught(server, &dba);

    let listed = run::Desk::new().run(&["explain"]).stdout;
    let rules = listed.lines().skip(1).map_while(|line| line.split_whitespace().next());
    // These are about the application's files or settings, and have no check to run on a server.
    let unchecked = ["stale-input", "misfires", "config-audit", "job-failure", "jvm-pressure", "missing-lock"];
    let rules = rules.filter(|rule| !unchecked.contains(rule));
    let rules = rules.filter(|rule| !schedule::RULES.contains(rule) && *rule != tasks::RULE);
    // MariaDB and MySQL 5.7 log no errors. Those rules' checks meet MySQL 8 and PostgreSQL.
    let logs_errors = server.kind != Kind::MariaDb && !server.is_mysql_5();
    let is_in_log =
        |rule: &&str| !snapshots::ONLY_IN_SNAPSHOTS.contains(rule) && (logs_errors || !rule.ends_with("-failure"));
    let rules: BTreeSet<_> = rules.filter(is_in_log).map(str::to_owned).collect();
    assert_eq!(dba.checked.into_inner(), rules, "each rule's check must meet a server");
}
