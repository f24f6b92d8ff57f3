//! Who ran what and when, for all statements. It takes a log in order, so its limits fall the same way in every run.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::bins::Bins;
use super::class::{ClassId, Role};
use super::measures::{Merge, grow};
use super::names::NameId;
use super::runs::{RunKind, StatementRun};
use super::timeline::{Recorder, Timeline};
use super::top::Top;
use crate::limits::{MAX_CHARTED_DATABASES, MAX_CLASSES, MAX_CLIENT_ROWS};
use crate::quartz::Operation;

/// Quicker statements seldom get in Quartz's way, and are not listed beside its incidents.
const NOTABLE_US: u64 = 50_000;
/// A long statement counts in at most this many buckets of the time that it ran.
const MAX_PIECES: i64 = 8;
/// The usage of this many classes takes about half a megabyte, and stays in the processor's second-level cache.
const CACHED_CLASSES: usize = 1024;
/// That of this many fits in its first-level cache.
const PRELOADED_TOGETHER: usize = 32;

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
    pub lock_wait_us: u64,
}

impl Activity {
    #[inline(always)]
    fn of(run: &StatementRun) -> Self {
        let is = |wanted| u64::from(run.quartz().is_some_and(|(_, operation)| operation == wanted));
        let (is_poll, time_us) = (is(Operation::AcquireTriggers), run.duration_us);
        let polls = is_poll * u64::from(run.kind != RunKind::Step);
        Self { time_us, polls, poll_us: is_poll * time_us, lock_wait_us: is(Operation::RowLock) * time_us }
    }
}

impl Merge for Activity {
    #[inline(always)]
    fn merge(&mut self, other: &Self) {
        grow(&mut self.time_us, other.time_us);
        self.polls += other.polls;
        grow(&mut self.poll_us, other.poll_us);
        grow(&mut self.lock_wait_us, other.lock_wait_us);
    }
}

#[derive(Clone, Default)]
pub struct ClassUsage {
    pub users: Top<NameId, 6>,
    pub clients: Top<NameId, 6>,
    pub calls: Bins<u32, 32>,
}

impl ClassUsage {
    #[inline(always)]
    fn add(&mut self, run: &StatementRun) {
        self.users.add(run.user, run.duration_us);
        self.clients.add(run.client, run.duration_us);
        run.end_us.into_iter().for_each(|end_us| self.calls.at(end_us).merge(&1));
    }
}

#[derive(Default)]
pub struct Usage {
    pub clients: HashMap<ClientKey, Work>,
    /// Of the users and hosts past `MAX_CLIENT_ROWS`.
    pub other_clients: Work,
    pub classes: HashMap<ClassId, Box<ClassUsage>>,
    pub databases: BTreeMap<NameId, Box<Bins<Activity, 128>>>,
    /// The application's statements that took the most time.
    pub busiest: Timeline<(), Top<ClassId, 4>>,
}

impl Usage {
    fn client(&mut self, key: ClientKey) -> &mut Work {
        match self.clients.len() < MAX_CLIENT_ROWS || self.clients.contains_key(&key) {
            true => self.clients.entry(key).or_default(),
            false => &mut self.other_clients,
        }
    }

    fn class(&mut self, id: ClassId) -> Option<&mut ClassUsage> {
        (self.classes.len() < MAX_CLASSES || self.classes.contains_key(&id))
            .then(|| &mut **self.classes.entry(id).or_default())
    }

    #[inline(always)]
    fn database(&mut self, id: NameId) -> Option<&mut Bins<Activity, 128>> {
        (self.databases.len() < MAX_CHARTED_DATABASES || self.databases.contains_key(&id))
            .then(|| &mut **self.databases.entry(id).or_default())
    }

    pub fn merge(&mut self, other: Self) {
        if self.clients.is_empty() {
            return *self = other;
        }
        // The order decides who is past a limit, so it must not be that of a hash table.
        BTreeMap::from_iter(other.clients).into_iter().for_each(|(key, work)| self.client(key).merge(&work));
        self.other_clients.merge(&other.other_clients);
        for (id, usage) in BTreeMap::from_iter(other.classes) {
            if let Some(own) = self.class(id) {
                own.users.merge(&usage.users);
                own.clients.merge(&usage.clients);
                own.calls.merge(&usage.calls);
            }
        }
        for (id, bins) in other.databases {
            self.database(id).into_iter().for_each(|own| own.merge(&bins));
        }
        self.busiest.merge(other.busiest);
    }
}

#[derive(Default)]
pub struct UsageWatch {
    usage: Usage,
    busiest: Recorder<(), Top<ClassId, 4>>,
}

fn timed(runs: &[StatementRun]) -> impl Iterator<Item = &StatementRun> {
    runs.iter().filter(|run| matches!(run.kind, RunKind::Call | RunKind::Step | RunKind::Summary))
}

impl UsageWatch {
    pub fn advance(&mut self, runs: &[StatementRun]) {
        for runs in runs.chunks(PRELOADED_TOGETHER) {
            self.preload(runs);
            timed(runs).for_each(|run| self.add(run));
        }
        for runs in runs.chunk_by(|a, b| a.database == b.database) {
            if timed(runs).any(|run| run.end_us.is_some())
                && let Some(bins) = self.usage.database(runs[0].database)
            {
                timed(runs)
                    .filter_map(|run| Some((run.end_us?, Activity::of(run))))
                    .for_each(|(end_us, activity)| bins.at(end_us).merge(&activity));
            }
        }
    }

    /// The classes of a busy log do not fit in the processor's cache. In this short loop it waits for many of them at
    /// once, instead of one after another.
    #[inline(always)]
    fn preload(&self, runs: &[StatementRun]) {
        if self.usage.classes.len() > CACHED_CLASSES {
            let mut classes = [None; PRELOADED_TOGETHER];
            classes.iter_mut().zip(runs).for_each(|(class, run)| *class = self.usage.classes.get(&run.class));
            let read = |(class, run): (Option<&Box<ClassUsage>>, &StatementRun)| {
                class.map_or(0, |own| {
                    own.users.preload() ^ own.clients.preload() ^ u64::from(*own.calls.peek(run.end_us.unwrap_or(0)))
                })
            };
            std::hint::black_box(classes.into_iter().zip(runs).map(read).fold(0, |all, one| all ^ one));
        }
    }

    #[inline(always)]
    fn add(&mut self, run: &StatementRun) {
        let StatementRun { database, user, client, duration_us: time_us, .. } = *run;
        let (key, calls) = (ClientKey { database, user, client }, u64::from(run.kind != RunKind::Step));
        let work = Work { calls, time_us, quartz_us: if run.quartz().is_some() { time_us } else { 0 } };
        match self.usage.clients.get_mut(&key) {
            Some(sum) => sum.merge(&work),
            None => self.usage.client(key).merge(&work),
        }
        if calls > 0 {
            match self.usage.classes.get_mut(&run.class) {
                Some(class) => class.add(run),
                None => self.usage.class(run.class).into_iter().for_each(|class| class.add(run)),
            }
        }
        if let Some(end_us) = run.end_us.filter(|_| run.role == Role::Other && time_us >= NOTABLE_US) {
            let pieces = (time_us as i64 / self.busiest.width_us() + 1).min(MAX_PIECES);
            let piece_us = time_us as i64 / pieces;
            (0..pieces)
                .rev()
                .for_each(|piece| _ = self.busiest.cell((), end_us - piece * piece_us).add(run.class, piece_us as u64));
        }
    }

    pub fn finish(self) -> Usage {
        Usage { busiest: self.busiest.finish(), ..self.usage }
    }
}
