use serde_json::json;

use super::model::PoolLevel;
use super::*;
use crate::input::{Blocks, Framing, Source};
use crate::limits::{MAX_APPLICATION_SIGNS, MAX_TRACE_BYTES};
use crate::measures::{DAY_US, Merge, SECOND_US};
use crate::sources::application::runs::{self, RunState};
use crate::sources::application::testing::*;

const MIDNIGHT_US: i64 = MIDNIGHT_S * SECOND_US;

/// Reads at noon on 4 March 2025.
fn read_in_blocks(text: &str, file_name: &str, block_bytes: usize) -> Vec<NodeLog> {
    let framing = Framing { block_bytes, max_record_bytes: 1 << 25, starts_record, is_finished: None };
    let now = jiff::Timestamp::from_microsecond(MIDNIGHT_US + DAY_US / 2).unwrap();
    let mut calendar = Calendar::new(None, now, i64::MIN..i64::MAX, file_name);
    read(&Blocks::new(Source::new(text.as_bytes(), false), framing, &|_| ()), &mut calendar).logs
}

/// The smallest blocks must give the same as one block.
fn node_log(text: &str) -> NodeLog {
    let [whole, in_pieces] = [1 << 24, 16].map(|block_bytes| read_in_blocks(text, "app.log", block_bytes).remove(0));
    assert_eq!(format!("{whole:?}"), format!("{in_pieces:?}"));
    whole
}

fn signs(text: &str) -> Vec<(Sign, u64)> {
    node_log(text).signs.into_iter().map(|(sign, bursts)| (sign, Burst::sum(&bursts).count)).collect()
}

fn misfired_ms(log: &NodeLog) -> Vec<i64> {
    log.signs[&Sign::Misfires].iter().map(|burst| (burst.span.first().unwrap() - MIDNIGHT_US) / 1000).collect()
}

fn poll_failure(error: StoreError, exception: &str) -> Sign {
    Sign::StoreFailed { step: Step::Poll, error, exception: Some(exception.to_owned()) }
}

#[test]
fn each_layout_gives_the_time_of_its_message() {
    for header in [
        "2025-03-04 01:02:03.456  INFO 4711 --- [_MisfireHandler] o.s.s.quartz.LocalDataSourceJobStore     : ",
        "2025-03-04T09:02:03.456+08:00  INFO 1 --- [shop] [main] [abc-def] o.q.Store : ",
        "\x1b[2m2025-03-04T01:02:03.456Z\x1b[0;39m \x1b[32m INFO\x1b[0;39m \x1b[35m1\x1b[0;39m --- ",
        "01:02:03.456 [main] INFO  o.s.s.q.LocalDataSourceJobStore - [recoverMisfiredJobs,973] - ",
        "[INFO ] 2025-03-04 01:02:03,456 [main] Store - ",
        "[2025/03/04 01:02:03:456] INFO ",
        "04-Mar-2025 01:02:03.456 INFO [main] org.quartz.Store.recover ",
        "2025-03-03 20:02:03.456 -05:00 [INF] ",
        "2025-03-04 01:02:03.4560|INFO|Quartz.Impl.AdoJobStore.JobStoreTX|",
        "2025-03-04 01:02:03.456 info: Quartz.Impl.AdoJobStore.JobStoreTX[0]\n      ",
        "2025-03-04T01:02:03.456000000Z stdout F [09:02:03 INF] ",
        "shop-1  | 2025-03-04T01:02:03.456000000Z 09:02:03.400 INFO ",
        "[pod/shop-7d9f/app] 2025-03-04 01:02:03.456 INFO ",
    ] {
        let log = node_log(&format!("{header}{MISFIRES}\n"));
        assert_eq!((misfired_ms(&log), log.signs[&Sign::Misfires][0].count), (vec![3_723_456], 7), "{header}");
    }
}

#[test]
fn a_level_starts_a_record_even_after_a_colour_code_that_lost_its_escape() {
    assert!(starts_record(b"", b"[31mERROR[0;39m o.q.core.ErrorLogger - An error occurred"));
    assert!(!starts_record(b"", b"mERROR is no level"));
}

#[test]
fn each_json_layout_gives_its_time_and_its_stack_trace() {
    let (time, message) =
        ("2025-03-04T01:02:03.456Z", "An error occurred while scanning for the next trigger to fire.");
    let trace = "org.quartz.JobPersistenceException: failed\n\tat a.B.c(B.java:1)\nCaused by: a.SqlException: deadlock detected";
    for record in [
        json!({"@timestamp": time, "logger_name": "a", "message": message, "stack_trace": trace}),
        json!({"@timestamp": time, "log.logger": "a", "message": message, "error.stack_trace": trace}),
        json!({"@timestamp": time, "log": {"logger": "a"}, "message": message, "error": {"stack_trace": trace}}),
        json!({"@timestamp": time, "logger": "a", "message": message, "stack_trace": trace.lines().collect::<Vec<_>>()}),
        json!({"timestamp": 1_741_050_123.456, "_log_logger": "a", "short_message": message, "full_message": trace}),
        json!({"timeMillis": 1_741_050_123_456_i64, "loggerName": "a", "message": message, "exception": trace}),
        json!({"@t": time, "@mt": message, "@x": trace}),
        json!({"Timestamp": time, "Category": "a", "Message": message, "Exception": trace}),
    ] {
        let text = format!("{record}\n");
        assert!(has_json_layout(text.as_bytes()), "{record}");
        assert_eq!(signs(&text), [(poll_failure(StoreError::Deadlock, "a.SqlException"), 1)], "{record}");
        assert_eq!(node_log(&text).span.first(), Some(MIDNIGHT_US + 3_723_456_000), "{record}");
    }
}

#[test]
fn a_template_of_serilog_is_filled_in() {
    let record = json!({"@t": "2025-03-04T01:00:00Z", "@mt": "Handling {Count} trigger(s) that missed their scheduled fire-time.", "Count": 3});
    assert_eq!(signs(&format!("{record}\n")), [(Sign::Misfires, 3)]);
}

#[test]
fn a_log_without_dates_passes_midnight_and_ends_in_the_last_day_unless_its_name_has_one() {
    let text = format!("23:00:00 INFO {MISFIRES}\n01:00:00 INFO {MISFIRES}\n");
    let undated = node_log(&text);
    assert_eq!((misfired_ms(&undated), undated.has_assumed_date), (vec![-3_600_000, 3_600_000], true));
    let dated = read_in_blocks(&text, "sys-info.2025-03-01.log", 1 << 10).remove(0);
    assert_eq!((misfired_ms(&dated)[0], dated.has_assumed_date), (-49 * 3_600_000, false));
}

#[test]
fn each_pool_tells_a_timeout_from_a_failure_to_connect() {
    let hikari =
        "java.sql.SQLTransientConnectionException: a - Connection is not available, request timed out after 30000ms";
    let druid = "com.alibaba.druid.pool.GetConnectionTimeoutException: wait millis 60000, active";
    let level = |active, waiting, size| Some(PoolLevel { active, waiting, size });
    for (exception, sign, wanted) in [
        (format!("{hikari}."), Sign::PoolTimeout, None),
        (format!("{hikari} (total=10, active=10, idle=0, waiting=4)"), Sign::PoolTimeout, level(10, Some(4), None)),
        (format!("{hikari} (total=0, active=0, idle=0, waiting=4)"), Sign::CannotConnect, None),
        (format!("{hikari}.\nCaused by: java.net.SocketTimeoutException: 连接超时"), Sign::CannotConnect, None),
        (format!("{druid} 20, maxActive 20, creating 0"), Sign::PoolTimeout, level(20, None, Some(20))),
        (format!("{druid} 3, maxActive 20, creating 1"), Sign::CannotConnect, None),
        ("java.sql.SQLException: An attempt by a client to checkout a Connection has timed out.".into(), Sign::PoolTimeout, None),
        ("java.sql.SQLException: Cannot get a connection, pool error Timeout waiting for idle object".into(), Sign::PoolTimeout, None),
        ("  Acquisition Attempt Failed!!! Clearing pending acquires.".into(), Sign::CannotConnect, None),
        (
            "org.apache.tomcat.jdbc.pool.PoolExhaustedException: [a] Timeout: Pool empty. Unable to fetch a connection in 30 seconds, none available[size:100; busy:100; idle:0; lastwait:30000].".into(),
            Sign::PoolTimeout,
            level(100, None, None),
        ),
        (
            "Npgsql.NpgsqlException (0x80004005): The connection pool has been exhausted, either raise 'Max Pool Size' (currently 50) or 'Timeout' (currently 15 seconds) in your connection string.".into(),
            Sign::PoolTimeout,
            level(50, None, Some(50)),
        ),
        (
            "MySqlConnector.MySqlException (0x80004005): Connect Timeout expired. All pooled connections are in use.".into(),
            Sign::PoolTimeout,
            None,
        ),
    ] {
        let text = logged(0, &format!("Request failed\n{exception}"));
        assert_eq!((signs(&text), node_log(&text).fullest_pool), (vec![(sign, 1)], wanted), "{exception}");
    }
}

#[test]
fn messages_that_only_resemble_the_known_ones_count_for_nothing() {
    for message in [
        "java.lang.IllegalArgumentException: illegal initialSize 30, maxActive 20",
        "The retry pool has been exhausted",
        "Started managing cluster eu-1",
        "Order 7 set to ERROR state",
        "The price is US_$_7",
    ] {
        assert!(!node_log(&logged(0, message)).has_messages(), "{message}");
    }
}

#[test]
fn a_job_that_throws_counts_once_under_its_class() {
    let trace = POOL_TIMEOUT.replace("Request failed", "")
        + "\n\tat shop.Orders.load(Orders.java:3)\n\tat shop.SyncJob.work(SyncJob.java:9)\n\tat shop.Base.execute(Base.java:2)";
    let again = "Job (g.n threw an exception.\norg.quartz.SchedulerException: Job threw an unhandled exception.";
    let text =
        logged(0, &format!("Job g.n threw an unhandled Exception: {trace}")) + &logged(0, &format!("{again}{trace}"));
    assert_eq!(signs(&text), [(Sign::JobFailed { class: Some("shop.SyncJob".into()) }, 1), (Sign::PoolTimeout, 1)]);
}

#[test]
fn quartz_net_is_read_from_the_console_of_dotnet() {
    let text = "info: Quartz.Core.QuartzScheduler[0]
      Scheduler meta-data: Quartz Scheduler (v3.8.1.0) 'main' with instanceId 'web1'
        Scheduler class: 'Quartz.Core.QuartzScheduler' - running locally.
        Using thread pool 'Quartz.Simpl.DefaultThreadPool' - with 12 threads.
        Using job-store 'Quartz.Impl.AdoJobStore.JobStoreTX' - which supports persistence. and is clustered.
info: Quartz.Core.QuartzScheduler[0]
      Scheduler main_$_web1 started.
fail: Quartz.Core.JobRunShell[0]
      Job g.n threw an unhandled Exception:
      System.TypeInitializationException: The type initializer for 'Shop.Rates' threw an exception.
         at Shop.MailJob.Execute(IJobExecutionContext context) in /src/MailJob.cs:line 12
         at Quartz.Core.JobRunShell.Run(CancellationToken cancellationToken)
fail: Quartz.Core.ErrorLogger[0]
      An error occurred while scanning for the next trigger to fire.
      Quartz.JobPersistenceException: Couldn't acquire next trigger
       ---> Npgsql.PostgresException (0x80004005): 40001: could not serialize access due to concurrent update
";
    let failure = poll_failure(StoreError::Serialization, "Npgsql.PostgresException");
    assert_eq!(signs(text), [(failure, 1), (Sign::JobFailed { class: Some("Shop.MailJob".into()) }, 1)]);
    let [run] = runs::of(&node_log(text)).try_into().unwrap();
    assert_eq!((run.node.as_str(), run.version.as_deref(), run.workers), ("web1", Some("3.8.1.0"), Some(12)));
    assert_eq!((run.is_dotnet, run.is_clustered, run.state), (true, Some(true), RunState::Started));
}

#[test]
fn a_pause_is_a_standby_only_until_a_start_or_a_shutdown() {
    let states = |changes: &[&str]| {
        let text = changes.iter().fold(started(0, "a"), |text, change| text + &changed(9, "a", change));
        runs::of(&node_log(&text)).iter().map(|run| run.state).collect::<Vec<_>>()
    };
    assert_eq!(states(&["paused"]), [RunState::Standby]);
    assert_eq!(states(&["paused", "started"]), [RunState::Ended, RunState::Started]);
    assert_eq!(states(&["paused", "shutting down", "paused"]), [RunState::Ended]);
}

#[test]
fn misfires_after_a_start_and_errors_during_a_shutdown_are_set_apart() {
    let stopping = changed(500, "a", "shutting down") + &logged(501, &failed_poll("a.SqlException: closed"));
    let text = [started(0, "a"), logged(120, MISFIRES), repeated(121..123, MISFIRES), stopping].concat();
    assert_eq!(signs(&text), [(Sign::Misfires, 14), (Sign::MisfiresAtStart, 7)]);
}

#[test]
fn each_container_is_a_node_and_a_word_of_the_layout_is_none() {
    let containers = |text: String| -> Vec<String> {
        read_in_blocks(&text, "all.log", 64).into_iter().map(|log| log.container).collect()
    };
    let line = logged(0, MISFIRES);
    let mixed = [in_container("web-1", &line), in_container("db-1", &logged(0, "ready")), in_container("web-2", &line)];
    assert_eq!(containers(mixed.concat()), ["web-1", "web-2"]);
    assert_eq!(containers(format!("exec-1 | {line}ann@example.org | {line}info  | {line}")), [""]);
}

#[test]
fn reaching_a_limit_marks_the_log_as_partial() {
    let failures = |classes: usize| {
        let threw = |class| format!("Job g.n threw a JobExecutionException:\n\tat shop.Job{class}.execute(A.java:1)");
        (0..classes).map(|class| logged(0, &threw(class))).collect::<String>()
    };
    let is_partial = |text: String| read_in_blocks(&text, "app.log", 1 << 16)[0].is_partial;
    assert_eq!([MAX_APPLICATION_SIGNS, MAX_APPLICATION_SIGNS + 1].map(failures).map(is_partial), [false, true]);
    assert!(is_partial(logged(0, &format!("{POOL_TIMEOUT}{}", "\n\tat a.B.c(B.java:1)".repeat(MAX_TRACE_BYTES / 16)))));
}

#[test]
fn a_dump_inside_a_log_keeps_the_zone_of_the_log() {
    let before = logged(8 * 3600, MISFIRES).replace('Z', "+08:00");
    let log = node_log(&[before.clone(), dump(8 * 3600 + 5, FOR_WORKER, &[IN_SOCKET]), before].concat());
    assert_eq!((log.dumps[0].at_us, log.dumps[0].jobs.len()), (Some(MIDNIGHT_US + 5 * SECOND_US), 2));
    assert_eq!(log.signs[&Sign::Misfires][0].count, 14);
}
