//! SQL that adds an index: online, only where no such index exists, and safe to run twice.
//!
//! Names come from a log, and anyone who can connect can write to that. SQL is made only from plain ones.

use xxhash_rust::xxh3::xxh3_64;

use crate::engine::Engine;
use crate::quartz::{Fit, IndexSpec, POLL_INDEX_NAME_ENDINGS, Table};
use crate::rules::evidence::TableSet;
use crate::rules::finding::Fix;

/// PostgreSQL's limit, one less than MySQL's.
const MAX_NAME_BYTES: usize = 63;
/// An online change still needs a brief metadata lock. While it waits for that, Quartz queues behind it.
const METADATA_LOCK_TIMEOUT_S: u32 = 5;

pub fn is_plain(name: &str) -> bool {
    (1..=4 * MAX_NAME_BYTES).contains(&name.len())
        && !name.starts_with('-')
        && name.chars().all(|character| character.is_alphanumeric() || "_$-".contains(character))
}

/// A table that SQL can name safely.
pub struct Target {
    engine: Engine,
    /// `None` is the database that the session is in.
    database: Option<String>,
    /// PostgreSQL's schema with its dot, or empty.
    qualifier: String,
    name: String,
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

    pub fn sql(&self) -> String {
        match (self.engine, &self.database) {
            (Engine::MySql, Some(database)) => format!("`{database}`.`{}`", self.name),
            (Engine::MySql, None) => format!("`{}`", self.name),
            (Engine::Postgres, _) => format!("{}{}", self.qualifier, self.name),
        }
    }

    /// A name of our own, so that undoing never drops an index that was there before.
    fn index_name(&self, table: Table, index: &IndexSpec) -> String {
        let bare = self.name.trim_matches('"').replace('-', "_");
        let name = match index.fire_time {
            Some(_) => {
                let prefix = &bare[..bare.floor_char_boundary(bare.len().saturating_sub(table.name().len()))];
                format!("IDX_{prefix}{}{}", POLL_INDEX_NAME_ENDINGS[1], if index.casts() { "_NUM" } else { "" })
            }
            None => format!(
                "IDX_{bare}_{}{}",
                if index.after_sched_name { "S_" } else { "" },
                index.own_columns().join("_")
            ),
        };
        let name =
            if name.len() > MAX_NAME_BYTES { format!("IDX_QRTZ_{:016X}", xxh3_64(name.as_bytes())) } else { name };
        if self.engine == Engine::Postgres { name.to_ascii_lowercase() } else { name }
    }

    /// Runs `change` if `test` holds for the table's rows in `information_schema.STATISTICS`.
    fn mysql_change(&self, exists: &str, test: &str, change: &str) -> String {
        let database = self.database.as_ref().map_or("DATABASE()".to_owned(), |name| format!("'{name}'"));
        format!(
            "SET SESSION lock_wait_timeout = {METADATA_LOCK_TIMEOUT_S};\n\
             SET @ddl = IF({exists} (\n    \
                 SELECT 1 FROM information_schema.STATISTICS\n    \
                 WHERE TABLE_SCHEMA = {database} AND TABLE_NAME = '{name}'\n    \
                 {test}),\n  \
               'ALTER TABLE {table} {change}, ALGORITHM=INPLACE, LOCK=NONE',\n  \
               'DO 0');\n\
             PREPARE ddl FROM @ddl; EXECUTE ddl; DEALLOCATE PREPARE ddl;",
            name = self.name,
            table = self.sql(),
        )
    }

    fn mysql_fix(&self, name: &str, index: &IndexSpec) -> Fix {
        // An expression in an index has no column name, and GROUP_CONCAT would pass over it.
        let listed = "UPPER(GROUP_CONCAT(IFNULL(COLUMN_NAME, '()'), ',' ORDER BY SEQ_IN_INDEX SEPARATOR ''))";
        let listed =
            if index.after_sched_name { format!("REPLACE({listed}, 'SCHED_NAME,', '')") } else { listed.to_owned() };
        let serves =
            format!("GROUP BY INDEX_NAME\n    HAVING {listed}\n      LIKE '{},%'", index.own_columns().join(","));
        Fix {
            sql: self.mysql_change("NOT EXISTS", &serves, &format!("ADD INDEX `{name}` ({})", index.column_list())),
            undo_sql: self.mysql_change(
                "EXISTS",
                &format!("AND INDEX_NAME = '{name}'"),
                &format!("DROP INDEX `{name}`"),
            ),
        }
    }

    /// `CONCURRENTLY` cannot run inside a `DO` block, so a query prints the statement and psql's `\gexec` runs it.
    fn postgres_fix(&self, name: &str, index: &IndexSpec) -> Fix {
        let (table, qualified) = (self.sql(), format!("{}{name}", self.qualifier));
        let connect = self.database.as_ref().map_or(String::new(), |database| format!("\\connect \"{database}\"\n"));
        let defined = if index.after_sched_name {
            "replace(pg_get_indexdef(indexrelid), 'sched_name, ', '')"
        } else {
            "pg_get_indexdef(indexrelid)"
        };
        let leading = index.own_columns().join(", ").to_ascii_lowercase();
        let leading =
            if index.casts() { leading.replace("next_fire_time", "((next_fire_time)::numeric)") } else { leading };
        let sql = format!(
            "{connect}SELECT 'DROP INDEX CONCURRENTLY {qualified}' AS left_by_a_failed_build\n\
             FROM pg_index WHERE indexrelid = to_regclass('{qualified}') AND NOT indisvalid;\n\\gexec\n\
             SELECT 'CREATE INDEX CONCURRENTLY {name} ON {table} ({columns})' AS statement\n\
             WHERE NOT EXISTS (\n  \
               SELECT 1 FROM pg_index WHERE indrelid = '{table}'::regclass AND indisvalid AND indpred IS NULL\n  \
               AND {defined} LIKE '% btree ({leading}%');\n\\gexec\n\
             ANALYZE {table};",
            columns = index.column_list(),
        );
        Fix { sql, undo_sql: format!("{connect}DROP INDEX CONCURRENTLY IF EXISTS {qualified};") }
    }
}

/// `None` where the schema has the index already, or a name is not plain.
pub fn add_index(set: &TableSet, table: Table, index: &IndexSpec) -> Option<Fix> {
    // MySQL's hidden index has the right columns, so the guard would find it and add nothing.
    let is_there = |fit| fit == Fit::Serves || (fit == Fit::Unusable && set.engine == Engine::MySql);
    let target = Target::of(set, table).filter(|_| !set.fit(table, index).is_some_and(is_there))?;
    let name = target.index_name(table, index);
    Some(if set.engine == Engine::MySql { target.mysql_fix(&name, index) } else { target.postgres_fix(&name, index) })
}
