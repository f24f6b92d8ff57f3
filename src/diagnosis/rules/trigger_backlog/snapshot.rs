//! A backlog in a snapshot, by the number of triggers that are due while the scheduler works.

use super::limit;
use super::rule::{BacklogCause, BacklogRemedy, BacklogSeen, NONE_OVERDUE, RULE};
use crate::diagnosis::evidence::cluster::span_of;
use crate::diagnosis::evidence::progress::{CLEARLY_LATE_MS, LONG_OVERDUE_MS, Progress, SURELY_LATE_MS};
use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::snapshot_context::cost_figures;
use crate::diagnosis::shared::tasks::{self, Sighting};
use crate::sources::application::threads::{Dump, Wait};
use crate::sources::snapshot::Activity;

/// Quartz handles this many misfires in one pass, so fewer are no storm.
const LEAST_OVERDUE: u64 = 20;
/// Jobs that start ten minutes late have missed their purpose on most schedules.
const CRITICAL_LATENESS_MS: i64 = 600_000;

pub fn check(evidence: &Evidence) -> Claims {
    let mut claims = Claims::default();
    let scan_rows = evidence.settings.scan_rows;
    for context in SnapshotContext::newest(&RULE, &evidence.sets) {
        let found = context
            .schedulers()
            .iter()
            .filter(|scheduler| has_backlog(scheduler, scan_rows))
            .map(|scheduler| finding(&context, scheduler, evidence));
        let readings = context.schedulers().iter().flat_map(|scheduler| [&scheduler.first, &scheduler.last]);
        let lateness_ms =
            context.schedulers().iter().map(|scheduler| Progress::of(scheduler).lateness_ms).max().unwrap_or(0);
        let due = readings.map(|counts| counts.waiting().due).max().unwrap_or(0);
        let late = (lateness_ms >= CLEARLY_LATE_MS || due >= scan_rows)
            .then(|| Inconclusive::doubt(BacklogSeen::Late { due, lateness: Micros::from_ms(lateness_ms) }));
        let triggers =
            context.schedulers().iter().map(|scheduler| scheduler.last.waiting().total).fold(0, u64::saturating_add);
        let summary = match lateness_ms {
            0 => BacklogSeen::NoneLate { triggers },
            _ => BacklogSeen::OnTime { triggers, lateness: Micros::from_ms(lateness_ms) },
        };
        let proof = context.proof(summary, vec![figure(due)]);
        context.conclude(&mut claims, found.collect(), context.lacks_counts().or(late), proof);
    }
    claims
}

fn figure(due: u64) -> Figure {
    Figure { measure: Measure::DueTriggers, value: due as f64 }
}

/// Late triggers that nothing works on are `scheduler-stalled`.
fn has_backlog(scheduler: &Scheduler, scan_rows: u64) -> bool {
    let progress = Progress::of(scheduler);
    let is_working = !progress.is_stalled
        && (progress.has_fired || scheduler.activity() == Activity::Firing || scheduler.last.firings.executing > 0);
    let least_wait_ms = if progress.has_fired { SURELY_LATE_MS } else { LONG_OVERDUE_MS };
    is_working
        && (scheduler.lasting(|counts| counts.waiting().due) >= scan_rows
            || scheduler.lasting(|counts| counts.waiting().overdue) >= LEAST_OVERDUE
            || scheduler.lasting(|counts| counts.lateness_ms("WAITING")) >= least_wait_ms)
}

/// What the dumps show of a node without a free worker, if some of its workers queue for an executor. The snapshot would
/// take the number of workers for the limit.
fn executor_queue(evidence: &Evidence, context: &SnapshotContext, scheduler: &Scheduler) -> Vec<Observation> {
    let dumps = tasks::dumps_around(evidence, &scheduler.name, context.view.span());
    let is_held_up = |dump: &Dump| dump.scheduler_wait == Some(Wait::Worker) && dump.jobs.iter().any(tasks::is_queued);
    let Some(&(node, dump)) = dumps.iter().rfind(|(_, dump)| is_held_up(dump)) else { return Vec::new() };
    let running = tasks::of_main_task(tasks::sightings(&[(node, dump)]));
    tasks::wait_facts(dump.jobs.iter(), span_of(dump)).into_iter().chain(running.first().map(Sighting::fact)).collect()
}

fn finding(context: &SnapshotContext, scheduler: &Scheduler, evidence: &Evidence) -> Finding {
    let view = context.view;
    let client = context.set.client();
    let name = scheduler.name.clone();
    let now = scheduler.last.waiting();
    let lateness_ms = scheduler.last.lateness_ms("WAITING");
    let is_storm = now.misfired >= LEAST_OVERDUE.max(now.due / 2) && lateness_ms >= context.set.misfire_threshold_ms;
    let lateness = Micros::from_ms(lateness_ms);
    let queue = executor_queue(evidence, context, scheduler);
    let (pace, advice) = limit::advise(context, scheduler).filter(|_| !is_storm && queue.is_empty()).unzip();
    let (cause, summary, remedy) = if is_storm {
        let batch = Setting { name: "jobStore.maxMisfiresToHandleAtATime", client };
        let summary = BacklogSeen::Misfired { misfired: now.misfired, triggers: scheduler.triggers(), lateness };
        (BacklogCause::Misfired, summary, vec![boxed(BacklogSeen::ClearMisfires { batch })])
    } else {
        let threads = BacklogRemedy::MoreThreads { threads: Setting { name: "threadPool.threadCount", client } };
        let summary = BacklogSeen::Due { due: now.due, triggers: scheduler.triggers(), lateness };
        let remedy = match advice {
            Some(steps) => steps.into_iter().map(boxed).collect(),
            None if queue.is_empty() => vec![boxed(threads), advice::fire_in_batches(client)],
            None => vec![boxed(tasks::ENLARGE_EXECUTOR)],
        };
        (BacklogCause::Due, summary, remedy)
    };
    let trend = BacklogSeen::Trend {
        name,
        before: scheduler.first.waiting().due,
        after: now.due,
        length: Micros::from_ms(scheduler.watched_ms()),
        executing: scheduler.last.firings.executing,
    };
    let ignoring = now.overdue.saturating_sub(now.misfired);
    let facts = [trend].into_iter().chain((ignoring > 0).then_some(BacklogSeen::NeverMisfire { ignoring }));
    let cost = view.cost_of(Operation::AcquireTriggers);
    Finding {
        severity: if lateness_ms >= CRITICAL_LATENESS_MS { Severity::Critical } else { Severity::Warning },
        // A few triggers can also be late because no node may take them.
        confidence: if now.due >= LEAST_OVERDUE { Confidence::Confirmed } else { Confidence::Possible },
        table: Some(Table::Triggers),
        figures: [figure(now.due)].into_iter().chain(cost_figures(&cost)).collect(),
        evidence: facts
            .map(|fact| view.saw(fact))
            .chain(context.saw_all(pace.unwrap_or_default()))
            .chain(queue)
            .chain(polls::measured(view))
            .chain(context.saw_all(jobs::running(jobs::classes(scheduler))))
            .collect(),
        remedy,
        expected: Some(NONE_OVERDUE),
        check_sql: probes::poll(context.set, &scheduler.name),
        ..context.finding(Some(cause.cause()), Some(scheduler), summary)
    }
}
