//! Which statement classes get a row of their own: the first that appear in the log, up to a limit.

use std::sync::Arc;

use foldhash::HashSet;

use crate::limits::{MAX_CLASS_TEXT_BYTES, MAX_CLASSES};

#[derive(Clone, Copy, PartialEq)]
pub enum Quota {
    Ordinary,
    /// A flood of the application's statements must not crowd out those on Quartz's tables.
    Quartz,
    Unlimited,
}

#[derive(Clone, Copy)]
pub struct SlotRequest {
    pub id: u64,
    pub text_bytes: usize,
    pub quota: Quota,
}

#[derive(Default)]
struct Slots {
    ids: Arc<HashSet<u64>>,
    text_bytes: usize,
}

impl Slots {
    fn is_full(&self) -> bool {
        self.ids.len() >= MAX_CLASSES || self.text_bytes >= MAX_CLASS_TEXT_BYTES
    }
}

/// One table of slots for each quota that has a limit.
#[derive(Default)]
pub struct Admission([Slots; 2]);

impl Admission {
    pub fn admits(&mut self, class: SlotRequest) -> bool {
        let Some(slots) = self.0.get_mut(class.quota as usize) else { return true };
        if !slots.is_full() && Arc::make_mut(&mut slots.ids).insert(class.id) {
            slots.text_bytes += class.text_bytes;
        }
        slots.ids.contains(&class.id)
    }

    /// The ordinary classes that have rows, once no more can get one. A worker that knows them need not ask for a slot.
    pub fn final_ids(&self) -> Option<Arc<HashSet<u64>>> {
        let slots = &self.0[Quota::Ordinary as usize];
        slots.is_full().then(|| Arc::clone(&slots.ids))
    }

    pub fn is_unused(&self) -> bool {
        self.0.iter().all(|slots| slots.ids.is_empty())
    }
}
