//! The runs that triggers have missed since, or at, their last firing, or since their start.

use std::ops::Range;

use super::{Group, OLDEST_START_MS, Recurrence, Schedule, is_whole_second};
use crate::quartz::Times;

/// A job that may not overlap itself misses the times that pass while it runs. Few jobs run for longer than this.
const LONGEST_JOB_MS: i64 = 12 * 3_600_000;

/// People pause or create a job or a few. More triggers than Quartz's misfire handler takes in one pass point to an outage
/// or a crowd.
pub const LEAST_BURST: u64 = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MissKind {
    Skipped,
    Late,
}

#[derive(Debug)]
pub struct Miss<'a> {
    pub group: &'a Group,
    pub kind: MissKind,
    /// The runs of all the group's triggers.
    pub runs: u64,
    /// When the first and the last of those runs were due.
    pub due_ms: (i64, i64),
    /// At least this much, for the latest of the late runs. 0 for skipped ones.
    pub lateness_ms: i64,
    /// The job may not overlap itself, and its previous run may still have been going.
    pub may_be_overrun: bool,
}

impl Schedule {
    pub fn misses(&self) -> impl Iterator<Item = Miss<'_>> {
        self.groups.iter().flat_map(|group| group.misses(self.at_ms))
    }

    /// The triggers that may have skipped a run without the snapshot showing it.
    pub fn unjudged_triggers(&self) -> u64 {
        let unjudged = self.groups.iter().filter(|group| group.is_unjudged(self.at_ms));
        unjudged.fold(0, |sum, group| group.triggers.saturating_add(sum))
    }
}

impl Group {
    pub fn misses(&self, now_ms: i64) -> impl Iterator<Item = Miss<'_>> {
        [self.skipped(now_ms), self.late()].into_iter().flatten()
    }

    fn may_have_waited_for_itself(&self, since_previous_ms: i64) -> bool {
        self.is_nonconcurrent && since_previous_ms < LONGEST_JOB_MS
    }

    /// Whether they have never fired, and the snapshot does not tell since when they exist.
    pub fn has_unknown_start(&self) -> bool {
        self.previous_ms.is_none() && self.start_ms.is_none()
    }

    fn is_unjudged(&self, now_ms: i64) -> bool {
        let until_ms = self.next_ms.min(now_ms);
        let has_times = |from_ms: i64, until_ms: i64| {
            self.times(from_ms.max(until_ms.saturating_sub(OLDEST_START_MS))..until_ms).is_some()
        };
        self.skips_misfires
            && match (self.previous_ms, self.start_ms, self.counted_from_ms) {
                (Some((_, previous_ms)), ..) => self.has_calendar && has_times(previous_ms + 1, until_ms),
                (None, Some((start_ms, _)), Some(from_ms)) if !self.has_calendar => {
                    has_times(start_ms, from_ms.min(until_ms))
                }
                (None, Some((start_ms, _)), _) => has_times(start_ms, until_ms),
                (None, None, from_ms) => from_ms.is_none() || self.has_calendar,
            }
    }

    /// The schedule's times in a period that ends no later than the next firing. A time that some release of Quartz
    /// never schedules is left out, as its absence is no misfire.
    fn times(&self, period_ms: Range<i64>) -> Option<Times> {
        match self.recurrence {
            _ if period_ms.is_empty() => None,
            Recurrence::Cron(ref cron) => cron.count_in_every_release(period_ms),
            // The triggers of a group are equally far from their next firing, so its earliest one stands for all.
            Recurrence::Every { interval_ms } => {
                let most_steps = (self.next_ms - period_ms.start) / interval_ms;
                let least_steps = (self.next_ms - period_ms.end) / interval_ms + 1;
                (least_steps <= most_steps).then(|| Times {
                    count: (most_steps - least_steps + 1).unsigned_abs(),
                    first_ms: self.next_ms - most_steps * interval_ms,
                    last_ms: self.next_ms - least_steps * interval_ms,
                })
            }
        }
    }

    /// The earliest time that these triggers were to fire at next, after their last firing or their start.
    fn missed_from_ms(&self) -> Option<i64> {
        match (&self.recurrence, self.previous_ms) {
            // An expression that was edited after the last firing says nothing of the time since.
            (Recurrence::Cron(cron), Some((_, previous_ms))) => {
                (!is_whole_second(previous_ms) || cron.fires_at(previous_ms)).then_some(previous_ms + 1)
            }
            (Recurrence::Cron(_), None) => self.counted_from_ms,
            (Recurrence::Every { interval_ms }, Some((first_ms, _))) => {
                ((self.next_ms - first_ms) % interval_ms == 0).then_some(first_ms + 1)
            }
            (Recurrence::Every { .. }, None) => {
                let (first_ms, last_ms) = self.start_ms?;
                self.counted_from_ms.map(|from_ms| if from_ms == last_ms { first_ms } else { from_ms })
            }
        }
    }

    /// After a firing Quartz sets NEXT_FIRE_TIME to the schedule's next time. Only a misfire or a calendar moves it further.
    /// Quartz treats the times that passed during a pause as misfires when the trigger is resumed.
    fn skipped(&self, now_ms: i64) -> Option<Miss<'_>> {
        let from_ms = self.missed_from_ms().filter(|_| self.skips_misfires && !self.has_calendar)?;
        let times = self.times(from_ms..self.next_ms.min(now_ms))?;
        Some(Miss {
            group: self,
            kind: MissKind::Skipped,
            runs: self.triggers.saturating_mul(times.count),
            due_ms: (times.first_ms, times.last_ms),
            lateness_ms: 0,
            may_be_overrun: self.previous_ms.is_some() && self.may_have_waited_for_itself(times.first_ms - from_ms),
        })
    }

    /// A simple trigger that fires late starts its intervals anew, and so leaves no trace.
    fn late(&self) -> Option<Miss<'_>> {
        let Recurrence::Cron(cron) = &self.recurrence else { return None };
        let (first_ms, last_ms) = self.previous_ms.filter(|&(first_ms, _)| !is_whole_second(first_ms))?;
        let due_ms = (cron.time_before(first_ms)?, cron.time_before(last_ms)?);
        let interval_ms = cron.time_before(due_ms.0).map_or(i64::MAX, |earlier_ms| due_ms.0 - earlier_ms);
        let miss = Miss {
            group: self,
            kind: MissKind::Late,
            runs: self.triggers,
            due_ms,
            lateness_ms: last_ms - due_ms.1,
            may_be_overrun: false,
        };
        (!self.may_have_waited_for_itself(interval_ms)).then_some(miss)
    }
}
