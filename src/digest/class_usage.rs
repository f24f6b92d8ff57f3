//! The users, hosts and calls over time of each statement class.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::bins::Bins;
use super::class::ClassId;
use super::measures::Merge;
use super::names::NameId;
use super::runs::StatementRun;
use super::top::Top;
use crate::limits::MAX_CLASSES;

/// The usage of this many classes takes about 2 MB, and stays in the processor's cache.
const MAX_UNGROUPED_CLASSES: usize = 4096;
/// Of 100,000 classes, one group's usage still fits in that cache.
const GROUPS: usize = 64;
/// All groups together then hold back about 12 MB of calls.
const CALLS_PER_GROUP: usize = 4096;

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

#[derive(Default)]
pub struct ClassUsages(HashMap<ClassId, Box<ClassUsage>>);

impl ClassUsages {
    pub fn get(&self, id: ClassId) -> Option<&ClassUsage> {
        self.0.get(&id).map(Box::as_ref)
    }

    /// `None` for a new class past the limit.
    fn entry(&mut self, id: ClassId) -> Option<&mut ClassUsage> {
        (self.0.len() < MAX_CLASSES || self.0.contains_key(&id)).then(|| &mut **self.0.entry(id).or_default())
    }

    #[inline(always)]
    fn add(&mut self, call: Call) {
        let add = |usage: &mut ClassUsage| {
            usage.users.add(call.user, call.duration_us);
            usage.clients.add(call.client, call.duration_us);
            call.end_us.into_iter().for_each(|end_us| usage.calls.at(end_us).merge(&1));
        };
        match self.0.get_mut(&call.class) {
            Some(usage) => add(usage),
            None => self.entry(call.class).into_iter().for_each(add),
        }
    }

    pub fn merge(&mut self, other: Self) {
        // The order decides which classes are past the limit, so it must not be that of a hash table.
        for (id, usage) in BTreeMap::from_iter(other.0) {
            if let Some(own) = self.entry(id) {
                own.users.merge(&usage.users);
                own.clients.merge(&usage.clients);
                own.calls.merge(&usage.calls);
            }
        }
    }
}

/// A busy log's classes do not fit in the processor's cache. So their calls are held back and added one group of classes
/// at a time, which loads each class once for several calls. The calls of one class keep their order.
#[derive(Default)]
pub struct ClassRecorder {
    usages: ClassUsages,
    groups: Vec<Vec<Call>>,
}

impl ClassRecorder {
    #[inline(always)]
    pub fn add(&mut self, run: &StatementRun) {
        let StatementRun { class, user, client, duration_us, end_us, .. } = *run;
        let call = Call { class, user, client, duration_us, end_us };
        if self.groups.is_empty() {
            self.usages.add(call);
            if self.usages.0.len() > MAX_UNGROUPED_CLASSES {
                self.groups.resize_with(GROUPS, || Vec::with_capacity(CALLS_PER_GROUP));
            }
        } else {
            let group = &mut self.groups[class as usize % GROUPS];
            group.push(call);
            if group.len() == CALLS_PER_GROUP {
                group.drain(..).for_each(|call| self.usages.add(call));
            }
        }
    }

    pub fn finish(mut self) -> ClassUsages {
        self.groups.into_iter().flatten().for_each(|call| self.usages.add(call));
        self.usages
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::digest::class::Role;
    use crate::digest::runs::RunKind;

    #[test]
    fn calls_that_are_held_back_are_all_counted() {
        let (classes, rounds, mut recorder) = (2 * MAX_UNGROUPED_CLASSES as u64, 40, ClassRecorder::default());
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
        let usages = recorder.finish();
        for usage in (0..classes).map(|class| usages.get(class).unwrap()) {
            assert_eq!(usage.users.known(), [(NameId::of(b"app"), 5 * rounds)]);
            assert_eq!(usage.calls.values().map(|(_, &calls)| u64::from(calls)).sum::<u64>(), rounds);
        }
    }
}
