//! What the id of a scheduler's instance tells.

/// When Java's Quartz generated the id, which it makes of the host's name and the time in milliseconds.
pub fn generated_at_ms(id: &str) -> Option<i64> {
    const DIGITS: usize = 13;
    let digits =
        id.get(id.len().checked_sub(DIGITS)?..).filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()));
    digits?.parse().ok()
}
