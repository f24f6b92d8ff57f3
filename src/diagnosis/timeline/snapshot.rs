//! The events that a snapshot can date: it holds the times of the last firings, and the ages of jobs and waits.

use super::{Event, Lane, moment};
use crate::diagnosis::evidence::progress::{CLEARLY_LATE_MS, Progress};
use crate::diagnosis::prelude::*;
use crate::sources::snapshot::LockChain;

/// A sound system has shorter waits at any time.
const LEAST_WAIT_MS: i64 = 1000;

sentences! {
    enum SchedulerEvent {
        LastFiring { scheduler: String } =>
            "The scheduler \"{scheduler}\" fired for the last time",
            "调度器“{scheduler}”最后一次触发任务";
        Unfired =>
            "A trigger came due, and did not fire",
            "有触发器到期，但没有被触发";
        LastCheckin =>
            "It checked in for the last time",
            "最后一次心跳";
        Running { class: String } =>
            "A job of {class} started, and stayed on record as running",
            "{class} 的一个任务启动，此后一直记录为执行中";
        OldestRunning { class: String, jobs: u64 } =>
            "The first of {jobs} jobs of {class} started, and stayed on record as running",
            "{class} 的 {jobs} 个任务中最早的一个启动，此后一直记录为执行中";
    }

    enum LockEvent {
        HolderIdle { session: String, account: String } =>
            "Session {session} ({account}) fell idle, and kept its lock",
            "会话 {session}（{account}）转为空闲，但没有释放锁";
        HolderRunning { session: String, account: String } =>
            "Session {session} ({account}), which holds the lock, began its statement",
            "持锁的会话 {session}（{account}）开始执行语句";
        QuartzWaits =>
            "A statement on Quartz's tables waited for a lock",
            "Quartz 表上的语句在等锁";
        ApplicationWaits =>
            "A statement on the application's tables waited for a lock",
            "应用表上的语句在等锁";
    }
}

/// `lane_of` gives the lane of the node that has an instance id.
pub fn events(view: &SnapshotView, lane_of: &dyn Fn(&str) -> Lane) -> Vec<Event> {
    let SnapshotView { snapshot, tables, .. } = view;
    // On a replica, lag makes every trigger look late and every node look dead.
    let schedulers = tables.schedulers.iter().filter(|_| !snapshot.server.is_read_only);
    let mut events: Vec<Event> = schedulers.flat_map(|scheduler| scheduler_events(scheduler, lane_of)).collect();
    events.extend(lock_events(&snapshot.lock_chains(tables), LockEvent::QuartzWaits));
    events.extend(lock_events(&snapshot.application_lock_chains(tables), LockEvent::ApplicationWaits));
    events
}

fn event(lane: Lane, fact: impl Sentence + 'static, span: Span) -> Event {
    Event { lane, seen: Observation::in_snapshot(fact, span) }
}

fn before_us(at_ms: i64, age_ms: i64) -> i64 {
    At::from_ms(at_ms.saturating_sub(age_ms.max(0))).epoch_us
}

/// The time for which something had gone on when it was seen.
fn lasting(seen_ms: i64, age_ms: i64) -> Span {
    Span::between(before_us(seen_ms, age_ms), before_us(seen_ms, 0))
}

fn scheduler_events(scheduler: &Scheduler, lane_of: &dyn Fn(&str) -> Lane) -> Vec<Event> {
    let last = &scheduler.last;
    let ago = |age_ms| moment(before_us(last.at_ms, age_ms));
    let progress = Progress::of(scheduler);
    let mut events = Vec::new();
    if progress.is_stalled {
        let last_firing = SchedulerEvent::LastFiring { scheduler: scheduler.name.clone() };
        events.extend(scheduler.fired_ms_ago().map(|age_ms| event(Lane::Jobs, last_firing, ago(age_ms))));
        events.push(event(Lane::Jobs, SchedulerEvent::Unfired, ago(progress.first_due_ms)));
    }
    for node in scheduler.silent_nodes() {
        events.push(event(lane_of(&node.name), SchedulerEvent::LastCheckin, ago(last.age_ms(node.checked_in))));
    }
    for class in jobs::classes(scheduler) {
        for running in class.running.iter().filter(|running| running.oldest_ms >= CLEARLY_LATE_MS) {
            let fact = match running.jobs {
                1 => SchedulerEvent::Running { class: class.name.clone() },
                jobs => SchedulerEvent::OldestRunning { class: class.name.clone(), jobs },
            };
            events.push(event(lane_of(&running.node), fact, lasting(last.at_ms, running.oldest_ms)));
        }
    }
    events
}

fn lock_events(chains: &[LockChain], wait: LockEvent) -> Vec<Event> {
    let mut events = Vec::new();
    for chain in chains.iter().filter(|chain| chain.longest_wait_ms >= LEAST_WAIT_MS) {
        events.push(event(Lane::Database, wait.clone(), lasting(chain.seen_ms, chain.waiter.state_ms)));
        let Some(holder) = chain.holder() else { continue };
        let session = holder.session.to_string();
        let account = format!("{}@{}", holder.user, holder.host);
        let fact = match holder.is_running {
            true => LockEvent::HolderRunning { session, account },
            false => LockEvent::HolderIdle { session, account },
        };
        events.push(event(Lane::Database, fact, lasting(chain.seen_ms, holder.state_ms)));
    }
    events
}
