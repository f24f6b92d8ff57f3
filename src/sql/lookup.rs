//! Small facts read from a statement as it was logged, which its normalised text no longer has.

use std::collections::HashMap;

use super::lexer::{Lexer, Token};
use super::shape::TableName;
use crate::engine::Engine;

/// What stands right of `column =`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Compared<'a> {
    /// A string, without its quotes.
    Text(&'a [u8]),
    /// A placeholder such as `$1`.
    Parameter(&'a [u8]),
}

/// The first string or placeholder that each of `columns` is set equal to.
pub fn compared_with<'a, const N: usize>(
    sql: &'a [u8],
    engine: Engine,
    columns: [&str; N],
) -> [Option<Compared<'a>>; N] {
    let mut found = [None; N];
    let mut equals_signs = memchr::memchr_iter(b'=', sql);
    while found.contains(&None)
        && let Some(equals) = equals_signs.next()
    {
        let left = match sql[..equals].trim_ascii_end() {
            [name @ .., b'`' | b'"'] | name => name,
        };
        let ends_with = |column: &&str| {
            left.len()
                .checked_sub(column.len())
                .is_some_and(|start| left[start..].eq_ignore_ascii_case(column.as_bytes()))
        };
        if let Some(index) = columns.iter().position(ends_with) {
            found[index] = found[index].or_else(|| first_value(&sql[equals + 1..], engine));
        }
    }
    found
}

fn first_value(sql: &[u8], engine: Engine) -> Option<Compared<'_>> {
    // Names are short. The bound keeps a statement with many such comparisons linear.
    const MAX_VALUE_BYTES: usize = 1024;
    match Lexer::new(&sql[..sql.len().min(MAX_VALUE_BYTES)], engine).find(|token| *token != Token::Symbol(b"("))? {
        Token::Literal([b'\'', text @ .., b'\'']) => Some(Compared::Text(text)),
        Token::Parameter(name) => Some(Compared::Parameter(name)),
        _ => None,
    }
}

/// The value of `placeholder` in a list such as `$1 = 'a', $2 = '7'`.
pub fn bound_value<'a>(parameters: &'a [u8], placeholder: &[u8]) -> Option<&'a [u8]> {
    let mut tokens = Lexer::new(parameters, Engine::Postgres);
    tokens.find(|token| *token == Token::Parameter(placeholder))?;
    match tokens.nth(1)? {
        Token::Literal([b'\'', text @ .., b'\'']) => Some(text),
        _ => None,
    }
}

/// A PostgreSQL statement with the values of a list such as `$1 = 'a', $2 = NULL` in place of its placeholders.
pub fn with_parameters(sql: &[u8], parameters: &[u8]) -> Vec<u8> {
    let tokens: Vec<Token> = Lexer::new(parameters, Engine::Postgres).collect();
    let bound = tokens.windows(3).filter_map(|three| match three {
        [Token::Parameter(name), Token::Symbol(b"="), value] => Some((*name, value.text())),
        _ => None,
    });
    let (values, mut filled, mut copied): (HashMap<_, _>, _, _) = (bound.collect(), Vec::new(), 0);
    for token in Lexer::new(sql, Engine::Postgres) {
        if let Token::Parameter(name) = token
            && let Some(value) = values.get(name)
        {
            let start = offset_in(sql, name);
            filled.extend([&sql[copied..start], value].concat());
            copied = start + name.len();
        }
    }
    [&filled, &sql[copied..]].concat()
}

/// Where a token's text starts in the statement that it was read from.
pub fn offset_in(sql: &[u8], token_text: &[u8]) -> usize {
    token_text.as_ptr().addr() - sql.as_ptr().addr()
}

/// `table` as the statement writes it. PostgreSQL's quotes are kept, as they decide whether letter case counts.
pub fn spelling_of(table: &TableName, sql: &[u8], engine: Engine) -> TableName {
    let spell = |name: &String| match (Lexer::new(sql, engine).find(|token| token.is_named(name)), engine) {
        (Some(Token::Quoted([_, word @ .., _])), Engine::MySql)
        | (Some(Token::Word(word) | Token::Quoted(word)), _) => String::from_utf8_lossy(word).into_owned(),
        _ => name.clone(),
    };
    TableName { schema: table.schema.as_ref().map(spell), name: spell(&table.name) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_go_into_their_places_and_not_into_strings() {
        let filled =
            with_parameters(b"SELECT '$1', $1, $10, $2, $3", b"parameters: $1 = 'it''s $2', $2 = NULL, $10 = '7'");
        assert_eq!(str::from_utf8(&filled), Ok("SELECT '$1', 'it''s $2', '7', NULL, $3"));
    }

    #[test]
    fn finds_values_past_a_join_condition() {
        let sql = b"SELECT 1 FROM a JOIN b ON a.SCHED_NAME = b.SCHED_NAME WHERE a.sched_name='main' AND LOCK_NAME = $2";
        let found = compared_with(sql, Engine::Postgres, ["SCHED_NAME", "LOCK_NAME", "OTHER"]);
        assert_eq!(found, [Some(Compared::Text(b"main")), Some(Compared::Parameter(b"$2")), None]);
        assert_eq!(
            bound_value(b"Parameters: $1 = '$2 = ''x''', $2 = 'STATE_ACCESS'", b"$2"),
            Some(&b"STATE_ACCESS"[..])
        );
    }
}
