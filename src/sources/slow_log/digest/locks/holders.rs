//! Follows who holds each of Quartz's row locks, and divides every wait by what the holder did meanwhile.

use std::collections::VecDeque;
use std::ops::Range;

use foldhash::HashMap;

use super::history::{Burst, Holder, HolderSource, LONG_WAIT_US, LockHistory, MODERATE_WAIT_US, Waits};
use super::reported_waits::ReportedWaits;
use crate::measures::{Merge, SECOND_US, grow};
use crate::quartz::{Operation, UnderLock};
use crate::sources::slow_log::digest::classes::class::{Role, SetId};
use crate::sources::slow_log::digest::collections::names::NameId;
use crate::sources::slow_log::digest::polls::history::CELL_US;
use crate::sources::slow_log::digest::runs::{Lock, RunKind, StatementRun};

/// A free lock is granted in well under this, even on a busy machine.
const WAIT_US: u64 = 10_000;
/// A server that logs a statement quicker than this has no threshold to speak of.
const NO_THRESHOLD_US: u64 = 1000;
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
/// Bounds the memory that a database with endless lock names can take.
const MAX_TRACKED: usize = 1000;

struct Watched {
    set: SetId,
    holder: Option<Holder>,
    /// The end of the last grant, or of the holder's last statement.
    last_activity_us: i64,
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

/// The locks of one database. Nothing that happens in another bears on them.
#[derive(Default)]
struct DatabaseWatch {
    locks: Vec<Watched>,
    by_id: HashMap<(SetId, u64), usize>,
    /// The locks that have a holder.
    held: Vec<usize>,
    slow_runs: VecDeque<SlowRun>,
    /// The application's latest slow statements, each with its session.
    application_runs: VecDeque<(Range<i64>, Holder)>,
    reported: ReportedWaits,
    last_end_us: Option<i64>,
    /// For each set of tables, the cell that is being filled and its number.
    cells: Vec<(SetId, i64, Burst)>,
}

#[derive(Default)]
pub struct LockWatch {
    databases: HashMap<NameId, DatabaseWatch>,
    log_end_us: i64,
    history: LockHistory,
}

fn overlap_us(a: &Range<i64>, b: &Range<i64>) -> u64 {
    a.end.min(b.end).saturating_sub(a.start.max(b.start)).max(0) as u64
}

fn time_of(run: &StatementRun) -> Range<i64> {
    let end_us = run.end_us.unwrap_or(0);
    end_us - run.duration_us as i64..end_us
}

fn holder_of(run: &StatementRun, source: HolderSource) -> Holder {
    Holder { source, user: run.user, client: run.client, session: run.session, statement: None }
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
    fn note_activity(&mut self, quiet_until_us: i64, end_us: i64, is_exact: bool) {
        let least_us = match (is_exact, self.sees_everything) {
            (false, _) => SILENCE_IN_WHOLE_SECONDS_US,
            (true, false) => SILENCE_WITH_THRESHOLD_US,
            (true, true) => SILENCE_US,
        };
        if quiet_until_us.saturating_sub(self.last_activity_us) >= least_us {
            // With a threshold the last logged grant is some victim's, and the true holder's was too quick to log.
            let holder = self.holder.filter(|_| self.sees_everything);
            remember(&mut self.silences, (self.last_activity_us..quiet_until_us, holder));
        }
        self.last_activity_us = end_us;
    }
}

impl LockWatch {
    #[inline]
    pub fn add(&mut self, run: &StatementRun) {
        self.log_end_us = self.log_end_us.max(run.end_us.unwrap_or(0));
        let watch = match run.role {
            Role::Quartz(..) => Some(self.databases.entry(run.database).or_default()),
            // Most of a log is the application's quick statements, which bear on no lock.
            Role::Other if run.kind != RunKind::Failed && run.duration_us < SLOW_STATEMENT_US => None,
            _ => self.databases.get_mut(&run.database),
        };
        if let Some(watch) = watch {
            watch.add(run, &mut self.history);
        }
    }

    pub fn finish(mut self) -> LockHistory {
        for watch in self.databases.into_values() {
            watch.cells.into_iter().for_each(|(set, _, cell)| self.history.0.entry(set).or_default().add_cell(cell));
            for (set, wait) in watch.reported.unfinished(self.log_end_us) {
                self.history.0.entry(set).or_default().unfinished.push(wait);
            }
        }
        self.history
    }
}

impl DatabaseWatch {
    #[inline]
    fn add(&mut self, run: &StatementRun, history: &mut LockHistory) {
        match run.kind {
            RunKind::Waiting { waiter } => return self.reported.begin(waiter.into(), run, run.end_us.unwrap_or(0)),
            RunKind::SeenWaiting { waiter } => return self.reported.add_seen(waiter.into(), run),
            _ => self.reported.end(run.session),
        }
        match (run.kind, run.role, run.lock) {
            (RunKind::Waited, Role::Quartz(set, Operation::RowLock), _) => {
                self.reported_wait(run, &mut history.0.entry(set).or_default().reported)
            }
            (RunKind::Call, Role::Quartz(set, _), Some(lock)) => {
                let end_us = self.end_of(run);
                self.attempt(&StatementRun { end_us, ..*run }, set, lock, history)
            }
            (RunKind::Call, Role::Quartz(..) | Role::EndsTransaction, _) => {
                self.end_of(run).into_iter().for_each(|end_us| self.statement(run, end_us))
            }
            (RunKind::Call, ..) => {
                let holder = Holder { statement: Some(run.class), ..holder_of(run, HolderSource::Timing) };
                remember(&mut self.application_runs, (time_of(run), holder))
            }
            _ => {}
        }
    }

    /// Records are written in the order in which they end, which places a time in whole seconds more closely.
    #[inline]
    fn end_of(&mut self, run: &StatementRun) -> Option<i64> {
        self.last_end_us = match (run.end_us, self.last_end_us) {
            (Some(stamp_us), Some(last_us)) if !run.is_exact => Some(last_us.clamp(stamp_us, stamp_us + SECOND_US)),
            (stamp_us, _) => stamp_us,
        };
        self.last_end_us
    }

    fn reported_wait(&self, run: &StatementRun, reported: &mut Burst) {
        let wait = time_of(run);
        reported.waits.attempts += 1;
        reported.waits.add_wait(run.duration_us, run.end_us);
        reported.waits.long_calls += u64::from(run.duration_us >= LONG_WAIT_US);
        if let Some(held) = self.holder_during(&wait, None, run.is_exact).and_then(|holder| reported.holder(holder)) {
            held.add(run.duration_us, run.end_us);
        }
    }

    /// Who held the lock during a wait, and which statement of the application's it ran meanwhile.
    fn holder_during(&self, wait: &Range<i64>, seen: Option<Holder>, is_exact: bool) -> Option<Holder> {
        let overlapping = self.application_runs.iter().filter(|(run, _)| overlap_us(run, wait) > 0);
        let longest = |is_candidate: &dyn Fn(&Range<i64>, &Holder) -> bool| {
            let candidates = overlapping.clone().filter(|(run, holder)| is_candidate(run, holder));
            candidates.max_by_key(|(run, _)| overlap_us(run, wait)).map(|(_, holder)| *holder)
        };
        match seen.or_else(|| self.reported.holder_during(wait)) {
            Some(known) => {
                let running = longest(&|_, holder| holder.session == known.session);
                Some(running.map_or(known, |holder| Holder { source: known.source, ..holder }))
            }
            None if is_exact => longest(&|run, _| wait.end - run.end <= HANDOVER_US && run.start <= wait.start),
            None => None,
        }
    }

    #[inline]
    fn statement(&mut self, run: &StatementRun, end_us: i64) {
        let is_slow = run.duration_us >= if run.quartz().is_some() { SLOW_STATEMENT_US } else { SLOW_COMMIT_US };
        let start_us = end_us - run.duration_us as i64;
        let mut held = None;
        self.held.retain(|&index| {
            let lock = &mut self.locks[index];
            let is_holders = match (run.session, run.quartz()) {
                // MySQL 5.5 logs no session.
                (0, quartz) => quartz
                    .is_some_and(|(set, operation)| set == lock.set && operation.under_lock() == UnderLock::Always),
                (session, _) => lock.holder.is_some_and(|holder| holder.session == session),
            };
            if is_holders {
                if run.duration_us < NO_THRESHOLD_US {
                    lock.sees_everything = true;
                    lock.last_quick_us = end_us;
                }
                // A slow statement's time is taken out of the silence later, whoever ran it.
                lock.note_activity(if is_slow { end_us } else { start_us }, end_us, run.is_exact);
                lock.holder = lock.holder.filter(|_| run.quartz().is_some());
                held = Some(index);
            }
            lock.holder.is_some()
        });
        if is_slow
            && run.quartz().is_none_or(|(_, operation)| held.is_some() || operation.under_lock() != UnderLock::Never)
        {
            remember(&mut self.slow_runs, SlowRun { run: start_us..end_us, quartz: run.quartz(), held });
        }
    }

    fn watched(&mut self, set: SetId, lock: Lock) -> Option<usize> {
        if !self.by_id.contains_key(&(set, lock.id.get())) && self.locks.len() < MAX_TRACKED {
            self.by_id.insert((set, lock.id.get()), self.locks.len());
            self.locks.push(Watched {
                set,
                holder: None,
                last_activity_us: i64::MIN,
                last_quick_us: i64::MIN,
                sees_everything: false,
                silences: VecDeque::new(),
            });
        }
        self.by_id.get(&(set, lock.id.get())).copied()
    }

    /// The position in `cells` of the set's cell for this time. An earlier cell goes to the history.
    fn open_cell(&mut self, set: SetId, at_us: i64, history: &mut LockHistory) -> usize {
        let number = at_us.div_euclid(CELL_US);
        let position = self.cells.iter().position(|(cells_set, ..)| *cells_set == set).unwrap_or_else(|| {
            self.cells.push((set, number, Burst::default()));
            self.cells.len() - 1
        });
        let (_, open, cell) = &mut self.cells[position];
        // A record can be a little out of order, and then stays with the open cell.
        if !(*open - 1..=*open).contains(&number) {
            *open = number;
            history.0.entry(set).or_default().add_cell(std::mem::take(cell));
        }
        position
    }

    fn attempt(&mut self, run: &StatementRun, set: SetId, lock: Lock, history: &mut LockHistory) {
        let position = self.open_cell(set, run.end_us.unwrap_or(0), history);
        let mut waits = Waits { attempts: 1, ..Waits::default() };
        let has_waited = run.duration_us >= WAIT_US;
        if has_waited {
            waits.add_wait(run.duration_us, run.end_us);
            waits.long_calls = u64::from(run.duration_us >= LONG_WAIT_US);
            let cell = &mut self.cells[position].2;
            cell.lock_names.entry(lock.name).or_default().add(run.duration_us, run.end_us);
            grow(&mut cell.moderate_us, if run.duration_us >= MODERATE_WAIT_US { run.duration_us } else { 0 });
        }
        if let (Some(index), Some(end_us)) = (self.watched(set, lock), run.end_us) {
            let watched = &mut self.locks[index];
            let is_quick = run.duration_us < NO_THRESHOLD_US;
            waits.in_full_view = u64::from(is_quick || watched.sees_everything);
            // A wait that fails shows that the silence lasted this long, and that the holder is still the same.
            watched.note_activity(end_us, end_us, run.is_exact);
            if has_waited {
                self.divide(index, position, &time_of(run), run.is_exact, &mut waits);
            }
            if !run.has_failed {
                let watched = &mut self.locks[index];
                watched.last_quick_us = if is_quick { end_us } else { watched.last_quick_us };
                watched.sees_everything = end_us.abs_diff(watched.last_quick_us) <= handover_us(run.is_exact) as u64;
                self.grant(index, holder_of(run, HolderSource::Seen));
            }
        }
        self.cells[position].2.waits.merge(&waits);
    }

    fn grant(&mut self, index: usize, holder: Holder) {
        if self.locks[index].holder.replace(holder).is_none() {
            if self.held.len() == REMEMBERED {
                self.locks[self.held.remove(0)].holder = None;
            }
            self.held.push(index);
        }
    }

    fn divide(&mut self, index: usize, position: usize, wait: &Range<i64>, is_exact: bool, waits: &mut Waits) {
        let lock = &self.locks[index];
        let wait_us = wait.end.abs_diff(wait.start);
        for slow in self.slow_runs.iter().filter(|slow| slow.quartz.is_none_or(|(set, _)| set == lock.set)) {
            let shared_us = overlap_us(&slow.run, wait).min(wait_us - waits.behind_slow_us);
            let operation = slow.quartz.map(|(_, operation)| operation);
            let is_under_lock = slow.held == Some(index)
                || (!lock.sees_everything
                    && (operation.is_some_and(|operation| operation.under_lock() == UnderLock::Always)
                        || (wait.end - slow.run.end <= handover_us(is_exact) && shared_us >= wait_us / 2)));
            if is_under_lock && shared_us > 0 {
                waits.behind_slow_us += shared_us;
                self.cells[position].2.slow_statements.entry(operation).or_default().add(shared_us, Some(wait.end));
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
        let seen = longest.and_then(|(_, holder)| *holder);
        if let Some(holder) = self.holder_during(wait, seen, is_exact).filter(|_| silent_us > 0)
            && let Some(held) = self.cells[position].2.holder(holder)
        {
            held.add(silent_us, Some(wait.end));
        }
    }
}
