//! The firings of the seven days after a snapshot, minute by minute.

use super::Schedule;
use crate::measures::grow;
use crate::quartz::MINUTE_MS;

pub const WEEK_MINUTES: usize = 7 * 24 * 60;

#[derive(Clone, Copy, Default)]
pub struct Minute<'a> {
    pub start_ms: i64,
    pub firings: u64,
    /// A trigger counts once, however often it fires in the minute.
    pub triggers: u64,
    /// The job class with the most of the firings.
    pub top_class: &'a str,
    top_firings: u64,
}

impl Schedule {
    /// Every minute, from the first whole one after the snapshot.
    pub fn week(&self) -> Vec<Minute<'_>> {
        let start_ms = (self.at_ms / MINUTE_MS + 1) * MINUTE_MS;
        let starts = (start_ms..).step_by(MINUTE_MS as usize).take(WEEK_MINUTES);
        let mut week: Vec<Minute> = starts.map(|start_ms| Minute { start_ms, ..Minute::default() }).collect();
        // For each minute, the class that is being added up and its firings so far.
        let mut sums = vec![("", 0); WEEK_MINUTES];
        for group in &self.groups {
            for (minute_ms, each) in group.minutes(start_ms..start_ms + WEEK_MINUTES as i64 * MINUTE_MS) {
                let place = ((minute_ms - start_ms) / MINUTE_MS) as usize;
                let (minute, sum) = (&mut week[place], &mut sums[place]);
                let firings = group.triggers.saturating_mul(each);
                grow(&mut minute.firings, firings);
                grow(&mut minute.triggers, group.triggers);
                *sum = (&group.class, firings.saturating_add(if sum.0 == group.class { sum.1 } else { 0 }));
                if sum.1 > minute.top_firings {
                    (minute.top_class, minute.top_firings) = *sum;
                }
            }
        }
        week
    }
}
