//! Everything that rules may look at, arranged by set of Quartz tables.

use std::collections::BTreeMap;

use super::finding::Scope;
use super::shared::episodes::{self, Polling};
use super::shared::waiting::{self, Waiting};
use crate::digest::{Class, Digest, Merge, SetId, Timings, Totals};
use crate::engine::Engine;
use crate::lang::Lang;
use crate::quartz::{Client, Columns, Fit, IndexSpec, Operation, Statement, Table};
use crate::sql::TableName;
use crate::sql::schema::{self, Schema};
use crate::wording::Wording;

#[derive(Default)]
pub struct Settings {
    pub wording: Wording,
    pub scan_rows: u64,
    pub pool_size: Option<u64>,
    pub schema: Schema,
}

/// What one log shows of its server's settings.
pub struct LogFacts<'a> {
    pub engine: Engine,
    pub server_version: &'a str,
    pub totals: &'a Totals,
}

pub struct Evidence<'a> {
    pub(super) digest: &'a Digest,
    pub(super) logs: Vec<LogFacts<'a>>,
    pub(super) settings: &'a Settings,
    pub(super) lang: Lang,
    pub(super) sets: Vec<TableSet<'a>>,
}

/// The Quartz tables of one engine, database and prefix.
pub struct TableSet<'a> {
    pub engine: Engine,
    pub database: String,
    pub prefix: String,
    is_only_database: bool,
    /// More than one where statements of an unknown database were added to the only set they can belong to.
    pub ids: Vec<SetId>,
    /// By total time. Empty for a set that only the schema shows.
    pub classes: Vec<(&'a Class, &'a Statement)>,
    pub dumped: BTreeMap<Table, &'a schema::Table>,
    pub polling: Polling,
    pub waiting: Vec<Waiting>,
}

impl<'a> Evidence<'a> {
    pub fn new(digest: &'a Digest, logs: Vec<LogFacts<'a>>, settings: &'a Settings) -> Self {
        let mut sets = logged_sets(digest);
        add_dumped_tables(&mut sets, &settings.schema);
        let mut evidence = Self { digest, logs, settings, lang: settings.wording.lang, sets: Vec::new() };
        for set in &mut sets {
            (set.polling, set.waiting) = rayon::join(|| episodes::of(set, &evidence), || waiting::of(set, digest));
        }
        evidence.sets = sets;
        evidence
    }

    pub(super) fn logs_of(&self, engine: Engine) -> impl Iterator<Item = &LogFacts<'a>> {
        self.logs.iter().filter(move |log| log.engine == engine)
    }

    /// The shortest statement in any of the engine's logs. Their threshold is no higher.
    pub(super) fn shortest_us(&self, engine: Engine) -> Option<u64> {
        self.logs_of(engine).filter_map(|log| log.totals.shortest_us).min()
    }
}

fn logged_sets(digest: &Digest) -> Vec<TableSet<'_>> {
    let classes: Vec<_> = digest
        .classes(|class| class.set().is_some())
        .into_iter()
        .filter_map(|class| Some((class, class.statement()?, class.set()?)))
        .collect();
    let mut databases = BTreeMap::<(Engine, String), std::collections::BTreeSet<&str>>::new();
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

fn add_dumped_tables<'a>(sets: &mut Vec<TableSet<'a>>, schema: &'a Schema) {
    let is_triggers = |table: &&schema::Table| {
        Columns::named(&table.columns).has(Columns::TRIGGER_STATE.and(Columns::NEXT_FIRE_TIME))
    };
    let mut unclaimed: Vec<&schema::Table> = schema.tables.iter().filter(is_triggers).collect();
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
        let (ids, classes, dumped, polling, waiting) = Default::default();
        Self {
            engine,
            database: database.to_owned(),
            prefix,
            is_only_database: false,
            ids,
            classes,
            dumped,
            polling,
            waiting,
        }
    }

    fn find_in(&mut self, schema: &'a Schema) {
        let (qualifier, prefix) = self
            .prefix
            .rsplit_once('.')
            .map_or((None, self.prefix.as_str()), |(schema, prefix)| (Some(schema), prefix));
        let database = if self.engine == Engine::MySql { qualifier.unwrap_or(&self.database) } else { &self.database };
        for table in Table::all() {
            let name = format!("{prefix}{}", table.name().to_ascii_lowercase());
            let is_it = |dumped: &&schema::Table| {
                let own = dumped.name.folded();
                (dumped.engine, &own.name) == (self.engine, &name)
                    && dumped
                        .database
                        .as_ref()
                        .is_none_or(|own| database.is_empty() || own.eq_ignore_ascii_case(database))
                    && own.schema.zip(qualifier).is_none_or(|(own, wanted)| own == wanted)
            };
            // With two candidates the log does not tell which one it ran on.
            if let [only] = schema.tables.iter().filter(is_it).collect::<Vec<_>>()[..] {
                self.dumped.insert(table, only);
            }
        }
    }

    pub fn scope(&self) -> Scope {
        let (database, prefix) = (self.database.clone(), self.prefix.clone());
        Scope {
            engine: Some(self.engine),
            database,
            prefix,
            is_only_database: self.is_only_database,
            ..Scope::default()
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
        self.polling.client.unwrap_or(Client::Java)
    }

    pub fn poll_index(&self, client: Client) -> IndexSpec {
        IndexSpec::for_poll(self.engine, client, self.has_sched_name())
    }

    /// `None` without a schema for the table.
    pub fn fit(&self, table: Table, index: &IndexSpec) -> Option<Fit> {
        self.dumped.get(&table).map(|dumped| index.best_of(&dumped.indexes).0)
    }

    /// This set's part of a map that is kept by set, largest time first.
    pub fn part_of<K: Copy + Ord>(&self, map: &BTreeMap<(SetId, K), Timings>, least: K) -> Vec<(K, Timings)> {
        let mut own = BTreeMap::<K, Timings>::new();
        for &id in &self.ids {
            let entries = map.range((id, least)..).take_while(|((set, _), _)| *set == id);
            entries.for_each(|((_, key), group)| own.entry(*key).or_default().merge(group));
        }
        let mut own: Vec<_> = own.into_iter().collect();
        own.sort_by_key(|(_, group)| std::cmp::Reverse((group.time_us, group.calls)));
        own
    }
}
