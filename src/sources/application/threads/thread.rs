//! One thread of a dump, and what its frames show it to wait for.

use std::sync::LazyLock;

use regex::Regex;
use xxhash_rust::xxh3::Xxh3Default;

use super::model::{RunningJob, Wait};
use crate::sources::application::pattern;
use crate::sources::application::stack::{Code, FrameText, job_class, task};

/// The frames in which a thread waits for a connection of HikariCP, Druid, c3p0, Tomcat's pool or Agroal.
const POOL_WAITS: [(&str, &str); 6] = [
    ("ConcurrentBag", "borrow"),
    ("DruidDataSource", "pollLast"),
    ("DruidDataSource", "takeLast"),
    ("BasicResourcePool", "awaitAvailable"),
    ("ConnectionPool", "borrowConnection"),
    ("ConnectionPool", "waitAvailableHandler"),
];
/// DBCP waits in Commons Pool, as Redis's clients do, and Agroal before 2 in a method that also opens connections. Some
/// versions of Druid queue for the lock of an empty pool, and never time out. So a thread waits for a connection if it is
/// parked or blocked below one of these, and in no driver.
const POOL_ENTRANCES: [(&str, &str); 5] = [
    ("DruidDataSource", "getConnectionInternal"),
    ("PoolingDataSource", "getConnection"),
    ("ManagedDataSource", "getConnection"),
    ("InstanceKeyDataSource", "getConnection"),
    ("ConnectionPool", "handlerFromSharedCache"),
];
/// The frames in which a thread waits for another host, in any Java since 8.
const NETWORK_WAITS: [(&str, &str); 13] = [
    ("SocketInputStream", "read"),
    ("Socket$SocketInputStream", "read"),
    ("SocketOutputStream", "write"),
    ("Socket$SocketOutputStream", "write"),
    ("NioSocketImpl", "read"),
    ("Socket", "connect"),
    ("SocketInputStream", "socketRead0"),
    ("SocketChannelImpl", "read"),
    ("SocketChannelImpl", "blockingRead"),
    ("SocketChannelImpl", "connect"),
    ("InetAddress", "getAllByName"),
    ("HttpClientImpl", "send"),
    ("HttpClientFacade", "send"),
];
/// The threads that run while the application's stand still, by the start of their names.
pub const COLLECTOR_THREADS: [&str; 4] = ["VM Thread", "GC Thread#", "GC task thread#", "ParGC Thread#"];
static THREAD_TIMES: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?-u)cpu=(\d{1,12})[.,]\d+ms elapsed=(\d{1,10})[.,](\d\d)s"));

#[derive(Default)]
pub struct Thread<'a> {
    pub name: &'a str,
    /// What jstack writes after the name.
    pub details: &'a str,
    /// The innermost frame comes first.
    pub stack: Vec<FrameText<'a>>,
    /// It waits to enter a `synchronized` block.
    pub is_blocked: bool,
    /// It waits for a lock whose holder, in the end, waits for itself.
    pub is_deadlocked: bool,
}

impl<'a> Thread<'a> {
    pub fn is_in(&self, class: &str, method: &str) -> bool {
        self.stack.iter().any(|frame| frame.is(class, method))
    }

    pub fn wait(&self) -> Option<Wait> {
        let is_in_any = |frames: &[(&str, &str)]| frames.iter().any(|(class, method)| self.is_in(class, method));
        Some(match () {
            () if self.is_deadlocked => Wait::Deadlock,
            () if self.is_in("SimpleThreadPool", "blockForAvailableThreads") => Wait::Worker,
            () if is_in_any(&POOL_WAITS) => Wait::Connection,
            () if is_in_any(&POOL_ENTRANCES)
                && matches!(self.wait_in_jvm(), Some(Wait::Thread | Wait::Monitor))
                && !self.stack.iter().any(FrameText::is_drivers) =>
            {
                Wait::Connection
            }
            () if self.is_in("DBSemaphore", "obtainLock") => Wait::Lock,
            // A driver's own cleanup thread has its frames too, but was not called from anywhere else.
            () if self.stack.iter().skip_while(|frame| !frame.is_drivers()).any(is_caller) => Wait::Database,
            () if is_in_any(&NETWORK_WAITS) => Wait::Socket,
            () => return self.completion().or(self.wait_in_jvm()),
        })
    }

    fn completion(&self) -> Option<Wait> {
        let is_completion =
            |frame: &FrameText| frame.class.starts_with("org.quartz.") && frame.method == "triggeredJobComplete";
        self.stack.iter().any(is_completion).then_some(Wait::Completion)
    }

    fn wait_in_jvm(&self) -> Option<Wait> {
        let innermost = self.stack.first()?;
        let takes_lock = |frame: &FrameText| {
            frame.class.starts_with("java.util.concurrent.locks.") && frame.method.starts_with("lock")
        };
        match (innermost.class, innermost.method) {
            _ if self.is_blocked || self.stack.iter().any(takes_lock) => Some(Wait::Monitor),
            ("java.lang.Thread", method) if method.starts_with("sleep") => Some(Wait::Sleep),
            (_, "park") | ("java.lang.Object", "wait" | "wait0") => Some(Wait::Thread),
            _ => None,
        }
    }

    pub fn stack_hash(&self) -> u64 {
        let mut hash = Xxh3Default::new();
        hash.update(self.name.as_bytes());
        hash.update(self.cpu_while_parked().unwrap_or_default().as_bytes());
        for frame in &self.stack {
            let place = frame.place().map_or([""; 3], |(file, number)| [file, ":", number]);
            let parts = [frame.class, ".", frame.method, "("].into_iter().chain(place).chain([")"]);
            parts.for_each(|part| hash.update(part.as_bytes()));
        }
        hash.digest()
    }

    /// A thread that is parked without a time limit uses no processor. So its processor time tells one such wait from the
    /// next at the same place.
    fn cpu_while_parked(&self) -> Option<&str> {
        self.stack.get(1).filter(|frame| frame.is("LockSupport", "park"))?;
        self.details.split(' ').find(|word| word.starts_with("cpu="))
    }

    /// The frames of the job that the thread runs.
    pub fn job_stack(&self) -> Option<&[FrameText<'a>]> {
        Some(&self.stack[..self.stack.iter().position(|frame| frame.is("JobRunShell", "run"))?])
    }

    pub fn running_job(&self) -> Option<RunningJob> {
        let stack = self.job_stack()?;
        let wait = self.wait();
        Some(RunningJob {
            class: job_class(stack),
            task: task(stack),
            code: Code::of(stack),
            wait: wait.filter(|wait| wait.is_victims()).or(self.completion()).or(wait),
            stack_hash: self.stack_hash(),
        })
    }

    pub fn is_worker(&self) -> bool {
        self.is_in("SimpleThreadPool$WorkerThread", "run")
    }

    pub fn collector_ms(&self) -> Option<(u64, u64)> {
        let times = COLLECTOR_THREADS.iter().any(|name| self.name.starts_with(name)).then_some(self.details);
        let times = THREAD_TIMES.captures(times?)?;
        Some((times[1].parse().ok()?, format!("{}{}0", &times[2], &times[3]).parse().ok()?))
    }
}

pub fn is_caller(frame: &FrameText) -> bool {
    !frame.is_drivers() && !["java.", "jdk.", "sun."].iter().any(|package| frame.class.starts_with(package))
}
