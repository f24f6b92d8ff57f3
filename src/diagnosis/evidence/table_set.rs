//! One set of Quartz tables, with all that the logs, the schema and the snapshots show of it.

use std::collections::{BTreeMap, BTreeSet};

use super::episodes::{self, Polling};
use super::inspection::Inspection;
use super::timing::LEAST_TIMED_CALLS;
use super::waiting::{self, Locks};
use crate::diagnosis::finding::Subject;
use crate::diagnosis::sentences::{Observation, Sentence};
use crate::engine::Engine;
use crate::measures::{Merge, Timings};
use crate::quartz::{Client, Columns, Fit, IndexSpec, Operation, Statement, Table};
use crate::sources::slow_log::digest::{Class, ClassId, Digest, EventKind, LEAST_SCAN_US, SetId};
use crate::sources::snapshot::{Snapshot, Tables};
use crate::sql::{TableName, definition};

/// The Quartz tables of one engine, database and prefix.
pub struct TableSet<'a> {
    server: &'a str,
    pub engine: Engine,
    pub database: String,
    pub prefix: String,
    is_only_database: bool,
    /// More than one where statements of an unknown database were added to the only set they can belong to.
    pub ids: Vec<SetId>,
    /// By total time. Empty for a set that only the schema shows.
    pub classes: Vec<(&'a Class, &'a Statement)>,
    /// From the newest snapshot, or else from a dump.
    pub dumped: BTreeMap<Table, &'a definition::Table>,
    pub polling: Polling,
    pub locks: Locks,
    pub deadlocks: Timings,
    /// The last statement in its database that no usual threshold would have logged.
    pub last_quick_us: Option<i64>,
    /// How often each kind happened to the users who run Quartz's statements in its database.
    pub session_failures: BTreeMap<EventKind, u64>,
    /// Oldest first.
    pub inspections: Vec<Inspection<'a>>,
    /// A snapshot has these tables under another set, as the log names them in two ways or does not name their schema.
    pub is_inspected_elsewhere: bool,
    pub is_tidb: bool,
    /// The snapshot that `dumped` is from, by its place in `inspections`.
    dumped_by: Option<usize>,
}

/// `end_us` is the time of the server's last statement.
pub fn all<'a>(
    server: &'a str,
    digest: &'a Digest,
    dumped: &[&'a definition::Table],
    end_us: Option<i64>,
) -> Vec<TableSet<'a>> {
    let mut sets = logged_sets(digest);
    add_dumped_tables(&mut sets, dumped);
    let last_quick_us = digest.last_quick_us_by_database();
    let session_failures = digest.quartz_session_failures_by_database();
    for set in &mut sets {
        set.server = server;
        set.session_failures = session_failures.get(set.database.as_str()).cloned().unwrap_or_default();
        set.last_quick_us = last_quick_us.get(set.database.as_str()).copied();
        let fit = |client| set.fit(Table::Triggers, &set.poll_index(client));
        set.polling = episodes::of(&set.ids, &set.classes, &digest.polls, fit);
        set.locks = waiting::of(&set.ids, digest, end_us);
        set.deadlocks = Timings::sum(set.ids.iter().filter_map(|id| digest.deadlocks.get(id)));
    }
    sets
}

/// This comes after the log's episodes have their causes: an index that exists today does not overrule last week's log.
pub fn add_snapshot<'a>(
    sets: &mut Vec<TableSet<'a>>,
    server: &'a str,
    snapshot: &'a Snapshot,
    logs_end_us: Option<i64>,
) {
    let fitting = |set: &TableSet| snapshot.sets.iter().filter(|tables| set.may_be(tables)).count();
    let counts: Vec<usize> = sets.iter().map(fitting).collect();
    for tables in &snapshot.sets {
        let place =
            (0..counts.len()).find(|&place| counts[place] == 1 && sets[place].may_be(tables)).unwrap_or_else(|| {
                let is_alike = |other: &&Tables| {
                    other.database == tables.database && other.prefix.eq_ignore_ascii_case(&tables.prefix)
                };
                // Logs seldom name the schema, and a finding's key should be the same with and without them.
                let prefix = match &tables.schema {
                    Some(schema) if snapshot.sets.iter().filter(is_alike).count() > 1 => {
                        format!("{schema}.{}", tables.prefix)
                    }
                    _ => tables.prefix.clone(),
                };
                sets.push(TableSet {
                    server,
                    ..TableSet::new(snapshot.engine, &tables.database, prefix.to_ascii_lowercase())
                });
                sets.len() - 1
            });
        let (set, seen) = (&mut sets[place], Inspection::new(snapshot, tables, logs_end_us));
        // A log need not name its database, and the fix must run in the right one.
        if set.database.is_empty() {
            set.database.clone_from(&tables.database);
        }
        set.is_only_database |=
            snapshot.sets.iter().filter(|other| other.prefix.eq_ignore_ascii_case(&tables.prefix)).count() == 1;
        if !tables.definitions.is_empty() && (!seen.is_outdated || set.classes.is_empty()) {
            set.dumped = tables.definitions.iter().map(|(&table, definition)| (table, definition)).collect();
            set.dumped_by = Some(set.inspections.len());
        }
        set.inspections.push(seen);
    }
    for (set, count) in sets.iter_mut().zip(counts) {
        set.is_inspected_elsewhere |= count > 0 && set.inspections.is_empty();
    }
}

fn logged_sets(digest: &Digest) -> Vec<TableSet<'_>> {
    let classes: Vec<_> = digest
        .classes(|class| class.set().is_some())
        .into_iter()
        .filter_map(|class| Some((class, class.statement()?, class.set()?)))
        .collect();
    let mut databases = BTreeMap::<(Engine, String), BTreeSet<&str>>::new();
    for (class, statement, _) in classes.iter().filter(|(class, ..)| !class.database.is_empty()) {
        databases.entry((class.engine, statement.prefix())).or_default().insert(&class.database);
    }
    let mut sets = BTreeMap::new();
    for (class, statement, id) in classes {
        let prefix = statement.prefix();
        // A slice of MySQL's log does not name its database until the next `use`.
        let only_known = databases
            .get(&(class.engine, prefix.clone()))
            .filter(|known| known.len() == 1)
            .and_then(|known| known.first());
        let database = only_known.copied().unwrap_or(&class.database);
        let set = sets
            .entry((class.engine, database, prefix.clone()))
            .or_insert_with(|| TableSet::new(class.engine, database, prefix));
        set.is_only_database = only_known.is_some();
        if !set.ids.contains(&id) {
            set.ids.push(id);
        }
        set.classes.push((class, statement));
    }
    sets.into_values().collect()
}

fn add_dumped_tables<'a>(sets: &mut Vec<TableSet<'a>>, schema: &[&'a definition::Table]) {
    let is_triggers = |table: &&definition::Table| {
        Columns::named(&table.columns).has(Columns::TRIGGER_STATE.and(Columns::NEXT_FIRE_TIME))
    };
    let mut unclaimed: Vec<&definition::Table> = schema.iter().copied().filter(is_triggers).collect();
    for set in sets.iter_mut() {
        set.find_in(schema);
        unclaimed
            .retain(|table| set.dumped.get(&Table::Triggers).is_none_or(|claimed| !std::ptr::eq(*claimed, *table)));
    }
    for table in unclaimed {
        if let Some(prefix) = table.name.folded().to_string().strip_suffix("triggers") {
            let mut set = TableSet::new(table.engine, table.database.as_deref().unwrap_or_default(), prefix.to_owned());
            set.find_in(schema);
            sets.push(set);
        }
    }
}

impl<'a> TableSet<'a> {
    fn new(engine: Engine, database: &str, prefix: String) -> Self {
        let (ids, classes, dumped, polling, locks, deadlocks) = Default::default();
        Self {
            engine,
            database: database.to_owned(),
            prefix,
            is_only_database: false,
            ids,
            classes,
            dumped,
            polling,
            locks,
            deadlocks,
            last_quick_us: None,
            session_failures: BTreeMap::new(),
            server: "",
            inspections: Vec::new(),
            is_inspected_elsewhere: false,
            is_tidb: false,
            dumped_by: None,
        }
    }

    fn find_in(&mut self, schema: &[&'a definition::Table]) {
        let (qualifier, prefix) = self
            .prefix
            .rsplit_once('.')
            .map_or((None, self.prefix.as_str()), |(schema, prefix)| (Some(schema), prefix));
        let database = if self.engine == Engine::MySql { qualifier.unwrap_or(&self.database) } else { &self.database };
        for table in Table::all() {
            let name = format!("{prefix}{}", table.name().to_ascii_lowercase());
            let is_it = |dumped: &&definition::Table| {
                let own = dumped.name.folded();
                (dumped.engine, &own.name) == (self.engine, &name)
                    && dumped
                        .database
                        .as_ref()
                        .is_none_or(|own| database.is_empty() || own.eq_ignore_ascii_case(database))
                    && own.schema.zip(qualifier).is_none_or(|(own, wanted)| own == wanted)
            };
            // With two candidates the log does not tell which one it ran on.
            if let [only] = schema.iter().copied().filter(is_it).collect::<Vec<_>>()[..] {
                self.dumped.insert(table, only);
            }
        }
    }

    fn may_be(&self, tables: &Tables) -> bool {
        if let Some(Inspection { tables: known, .. }) = self.inspections.last() {
            return (&known.database, &known.schema, &known.prefix)
                == (&tables.database, &tables.schema, &tables.prefix);
        }
        let (qualifier, prefix) =
            self.prefix.rsplit_once('.').map_or((None, &*self.prefix), |(own, prefix)| (Some(own), prefix));
        let database = if self.engine == Engine::MySql { qualifier.unwrap_or(&self.database) } else { &self.database };
        prefix.eq_ignore_ascii_case(&tables.prefix)
            && (database.is_empty() || database.eq_ignore_ascii_case(&tables.database))
            && tables.schema.as_ref().zip(qualifier).is_none_or(|(own, wanted)| own.eq_ignore_ascii_case(wanted))
    }

    /// Whether a verdict needs proof for this set. Tables that are empty and that nothing uses need none.
    pub fn is_judged(&self) -> bool {
        let is_unused = |seen: &Inspection| seen.tables.is_counted && seen.tables.schedulers.is_empty();
        match self.inspections.last() {
            Some(seen) => !self.classes.is_empty() || !is_unused(seen),
            None => !self.is_inspected_elsewhere,
        }
    }

    /// An observation about `dumped`.
    pub fn in_schema(&self, fact: impl Sentence + 'static) -> Observation {
        match self.dumped_by {
            Some(place) => self.inspections[place].saw(fact),
            None => Observation::in_schema(fact),
        }
    }

    pub fn subject(&self) -> Subject {
        let (database, prefix) = (self.database.clone(), self.prefix.clone());
        Subject {
            server: self.server.to_owned(),
            engine: Some(self.engine),
            database,
            prefix,
            is_only_database: self.is_only_database,
            ..Subject::default()
        }
    }

    /// The heaviest class of an operation.
    pub fn class(&self, operation: Operation) -> Option<&'a Class> {
        self.classes.iter().find(|(_, statement)| statement.operation == operation).map(|(class, _)| *class)
    }

    /// As the log writes it, or else as the schema does.
    pub fn table_name(&self, table: Table) -> Option<TableName> {
        let logged =
            self.classes.iter().find(|(_, statement)| statement.table == table).map(|(_, statement)| &statement.named);
        let dumped = self.dumped.get(&table).map(|dumped| &dumped.name);
        let name = logged.or(dumped)?;
        Some(TableName { schema: name.schema.clone().or_else(|| dumped?.schema.clone()), name: name.name.clone() })
    }

    pub fn shown_name(&self, table: Table) -> String {
        self.table_name(table).map_or_else(|| table.name().to_owned(), |name| name.name)
    }

    /// Quartz 1.x has no such column.
    pub fn has_sched_name(&self) -> bool {
        self.classes.iter().any(|(_, statement)| statement.filtered.has(Columns::SCHED_NAME))
            || self.dumped.values().any(|table| Columns::named(&table.columns).has(Columns::SCHED_NAME))
    }

    pub fn client(&self) -> Client {
        self.known_client().unwrap_or(Client::Java)
    }

    pub fn knows_client(&self) -> bool {
        self.known_client().is_some()
    }

    /// Stored times show it for certain, where a log's text may not.
    fn known_client(&self) -> Option<Client> {
        self.inspections.iter().rev().find_map(|seen| seen.tables.client()).or(self.polling.client)
    }

    pub fn poll_index(&self, client: Client) -> IndexSpec {
        IndexSpec::for_poll(self.engine, client, self.has_sched_name())
    }

    /// `None` without a schema for the table.
    pub fn fit(&self, table: Table, index: &IndexSpec) -> Option<Fit> {
        self.dumped.get(&table).map(|dumped| index.best_of(&dumped.indexes).0)
    }

    /// With no threshold, most of Quartz's statements take under a millisecond. One or two prove nothing, as a session
    /// can have a threshold of its own.
    pub fn may_have_threshold(&self) -> bool {
        let quick_calls = self.classes.iter().map(|(class, _)| class.sums.calls_taking(..LEAST_SCAN_US));
        quick_calls.sum::<u64>() < LEAST_TIMED_CALLS
    }

    /// This set's part of a map that is kept by set and class, largest first.
    pub fn by_class(&self, map: &BTreeMap<(SetId, ClassId), Timings>) -> Vec<(ClassId, Timings)> {
        let entries = self.ids.iter().flat_map(|&id| map.range((id, ClassId::MIN)..=(id, ClassId::MAX)));
        let mut own: Vec<_> = entries.map(|((_, class), timings)| (*class, *timings)).collect();
        own.sort_by_key(|(_, timings)| std::cmp::Reverse((timings.time_us, timings.calls)));
        own
    }
}
