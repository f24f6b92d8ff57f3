//! The users, hosts and calls over time of each statement class.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::limits::MAX_CLASSES;
use crate::measures::Merge;
use crate::sources::slow_log::digest::classes::class::ClassId;
use crate::sources::slow_log::digest::collections::bins::Bins;
use crate::sources::slow_log::digest::collections::names::NameId;
use crate::sources::slow_log::digest::collections::prefetch::prefetch;
use crate::sources::slow_log::digest::collections::top::Top;
use crate::sources::slow_log::digest::runs::{RunKind, StatementRun};

/// The classes are divided among this many recorders, each with a turn of its own, so that none holds up the workers.
pub const CLASS_SHARDS: usize = 4;
/// Ids are hashes, so each shard has about its share of the classes. Twice that leaves room for Quartz's and for chance.
const MAX_SHARD_CLASSES: usize = 2 * MAX_CLASSES / CLASS_SHARDS;
/// All shards together then have 2 MB of usage, which stays in the processor's cache.
const MAX_UNGROUPED_CLASSES: usize = 1024;
/// Of 100,000 classes, one group's usage still fits in that cache.
const GROUPS: usize = 16;
/// The groups of all shards together then hold back about 6 MB of calls.
const CALLS_PER_GROUP: usize = 2048;
/// The call that is this far past the end of a list starts in the next cache line or a later one.
const PREFETCHED_CALL: usize = 2;

/// The users or the hosts of a class. Many classes have only one, which takes a sixth of the room.
#[derive(Clone)]
pub enum TopNames {
    One { name: NameId, time_us: u64 },
    Several(Box<Top<NameId, 6>>),
}

impl Default for TopNames {
    fn default() -> Self {
        Self::One { name: NameId::NONE, time_us: 0 }
    }
}

impl TopNames {
    #[inline(always)]
    fn add(&mut self, new: NameId, more_us: u64) {
        match self {
            Self::Several(top) => _ = top.add(new, more_us),
            Self::One { name, time_us } if *name == new || *time_us == 0 => {
                (*name, *time_us) = (new, time_us.saturating_add(more_us.max(1)))
            }
            Self::One { .. } => self.add_second(new, more_us),
        }
    }

    #[cold]
    fn add_second(&mut self, name: NameId, time_us: u64) {
        let mut top = self.top();
        top.add(name, time_us);
        *self = Self::Several(Box::new(top));
    }

    pub fn top(&self) -> Top<NameId, 6> {
        let mut top = Top::default();
        match *self {
            Self::Several(ref several) => top = **several,
            Self::One { time_us: 0, .. } => {}
            Self::One { name, time_us } => _ = top.add(name, time_us),
        }
        top
    }

    fn merge(&mut self, other: &Self) {
        match *other {
            Self::One { time_us: 0, .. } => {}
            Self::One { name, time_us } => self.add(name, time_us),
            Self::Several(ref theirs) => {
                let mut top = self.top();
                top.merge(theirs);
                *self = Self::Several(Box::new(top));
            }
        }
    }

    fn prefetch(&self) {
        if let Self::Several(top) = self {
            prefetch(&**top);
        }
    }
}

#[derive(Clone, Default)]
pub struct ClassUsage {
    pub users: TopNames,
    pub clients: TopNames,
    pub calls: Bins<u32, 32>,
}

#[derive(Clone, Copy)]
pub struct Call {
    class: ClassId,
    user: NameId,
    client: NameId,
    duration_us: u64,
    end_us: Option<i64>,
}

/// A block's calls for each shard, in their order.
pub fn calls_by_shard(runs: &[StatementRun]) -> [Vec<Call>; CLASS_SHARDS] {
    let mut shards = std::array::from_fn(|_| Vec::with_capacity(runs.len() / 2));
    for run in runs.iter().filter(|run| matches!(run.kind, RunKind::Call | RunKind::Summary)) {
        let StatementRun { class, user, client, duration_us, end_us, .. } = *run;
        shards[class as usize % CLASS_SHARDS].push(Call { class, user, client, duration_us, end_us });
    }
    shards
}

fn group_of(class: ClassId) -> usize {
    class as usize / CLASS_SHARDS % GROUPS
}

impl ClassUsage {
    #[inline(always)]
    fn add(&mut self, call: &Call) {
        self.users.add(call.user, call.duration_us);
        self.clients.add(call.client, call.duration_us);
        call.end_us.into_iter().for_each(|end_us| self.calls.at(end_us).merge(&1));
    }
}

#[derive(Default)]
pub struct ClassUsages(HashMap<ClassId, Box<ClassUsage>>);

impl ClassUsages {
    pub fn get(&self, id: ClassId) -> Option<&ClassUsage> {
        self.0.get(&id).map(Box::as_ref)
    }

    /// `None` for a new class once there are `max_classes`.
    fn entry(&mut self, id: ClassId, max_classes: usize) -> Option<&mut ClassUsage> {
        (self.0.len() < max_classes || self.0.contains_key(&id)).then(|| &mut **self.0.entry(id).or_default())
    }

    #[inline(always)]
    fn add(&mut self, call: &Call, max_classes: usize) {
        match self.0.get_mut(&call.class) {
            Some(usage) => usage.add(call),
            None => self.entry(call.class, max_classes).into_iter().for_each(|usage| usage.add(call)),
        }
    }

    pub fn merge(&mut self, other: Self) {
        // The order decides which classes are past the limit, so it must not be that of a hash table.
        for (id, usage) in BTreeMap::from_iter(other.0) {
            if let Some(sum) = self.entry(id, CLASS_SHARDS * MAX_SHARD_CLASSES) {
                sum.users.merge(&usage.users);
                sum.clients.merge(&usage.clients);
                sum.calls.merge(&usage.calls);
            }
        }
    }
}

/// Some of a busy log's classes, and their calls that have not been added yet.
#[derive(Default)]
struct Group {
    usages: ClassUsages,
    calls: Vec<Call>,
}

impl Group {
    /// `free_classes` is what all groups together have left of `MAX_SHARD_CLASSES`.
    fn add_calls(&mut self, free_classes: &mut usize) {
        let max_classes = self.usages.0.len() + *free_classes;
        self.usages.0.values().for_each(|usage| prefetch(&**usage));
        self.usages.0.values().flat_map(|usage| [&usage.users, &usage.clients]).for_each(TopNames::prefetch);
        self.calls.iter().for_each(|call| self.usages.add(call, max_classes));
        self.calls.clear();
        *free_classes = max_classes - self.usages.0.len();
    }
}

/// A busy log's classes do not fit in the processor's cache. So their calls are held back and added one group of classes
/// at a time, which loads each class once for several calls. The calls of one class keep their order.
#[derive(Default)]
pub struct ClassRecorder {
    /// All classes, until there are so many that they go into `groups`.
    ungrouped: ClassUsages,
    groups: Vec<Group>,
    free_classes: usize,
}

impl ClassRecorder {
    /// Takes one shard's calls, in the order of the file.
    pub fn advance(&mut self, calls: &[Call]) {
        calls.iter().for_each(|&call| self.add(call));
    }

    #[inline(always)]
    fn add(&mut self, call: Call) {
        if let Some(group) = self.groups.get_mut(group_of(call.class)) {
            group.calls.push(call);
            // The processor cannot foresee writes to so many lists.
            group.calls.spare_capacity_mut().get(PREFETCHED_CALL).into_iter().for_each(prefetch);
            if group.calls.len() == CALLS_PER_GROUP {
                group.add_calls(&mut self.free_classes);
            }
        } else {
            self.ungrouped.add(&call, MAX_SHARD_CLASSES);
            if self.ungrouped.0.len() > MAX_UNGROUPED_CLASSES {
                self.form_groups();
            }
        }
    }

    #[cold]
    fn form_groups(&mut self) {
        self.free_classes = MAX_SHARD_CLASSES - self.ungrouped.0.len();
        self.groups.resize_with(GROUPS, || Group { calls: Vec::with_capacity(CALLS_PER_GROUP), ..Group::default() });
        for (id, usage) in self.ungrouped.0.drain() {
            self.groups[group_of(id)].usages.0.insert(id, usage);
        }
    }

    fn finish(mut self) -> impl Iterator<Item = (ClassId, Box<ClassUsage>)> {
        self.groups.iter_mut().for_each(|group| group.add_calls(&mut self.free_classes));
        self.ungrouped.0.into_iter().chain(self.groups.into_iter().flat_map(|group| group.usages.0))
    }
}

impl FromIterator<ClassRecorder> for ClassUsages {
    fn from_iter<I: IntoIterator<Item = ClassRecorder>>(shards: I) -> Self {
        Self(shards.into_iter().flat_map(ClassRecorder::finish).collect())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    /// Each round has one call of 5 microseconds for each class.
    fn recorded(classes: u64, rounds: u64) -> ClassUsages {
        let mut recorder = ClassRecorder::default();
        for number in 0..classes * rounds {
            let class = number % classes;
            let end_us = Some(number as i64 * 1000);
            recorder.add(Call { class, user: NameId::of(b"app"), client: NameId::NONE, duration_us: 5, end_us });
        }
        ClassUsages::from_iter([recorder])
    }

    #[test]
    fn calls_that_are_held_back_are_all_counted_up_to_the_limit_of_classes() {
        for (classes, rounds) in [(2 * MAX_UNGROUPED_CLASSES, 40), (MAX_SHARD_CLASSES + 500, 3)] {
            let usages = recorded(classes as u64, rounds);
            assert_eq!(usages.0.len(), classes.min(MAX_SHARD_CLASSES));
            for usage in usages.0.values() {
                assert_eq!(usage.users.top().known(), [(NameId::of(b"app"), 5 * rounds)]);
                assert_eq!(usage.calls.values().map(|(_, &calls)| u64::from(calls)).sum::<u64>(), rounds);
            }
        }
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn the_short_form_of_one_name_changes_no_result(
            files in prop::collection::vec(prop::collection::vec((1..9_u8, 0..50_u64), 0..12), 1..4),
        ) {
            let (mut all_names, mut all_top) = (TopNames::default(), Top::<NameId, 6>::default());
            for calls in files {
                let mut names = TopNames::default();
                let mut top = Top::default();
                for (name, time_us) in calls {
                    names.add(NameId::of(&[name]), time_us);
                    top.add(NameId::of(&[name]), time_us);
                }
                all_names.merge(&names);
                all_top.merge(&top);
            }
            prop_assert_eq!(all_names.top().known(), all_top.known());
        }
    }
}
