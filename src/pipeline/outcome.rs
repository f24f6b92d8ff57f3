//! What became of each input.

use std::io;

use crate::digest::{Position, Totals};
use crate::engine::Engine;
use crate::input::OpenError;
use crate::parse::export::Assumed;

#[derive(Debug)]
pub struct Log {
    pub name: String,
    pub position: Position,
    /// The user named it, so it is meant to be a log.
    pub is_named: bool,
    /// Empty if it was not read as a log.
    pub format: String,
    pub engine: Option<Engine>,
    /// From MySQL's banner.
    pub server_version: String,
    /// Of text, after decompression.
    pub bytes: u64,
    pub totals: Totals,
    pub assumed: Assumed,
    pub problems: Vec<Problem>,
}

#[derive(Debug)]
pub enum Problem {
    /// At the start or midway.
    Unreadable(io::Error),
    NotALog {
        is_utf8: bool,
    },
    TooDeep,
    Unsupported(&'static str),
    /// `Totals::skipped` has the count and the places.
    Skipped {
        is_most: bool,
    },
    UnfinishedRecord,
}

impl From<OpenError> for Problem {
    fn from(error: OpenError) -> Self {
        match error {
            OpenError::Io(error) => Self::Unreadable(error),
            OpenError::TooDeep => Self::TooDeep,
            OpenError::Unsupported(kind) => Self::Unsupported(kind),
        }
    }
}

impl Log {
    pub fn new(name: &str, position: Position, is_named: bool) -> Self {
        let (format, server_version, totals, assumed, problems) = Default::default();
        Self {
            name: name.to_owned(),
            position,
            is_named,
            format,
            engine: None,
            server_version,
            bytes: 0,
            totals,
            assumed,
            problems,
        }
    }

    pub fn was_read(&self) -> bool {
        !self.format.is_empty()
    }

    /// Whether statements that the user meant to be counted may be missing from the report.
    pub fn lost_input(&self) -> bool {
        self.problems.iter().any(|problem| match problem {
            Problem::Unreadable(_) | Problem::TooDeep | Problem::Unsupported(_) => true,
            Problem::NotALog { .. } => self.is_named,
            Problem::Skipped { is_most } => *is_most || self.totals.skipped.too_large > 0,
            Problem::UnfinishedRecord => false,
        })
    }
}
