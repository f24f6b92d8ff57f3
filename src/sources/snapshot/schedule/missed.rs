//! The runs that triggers have missed since, or at, their last firing.

use super::{Group, Recurrence, Schedule, is_whole_second};
use crate::quartz::Times;

/// A job that may not overlap itself misses the times that pass while it runs. Few jobs run for longer than this.
const LONGEST_JOB_MS: i64 = 12 * 3_600_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MissKind {
    Skipped,
    Late,
}

#[derive(Debug)]
pub struct Miss<'a> {
    pub group: &'a Group,
    pub kind: MissKind,
    /// Of all the group's triggers.
    pub runs: u64,
    /// When the first and the last of those runs were due.
    pub due_ms: (i64, i64),
    /// At least this much, for the latest of the late runs. 0 for skipped ones.
    pub lateness_ms: i64,
}

impl Schedule {
    pub fn misses(&self) -> impl Iterator<Item = Miss<'_>> {
        self.groups.iter().flat_map(|group| group.misses(self.at_ms))
    }
}

impl Group {
    pub fn misses(&self, now_ms: i64) -> impl Iterator<Item = Miss<'_>> {
        [self.skipped(now_ms), self.late()].into_iter().flatten()
    }

    fn may_have_waited_for_itself(&self, since_previous_ms: i64) -> bool {
        self.is_nonconcurrent && since_previous_ms < LONGEST_JOB_MS
    }

    /// After a firing Quartz sets NEXT_FIRE_TIME to the schedule's next time. Only a misfire or a calendar moves it further.
    /// Quartz treats the times that passed during a pause as misfires when the trigger is resumed.
    fn skipped(&self, now_ms: i64) -> Option<Miss<'_>> {
        let (_, previous_ms) = self.previous_ms.filter(|_| self.skips_misfires && !self.has_calendar)?;
        let until_ms = self.next_ms.min(now_ms);
        let times = match self.recurrence {
            // An expression that was edited after the last firing says nothing of the time since.
            Recurrence::Cron(ref cron) if is_whole_second(previous_ms) && !cron.fires_at(previous_ms) => return None,
            Recurrence::Cron(ref cron) => cron.count(previous_ms + 1..until_ms)?,
            Recurrence::Every { interval_ms } => {
                // The triggers of a group have the same time between the two firings, so its earliest one stands for all.
                let (first_ms, _) =
                    self.previous_ms.filter(|(first_ms, _)| (self.next_ms - first_ms) % interval_ms == 0)?;
                let steps = Some((until_ms - 1 - first_ms) / interval_ms).filter(|&steps| steps > 0)?;
                Times {
                    count: steps.unsigned_abs(),
                    first_ms: first_ms + interval_ms,
                    last_ms: first_ms + steps * interval_ms,
                }
            }
        };
        let due_ms = (times.first_ms, times.last_ms);
        let runs = self.triggers.saturating_mul(times.count);
        let miss = Miss { group: self, kind: MissKind::Skipped, runs, due_ms, lateness_ms: 0 };
        (!self.may_have_waited_for_itself(due_ms.0 - previous_ms)).then_some(miss)
    }

    /// A simple trigger that fires late starts its intervals anew, and so leaves no trace.
    fn late(&self) -> Option<Miss<'_>> {
        let Recurrence::Cron(cron) = &self.recurrence else { return None };
        let (first_ms, last_ms) = self.previous_ms.filter(|&(first_ms, _)| !is_whole_second(first_ms))?;
        let due_ms = (cron.time_before(first_ms)?, cron.time_before(last_ms)?);
        let interval_ms = cron.time_before(due_ms.0).map_or(i64::MAX, |earlier_ms| due_ms.0 - earlier_ms);
        let miss =
            Miss { group: self, kind: MissKind::Late, runs: self.triggers, due_ms, lateness_ms: last_ms - due_ms.1 };
        (!self.may_have_waited_for_itself(interval_ms)).then_some(miss)
    }
}
