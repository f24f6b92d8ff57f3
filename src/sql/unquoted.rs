//! Values that are written without SQL's quotes, so that they look like names: `SET application_name = billing`.

use super::lexer::{Lexer, Token};
use crate::engine::Engine;

/// Values of a setting that are keywords, and so are no one's data.
const SWITCHES: [&str; 5] = ["on", "off", "default", "local", "none"];

/// The marks that a word processor puts in place of quotes, and those that TiDB's `tidb_redact_log = MARKER` adds.
const OTHER_QUOTES: [(&str, &str); 3] = [("‘", "’"), ("“", "”"), ("‹", "›")];

#[derive(Clone, Copy, PartialEq)]
enum Place {
    StatementStart,
    AfterAlter,
    /// In `ALTER SYSTEM`, `ALTER ROLE` and their like, before their `SET`.
    BeforeSet,
    SettingName,
    SettingValue,
    Elsewhere,
}

/// The tokens of a statement, with each unquoted value as a literal.
pub struct Values<'a> {
    pub lexer: Lexer<'a>,
    engine: Engine,
    place: Place,
    follows_equals_sign: bool,
}

impl<'a> Values<'a> {
    pub fn new(lexer: Lexer<'a>, engine: Engine) -> Self {
        Self { lexer, engine, place: Place::StatementStart, follows_equals_sign: false }
    }

    fn place_after(&self, token: Token) -> Place {
        let is_any = |words: &[&str]| words.iter().any(|word| token.is_named(word));
        match self.place {
            _ if token == Token::Symbol(b";") => Place::StatementStart,
            Place::StatementStart | Place::BeforeSet if token.is_named("set") => Place::SettingName,
            Place::StatementStart if token.is_named("alter") => Place::AfterAlter,
            Place::AfterAlter if is_any(&["system", "role", "user", "database"]) => Place::BeforeSet,
            Place::StatementStart | Place::AfterAlter => Place::Elsewhere,
            Place::SettingName if is_equals_sign(token) || token.is_named("to") => Place::SettingValue,
            // MariaDB's `SET STATEMENT a = 1 FOR SELECT ...`, or a subquery.
            Place::SettingValue if self.engine == Engine::MySql && is_any(&["for", "select"]) => Place::Elsewhere,
            place => place,
        }
    }

    /// PostgreSQL's settings take only constants. MySQL's take expressions, of which only a lone word is a constant.
    fn is_setting_value(&self, word: Token) -> bool {
        let stands_alone = || {
            let ends_value = |next: Token| matches!(next, Token::Symbol(b"," | b";")) || next.is_named("for");
            self.follows_equals_sign && self.lexer.clone().next().is_none_or(ends_value)
        };
        self.place == Place::SettingValue
            && word.name().is_some_and(|name| !name.starts_with(b"@"))
            && !SWITCHES.iter().any(|switch| word.is_named(switch))
            && (self.engine == Engine::Postgres || stands_alone())
    }

    /// If `word` opens one of `OTHER_QUOTES`, passes over the rest of that value.
    fn skip_other_quotes(&mut self, word: &[u8]) -> bool {
        let Some((_, close)) = OTHER_QUOTES.iter().find(|(open, _)| word.starts_with(open.as_bytes())) else {
            return false;
        };
        let closes = |token: &Token| matches!(token, Token::Word(word) if word.ends_with(close.as_bytes()));
        if !closes(&Token::Word(word)) {
            self.lexer.find(closes);
        }
        true
    }
}

fn is_equals_sign(token: Token) -> bool {
    matches!(token, Token::Symbol(b"=" | b":="))
}

impl<'a> Iterator for Values<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        let token = self.lexer.next()?;
        let shown = match token {
            Token::Word(word) if self.skip_other_quotes(word) => Token::Literal(word),
            Token::Word(word) | Token::Quoted(word) if self.is_setting_value(token) => Token::Literal(word),
            _ => token,
        };
        self.place = self.place_after(token);
        self.follows_equals_sign = is_equals_sign(token);
        Some(shown)
    }
}

#[cfg(test)]
mod tests {
    use crate::engine::Engine::{MySql, Postgres};
    use crate::sql::normalise;

    #[test]
    fn a_value_without_quotes_is_hidden_and_a_name_is_not() {
        for (engine, sql, expected) in [
            (Postgres, "SET application_name = hush", "set application_name = ?"),
            (Postgres, "BEGIN; SET LOCAL app.tenant TO \"Hush\", b; END", "begin; set local app.tenant to ?, ?; end"),
            (Postgres, "ALTER ROLE r SET app.key = hush", "alter role r set app.key = ?"),
            (Postgres, "SET jit = off", "set jit = off"),
            (Postgres, "SET TRANSACTION READ ONLY", "set transaction read only"),
            (Postgres, "UPDATE t SET a = b", "update t set a = b"),
            (Postgres, "select a where b = ‘hush hush’ and c", "select a where b = ? and c"),
            (MySql, "SET a = hush, @b := `hush`, @c = @d, @e = now()", "set a = ?, @b := ?, @c = @d, @e = now()"),
            (MySql, "SET STATEMENT a = hush FOR SELECT b = c", "set statement a = ? for select b = c"),
            (MySql, "SET NAMES utf8mb4", "set names utf8mb4"),
            (MySql, "select a where b = ‹7› and c", "select a where b = ? and c"),
        ] {
            assert_eq!(normalise(sql.as_bytes(), engine), expected, "{sql}");
        }
    }
}
