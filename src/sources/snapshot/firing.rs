//! Whether the triggers that came due during a snapshot have fired, whatever the cause.

use super::in_ms;
use super::record::Triggers;
use super::scheduler::{Counts, Scheduler};

/// The states of a trigger that only waits for a scheduler. A BLOCKED one waits for its own job.
const READY: [&str; 2] = ["WAITING", "ACQUIRED"];

/// One scheduler's triggers between the two readings. Each figure counts triggers, and not firings.
///
/// The misfire handler moves NEXT_FIRE_TIME without a firing, so `unfired` can be 0 while nothing runs: compare `due` with
/// `fired` too. And `fired` above 0 shows only that some triggers fire: look at `unfired` too.
#[derive(Debug, Default, PartialEq)]
pub struct Firing {
    /// Ready at the first reading, and due then or at least `LATE_MS` before the last.
    pub due: u64,
    /// Those of `due` that had fired before. A trigger that fires only once is deleted, and never counts as `fired`.
    pub due_again: u64,
    /// At least this many have a new PREV_FIRE_TIME. They need not all be among `due`.
    pub fired: u64,
    /// Ready at the last reading, and due for `LATE_MS` or longer.
    pub unfired: u64,
    /// Ready at the last reading, and due since before the first.
    pub passed_over: u64,
    /// How long the latest ready trigger had been due at the last reading, or 0.
    pub longest_wait_ms: i64,
    /// How many fewer triggers there were at the end. They fired for the last time, or were removed.
    pub removed: u64,
    /// Whether FIRED_TRIGGERS showed a job that started between the readings. A quick job is seldom caught.
    pub saw_job_start: bool,
    /// The most that FIRED_TIME was after SCHED_TIME, among the firings since the script's start that were caught.
    /// A misfire rewrites SCHED_TIME, so the real lateness can be more.
    pub start_lateness_ms: Option<i64>,
    /// The same among all jobs that were running, however long ago they started.
    pub running_start_lateness_ms: Option<i64>,
}

fn sum(rows: &[&Triggers], of: fn(&Triggers) -> u64) -> u64 {
    rows.iter().fold(0, |sum, row| of(row).saturating_add(sum))
}

impl Counts {
    fn all(&self) -> Vec<&Triggers> {
        self.by_state.iter().collect()
    }

    fn ready(&self) -> Vec<&Triggers> {
        self.by_state.iter().filter(|row| READY.contains(&row.state.as_str())).collect()
    }

    pub(super) fn newest_previous_fire(&self) -> Option<i64> {
        self.by_state.iter().filter_map(|row| row.last_fire).filter(|&time| time > 0).max()
    }
}

impl Scheduler {
    /// `None` before revision 1, and without two readings.
    pub fn firing(&self) -> Option<Firing> {
        let nodes = self.watched.as_ref().filter(|_| self.watched_ms() > 0)?;
        let work = || nodes.values().flat_map(|node| node.work.values());
        let before = self.first.ready();
        let after = self.last.ready();
        let starts = work().filter_map(|work| work.newest_start);
        Some(Firing {
            due: sum(&before, |row| row.due_soon),
            due_again: sum(&before, |row| row.due_soon_again),
            fired: self.fired(),
            unfired: sum(&after, |row| row.late),
            passed_over: sum(&after, |row| row.passed_over),
            longest_wait_ms: READY.iter().map(|state| self.last.lateness_ms(state)).max().unwrap_or(0),
            removed: sum(&self.first.all(), |row| row.total).saturating_sub(self.triggers()),
            // A start that the first reading already showed is not new, even if its node's clock is ahead.
            saw_job_start: starts
                .max()
                .is_some_and(|start| in_ms(start) > self.first.at_ms && Some(start) > self.first.firings.newest),
            start_lateness_ms: work().filter_map(|work| work.recent_late_ms).max().map(|late_ms| late_ms.max(0)),
            running_start_lateness_ms: work().filter_map(|work| work.late_ms).max().map(|late_ms| late_ms.max(0)),
        })
    }

    /// PREV_FIRE_TIME is when a firing was due. So a trigger that fired late does not have a recent one, but it has
    /// passed one of the earlier moments that both readings count from.
    fn fired(&self) -> u64 {
        let before = self.first.all();
        let after = self.last.all();
        let growth = |of: fn(&Triggers) -> u64| sum(&after, of).saturating_sub(sum(&before, of));
        let has_moved = self.last.newest_previous_fire() > self.first.newest_previous_fire();
        // If a node's clock is ahead, an old firing also lies after the first reading.
        let recent = if has_moved { sum(&after, |row| row.fired).max(1) } else { 0 };
        recent.max(growth(|row| row.fired_in_minutes)).max(growth(|row| row.fired_in_hours))
    }

    /// Triggers that somebody has paused, at the last reading.
    pub fn paused_triggers(&self) -> u64 {
        self.last.in_state("PAUSED").total.saturating_add(self.last.in_state("PAUSED_BLOCKED").total)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::engine::Engine;
    use crate::sources::snapshot::testing::{END_MS, START_MS, Script};

    fn firing(script: Script) -> Option<Firing> {
        script.read().sets[0].schedulers[0].firing()
    }

    fn last_reading(fields: serde_json::Value) -> Firing {
        let script = Script::firing(Engine::MySql)
            .change(json!({"qrtz": "triggers"}), json!({"last_fire": START_MS - 1000, "fired": 0}));
        firing(script.change(json!({"qrtz": "triggers", "reading": 2}), fields)).unwrap()
    }

    #[test]
    fn an_older_script_or_a_single_reading_measures_nothing() {
        assert_eq!(firing(Script::healthy(Engine::MySql)), None);
        assert_eq!(firing(Script::firing(Engine::MySql).without(json!({"qrtz": "counted", "reading": 2}))), None);
        assert_eq!(
            firing(Script::firing(Engine::MySql)).map(|counts| (counts.due, counts.fired, counts.unfired)),
            Some((6, 6, 0))
        );
    }

    #[test]
    fn a_trigger_that_the_misfire_handler_moved_has_not_fired() {
        let moved = last_reading(json!({"next_fire": END_MS + 2000}));
        assert_eq!((moved.due, moved.fired, moved.unfired), (6, 0, 0));
    }

    #[test]
    fn a_late_firing_counts_and_an_old_one_by_a_fast_clock_does_not() {
        assert_eq!(last_reading(json!({"fired_in_hours": 506})).fired, 500);
        assert_eq!(last_reading(json!({"fired": 6})).fired, 0);
    }
}
