//! A statement that is long only for its values, made short enough to keep and to parse.

use super::lexer::{Lexer, Token};
use super::lookup::offset_in;
use crate::engine::Engine;

/// A list of this many values already tells an index's worth, and fits the limit with values of any usual length.
const KEPT_VALUES: usize = 200;
/// No index serves a longer value, so its content tells nothing.
const LONGEST_VALUE_BYTES: usize = 256;

/// `sql` without the later values of each long list, and with `?` for each long value. An INSERT keeps its first rows.
/// `None` if that is still over `max_bytes`.
pub fn abridged(sql: &[u8], engine: Engine, max_bytes: usize) -> Option<Vec<u8>> {
    let mut kept = Vec::new();
    let mut copied = 0;
    let mut values_in_row = 0;
    let mut depth = 0_usize;
    let mut lists_rows = false;
    let mut tokens = Lexer::new(sql, engine).peekable();
    while let Some(token) = tokens.next() {
        let start = offset_in(sql, token.text());
        let is_value = |token: &Token| matches!(token, Token::Literal(_) | Token::Parameter(_));
        match token {
            Token::Symbol(b",") if depth == 0 && lists_rows => return Some([&kept, &sql[copied..start]].concat()),
            Token::Symbol(b",") if values_in_row >= KEPT_VALUES => {
                if let Some(value) = tokens.next_if(is_value) {
                    kept.extend(&sql[copied..start]);
                    copied = offset_in(sql, value.text()) + value.text().len();
                }
            }
            Token::Symbol(b",") => {}
            Token::Literal(value) if value.len() > LONGEST_VALUE_BYTES => {
                kept.extend([&sql[copied..start], b"?"].concat());
                copied = start + value.len();
            }
            _ if is_value(&token) => values_in_row += 1,
            _ => {
                values_in_row = 0;
                depth = (depth + usize::from(token.text() == b"(")).saturating_sub(usize::from(token.text() == b")"));
                lists_rows |= depth == 0 && token.is_named("values");
            }
        }
        if kept.len() + start.saturating_sub(copied) > max_bytes {
            return None;
        }
    }
    kept.extend(&sql[copied..]);
    (kept.len() <= max_bytes).then_some(kept)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(sql: &str) -> Option<String> {
        abridged(sql.as_bytes(), Engine::MySql, 1000).map(|text| String::from_utf8(text).unwrap())
    }

    #[test]
    fn values_go_and_the_conditions_after_them_stay() {
        let list = |count| vec!["7"; count].join(",");
        let select = |count| format!("SELECT a FROM t WHERE b IN ({}) AND c = 1", list(count));
        assert_eq!(of(&select(5000)), Some(select(KEPT_VALUES)));
        let update = |value: &str| format!("UPDATE t SET a = {value} WHERE b = 1");
        assert_eq!(of(&update(&format!("'{}'", "x".repeat(5000)))), Some(update("?")));
        let rows = vec!["(1,2)"; 5000].join(",");
        assert_eq!(of(&format!("INSERT INTO t VALUES {rows}")).unwrap(), "INSERT INTO t VALUES (1,2)");
        assert_eq!(of(&format!("SELECT {} FROM t", vec!["a"; 5000].join(","))), None);
    }
}
