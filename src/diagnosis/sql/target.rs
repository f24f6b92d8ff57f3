//! A table as SQL names it.
//!
//! Names come from a log, and anyone who can connect can write to that. SQL is made only from plain ones.

use crate::diagnosis::evidence::table_set::TableSet;
use crate::engine::Engine;
use crate::quartz::Table;
pub use crate::sql::catalog::{MAX_NAME_BYTES, is_plain};
use crate::sql::catalog::{TablePath, quoted_name};

/// A table that SQL can name safely.
#[derive(Clone)]
pub struct Target {
    pub(super) engine: Engine,
    /// `None` is the database that the session is in.
    pub(super) database: Option<String>,
    /// PostgreSQL's schema with its dot, or empty.
    qualifier: String,
    pub(super) name: String,
}

impl Target {
    pub fn of(set: &TableSet, table: Table) -> Option<Self> {
        let named = set.table_name(table)?;
        let logged = Some(set.database.clone()).filter(|database| !database.is_empty());
        let (database, schema) =
            if set.engine == Engine::MySql { (named.schema.or(logged), None) } else { (logged, named.schema) };
        let is_identifier = |name: &String| match name.strip_prefix('"').and_then(|name| name.strip_suffix('"')) {
            Some(quoted) => is_plain(quoted) && set.engine == Engine::Postgres,
            None => is_plain(name),
        };
        (database.iter().all(|name| is_plain(name)) && schema.iter().chain([&named.name]).all(is_identifier)).then(
            || Self {
                engine: set.engine,
                database,
                qualifier: schema.map_or(String::new(), |schema| schema + "."),
                name: named.name,
            },
        )
    }

    pub fn at(engine: Engine, path: &TablePath) -> Option<Self> {
        let is_postgres = engine == Engine::Postgres;
        let schema = path.schema.as_ref().filter(|_| is_postgres);
        path.database.iter().chain(schema).chain([&path.name]).all(|name| is_plain(name)).then(|| Self {
            engine,
            database: path.database.clone(),
            qualifier: schema.map_or(String::new(), |schema| quoted_name(engine, schema) + "."),
            name: if is_postgres { quoted_name(engine, &path.name) } else { path.name.clone() },
        })
    }

    pub fn sql(&self) -> String {
        match (self.engine, &self.database) {
            (Engine::MySql, Some(database)) => format!("`{database}`.`{}`", self.name),
            (Engine::MySql, None) => format!("`{}`", self.name),
            (Engine::Postgres, _) => format!("{}{}", self.qualifier, self.name),
        }
    }

    /// The table `other` with the same prefix, where this is `this_table`. Neither a log nor a snapshot need name every table.
    pub fn sibling(&self, this_table: Table, other: Table) -> Self {
        let bare = self.name.trim_end_matches('"');
        let (prefix, ending) =
            bare.split_at(bare.floor_char_boundary(bare.len().saturating_sub(this_table.name().len())));
        let other =
            if ending == this_table.name() { other.name().to_owned() } else { other.name().to_ascii_lowercase() };
        Self { name: format!("{prefix}{other}{}", &self.name[bare.len()..]), ..self.clone() }
    }

    /// Empty on MySQL, where a table's name has its database.
    pub fn psql_connect(&self) -> String {
        let database = self.database.as_ref().filter(|_| self.engine == Engine::Postgres);
        database.map_or(String::new(), |name| format!("\\connect \"{name}\" \\\\\n"))
    }

    /// psql commands that go to the table's database, and set `qrtz_table` to the table and `qrtz_parts` to the tables
    /// that store its rows. If that fails, neither is set, and so no statement that uses them can run.
    ///
    /// psql takes pasted text as one line, so `\\` ends each of its commands.
    pub fn psql_locate(&self) -> String {
        let connect = self.psql_connect();
        let guard =
            self.database.as_ref().map_or(String::new(), |name| format!("\nWHERE current_database() = '{name}'"));
        let table = self.sql();
        // A log has the name that Quartz wrote, which depends on Quartz's search_path and not on the DBA's.
        let found = if self.qualifier.is_empty() {
            let stored = table.strip_prefix('"').map_or(table.to_ascii_lowercase(), |quoted| quoted.replace('"', ""));
            format!(
                "coalesce(to_regclass('{table}')::text, (SELECT min(oid::regclass::text) FROM pg_class\n  \
                   WHERE relname = '{stored}' AND relkind IN ('r', 'p') HAVING count(*) = 1), '{table}')"
            )
        } else {
            format!("'{table}'")
        };
        format!(
            "{connect}\\unset qrtz_table \\unset qrtz_parts \\\\\n\
             SELECT {found}::regclass AS qrtz_table{guard} \\gset \\\\\n\
             WITH RECURSIVE tree (oid) AS (\n  \
               SELECT :'qrtz_table'::regclass::oid UNION ALL SELECT inhrelid FROM pg_inherits, tree WHERE inhparent = tree.oid)\n\
             SELECT ARRAY(SELECT tree.oid FROM tree JOIN pg_class ON pg_class.oid = tree.oid WHERE relkind = 'r') AS qrtz_parts \\gset \\\\\n"
        )
    }
}
