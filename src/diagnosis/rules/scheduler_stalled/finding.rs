//! Why a scheduler in a snapshot does not fire, as far as the server shows it.

use super::rule::{EXPECTED, OfScheduler, Stall, StallCause, StallRemedy, Standstill};
use crate::diagnosis::evidence::progress::{LONG_OVERDUE_MS, Progress, SURELY_LATE_MS, has_silent_node};
use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::jobs::LISTED;
use crate::diagnosis::shared::pools;
use crate::sources::snapshot::{Activity, JobClass, NameReason};

/// An outage is noticed within a day. Rows that are older, beside a scheduler that runs, are those of an old name.
const LEFT_BEHIND_MS: i64 = 86_400_000;
/// Quartz needs a connection for its scheduler thread and another for its workers, so a single one is no node's pool.
const LEAST_POOL_CONNECTIONS: u32 = 2;

pub fn figure(overdue: u64) -> Figure {
    Figure { measure: Measure::OverdueTriggers, value: overdue as f64 }
}

/// The clients of the tables' database whose connections all fell idle at about the time when the scheduler fell silent.
fn still_connected(view: &SnapshotView, scheduler: &Scheduler) -> Vec<Stall> {
    let mut found = Vec::new();
    for pool in view.snapshot.pool_levels().iter().filter(|pool| pool.databases.contains(&view.tables.database)) {
        let Some(client) = view.snapshot.client_activity(&pool.host, Some(&pool.user)) else { continue };
        let Some((idle_ms, silent_ms)) = client.idle_ms.zip(scheduler.silent_ms()) else { continue };
        // A node that still does its own upkeep, or whose pool tests a connection, has been idle for a shorter time.
        let fell_idle_together = idle_ms <= silent_ms.saturating_add(SURELY_LATE_MS);
        if client.open >= LEAST_POOL_CONNECTIONS
            && client.working_samples == 0
            && fell_idle_together
            && idle_ms >= view.snapshot.length_ms()
        {
            let name = format!("{}@{}", pool.user, pool.host);
            found.push(Stall::StillConnected {
                client: name,
                open: client.open.into(),
                idle: Micros::from_ms(idle_ms),
            });
        }
    }
    found.truncate(LISTED);
    found
}

/// When the workers run out, the last job to start is one that is still running, and every node has some.
/// A scheduler that stopped for another reason has fired other triggers since its long jobs started.
fn are_workers_busy(scheduler: &Scheduler) -> bool {
    let last = &scheduler.last;
    let is_last_job_running = last.firings.newest >= last.last_fire() && last.in_state("ACQUIRED").total == 0;
    let has_idle_node = scheduler.nodes().iter().any(|node| !node.is_silent && node.running == Some(0));
    last.firings.executing > 0 && is_last_job_running && !has_idle_node
}

fn cause(context: &SnapshotContext, scheduler: &Scheduler, is_connected: bool) -> Option<StallCause> {
    // A statement does not show whose it is.
    let has_run = |operation| context.schedulers().len() == 1 && context.view.cost_of(operation).calls > 0;
    let runs_statements = has_run(Operation::AcquireTriggers) || has_run(Operation::MisfireCount);
    // A node that polls without checking in has left its cluster.
    let is_silent = has_silent_node(scheduler) && (scheduler.live_nodes() > 0 || !runs_statements);
    let is_gone = is_silent && scheduler.live_nodes() == 0;
    Some(match () {
        () if scheduler.triggers() > 0 && scheduler.paused_triggers() == scheduler.triggers() => StallCause::AllPaused,
        () if !Progress::of(scheduler).is_stalled => is_silent.then_some(StallCause::SilentNode)?,
        () if is_gone && is_connected => StallCause::SilentNode,
        () if is_gone => StallCause::NoNode,
        () if are_workers_busy(scheduler) => StallCause::WorkersBusy,
        () if scheduler.live_nodes() > 0 || runs_statements || is_connected => StallCause::NotFiring,
        () => StallCause::NoNode,
    })
}

pub fn finding(context: &SnapshotContext, scheduler: &Scheduler, evidence: &Evidence) -> Option<Finding> {
    let progress = Progress::of(scheduler);
    let may_be_gone = scheduler.live_nodes() == 0 && (progress.is_stalled || has_silent_node(scheduler));
    let connected = if may_be_gone { still_connected(context.view, scheduler) } else { Vec::new() };
    let has_successor = scheduler.activity() == Activity::Unseen
        && context.schedulers().iter().any(|other| other.activity() > Activity::Unseen);
    let is_long_gone =
        scheduler.triggers() == 0 || scheduler.silent_ms().unwrap_or(progress.first_due_ms) >= LEFT_BEHIND_MS;
    let cause = match cause(context, scheduler, !connected.is_empty())? {
        _ if has_successor && is_long_gone => StallCause::LeftBehind,
        cause => cause,
    };
    let is_busy = cause == StallCause::WorkersBusy;
    let client = context.set.client();
    let by_wait = is_busy.then(|| super::application::remedies_by_wait(evidence, &scheduler.name, client)).flatten();
    let remedy = match cause {
        StallCause::LeftBehind => StallRemedy::RemoveOldName,
        StallCause::AllPaused => StallRemedy::Resume,
        StallCause::WorkersBusy => StallRemedy::EndJobs { threads: Setting { name: "threadPool.threadCount", client } },
        StallCause::NotFiring => StallRemedy::LookAtThreads,
        _ if !connected.is_empty() => StallRemedy::LookAtPool,
        _ if has_successor => StallRemedy::StartOrRemove,
        _ if scheduler.live_nodes() > 0 => StallRemedy::LookAtPeers,
        _ => StallRemedy::Start,
    };
    let detection =
        if matches!(remedy, StallRemedy::LookAtPool) { pools::leak_detection(evidence) } else { Vec::new() };
    let busiest = jobs::classes(scheduler).iter().filter(|_| is_busy).max_by_key(|class| class.running_jobs());
    let mut finding = Finding {
        severity: match cause {
            StallCause::LeftBehind => Severity::Info,
            _ if progress.is_stalled && !has_successor => Severity::Critical,
            _ => Severity::Warning,
        },
        confidence: if is_certain(cause, scheduler, &progress) && !has_successor {
            Confidence::Confirmed
        } else {
            Confidence::Likely
        },
        table: Some(if cause == StallCause::SilentNode { Table::SchedulerState } else { Table::Triggers }),
        harm: progress.is_stalled.then(|| context.view.saw(standstill(context, scheduler, &progress))),
        figures: vec![figure(scheduler.last.waiting().overdue)],
        evidence: context.saw_all(facts(scheduler).into_iter().chain(connected)),
        remedy: by_wait.unwrap_or_else(|| [boxed(remedy)].into_iter().chain(detection).collect()),
        expected: Some(EXPECTED),
        check_sql: probes::schedulers(context.set),
        ..context.finding(Some(cause.cause()), Some(scheduler), summary(cause, scheduler, &progress, busiest))
    };
    if let Some(class) = busiest {
        finding.subject.about = About::Task { job_class: class.name.clone() };
        finding.evidence.push(context.view.saw(unfired(scheduler, &progress)).into_sentence());
        finding.evidence.extend(context.saw_all(jobs::running(jobs::classes(scheduler))));
        finding.evidence.extend(context.saw_all(jobs::names(class, NameReason::Running, evidence)));
    }
    Some(finding)
}

/// A scheduler that has never fired has stood still since its first trigger came due.
fn standstill(context: &SnapshotContext, scheduler: &Scheduler, progress: &Progress) -> Standstill {
    let since = At::from_ms(scheduler.last.at_ms - scheduler.fired_ms_ago().unwrap_or(progress.first_due_ms));
    let has_running_jobs = scheduler.last.firings.executing > 0;
    let scheduler = match context.schedulers() {
        [_] => OfScheduler::Only,
        _ => OfScheduler::Named { name: scheduler.name.clone() },
    };
    if has_running_jobs {
        Standstill::NoneStarted { scheduler, since }
    } else {
        Standstill::NoneRan { scheduler, since }
    }
}

/// The server does not know how many workers a node has, nor whether it is in standby.
fn is_certain(cause: StallCause, scheduler: &Scheduler, progress: &Progress) -> bool {
    // A node whose clock is behind looks silent too, until it is seen to miss a check-in.
    let missed_checkin = scheduler.silent_nodes().iter().any(|node| scheduler.watched_ms() > node.interval_ms);
    match cause {
        StallCause::AllPaused => true,
        StallCause::NoNode => missed_checkin || progress.first_due_ms >= LONG_OVERDUE_MS,
        StallCause::SilentNode => missed_checkin && scheduler.live_nodes() == 0,
        _ => false,
    }
}

fn summary(cause: StallCause, scheduler: &Scheduler, progress: &Progress, busiest: Option<&JobClass>) -> Stall {
    let name = scheduler.name.clone();
    match (cause, busiest) {
        (StallCause::LeftBehind, _) => Stall::LeftBehind { name, triggers: scheduler.triggers() },
        (StallCause::AllPaused, _) => Stall::AllPaused { name, paused: scheduler.triggers() },
        (_, Some(class)) => {
            let oldest = Micros::from_ms(class.oldest_running_ms().unwrap_or(0));
            let jobs = Count { value: class.running_jobs(), is_lower_bound: jobs::cut_lists(scheduler).running };
            Stall::WorkersHeld { name, jobs, class: class.name.clone(), oldest }
        }
        _ if progress.is_stalled => unfired(scheduler, progress),
        _ => Stall::Silent {
            name,
            silent: scheduler.silent_nodes().len() as u64,
            nodes: scheduler.last.nodes.len() as u64,
        },
    }
}

fn unfired(scheduler: &Scheduler, progress: &Progress) -> Stall {
    let name = scheduler.name.clone();
    match scheduler.last.waiting().overdue {
        0 => Stall::Unfired { name, due: progress.due, waited: Micros::from_ms(progress.first_due_ms) },
        overdue => Stall::Overdue { name, overdue, lateness: Micros::from_ms(scheduler.last.lateness_ms("WAITING")) },
    }
}

fn facts(scheduler: &Scheduler) -> Vec<Stall> {
    let last = &scheduler.last;
    let last_fired = |ago_ms| Stall::LastFired { at: At::from_ms(last.at_ms - ago_ms), ago: Micros::from_ms(ago_ms) };
    let mut facts = vec![scheduler.fired_ms_ago().map_or(Stall::NeverFired, last_fired)];
    for node in scheduler.silent_nodes().into_iter().take(LISTED) {
        let ago_ms = last.age_ms(node.checked_in);
        facts.push(Stall::LastCheckin {
            node: node.name.clone(),
            at: At::from_ms(last.at_ms - ago_ms),
            interval: Micros::from_ms(node.interval_ms),
            ago: Micros::from_ms(ago_ms),
        });
    }
    facts.push(Stall::Now { nodes: scheduler.live_nodes() as u64, executing: last.firings.executing });
    let paused = scheduler.paused_triggers();
    facts.extend((1..scheduler.triggers()).contains(&paused).then_some(Stall::Paused { paused }));
    facts
}
