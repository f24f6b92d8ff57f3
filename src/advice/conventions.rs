//! What the names of columns and tables usually mean. The advice falls back on these only where no definition or statistic tells.

use crate::engine::Engine;
use crate::sql::catalog::TablePath;

/// Words for a column that sorts rows into a few kinds.
const CATEGORIES: [&str; 12] =
    ["status", "state", "type", "kind", "flag", "level", "deleted", "enabled", "active", "is", "has", "gender"];
const TIMES: [&str; 8] = ["at", "on", "time", "date", "day", "timestamp", "created", "updated"];
/// Some schemas start each column with its table's initials, as in `o_orderkey` and `ps_partkey`.
const MAX_INITIALS: usize = 2;

/// The words of a name in snake case or camel case, in lower case.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (character, before) in name.chars().zip(std::iter::once('_').chain(name.chars())) {
        spaced.extend((character.is_uppercase() && before.is_lowercase()).then_some('_'));
        spaced.extend(character.to_lowercase());
    }
    spaced.split('_').filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

pub fn is_category(column: &str) -> bool {
    words(column).iter().any(|word| CATEGORIES.contains(&word.as_str()) || word.ends_with("status"))
}

pub fn is_time(column: &str) -> bool {
    words(column).last().is_some_and(|word| TIMES.contains(&word.as_str()) || word.ends_with("date"))
}

pub fn is_identifier(column: &str) -> bool {
    const PLAIN_WORDS: [&str; 4] = ["paid", "valid", "void", "grid"];
    let is_id = |word: &str| word.ends_with("id") && !PLAIN_WORDS.iter().any(|plain| word.ends_with(plain));
    words(column).last().is_some_and(|word| is_id(word) || word.ends_with("key"))
}

pub fn is_view(table: &str) -> bool {
    let words = words(table);
    words.len() > 1 && (["v", "vw", "view"].contains(&words[0].as_str()) || words.ends_with(&["view".to_owned()]))
}

/// The server's own tables, on which nobody may build an index.
pub fn is_system_table(path: &TablePath, engine: Engine) -> bool {
    let schema = if engine == Engine::MySql { &path.database } else { &path.schema };
    match (engine, schema.as_deref().map(str::to_lowercase).as_deref()) {
        (_, Some("information_schema")) | (Engine::MySql, Some("performance_schema" | "mysql" | "sys")) => true,
        (Engine::Postgres, Some("pg_catalog")) => true,
        (Engine::Postgres, None) => path.name.starts_with("pg_"),
        _ => false,
    }
}

/// `ps` of `ps_partkey`.
pub fn initials(column: &str) -> Option<String> {
    let (start, _) = column.split_once('_')?;
    (1..=MAX_INITIALS).contains(&start.len()).then(|| start.to_lowercase())
}

/// Whether the table's name starts with the first of `initials`, and has the others in their order.
pub fn abbreviates(initials: &str, table: &str) -> bool {
    let table = table.to_lowercase();
    let mut letters = table.chars();
    table.chars().next() == initials.chars().next()
        && initials.chars().all(|initial| letters.any(|letter| letter == initial))
}

/// Whether the column is named as the table's own key: `sys_user.user_id`, `orders.o_orderkey`, `users.uid` or `item.i_id`.
pub fn names_table(column: &str, table: &str) -> bool {
    /// A shorter stem would be the start of too many words.
    const LEAST_STEM_CHARS: usize = 3;
    let has_initials = initials(column).is_some_and(|initials| abbreviates(&initials, table));
    let column_words = words(column);
    let name = column_words[usize::from(has_initials).min(column_words.len())..].concat();
    let Some(stem) = name.strip_suffix("id").or_else(|| name.strip_suffix("key")) else { return false };
    let table_words = words(table);
    let is_named = |noun: String| match has_initials {
        true => stem.is_empty() || (stem.len() >= LEAST_STEM_CHARS && noun.starts_with(stem)),
        false => (stem.len() == 1 && noun.starts_with(stem)) || noun == stem || noun.strip_suffix('s') == Some(stem),
    };
    (0..table_words.len()).any(|first| is_named(table_words[first..].concat()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_named_after_its_own_table() {
        for (column, table) in
            [("user_id", "sys_user"), ("OrderId", "Orders"), ("c_custkey", "customer"), ("i_id", "item")]
        {
            assert!(names_table(column, table), "{column}");
        }
        for (column, table) in
            [("order_id", "order_items"), ("l_orderkey", "lineitem"), ("u_id", "review"), ("paid", "pa_x")]
        {
            assert!(!names_table(column, table), "{column}");
        }
    }
}
