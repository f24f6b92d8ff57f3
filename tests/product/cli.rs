//! Commands, flags, the config file and the exit codes.

use crate::run::{Desk, analyze, in_project, sample};

#[test]
fn the_samples_show_distinct_findings() {
    let run = Desk::new().analyze(&[in_project("samples").to_str().unwrap()]);
    let problems = run.cells("findings.csv", &["rule", "cause", "confidence", "database"]);
    assert_eq!(
        problems[..5],
        [
            "pool-pressure|leak|confirmed|jobs",
            "poll-full-scan|missing-index|confirmed|orders",
            "poll-full-scan|numeric-cast|confirmed|shipping",
            "trigger-backlog|due|likely|reports",
            "lock-wait|long-transaction|possible|billing",
        ]
    );
    assert_eq!((run.code, run.problems().len(), run.stderr.as_str()), (0, 5, ""));
    assert!(run.files["fixes-mysql.sql"].contains("ALTER TABLE `orders`.`QRTZ_TRIGGERS` "));
    assert!(
        run.files["fixes-postgres.sql"].contains("(NEXT_FIRE_TIME::numeric)") && !run.files.contains_key("fixes.sql")
    );
}

#[test]
fn healthy_is_said_only_on_evidence() {
    assert!(analyze(sample("mysql-healthy"), &[]).stdout.starts_with("Healthy: 71 polls read 9 rows each"));
    for log in ["", "# Query_time: 2\nSELECT 1;\n", "# Query_time: 2\nSELECT * FROM QRTZ_SCHEDULER_STATE;\n"] {
        let run = analyze(log, &[]);
        assert!(run.code == 0 && !run.stdout.contains("Healthy"), "{}", run.stdout);
    }
    let partly = Desk::new().write("a.log", sample("mysql-healthy")).analyze(&["a.log", "missing.log"]);
    assert!(partly.stdout.starts_with("Cannot tell whether jobs run on time: some input was lost"));
}

#[test]
fn a_dump_without_quartzs_tables_joins_the_only_server() {
    let desk = Desk::new();
    desk.write("sick.log", sample("mysql-no-index"));
    let alone = desk.analyze(&["sick.log"]);
    for dump in
        ["CREATE TABLE orders (id int);", "CREATE TABLE `door_locks` (id int, KEY (,)); CREATE TABLE t (id int);"]
    {
        let run = desk.write("app.sql", dump).analyze(&["sick.log", "--schema", "app.sql"]);
        assert_eq!((run.code, &run.stdout), (0, &alone.stdout), "{}", run.stderr);
    }
}

#[test]
fn snapshot_says_what_is_wrong_with_a_report() {
    let desk = Desk::new();
    let request = r#"{"catalog_request": [{"server": "db1", "engine": "mysql", "table": "orders", "columns": []}]}"#;
    desk.write("old/report.json", "{}").write("new/report.json", request).write("diary.txt", "dear diary");
    for (arguments, code, complaint) in [
        (&["mysql", "--for", "new/report.json", "--server", "db1"][..], 0, ""),
        (&["postgres", "--for", "new"], 0, "it asks about no PostgreSQL table"),
        (&["mysql", "--for", "new", "--server", "db2"], 2, r#"one of ["db1"]"#),
        (&["mysql", "--for", "old"], 2, "an older release wrote it"),
        (&["mysql", "--for", "diary.txt"], 2, "line 1 is not as in a report.json"),
    ] {
        let run = desk.run(&[&["snapshot"], arguments].concat());
        assert!(run.code == code && run.stderr.contains(complaint), "{arguments:?}: {}", run.stderr);
        assert_eq!(run.stdout.contains("'orders'"), complaint.is_empty(), "{arguments:?}");
    }
}

#[test]
fn exit_codes_tell_what_became_of_the_run() {
    let desk = Desk::new();
    desk.write("sick.log", sample("mysql-no-index")).write("diary.txt", "dear diary\n").write("file", "");
    for (arguments, code, complaint) in [
        (&["sick.log"][..], 0, ""),
        (&["sick.log", "--fail-on", "critical"], 0, ""),
        (&["sick.log", "--fail-on", "warning"], 1, ""),
        (&["sick.log", "gone.log", "--fail-on", "warning"], 3, "gone.log: not read: no such file"),
        (&["diary.txt"], 2, "diary.txt: not a MySQL slow log"),
        (&["sick.log", "--out", "file/report"], 2, "cannot write to file/report"),
        (&["sick.log", "--timezone", "CST"], 2, "--timezone \"CST\" is not valid"),
        (&["sick.log", "--schema", "diary.txt"], 2, "diary.txt: it creates no table"),
        (&["sick.log", "--state", "s.json", "--until", "today"], 2, "--until cannot be used with --state"),
        (&["--nonsense"], 2, "unexpected argument"),
    ] {
        let run = desk.analyze(arguments);
        assert_eq!(run.code, code, "{arguments:?}: {}", run.stderr);
        assert!(
            run.stderr.contains(complaint) && complaint.is_empty() == run.stderr.is_empty(),
            "{arguments:?}: {}",
            run.stderr
        );
        assert_eq!(run.statements(), 2209, "a run that fails leaves the earlier report: {arguments:?}");
    }
}

#[test]
fn quiet_prints_only_news() {
    assert_eq!(analyze(sample("mysql-healthy"), &["--quiet"]).stdout, "");
    assert_eq!(analyze("", &["--quiet"]).stdout, "");
    assert!(
        analyze(sample("mysql-no-index"), &["--quiet"])
            .stdout
            .starts_with("WARNING: 68 of 68 polls read 20,009 rows to return 1\n")
    );
}

#[test]
fn time_and_database_select_statements() {
    let record =
        |time, database| format!("# Time: 2025-03-04T{time}:00Z\n# Query_time: 1\nuse {database};\nSELECT 1;\n");
    let log = [record("00:30", "a"), record("01:00", "b"), record("02:00", "a")].concat();
    for (flags, kept) in [
        (&["--since", "2025-03-04 01:00"][..], "2|1"),
        (&["--until", "2025-03-04 01:00"], "1|2"),
        (&["--since", "2025-03-04 09:30", "--timezone", "Asia/Shanghai"], "1|2"),
        (&["--since", "24h"], "0|3"),
        (&["--database", "a"], "2|1"),
    ] {
        assert_eq!(
            analyze(&log, flags).cells("inputs.csv", &["statements", "filtered_statements"]),
            [kept],
            "{flags:?}"
        );
    }
}

#[test]
fn flags_win_over_the_config_whose_paths_are_its_own() {
    let desk = Desk::new();
    desk.write("etc/logs/slow.log", sample("mysql-no-index"));
    desk.write(
        "etc/q.toml",
        "\u{feff}paths = ['logs']\r\nout = '../qrtz-report'\r\nfail-on = 'warning'\r\nscan-rows = 50000\r\n",
    );
    assert_eq!(desk.analyze(&["--config", "etc/q.toml"]).code, 0);
    assert_eq!(desk.analyze(&["--config", "etc/q.toml", "--scan-rows", "100"]).code, 1);
}

#[test]
fn a_config_with_a_mistake_is_refused() {
    for (config, complaint) in [
        ("poolsize = 3", "unknown field `poolsize`"),
        ("version = 2\nfuture = true", "version 2 is for a newer qrtz-digest"),
        ("[[mute]]\nrule = 'poll-full-scan'", "missing field `reason`"),
        ("[[mute]]\nrule = 'poll-scan'\nreason = 'x'", "the [[mute]] entry for \"poll-scan\""),
    ] {
        let run = Desk::new().write("a.log", "").write("q.toml", config).analyze(&["a.log", "--config", "q.toml"]);
        assert!(run.code == 2 && run.stderr.contains(complaint), "{}", run.stderr);
    }
}

#[test]
fn a_muted_finding_is_shown_but_raises_no_alarm() {
    let desk = Desk::new();
    desk.write("slow.log", sample("mysql-no-index"))
        .write("q.toml", std::fs::read(in_project("tests/fixtures/config-v1.toml")).unwrap());
    let run = desk.analyze(&["--config", "q.toml"]);
    assert_eq!((run.code, run.stdout.as_str()), (0, ""));
    assert_eq!(
        run.cells("findings.csv", &["rule", "muted"]),
        ["poll-full-scan|The index is planned for the next window"]
    );
    assert!(run.files["fixes.sql"].lines().all(|line| line.is_empty() || line.starts_with("--")));
    assert!(run.files["report.json"].contains("\"verdict\": \"cannot-tell\""));
}

#[test]
fn a_lock_table_of_quartz_1_is_known_by_its_locks_name() {
    let lock = |table, name| format!("# Query_time: 1\nSELECT * FROM {table} WHERE LOCK_NAME = '{name}' FOR UPDATE;\n");
    let run = analyze(
        [lock("SCHED_LOCKS", "TRIGGER_ACCESS"), lock("app_locks", "billing"), lock("app_locks", "mail")].concat(),
        &[],
    );
    assert_eq!(run.cells("queries.csv", &["calls", "operation"]), ["2|", "1|row-lock"]);
}

#[test]
fn the_other_commands_print_their_text() {
    for (arguments, expected) in [
        (&["explain"][..], "poll-full-scan"),
        (&["explain", "lock-wait:saturation"], "## lock-wait"),
        (&["explain", "misfire-count"], "Once a minute"),
        (&["explain", "qrtz_cron_triggers"], "Each row belongs to a row of TRIGGERS."),
        (&["explain", "TRIGGERS", "--lang", "zh-CN"], "(NEXT_FIRE_TIME::numeric)"),
        (&["setup", "mariadb"], "long_query_time"),
        (&["completions", "bash"], "--pool-size"),
        (&["analyze", "--help"], "Examples:"),
    ] {
        let run = Desk::new().run(arguments);
        assert!(run.code == 0 && run.stdout.contains(expected), "{arguments:?}: {}", run.stdout);
    }
    assert_eq!(Desk::new().run(&["explain", "nonsense"]).code, 2);
}
