//! Whether a scheduler fired the triggers that came due during a snapshot, whatever the cause.
//!
//! Check-ins and NEXT_FIRE_TIME do not tell: both move on while every worker hangs, and in standby.

use crate::sources::snapshot::{Counts, LATE_MS, OVERDUE_MS, Scheduler};

/// A running scheduler with a free worker polls at least this often. It is Quartz's default `idleWaitTime`.
pub const IDLE_POLL_MS: i64 = 30_000;
/// A scheduler that knows of a trigger starts it within milliseconds, and a busy machine within a second or two.
pub const CLEARLY_LATE_MS: i64 = 5_000;
/// A trigger that another process has added is found by the next poll, so only a longer wait is sure to be a fault.
pub const SURELY_LATE_MS: i64 = IDLE_POLL_MS + CLEARLY_LATE_MS;
/// A running scheduler takes a late trigger within a misfire threshold, a misfire check and an idle poll: 60, 60 and 30 s.
pub const LONG_OVERDUE_MS: i64 = 150_000;

pub struct Progress {
    /// The triggers that were ready and came due. An older script shows only that there was at least one.
    pub due: u64,
    pub has_fired: bool,
    /// At least this many triggers fired. An older script does not count them.
    pub fired: Option<u64>,
    /// More than half of the repeating triggers that came due have not fired.
    pub has_missed_most: bool,
    /// How long the earliest trigger of the first reading had been due at the last one.
    pub first_due_ms: i64,
    /// The longest that a trigger was seen to wait, or a job to start late.
    pub lateness_ms: i64,
    /// Triggers have been due for long enough that a working scheduler would have fired them, and none has fired.
    pub is_stalled: bool,
}

/// The states in which a trigger waits only for the scheduler.
const READY: [&str; 2] = ["WAITING", "ACQUIRED"];

/// How long ago the earliest trigger that was ready in `counts` came due, at the end of the snapshot. Negative if it has not.
fn earliest_due_ms(counts: &Counts, scheduler: &Scheduler) -> Option<i64> {
    READY.iter().filter_map(|state| counts.in_state(state).next_fire).map(|time| scheduler.last.age_ms(time)).max()
}

pub fn next_due_in_ms(scheduler: &Scheduler) -> Option<i64> {
    earliest_due_ms(&scheduler.last, scheduler).map(i64::saturating_neg)
}

/// A node counts as silent only if it has not merely left the cluster. Peers remove a dead node's row within seconds, so
/// with peers it takes longer to be sure.
pub fn has_silent_node(scheduler: &Scheduler) -> bool {
    scheduler.silent_nodes().iter().any(|node| match scheduler.live_nodes() {
        0 => !scheduler.fired_after(node),
        _ => scheduler.last.age_ms(node.checked_in) >= node.interval_ms.saturating_add(OVERDUE_MS),
    })
}

impl Progress {
    pub fn of(scheduler: &Scheduler) -> Self {
        let Scheduler { first, last, .. } = scheduler;
        let first_due_ms = earliest_due_ms(first, scheduler).unwrap_or(0).max(0);
        let waits_ms = [first, last].into_iter().flat_map(|counts| READY.map(|state| counts.lateness_ms(state)));
        let mut progress = Self {
            due: first.waiting().due.max((first_due_ms >= LATE_MS).into()),
            has_fired: last.last_fire() > first.last_fire(),
            fired: None,
            has_missed_most: false,
            first_due_ms,
            lateness_ms: waits_ms.max().unwrap_or(0),
            is_stalled: false,
        };
        let mut repeats = READY.iter().any(|state| first.in_state(state).last_fire > Some(0));
        // A trigger that fires only once is deleted afterwards, and leaves no PREV_FIRE_TIME.
        let mut fired_once = first.total() > last.total() && last.waiting().due < first.waiting().due;
        if let Some(firing) = scheduler.firing() {
            progress.due = firing.due;
            progress.has_fired = firing.fired > 0 || firing.saw_job_start;
            progress.fired = Some(firing.fired).filter(|&fired| fired > 0);
            progress.has_missed_most = firing.fired < firing.due_again / 2;
            progress.lateness_ms = progress.lateness_ms.max(firing.start_lateness_ms.unwrap_or(0));
            repeats = firing.due_again > 0;
            fired_once = firing.removed > 0 && firing.due > firing.due_again;
        }
        progress.has_fired |= fired_once;
        let least_due_ms = match () {
            // One reading cannot show that a backlog is being worked off.
            () if scheduler.watched_ms() == 0 => LONG_OVERDUE_MS,
            () if repeats => CLEARLY_LATE_MS,
            () => SURELY_LATE_MS,
        };
        // Workers that are all busy for a few seconds are ordinary.
        let is_quiet = !progress.has_fired && scheduler.fired_ms_ago().is_none_or(|ago_ms| ago_ms >= IDLE_POLL_MS);
        Self { is_stalled: is_quiet && first_due_ms >= least_due_ms, ..progress }
    }
}
