//! A tolerant lexer over bytes: logged statements hold binary data and are often cut short.

use super::literal::{comment_end, dollar_quoted_end, is_word_byte, number_end, quoted, run_end, word_end};
use crate::engine::Engine;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    Word(&'a [u8]),
    /// A quoted identifier, with its quotes.
    Quoted(&'a [u8]),
    /// A string or number as written.
    Literal(&'a [u8]),
    /// `?` or `$1`.
    Parameter(&'a [u8]),
    Symbol(&'a [u8]),
}

impl<'a> Token<'a> {
    /// The identifier or keyword, without quotes.
    pub fn name(self) -> Option<&'a [u8]> {
        match self {
            Self::Word(word) | Self::Quoted([_, word @ .., _]) => Some(word),
            _ => None,
        }
    }

    pub fn text(self) -> &'a [u8] {
        match self {
            Self::Word(text)
            | Self::Quoted(text)
            | Self::Literal(text)
            | Self::Parameter(text)
            | Self::Symbol(text) => text,
        }
    }

    pub fn is_named(self, name: &str) -> bool {
        self.name().is_some_and(|written| written.eq_ignore_ascii_case(name.as_bytes()))
    }
}

#[derive(Clone)]
pub struct Lexer<'a> {
    sql: &'a [u8],
    at: usize,
    engine: Engine,
    backslash_escapes: bool,
    in_versioned_comment: bool,
    /// A word touched the end of a string, or a backslash stood outside one.
    is_misquoted: bool,
    /// The last quote never closed.
    pub ends_in_string: bool,
    /// Some string could as well end elsewhere, with the other meaning of a backslash.
    pub is_disputed: bool,
}

impl<'a> Lexer<'a> {
    pub fn new(sql: &'a [u8], engine: Engine) -> Self {
        let backslash_escapes = engine == Engine::MySql;
        Self {
            sql,
            at: 0,
            engine,
            backslash_escapes,
            in_versioned_comment: false,
            is_misquoted: false,
            ends_in_string: false,
            is_disputed: false,
        }
    }

    /// Whether the quotes so far may have been paired wrongly, so that the inside of a string was read as code.
    pub fn doubts_quotes(&self) -> bool {
        self.is_misquoted || self.ends_in_string || self.is_disputed
    }

    /// For `NO_BACKSLASH_ESCAPES`, GBK bytes that equal a backslash, and `standard_conforming_strings = off`.
    pub fn with_other_escaping(self) -> Self {
        Self { backslash_escapes: !self.backslash_escapes, ..self }
    }

    pub fn offset(&self) -> usize {
        self.at
    }

    #[inline(always)]
    fn take(&mut self, end: usize) -> &'a [u8] {
        &self.sql[std::mem::replace(&mut self.at, end)..end]
    }

    #[inline(always)]
    fn word_end(&self, from: usize) -> usize {
        word_end(self.sql, from, self.engine)
    }

    fn string(&mut self, open: usize, backslash_escapes: bool) -> Token<'a> {
        let Some(string) = quoted(self.sql, open, backslash_escapes) else {
            self.ends_in_string = true;
            return Token::Literal(self.take(self.sql.len()));
        };
        self.is_disputed |= string.is_disputed;
        self.is_misquoted |= self.sql.get(string.end).is_some_and(|&next| is_word_byte(next, Engine::Postgres));
        Token::Literal(self.take(string.end))
    }

    fn word(&mut self) -> Token<'a> {
        let end = self.word_end(self.at);
        match (&self.sql[self.at..end], self.sql.get(end)) {
            (b"e" | b"E", Some(b'\'')) if self.engine == Engine::Postgres => self.string(end, true),
            (b"x" | b"X" | b"b" | b"B" | b"n" | b"N", Some(b'\'')) => self.string(end, self.backslash_escapes),
            _ => Token::Word(self.take(end)),
        }
    }

    fn number(&mut self) -> Token<'a> {
        let end = number_end(self.sql, self.at);
        // MySQL lets a name start with digits, as in `2024_orders`. PostgreSQL lets `_` group digits.
        let starts_name = self.engine == Engine::MySql && self.sql[self.at..end].iter().all(u8::is_ascii_digit);
        match self.word_end(end) {
            // A statement can be cut inside an exponent.
            word_end if matches!(self.sql[end..word_end], [b'e' | b'E']) && word_end + 2 >= self.sql.len() => {
                Token::Literal(self.take(word_end))
            }
            word_end if word_end > end && starts_name => Token::Word(self.take(word_end)),
            word_end if self.sql.get(end) == Some(&b'_') => Token::Literal(self.take(word_end)),
            _ => Token::Literal(self.take(end)),
        }
    }

    fn symbol(&mut self) -> Token<'a> {
        let postgres = self.engine == Engine::Postgres;
        let in_operator = |byte| b"<>=!~&|^".contains(&byte) || (postgres && matches!(byte, b'@' | b'#'));
        let end = match self.sql[self.at..] {
            [b'-', b'>', ..] => run_end(self.sql, self.at + 1, in_operator),
            [b':', b':' | b'=', ..] => self.at + 2,
            [first, ..] if in_operator(first) => run_end(self.sql, self.at, in_operator),
            _ => self.at + 1,
        };
        self.is_misquoted |= self.sql[self.at] == b'\\';
        Token::Symbol(self.take(end))
    }

    fn skip_blanks_and_comments(&mut self) {
        loop {
            self.at = run_end(self.sql, self.at, |byte| byte <= b' ');
            if !matches!(self.sql.get(self.at), Some(b'/' | b'*' | b'-' | b'#')) {
                return;
            }
            match (&self.sql[self.at..], comment_end(self.sql, self.at, self.engine)) {
                (_, Some(end)) => self.at = end,
                ([b'/', b'*', b'!', ..], _) => {
                    self.in_versioned_comment = true;
                    self.at = run_end(self.sql, self.at + 3, |byte| byte.is_ascii_digit());
                }
                ([b'*', b'/', ..], _) if self.in_versioned_comment => {
                    self.in_versioned_comment = false;
                    self.at += 2;
                }
                _ => return,
            }
        }
    }

    #[inline(never)]
    fn any_token(&mut self) -> Option<Token<'a>> {
        self.skip_blanks_and_comments();
        let sql = self.sql;
        let at = self.at;
        let engine = self.engine;
        let after_name = || at > 0 && (is_word_byte(sql[at - 1], engine) || matches!(sql[at - 1], b'`' | b'"'));
        Some(match (&sql[at..], engine) {
            ([], _) => return None,
            ([b'\'', ..], _) | ([b'"', ..], Engine::MySql) => self.string(at, self.backslash_escapes),
            ([b'`', ..], Engine::MySql) | ([b'"', ..], Engine::Postgres) => match quoted(sql, at, false) {
                Some(name) => Token::Quoted(self.take(name.end)),
                None => self.string(at, false),
            },
            ([b'0'..=b'9', ..], _) => self.number(),
            ([b'.', b'0'..=b'9', ..], _) if !after_name() => self.number(),
            ([b'?', ..], _) => Token::Parameter(self.take(at + 1)),
            ([b'$', b'0'..=b'9', ..], Engine::Postgres) => Token::Parameter(self.take(self.word_end(at))),
            ([b'$', ..], _) => match dollar_quoted_end(sql, at) {
                Some(end) => Token::Literal(self.take(end)),
                None => self.word(),
            },
            // TiDB appends a prepared statement's values, unquoted.
            (rest @ [b'[', ..], Engine::MySql) if rest.starts_with(b"[arguments:") => {
                self.at = sql.len();
                return None;
            }
            ([first, ..], _) if is_word_byte(*first, engine) => self.word(),
            _ => self.symbol(),
        })
    }
}

impl<'a> Iterator for Lexer<'a> {
    type Item = Token<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Token<'a>> {
        // Most tokens are a word or a mark after at most one space, and need none of the other tests.
        self.at += usize::from(self.sql.get(self.at) == Some(&b' '));
        match self.sql[self.at..] {
            [b',' | b'(' | b')', ..] => Some(Token::Symbol(self.take(self.at + 1))),
            [first, second, ..] if first.is_ascii_alphabetic() && second != b'\'' => {
                Some(Token::Word(self.take(self.word_end(self.at))))
            }
            _ => self.any_token(),
        }
    }
}
