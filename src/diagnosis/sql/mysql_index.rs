//! Statements that add an index on MySQL and MariaDB, and that drop it again.

use super::index_name::{NOTHING_TO_UNDO, name_stem, ownership_comment};
use super::target::Target;
use crate::diagnosis::finding::Fix;
use crate::quartz::IndexSpec;

/// An online change still needs a brief metadata lock. While it waits for that, Quartz queues behind it.
const METADATA_LOCK_TIMEOUT_S: u32 = 5;
/// With these words MySQL refuses a change that would block writes.
const ONLINE: &str = "ALGORITHM=INPLACE, LOCK=NONE";
const SHOW: &str = "IF(VERSION() LIKE '%MariaDB%', 'NOT IGNORED', 'VISIBLE')";
const HIDE: &str = "IF(VERSION() LIKE '%MariaDB%', 'IGNORED', 'INVISIBLE')";
/// Galera runs an ALTER in total order, whatever its LOCK clause says.
const GALERA_REFUSAL: &str =
    "On Galera this ALTER blocks writes on every node. Use pt-online-schema-change, or first SET @block_cluster = 1.";
/// Sets `@galera`. Each product lists its variables in another schema, and TiDB has no Galera. The answer comes from one
/// statement, because some clients run statements of their own between those of a script.
const TEST_FOR_GALERA: &str = "\
SET @probe = IF(VERSION() LIKE '%TiDB%', 'SET @galera = 0', CONCAT('SET @galera = EXISTS (SELECT 1 FROM ',
  IF(VERSION() REGEXP 'MariaDB|^5[.][56]', 'information_schema', 'performance_schema'),
  '.global_variables WHERE LOWER(VARIABLE_NAME) = ''wsrep_on'' AND VARIABLE_VALUE = ''ON'')'));
PREPARE probe FROM @probe; EXECUTE probe; DEALLOCATE PREPARE probe;";

pub fn add(target: &Target, name: &str, index: &IndexSpec) -> Fix {
    // An expression in an index has no column name, and GROUP_CONCAT would pass over it.
    let listed = "UPPER(GROUP_CONCAT(IFNULL(COLUMN_NAME, '()'), ',' ORDER BY SEQ_IN_INDEX SEPARATOR ''))";
    let listed =
        if index.after_sched_name { format!("REPLACE({listed}, 'SCHED_NAME,', '')") } else { listed.to_owned() };
    let serves = format!("{listed}\n    LIKE '{},%'", index.own_columns().join(","));
    add_unless(target, name, &index.column_list(), &serves)
}

/// For one of the application's tables. `serves` is true of an index that makes the new one needless.
pub fn add_keys(target: &Target, name: &str, columns: &str, serves: &str) -> Fix {
    // The comment lets a second run know the index of the first, however the server describes its keys.
    let serves = format!("MAX(INDEX_COMMENT) = '{}' OR {serves}", ownership_comment(name));
    let undo = format!("{}\n{}", choose_drop(target, name), keep_foreign_keys_indexed(target, name));
    Fix { undo_sql: apply(target, &undo), ..add_unless(target, name, columns, &serves) }
}

/// `serves` is a condition on the group of one index's rows.
fn add_unless(target: &Target, name: &str, columns: &str, serves: &str) -> Fix {
    let serving = |only_visible| {
        format!(
            "(SELECT INDEX_NAME FROM {} GROUP BY INDEX_NAME\n  HAVING {serves} LIMIT 1)",
            indexes(target, only_visible)
        )
    };
    let comment = ownership_comment(name);
    // The undo cannot know of an index that only the fix found to be invisible, so the fix prints its own.
    let choice = format!(
        "SET @visible = '', @invisible = NULL, @name = NULL;\n\
         SET @visible = {visible},\n\
         @invisible = {any};\n\
         SET @name = (SELECT IF(COUNT(*), CONCAT('{stem}_', UNIX_TIMESTAMP()), '{name}')\n  \
           FROM {all} AND UPPER(INDEX_NAME) = UPPER('{name}'));\n\
         SET @invisible = IF(@visible IS NULL, CONCAT('ALTER INDEX `', REPLACE(@invisible, '`', '``'), '` '), NULL);\n\
         SET @change = IF(@visible IS NULL, IFNULL(CONCAT(@invisible, {SHOW}),\n  \
           CONCAT('ADD INDEX `', @name, '` ({columns}) COMMENT ''{comment}'', {ONLINE}')), NULL);\n\
         SELECT CONCAT('ALTER TABLE {table} ', @invisible, {HIDE}) AS to_undo FROM DUAL WHERE @invisible IS NOT NULL;",
        visible = serving(true),
        any = serving(false),
        stem = name_stem(name),
        all = indexes(target, false),
        table = target.sql(),
    );
    Fix { statement: statement(target, name, columns), sql: apply(target, &choice), undo_sql: drop_own(target, name) }
}

/// For an index that the client asks for by `name`, so that no other index will do. One that has the name is left as it
/// is, except that it is made visible.
pub fn add_named(target: &Target, name: &str, columns: &str) -> Fix {
    let has_name = |only_visible| {
        format!("EXISTS (SELECT 1 FROM {} AND UPPER(INDEX_NAME) = UPPER('{name}'))", indexes(target, only_visible))
    };
    let choice = format!(
        "SET @change = CASE WHEN {visible} THEN NULL\n  \
           WHEN {any} THEN CONCAT('ALTER INDEX `{name}` ', {SHOW})\n  \
           ELSE 'ADD INDEX `{name}` ({columns}) COMMENT ''{comment}'', {ONLINE}' END;\n\
         SELECT CONCAT('ALTER TABLE {table} ALTER INDEX `{name}` ', {HIDE}) AS to_undo FROM DUAL WHERE @change LIKE 'ALTER%';",
        visible = has_name(true),
        any = has_name(false),
        comment = ownership_comment(name),
        table = target.sql(),
    );
    Fix { statement: statement(target, name, columns), sql: apply(target, &choice), undo_sql: drop_own(target, name) }
}

/// The plain statement marks its index too, so that the undo finds it.
fn statement(target: &Target, name: &str, columns: &str) -> String {
    let comment = ownership_comment(name);
    format!("ALTER TABLE {} ADD INDEX `{name}` ({columns}) COMMENT '{comment}', {ONLINE};", target.sql())
}

fn drop_own(target: &Target, name: &str) -> String {
    apply(target, &choose_drop(target, name))
}

fn choose_drop(target: &Target, name: &str) -> String {
    format!(
        "SET @change = (SELECT CONCAT('DROP INDEX `', REPLACE(INDEX_NAME, '`', '``'), '`, {ONLINE}')\n  \
           FROM {} AND INDEX_COMMENT = '{}' LIMIT 1);\n\
         SELECT '{NOTHING_TO_UNDO}' AS not_done FROM DUAL WHERE @change IS NULL;",
        indexes(target, false),
        ownership_comment(name)
    )
}

/// InnoDB drops the index that it made for a foreign key once a new one serves that key, and then refuses to drop the
/// new one. So the change that drops ours also adds an index for each foreign key that no other index serves.
fn keep_foreign_keys_indexed(target: &Target, name: &str) -> String {
    let list = |order| format!("GROUP_CONCAT('`', REPLACE(IFNULL(COLUMN_NAME, ''), '`', '``'), '`' ORDER BY {order})");
    format!(
        "SET @change = CONCAT(@change, IFNULL((SELECT GROUP_CONCAT(DISTINCT ', ADD INDEX (', needed, ')' SEPARATOR '')\n  \
           FROM (SELECT {needed} AS needed\n    \
             FROM information_schema.KEY_COLUMN_USAGE WHERE {table}\n    \
             AND REFERENCED_TABLE_NAME IS NOT NULL GROUP BY CONSTRAINT_NAME) foreign_keys\n  \
           WHERE NOT EXISTS (SELECT 1 FROM (SELECT {listed} AS listed\n    \
             FROM {all} AND INDEX_COMMENT <> '{comment}' GROUP BY INDEX_NAME) others\n    \
             WHERE LOCATE(HEX(needed), HEX(listed)) = 1)), ''));",
        needed = list("ORDINAL_POSITION"),
        listed = list("SEQ_IN_INDEX"),
        table = is_table(target),
        all = indexes(target, false),
        comment = ownership_comment(name),
    )
}

/// For an index that is known to be invisible. Setting the visibility that an index has already does nothing.
pub fn reveal(target: &Target, name: &str) -> Fix {
    let change = |word| {
        apply(
            target,
            &format!(
                "SET @change = (SELECT CONCAT('ALTER INDEX `{name}` ', {word})\n  FROM {} AND INDEX_NAME = '{name}' LIMIT 1);",
                indexes(target, false)
            ),
        )
    };
    // Each product runs one of these two comments, and skips the other.
    let statement =
        format!("ALTER TABLE {} ALTER INDEX `{name}` /*!80000 VISIBLE */ /*M! NOT IGNORED */;", target.sql());
    Fix { statement, sql: change(SHOW), undo_sql: change(HIDE) }
}

/// The rows of `information_schema.STATISTICS` for this table. MySQL has the column IS_VISIBLE, MariaDB has IGNORED,
/// and older versions have neither, so a natural join picks out the visible indexes on all of them.
fn indexes(target: &Target, only_visible: bool) -> String {
    let join = if only_visible { " NATURAL JOIN (SELECT 'YES' AS IS_VISIBLE, 'NO' AS IGNORED) visible" } else { "" };
    format!("information_schema.STATISTICS{join}\n  WHERE {}", is_table(target))
}

fn is_table(target: &Target) -> String {
    let database = target.database.as_ref().map_or("DATABASE()".to_owned(), |name| format!("'{name}'"));
    format!("TABLE_SCHEMA = {database} AND TABLE_NAME = '{}'", target.name)
}

/// Applies the `@change` that `choice` sets, if it sets one. Each variable is cleared first, so that a client which
/// goes on after an error cannot repeat an earlier change.
fn apply(target: &Target, choice: &str) -> String {
    format!(
        "SET SESSION lock_wait_timeout = {METADATA_LOCK_TIMEOUT_S};\n\
         SET @change = NULL, @ddl = 'DO 0', @galera = 1;\n\
         {choice}\n\
         {TEST_FOR_GALERA}\n\
         SET @ddl = CASE WHEN @change IS NULL THEN 'DO 0'\n  \
           WHEN @galera AND @block_cluster IS NULL THEN 'SELECT ''{GALERA_REFUSAL}'' AS not_done, @change AS alteration'\n  \
           ELSE CONCAT('ALTER TABLE {table} ', @change) END;\n\
         PREPARE ddl FROM @ddl; EXECUTE ddl; DEALLOCATE PREPARE ddl;",
        table = target.sql(),
    )
}
