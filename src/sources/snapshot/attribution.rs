//! Which set of tables a session's statement is about. The script gives only a table's name, and many sets can have it.

use super::model::{Snapshot, Tables};
use super::record::Session;
use crate::engine::Engine;
use crate::quartz::Table;

/// A table as a statement named it.
#[derive(Clone, Copy)]
pub(super) struct Mention<'a> {
    pub name: &'a str,
    /// The session's own database.
    pub database: Option<&'a str>,
    /// See `Session::qualifier`.
    pub qualifier: Option<&'a str>,
}

fn is_same_name(one: &str, other: &str) -> bool {
    one.chars().flat_map(char::to_lowercase).eq(other.chars().flat_map(char::to_lowercase))
}

impl Snapshot {
    /// The table of `set` that a session's statement names.
    pub(super) fn table_of(&self, session: &Session, set: &Tables) -> Option<Table> {
        let mention = Mention {
            name: session.table.as_deref()?,
            database: session.database.as_deref(),
            qualifier: session.qualifier.as_deref(),
        };
        self.mentioned(mention, set)
    }

    pub(super) fn names_any_set(&self, session: &Session) -> bool {
        session.table.is_some() && self.sets.iter().any(|set| self.table_of(session, set).is_some())
    }

    pub(super) fn mentioned(&self, mention: Mention, set: &Tables) -> Option<Table> {
        let is_own_database = mention.database == Some(set.database.as_str());
        let is_there = match (&set.schema, mention.qualifier) {
            (Some(schema), qualifier) => is_own_database && qualifier.is_none_or(|named| named == schema),
            (None, Some(database)) => is_same_name(database, &set.database),
            (None, None) => is_own_database || (self.revision == 0 && self.reaches_into(mention.database, set)),
        };
        let mut names = set.names.iter().filter(|_| is_there);
        names.find(|(_, name)| is_same_name(name, mention.name)).map(|(&table, _)| table)
    }

    /// The first script did not say which database a statement names. A session without a database must name one, and for
    /// the others the server's statistics show whether they do.
    fn reaches_into(&self, database: Option<&str>, set: &Tables) -> bool {
        let mut costs = self.statements.iter().flatten();
        database.is_none_or(|database| costs.any(|cost| cost.database == database && cost.may_be_on(set)))
    }

    /// MySQL databases in which a statement waited on a table with one of Quartz's names that the script could not see.
    pub fn waits_in_unseen_databases(&self) -> Vec<&str> {
        let sessions = self.full_samples().iter().flat_map(|sample| &sample.sessions);
        let waiters =
            sessions.filter(|session| self.engine == Engine::MySql && session.is_waiting && session.table.is_some());
        let unplaced = waiters.filter(|session| session.qualifier.is_none() && !self.names_any_set(session));
        let mut databases: Vec<&str> = unplaced.filter_map(|session| session.database.as_deref()).collect();
        databases.sort_unstable();
        databases.dedup();
        databases
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::sources::snapshot::testing::Script;

    #[test]
    fn a_wait_in_another_database_counts_only_if_it_names_this_one() {
        let waits = |script: Script, fields| {
            let snapshot = script.wait(0..9, 2, 1).change(json!({"is_waiting": 1}), fields).read();
            (snapshot.lock_waits(&snapshot.sets[0]).samples, snapshot.waits_in_unseen_databases().join(","))
        };
        let older = || Script::healthy(Engine::MySql);
        assert_eq!(waits(older(), json!({"database": "other"})), (0, "other".into()));
        let qualified =
            older().statement("SELECT * FROM `app` . `qrtz_locks` FOR UPDATE", json!({"database": "other"}));
        assert_eq!(waits(qualified, json!({"database": "other"})), (9, String::new()));
        assert_eq!(waits(Script::firing(Engine::MySql), json!({"database": "other", "qualifier": "APP"})).0, 9);
        assert_eq!(waits(Script::firing(Engine::MySql), json!({"qualifier": ""})).0, 0);
        assert_eq!(waits(Script::firing(Engine::Postgres), json!({"qualifier": "tenant"})).0, 0);
    }
}
