//! A new index on one of the application's tables: online, only where no such index exists, and safe to run twice or to fail.

use super::charset::SET_NAMES;
use super::target::{Target, is_plain};
use super::{index_name, keys, mysql_index, postgres_index};
use crate::diagnosis::finding::Fix;
use crate::engine::Engine;
use crate::sql::catalog::{IndexKey, TablePath};

/// MySQL allows no more keys in an index, and PostgreSQL twice as many.
const MAX_KEYS: usize = 16;

#[derive(Clone, Debug)]
pub struct NewIndex {
    /// The list of keys as SQL, without its parentheses.
    pub columns: String,
    pub fix: Fix,
}

/// `None` if a name is not plain, or a key is an expression or a function that `keys.rs` does not list.
pub fn add_application_index(engine: Engine, table: &TablePath, keys: &[IndexKey]) -> Option<NewIndex> {
    let has_plain_names = keys.iter().flat_map(|key| key.term.columns()).all(|name| is_plain(name));
    let target = Target::at(engine, table).filter(|_| has_plain_names && (1..=MAX_KEYS).contains(&keys.len()))?;
    let columns = keys.iter().map(|key| keys::sql(engine, key)).collect::<Option<Vec<_>>>()?.join(", ");
    let name = index_name::for_keys(&table.name, keys, &columns);
    let mut fix = match engine {
        Engine::MySql => mysql_index::add_keys(&target, &name, &columns, &keys::mysql_guard(keys)),
        Engine::Postgres => postgres_index::add_keys(&target, &name, &columns, &keys::postgres_guard(keys)),
    };
    if engine == Engine::MySql && !fix.sql.is_ascii() {
        fix.sql.insert_str(0, SET_NAMES);
        fix.undo_sql.insert_str(0, SET_NAMES);
    }
    Some(NewIndex { columns, fix })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::sql::catalog::KeyTerm;

    fn column(name: &str) -> IndexKey {
        KeyTerm::Column(name.to_owned()).into()
    }

    fn function(name: &str, column: &str) -> IndexKey {
        KeyTerm::Function { name: name.to_owned(), column: column.to_owned() }.into()
    }

    fn index(engine: Engine, table: &str, keys: &[IndexKey]) -> Option<NewIndex> {
        let path = TablePath { database: Some("app".to_owned()), schema: None, name: table.to_owned() };
        add_application_index(engine, &path, keys)
    }

    #[test]
    fn each_engine_gets_its_own_quotes_and_options() {
        let keys = [
            IndexKey { prefix_chars: Some(20), has_pattern_ops: true, ..column("group") },
            IndexKey { is_descending: true, ..column("CreatedAt") },
            column("status"),
            function("lower", "邮箱"),
        ];
        let mysql = index(Engine::MySql, "Audit", &[&keys[..3], &[column("邮箱")]].concat()).unwrap();
        assert_eq!(mysql.columns, "`group`(20), `CreatedAt` DESC, `status`, `邮箱`");
        assert!(
            mysql.fix.statement.starts_with("ALTER TABLE `app`.`Audit` ADD INDEX `idx_audit_group_createdat_status_")
        );
        assert!(mysql.fix.sql.starts_with(SET_NAMES));
        let postgres = index(Engine::Postgres, "Audit", &keys).unwrap();
        let columns = r#""group" text_pattern_ops, "CreatedAt" DESC, status, lower("邮箱")"#;
        assert!(postgres.fix.statement.ends_with(&format!(" ON \"Audit\" ({columns});")));
        assert!(index(Engine::MySql, "Audit", &keys).is_none());
    }

    #[test]
    fn only_plain_names_and_known_functions_reach_the_sql() {
        for engine in [Engine::MySql, Engine::Postgres] {
            let expression = KeyTerm::Expression { columns: vec!["a".to_owned()] }.into();
            for key in [
                column("a'b"),
                column("a`b"),
                column(""),
                function("sleep", "a"),
                function("lower", "a\"b"),
                expression,
            ] {
                assert!(index(engine, "t", std::slice::from_ref(&key)).is_none(), "{key:?}");
            }
            assert!(index(engine, "t; --", &[column("a")]).is_none());
            assert!(index(engine, "t", &[]).is_none());
        }
    }

    #[test]
    fn different_keys_get_different_names_of_a_valid_length() {
        let long = "x".repeat(60);
        let lists = [
            vec![column("a_b")],
            vec![column("a"), column("b")],
            vec![column("a"), IndexKey { is_descending: true, ..column("b") }],
            vec![column("甲")],
            vec![column("乙")],
            vec![column(&long), column("a")],
            vec![column(&long), column("b")],
        ];
        let name_in = |statement: String| statement.split(' ').nth(3).unwrap().to_owned();
        let names = BTreeSet::from_iter(
            lists.iter().map(|keys| name_in(index(Engine::Postgres, "t", keys).unwrap().fix.statement)),
        );
        assert_eq!(names.len(), lists.len());
        assert!(names.iter().all(|name| name.len() <= 63 && name.is_ascii()));
    }
}
