//! Names of tables and columns in SQL that we hand out.
//!
//! Names come from a log, and anyone who can connect can write to that. SQL is made only from plain ones.

use crate::engine::Engine;

/// PostgreSQL's limit, one less than MySQL's.
pub const MAX_NAME_BYTES: usize = 63;

/// The keywords that PostgreSQL does not take for a table's or a column's name: categories R and T of `pg_get_keywords()`.
const POSTGRES_RESERVED: &str = "all analyse analyze and any array as asc asymmetric authorization binary both case cast \
    check collate collation column concurrently constraint create cross current_catalog current_date current_role \
    current_schema current_time current_timestamp current_user default deferrable desc distinct do else end except false \
    fetch for foreign freeze from full grant group having ilike in initially inner intersect into is isnull join lateral \
    leading left like limit localtime localtimestamp natural not notnull null offset on only or order outer overlaps \
    placing primary references returning right select session_user similar some symmetric system_user table tablesample \
    then to trailing true union unique user using variadic verbose when where window with";

pub fn is_plain(name: &str) -> bool {
    (1..=4 * MAX_NAME_BYTES).contains(&name.len())
        && !name.starts_with('-')
        && name.chars().all(|character| character.is_alphanumeric() || "_$-".contains(character))
}

/// A plain name as the server stores it, in quotes unless PostgreSQL needs none.
pub fn quoted_name(engine: Engine, name: &str) -> String {
    let is_bare = name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_')
        && !name.starts_with(|first: char| first.is_ascii_digit());
    match engine {
        Engine::MySql => format!("`{name}`"),
        Engine::Postgres if is_bare && !POSTGRES_RESERVED.split(' ').any(|word| word == name) => name.to_owned(),
        Engine::Postgres => format!("\"{name}\""),
    }
}

/// Compares two stored names. Whether MySQL tells the letter cases of a table's name apart depends on its settings.
pub fn is_same_name(engine: Engine, one: &str, other: &str) -> bool {
    one == other || (engine == Engine::MySql && one.eq_ignore_ascii_case(other))
}
