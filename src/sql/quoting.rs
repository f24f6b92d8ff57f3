//! How much of a statement is safe to show when its quotes can be paired in more than one way.
//!
//! A log does not say whether a backslash escapes a quote, and a statement may be cut inside a string. Either can make
//! the inside of a string look like code. So both meanings of a backslash are tried, and text in doubt is left out.

use super::lexer::{Lexer, Token};
use super::literal::{is_word_byte, quoted};
use crate::engine::Engine;

/// The words that SQL lets follow a string directly. Any other word there is a sign that the string has not ended.
const AFTER_STRING: &str = "and as asc at between collate comment cross day desc else enclosed end engine escape \
    escaped except fetch for from full group having hour ilike in inner intersect into is join left like limit lines \
    lock minute month not null offset on optionally or order regexp returning right second separator set similar then \
    to union using week when where with year";

/// Further keywords, which are shown even in a doubtful part.
const HARMLESS: &str = "by false now select true update values";

fn is_among(words: &str, word: &[u8]) -> bool {
    words.split(' ').any(|known| known.as_bytes().eq_ignore_ascii_case(word))
}

/// A lexer over the part of `sql` that is safe to show, with the meaning of a backslash that fits it best.
pub fn trusted_part(sql: &[u8], engine: Engine) -> Lexer<'_> {
    let lexer = |text, is_usual| {
        let usual = Lexer::new(text, engine);
        if is_usual { usual } else { usual.with_other_escaping() }
    };
    let usual = Interpretation::of(sql, lexer(sql, true));
    if !usual.depends_on_escaping {
        let is_sound = usual.is_closed && !usual.is_impossible;
        return lexer(&sql[..if is_sound { sql.len() } else { usual.plausible_bytes }], true);
    }
    let other = Interpretation::of(sql, lexer(sql, false));
    let (is_usual, safe_bytes) = match (usual.is_impossible, other.is_impossible) {
        (true, true) => (true, usual.evident_bytes),
        (true, false) => (false, other.plausible_bytes),
        (false, true) => (true, if usual.is_closed { sql.len() } else { usual.plausible_bytes }),
        (false, false) if !usual.is_closed && other.is_closed => (false, other.evident_bytes),
        (false, false) if !usual.is_closed => (true, usual.evident_bytes),
        // The server's default fits the whole statement. It is doubted only as far as the other meaning fits too.
        (false, false) if !usual.is_disputed || other.evident_bytes < sql.len() => (true, sql.len()),
        (false, false) if other.goes_on || usual.open_brackets > 0 => (true, usual.evident_bytes),
        (false, false) => (true, usual.plausible_bytes),
    };
    lexer(&sql[..safe_bytes], is_usual)
}

/// What a statement looks like under one meaning of a backslash.
struct Interpretation {
    /// Some string ends elsewhere under the other meaning.
    depends_on_escaping: bool,
    /// A name or keyword follows the first such string.
    goes_on: bool,
    /// See `Lexer::is_disputed`.
    is_disputed: bool,
    /// Every string has its closing quote.
    is_closed: bool,
    open_brackets: usize,
    /// No server would accept it: a name or number touches the end of a string, or a backslash stands outside one.
    is_impossible: bool,
    /// Up to the end of the first string that is followed by something that SQL does not allow there.
    plausible_bytes: usize,
    /// No further than that, and after a string that depends on escaping, only keywords and `column = value`.
    evident_bytes: usize,
}

impl Interpretation {
    fn of(sql: &[u8], mut lexer: Lexer) -> Self {
        let mut reading = Self {
            depends_on_escaping: false,
            goes_on: false,
            is_disputed: false,
            is_closed: true,
            open_brackets: 0,
            is_impossible: false,
            plausible_bytes: sql.len(),
            evident_bytes: sql.len(),
        };
        let mut string_end = None;
        let mut follows_string = false;
        let mut in_select_list = false;
        while let Some(token) = lexer.next() {
            let is_after_string = std::mem::take(&mut follows_string);
            let text = token.text();
            let is_misplaced = is_after_string && !is_among(AFTER_STRING, text);
            let touches_string = is_misplaced
                && is_word_byte(text[0], Engine::Postgres)
                && string_end == Some(lexer.offset() - text.len());
            reading.is_impossible |= touches_string;
            let mut is_plausible = !touches_string;
            let mut is_evident = true;
            let safe_bytes = string_end.unwrap_or(sql.len());
            match token {
                Token::Literal([b'\'' | b'"', ..] | [b'A'..=b'Z' | b'a'..=b'z', b'\'', ..]) => {
                    reading.depends_on_escaping =
                        reading.depends_on_escaping || ends_by_escaping(&sql[lexer.offset() - text.len()..]);
                    string_end = Some(lexer.offset());
                    follows_string = true;
                }
                Token::Symbol(b"(") => reading.open_brackets += 1,
                Token::Symbol(b")") => reading.open_brackets = reading.open_brackets.saturating_sub(1),
                // Before any such string it says nothing of quotes: Azure writes a line break as `\r\n`.
                Token::Symbol(b"\\") if reading.depends_on_escaping => {
                    (reading.is_impossible, is_plausible) = (true, false)
                }
                Token::Word(word) | Token::Quoted(word) => {
                    reading.goes_on |= reading.depends_on_escaping;
                    in_select_list = token.is_named("select") || (in_select_list && !token.is_named("from"));
                    is_plausible &= !is_misplaced || (in_select_list && ends_select_item(lexer.clone()));
                    is_evident = !reading.depends_on_escaping
                        || is_among(AFTER_STRING, word)
                        || is_among(HARMLESS, word)
                        || is_compared_with_value(lexer.clone());
                }
                _ => {}
            }
            if !is_plausible {
                reading.plausible_bytes = reading.plausible_bytes.min(safe_bytes);
            }
            if !is_plausible || !is_evident {
                reading.evident_bytes = reading.evident_bytes.min(safe_bytes);
            }
        }
        Self { is_closed: !lexer.ends_in_string, is_disputed: lexer.is_disputed, ..reading }
    }
}

/// Whether the meaning of a backslash decides where the string that opens `text` ends. In `E'...'` it has only one.
fn ends_by_escaping(text: &[u8]) -> bool {
    let end = |backslash_escapes| {
        quoted(text, usize::from(text[0].is_ascii_alphabetic()), backslash_escapes).map(|string| string.end)
    };
    !text[0].eq_ignore_ascii_case(&b'e') && end(true) != end(false)
}

/// Whether the name before `rest` is an alias, as in `SELECT 'a' kind FROM t`.
fn ends_select_item(mut rest: Lexer) -> bool {
    rest.next().is_some_and(|next| next == Token::Symbol(b",") || next.is_named("from") || next.is_named("union"))
}

/// Whether the name before `rest` is a column that is compared with a value, or that column's table.
fn is_compared_with_value(mut rest: Lexer) -> bool {
    let mut operator = rest.next();
    if operator == Some(Token::Symbol(b".")) {
        operator = rest.nth(1);
    }
    let compares = |token: Token| {
        matches!(token, Token::Symbol(b"=" | b"<" | b">" | b"<=" | b">=" | b"<>" | b"!=")) || token.is_named("like")
    };
    let is_value = |token: Token| matches!(token, Token::Literal(_) | Token::Parameter(_)) || token.is_named("null");
    operator.is_some_and(compares) && rest.next().is_some_and(is_value)
}

#[cfg(test)]
mod tests {
    use crate::engine::Engine::{MySql, Postgres};
    use crate::sql::normalise;

    #[test]
    fn text_that_may_be_inside_a_string_is_left_out() {
        for (engine, sql, expected) in [
            (MySql, r"insert into t values (7, 'the Smiths\' house, code hush", "insert into t values (?, ?"),
            (MySql, r"update t set a = 'the Smiths\' and hush", "update t set a = ?"),
            (MySql, r"update t set a = 'x\', john.hush@example.org", "update t set a = ?"),
            (MySql, r"insert into t values ('C:\', 'hush one', 'cut hush", "insert into t values (?, ?, ?"),
            (MySql, r"update t set a = 'C:\', b = '/home/hush", "update t set a = ?"),
            (MySql, r"update t set a = 'C:\', b = 'hush', c = 'it\'s hush'", "update t set a = ?"),
            (Postgres, r"update t set a = 'the Smiths\' hush", "update t set a = ?"),
            (Postgres, r"insert into t values ('a\', hush", "insert into t values (?"),
            (Postgres, "update t set a = 'O'Hush' where id = 1", "update t set a = ?"),
            (Postgres, "update t set a = 'the Smiths' hush' where id = 1", "update t set a = ?"),
        ] {
            assert_eq!(normalise(sql.as_bytes(), engine), expected, "{sql}");
        }
    }

    #[test]
    fn a_statement_with_one_sensible_reading_is_shown_whole() {
        for (engine, sql, expected) in [
            (MySql, r"update t set a = 'the Smiths\' house' where b = c", "update t set a = ? where b = c"),
            (MySql, r"update t set a = 'Smiths\'' where b = c", "update t set a = ? where b = c"),
            (MySql, r"update t set a = 'it\'s', b = c, d = 'cut", "update t set a = ?, b = c, d = ?"),
            (MySql, r"update t set a = 'C:\' where t.id = 3", "update t set a = ? where t.id = ?"),
            (MySql, r"update t set a = 'C:\', b = 'x' where c = d", "update t set a = ?, b = ? where c = d"),
            (
                MySql,
                "select 'a' kind, b from t where c = 'x'and d = 'cut",
                "select ? kind, b from t where c = ? and d = ?",
            ),
            (
                Postgres,
                r"select a where b like $1 escape '\' order by c",
                "select a where b like ? escape ? order by c",
            ),
            (Postgres, r"select replace(a, '\', '/') from t", "select replace(a, ?, ?) from t"),
        ] {
            assert_eq!(normalise(sql.as_bytes(), engine), expected, "{sql}");
        }
    }
}
