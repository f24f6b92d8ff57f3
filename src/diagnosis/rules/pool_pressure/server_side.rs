//! What a snapshot shows of a pool that is empty.

use super::rule::PoolLogged;
use crate::diagnosis::evidence::progress::Progress;
use crate::diagnosis::prelude::*;
use crate::sources::application::log::BURST_GAP_US;
use crate::sources::slow_log::digest::FULL_POOL_SHARE;
use crate::topology::Node;

/// Where the pool's size is unknown, this is half of HikariCP's default.
pub const HALF_USUAL_POOL: u64 = 5;
/// A thread waits up to 30 s by default before its timeout is logged.
const TIMEOUT_DELAY_US: i64 = 30 * SECOND_US;

/// What a snapshot saw of the database's clients while the pools were empty.
#[derive(Default)]
pub struct ServerSide {
    pub idle: Option<Observation>,
    pub has_busy_pool: bool,
}

/// Whether the node's Quartz got no connection during the snapshot. Between two peaks of load a sound pool is idle too,
/// but its node checks in and fires.
fn is_cut_off(node: &Node, scheduler: &Scheduler) -> bool {
    let rows = &scheduler.last.nodes;
    let is_its_row = |name: &str| node.has_instance(&scheduler.name, name);
    let silent = scheduler.silent_nodes();
    match () {
        () if rows.is_empty() => Progress::of(scheduler).is_stalled,
        () if !node.has_ids() => !silent.is_empty(),
        () if !node.schedulers().contains(scheduler.name.as_str()) && !rows.iter().any(|row| is_its_row(&row.name)) => {
            false
        }
        () => rows.iter().all(|row| !is_its_row(&row.name) || silent.iter().any(|node| node.name == row.name)),
    }
}

impl ServerSide {
    /// The pools of `nodes` were empty during `periods`.
    pub fn of(cluster: &Cluster, nodes: &[&Node], periods: &[Span], pool_size: Option<u64>) -> Self {
        let is_during = |view: &&SnapshotView| {
            let (first_us, last_us) = view.span().bounds().unwrap_or_default();
            let began_before =
                |period: &Span| period.first().is_some_and(|us| us <= last_us.saturating_add(TIMEOUT_DELAY_US));
            // Quartz logs only some of a series of failures, so a pool may still be empty after its last logged timeout.
            let lasted = |period: &Span| period.last() >= Some(first_us.saturating_sub(BURST_GAP_US));
            periods.iter().any(|period| began_before(period) && lasted(period))
        };
        let Some(view) = cluster.set.and_then(|set| set.snapshots.iter().rfind(is_during)) else {
            return Self::default();
        };
        let mut levels = view.snapshot.pool_levels();
        // A connection that the server or the garbage collector has closed still counts as borrowed, so the server may see fewer.
        let least_open = pool_size.map_or(HALF_USUAL_POOL, |size| size.min(HALF_USUAL_POOL));
        levels.retain(|level| level.databases.contains(&view.tables.database) && u64::from(level.open) >= least_open);
        let has_starved_node =
            nodes.iter().any(|node| view.tables.schedulers.iter().any(|scheduler| is_cut_off(node, scheduler)));
        let idle = levels.iter().find(|level| has_starved_node && level.peak_in_use == 0).map(|level| {
            view.saw(PoolLogged::IdleOnServer {
                client: format!("{}@{}", level.user, level.host),
                open: level.open.into(),
            })
        });
        Self {
            idle,
            has_busy_pool: levels.iter().any(|level| level.mean_in_use >= FULL_POOL_SHARE * f64::from(level.open)),
        }
    }
}
