//! How fast a scheduler worked off the triggers that were due, and how busy its workers were meanwhile.

use std::collections::BTreeSet;

use super::scheduler::{Scheduler, Watched};

/// Fewer readings of the running jobs do not show whether their number stays at a limit.
const LEAST_READINGS: usize = 5;

#[derive(Debug)]
pub struct Throughput {
    pub started_per_s: f64,
    /// By how much the due triggers became fewer. New ones that came due make it less than `started_per_s`.
    pub cleared_per_s: f64,
    /// The nodes that were seen to acquire or run a job.
    pub nodes: u64,
    /// On all nodes together.
    pub mean_running: f64,
    /// The sum of each node's own highest number.
    pub most_running: u64,
}

impl Scheduler {
    /// `None` where nothing started, and where the snapshot is too short or from the first script.
    pub fn throughput(&self) -> Option<Throughput> {
        let nodes: Vec<&Watched> = self.watched.as_ref()?.values().filter(|node| !node.work.is_empty()).collect();
        let readings = nodes.iter().flat_map(|node| node.work.keys()).collect::<BTreeSet<_>>().len();
        let cleared = self.first.waiting().due.saturating_sub(self.last.waiting().due);
        let started = cleared.max(self.firing()?.fired);
        let watched_s = self.watched_ms() as f64 / 1e3;
        let most_running = nodes.iter().filter_map(|node| node.work.values().map(|work| work.running).max());
        let running: f64 = nodes.iter().flat_map(|node| node.work.values()).map(|work| work.running as f64).sum();
        (readings >= LEAST_READINGS && started > 0).then(|| Throughput {
            started_per_s: started as f64 / watched_s,
            cleared_per_s: cleared as f64 / watched_s,
            nodes: nodes.len() as u64,
            mean_running: running / readings as f64,
            most_running: most_running.fold(0, u64::saturating_add),
        })
    }
}
