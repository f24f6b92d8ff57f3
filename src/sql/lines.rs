//! Whether the lines after a statement's first are more of it, or another program's output in the same log.

use super::lexer::{Lexer, Token};
use crate::engine::Engine;

/// A statement cannot end with one of these, so the next line must be more of it.
const UNFINISHED: &str = "all alter and any as between by case create delete distinct drop else exists explain for \
    from function having ilike in index insert into is join lateral like limit materialized not offset on only or \
    over recursive returning select set table then union update using values view when where with";

/// Besides those, the words that open a clause or a further statement.
const OPENERS: &str = "asc begin commit cross desc end except fetch full group inner intersect left nulls order outer \
    right rollback window";

/// A table and its alias are two names in a row. Three make a sentence.
const PROSE_WORDS: usize = 3;

/// Programs write a keyword in capitals or in small letters. A capital followed by small letters starts a sentence.
fn is_among(words: &str, token: Token) -> bool {
    let Token::Word(word) = token else { return false };
    words.split(' ').any(|known| known.as_bytes().eq_ignore_ascii_case(word))
        && (word.iter().all(u8::is_ascii_uppercase) || word.iter().all(u8::is_ascii_lowercase))
}

/// The length of the lines at the start of `text` that read as one piece of SQL. The first line always counts.
pub fn statement_bytes(text: &[u8], engine: Engine) -> usize {
    let mut lexer = Lexer::new(text, engine);
    let mut depth = 0_usize;
    let mut is_unfinished = true;
    loop {
        let before = lexer.clone();
        let gap_start = lexer.offset();
        let Some(token) = lexer.next() else { return text.len() };
        let start = lexer.offset() - token.text().len();
        if let Some(feed) = memchr::memrchr(b'\n', &text[gap_start..start])
            && !is_unfinished
            && depth == 0
            && !reads_as_sql(text, start, before)
        {
            return gap_start + feed + 1;
        }
        match token {
            Token::Symbol(b"(") => depth += 1,
            Token::Symbol(b")") => depth = depth.saturating_sub(1),
            _ => {}
        }
        is_unfinished = match token {
            Token::Symbol(symbol) => !matches!(symbol, b")" | b"]" | b";" | b"*"),
            // `FOR UPDATE` does end a statement.
            _ => is_among(UNFINISHED, token) && !(is_unfinished && token.is_named("update")),
        };
    }
}

/// Whether the line whose first token is at `start`, and is the next of `lexer`, can follow a complete statement.
fn reads_as_sql(text: &[u8], start: usize, mut lexer: Lexer) -> bool {
    let line_end = memchr::memchr(b'\n', &text[start..]).map_or(text.len(), |length| start + length);
    let is_keyword = |token| is_among(UNFINISHED, token) || is_among(OPENERS, token);
    let opens = match lexer.next() {
        Some(Token::Symbol(b"(")) => matches!(text[..line_end].trim_ascii_end(), [.., b'(' | b')' | b',' | b';']),
        Some(Token::Symbol(symbol)) => matches!(symbol, b"," | b";" | b"||" | b"::"),
        first => first.is_some_and(is_keyword),
    };
    let mut names_in_a_row = 0;
    while names_in_a_row < PROSE_WORDS
        && let Some(token) = lexer.next().filter(|_| lexer.offset() <= line_end)
    {
        let is_name = matches!(token, Token::Word(_)) && !is_keyword(token);
        names_in_a_row = if is_name { names_in_a_row + 1 } else { 0 };
    }
    opens && names_in_a_row < PROSE_WORDS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_statement_ends_before_the_first_line_that_is_not_sql() {
        for (sql, other) in [
            ("select * from orders\n", "Completed upload to bucket b\nwhere next\n"),
            ("select * from orders for update\n", "uploaded\n"),
            ("select a,\n  b\nFROM\n  t x\n-- why\nwhere c in (\n1\n)\n", "Update finished\n"),
            ("select 'one\ntwo'\n", "set up the nightly backup\n"),
            ("insert into t\n(a, b)\nvalues (1, 2)\n, (3, 4);\nCOMMIT\n", "(1/3) Uploading b\n"),
            ("\nselect 1\n", "  at a.b(C.java)\n"),
            ("select a\norder by a desc nulls last\n", ""),
        ] {
            assert_eq!(statement_bytes(format!("{sql}{other}").as_bytes(), Engine::Postgres), sql.len(), "{sql}");
        }
    }
}
