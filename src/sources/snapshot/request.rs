//! The tables and columns that a report asks a snapshot to describe.
//!
//! The report's names come from a log, and the file may have been edited. Only plain names are kept.

use std::collections::BTreeSet;
use std::io::Read;

use serde::Deserialize;

use crate::engine::Engine;
use crate::sql::catalog::{is_plain, is_same_name};

/// A few tables take most of a log's time, and each costs the server up to a second or two.
const MAX_TABLES: usize = 40;
/// Of one table. Each adds a pass over the sample.
const MAX_COLUMNS: usize = 24;

#[derive(Debug, Default)]
pub struct CatalogRequest {
    /// The costliest comes first.
    pub(super) tables: Vec<RequestedTable>,
}

#[derive(Debug, Deserialize)]
pub(super) struct RequestedTable {
    #[serde(default)]
    server: String,
    engine: Engine,
    pub database: Option<String>,
    pub schema: Option<String>,
    pub table: String,
    #[serde(default)]
    pub columns: Vec<String>,
}

#[derive(Debug)]
pub enum RequestError {
    Unreadable(serde_json::Error),
    /// The report is from a release that asked about no tables.
    OlderReport,
    /// The report asks about no table of the named server. These are the servers that it does ask about.
    UnknownServer(BTreeSet<String>),
}

impl CatalogRequest {
    /// Reads a `report.json`. Without `server`, it takes the tables of every server of this engine.
    pub fn read(report: impl Read, engine: Engine, server: Option<&str>) -> Result<Self, RequestError> {
        #[derive(Deserialize)]
        struct Report {
            catalog_request: Option<Vec<RequestedTable>>,
        }
        let report: Report = serde_json::from_reader(report).map_err(RequestError::Unreadable)?;
        let mut listed = report.catalog_request.ok_or(RequestError::OlderReport)?;
        listed.retain(|table| table.engine == engine);
        let servers: BTreeSet<String> = listed.iter().map(|table| table.server.clone()).collect();
        // A report's only server has no name, so any name means that one.
        let server = server.filter(|_| servers.iter().any(|name| !name.is_empty()));
        if server.is_some_and(|name| !servers.contains(name)) {
            return Err(RequestError::UnknownServer(servers));
        }
        let mut request = Self::default();
        listed
            .into_iter()
            .filter(|table| server.is_none_or(|name| table.server == name))
            .for_each(|table| request.add(table));
        Ok(request)
    }

    pub fn is_empty(&self) -> bool {
        self.tables.is_empty()
    }

    /// The databases that it names.
    pub fn databases(&self) -> BTreeSet<&str> {
        self.tables.iter().filter_map(|table| table.database.as_deref()).collect()
    }

    fn add(&mut self, mut table: RequestedTable) {
        let engine = table.engine;
        table.database = table.database.filter(|name| !name.is_empty());
        // MySQL's databases are its schemas.
        if engine == Engine::MySql {
            table.database = table.schema.take().or(table.database);
        }
        // MySQL keeps its names in three bytes a character, and refuses to compare them with a longer one.
        let is_usable = |name: &String| is_plain(name) && name.chars().all(|character| character.len_utf8() <= 3);
        if !table.database.iter().chain(&table.schema).chain([&table.table]).all(is_usable) {
            return;
        }
        let columns = std::mem::take(&mut table.columns);
        let is_same = |known: &RequestedTable| {
            is_same_name(engine, &known.table, &table.table)
                && (&known.database, &known.schema) == (&table.database, &table.schema)
        };
        let position = self.tables.iter().position(is_same).unwrap_or(self.tables.len());
        if position == self.tables.len() && position < MAX_TABLES {
            self.tables.push(table);
        }
        let Some(RequestedTable { columns: known, .. }) = self.tables.get_mut(position) else { return };
        for column in columns.into_iter().filter(is_usable) {
            if known.len() < MAX_COLUMNS && !known.iter().any(|name| is_same_name(engine, name, &column)) {
                known.push(column);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(tables: Value, server: Option<&str>) -> Result<Vec<String>, RequestError> {
        let report = json!({"catalog_request": tables}).to_string();
        let request = CatalogRequest::read(report.as_bytes(), Engine::MySql, server)?;
        Ok(request.tables.iter().map(|table| format!("{}({})", table.table, table.columns.join(","))).collect())
    }

    fn table(server: &str, name: &str, columns: &[&str]) -> Value {
        json!({"server": server, "engine": "mysql", "database": "app", "schema": null, "table": name, "columns": columns})
    }

    #[test]
    fn servers_are_joined_unless_one_is_chosen() {
        let other_engine = json!({"server": "c", "engine": "postgres", "table": "t"});
        let tables = json!([table("a", "orders", &["x"]), table("b", "ORDERS", &["X", "y"]), other_engine]);
        assert_eq!(read(tables.clone(), None).unwrap(), ["orders(x,y)"]);
        assert_eq!(read(tables.clone(), Some("b")).unwrap(), ["ORDERS(X,y)"]);
        assert!(matches!(read(tables, Some("c")), Err(RequestError::UnknownServer(known)) if known.len() == 2));
    }

    #[test]
    fn only_a_bounded_number_of_plain_names_is_kept() {
        let tables = json!([table("", "a'b", &["x"]), table("", "订单", &["x`y", "{key}", "a,b", "", "group"])]);
        assert_eq!(read(tables, None).unwrap(), ["订单(group)"]);
        let names = Vec::from_iter((0..100).map(|number| format!("n{number}")));
        let columns = Vec::from_iter(names.iter().map(String::as_str));
        let kept = read(names.iter().map(|name| table("", name, &columns)).collect(), None).unwrap();
        assert_eq!((kept.len(), kept[0].split(',').count()), (MAX_TABLES, MAX_COLUMNS));
    }

    #[test]
    fn an_older_report_is_told_from_one_that_asks_for_nothing() {
        assert!(matches!(read(Value::Null, None), Err(RequestError::OlderReport)));
        assert!(read(json!([]), None).unwrap().is_empty());
    }
}
