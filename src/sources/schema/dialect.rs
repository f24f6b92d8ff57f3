//! Which server a dump is from.

use std::sync::LazyLock;

use regex::Regex;

use super::cursor::{Cursor, statement_at};
use crate::engine::Engine;
use crate::sql::Token;

/// A tool's header is within this many bytes of the start.
const HEADER_BYTES: usize = 2048;

static MYSQL_HEADER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^-- (MySQL|MariaDB) dump ").expect("a valid pattern"));
static POSTGRES_HEADER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^-- PostgreSQL database (cluster )?dump").expect("a valid pattern"));
/// The dump tools and phpMyAdmin print a version as the server does. Navicat prints MySQL 5.7.36 as 50736.
static VERSION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?mx) ^--\ (?: Server\ version:? | Dumped\ from\ database\ version ) \s+ (?<printed> [0-9][0-9A-Za-z.+-]* )
        | Source\ Server\ Version\ *:\ (?<major> [5-9] ) 0 (?<minor> [0-9] ) (?<patch> [0-9]{2} ) \s",
    )
    .expect("a valid pattern")
});

fn header(dump: &str) -> &str {
    &dump[..dump.floor_char_boundary(HEADER_BYTES)]
}

pub fn version(dump: &str) -> Option<String> {
    let found = VERSION.captures(header(dump))?;
    match found.name("printed") {
        Some(printed) => Some(printed.as_str().to_owned()),
        None => Some(format!("{}.{}.{}", &found["major"], &found["minor"], found["patch"].parse::<u8>().ok()?)),
    }
}

/// `None` if the dump would be valid for either engine. Each of `statements` runs on to the end of the dump.
pub fn engine<'a>(
    dump: &str,
    statements: impl Iterator<Item = &'a str>,
    is_quartz: &dyn Fn(&str) -> bool,
) -> Option<Engine> {
    if MYSQL_HEADER.is_match(header(dump)) {
        return Some(Engine::MySql);
    }
    if POSTGRES_HEADER.is_match(header(dump)) {
        return Some(Engine::Postgres);
    }
    let mut is_postgres = false;
    for text in statements {
        let (tokens, _) = statement_at(text, Engine::Postgres);
        let statement = Cursor::new(&tokens, Engine::Postgres);
        if tokens.contains(&Token::Symbol(b"`")) || creates_mysql_table(statement) {
            return Some(Engine::MySql);
        }
        // Quartz's tables cannot be created on MySQL without one of its types.
        is_postgres |= has_postgres_syntax(&tokens) || created_name(statement).is_some_and(|name| is_quartz(&name));
    }
    is_postgres.then_some(Engine::Postgres)
}

/// Leaves the cursor after the name of the table that the statement creates.
fn take_created_name(statement: &mut Cursor) -> Option<String> {
    statement.expect("CREATE TABLE")?;
    statement.eat("IF NOT EXISTS");
    Some(statement.qualified_name()?.name)
}

fn created_name(mut statement: Cursor) -> Option<String> {
    take_created_name(&mut statement)
}

/// Whether a CREATE TABLE has something that PostgreSQL would refuse: one of MySQL's column types, keys or table options,
/// each in its place.
fn creates_mysql_table(mut statement: Cursor) -> bool {
    const TYPES: [&str; 8] =
        ["blob", "mediumblob", "longblob", "mediumtext", "longtext", "tinyint", "mediumint", "datetime"];
    const TYPES_WITH_WIDTH: [&str; 5] = ["bigint", "int", "integer", "smallint", "enum"];
    const TABLE_OPTIONS: [&str; 7] = ["engine", "default", "charset", "character", "collate", "comment", "row_format"];
    let is_mysqls = |mut element: Cursor| {
        let is_key = element.eat_any(&["KEY", "INDEX", "FULLTEXT KEY", "FULLTEXT INDEX", "UNIQUE KEY", "UNIQUE INDEX"]);
        if is_key {
            // PostgreSQL lets a column be called `key`, and what follows its type in parentheses is a number.
            element.name();
            return element.group().is_some_and(|mut keys| keys.name().is_some());
        }
        element.name();
        element.eat_any(&TYPES)
            || element.has("AUTO_INCREMENT")
            || element.has("UNSIGNED")
            || (element.eat_any(&TYPES_WITH_WIDTH) && element.group().is_some())
    };
    let Some(elements) = take_created_name(&mut statement).and_then(|_| statement.group()) else { return false };
    statement.eat_any(&TABLE_OPTIONS) || elements.items().into_iter().any(is_mysqls)
}

fn has_postgres_syntax(tokens: &[Token]) -> bool {
    const WORDS: [&str; 7] = ["bigserial", "bytea", "jsonb", "timestamptz", "varying", "concurrently", "extension"];
    tokens.windows(2).any(|pair| match pair {
        [_, Token::Symbol(b"::") | Token::Quoted(_)] => true,
        [schema, Token::Symbol(b".")] => schema.is_named("public"),
        // After these marks comes a column's name, which can be any word.
        [Token::Symbol(b"(" | b","), _] => false,
        [before, word] => {
            WORDS.iter().any(|name| word.is_named(name)) || (before.is_named("time") && word.is_named("zone"))
        }
        _ => false,
    })
}
