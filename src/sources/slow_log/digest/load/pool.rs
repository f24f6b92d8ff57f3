//! How many statements were in flight, second by second.
//!
//! That is a lower bound on the connections in use: a connection is also held between statements, and during those
//! that the log's threshold hides.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use crate::limits::MAX_POOL_HOSTS;
use crate::measures::{Merge, SECOND_US, grow, merge_maps};
use crate::quartz::Operation;
use crate::sources::slow_log::digest::classes::class::SetId;
use crate::sources::slow_log::digest::collections::names::NameId;
use crate::sources::slow_log::digest::collections::timeline::{Load, Recorder, Timeline};
use crate::sources::slow_log::digest::runs::{RunKind, StatementRun};

/// A statement is logged when it ends, so a second stays open for those that are still running.
const OPEN_SECONDS: usize = 512;
/// Only this much of a longer statement's run is counted. Waits that long overlap in their last part too.
const MAX_COUNTED_US: u64 = 256 * SECOND_US as u64;

/// The level is a lower bound, so a pool is full well before the level says so.
const FULL_TENTHS_PER_CONNECTION: u64 = 8;
/// The share of a pool's connections from which it counts as full, for every source.
pub const FULL_POOL_SHARE: f64 = FULL_TENTHS_PER_CONNECTION as f64 / 10.0;

type ByOperation = [u32; Operation::ALL.len()];

/// One client host's use of its pool.
#[derive(Clone, Debug, Default)]
pub struct PoolLevel {
    /// Statement time in the busiest second. A million is one connection.
    pub peak_us: u64,
    pub peak_at_us: i64,
    /// Quartz's part of that second.
    pub peak_operations: Vec<(Operation, u64)>,
    /// How many seconds were at each level that could fill a pool, in whole tenths of a connection.
    seconds_by_tenths: BTreeMap<u64, u64>,
}

impl PoolLevel {
    fn is_below(&self, busy_us: u64, at_us: i64) -> bool {
        busy_us > self.peak_us || (busy_us == self.peak_us && at_us < self.peak_at_us)
    }

    fn add_second(&mut self, start_us: i64, busy_us: u64, by_operation: impl FnOnce() -> ByOperation) {
        if self.is_below(busy_us, start_us) {
            let used = Operation::ALL.iter().zip(by_operation()).filter(|&(_, us)| us > 0);
            self.peak_us = busy_us;
            self.peak_at_us = start_us;
            self.peak_operations = used.map(|(&operation, us)| (operation, us.into())).collect();
        }
        let tenths = busy_us * 10 / SECOND_US as u64;
        if tenths >= FULL_TENTHS_PER_CONNECTION {
            *self.seconds_by_tenths.entry(tenths).or_default() += 1;
        }
    }

    /// How long a pool of this size was as good as full.
    pub fn full_seconds(&self, pool_size: u64) -> u64 {
        let full = self.seconds_by_tenths.range(pool_size.saturating_mul(FULL_TENTHS_PER_CONNECTION)..);
        full.map(|(_, seconds)| seconds).sum()
    }
}

impl Merge for PoolLevel {
    fn merge(&mut self, other: &Self) {
        if self.is_below(other.peak_us, other.peak_at_us) {
            self.peak_us = other.peak_us;
            self.peak_at_us = other.peak_at_us;
            self.peak_operations = other.peak_operations.clone();
        }
        other
            .seconds_by_tenths
            .iter()
            .for_each(|(&tenths, seconds)| *self.seconds_by_tenths.entry(tenths).or_default() += seconds);
    }
}

#[derive(Default)]
pub struct Pools {
    /// Quartz's statements alone, by set of tables and client.
    pub quartz: BTreeMap<(SetId, NameId), PoolLevel>,
    /// All statements, by `StatementRun::host`.
    pub hosts: BTreeMap<NameId, PoolLevel>,
    /// The hosts that are really users, as the log names no client.
    pub users_as_hosts: BTreeSet<NameId>,
    /// The hosts that ran each set's statements.
    quartz_hosts: BTreeSet<(SetId, NameId)>,
    /// There were more than `MAX_POOL_HOSTS`.
    pub has_overflow: bool,
}

impl Pools {
    pub fn hosts_of(&self, set: SetId) -> impl Iterator<Item = NameId> {
        self.quartz_hosts
            .range((set, NameId::NONE)..)
            .take_while(move |(hosts_set, _)| *hosts_set == set)
            .map(|(_, host)| *host)
    }

    pub fn merge(&mut self, other: Self) {
        merge_maps(&mut self.quartz, &other.quartz);
        merge_maps(&mut self.hosts, &other.hosts);
        self.users_as_hosts.extend(other.users_as_hosts);
        self.quartz_hosts.extend(other.quartz_hosts);
        self.has_overflow |= other.has_overflow;
    }
}

struct QuartzClient {
    host: NameId,
    busy_us: ByOperation,
}

#[derive(Default)]
struct Second {
    start_us: i64,
    quartz: HashMap<(SetId, NameId), QuartzClient>,
    /// Each host's time, at that host's index in `PoolWatch::hosts`.
    host_us: Vec<u32>,
    /// The positions in `host_us` that are not 0.
    busy_hosts: Vec<u16>,
}

#[derive(Default)]
pub struct PoolWatch {
    /// A ring. A second is closed when another needs its place.
    open: Vec<Second>,
    host_positions: HashMap<NameId, u16>,
    /// A host's statements often follow each other, and then need no lookup in `host_places`.
    last_host: Option<(NameId, Option<u16>)>,
    hosts: Vec<(NameId, PoolLevel)>,
    load: Recorder<Load>,
    pools: Pools,
}

impl PoolWatch {
    /// The file's blocks must come in order.
    pub fn advance(&mut self, runs: &[StatementRun]) {
        runs.iter().filter(|run| matches!(run.kind, RunKind::Call | RunKind::Step)).for_each(|run| self.add(run));
    }

    #[inline]
    fn add(&mut self, run: &StatementRun) {
        let Some(mut end_us) = run.end_us else { return };
        let host = self.host_position(run);
        let start_us = end_us - run.duration_us.min(MAX_COUNTED_US) as i64;
        while end_us > start_us {
            let number = (end_us - 1).div_euclid(SECOND_US);
            let from_us = start_us.max(number * SECOND_US);
            self.second(number).add(run, host, (end_us - from_us) as u32);
            end_us = from_us;
        }
    }

    /// `None` for a host past `MAX_POOL_HOSTS`.
    #[inline(always)]
    fn host_position(&mut self, run: &StatementRun) -> Option<u16> {
        match self.last_host {
            Some((host, position)) if host == run.host() => position,
            _ => {
                let position = self.host_positions.get(&run.host()).copied().or_else(|| self.add_host(run));
                self.last_host = Some((run.host(), position));
                position
            }
        }
    }

    #[cold]
    fn add_host(&mut self, run: &StatementRun) -> Option<u16> {
        if self.hosts.len() == MAX_POOL_HOSTS {
            self.pools.has_overflow = true;
            return None;
        }
        let position = self.hosts.len() as u16;
        self.host_positions.insert(run.host(), position);
        self.hosts.push((run.host(), PoolLevel::default()));
        self.pools.users_as_hosts.extend((run.client == NameId::NONE).then_some(run.user));
        Some(position)
    }

    #[inline]
    fn second(&mut self, number: i64) -> &mut Second {
        let position = number as usize % OPEN_SECONDS;
        if self.open.get(position).is_none_or(|open| open.start_us != number * SECOND_US) {
            self.open.resize_with(OPEN_SECONDS, Second::default);
            self.close(position);
            self.open[position].start_us = number * SECOND_US;
        }
        &mut self.open[position]
    }

    fn close(&mut self, position: usize) {
        let Second { start_us, quartz, host_us, busy_hosts } = &mut self.open[position];
        let mut load = Load::default();
        for position in busy_hosts.drain(..).map(usize::from) {
            let ((host, level), busy_us) = (&mut self.hosts[position], std::mem::take(&mut host_us[position]).into());
            level.add_second(*start_us, busy_us, || {
                let on_host = quartz.values().filter(|client| client.host == *host);
                on_host.fold([0; _], |sum: ByOperation, client| {
                    std::array::from_fn(|at| sum[at].saturating_add(client.busy_us[at]))
                })
            });
            load.peak_host_us = load.peak_host_us.max(busy_us);
        }
        for (key, QuartzClient { host, busy_us: by_operation }) in quartz.drain() {
            let busy_us = by_operation.iter().copied().map(u64::from).sum();
            self.pools.quartz.entry(key).or_default().add_second(*start_us, busy_us, || by_operation);
            self.pools.quartz_hosts.insert((key.0, host));
            grow(&mut load.busy_us, busy_us);
        }
        if load.busy_us + load.peak_host_us > 0 {
            self.load.cell(*start_us).merge(&Load { peak_busy_us: load.busy_us, has_row: load.busy_us > 0, ..load });
        }
    }

    pub fn finish(mut self) -> (Pools, Timeline<Load>) {
        (0..self.open.len()).for_each(|position| self.close(position));
        let pools = Pools { hosts: self.hosts.into_iter().collect(), ..self.pools };
        (pools, self.load.finish())
    }
}

impl Second {
    #[inline]
    fn add(&mut self, run: &StatementRun, host: Option<u16>, busy_us: u32) {
        if let Some(position) = host {
            if self.host_us.len() <= position.into() {
                self.host_us.resize(usize::from(position) + 1, 0);
            }
            let sum = &mut self.host_us[usize::from(position)];
            if *sum == 0 {
                self.busy_hosts.push(position);
            }
            *sum = sum.saturating_add(busy_us);
        }
        let Some((set, operation)) = run.quartz() else { return };
        let new = || QuartzClient { host: run.host(), busy_us: [0; _] };
        let sum = &mut self.quartz.entry((set, run.client)).or_insert_with(new).busy_us[operation as usize];
        *sum = sum.saturating_add(busy_us);
    }
}
