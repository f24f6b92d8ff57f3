//! The text that the parser gets. Each string is replaced by its number, so no value can be taken for a name.

use std::collections::BTreeSet;

use super::Unreadable;
use crate::engine::Engine;
use crate::limits::{MAX_ADVISED_DEPTH, MAX_ADVISED_OPERATORS};
use crate::sql::{Lexer, Token, offset_in};

const VERBS: [&str; 6] = ["select", "with", "update", "delete", "insert", "replace"];
/// Each of these makes the syntax tree one level deeper.
const CHAINING_WORDS: [&str; 8] = ["and", "or", "xor", "not", "is", "like", "union", "collate"];
/// Words that the parser does not know, with what means the same to an index.
const RESPELLINGS: [(&[&str], &str); 5] = [
    (&["lock", "in", "share", "mode"], "FOR SHARE"),
    (&["for", "no", "key", "update"], "FOR UPDATE"),
    (&["for", "key", "share"], "FOR SHARE"),
    (&["low_priority"], ""),
    (&["update", "ignore"], "UPDATE"),
];

pub struct Text {
    pub sql: String,
    pub strings: Vec<String>,
    pub quoted_names: Vec<String>,
    /// What it means if the parser refuses the text.
    pub failure: Unreadable,
}

pub fn prepare(sql: &[u8], engine: Engine) -> Result<Text, Unreadable> {
    let mut lexer = Lexer::new(sql, engine);
    let tokens: Vec<Token> = lexer.by_ref().collect();
    let first_word = tokens.iter().find(|token| matches!(token, Token::Word(_)));
    let is_known = first_word.is_some_and(|word| VERBS.iter().any(|verb| word.is_named(verb)));
    let failure = if is_known { Unreadable::Syntax } else { Unreadable::OtherKind };
    if lexer.doubts_quotes() {
        return Err(failure);
    }
    check_limits(&tokens)?;
    let quoted = tokens.iter().filter(|token| matches!(token, Token::Quoted(_))).filter_map(|token| token.name());
    let quoted_names =
        BTreeSet::from_iter(quoted).into_iter().map(|name| String::from_utf8_lossy(name).into_owned()).collect();
    let mut text = Text { sql: String::new(), strings: Vec::new(), quoted_names, failure };
    let mut last_end = 0;
    let mut rest = &tokens[..];
    while let Some(token) = rest.first() {
        let start = offset_in(sql, token.text());
        if start > last_end {
            text.sql.push(' ');
        }
        let respelling = RESPELLINGS.iter().find(|(words, _)| starts_with_words(rest, words));
        match (respelling, token) {
            (Some((_, spelling)), _) => text.sql += spelling,
            (_, Token::Literal(literal)) => text.add_literal(literal),
            (_, Token::Parameter(_)) => text.sql += UNKNOWN_VALUE,
            _ => text.sql += &String::from_utf8_lossy(token.text()),
        }
        last_end = start + token.text().len();
        rest = &rest[respelling.map_or(1, |(words, _)| words.len())..];
    }
    Ok(text)
}

/// Both dialects read this as a placeholder or a name, and the lowering knows it as either.
pub const UNKNOWN_VALUE: &str = "$1";

fn starts_with_words(tokens: &[Token], words: &[&str]) -> bool {
    let is_word = |(token, word): (&Token, &&str)| matches!(token, Token::Word(_)) && token.is_named(word);
    tokens.len() >= words.len() && tokens.iter().zip(words).all(is_word)
}

fn check_limits(tokens: &[Token]) -> Result<(), Unreadable> {
    let mut depth = 0_usize;
    let mut operators = 0;
    for token in tokens {
        match token {
            Token::Symbol(b"(" | b"[") => depth += 1,
            Token::Symbol(b")" | b"]") => depth = depth.saturating_sub(1),
            Token::Symbol(b"," | b"." | b"=") => {}
            Token::Symbol(_) => operators += 1,
            Token::Word(_) => operators += usize::from(CHAINING_WORDS.iter().any(|word| token.is_named(word))),
            _ => {}
        }
        if depth > MAX_ADVISED_DEPTH || operators > MAX_ADVISED_OPERATORS {
            return Err(Unreadable::PastLimit);
        }
    }
    Ok(())
}

impl Text {
    fn add_literal(&mut self, literal: &[u8]) {
        let content = match literal {
            [b'\'' | b'"', content @ .., _] | [b'e' | b'E' | b'n' | b'N', b'\'', content @ .., _] => content,
            [b'b' | b'B', b'\'', bit @ (b'0' | b'1'), b'\''] => return self.sql.push(char::from(*bit)),
            number if number.iter().all(|byte| byte.is_ascii_digit() || *byte == b'.') => {
                return self.sql.push_str(&String::from_utf8_lossy(number));
            }
            _ => return self.sql.push_str(UNKNOWN_VALUE),
        };
        let content = String::from_utf8_lossy(content);
        // Equal strings get one number, so that equal conditions stay equal.
        let number = self.strings.iter().position(|known| *known == content).unwrap_or_else(|| {
            self.strings.push(content.into_owned());
            self.strings.len() - 1
        });
        self.sql += &format!("'{number}'");
    }
}
