//! The one copy of a log's classes and timelines. Workers hand their sums over to it as they go, so that neither
//! memory nor the work left at the end grows with their number.

use std::sync::{Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;

use super::classes::class::{Class, ClassId};
use super::load::usage::{ClientKey, Work};
use super::merged::{Classes, Digest, add_class};
use crate::measures::Merge;

/// Twice the workers of a large machine, so that two seldom want the same lock.
const SHARDS: usize = 64;
/// All shards together then know about as many keys as there can be classes.
const KEYS_PER_SHARD: usize = 1700;

pub struct Ledger {
    /// The classes that were admitted, by their ids' low bits.
    classes: [Mutex<Classes>; SHARDS],
    /// The class of each cache key that some worker has met, so that the others need not run the lexer for it.
    keys: [Mutex<HashMap<u64, ClassId>>; SHARDS],
    /// What the workers still had when they ended.
    client_sums: Mutex<HashMap<ClientKey, Work>>,
    rest: Mutex<Digest>,
}

impl Default for Ledger {
    fn default() -> Self {
        Self {
            classes: std::array::from_fn(|_| Mutex::default()),
            keys: std::array::from_fn(|_| Mutex::default()),
            client_sums: Mutex::default(),
            rest: Mutex::default(),
        }
    }
}

impl Ledger {
    pub(super) fn shard(&self, id: u64) -> MutexGuard<'_, Classes> {
        self.classes[id as usize % SHARDS].lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn keys(&self, key: u64) -> MutexGuard<'_, HashMap<u64, ClassId>> {
        self.keys[key as usize % SHARDS].lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn class_of_key(&self, key: u64) -> Option<ClassId> {
        self.keys(key).get(&key).copied()
    }

    pub(super) fn share_key(&self, key: u64, id: ClassId) {
        let mut keys = self.keys(key);
        if keys.len() < KEYS_PER_SHARD {
            keys.insert(key, id);
        }
    }

    pub(super) fn enter(&self, class: Box<Class>) {
        add_class(&mut self.shard(class.id), class);
    }

    /// `None` if no worker has entered the class yet.
    pub(super) fn with_class<T>(&self, id: u64, visit: impl FnOnce(&mut Class) -> T) -> Option<T> {
        self.shard(id).get_mut(&id).map(|class| visit(class))
    }

    /// All but the classes, unless another worker is at it.
    pub(super) fn rest_if_free(&self) -> Option<MutexGuard<'_, Digest>> {
        self.rest.try_lock().ok()
    }

    pub(super) fn merge(&self, part: Digest) {
        self.rest.lock().unwrap_or_else(PoisonError::into_inner).merge(part);
    }

    pub(super) fn add_client_sums(&self, sums: impl Iterator<Item = (ClientKey, Work)>) {
        let mut all = self.client_sums.lock().unwrap_or_else(PoisonError::into_inner);
        sums.for_each(|(key, work)| all.entry(key).or_default().merge(&work));
    }

    /// `in_order` is what the steps that run in turn have found.
    pub fn finish(self, mut in_order: Digest) -> Digest {
        let classes =
            self.classes.into_iter().flat_map(|shard| shard.into_inner().unwrap_or_else(PoisonError::into_inner));
        let mut digest = Digest {
            classes: classes.filter(|(_, class)| !class.is_unused()).collect(),
            ..self.rest.into_inner().unwrap_or_else(PoisonError::into_inner)
        };
        in_order.usage.enter(self.client_sums.into_inner().unwrap_or_else(PoisonError::into_inner));
        digest.merge(in_order);
        digest
    }
}
