//! A quick hash of a statement with its literals cut out. Equal keys mean equal fingerprints, so the lexer runs once
//! for each key and not once for each statement.

use std::hash::{BuildHasher, Hasher};
use std::hint::cold_path;

use foldhash::fast::FixedState;
use xxhash_rust::xxh3::xxh3_64;

use super::literal::{comment_end, digits_end, dollar_quoted_end, is_word_byte, number_end, quoted};
use crate::engine::Engine;
use crate::simd::{Finder, Lanes};

#[inline]
pub fn key(sql: &[u8], engine: Engine) -> u64 {
    let cut = match engine {
        // Each arm is compiled for its own dialect.
        Engine::MySql => without_literals(sql, Engine::MySql),
        Engine::Postgres => without_literals(sql, Engine::Postgres),
    };
    cut.unwrap_or_else(|| {
        cold_path();
        !xxh3_64(sql)
    })
}

/// Hashes the text between literals and comments. Gives up wherever only the lexer can tell what follows.
#[inline(always)]
fn without_literals(sql: &[u8], engine: Engine) -> Option<u64> {
    // 2^64 over the golden ratio. Any odd number with mixed bits makes the order of the marks count.
    const MIX: u64 = 0x9E37_79B9_7F4A_7C15;
    let may_open = |lanes: Lanes| {
        lanes.within(b'"', b'\'') | lanes.within(b'/', b'9') | lanes.is(b'-') | lanes.is(b'`') | lanes.is(b'\\')
    };
    let mut pieces = FixedState::default().build_hasher();
    let mut marks = 0_u64;
    let mut kept_from = 0;
    let mut at = 0;
    let mut specials = Finder::default();
    while let Some(special) = specials.next(sql, at, may_open) {
        match step(sql, special, engine)? {
            Step::Keep { end } => at = end,
            Step::Cut { end, mark } => {
                pieces.write(&sql[kept_from..special]);
                marks = (marks ^ u64::from(mark)).wrapping_mul(MIX);
                kept_from = end;
                at = end;
            }
        }
    }
    pieces.write(&sql[kept_from..]);
    Some(pieces.finish() ^ marks)
}

enum Step {
    Keep { end: usize },
    Cut { end: usize, mark: u8 },
}

#[inline(always)]
fn literal(sql: &[u8], end: usize, mark: u8, engine: Engine) -> Option<Step> {
    sql.get(end).is_none_or(|&next| !is_word_byte(next, engine) && next != b'.').then_some(Step::Cut { end, mark })
}

#[inline(always)]
fn string(sql: &[u8], at: usize, backslash_escapes: bool, engine: Engine) -> Option<Step> {
    literal(sql, quoted(sql, at, backslash_escapes).filter(|string| !string.is_disputed)?.end, sql[at], engine)
}

#[inline(always)]
fn step(sql: &[u8], at: usize, engine: Engine) -> Option<Step> {
    let before = if at > 0 { sql[at - 1] } else { b' ' };
    let keep_one = Step::Keep { end: at + 1 };
    // The usual cases come first, as tests that the processor can predict one by one.
    if sql[at] == b'\'' && (engine == Engine::MySql || before | 0x20 != b'e') {
        return string(sql, at, engine == Engine::MySql, engine);
    }
    if engine == Engine::Postgres && sql[at] == b'$' && sql.get(at + 1).is_some_and(u8::is_ascii_digit) {
        return Some(Step::Keep { end: at + 2 });
    }
    if sql[at].is_ascii_digit() && !matches!(before, b'.' | b'!') {
        return match is_word_byte(before, engine) {
            true => Some(Step::Keep { end: digits_end(sql, at) }),
            false => literal(sql, number_end(sql, at), b'0', engine),
        };
    }
    cold_path();
    match (sql[at], engine) {
        (b'\'', _) => {
            let is_prefix = at < 2 || !is_word_byte(sql[at - 2], engine);
            string(sql, at, is_prefix, engine)
        }
        (b'"', Engine::MySql) => string(sql, at, true, engine),
        (b'`', Engine::MySql) | (b'"', Engine::Postgres) => Some(Step::Keep { end: quoted(sql, at, false)?.end }),
        // Beside a no-break space, which only the fingerprint takes for a space.
        (b'$', _) if before == 0xA0 => None,
        (b'-', _) if sql[at..].starts_with("--\u{a0}".as_bytes()) => None,
        (b'$', _) if is_word_byte(before, engine) => Some(keep_one),
        (b'0'..=b'9', _) => None,
        (b'$', Engine::Postgres) => {
            dollar_quoted_end(sql, at).map_or(Some(keep_one), |end| literal(sql, end, b'$', engine))
        }
        (b'$', Engine::MySql) | (b'\\', _) => None,
        (b'/', Engine::MySql) if before == b'*' => None,
        _ => Some(comment_end(sql, at, engine).map_or(keep_one, |end| Step::Cut { end, mark: b' ' })),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;
    use crate::sql::normalise;

    #[test]
    fn literals_and_comments_do_not_change_the_key() {
        let key = |sql: &str| key(sql.as_bytes(), Engine::MySql);
        assert_eq!(
            key("select a from t1 where b = 'x' and c = 1 /* 7 */"),
            key("select a from t1 where b = 'it\\'s' and c = 22.5 /**/")
        );
        assert_ne!(key("select a from t1"), key("select a from t2"));
    }

    #[test]
    fn a_dollar_quote_straight_after_another_is_not_taken_for_a_name() {
        let [one, other] = ["$$$$$$ $$ b $$", "$$$$$$ $$ b, c $$"].map(|sql| key(sql.as_bytes(), Engine::Postgres));
        assert_ne!(one, other);
    }

    #[test]
    fn equal_keys_mean_equal_fingerprints_for_every_short_text() {
        let pieces = ["'", "\"", "`", "\\", "1", "0", "e", "x", ".", "-", "$", "/*", "*/", "!", " ", "#"];
        for engine in [Engine::MySql, Engine::Postgres] {
            let mut seen = HashMap::new();
            for length in 1..=5 {
                for choice in 0..pieces.len().pow(length) {
                    let sql: String = (0..length)
                        .map(|position| pieces[choice / pieces.len().pow(position) % pieces.len()])
                        .collect();
                    let text = normalise(sql.as_bytes(), engine);
                    let (first_sql, first_text) =
                        seen.entry(key(sql.as_bytes(), engine)).or_insert((sql.clone(), text.clone()));
                    assert_eq!(*first_text, text, "{first_sql:?} and {sql:?} on {engine:?}");
                }
            }
        }
    }
}
