//! The normalised text of a statement: lower case, evenly spaced, with no comment and no literal.
//!
//! `query_id` hashes this text and must hold across releases, so what this file prints is a stored format.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use super::lexer::{Lexer, Token};
use super::literal::is_word_byte;
use super::quoting::trusted_part;
use super::unquoted::Values;
use crate::engine::Engine;
use crate::spaces::with_plain_spaces;

/// Statements whose normalised texts agree this far are one class. It bounds the memory that a huge one takes.
const MAX_NORMALISED_BYTES: usize = 1 << 20;

/// Words after which a sign belongs to the number, and a bracket is not a call.
const KEYWORDS: &[&[u8]] = &[
    b"all",
    b"and",
    b"any",
    b"as",
    b"between",
    b"by",
    b"case",
    b"default",
    b"distinct",
    b"else",
    b"exists",
    b"from",
    b"having",
    b"in",
    b"interval",
    b"join",
    b"like",
    b"limit",
    b"not",
    b"offset",
    b"on",
    b"or",
    b"return",
    b"select",
    b"set",
    b"then",
    b"union",
    b"using",
    b"value",
    b"values",
    b"when",
    b"where",
];

pub fn query_id(normalised: &str) -> u64 {
    xxh3_64(normalised.as_bytes())
}

pub fn normalise(sql: &[u8], engine: Engine) -> String {
    let sql = &*with_plain_spaces(sql);
    let (mut text, doubts_quotes) = print(Lexer::new(sql, engine), engine);
    if doubts_quotes {
        text = print(trusted_part(sql, engine), engine).0;
    }
    String::from_utf8(text).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

/// The text, and whether the lexer doubts how it paired the quotes.
fn print(lexer: Lexer, engine: Engine) -> (Vec<u8>, bool) {
    let mut tokens = Values::new(lexer, engine);
    let mut printer =
        Printer { engine, text: Vec::with_capacity(256), last: 0, group: Group::default(), outer: Vec::new() };
    while printer.text.len() < MAX_NORMALISED_BYTES
        && let Some(token) = tokens.next()
    {
        printer.token(token);
    }
    while printer.text.last() == Some(&b';') {
        printer.text.pop();
    }
    (printer.text, tokens.lexer.doubts_quotes())
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Brackets {
    #[default]
    Plain,
    /// `IN (...)` or `ARRAY[...]`: equal neighbours are printed once.
    List,
    /// One row of `VALUES`: equal rows are printed once.
    Row,
}

/// An open bracket. All positions are in the printed text.
#[derive(Default)]
struct Group {
    brackets: Brackets,
    open: usize,
    item_start: usize,
    previous_item: Option<Range<usize>>,
    previous_row: Option<Range<usize>>,
}

struct Printer {
    engine: Engine,
    text: Vec<u8>,
    /// Where the last token starts.
    last: usize,
    group: Group,
    outer: Vec<Group>,
}

impl Printer {
    fn token(&mut self, token: Token) {
        match token {
            Token::Literal(_) | Token::Parameter(_) => self.value(),
            Token::Word(_) if self.is_constant(token) => self.value(),
            Token::Word(word) => self.word(word),
            Token::Quoted([_, name @ .., _]) if self.needs_no_quotes(name) => self.word(name),
            Token::Symbol(bracket @ (b"(" | b"[")) => self.open(bracket),
            Token::Symbol(bracket @ (b")" | b"]")) => self.close(bracket),
            Token::Symbol(b",") => {
                self.end_item();
                self.push(b",");
                self.group.item_start = self.text.len() + 1;
            }
            Token::Symbol(text) | Token::Quoted(text) => self.push(text),
        }
    }

    fn last_token(&self) -> &[u8] {
        &self.text[self.last..]
    }

    fn is_constant(&self, word: Token) -> bool {
        ["null", "true", "false"].iter().any(|name| word.is_named(name)) && !matches!(self.last_token(), b"is" | b"not")
    }

    fn needs_no_quotes(&self, name: &[u8]) -> bool {
        let keeps_meaning = |byte: u8| self.engine == Engine::MySql || !byte.is_ascii_uppercase();
        name.first().is_some_and(|first| !first.is_ascii_digit())
            && name.iter().all(|&byte| is_word_byte(byte, Engine::Postgres) && keeps_meaning(byte))
    }

    fn push(&mut self, token: &[u8]) {
        let joins = match (self.last_token(), token) {
            (b"" | b"(" | b"[" | b"." | b"::", _) | (_, b")" | b"]" | b"[" | b"," | b"." | b"::" | b":" | b";") => true,
            (last, b"(") => is_word_byte(last[0], self.engine) && !KEYWORDS.contains(&last),
            _ => false,
        };
        if !joins {
            self.text.push(b' ');
        }
        self.last = self.text.len();
        self.text.extend_from_slice(&token[..token.len().min(MAX_NORMALISED_BYTES)]);
    }

    fn word(&mut self, word: &[u8]) {
        self.push(word);
        self.text[self.last..].make_ascii_lowercase();
    }

    /// Prints `?`, in place of the sign or the `_charset` before it too.
    fn value(&mut self) {
        let is_prefix = match self.last_token() {
            b"-" | b"+" => !ends_with_operand(self.text[..self.last].trim_ascii_end(), self.engine),
            [b'_', _, ..] => self.engine == Engine::MySql,
            _ => false,
        };
        if is_prefix {
            self.text.truncate(self.last);
            self.text.push(b'?');
        } else {
            self.push(b"?");
        }
    }

    fn open(&mut self, bracket: &[u8]) {
        let follows_row = self.group.previous_row.as_ref().is_some_and(|row| row.end == self.last);
        let brackets = match self.last_token() {
            b"in" | b"array" => Brackets::List,
            b"values" | b"value" => Brackets::Row,
            b"," if follows_row => Brackets::Row,
            _ => Brackets::Plain,
        };
        self.push(bracket);
        let group = Group { brackets, open: self.last, item_start: self.text.len(), ..Group::default() };
        self.outer.push(std::mem::replace(&mut self.group, group));
    }

    fn end_item(&mut self) {
        let item = self.group.item_start..self.text.len();
        if self.group.brackets == Brackets::List && !item.is_empty() {
            let previous = self.group.previous_item.take();
            self.group.previous_item = Some(self.drop_if_repeated(previous, item));
        }
    }

    fn close(&mut self, bracket: &[u8]) {
        self.end_item();
        let Some(parent) = self.outer.pop() else { return self.push(bracket) };
        let Group { brackets, open, .. } = std::mem::replace(&mut self.group, parent);
        if brackets != Brackets::Plain && self.text[open + 1..].iter().all(|byte| b"?, ".contains(byte)) {
            self.text.truncate(open + 1);
            self.last = self.text.len();
            self.text.extend_from_slice(b"...");
        }
        self.push(bracket);
        if brackets == Brackets::Row {
            let previous = self.group.previous_row.take();
            self.group.previous_row = Some(self.drop_if_repeated(previous, open..self.text.len()));
        }
    }

    /// Takes back `item`, the end of the text, if it repeats the one just before it. Returns the one that is last now.
    fn drop_if_repeated(&mut self, previous: Option<Range<usize>>, item: Range<usize>) -> Range<usize> {
        match previous {
            Some(kept) if kept.end + ", ".len() == item.start && self.text[kept.clone()] == self.text[item.clone()] => {
                self.text.truncate(kept.end);
                self.last = kept.end - 1;
                kept
            }
            _ => item,
        }
    }
}

fn ends_with_operand(text: &[u8], engine: Engine) -> bool {
    let word_bytes = text.iter().rev().take_while(|&&byte| is_word_byte(byte, engine)).count();
    match word_bytes {
        0 => text.last().is_some_and(|last| b"?)]`\"".contains(last)),
        _ => !KEYWORDS.contains(&&text[text.len() - word_bytes..]),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::engine::Engine::{MySql, Postgres};
    use crate::testing::seeded;

    #[test]
    fn prints_no_literal_and_no_comment() {
        for (engine, sql, expected) in [
            (
                MySql,
                "SELECT  `A`.b FROM T1\r\nWHERE x=-1.5e3 AND y = \"it\\\"s\" # why;",
                "select a.b from t1 where x = ? and y = ?",
            ),
            (
                MySql,
                "UPDATE t SET d = _binary 'a\\\\', e = x'0aFF', f = NULL WHERE g IS NOT NULL;",
                "update t set d = ?, e = ?, f = ? where g is not null",
            ),
            (MySql, "insert into t values(1,'a'),(2,'b')", "insert into t values (...)"),
            (MySql, "insert into t values (1,now()), (2,now())", "insert into t values (?, now())"),
            (
                MySql,
                "select a-1, count(*) from 2024_t where (a,b) in((1,2),(3,4))",
                "select a - ?, count(*) from 2024_t where (a, b) in ((?, ?))",
            ),
            (MySql, "SHOW /*!50002 GLOBAL */ STATUS /* id=7 */", "show global status"),
            (MySql, "select load('D:\\in\\', 'secret')", "select load(?, ?)"),
            (MySql, "select 'cut sho", "select ?"),
            (MySql, "select\u{a0}a =\u{a0}7", "select a = ?"),
            (MySql, "create function f() as $js$ return `a` $js$", "create function f() as ?"),
            (MySql, "select a$$, $b where c = ? [arguments: (d, 1)](len:5000)", "select a$$, $b where c = ?"),
            (MySql, "select /*!999999 never run */ 12e", "select ?"),
            (Postgres, "select 0o777, 0x_FF, 0b1_0", "select ?, ?, ?"),
            (
                Postgres,
                "SELECT \"Id\", $a$ it's $a$, E'\\'x', $12::int /* a /* b */ c */",
                "select \"Id\", ?, ?, ?::int",
            ),
            (Postgres, "select f('D:\\in\\', 'secret') -- 'x", "select f(?, ?)"),
            (
                Postgres,
                "select 1_000 where a = any(array[1, 2]) and b in ('x'::text, 'y'::text)",
                "select ? where a = any (array[...]) and b in (?::text)",
            ),
        ] {
            assert_eq!(normalise(sql.as_bytes(), engine), expected);
            assert_eq!(normalise(expected.as_bytes(), engine), expected, "normalising twice changes nothing");
        }
    }

    fn literal(engine: Engine) -> impl Strategy<Value = Vec<u8>> {
        let string = any::<Vec<u8>>().prop_map(move |bytes| {
            let escaped = bytes.into_iter().flat_map(|byte| match (byte, engine) {
                (b'\'' | b'\\', MySql) => vec![b'\\', byte],
                (b'\'', Postgres) => vec![byte, byte],
                _ => vec![byte],
            });
            [b'\''].into_iter().chain(escaped).chain([b'\'']).collect()
        });
        let other = "[-+]?[0-9]{1,19}(\\.[0-9]{1,6})?(e-?[0-9])?|0x[0-9a-f]{2,12}|x'[0-9a-f]{0,12}'|NULL|true|'[-#/*$\"`; ]{0,6}'";
        prop_oneof![string, other.prop_map(String::into_bytes)]
    }

    proptest! {
        #![proptest_config(seeded(2000))]

        #[test]
        fn changing_literals_never_changes_a_fingerprint(
            (engine, values) in prop_oneof![Just(MySql), Just(Postgres)]
                .prop_flat_map(|engine| (Just(engine), prop::collection::vec(literal(engine), 4..12)))
        ) {
            let sql = [
                b"UPDATE t2 SET a=", &values[0][..], b", b = b + ", &values[1], b" WHERE c LIKE ", &values[2],
                b" AND d IN (", &values[3..].join(&b","[..]), b")",
            ].concat();
            prop_assert_eq!(normalise(&sql, engine), "update t2 set a = ?, b = b + ? where c like ? and d in (...)");
        }
    }
}
