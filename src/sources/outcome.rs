//! What became of each input.

use std::borrow::Cow;
use std::io;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use regex::bytes::Regex;

use super::application::ApplicationFile;
use super::application::log::Dating;
use super::lookalike::Lookalike;
use super::slow_log::digest::{Position, Totals};
use super::slow_log::parse::export::Assumed;
use super::slow_log::parse::export::answer::Page;
use super::snapshot::{self, Damage, Refusal, Snapshot};
use crate::engine::Engine;
use crate::input::OpenError;

#[derive(Debug)]
pub struct Input {
    pub name: String,
    pub position: Position,
    /// The user named it, so it is meant to be a log.
    pub is_named: bool,
    /// `--state` passed over a part that an earlier run had read.
    pub is_resumed: bool,
    /// It is an export, and rows that an earlier one held too were left out.
    pub has_repeated_rows: bool,
    /// One for each host, if it is an export.
    pub export_links: Vec<ExportLink>,
    /// The format is empty if the input was not read as a log.
    pub format: String,
    pub engine: Option<Engine>,
    /// The version that MySQL's banner gives.
    pub server_version: String,
    /// The bytes of text, after decompression.
    pub bytes: u64,
    /// The time of modification of its file, or of its member of an archive.
    pub modified_us: Option<i64>,
    pub totals: Totals,
    pub assumed: Assumed,
    /// Where the dates of an application's log come from.
    pub dating: Dating,
    pub problems: Vec<Problem>,
    /// What it holds, if it is the output of the snapshot script.
    pub snapshots: Vec<Arc<Snapshot>>,
    /// What it holds, if it is one of the application's files.
    pub application: Option<ApplicationFile>,
}

/// Ties what an export holds of one host to the other exports that share rows with it, and so are the same server's.
#[derive(Debug)]
pub struct ExportLink {
    pub host: String,
    /// The name that the files of all those exports go by.
    pub series: String,
    pub keys: Vec<ExportKey>,
}

/// An export's folder, and its number among that folder's exports.
pub type ExportKey = (String, usize);

#[derive(Debug)]
pub enum Problem {
    /// At the start or midway.
    Unreadable(io::Error),
    NotALog(Content),
    TooDeep,
    Unsupported(&'static str),
    /// `Totals::skipped` has the count and the places.
    Skipped {
        is_most: bool,
    },
    UnfinishedRecord,
    NoSnapshot(Refusal),
    DamagedSnapshot(Damage),
    /// An API's answer that says that it has more pages.
    OnePage(Page),
    /// It repeats a piece of another log in its folder, and was left out.
    Excerpt,
    /// A configuration, or a thread dump in JSON, that its parser refuses.
    BadSyntax {
        line: usize,
    },
}

/// What a file that shows no format seems to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Text,
    /// Text of a kind that is often given by mistake.
    Lookalike(Lookalike),
    /// What a client printed for a query, such as a list of triggers or of lock waits.
    QueryResult,
    /// MySQL's general log, which has statements and no durations.
    GeneralLog,
    /// Text that is not UTF-8.
    OtherEncoding,
    /// Text whose lines end in a carriage return alone.
    CarriageReturns,
    /// Or UTF-16 without a byte order mark.
    Binary,
    /// An office document that is not read, such as an .xls workbook.
    Document,
}

/// A client's borders and row counts, or a first line that names a column of Quartz's tables or of a view of sessions.
static QUERY_RESULT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"(?xmi-u) ^ \x20* (?: \+? -{2,} \+ [-+]* | \*+ \x20 1\. \x20 row \x20 \*+ | -\[ \x20 RECORD \x20 1 \x20 \] .*
                          | \( \d+ \x20 rows? \) | \d+ \x20 rows? \x20 in \x20 set .* ) \s* $
        | \A [\w\x20\t,;|"]* \b (?: sched_name | trigger_(?:name|state) | (?:waiting|blocking|blocked|trx)_\w+ | wait_event ) \b
             [\w\x20\t,;|"]* \r? $"#,
    )
    .expect("a valid pattern")
});
static GENERAL_LOG_ENTRY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m-u)^[\d :.TZ+-]*\t+ *\d+ (?:Query|Execute|Connect)\t").expect("a valid pattern"));

impl Content {
    pub fn of(sample: &[u8]) -> Self {
        match str::from_utf8(sample) {
            _ if sample.contains(&0) => Self::Binary,
            // The sample may end inside a character.
            Err(error) if error.error_len().is_some() => Self::OtherEncoding,
            _ if sample.trim_ascii().contains(&b'\r') && !sample.contains(&b'\n') => Self::CarriageReturns,
            _ if Self::is_general_log(sample) => Self::GeneralLog,
            _ if QUERY_RESULT.is_match(sample) => Self::QueryResult,
            _ => Lookalike::of(sample).map_or(Self::Text, Self::Lookalike),
        }
    }

    pub fn is_general_log(sample: &[u8]) -> bool {
        GENERAL_LOG_ENTRY.is_match(sample)
    }

    /// UTF-8 with ordinary line ends.
    pub fn is_plain_text(self) -> bool {
        matches!(self, Self::Text | Self::Lookalike(_) | Self::QueryResult | Self::GeneralLog)
    }
}

impl From<OpenError> for Problem {
    fn from(error: OpenError) -> Self {
        match error {
            OpenError::Io(error) => Self::Unreadable(error),
            OpenError::TooDeep => Self::TooDeep,
            OpenError::Unsupported(kind) => Self::Unsupported(kind),
            OpenError::OtherDocument => Self::NotALog(Content::Document),
        }
    }
}

impl Input {
    pub fn new(name: &str, position: Position, is_named: bool) -> Self {
        let (format, server_version, totals, assumed, problems) = Default::default();
        Self {
            name: name.to_owned(),
            position,
            is_named,
            is_resumed: false,
            has_repeated_rows: false,
            export_links: Vec::new(),
            format,
            engine: None,
            server_version,
            bytes: 0,
            modified_us: None,
            dating: Dating::Stated,
            totals,
            assumed,
            problems,
            snapshots: Vec::new(),
            application: None,
        }
    }

    pub fn was_read(&self) -> bool {
        !self.format.is_empty()
    }

    pub fn file_name(&self) -> Cow<'_, str> {
        Path::new(&self.name).file_name().unwrap_or_default().to_string_lossy()
    }

    pub fn is_snapshot(&self) -> bool {
        self.format == snapshot::FORMAT_NAME
    }

    /// Whether the user should hear of this file. One that was passed over may be a log saved in another form.
    pub fn deserves_note(&self) -> bool {
        self.lost_input()
            || self.problems.iter().any(|problem| match problem {
                Problem::NotALog(content) => !content.is_plain_text() && *content != Content::Binary,
                _ => true,
            })
    }

    /// Whether statements that the user meant to be counted may be missing from the report.
    pub fn lost_input(&self) -> bool {
        self.problems.iter().any(|problem| match problem {
            Problem::NotALog(_) => self.is_named,
            Problem::BadSyntax { .. } | Problem::Unreadable(_) | Problem::TooDeep | Problem::Unsupported(_) => true,
            Problem::Skipped { is_most } => *is_most || self.totals.skipped.too_large > 0,
            Problem::NoSnapshot(_) | Problem::DamagedSnapshot(_) => true,
            Problem::UnfinishedRecord | Problem::OnePage(_) | Problem::Excerpt => false,
        })
    }
}
