//! Every table that a statement names, and whether it changes that table.

use super::lexer::{Lexer, Token};
use crate::engine::Engine;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TableUse<'a> {
    pub qualifier: Option<&'a [u8]>,
    pub name: &'a [u8],
    pub is_written: bool,
}

/// A level of brackets.
#[derive(Clone, Copy, Default)]
struct Level {
    /// It holds a query. Elsewhere `from` belongs to a function such as `extract(day from created)`.
    is_query: bool,
    /// A comma brings another table, which is written or not.
    list: Option<bool>,
}

/// Words that can stand between a keyword and its table.
const MODIFIERS: [&str; 11] =
    ["into", "table", "only", "ignore", "low_priority", "delayed", "quick", "lateral", "if", "not", "exists"];
const CLAUSES: [&str; 15] = [
    "select",
    "where",
    "set",
    "group",
    "order",
    "having",
    "limit",
    "values",
    "returning",
    "for",
    "union",
    "window",
    "to",
    "stdin",
    "dual",
];

#[inline(always)]
fn is_one_of(token: Token, words: &[&str]) -> bool {
    matches!(token, Token::Word(word) if words.iter().any(|wanted| wanted.as_bytes() == word))
}

/// Each table once, in the order of the normalised text. Names of a `WITH` clause are not tables.
pub fn tables(normalised: &str, engine: Engine) -> Vec<TableUse<'_>> {
    /// Bounds the work on a huge statement. MySQL cannot join more than 61 tables.
    const MAX_TABLES: usize = 64;
    const USUAL_TOKENS: usize = 64;
    let mut tokens = Vec::with_capacity(USUAL_TOKENS);
    tokens.extend(Lexer::new(normalised.as_bytes(), engine));
    let mut found = Vec::<TableUse>::new();
    let mut defined = Vec::new();
    let mut level = Level::default();
    let mut outer = Vec::new();
    // `Some` where the next name is a table's, with whether it is written.
    let mut expected = None;
    for (index, &token) in tokens.iter().enumerate() {
        let before = index.checked_sub(1).map(|position| tokens[position]);
        let after = &tokens[index + 1..];
        match token {
            Token::Symbol(b"(") => {
                outer.push(level);
                level = Level { is_query: expected.is_some(), list: expected };
            }
            Token::Symbol(b")") => (level, expected) = (outer.pop().unwrap_or_default(), None),
            Token::Symbol(b",") => expected = level.list,
            Token::Symbol(b";") => (level, expected) = Default::default(),
            _ if expected.is_some() && is_one_of(token, &MODIFIERS) => {}
            _ if expected.is_some()
                && token.name().is_some()
                && (!is_one_of(token, &CLAUSES) && token != Token::Word(b"with")) =>
            {
                let is_written = expected.take() == Some(true);
                let table = table_at(token, after, is_written, is_written || before == Some(Token::Word(b"copy")));
                match found.iter_mut().find(|known| {
                    table.is_some_and(|table| (known.qualifier, known.name) == (table.qualifier, table.name))
                }) {
                    Some(known) => known.is_written |= table.is_some_and(|table| table.is_written),
                    None => found.extend(table),
                }
            }
            _ if matches!(
                after,
                [Token::Word(b"as"), Token::Symbol(b"(") | Token::Word(b"materialized" | b"not"), ..]
            ) && !level.is_query =>
            {
                defined.extend(token.name())
            }
            _ if before == Some(Token::Symbol(b".")) => {}
            _ => expected = keyword(token, before, after, &tokens[0], &mut level),
        }
        if found.len() == MAX_TABLES {
            break;
        }
    }
    found.retain(|table| table.qualifier.is_some() || !defined.contains(&table.name));
    found
}

/// `None` for a function that returns rows.
fn table_at<'a>(
    token: Token<'a>,
    after: &[Token<'a>],
    is_written: bool,
    may_list_columns: bool,
) -> Option<TableUse<'a>> {
    let (qualifier, name, rest) = match after {
        [Token::Symbol(b"."), name, rest @ ..] => (token.name(), name.name()?, rest),
        _ => (None, token.name()?, after),
    };
    (may_list_columns || rest.first() != Some(&Token::Symbol(b"("))).then_some(TableUse { qualifier, name, is_written })
}

/// Whether a table follows this word, and if so whether it is written.
fn keyword(token: Token, before: Option<Token>, after: &[Token], first: &Token, level: &mut Level) -> Option<bool> {
    let Token::Word(word) = token else { return None };
    let opens_statement = matches!(before, None | Some(Token::Symbol(b";" | b"(" | b")") | Token::Word(b"explain")));
    let is_call = after.first() == Some(&Token::Symbol(b"("));
    level.is_query |= word == b"select" || (opens_statement && matches!(word, b"update" | b"delete" | b"merge"));
    let is_written = match word {
        b"from" if !level.is_query || before == Some(Token::Word(b"distinct")) => return None,
        b"from" => matches!(before, Some(Token::Word(b"delete" | b"quick" | b"ignore" | b"low_priority"))),
        b"join" => false,
        b"straight_join" if level.list.is_some() => false,
        b"using" if level.is_query && !is_call => false,
        b"update" | b"truncate" if opens_statement && !is_call => true,
        b"insert" | b"replace" | b"merge" if opens_statement && !is_call => return Some(true),
        b"copy" if before.is_none() && !is_call => return Some(after.contains(&Token::Word(b"from"))),
        b"table" if is_one_of(*first, &["create", "alter", "drop", "load"]) => return Some(true),
        b"on"
            if is_one_of(*first, &["create"])
                && !level.is_query
                && level.list.is_none()
                && !is_one_of(*after.first()?, &["commit", "update", "delete"]) =>
        {
            return Some(true);
        }
        _ => {
            level.list =
                level.list.filter(|_| !is_one_of(token, &CLAUSES) && !matches!(word, b"duplicate" | b"conflict"));
            return None;
        }
    };
    level.list = Some(is_written && word == b"truncate");
    Some(is_written)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A written table has a `!`.
    fn named(sql: &str) -> String {
        let text = |table: TableUse| {
            let parts: Vec<_> = table.qualifier.into_iter().chain([table.name]).map(String::from_utf8_lossy).collect();
            parts.join(".") + if table.is_written { "!" } else { "" }
        };
        tables(sql, Engine::Postgres).into_iter().map(text).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn finds_what_is_read_and_what_is_written() {
        for (sql, expected) in [
            (
                "select a, b from s.t x, u join v on v.k = u.k, w where c in (select d from t2) order by a, b for update",
                "s.t u v w t2",
            ),
            ("insert into t (a, b) select a, b from u on conflict (a) do update set a = ?, b = ?", "t! u"),
            ("insert into t values (...) on duplicate key update a = ?, b = ?", "t!"),
            ("update t set a = replace(a, ?, ?), b = (select max(b) from t) from u where t.k = u.k", "t! u"),
            ("delete from only t using u where a is distinct from b", "t! u"),
            ("with r as (select a from t), d as (delete from u returning a) select * from r, d", "t u!"),
            ("select extract(day from created), x.from from (select 1 from t) x, unnest(?) y", "t"),
            ("merge into t using u on t.k = u.k when matched then update set a = ?", "t! u"),
            ("create table if not exists t (a int, b int)", "t!"),
            ("create index i on t (a, b)", "t!"),
            ("truncate table t, u", "t! u!"),
            ("copy t (a) to stdout", "t"),
            ("fetch ? from c1", ""),
            ("select ? from dual", ""),
        ] {
            assert_eq!(named(sql), expected, "{sql}");
        }
    }
}
