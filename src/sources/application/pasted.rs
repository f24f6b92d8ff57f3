//! Takes out what a terminal, a web page or a chat adds to text. The application's files often reach us through those.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::bytes::{NoExpand, Regex};

use super::byte_pattern;
use crate::spaces::with_plain_spaces;

/// A terminal's colour codes, and the NULs with which a crash or a fixed-width export pads a line.
static INVISIBLE: LazyLock<Regex> = LazyLock::new(|| byte_pattern(r"\x1b\[[0-9;]*[mK]|\x00+"));
static CODE_FENCE: LazyLock<Regex> = LazyLock::new(|| byte_pattern(r"(?m-u)^(?:```|~~~)+ ?\w*[ \t\r]*$"));

fn replaced<'a>(text: Cow<'a, [u8]>, pattern: &Regex, replacement: &[u8]) -> Cow<'a, [u8]> {
    match pattern.replace_all(&text, NoExpand(replacement)) {
        Cow::Owned(changed) => Cow::Owned(changed),
        Cow::Borrowed(_) => text,
    }
}

/// Some lines as their reader saw them.
pub fn plain(text: &[u8]) -> Cow<'_, [u8]> {
    // This runs for single lines too, and for those one search costs far less than two patterns do.
    match memchr::memchr3(0x1b, 0, "\u{a0}".as_bytes()[0], text) {
        Some(_) => replaced(with_plain_spaces(text), &INVISIBLE, b""),
        None => Cow::Borrowed(text),
    }
}

/// A whole file without the Markdown fence around it. Its lines keep their numbers.
pub fn plain_document(text: &[u8]) -> Cow<'_, [u8]> {
    replaced(plain(text), &CODE_FENCE, b"")
}

/// Whether a sample that has NULs is text all the same. A binary file is no UTF-8, and UTF-16 has a NUL beside each letter.
pub fn is_padded_text(sample: &[u8]) -> bool {
    let is_utf8 = str::from_utf8(sample).err().is_none_or(|error| error.error_len().is_none());
    let starts_with_nul = sample.iter().take_while(|&&byte| byte != b'\n').any(|&byte| byte == 0);
    is_utf8 && !starts_with_nul && !sample.windows(5).any(|bytes| matches!(bytes, [0, b'a'..=b'z', 0, b'a'..=b'z', 0]))
}
