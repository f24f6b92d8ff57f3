//! Thread dumps from jstack, `jcmd`, `kill -3` and Spring's actuator, reduced to what Quartz's threads were doing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use foldhash::HashSet;
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use super::pool::PoolKind;
use super::stack::{Code, FrameText, after_frame_word, job_class, lines, task, unindented};
use super::{heap, pairs, pattern};
use crate::lang::Text;
use crate::measures::{DAY_US, SECOND_US};
use crate::quartz::generated_at_ms;

/// The frames in which a thread waits for a connection of HikariCP, Druid, c3p0, Tomcat's pool or Agroal.
const POOL_WAITS: [(&str, &str); 6] = [
    ("ConcurrentBag", "borrow"),
    ("DruidDataSource", "pollLast"),
    ("DruidDataSource", "takeLast"),
    ("BasicResourcePool", "awaitAvailable"),
    ("ConnectionPool", "borrowConnection"),
    ("ConnectionPool", "waitAvailableHandler"),
];
/// DBCP waits in Commons Pool, as Redis's clients do, and Agroal before 2 in a method that also opens connections. So a
/// thread waits for a connection if it is parked below one of these, and in no driver.
const POOL_ENTRANCES: [(&str, &str); 4] = [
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
const COLLECTOR_THREADS: [&str; 4] = ["VM Thread", "GC Thread#", "GC task thread#", "ParGC Thread#"];
pub const HEADING: &str = "Full thread dump";
const STATE: &str = "java.lang.Thread.State: ";
/// jstack, `ThreadMXBean` and VisualVM write one of these after a thread's name.
const THREAD_MARKS: [&str; 5] = [" prio=", " tid=", " Id=", " id=", " Thread t@"];
const DEADLOCK_HEADING: &str = "Found one Java-level deadlock";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Wait {
    Worker,
    Connection,
    /// Quartz's row lock.
    Lock,
    /// The answer to any other statement.
    Database,
    /// The job has ended, and its worker tries to record that in the job store.
    Completion,
    /// Any other host.
    Socket,
    /// A Java lock that another thread holds.
    Monitor,
    Deadlock,
    Sleep,
    /// A result or a signal from another thread.
    Thread,
}

impl Wait {
    /// Whether the wait comes from the job store or the pool, and not from the job.
    pub fn is_victims(self) -> bool {
        matches!(self, Self::Connection | Self::Lock | Self::Completion)
    }

    /// As `tasks.csv` has it.
    pub fn id(self) -> &'static str {
        self.words().0
    }

    /// What can follow "waits for".
    pub fn text(self) -> Text {
        self.words().1
    }

    fn words(self) -> (&'static str, Text) {
        match self {
            Self::Worker => ("worker", Text("a free worker", "空闲的工作线程")),
            Self::Connection => ("pool", Text("a connection from the pool", "连接池的连接")),
            Self::Lock => ("quartz-lock", Text("Quartz's row lock", "调度器的行锁")),
            Self::Database => ("database", Text("the database", "数据库")),
            Self::Completion => ("completion", Text("the job store to record its end", "任务存储记录其结束")),
            Self::Socket => ("socket", Text("another host, on a socket", "其他主机的网络响应（socket）")),
            Self::Monitor => ("monitor", Text("a Java lock", "进程内的锁")),
            Self::Deadlock => ("deadlock", Text("a lock in a Java deadlock", "已陷入死锁的进程内的锁")),
            Self::Sleep => ("sleep", Text("the end of a sleep", "休眠结束")),
            Self::Thread => ("thread", Text("another thread", "其他线程")),
        }
    }
}

/// What a dump shows of the JVM's memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    /// Only `kill -3` tells it.
    pub heap_used_percent: Option<u64>,
    /// The processor time of the busiest of the collector's threads, and that thread's age. Java tells them since version 11.
    pub collector_ms: Option<(u64, u64)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunningJob {
    pub class: Option<String>,
    #[serde(default)]
    pub task: Option<String>,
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
    /// As `RunningJob::stack_hash`, for the scheduler's thread.
    #[serde(default)]
    pub scheduler_stack_hash: u64,
    /// The scheduler's other threads are there, and it is not shutting down.
    #[serde(default)]
    pub has_lost_scheduler_thread: bool,
    /// Someone has picked its threads, so there may be more workers.
    #[serde(default)]
    pub is_excerpt: bool,
    #[serde(default)]
    pub memory: Memory,
    /// The only kind of pool that the process shows.
    #[serde(default)]
    pub pool: Option<PoolKind>,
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

    /// A dump has its time in the system's zone, and the log in that of `user.timezone`. A generated id and the age of the
    /// scheduler's thread give the true time, so they show a dump to be off by whole quarters of an hour.
    pub fn in_true_zone(self) -> Self {
        const STEP_US: i64 = 900 * SECOND_US;
        /// The scheduler's thread starts just after the id is made.
        const TOLERANCE_US: i64 = 60 * SECOND_US;
        let corrected = || {
            let error_us = generated_at_ms(self.node.as_ref()?)? * 1000 + self.age_us? - self.at_us?;
            let offset_us = (error_us + STEP_US / 2).div_euclid(STEP_US) * STEP_US;
            ((error_us - offset_us).abs() <= TOLERANCE_US && offset_us.abs() <= DAY_US)
                .then_some(self.at_us? + offset_us)
        };
        Self { at_us: corrected().or(self.at_us), ..self }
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

/// The first lines of `Thread.dump_to_file`: the process id and the time.
static FILE_HEADING: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m-u)^\d+\n(\d{4}-\d\d-\d\dT[\d:.]+Z)$"));
static NUMBERED_THREAD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^#[0-9]+ ".*"(?: virtual)?(?: [A-Z_]+ [0-9T:.Z-]+)?\r?$"#));
static THREAD_TIMES: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?-u)cpu=(\d{1,12})[.,]\d+ms elapsed=(\d{1,10})[.,](\d\d)s"));

#[derive(Default)]
struct Thread<'a> {
    name: &'a str,
    /// What jstack writes after the name.
    details: &'a str,
    /// The innermost frame comes first.
    stack: Vec<FrameText<'a>>,
    /// It waits to enter a `synchronized` block.
    is_blocked: bool,
    /// It waits for a lock whose holder, in the end, waits for itself.
    is_deadlocked: bool,
}

impl Thread<'_> {
    fn is_in(&self, class: &str, method: &str) -> bool {
        self.stack.iter().any(|frame| frame.is(class, method))
    }

    fn wait(&self) -> Option<Wait> {
        let is_in_any = |frames: &[(&str, &str)]| frames.iter().any(|(class, method)| self.is_in(class, method));
        Some(match () {
            () if self.is_deadlocked => Wait::Deadlock,
            () if self.is_in("SimpleThreadPool", "blockForAvailableThreads") => Wait::Worker,
            () if is_in_any(&POOL_WAITS) => Wait::Connection,
            () if is_in_any(&POOL_ENTRANCES)
                && self.wait_in_jvm() == Some(Wait::Thread)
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

    fn stack_hash(&self) -> u64 {
        let mut hash = Xxh3Default::new();
        hash.update(self.name.as_bytes());
        for frame in &self.stack {
            let place = frame.place().map_or([""; 3], |(file, number)| [file, ":", number]);
            let parts = [frame.class, ".", frame.method, "("].into_iter().chain(place).chain([")"]);
            parts.for_each(|part| hash.update(part.as_bytes()));
        }
        hash.digest()
    }

    fn running_job(&self) -> Option<RunningJob> {
        let shell = self.stack.iter().position(|frame| frame.is("JobRunShell", "run"))?;
        let stack = &self.stack[..shell];
        let wait = self.wait();
        Some(RunningJob {
            class: job_class(stack),
            task: task(stack),
            code: Code::of(stack),
            wait: wait.filter(|wait| wait.is_victims()).or(self.completion()).or(wait),
            stack_hash: self.stack_hash(),
        })
    }

    fn is_worker(&self) -> bool {
        self.is_in("SimpleThreadPool$WorkerThread", "run")
    }

    fn collector_ms(&self) -> Option<(u64, u64)> {
        let times = COLLECTOR_THREADS.iter().any(|name| self.name.starts_with(name)).then_some(self.details);
        let times = THREAD_TIMES.captures(times?)?;
        Some((times[1].parse().ok()?, format!("{}{}0", &times[2], &times[3]).parse().ok()?))
    }
}

fn is_caller(frame: &FrameText) -> bool {
    !frame.is_drivers() && !["java.", "jdk.", "sun."].iter().any(|package| frame.class.starts_with(package))
}

/// The name and the details in a thread's first line. `Thread.dump_to_file` puts the thread's number before its name.
fn thread_heading(line: &str) -> Option<(&str, &str)> {
    let line = unindented(line);
    let after_number = line.strip_prefix('#').map(|rest| rest.trim_start_matches(|digit: char| digit.is_ascii_digit()));
    after_number.map_or(Some(line), |rest| rest.strip_prefix(' '))?.strip_prefix('"')?.rsplit_once('"')
}

fn heading_start(text: &str) -> Option<usize> {
    memchr::memmem::find_iter(text.as_bytes(), HEADING).find(|&start| start == 0 || text[..start].ends_with('\n'))
}

/// Where a dump starts in a text, or some threads that were copied from one.
pub fn start_in(text: &str) -> Option<usize> {
    if let Some(start) = heading_start(text) {
        return Some(start);
    }
    let mut searched = 0;
    loop {
        let quote = searched + memchr::memchr(b'"', text.get(searched..)?.as_bytes())?;
        let start = text[..quote].rfind('\n').map_or(0, |feed| feed + 1);
        let mut from_there = lines(&text[start..]);
        let line = from_there.next()?;
        searched = start + line.len();
        let Some((_, details)) = thread_heading(line) else { continue };
        let next_line = from_there.find(|line| !line.trim().is_empty())?;
        let is_marked = line.starts_with('#') || THREAD_MARKS.iter().any(|mark| details.contains(mark));
        if unindented(next_line).starts_with(STATE) || (is_marked && dumped_frame(next_line).is_some()) {
            return Some(start);
        }
    }
}

/// Java 21's `Thread.dump_to_file` writes no `at`.
fn dumped_frame(line: &str) -> Option<FrameText<'_>> {
    FrameText::parse(after_frame_word(line).unwrap_or(unindented(line)))
}

/// Each thread starts with its name in quotes, which its frames follow.
fn listed_threads(text: &str) -> Vec<Thread<'_>> {
    // After the threads, jstack names those that are deadlocked and repeats their stacks.
    let (listed, deadlocks) =
        text.split_at(memchr::memmem::find(text.as_bytes(), DEADLOCK_HEADING.as_bytes()).unwrap_or(text.len()));
    let deadlocked: BTreeSet<&str> =
        deadlocks.lines().filter_map(|line| line.strip_prefix('"')?.strip_suffix("\":")).collect();
    let mut threads = Vec::<Thread>::new();
    for line in lines(listed) {
        if let Some((name, details)) = thread_heading(line) {
            let is_blocked = details.contains(" BLOCKED");
            threads.push(Thread {
                name,
                details,
                is_blocked,
                is_deadlocked: deadlocked.contains(name),
                stack: Vec::new(),
            });
        } else if let Some(thread) = threads.last_mut() {
            match unindented(line).strip_prefix(STATE) {
                Some(state) => thread.is_blocked = state.starts_with("BLOCKED"),
                None => thread.stack.extend(dumped_frame(line)),
            }
        }
    }
    threads
}

pub fn of_text(text: &str) -> Vec<Dump> {
    let threads = listed_threads(text);
    of_threads(&threads, Extent::of(&threads, heading_start(text).is_some()), heap::used_percent(text))
}

/// How much of a dump a text has.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    /// The scheduler's thread is in it, if that thread lives.
    Whole,
    Cut,
    /// Someone has picked its threads.
    Excerpt,
}

impl Extent {
    /// Java 8 lists the newest thread first, and so `main` after the scheduler's. Later versions list the oldest first, and
    /// so the misfire handler and the thread that replaces `main` after it. Both list the JVM's own threads last.
    fn of(threads: &[Thread], has_heading: bool) -> Self {
        let mut after_workers = threads.iter().rev().take_while(|thread| !thread.is_worker());
        let is_whole = after_workers
            .any(|thread| ["main", "DestroyJavaVM", COLLECTOR_THREADS[0]].contains(&thread.name))
            || threads.iter().any(|thread| thread.name.ends_with("_MisfireHandler"));
        match () {
            () if !has_heading => Self::Excerpt,
            () if is_whole => Self::Whole,
            () => Self::Cut,
        }
    }
}

/// Whether a text starts like the actuator's JSON, or like that of `jcmd Thread.dump_to_file`.
pub fn is_json(sample: &[u8]) -> bool {
    let fields = sample.trim_ascii_start().strip_prefix(b"{").unwrap_or_default().trim_ascii_start();
    fields.starts_with(b"\"threads\"") || fields.starts_with(b"\"threadDump\"")
}

/// Whether a text is a dump that is read as one document, and not as the records of a log.
pub fn is_document(sample: &[u8]) -> bool {
    /// The heading of `Thread.dump_to_file` has three lines, and an empty one.
    const SEARCHED_LINES: usize = 6;
    let mut opening = sample.split(|&byte| byte == b'\n').take(SEARCHED_LINES).flat_map(str::from_utf8);
    is_json(sample) || opening.any(|line| line.starts_with('#') && NUMBERED_THREAD.is_match(line))
}

pub fn of_document(document: &[u8]) -> Result<Vec<Dump>, serde_json::Error> {
    if is_json(document) {
        return of_json(document);
    }
    // Several dumps may have been put into one file.
    let text = String::from_utf8_lossy(document).replace('\r', "");
    let starts: Vec<usize> = FILE_HEADING.find_iter(&text).map(|heading| heading.start()).collect();
    let bounds = std::iter::once(0).chain(starts).chain([text.len()]).collect::<Vec<_>>();
    let of_one = |dump: &str| {
        let threads = listed_threads(dump);
        let heading = FILE_HEADING.captures(dump);
        let extent = Extent::of(&threads, heading.is_some());
        let of_first_thread = || threads.first()?.details.rsplit(' ').next();
        let at_us = heading.as_ref().map(|heading| &heading[1]).or_else(of_first_thread).and_then(epoch_us);
        of_threads(&threads, extent, None).into_iter().map(move |dump| dump.taken_at(at_us))
    };
    Ok(bounds.windows(2).flat_map(|bounds| of_one(&text[bounds[0]..bounds[1]])).collect())
}

fn epoch_us(time: &str) -> Option<i64> {
    time.parse::<jiff::Timestamp>().ok().map(|time| time.as_microsecond())
}

fn of_json(text: &[u8]) -> Result<Vec<Dump>, serde_json::Error> {
    let document: Value = serde_json::from_slice(text)?;
    let containers = items(&document["threadDump"]["threadContainers"]).iter().chain([&document]);
    let listed: Vec<&Value> = containers.flat_map(|container| items(&container["threads"])).collect();
    let lock_owners: BTreeMap<i64, i64> = listed
        .iter()
        .filter_map(|thread| thread["threadId"].as_i64().zip(thread["lockOwnerId"].as_i64().filter(|&id| id >= 0)))
        .collect();
    let stacks: Vec<String> = listed.iter().map(|thread| json_stack(thread)).collect();
    let threads: Vec<Thread> =
        listed.iter().zip(&stacks).map(|(thread, stack)| json_thread(thread, stack, &lock_owners)).collect();
    let at_us = document["threadDump"]["time"].as_str().and_then(epoch_us);
    Ok(of_threads(&threads, Extent::Whole, None).into_iter().map(|dump| dump.taken_at(at_us)).collect())
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A chain of holders that is longer than this is taken to be a cycle.
const MAX_LOCK_CHAIN: usize = 100;

/// A frame on each line.
fn json_stack(thread: &Value) -> String {
    let line = |frame: &Value| match frame.as_str() {
        Some(text) => Some(format!("{text}\n")),
        None => {
            let [class, method, file] = ["className", "methodName", "fileName"].map(|key| frame[key].as_str());
            Some(format!("{}.{}({}:{})\n", class?, method?, file.unwrap_or_default(), frame["lineNumber"]))
        }
    };
    items(&thread["stackTrace"]).iter().chain(items(&thread["stack"])).filter_map(line).collect()
}

fn json_thread<'a>(thread: &'a Value, stack: &'a str, lock_owners: &BTreeMap<i64, i64>) -> Thread<'a> {
    let mut holders = std::iter::successors(thread["threadId"].as_i64(), |id| lock_owners.get(id).copied());
    Thread {
        name: thread["threadName"].as_str().or(thread["name"].as_str()).unwrap_or_default(),
        details: "",
        is_blocked: thread["threadState"] == "BLOCKED" || thread["state"] == "BLOCKED",
        is_deadlocked: holders.nth(MAX_LOCK_CHAIN).is_some(),
        stack: lines(stack).filter_map(FrameText::parse).collect(),
    }
}

fn scheduler_of_worker<'a>(thread: &Thread<'a>) -> Option<&'a str> {
    Some(thread.name.rsplit_once("_Worker-")?.0)
}

/// The schedulers that have idle workers and no thread to give them jobs. A shutdown ends that thread first.
fn without_scheduler_thread<'a>(threads: &[Thread<'a>], running: &[&Thread]) -> BTreeSet<&'a str> {
    let workers = threads.iter().filter(|thread| thread.is_worker() && !thread.is_in("JobRunShell", "run"));
    let mut names: BTreeSet<&str> = workers.filter_map(scheduler_of_worker).collect();
    // A scheduler's thread and its workers can be given any names, so those may be of one that is running.
    let known = names.len();
    running.iter().for_each(|thread| _ = names.remove(thread.name.trim_end_matches("_QuartzSchedulerThread")));
    let is_stopping = threads.iter().any(|thread| thread.is_in("QuartzScheduler", "shutdown"));
    if is_stopping || known - names.len() < running.len() { BTreeSet::new() } else { names }
}

fn pool_of(threads: &[Thread]) -> Option<PoolKind> {
    let frames = threads.iter().flat_map(|thread| &thread.stack).filter(|frame| is_caller(frame));
    let of_names = threads.iter().filter(|thread| thread.name.ends_with(" housekeeper")).map(|_| PoolKind::Hikari);
    // The threads of a server stand in the same few classes.
    let classes: HashSet<&str> = frames.map(|frame| frame.class).collect();
    let kinds: BTreeSet<_> = classes.into_iter().filter_map(PoolKind::of_classes).chain(of_names).collect();
    kinds.first().copied().filter(|_| kinds.len() == 1)
}

fn of_threads(threads: &[Thread], extent: Extent, heap_used_percent: Option<u64>) -> Vec<Dump> {
    let memory = Memory { heap_used_percent, collector_ms: threads.iter().filter_map(Thread::collector_ms).max() };
    let mut process = Dump { memory, is_excerpt: extent == Extent::Excerpt, pool: pool_of(threads), ..Dump::default() };
    for thread in threads {
        match thread.wait() {
            Some(Wait::Connection) => process.waiting_for_connection += 1,
            Some(Wait::Lock) => process.waiting_for_lock += 1,
            Some(Wait::Database) => *process.in_database.entry(Code::of(&thread.stack)).or_default() += 1,
            _ => {}
        }
    }
    let running: Vec<&Thread> = threads.iter().filter(|thread| thread.is_in("QuartzSchedulerThread", "run")).collect();
    let named =
        running.iter().filter_map(|&thread| Some((thread.name.strip_suffix("_QuartzSchedulerThread")?, Some(thread))));
    let mut lost = without_scheduler_thread(threads, &running);
    lost.retain(|_| extent == Extent::Whole);
    let mut schedulers: Vec<(&str, Option<&Thread>)> = named.chain(lost.iter().map(|&name| (name, None))).collect();
    if schedulers.is_empty() {
        // Workers show what the jobs do, also where the scheduler's own thread was left out or has another name.
        let is_telling = |thread: &&Thread| extent == Extent::Excerpt || thread.is_in("JobRunShell", "run");
        let names: BTreeSet<&str> = threads.iter().filter(is_telling).filter_map(scheduler_of_worker).collect();
        let renamed = running.first().copied().filter(|_| running.len() == 1 && names.len() == 1);
        schedulers.extend(names.into_iter().map(|name| (name, renamed)));
    }
    let dump = |&(name, scheduler): &(&str, Option<&Thread>)| {
        let details = scheduler.map_or("", |thread| thread.details);
        let worker_prefix = format!("{name}_Worker");
        let helper_prefix = format!("QuartzScheduler_{name}-");
        // Workers can be given any name, which matters only where the process has several schedulers.
        let is_own = |thread: &&Thread| schedulers.len() == 1 || thread.name.starts_with(&worker_prefix);
        let of_scheduler = threads.iter().filter(is_own);
        let node = |thread: &Thread| {
            Some(thread.name.strip_prefix(&helper_prefix)?.strip_suffix("_MisfireHandler")?.to_owned())
        };
        Dump {
            thread_key: THREAD_IDS.find(details).map(|ids| xxh3_64(ids.as_str().as_bytes())),
            age_us: THREAD_AGE.captures(details).and_then(|age| Some(age[1].parse::<i64>().ok()? * SECOND_US)),
            scheduler: name.to_owned(),
            node: threads.iter().find_map(node),
            workers: of_scheduler.clone().filter(|thread| thread.is_worker()).count() as u64,
            jobs: of_scheduler.filter_map(Thread::running_job).collect(),
            // Between two polls the scheduler's thread waits for a signal, which is no fault.
            scheduler_wait: scheduler.and_then(Thread::wait).filter(|&wait| wait != Wait::Thread),
            scheduler_stack_hash: scheduler.map_or(0, Thread::stack_hash),
            has_lost_scheduler_thread: lost.contains(name),
            ..process.clone()
        }
    };
    schedulers.iter().map(dump).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::sources::application::stack::Frame;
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
        for document in [json!({"threads": actuator}), json!({"threadDump": {"threadContainers": [{"threads": jcmd}]}})]
        {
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
}
