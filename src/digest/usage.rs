//! Who ran what and when, for all statements. It takes a log in order, so its limits fall the same way in every run.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::bins::Bins;
use super::class::{ClassId, Role};
use super::measures::{Merge, grow};
use super::names::NameId;
use super::prefetch::{AHEAD, CACHED_CLASSES, prefetch};
use super::runs::{RunKind, StatementRun};
use super::timeline::{Recorder, Timeline};
use super::top::Top;
use crate::limits::{MAX_CHARTED_DATABASES, MAX_CLASSES, MAX_CLIENT_ROWS};
use crate::quartz::Operation;

/// Quicker statements seldom get in Quartz's way, and are not listed beside its incidents.
const NOTABLE_US: u64 = 50_000;
/// A long statement counts in at most this many buckets of the time that it ran.
const MAX_PIECES: i64 = 8;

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
    classes: Vec<ClassUsage>,
    class_places: HashMap<ClassId, u32>,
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

    pub fn of_class(&self, id: ClassId) -> Option<&ClassUsage> {
        self.class_places.get(&id).map(|&place| &self.classes[place as usize])
    }

    /// The class's place in `classes`. `None` past the limit.
    #[inline(always)]
    fn class_place(&mut self, id: ClassId) -> Option<u32> {
        self.class_places.get(&id).copied().or_else(|| self.add_class(id))
    }

    #[cold]
    fn add_class(&mut self, id: ClassId) -> Option<u32> {
        let place = (self.classes.len() < MAX_CLASSES).then_some(self.classes.len() as u32)?;
        self.class_places.insert(id, place);
        self.classes.push(ClassUsage::default());
        Some(place)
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
        for (id, theirs) in BTreeMap::from_iter(other.class_places) {
            if let Some(place) = self.class_place(id) {
                let (own, usage) = (&mut self.classes[place as usize], &other.classes[theirs as usize]);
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
        timed(runs).for_each(|run| self.add_to_client(run));
        self.add_to_classes(runs);
        timed(runs).filter(|run| run.duration_us >= NOTABLE_US).for_each(|run| self.add_notable(run));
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

    #[inline(always)]
    fn add_to_client(&mut self, run: &StatementRun) {
        let StatementRun { database, user, client, duration_us: time_us, .. } = *run;
        let (key, calls) = (ClientKey { database, user, client }, u64::from(run.kind != RunKind::Step));
        let work = Work { calls, time_us, quartz_us: if run.quartz().is_some() { time_us } else { 0 } };
        match self.usage.clients.get_mut(&key) {
            Some(sum) => sum.merge(&work),
            None => self.usage.client(key).merge(&work),
        }
    }

    fn add_to_classes(&mut self, runs: &[StatementRun]) {
        let mut calls = Vec::with_capacity(runs.len());
        for run in timed(runs).filter(|run| run.kind != RunKind::Step) {
            calls.extend(self.usage.class_place(run.class).map(|place| (place as usize, run)));
        }
        let classes = &mut self.usage.classes;
        for (number, &(place, run)) in calls.iter().enumerate() {
            if let Some(&(later, _)) = calls.get(number + AHEAD).filter(|_| classes.len() > CACHED_CLASSES) {
                prefetch(&classes[later]);
            }
            classes[place].add(run);
        }
    }

    #[inline(always)]
    fn add_notable(&mut self, run: &StatementRun) {
        if let Some(end_us) = run.end_us.filter(|_| run.role == Role::Other) {
            let time_us = run.duration_us;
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
