//! Steps through the tokens of one statement.

use crate::engine::Engine;
use crate::sql::{Lexer, TableName, Token};

/// The tokens of the statement that starts `text`, and its length in bytes. A client's output may have no semicolons, so
/// the start of another statement ends it too.
pub fn statement_at(text: &str, engine: Engine) -> (Vec<Token<'_>>, usize) {
    let mut lexer = Lexer::new(text.as_bytes(), engine);
    let mut tokens: Vec<Token> = Vec::new();
    let mut length = 0;
    while let Some(token) = lexer.next() {
        let starts_another = !tokens.is_empty()
            && (is_word(token, "CREATE")
                || ((is_word(token, "ALTER") || is_word(token, "DROP"))
                    && lexer.clone().next().is_some_and(|next| is_word(next, "TABLE"))));
        if starts_another || token == Token::Symbol(b";") {
            break;
        }
        tokens.push(token);
        length = lexer.offset();
    }
    (tokens, length)
}

fn is_word(token: Token, word: &str) -> bool {
    matches!(token, Token::Word(text) | Token::Symbol(text) if text.eq_ignore_ascii_case(word.as_bytes()))
}

/// A name as the server stores it, with the schema or database before its dot.
#[derive(Clone, Debug)]
pub struct QualifiedName {
    pub qualifier: Option<String>,
    pub name: String,
    /// The same names with the quotes that a PostgreSQL dump gave them.
    pub written: TableName,
}

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    tokens: &'a [Token<'a>],
    pub engine: Engine,
}

impl<'a> Cursor<'a> {
    pub fn new(tokens: &'a [Token<'a>], engine: Engine) -> Self {
        Self { tokens, engine }
    }

    pub fn is_empty(&self) -> bool {
        self.tokens.is_empty()
    }

    pub fn is_mysql(&self) -> bool {
        self.engine == Engine::MySql
    }

    /// Takes the keywords or marks of `phrase`, if they all come next.
    pub fn eat(&mut self, phrase: &str) -> bool {
        let mut rest = self.tokens;
        for word in phrase.as_bytes().split(|&byte| byte == b' ') {
            match rest {
                [Token::Word(text) | Token::Symbol(text), after @ ..] if text.eq_ignore_ascii_case(word) => {
                    rest = after
                }
                _ => return false,
            }
        }
        self.tokens = rest;
        true
    }

    pub fn eat_any(&mut self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.eat(phrase))
    }

    pub fn expect(&mut self, phrase: &str) -> Option<()> {
        self.eat(phrase).then_some(())
    }

    pub fn is_at(mut self, phrases: &[&str]) -> bool {
        self.eat_any(phrases)
    }

    /// What follows the first `phrase` outside parentheses.
    pub fn after(mut self, phrase: &str) -> Option<Self> {
        while !self.eat(phrase) {
            self.skip()?;
        }
        Some(self)
    }

    pub fn has(self, phrase: &str) -> bool {
        self.after(phrase).is_some()
    }

    /// Takes everything before the first of `phrases` outside parentheses.
    pub fn until(&mut self, phrases: &[&str]) -> Self {
        let start = self.tokens;
        while !self.is_at(phrases) && self.skip().is_some() {}
        Self { tokens: &start[..start.len() - self.tokens.len()], ..*self }
    }

    /// Takes one token, or a whole group in parentheses. A group that never closes takes all that is left.
    pub fn skip(&mut self) -> Option<()> {
        if self.group().is_none() {
            let (first, rest) = self.tokens.split_first()?;
            self.tokens = if *first == Token::Symbol(b"(") { &[] } else { rest };
        }
        Some(())
    }

    /// Takes a group in parentheses, and gives what is inside.
    pub fn group(&mut self) -> Option<Self> {
        let [Token::Symbol(b"("), rest @ ..] = self.tokens else { return None };
        let mut depth = 1_usize;
        let end = rest.iter().position(|token| {
            match token {
                Token::Symbol(b"(") => depth += 1,
                Token::Symbol(b")") => depth -= 1,
                _ => {}
            }
            depth == 0
        })?;
        self.tokens = &rest[end + 1..];
        Some(Self { tokens: &rest[..end], ..*self })
    }

    /// The items between its commas.
    pub fn items(mut self) -> Vec<Self> {
        let mut items = vec![self.until(&[","])];
        while self.eat(",") {
            items.push(self.until(&[","]));
        }
        items
    }

    pub fn number(&mut self) -> Option<u32> {
        let [Token::Literal(digits), rest @ ..] = self.tokens else { return None };
        let number = str::from_utf8(digits).ok()?.parse().ok()?;
        self.tokens = rest;
        Some(number)
    }

    /// Takes a name, and gives it as the server stores it.
    pub fn name(&mut self) -> Option<String> {
        let (first, rest) = self.tokens.split_first()?;
        let name = match *first {
            Token::Word(word) if self.is_mysql() => String::from_utf8_lossy(word).into_owned(),
            Token::Word(word) => String::from_utf8_lossy(word).to_ascii_lowercase(),
            // With ANSI_QUOTES, MySQL prints names in double quotes.
            Token::Quoted(text) | Token::Literal(text @ [b'"', ..]) => unquoted(text)?,
            _ => return None,
        };
        self.tokens = rest;
        Some(name)
    }

    pub fn qualified_name(&mut self) -> Option<QualifiedName> {
        let mut qualifier = None;
        let mut last = self.stored_and_written_name()?;
        while self.eat(".") {
            qualifier = Some(std::mem::replace(&mut last, self.stored_and_written_name()?));
        }
        let (qualifier, schema) = qualifier.unzip();
        let (name, written) = last;
        Some(QualifiedName { qualifier, name, written: TableName { schema, name: written } })
    }

    fn stored_and_written_name(&mut self) -> Option<(String, String)> {
        let keeps_quotes = !self.is_mysql() && matches!(self.tokens.first(), Some(Token::Quoted(_)));
        let name = self.name()?;
        let written = if keeps_quotes { format!("\"{name}\"") } else { name.clone() };
        Some((name, written))
    }

    /// The name or string that follows the first of these options, as in `CHARSET=utf8mb4`.
    pub fn option(self, phrases: &[&str]) -> Option<String> {
        let mut value = phrases.iter().find_map(|phrase| self.after(phrase))?;
        value.eat("=");
        match value.tokens.first()? {
            Token::Literal(text @ [b'\'', ..]) => unquoted(text),
            _ => Some(value.qualified_name()?.name),
        }
    }

    /// Every name among its tokens, at any depth, except those of functions and of the types in casts.
    pub fn names(mut self) -> Vec<String> {
        let mut names = Vec::new();
        while !self.is_empty() {
            let is_type = self.eat("::");
            match self.name() {
                Some(name) if !is_type && !self.is_at(&["("]) => names.push(name),
                Some(_) => {}
                None => self.tokens = self.tokens.get(1..).unwrap_or_default(),
            }
        }
        names
    }

    /// The name that it ends with.
    pub fn last_name(self) -> Option<String> {
        Self { tokens: std::slice::from_ref(self.tokens.last()?), ..self }.name()
    }
}

fn unquoted(text: &[u8]) -> Option<String> {
    let [quote, inside @ .., _] = text else { return None };
    let quote = char::from(*quote).to_string();
    Some(String::from_utf8_lossy(inside).replace(&quote.repeat(2), &quote))
}
