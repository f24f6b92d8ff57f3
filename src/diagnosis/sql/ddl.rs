//! SQL that adds an index: online, only where no such index exists, and safe to run twice or to fail.
//!
//! A name does not show who made an index. So a fix marks its index with a comment, and the undo drops only that index.
//!
//! Names come from a log, and anyone who can connect can write to that. SQL is made only from plain ones.

use xxhash_rust::xxh3::xxh3_64;

use crate::diagnosis::evidence::table_set::TableSet;
use crate::diagnosis::finding::Fix;
use crate::engine::Engine;
use crate::quartz::{Fit, IndexSpec, OWN_POLL_INDEX_ENDING, Table};

/// PostgreSQL's limit, one less than MySQL's.
const MAX_NAME_BYTES: usize = 63;
/// An online change still needs a brief metadata lock. While it waits for that, Quartz queues behind it.
const METADATA_LOCK_TIMEOUT_S: u32 = 5;
/// Room for `_` and a number of ten digits, which make a second name where the first one is taken.
const NAME_SUFFIX_BYTES: usize = 11;
/// With these words MySQL refuses a change that would block writes.
const ONLINE: &str = "ALGORITHM=INPLACE, LOCK=NONE";
const SHOW: &str = "IF(VERSION() LIKE '%MariaDB%', 'NOT IGNORED', 'VISIBLE')";
const HIDE: &str = "IF(VERSION() LIKE '%MariaDB%', 'IGNORED', 'INVISIBLE')";
/// Galera runs an ALTER in total order, whatever its LOCK clause says.
const GALERA_REFUSAL: &str =
    "On Galera this ALTER blocks writes on every node. Use pt-online-schema-change, or first SET @block_cluster = 1.";

pub fn is_plain(name: &str) -> bool {
    (1..=4 * MAX_NAME_BYTES).contains(&name.len())
        && !name.starts_with('-')
        && name.chars().all(|character| character.is_alphanumeric() || "_$-".contains(character))
}

/// The comment by which an undo knows the index of its own fix. `name` tells apart two fixes on one table.
fn ownership_comment(name: &str) -> String {
    format!("Added by qrtz-digest as {name}")
}

/// The part of `name` that leaves room for a suffix.
fn name_stem(name: &str) -> &str {
    &name[..name.floor_char_boundary(MAX_NAME_BYTES - NAME_SUFFIX_BYTES)]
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

    /// The name that the index gets if no other index has it.
    fn index_name(&self, table: Table, index: &IndexSpec) -> String {
        let bare = self.name.trim_matches('"').replace('-', "_");
        let name = match index.fire_time {
            Some(_) => {
                let prefix = &bare[..bare.floor_char_boundary(bare.len().saturating_sub(table.name().len()))];
                format!("IDX_{prefix}{OWN_POLL_INDEX_ENDING}{}", if index.casts() { "_NUM" } else { "" })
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

    /// The rows of `information_schema.STATISTICS` for this table. MySQL has the column IS_VISIBLE, MariaDB has IGNORED,
    /// and older versions have neither, so a natural join picks out the visible indexes on all of them.
    fn mysql_indexes(&self, only_visible: bool) -> String {
        let database = self.database.as_ref().map_or("DATABASE()".to_owned(), |name| format!("'{name}'"));
        let join =
            if only_visible { " NATURAL JOIN (SELECT 'YES' AS IS_VISIBLE, 'NO' AS IGNORED) visible" } else { "" };
        format!(
            "information_schema.STATISTICS{join}\n  WHERE TABLE_SCHEMA = {database} AND TABLE_NAME = '{name}'",
            name = self.name
        )
    }

    /// Applies the `@change` that `choice` sets, if it sets one. Each variable is cleared first, so that a client which
    /// goes on after an error cannot repeat an earlier change.
    fn mysql_change(&self, choice: &str) -> String {
        format!(
            "SET SESSION lock_wait_timeout = {METADATA_LOCK_TIMEOUT_S};\n\
             SET @change = NULL, @ddl = 'DO 0', @galera = 1;\n\
             {choice}\n\
             SHOW GLOBAL VARIABLES WHERE Variable_name = 'wsrep_on' AND Value = 'ON';\n\
             SET @galera = FOUND_ROWS();\n\
             SET @ddl = CASE WHEN @change IS NULL THEN 'DO 0'\n  \
               WHEN @galera AND @block_cluster IS NULL THEN 'SELECT ''{GALERA_REFUSAL}'' AS not_done, @change AS alteration'\n  \
               ELSE CONCAT('ALTER TABLE {table} ', @change) END;\n\
             PREPARE ddl FROM @ddl; EXECUTE ddl; DEALLOCATE PREPARE ddl;",
            table = self.sql(),
        )
    }

    fn mysql_fix(&self, name: &str, index: &IndexSpec) -> Fix {
        // An expression in an index has no column name, and GROUP_CONCAT would pass over it.
        let listed = "UPPER(GROUP_CONCAT(IFNULL(COLUMN_NAME, '()'), ',' ORDER BY SEQ_IN_INDEX SEPARATOR ''))";
        let listed =
            if index.after_sched_name { format!("REPLACE({listed}, 'SCHED_NAME,', '')") } else { listed.to_owned() };
        let serving = |only_visible| {
            format!(
                "(SELECT INDEX_NAME FROM {} GROUP BY INDEX_NAME\n  HAVING {listed}\n    LIKE '{},%' LIMIT 1)",
                self.mysql_indexes(only_visible),
                index.own_columns().join(",")
            )
        };
        let comment = ownership_comment(name);
        let indexes = self.mysql_indexes(false);
        // The undo cannot know of an index that only the fix found to be invisible, so the fix prints its own.
        let choice = format!(
            "SET @visible = '', @invisible = NULL, @name = NULL;\n\
             SET @visible = {visible},\n\
             @invisible = {any};\n\
             SET @name = (SELECT IF(COUNT(*), CONCAT('{stem}_', UNIX_TIMESTAMP()), '{name}')\n  \
               FROM {indexes} AND UPPER(INDEX_NAME) = UPPER('{name}'));\n\
             SET @invisible = IF(@visible IS NULL, CONCAT('ALTER INDEX `', REPLACE(@invisible, '`', '``'), '` '), NULL);\n\
             SET @change = IF(@visible IS NULL, IFNULL(CONCAT(@invisible, {SHOW}),\n  \
               CONCAT('ADD INDEX `', @name, '` ({columns}) COMMENT ''{comment}'', {ONLINE}')), NULL);\n\
             SELECT CONCAT('ALTER TABLE {table} ', @invisible, {HIDE}) AS to_undo FROM DUAL WHERE @invisible IS NOT NULL;",
            visible = serving(true),
            any = serving(false),
            stem = name_stem(name),
            columns = index.column_list(),
            table = self.sql(),
        );
        let undo = format!(
            "SET @change = (SELECT CONCAT('DROP INDEX `', REPLACE(INDEX_NAME, '`', '``'), '`, {ONLINE}')\n  \
               FROM {indexes} AND INDEX_COMMENT = '{comment}' LIMIT 1);"
        );
        let statement = format!("ALTER TABLE {} ADD INDEX `{name}` ({}), {ONLINE};", self.sql(), index.column_list());
        Fix { statement, sql: self.mysql_change(&choice), undo_sql: self.mysql_change(&undo) }
    }

    /// For an index that is known to be invisible. Setting the visibility that an index has already does nothing.
    fn mysql_reveal(&self, name: &str) -> Fix {
        let change = |word| {
            self.mysql_change(&format!(
                "SET @change = (SELECT CONCAT('ALTER INDEX `{name}` ', {word})\n  FROM {} AND INDEX_NAME = '{name}' LIMIT 1);",
                self.mysql_indexes(false)
            ))
        };
        let statement = format!("ALTER TABLE {} ALTER INDEX `{name}` VISIBLE; /* MariaDB: NOT IGNORED */", self.sql());
        Fix { statement, sql: change(SHOW), undo_sql: change(HIDE) }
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
             SELECT ARRAY(SELECT oid FROM tree JOIN pg_class USING (oid) WHERE relkind = 'r') AS qrtz_parts \\gset \\\\\n"
        )
    }

    /// `CONCURRENTLY` cannot run inside a `DO` block, so a query prints each statement and psql's `\gexec` runs it.
    /// Nor can it index a partitioned table, so each partition gets an index of its own.
    ///
    /// Nor can it set a comment, and a build may be interrupted. So the index is built under a working name that holds
    /// the table's OID, and gets its comment and its lasting name together afterwards. Either mark makes it ours.
    fn postgres_fix(&self, name: &str, index: &IndexSpec) -> Fix {
        let working_stem = format!("qrtz_digest_building_{:08x}_", xxh3_64(name.as_bytes()) as u32);
        let comment = ownership_comment(name);
        let indexes = "FROM pg_index JOIN pg_class own ON own.oid = indexrelid WHERE indrelid = ANY (:'qrtz_parts')";
        let has_working_name = format!("relname = '{working_stem}' || indrelid");
        let drop_ours = |condition: &str| {
            format!(
                "SELECT 'DROP INDEX CONCURRENTLY ' || indexrelid::regclass\n\
                 {indexes}{condition}\n  \
                   AND ({has_working_name} OR obj_description(indexrelid, 'pg_class') = '{comment}') \\gexec \\\\"
            )
        };
        // Before PostgreSQL 12 a rename locks the index, so it must not wait long.
        let give_lasting_name = format!(
            "SELECT format('SET LOCAL lock_timeout = ''{METADATA_LOCK_TIMEOUT_S}s''; COMMENT ON INDEX %1$s IS %2$L; ALTER INDEX %1$s RENAME TO %3$I',\n  \
               indexrelid::regclass, '{comment}', CASE WHEN indrelid = :'qrtz_table'::regclass AND NOT EXISTS (\n    \
                 SELECT 1 FROM pg_class WHERE relnamespace = own.relnamespace AND relname = '{name}')\n  \
               THEN '{name}' ELSE '{stem}_' || indexrelid END)\n\
             {indexes} AND indisvalid\n  \
               AND {has_working_name} \\gexec \\\\",
            stem = name_stem(name),
        );
        let defined = if index.after_sched_name {
            "replace(pg_get_indexdef(indexrelid), 'sched_name, ', '')"
        } else {
            "pg_get_indexdef(indexrelid)"
        };
        let leading = index.own_columns().join(", ").to_ascii_lowercase();
        let leading =
            if index.casts() { leading.replace("next_fire_time", "((next_fire_time)::numeric)") } else { leading };
        let lacking = format!(
            "FROM unnest(:'qrtz_parts'::regclass[]) part WHERE NOT EXISTS (\n  \
               SELECT 1 FROM pg_index WHERE indrelid = part AND indisvalid AND indpred IS NULL\n  \
               AND {defined} LIKE '% btree ({leading}%')"
        );
        // A build that fails leaves an invalid index, which slows every write. So psql must go on, and drop it.
        let sql = format!(
            "{locate}{drop_invalid}\n\
             \\set qrtz_stop :ON_ERROR_STOP \\set ON_ERROR_STOP off \\\\\n\
             SELECT format('CREATE INDEX CONCURRENTLY %I ON %s ({columns})',\n  \
               '{working_stem}' || part::oid, part)\n\
             {lacking} \\gexec \\\\\n\
             SET lock_timeout = 0; SET statement_timeout = 0;\n\
             {drop_invalid}\n\
             RESET lock_timeout; RESET statement_timeout;\n\
             {give_lasting_name}\n\
             \\set ON_ERROR_STOP :qrtz_stop \\\\\n\
             SELECT 'DO $$ BEGIN RAISE ''Index build failed.''; END $$'\n\
             {lacking} LIMIT 1 \\gexec \\\\\n\
             ANALYZE :qrtz_table;",
            locate = self.psql_locate(),
            drop_invalid = drop_ours(" AND NOT indisvalid"),
            columns = index.column_list(),
        );
        let statement = format!("CREATE INDEX CONCURRENTLY {name} ON {} ({});", self.sql(), index.column_list());
        Fix { statement, sql, undo_sql: self.psql_locate() + &drop_ours("") }
    }
}

/// `None` where the schema has the index already, or a name is not plain.
pub fn add_index(set: &TableSet, table: Table, index: &IndexSpec) -> Option<Fix> {
    let target = Target::of(set, table).filter(|_| set.fit(table, index) != Some(Fit::Serves))?;
    let name = target.index_name(table, index);
    Some(match (set.engine, invisible_index(set, table, index)) {
        (Engine::MySql, Some(invisible)) if is_plain(invisible) => target.mysql_reveal(invisible),
        (Engine::MySql, _) => target.mysql_fix(&name, index),
        (Engine::Postgres, _) => target.postgres_fix(&name, index),
    })
}

/// The name of a MySQL index that would serve if it were visible.
pub fn invisible_index<'a>(set: &TableSet<'a>, table: Table, index: &IndexSpec) -> Option<&'a str> {
    match index.best_of(&set.dumped.get(&table)?.indexes) {
        (Fit::Unusable, Some(found)) if set.engine == Engine::MySql && found.is_hidden => Some(&found.name),
        _ => None,
    }
}
