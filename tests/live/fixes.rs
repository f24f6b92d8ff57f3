//! The poll's check, fix and undo in awkward places, and when a step fails.

use std::collections::BTreeSet;

use crate::dba::Dba;
use crate::locks::Transaction;
use crate::process::{attempt, eventually, output};
use crate::run::{Desk, Row, Run};
use crate::server::{Kind, Server};
use crate::snapshots::{create_users, only_store, take};
use crate::store::{Indexes, Store};
use crate::terminal::paste;

const POLL: &str = "SELECT TRIGGER_NAME, TRIGGER_GROUP FROM QRTZ_TRIGGERS WHERE SCHED_NAME = 'main' AND TRIGGER_STATE = $1 \
    AND NEXT_FIRE_TIME <= $2 AND (MISFIRE_INSTR = -1 OR (MISFIRE_INSTR != -1 AND NEXT_FIRE_TIME >= $3)) ORDER BY NEXT_FIRE_TIME";

/// The finding that a made-up log of scanning polls in this store gives. Like Quartz, the log names no schema.
fn poll_finding(store: &Store, dump: &str) -> Row {
    let findings = poll_report(store, dump).rows("findings.csv");
    findings.into_iter().find(|row| row["rule"] == "poll-full-scan").expect("the polls scan")
}

fn poll_report(store: &Store, dump: &str) -> Run {
    let database = store.name;
    let record = |second: u32| match store.server.kind {
        Kind::Postgres => format!(
            "2026-03-04 01:10:{second:02}.000 UTC [77] app@{database} LOG:  duration: 250.000 ms  execute <unnamed>: {POLL}\n"
        ),
        _ => format!(
            "# Time: 2026-03-04T01:10:{second:02}.000000Z\n# User@Host: app[app] @  [127.0.0.1]  Id: 7\n\
             # Query_time: 0.250000  Lock_time: 0.000002 Rows_sent: 0  Rows_examined: 90000\nuse {database};\n{};\n",
            POLL.replace('$', "")
        ),
    };
    let desk = Desk::new();
    desk.write("slow.log", (0..60).map(record).collect::<String>()).write("schema.sql", dump);
    let schema = if dump.is_empty() { &[][..] } else { &["--schema", "schema.sql"] };
    desk.analyze(&[&["slow.log"], schema].concat())
}

/// The script as a client sends it that runs `own` after each statement.
fn interleaved(script: &str, own: &str) -> String {
    script.replace(";\n", &format!(";\n{own}\n"))
}

/// Runs check, fix, fix, undo and undo with `run`, and returns the indexes that the fix added.
fn there_and_back(store: &Store, finding: &Row, run: impl Fn(&str) -> String) -> BTreeSet<String> {
    let before = store.indexes();
    assert!(run(&finding["check_sql"]).contains("Seq Scan"));
    run(&finding["fix_sql"]);
    let after = store.indexes();
    run(&finding["fix_sql"]);
    assert_eq!(store.indexes(), after);
    assert!(run(&finding["check_sql"]).contains("t_poll"));
    for _ in 0..2 {
        run(&finding["undo_sql"]);
        assert_eq!(store.indexes(), before);
    }
    &after - &before
}

#[test]
#[ignore = "needs PostgreSQL and Quartz"]
fn postgres_finds_the_table_from_a_file_and_when_pasted() {
    let server = Server::postgres();
    let store = Store::create(&server, "elsewhere", 50, Indexes::None);
    let finding = poll_finding(&store, "");
    // Both start in another database.
    let from_file = |sql: &str| output(&mut server.client(None), &format!("SET enable_indexscan = off;\n{sql}"));
    let pasted = |sql: &str| {
        let screen = paste(&server, sql);
        assert!(!screen.contains("ERROR:") && !screen.contains("extra argument"), "{screen}");
        screen
    };
    store.sql("CREATE SCHEMA \"Sched\"; ALTER TABLE qrtz_triggers SET SCHEMA \"Sched\";");
    assert_eq!(there_and_back(&store, &finding, from_file).len(), 1);
    assert_eq!(there_and_back(&store, &finding, pasted).len(), 1);

    // With two candidates and neither on the search path, the fix does not guess.
    store.sql("CREATE SCHEMA other; CREATE TABLE other.qrtz_triggers (LIKE \"Sched\".qrtz_triggers);");
    let before = store.indexes();
    assert!(attempt(&mut server.client(None), &finding["fix_sql"]).unwrap_err().contains("does not exist"));
    assert_eq!(store.indexes(), before);

    store.sql(
        "DROP SCHEMA other, \"Sched\" CASCADE;
         CREATE TABLE qrtz_triggers (sched_name text, trigger_name text, trigger_state text, next_fire_time bigint)
           PARTITION BY RANGE (trigger_name);
         CREATE TABLE half_0 PARTITION OF qrtz_triggers FOR VALUES FROM (MINVALUE) TO ('m');
         CREATE TABLE half_1 PARTITION OF qrtz_triggers FOR VALUES FROM ('m') TO (MAXVALUE);",
    );
    assert_eq!(there_and_back(&store, &finding, from_file).len(), 2);
    store.sql("CREATE INDEX idx_qrtz_t_poll_num_part1 ON half_0 (trigger_state, (next_fire_time::numeric));");
    assert_eq!(there_and_back(&store, &finding, pasted).len(), 1);

    // At a terminal psql stays where it was when \connect fails, and that database has a table of the same name.
    server.sql("CREATE TABLE qrtz_triggers (sched_name text, trigger_state text, next_fire_time bigint);");
    server.sql("DROP DATABASE elsewhere;");
    paste(&server, &finding["fix_sql"]);
    paste(&server, finding["fix_sql"].split_once('\n').unwrap().1);
    assert_eq!(server.sql("SELECT count(*) FROM pg_indexes WHERE tablename = 'qrtz_triggers';").trim(), "0");
}

/// The DBA has indexes whose names are the fix's `name` or begin with it, and at last one that is the fix's twin.
fn leaves_the_indexes_of_the_dba(server: &Server, name: &str, columns: &str) {
    let store = Store::create(server, "taken", 50, Indexes::None);
    let finding = poll_finding(&store, "");
    for suffix in ["", "_partial", "_part1", "_2", "_1798212000"] {
        store.sql(&format!("CREATE INDEX {name}{suffix} ON QRTZ_TRIGGERS (PRIORITY);"));
    }
    let before = store.indexes();
    for (column, added) in [("undo_sql", 0), ("fix_sql", 1), ("fix_sql", 1), ("undo_sql", 0), ("undo_sql", 0)] {
        store.sql(&finding[column]);
        let now = store.indexes();
        assert!(now.is_superset(&before) && now.len() == before.len() + added, "{column}: {now:?}");
    }

    store.sql(&format!("DROP INDEX {name}{};", server.pick(" ON QRTZ_TRIGGERS", "")));
    store.sql(&format!("CREATE INDEX {name} ON QRTZ_TRIGGERS ({columns});"));
    for column in ["fix_sql", "undo_sql"] {
        store.sql(&finding[column]);
        assert_eq!(store.indexes(), before, "{column}");
    }
}

#[test]
#[ignore = "needs MariaDB and Quartz"]
fn mysql_leaves_the_indexes_of_the_dba() {
    // MySQL takes names that differ only in case for the same name.
    leaves_the_indexes_of_the_dba(&Server::mysql(), "idx_qrtz_t_poll", "SCHED_NAME, TRIGGER_STATE, NEXT_FIRE_TIME");
}

#[test]
#[ignore = "needs PostgreSQL and Quartz"]
fn postgres_leaves_the_indexes_of_the_dba() {
    let server = Server::postgres();
    leaves_the_indexes_of_the_dba(
        &server,
        "idx_qrtz_t_poll_num",
        "sched_name, trigger_state, (next_fire_time::numeric)",
    );

    // An invalid index may be one that the DBA is building at this moment.
    let store = Store { server: &server, name: "taken" };
    let finding = poll_finding(&store, "");
    store.sql("UPDATE pg_index SET indisvalid = false WHERE indexrelid::regclass::text LIKE 'idx_qrtz_t_poll_num%';");
    let before = store.indexes();
    for (column, added) in [("fix_sql", 1), ("undo_sql", 0)] {
        store.sql(&finding[column]);
        assert_eq!(store.indexes().len(), before.len() + added, "{column}");
        assert_eq!(store.sql("SELECT count(*) FROM pg_index WHERE NOT indisvalid;").trim(), "5", "{column}");
    }

    // Tables and indexes share the names of a schema.
    store.sql("DROP INDEX idx_qrtz_t_poll_num; CREATE TABLE idx_qrtz_t_poll_num (id int);");
    store.sql(&finding["fix_sql"]);
    assert_eq!(store.indexes().len(), before.len() + 1);
}

#[test]
#[ignore = "needs PostgreSQL and Quartz"]
fn postgres_finishes_or_undoes_a_fix_that_was_interrupted() {
    let server = Server::postgres();
    let store = Store::create(&server, "interrupted", 50, Indexes::None);
    let finding = poll_finding(&store, "");
    let all_indexes = || store.sql("SELECT indexname FROM pg_indexes WHERE tablename = 'qrtz_triggers' ORDER BY 1;");
    let before = all_indexes();
    let (up_to_the_build, _) = finding["fix_sql"].split_once("SET lock_timeout = 0").unwrap();
    for is_valid in [true, false] {
        let interrupt = || {
            store.sql(up_to_the_build);
            assert_ne!(all_indexes(), before);
            store.sql(&format!("UPDATE pg_index SET indisvalid = {is_valid} WHERE indexprs IS NOT NULL;"));
        };
        interrupt();
        store.sql(&finding["undo_sql"]);
        assert_eq!(all_indexes(), before);
        interrupt();
        store.sql(&finding["fix_sql"]);
        assert_eq!(all_indexes(), format!("idx_qrtz_t_poll_num\n{before}"));
        store.sql(&finding["undo_sql"]);
        assert_eq!(all_indexes(), before);
    }
}

#[test]
#[ignore = "needs PostgreSQL and Quartz"]
fn postgres_drops_what_a_failed_build_left() {
    let server = Server::postgres();
    let store = Store::create(&server, "failing", 50, Indexes::None);
    let fix = &poll_finding(&store, "")["fix_sql"];
    let before = store.indexes();
    let invalid = || store.sql("SELECT count(*) FROM pg_index WHERE NOT indisvalid;").trim().to_owned();
    // The build waits for a writer, and the timeout cancels it there.
    let writer = Transaction::begin(&store, "LOCK QRTZ_TRIGGERS IN ROW EXCLUSIVE MODE;");
    let mut impatient = server.client(Some(store.name));
    impatient.env("PGOPTIONS", "-c lock_timeout=200");
    std::thread::scope(|threads| {
        let run = threads.spawn(|| attempt(&mut impatient, fix));
        assert!(eventually(|| store.sql("SELECT query FROM pg_stat_activity;").contains("DROP INDEX CONCURRENTLY")));
        drop(writer);
        assert!(run.join().unwrap().unwrap_err().contains("Index build failed."));
    });
    assert_eq!((invalid().as_str(), store.indexes()), ("0", before.clone()));

    // A run that was interrupted had no chance to clean up.
    store.sql(fix);
    store.sql("UPDATE pg_index SET indisvalid = false WHERE indexrelid = 'idx_qrtz_t_poll_num'::regclass;");
    store.sql(fix);
    assert_eq!((invalid().as_str(), store.indexes().len()), ("0", before.len() + 1));
}

#[test]
#[ignore = "needs MariaDB and Quartz"]
fn mysql_makes_an_invisible_index_visible() {
    let server = Server::mysql();
    if server.is_mysql_5() {
        return;
    }
    let store = Store::create(&server, "invisible", 50, Indexes::None);
    let word = if server.kind == Kind::MariaDb { "IGNORED" } else { "INVISIBLE" };
    store.sql(&format!("CREATE INDEX theirs ON QRTZ_TRIGGERS (SCHED_NAME, TRIGGER_STATE, NEXT_FIRE_TIME) {word};"));
    let is_invisible = || store.sql("SHOW CREATE TABLE QRTZ_TRIGGERS;").contains(word);
    let before = store.indexes();

    let known = poll_finding(&store, &store.dumps()[0]);
    for (column, expected) in [("fix_sql", false), ("fix_sql", false), ("undo_sql", true), ("undo_sql", true)] {
        store.sql(&known[column]);
        assert_eq!((is_invisible(), store.indexes()), (expected, before.clone()), "{column}");
    }

    // From a log alone the fix finds the index itself, and prints the way back.
    let printed = store.sql(&poll_finding(&store, "")["fix_sql"]);
    assert_eq!((is_invisible(), store.indexes()), (false, before));
    store.sql(&printed);
    assert!(is_invisible());
}

#[test]
#[ignore = "needs MariaDB and Quartz"]
fn mysql_gives_up_behind_a_transaction_and_repeats_no_earlier_change() {
    let server = Server::mysql();
    let store = Store::create(&server, "failing", 50, Indexes::None);
    let finding = poll_finding(&store, "");
    let before = store.indexes();
    let reader = Transaction::begin(&store, "SELECT COUNT(*) FROM QRTZ_TRIGGERS;");
    assert!(attempt(&mut server.client(None), &finding["fix_sql"]).unwrap_err().contains("ERROR 1205"));
    drop(reader);
    assert_eq!(store.indexes(), before);

    // The second undo cannot read the catalogue, and the client goes on. The fix's ALTER must not run again.
    let broken = finding["undo_sql"].replace("information_schema", "no_such_schema");
    let script = [&finding["fix_sql"], "DROP INDEX IDX_QRTZ_T_POLL ON QRTZ_TRIGGERS;", &broken].join("\n");
    _ = attempt(server.client(Some(store.name)).arg("--force"), &script);
    assert_eq!(store.indexes(), before);
}

#[test]
#[ignore = "needs MariaDB and Quartz"]
fn mysql_rolls_back_a_transaction_that_overlaps_the_fix_as_the_report_warns() {
    let server = Server::mysql();
    let store = Store::create(&server, "overlap", 50, Indexes::None);
    let finding = poll_finding(&store, "");
    let before = store.indexes();
    assert!(poll_report(&store, "").files["fixes.sql"].contains("deadlock error"));
    assert!(finding.values().any(|cell| cell.contains("deadlock error")), "{finding:?}");

    // Like Quartz's poll, the transaction reads the table before it writes to it.
    let poll = Transaction::begin(&store, "SELECT COUNT(*) FROM QRTZ_TRIGGERS;");
    let mut client = server.client(None);
    let fix = std::thread::spawn(move || output(&mut client, &finding["fix_sql"]));
    let waits = "SELECT ID FROM information_schema.PROCESSLIST WHERE STATE = 'Waiting for table metadata lock';";
    assert!(eventually(|| !server.sql(waits).trim().is_empty()));
    let complaint =
        poll.end_with("UPDATE QRTZ_TRIGGERS SET TRIGGER_STATE = 'ACQUIRED' WHERE TRIGGER_NAME = 'report-1';");
    assert!(complaint.contains("ERROR 1213"), "{complaint}");
    fix.join().unwrap();
    assert_eq!(store.indexes().len(), before.len() + 1);
    assert!(!server.sql("SHOW ENGINE INNODB STATUS;").contains("LATEST DETECTED DEADLOCK"));
}

#[test]
#[ignore = "needs MariaDB, Galera and Quartz"]
fn galera_is_not_blocked_unless_the_dba_says_so() {
    let server = Server::galera();
    let store = Store::create(&server, "galera", 50, Indexes::None);
    let finding = poll_finding(&store, "");
    let before = store.indexes();
    let printed = store.sql(&interleaved(&finding["fix_sql"], "SELECT 1 FROM DUAL WHERE FALSE;"));
    assert!(printed.contains("blocks writes on every node") && printed.contains("ADD INDEX"), "{printed}");
    assert_eq!(store.indexes(), before);
    for (column, added) in [("fix_sql", 1), ("fix_sql", 1), ("undo_sql", 0)] {
        store.sql(&format!("SET @block_cluster = 1;\n{}", finding[column]));
        assert_eq!(store.indexes().len(), before.len() + added);
    }
}

#[test]
#[ignore = "needs MariaDB and Quartz"]
fn mysql_is_fixed_through_a_client_that_runs_statements_of_its_own() {
    let server = Server::mysql();
    let store = Store::create(&server, "chatty", 50, Indexes::None);
    let finding = poll_finding(&store, "");
    let before = store.indexes().len();
    for (column, added) in [("fix_sql", 1), ("undo_sql", 0)] {
        // The user has rights to this database alone.
        let mut client = server.client(Some(store.name));
        client.args(["-h", "127.0.0.1", &format!("--port={}", server.port), "--user=shop"]);
        output(&mut client, &interleaved(&finding[column], "SELECT DATABASE();"));
        assert_eq!(store.indexes().len(), before + added, "{column}");
    }
}

/// The clients of these tests have no locale, as under cron.
fn fixes_a_database_with_a_chinese_name(server: &Server) {
    let enter = server.pick("SET NAMES utf8mb4; USE 调度;", "\\connect 调度\n");
    server.sql(&format!(
        "{} CREATE DATABASE 调度;\n{enter}
         CREATE TABLE QRTZ_TRIGGERS (SCHED_NAME varchar(9), TRIGGER_NAME varchar(9), TRIGGER_STATE varchar(9), NEXT_FIRE_TIME bigint);",
        server.pick("SET NAMES utf8mb4;", "")
    ));
    let listing = server
        .pick("SHOW INDEX FROM QRTZ_TRIGGERS;", "SELECT indexname FROM pg_indexes WHERE tablename = 'qrtz_triggers';");
    let has_index = || server.sql(&format!("{enter}{listing}")).to_lowercase().contains("t_poll");
    let store = Store { server, name: "调度" };
    let finding = poll_finding(&store, "");
    // A schema confirms the cause, so that the file's fix is not commented out.
    let dump = format!(
        "CREATE TABLE QRTZ_TRIGGERS (TRIGGER_STATE text, NEXT_FIRE_TIME bigint){};",
        server.pick(" ENGINE=InnoDB", "")
    );
    for fix in [&poll_report(&store, &dump).files["fixes.sql"], &finding["fix_sql"]] {
        server.sql(fix);
        assert!(has_index(), "{fix}");
        assert!(server.sql(&finding["check_sql"]).to_lowercase().contains("t_poll"));
        server.sql(&finding["undo_sql"]);
        assert!(!has_index());
    }
}

#[test]
#[ignore = "needs MariaDB"]
fn mysql_fixes_a_database_with_a_chinese_name() {
    fixes_a_database_with_a_chinese_name(&Server::mysql());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_fixes_a_database_with_a_chinese_name() {
    fixes_a_database_with_a_chinese_name(&Server::postgres());
}

#[test]
#[ignore = "needs PostgreSQL and Quartz"]
fn postgres_accepts_an_index_where_the_planner_does() {
    let server = Server::postgres();
    let store = Store::create(&server, "classes", 50, Indexes::None);
    let finding = poll_finding(&store, "");
    for (state, serves) in [("trigger_state varchar_pattern_ops", true), ("trigger_state COLLATE \"POSIX\"", false)] {
        store.sql(&format!("CREATE INDEX theirs ON qrtz_triggers ({state}, (next_fire_time::numeric));"));
        let plan =
            store.sql("SET enable_seqscan = off; EXPLAIN SELECT * FROM qrtz_triggers WHERE trigger_state = 'ERROR';");
        assert_eq!(plan.contains("Index Cond"), serves, "{plan}");
        let script = &poll_report(&store, &store.dumps()[0]).files["fixes.sql"];
        assert_eq!(script.contains("t_poll"), !serves, "{state}");
        let before = store.indexes().len();
        store.sql(&finding["fix_sql"]);
        assert_eq!(store.indexes().len(), before + usize::from(!serves), "{state}");
        store.sql(&format!("{}\nDROP INDEX theirs;", finding["undo_sql"]));
    }
}

#[test]
#[ignore = "needs MariaDB and Quartz"]
fn mysql_gives_quartz_net_the_names_that_it_forces() {
    let server = Server::mysql();
    create_users(&server);
    let store = only_store(&server, 50, Indexes::None);
    // This index has the right columns, and is of no use to the client.
    store.sql("CREATE INDEX IDX_QRTZ_T_POLL ON QRTZ_TRIGGERS (SCHED_NAME, TRIGGER_STATE, NEXT_FIRE_TIME);");
    let statements = [
        POLL.replace("QRTZ_TRIGGERS", "QRTZ_TRIGGERS t FORCE INDEX (IDX_QRTZ_T_NFT_ST)").replace("$1", "'WAITING'").replace('$', ""),
        "SELECT COUNT(TRIGGER_NAME) FROM QRTZ_TRIGGERS FORCE INDEX (IDX_QRTZ_T_NFT_ST_MISFIRE) WHERE SCHED_NAME = 'main' \
         AND MISFIRE_INSTR <> -1 AND NEXT_FIRE_TIME < 1 AND TRIGGER_STATE = 'WAITING'"
            .to_owned(),
    ];
    let failures =
        || statements.iter().filter(|sql| attempt(&mut server.client(Some(store.name)), sql).is_err()).count();
    let snapshot = std::thread::scope(|threads| {
        let taking = threads.spawn(|| take(&store, "monitor", 2));
        while !taking.is_finished() {
            assert_eq!(failures(), 2);
        }
        taking.join().unwrap()
    });
    let report = Dba::default().analyze(&store, snapshot.as_bytes(), None, &[]);
    assert_eq!(report.finding("index-audit:forced-name")["confidence"], "confirmed");
    assert_eq!((report.fix(), failures()), (2, 0));
    assert_eq!((report.apply("undo_sql"), failures()), (-2, 2));

    if !server.is_mysql_5() {
        let word = if server.kind == Kind::MariaDb { "IGNORED" } else { "INVISIBLE" };
        store.sql(&format!("CREATE INDEX idx_qrtz_t_nft_st ON QRTZ_TRIGGERS (TRIGGER_STATE, NEXT_FIRE_TIME) {word};"));
        assert_eq!((report.fix(), failures()), (1, 0));
        assert_eq!(report.apply("undo_sql"), -1);
    }
}

/// Runs the plain statement and then the undo, in a database whose name needs quotes.
fn undoes_the_plain_fix(server: &Server) {
    let database = server.pick("`order-service`", "\"order-service\"");
    server.sql(&format!("CREATE DATABASE {database};"));
    let inside = |sql: &str| output(&mut server.client(Some("order-service")), sql);
    inside("CREATE TABLE QRTZ_TRIGGERS (SCHED_NAME varchar(9), TRIGGER_STATE varchar(9), NEXT_FIRE_TIME bigint);");
    let listing = server.pick(
        "SELECT COUNT(DISTINCT INDEX_NAME) FROM information_schema.STATISTICS WHERE TABLE_SCHEMA = DATABASE();",
        "SELECT count(*) FROM pg_indexes WHERE tablename = 'qrtz_triggers';",
    );
    let indexes = || inside(listing).trim().parse::<u32>().unwrap();
    let store = Store { server, name: "order-service" };
    let fix = |dump: &str| {
        let report: serde_json::Value = serde_json::from_str(&poll_report(&store, dump).files["report.json"]).unwrap();
        ["statement", "sql", "undo_sql"]
            .map(|field| report["findings"][0]["fixes"][0][field].as_str().unwrap().to_owned())
    };
    let [statement, guarded, undo] = fix("");
    inside(&statement);
    server.sql(&guarded);
    assert_eq!(indexes(), 1);
    assert!(!server.sql(&undo).contains("Nothing to undo"));
    assert_eq!(indexes(), 0);
    assert!(server.sql(&undo).contains("Nothing to undo"));

    if server.kind != Kind::Postgres && !server.is_mysql_5() {
        let hidden = if server.sql("SELECT VERSION();").contains("MariaDB") { "IGNORED" } else { "INVISIBLE" };
        inside(&format!(
            "ALTER TABLE QRTZ_TRIGGERS ADD INDEX poll (SCHED_NAME, TRIGGER_STATE, NEXT_FIRE_TIME) {hidden};"
        ));
        let definition = || inside("SHOW CREATE TABLE QRTZ_TRIGGERS;").replace("\\n", "\n");
        let dump = format!("USE {database};\n{};\n", definition().split_once('\t').unwrap().1);
        let [statement, _, undo] = fix(&dump);
        server.sql(&statement);
        assert!(indexes() == 1 && !definition().contains(hidden), "{statement}");
        server.sql(&undo);
        assert!(definition().contains(hidden));
    }
}

#[test]
#[ignore = "needs MariaDB"]
fn mysql_undoes_the_plain_fix() {
    undoes_the_plain_fix(&Server::mysql());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_undoes_the_plain_fix() {
    undoes_the_plain_fix(&Server::postgres());
}
