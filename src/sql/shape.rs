//! What a statement does, read from its normalised text: the verb, the tables, and the columns it tests and sets.

use std::collections::BTreeSet;

use super::lexer::{Lexer, Token};
use super::pinned::pinned_columns;
use crate::engine::Engine;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Verb {
    Select,
    Insert,
    Update,
    Delete,
    #[default]
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TableName {
    pub schema: Option<String>,
    pub name: String,
}

impl TableName {
    /// The same token in lower case and without quotes.
    pub fn folded(&self) -> Self {
        let fold = |name: &str| name.trim_matches('"').to_ascii_lowercase();
        Self { schema: self.schema.as_deref().map(fold), name: fold(&self.name) }
    }
}

impl std::fmt::Display for TableName {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.schema {
            Some(schema) => write!(out, "{schema}.{}", self.name),
            None => out.write_str(&self.name),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    /// `=` or `IN`.
    Equal,
    Below,
    /// Any test with a lower bound, `BETWEEN` included.
    Above,
    /// Equal to another column.
    Join,
    /// `LIKE`, `<>`, or the column inside an expression.
    Other,
}

#[derive(Debug, PartialEq)]
pub struct Predicate {
    pub column: String,
    pub comparison: Comparison,
    pub in_subquery: bool,
}

const ADMINISTRATION: [&str; 18] = [
    "alter", "analyze", "check", "checksum", "cluster", "comment", "create", "drop", "flush", "grant", "lock",
    "optimize", "reindex", "rename", "repair", "show", "truncate", "vacuum",
];

/// Names are in lower case.
#[derive(Debug)]
pub struct Shape<'a> {
    pub verb: Verb,
    /// It defines, maintains, locks or describes a table, as a DBA or a backup does.
    pub is_administration: bool,
    /// The outer statement's first table, if it reads from a table and not from a subquery.
    pub target: Option<TableName>,
    /// Every table, in order of appearance.
    pub tables: Vec<TableName>,
    /// Every name in a `WHERE` clause that is not a function or a qualifier.
    pub predicates: Vec<Predicate>,
    pub assigned: Vec<String>,
    /// Every word of the statement.
    pub words: Vec<String>,
    pub has_where: bool,
    /// The outer statement selects a `COUNT`.
    pub counts: bool,
    pub limits: bool,
    /// It has an `OFFSET`, as a page of a list does.
    pub offsets: bool,
    pub locks_rows: bool,
    tokens: Vec<Token<'a>>,
    engine: Engine,
}

#[derive(Clone, Copy, PartialEq)]
enum Clause {
    Tables,
    Set,
    Where,
    Other,
}

/// A level of brackets.
#[derive(Clone, Copy)]
struct Level {
    clause: Clause,
    in_subquery: bool,
    /// Outside a query, `from` belongs to a function such as `extract(day from created)`.
    is_query: bool,
}

impl<'a> Shape<'a> {
    pub fn of(normalised: &'a str, engine: Engine) -> Self {
        let all: Vec<Token> = Lexer::new(normalised.as_bytes(), engine).collect();
        let tokens = without_set_statement(&all);
        let is_administration =
            tokens.first().is_some_and(|first| ADMINISTRATION.iter().any(|verb| first.is_named(verb)));
        let mut shape = Self { is_administration, ..Self::empty(engine) };
        let mut level = Level { clause: Clause::Other, in_subquery: false, is_query: true };
        let mut outer = Vec::new();
        for (index, &token) in tokens.iter().enumerate() {
            let before = index.checked_sub(1).map(|previous| tokens[previous]);
            let after = &tokens[index + 1..];
            match token {
                Token::Symbol(b"(") => {
                    outer.push(level);
                    level.is_query = matches!(after.first(), Some(Token::Word(b"delete" | b"update")));
                }
                Token::Word(b"from") if !level.is_query || before == Some(Token::Word(b"distinct")) => {}
                Token::Symbol(b")") => level = outer.pop().unwrap_or(level),
                Token::Word(b"select") if !outer.is_empty() => {
                    level = Level { clause: Clause::Other, in_subquery: true, is_query: true }
                }
                _ => match shape.keyword(token, before, index == 0, level.in_subquery) {
                    Some(clause) => level.clause = clause,
                    None => shape.name(token, before, after, level),
                },
            }
        }
        Self { tokens: all, ..shape }
    }

    fn empty(engine: Engine) -> Self {
        Self {
            verb: Verb::Other,
            is_administration: false,
            target: None,
            tables: Vec::new(),
            predicates: Vec::new(),
            assigned: Vec::new(),
            words: Vec::new(),
            has_where: false,
            counts: false,
            limits: false,
            offsets: false,
            locks_rows: false,
            tokens: Vec::new(),
            engine,
        }
    }

    /// The columns that have given values in every row that the statement reads from `table`.
    pub fn pinned_columns(&self, table: &TableName) -> BTreeSet<String> {
        pinned_columns(without_set_statement(&self.tokens), &table.name, self.engine)
    }

    /// Notes a keyword, and returns the clause that it opens.
    fn keyword(&mut self, token: Token, before: Option<Token>, is_first: bool, in_subquery: bool) -> Option<Clause> {
        let Token::Word(word) = token else { return None };
        let opens_statement = is_first || (self.verb == Verb::Other && before == Some(Token::Symbol(b")")));
        if opens_statement {
            self.verb = match word {
                b"select" => Verb::Select,
                b"insert" | b"replace" => Verb::Insert,
                b"update" => Verb::Update,
                b"delete" => Verb::Delete,
                _ => Verb::Other,
            };
        }
        match word {
            b"update" if before == Some(Token::Word(b"for")) => self.locks_rows = true,
            b"update" | b"insert" | b"replace" | b"truncate" if opens_statement => return Some(Clause::Tables),
            b"from" | b"join" | b"straight_join" | b"table" => return Some(Clause::Tables),
            b"set" => return Some(Clause::Set),
            b"where" | b"having" => {
                self.has_where = true;
                return Some(Clause::Where);
            }
            b"limit" | b"fetch" => self.limits |= !in_subquery,
            b"offset" => self.offsets |= !in_subquery,
            b"count" if matches!(before, Some(Token::Word(b"select") | Token::Symbol(b","))) => {
                self.counts |= !in_subquery
            }
            b"select" | b"on" | b"using" | b"group" | b"order" | b"values" | b"returning" | b"for" | b"index" => {}
            _ => return None,
        }
        Some(Clause::Other)
    }

    fn name(&mut self, token: Token, before: Option<Token>, after: &[Token], level: Level) {
        let Some(name) = lower_name(token) else { return };
        match (level.clause, after) {
            (Clause::Tables, _) if introduces_table(before) && !is_table_modifier(token) => {
                let table = match (after.first(), after.get(1).and_then(|&part| lower_name(part))) {
                    (Some(Token::Symbol(b".")), Some(part)) => TableName { schema: Some(name.clone()), name: part },
                    _ => TableName { schema: None, name: name.clone() },
                };
                if !level.in_subquery && self.target.is_none() {
                    self.target = Some(table.clone());
                }
                self.tables.push(table);
            }
            (Clause::Set, [Token::Symbol(b"="), ..]) => self.assigned.push(name.clone()),
            (Clause::Where, _) if matches!(token, Token::Word(b"and" | b"or" | b"not")) => {}
            (Clause::Where, [Token::Symbol(b"." | b"("), ..]) => {}
            (Clause::Where, _) => {
                let comparison = comparison(before, after);
                self.predicates.push(Predicate { column: name.clone(), comparison, in_subquery: level.in_subquery });
            }
            _ => {}
        }
        self.words.push(name);
    }
}

/// MariaDB's driver wraps a query in `SET STATEMENT SQL_SELECT_LIMIT=1 FOR`.
fn without_set_statement<'t, 'a>(tokens: &'t [Token<'a>]) -> &'t [Token<'a>] {
    match (tokens, tokens.iter().position(|token| *token == Token::Word(b"for"))) {
        ([Token::Word(b"set"), Token::Word(b"statement"), ..], Some(end)) => &tokens[end + 1..],
        _ => tokens,
    }
}

fn lower_name(token: Token) -> Option<String> {
    token.name().map(|name| String::from_utf8_lossy(name).to_ascii_lowercase())
}

fn is_table_modifier(token: Token) -> bool {
    matches!(token, Token::Word(b"into" | b"ignore" | b"only" | b"low_priority"))
}

fn introduces_table(before: Option<Token>) -> bool {
    before.is_some_and(|before| {
        is_table_modifier(before)
            || before == Token::Symbol(b",")
            || matches!(
                before,
                Token::Word(
                    b"from" | b"join" | b"straight_join" | b"table" | b"update" | b"insert" | b"replace" | b"truncate"
                )
            )
    })
}

fn comparison(before: Option<Token>, after: &[Token]) -> Comparison {
    match after {
        [Token::Symbol(b"="), Token::Word(_) | Token::Quoted(_), Token::Symbol(b"."), ..] => Comparison::Join,
        [Token::Symbol(b"=") | Token::Word(b"in"), ..] => Comparison::Equal,
        [Token::Symbol(b"<" | b"<="), ..] => Comparison::Below,
        [Token::Symbol(b">" | b">=") | Token::Word(b"between"), ..] => Comparison::Above,
        [] | [Token::Word(b"and" | b"or" | b"order" | b"group" | b"limit"), ..]
            if before == Some(Token::Symbol(b".")) =>
        {
            Comparison::Join
        }
        _ => Comparison::Other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::normalise;

    #[test]
    fn tells_the_outer_statement_from_its_subqueries() {
        let sql = "SELECT (SELECT 1 FROM inner1), COUNT(*) FROM Jobs.Outer1 o FORCE INDEX (i, j) JOIN two t ON t.k = o.k \
                   WHERE o.a = 1 AND lower(b) LIKE 'x' AND c IN (SELECT d FROM inner2 WHERE e >= 2 LIMIT 1) FOR UPDATE";
        let text = normalise(sql.as_bytes(), Engine::MySql);
        let shape = Shape::of(&text, Engine::MySql);
        let tables: Vec<String> = shape.tables.iter().map(TableName::to_string).collect();
        assert_eq!(tables, ["inner1", "jobs.outer1", "two", "inner2"]);
        assert_eq!(shape.target.unwrap().name, "outer1");
        let tested = |column: &str| {
            shape.predicates.iter().find(|test| test.column == column).map(|test| (test.comparison, test.in_subquery))
        };
        assert_eq!(tested("a"), Some((Comparison::Equal, false)));
        assert_eq!(tested("b"), Some((Comparison::Other, false)));
        assert_eq!(tested("e"), Some((Comparison::Above, true)));
        assert_eq!(tested("k"), None);
        assert_eq!((shape.verb, shape.limits, shape.locks_rows), (Verb::Select, false, true));
    }

    #[test]
    fn the_from_of_a_function_or_a_comparison_brings_no_table() {
        let text =
            "select extract(epoch from created), trim(both ? from a) from t where b is distinct from c and d = ?";
        let shape = Shape::of(text, Engine::Postgres);
        assert_eq!(Vec::from_iter(shape.tables.iter().map(TableName::to_string)), ["t"]);
        assert!(shape.predicates.iter().any(|test| test.column == "d" && test.comparison == Comparison::Equal));
    }
}
