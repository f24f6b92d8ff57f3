//! All that is known of one server, or of a part of its logs, and how two parts are joined.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::classes::admission::Admission;
use super::classes::class::{Class, ClassId, SetId, class_id};
use super::collections::names::{NameId, Names};
use super::collections::packed::Packed;
use super::collections::timeline::{Load, Timeline};
use super::load::days::Days;
use super::load::events::{EventKind, Events};
use super::load::pool::Pools;
use super::load::usage::Usage;
use super::locks::history::LockHistory;
use super::polls::history::PollHistory;
use super::specimens::Specimens;
use crate::engine::Engine;
use crate::measures::{Merge, Timings, merge_maps};
use crate::sql;

pub(super) type Classes = HashMap<ClassId, Box<Class>>;

#[derive(Default)]
pub struct Digest {
    pub(super) classes: Classes,
    pub(super) admission: Admission,
    pub(super) names: Names,
    pub load: Packed<Timeline<Load>>,
    /// The days are summed only if the settings ask for them.
    pub days: Days,
    pub polls: Packed<PollHistory>,
    pub locks: Packed<LockHistory>,
    pub pools: Pools,
    pub usage: Usage,
    pub events: Events,
    pub specimens: Specimens,
    /// Waits of Quartz's statements for rows outside the LOCKS table.
    pub row_waits: BTreeMap<(SetId, ClassId), Timings>,
    /// Deadlocks that a Quartz statement took part in, whichever side was rolled back.
    pub deadlocks: BTreeMap<SetId, Timings>,
    /// The statements in those deadlocks.
    pub deadlock_parties: BTreeMap<(SetId, ClassId), Timings>,
    pub refused_connections: Timings,
}

impl Digest {
    pub fn name(&self, id: NameId) -> &str {
        self.names.get(id)
    }

    /// `None` for a class that was past the limit on classes.
    pub fn class(&self, id: ClassId) -> Option<&Class> {
        self.classes.get(&id).map(Box::as_ref)
    }

    pub fn class_with_text(&self, engine: Engine, database: &str, normalised: &str) -> Option<&Class> {
        self.class(class_id(engine, database.as_bytes(), sql::query_id(normalised)))
    }

    /// For each database, the last time at which its log is known to have had no threshold.
    pub fn last_quick_us_by_database(&self) -> HashMap<&str, i64> {
        let mut latest = HashMap::<&str, i64>::default();
        for class in self.classes.values().filter(|class| class.sums.last_quick_us > 0) {
            let latest_us = latest.entry(&class.database).or_default();
            *latest_us = class.sums.last_quick_us.max(*latest_us);
        }
        latest
    }

    /// Counts only those of users who ran Quartz's statements in that database. A log that names no users has none.
    pub fn quartz_session_failures_by_database(&self) -> HashMap<&str, BTreeMap<EventKind, u64>> {
        let clients = self.usage.clients.iter().filter(|(key, work)| work.quartz_us > 0 && key.user != NameId::NONE);
        let users: HashSet<_> = clients.map(|(key, _)| (key.database, key.user)).collect();
        let mut counts = HashMap::<&str, BTreeMap<_, _>>::default();
        for (key, sum) in self.events.iter().filter(|(key, _)| users.contains(&(key.database, key.user))) {
            *counts.entry(self.name(key.database)).or_default().entry(key.kind).or_default() += sum.count;
        }
        counts
    }

    /// The classes are sorted by total time.
    pub fn classes(&self, is_wanted: impl Fn(&Class) -> bool) -> Vec<&Class> {
        let mut classes: Vec<_> = self.classes.values().map(Box::as_ref).filter(|class| is_wanted(class)).collect();
        // Comparing in place would fetch each class from memory many times.
        classes.sort_by_cached_key(|&class| class.rank());
        classes
    }

    /// Adds another file's digest. Past the limit on classes, its lightest new ones join the `(other)` row.
    pub fn add_file(&mut self, mut file: Self) {
        if self.classes.is_empty() {
            self.classes = std::mem::take(&mut file.classes);
        } else if self.admission.is_unused() {
            self.classes.values().for_each(|class| _ = self.admission.admits(class.slot_request()));
        }
        let mut classes: Vec<_> = std::mem::take(&mut file.classes).into_values().collect();
        classes.sort_unstable_by(|a, b| a.rank().cmp(&b.rank()));
        for class in classes {
            if self.admission.admits(class.slot_request()) {
                add_class(&mut self.classes, class);
            } else {
                let other = self.classes.entry(Class::other_id(class.engine));
                other.or_insert_with(|| Class::other(class.engine)).sums.merge(class.sums);
            }
        }
        self.merge(file);
    }

    /// Packs the sums that grow with the time that the logs cover.
    pub fn pack(&mut self) {
        self.load.pack();
        self.polls.pack();
        self.locks.pack();
        self.usage.busiest.pack();
    }

    /// Adds another part of the same file.
    pub fn merge(&mut self, other: Self) {
        other.classes.into_values().for_each(|class| add_class(&mut self.classes, class));
        self.names.merge(other.names);
        self.load.append(other.load);
        merge_maps(&mut self.days, &other.days);
        self.polls.append(other.polls);
        self.locks.append(other.locks);
        self.pools.merge(other.pools);
        self.usage.merge(other.usage);
        merge_maps(&mut self.events, &other.events);
        self.specimens.merge(other.specimens);
        merge_maps(&mut self.row_waits, &other.row_waits);
        merge_maps(&mut self.deadlocks, &other.deadlocks);
        merge_maps(&mut self.deadlock_parties, &other.deadlock_parties);
        self.refused_connections.merge(&other.refused_connections);
    }
}

pub(super) fn add_class(classes: &mut Classes, class: Box<Class>) {
    match classes.get_mut(&class.id) {
        Some(known) => known.merge(*class),
        None => drop(classes.insert(class.id, class)),
    }
}
