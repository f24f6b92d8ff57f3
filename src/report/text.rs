//! Log text and ratios as a report shows them.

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
