//! Which statement classes get a row of their own: the first to apply, up to a limit.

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
pub struct Application {
    pub id: u64,
    pub text_bytes: usize,
    pub quota: Quota,
}

#[derive(Default)]
struct Roll {
    ids: Arc<HashSet<u64>>,
    text_bytes: usize,
}

impl Roll {
    fn is_full(&self) -> bool {
        self.ids.len() >= MAX_CLASSES || self.text_bytes >= MAX_CLASS_TEXT_BYTES
    }
}

/// A roll for each quota that has a limit.
#[derive(Default)]
pub struct Admission([Roll; 2]);

impl Admission {
    pub fn admits(&mut self, class: Application) -> bool {
        let Some(roll) = self.0.get_mut(class.quota as usize) else { return true };
        if !roll.is_full() && Arc::make_mut(&mut roll.ids).insert(class.id) {
            roll.text_bytes += class.text_bytes;
        }
        roll.ids.contains(&class.id)
    }

    /// The ordinary classes that have rows, once no more can get one. A worker that knows them need not apply.
    pub fn final_roll(&self) -> Option<Arc<HashSet<u64>>> {
        let roll = &self.0[Quota::Ordinary as usize];
        roll.is_full().then(|| Arc::clone(&roll.ids))
    }

    pub fn is_unused(&self) -> bool {
        self.0.iter().all(|roll| roll.ids.is_empty())
    }
}
