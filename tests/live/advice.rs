//! What the advice on stuck triggers says of Quartz's API and of its own SQL is true.

use crate::cluster::java;
use crate::dba::Dba;
use crate::process::output;
use crate::server::Server;
use crate::snapshots::{create_users, only_store, take};
use crate::store::{Indexes, Store};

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
    create_users(server);
    let store = only_store(server, 9, Indexes::Shipped);
    a_reset_keeps_a_paused_group_paused(&store);
    only_the_advised_order_keeps_the_job(&store);
}

/// See `Advice.java`.
fn call_quartz(store: &Store, actions: &str) {
    output(java(store, &[], "Advice").args(actions.split(' ')), "");
}

fn a_reset_keeps_a_paused_group_paused(store: &Store) {
    store.sql("UPDATE QRTZ_TRIGGERS SET TRIGGER_STATE = 'ERROR' WHERE TRIGGER_NAME < 'report-6';");
    let states =
        || store.sql("SELECT TRIGGER_STATE FROM QRTZ_TRIGGERS WHERE TRIGGER_NAME < 'report-6' ORDER BY TRIGGER_NAME;");
    call_quartz(store, "pause-group:0 pause-group:2 pause-group:4 reset:0 reset:1 reschedule:2 reschedule:3");
    assert_eq!(states(), "PAUSED\nWAITING\nPAUSED\nWAITING\nERROR\nERROR\n");

    let snapshot = take(store, "monitor", 2);
    let fix = Dba::default().analyze(store, snapshot.as_bytes(), None, &[]).finding("stuck-triggers:error")["fix_sql"]
        .clone();
    store.sql(&fix.lines().filter_map(|line| line.strip_prefix("-- ")).collect::<Vec<_>>().join("\n"));
    assert_eq!(states(), "PAUSED\nWAITING\n".repeat(3));
}

fn only_the_advised_order_keeps_the_job(store: &Store) {
    store.sql(
        "DELETE FROM QRTZ_CRON_TRIGGERS WHERE TRIGGER_NAME IN ('report-7', 'report-8');
         UPDATE QRTZ_JOB_DETAILS SET IS_DURABLE = '0';",
    );
    call_quartz(store, "schedule-another:7 unschedule:7 unschedule:8");
    assert_eq!(store.sql("SELECT JOB_NAME FROM QRTZ_JOB_DETAILS WHERE JOB_NAME > 'report-6';"), "report-7\n");
    assert_eq!(store.sql("SELECT TRIGGER_NAME FROM QRTZ_TRIGGERS WHERE JOB_NAME > 'report-6';"), "new-7\n");
}
