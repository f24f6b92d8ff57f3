//! Made-up logs and thread dumps of the scheduler `main`, for tests. Times are seconds after the start of 4 March 2025.

pub const MIDNIGHT_S: i64 = 1_741_046_400;

pub const MISFIRES: &str = "Handling 7 trigger(s) that missed their scheduled fire-time.";
pub const POOL_TIMEOUT: &str = "Request failed\njava.sql.SQLTransientConnectionException: HikariPool-1 - Connection is not \
    available, request timed out after 30000ms.\n\tat com.zaxxer.hikari.pool.HikariPool.getConnection(HikariPool.java:181)";
pub const LEAK: &str = "Connection leak detection triggered for conn0 on thread main_Worker-1, stack trace follows\n\
    java.lang.Exception: Apparent connection leak detected\n\
    \tat com.zaxxer.hikari.HikariDataSource.getConnection(HikariDataSource.java:128)\n\
    \tat shop.ExportJob.execute(ExportJob.java:8)\n\tat org.quartz.core.JobRunShell.run(JobRunShell.java:202)";
pub const LEAK_RETURNED: &str =
    "Previously reported leaked connection conn0 on thread main_Worker-1 was returned to the pool (unleaked)";

pub const CAUGHT_FAILURE: &str = "The task failed\njava.lang.reflect.InvocationTargetException\n\
    \tat java.base/jdk.internal.reflect.NativeMethodAccessorImpl.invoke0(Native Method)\n\
    \tat java.base/java.lang.reflect.Method.invoke(Method.java:569)\n\tat shop.Dispatcher.execute(Dispatcher.java:20)\n\
    \tat org.quartz.core.JobRunShell.run(JobRunShell.java:202)\nCaused by: java.lang.NullPointerException: secret\n\
    \tat shop.InvoiceTask.send(InvoiceTask.java:9)\n\t... 4 common frames omitted";

pub const IN_SOCKET: &str = "java.net.Socket$SocketInputStream.read(java.base@17.0.15/Socket.java:966)";
pub const FOR_WORKER: &str = "org.quartz.simpl.SimpleThreadPool.blockForAvailableThreads(SimpleThreadPool.java:452)";
pub const FOR_CONNECTION: &str = "com.zaxxer.hikari.util.ConcurrentBag.borrow(ConcurrentBag.java:151)";
pub const FOR_LOCK: &str = "org.quartz.impl.jdbcjobstore.DBSemaphore.obtainLock(DBSemaphore.java:113)";
pub const IDLE: &str = "java.lang.Object.wait(java.base@17.0.15/Native Method)";

fn time(at_s: i64, format: &str) -> String {
    jiff::Timestamp::from_second(MIDNIGHT_S + at_s).unwrap().strftime(format).to_string()
}

/// One record in Spring Boot 3's layout.
pub fn logged(at_s: i64, message: &str) -> String {
    format!("{}  INFO 1 --- [shop] [worker] o.q.Logger : {message}\n", time(at_s, "%FT%T.250Z"))
}

pub fn repeated(seconds: std::ops::Range<i64>, message: &str) -> String {
    seconds.map(|at_s| logged(at_s, message)).collect()
}

/// `change` is `started`, `paused`, `shutting down` or `shutdown complete`.
pub fn changed(at_s: i64, node: &str, change: &str) -> String {
    logged(at_s, &format!("Scheduler main_$_{node} {change}."))
}

/// The banner of a clustered scheduler with five workers, and its start.
pub fn started(at_s: i64, node: &str) -> String {
    let banner = format!(
        "Scheduler meta-data: Quartz Scheduler (v2.3.2) 'main' with instanceId '{node}'\n  \
         Scheduler class: 'org.quartz.core.QuartzScheduler' - running locally.\n  NOT STARTED.\n  Currently in standby mode.\n  \
         Using thread pool 'org.quartz.simpl.SimpleThreadPool' - with 5 threads.\n  \
         Using job-store 'org.quartz.impl.jdbcjobstore.JobStoreTX' - which supports persistence. and is clustered.\n"
    );
    logged(at_s, &banner) + &changed(at_s, node, "started")
}

/// A poll that failed, with the innermost cause of its exception.
pub fn failed_poll(cause: &str) -> String {
    format!(
        "An error occurred while scanning for the next triggers to fire.\n\
         org.quartz.JobPersistenceException: Couldn't acquire next trigger\nCaused by: {cause}"
    )
}

/// The text as `docker compose logs` shows it.
pub fn in_container(name: &str, text: &str) -> String {
    text.lines().map(|line| format!("{name}  | {line}\n")).collect()
}

/// jstack's dump of the node `a`. The scheduler's thread is in `scheduler_frame`, and each of two workers runs a job whose
/// innermost frames are `job_frames`. Without such frames the workers are idle.
pub fn dump(at_s: i64, scheduler_frame: &str, job_frames: &[&str]) -> String {
    let thread = |name: &str, frames: &[&str]| {
        let stack: String = frames.iter().map(|frame| format!("\tat {frame}\n")).collect();
        format!("\"{name}\" #21 prio=5 os_prio=0 runnable\n   java.lang.Thread.State: RUNNABLE\n{stack}\n")
    };
    let shell = if job_frames.is_empty() { IDLE } else { "org.quartz.core.JobRunShell.run(JobRunShell.java:202)" };
    let worker =
        [job_frames, &[shell, "org.quartz.simpl.SimpleThreadPool$WorkerThread.run(SimpleThreadPool.java:573)"]];
    [
        format!("{}\nFull thread dump OpenJDK 64-Bit Server VM (17.0.15+6 mixed mode):\n\n", time(at_s, "%F %T")),
        thread("main_Worker-1", &worker.concat()),
        thread("main_Worker-2", &worker.concat()),
        thread(
            "main_QuartzSchedulerThread",
            &[scheduler_frame, "org.quartz.core.QuartzSchedulerThread.run(QuartzSchedulerThread.java:272)"],
        ),
        thread("QuartzScheduler_main-a_MisfireHandler", &[IDLE]),
    ]
    .concat()
}

pub const FOR_RESULT: [&str; 4] = [
    "jdk.internal.misc.Unsafe.park(Native Method)",
    "java.util.concurrent.locks.LockSupport.park(LockSupport.java:211)",
    "java.util.concurrent.FutureTask.get(FutureTask.java:190)",
    "shop.jobs.DispatchJob.execute(DispatchJob.java:30)",
];

/// A thread of an executor, whose innermost frames are `frames`.
pub fn executor_thread(name: &str, frames: &[&str]) -> String {
    let outermost = "java.util.concurrent.ThreadPoolExecutor.runWorker(ThreadPoolExecutor.java:1136)";
    let stack: String = frames.iter().chain([&outermost]).map(|frame| format!("\tat {frame}\n")).collect();
    format!("\"{name}\" #40 prio=5 os_prio=0 runnable\n{stack}\n")
}

/// A dump in which both workers have used `cpu_ms` and wait for an executor. Its only thread runs a task by reflection, and
/// is in `frames`.
pub fn handed_over(at_s: i64, frames: &[&str], cpu_ms: u32) -> String {
    let task = [
        "shop.StockTask.sync(StockTask.java:7)",
        "java.lang.reflect.Method.invoke(Method.java:569)",
        "shop.jobs.TaskCall.run(TaskCall.java:12)",
    ];
    dump(at_s, FOR_WORKER, &FOR_RESULT).replace("os_prio=0", &format!("os_prio=0 cpu={cpu_ms}.00ms"))
        + &executor_thread("task-1", &[frames, &task].concat())
}
