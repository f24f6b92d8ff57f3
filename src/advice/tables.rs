//! The tables that a server's costliest statements use: as the catalog has them, or else as the log suggests.

use foldhash::HashMap;

use super::conventions::{abbreviates, initials, is_system_table, is_view, names_table};
use super::definitions::Definitions;
use super::names::SeenColumns;
use super::query::{Comparison, Query, SourceId, Value};
use super::statement::{RowsRead, Statement};
use crate::engine::Engine;
use crate::limits::MAX_ADVISED_SHARDS;
use crate::sql::catalog::{self, Index, IndexKey, IndexMethod, KeyTerm, TablePath};
use crate::sql::{self, TableName};

pub type TableId = usize;

/// One table, or all shards of one.
pub struct Table<'a> {
    /// The shard of the costliest statement comes first.
    pub paths: Vec<TablePath>,
    pub definition: Option<&'a catalog::Table>,
    /// The indexes that the planner can use. Without a definition they are assumed.
    pub indexes: Vec<Index>,
    /// The most rows that a statement on this table alone read in a call.
    pub scanned_rows: Option<RowsRead>,
    /// The least that any costly join of it read, for each of that join's tables.
    joined_rows: Option<f64>,
    /// The columns that some statement compares with a quoted value.
    pub quoted_columns: Vec<String>,
    /// Some statement on it was logged with its letter case.
    pub is_spelled: bool,
    pub is_system: bool,
}

pub fn plain_key(column: &str) -> IndexKey {
    KeyTerm::Column(column.to_owned()).into()
}

impl IndexKey {
    pub fn is_plain(&self) -> bool {
        matches!(self.term, KeyTerm::Column(_))
    }

    pub fn is_on(&self, column: &str) -> bool {
        matches!(&self.term, KeyTerm::Column(name) if name.eq_ignore_ascii_case(column))
    }
}

fn assumed_index(column: &str, is_primary: bool) -> Index {
    Index {
        name: String::new(),
        keys: vec![plain_key(column)],
        included: Vec::new(),
        method: IndexMethod::BTree,
        is_primary,
        is_unique: is_primary,
        is_partial: false,
        is_hidden: false,
    }
}

impl<'a> Table<'a> {
    pub fn path(&self) -> &TablePath {
        &self.paths[0]
    }

    pub fn column(&self, name: &str) -> Option<&'a catalog::Column> {
        self.definition?.columns.iter().find(|column| column.name.eq_ignore_ascii_case(name))
    }

    /// The rows by the server's statistics, which say 0 for a table that was never analysed.
    pub fn counted_rows(&self) -> Option<f64> {
        Some(self.definition?.statistics.as_ref()?.rows).filter(|&rows| rows >= 1.0)
    }

    pub fn rows(&self) -> Option<f64> {
        self.counted_rows().or_else(|| self.scanned_rows?.rows()).or(self.joined_rows)
    }

    pub fn primary_key(&self) -> &[IndexKey] {
        self.indexes.iter().find(|index| index.is_primary).map_or(&[], |index| &index.keys)
    }

    pub fn is_unique(&self, column: &str) -> bool {
        self.indexes.iter().any(|index| index.is_unique && matches!(&index.keys[..], [key] if key.is_on(column)))
    }

    pub fn has_index_on(&self, column: &str) -> bool {
        self.indexes.iter().any(|index| index.keys.first().is_some_and(|key| key.is_on(column)))
    }

    /// A system table counts as one, as it can get no index either.
    pub fn is_view(&self) -> bool {
        self.is_system || self.definition.map_or_else(|| is_view(&self.path().name), |definition| definition.is_view)
    }
}

pub struct Tables<'a> {
    pub all: Vec<Table<'a>>,
    ids: HashMap<TablePath, TableId>,
}

impl<'a> Tables<'a> {
    pub fn new(statements: &[Statement], definitions: &Definitions<'a>, seen: &SeenColumns) -> Self {
        let mut tables = Self { all: Vec::new(), ids: HashMap::default() };
        let parsed = || statements.iter().filter_map(|statement| Some((statement, statement.query.as_ref().ok()?)));
        for (statement, query) in parsed() {
            let shards = Shards::of(statement);
            for path in query.tables().map(|(_, path)| path).chain(query.write.as_ref().map(|write| &write.table)) {
                tables.enter(shards.of_table(path), statement, definitions);
            }
        }
        parsed().for_each(|(statement, query)| tables.measure(statement, query));
        for id in 0..tables.all.len() {
            if tables.all[id].definition.is_none() {
                tables.all[id].indexes = tables.assumed_indexes(id, &mut parsed(), seen);
            }
        }
        tables
    }

    pub fn id(&self, path: &TablePath) -> Option<TableId> {
        self.ids.get(&folded(path)).copied()
    }

    /// The paths that one statement has in its shards are one table.
    fn enter(&mut self, paths: Vec<TablePath>, statement: &Statement, definitions: &Definitions<'a>) {
        let id = paths.iter().find_map(|path| self.id(path)).unwrap_or(self.all.len());
        if id == self.all.len() {
            self.all.push(Table {
                paths: Vec::new(),
                definition: None,
                indexes: Vec::new(),
                scanned_rows: None,
                joined_rows: None,
                quoted_columns: Vec::new(),
                is_spelled: false,
                is_system: is_system_table(&paths[0], statement.engine()),
            });
        }
        let is_spelled = statement.logged_texts[0].is_some() || statement.engine() == Engine::Postgres;
        let table = &mut self.all[id];
        let first = paths[0].clone();
        if is_spelled && !table.is_spelled && table.paths.first().map(folded) == paths.first().map(folded) {
            table.paths[0].name.clone_from(&paths[0].name);
        }
        table.is_spelled |= is_spelled;
        for mut path in paths {
            if table.paths.len() >= MAX_ADVISED_SHARDS && self.ids.contains_key(&folded(&first)) {
                break;
            }
            let std::collections::hash_map::Entry::Vacant(entry) = self.ids.entry(folded(&path)) else { continue };
            entry.insert(id);
            if let Some(definition) = definitions.of(&path) {
                path.name.clone_from(&definition.path.name);
                path.schema = definition.path.schema.clone().or(path.schema);
                path.database = path.database.or_else(|| definition.path.database.clone());
                table.definition = table.definition.or(Some(definition));
            }
            table.paths.push(path);
        }
        if let Some(definition) = table.definition.filter(|_| table.indexes.is_empty()) {
            let is_usable = |index: &&Index| {
                !index.is_hidden && !index.is_partial && matches!(index.method, IndexMethod::BTree | IndexMethod::Hash)
            };
            table.indexes = definition.indexes.iter().filter(is_usable).cloned().collect();
        }
    }

    fn of_source(&mut self, query: &Query, source: SourceId) -> Option<&mut Table<'a>> {
        let id = self.id(query.sources[source].table()?)?;
        Some(&mut self.all[id])
    }

    fn measure(&mut self, statement: &Statement, query: &Query) {
        for (_, operand, comparison) in query.comparisons().filter(|(_, operand, _)| operand.wrap.is_none()) {
            if comparison.values().iter().any(|value| matches!(value, Value::Text(_)))
                && let Some(table) = self.of_source(query, operand.column.source)
            {
                table.quoted_columns.push(operand.column.name.to_lowercase());
            }
        }
        let reading = statement.reading();
        let Some(rows) = reading.rows() else { return };
        let count = query.tables().count();
        for (source, _) in query.tables() {
            let Some(table) = self.of_source(query, source) else { continue };
            if count > 1 {
                table.joined_rows = Some(table.joined_rows.unwrap_or(f64::MAX).min(rows / count as f64));
            } else if table.scanned_rows.and_then(RowsRead::rows) < Some(rows) {
                table.scanned_rows = Some(reading);
            }
        }
    }

    /// A table has a primary key by its name. A column has an index if a statement that tests it alone reads little.
    fn assumed_indexes(
        &self,
        id: TableId,
        statements: &mut dyn Iterator<Item = (&Statement, &Query)>,
        seen: &SeenColumns,
    ) -> Vec<Index> {
        let table = &self.all[id];
        let mut key_columns = Vec::new();
        let mut indexed = Vec::new();
        let mut scanned = Vec::new();
        for (statement, query) in statements {
            for (source, _) in query.tables().filter(|(_, path)| self.id(path) == Some(id)) {
                key_columns.extend(query.key_columns(source));
                let mut comparisons = query.comparisons();
                let Some((_, operand, comparison)) = comparisons.next() else { continue };
                if query.sources.len() > 1 || query.filters.len() > 1 || operand.wrap.is_some() {
                    continue;
                }
                let may_stop_early = query.blocks.iter().any(|block| block.limit.is_some());
                match (statement.reading(), comparison) {
                    (RowsRead::Little, Comparison::Equal(_) | Comparison::Range { .. }) if !may_stop_early => {
                        indexed.push(operand.column.name.as_str())
                    }
                    // A lookup by key that is merely slow has more often waited than scanned.
                    (RowsRead::Counted(_), Comparison::Equal(_)) => scanned.push(operand.column.name.as_str()),
                    _ => {}
                }
            }
        }
        let name = &table.path().name;
        let is_key = |column: &&&str| {
            let has_other_owner = |other: &Table| {
                other.path().name.len() < name.len()
                    && names_table(column, &other.path().name)
                    && (seen.has(other.path(), column)
                        || initials(column).is_none_or(|initials| !abbreviates(&initials, name)))
            };
            names_table(column, name) && !scanned.contains(column) && !self.all.iter().any(has_other_owner)
        };
        let primary =
            key_columns.iter().find(is_key).filter(|_| !seen.has(table.path(), "id")).map_or("id", |column| column);
        indexed.sort_unstable();
        indexed.dedup();
        let secondary = indexed.into_iter().filter(|column| !column.eq_ignore_ascii_case(primary));
        [assumed_index(primary, true)].into_iter().chain(secondary.map(|column| assumed_index(column, false))).collect()
    }
}

/// A statement without its logged text has its names in lower case. PostgreSQL's usual schema need not be named.
fn folded(path: &TablePath) -> TablePath {
    TablePath {
        database: path.database.clone(),
        schema: path.schema.clone().filter(|schema| schema != "public"),
        name: path.name.to_lowercase(),
    }
}

/// The tables that each class of a family names, in the same order for each.
struct Shards<'s> {
    statement: &'s Statement<'s>,
    names: Vec<Vec<sql::TableUse<'s>>>,
}

impl<'s> Shards<'s> {
    /// Only a statement that may get an index needs its shards.
    fn of(statement: &'s Statement<'s>) -> Self {
        let may_get_index = statement.is_costly() && statement.reading() != RowsRead::Little;
        let classes = statement.classes.iter().take(if may_get_index { MAX_ADVISED_SHARDS } else { 1 });
        Self { statement, names: classes.map(|class| sql::tables(&class.text, class.engine)).collect() }
    }

    /// `path`, which the first class names, and what each other class has in its place.
    fn of_table(&self, path: &TablePath) -> Vec<TablePath> {
        let Statement { classes, logged_texts, .. } = self.statement;
        let engine = self.statement.engine();
        let position = self.names[0].iter().position(|table| table.name.eq_ignore_ascii_case(path.name.as_bytes()));
        let in_class = |number: usize| {
            let table = self.names[number].get(position?)?;
            let text = |name: &[u8]| String::from_utf8_lossy(name).into_owned();
            let mut name = TableName { schema: table.qualifier.map(text), name: text(table.name) };
            if let Some(logged) = logged_texts[number].filter(|_| engine == Engine::MySql) {
                name = sql::spelling_of(&name, logged, engine);
            }
            let database = Some(classes[number].database.to_string()).filter(|name| !name.is_empty());
            Some(match engine {
                Engine::MySql => TablePath { database: name.schema.or(database), schema: None, name: name.name },
                Engine::Postgres => TablePath { database, schema: name.schema, name: name.name },
            })
        };
        [path.clone()].into_iter().chain((1..self.names.len()).filter_map(in_class)).collect()
    }
}
