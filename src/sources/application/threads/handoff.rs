//! Jobs whose worker has handed the work to an executor, and waits for its result.
//!
//! No dump says which thread works for which. So a thread is taken for a worker's only if its code belongs to the class
//! in which that worker waits, and if it does not matter which of the waiting workers it serves.

use std::collections::{BTreeMap, BTreeSet};

use xxhash_rust::xxh3::xxh3_64;

use super::model::{RunningJob, Wait};
use super::thread::Thread;
use crate::sources::application::stack::{Code, FrameText, has_dispatcher, job_class, task};

/// The frames in which a thread waits for work that it has handed over.
const RESULT_WAITS: [(&str, &str); 7] = [
    ("FutureTask", "get"),
    ("CompletableFuture", "get"),
    ("CompletableFuture", "join"),
    ("ForkJoinTask", "get"),
    ("ForkJoinTask", "join"),
    ("CountDownLatch", "await"),
    ("ThreadPoolExecutor", "awaitTermination"),
];

/// The job of each worker that has one. The key is the worker's index in `threads`.
pub fn running_jobs(threads: &[Thread]) -> BTreeMap<usize, RunningJob> {
    let mut jobs: BTreeMap<usize, RunningJob> =
        threads.iter().enumerate().filter_map(|(index, thread)| Some((index, thread.running_job()?))).collect();
    let mut waiters = BTreeMap::<&str, Vec<usize>>::new();
    for &index in jobs.keys() {
        if let Some(class) = waiting_class(&threads[index]) {
            waiters.entry(class).or_default().push(index);
        }
    }
    if waiters.is_empty() {
        return jobs;
    }
    let with_room: BTreeSet<&str> = threads.iter().filter(|thread| is_idle(thread)).map(executor).collect();
    for (class, helpers) in helpers_by_class(threads, &waiters) {
        let indexes = &waiters[class];
        let first = &jobs[&indexes[0]];
        if indexes.iter().all(|index| jobs[index].task == first.task && jobs[index].code == first.code) {
            let workers: Vec<&Thread> = indexes.iter().map(|&index| &threads[index]).collect();
            let followed = follow(&workers, &helpers, !with_room.contains(executor(helpers[0])));
            jobs.extend(indexes.iter().copied().zip(followed));
        }
    }
    jobs
}

/// The application's class in which a thread waits for a result.
fn waiting_class<'a>(thread: &Thread<'a>) -> Option<&'a str> {
    let own = thread.stack.iter().position(FrameText::is_own)?;
    let awaits_result = |frame: &FrameText| RESULT_WAITS.iter().any(|(class, method)| frame.is(class, method));
    (thread.wait() == Some(Wait::Thread) && thread.stack[..own].iter().any(awaits_result))
        .then(|| thread.stack[own].top_level_class())
}

fn package(class: &str) -> &str {
    class.rsplit_once('.').map_or("", |(package, _)| package)
}

/// The busy threads of executors, by the class that waits for them. A deadlocked one comes first, as it holds up the rest.
fn helpers_by_class<'a, 't>(
    threads: &'t [Thread<'a>],
    waiters: &BTreeMap<&'a str, Vec<usize>>,
) -> BTreeMap<&'a str, Vec<&'t Thread<'a>>> {
    let mut by_package = BTreeMap::<&str, BTreeSet<&str>>::new();
    waiters.keys().for_each(|&class| _ = by_package.entry(package(class)).or_default().insert(class));
    let mut helpers = BTreeMap::<_, Vec<&Thread>>::new();
    for thread in threads.iter().filter(|thread| is_helper(thread)) {
        if let Some(class) = served_class(thread, &by_package) {
            helpers.entry(class).or_default().push(thread);
        }
    }
    helpers.values_mut().for_each(|threads| threads.sort_by_key(|thread| !thread.is_deadlocked));
    helpers
}

/// Nobody waits for a periodic task, and an executor that serves as Quartz's thread pool runs jobs of its own.
fn is_helper(thread: &Thread) -> bool {
    let is_of_executor = thread.is_in("ThreadPoolExecutor", "runWorker") || thread.is_in("ForkJoinPool", "runWorker");
    is_of_executor && !thread.is_in("FutureTask", "runAndReset") && !thread.is_in("JobRunShell", "run")
}

/// A lambda or an inner class is of its class. A class of its own must be in the same package, and be a Callable or a
/// dispatcher, as a package may also have a consumer that runs for ever.
fn served_class<'a>(thread: &Thread<'a>, by_package: &BTreeMap<&str, BTreeSet<&'a str>>) -> Option<&'a str> {
    let entry = thread.stack.iter().rfind(|frame| frame.is_applications())?;
    let class = entry.top_level_class();
    let waiting = by_package.get(package(class))?;
    let is_neighbour = || waiting.len() == 1 && (entry.method == "call" || has_dispatcher(&thread.stack));
    waiting.get(class).or_else(|| waiting.first().filter(|_| is_neighbour())).copied()
}

/// The threads of one executor differ only in the number at the end of their names.
fn executor<'a>(thread: &Thread<'a>) -> &'a str {
    thread.name.trim_end_matches(|last: char| last.is_ascii_digit())
}

fn is_idle(thread: &Thread) -> bool {
    thread.is_in("ThreadPoolExecutor", "getTask") || thread.is_in("ForkJoinPool", "awaitWork")
}

/// One job for each of the workers, which all stand at the same place. Those without a helper are still in the queue.
fn follow(workers: &[&Thread], helpers: &[&Thread], is_executor_full: bool) -> Vec<RunningJob> {
    let mut jobs: Vec<RunningJob> =
        workers.iter().zip(helpers).map(|(worker, helper)| joined(worker, helper)).collect();
    let mut queued: Vec<RunningJob> = workers[jobs.len()..].iter().filter_map(|worker| worker.running_job()).collect();
    for job in &mut queued {
        // A dispatcher's queue does not show which task is next.
        job.task.take_if(|task| jobs.iter().any(|running| running.task.as_ref() != Some(task)));
        job.wait = Some(if is_executor_full { Wait::Executor } else { Wait::Thread });
    }
    jobs.append(&mut queued);
    jobs
}

/// The job as it would look if the worker had called the helper's code itself.
fn joined(worker: &Thread, helper: &Thread) -> RunningJob {
    let stack = [&helper.stack[..], worker.job_stack().unwrap_or_default()].concat();
    RunningJob {
        class: worker.job_stack().and_then(job_class),
        task: task(&stack),
        code: Code::of(&stack),
        wait: helper.wait(),
        stack_hash: xxh3_64([worker, helper].map(|thread| thread.stack_hash().to_le_bytes()).as_flattened()),
    }
}
