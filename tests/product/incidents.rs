//! Snapshots of incidents that were staged on a real cluster of two Quartz nodes, and of near misses.

use crate::nights::{DAY_S, moved_snapshot};
use crate::run::{Desk, Run, analyze, in_project};

fn recorded(name: &str) -> String {
    let file = std::fs::File::open(in_project(&format!("tests/fixtures/incidents/{name}.snapshot.gz"))).unwrap();
    std::io::read_to_string(flate2::read::GzDecoder::new(file)).unwrap()
}

fn verdict(run: &Run) -> String {
    run.cells("servers.csv", &["verdict"]).concat()
}

#[test]
fn each_incident_is_one_finding_that_names_its_cause() {
    for (incident, problem, named) in [
        ("mysql-hung-workers", "scheduler-stalled:workers-busy", "10 jobs of shop.jobs.PartnerSyncJob"),
        ("postgres-hung-workers", "scheduler-stalled:workers-busy", "The node app2 runs 5 jobs"),
        ("postgres-standby", "scheduler-stalled:not-firing", "6 triggers came due"),
        ("mariadb-leak", "scheduler-stalled:silent-node", "scheduler@127.0.0.12 still has 10 connections open"),
        ("mariadb-overrun", "stuck-triggers:long-running-job", "shop.jobs.InvoiceRollupJob has run for 80.6 s"),
        ("mariadb-old-build", "stuck-triggers:error", "shop.jobs.LoyaltyPointsJob has 5"),
        ("postgres-slow-requests", "pool-pressure:", "As a result: The scheduler \"clusterScheduler\" is not firing"),
        ("mysql-not-clustered", "unsafe-cluster:not-clustered", "127.0.0.11, 127.0.0.12"),
        ("postgres-shared-id", "unsafe-cluster:shared-id", "5.8 s, 1.7 s"),
        ("mysql-frozen-holder", "lock-wait:frozen-node", "the node app2 has not checked in"),
        ("mysql-waiting-alter", "lock-wait:table-lock", "That session waits behind session 34 (console@"),
        ("postgres-waiting-alter", "lock-wait:table-lock", "That session waits behind session 27296 (console@"),
        ("mariadb-locked-tables", "lock-wait:table-lock", "The holder may be session 30 (console@"),
        ("postgres-locked-rows", "lock-wait:other-rows", "qrtz_cron_triggers"),
        ("mariadb-missing-calendar", "scheduler-stalled:not-firing", "6 triggers came due"),
        ("postgres-all-paused", "scheduler-stalled:all-paused", "3,006 triggers, all paused"),
        ("postgres-large-job-data", "large-job-data:", "shop.jobs.CursorCacheJob has 3,000,340 bytes"),
    ] {
        let run = analyze(recorded(incident), &[]);
        assert_eq!((run.code, run.problems()), (0, vec![problem.to_owned()]), "{incident}");
        let said = run.cells("findings.csv", &["summary", "evidence"]).remove(0);
        assert!(said.contains(named), "{incident}: {said}");
    }
}

#[test]
fn long_jobs_that_do_no_harm_and_a_deployment_are_healthy() {
    for near_miss in ["mysql-healthy", "postgres-long-jobs", "mariadb-deployment"] {
        assert_eq!(verdict(&analyze(recorded(near_miss), &[])), "healthy", "{near_miss}");
    }
}

#[test]
fn the_tables_and_the_page_say_what_is_running() {
    let run = analyze(recorded("mysql-hung-workers"), &[]);
    let jobs = run.cells("jobs.csv", &["job_class", "triggers", "running", "nodes"]);
    assert_eq!(jobs[0], "shop.jobs.PartnerSyncJob|4|10|app1 app2");
    assert_eq!(run.cells("nodes.csv", &["node", "running"]), ["app1|5", "app2|5"]);
    assert!(run.files["report.html"].contains("shop.jobs.StatementJob"));
}

#[test]
fn a_mute_for_one_job_class_leaves_the_others() {
    let muted = |class: &str| {
        let mute = format!("[[mute]]\nrule = 'stuck-triggers'\njob_class = '{class}'\nreason = 'known'\n");
        let desk = Desk::new();
        desk.write("db.snapshot", recorded("mariadb-overrun")).write("config.toml", mute);
        desk.analyze(&["db.snapshot", "--config", "config.toml"]).cells("findings.csv", &["job_class", "muted"])
    };
    assert_eq!(muted("shop.jobs.InvoiceRollupJob"), ["shop.jobs.InvoiceRollupJob|known"]);
    assert_eq!(muted("shop.jobs.Other"), ["shop.jobs.InvoiceRollupJob|"]);
}

#[test]
fn a_scheduler_that_has_stopped_fixes_nothing() {
    let change = |later: &str| {
        let desk = Desk::new();
        desk.write("before.snapshot", recorded("postgres-large-job-data")).write("after.snapshot", recorded(later));
        desk.analyze(&["before.snapshot", "--server", "db1", "--out", "before"]);
        let changes = desk.analyze(&["after.snapshot", "--server", "db1", "--baseline", "before"]).rows("changes.csv");
        changes.into_iter().find(|row| row["rule"] == "large-job-data").unwrap()["status"].clone()
    };
    assert_eq!(["postgres-long-jobs", "postgres-hung-workers"].map(change), ["fixed", "not-seen"]);
}

#[test]
fn a_job_is_named_only_when_that_is_asked_for() {
    let name = r#"{"qrtz": "name", "schema": "app", "prefix": "QRTZ_", "scheduler": "clusterScheduler", "class": "shop.jobs.PartnerSyncJob", "reason": "RUNNING", "group": "g", "name": "customer-4711"}"#;
    let end = r#"{"qrtz": "end"}"#;
    let snapshot = recorded("mysql-hung-workers").replace(end, &format!("{name}\n{end}"));
    let shows = |flags: &[&str]| {
        let run = analyze(&snapshot, flags);
        run.files.values().chain([&run.stdout]).any(|text| text.contains("customer-4711"))
    };
    assert_eq!([shows(&[]), shows(&["--show-literals"])], [false, true]);
}

/// The jobs' own record had 1,587 runs of 4,000.
#[test]
fn a_crowded_minute_gives_the_runs_that_were_skipped_and_warns_of_the_next_night() {
    let run = analyze(recorded("mariadb-crowded-minute"), &[]);
    assert_eq!(run.problems(), ["missed-firings:skipped", "crowded-schedule:"]);
    assert_eq!(run.cells("jobs.csv", &["job_class", "skipped"])[0], "shop.jobs.StatementJob|2413");
    assert!(run.files["report.html"].contains("<code>org.quartz.jobStore.misfireThreshold=360000</code>"));
}

#[test]
fn counts_from_a_part_of_the_schedule_are_marked_as_lower_bounds() {
    let whole = recorded("mariadb-crowded-minute");
    let is_kept = |line: &&str| !(line.contains(r#""group""#) && line.contains("HeartbeatJob"));
    let partial: String = whole.split_inclusive('\n').filter(is_kept).collect();
    for (snapshot, summary, of_jobs, of_minutes) in [
        (whole, "skipped 2,413 runs", "2413|", ""),
        (partial, "skipped at least 2,413 runs", "2413|skipped", "firings"),
    ] {
        let run = analyze(snapshot, &[]);
        assert!(run.files["findings.csv"].contains(summary));
        assert_eq!(run.cells("jobs.csv", &["skipped", "lower_bounds"])[0], of_jobs);
        assert_eq!(run.cells("schedule.csv", &["lower_bounds"])[0], of_minutes);
    }
}

#[test]
fn skipped_runs_are_told_once_for_each_episode() {
    let crowded = recorded("mariadb-crowded-minute");
    let calm: String = crowded.split_inclusive('\n').filter(|line| !line.contains("StatementJob")).collect();
    let start_s = regex::Regex::new(r"17\d{8}").unwrap().find(&crowded).unwrap().as_str().parse::<i64>().unwrap();
    let desk = Desk::new();
    let nights = [&crowded, &crowded, &crowded, &calm, &calm, &calm, &calm, &crowded, &crowded];
    let told = (-(nights.len() as i64)..).zip(nights).map(|(day, snapshot)| {
        let run = desk.write("logs/db1/tonight.snapshot", moved_snapshot(snapshot, start_s + day * DAY_S)).watch(&[]);
        run.news().iter().filter(|line| line.contains("missed-firings") && line.ends_with("new")).count()
    });
    assert_eq!(told.collect::<Vec<_>>(), [1, 0, 0, 0, 0, 0, 0, 1, 0]);
}
