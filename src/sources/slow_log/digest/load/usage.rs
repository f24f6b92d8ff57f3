//! Who ran what and when, for all statements. Its limits fall the same way in every run.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::busiest::Busiest;
use super::class_usage::ClassUsages;
use crate::limits::{MAX_CHARTED_DATABASES, MAX_CLIENT_ROWS};
use crate::measures::{Merge, SECOND_US, grow, spread};
use crate::quartz::Operation;
use crate::sources::slow_log::digest::collections::bins::{Bins, share_a_bin};
use crate::sources::slow_log::digest::collections::names::NameId;
use crate::sources::slow_log::digest::collections::packed::Packed;
use crate::sources::slow_log::digest::runs::{RunKind, StatementRun};

/// A block seldom has more databases that are worth adding up before its turn.
const RECENT_DATABASES: usize = 64;
/// Past this many, a worker hands in its sums by client. They then take under half a megabyte.
const MAX_OWN_CLIENTS: usize = 6000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClientKey {
    pub database: NameId,
    pub user: NameId,
    pub client: NameId,
}

#[derive(Clone, Copy, Default)]
pub struct Work {
    pub calls: u64,
    pub time_us: u64,
    pub quartz_us: u64,
}

impl Merge for Work {
    #[inline(always)]
    fn merge(&mut self, other: &Self) {
        self.calls += other.calls;
        grow(&mut self.time_us, other.time_us);
        grow(&mut self.quartz_us, other.quartz_us);
    }
}

/// A database's work in one bin of its charts.
#[derive(Clone, Copy, Default)]
pub struct Activity {
    pub time_us: u64,
    pub polls: u64,
    pub poll_us: u64,
    /// Waits for the row lock, at the times when they went on.
    pub waiting_us: u64,
}

impl Merge for Activity {
    #[inline(always)]
    fn merge(&mut self, other: &Self) {
        grow(&mut self.time_us, other.time_us);
        self.polls += other.polls;
        grow(&mut self.poll_us, other.poll_us);
        grow(&mut self.waiting_us, other.waiting_us);
    }
}

#[derive(Default)]
pub struct Usage {
    pub clients: HashMap<ClientKey, Work>,
    /// Of the users and hosts past `MAX_CLIENT_ROWS`.
    pub other_clients: Work,
    pub classes: ClassUsages,
    pub databases: BTreeMap<NameId, Box<Bins<Activity, 128>>>,
    pub busiest: Packed<Busiest>,
}

impl Usage {
    fn client(&mut self, key: ClientKey) -> &mut Work {
        match self.clients.len() < MAX_CLIENT_ROWS || self.clients.contains_key(&key) {
            true => self.clients.entry(key).or_default(),
            false => &mut self.other_clients,
        }
    }

    #[inline(always)]
    fn database(&mut self, id: NameId) -> Option<&mut Bins<Activity, 128>> {
        (self.databases.len() < MAX_CHARTED_DATABASES || self.databases.contains_key(&id))
            .then(|| &mut **self.databases.entry(id).or_default())
    }

    pub fn enter(&mut self, sums: impl IntoIterator<Item = (ClientKey, Work)>) {
        sums.into_iter().for_each(|(key, work)| self.client(key).merge(&work));
    }

    /// The file's blocks must come in order.
    pub fn advance(&mut self, block: &BlockUsage) {
        self.enter(block.clients.iter().copied());
        for (database, at_us, activity) in &block.activities {
            self.database(*database).into_iter().for_each(|bins| bins.at(*at_us).merge(activity));
        }
    }

    pub fn merge(&mut self, other: Self) {
        if self.clients.is_empty() {
            return *self = other;
        }
        // The order decides who is past a limit, so it must not be that of a hash table.
        BTreeMap::from_iter(other.clients).into_iter().for_each(|(key, work)| self.client(key).merge(&work));
        self.other_clients.merge(&other.other_clients);
        self.classes.merge(other.classes);
        for (id, bins) in other.databases {
            self.database(id).into_iter().for_each(|sum| sum.merge(&bins));
        }
        self.busiest.append(other.busiest);
    }
}

/// What a block adds to the usage in its turn.
#[derive(Default)]
pub struct BlockUsage {
    /// First the clients that are new to the worker, in the order in which each appears, and then any sums that it hands in.
    clients: Vec<(ClientKey, Work)>,
    /// Each is of one database, and of one of the narrowest bins.
    activities: Vec<(NameId, i64, Activity)>,
}

/// One worker's sums by client. Sums need no order. Only a client's first statement does, as it decides who is past the limit.
pub struct UsageRecorder {
    clients: HashMap<ClientKey, Work>,
    block: BlockUsage,
    /// The positions of the block's latest sums, by a few bits of their databases' ids.
    recent: [usize; RECENT_DATABASES],
}

impl Default for UsageRecorder {
    fn default() -> Self {
        Self { clients: HashMap::default(), block: BlockUsage::default(), recent: [0; RECENT_DATABASES] }
    }
}

impl UsageRecorder {
    /// Adds a timed run, and says whether the worker has met its database, user and client together before.
    #[inline(always)]
    pub fn add(&mut self, run: &StatementRun) -> bool {
        let StatementRun { database, user, client, duration_us: time_us, .. } = *run;
        let key = ClientKey { database, user, client };
        let calls = u64::from(run.kind != RunKind::Step);
        let work = Work { calls, time_us, quartz_us: if run.quartz().is_some() { time_us } else { 0 } };
        if let Some(end_us) = run.end_us {
            self.block.add_to_database(run, end_us, &mut self.recent);
        }
        let is_known = self.clients.get_mut(&key).map(|sum| sum.merge(&work)).is_some();
        if !is_known {
            self.add_client(key, work);
        }
        is_known
    }

    #[cold]
    fn add_client(&mut self, key: ClientKey, work: Work) {
        self.clients.insert(key, Work::default());
        self.block.clients.push((key, work));
    }

    pub fn end_block(&mut self) -> BlockUsage {
        if self.clients.len() > MAX_OWN_CLIENTS {
            self.block.clients.extend(self.clients.drain());
        }
        self.recent = [0; RECENT_DATABASES];
        std::mem::take(&mut self.block)
    }

    /// The sums that it has not handed in. All their clients have had their turn.
    pub fn finish(self) -> impl Iterator<Item = (ClientKey, Work)> {
        self.clients.into_iter()
    }
}

impl BlockUsage {
    #[inline(always)]
    fn add_to_database(&mut self, run: &StatementRun, end_us: i64, recent: &mut [usize; RECENT_DATABASES]) {
        let time_us = run.duration_us;
        let position = &mut recent[run.database.bits() as usize % RECENT_DATABASES];
        let is_same =
            |(database, at_us, _): &(NameId, i64, Activity)| *database == run.database && share_a_bin(*at_us, end_us);
        if !self.activities.get(*position).is_some_and(is_same) {
            *position = self.activities.len();
            self.activities.push((run.database, end_us, Activity::default()));
        }
        let activity = &mut self.activities[*position].2;
        grow(&mut activity.time_us, time_us);
        match run.quartz() {
            Some((_, Operation::AcquireTriggers)) => {
                activity.polls += u64::from(run.kind != RunKind::Step);
                grow(&mut activity.poll_us, time_us);
            }
            Some((_, Operation::RowLock)) if time_us <= SECOND_US as u64 => grow(&mut activity.waiting_us, time_us),
            Some((_, Operation::RowLock)) => {
                let waiting =
                    |(at_us, waiting_us)| (run.database, at_us, Activity { waiting_us, ..Activity::default() });
                self.activities.extend(spread(end_us, time_us).map(waiting))
            }
            _ => {}
        }
    }
}
