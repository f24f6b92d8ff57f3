//! Follows who holds each of Quartz's row locks, and divides every wait by what the holder did meanwhile.

use std::collections::VecDeque;
use std::ops::Range;

use foldhash::HashMap;

use super::class::SetId;
use super::measures::{Merge, Timings, grow};
use super::sequence::{Lock, StatementRun};
use super::timeline::{Recorder, SECOND_US};
use super::{Digest, NameId};
use crate::quartz::{Operation, UnderLock};

/// A free lock is granted in well under this, even on a busy machine.
const WAIT_US: u64 = 10_000;
/// A server that logs a statement quicker than this has no threshold to speak of.
const NO_THRESHOLD_US: u64 = 1000;
/// A wait that delays a firing enough for someone to notice.
pub const LONG_WAIT_US: u64 = 500_000;
/// Quartz's statements under the lock take under a millisecond each, and a whole turn a few.
const SLOW_STATEMENT_US: u64 = 50_000;
/// A commit waits for a disk or a replica. Below this it is the ordinary cost of a turn.
const SLOW_COMMIT_US: u64 = 250_000;
/// A pause longer than Quartz makes between two statements of a turn.
const SILENCE_US: i64 = 100_000;
/// Where the log has a threshold, a whole turn of quick statements looks like silence.
const SILENCE_WITH_THRESHOLD_US: i64 = 250_000;
/// Whole-second times that differ by two have a full second between them.
const SILENCE_IN_WHOLE_SECONDS_US: i64 = 2 * SECOND_US;
/// A lock passes on this soon after its holder's last slow statement.
const HANDOVER_US: i64 = 100_000;
/// How many silences, slow statements and held locks are remembered. A wait seldom spans more.
const REMEMBERED: usize = 32;
/// Bounds the memory that a log with endless lock names or sessions can take.
const MAX_TRACKED: usize = 10_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Holder {
    pub user: NameId,
    pub client: NameId,
    pub session: u64,
}

/// The row-lock statements of one period.
#[derive(Clone, Copy, Debug, Default)]
pub struct Waits {
    pub attempts: u64,
    /// Those that were made while the log had no threshold.
    pub in_full_view: u64,
    /// Those that had to wait, and of them those that waited long.
    pub waited: Timings,
    pub long_calls: u64,
    /// Waiting while the holder ran nothing of Quartz's.
    pub behind_silence_us: u64,
    pub behind_slow_us: u64,
    /// Waiting while the lock passed from one quick turn to the next.
    pub behind_turns_us: u64,
    /// Waiting that times in whole seconds cannot place.
    pub untimed_us: u64,
}

impl Waits {
    /// Whether attempts that did not wait are in the log too.
    pub fn are_complete(&self) -> bool {
        self.in_full_view > self.attempts / 2
    }
}

impl Merge for Waits {
    fn merge(&mut self, other: &Self) {
        self.attempts += other.attempts;
        self.in_full_view += other.in_full_view;
        self.waited.merge(&other.waited);
        self.long_calls += other.long_calls;
        grow(&mut self.behind_silence_us, other.behind_silence_us);
        grow(&mut self.behind_slow_us, other.behind_slow_us);
        grow(&mut self.behind_turns_us, other.behind_turns_us);
        grow(&mut self.untimed_us, other.untimed_us);
    }
}

struct Watched {
    set: SetId,
    holder: Option<Holder>,
    /// The end of the last grant, or of the holder's last statement.
    last_sign_us: i64,
    /// The end of the last statement under the lock that any threshold would have hidden.
    last_quick_us: i64,
    /// Such a statement was logged in this turn or just before it. Each turn must show that anew, as thresholds change.
    sees_everything: bool,
    silences: VecDeque<(Range<i64>, Option<Holder>)>,
}

struct SlowRun {
    run: Range<i64>,
    quartz: Option<(SetId, Operation)>,
    /// The lock that its session is known to have held.
    held: Option<usize>,
}

#[derive(Default)]
pub struct LockWatch {
    locks: Vec<Watched>,
    by_id: HashMap<(SetId, u64), usize>,
    /// The locks that have a holder.
    held: Vec<usize>,
    slow_runs: VecDeque<SlowRun>,
    last_end_us: Option<i64>,
    waits: Recorder<SetId, Waits>,
    digest: Digest,
}

fn overlap_us(a: &Range<i64>, b: &Range<i64>) -> u64 {
    a.end.min(b.end).saturating_sub(a.start.max(b.start)).max(0) as u64
}

fn handover_us(is_exact: bool) -> i64 {
    if is_exact { HANDOVER_US } else { SECOND_US }
}

fn remember<T>(recent: &mut VecDeque<T>, item: T) {
    if recent.len() == REMEMBERED {
        recent.pop_front();
    }
    recent.push_back(item);
}

impl Watched {
    /// Notes that something happened under the lock, after `quiet_until_us`.
    #[inline]
    fn sign(&mut self, quiet_until_us: i64, end_us: i64, is_exact: bool) {
        let least_us = match (is_exact, self.sees_everything) {
            (false, _) => SILENCE_IN_WHOLE_SECONDS_US,
            (true, false) => SILENCE_WITH_THRESHOLD_US,
            (true, true) => SILENCE_US,
        };
        if quiet_until_us.saturating_sub(self.last_sign_us) >= least_us {
            // With a threshold the last logged grant is some victim's, and the true holder's was too quick to log.
            let holder = self.holder.filter(|_| self.sees_everything);
            remember(&mut self.silences, (self.last_sign_us..quiet_until_us, holder));
        }
        self.last_sign_us = end_us;
    }
}

impl LockWatch {
    #[inline]
    pub fn add(&mut self, run: &StatementRun) {
        self.last_end_us = self.end_of(run);
        match (run.quartz, run.lock, self.last_end_us) {
            (Some((set, _)), Some(lock), end_us) => self.attempt(&StatementRun { end_us, ..*run }, set, lock),
            (_, _, Some(end_us)) => self.statement(run, end_us),
            _ => {}
        }
    }

    /// Some MariaDB releases stamp a record with its start. It is written at its end, so after the record before it.
    #[inline]
    fn end_of(&self, run: &StatementRun) -> Option<i64> {
        match (run.end_us, self.last_end_us) {
            (Some(stamp_us), Some(last_us)) if !run.is_exact => {
                Some(last_us.clamp(stamp_us, stamp_us.saturating_add_unsigned(run.duration_us)))
            }
            (stamp_us, _) => stamp_us,
        }
    }

    #[inline]
    fn statement(&mut self, run: &StatementRun, end_us: i64) {
        let is_slow = run.duration_us >= if run.quartz.is_some() { SLOW_STATEMENT_US } else { SLOW_COMMIT_US };
        let start_us = end_us - run.duration_us as i64;
        let mut held = None;
        self.held.retain(|&index| {
            let lock = &mut self.locks[index];
            let is_holders = match (run.session, run.quartz) {
                // MySQL 5.5 logs no session.
                (0, quartz) => quartz
                    .is_some_and(|(set, operation)| set == lock.set && operation.under_lock() == UnderLock::Always),
                (session, _) => lock.holder.is_some_and(|holder| holder.session == session),
            };
            if is_holders {
                if run.duration_us < NO_THRESHOLD_US {
                    (lock.sees_everything, lock.last_quick_us) = (true, end_us);
                }
                // A slow statement's time is taken out of the silence later, whoever ran it.
                lock.sign(if is_slow { end_us } else { start_us }, end_us, run.is_exact);
                lock.holder = lock.holder.filter(|_| run.quartz.is_some());
                held = Some(index);
            }
            lock.holder.is_some()
        });
        if is_slow
            && run.quartz.is_none_or(|(_, operation)| held.is_some() || operation.under_lock() != UnderLock::Never)
        {
            remember(&mut self.slow_runs, SlowRun { run: start_us..end_us, quartz: run.quartz, held });
        }
    }

    fn watched(&mut self, set: SetId, lock: Lock) -> Option<usize> {
        if !self.by_id.contains_key(&(set, lock.id)) && self.locks.len() < MAX_TRACKED {
            self.by_id.insert((set, lock.id), self.locks.len());
            self.locks.push(Watched {
                set,
                holder: None,
                last_sign_us: i64::MIN,
                last_quick_us: i64::MIN,
                sees_everything: false,
                silences: VecDeque::new(),
            });
        }
        self.by_id.get(&(set, lock.id)).copied()
    }

    fn attempt(&mut self, run: &StatementRun, set: SetId, lock: Lock) {
        let mut waits = Waits { attempts: 1, ..Waits::default() };
        let has_waited = run.duration_us >= WAIT_US;
        if has_waited {
            waits.waited.add(run.duration_us, run.end_us);
            waits.long_calls = u64::from(run.duration_us >= LONG_WAIT_US);
            self.digest.waited_locks.entry((set, lock.name)).or_default().add(run.duration_us, run.end_us);
        }
        if let (Some(index), Some(end_us)) = (self.watched(set, lock), run.end_us) {
            let watched = &mut self.locks[index];
            let is_quick = run.duration_us < NO_THRESHOLD_US;
            waits.in_full_view = u64::from(is_quick || watched.sees_everything);
            // A wait that fails shows that the silence lasted this long, and that the holder is still the same.
            watched.sign(end_us, end_us, run.is_exact);
            if has_waited {
                self.divide(index, &(end_us - run.duration_us as i64..end_us), run.is_exact, &mut waits);
            }
            if !run.has_failed {
                let watched = &mut self.locks[index];
                watched.last_quick_us = if is_quick { end_us } else { watched.last_quick_us };
                watched.sees_everything = end_us.abs_diff(watched.last_quick_us) <= handover_us(run.is_exact) as u64;
                self.grant(index, Holder { user: lock.user, client: run.client, session: run.session });
            }
        }
        self.waits.cell(set, run.end_us.unwrap_or(0)).merge(&waits);
    }

    fn grant(&mut self, index: usize, holder: Holder) {
        if self.locks[index].holder.replace(holder).is_none() {
            if self.held.len() == REMEMBERED {
                self.locks[self.held.remove(0)].holder = None;
            }
            self.held.push(index);
        }
    }

    fn divide(&mut self, index: usize, wait: &Range<i64>, is_exact: bool, waits: &mut Waits) {
        let (lock, wait_us) = (&self.locks[index], wait.end.abs_diff(wait.start));
        for slow in self.slow_runs.iter().filter(|slow| slow.quartz.is_none_or(|(set, _)| set == lock.set)) {
            let shared_us = overlap_us(&slow.run, wait).min(wait_us - waits.behind_slow_us);
            let operation = slow.quartz.map(|(_, operation)| operation);
            let is_under_lock = slow.held == Some(index)
                || (!lock.sees_everything
                    && (operation.is_some_and(|operation| operation.under_lock() == UnderLock::Always)
                        || (wait.end - slow.run.end <= handover_us(is_exact) && shared_us >= wait_us / 2)));
            if is_under_lock && shared_us > 0 {
                waits.behind_slow_us += shared_us;
                self.digest.slow_holders.entry((lock.set, operation)).or_default().add(shared_us, Some(wait.end));
            }
        }
        let unexplained_us = wait_us - waits.behind_slow_us;
        let silent_us = lock.silences.iter().map(|(silence, _)| overlap_us(silence, wait)).fold(0, u64::saturating_add);
        let silent_us = silent_us.min(wait_us).saturating_sub(waits.behind_slow_us);
        // In a log with a threshold, a short wait that stands alone could have any cause.
        if lock.sees_everything || silent_us >= SILENCE_WITH_THRESHOLD_US as u64 {
            waits.behind_silence_us = silent_us;
        }
        *if is_exact { &mut waits.behind_turns_us } else { &mut waits.untimed_us } = unexplained_us - silent_us;
        let longest = lock.silences.iter().max_by_key(|(silence, _)| overlap_us(silence, wait));
        if let Some(&(_, Some(holder))) =
            longest.filter(|_| silent_us > 0 && self.digest.idle_holders.len() < MAX_TRACKED)
        {
            self.digest.idle_holders.entry((lock.set, holder)).or_default().add(silent_us, Some(wait.end));
        }
    }

    pub fn finish(self) -> Digest {
        Digest { waits: self.waits.finish(), ..self.digest }
    }
}
