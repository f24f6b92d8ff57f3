//! What a claim is about, and when two claims are about the same thing.

use std::collections::{BTreeMap, BTreeSet};

use crate::engine::Engine;

/// A set of Quartz tables on a server. What concerns the whole server leaves the database and the prefix empty.
/// With the rule, the server, database and prefix are a finding's key, which stays the same from night to night.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Subject {
    pub server: String,
    pub engine: Option<Engine>,
    pub database: String,
    pub prefix: String,
    /// No other database in the logs has such tables, so a log that names none means this one.
    pub is_only_database: bool,
    /// Empty where the evidence does not tell which schedulers are concerned.
    pub schedulers: BTreeSet<String>,
    /// Where it is about connection pools: the hosts or users that they are known by. An empty name can be any client.
    pub clients: BTreeSet<String>,
    /// Set where it is about the jobs of one class.
    pub job_class: Option<String>,
}

impl Subject {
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
        let has_client =
            |own: &String| other.clients.iter().any(|name| name == own || name.is_empty() || own.is_empty());
        (self.has_same_tables(other) && shares_scheduler) || self.clients.iter().any(has_client)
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
