use serde_json::json;

use super::document::of_json;
use super::*;
use crate::measures::SECOND_US;
use crate::sources::application::stack::{Frame, FrameText};
use crate::sources::application::testing::*;

const JOB: &str = "shop.SyncJob.execute(SyncJob.java:9)";

fn only_dump(text: &str) -> Dump {
    let [dump] = of_text(text).try_into().unwrap();
    dump
}

#[test]
fn a_dump_names_the_scheduler_its_node_and_each_job() {
    let proxy = "shop.Client$$SpringCGLIB$$0.call(<generated>)";
    let found = only_dump(&dump(0, FOR_WORKER, &[IN_SOCKET, proxy, "shop.Client.call(Client.java:4)", JOB]));
    assert_eq!((found.scheduler.as_str(), found.node.as_deref(), found.workers), ("main", Some("a"), 2));
    assert_eq!((found.scheduler_wait, found.jobs[1].class.as_deref()), (Some(Wait::Worker), Some("shop.SyncJob")));
    let code: Vec<String> = found.jobs[1].code.0.iter().map(Frame::text).collect();
    assert_eq!(code, ["shop.Client.call(Client.java:4)", JOB]);
    assert!(only_dump(&dump(0, IDLE, &[])).jobs.is_empty());
}

#[test]
fn a_dump_in_another_zone_than_the_log_is_moved_by_its_id_and_age() {
    const START_S: i64 = 1_741_046_400;
    let corrected_s = |read_s: i64| {
        let node = Some(format!("host{START_S}120"));
        let dump = Dump { node, age_us: Some(500 * SECOND_US), at_us: Some(read_s * SECOND_US), ..Dump::default() };
        dump.in_true_zone().at_us.unwrap() / SECOND_US - START_S
    };
    assert_eq!([501, 501 - 8 * 3600, 800].map(|read_s| corrected_s(START_S + read_s)), [501, 501, 800]);
}

#[test]
fn each_wait_is_told_by_its_frame() {
    let statement = "org.postgresql.core.PGStream.receiveChar(PGStream.java:467)";
    for (frames, wait) in [
        (&[FOR_CONNECTION][..], Some(Wait::Connection)),
        (&["com.alibaba.druid.pool.DruidDataSource.takeLast(DruidDataSource.java:2)"], Some(Wait::Connection)),
        (&["com.mchange.v2.resourcepool.BasicResourcePool.awaitAvailable(A.java:1)"], Some(Wait::Connection)),
        (&[IN_SOCKET, statement, FOR_LOCK], Some(Wait::Lock)),
        (&[IN_SOCKET, statement], Some(Wait::Database)),
        (&[IN_SOCKET], Some(Wait::Socket)),
        (&["java.lang.Thread.sleep(Native Method)"], Some(Wait::Sleep)),
        (&["java.util.HashMap.get(HashMap.java:1)"], None),
    ] {
        assert_eq!(only_dump(&dump(0, IDLE, &[frames, &[JOB]].concat())).jobs[0].wait, wait, "{frames:?}");
    }
}

#[test]
fn the_actuator_and_jcmd_give_the_same_in_json() {
    let stacks = [
        ("main_Worker-1", [JOB, "org.quartz.core.JobRunShell.run(JobRunShell.java:202)"]),
        ("main_QuartzSchedulerThread", [FOR_WORKER, "org.quartz.core.QuartzSchedulerThread.run(A.java:1)"]),
    ];
    let fields = |text: &str| {
        let frame = FrameText::parse(text).unwrap();
        let (file, line) = frame.place().unwrap();
        json!({"className": frame.class, "methodName": frame.method, "fileName": file, "lineNumber": line.parse::<u32>().unwrap()})
    };
    let actuator = stacks.map(|(name, stack)| json!({"threadName": name, "stackTrace": stack.map(fields)}));
    let jcmd = stacks.map(|(name, stack)| json!({"name": name, "stack": stack}));
    for document in [json!({"threads": actuator}), json!({"threadDump": {"threadContainers": [{"threads": jcmd}]}})] {
        let text = document.to_string();
        assert!(is_json(text.as_bytes()));
        let [found] = of_json(text.as_bytes()).unwrap().try_into().unwrap();
        assert_eq!((found.scheduler_wait, found.jobs[0].code.0[0].text()), (Some(Wait::Worker), JOB.to_owned()));
    }
}

#[test]
fn only_a_thread_that_is_parked_in_dbcp_waits_for_a_connection() {
    let parked = "jdk.internal.misc.Unsafe.park(Native Method)";
    let borrow = "org.apache.commons.pool2.impl.GenericObjectPool.borrowObject(GenericObjectPool.java:313)";
    let dbcp = "org.apache.tomcat.dbcp.dbcp2.PoolingDataSource.getConnection(PoolingDataSource.java:139)";
    let connecting = "org.postgresql.Driver.connect(Driver.java:297)";
    for (frames, wait) in [
        (&[parked, borrow, dbcp][..], Wait::Connection),
        (&[IN_SOCKET, connecting, borrow, dbcp], Wait::Database),
        (&[parked, borrow, "redis.clients.jedis.JedisPool.getResource(JedisPool.java:378)"], Wait::Thread),
    ] {
        assert_eq!(only_dump(&dump(0, IDLE, &[frames, &[JOB]].concat())).jobs[0].wait, Some(wait), "{frames:?}");
    }
}

#[test]
fn threads_that_were_copied_from_a_dump_show_their_jobs_and_no_death() {
    let picked = |job_frames| {
        let whole = dump(0, IDLE, job_frames);
        let threads = whole.split_inclusive("\n\n").skip(1);
        threads.filter(|thread| !thread.contains("QuartzSchedulerThread")).collect::<String>()
    };
    assert_eq!(start_in(&format!("See \"this\":\n{}", picked(&[]))), Some(12));
    assert!(!only_dump(&picked(&[])).has_lost_scheduler_thread);
    assert_eq!(only_dump(&picked(&[IN_SOCKET, JOB])).jobs[1].task.as_deref(), Some("shop.SyncJob"));
    assert_eq!(start_in(&format!("a.HttpException: {{\n  \"error\": \"busy\"}}\n\tat {JOB}\n")), None);
}

#[test]
fn the_plain_form_of_dump_to_file_is_read_as_java_21_and_25_write_it() {
    for (details, word) in [("", "      "), (" RUNNABLE 2025-03-04T00:00:09.5Z", "    at ")] {
        let one = |second| {
            format!(
                "77\n2025-03-04T00:00:0{second}Z\n21.0.5+11-LTS\n\n#15 \"main_Worker-1\"{details}\n{word}{JOB}\n\
                 {word}org.quartz.core.JobRunShell.run(JobRunShell.java:203)\n\n"
            )
        };
        let text = one(1) + &one(2);
        assert!(is_document(text.as_bytes()));
        let dumps = of_document(text.as_bytes()).unwrap();
        let seen =
            dumps.iter().map(|dump| (dump.at_us.unwrap() / SECOND_US - MIDNIGHT_S, dump.jobs[0].code.0[0].text()));
        assert_eq!(Vec::from_iter(seen), [(1, JOB.to_owned()), (2, JOB.to_owned())]);
    }
}

#[test]
fn a_thread_that_queues_for_the_lock_of_druid_waits_for_a_connection() {
    let frames = [
        "jdk.internal.misc.Unsafe.park(Native Method)",
        "java.util.concurrent.locks.ReentrantLock.lockInterruptibly(ReentrantLock.java:372)",
        "com.alibaba.druid.pool.DruidDataSource.getConnectionInternal(DruidDataSource.java:1723)",
        JOB,
    ];
    assert_eq!(only_dump(&dump(0, IDLE, &frames)).waiting_for_connection, 2);
}

fn tasks_and_waits(text: &str) -> Vec<(Option<String>, Option<Wait>)> {
    only_dump(text).jobs.into_iter().map(|job| (job.task, job.wait)).collect()
}

#[test]
fn a_worker_that_waits_for_an_executor_has_the_task_that_runs_there() {
    let text = handed_over(0, &[IN_SOCKET], 5);
    let running = (Some("shop.StockTask".to_owned()), Some(Wait::Socket));
    assert_eq!(tasks_and_waits(&text), [running.clone(), (None, Some(Wait::Executor))]);
    let job = only_dump(&text).jobs.remove(0);
    assert_eq!(job.class.as_deref(), Some("shop.jobs.DispatchJob"));
    assert_eq!(Vec::from_iter(job.code.0.iter().map(Frame::text)), ["shop.StockTask.sync(StockTask.java:7)"]);

    let idle = executor_thread("task-2", &["java.util.concurrent.ThreadPoolExecutor.getTask(A.java:1)"]);
    assert_eq!(tasks_and_waits(&(text + &idle)), [running, (None, Some(Wait::Thread))]);
}

#[test]
fn only_the_code_of_the_waiting_class_works_for_it() {
    let periodic = "java.util.concurrent.FutureTask.runAndReset(FutureTask.java:305)";
    for (frames, wait) in [
        (&["shop.jobs.DispatchJob.lambda$execute$0(DispatchJob.java:29)"][..], Wait::Socket),
        (
            &["shop.Client.call(Client.java:3)", "shop.jobs.DispatchJob$$Lambda$7/0x08.run(Unknown Source)"],
            Wait::Socket,
        ),
        (&["shop.jobs.Fetch.call(Fetch.java:3)"], Wait::Socket),
        (&["shop.jobs.Consumer.run(Consumer.java:3)"], Wait::Thread),
        (&["shop.mail.Fetch.call(Fetch.java:3)"], Wait::Thread),
        (&["shop.jobs.DispatchJob$1.run(DispatchJob.java:9)", periodic], Wait::Thread),
    ] {
        let text = dump(0, IDLE, &FOR_RESULT) + &executor_thread("task-1", &[&[IN_SOCKET], frames].concat());
        assert_eq!(tasks_and_waits(&text)[0], (Some("shop.jobs.DispatchJob".to_owned()), Some(wait)), "{frames:?}");
    }
}

#[test]
fn workers_that_wait_at_different_lines_are_not_told_apart_by_a_guess() {
    let text = handed_over(0, &[IN_SOCKET], 5).replacen("DispatchJob.java:30", "DispatchJob.java:44", 1);
    assert!(tasks_and_waits(&text).iter().all(|(_, wait)| *wait == Some(Wait::Thread)));
}
