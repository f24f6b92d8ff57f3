//! A job that keeps its own trigger waiting, followed to its task and to what that waits for.

use std::collections::BTreeSet;

use super::rule::{RULE, Stuck, StuckCause, StuckRemedy};
use super::snapshot::{self, is_stopped};
use crate::diagnosis::evidence::cluster::span_of;
use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::jobs::LISTED;
use crate::diagnosis::shared::tasks::{self, Sighting};
use crate::sources::application::threads::Wait;
use crate::sources::snapshot::{JobClass, NameReason};

/// A job that takes a little longer than its period now and then only delays its next run.
const LEAST_PERIODS: i64 = 2;
/// A job with a short period is often given it to run as often as it can.
const LEAST_RUNNING_MS: i64 = 30_000;
/// Less is worth telling where the cause is known and has a cure.
pub const LEAST_SCANNING_MS: i64 = 10_000;

struct Overrun {
    running_ms: i64,
    late_ms: i64,
    /// Unknown without the schedule.
    period_ms: Option<i64>,
    /// How late the trigger still was at the snapshot's end. Unknown without the schedule.
    behind_ms: Option<i64>,
    /// When it was seen to have run for that long.
    at_ms: i64,
}

/// The class's trigger that has waited longest for its own job. That job may have ended during the snapshot.
fn overrun(scheduler: &Scheduler, class: &JobClass) -> Option<Overrun> {
    let Scheduler { first, last, .. } = scheduler;
    let groups =
        scheduler.schedule.iter().flat_map(|schedule| &schedule.groups).filter(|group| group.class == class.name);
    let earliest =
        groups.min_by_key(|group| group.next_ms).and_then(|group| Some((group.previous_ms?.0, group.next_ms)));
    let (at_ms, late_ms, running_ms) = match class.blocked_late_ms.zip(class.oldest_running_ms()) {
        Some((late_ms, running_ms)) => (last.at_ms, late_ms, running_ms),
        None => {
            let late_ms = first.lateness_ms("BLOCKED");
            earliest
                .filter(|&(_, next_ms)| class.is_nonconcurrent && late_ms > 0 && first.at_ms - next_ms == late_ms)?;
            (first.at_ms, late_ms, first.age_ms(first.firings.oldest?))
        }
    };
    // The class's oldest job can be another one, which started before this trigger last fired.
    let blocked = earliest.filter(|&(_, next_ms)| (at_ms - next_ms - late_ms).abs() < 1000);
    Some(Overrun {
        running_ms: blocked.map_or(running_ms, |(previous_ms, _)| running_ms.min(at_ms - previous_ms)),
        late_ms,
        period_ms: blocked.map(|(previous_ms, next_ms)| next_ms - previous_ms),
        behind_ms: blocked.map(|(_, next_ms)| last.at_ms - next_ms),
        at_ms,
    })
}

/// The class's workers in the dumps from the time of the run.
fn workers<'a>(evidence: &'a Evidence, scheduler: &Scheduler, class: &JobClass, run: Span) -> Vec<Sighting<'a>> {
    let mut dumps = tasks::dumps_around(evidence, &scheduler.name, run);
    let is_its_node = |id: &String| class.running.is_empty() || class.running.iter().any(|running| running.node == *id);
    dumps.retain(|(_, dump)| dump.node.as_ref().is_none_or(is_its_node));
    let mut sightings = tasks::sightings(&dumps);
    // A frame may name only a base class of the job's, but then it is no class that the scheduler has.
    let is_other_class =
        |name: &String| *name != class.name && jobs::classes(scheduler).iter().any(|other| other.name == *name);
    sightings.retain(|sighting| !sighting.job.class.as_ref().is_some_and(is_other_class));
    sightings
}

/// Each class is a finding, so that it can be muted.
pub fn finding(
    context: &SnapshotContext,
    scheduler: &Scheduler,
    class: &JobClass,
    evidence: &Evidence,
) -> Option<Finding> {
    let Overrun { running_ms, late_ms, period_ms, behind_ms, at_ms } =
        overrun(scheduler, class).filter(|_| !is_stopped(scheduler))?;
    let run = Span::between((at_ms - running_ms) * 1000, context.view.span().last()?);
    let workers = workers(evidence, scheduler, class, run);
    let task = workers.first().and_then(|first| first.job.task.as_ref());
    let task = task.filter(|&task| workers.iter().all(|worker| worker.job.task.as_ref() == Some(task)));
    let is_in_database = task.is_some() && workers.iter().all(|worker| worker.job.wait == Some(Wait::Database));
    let statement = is_in_database.then(|| tasks::slow_statement(evidence, Some(context.set), run)).flatten();
    let scans = statement.is_some_and(|class| 2 * class.sums.scan_calls > class.sums.calls);
    // A run that began late, because the one before it overran too, is younger than its trigger's delay.
    let behind_ms = behind_ms.filter(|_| scans).unwrap_or(0);
    let lost_ms = running_ms.max(behind_ms);
    let least_ms = if scans { LEAST_SCANNING_MS } else { LEAST_RUNNING_MS };
    let has_outlasted = period_ms.is_some_and(|period_ms| lost_ms >= (LEAST_PERIODS * period_ms).max(least_ms));
    if !has_outlasted && running_ms.min(late_ms) < context.set.misfire_threshold_ms {
        return None;
    }
    let running = Micros::from_ms(running_ms);
    let lateness = Micros::from_ms(late_ms.max(behind_ms));
    let summary = match task {
        Some(task) => Stuck::TaskOverrun { task: task.clone(), running, lateness },
        None => Stuck::Overrun { class: class.name.clone(), running, lateness },
    };
    let mut finding =
        snapshot::finding(context, scheduler, StuckCause::LongRunningJob, (class.blocked.max(1), "BLOCKED"))?;
    finding.confidence = Confidence::Confirmed;
    finding.summary = context.view.saw(summary);
    finding.evidence = context.saw_all(period_ms.map(|period_ms| Stuck::Period { period: Micros::from_ms(period_ms) }));
    let names = jobs::names(class, NameReason::Blocked, evidence);
    finding.evidence.extend(context.saw_all(jobs::running([class]).into_iter().chain(names)));
    finding.evidence.extend(workers.iter().rev().take(if task.is_some() { 1 } else { LISTED }).map(Sighting::fact));
    finding.evidence.extend(statement.map(tasks::statement_fact));
    finding.query_id = statement.map(|class| class.query_id);
    finding.subject.about = About::Task { job_class: class.name.clone() };
    finding.subject.task = task.cloned();
    if task.is_some() {
        finding.remedy = match statement {
            Some(_) => vec![boxed(tasks::SPEED_UP_STATEMENT)],
            None => tasks::wait_remedies(workers.iter().map(|worker| worker.job)),
        };
        finding.remedy.push(boxed(StuckRemedy::AllowLonger));
    }
    Some(finding)
}

/// Tasks in a Java deadlock on a node that still has a free worker. Without one, the scheduler has stalled.
pub fn deadlocks(evidence: &Evidence) -> Claims {
    let mut claims = Claims::default();
    for cluster in evidence.clusters() {
        let mut dumps = cluster.newest_dumps();
        dumps.retain(|(_, dump)| dump.scheduler_wait != Some(Wait::Worker));
        let mut workers = tasks::sightings(&dumps);
        let mut told = BTreeSet::new();
        workers.retain(|Sighting { node, job, .. }| {
            job.wait == Some(Wait::Deadlock) && told.insert((node.name(), &job.task))
        });
        claims.findings.extend(workers.into_iter().filter_map(|worker| deadlock(&cluster, worker)));
    }
    claims
}

fn deadlock(cluster: &Cluster, worker: Sighting) -> Option<Finding> {
    let Sighting { node, dump, job } = worker;
    let summary = Stuck::Deadlocked { task: job.task.clone()?, node: node.name_during(span_of(dump)).to_owned() };
    let summary = Observation::in_thread_dump(summary, span_of(dump));
    let mut finding = Finding {
        time_scope: TimeScope::Moment,
        ended_us: node.process_of(dump).end_after(dump),
        evidence: vec![worker.fact()],
        reason: Text(
            "Threads of the application each hold a Java lock that another waits for.",
            "应用的几个线程各自持有对方正在等待的 Java 锁。",
        ),
        remedy: tasks::wait_remedies([job].into_iter()),
        ..cluster.finding(&RULE, Some(StuckCause::LongRunningJob.cause()), Some(Table::Triggers), summary)
    };
    finding.subject.task.clone_from(&job.task);
    Some(finding)
}
