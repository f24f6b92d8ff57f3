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
    for (before, after, expected) in [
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
