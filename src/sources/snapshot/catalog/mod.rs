//! From the lines about the application's tables to their model.

mod estimate;
pub(super) mod record;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use record::OfTable;
use regex::Regex;

use crate::engine::Engine;
use crate::sql::catalog::{
    Column, ColumnStatistics, DataType, Encoding, Index, IndexKey, IndexMethod, KeyTerm, Table, TablePath,
    TableStatistics,
};

/// The forms in which the servers print one function or cast of a column.
static CALL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^(?<function>\w*)\([`"]?(?<column>[^`"]+?)[`"]?(?:(?: as |::)(?<type>\w+))?\)$"#)
        .expect("a valid pattern")
});

/// The lines of each table, by schema and name.
#[derive(Default)]
pub(super) struct CatalogRecords(BTreeMap<(String, String), TableRecords>);

/// A table that two requests name is printed twice, so each line has a key.
#[derive(Default)]
pub(super) struct TableRecords {
    pub table: Option<record::Table>,
    pub columns: BTreeMap<u32, record::Column>,
    /// The key is the index's name and the column's position.
    pub keys: BTreeMap<(String, u32), record::Key>,
    pub writes: Option<record::Writes>,
    pub statistics: BTreeMap<String, record::Statistics>,
    pub samples: BTreeMap<Option<String>, record::Sample>,
}

impl CatalogRecords {
    pub fn add<T>(&mut self, line: OfTable<T>, add: fn(&mut TableRecords, T)) {
        add(self.0.entry((line.schema, line.table)).or_default(), line.value);
    }

    /// `database` is the one that a PostgreSQL snapshot covers.
    pub fn into_tables(self, engine: Engine, database: Option<&str>, taken_ms: i64) -> Vec<Table> {
        let table = |((schema, name), records): (_, TableRecords)| {
            let path = match engine {
                Engine::MySql => TablePath { database: Some(schema), schema: None, name },
                Engine::Postgres => TablePath { database: database.map(str::to_owned), schema: Some(schema), name },
            };
            records.table(engine, path, taken_ms)
        };
        self.0.into_iter().filter_map(table).collect()
    }
}

impl TableRecords {
    /// `None` if a line is lost, as the table would then seem to lack a column or an index.
    fn table(&self, engine: Engine, path: TablePath, taken_ms: i64) -> Option<Table> {
        let counts = (self.columns.len() as f64, self.keys.len() as f64);
        let table = self.table.as_ref().filter(|table| (table.columns, table.keys) == counts && table.columns > 0.0)?;
        let rows = self.rows().filter(|_| !table.is_view);
        let writes_per_s =
            self.writes.as_ref().and_then(|line| Some(line.writes / line.seconds.filter(|&seconds| seconds > 0.0)?));
        let keys: Vec<&record::Key> = self.keys.values().collect();
        Some(Table {
            engine,
            path,
            columns: self.columns.values().map(|column| self.column(engine, column, rows)).collect(),
            indexes: keys.chunk_by(|one, other| one.index == other.index).map(index).collect(),
            is_view: table.is_view,
            statistics: rows.map(|rows| TableStatistics {
                rows,
                data_bytes: table.data_bytes.map(|bytes| bytes as u64),
                taken_s: taken_ms as f64 / 1e3,
                writes_per_s,
                counted_s: self.writes.as_ref().and_then(|line| line.seconds),
            }),
        })
    }

    /// The server's estimate, unless the sample knows better.
    fn rows(&self) -> Option<f64> {
        let estimate = self.table.as_ref()?.rows.map(|rows| rows.max(0.0));
        match self.samples.get(&None) {
            Some(sample) if sample.is_whole => Some(sample.rows),
            Some(record::Sample { rows, fraction: Some(fraction), .. }) if *fraction > 0.0 => Some(rows / fraction),
            Some(sample) => Some(estimate.unwrap_or_default().max(sample.rows)),
            None => estimate,
        }
    }

    fn column(&self, engine: Engine, column: &record::Column, rows: Option<f64>) -> Column {
        let mut data_type = DataType::named(engine, &column.type_name, column.length);
        data_type.set_encoding(Encoding::new(engine, None, column.collation.clone()));
        let statistics = rows.and_then(|rows| self.column_statistics(column, rows));
        Column { name: column.name.clone(), data_type, is_nullable: column.is_nullable, statistics }
    }

    fn column_statistics(&self, column: &record::Column, rows: f64) -> Option<ColumnStatistics> {
        if let Some((sample, slices)) = self.samples.get(&Some(column.name.clone())).zip(self.samples.get(&None)) {
            return estimate::from_sample(sample, slices.distinct, rows);
        }
        if let Some(statistics) = self.statistics.get(&column.name) {
            return Some(estimate::from_server(statistics));
        }
        // MySQL estimates the values of an index's first column, but does not say how many rows are NULL.
        let leads = |key: &&record::Key| {
            key.position == 1
                && key.column.as_ref() == Some(&column.name)
                && key.prefix_chars.is_none()
                && key.method == "btree"
        };
        let distinct =
            self.keys.values().filter(leads).find_map(|key| key.distinct).filter(|&distinct| distinct > 0.0)?;
        (!column.is_nullable).then(|| ColumnStatistics { distinct, ..ColumnStatistics::default() })
    }
}

/// `lines` are the keys of one index, and there is at least one.
fn index(lines: &[&record::Key]) -> Index {
    let first = lines[0];
    let (included, keys): (Vec<&record::Key>, Vec<_>) = lines.iter().partition(|key| key.is_included);
    let searches_text = keys.iter().any(|key| key.class.as_deref().is_some_and(IndexMethod::is_text_search_class));
    Index {
        name: first.index.clone(),
        keys: keys.into_iter().map(index_key).collect(),
        included: included.into_iter().filter_map(|key| key.column.clone()).collect(),
        method: match first.method.as_str() {
            "btree" => IndexMethod::BTree,
            "hash" => IndexMethod::Hash,
            "fulltext" => IndexMethod::TextSearch,
            _ if searches_text => IndexMethod::TextSearch,
            _ => IndexMethod::Other,
        },
        is_primary: first.is_primary,
        is_unique: first.is_unique,
        is_partial: first.is_partial,
        is_hidden: first.is_hidden,
    }
}

fn index_key(key: &record::Key) -> IndexKey {
    let term = match (key.column.clone(), key.call.as_deref().and_then(|call| CALL.captures(call))) {
        (Some(column), _) if key.has_other_collation => {
            KeyTerm::Function { name: KeyTerm::OTHER_COLLATION.to_owned(), column }
        }
        (Some(column), _) => KeyTerm::Column(column),
        (None, Some(call)) => {
            let cast = call.name("type").filter(|_| matches!(&call["function"], "" | "cast"));
            let name = cast.map_or(&call["function"], |name| name.as_str()).to_owned();
            KeyTerm::Function { name, column: call["column"].to_owned() }
        }
        (None, None) => KeyTerm::Expression { columns: key.columns.clone().unwrap_or_default() },
    };
    IndexKey {
        term,
        is_descending: key.is_descending,
        prefix_chars: key.prefix_chars,
        has_pattern_ops: key.class.as_deref().is_some_and(IndexKey::is_pattern_class),
    }
}
