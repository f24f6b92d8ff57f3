//! What several rules say of the tasks in thread dumps: where they are, what they wait for, and what helps against that.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::application::CodePlace;
use crate::diagnosis::evidence::cluster::span_of;
use crate::diagnosis::prelude::*;
use crate::sources::application::stack::is_same_task;
use crate::sources::application::threads::{Dump, RunningJob, Wait};
use crate::sources::slow_log::digest::Class;
use crate::topology::Node;

/// Someone who collects evidence takes the snapshot and the dumps within about this time, in either order.
pub const SAME_VISIT_US: i64 = 60 * SECOND_US;

sentences! {
    enum TaskSeen {
        Waits { jobs: u64, wait: Text } =>
            "Workers that wait for {wait}: {jobs}.",
            "有 {jobs} 个工作线程在等待{wait}。";
        At { node: String, code: CodePlace, wait: Text } =>
            "On {node} the task was in {code}, and waited for {wait}.",
            "在 {node} 上，该任务停在 {code}，正在等待{wait}。";
        Computes { node: String, code: CodePlace } =>
            "On {node} the task was at work in {code}.",
            "在 {node} 上，该任务正在执行 {code}。";
        Statement { statement: Quoted, calls: u64, mean: Micros } =>
            "Its time probably goes to the only slow statement of that time, which the slow log has {calls:+}, at {mean} on average: {statement}.",
            "它的时间很可能花在了当时唯一的慢语句上，慢日志中有 {calls} 次，平均 {mean}：{statement}。";
    }
}

pub const SPEED_UP_STATEMENT: Text =
    Text("Make that statement faster, or run it less often.", "请优化这条语句，或减少它的执行次数。");
pub const ENLARGE_EXECUTOR: Text = Text(
    "The jobs hand their work to an executor of the application's, whose threads are all taken, so more Quartz workers do not help. If the tasks are meant to run this long, give that executor as many core threads as Quartz has workers. It grows beyond its core size only when its queue is full.",
    "任务把工作交给了应用自己的线程池，而该线程池的线程已全部占用，因此增加 Quartz 的工作线程没有用。如果这些任务本来就需要运行这么久，请把该线程池的核心线程数调到与 Quartz 的工作线程数相同。线程池只有在队列已满时才会超过核心线程数。",
);

/// The value that most of `items` have, and how many do.
pub fn commonest<T: Ord>(items: impl Iterator<Item = T>) -> Option<(T, u64)> {
    by_frequency(items).into_iter().next()
}

fn by_frequency<T: Ord>(items: impl Iterator<Item = T>) -> Vec<(T, u64)> {
    let mut counts = BTreeMap::<T, u64>::new();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(_, count)| Reverse(count));
    counts
}

/// The waits that call for advice, the commonest first. Workers queue for a Java lock, or for an executor, behind those that
/// have the real wait.
fn main_waits<'a>(jobs: impl Iterator<Item = &'a RunningJob>) -> Vec<(Option<Wait>, u64)> {
    let mut waits = by_frequency(jobs.map(|job| job.wait).filter(|wait| !wait.is_some_and(Wait::is_victims)));
    if let Some(deadlock) = waits.iter().find(|(wait, _)| *wait == Some(Wait::Deadlock)) {
        return vec![*deadlock];
    }
    let queued = waits.extract_if(.., |(wait, _)| *wait == Some(Wait::Executor)).last();
    waits.truncate(if matches!(waits.first(), Some((Some(Wait::Monitor), _))) { 2 } else { 1 });
    waits.extend(queued);
    waits
}

pub fn is_queued(job: &RunningJob) -> bool {
    job.wait == Some(Wait::Executor)
}

pub fn wait_facts<'a>(jobs: impl Iterator<Item = &'a RunningJob>, span: Span) -> Vec<Observation> {
    let fact = |(wait, jobs): (Option<Wait>, u64)| Some(TaskSeen::Waits { jobs, wait: wait?.text() });
    main_waits(jobs).into_iter().filter_map(fact).map(|fact| Observation::in_thread_dump(fact, span)).collect()
}

pub fn wait_remedies<'a>(jobs: impl Iterator<Item = &'a RunningJob>) -> Vec<Box<dyn Sentence>> {
    main_waits(jobs).into_iter().map(|(wait, _)| boxed(remedy(wait))).collect()
}

fn remedy(wait: Option<Wait>) -> Text {
    match wait {
        Some(Wait::Socket) => Text(
            "Give the call at that line a timeout, both for connecting and for reading.",
            "给这一行的调用加上连接超时和读取超时。",
        ),
        Some(Wait::Deadlock) => Text(
            "Make the code take its locks in the same order everywhere; the end of the dump lists them. Only a restart ends a Java deadlock.",
            "让代码在各处按相同的顺序加锁，涉及的锁见线程转储的末尾。Java 死锁只能通过重启解除。",
        ),
        Some(Wait::Monitor) => Text(
            "Look in the dump for the thread that holds that Java lock, and move the slow work out of the locked section.",
            "请在线程转储中找出持有该 Java 锁的线程，并把耗时的操作移出加锁的范围。",
        ),
        Some(Wait::Database) => Text(
            "Find out why the statement at that line takes so long: a snapshot from that time shows a lock's holder, and the slow log a slow statement.",
            "请查明这一行的语句为何迟迟不返回：同一时段的快照能看出持锁者，慢日志能看出慢语句。",
        ),
        Some(Wait::Sleep) => Text(
            "The code sleeps at that line, as a loop does that retries or polls. Give the loop a limit.",
            "代码在这一行休眠，通常是重试或轮询的循环。请给这个循环设定上限。",
        ),
        Some(Wait::Thread) => Text(
            "Look in the dump for the thread that the task waits for, and give the wait at that line a time limit.",
            "请在线程转储中找出该任务等待的线程，并给这一行的等待设定时限。",
        ),
        Some(Wait::Executor) => ENLARGE_EXECUTOR,
        Some(Wait::Worker | Wait::Connection | Wait::Lock | Wait::Completion) | None => Text(
            "The code at that line computes and waits for nothing. Look for a loop that does not end, or for more data than usual.",
            "这一行的代码在计算，并没有等待。请检查是否有死循环，或数据量是否远超平时。",
        ),
    }
}

/// One worker in one dump.
#[derive(Clone, Copy)]
pub struct Sighting<'a> {
    pub node: &'a Node,
    pub dump: &'a Dump,
    pub job: &'a RunningJob,
}

impl Sighting<'_> {
    pub fn fact(&self) -> Observation {
        let span = span_of(self.dump);
        let node = self.node.name_during(span).to_owned();
        let code = CodePlace::of(&self.job.code);
        let fact = match self.job.wait {
            Some(wait) => TaskSeen::At { node, code, wait: wait.text() },
            None => TaskSeen::Computes { node, code },
        };
        Observation::in_thread_dump(fact, span)
    }
}

/// The dumps of a scheduler that were taken during `span`, or else in the same visit.
pub fn dumps_around<'a>(evidence: &'a Evidence, scheduler: &str, span: Span) -> Vec<(&'a Node, &'a Dump)> {
    let all = evidence.application.nodes.iter().flat_map(|node| node.dumps().map(move |dump| (node, dump)));
    let near = |gap_us| -> Vec<_> {
        let is_near = |dump: &Dump| dump.at_us.is_none() || span_of(dump).is_near(span, gap_us);
        all.clone().filter(|(_, dump)| dump.scheduler == scheduler && is_near(dump)).collect()
    };
    // A dump has its time in whole seconds.
    Some(near(SECOND_US)).filter(|during| !during.is_empty()).unwrap_or_else(|| near(SAME_VISIT_US))
}

/// The workers of these dumps that were in a task.
pub fn sightings<'a>(dumps: &[(&'a Node, &'a Dump)]) -> Vec<Sighting<'a>> {
    let of_dump = |&(node, dump): &(&'a Node, &'a Dump)| dump.jobs.iter().map(move |job| Sighting { node, dump, job });
    dumps.iter().flat_map(of_dump).filter(|sighting| sighting.job.task.is_some() && !is_queued(sighting.job)).collect()
}

/// The sightings of the task that has more of them than all others together.
pub fn of_main_task(mut sightings: Vec<Sighting>) -> Vec<Sighting> {
    let main = commonest(sightings.iter().map(|sighting| &sighting.job.task));
    let task = main.filter(|&(_, count)| 2 * count > sightings.len() as u64).map(|(task, _)| task);
    sightings.retain(|sighting| Some(&sighting.job.task) == task);
    sightings
}

/// The application's statements in the tables' database that the slow log has from about this time.
pub fn logged_statements<'a>(evidence: &'a Evidence, set: Option<&TableSet>, span: Span) -> Vec<&'a Class> {
    evidence.digest.classes(|class| {
        let is_there = class.database.is_empty() || set.is_none_or(|set| *class.database == set.database);
        class.statement().is_none() && is_there && class.sums.span.is_near(span, SAME_VISIT_US)
    })
}

/// The statement that a task waits for during `span`. No source links the two, so it must be the only slow one.
pub fn slow_statement<'a>(evidence: &'a Evidence, set: Option<&TableSet>, span: Span) -> Option<&'a Class> {
    /// A log without a threshold has the quick statements too.
    const LEAST_SLOW_US: u64 = 100_000;
    let mut slow = logged_statements(evidence, set, span);
    slow.retain(|class| class.sums.calls > 0 && class.sums.time_us / class.sums.calls >= LEAST_SLOW_US);
    slow.retain(|class| 2 * class.sums.lock_us.unwrap_or(0) < class.sums.time_us);
    if let [only] = slow[..] { Some(only) } else { None }
}

pub fn statement_fact(class: &Class) -> Observation {
    let sums = &class.sums;
    let mean = (sums.time_us / sums.calls.max(1)).into();
    Observation::in_log(TaskSeen::Statement { statement: Quoted::of(class), calls: sums.calls, mean }, sums.span)
}

/// Where the newest dumps show a task, and its slow statement, if all its workers waited for the database.
pub fn in_slow_statement<'a>(
    evidence: &'a Evidence,
    cluster: &Cluster<'a>,
    task: &str,
) -> Option<(Sighting<'a>, &'a Class)> {
    let mut workers = sightings(&cluster.newest_dumps());
    workers.retain(|worker| worker.job.task.as_ref().is_some_and(|seen| is_same_task(seen, task)));
    let last = workers.last().filter(|_| workers.iter().all(|worker| worker.job.wait == Some(Wait::Database)))?;
    Some((*last, slow_statement(evidence, cluster.set, span_of(last.dump))?))
}
