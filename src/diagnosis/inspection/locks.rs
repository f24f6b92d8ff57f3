//! `lock-wait` from the samples of who blocks whom.

use super::{Examination, micros};
use crate::diagnosis::cause::Cause;
use crate::diagnosis::evidence::Evidence;
use crate::diagnosis::evidence::waiting::CRITICAL_WAIT_US;
use crate::diagnosis::finding::{Confidence, Figure, Finding, Outcome, Severity};
use crate::diagnosis::lock_wait::{EXPECTED, RULE};
use crate::diagnosis::sentences::locks::{LockFact, LockRemedy};
use crate::diagnosis::sentences::snapshots::{Reservation, WaitSeen};
use crate::diagnosis::sentences::{Sentence, Share, boxed};
use crate::diagnosis::shared::{advice, doubts};
use crate::diagnosis::sql::probes;
use crate::engine::Engine;
use crate::lang::Text;
use crate::quartz::{Client, Operation, Table};
use crate::sources::slow_log::digest::LONG_WAIT_US;
use crate::sources::snapshot::{Hold, LockWaits};

const LONG_WAIT_MS: i64 = LONG_WAIT_US as i64 / 1000;
/// One wait of half a second can be a stalled disk. One of this length in a few seconds of watching is no chance.
const LONG_SINGLE_WAIT_MS: i64 = 2000;
/// A holder that runs nothing is not waiting for a disk, so a shorter wait behind it is enough.
const LONG_IDLE_HOLD_MS: i64 = 1000;

pub fn check(evidence: &Evidence) -> Outcome {
    let mut outcome = Outcome::default();
    for exam in Examination::all(&RULE, &evidence.sets) {
        let (snapshot, waits) = (exam.seen.snapshot, &exam.seen.waits);
        let (samples, longest_ms) = (snapshot.sample_count(), waits.lengths_ms.first().copied().unwrap_or(0));
        let has_long_waits = longest_ms >= LONG_SINGLE_WAIT_MS
            || waits.lengths_ms.get(1) >= Some(&LONG_WAIT_MS)
            || waits
                .holds
                .iter()
                .any(|hold| hold.blocking_ms >= LONG_IDLE_HOLD_MS && hold.idle_samples == hold.samples);
        let is_saturated = waits.samples > 1 && 2 * waits.samples >= samples;
        let found = (has_long_waits || is_saturated).then(|| finding(&exam, is_saturated));
        let running_ms = snapshot.longest_running_ms(exam.seen.tables).max(longest_ms).max(mean_lock_ms(&exam));
        let reservation = match () {
            () if running_ms >= LONG_WAIT_MS => Some(Reservation::SlowStatement { longest: micros(running_ms) }),
            () if doubts::against_locks(exam.set).is_some() => Some(Reservation::LogDisagrees),
            () => exam.lacks_sessions(),
        };
        let summary = WaitSeen::Short { waiting: waits.samples as u64, samples: samples as u64 };
        let health = exam.health(summary, vec![figure(waits, samples)]);
        exam.conclude(&mut outcome, Vec::from_iter(found), reservation, health);
    }
    outcome
}

/// The server's statistics also have the waits that began before the first sample, or fell between two.
fn mean_lock_ms(exam: &Examination) -> i64 {
    let locks = exam.seen.cost_of(Operation::RowLock);
    (locks.time_us / locks.calls.max(1) / 1000) as i64
}

fn figure(waits: &LockWaits, samples: usize) -> Figure {
    Figure { measure: "waiting_connections", value: waits.waiter_samples as f64 / samples.max(1) as f64 }
}

fn cause(exam: &Examination, hold: Option<&Hold>, is_saturated: bool) -> (Cause, Confidence) {
    let waits = &exam.seen.waits;
    let has_long_wait = waits.lengths_ms.first() >= Some(&LONG_WAIT_MS);
    match hold {
        _ if waits.table != Some(Table::Locks) => (Cause::OtherRows, Confidence::Confirmed),
        Some(hold) if 2 * hold.idle_samples >= hold.samples => (Cause::LongTransaction, Confidence::Confirmed),
        Some(hold) if 2 * hold.quartz_samples >= hold.samples => (Cause::SlowHolder, Confidence::Confirmed),
        // It ran the application's statements, or was stuck in a commit.
        Some(_) => (Cause::LongTransaction, Confidence::Likely),
        None if is_saturated && 2 * waits.holds.len() >= waits.samples => (Cause::Saturation, Confidence::Confirmed),
        None if is_saturated && (!has_long_wait || !waits.holds.is_empty()) => (Cause::Saturation, Confidence::Likely),
        None => (Cause::UnknownHolder, Confidence::Possible),
    }
}

fn finding(exam: &Examination, is_saturated: bool) -> Finding {
    let (set, seen, waits) = (exam.set, exam.seen, &exam.seen.waits);
    let (samples, longest_ms) = (seen.snapshot.sample_count(), waits.lengths_ms.first().copied().unwrap_or(0));
    // One long hold among many short ones does not explain a queue that is always there.
    let long_holds = || waits.holds.iter().filter(|hold| hold.blocking_ms >= LONG_WAIT_MS);
    let explains_most = 2 * long_holds().map(|hold| hold.samples).sum::<usize>() >= waits.samples;
    let hold = long_holds().next().filter(|_| explains_most || !is_saturated);
    let ((cause, confidence), table) = (cause(exam, hold, is_saturated), waits.table.unwrap_or(Table::Locks));
    let summary = WaitSeen::Waits {
        table: set.shown_name(table),
        share: Share { part: waits.samples as u64, whole: samples as u64 },
        peak: waits.peak_waiters as u64,
        longest: micros(longest_ms),
    };
    let evidence = match hold {
        Some(hold) => {
            let account = format!(" ({}@{})", hold.user, hold.host);
            let share = |part: usize| Share { part: part as u64, whole: hold.samples as u64 };
            let meanwhile = WaitSeen::Held {
                blocking: micros(hold.blocking_ms),
                open: micros(hold.open_ms.unwrap_or(0).max(hold.blocking_ms)),
                idle: share(hold.idle_samples),
                in_quartz: share(hold.quartz_samples),
            };
            vec![seen.saw(LockFact::Holder { session: hold.session.to_string(), account }), seen.saw(meanwhile)]
        }
        None if waits.holds.is_empty() => vec![seen.saw(WaitSeen::NoHolder)],
        None => vec![seen.saw(WaitSeen::Turns { holders: waits.holds.len() as u64, samples: waits.samples as u64 })],
    };
    Finding {
        severity: if longest_ms >= CRITICAL_WAIT_US as i64 / 1000 { Severity::Critical } else { Severity::Warning },
        confidence,
        table: Some(table),
        figures: vec![figure(waits, samples)],
        evidence,
        reason: match cause {
            Cause::UnknownHolder => {
                Text("The snapshot does not show what the holder did.", "快照看不出持锁者当时在做什么。")
            }
            _ => cause.text(),
        },
        remedy: remedy(cause, exam),
        expected: Some(EXPECTED),
        check_sql: probes::lock_holders(set),
        ..exam.finding(Some(cause), None, summary)
    }
}

fn remedy(cause: Cause, Examination { set, .. }: &Examination) -> Vec<Box<dyn Sentence>> {
    match cause {
        Cause::LongTransaction => {
            let spring = (set.client() == Client::Java).then_some(LockRemedy::SpringTransaction);
            let timeout = (set.engine == Engine::Postgres).then_some(LockRemedy::IdleTimeout);
            [LockRemedy::CallAfterCommit].into_iter().chain(spring).chain(timeout).map(boxed).collect()
        }
        Cause::SlowHolder => vec![boxed(WaitSeen::FindSlowStatement)],
        Cause::Saturation => vec![advice::fire_in_batches(set.client()), boxed(LockRemedy::NoMoreNodes)],
        Cause::OtherRows => vec![boxed(LockRemedy::EndOtherTransaction)],
        _ => vec![boxed(LockRemedy::CatchHolder)],
    }
}
