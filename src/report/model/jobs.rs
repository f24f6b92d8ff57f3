//! What was running in each server's newest snapshots: job classes and scheduler nodes.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::measures::grow;
use crate::sources::snapshot::{CutLists, MissKind, Schedule, Scheduler, Tables};
use crate::topology::Server;
use crate::wording::{Wording, name};

#[derive(Clone, Default, Serialize)]
pub struct SchedulerName {
    pub server: String,
    pub database: String,
    pub scheduler: String,
}

#[derive(Default, Serialize)]
pub struct JobRow {
    #[serde(flatten)]
    pub of: SchedulerName,
    pub job_class: String,
    /// `None` where the tables have more triggers than a snapshot looks up.
    pub triggers: Option<u64>,
    pub running: Option<u64>,
    /// The nodes on which it is running.
    pub nodes: Vec<String>,
    pub oldest_running_us: Option<u64>,
    /// These two are `None` for a class that only the application's files show.
    pub in_error: Option<u64>,
    pub blocked: Option<u64>,
    /// `None` without the application's log.
    pub failures: Option<u64>,
    pub largest_job_data_bytes: Option<u64>,
    /// Runs since its triggers last fired. `None` without the schedule.
    pub skipped: Option<u64>,
    /// The names of the counts above that a bound of the snapshot may have cut short.
    pub lower_bounds: Vec<&'static str>,
}

#[derive(Default, Serialize)]
pub struct NodeRow {
    #[serde(flatten)]
    pub of: SchedulerName,
    pub node: String,
    pub running: Option<u64>,
    pub oldest_running_us: Option<u64>,
    pub last_checkin: Option<String>,
    /// At the end of the snapshot.
    pub checkin_age_us: Option<u64>,
    /// These four come from the application's files.
    pub version: Option<String>,
    pub workers: Option<u64>,
    pub misfires: Option<u64>,
    pub pool_timeouts: Option<u64>,
}

/// A node's clock can be ahead of the server's, which gives a negative age.
fn age_us(age_ms: i64) -> u64 {
    age_ms.max(0).unsigned_abs().saturating_mul(1000)
}

/// Each scheduler as the newest snapshot of its tables saw it.
pub(super) fn schedulers(server: &Server) -> impl Iterator<Item = (SchedulerName, &Scheduler)> {
    let mut seen = BTreeSet::new();
    let sets = server.snapshots.iter().rev().flat_map(|(_, snapshot)| &snapshot.sets);
    sets.filter(move |&set: &&Tables| seen.insert(set.id())).flat_map(|set| {
        set.schedulers.iter().map(|found| {
            (
                SchedulerName {
                    server: name(&server.name),
                    database: name(&set.database),
                    scheduler: name(&found.name),
                },
                found,
            )
        })
    })
}

fn lower_bounds(scheduler: &Scheduler, cut: CutLists) -> Vec<&'static str> {
    let is_partial = scheduler.schedule.as_ref().is_some_and(Schedule::is_partial);
    let columns = [
        ("triggers", cut.totals),
        ("running", cut.running),
        ("in_error", cut.stopped),
        ("blocked", cut.stopped),
        ("skipped", is_partial),
    ];
    columns.into_iter().filter_map(|(column, is_cut)| is_cut.then_some(column)).collect()
}

/// The classes with the most running jobs come first.
pub fn job_rows(servers: &[Server]) -> Vec<JobRow> {
    let mut rows = Vec::new();
    for (of, scheduler) in servers.iter().flat_map(schedulers) {
        let Some(jobs) = &scheduler.jobs else { continue };
        let mut skipped = BTreeMap::new();
        for miss in scheduler
            .schedule
            .iter()
            .flat_map(|missed| missed.misses())
            .filter(|missed| missed.kind == MissKind::Skipped)
        {
            grow(skipped.entry(&miss.group.class).or_default(), miss.runs);
        }
        let lower_bounds = lower_bounds(scheduler, jobs.cut);
        rows.extend(jobs.classes.iter().map(|class| JobRow {
            of: of.clone(),
            job_class: name(&class.name),
            triggers: jobs.counts_all_triggers.then_some(class.triggers),
            running: Some(class.running_jobs()),
            nodes: class.running.iter().map(|on| name(&on.node)).collect(),
            oldest_running_us: class.oldest_running_ms().map(age_us),
            in_error: Some(class.in_error),
            blocked: Some(class.blocked),
            failures: None,
            largest_job_data_bytes: class.largest_data.map(|data| data.bytes),
            skipped: scheduler.schedule.as_ref().map(|_| skipped.get(&class.name).copied().unwrap_or(0)),
            lower_bounds: lower_bounds.clone(),
        }));
    }
    rows.sort_by_key(|row| Reverse((row.running, row.in_error, row.triggers)));
    rows
}

/// The nodes with the most running jobs come first.
pub fn node_rows(servers: &[Server], wording: &Wording) -> Vec<NodeRow> {
    let mut rows = Vec::new();
    for (of, scheduler) in servers.iter().flat_map(schedulers) {
        let time = |ago_ms: i64| wording.iso(scheduler.last.at_ms.saturating_sub(ago_ms).saturating_mul(1000));
        rows.extend(scheduler.nodes().into_iter().map(|node| NodeRow {
            of: of.clone(),
            node: name(&node.name),
            running: node.running,
            oldest_running_us: node.oldest_running_ms.map(age_us),
            last_checkin: node.checked_in_ms_ago.map(time),
            checkin_age_us: node.checked_in_ms_ago.map(age_us),
            ..NodeRow::default()
        }));
    }
    rows.sort_by_key(|row| Reverse(row.running));
    rows
}
