//! Consoles and web pages put a no-break space in place of a space, which would join the words on both sides of it.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::bytes::{NoExpand, Regex};

static NO_BREAK_SPACE: LazyLock<Regex> = LazyLock::new(|| Regex::new("\u{a0}").expect("a valid pattern"));

pub fn with_plain_spaces(text: &[u8]) -> Cow<'_, [u8]> {
    NO_BREAK_SPACE.replace_all(text, NoExpand(b" "))
}
