//! A quick hash of a statement with its literals cut out. Equal keys mean equal fingerprints, so the lexer runs once
//! for each key and not once for each statement.

use wide::u8x16;
use xxhash_rust::xxh3::xxh3_64;

use super::literal::{comment_end, dollar_quoted_end, is_word_byte, number_end, quoted_end};
use crate::engine::Engine;

/// Longer statements are rare, and hashed as they are, so that the scratch buffer stays small.
const MAX_CUT_BYTES: usize = 1 << 16;
const LANES: usize = 16;

#[derive(Default)]
pub struct Keyer {
    kept: Vec<u8>,
}

impl Keyer {
    pub fn key(&mut self, sql: &[u8], engine: Engine) -> u64 {
        match self.cut_literals(sql, engine) {
            Some(length) => xxh3_64(&self.kept[..length]),
            None => !xxh3_64(sql),
        }
    }

    /// Copies `sql` with one byte for each literal or comment. Gives up wherever only the lexer can tell what follows.
    fn cut_literals(&mut self, sql: &[u8], engine: Engine) -> Option<usize> {
        if sql.len() > MAX_CUT_BYTES {
            return None;
        }
        if self.kept.len() < sql.len() + LANES {
            self.kept.resize(sql.len() + LANES, 0);
        }
        let (mut at, mut length) = (0, 0);
        while at < sql.len() {
            let lanes = load(sql, at);
            self.kept[length..length + LANES].copy_from_slice(&lanes);
            let special = special_bytes(lanes);
            if special == 0 {
                (at, length) = (at + LANES, length + LANES);
                continue;
            }
            let plain = special.trailing_zeros() as usize;
            (at, length) = (at + plain, length + plain);
            match step(sql, at, engine)? {
                Step::Keep { end } => {
                    self.kept[length..length + end - at].copy_from_slice(&sql[at..end]);
                    (at, length) = (end, length + end - at);
                }
                Step::Cut { end, mark } => {
                    self.kept[length] = mark;
                    (at, length) = (end, length + 1);
                }
            }
        }
        Some(length - (at - sql.len()))
    }
}

/// The bytes from `at`, padded with spaces past the end.
#[inline]
fn load(sql: &[u8], at: usize) -> [u8; LANES] {
    if let Some(lanes) = sql[at..].first_chunk() {
        return *lanes;
    }
    let mut padded = [b' '; 2 * LANES];
    let start = match sql.last_chunk::<LANES>() {
        Some(last) => {
            padded[..LANES].copy_from_slice(last);
            at + LANES - sql.len()
        }
        None => {
            padded[..sql.len()].copy_from_slice(sql);
            at
        }
    };
    std::array::from_fn(|lane| padded[start + lane])
}

/// A bit for each byte that may open a literal, a comment or a quoted name.
#[inline]
fn special_bytes(lanes: [u8; LANES]) -> u32 {
    let bytes = u8x16::from_array(lanes);
    let is = |byte| bytes.simd_eq(u8x16::splat(byte));
    let within = |first: u8, last: u8| {
        let offset = bytes - u8x16::splat(first);
        offset.min(u8x16::splat(last - first)).simd_eq(offset)
    };
    (within(b'"', b'\'') | within(b'/', b'9') | is(b'-') | is(b'`') | is(b'\\')).to_bitmask()
}

enum Step {
    Keep { end: usize },
    Cut { end: usize, mark: u8 },
}

#[inline]
fn step(sql: &[u8], at: usize, engine: Engine) -> Option<Step> {
    let before = if at > 0 { sql[at - 1] } else { b' ' };
    let literal = |end: usize, mark| {
        sql.get(end).is_none_or(|&next| !is_word_byte(next, engine) && next != b'.').then_some(Step::Cut { end, mark })
    };
    let keep_one = Step::Keep { end: at + 1 };
    match (sql[at], engine) {
        (b'\'', Engine::Postgres) if matches!(before, b'e' | b'E') => {
            let is_prefix = at < 2 || !is_word_byte(sql[at - 2], engine);
            literal(quoted_end(sql, at, is_prefix)?, b'\'')
        }
        (quote @ b'\'', _) | (quote @ b'"', Engine::MySql) => {
            literal(quoted_end(sql, at, engine == Engine::MySql)?, quote)
        }
        (b'`', Engine::MySql) | (b'"', Engine::Postgres) => Some(Step::Keep { end: quoted_end(sql, at, false)? }),
        (b'0'..=b'9' | b'$', _) if is_word_byte(before, engine) => Some(keep_one),
        (b'0'..=b'9', _) if matches!(before, b'.' | b'!') => None,
        (b'0'..=b'9', _) => literal(number_end(sql, at), b'0'),
        (b'$', Engine::Postgres) => {
            Some(dollar_quoted_end(sql, at).map_or(keep_one, |end| Step::Cut { end, mark: b'\\' }))
        }
        (b'\\', _) => None,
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
        let mut keyer = Keyer::default();
        let mut key = |sql: &str| keyer.key(sql.as_bytes(), Engine::MySql);
        assert_eq!(
            key("select a from t1 where b = 'x' and c = 1 /* 7 */"),
            key("select a from t1 where b = 'it\\'s' and c = 22.5 /**/")
        );
        assert_ne!(key("select a from t1"), key("select a from t2"));
    }

    #[test]
    fn equal_keys_mean_equal_fingerprints_for_every_short_text() {
        let pieces = ["'", "\"", "`", "\\", "1", "0", "e", "x", ".", "-", "$", "/*", "*/", "!", " ", "#"];
        for engine in [Engine::MySql, Engine::Postgres] {
            let (mut keyer, mut seen) = (Keyer::default(), HashMap::new());
            for length in 1..=5 {
                for choice in 0..pieces.len().pow(length) {
                    let sql: String =
                        (0..length).map(|place| pieces[choice / pieces.len().pow(place) % pieces.len()]).collect();
                    let text = normalise(sql.as_bytes(), engine);
                    let (first_sql, first_text) =
                        seen.entry(keyer.key(sql.as_bytes(), engine)).or_insert((sql.clone(), text.clone()));
                    assert_eq!(*first_text, text, "{first_sql:?} and {sql:?} on {engine:?}");
                }
            }
        }
    }
}
