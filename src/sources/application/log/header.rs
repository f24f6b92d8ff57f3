//! What a layout puts before a message, apart from its time: the level, the process id and the thread.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

use super::stamp::Stamp;
use crate::sources::application::byte_pattern;

/// Every usual layout has its time or its level within this much of a line's start.
pub const HEADER_BYTES: usize = 160;
/// An instance id has a host's name in it, so the name of its thread can reach further.
const THREAD_BYTES: usize = 400;

/// The second form has a colour code before it that has lost its ESC.
static LEVEL: LazyLock<Regex> = LazyLock::new(|| {
    byte_pattern(
        r"(?x-u) ^(?:trce|dbug|info|warn|fail|crit):
          | (?:\b|\[\d\dm) (?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL|SEVERE|DBG|INF|WRN|ERR|FTL) \b",
    )
});
static QUARTZ_THREAD: LazyLock<Regex> =
    LazyLock::new(|| byte_pattern("_MisfireHandler|_ClusterManager|_QuartzSchedulerThread"));
/// Spring Boot writes this after the process id.
pub static AFTER_PROCESS_ID: LazyLock<Finder> = LazyLock::new(|| Finder::new("---"));

/// A process often has a file for each of these. The history stores them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Level {
    Debug,
    Info,
    Warning,
    Error,
}

/// When a record was written, and by whom.
#[derive(Clone, Default)]
pub struct Header {
    pub stamp: Option<Stamp>,
    pub level: Option<Level>,
    pub process_id: Option<u32>,
    /// In the name of a thread of Quartz's own, what stands for its scheduler: the name, or `name-id`. A layout may have
    /// cut off its start. It is empty for any other thread.
    pub owner: String,
    /// `owner` is a whole `name-id`.
    pub names_instance: bool,
}

impl Level {
    pub fn named(name: &[u8]) -> Option<Self> {
        match name.first()?.to_ascii_uppercase() {
            b'T' | b'D' | b'V' => Some(Self::Debug),
            b'I' => Some(Self::Info),
            b'W' => Some(Self::Warning),
            b'E' | b'F' | b'S' | b'C' => Some(Self::Error),
            _ => None,
        }
    }

    pub fn find(header: &[u8]) -> Option<Self> {
        let word = LEVEL.find(header)?.as_bytes();
        Self::named(if word.starts_with(b"[") { &word["[00m".len()..] } else { word })
    }
}

pub fn has_level(header: &[u8]) -> bool {
    LEVEL.is_match(header)
}

/// The number at the end of the text, before any spaces and colour codes, and the text before that number.
pub fn last_number(mut text: &[u8]) -> Option<(&[u8], u32)> {
    loop {
        text = text.trim_ascii_end();
        let Some(code) = text.strip_suffix(b"m") else { break };
        let start = code.iter().rposition(|byte| !b"0123456789;".contains(byte))?;
        text = code[..=start].strip_suffix(b"\x1b[")?;
    }
    let start = text.iter().rposition(|byte| !byte.is_ascii_digit()).map_or(0, |last| last + 1);
    Some((&text[..start], str::from_utf8(&text[start..]).ok()?.parse().ok()?))
}

/// In Spring Boot's layout it follows the level, or the ids of a trace in brackets.
fn process_id(header: &[u8]) -> Option<u32> {
    let mark = AFTER_PROCESS_ID.find(header)?;
    let (before, id) = last_number(&header[..mark])?;
    let follows_level = before.trim_ascii_end().last().is_some_and(|&byte| byte.is_ascii_uppercase() || byte == b']');
    (follows_level && header[mark..].starts_with(b"--- [")).then_some(id)
}

impl Header {
    /// `line` is the first of a record in a text layout.
    pub fn of_text(line: &[u8], stamp: Option<Stamp>) -> Self {
        let header = &line[..line.len().min(HEADER_BYTES)];
        Self { stamp, level: Level::find(header), process_id: process_id(header), ..Self::of_thread(line) }
    }

    /// `text` is a thread's name, or a line that has one near its start.
    pub fn of_thread(text: &[u8]) -> Self {
        const HELPER_PREFIX: &str = "QuartzScheduler_";
        let Some(ending) = QUARTZ_THREAD.find(&text[..text.len().min(THREAD_BYTES)]) else { return Self::default() };
        let before = String::from_utf8_lossy(&text[..ending.start()]);
        let field = before.rsplit(['[', '(', '|', '\t']).next().unwrap_or_default();
        let instance = field.split_once(HELPER_PREFIX).map(|(_, instance)| instance);
        // Without that prefix, an earlier word may be another field of the layout, such as a user.
        let owner = instance.or_else(|| field.rsplit(' ').next()).unwrap_or_default();
        Self { owner: owner.to_owned(), names_instance: instance.is_some(), ..Self::default() }
    }
}
