//! Finds each event's class. The lexer runs only for a statement whose key is new, and the classifier for a new class.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::admission::SlotRequest;
use super::class::{Class, ClassId, QUARTZ_LOCK_SALT, Role, class_id, ends_transaction};
use super::identify::{classify, names_quartz_lock};
use super::sums::Sums;
use crate::engine::Engine;
use crate::sources::slow_log::digest::collections::names::NameId;
use crate::sources::slow_log::digest::collections::prefetch::{AHEAD, CACHED_CLASSES, prefetch};
use crate::sources::slow_log::digest::ledger::Ledger;
use crate::sources::slow_log::parse::Event;
use crate::sql;

/// Lists of every length make many keys for one class, so the cache is emptied when it gets this large.
const MAX_KEYS: usize = 200_000;
/// All workers together sum this many classes by themselves, in about 25 MB. For any other class a worker visits the
/// ledger at each execution, which takes locks and is several times slower.
const SHARED_OPEN_ROWS: usize = 64_000;
/// Each worker's share is at least this, which is more classes than most logs have.
const LEAST_OPEN_ROWS: usize = 2000;
/// After this many visits for each place, the places are given out anew, so that the classes that are busy now get them.
const VISITS_PER_ROW: usize = 32;

/// An event's cache key, and its row if the key was known when it was looked up. It holds until the end of the block.
#[derive(Clone, Copy)]
pub struct Lookup {
    key: u64,
    database: NameId,
    row: Option<u32>,
}

impl Lookup {
    /// `text_key` is the statement's `sql::key`.
    #[inline(always)]
    pub fn new(text_key: u64, database: NameId) -> Self {
        Self { key: text_key ^ database.bits().rotate_left(1), database, row: None }
    }
}

#[derive(Clone, Copy)]
pub struct Identity {
    pub class: ClassId,
    pub query_id: u64,
    pub role: Role,
    pub database: NameId,
}

/// What a worker keeps of a class. The rest is in the ledger.
struct Row {
    id: u64,
    query_id: u64,
    role: Role,
    /// What the ledger does not have yet.
    sums: Option<Box<Sums>>,
    /// The class itself, until the end of the block tells whether it is admitted.
    pending: Option<Box<Class>>,
}

impl Row {
    fn new(id: u64, class: &Class) -> Self {
        Self { id, query_id: class.query_id, role: class.role, sums: None, pending: None }
    }
}

pub struct Rows<'s> {
    engine: Engine,
    prefixes: &'s [String],
    ledger: &'s Ledger,
    rows: Vec<Row>,
    by_id: HashMap<u64, u32>,
    by_key: HashMap<u64, u32>,
    /// The rows that have sums.
    open: Vec<u32>,
    max_open: usize,
    visits: usize,
    /// Rows from here on are new in this block.
    first_new: usize,
    new_keys: Vec<u64>,
    final_ids: Option<Arc<HashSet<u64>>>,
}

impl<'s> Rows<'s> {
    pub fn new(engine: Engine, prefixes: &'s [String], ledger: &'s Ledger, workers: usize) -> Self {
        let (rows, by_id, by_key, open, new_keys) = Default::default();
        let max_open = (SHARED_OPEN_ROWS / workers).max(LEAST_OPEN_ROWS);
        Self {
            engine,
            prefixes,
            ledger,
            rows,
            by_id,
            by_key,
            open,
            max_open,
            visits: 0,
            first_new: 0,
            new_keys,
            final_ids: None,
        }
    }

    /// In so short a loop the processor waits for many keys' places at once.
    #[inline]
    pub fn look_up(&self, lookups: &mut [Option<Lookup>]) {
        lookups.iter_mut().flatten().for_each(|lookup| lookup.row = self.by_key.get(&lookup.key).copied());
    }

    /// Prefetches what the events after the first will need. A row leads to its sums and those to a histogram, so each
    /// is asked for in a step of its own.
    #[inline(always)]
    pub fn prefetch(&self, events: &[Event], lookups: &[Option<Lookup>]) {
        if self.rows.len() > CACHED_CLASSES && lookups.len() > 3 * AHEAD {
            let row = |ahead: usize| self.rows.get(lookups[ahead]?.row? as usize);
            let sums = |ahead: usize| row(ahead)?.sums.as_deref();
            row(3 * AHEAD).into_iter().for_each(prefetch);
            sums(2 * AHEAD).into_iter().for_each(prefetch);
            sums(AHEAD).into_iter().for_each(|sums| sums.durations.prefetch_for(events[AHEAD].duration_us));
        }
    }

    /// Lets `add` change the sums of the event's class.
    pub fn add(&mut self, event: &Event, add: impl FnOnce(&mut Sums)) -> Identity {
        let database = NameId::of(event.database.unwrap_or_default());
        self.add_found(event, Lookup::new(sql::key(event.sql, self.engine), database), add)
    }

    #[inline(always)]
    pub fn add_found(&mut self, event: &Event, lookup: Lookup, add: impl FnOnce(&mut Sums)) -> Identity {
        let Lookup { key, database, row } = lookup;
        // A row without sums of its own would save little, and every worker would have one for every class.
        if row.is_none()
            && self.rows.len() >= self.max_open
            && let Some(id) = self.ledger.class_of_key(key)
            && let Some(class) = self.ledger.shard(id).get_mut(&id).filter(|class| class.role == Role::Other)
        {
            self.visits += 1;
            add(&mut class.sums);
            return Identity { class: id, query_id: class.query_id, role: Role::Other, database };
        }
        let mut index = row.unwrap_or_else(|| self.find(key, event, false));
        if self.rows[index as usize].role == Role::MaybeQuartzLock && names_quartz_lock(event, self.engine) {
            index = self.find(key ^ QUARTZ_LOCK_SALT, event, true);
        }
        let row = &mut self.rows[index as usize];
        let found = Identity { class: row.id, query_id: row.query_id, role: row.role, database };
        match &mut row.sums {
            Some(sums) => add(sums),
            None => self.add_to_closed(index, add),
        }
        found
    }

    #[cold]
    fn find(&mut self, key: u64, event: &Event, is_quartz_lock: bool) -> u32 {
        self.by_key.get(&key).copied().unwrap_or_else(|| self.learn(key, event, is_quartz_lock))
    }

    #[cold]
    #[inline(never)]
    fn add_to_closed(&mut self, index: u32, add: impl FnOnce(&mut Sums)) {
        let row = &mut self.rows[index as usize];
        if let Some(class) = &mut row.pending {
            add(&mut class.sums);
        } else if self.open.len() < self.max_open {
            self.open.push(index);
            add(row.sums.insert(Box::default()));
        } else {
            self.visits += 1;
            self.ledger.with_class(row.id, |class| add(&mut class.sums));
        }
    }

    #[inline(never)]
    fn learn(&mut self, key: u64, event: &Event, is_quartz_lock: bool) -> u32 {
        let shared = self.ledger.class_of_key(key).and_then(|id| self.known(id, event));
        let Some(index) = shared.or_else(|| self.identify(key, event, is_quartz_lock)) else { return self.other() };
        self.by_key.insert(key, index);
        self.new_keys.push(key);
        index
    }

    /// Runs the lexer. `None` for a new class past the limit.
    fn identify(&mut self, key: u64, event: &Event, is_quartz_lock: bool) -> Option<u32> {
        let engine = self.engine;
        let database = event.database.unwrap_or_default();
        let text = sql::normalise(event.sql, engine);
        let id = class_id(engine, database, sql::query_id(&text)) ^ if is_quartz_lock { QUARTZ_LOCK_SALT } else { 0 };
        let index = match self.known(id, event) {
            Some(index) => index,
            None => {
                let statement = classify(&text, event, engine, self.prefixes);
                let is_ordinary = statement.is_none() && !ends_transaction(&text);
                if is_ordinary && self.final_ids.as_ref().is_some_and(|slots| !slots.contains(&id)) {
                    return None;
                }
                let class = Class::new(engine, database, text, statement, is_quartz_lock);
                let row = Row::new(id, &class);
                self.push(Row { pending: Some(class), ..row })
            }
        };
        self.ledger.share_key(key, id);
        Some(index)
    }

    /// The row of a class that some worker has met before, perhaps with its table in another spelling.
    fn known(&mut self, id: u64, event: &Event) -> Option<u32> {
        let engine = self.engine;
        let known_index = self.by_id.get(&id).copied();
        let respell = |class: &mut Class| {
            if let Some(named) = class.statement().map(|statement| statement.named.folded()) {
                class.note_spelling(sql::spelling_of(&named, event.sql, engine));
            }
            Row::new(id, class)
        };
        let row = match known_index.map(|index| &mut self.rows[index as usize]) {
            Some(Row { pending: Some(class), .. }) => respell(class),
            Some(Row { role: Role::Quartz(..), .. }) | None => self.ledger.with_class(id, respell)?,
            Some(_) => return known_index,
        };
        known_index.or_else(|| Some(self.push(row)))
    }

    /// The row of every class past the limit.
    fn other(&mut self) -> u32 {
        self.by_id.get(&Class::other_id(self.engine)).copied().unwrap_or_else(|| {
            let id = Class::other_id(self.engine);
            let class = Class::other(self.engine);
            let index = self.push(Row::new(id, &class));
            self.ledger.enter(class);
            index
        })
    }

    fn push(&mut self, row: Row) -> u32 {
        let index = self.rows.len() as u32;
        self.by_id.insert(row.id, index);
        self.open.extend(row.sums.is_some().then_some(index));
        self.rows.push(row);
        index
    }

    /// The classes first met in this block, in order.
    pub fn slot_requests(&self) -> impl Iterator<Item = SlotRequest> {
        self.rows[self.first_new..].iter().filter_map(|row| Some(row.pending.as_ref()?.slot_request()))
    }

    /// Ends the block. `admitted` answers each of `slot_requests`.
    pub fn end_block(&mut self, admitted: &[bool], final_ids: Option<Arc<HashSet<u64>>>) {
        self.final_ids = final_ids.or(self.final_ids.take());
        if admitted.contains(&false) {
            self.drop_refused(admitted);
        }
        for row in &mut self.rows[self.first_new..] {
            if let Some(class) = row.pending.take() {
                self.ledger.enter(class);
            }
        }
        if self.visits > VISITS_PER_ROW * self.max_open {
            self.hand_over();
            self.rows.clear();
            self.by_id.clear();
            self.by_key.clear();
        }
        if self.by_key.len() > MAX_KEYS {
            self.by_key.clear();
        }
        self.new_keys.clear();
        self.first_new = self.rows.len();
    }

    /// Takes back the rows of the classes that were refused, and adds their sums to `(other)`.
    fn drop_refused(&mut self, admitted: &[bool]) {
        self.new_keys.iter().for_each(|key| _ = self.by_key.remove(key));
        self.open.retain(|&index| (index as usize) < self.first_new);
        let mut answers = admitted.iter();
        let mut other = Class::other(self.engine);
        for mut row in self.rows.split_off(self.first_new) {
            match row.pending.take_if(|_| answers.next() == Some(&false)) {
                Some(refused) => {
                    self.by_id.remove(&row.id);
                    other.sums.merge(refused.sums);
                }
                None => _ = self.push(row),
            }
        }
        self.ledger.enter(other);
    }

    pub fn hand_over(&mut self) {
        self.visits = 0;
        for index in self.open.drain(..) {
            let Row { id, sums, .. } = &mut self.rows[index as usize];
            self.ledger.with_class(*id, |class| class.sums.merge(*sums.take().unwrap_or_default()));
        }
    }
}
