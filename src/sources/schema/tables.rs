//! The tables of one engine's dumps, and which of them a statement means.

use std::collections::{BTreeMap, HashMap};

use super::cursor::QualifiedName;
use super::statement::{Change, Statement};
use super::table::{DumpedTable, UserTypes};
use crate::engine::Engine;
use crate::sql::catalog::{Column, DataType, Encoding, Table, TablePath, is_same_name};
use crate::sql::definition;

/// What holds at one point of a dump.
pub struct Scope<'a> {
    pub database: Option<String>,
    /// The first schema of PostgreSQL's `search_path`.
    pub schema: Option<String>,
    /// The number of the first table that this dump creates.
    pub first_table: usize,
    pub is_quartz: &'a dyn Fn(&str) -> bool,
}

#[derive(Debug)]
pub struct Tables {
    pub engine: Engine,
    pub is_engine_shown: bool,
    pub version: Option<String>,
    /// By their numbers, which follow the order of their creation.
    tables: BTreeMap<usize, DumpedTable>,
    created_count: usize,
    /// The numbers of the tables that have had a name, in lower case.
    by_name: HashMap<String, Vec<usize>>,
    /// The numbers of the tables that have had an index of a name.
    by_index: HashMap<String, Vec<usize>>,
    /// Indexes that came before their table, as when the files are given in another order. The key is as in `by_name`.
    early_indexes: HashMap<String, Vec<(TablePath, Change)>>,
    types: UserTypes,
    database_encodings: HashMap<String, Encoding>,
}

impl Tables {
    pub fn new(engine: Engine) -> Self {
        Self {
            engine,
            is_engine_shown: false,
            version: None,
            tables: BTreeMap::new(),
            created_count: 0,
            by_name: HashMap::new(),
            by_index: HashMap::new(),
            early_indexes: HashMap::new(),
            types: HashMap::new(),
            database_encodings: HashMap::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.tables.is_empty()
    }

    pub fn created_count(&self) -> usize {
        self.created_count
    }

    pub fn keep_databases(&mut self, databases: &[String]) {
        self.tables.retain(|_, dumped| dumped.table.path.database.as_ref().is_none_or(|name| databases.contains(name)));
    }

    /// The tables that are wholly understood. Two dumps may define one name in two ways, and then neither is known to hold.
    pub fn described(&self) -> Vec<Table> {
        let mut by_path = HashMap::<&TablePath, Vec<&DumpedTable>>::new();
        self.tables.values().for_each(|dumped| by_path.entry(&dumped.table.path).or_default().push(dumped));
        let agreed = |dumped: &DumpedTable| {
            let copies = by_path.remove(&dumped.table.path)?;
            let agrees = |copy: &&DumpedTable| copy.is_understood && copy.table.indexes == dumped.table.indexes;
            copies.iter().all(agrees).then(|| dumped.described())
        };
        self.tables.values().filter_map(agreed).collect()
    }

    pub fn quartz_definitions(&self) -> impl Iterator<Item = definition::Table> {
        self.tables.values().filter(|dumped| dumped.is_quartz && !dumped.table.is_view).map(DumpedTable::definition)
    }

    pub fn apply(&mut self, statement: Statement, scope: &Scope) {
        match statement {
            Statement::CreateTable { name, if_not_exists: true, .. } if self.exact(&name, scope).is_some() => {}
            Statement::CreateTable { name, encoding, changes, .. } => {
                let number = self.insert(self.empty_table(&name, encoding, scope));
                self.change(number, changes);
                self.add_early_indexes(number);
            }
            Statement::CopyTable { name, original } => {
                let Some(original) = self.find(&original, scope) else { return };
                let mut copy = self.tables[&original].clone();
                self.set_name(&mut copy, &name, scope);
                self.insert(copy);
            }
            Statement::CreateView { name, columns } => {
                // mysqldump first creates a stand-in for each view.
                self.exact(&name, scope).and_then(|number| self.tables.remove(&number));
                let mut view = self.empty_table(&name, Encoding::default(), scope);
                let column = |name| Column { name, data_type: DataType::Other, is_nullable: true, statistics: None };
                view.table.columns = columns.into_iter().map(column).collect();
                view.table.is_view = true;
                self.insert(view);
            }
            Statement::AlterTable { name, changes } => match self.find(&name, scope) {
                Some(number) => self.change(number, changes),
                None => self.keep_early_indexes(self.path(&name, scope), changes),
            },
            Statement::DropTables(names) => names.iter().for_each(|name| self.drop_table(name, scope)),
            Statement::RenameTables(pairs) => pairs.iter().for_each(|(old, new)| self.rename(old, new, scope)),
            Statement::AlterIndexes(changes) => {
                for (index, change) in changes {
                    if let Some(number) = self.owner_of(&index, scope) {
                        self.change(number, [change]);
                    }
                }
            }
            Statement::CreateType { name, data_type } => _ = self.types.insert(name.to_ascii_lowercase(), data_type),
            Statement::CreateDatabase { name, encoding } => _ = self.database_encodings.insert(name, encoding),
        }
    }

    /// MySQL's databases are its schemas.
    fn path(&self, name: &QualifiedName, scope: &Scope) -> TablePath {
        let qualifier = name.qualifier.clone();
        let (database, schema) = match self.engine {
            Engine::MySql => (qualifier.or_else(|| scope.database.clone()), None),
            Engine::Postgres => (scope.database.clone(), qualifier.or_else(|| scope.schema.clone())),
        };
        TablePath { database, schema, name: name.name.clone() }
    }

    fn empty_table(&self, name: &QualifiedName, encoding: Encoding, scope: &Scope) -> DumpedTable {
        let path = self.path(name, scope);
        let of_database = path.database.as_ref().and_then(|database| self.database_encodings.get(database));
        DumpedTable {
            encoding: encoding.within(of_database.unwrap_or(&Encoding::default())),
            table: Table {
                engine: self.engine,
                path,
                columns: Vec::new(),
                indexes: Vec::new(),
                is_view: false,
                statistics: None,
            },
            written_name: name.written.clone(),
            current_database: scope.database.clone(),
            foreign_keys: Vec::new(),
            is_quartz: (scope.is_quartz)(&name.name),
            is_understood: true,
        }
    }

    fn set_name(&self, dumped: &mut DumpedTable, name: &QualifiedName, scope: &Scope) {
        dumped.table.path = self.path(name, scope);
        dumped.written_name = name.written.clone();
        dumped.current_database.clone_from(&scope.database);
        dumped.is_quartz = (scope.is_quartz)(&name.name);
    }

    fn insert(&mut self, dumped: DumpedTable) -> usize {
        let number = self.created_count;
        self.created_count += 1;
        self.put(number, dumped);
        number
    }

    fn put(&mut self, number: usize, dumped: DumpedTable) {
        self.by_name.entry(dumped.table.path.name.to_lowercase()).or_default().push(number);
        self.tables.insert(number, dumped);
    }

    fn change(&mut self, number: usize, changes: impl IntoIterator<Item = Change>) {
        let Some(dumped) = self.tables.get_mut(&number) else { return };
        changes.into_iter().for_each(|change| dumped.apply(change, &self.types));
        for index in dumped.table.indexes.iter().filter(|_| self.engine == Engine::Postgres) {
            let owners = self.by_index.entry(index.name.clone()).or_default();
            if owners.last() != Some(&number) {
                owners.push(number);
            }
        }
    }

    fn keep_early_indexes(&mut self, path: TablePath, changes: Vec<Change>) {
        let indexes = changes.into_iter().filter(|change| matches!(change, Change::AddIndex(_) | Change::LostIndex));
        let kept = self.early_indexes.entry(path.name.to_lowercase()).or_default();
        kept.extend(indexes.map(|change| (path.clone(), change)));
    }

    fn add_early_indexes(&mut self, number: usize) {
        let path = self.tables[&number].table.path.clone();
        let Some(early) = self.early_indexes.get_mut(&path.name.to_lowercase()) else { return };
        let engine = self.engine;
        let is_meant = |(named, _): &mut (TablePath, Change)| {
            is_same_name(engine, &path.name, &named.name) && closeness(engine, &path, named).is_some()
        };
        let changes: Vec<Change> = early.extract_if(.., is_meant).map(|(_, change)| change).collect();
        self.change(number, changes);
    }

    /// A dump starts each table with DROP TABLE. Where an earlier file has one of Quartz's tables under the same name, it
    /// may be another scheduler's, so both are kept.
    fn drop_table(&mut self, name: &QualifiedName, scope: &Scope) {
        let is_dropped = |number: &usize| *number >= scope.first_table || !self.tables[number].is_quartz;
        if let Some(number) = self.exact(name, scope).filter(is_dropped) {
            self.tables.remove(&number);
        }
    }

    fn rename(&mut self, old_name: &QualifiedName, new_name: &QualifiedName, scope: &Scope) {
        let Some(number) = self.find(old_name, scope) else { return };
        let Some(mut dumped) = self.tables.remove(&number) else { return };
        let mut new_name = new_name.clone();
        // On PostgreSQL a table stays in its schema.
        if self.engine == Engine::Postgres && new_name.qualifier.is_none() {
            new_name.qualifier.clone_from(&dumped.table.path.schema);
            new_name.written.schema.clone_from(&dumped.written_name.schema);
        }
        self.set_name(&mut dumped, &new_name, scope);
        self.put(number, dumped);
    }

    /// The table that a later statement means. Either may leave out the schema.
    fn find(&self, name: &QualifiedName, scope: &Scope) -> Option<usize> {
        self.closest_namesake(name, scope).map(|(_, number)| number)
    }

    /// The table that surely has this name.
    fn exact(&self, name: &QualifiedName, scope: &Scope) -> Option<usize> {
        self.closest_namesake(name, scope)
            .filter(|(closeness, _)| *closeness > Closeness::Possible)
            .map(|(_, number)| number)
    }

    fn closest_namesake(&self, name: &QualifiedName, scope: &Scope) -> Option<(Closeness, usize)> {
        let is_namesake = |table: &Table| is_same_name(self.engine, &table.path.name, &name.name);
        self.closest(self.by_name.get(&name.name.to_lowercase())?, &self.path(name, scope), is_namesake)
    }

    fn owner_of(&self, index: &QualifiedName, scope: &Scope) -> Option<usize> {
        let has_index = |table: &Table| table.indexes.iter().any(|other| other.name == index.name);
        self.closest(self.by_index.get(&index.name)?, &self.path(index, scope), has_index).map(|(_, number)| number)
    }

    /// The newest of the closest tables. The search ends at the first sure one, as a dump may have a table in each of
    /// thousands of schemas.
    fn closest(
        &self,
        numbers: &[usize],
        named: &TablePath,
        fits: impl Fn(&Table) -> bool,
    ) -> Option<(Closeness, usize)> {
        let mut best = None;
        for &number in numbers.iter().rev() {
            let Some(DumpedTable { table, .. }) = self.tables.get(&number) else { continue };
            let found = closeness(self.engine, &table.path, named).filter(|_| fits(table));
            best = best.max(found.map(|closeness| (closeness, number)));
            if found == Some(Closeness::Same) {
                break;
            }
        }
        best
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Closeness {
    /// One of the two names no schema.
    Possible,
    /// One names no schema, and the other PostgreSQL's default one.
    Default,
    Same,
}

/// `None` if the two are in different schemas.
fn closeness(engine: Engine, table: &TablePath, named: &TablePath) -> Option<Closeness> {
    let schemas = match engine {
        Engine::MySql => (table.database.as_deref(), named.database.as_deref()),
        Engine::Postgres if table.database != named.database => return None,
        Engine::Postgres => (table.schema.as_deref(), named.schema.as_deref()),
    };
    match schemas {
        (one, other) if one == other => Some(Closeness::Same),
        (Some("public"), None) | (None, Some("public")) => Some(Closeness::Default),
        (None, _) | (_, None) => Some(Closeness::Possible),
        _ => None,
    }
}
