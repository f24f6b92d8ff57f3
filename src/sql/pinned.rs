//! The columns that a statement fixes to given values in every row that it reads from a table. An index on them serves it.

use std::collections::BTreeSet;

use super::lexer::Token;
use crate::engine::Engine;

type Columns = BTreeSet<String>;

/// Each level of brackets is walked once more, so this keeps the work linear. Deeper conditions pin nothing.
const MAX_DEPTH: usize = 32;
const BETWEEN_QUERIES: [&str; 4] = ["union", "intersect", "except", ";"];
const AFTER_WHERE: [&str; 11] =
    ["group", "having", "window", "order", "limit", "offset", "fetch", "for", "lock", "returning", "on"];

/// A part of a statement at one level of brackets.
#[derive(Clone, Copy)]
enum Item<'a> {
    Token(Token<'a>),
    Brackets(&'a [Token<'a>]),
    /// A whole `CASE ... END`, whose `AND` and `OR` are not those of the condition around it.
    Case,
}

impl Item<'_> {
    fn is_one_of(&self, texts: &[&str]) -> bool {
        matches!(self, Self::Token(Token::Word(text) | Token::Symbol(text)) if texts.iter().any(|one| one.as_bytes() == *text))
    }
}

/// `tokens` are those of a normalised statement. The names are in lower case.
pub fn pinned_columns(tokens: &[Token], table: &str, engine: Engine) -> Columns {
    Search { table, engine }.in_statement(tokens, 0).unwrap_or_default()
}

struct Search<'a> {
    table: &'a str,
    engine: Engine,
}

impl Search<'_> {
    /// `None` if the statement does not read the table.
    fn in_statement(&self, tokens: &[Token], depth: usize) -> Option<Columns> {
        let items = items(tokens, depth);
        let queries = items.split(|item| item.is_one_of(&BETWEEN_QUERIES));
        queries.filter_map(|query| self.in_query(query, depth)).reduce(in_both)
    }

    fn in_query(&self, query: &[Item], depth: usize) -> Option<Columns> {
        let mut clauses = query.splitn(2, |item| item.is_one_of(&["where"]));
        let before_where = clauses.next()?;
        let condition = clauses.next().and_then(|rest| rest.split(|item| item.is_one_of(&AFTER_WHERE)).next());
        let pinned = self.in_condition(condition.unwrap_or_default(), depth);
        if before_where.iter().any(|item| matches!(item, Item::Token(token) if token.is_named(self.table))) {
            return Some(pinned);
        }
        let in_subquery = |(index, item): (usize, &Item)| {
            let Item::Brackets(tokens) = item else { return None };
            let columns = self.in_statement(tokens, depth + 1)?;
            // The server moves a query's condition into a derived table.
            let is_derived = query[..index].last().is_some_and(|before| before.is_one_of(&["from", "join"]));
            Some(if is_derived { &columns | &pinned } else { columns })
        };
        query.iter().enumerate().filter_map(in_subquery).reduce(in_both)
    }

    fn in_condition(&self, condition: &[Item], depth: usize) -> Columns {
        if condition.iter().any(|item| item.is_one_of(&["xor", "select"])) {
            return Columns::new();
        }
        let (or, and): (&[&str], &[&str]) = match self.engine {
            Engine::MySql => (&["or", "||"], &["and", "&&"]),
            Engine::Postgres => (&["or"], &["and"]),
        };
        let in_test = |test: &[Item]| match test {
            [Item::Brackets(tokens)] => self.in_condition(&items(tokens, depth + 1), depth + 1),
            _ => Columns::from_iter(compared_with_value(test)),
        };
        let in_alternative = |tests: &[Item]| tests.split(|item| item.is_one_of(and)).flat_map(in_test).collect();
        condition.split(|item| item.is_one_of(or)).map(in_alternative).reduce(in_both).unwrap_or_default()
    }
}

fn in_both(one: Columns, other: Columns) -> Columns {
    &one & &other
}

/// Brackets that a cut statement leaves open end with it.
fn items<'a>(tokens: &'a [Token<'a>], depth: usize) -> Vec<Item<'a>> {
    let mut items = Vec::new();
    let mut rest = if depth < MAX_DEPTH { tokens } else { &[] };
    while let [first, after @ ..] = rest {
        let closer = match first {
            Token::Symbol(b"(") => Token::Symbol(b")"),
            Token::Word(b"case") => Token::Word(b"end"),
            _ => {
                items.push(Item::Token(*first));
                rest = after;
                continue;
            }
        };
        let mut open = 1_usize;
        let closes = |token: &Token| {
            open = open + usize::from(token == first) - usize::from(*token == closer);
            open == 0
        };
        let length = after.iter().position(closes).unwrap_or(after.len());
        items.push(if *first == Token::Symbol(b"(") { Item::Brackets(&after[..length]) } else { Item::Case });
        rest = after.get(length + 1..).unwrap_or_default();
    }
    items
}

/// The column of a test that is no more than `column = value`, `value = column` or `column IN (values)`.
fn compared_with_value(test: &[Item]) -> Option<String> {
    let operator = test.iter().position(|item| item.is_one_of(&["=", "<=>", "in"]))?;
    let left = &test[..operator];
    let right = &test[operator + 1..];
    match (column(left), column(right)) {
        (Some(name), _) if is_value(right) => Some(name),
        (_, Some(name)) if is_value(left) && !test[operator].is_one_of(&["in"]) => Some(name),
        _ => None,
    }
}

fn column(items: &[Item]) -> Option<String> {
    let [qualifiers @ .., Item::Token(last)] = items else { return None };
    let is_qualified = qualifiers.chunks(2).all(|pair| matches!(pair, [_, dot] if dot.is_one_of(&["."])));
    let name = last.name().filter(|name| is_qualified && !name.starts_with(b"@"))?;
    Some(String::from_utf8_lossy(name).to_ascii_lowercase())
}

fn is_value(items: &[Item]) -> bool {
    let starts_as_value = match items {
        [] | [Item::Case, ..] => false,
        // This is a function, or a string's character set.
        [Item::Token(Token::Word(_)), Item::Brackets(_) | Item::Token(Token::Parameter(_)), ..] => true,
        [Item::Token(first), ..] => first.name().is_none_or(|name| name.starts_with(b"@")),
        [Item::Brackets(_), ..] => true,
    };
    starts_as_value && !items.iter().any(|item| item.is_one_of(&["not", "!", "is", "=", "<>", "!=", "all"]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::{Lexer, normalise};

    fn pinned(sql: &str, engine: Engine) -> String {
        let text = normalise(sql.as_bytes(), engine);
        let tokens: Vec<Token> = Lexer::new(text.as_bytes(), engine).collect();
        Vec::from_iter(pinned_columns(&tokens, "t", engine)).join(" ")
    }

    #[test]
    fn a_column_is_pinned_only_if_every_matching_row_has_a_given_value() {
        for (condition, expected) in [
            ("a = 1 AND x.b IN (1, 2) AND 3 = c AND d > 4 ORDER BY e = 5", "a b c"),
            ("((a = 1) AND (b = lower('X') OR b = 'y')) AND (c = 1 OR d = 2)", "a b"),
            ("a = 1 AND b = 2 OR a = 3 AND c = 4", "a"),
            ("a = 1 AND b BETWEEN 1 AND 2 AND NOT c = 3", "a"),
            ("a = 1 OR b LIKE '%x%'", ""),
            ("b LIKE '%x%' OR c = 2 AND a = 1", ""),
            ("a = 1 XOR a = 2", ""),
            ("NOT (a = 1 AND b = 2)", ""),
            ("a NOT IN (1, 2) AND NOT b IN (1) AND c <> 1 AND NOT 1 = d", ""),
            ("(a = 1) IS NOT TRUE AND b = 1 IS FALSE AND (c = 1) = false", ""),
            ("CASE WHEN x AND a = 1 AND y THEN 1 END = 1 AND coalesce(b = 1, true) AND c = 1", "c"),
            ("a = b AND c + d = 1 AND lower(e) = 'x' AND f = u.f", ""),
            ("a IN (SELECT k FROM u WHERE b = 1) AND NOT EXISTS (SELECT 1 FROM u WHERE c = 1)", "a"),
            ("a > 1 GROUP BY b HAVING b = 1", ""),
            ("a = 1 AND (b = 2 AND (c =", "a b"),
        ] {
            for engine in [Engine::MySql, Engine::Postgres] {
                assert_eq!(pinned(&format!("SELECT * FROM t x WHERE {condition}"), engine), expected, "{condition}");
            }
        }
    }

    #[test]
    fn two_bars_are_an_or_only_on_mysql() {
        assert_eq!(pinned("SELECT * FROM t WHERE a = 'x' || b", Engine::MySql), "");
        assert_eq!(pinned("SELECT * FROM t WHERE a = 'x' || 'y' AND b = $1::text", Engine::Postgres), "a b");
    }

    #[test]
    fn only_the_conditions_of_the_queries_that_read_the_table_count() {
        for (sql, expected) in [
            ("SELECT * FROM u WHERE b = 1 OR k IN (SELECT k FROM t WHERE a = 1)", "a"),
            ("SELECT count(*) FROM (SELECT * FROM t WHERE a = 1) d WHERE b = 2", "a b"),
            ("SELECT count(*) FILTER (WHERE a = 1) FROM t", ""),
            ("SELECT k FROM t WHERE a = 1 AND b = 1 UNION SELECT k FROM t WHERE b = 2", "b"),
            ("UPDATE t SET a = 1 WHERE b = 2", "b"),
        ] {
            assert_eq!(pinned(sql, Engine::Postgres), expected, "{sql}");
        }
        assert_eq!(pinned(&format!("SELECT * FROM t WHERE {}a = 1", "(".repeat(100_000)), Engine::MySql), "");
    }
}
