//! What keeps a scheduler from working off its backlog faster, and the setting that lifts that limit.

use super::rule::{Pace, PaceRemedy};
use crate::diagnosis::prelude::*;
use crate::sources::snapshot::{PoolLevel, Throughput};

/// Workers, or connections, that are in use for this share of the time have none to spare.
const BUSY_SHARE: f64 = 0.7;
/// A job counts as running until its worker has had the lock to end it. With fewer waiters than this for each running
/// job, the workers spend their time in the jobs.
const WAITING_SHARE: f64 = 0.3;
/// A batch needs only one poll, so batches halve the time where polls take more than this share of it.
const POLL_SHARE: f64 = 0.6;
/// Each firing takes the cluster's one lock for three transactions, and few servers do that much more often than this.
const MOST_STARTS_PER_S: f64 = 100.0;
/// More workers also wait longer for the lock, so it takes three times as many to be sure of twice the pace.
const WORKER_FACTOR: u64 = 3;
/// Quartz needs connections for its scheduler thread, its misfire handler and its check-ins, beside the workers'.
const SPARE_CONNECTIONS: u64 = 3;
/// Quartz takes no more triggers than it has free workers, and polls again while the last batch still runs. So a batch
/// of this size needs twice as many workers.
const BATCH_SIZE: u64 = 10;

enum Limit {
    Pool(PoolLevel),
    Workers,
    Poll { share: f64 },
    Lock,
}

fn limit(context: &SnapshotContext, scheduler: &Scheduler, pace: &Throughput) -> Limit {
    let view = context.view;
    let mean_waiting = view.waits.waiter_samples as f64 / view.snapshot.sample_count().max(1) as f64;
    let poll_share = view.cost_of(Operation::AcquireTriggers).time_us as f64 / 1e3 / scheduler.watched_ms() as f64;
    let is_full =
        |pool: &PoolLevel| pool.runs_quartz && pool.mean_in_use - pool.mean_waiting >= BUSY_SHARE * pool.open as f64;
    let are_workers_busy = pace.mean_running >= BUSY_SHARE * pace.most_running.max(1) as f64;
    match view.snapshot.pool_levels().into_iter().find(is_full) {
        Some(pool) => Limit::Pool(pool),
        None if are_workers_busy && mean_waiting < WAITING_SHARE * pace.mean_running => Limit::Workers,
        None if poll_share >= POLL_SHARE => Limit::Poll { share: poll_share },
        None => Limit::Lock,
    }
}

/// The facts about the scheduler's pace, and the advice that follows from them. `None` where the snapshot cannot show the limit.
pub fn advise(context: &SnapshotContext, scheduler: &Scheduler) -> Option<(Vec<Pace>, Vec<PaceRemedy>)> {
    let pace = scheduler.throughput().filter(|_| context.lacks_sessions().is_none())?;
    let setting = |name| Setting { name, client: context.set.client() };
    let set = |name, value| Assignment::new(setting(name), value);
    let per_s = pace.started_per_s;
    let workers = pace.most_running.div_ceil(pace.nodes);
    let spread = PaceRemedy::Spread { per_minute: (per_s * 60.0) as u64 };
    let batches = PaceRemedy::Batches {
        size: set("scheduler.batchTriggerAcquisitionMaxCount", BATCH_SIZE),
        threads: set("threadPool.threadCount", workers.max(2 * BATCH_SIZE)),
    };
    let (fact, remedy) = match limit(context, scheduler, &pace) {
        Limit::Pool(pool) => (
            Pace::Pool {
                client: format!("{}@{}", pool.user, pool.host),
                in_use: pool.mean_in_use,
                open: pool.open.into(),
            },
            vec![PaceRemedy::Pool { size: (2 * u64::from(pool.open)).max(workers + SPARE_CONNECTIONS) }, spread],
        ),
        Limit::Workers => {
            let job = Micros::from_ms((1e3 * pace.mean_running / per_s) as i64);
            let more = workers.saturating_mul(WORKER_FACTOR);
            let threads = PaceRemedy::Workers {
                threads: set("threadPool.threadCount", more),
                pool: more.saturating_add(SPARE_CONNECTIONS),
            };
            // A node that has lost the race for triggers runs no job, so only its check-in shows it.
            let has_several_nodes = pace.nodes > 1 || scheduler.last.nodes.len() > 1;
            let within_lock = Assignment::new(setting("jobStore.acquireTriggersWithinLock"), true);
            let take_turns = has_several_nodes.then_some(PaceRemedy::TakeTurns { within_lock });
            let remedy = if 2.0 * per_s <= MOST_STARTS_PER_S {
                [threads].into_iter().chain(take_turns).chain([spread]).collect()
            } else {
                vec![spread, PaceRemedy::NoSetting]
            };
            (Pace::Workers { running: pace.mean_running, workers: pace.most_running, job }, remedy)
        }
        Limit::Poll { share } => {
            (Pace::Poll { share: Share { part: (share.min(1.0) * 100.0) as u64, whole: 100 } }, vec![batches, spread])
        }
        Limit::Lock => (Pace::Lock { running: pace.mean_running }, vec![spread, PaceRemedy::NoSetting]),
    };
    let due = scheduler.last.waiting().due as f64;
    let forecast = match pace.cleared_per_s > 0.0 {
        true => Pace::Clears { per_s, time: Micros::from_ms((1e3 * due / pace.cleared_per_s) as i64) },
        false => Pace::NeverClears { per_s },
    };
    Some((vec![forecast, fact], remedy))
}
