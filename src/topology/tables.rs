//! Tells which of a server's logged statements, dumped tables and snapshots are about the same set of Quartz tables.

use std::collections::{BTreeMap, BTreeSet};

use super::unnamed::may_hold_unnamed;
use crate::engine::Engine;
use crate::quartz::{Columns, Statement, Table};
use crate::sources::slow_log::digest::{Class, Digest, SetId};
use crate::sources::snapshot::{Snapshot, Tables};
use crate::sql::definition;

/// What each source holds of the Quartz tables of one engine, database and prefix.
pub struct TableInputs<'a> {
    pub engine: Engine,
    pub database: String,
    /// Empty where only a snapshot names the database.
    pub logged_database: &'a str,
    /// In lower case, after the schema and a dot where one was named.
    pub prefix: String,
    /// No other database of the server has tables with this prefix.
    pub is_only_database: bool,
    /// More than one where statements of an unknown database were added to the only set they can belong to.
    pub ids: Vec<SetId>,
    /// By total time. Empty for tables that are not in the logs.
    pub classes: Vec<(&'a Class, &'a Statement)>,
    pub definitions: BTreeMap<Table, &'a definition::Table>,
    /// The oldest snapshot comes first.
    pub snapshots: Vec<(&'a Snapshot, &'a Tables)>,
    /// A snapshot has these tables under another set, as the log names them in two ways or does not name their schema.
    pub is_in_another_set: bool,
    /// The log names no database for it, and gives reason to doubt that it is the one which the log names elsewhere.
    is_ambiguous: bool,
}

/// `snapshots` are oldest first.
pub fn match_tables<'a>(
    digest: &'a Digest,
    definitions: &[&'a definition::Table],
    snapshots: &[&'a Snapshot],
) -> Vec<TableInputs<'a>> {
    let mut sets = logged_sets(digest);
    add_dumped_tables(&mut sets, definitions);
    for snapshot in snapshots {
        add_snapshot(&mut sets, snapshot);
    }
    sets
}

fn logged_sets(digest: &Digest) -> Vec<TableInputs<'_>> {
    let classes: Vec<_> = digest
        .classes(|class| class.set().is_some())
        .into_iter()
        .filter_map(|class| Some((class, class.statement()?, class.set()?)))
        .collect();
    let mut databases = BTreeMap::<(Engine, String), BTreeSet<&str>>::new();
    for (class, statement, _) in classes.iter().filter(|(class, ..)| !class.database.is_empty()) {
        databases.entry((class.engine, statement.prefix())).or_default().insert(&class.database);
    }
    // A slice of MySQL's log does not name its database until the next `use`.
    let only_databases: BTreeMap<_, &str> = databases
        .iter()
        .filter_map(|(key, known)| Some((key, *known.first().filter(|_| known.len() == 1)?)))
        .filter(|((engine, prefix), database)| *engine != Engine::MySql || may_hold_unnamed(database, prefix, digest))
        .collect();
    let mut sets = BTreeMap::new();
    for (class, statement, id) in classes {
        let prefix = statement.prefix();
        let key = (class.engine, prefix.clone());
        let only_known = only_databases.get(&key).copied();
        let database = only_known.unwrap_or(&class.database);
        let set = sets
            .entry((class.engine, database, prefix.clone()))
            .or_insert_with(|| TableInputs::new(class.engine, database, prefix));
        set.logged_database = database;
        set.is_only_database = only_known.is_some();
        set.is_ambiguous = database.is_empty() && databases.contains_key(&key);
        if !set.ids.contains(&id) {
            set.ids.push(id);
        }
        set.classes.push((class, statement));
    }
    sets.into_values().collect()
}

fn add_dumped_tables<'a>(sets: &mut Vec<TableInputs<'a>>, schema: &[&'a definition::Table]) {
    let is_triggers = |table: &&definition::Table| {
        Columns::named(&table.columns).has(Columns::TRIGGER_STATE.and(Columns::NEXT_FIRE_TIME))
    };
    let mut unclaimed: Vec<&definition::Table> = schema.iter().copied().filter(is_triggers).collect();
    for set in sets.iter_mut().filter(|set| !set.is_ambiguous) {
        set.find_in(schema);
        unclaimed.retain(|table| {
            set.definitions.get(&Table::Triggers).is_none_or(|claimed| !std::ptr::eq(*claimed, *table))
        });
    }
    for table in unclaimed {
        if let Some(prefix) = table.name.folded().to_string().strip_suffix("triggers") {
            let mut set =
                TableInputs::new(table.engine, table.database.as_deref().unwrap_or_default(), prefix.to_owned());
            set.find_in(schema);
            sets.push(set);
        }
    }
}

fn add_snapshot<'a>(sets: &mut Vec<TableInputs<'a>>, snapshot: &'a Snapshot) {
    let count_matches = |set: &TableInputs| snapshot.sets.iter().filter(|tables| set.may_be(tables)).count();
    let matches: Vec<usize> = sets.iter().map(count_matches).collect();
    for tables in &snapshot.sets {
        let known = (0..matches.len())
            .find(|&position| matches[position] == 1 && !sets[position].is_ambiguous && sets[position].may_be(tables));
        let position = known.unwrap_or_else(|| {
            sets.push(TableInputs::new(snapshot.engine, &tables.database, prefix_in(snapshot, tables)));
            sets.len() - 1
        });
        let set = &mut sets[position];
        // A log need not name its database, and the fix must run in the right one.
        if set.database.is_empty() {
            set.database.clone_from(&tables.database);
        }
        set.is_only_database |= with_same_prefix(snapshot, tables).count() == 1;
        set.snapshots.push((snapshot, tables));
    }
    for (set, count) in sets.iter_mut().zip(matches) {
        set.is_in_another_set |= count > 0 && set.snapshots.is_empty();
    }
}

fn with_same_prefix<'a>(snapshot: &'a Snapshot, tables: &Tables) -> impl Iterator<Item = &'a Tables> {
    snapshot.sets.iter().filter(|other| other.prefix.eq_ignore_ascii_case(&tables.prefix))
}

/// Logs seldom name the schema, and a finding's key should be the same with and without them. So the prefix has the
/// schema only where one database has several sets with that prefix.
fn prefix_in(snapshot: &Snapshot, tables: &Tables) -> String {
    let is_ambiguous = with_same_prefix(snapshot, tables).filter(|other| other.database == tables.database).count() > 1;
    match &tables.schema {
        Some(schema) if is_ambiguous => format!("{schema}.{}", tables.prefix).to_ascii_lowercase(),
        _ => tables.prefix.to_ascii_lowercase(),
    }
}

impl<'a> TableInputs<'a> {
    fn new(engine: Engine, database: &str, prefix: String) -> Self {
        Self {
            engine,
            database: database.to_owned(),
            logged_database: "",
            prefix,
            is_only_database: false,
            ids: Vec::new(),
            classes: Vec::new(),
            definitions: BTreeMap::new(),
            snapshots: Vec::new(),
            is_in_another_set: false,
            is_ambiguous: false,
        }
    }

    /// Whether tables that another source names like this can be these. What either side leaves out matches anything.
    fn may_be_named(&self, database: Option<&str>, schema: Option<&str>, prefix: &str) -> bool {
        let qualified = self.prefix.rsplit_once('.');
        let qualifier = qualified.map(|(qualifier, _)| qualifier);
        let own_prefix = qualified.map_or(self.prefix.as_str(), |(_, prefix)| prefix);
        // On MySQL the name before the dot is the database.
        let own_database = qualifier.filter(|_| self.engine == Engine::MySql).unwrap_or(&self.database);
        own_prefix.eq_ignore_ascii_case(prefix)
            && database.is_none_or(|database| own_database.is_empty() || own_database.eq_ignore_ascii_case(database))
            && schema.zip(qualifier).is_none_or(|(schema, written)| written.eq_ignore_ascii_case(schema))
    }

    fn may_be(&self, tables: &Tables) -> bool {
        match self.snapshots.last() {
            Some((_, known)) => known.id() == tables.id(),
            None => self.may_be_named(Some(&tables.database), tables.schema.as_deref(), &tables.prefix),
        }
    }

    fn may_have(&self, table: Table, definitions: &definition::Table) -> bool {
        let folded = definitions.name.folded();
        let prefix = folded.name.strip_suffix(&table.name().to_ascii_lowercase());
        definitions.engine == self.engine
            && prefix.is_some_and(|prefix| {
                self.may_be_named(definitions.database.as_deref(), folded.schema.as_deref(), prefix)
            })
    }

    fn find_in(&mut self, schema: &[&'a definition::Table]) {
        for table in Table::all() {
            let candidates: Vec<_> =
                schema.iter().copied().filter(|definitions| self.may_have(table, definitions)).collect();
            // With two candidates the log does not tell which one it ran on.
            if let [only] = candidates[..] {
                self.definitions.insert(table, only);
            }
        }
    }
}
