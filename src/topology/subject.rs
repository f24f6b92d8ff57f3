//! What a claim is about, and when two claims are about the same thing.

use std::collections::{BTreeMap, BTreeSet};

use crate::engine::Engine;
use crate::sources::application::stack::is_same_task;

/// The kind of thing that a claim is about.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum About {
    #[default]
    Server,
    /// A set of Quartz tables, or the schedulers in it that the subject names.
    Tables,
    /// Connection pools, with the hosts or users that they are known by. An empty name can be any client.
    Pool {
        clients: BTreeSet<String>,
    },
    Task {
        job_class: String,
    },
    /// A statement, by the hash of its text.
    Statement {
        id: u64,
    },
}

/// What a claim is about, and where that is. Whatever the evidence does not tell is empty: the application's files
/// alone, for example, name no engine, database or prefix.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Subject {
    pub about: About,
    pub server: String,
    pub engine: Option<Engine>,
    pub database: String,
    pub prefix: String,
    /// No other database in the logs has such tables, so a log that names none means this one.
    pub is_only_database: bool,
    /// Empty where the evidence does not tell which schedulers are concerned.
    pub schedulers: BTreeSet<String>,
    /// The code that a job runs, where the evidence names it. One job class can run many tasks.
    pub task: Option<String>,
}

impl Subject {
    pub fn job_class(&self) -> Option<&str> {
        if let About::Task { job_class } = &self.about { Some(job_class) } else { None }
    }

    pub fn statement_id(&self) -> Option<u64> {
        if let About::Statement { id } = self.about { Some(id) } else { None }
    }

    /// Whether the two can be one pool, task or statement. A claim that names no task can be about any.
    pub fn may_be_about_same(&self, other: &Self) -> bool {
        if let Some((one, other)) = self.task.as_ref().zip(other.task.as_ref()) {
            return is_same_task(one, other);
        }
        match (&self.about, &other.about) {
            (About::Pool { .. }, About::Pool { .. }) => true,
            (About::Task { .. }, About::Task { .. }) => self.about == other.about,
            (About::Pool { .. } | About::Statement { .. }, _) | (_, About::Pool { .. } | About::Statement { .. }) => {
                self.about == other.about
            }
            _ => true,
        }
    }

    /// Adds the schedulers and clients of another claim about the same problem.
    pub fn extend(&mut self, other: Self) {
        self.schedulers.extend(other.schedulers);
        // A class says more than the name of its bean.
        self.task = self.task.take().into_iter().chain(other.task).max_by_key(String::len);
        if let (About::Pool { clients }, About::Pool { clients: more }) = (&mut self.about, other.about) {
            clients.extend(more);
        }
    }

    fn tables(&self) -> (&str, &str) {
        (&self.database, &self.prefix)
    }

    pub fn has_same_tables(&self, other: &Self) -> bool {
        self.tables() == other.tables()
    }

    /// Whether two subjects of one server can be the same scheduler in the same tables, or the same client. One pool can
    /// serve several sets of tables, and a log with a threshold may not show which.
    pub fn may_be(&self, other: &Self) -> bool {
        let is_unnamed = self.schedulers.is_empty() || other.schedulers.is_empty();
        let shares_scheduler = is_unnamed || !self.schedulers.is_disjoint(&other.schedulers);
        let shares_client = match (&self.about, &other.about) {
            (About::Pool { clients }, About::Pool { clients: others }) => {
                clients.contains("") || others.contains("") || !clients.is_disjoint(others)
            }
            _ => false,
        };
        (self.has_same_tables(other) && shares_scheduler) || shares_client
    }
}

/// One server's claims by the tables that they are about, as a server can have thousands of sets of tables.
pub struct BySubject<'a, T>(BTreeMap<(&'a str, &'a str), Vec<&'a T>>);

impl<'a, T> BySubject<'a, T> {
    pub fn new(claims: &'a [T], subject_of: fn(&T) -> &Subject) -> Self {
        let mut by_tables = BTreeMap::<_, Vec<_>>::new();
        for claim in claims {
            by_tables.entry(subject_of(claim).tables()).or_default().push(claim);
        }
        Self(by_tables)
    }

    /// The claims about the subject's tables, and then those about the whole server.
    pub fn about<'s>(&'s self, subject: &'s Subject) -> impl Iterator<Item = &'a T> + 's {
        let keys = [subject.tables(), ("", "")];
        keys.into_iter().filter_map(|key| self.0.get(&key)).flatten().copied()
    }
}
