//! Who ran what and when, for all statements. It takes a log in order, so its limits fall the same way in every run.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::class_usage::{ClassRecorder, ClassUsages};
use crate::limits::{MAX_CHARTED_DATABASES, MAX_CLIENT_ROWS};
use crate::measures::{Merge, SECOND_US, grow, spread};
use crate::quartz::Operation;
use crate::sources::slow_log::digest::classes::class::{ClassId, Role};
use crate::sources::slow_log::digest::collections::bins::Bins;
use crate::sources::slow_log::digest::collections::names::NameId;
use crate::sources::slow_log::digest::collections::timeline::{Recorder, Timeline};
use crate::sources::slow_log::digest::collections::top::Top;
use crate::sources::slow_log::digest::runs::{RunKind, StatementRun};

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
    /// Waits for the row lock, at the times when they went on.
    pub waiting_us: u64,
}

impl Activity {
    #[inline(always)]
    fn add(bins: &mut Bins<Self, 128>, run: &StatementRun) {
        let (Some(end_us), time_us) = (run.end_us, run.duration_us) else { return };
        let own = bins.at(end_us);
        grow(&mut own.time_us, time_us);
        match run.quartz() {
            Some((_, Operation::AcquireTriggers)) => {
                own.polls += u64::from(run.kind != RunKind::Step);
                grow(&mut own.poll_us, time_us);
            }
            Some((_, Operation::RowLock)) if time_us <= SECOND_US as u64 => grow(&mut own.waiting_us, time_us),
            Some((_, Operation::RowLock)) => {
                spread(end_us, time_us).for_each(|(at_us, part_us)| grow(&mut bins.at(at_us).waiting_us, part_us))
            }
            _ => {}
        }
    }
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
        self.classes.merge(other.classes);
        for (id, bins) in other.databases {
            self.database(id).into_iter().for_each(|own| own.merge(&bins));
        }
        self.busiest.merge(other.busiest);
    }
}

#[derive(Default)]
pub struct UsageWatch {
    usage: Usage,
    classes: ClassRecorder,
    busiest: Recorder<(), Top<ClassId, 4>>,
}

fn timed(runs: &[StatementRun]) -> impl Iterator<Item = &StatementRun> {
    runs.iter().filter(|run| matches!(run.kind, RunKind::Call | RunKind::Step | RunKind::Summary))
}

impl UsageWatch {
    pub fn advance(&mut self, runs: &[StatementRun]) {
        timed(runs).for_each(|run| self.add_to_client(run));
        timed(runs).filter(|run| run.kind != RunKind::Step).for_each(|run| self.classes.add(run));
        timed(runs).filter(|run| run.duration_us >= NOTABLE_US).for_each(|run| self.add_notable(run));
        for runs in runs.chunk_by(|a, b| a.database == b.database) {
            if timed(runs).any(|run| run.end_us.is_some())
                && let Some(bins) = self.usage.database(runs[0].database)
            {
                timed(runs).for_each(|run| Activity::add(bins, run));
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
        Usage { classes: self.classes.finish(), busiest: self.busiest.finish(), ..self.usage }
    }
}
