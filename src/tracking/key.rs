//! A problem's identity: a rule's kind of problem, and its scope.
//!
//! No source knows the whole of a key. The application's log names a scheduler and no tables, and a slow log often the
//! reverse. So a part that is unknown matches any value, and a problem keeps each part that any night has shown.

use serde::{Deserialize, Serialize};

use crate::engine::Engine;
use crate::sources::application::stack::is_same_task;
use crate::topology::{About, Subject};
use crate::wording::{name, query_id_text};

#[derive(Clone, PartialEq)]
pub struct Key {
    pub kind: Kind,
    pub server: String,
    pub scope: Scope,
}

#[derive(Clone, PartialEq)]
pub struct Kind {
    pub rule: String,
    /// `None` unless the rule has separate causes.
    pub cause: Option<String>,
}

#[derive(Clone, PartialEq)]
pub enum Scope {
    Server,
    Tables(Tables),
    Scheduler(Schedulers),
    /// The pools that serve these schedulers. Each source has another name for a pool's host, so the key has none.
    Pool(Schedulers),
    Task {
        schedulers: Schedulers,
        /// At least one of these two is known.
        job_class: Option<String>,
        task: Option<String>,
    },
    /// An application's own statement has tables of which only the database is known.
    Statement {
        tables: Tables,
        id: String,
    },
}

/// How a stored problem says which `Scope` it has.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ScopeName {
    Server,
    Tables,
    Scheduler,
    Pool,
    Task,
    Statement,
}

/// A set of Quartz tables. `None` stands for what no source has shown.
#[derive(Clone, PartialEq)]
pub struct Tables {
    pub engine: Option<Engine>,
    pub database: Option<String>,
    /// Empty for tables that a slow log names without a schema.
    pub schema: Option<String>,
    pub prefix: Option<String>,
}

#[derive(Clone, PartialEq)]
pub struct Schedulers {
    pub tables: Tables,
    /// The list is empty if no source has named any.
    pub names: Vec<String>,
}

fn agree<T: PartialEq>(one: Option<T>, other: Option<T>) -> bool {
    one.zip(other).is_none_or(|(one, other)| one == other)
}

impl Tables {
    /// `prefix` is as in a `Subject`. A slow log has it as the statements spell it, while other sources leave out the
    /// schema unless that tells two sets apart.
    pub fn new(engine: Option<Engine>, database: &str, prefix: &str, is_from_slow_log: bool) -> Self {
        let known = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        let (database, schema, prefix) = match prefix.rsplit_once('.') {
            // On MySQL the name before the dot is the database.
            Some((qualifier, prefix)) if engine == Some(Engine::MySql) => (qualifier, None, prefix),
            Some((schema, prefix)) => (database, Some(schema), prefix),
            None => (database, Some("").filter(|_| is_from_slow_log && engine == Some(Engine::Postgres)), prefix),
        };
        let are_known = !(database.is_empty() && prefix.is_empty());
        Self {
            engine,
            database: known(database),
            schema: schema.filter(|_| are_known).map(str::to_owned),
            prefix: are_known.then(|| prefix.to_owned()),
        }
    }

    pub fn of(subject: &Subject, is_from_slow_log: bool) -> Self {
        Self::new(subject.engine, &name(&subject.database), &name(&subject.prefix), is_from_slow_log)
    }

    pub fn may_be(&self, other: &Self) -> bool {
        agree(self.engine, other.engine)
            && agree(self.database.as_ref(), other.database.as_ref())
            && agree(self.schema.as_ref(), other.schema.as_ref())
            && agree(self.prefix.as_ref(), other.prefix.as_ref())
    }
}

impl ScopeName {
    pub fn of(subject: &Subject) -> Self {
        match subject.about {
            About::Server => Self::Server,
            About::Tables if subject.schedulers.is_empty() => Self::Tables,
            About::Tables => Self::Scheduler,
            About::Pool { .. } => Self::Pool,
            About::Task { .. } => Self::Task,
            About::Statement { .. } => Self::Statement,
        }
    }
}

impl Scope {
    /// `None` for a whole server.
    pub fn tables(&self) -> Option<&Tables> {
        match self {
            Self::Server => None,
            Self::Tables(tables) | Self::Statement { tables, .. } => Some(tables),
            Self::Scheduler(schedulers) | Self::Pool(schedulers) | Self::Task { schedulers, .. } => {
                Some(&schedulers.tables)
            }
        }
    }

    /// The database is empty where it is unknown.
    pub fn database(&self) -> &str {
        self.tables().and_then(|tables| tables.database.as_deref()).unwrap_or_default()
    }

    pub fn schedulers(&self) -> &[String] {
        match self {
            Self::Scheduler(schedulers) | Self::Pool(schedulers) | Self::Task { schedulers, .. } => &schedulers.names,
            Self::Server | Self::Tables(_) | Self::Statement { .. } => &[],
        }
    }

    /// Whether both can be in the same tables and, where both name schedulers, share one.
    pub fn overlaps(&self, other: &Self) -> bool {
        let names = self.schedulers();
        let other_names = other.schedulers();
        let shares_scheduler =
            names.is_empty() || other_names.is_empty() || names.iter().any(|name| other_names.contains(name));
        match (self.tables(), other.tables()) {
            (Some(tables), Some(other_tables)) => tables.may_be(other_tables) && shares_scheduler,
            (tables, other_tables) => tables.is_none() && other_tables.is_none(),
        }
    }

    /// Problems of other tables, or of another scheduler, task or statement, each need a fix of their own.
    pub fn may_be(&self, other: &Self) -> bool {
        let are_different = match (self, other) {
            (Self::Task { task: Some(task), .. }, Self::Task { task: Some(other), .. }) => !is_same_task(task, other),
            (Self::Task { job_class, .. }, Self::Task { job_class: other, .. }) => {
                !agree(job_class.as_ref(), other.as_ref())
            }
            (Self::Statement { id, .. }, Self::Statement { id: other_id, .. }) => id != other_id,
            _ => false,
        };
        !are_different && self.overlaps(other)
    }

    /// Whether the claim's subject is this statement, or else is no single statement at all.
    pub fn has_statement_of(&self, subject: &Subject) -> bool {
        subject
            .statement_id()
            .is_none_or(|wanted| matches!(self, Self::Statement { id, .. } if *id == query_id_text(wanted)))
    }
}
