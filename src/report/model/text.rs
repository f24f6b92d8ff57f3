//! Log text and ratios as a report shows them.

use std::sync::LazyLock;

use regex::Regex;

use crate::wording::printable;

/// A name comes from the log, so it can be of any length.
const MAX_NAME_BYTES: usize = 200;

pub fn shown(text: &str, max_bytes: usize) -> String {
    let kept = &text[..text.floor_char_boundary(max_bytes)];
    printable(kept) + if kept.len() < text.len() { "…" } else { "" }
}

pub fn name(text: &str) -> String {
    shown(text, MAX_NAME_BYTES)
}

pub fn share(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

/// A statement for one line. A long list of columns goes first, as the table and the filter say more.
pub fn brief(query: &str, max_chars: usize) -> String {
    let is_long = |text: &str| text.chars().nth(max_chars).is_some();
    let tail = query.strip_prefix("select ").filter(|_| is_long(query)).and_then(|rest| rest.split_once(" from "));
    let text = tail.map_or_else(|| query.to_owned(), |(_, tail)| format!("select … from {tail}"));
    shown(&text, text.char_indices().nth(max_chars).map_or(text.len(), |(end, _)| end))
}

/// Splits a sentence into prose and the commands that it quotes in backticks. A command has only plain characters, so
/// log text that imitates one is still harmless.
pub fn commands(text: &str) -> impl Iterator<Item = (&str, bool)> {
    static COMMAND: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"`(qrtz-digest [\w .|/>=:-]+)`").expect("a valid pattern"));
    let commands =
        COMMAND.captures_iter(text).filter_map(|found| found.get(1)).map(|found| Some((found.as_str(), true)));
    COMMAND
        .split(text)
        .zip(commands.chain([None]))
        .flat_map(|(prose, command)| [Some((prose, false)), command])
        .flatten()
}
