//! Stuck triggers in a snapshot. No log shows them.

use super::rule::{EXPECTED, RULE, Stuck, StuckCause, StuckRemedy};
use super::sql::{list_stuck, release_stuck};
use crate::diagnosis::prelude::*;
use crate::diagnosis::rules::scheduler_stalled::{self, LONG_OVERDUE_MS};
use crate::diagnosis::shared::snapshot_context::{Inconclusive, SnapshotContext, SnapshotLimit};
use crate::sources::snapshot::Scheduler;

/// Jobs may run for long, but one that has kept its own trigger waiting for an hour deserves a look.
const LONG_BLOCKED_MS: i64 = 3_600_000;

pub fn check(evidence: &Evidence) -> Claims {
    let mut claims = Claims::default();
    for context in SnapshotContext::newest(&RULE, &evidence.sets) {
        let found = context.schedulers().iter().flat_map(|scheduler| findings(&context, scheduler)).collect();
        let tables = context.view.tables;
        let unread = (!tables.not_granted.is_empty() || !tables.not_safe.is_empty())
            .then(|| Inconclusive::unknown(SnapshotLimit::NotRead));
        let proof = context.proof(Stuck::Nothing { triggers: tables.triggers() }, vec![figure(0)]);
        context.conclude(&mut claims, found, context.lacks_counts().or(unread), proof);
    }
    claims
}

fn findings(context: &SnapshotContext, scheduler: &Scheduler) -> Vec<Finding> {
    use StuckCause::{Acquired, Blocked, InError, LongRunningJob, NoDetailRow};
    [InError, Blocked, Acquired, NoDetailRow, LongRunningJob]
        .into_iter()
        .filter_map(|cause| finding(context, scheduler, cause))
        .collect()
}

fn figure(stuck: u64) -> Figure {
    Figure { measure: "stuck_triggers", value: stuck as f64 }
}

/// How many triggers are stuck in this way, and the state that they are in.
fn count(scheduler: &Scheduler, cause: StuckCause) -> (u64, &'static str) {
    let late_ms = |state| scheduler.lasting(|counts| counts.lateness_ms(state));
    let running_ms = scheduler.last.firings.oldest.map_or(0, |time| scheduler.last.age_ms(time));
    // A stalled scheduler's own firings are the effect of that, and its next start recovers them.
    let is_stalled = scheduler_stalled::cause(scheduler).is_some();
    let unless = |is_fine: bool, state| if is_fine || is_stalled { 0 } else { scheduler.last.in_state(state).overdue };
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
        StuckCause::LongRunningJob => {
            (unless(late_ms("BLOCKED").min(running_ms) < LONG_BLOCKED_MS, "BLOCKED"), "BLOCKED")
        }
        _ => (scheduler.orphans, ""),
    }
}

fn finding(context: &SnapshotContext, scheduler: &Scheduler, cause: StuckCause) -> Option<Finding> {
    let ((stuck @ 1.., state), name) = (count(scheduler, cause), scheduler.name.clone()) else { return None };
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
