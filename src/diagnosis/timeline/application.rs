//! The events in one node's log and thread dumps.

use std::collections::BTreeMap;

use super::moment;
use crate::diagnosis::evidence::cluster::span_of;
use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::application::step_text;
use crate::diagnosis::shared::tasks::commonest;
use crate::sources::application::log::{BURST_GAP_US, Burst, JobTrace};
use crate::sources::application::threads::{Dump, Wait};
use crate::topology::{Node, Run, RunState};

/// Every shutdown passes through a pause, which is no event of its own unless it lasts.
const LEAST_STANDBY_US: u64 = 10_000_000;

sentences! {
    enum RunEvent {
        Started { scheduler: String } =>
            "The scheduler \"{scheduler}\" started",
            "调度器“{scheduler}”启动";
        Standby { scheduler: String } =>
            "The scheduler \"{scheduler}\" was in standby",
            "调度器“{scheduler}”处于 standby";
        Ended { scheduler: String } =>
            "The scheduler \"{scheduler}\" was shut down or restarted",
            "调度器“{scheduler}”被关闭或重启";
    }

    enum LogEvent {
        Misfires { triggers: u64 } =>
            "Quartz handled {triggers} misfire{triggers:#}",
            "Quartz 处理了 {triggers} 次 misfire";
        Takeover { node: String } =>
            "It took over the jobs of {node}",
            "接管了 {node} 的任务";
        TakenForDead =>
            "It found that another node had taken it for failed",
            "发现自己被其他节点判定为失效";
        StoreFailed { step: Text, times: u64 } =>
            "Quartz failed to {step} at least {times:+}",
            "Quartz {step}至少失败了 {times} 次";
        TaskFailed { task: String, times: u64 } =>
            "The task {task} failed {times:+}",
            "任务 {task} 失败了 {times} 次";
        JobFailed { times: u64 } =>
            "A job failed {times:+}",
            "有任务失败了 {times} 次";
        JobUnloadable { times: u64 } =>
            "Quartz could not load a job {times:+}",
            "Quartz 有 {times} 次无法加载任务";
        TriggerInError { times: u64 } =>
            "Quartz put a trigger into ERROR {times:+}",
            "Quartz 有 {times} 次把触发器置为了 ERROR";
        PoolEmpty { times: u64 } =>
            "The pool ran empty, and then timed out {times:+}",
            "连接池耗尽，随后超时了 {times} 次";
        PoolTimedOut { times: u64 } =>
            "The pool, which had run empty earlier, timed out {times:+}",
            "此前已耗尽的连接池超时了 {times} 次";
        OtherPoolTimedOut { times: u64 } =>
            "A pool that Quartz does not use timed out {times:+}",
            "Quartz 没有使用的另一个连接池超时了 {times} 次";
        JobRejected { times: u64 } =>
            "The executor rejected a job {times:+}",
            "线程池有 {times} 次拒绝了任务";
        ListenerFailed { times: u64 } =>
            "A listener threw an exception {times:+}",
            "监听器抛出了 {times} 次异常";
        CannotConnect { times: u64 } =>
            "The pool could not connect to the database {times:+}",
            "连接池有 {times} 次连不上数据库";
        Leak { connections: u64 } =>
            "The leak detector reported {connections} connection{connections:#}",
            "泄漏检测报告了 {connections} 个连接";
        LeakReturned { connections: u64 } =>
            "{connections} reported connection{connections:#} came back to the pool",
            "有 {connections} 个被报告的连接归还了连接池";
        ProcessPaused =>
            "The process stood still, or its clock jumped",
            "进程发生停顿，或时钟发生跳变";
        OutOfMemory { times: u64 } =>
            "The JVM threw an OutOfMemoryError {times:+}",
            "JVM 抛出了 {times} 次 OutOfMemoryError";
        FullHeap { collections: u64 } =>
            "The heap stayed nearly full after {collections} full collection{collections:#}",
            "{collections} 次 Full GC 之后堆仍接近占满";
        CollectionPause { pause: Micros } =>
            "Full collections stopped the process for {pause} in total",
            "Full GC 使进程累计停顿了 {pause}";
    }

    enum DumpEvent {
        ThreadDead =>
            "The scheduler's thread was dead",
            "调度线程已经终止";
        WaitingForPool { threads: u64 } =>
            "{threads} thread{threads:#} waited for a connection from the pool",
            "{threads} 个线程在等待连接池的连接";
        WaitingForLock { threads: u64 } =>
            "{threads} thread{threads:#} waited for Quartz's lock",
            "{threads} 个线程在等待 Quartz 的锁";
        WorkersWaiting { jobs: u64, workers: u64, wait: Text } =>
            "{jobs} of {workers} worker{workers:#} waited for {wait}",
            "{workers} 个工作线程中有 {jobs} 个在等待{wait}";
        WorkersBusy { jobs: u64, workers: u64 } =>
            "{jobs} of {workers} worker{workers:#} ran a job",
            "{workers} 个工作线程中有 {jobs} 个在执行任务";
    }
}

pub fn events(node: &Node) -> Vec<Observation> {
    let bursts = bursts_by_event(node);
    let logged =
        bursts.iter().flat_map(|(sign, bursts)| bursts.iter().filter_map(move |burst| log_event(node, sign, burst)));
    let of_runs = node.runs().flat_map(run_events).filter(|seen| node.is_in_period(seen.span.last()));
    logged.chain(of_runs).chain(dump_events(node)).collect()
}

/// Signs that differ only in their stack traces are one event. A failure keeps its task.
fn bursts_by_event(node: &Node) -> BTreeMap<Sign, Vec<Burst>> {
    let mut by_event = BTreeMap::<Sign, Vec<Burst>>::new();
    for (sign, bursts) in &node.log.signs {
        let of_task = |task: &str| Sign::JobFailed { class: Some(task.to_owned()), trace: JobTrace::default() };
        let event = match sign {
            // These are the timeouts of a pool that Quartz does not use.
            Sign::TimeoutOf { .. } => sign.clone(),
            _ => sign.failed_task().map_or_else(|| sign.kind(), of_task),
        };
        by_event.entry(event).or_default().extend(bursts);
    }
    for bursts in by_event.values_mut() {
        bursts.sort_by_key(|burst| burst.span.first());
        bursts.dedup_by(|later, earlier| {
            let goes_on = earlier.span.is_near(later.span, BURST_GAP_US);
            if goes_on {
                earlier.merge(later);
            }
            goes_on
        });
    }
    by_event
}

fn run_events(run: &Run) -> impl Iterator<Item = Observation> {
    let scheduler = || run.scheduler.clone();
    let has_stood_by = run.state == RunState::Standby || run.standby.length_us() >= LEAST_STANDBY_US;
    let end_us = run.since_us.filter(|_| run.state == RunState::Ended);
    let events = [
        run.firing.first().map(|start_us| (RunEvent::Started { scheduler: scheduler() }, moment(start_us))),
        has_stood_by.then(|| (RunEvent::Standby { scheduler: scheduler() }, run.standby)),
        end_us.map(|end_us| (RunEvent::Ended { scheduler: scheduler() }, moment(end_us))),
    ];
    events.into_iter().flatten().map(|(fact, span)| Observation::in_application_log(fact, span))
}

fn log_event(node: &Node, sign: &Sign, &Burst { count: times, mut span }: &Burst) -> Option<Observation> {
    let fact = match sign {
        Sign::Misfires | Sign::MisfiresAtStart => LogEvent::Misfires { triggers: times },
        Sign::Takeover { node } => LogEvent::Takeover { node: node.clone() },
        Sign::TakenForDead { .. } => LogEvent::TakenForDead,
        Sign::StoreFailed { step, .. } => LogEvent::StoreFailed { step: step_text(*step), times },
        Sign::JobFailed { .. } => match sign.failed_task().filter(|task| !task.is_empty()) {
            Some(task) => LogEvent::TaskFailed { task: task.to_owned(), times },
            None => LogEvent::JobFailed { times },
        },
        Sign::JobUnloadable { .. } => LogEvent::JobUnloadable { times },
        Sign::TriggerInError => LogEvent::TriggerInError { times },
        Sign::PoolTimeout if node.log.pool_wait_ms.is_none() => LogEvent::PoolTimedOut { times },
        Sign::PoolTimeout => {
            span = node.log.empty_pool_span(span);
            LogEvent::PoolEmpty { times }
        }
        Sign::CannotConnect => LogEvent::CannotConnect { times },
        Sign::Leak { .. } => LogEvent::Leak { connections: times },
        Sign::LeakReturned => LogEvent::LeakReturned { connections: times },
        Sign::ProcessPaused => LogEvent::ProcessPaused,
        Sign::OutOfMemory(_) => LogEvent::OutOfMemory { times },
        Sign::FullHeap => LogEvent::FullHeap { collections: times },
        Sign::CollectionPause => LogEvent::CollectionPause { pause: times.saturating_mul(1000).into() },
        Sign::TimeoutOf { .. } => LogEvent::OtherPoolTimedOut { times },
        Sign::JobRejected => LogEvent::JobRejected { times },
        Sign::ListenerFailed { .. } => LogEvent::ListenerFailed { times },
        Sign::PoolStarted(_) | Sign::WorkerError => return None,
    };
    Some(Observation::in_application_log(fact, span))
}

/// Dumps that follow each other and show the same make one event.
fn dump_events(node: &Node) -> Vec<Observation> {
    let states: Vec<_> = node.dumps().map(|dump| (state(dump), span_of(dump))).collect();
    let alike = states.chunk_by(|(one, _), (other, _)| one.data() == other.data());
    let event = |dumps: &[(Option<DumpEvent>, Span)]| {
        Some(Observation::in_thread_dump(dumps[0].0.clone()?, Span::sum(dumps.iter().map(|(_, span)| span))))
    };
    alike.filter_map(event).collect()
}

/// The worst that a dump shows. An idle node's shows nothing.
fn state(dump: &Dump) -> Option<DumpEvent> {
    let workers = dump.workers.max(dump.jobs.len() as u64);
    let deadlocked = dump.jobs.iter().filter(|job| job.wait == Some(Wait::Deadlock)).count() as u64;
    let waits = dump.jobs.iter().filter_map(|job| job.wait).filter(|wait| !wait.is_victims());
    let main_wait =
        commonest(waits).filter(|(_, jobs)| *jobs >= dump.waiting_for_connection.max(dump.waiting_for_lock));
    Some(match main_wait {
        _ if dump.has_lost_scheduler_thread => DumpEvent::ThreadDead,
        _ if deadlocked > 0 => DumpEvent::WorkersWaiting { jobs: deadlocked, workers, wait: Wait::Deadlock.text() },
        Some((wait, jobs)) => DumpEvent::WorkersWaiting { jobs, workers, wait: wait.text() },
        None if dump.waiting_for_connection > 0 => DumpEvent::WaitingForPool { threads: dump.waiting_for_connection },
        None if dump.waiting_for_lock > 0 => DumpEvent::WaitingForLock { threads: dump.waiting_for_lock },
        None if dump.jobs.is_empty() => return None,
        None => DumpEvent::WorkersBusy { jobs: dump.jobs.len() as u64, workers },
    })
}
