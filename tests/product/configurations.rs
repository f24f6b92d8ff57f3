//! Which configuration files belong together, and when they show a mistake to be fixed.

use crate::run::Desk;

const QUARTZ: &str = "spring.quartz.properties.org.quartz.";
const JDBC: &str = "spring.quartz.job-store-type=jdbc\n";
const RESET: &str = "spring.quartz.jdbc.initialize-schema=always\n";
const KEEP: &str = "spring.quartz.jdbc.initialize-schema=never\n";

fn problems(files: &[(&str, &str)]) -> Vec<String> {
    let desk = Desk::new();
    for (path, text) in files {
        desk.write(&format!("in/{path}"), text);
    }
    let run = desk.analyze(&["in"]);
    assert_eq!(run.code, 0, "{}", run.stderr);
    run.problems()
}

#[test]
fn only_the_files_that_the_running_application_reads_count() {
    let faulty = format!("{JDBC}{RESET}");
    let sound = format!("{JDBC}{KEEP}");
    for (other_path, main_path) in [
        ("src/test/resources/application.properties", "src/main/resources/application.properties"),
        ("application.properties", "config/application.properties"),
        ("2026-03-01/application.properties", "2026-03-02/application.properties"),
        ("application-dev.properties", "application.properties"),
    ] {
        assert_eq!(problems(&[(other_path, &faulty), (main_path, &sound)]), [""; 0], "{other_path}");
        assert_eq!(
            problems(&[(other_path, &sound), (main_path, &faulty)]),
            ["config-audit:schema-reset"],
            "{main_path}"
        );
    }
}

#[test]
fn the_files_of_dotnet_and_quarkus_are_audited() {
    let dotnet = r#"{"Quartz": {"quartz.jobStore.clustered": true, "quartz.scheduler.instanceId": "Auto"}}"#;
    assert_eq!(problems(&[("appsettings.json", dotnet)]), ["config-audit:default-id"]);
    let with_delegate = |class: &str| {
        let text = format!(
            r#"{{"Quartz": {{"quartz.jobStore.dataSource": "q", "quartz.dataSource.q.provider": "MySql",
            "quartz.jobStore.driverDelegateType": "Quartz.Impl.AdoJobStore.{class}, Quartz"}}}}"#
        );
        problems(&[("appsettings.json", &text)])
    };
    assert_eq!(with_delegate("SqlServerDelegate"), ["config-audit:wrong-delegate"]);
    assert_eq!(with_delegate("MySQLDelegate"), [""; 0]);
    let quarkus = "quarkus.quartz.store-type=jdbc-cmt\nquarkus.quartz.clustered=true\nquarkus.quartz.thread-count=25\n\
                   %prod.quarkus.datasource.jdbc.max-size=8\n";
    assert_eq!(problems(&[("application.properties", quarkus)]), ["config-audit:small-pool"]);
}

/// Whether the mistake in the first text of the profile's file is called fixed with the second. An empty one is no file.
fn is_fixed(before: &str, after: &str) -> bool {
    let desk = Desk::new();
    desk.write("in/application.properties", format!("{JDBC}spring.profiles.active=prod\n"));
    let first = desk.write("in/application-prod.properties", before).analyze(&["in", "--history", "history.db"]);
    assert_eq!(first.problems().len(), 1, "{before}");
    desk.write("in/application-prod.properties", after);
    if after.is_empty() {
        std::fs::remove_file(desk.path("in/application-prod.properties")).unwrap();
    }
    let changes = desk.analyze(&["in", "--history", "history.db"]).cells("changes.csv", &["status"]);
    changes.iter().any(|status| status == "fixed")
}

#[test]
fn a_mistake_is_fixed_only_by_a_setting_that_takes_effect() {
    let shipped = "spring.quartz.jdbc.schema=classpath:org/quartz/impl/jdbcjobstore/tables_mysql_innodb.sql\n";
    let cluster = format!("{QUARTZ}jobStore.isClustered=true\n{QUARTZ}jobStore.acquireTriggersWithinLock=true\n");
    let pool = |key: &str, size: u32| format!("spring.datasource.{key}={size}\n");
    let postgres = "spring.datasource.url=jdbc:postgresql://db/jobs\n";
    let delegate = |class: &str| format!("{postgres}{QUARTZ}jobStore.driverDelegateClass={class}\n");
    let workers = format!("{QUARTZ}threadPool.threadCount=25\n");
    let misspelled = workers.replace("threadCount", "thread-count");
    let twenty = pool("hikari.maximum-pool-size", 20);
    for (before, after, expected) in [
        (RESET, "server.port=80\n", false),
        (RESET, &RESET.replace("always", "always # for now"), false),
        (RESET, &format!("{RESET}spring.quartz.jdbc.schema=classpath:sql/quartz.sql\n"), false),
        (&cluster, &format!("{cluster}{QUARTZ}scheduler.instanceId=AUT0\n"), false),
        (&cluster, &format!("{cluster}{QUARTZ}jobStore.class=shop.TenantJobStore\n"), false),
        (postgres, &delegate("org.quartz.impl.jdbcjobstore.PostgreSQLDelegate"), true),
        (postgres, &delegate("\"org.quartz.impl.jdbcjobstore.StdJDBCDelegate\""), false),
        (&format!("{twenty}{workers}"), &twenty, false),
        (&format!("{twenty}{workers}"), &format!("{twenty}{}", workers.replace("25", "15")), true),
        (&misspelled, &workers, true),
        (&misspelled, "server.port=80\n", false),
        (RESET, KEEP, true),
        (RESET, &format!("{RESET}{shipped}"), false),
        (RESET, "", false),
        (&cluster, &format!("{cluster}{QUARTZ}scheduler.instanceId=AUTO\n"), true),
        (&cluster, &format!("{cluster}{QUARTZ}scheduler.instanceId=auto\n"), false),
        (&cluster, &format!("{cluster}{QUARTZ}scheduler.instance-id=AUTO\n"), false),
        (&cluster, &format!("{cluster}org.quartz.scheduler.instanceId=AUTO\n"), false),
        (&pool("hikari.maximum-pool-size", 4), &pool("hikari.maximum-pool-size", 20), true),
        (&pool("hikari.maximum-pool-size", 4), &pool("tomcat.max-active", 20), false),
    ] {
        assert_eq!(is_fixed(before, after), expected, "{after}");
    }
}

type Files<'a> = &'a [(&'a str, &'a str)];

/// `status|cause` of each change from the first files to the second, and what the terminal says.
fn compared(before: Files, after: Files) -> (Vec<String>, String) {
    let desk = Desk::new();
    for (folder, files) in [("before", before), ("after", after)] {
        for (path, text) in files {
            desk.write(&format!("{folder}/{path}"), text);
        }
    }
    desk.analyze(&["before"]);
    let run = desk.analyze(&["after", "--baseline", "qrtz-report"]);
    (run.cells("changes.csv", &["status", "cause"]), run.stdout)
}

#[test]
fn a_mistake_is_fixed_only_by_the_files_that_had_it() {
    const MAIN: &str = "application.properties";
    const PROD: &str = "application-prod.properties";
    let faulty = &*format!("{JDBC}{RESET}");
    let sound = &*format!("{JDBC}{KEEP}");
    let open = &*format!("{sound}spring.profiles.active=${{PROFILE}}\n");
    let with_document = &*format!("{sound}#---\nspring.config.activate.on-profile=prod\n{RESET}");
    let [orders, billing] = [("orders", faulty), ("billing", sound)]
        .map(|(name, settings)| format!("spring.application.name={name}\n{settings}"));
    let cases: [(Files, Files, &str); 12] = [
        (&[(MAIN, sound), (PROD, RESET)], &[(MAIN, sound), (PROD, KEEP)], "fixed"),
        (&[(MAIN, faulty)], &[(MAIN, faulty), (PROD, KEEP)], "fixed"),
        (
            &[("a/application.properties", faulty), (MAIN, JDBC)],
            &[("a/application.properties", sound), (MAIN, JDBC)],
            "fixed",
        ),
        (&[(MAIN, sound), (PROD, RESET)], &[(MAIN, sound)], "not-seen"),
        (&[(MAIN, open), (PROD, RESET)], &[(MAIN, open)], "not-seen"),
        (&[(MAIN, with_document)], &[(MAIN, sound)], "not-seen"),
        (&[(MAIN, faulty)], &[(MAIN, JDBC)], "not-seen"),
        (&[(MAIN, faulty)], &[(MAIN, "quarkus.quartz.store-type=jdbc-cmt\n")], "not-seen"),
        (&[(MAIN, &orders)], &[(MAIN, &billing)], "not-seen"),
        (&[("a/application.properties", faulty)], &[("b/application.properties", sound)], "not-seen"),
        (&[("orders.properties", faulty), (MAIN, faulty)], &[(MAIN, sound)], "not-seen"),
        (&[(MAIN, faulty)], &[(MAIN, &format!("{sound}spring.profiles.active=dev\n")), (PROD, RESET)], "unchanged"),
    ];
    for (before, after, status) in cases {
        assert_eq!(compared(before, after).0, [format!("{status}|schema-reset")], "{before:?} {after:?}");
    }
}

#[test]
fn a_fix_is_credited_by_name_while_another_mistake_remains() {
    let cluster = format!("{JDBC}{QUARTZ}jobStore.isClustered=true\n{QUARTZ}scheduler.instanceId=AUTO\n");
    let [before, after] = [RESET, KEEP].map(|mode| cluster.clone() + mode);
    let (changes, terminal) = compared(&[("application.properties", &before)], &[("application.properties", &after)]);
    assert_eq!(changes, ["unchanged|unlocked-acquire", "fixed|schema-reset"]);
    assert!(terminal.contains("config-audit:schema-reset is fixed"), "{terminal}");
}

#[test]
fn an_undated_piece_of_a_log_shows_no_improvement() {
    let trace = "org.quartz.JobPersistenceException: Couldn't acquire next trigger: Couldn't retrieve trigger: No record \
        found for selection of Trigger with key: 'a.b' and statement: SELECT * FROM QRTZ_SIMPLE_TRIGGERS\n\
        \tat org.quartz.impl.jdbcjobstore.JobStoreSupport.acquireNextTrigger(JobStoreSupport.java:2923)\n";
    let dated = |minute| {
        format!(
            "2026-03-01 10:0{minute}:00.000 ERROR 1 --- [_QuartzSchedulerThread] org.quartz.core.ErrorLogger : \
             An error occurred while scanning for the next triggers to fire.\n{trace}"
        )
    };
    let log: String = (1..=5).map(dated).collect();
    assert_eq!(compared(&[("app.log", &log)], &[("app.log", trace)]).0, ["unchanged|no-detail-row"]);
}
