//! Finds each event's class. The lexer and the classifier run only for a statement whose key is new.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use xxhash_rust::xxh3::xxh3_64;

use super::admission::Application;
use super::class::{Class, SetId, class_id};
use crate::engine::Engine;
use crate::parse::Event;
use crate::quartz::{self, LOCK_NAMES, Operation, Statement, Table};
use crate::sql::{self, Compared, Shape};

/// Lists of every length make many keys for one class, so the cache is emptied when it gets this large.
const MAX_KEYS: usize = 1 << 18;
/// Sets apart the key and id of a lock table's statement that names one of Quartz's locks.
const QUARTZ_LOCK_SALT: u64 = 0x5152_545A;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Quartz(SetId, Operation),
    EndsTransaction,
    /// Quartz's only where the lock has one of Quartz's names.
    MaybeQuartzLock,
    Other,
}

pub struct Row {
    pub id: u64,
    pub role: Role,
    pub class: Class,
}

pub struct Rows<'s> {
    engine: Engine,
    prefixes: &'s [String],
    rows: Vec<Row>,
    by_id: HashMap<u64, u32>,
    by_key: HashMap<u64, u32>,
    /// Rows from here on are new in this block, and not yet admitted.
    first_new: usize,
    new_keys: Vec<u64>,
    final_roll: Option<Arc<HashSet<u64>>>,
}

impl<'s> Rows<'s> {
    pub fn new(engine: Engine, prefixes: &'s [String]) -> Self {
        let (by_id, by_key) = (HashMap::default(), HashMap::default());
        Self { engine, prefixes, rows: Vec::new(), by_id, by_key, first_new: 0, new_keys: Vec::new(), final_roll: None }
    }

    #[inline]
    pub fn of(&mut self, event: &Event) -> &mut Row {
        let database = event.database.unwrap_or_default();
        let key = sql::key(event.sql, self.engine) ^ xxh3_64(database).rotate_left(1);
        let mut index = self.find(key, event, false);
        if self.rows[index].role == Role::MaybeQuartzLock && names_quartz_lock(event, self.engine) {
            index = self.find(key ^ QUARTZ_LOCK_SALT, event, true);
        }
        &mut self.rows[index]
    }

    #[inline]
    fn find(&mut self, key: u64, event: &Event, is_quartz_lock: bool) -> usize {
        self.by_key.get(&key).copied().unwrap_or_else(|| self.learn(key, event, is_quartz_lock)) as usize
    }

    #[inline(never)]
    fn learn(&mut self, key: u64, event: &Event, is_quartz_lock: bool) -> u32 {
        let (engine, database) = (self.engine, event.database.unwrap_or_default());
        let text = sql::normalise(event.sql, engine);
        let id = class_id(engine, database, sql::query_id(&text)) ^ if is_quartz_lock { QUARTZ_LOCK_SALT } else { 0 };
        let index = match self.by_id.get(&id) {
            Some(&index) => {
                let class = &mut self.rows[index as usize].class;
                if let Some(named) = class.statement().map(|statement| statement.named.folded()) {
                    class.note_spelling(sql::spelling_of(&named, event.sql, engine));
                }
                index
            }
            None => {
                let statement = self.classify(&text, event);
                let is_ordinary = statement.is_none() && !ends_transaction(&text);
                if is_ordinary && self.final_roll.as_ref().is_some_and(|roll| !roll.contains(&id)) {
                    return self.other();
                }
                let is_unproven =
                    !is_quartz_lock && statement.as_ref().is_some_and(|statement| statement.needs_quartz_lock_name);
                let ends_transaction = ends_transaction(&text);
                let class = Class::new(engine, database, text, statement.filter(|_| !is_unproven));
                let role = match &class.quartz {
                    Some(quartz) => Role::Quartz(quartz.set, quartz.statement.operation),
                    None if is_unproven => Role::MaybeQuartzLock,
                    None if ends_transaction => Role::EndsTransaction,
                    None => Role::Other,
                };
                self.push(Row { id, role, class })
            }
        };
        self.by_key.insert(key, index);
        self.new_keys.push(key);
        index
    }

    /// The row of every class past the limit.
    fn other(&mut self) -> u32 {
        let id = Class::other_id(self.engine);
        self.by_id
            .get(&id)
            .copied()
            .unwrap_or_else(|| self.push(Row { id, role: Role::Other, class: Class::other(self.engine) }))
    }

    fn classify(&self, text: &str, event: &Event) -> Option<Statement> {
        // Far more than any statement of Quartz's. It bounds the work on a huge one.
        const SHAPED_BYTES: usize = 1 << 16;
        let text = Some(&text[..text.floor_char_boundary(SHAPED_BYTES)]).filter(|text| Table::is_mentioned_in(text))?;
        let statement = quartz::classify(&Shape::of(text, self.engine), self.prefixes)?;
        Some(Statement { named: sql::spelling_of(&statement.named, event.sql, self.engine), ..statement })
    }

    fn push(&mut self, row: Row) -> u32 {
        let index = self.rows.len() as u32;
        self.by_id.insert(row.id, index);
        self.rows.push(row);
        index
    }

    /// The classes first met in this block, in order.
    pub fn applications(&self) -> impl Iterator<Item = Application> {
        self.rows[self.first_new..].iter().map(|row| row.class.application(row.id))
    }

    /// Ends the block. `admitted` answers each of `applications`.
    pub fn settle(&mut self, admitted: &[bool], final_roll: Option<Arc<HashSet<u64>>>) {
        self.final_roll = final_roll.or(self.final_roll.take());
        if admitted.contains(&false) {
            self.new_keys.iter().for_each(|key| _ = self.by_key.remove(key));
            let new_rows = self.rows.split_off(self.first_new);
            new_rows.iter().for_each(|row| _ = self.by_id.remove(&row.id));
            for (row, &is_admitted) in new_rows.into_iter().zip(admitted) {
                let (id, class) = if is_admitted { (row.id, row.class) } else { row.class.into_other() };
                match self.by_id.get(&id) {
                    Some(&index) => self.rows[index as usize].class.merge(class),
                    None => _ = self.push(Row { id, class, role: if is_admitted { row.role } else { Role::Other } }),
                }
            }
        }
        if self.by_key.len() > MAX_KEYS {
            self.by_key.clear();
        }
        self.new_keys.clear();
        self.first_new = self.rows.len();
    }

    /// A row that only led on to its Quartz twin has nothing in it.
    pub fn finish(self) -> HashMap<u64, Class> {
        let is_used = |row: &Row| row.role != Role::MaybeQuartzLock || row.class.calls > 0 || row.class.time_us > 0;
        self.rows.into_iter().filter(is_used).map(|row| (row.id, row.class)).collect()
    }
}

fn ends_transaction(normalised: &str) -> bool {
    matches!(normalised, "commit" | "rollback" | "end")
}

/// The value of a column that a statement compares, whether it is written in place or bound.
pub fn value_of<'a>(compared: Option<Compared<'a>>, event: &Event<'a>) -> &'a [u8] {
    match compared {
        Some(Compared::Text(text)) => text,
        Some(Compared::Parameter(name)) => sql::bound_value(event.parameters, name).unwrap_or_default(),
        None => b"",
    }
}

fn names_quartz_lock(event: &Event, engine: Engine) -> bool {
    let [lock] = sql::compared_with(event.sql, engine, ["LOCK_NAME"]);
    LOCK_NAMES.iter().any(|name| name.as_bytes() == value_of(lock, event))
}
