use serde_json::json;

use super::layout::starts_record;
use super::*;
use crate::input::{Blocks, Framing, Source};
use crate::limits::{MAX_APPLICATION_MOMENTS, MAX_APPLICATION_SIGNS, MAX_TRACE_BYTES};
use crate::measures::{DAY_US, SECOND_US};
use crate::sources::application::testing::*;

const MIDNIGHT_US: i64 = MIDNIGHT_S * SECOND_US;

/// The file was last changed at noon on 4 March 2025.
fn timing() -> Timing {
    let latest = jiff::Timestamp::from_microsecond(MIDNIGHT_US + DAY_US / 2).unwrap();
    Timing { zone: None, period: i64::MIN..i64::MAX, named_day: None, latest }
}

fn read_in_blocks(text: &str, timing: &Timing, block_bytes: usize) -> Vec<Stream> {
    let framing = Framing { block_bytes, max_record_bytes: 1 << 25, starts_record: starts_block, is_finished: None };
    let blocks = Blocks::new(Source::new(text.as_bytes(), false), framing, &|_| ());
    match Prefix::of(text.as_bytes()) {
        Some(prefix) => read_mixed(&blocks, prefix, timing).streams,
        None => read(&blocks, timing).streams,
    }
}

/// The smallest blocks must give the same as one block.
fn streams_with(text: &str, timing: &Timing) -> Vec<Stream> {
    let [whole, in_pieces] = [1 << 24, 16].map(|block_bytes| read_in_blocks(text, timing, block_bytes));
    assert_eq!(format!("{whole:?}"), format!("{in_pieces:?}"));
    whole
}

fn node_log(text: &str) -> Stream {
    streams_with(text, &Timing { named_day: day_in_name("2025-03-04"), ..timing() }).remove(0)
}

fn counts(stream: &Stream) -> Vec<(Sign, u64)> {
    let total = |counts: &SignCounts| counts.moments.values().map(|records| records.all.count).sum();
    stream.counts.signs().iter().map(|(sign, counts)| (sign.clone(), total(counts))).collect()
}

fn signs(text: &str) -> Vec<(Sign, u64)> {
    counts(&node_log(text))
}

fn misfired_ms(stream: &Stream) -> Vec<i64> {
    let moments = stream.counts.signs()[&Sign::Misfires].moments.keys();
    moments.map(|moment| (moment.start_us.unwrap() - MIDNIGHT_US) / 1000).collect()
}

fn times(stream: &Stream) -> [String; 2] {
    [stream.span.first(), stream.span.last()]
        .map(|at_us| jiff::Timestamp::from_microsecond(at_us.unwrap()).unwrap().to_string())
}

fn poll_failure(error: StoreError, exception: &str) -> Sign {
    Sign::StoreFailed { step: Step::Poll, error, exception: Some(exception.to_owned()), missing_class: None }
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
        "2025-03-04T01:02:03.456000000Z stdout F [09:02:03.456 INF] ",
        "shop-1  | 2025-03-04T01:02:03.456000000Z 09:02:03.456 INFO ",
        "2025-03-04T01:02:03.456000000Z stdout F INFO ",
        "04.03.2025 01:02:03,456 INFO ",
        "04/Mar/2025:01:02:03.456 +0000 INFO ",
        "March 4, 2025 1:02:03.456 AM INFO ",
        "Mar 04, 2025 1:02:03.456\u{202f}AM org.quartz.Store recover\nINFO: ",
        "三月 04, 2025 1:02:03.456 上午 org.quartz.Store recover\n信息: ",
        "2025年3月4日 上午1:02:03.456 INFO ",
        "2025-03-03 05:02:03.456 PM -08:00 INFO ",
        "Tue Mar 04 01:02:03.456 UTC 2025 INFO ",
        "Mar  4 01:02:03.456 INFO ",
        "Mar  4 01:02:03 web1 java[12]: 01:02:03.456 INFO ",
        "<14>1 2025-03-04T01:02:03.456789Z web1 shop 12 - - INFO ",
        "ann@example.org     | 2025-03-04 01:02:03.456 INFO ",
        "[pod/shop-7d9f/app] 2025-03-04 01:02:03.456 INFO ",
    ] {
        let log = node_log(&format!("{header}{MISFIRES}\n"));
        assert_eq!((misfired_ms(&log), counts(&log)[0].1), (vec![3_723_456], 7), "{header}");
    }
}

#[test]
fn a_level_starts_a_record_even_after_a_colour_code_that_lost_its_escape() {
    assert!(starts_record(b"[31mERROR[0;39m o.q.core.ErrorLogger - An error occurred"));
    assert!(!starts_record(b"mERROR is no level"));
}

#[test]
fn each_json_layout_gives_its_time_and_its_stack_trace() {
    let time = "2025-03-04T01:02:03.456Z";
    let message = "An error occurred while scanning for the next trigger to fire.";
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
fn an_exception_that_is_an_object_reads_like_its_text() {
    let wanted = signs(&logged(
        0,
        "Failed\na.OuterException: x\n\tat org.quartz.core.JobRunShell.run(A.java:1)\nCaused by: a.RootException: y\n\tat shop.SyncJob.execute()",
    ));
    let shell = json!([{"class": "org.quartz.core.JobRunShell", "method": "run", "file": "A.java", "line": 1}]);
    let job = json!([{"class": "shop.SyncJob", "method": "execute", "line": -1}]);
    let of_log4j = json!({"instant": {"epochSecond": 1}, "loggerName": "a", "message": "Failed", "thrown": {
        "name": "a.OuterException", "extendedStackTrace": shell, "cause": {"name": "a.RootException", "extendedStackTrace": job}}});
    let of_quarkus = json!({"timestamp": 1, "loggerName": "a", "message": "Failed", "exception": {
        "exceptionType": "a.OuterException", "frames": shell, "causedBy": {"exception": {"exceptionType": "a.RootException", "frames": job}}}});
    for text in [format!("{of_log4j}\n"), format!("{of_log4j:#}\n"), format!("{of_quarkus}\n")] {
        assert!(has_json_layout(text.as_bytes()), "{text}");
        assert_eq!((signs(&text), wanted.len()), (wanted.clone(), 1), "{text}");
    }
}

#[test]
fn an_error_is_told_by_its_classes_frames_and_codes_before_its_words() {
    use StoreError::*;
    let postgres = "org.postgresql.util.PSQLException";
    for (cause, wanted) in [
        (format!("{postgres}: ?\nCaused by: java.io.EOFException"), Unreachable),
        (format!("{postgres}: ?\n\tat org.postgresql.jdbc.PgConnection.checkClosed(PgConnection.java:1)"), Unreachable),
        (format!("{postgres}: FATAL: ?"), Unreachable),
        ("Npgsql.PostgresException (0x80004005): 57P01: ?".into(), Unreachable),
        ("java.sql.SQLNonTransientConnectionException: ?".into(), Unreachable),
        (format!("{postgres}: ?\n\tat org.postgresql.jdbc.PgResultSet.getBlob(PgResultSet.java:1)"), WrongDelegate),
        (format!("{postgres}: Mauvaise valeur pour le type long : \\xaced"), WrongDelegate),
        (format!("{postgres}: 유형 long 에 대한 잘못된 값: \\xaced"), WrongDelegate),
        (format!("{postgres}: Il valore «\\xaced» non è adeguato al tipo «long»."), WrongDelegate),
        (format!("{postgres}: ('\\xaced'::bytea) was aborted: ERROR: value too long for type varchar(9)"), Other),
        ("java.net.MalformedURLException: no protocol".into(), Other),
        ("java.net.UnknownHostException: db1".into(), Unreachable),
        (format!("{postgres}: 错误: 检测到死锁"), Deadlock),
        ("a.SqlException: SQL state [40001]; error code [1205]; ?".into(), LockTimeout),
        ("Npgsql.PostgresException (0x80004005): 25006: ?".into(), ReadOnly),
        ("java.sql.SQLSyntaxErrorException: Table 'a.QRTZ_LOCKS' doesn't exist".into(), MissingTable),
        (format!("{postgres}: ERROR: relation \"qrtz_locks\" does not exist"), MissingTable),
        ("com.mysql.cj.jdbc.exceptions.MySQLTimeoutException: ?".into(), Cancelled),
        ("a.StoreException: a required class was not found: shop.OldJob".into(), MissingClass),
        ("java.io.EOFException\n\tat java.io.ObjectInputStream.readStreamHeader(A.java:1)".into(), Other),
        ("java.lang.ClassNotFoundException: org.postgresql.Driver".into(), Other),
        (format!("{postgres}: ERROR: column \"a\" of relation \"qrtz_triggers\" does not exist"), Other),
    ] {
        let [(Sign::StoreFailed { error, .. }, 1)] = signs(&logged(0, &failed_poll(&cause)))[..] else {
            panic!("{cause}")
        };
        assert_eq!(error, wanted, "{cause}");
    }
}

#[test]
fn a_trace_tells_its_step_under_any_message_and_a_clean_up_counts_for_nothing() {
    let trace =
        |class, method| format!("{class}: ?\n\tat org.quartz.impl.jdbcjobstore.JobStoreSupport.{method}(A.java:1)\n");
    let steps = |text: &str| {
        let step = |(sign, _)| if let Sign::StoreFailed { step, .. } = sign { step } else { panic!("{sign:?}") };
        Vec::from_iter(signs(text).into_iter().map(step))
    };
    let of_store = |method| trace("org.quartz.JobPersistenceException", method);
    assert_eq!(steps(&(of_store("triggersFired") + &of_store("doCheckin"))), [Step::Fire, Step::Checkin]);
    assert_eq!(steps(&logged(0, &format!("Oh no\n{}", of_store("triggeredJobComplete")))), [Step::Complete]);
    assert_eq!(steps(&logged(0, &format!("Oh no\n{}", of_store("storeJob")))), []);
    assert_eq!(steps(&logged(0, &format!("Couldn't rollback\n{}", trace("java.sql.SQLException", "doCheckin")))), []);
}

#[test]
fn a_pasted_trace_says_what_it_would_under_quartzs_message() {
    let thread = "\tat org.quartz.core.QuartzSchedulerThread.run(A.java:1)";
    for (message, trace) in [
        (
            "Runtime error occurred in main trigger firing loop.",
            format!("java.lang.IllegalStateException: ?\n{thread}"),
        ),
        (
            "Task has been rejected by TaskExecutor",
            format!("a.TaskRejectedException: ?\n\tat a.LocalTaskExecutorThreadPool.runInThread(A.java:1)\n{thread}"),
        ),
        (
            "Unable to notify TriggerListener(s) while firing trigger (Trigger and Job will NOT be fired!).",
            "org.quartz.SchedulerException: TriggerListener 'a' threw exception: ?\n\
             \tat org.quartz.core.QuartzScheduler.notifyTriggerListenersFired(A.java:1)"
                .to_owned(),
        ),
    ] {
        let wanted = signs(&logged(0, &format!("{message}\n{trace}")));
        assert_eq!((signs(&trace), wanted.len()), (wanted, 1), "{message}");
    }
}

#[test]
fn the_newer_banner_and_takeover_of_quartz_net_are_read_with_and_without_serilogs_quotes() {
    for quote in ["", "\""] {
        let text = [
            "Quartz Scheduler 3.14.0.0 - '~main~' with instanceId '~web1~' initialized",
            "Using thread pool '~Quartz.Simpl.DefaultThreadPool~', size: 12",
            "Using job store '~Quartz.Impl.AdoJobStore.JobStoreTX~', supports persistence: True, clustered: False",
            "ClusterManager: Scanning for instance ~web2~'s failed in-progress jobs.",
        ];
        let log = node_log(&text.map(|message| logged(0, &message.replace('~', quote))).concat());
        let version = "3.14.0.0".to_owned();
        let phase = Phase::Created {
            version,
            workers: Some(12),
            is_persistent: Some(true),
            is_clustered: Some(false),
            is_dotnet: true,
        };
        assert_eq!(log.lifecycle[0].fact, Lifecycle { scheduler: "main".into(), node: "web1".into(), phase });
        assert_eq!(counts(&log), [(Sign::Takeover { node: "web2".into() }, 1)]);
    }
}

#[test]
fn a_template_of_serilog_is_filled_in() {
    let record = json!({"@t": "2025-03-04T01:00:00Z", "@mt": "Handling {Count} trigger(s) that missed their scheduled fire-time.", "Count": 3});
    assert_eq!(signs(&format!("{record}\n")), [(Sign::Misfires, 3)]);
}

#[test]
fn a_template_is_filled_only_a_few_times() {
    let line = json!({"@mt": "{a}".repeat(1000), "a": "x".repeat(1000)}).to_string();
    assert!(json::text(&json::parse(line.as_bytes()).unwrap()).len() < 10 * line.len());
}

#[test]
fn a_pool_keeps_its_name_inside_another_librarys_message() {
    let timeout = "HikariPool-1 - Connection is not available, request timed out after 30000ms";
    let wrapped = format!("Unable to acquire JDBC Connection [{timeout}] [n/a]");
    assert_eq!(signs(&logged(0, &wrapped)), signs(&logged(0, timeout)));
}

#[test]
fn any_record_shows_that_a_log_without_dates_has_passed_midnight() {
    let quiet = "23:00:00 INFO Served\n03:00:00 INFO Served\n";
    let text = format!("09:00:00 INFO {MISFIRES}\n{quiet}09:30:00 INFO {MISFIRES}\n");
    assert_eq!(misfired_ms(&node_log(&text)), [9 * 3_600_000, 67 * 1_800_000]);
    let undated = streams_with(&text, &timing()).remove(0);
    assert_eq!((times(&undated)[1].as_str(), undated.clock.dating), ("1970-01-02T09:30:00Z", Dating::Missing));
    let with_dump = streams_with(&(text + &dump(10 * 3600, IDLE, &[])), &timing()).remove(0);
    assert_eq!((times(&with_dump)[0].as_str(), with_dump.clock.dating), ("2025-03-03T09:00:00Z", Dating::Stated));
}

#[test]
fn the_whole_log_decides_whether_the_day_or_the_month_comes_first() {
    for (days, wanted, dating) in [
        (["01/02/2025", "13/02/2025", "01/03/2025"], "2025-02-01", Dating::Stated),
        (["01/02/2025", "01/13/2025", "02/03/2025"], "2025-01-02", Dating::Stated),
        (["01-02-2025", "02-02-2025", "03-02-2025"], "2025-02-01", Dating::AssumedOrder),
        (["02/01/2025", "02/02/2025", "02/03/2025"], "2025-02-01", Dating::AssumedOrder),
        (["04/03/2025"; 3], "2025-03-04", Dating::AssumedOrder),
        (["03/03/2025"; 3], "2025-03-03", Dating::Stated),
    ] {
        let stream =
            streams_with(&days.map(|day| format!("{day} 12:30:00 AM INFO Served\n")).concat(), &timing()).remove(0);
        assert_eq!(
            (times(&stream)[0].clone(), stream.clock.dating),
            (format!("{wanted}T00:30:00Z"), dating),
            "{days:?}"
        );
    }
}

#[test]
fn a_clock_that_is_set_back_has_entered_the_repeated_hour() {
    let timing = Timing { zone: jiff::tz::TimeZone::get("America/New_York").ok(), ..timing() };
    let last = |times_of_day: &[&str]| {
        let text: String = times_of_day.iter().map(|time| format!("2024-11-03 {time} INFO Served\n")).collect();
        times(&streams_with(&text, &timing)[0])[1].clone()
    };
    assert_eq!(last(&["00:50:00", "01:10:00", "01:20:00"]), "2024-11-03T05:20:00Z");
    assert_eq!(last(&["00:50:00", "01:55:00", "01:05:00", "01:58:00"]), "2024-11-03T06:58:00Z");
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
            "java.sql.SQLException: Acquisition timeout while waiting for new connection".into(),
            Sign::CannotConnect,
            None,
        ),
        (
            "MySql.Data.MySqlClient.MySqlException (0x80004005): error connecting: Timeout expired. This may have occurred because all pooled connections were in use and max pool size was reached.".into(),
            Sign::PoolTimeout,
            None,
        ),
        (
            "MySqlConnector.MySqlException (0x80004005): Connect Timeout expired. All pooled connections are in use.".into(),
            Sign::PoolTimeout,
            None,
        ),
    ] {
        let text = logged(0, &format!("Request failed\n{exception}"));
        let kinds = Vec::from_iter(signs(&text).iter().map(|(sign, count)| (sign.kind(), *count)));
        assert_eq!((kinds, node_log(&text).fullest_pool), (vec![(sign, 1)], wanted), "{exception}");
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
        assert!(!node_log(&logged(0, message)).has_shown_quartz, "{message}");
    }
}

#[test]
fn a_job_that_throws_counts_once_under_its_class() {
    let trace = POOL_TIMEOUT.replace("Request failed", "")
        + "\n\tat shop.Orders.load(Orders.java:3)\n\tat shop.SyncJob.work(SyncJob.java:9)\n\tat shop.Base.execute(Base.java:2)";
    let again = "Job (g.n threw an exception.\norg.quartz.SchedulerException: Job threw an unhandled exception.";
    let text =
        logged(0, &format!("Job g.n threw an unhandled Exception: {trace}")) + &logged(0, &format!("{again}{trace}"));
    let [(Sign::JobFailed { class, trace }, 1), (Sign::TimeoutOf { borrower: Borrower::Job, .. }, 1)] =
        &signs(&text)[..]
    else {
        panic!()
    };
    assert_eq!((class.as_deref(), trace.hindrance), (Some("shop.SyncJob"), Some(Hindrance::PoolTimeout)));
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
    let [(store_failure, 1), (job_failure, 1)] = &signs(text)[..] else { panic!() };
    assert_eq!((store_failure, job_failure.failed_task()), (&failure, Some("Shop.MailJob")));
    let banner = Phase::Created {
        version: "3.8.1.0".to_owned(),
        workers: Some(12),
        is_persistent: Some(true),
        is_clustered: Some(true),
        is_dotnet: true,
    };
    assert_eq!(
        node_log(text).lifecycle.into_iter().map(|message| message.fact.phase).collect::<Vec<_>>(),
        [banner, Phase::Started]
    );
}

#[test]
fn a_schedulers_name_may_have_spaces_and_takes_nothing_of_the_layout() {
    for header in
        ["INFO o.q.c.QuartzScheduler - ", "INFO QuartzScheduler ", "INFO [My Scheduler thread] Quartz : ", "INFO "]
    {
        for name in ["main", "Order Scheduler", "Scheduler of orders", "Task Scheduler 2"] {
            let stream = node_log(&format!("09:00:00 {header}Scheduler {name}_$_web 1 paused.\n"));
            let Lifecycle { scheduler, node, .. } = &stream.lifecycle[0].fact;
            assert_eq!((scheduler.as_str(), node.as_str()), (name, "web 1"), "{header}");
        }
    }
}

fn senders(text: &str) -> Vec<String> {
    streams_with(text, &timing()).into_iter().map(|stream| stream.sender).collect()
}

#[test]
fn each_container_is_a_sender_and_a_field_of_the_layout_is_none() {
    let line = logged(0, MISFIRES);
    let database = "2025-03-04 00:00:00.000 UTC [9] LOG:  checkpoint starting: time\n";
    let mixed = [in_container("web-1", &line), in_container("db-1", database), in_container("web-2", &line)];
    assert_eq!(senders(&mixed.concat()), ["web-1", "web-2"]);
    assert_eq!(senders(&in_container("Shop", &logged(0, LEAK))), ["Shop"]);
    for field in ["exec-1", "user_7", "ann@example.org", "ann", "info", "ERROR"] {
        for message in [MISFIRES, LEAK] {
            assert_eq!(senders(&format!("{field:<20}| {}", logged(0, message))), [""], "{field}");
        }
    }
}

#[test]
fn a_stack_trace_stays_whole_behind_a_prefix_and_between_other_senders_lines() {
    let record = logged(0, LEAK);
    let wanted = signs(&record);
    let other = logged(0, "Served a request");
    let mixed = |prefix: fn(&str, &str) -> String| {
        record.lines().map(|line| prefix("shop-1", line) + &prefix("web-1", other.trim_end())).collect::<String>()
    };
    for text in [
        mixed(|name, line| format!("{name}  | {line}\n")),
        mixed(|name, line| format!("Mar  4 00:00:00 host {name}[12]: {}\n", line.replace('\t', "        "))),
        mixed(|name, line| format!("2025-03-04T00:00:00.250123+00:00 host {name}: {}\n", line.replace('\t', "#011"))),
        format!("Mar  4 00:00:00 host shop[12]: {}\n", record.replace('\t', "#011").replace('\n', "#012")),
        format!("Mar  4 00:00:00 host shop[12]: {}", record.replace('\n', "\n                               ")),
    ] {
        assert_eq!(signs(&text), wanted, "{text}");
    }
}

#[test]
fn each_process_id_has_a_stream_that_lasts_as_long_as_its_records() {
    let of_process = |id: &str, at_s| logged(at_s, "Served a request").replace(" 1 --- ", &format!(" {id} --- "));
    let text = [("7", 0), ("8", 10), ("7", 20), ("8", 30), ("8", 40), ("9", 50)].map(|(id, at_s)| of_process(id, at_s));
    let lengths_s = |stream: &Stream| (stream.process_ids[0].0, stream.span.length_us() / 1_000_000);
    assert_eq!(
        streams_with(&text.concat(), &timing()).iter().map(lengths_s).collect::<Vec<_>>(),
        [(7, 20), (8, 30), (9, 0)]
    );
}

#[test]
fn only_a_logging_librarys_layout_makes_a_quiet_log() {
    for (line, is_librarys) in [
        ("2025-03-04 00:00:00 INFO order saved", true),
        ("00:00:00.123 [main] ERROR c.a.Orders - failed", true),
        ("info: Microsoft.Hosting.Lifetime[14]", true),
        ("2025-03-04 00:00:00 UTC [9] ERROR:  canceling statement", false),
        ("2025-03-04T00:00:00.123456Z 0 [ERROR] [MY-010119] [Server] Aborting", false),
        ("192.0.2.1 - - [04/Mar/2025:00:00:00 +0000] \"GET / HTTP/1.1\" 200 5", false),
    ] {
        assert_eq!(has_library_layout(format!("{line}\n").as_bytes()), is_librarys, "{line}");
    }
}

#[test]
fn moments_widen_and_lose_no_count() {
    let stream =
        read_in_blocks(&repeated(0..MAX_APPLICATION_MOMENTS as i64 + 1, MISFIRES), &timing(), 1 << 16).remove(0);
    assert_eq!((stream.counts.width_us(), counts(&stream)[0].1), (SECOND_US, 7 * (MAX_APPLICATION_MOMENTS as u64 + 1)));
}

#[test]
fn reaching_a_limit_marks_the_log_as_partial() {
    let failures = |classes: usize| {
        let threw = |class| format!("Job g.n threw a JobExecutionException:\n\tat shop.Job{class}.execute(A.java:1)");
        (0..classes).map(|class| logged(0, &threw(class))).collect::<String>()
    };
    let is_partial = |text: String| read_in_blocks(&text, &timing(), 1 << 16)[0].is_partial;
    assert_eq!([MAX_APPLICATION_SIGNS, MAX_APPLICATION_SIGNS + 1].map(failures).map(is_partial), [false, true]);
    assert!(is_partial(logged(0, &format!("{POOL_TIMEOUT}{}", "\n\tat a.B.c(B.java:1)".repeat(MAX_TRACE_BYTES / 16)))));
}

#[test]
fn a_dump_inside_a_log_keeps_the_zone_of_the_log() {
    let before = logged(8 * 3600, MISFIRES).replace('Z', "+08:00");
    let log = node_log(&[before.clone(), dump(8 * 3600 + 5, FOR_WORKER, &[IN_SOCKET]), before].concat());
    assert_eq!((log.dumps[0].at_us, log.dumps[0].jobs.len()), (Some(MIDNIGHT_US + 5 * SECOND_US), 2));
    assert_eq!(counts(&log)[0].1, 14);
}
