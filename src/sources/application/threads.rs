//! Thread dumps from jstack, `jcmd`, `kill -3` and Spring's actuator, reduced to what Quartz's threads were doing.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use super::stack::{Code, Frame, job_class};
use super::{pairs, pattern};
use crate::measures::SECOND_US;

/// The frames in which a thread waits for a connection of HikariCP, Druid, c3p0 or Tomcat's pool.
const POOL_WAITS: [(&str, &str); 5] = [
    ("ConcurrentBag", "borrow"),
    ("DruidDataSource", "pollLast"),
    ("DruidDataSource", "takeLast"),
    ("BasicResourcePool", "awaitAvailable"),
    ("ConnectionPool", "borrowConnection"),
];
const DRIVERS: [&str; 3] = ["org.postgresql.", "com.mysql.", "org.mariadb."];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Wait {
    Worker,
    Connection,
    /// Quartz's row lock.
    Lock,
    /// The answer to any other statement.
    Database,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunningJob {
    pub class: Option<String>,
    pub code: Code,
    pub wait: Option<Wait>,
    /// Of the thread's name and its whole stack. It is the same in two dumps if the thread has not moved.
    pub stack_hash: u64,
}

/// One scheduler in one dump. The history stores it, so this is a stored format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Dump {
    pub at_us: Option<i64>,
    /// An earlier run has read it, or it lies before `--since`.
    pub is_known: bool,
    /// A hash of the ids that the JVM and the system gave the scheduler's thread. It differs between two processes.
    pub thread_key: Option<u64>,
    /// For how long the scheduler's thread had lived, which Java tells since version 11.
    pub age_us: Option<i64>,
    pub scheduler: String,
    pub node: Option<String>,
    pub workers: u64,
    pub jobs: Vec<RunningJob>,
    pub scheduler_wait: Option<Wait>,
    /// These three count all threads of the process, as the application usually shares Quartz's pool.
    pub waiting_for_connection: u64,
    pub waiting_for_lock: u64,
    #[serde(with = "pairs")]
    pub in_database: BTreeMap<Code, u64>,
}

impl Dump {
    pub fn taken_at(self, at_us: Option<i64>) -> Self {
        Self { at_us, ..self }
    }

    /// Whether nothing shows the two to be of different processes or schedulers.
    pub fn may_be_of_same_scheduler(&self, other: &Self) -> bool {
        self.scheduler == other.scheduler
            && self.node.as_ref().zip(other.node.as_ref()).is_none_or(|(one, other)| one == other)
            && self.thread_key.zip(other.thread_key).is_none_or(|(one, other)| one == other)
    }
}

static THREAD_IDS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)tid=0x[0-9a-f]+ nid=\w+"));
static THREAD_AGE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)elapsed=(\d{1,10})"));

struct Thread {
    name: String,
    /// What jstack writes after the name.
    details: String,
    /// Innermost first.
    stack: Vec<Frame>,
}

impl Thread {
    fn is_in(&self, class: &str, method: &str) -> bool {
        self.stack.iter().any(|frame| frame.is(class, method))
    }

    fn wait(&self) -> Option<Wait> {
        let is_driver = |frame: &Frame| DRIVERS.iter().any(|driver| frame.class.starts_with(driver));
        match () {
            () if self.is_in("SimpleThreadPool", "blockForAvailableThreads") => Some(Wait::Worker),
            () if POOL_WAITS.iter().any(|(class, method)| self.is_in(class, method)) => Some(Wait::Connection),
            () if self.is_in("DBSemaphore", "obtainLock") => Some(Wait::Lock),
            // A driver's own cleanup thread has its frames too, but was not called from anywhere else.
            () => self.stack.iter().skip_while(|frame| !is_driver(frame)).any(is_caller).then_some(Wait::Database),
        }
    }

    fn running_job(&self) -> Option<RunningJob> {
        let shell = self.stack.iter().position(|frame| frame.is("JobRunShell", "run"))?;
        let mut hash = Xxh3Default::new();
        hash.update(self.name.as_bytes());
        self.stack.iter().for_each(|frame| hash.update(frame.text().as_bytes()));
        let stack = &self.stack[..shell];
        Some(RunningJob {
            class: job_class(stack),
            code: Code::of(stack),
            wait: self.wait(),
            stack_hash: hash.digest(),
        })
    }
}

fn is_caller(frame: &Frame) -> bool {
    !DRIVERS.iter().chain(&["java.", "jdk.", "sun."]).any(|package| frame.class.starts_with(package))
}

/// Each thread starts with its name in quotes, which its frames follow.
pub fn of_text(text: &str) -> Vec<Dump> {
    let mut threads = Vec::<Thread>::new();
    // After the threads, jstack repeats the stacks of those that are deadlocked.
    for line in text.lines().take_while(|line| !line.starts_with("Found one Java-level deadlock")) {
        if let Some((name, details)) = line.strip_prefix('"').and_then(|rest| rest.rsplit_once('"')) {
            threads.push(Thread { name: name.to_owned(), details: details.to_owned(), stack: Vec::new() });
        } else if let Some(thread) = threads.last_mut() {
            thread.stack.extend(Frame::of_line(line));
        }
    }
    of_threads(&threads)
}

/// Whether a text starts like the actuator's JSON, or like that of `jcmd Thread.dump_to_file`.
pub fn is_json(sample: &[u8]) -> bool {
    let fields = sample.trim_ascii_start().strip_prefix(b"{").unwrap_or_default().trim_ascii_start();
    fields.starts_with(b"\"threads\"") || fields.starts_with(b"\"threadDump\"")
}

pub fn of_json(text: &[u8]) -> Result<Vec<Dump>, serde_json::Error> {
    let document: Value = serde_json::from_slice(text)?;
    let containers = items(&document["threadDump"]["threadContainers"]).iter().chain([&document]);
    let threads: Vec<Thread> = containers.flat_map(|own| items(&own["threads"])).map(json_thread).collect();
    let time = document["threadDump"]["time"].as_str().and_then(|time| time.parse::<jiff::Timestamp>().ok());
    let at_us = time.map(|time| time.as_microsecond());
    Ok(of_threads(&threads).into_iter().map(|dump| dump.taken_at(at_us)).collect())
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn json_thread(thread: &Value) -> Thread {
    let frame = |frame: &Value| match frame.as_str() {
        Some(text) => Frame::parse(text),
        None => {
            let [class, method, file] = ["className", "methodName", "fileName"].map(|key| frame[key].as_str());
            Frame::parse(&format!("{}.{}({}:{})", class?, method?, file.unwrap_or_default(), frame["lineNumber"]))
        }
    };
    Thread {
        name: thread["threadName"].as_str().or(thread["name"].as_str()).unwrap_or_default().to_owned(),
        details: String::new(),
        stack: items(&thread["stackTrace"]).iter().chain(items(&thread["stack"])).filter_map(frame).collect(),
    }
}

fn of_threads(threads: &[Thread]) -> Vec<Dump> {
    let mut process = Dump::default();
    for thread in threads {
        match thread.wait() {
            Some(Wait::Connection) => process.waiting_for_connection += 1,
            Some(Wait::Lock) => process.waiting_for_lock += 1,
            Some(Wait::Database) => *process.in_database.entry(Code::of(&thread.stack)).or_default() += 1,
            _ => {}
        }
    }
    let running = threads.iter().filter(|thread| thread.is_in("QuartzSchedulerThread", "run"));
    let schedulers: Vec<(&str, &Thread)> =
        running.filter_map(|thread| Some((thread.name.strip_suffix("_QuartzSchedulerThread")?, thread))).collect();
    let dump = |&(name, scheduler): &(&str, &Thread)| {
        let worker_prefix = format!("{name}_Worker");
        let helper_prefix = format!("QuartzScheduler_{name}-");
        // Workers can be given any name, which matters only where the process has several schedulers.
        let is_own = |thread: &&Thread| schedulers.len() == 1 || thread.name.starts_with(&worker_prefix);
        let own = threads.iter().filter(is_own);
        let node = |thread: &Thread| {
            Some(thread.name.strip_prefix(&helper_prefix)?.strip_suffix("_MisfireHandler")?.to_owned())
        };
        Dump {
            thread_key: THREAD_IDS.find(&scheduler.details).map(|ids| xxh3_64(ids.as_str().as_bytes())),
            age_us: THREAD_AGE
                .captures(&scheduler.details)
                .and_then(|age| Some(age[1].parse::<i64>().ok()? * SECOND_US)),
            scheduler: name.to_owned(),
            node: threads.iter().find_map(node),
            workers: own.clone().filter(|thread| thread.is_in("SimpleThreadPool$WorkerThread", "run")).count() as u64,
            jobs: own.filter_map(Thread::running_job).collect(),
            scheduler_wait: scheduler.wait(),
            ..process.clone()
        }
    };
    schedulers.iter().map(dump).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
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
    fn each_wait_is_told_by_its_frame() {
        let statement = "org.postgresql.core.PGStream.receiveChar(PGStream.java:467)";
        for (frames, wait) in [
            (&[FOR_CONNECTION][..], Some(Wait::Connection)),
            (&["com.alibaba.druid.pool.DruidDataSource.takeLast(DruidDataSource.java:2)"], Some(Wait::Connection)),
            (&["com.mchange.v2.resourcepool.BasicResourcePool.awaitAvailable(A.java:1)"], Some(Wait::Connection)),
            (&[IN_SOCKET, statement, FOR_LOCK], Some(Wait::Lock)),
            (&[IN_SOCKET, statement], Some(Wait::Database)),
            (&[IN_SOCKET], None),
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
            let frame = Frame::parse(text).unwrap();
            let (file, line) = frame.place.as_deref().unwrap().split_once(':').unwrap();
            json!({"className": frame.class, "methodName": frame.method, "fileName": file, "lineNumber": line.parse::<u32>().unwrap()})
        };
        let actuator = stacks.map(|(name, stack)| json!({"threadName": name, "stackTrace": stack.map(fields)}));
        let jcmd = stacks.map(|(name, stack)| json!({"name": name, "stack": stack}));
        for document in [json!({"threads": actuator}), json!({"threadDump": {"threadContainers": [{"threads": jcmd}]}})]
        {
            let text = document.to_string();
            assert!(is_json(text.as_bytes()));
            let [found] = of_json(text.as_bytes()).unwrap().try_into().unwrap();
            assert_eq!((found.scheduler_wait, found.jobs[0].code.0[0].text()), (Some(Wait::Worker), JOB.to_owned()));
        }
    }
}
