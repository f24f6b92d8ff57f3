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
use crate::sources::slow_log::digest::runs::StatementRun;

/// The usage of this many classes takes about 2 MB, and stays in the processor's cache.
const MAX_UNGROUPED_CLASSES: usize = 4096;
/// Of 100,000 classes, one group's usage still fits in that cache.
const GROUPS: usize = 64;
/// All groups together then hold back about 12 MB of calls.
const CALLS_PER_GROUP: usize = 4096;
/// The call that is this far past the end of a list starts in the next cache line or a later one.
const PREFETCHED_CALL: usize = 2;

#[derive(Clone, Default)]
pub struct ClassUsage {
    pub users: Top<NameId, 6>,
    pub clients: Top<NameId, 6>,
    pub calls: Bins<u32, 32>,
}

struct Call {
    class: ClassId,
    user: NameId,
    client: NameId,
    duration_us: u64,
    end_us: Option<i64>,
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
            if let Some(own) = self.entry(id, MAX_CLASSES) {
                own.users.merge(&usage.users);
                own.clients.merge(&usage.clients);
                own.calls.merge(&usage.calls);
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
    /// `free_classes` is what all groups together have left of `MAX_CLASSES`.
    fn add_calls(&mut self, free_classes: &mut usize) {
        let max_classes = self.usages.0.len() + *free_classes;
        self.usages.0.values().for_each(|usage| prefetch(&**usage));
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
    #[inline(always)]
    pub fn add(&mut self, run: &StatementRun) {
        let StatementRun { class, user, client, duration_us, end_us, .. } = *run;
        let call = Call { class, user, client, duration_us, end_us };
        if let Some(group) = self.groups.get_mut(class as usize % GROUPS) {
            group.calls.push(call);
            // The processor cannot foresee writes to so many lists.
            group.calls.spare_capacity_mut().get(PREFETCHED_CALL).into_iter().for_each(prefetch);
            if group.calls.len() == CALLS_PER_GROUP {
                group.add_calls(&mut self.free_classes);
            }
        } else {
            self.ungrouped.add(&call, MAX_CLASSES);
            if self.ungrouped.0.len() > MAX_UNGROUPED_CLASSES {
                self.form_groups();
            }
        }
    }

    #[cold]
    fn form_groups(&mut self) {
        self.free_classes = MAX_CLASSES - self.ungrouped.0.len();
        self.groups.resize_with(GROUPS, || Group { calls: Vec::with_capacity(CALLS_PER_GROUP), ..Group::default() });
        for (id, usage) in self.ungrouped.0.drain() {
            self.groups[id as usize % GROUPS].usages.0.insert(id, usage);
        }
    }

    pub fn finish(mut self) -> ClassUsages {
        for mut group in self.groups {
            group.add_calls(&mut self.free_classes);
            self.ungrouped.0.extend(group.usages.0);
        }
        self.ungrouped
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sources::slow_log::digest::classes::class::Role;
    use crate::sources::slow_log::digest::runs::RunKind;

    /// Each round has one call of 5 microseconds for each class.
    fn recorded(classes: u64, rounds: u64) -> ClassUsages {
        let mut recorder = ClassRecorder::default();
        for number in 0..classes * rounds {
            recorder.add(&StatementRun {
                kind: RunKind::Call,
                end_us: Some(number as i64 * 1000),
                is_exact: true,
                has_failed: false,
                duration_us: 5,
                session: 1,
                database: NameId::NONE,
                user: NameId::of(b"app"),
                client: NameId::NONE,
                class: number % classes,
                role: Role::Other,
                lock: None,
            });
        }
        recorder.finish()
    }

    #[test]
    fn calls_that_are_held_back_are_all_counted_up_to_the_limit_of_classes() {
        for (classes, rounds) in [(2 * MAX_UNGROUPED_CLASSES, 40), (MAX_CLASSES + 500, 3)] {
            let usages = recorded(classes as u64, rounds);
            assert_eq!(usages.0.len(), classes.min(MAX_CLASSES));
            for usage in usages.0.values() {
                assert_eq!(usage.users.known(), [(NameId::of(b"app"), 5 * rounds)]);
                assert_eq!(usage.calls.values().map(|(_, &calls)| u64::from(calls)).sum::<u64>(), rounds);
            }
        }
    }
}
