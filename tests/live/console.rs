//! Queries that an admin console makes, and the audit of a schema.

use crate::dba::Dba;
use crate::server::{Kind, Server};
use crate::store::{Indexes, Store};

const QUERIES: &str = "\
    SELECT JOB_NAME FROM QRTZ_JOB_DETAILS WHERE JOB_DATA LIKE '%canary%';
    SELECT JOB_NAME, DESCRIPTION FROM QRTZ_JOB_DETAILS WHERE JOB_GROUP = 'tenant-7';
    SELECT COUNT(*) FROM QRTZ_CRON_TRIGGERS c WHERE c.CRON_EXPRESSION = '0 7 7 1 1 ?';
    SELECT TRIGGER_NAME, TRIGGER_GROUP FROM QRTZ_TRIGGERS WHERE SCHED_NAME = 'main' AND CALENDAR_NAME = 'holidays';\n";
const INDEXABLE: [&str; 3] = ["job-group-scan", "cron-expression-scan", "table-scan"];

pub fn scans_are_cured_by_their_fixes(server: &Server, dba: &Dba) {
    let store = Store::create(server, "console", 10_000, Indexes::None);
    let analyze = || dba.analyze(&store, &server.log_of(|| drop(store.sql(&QUERIES.repeat(6)))), None, &[]);
    let sick = analyze();
    assert_eq!(sick.finding("job-data-filter")["fix_sql"], "");
    for rule in INDEXABLE {
        assert_ne!(sick.finding(rule)["fix_sql"], "", "{rule}");
    }
    assert_eq!(sick.fix(), 3);
    analyze().assert_lacks(&INDEXABLE);
    assert_eq!(sick.apply("undo_sql"), -3);

    store.sql(
        "CREATE INDEX a ON QRTZ_JOB_DETAILS (JOB_GROUP, JOB_NAME);
         CREATE INDEX b ON QRTZ_CRON_TRIGGERS (CRON_EXPRESSION);
         CREATE INDEX c ON QRTZ_TRIGGERS (SCHED_NAME, CALENDAR_NAME);",
    );
    assert_eq!((sick.apply("fix_sql"), sick.apply("undo_sql")), (0, 0), "equal indexes exist under other names");
}

pub fn audit_restores_indexes(server: &Server, dba: &Dba) {
    let store = Store::create(server, "audit", 10, Indexes::None);
    let log = crate::cluster::log_of_run(&store);
    let audit = || dba.analyze(&store, &log, Some(&store.dumps()[0]), &[]);
    let vital = audit();
    assert_eq!(vital.finding("index-audit:missing")["severity"], "warning");
    assert_eq!(vital.fix(), 1);

    // What is left is only a suggestion, which the script comments out. InnoDB indexes a foreign key by itself.
    let lesser = audit();
    let lacking = server.pick(1, 2);
    assert_eq!((lesser.fix(), lesser.apply("fix_sql")), (0, lacking));
    assert!(!audit().run.files["findings.csv"].contains("index-audit"));
    assert_eq!((lesser.apply("undo_sql"), vital.apply("undo_sql")), (-lacking, -1));

    let hidden = match server.kind {
        Kind::MariaDb => "USING BTREE COMMENT 'off' IGNORED",
        Kind::MySql if server.is_mysql_5() => return,
        Kind::MySql => "USING BTREE COMMENT 'off' INVISIBLE",
        Kind::Postgres => "WHERE PRIORITY = 1; CLUSTER QRTZ_TRIGGERS USING qrtz_triggers_pkey",
    };
    store.sql(&format!("CREATE INDEX hidden ON QRTZ_TRIGGERS (TRIGGER_STATE, NEXT_FIRE_TIME) {hidden};"));
    audit().finding("index-audit:unusable");
}
