//! Lock waits in a snapshot, from the samples of who blocks whom.

use super::chain;
use super::rule::{EXPECTED, HOLDER_NOT_SEEN, LockCause, LockFact, LockHarm, LockRemedy, RULE, WaitSeen};
use crate::diagnosis::evidence::waiting::CRITICAL_WAIT_US;
use crate::diagnosis::prelude::*;
use crate::sources::slow_log::digest::LONG_WAIT_US;
use crate::sources::snapshot::{Hold, LockWaits};

const LONG_WAIT_MS: i64 = LONG_WAIT_US as i64 / 1000;
/// One wait of half a second can be a stalled disk. One of this length in a few seconds of watching is no chance.
const LONG_SINGLE_WAIT_MS: i64 = 2000;
/// A holder that runs nothing is not waiting for a disk, so a shorter wait behind it is enough.
const LONG_IDLE_HOLD_MS: i64 = 1000;

pub fn check(evidence: &Evidence) -> Claims {
    let mut claims = Claims::default();
    for context in SnapshotContext::all(&RULE, &evidence.sets) {
        let snapshot = context.view.snapshot;
        let waits = &context.view.waits;
        let samples = snapshot.sample_count();
        let longest_ms = waits.lengths_ms.first().copied().unwrap_or(0);
        let has_long_waits = longest_ms >= LONG_SINGLE_WAIT_MS
            || waits.lengths_ms.get(1) >= Some(&LONG_WAIT_MS)
            || waits
                .holds
                .iter()
                .any(|hold| hold.blocking_ms >= LONG_IDLE_HOLD_MS && hold.idle_samples == hold.samples);
        let is_saturated = waits.samples > 1 && 2 * waits.samples >= samples;
        let found = chain::table_lock(&context)
            .or_else(|| (has_long_waits || is_saturated).then(|| finding(&context, is_saturated)));
        let running_ms = snapshot.longest_running_ms(context.view.tables).max(longest_ms).max(mean_lock_ms(&context));
        let slow = SnapshotLimit::SlowStatement { longest: Micros::from_ms(running_ms) };
        let inconclusive = (running_ms >= LONG_WAIT_MS).then(|| Inconclusive::doubt(slow)).or(context.lacks_sessions());
        let summary = WaitSeen::Short { waiting: waits.samples as u64, samples: samples as u64 };
        let proof = context.proof(summary, vec![figure(waits, samples)]);
        context.conclude(&mut claims, Vec::from_iter(found), inconclusive, proof);
    }
    claims
}

/// The server's statistics also have the waits that began before the first sample, or fell between two.
fn mean_lock_ms(context: &SnapshotContext) -> i64 {
    (context.view.cost_of(Operation::RowLock).mean_us() / 1000) as i64
}

fn figure(waits: &LockWaits, samples: usize) -> Figure {
    Figure { measure: Measure::WaitingConnections, value: waits.waiter_samples as f64 / samples.max(1) as f64 }
}

/// The holder is one connection of a scheduler's pool, in which nothing else moves, and a node has stopped checking in.
/// An application that forgot to commit goes on with its other connections, and a console has only one.
fn frozen_node(view: &SnapshotView, hold: &Hold) -> Option<WaitSeen> {
    let client = view.snapshot.client_activity(&hold.host, Some(&hold.user))?;
    let is_frozen = hold.idle_samples == hold.samples && client.working_samples == 0 && client.open > 1;
    let chains = view.snapshot.lock_chains(view.tables);
    let has_quartz_user = chains.iter().any(|chain| chain.waiter.user == hold.user);
    // The nodes that wait behind the frozen one fall silent too, but later.
    let nodes = view.tables.schedulers.iter().flat_map(Scheduler::nodes).filter(|node| node.is_silent);
    let node = nodes.max_by_key(|node| node.checked_in_ms_ago).filter(|_| is_frozen && has_quartz_user)?;
    let silent = Micros::from_ms(node.checked_in_ms_ago?);
    Some(WaitSeen::HostIdle { host: hold.host.clone(), open: client.open.into(), node: node.name, silent })
}

fn main_operation(hold: &Hold) -> Option<&'static str> {
    hold.operations.iter().max_by_key(|(_, samples)| **samples).map(|(operation, _)| operation.id())
}

/// Quartz can wait for another table's row while it holds LOCKS. Most statements then queue on LOCKS, but the holder at the
/// head of the chain has only that row.
fn held_table(view: &SnapshotView, hold: Option<&Hold>) -> Option<Table> {
    let chains = view.snapshot.lock_chains(view.tables);
    let on_rows =
        chains.iter().filter(|chain| chain.holder().zip(hold).is_some_and(|(head, hold)| head.session == hold.session));
    let tables: Vec<Table> = on_rows.filter_map(|chain| chain.waiter.table).collect();
    view.waits.table.filter(|table| tables.is_empty() || tables.contains(table)).or(tables.first().copied())
}

fn cause(context: &SnapshotContext, hold: Option<&Hold>, is_saturated: bool) -> (LockCause, Confidence) {
    let waits = &context.view.waits;
    let has_long_wait = waits.lengths_ms.first() >= Some(&LONG_WAIT_MS);
    match hold {
        _ if held_table(context.view, hold) != Some(Table::Locks) => (LockCause::OtherRows, Confidence::Confirmed),
        Some(hold) if 2 * hold.idle_samples >= hold.samples => (LockCause::LongTransaction, Confidence::Confirmed),
        Some(hold) if 2 * hold.quartz_samples >= hold.samples => (LockCause::SlowHolder, Confidence::Confirmed),
        // It ran the application's statements, or was stuck in a commit.
        Some(_) => (LockCause::LongTransaction, Confidence::Likely),
        None if is_saturated && 2 * waits.holds.len() >= waits.samples => {
            (LockCause::Saturation, Confidence::Confirmed)
        }
        None if is_saturated && (!has_long_wait || !waits.holds.is_empty()) => {
            (LockCause::Saturation, Confidence::Likely)
        }
        None => (LockCause::UnknownHolder, Confidence::Possible),
    }
}

fn finding(context: &SnapshotContext, is_saturated: bool) -> Finding {
    let set = context.set;
    let view = context.view;
    let waits = &context.view.waits;
    let samples = view.snapshot.sample_count();
    let longest_ms = waits.lengths_ms.first().copied().unwrap_or(0);
    // One long hold among many short ones does not explain a queue that is always there.
    let long_holds = || waits.holds.iter().filter(|hold| hold.blocking_ms >= LONG_WAIT_MS);
    let explains_most = 2 * long_holds().map(|hold| hold.samples).sum::<usize>() >= waits.samples;
    let hold = long_holds().next().filter(|_| explains_most || !is_saturated);
    let frozen = hold.and_then(|hold| frozen_node(view, hold));
    let (cause, confidence) =
        if frozen.is_some() { (LockCause::FrozenNode, Confidence::Likely) } else { cause(context, hold, is_saturated) };
    let slow_operation = hold.and_then(main_operation).filter(|_| cause == LockCause::SlowHolder);
    let table = held_table(view, hold).unwrap_or(Table::Locks);
    let summary = WaitSeen::Waits {
        table: set.shown_name(table),
        share: Share { part: waits.samples as u64, whole: samples as u64 },
        peak: waits.peak_waiters as u64,
        longest: Micros::from_ms(longest_ms),
    };
    let mut evidence = match hold {
        Some(hold) => {
            let account = format!(" ({}@{})", hold.user, hold.host);
            let share = |part: usize| Share { part: part as u64, whole: hold.samples as u64 };
            let meanwhile = WaitSeen::Held {
                blocking: Micros::from_ms(hold.blocking_ms),
                open: Micros::from_ms(hold.open_ms.unwrap_or(0).max(hold.blocking_ms)),
                idle: share(hold.idle_samples),
                in_quartz: share(hold.quartz_samples),
            };
            vec![view.saw(LockFact::Holder { session: hold.session.to_string(), account }), view.saw(meanwhile)]
        }
        None if waits.holds.is_empty() => vec![view.saw(WaitSeen::NoHolder)],
        None => vec![view.saw(WaitSeen::Turns { holders: waits.holds.len() as u64, samples: waits.samples as u64 })],
    };
    evidence.extend(context.saw_all(frozen.or(slow_operation.map(|name| WaitSeen::HolderRan { name }))));
    Finding {
        severity: if longest_ms >= CRITICAL_WAIT_US as i64 / 1000 { Severity::Critical } else { Severity::Warning },
        confidence,
        harm: (longest_ms >= LONG_WAIT_MS)
            .then(|| view.saw(LockHarm::HeldUpAtLeast { longest: Micros::from_ms(longest_ms) })),
        table: Some(table),
        figures: vec![figure(waits, samples)],
        evidence,
        reason: match cause {
            LockCause::UnknownHolder => HOLDER_NOT_SEEN,
            _ => cause.cause().text,
        },
        remedy: slow_operation.map_or_else(|| cause.remedy(set), |name| vec![boxed(LockRemedy::SpeedUp { name })]),
        expected: Some(EXPECTED),
        check_sql: probes::lock_holders(set),
        ..context.finding(Some(cause.cause()), None, summary)
    }
}
