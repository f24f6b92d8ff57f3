//! The schedule against real Quartz: its fire times, the runs that it misses, and the advice for a backlog.

use std::process::Command;
use std::time::{Duration, Instant};

use proptest::prelude::{Rng, RngExt};
use proptest::test_runner::{RngAlgorithm, TestRng};
use qrtz_digest::harness::fire_times_ms;
use regex::Regex;

use crate::cluster::{Cluster, QUARTZ_JAR};
use crate::dba::Dba;
use crate::process::{eventually, output};
use crate::run::{Row, in_project};
use crate::server::{Kind, Server};
use crate::snapshots::{create_users, only_store, take};
use crate::store::{Indexes, Store, now_ms};

/// The rules whose checks meet a server here.
pub const RULES: [&str; 2] = ["missed-firings", "crowded-schedule"];
const DAY_MS: i64 = 86_400_000;
/// Without this setting one of the two nodes may pause for half a minute at any time, so no pace can be repeated.
const WITHIN_LOCK: &str = "-Dorg.quartz.jobStore.acquireTriggersWithinLock=true";

/// A field with values from `least` to `most`, in one of the forms that every field has.
fn field(dice: &mut TestRng, least: u32, most: u32) -> String {
    let [a, b, c] = [(); 3].map(|()| dice.random_range(least..=most));
    let step = dice.random_range(1..=most.min(20));
    match dice.next_u32() % 8 {
        0 | 1 => "*".to_owned(),
        2 => format!("{a},{b},{c}"),
        3 => format!("{a}-{b}"),
        4 => format!("{a}/{step}"),
        5 => format!("{a}-{b}/{step}"),
        _ => a.to_string(),
    }
}

fn expression(dice: &mut TestRng) -> String {
    let weekday = dice.random_range(1..=7);
    let day = dice.random_range(1..=27);
    let days = match dice.next_u32() % 16 {
        0 => "L MONTH ?".to_owned(),
        1 => "LW MONTH ?".to_owned(),
        2 => format!("L-{day} MONTH ?"),
        3 => format!("{day}W MONTH ?"),
        4 => format!("? MONTH {weekday}L"),
        5 => format!("? MONTH {weekday}#{}", 1 + day % 5),
        6 => "? MONTH MON-FRI".to_owned(),
        7..=9 => format!("? MONTH {}", field(dice, 1, 7)),
        10..=12 => format!("{} MONTH ?", field(dice, 1, 31)),
        _ => "* MONTH ?".to_owned(),
    };
    let month = [field(dice, 1, 12), "OCT-MAR".to_owned(), "*".to_owned(), "*".to_owned()];
    let days = days.replace("MONTH", &month[dice.random_range(0..4)]);
    let year = ["", "", "", "*", "2022", "2020-2021", "2019/2"][dice.random_range(0..7)];
    // Summer time changes in the small hours.
    let last_hour = [3, 23][dice.random_range(0..2)];
    format!("{} {} {} {days} {year}", field(dice, 0, 59), field(dice, 0, 59), field(dice, 0, last_hour))
}

#[test]
#[ignore = "needs Java and Quartz"]
fn fire_times_are_those_of_quartz() {
    const EXPRESSIONS: usize = 10_000;
    const TIMES: usize = 8;
    // Each zone with the two days on which its clocks changed in 2021. Rules of the past are the same in every library.
    let zones = [
        ("UTC", ["02-28", "12-31"]),
        ("Asia/Shanghai", ["02-28", "12-31"]),
        ("GMT+05:30", ["02-28", "12-31"]),
        ("America/New_York", ["03-14", "11-07"]),
        ("Europe/Berlin", ["03-28", "10-31"]),
        ("Australia/Sydney", ["04-04", "10-03"]),
    ];
    let mut dice = TestRng::from_seed(RngAlgorithm::ChaCha, &[24; 32]);
    let mut cases = Vec::new();
    for number in 0..EXPRESSIONS {
        let (zone, days) = zones[number % zones.len()];
        let midnight: jiff::civil::DateTime = format!("2021-{}", days[dice.random_range(0..2)]).parse().unwrap();
        let midnight_ms = midnight.in_tz(zone).or_else(|_| midnight.in_tz("UTC")).unwrap().timestamp().as_millisecond();
        let within_ms = [DAY_MS / 6, 300 * DAY_MS][dice.random_range(0..2)];
        cases.push((expression(&mut dice), zone, midnight_ms + dice.random_range(0..within_ms) / 1000 * 1000));
    }
    let end_ms = |after_ms: i64| after_ms + 800 * DAY_MS;
    let line = |(cron, zone, after_ms): &(String, &str, i64)| {
        format!("{cron}\t{zone}\t{after_ms}\t{}\t{TIMES}\n", end_ms(*after_ms))
    };
    let mut java = Command::new("java");
    java.args(["-cp", QUARTZ_JAR]).arg(in_project("tests/live/FireTimes.java"));
    let theirs = output(&mut java, &cases.iter().map(line).collect::<String>());
    assert_eq!(theirs.lines().count(), EXPRESSIONS);
    let mut differences = Vec::new();
    for ((cron, zone, after_ms), theirs) in cases.iter().zip(theirs.lines()) {
        let ours = format!("{:?}", fire_times_ms(cron, zone, after_ms + 1000..end_ms(*after_ms), TIMES).expect(cron));
        if ours != theirs {
            differences.push(format!("{cron} in {zone} after {after_ms}:\n{ours}\n{theirs}"));
        }
    }
    assert!(
        differences.is_empty(),
        "{} differ:\n{}",
        differences.len(),
        differences[..differences.len().min(12)].join("\n")
    );
}

#[test]
#[ignore = "needs MariaDB, Java and Quartz"]
fn mysql() {
    let server = Server::mysql();
    create_users(&server);
    counts_the_runs_that_quartz_missed(&server);
    a_longer_misfire_threshold_lets_every_trigger_run(&server);
}

#[test]
#[ignore = "needs PostgreSQL, Java and Quartz"]
fn postgres() {
    let server = Server::postgres();
    create_users(&server);
    counts_the_runs_that_quartz_missed(&server);
    more_workers_halve_the_time(&server);
    batches_halve_the_time_where_the_poll_is_the_limit(&server);
    no_setting_is_promised_where_the_lock_is_the_limit(&server);
}

fn indexed_store(server: &Server, triggers: u32) -> Store<'_> {
    let store = only_store(server, triggers, Indexes::Shipped);
    if server.kind == Kind::Postgres {
        store.sql("CREATE INDEX ON QRTZ_TRIGGERS (SCHED_NAME, TRIGGER_STATE, (NEXT_FIRE_TIME::numeric));");
    }
    store
}

/// Makes every sleeping trigger a daily one that was last due `ago_s` ago, and has not fired for that time yet.
fn make_due(store: &Store, ago_s: i64, misfire_policy: &str) {
    let due_ms = (now_ms() as i64 / 1000 - ago_s) * 1000;
    let cron = jiff::Timestamp::from_millisecond(due_ms).unwrap().strftime("%-S %-M %-H * * ?").to_string();
    store.sql(&format!(
        "UPDATE QRTZ_CRON_TRIGGERS SET CRON_EXPRESSION = '{cron}';
         UPDATE QRTZ_TRIGGERS SET NEXT_FIRE_TIME = {due_ms}, PREV_FIRE_TIME = {due_ms} - {DAY_MS}, START_TIME = 1000,
           MISFIRE_INSTR = {misfire_policy} WHERE TRIGGER_TYPE = 'CRON';"
    ));
    store.refresh_statistics();
}

fn still_due(store: &Store) -> u32 {
    let count =
        format!("SELECT COUNT(*) FROM QRTZ_TRIGGERS WHERE TRIGGER_TYPE = 'CRON' AND NEXT_FIRE_TIME <= {};", now_ms());
    store.sql(&count).trim().parse().unwrap()
}

fn counts_the_runs_that_quartz_missed(server: &Server) {
    let store = indexed_store(server, 1300);
    let is_one_of = |numbers: &str| format!("TRIGGER_NAME LIKE 'report-{numbers}'");
    make_due(&store, 600, &format!("CASE WHEN {} THEN 0 ELSE 2 END", is_one_of("1_")));
    // Of 1,300 triggers 10 run late, 10 are paused, 10 are new, and 10 have a calendar that left out the time.
    // Another 10 were to fire for the first time before the nodes started, which may have rescheduled them.
    // They form one group with the new ones, so neither can be judged.
    store.sql(&format!(
        "UPDATE QRTZ_TRIGGERS SET TRIGGER_STATE = 'PAUSED' WHERE {};
         UPDATE QRTZ_TRIGGERS SET PREV_FIRE_TIME = -1, START_TIME = NEXT_FIRE_TIME + 1000 WHERE {};
         UPDATE QRTZ_TRIGGERS SET PREV_FIRE_TIME = -1, START_TIME = NEXT_FIRE_TIME - 1000 WHERE {};
         UPDATE QRTZ_TRIGGERS SET CALENDAR_NAME = 'holidays', NEXT_FIRE_TIME = NEXT_FIRE_TIME + {DAY_MS} WHERE {};",
        is_one_of("2_"),
        is_one_of("3_"),
        is_one_of("5_"),
        is_one_of("4_")
    ));
    let _cluster = Cluster::start_with(&store, &["-Dorg.quartz.jobStore.maxMisfiresToHandleAtATime=2000"]);
    assert!(eventually(|| still_due(&store) == 10));
    let report = Dba::default().analyze(&store, take(&store, "monitor", 2).as_bytes(), None, &[]);
    let skipped = report.finding("missed-firings:skipped");
    assert!(skipped["summary"].contains("skipped 1,250 runs"), "{skipped:?}");
    assert!(skipped["evidence"].contains("30 triggers could not be judged"), "{skipped:?}");
    assert!(store.sql(&skipped["check_sql"]).contains("report-699"));
    let busiest = store.sql(&report.finding("crowded-schedule")["check_sql"]);
    assert!(busiest.lines().next().unwrap().ends_with("\t1290"), "{busiest}");
    assert!(report.finding("missed-firings:late")["summary"].contains("started 10 runs late, by 10 min"));
    let crowded = report.run.cells("schedule.csv", &["firings", "top_job_class"]);
    // The six busy jobs add 360 firings to every minute.
    assert_eq!(crowded.iter().filter(|row| *row == "1650|Workload$Tick").count(), 7);
}

fn a_longer_misfire_threshold_lets_every_trigger_run(server: &Server) {
    let store = indexed_store(server, 60);
    make_due(&store, 600, "2");
    let _cluster = Cluster::start_with(&store, &["-Dorg.quartz.jobStore.misfireThreshold=1200000"]);
    assert!(eventually(|| still_due(&store) == 0));
    let fired = format!(
        "SELECT COUNT(*) FROM QRTZ_TRIGGERS WHERE TRIGGER_TYPE = 'CRON' AND PREV_FIRE_TIME > {} - {DAY_MS};",
        now_ms()
    );
    assert_eq!(store.sql(&fired).trim(), "60");
    Dba::default().analyze(&store, take(&store, "monitor", 2).as_bytes(), None, &[]).assert_lacks(&["missed-firings"]);
}

/// A scheduler at work on a backlog, and what a snapshot then says of it.
struct Backlog<'a> {
    store: &'a Store<'a>,
    _cluster: Cluster,
    finding: Row,
    /// When the snapshot ended.
    seen_at: Instant,
}

impl<'a> Backlog<'a> {
    fn start(store: &'a Store, properties: &[&str]) -> Self {
        make_due(store, 60, "-1");
        let _cluster = Cluster::start_with(store, properties);
        // The JVM is slow until it has compiled Quartz.
        _cluster.fire(40);
        let snapshot = take(store, "monitor", 6);
        let seen_at = Instant::now();
        let finding = Dba::default().analyze(store, snapshot.as_bytes(), None, &[]).finding("trigger-backlog:due");
        println!("{}\n{}", finding["evidence"], finding["remedy"]);
        Self { store, _cluster, finding, seen_at }
    }

    fn number_before(&self, words: &str) -> f64 {
        let pattern = Regex::new(&format!(r"([\d.]+) {words}")).unwrap();
        pattern.captures(&self.finding["evidence"]).expect(words)[1].parse().unwrap()
    }

    /// The settings that the finding gives, as options for Java.
    fn advice(&self) -> Vec<String> {
        let lines = self.finding["remedy"].split('`').filter(|part| part.starts_with("org.quartz."));
        lines.map(|line| format!("-D{line}")).collect()
    }

    fn assert_clears_as_forecast(self) {
        assert!(eventually(|| still_due(self.store) == 0));
        let forecast_s = self.number_before(r"s\. .snapshot. The (workers|limit)");
        let real_s = self.seen_at.elapsed().as_secs_f64();
        println!("The forecast was {forecast_s} s, and it took {real_s:.1} s.");
        assert!((forecast_s / real_s - 1.0).abs() <= 0.3);
    }
}

/// How many of the backlog's triggers fire in a second, counted without the product.
fn pace(store: &Store, properties: &[&str]) -> f64 {
    make_due(store, 60, "-1");
    let cluster = Cluster::start_with(store, properties);
    cluster.fire(40);
    let before = still_due(store);
    let start = Instant::now();
    std::thread::sleep(Duration::from_secs(6));
    let after = still_due(store);
    assert!(after > 0, "the backlog must outlast the measurement");
    let per_s = f64::from(before - after) / start.elapsed().as_secs_f64();
    println!("{per_s:.1} a second with {properties:?}");
    per_s
}

fn more_workers_halve_the_time(server: &Server) {
    let store = indexed_store(server, 250);
    let slow_jobs = "-DjobMillis=1000";
    let backlog = Backlog::start(&store, &[slow_jobs, WITHIN_LOCK]);
    let advice = backlog.advice();
    assert_eq!(advice, ["-Dorg.quartz.threadPool.threadCount=15", WITHIN_LOCK]);
    let per_s = backlog.number_before("jobs a second");
    backlog.assert_clears_as_forecast();
    assert!(pace(&indexed_store(server, 1000), &[slow_jobs, &advice[0], &advice[1]]) >= 2.0 * per_s);
}

fn batches_halve_the_time_where_the_poll_is_the_limit(server: &Server) {
    let store = indexed_store(server, 60_000);
    let backlog = Backlog::start(&store, &[WITHIN_LOCK]);
    let advice = backlog.advice();
    let per_s = backlog.number_before("jobs a second");
    assert!(advice[0].contains("batchTriggerAcquisitionMaxCount"), "{advice:?}");
    drop(backlog);
    assert!(pace(&store, &[WITHIN_LOCK, &advice[0], &advice[1]]) >= 2.0 * per_s);
}

fn no_setting_is_promised_where_the_lock_is_the_limit(server: &Server) {
    let store = indexed_store(server, 300);
    // Each transaction that writes a firing takes 15 ms to commit, as on a slow disk.
    store.sql(
        "CREATE FUNCTION slow_commit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
           IF current_setting('test.slept', true) IS DISTINCT FROM 'yes' THEN
             PERFORM pg_sleep(0.015), set_config('test.slept', 'yes', true);
           END IF;
           RETURN NULL;
         END $$;
         CREATE CONSTRAINT TRIGGER slow_commit AFTER INSERT OR UPDATE OR DELETE ON QRTZ_FIRED_TRIGGERS
           INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION slow_commit();",
    );
    let backlog = Backlog::start(&store, &[WITHIN_LOCK]);
    assert!(backlog.finding["remedy"].starts_with("Spread the fire times"));
    backlog.assert_clears_as_forecast();
}
