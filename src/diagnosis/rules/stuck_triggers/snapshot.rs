//! Stuck triggers in a snapshot. No log shows them.

use super::rule::{EXPECTED, RULE, Stuck, StuckCause, StuckRemedy};
use super::sql::{list_stuck, release_stuck};
use crate::diagnosis::evidence::progress::{LONG_OVERDUE_MS, Progress, has_silent_node};
use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::jobs::LISTED;
use crate::sources::snapshot::{JobClass, NameReason, OVERDUE_MS, Pass};

pub fn check(evidence: &Evidence) -> Claims {
    let mut claims = Claims::default();
    for context in SnapshotContext::newest(&RULE, &evidence.sets) {
        let found = context.schedulers().iter().flat_map(|scheduler| findings(&context, scheduler, evidence)).collect();
        let tables = context.view.tables;
        let is_whole =
            tables.not_granted.is_empty() && tables.not_safe.is_empty() && !tables.unread.contains_key(&Pass::Orphans);
        let unread = (!is_whole).then(|| context.not_read());
        let proof = context.proof(Stuck::Nothing { triggers: tables.triggers() }, vec![figure(0)]);
        context.conclude(&mut claims, found, context.lacks_counts().or(unread), proof);
    }
    claims
}

fn findings(context: &SnapshotContext, scheduler: &Scheduler, evidence: &Evidence) -> Vec<Finding> {
    let of = |cause| finding(context, scheduler, cause, count(scheduler, cause));
    let mut found = Vec::from_iter(
        of(StuckCause::InError).map(|finding| with_failed_classes(finding, context, scheduler, evidence)),
    );
    found.extend([StuckCause::Blocked, StuckCause::Acquired, StuckCause::NoDetailRow].into_iter().filter_map(of));
    match &scheduler.jobs {
        Some(jobs) => found.extend(
            jobs.classes.iter().filter_map(|class| super::overrun::finding(context, scheduler, class, evidence)),
        ),
        None => found.extend(of(StuckCause::LongRunningJob)),
    }
    found
}

fn with_failed_classes(
    mut finding: Finding,
    context: &SnapshotContext,
    scheduler: &Scheduler,
    evidence: &Evidence,
) -> Finding {
    let mut failed: Vec<&JobClass> = jobs::classes(scheduler).iter().filter(|class| class.in_error > 0).collect();
    failed.sort_by_key(|class| std::cmp::Reverse(class.in_error));
    let is_lower_bound = jobs::cut_lists(scheduler).stopped;
    if let [only] = failed[..] {
        finding.subject.about = About::Task { job_class: only.name.clone() };
    }
    for class in failed.into_iter().take(LISTED) {
        let stuck = Count { value: class.in_error, is_lower_bound };
        finding.evidence.push(context.view.saw(Stuck::OfClass { stuck, class: class.name.clone() }));
        finding.evidence.extend(context.saw_all(jobs::names(class, NameReason::Error, evidence)));
    }
    finding
}

/// A stalled scheduler's own firings are the effect of that, and its next start recovers them.
pub fn is_stopped(scheduler: &Scheduler) -> bool {
    Progress::of(scheduler).is_stalled || has_silent_node(scheduler)
}

fn figure(stuck: u64) -> Figure {
    Figure { measure: Measure::StuckTriggers, value: stuck as f64 }
}

/// How many triggers are stuck in this way, and the state that they are in.
fn count(scheduler: &Scheduler, cause: StuckCause) -> (u64, &'static str) {
    let late_ms = |state| scheduler.lasting(|counts| counts.lateness_ms(state));
    let running_ms = scheduler.last.firings.oldest.map_or(0, |time| scheduler.last.age_ms(time));
    let unless = |is_fine: bool, state| {
        if is_fine || is_stopped(scheduler) { 0 } else { scheduler.last.in_state(state).overdue }
    };
    match cause {
        StuckCause::InError => (scheduler.last.in_state("ERROR").total, "ERROR"),
        StuckCause::Blocked => (scheduler.lasting(|counts| counts.unattended.blocked), "BLOCKED"),
        StuckCause::Acquired => {
            // A trigger that fires as a misfire is acquired late, but not for long.
            let is_held =
                scheduler.first.in_state("ACQUIRED").next_fire == scheduler.last.in_state("ACQUIRED").next_fire;
            let held =
                unless(late_ms("ACQUIRED") < LONG_OVERDUE_MS || !is_held || scheduler.watched_ms() == 0, "ACQUIRED");
            (scheduler.lasting(|counts| counts.unattended.acquired).max(held), "ACQUIRED")
        }
        StuckCause::LongRunningJob => (unless(late_ms("BLOCKED").min(running_ms) < OVERDUE_MS, "BLOCKED"), "BLOCKED"),
        _ => (scheduler.orphans, ""),
    }
}

pub fn finding(
    context: &SnapshotContext,
    scheduler: &Scheduler,
    cause: StuckCause,
    (stuck, state): (u64, &'static str),
) -> Option<Finding> {
    let name = Some(scheduler.name.clone()).filter(|_| stuck > 0)?;
    let (summary, remedy) = match cause {
        StuckCause::InError => (Stuck::InError { stuck, name }, StuckRemedy::ResetErrors),
        StuckCause::NoDetailRow => (Stuck::NoDetailRow { stuck, name }, StuckRemedy::Reschedule),
        StuckCause::LongRunningJob => (Stuck::BehindJob { stuck, name }, StuckRemedy::LookAtJob),
        _ => (Stuck::Unattended { stuck, name, state }, StuckRemedy::Release),
    };
    let lateness_ms = scheduler.last.lateness_ms(state);
    let late = (lateness_ms > 0).then(|| Stuck::Lateness { state, lateness: Micros::from_ms(lateness_ms) });
    let facts = [Stuck::Among { triggers: scheduler.triggers() }].into_iter().chain(late);
    Some(Finding {
        confidence: if cause == StuckCause::LongRunningJob { Confidence::Possible } else { Confidence::Confirmed },
        table: Some(Table::Triggers),
        figures: vec![figure(stuck)],
        evidence: facts.map(|fact| context.view.saw(fact)).collect(),
        remedy: vec![boxed(remedy)],
        expected: Some(EXPECTED),
        check_sql: list_stuck(context.set, &scheduler.name, cause),
        fixes: Vec::from_iter(release_stuck(context.set, &scheduler.name, cause)),
        ..context.finding(Some(cause.cause()), Some(scheduler), summary)
    })
}
