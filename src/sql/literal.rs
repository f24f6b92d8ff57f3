//! Where strings, numbers and comments end. The lexer and the cache key share these, so they cannot disagree.

use memchr::{memchr, memmem};

use crate::engine::Engine;
use crate::simd::{Lanes, find};

static WORD_BYTES: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < 256 {
        table[byte] = (byte as u8).is_ascii_alphanumeric() || byte >= 0x80 || matches!(byte as u8, b'_' | b'$');
        byte += 1;
    }
    table
};

#[inline]
pub fn is_word_byte(byte: u8, engine: Engine) -> bool {
    WORD_BYTES[usize::from(byte)] || (byte == b'@' && engine == Engine::MySql)
}

/// The end of the bytes from `start` that pass `is_word_byte`.
#[inline(always)]
pub fn word_end(sql: &[u8], start: usize, engine: Engine) -> usize {
    let first_letter = if engine == Engine::MySql { b'@' } else { b'A' };
    let is_word = |lanes: Lanes| {
        let letters = lanes.within(first_letter, b'Z') | lanes.within(b'a', b'z') | lanes.within(0x80, 0xFF);
        letters | lanes.within(b'0', b'9') | lanes.is(b'_') | lanes.is(b'$')
    };
    find(sql, start, |lanes| !is_word(lanes)).unwrap_or(sql.len())
}

#[inline]
pub fn run_end(sql: &[u8], start: usize, belongs: impl Fn(u8) -> bool) -> usize {
    start + sql[start..].iter().take_while(|&&byte| belongs(byte)).count()
}

/// Text in quotes.
pub struct Quoted {
    pub end: usize,
    /// With the other meaning of a backslash it would end elsewhere, and what follows could still be SQL.
    pub is_disputed: bool,
}

/// The text quoted from `open`, or `None` if the quote never closes.
#[inline(always)]
pub fn quoted(sql: &[u8], open: usize, backslash_escapes: bool) -> Option<Quoted> {
    let quote = sql[open];
    let escape = if backslash_escapes { b'\\' } else { quote };
    let mut at = open + 1;
    let mut is_disputed = None;
    loop {
        at = find(sql, at, |lanes| lanes.is(quote) | lanes.is(escape))?;
        let is_quote_next = sql.get(at + 1) == Some(&quote);
        if sql[at] == quote {
            if !backslash_escapes && sql[at - 1] == b'\\' {
                is_disputed = Some(true);
            }
            if !is_quote_next {
                return Some(Quoted { end: at + 1, is_disputed: is_disputed == Some(true) });
            }
        } else if is_quote_next {
            // Only the first escaped quote counts: that is where the other meaning ends the string.
            // 0xC2 starts a no-break space.
            is_disputed = is_disputed.or_else(|| sql.get(at + 2).map(|next| b" \t\r\n,);|'\"\xC2".contains(next)));
        }
        at += 2;
    }
}

#[inline(always)]
pub fn digits_end(sql: &[u8], start: usize) -> usize {
    find(sql, start, |lanes| !lanes.within(b'0', b'9')).unwrap_or(sql.len())
}

/// The end of the number at `start`: a digit, or a point before one.
#[inline(always)]
pub fn number_end(sql: &[u8], start: usize) -> usize {
    let end = digits_end(sql, start);
    if sql.get(end).is_some_and(|next| matches!(next | 0x20, b'.' | b'e' | b'x' | b'b' | b'o')) {
        long_number_end(sql, start, end)
    } else {
        end
    }
}

/// The digits from `start` to `end` may go on as a fraction, an exponent, or in another base.
#[cold]
fn long_number_end(sql: &[u8], start: usize, mut end: usize) -> usize {
    let digits_end = |from| digits_end(sql, from);
    match sql[end..] {
        [b'x' | b'X' | b'b' | b'B', first, ..] if sql[start..end] == *b"0" && first.is_ascii_hexdigit() => {
            return run_end(sql, end + 1, |byte| byte.is_ascii_hexdigit());
        }
        [b'o' | b'O', b'0'..=b'7', ..] | [b'x' | b'X' | b'b' | b'B' | b'o' | b'O', b'_', ..]
            if sql[start..end] == *b"0" =>
        {
            return run_end(sql, end + 1, |byte| byte.is_ascii_hexdigit() || byte == b'_');
        }
        [b'.', ..] => end = digits_end(end + 1),
        _ => {}
    }
    match sql[end..] {
        [b'e' | b'E', b'0'..=b'9', ..] => digits_end(end + 1),
        [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => digits_end(end + 2),
        _ => end,
    }
}

/// The end of `$tag$ ... $tag$`, or `None` if no such string opens at `start`.
pub fn dollar_quoted_end(sql: &[u8], start: usize) -> Option<usize> {
    let tag_end = run_end(sql, start + 1, |byte| byte != b'$' && is_word_byte(byte, Engine::Postgres));
    if sql.get(tag_end) != Some(&b'$') || sql[start + 1].is_ascii_digit() {
        return None;
    }
    let tag = &sql[start..=tag_end];
    let body = tag_end + 1;
    Some(memmem::find(&sql[body..], tag).map_or(sql.len(), |close| body + close + tag.len()))
}

/// The end of the comment at `start`, or `None` if none opens there. MySQL's `/*! ... */` is code, not a comment,
/// unless it asks for a version that no server has.
pub fn comment_end(sql: &[u8], start: usize, engine: Engine) -> Option<usize> {
    let line_end = || memchr(b'\n', &sql[start..]).map_or(sql.len(), |length| start + length);
    match (&sql[start..], engine) {
        ([b'#', ..] | [b'-', b'-'] | [b'-', b'-', 0..=b' ', ..], Engine::MySql) => Some(line_end()),
        ([b'-', b'-', ..], Engine::Postgres) => Some(line_end()),
        ([b'/', b'*', b'!', version @ ..], Engine::MySql) if !version.starts_with(b"99999") => None,
        ([b'/', b'*', body @ ..], Engine::MySql) => {
            Some(memmem::find(body, b"*/").map_or(sql.len(), |at| start + at + 4))
        }
        ([b'/', b'*', ..], Engine::Postgres) => Some(nested_comment_end(sql, start)),
        _ => None,
    }
}

fn nested_comment_end(sql: &[u8], start: usize) -> usize {
    let mut depth = 1_usize;
    let mut at = start + 2;
    while depth > 0 {
        match sql[at..] {
            [b'/', b'*', ..] => (depth, at) = (depth + 1, at + 2),
            [b'*', b'/', ..] => (depth, at) = (depth - 1, at + 2),
            [] => break,
            _ => at += 1,
        }
    }
    at
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_ends_at_the_first_byte_that_is_not_a_word_byte() {
        for engine in [Engine::MySql, Engine::Postgres] {
            for byte in 0..=u8::MAX {
                assert_eq!(
                    word_end(&[b'a', byte, b' '], 0, engine),
                    1 + usize::from(is_word_byte(byte, engine)),
                    "{byte}"
                );
            }
        }
    }
}
