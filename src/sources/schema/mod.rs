//! Tables and indexes from what mysqldump, `SHOW CREATE TABLE`, `pg_dump -s` or a client prints, and from migration scripts.
//!
//! A dump may use any option of any version of a server. So the reader takes from a statement's tokens only what bears on
//! columns and indexes, and passes over the rest.

mod column;
mod cursor;
mod dialect;
mod index;
mod landmarks;
mod statement;
mod table;
mod tables;
#[cfg(test)]
mod tests;

use cursor::{Cursor, statement_at};
use landmarks::Landmark;
use tables::{Scope, Tables};

use crate::engine::Engine;
use crate::sql::catalog::Catalog;
use crate::sql::definition;

const ENGINES: [Engine; 2] = [Engine::MySql, Engine::Postgres];

#[derive(Debug, Default)]
pub struct Schema {
    /// The tables with one of Quartz's names, as the rules need them.
    pub quartz_tables: Vec<definition::Table>,
    /// There is one for each engine that a dump was read for.
    tables: Vec<Tables>,
    /// The engine of the last dump that showed one.
    shown_engine: Option<Engine>,
}

/// A statement on one of Quartz's tables that could not be read. Passing over it could make an index look missing.
#[derive(Debug)]
pub struct Unreadable {
    pub line: usize,
}

impl Schema {
    /// Applies the statements of `dump`. Only a table whose name passes `is_quartz` can make it fail. Any other table that
    /// cannot be read is left out of the catalog.
    pub fn read(&mut self, dump: &str, is_quartz: impl Fn(&str) -> bool) -> Result<(), Unreadable> {
        let dump = &landmarks::cleaned(dump);
        let landmarks = landmarks::find(dump);
        let statements = landmarks.iter().filter_map(|landmark| match landmark {
            Landmark::Statement { start } => Some(&dump[*start..]),
            _ => None,
        });
        let shown = dialect::engine(dump, statements, &is_quartz).or(self.shown_engine);
        self.shown_engine = shown;
        for engine in ENGINES.into_iter().filter(|&engine| shown.is_none_or(|shown| shown == engine)) {
            let tables = self.tables_of(engine);
            tables.is_engine_shown |= shown.is_some();
            tables.version = dialect::version(dump).or(tables.version.take());
            apply(dump, &landmarks, tables, &is_quartz)?;
        }
        self.list_quartz_tables();
        Ok(())
    }

    /// MySQL's tables, and PostgreSQL's.
    pub fn by_engine(mut self) -> [Self; 2] {
        ENGINES.map(|engine| {
            let is_kept = |tables: &mut Tables| {
                tables.engine == engine && (tables.is_engine_shown || self.shown_engine.is_none())
            };
            let tables = self.tables.extract_if(.., is_kept).collect();
            let mut schema = Self { tables, ..Self::default() };
            schema.list_quartz_tables();
            schema
        })
    }

    /// The engine of its first table. `None` if it has no table.
    pub fn engine(&self) -> Option<Engine> {
        self.tables.iter().find(|tables| !tables.is_empty()).map(|tables| tables.engine)
    }

    /// Whether the dumps would be valid for either engine, and so were read for both.
    pub fn is_engine_assumed(&self) -> bool {
        self.tables.iter().all(|tables| !tables.is_engine_shown)
    }

    /// Forgets the tables of any other database. A table whose database the dump does not name is kept.
    pub fn keep_databases(&mut self, databases: &[String]) {
        self.tables.iter_mut().for_each(|tables| tables.keep_databases(databases));
        self.list_quartz_tables();
    }

    pub fn catalog(&self) -> Catalog {
        Catalog {
            tables: self.tables.iter().flat_map(Tables::described).collect(),
            version: self.tables.iter().find_map(|tables| tables.version.clone()),
        }
    }

    fn tables_of(&mut self, engine: Engine) -> &mut Tables {
        let position = self.tables.iter().position(|tables| tables.engine == engine).unwrap_or_else(|| {
            self.tables.push(Tables::new(engine));
            self.tables.len() - 1
        });
        &mut self.tables[position]
    }

    fn list_quartz_tables(&mut self) {
        self.quartz_tables = self.tables.iter().flat_map(Tables::quartz_definitions).collect();
    }
}

fn apply(
    dump: &str,
    landmarks: &[Landmark],
    tables: &mut Tables,
    is_quartz: &dyn Fn(&str) -> bool,
) -> Result<(), Unreadable> {
    let mut scope = Scope { database: None, schema: None, first_table: tables.created_count(), is_quartz };
    let mut read_until = 0;
    for landmark in landmarks {
        match *landmark {
            Landmark::Database(name) => {
                scope.database = Some(name.to_owned());
                scope.schema = None;
            }
            Landmark::Schema(name) => scope.schema = Some(name.to_owned()),
            // A line inside ALTER TABLE can start as a statement does.
            Landmark::Statement { start } if start < read_until => {}
            Landmark::Statement { start } => {
                let (tokens, length) = statement_at(&dump[start..], tables.engine);
                let Some(statement) = statement::parse(Cursor::new(&tokens, tables.engine)) else { continue };
                match statement.table_with_lost_index() {
                    Some(name) if is_quartz(&name.name) => {
                        return Err(Unreadable { line: dump[..start].matches('\n').count() + 1 });
                    }
                    // A stray quote may have carried the statement past its end.
                    Some(_) => {}
                    None => read_until = start + length,
                }
                tables.apply(statement, &scope);
            }
        }
    }
    Ok(())
}
