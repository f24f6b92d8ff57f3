//! One statement class in one database.

use std::cmp::Reverse;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use serde::{Deserialize, Serialize};

use super::admission::{Quota, SlotRequest};
use super::sums::{Sums, cut};
use crate::engine::Engine;
use crate::quartz::{Operation, Statement};
use crate::sql;

const OTHER: &str = "(other)";
/// Sets apart the key and id of a lock table's statement that names one of Quartz's locks.
pub const QUARTZ_LOCK_SALT: u64 = 0x5152_545A;
const NO_TEXT: &str = "(no text)";

/// Names one set of Quartz tables: an engine, a database and a prefix.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SetId(u64);

/// A hash of the engine, the database and the `query_id`.
pub type ClassId = u64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Quartz(SetId, Operation),
    EndsTransaction,
    /// Quartz's only where the lock has one of Quartz's names. Those executions go to a class of their own.
    MaybeQuartzLock,
    Other,
}

#[derive(Debug)]
pub struct Class {
    pub id: ClassId,
    pub engine: Engine,
    pub database: Box<str>,
    pub query_id: u64,
    /// Normalised, and cut at the limit.
    pub text: Box<str>,
    pub role: Role,
    /// The statement is set where the role is `Quartz`.
    statement: Option<Box<Statement>>,
    pub sums: Sums,
}

/// `query_id` and database as one key.
pub fn class_id(engine: Engine, database: &[u8], query_id: u64) -> u64 {
    xxh3_64_with_seed(database, query_id.wrapping_add(engine as u64))
}

pub fn ends_transaction(normalised: &str) -> bool {
    matches!(normalised, "commit" | "rollback" | "end")
}

impl Class {
    pub fn new(
        engine: Engine,
        database: &[u8],
        normalised: String,
        statement: Option<Statement>,
        names_quartz_lock: bool,
    ) -> Box<Self> {
        let role = match &statement {
            Some(statement) if statement.needs_quartz_lock_name && !names_quartz_lock => Role::MaybeQuartzLock,
            Some(statement) => {
                let set = SetId(class_id(engine, database, xxh3_64(statement.prefix().as_bytes())));
                Role::Quartz(set, statement.operation)
            }
            None if ends_transaction(&normalised) => Role::EndsTransaction,
            None => Role::Other,
        };
        let query_id = sql::query_id(&normalised);
        Box::new(Self {
            id: class_id(engine, database, query_id) ^ if names_quartz_lock { QUARTZ_LOCK_SALT } else { 0 },
            engine,
            database: String::from_utf8_lossy(database).into(),
            query_id,
            text: if normalised.is_empty() { NO_TEXT.into() } else { cut(normalised) },
            role,
            statement: statement.filter(|_| role != Role::MaybeQuartzLock).map(Box::new),
            sums: Sums::default(),
        })
    }

    pub fn statement(&self) -> Option<&Statement> {
        self.statement.as_deref()
    }

    pub fn operation(&self) -> Option<Operation> {
        self.statement().map(|statement| statement.operation)
    }

    pub fn set(&self) -> Option<SetId> {
        if let Role::Quartz(set, _) = self.role { Some(set) } else { None }
    }

    /// All of a row lock's time is waiting, whatever the server logs as `Lock_time`.
    pub fn lock_wait_us(&self) -> Option<u64> {
        if self.operation() == Some(Operation::RowLock) { Some(self.sums.time_us) } else { self.sums.lock_us }
    }

    /// False for a statement that the log only quotes, in an ordinary error or as the other side of a deadlock.
    pub fn has_row(&self) -> bool {
        self.sums.calls > 0 || self.sums.time_us > 0 || !self.sums.is_quoted || self.sums.span.first().is_some()
    }

    /// It is one statement of the application's, and not the sum of those without a text or past the limit.
    pub fn is_application_sql(&self) -> bool {
        matches!(self.role, Role::Other | Role::EndsTransaction) && !matches!(&*self.text, OTHER | NO_TEXT)
    }

    /// No one statement stands for `(other)`.
    pub fn example(&self) -> Option<&str> {
        self.sums.example.as_deref().filter(|_| &*self.text != OTHER)
    }

    /// The id settles every tie: database names that are not UTF-8 can differ and still decode alike.
    pub fn rank(&self) -> impl Ord {
        (Reverse(self.sums.time_us), Reverse(self.sums.calls), self.query_id, self.engine, &self.database, self.id)
    }

    pub fn slot_request(&self) -> SlotRequest {
        let quota = match self.operation() {
            Some(operation) if operation.is_polling() || operation == Operation::RowLock => Quota::Unlimited,
            Some(_) => Quota::Quartz,
            None if &*self.text == OTHER => Quota::Unlimited,
            None => Quota::Ordinary,
        };
        SlotRequest { id: self.id, text_bytes: self.text.len(), quota }
    }

    /// This class sums every class past the limit.
    pub fn other(engine: Engine) -> Box<Self> {
        Self::new(engine, b"", OTHER.to_owned(), None, false)
    }

    pub fn other_id(engine: Engine) -> u64 {
        class_id(engine, b"", sql::query_id(OTHER))
    }

    /// True for a statement on a lock table whose executions all named one of Quartz's locks. Those were counted in
    /// a Quartz class with the same text, so this class is empty.
    pub fn is_unused(&self) -> bool {
        self.role == Role::MaybeQuartzLock && self.sums.calls == 0 && self.sums.time_us == 0
    }

    pub fn merge(&mut self, other: Self) {
        self.sums.merge(other.sums);
        if let Some(statement) = other.statement {
            self.note_spelling(statement.named);
        }
    }

    /// Where a log spells a table in several ways, the choice must not depend on which came first.
    pub fn note_spelling(&mut self, named: sql::TableName) {
        if let Some(statement) = self.statement.as_mut().filter(|statement| named < statement.named) {
            statement.named = named;
        }
    }
}
