//! The schedulers that a dump's threads show, each with its workers and jobs.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use foldhash::HashSet;
use regex::Regex;
use xxhash_rust::xxh3::xxh3_64;

use super::handoff::running_jobs;
use super::model::{Dump, Memory, Wait};
use super::thread::{COLLECTOR_THREADS, Thread, is_caller};
use crate::measures::SECOND_US;
use crate::sources::application::pattern;
use crate::sources::application::pool::PoolKind;
use crate::sources::application::stack::Code;

/// Each scheduler costs a pass over all threads, and one more than a node keeps is enough to mark it as partly read.
const MAX_SCHEDULERS: usize = crate::limits::MAX_DUMPS + 1;

static THREAD_IDS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)tid=0x[0-9a-f]+ nid=\w+"));
static THREAD_AGE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)elapsed=(\d{1,10})"));

/// How much of a dump a text has.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    /// The scheduler's thread is in it, if that thread lives.
    Whole,
    Cut,
    /// Someone has picked its threads.
    Excerpt,
}

impl Extent {
    /// Java 8 lists the newest thread first, and so `main` after the scheduler's. Later versions list the oldest first, and
    /// so the misfire handler and the thread that replaces `main` after it. Both list the JVM's own threads last.
    pub fn of(threads: &[Thread], has_heading: bool) -> Self {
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

pub fn of_threads(threads: &[Thread], extent: Extent, heap_used_percent: Option<u64>) -> Vec<Dump> {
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
    let jobs = running_jobs(threads);
    let dump = |&(name, scheduler): &(&str, Option<&Thread>)| {
        let details = scheduler.map_or("", |thread| thread.details);
        let worker_prefix = format!("{name}_Worker");
        let helper_prefix = format!("QuartzScheduler_{name}-");
        // Workers can be given any name, which matters only where the process has several schedulers.
        let is_own = |thread: &&Thread| schedulers.len() == 1 || thread.name.starts_with(&worker_prefix);
        let own_jobs = jobs.iter().filter(|&(&index, _)| is_own(&&threads[index]));
        let node = |thread: &Thread| {
            Some(thread.name.strip_prefix(&helper_prefix)?.strip_suffix("_MisfireHandler")?.to_owned())
        };
        Dump {
            thread_key: THREAD_IDS.find(details).map(|ids| xxh3_64(ids.as_str().as_bytes())),
            age_us: THREAD_AGE.captures(details).and_then(|age| Some(age[1].parse::<i64>().ok()? * SECOND_US)),
            scheduler: name.to_owned(),
            node: threads.iter().find_map(node),
            workers: threads.iter().filter(is_own).filter(|thread| thread.is_worker()).count() as u64,
            jobs: own_jobs.map(|(_, job)| job.clone()).collect(),
            // Between two polls the scheduler's thread waits for a signal, which is no fault.
            scheduler_wait: scheduler.and_then(Thread::wait).filter(|&wait| wait != Wait::Thread),
            scheduler_stack_hash: scheduler.map_or(0, Thread::stack_hash),
            has_lost_scheduler_thread: lost.contains(name),
            ..process.clone()
        }
    };
    schedulers.iter().take(MAX_SCHEDULERS).map(dump).collect()
}
