//! The messages of `log_temp_files`, `log_checkpoints` and `log_autovacuum_min_duration`, in English and Chinese, and
//! those about a crash.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::language::CRASHES;
use crate::sources::slow_log::parse::event::{Event, Notice};
use crate::sources::slow_log::parse::text::{decimal, integer, leading};

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

static TEMPORARY_FILE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:temporary file: path|临时文件: 路径) .*, (?:size |大小)([0-9]+)"));
static CHECKPOINT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:checkpoint|restartpoint) complete: (?:.* total=([0-9.]+) s)?"));
static AUTOVACUUM: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"^(?:automatic (?:aggressive )?(?:vacuum|(analyze))[a-z ]* of table |自动(?:(?:积极的)?清理|(分析))表 ?)"([^."]*)\."#,
    )
});
static ELAPSED: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:elapsed: |已用时间：)([0-9.]+) s"));

/// Fills in the event's duration, and for autovacuum its database.
pub fn read<'a>(text: &'a [u8], event: &mut Event<'a>) -> Option<Notice> {
    let seconds_us = |found: Option<regex::bytes::Match>| {
        found.and_then(|found| leading(decimal::<6>, found.as_bytes())).unwrap_or(0)
    };
    if let Some(found) = TEMPORARY_FILE.captures(text) {
        event.file_bytes = leading(integer, &found[1])?;
        return Some(Notice::TemporaryFile);
    }
    if let Some(found) = CHECKPOINT.captures(text) {
        event.duration_us = seconds_us(found.get(1));
        return Some(Notice::Checkpoint);
    }
    let starts = |wording: &&str| text.starts_with(wording.as_bytes());
    if let Some((notice, _)) = CRASHES.iter().find(|(_, wordings)| wordings.iter().any(starts)) {
        return Some(*notice);
    }
    let found = AUTOVACUUM.captures(text)?;
    event.database = Some(found.get(3)?.as_bytes());
    event.duration_us = seconds_us(ELAPSED.captures(text).and_then(|elapsed| elapsed.get(1)));
    Some(if found.get(1).or(found.get(2)).is_some() { Notice::Autoanalyze } else { Notice::Autovacuum })
}
