//! The coming week of the largest schedulers, from each server's newest snapshots.

use std::cmp::Reverse;

use super::jobs::{SchedulerName, schedulers};
use crate::sources::snapshot::Schedule;
use crate::topology::Server;

/// Each can have a row for every minute, so more would not open in a spreadsheet.
const MAX_SCHEDULERS: usize = 100;

pub struct Week<'a> {
    pub of: SchedulerName,
    pub schedule: &'a Schedule,
}

/// The weeks with the most triggers come first.
pub fn weeks(servers: &[Server]) -> Vec<Week<'_>> {
    let all = servers.iter().flat_map(schedulers);
    let mut weeks: Vec<Week> =
        all.filter_map(|(of, scheduler)| Some(Week { of, schedule: scheduler.schedule.as_ref()? })).collect();
    weeks.sort_by_cached_key(|week| Reverse(week.schedule.triggers()));
    weeks.truncate(MAX_SCHEDULERS);
    weeks
}
