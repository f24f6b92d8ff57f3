//! The names of databases, users, clients, schedulers and locks. Sums refer to them by their hashes.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// Bounds the memory for a log with endless names. Any further name reads as empty.
const MAX_NAMES: usize = 100_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct NameId(u64);

impl NameId {
    /// The empty name.
    pub const NONE: Self = Self(0);

    #[inline(always)]
    pub fn of(name: &[u8]) -> Self {
        if name.is_empty() { Self::NONE } else { Self(xxh3_64(name)) }
    }

    /// Evenly spread, to pick a place in a small table.
    #[inline(always)]
    pub fn bits(self) -> u64 {
        self.0
    }
}

#[derive(Default)]
pub struct Names(HashMap<NameId, String>);

impl Names {
    pub fn get(&self, id: NameId) -> &str {
        self.0.get(&id).map_or("", String::as_str)
    }

    /// Remembers a name.
    pub fn add(&mut self, name: &[u8]) -> NameId {
        let id = NameId::of(name);
        if id != NameId::NONE && self.0.len() < MAX_NAMES {
            self.0.entry(id).or_insert_with(|| String::from_utf8_lossy(name).into_owned());
        }
        id
    }

    pub fn merge(&mut self, other: Self) {
        self.0.extend(other.0);
    }
}
