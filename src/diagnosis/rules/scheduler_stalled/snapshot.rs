//! Whether a snapshot shows that each scheduler works. `finding.rs` has the causes for one that does not.

use super::finding::{figure, finding};
use super::rule::{RULE, SignOfWork, StallCaveat, Working};
use crate::diagnosis::evidence::progress::{IDLE_POLL_MS, LONG_OVERDUE_MS, Progress, SURELY_LATE_MS, next_due_in_ms};
use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::schedule::unjudged_triggers;
use crate::sources::snapshot::PollTotals;

pub fn check(evidence: &Evidence) -> Claims {
    let newest = evidence.sets.iter().filter_map(|set| set.snapshots.last());
    let triggers = newest.map(|view| view.tables.triggers()).fold(0, u64::saturating_add);
    let mut claims = Claims::default();
    for context in SnapshotContext::newest(&RULE, &evidence.sets) {
        let judged = context.schedulers().iter().filter(|_| has_both_tables(&context));
        let found = judged.filter_map(|scheduler| finding(&context, scheduler, evidence)).collect();
        context.decide(&mut claims, found, sign_of_work(&context).map(|sign| proof(&context, sign, triggers)));
    }
    claims
}

fn has_both_tables(context: &SnapshotContext) -> bool {
    [Table::FiredTriggers, Table::SchedulerState].into_iter().all(|table| context.view.tables.was_read(table))
}

/// `triggers` are those of the whole server, as the headline speaks for it.
fn proof(context: &SnapshotContext, sign: SignOfWork, triggers: u64) -> Proof {
    let mut sign = context.view.saw(sign);
    if let paused @ 1.. = context.schedulers().iter().map(Scheduler::paused_triggers).fold(0, u64::saturating_add) {
        sign = context.view.saw(SignOfWork::WithPaused { sign, paused });
    }
    let mut headline = context.view.saw(Working::Headline { sign: sign.clone(), triggers });
    if let Some(triggers) = unjudged_triggers(context) {
        headline = context.view.saw(Working::WithUnjudged { headline, triggers });
    }
    let summary = match context.schedulers().iter().map(Scheduler::live_nodes).sum::<usize>() as u64 {
        0 => Working::WithoutCheckins { sign },
        nodes => Working::Summary { sign, nodes },
    };
    Proof { is_notable: true, headline: Some(headline), ..context.proof(summary, vec![figure(0)]) }
}

/// The sign of the largest scheduler, if every scheduler with triggers gives one.
fn sign_of_work(context: &SnapshotContext) -> Result<SignOfWork, Inconclusive> {
    let unread = || (!has_both_tables(context)).then(|| context.not_read());
    if let Some(inconclusive) = context.lacks_counts().or_else(unread).or_else(|| doubt_about_nodes(context)) {
        return Err(inconclusive);
    }
    let mut schedulers: Vec<&Scheduler> = context.schedulers().iter().collect();
    schedulers.sort_by_key(|scheduler| scheduler.triggers());
    let mut result = Err(Inconclusive::unknown(StallCaveat::Unused));
    let mut unknown = None;
    for scheduler in schedulers {
        match sign_of(context, scheduler) {
            Ok(sign) => result = Ok(sign),
            Err(doubt) if doubt.is_doubt => return Err(doubt),
            Err(other) if scheduler.triggers() > 0 => unknown = Some(other),
            Err(_) => {}
        }
    }
    unknown.map_or(result, Err)
}

fn doubt_about_nodes(context: &SnapshotContext) -> Option<Inconclusive> {
    let mut schedulers = context.schedulers().iter();
    if schedulers.clone().any(|scheduler| scheduler.live_nodes() > 0 && !scheduler.silent_nodes().is_empty()) {
        return Some(Inconclusive::doubt(StallCaveat::MissedCheckin));
    }
    let skew = Micros::from_ms(schedulers.find_map(Scheduler::clock_skew_ms)?);
    Some(Inconclusive::doubt(StallCaveat::ClocksDiffer { skew }))
}

fn sign_of(context: &SnapshotContext, scheduler: &Scheduler) -> Result<SignOfWork, Inconclusive> {
    let progress = Progress::of(scheduler);
    let name = scheduler.name.clone();
    let was_watched = scheduler.watched_ms() > 0;
    if progress.has_missed_most || (was_watched && progress.due > 0 && !progress.has_fired) {
        return Err(Inconclusive::doubt(StallCaveat::Unfired { name, due: progress.due }));
    }
    if progress.has_fired {
        return Ok(progress.fired.map_or(SignOfWork::FiredSome, |fired| SignOfWork::Fired { fired }));
    }
    let last_paused_firing = scheduler.last.in_state("PAUSED").last_fire.filter(|&time| time > 0);
    if last_paused_firing > scheduler.last.waiting().last_fire {
        return Err(Inconclusive::doubt(StallCaveat::NothingSincePause { name, paused: scheduler.paused_triggers() }));
    }
    if let Some(ago_ms) = scheduler.fired_ms_ago().filter(|&ago_ms| ago_ms < IDLE_POLL_MS && progress.due == 0) {
        return Ok(SignOfWork::FiredBefore { ago: Micros::from_ms(ago_ms) });
    }
    // A poll does not show whose it is.
    let sees_own_polls = context.schedulers().len() == 1 && context.lacks_statements().is_none();
    match next_due_in_ms(scheduler) {
        _ if context.schedulers().len() == 1 && context.view.has_polled_lately() => Ok(SignOfWork::Polled),
        Some(wait_ms) if !sees_own_polls => {
            Err(Inconclusive::unknown(StallCaveat::NothingDueFor { name, wait: Micros::from_ms(wait_ms) }))
        }
        _ => Err(too_few_polls(context.view)
            .map_or_else(|| Inconclusive::unknown(StallCaveat::NoPollYet { name }), Inconclusive::doubt)),
    }
}

/// The time of the last poll tells where the server keeps it, and otherwise their number since its statistics began.
fn too_few_polls(view: &SnapshotView) -> Option<StallCaveat> {
    if let Some(ago_ms) = view.snapshot.last_poll_ms_ago(view.tables) {
        return Some(StallCaveat::NoRecentPoll { ago: Micros::from_ms(ago_ms) });
    }
    let polls = view.statements.iter().flatten().filter(|cost| cost.statement.operation == Operation::AcquireTriggers);
    let totals = polls.map(|cost| cost.since_reset).reduce(PollTotals::plus)?;
    let length_ms = view.snapshot.ended_ms.saturating_sub(totals.since_s?.saturating_mul(1000));
    let expected = (length_ms / SURELY_LATE_MS).unsigned_abs();
    (length_ms >= LONG_OVERDUE_MS && totals.calls <= expected / 2)
        .then(|| StallCaveat::FewPolls { polls: totals.calls, length: Micros::from_ms(length_ms) })
}
