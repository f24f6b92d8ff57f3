//! How many Quartz statements were in flight, second by second.
//!
//! That is a lower bound on the connections in use: a connection is also held between statements, and during those
//! that the log's threshold hides.

use std::collections::BTreeMap;

use super::class::SetId;
use super::measures::{Merge, grow};
use super::sequence::StatementRun;
use super::timeline::{Load, Recorder, SECOND_US};
use super::{Digest, NameId};
use crate::quartz::Operation;

/// A statement is logged when it ends, so a second stays open for those that are still running.
const OPEN_SECONDS: usize = 512;
/// Only this much of a longer statement's run is counted. Waits that long overlap in their last part too.
const MAX_COUNTED_US: u64 = 256 * SECOND_US as u64;

type ByOperation = [u32; Operation::ALL.len()];

/// One client host's use of its pool.
#[derive(Clone, Debug, Default)]
pub struct PoolLevel {
    /// Statement time in the busiest second. A million is one connection.
    pub peak_us: u64,
    pub peak_at_us: i64,
    /// What filled that second.
    pub peak_operations: Vec<(Operation, u64)>,
    /// How many seconds were at each level, in whole tenths of a connection.
    pub seconds_by_tenths: BTreeMap<u64, u64>,
}

impl PoolLevel {
    fn is_below(&self, busy_us: u64, at_us: i64) -> bool {
        busy_us > self.peak_us || (busy_us == self.peak_us && at_us < self.peak_at_us)
    }
}

impl Merge for PoolLevel {
    fn merge(&mut self, other: &Self) {
        if self.is_below(other.peak_us, other.peak_at_us) {
            (self.peak_us, self.peak_at_us, self.peak_operations) =
                (other.peak_us, other.peak_at_us, other.peak_operations.clone());
        }
        other
            .seconds_by_tenths
            .iter()
            .for_each(|(&tenths, seconds)| *self.seconds_by_tenths.entry(tenths).or_default() += seconds);
    }
}

#[derive(Default)]
struct Second {
    start_us: i64,
    clients: Vec<((SetId, NameId), ByOperation)>,
}

#[derive(Default)]
pub struct PoolWatch {
    /// A ring. A second is closed when another needs its place.
    open: Vec<Second>,
    load: Recorder<(), Load>,
    pools: BTreeMap<(SetId, NameId), PoolLevel>,
}

impl PoolWatch {
    /// Takes the file's blocks in order.
    pub fn advance(&mut self, runs: &[StatementRun]) {
        runs.iter().for_each(|run| self.add(run));
    }

    #[inline]
    fn add(&mut self, run: &StatementRun) {
        let (Some((set, operation)), Some(mut end_us)) = (run.quartz, run.end_us) else { return };
        let start_us = end_us - run.duration_us.min(MAX_COUNTED_US) as i64;
        while end_us > start_us {
            let second = (end_us - 1).div_euclid(SECOND_US);
            let from_us = start_us.max(second * SECOND_US);
            let busy = &mut self.client(second, (set, run.client))[operation as usize];
            *busy = busy.saturating_add((end_us - from_us) as u32);
            end_us = from_us;
        }
    }

    #[inline]
    fn client(&mut self, second: i64, key: (SetId, NameId)) -> &mut ByOperation {
        let place = second as usize % OPEN_SECONDS;
        if self.open.get(place).is_none_or(|open| open.start_us != second * SECOND_US) {
            self.open.resize_with(OPEN_SECONDS, Second::default);
            self.close(place);
            self.open[place].start_us = second * SECOND_US;
        }
        let clients = &mut self.open[place].clients;
        let index = clients.binary_search_by_key(&key, |(key, _)| *key).unwrap_or_else(|index| {
            clients.insert(index, (key, [0; _]));
            index
        });
        &mut clients[index].1
    }

    fn close(&mut self, place: usize) {
        let Second { start_us, clients } = &mut self.open[place];
        let mut total_us = 0;
        for (key, by_operation) in clients.drain(..) {
            let busy_us: u64 = by_operation.iter().copied().map(u64::from).sum();
            let level = self.pools.entry(key).or_default();
            if level.is_below(busy_us, *start_us) {
                let used = Operation::ALL.iter().zip(by_operation).filter(|&(_, us)| us > 0);
                (level.peak_us, level.peak_at_us) = (busy_us, *start_us);
                level.peak_operations = used.map(|(&operation, us)| (operation, us.into())).collect();
            }
            *level.seconds_by_tenths.entry(busy_us * 10 / SECOND_US as u64).or_default() += 1;
            grow(&mut total_us, busy_us);
        }
        if total_us > 0 {
            self.load.cell((), *start_us).merge(&Load { busy_us: total_us, peak_busy_us: total_us, ..Load::default() });
        }
    }

    pub fn finish(mut self) -> Digest {
        (0..self.open.len()).for_each(|place| self.close(place));
        Digest { load: self.load.finish(), pools: self.pools, ..Digest::default() }
    }
}
