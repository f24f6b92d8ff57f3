//! An index's keys as SQL, and the condition by which a script knows an index that starts with them.
//!
//! Every column's name has been found to be plain.

use crate::engine::Engine;
use crate::sql::catalog::{IndexKey, KeyTerm, quoted_name};

/// A function's name comes from a log, and building an index runs the function. So only these reach a script. MySQL
/// gets none, as it blocks writes while it indexes an expression.
const POSTGRES_FUNCTIONS: [&str; 2] = ["lower", "upper"];
/// These versions accept DESC in an index, and build an ascending one.
const IGNORES_DIRECTIONS: &str = "VERSION() REGEXP '^5[.]|^10[.][0-7][.]'";
/// PostgreSQL's `indoption` for DESC, which puts NULLs first.
const POSTGRES_DESCENDING: u8 = 3;

/// A prefix length is MySQL's alone, and an operator class PostgreSQL's.
pub fn sql(engine: Engine, key: &IndexKey) -> Option<String> {
    let term = match (&key.term, key.prefix_chars) {
        (KeyTerm::Column(name), Some(chars)) if engine == Engine::MySql => format!("`{name}`({chars})"),
        (KeyTerm::Column(name), _) => quoted_name(engine, name),
        (KeyTerm::Function { name, column }, _)
            if engine == Engine::Postgres && POSTGRES_FUNCTIONS.contains(&name.as_str()) =>
        {
            format!("{name}({})", quoted_name(engine, column))
        }
        _ => return None,
    };
    let class = if key.has_pattern_ops && engine == Engine::Postgres { " text_pattern_ops" } else { "" };
    Some(format!("{term}{class}{}", if key.is_descending { " DESC" } else { "" }))
}

/// A condition on one index's rows of `information_schema.STATISTICS`, for a HAVING clause.
pub fn mysql_guard(keys: &[IndexKey]) -> String {
    let matching = |condition: fn(&IndexKey) -> String| {
        let cases =
            keys.iter().zip(1..).map(|(key, position)| format!("\n    WHEN {position} THEN {}", condition(key)));
        format!("SUM(CASE SEQ_IN_INDEX{} END)", String::from_iter(cases))
    };
    let direction = |key: &IndexKey| format!("COLLATION {} 'D'", if key.is_descending { "=" } else { "<>" });
    let count = keys.len();
    let guard = format!("MAX(INDEX_TYPE) = 'BTREE' AND {} = {count}", matching(mysql_term));
    match count {
        1 => guard,
        _ => format!("{guard}\n  AND ({IGNORES_DIRECTIONS} OR {} IN (0, {count}))", matching(direction)),
    }
}

fn mysql_term(key: &IndexKey) -> String {
    match &key.term {
        KeyTerm::Column(name) => {
            let length = key
                .prefix_chars
                .map_or("SUB_PART IS NULL".to_owned(), |chars| format!("IFNULL(SUB_PART, {chars}) >= {chars}"));
            format!("UPPER(COLUMN_NAME) = UPPER('{name}') AND {length}")
        }
        _ => "FALSE".to_owned(),
    }
}

/// A condition on a row of `pg_index`.
pub fn postgres_guard(keys: &[IndexKey]) -> String {
    let terms = keys.iter().enumerate().map(|(index, key)| format!("\n  AND {}", postgres_term(index, key)));
    let options = |is_reversed: bool| {
        let option = |key: &IndexKey| if key.is_descending != is_reversed { POSTGRES_DESCENDING } else { 0 };
        Vec::from_iter(keys.iter().map(|key| option(key).to_string())).join(", ")
    };
    format!(
        "indnkeyatts >= {count} AND pg_get_indexdef(indexrelid) LIKE '% USING btree (%'{terms}\n  \
         AND ({actual}) IN (({forward}), ({backward}))",
        count = keys.len(),
        terms = String::from_iter(terms),
        actual = Vec::from_iter((0..keys.len()).map(|index| format!("indoption[{index}]"))).join(", "),
        forward = options(false),
        backward = options(true),
    )
}

fn postgres_term(index: usize, key: &IndexKey) -> String {
    let column = key.term.columns().first().map_or("", String::as_str);
    let forms = match &key.term {
        KeyTerm::Function { name, .. } => {
            vec![format!("{name}(%I)"), format!("{name}(%I::text)")]
        }
        _ => vec!["%I".to_owned()],
    };
    let forms = Vec::from_iter(forms.iter().map(|form| format!("format('{form}', '{column}')"))).join(", ");
    let class = |condition| format!("indclass[{index}] IN (SELECT oid FROM pg_opclass WHERE {condition})");
    let ordering = match key.has_pattern_ops {
        true => format!(
            "({} OR indcollation[{index}] IN (SELECT oid FROM pg_collation WHERE collname IN ('C', 'POSIX')))",
            class("opcname LIKE '%pattern_ops'")
        ),
        // A key in another collation than its column's serves no plain comparison.
        false => format!(
            "{}\n    AND NOT EXISTS (SELECT 1 FROM pg_attribute WHERE attrelid = indrelid AND attnum = indkey[{index}] AND attcollation <> indcollation[{index}])",
            class("opcdefault OR opcname = 'varchar_ops'")
        ),
    };
    format!("pg_get_indexdef(indexrelid, {}, true) IN ({forms})\n    AND {ordering}", index + 1)
}
