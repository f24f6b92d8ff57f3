//! A stalled scheduler in a snapshot, by its overdue triggers and its check-ins.

use super::rule::{EXPECTED, RULE, Stall, StallCause, StallCaveat, StallRemedy};
use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::snapshot_context::{Inconclusive, SnapshotContext, SnapshotLimit};
use crate::sources::snapshot::{Activity, OVERDUE_MS, Scheduler};

/// A running scheduler takes a late trigger within a misfire threshold, a misfire check and an idle poll: 60, 60 and 30 s.
pub const LONG_OVERDUE_MS: i64 = 150_000;
/// An outage is noticed within a day. Rows that are older, beside a scheduler that runs, are those of an old name.
const LEFT_BEHIND_MS: i64 = 86_400_000;

pub fn check(evidence: &Evidence) -> Claims {
    let newest = evidence.sets.iter().filter_map(|set| set.snapshots.last());
    let triggers = newest.map(|view| view.tables.triggers()).fold(0, u64::saturating_add);
    let mut claims = Claims::default();
    for context in SnapshotContext::newest(&RULE, &evidence.sets) {
        let judged = context.schedulers().iter().filter(|_| has_both_tables(&context));
        let found = judged.filter_map(|scheduler| finding(&context, scheduler)).collect();
        let nodes = context.schedulers().iter().map(Scheduler::live_nodes).sum::<usize>() as u64;
        let summary = if nodes > 0 { Stall::CheckingIn { nodes } } else { Stall::RunningAlone };
        let headline = Some(context.view.saw(Stall::Healthy { triggers }));
        let proof = Proof { is_notable: true, headline, ..context.proof(summary, vec![figure(0)]) };
        context.conclude(&mut claims, found, context.lacks_counts().or_else(|| inconclusive(&context)), proof);
    }
    claims
}

fn has_both_tables(context: &SnapshotContext) -> bool {
    [Table::FiredTriggers, Table::SchedulerState].into_iter().all(|table| context.view.tables.was_read(table))
}

fn inconclusive(context: &SnapshotContext) -> Option<Inconclusive> {
    let schedulers = context.schedulers();
    if !has_both_tables(context) {
        return Some(Inconclusive::unknown(SnapshotLimit::NotRead));
    }
    if schedulers.iter().any(|own| own.live_nodes() > 0 && !own.silent_nodes().is_empty()) {
        return Some(Inconclusive::doubt(StallCaveat::MissedCheckin));
    }
    if let Some(skew_ms) = schedulers.iter().find_map(Scheduler::clock_skew_ms) {
        return Some(Inconclusive::doubt(StallCaveat::ClocksDiffer { skew: Micros::from_ms(skew_ms) }));
    }
    match schedulers.iter().find(|own| own.last.waiting().total > 0 && !is_running(context, own)) {
        Some(unseen) => Some(Inconclusive::unknown(StallCaveat::NoSignOfLife { name: unseen.name.clone() })),
        None => {
            (!schedulers.iter().any(|own| is_running(context, own))).then(|| Inconclusive::unknown(StallCaveat::Unused))
        }
    }
}

fn figure(overdue: u64) -> Figure {
    Figure { measure: "overdue_triggers", value: overdue as f64 }
}

/// A poll does not show whose it is, so it is a sign of life only where the tables have one scheduler.
fn is_running(context: &SnapshotContext, scheduler: &Scheduler) -> bool {
    let polls =
        [Operation::AcquireTriggers, Operation::MisfireCount].map(|operation| context.view.cost_of(operation).calls);
    scheduler.activity() > Activity::Unseen || (context.schedulers().len() == 1 && polls != [0, 0])
}

/// What is wrong with a scheduler, taken alone.
pub fn cause(scheduler: &Scheduler) -> Option<StallCause> {
    let lateness_ms = scheduler.lasting(|counts| counts.lateness_ms("WAITING"));
    let has_peers = scheduler.live_nodes() > 0;
    // Peers remove a dead node's row within seconds, so with peers it takes longer to be sure.
    let has_silent_node = scheduler.silent_nodes().iter().any(|node| match has_peers {
        true => scheduler.last.age_ms(node.checked_in) >= node.interval_ms.saturating_add(OVERDUE_MS),
        false => !scheduler.fired_after(node),
    });
    let may_be_busy = has_peers || (scheduler.last.firings.executing > 0 && !has_silent_node);
    match scheduler.activity() {
        Activity::Unseen if lateness_ms >= OVERDUE_MS && !may_be_busy => Some(StallCause::NoNode),
        Activity::Unseen | Activity::CheckingIn if lateness_ms >= LONG_OVERDUE_MS => Some(StallCause::NotFiring),
        _ => has_silent_node.then_some(StallCause::SilentNode),
    }
}

fn finding(context: &SnapshotContext, scheduler: &Scheduler) -> Option<Finding> {
    const LISTED: usize = 3;
    let last = &scheduler.last;
    let name = scheduler.name.clone();
    let silent = scheduler.silent_nodes();
    let overdue = last.waiting().overdue;
    let lateness_ms = last.lateness_ms("WAITING");
    let has_successor = scheduler.activity() == Activity::Unseen
        && context.schedulers().iter().any(|other| other.activity() > Activity::Unseen);
    let is_long_gone = scheduler.triggers() == 0 || scheduler.silent_ms().unwrap_or(lateness_ms) >= LEFT_BEHIND_MS;
    let cause = match cause(scheduler)? {
        _ if has_successor && is_long_gone => StallCause::LeftBehind,
        StallCause::NoNode if is_running(context, scheduler) => {
            (lateness_ms >= LONG_OVERDUE_MS).then_some(StallCause::NotFiring)?
        }
        // It polls without checking in, so it has left its cluster.
        StallCause::SilentNode if scheduler.live_nodes() == 0 && is_running(context, scheduler) => return None,
        cause => cause,
    };
    // A node whose clock is behind looks silent too, until it is seen to miss a check-in.
    let missed_checkin = silent.iter().any(|node| scheduler.watched_ms() > node.interval_ms);
    let (severity, confidence, remedy) = match cause {
        StallCause::LeftBehind => (Severity::Info, Confidence::Likely, StallRemedy::RemoveOldName),
        _ if has_successor => (Severity::Warning, Confidence::Likely, StallRemedy::StartOrRemove),
        StallCause::NoNode if lateness_ms >= LONG_OVERDUE_MS => {
            (Severity::Critical, Confidence::Confirmed, StallRemedy::Start)
        }
        StallCause::NoNode => (Severity::Critical, Confidence::Likely, StallRemedy::Start),
        StallCause::NotFiring => (Severity::Critical, Confidence::Likely, StallRemedy::LookAtThreads),
        _ if scheduler.live_nodes() > 0 => (Severity::Warning, Confidence::Likely, StallRemedy::LookAtPeers),
        _ => (
            Severity::Warning,
            if missed_checkin { Confidence::Confirmed } else { Confidence::Likely },
            StallRemedy::Start,
        ),
    };
    let summary = match cause {
        StallCause::LeftBehind => Stall::LeftBehind { name, triggers: scheduler.triggers() },
        StallCause::SilentNode => Stall::Silent { name, silent: silent.len() as u64, nodes: last.nodes.len() as u64 },
        _ => Stall::Overdue { name, overdue, lateness: Micros::from_ms(lateness_ms) },
    };
    let fired =
        scheduler.fired_ms_ago().map_or(Stall::NeverFired, |ago| Stall::LastFired { ago: Micros::from_ms(ago) });
    let nodes = silent.iter().take(LISTED).map(|node| Stall::LastCheckin {
        node: node.name.clone(),
        ago: Micros::from_ms(last.age_ms(node.checked_in)),
        interval: Micros::from_ms(node.interval_ms),
    });
    let now = Stall::Now { nodes: scheduler.live_nodes() as u64, executing: last.firings.executing };
    Some(Finding {
        severity,
        confidence,
        table: Some(if cause == StallCause::SilentNode { Table::SchedulerState } else { Table::Triggers }),
        figures: vec![figure(overdue)],
        evidence: [fired].into_iter().chain(nodes).chain([now]).map(|fact| context.view.saw(fact)).collect(),
        remedy: vec![boxed(remedy)],
        expected: Some(EXPECTED),
        check_sql: probes::schedulers(context.set),
        ..context.finding(Some(cause.cause()), Some(scheduler), summary)
    })
}
