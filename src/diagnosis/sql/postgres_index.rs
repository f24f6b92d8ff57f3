//! psql commands that add an index on PostgreSQL, and that drop it again.

use xxhash_rust::xxh3::xxh3_64;

use super::index_name::{NOTHING_TO_UNDO, marked, name_stem, ownership_comment};
use super::target::Target;
use crate::diagnosis::finding::Fix;
use crate::quartz::IndexSpec;

/// Before PostgreSQL 12 a rename locks the index. While it waits for that lock, Quartz queues behind it.
const RENAME_TIMEOUT_S: u32 = 5;

pub fn add(target: &Target, name: &str, index: &IndexSpec) -> Fix {
    // Each of the server's operator classes for text serves a test for equality.
    let defined = "regexp_replace(pg_get_indexdef(indexrelid), ' (text|varchar)_(pattern_)?ops', '', 'g')";
    let defined =
        if index.after_sched_name { format!("replace({defined}, 'sched_name, ', '')") } else { defined.to_owned() };
    let leading = index.own_columns().join(", ").to_ascii_lowercase();
    let leading =
        if index.casts() { leading.replace("next_fire_time", "((next_fire_time)::numeric)") } else { leading };
    add_unless(target, name, &marked(name), &index.column_list(), &format!("{defined} LIKE '% btree ({leading}%'"))
}

/// For one of the application's tables. `serves` is true of an index that makes the new one needless.
pub fn add_keys(target: &Target, name: &str, columns: &str, serves: &str) -> Fix {
    // The server may spell a function in another way than `serves` expects, and a second run must still do nothing.
    let serves = format!("(obj_description(indexrelid, 'pg_class') = '{}'\n  OR {serves})", ownership_comment(name));
    // The name holds a hash already.
    add_unless(target, name, name, columns, &serves)
}

/// `serves` is a condition on a row of `pg_index`.
///
/// `CONCURRENTLY` cannot run inside a `DO` block, so a query prints each statement and psql's `\gexec` runs it.
/// Nor can it index a partitioned table, so each partition gets an index of its own.
///
/// Nor can it set a comment, and a build may be interrupted. So the index is built under a working name that holds
/// the table's OID, and gets its comment and its lasting name together afterwards. Either mark makes it ours.
///
/// The plain statement's only mark is `plain_name`. A COMMENT after it would mark another's index if the name were taken.
fn add_unless(target: &Target, name: &str, plain_name: &str, columns: &str, serves: &str) -> Fix {
    let working_stem = format!("qrtz_digest_building_{:08x}_", xxh3_64(name.as_bytes()) as u32);
    let comment = ownership_comment(name);
    let indexes = "FROM pg_index JOIN pg_class own ON own.oid = indexrelid WHERE indrelid = ANY (:'qrtz_parts')";
    let has_working_name = format!("relname = '{working_stem}' || indrelid");
    let is_ours = format!(
        "({has_working_name} OR relname = '{plain_name}'\n    OR obj_description(indexrelid, 'pg_class') = '{comment}')"
    );
    let drop_ours = |condition: &str| {
        format!(
            "SELECT 'DROP INDEX CONCURRENTLY ' || indexrelid::regclass\n\
             {indexes}{condition}\n  \
               AND {is_ours} \\gexec \\\\"
        )
    };
    let give_lasting_name = format!(
        "SELECT format('SET LOCAL lock_timeout = ''{RENAME_TIMEOUT_S}s''; COMMENT ON INDEX %1$s IS %2$L; ALTER INDEX %1$s RENAME TO %3$I',\n  \
           indexrelid::regclass, '{comment}', CASE WHEN indrelid = :'qrtz_table'::regclass AND NOT EXISTS (\n    \
             SELECT 1 FROM pg_class WHERE relnamespace = own.relnamespace AND relname = '{name}')\n  \
           THEN '{name}' ELSE '{stem}_' || indexrelid END)\n\
         {indexes} AND indisvalid\n  \
           AND {has_working_name} \\gexec \\\\",
        stem = name_stem(name),
    );
    let lacking = format!(
        "FROM unnest(:'qrtz_parts'::regclass[]) part WHERE NOT EXISTS (\n  \
           SELECT 1 FROM pg_index WHERE indrelid = part AND indisvalid AND indpred IS NULL\n  \
           AND {serves})"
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
        locate = target.psql_locate(),
        drop_invalid = drop_ours(" AND NOT indisvalid"),
    );
    let statement = format!("CREATE INDEX CONCURRENTLY {plain_name} ON {} ({columns});", target.sql());
    let tell_if_none = format!(
        "SELECT 'SELECT ''{NOTHING_TO_UNDO}'' AS not_done' WHERE NOT EXISTS (SELECT 1\n{indexes}\n  AND {is_ours}) \\gexec \\\\\n"
    );
    Fix { statement, sql, undo_sql: target.psql_locate() + &tell_if_none + &drop_ours("") }
}
