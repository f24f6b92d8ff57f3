//! One input while it is read. Docker and syslog mix several logs in one file, which is then read once for each.

use std::sync::Mutex;

use crate::engine::Engine;
use crate::input::{Source, StoredText};
use crate::sources::application::log::Prefix;
use crate::sources::outcome::Problem;
use crate::state::{Exports, InputPlace};

/// Which log of a file is read.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    /// The one that its start shows, which is nearly always the only one.
    First,
    Databases,
    SecondEngine(Engine),
    Applications,
}

pub struct Visit<'a> {
    pub place: InputPlace,
    pub exports: &'a Mutex<Exports>,
    /// No other file of the same server is being read at the same time.
    pub is_in_order: bool,
    /// The input may repeat the rows of another export, so it was left until it can be read in order.
    pub is_postponed: bool,
    pub part: Part,
    /// The parts that a reading has come upon and passed over.
    pub unread: Vec<Part>,
    /// It is set for a file whose lines have a collector's prefix.
    pub prefix: Option<Prefix>,
    text: Option<StoredText>,
}

impl<'a> Visit<'a> {
    pub fn new(place: InputPlace, exports: &'a Mutex<Exports>, is_in_order: bool) -> Self {
        Self {
            place,
            exports,
            is_in_order,
            is_postponed: false,
            part: Part::First,
            unread: Vec::new(),
            prefix: None,
            text: None,
        }
    }

    /// Notes that the source may mix several logs, and makes sure that it can be read again.
    pub fn expect_parts<'s>(&mut self, source: Source<'s>, prefix: Prefix) -> Result<Source<'s>, Problem> {
        let source =
            if source.stored.is_some() { source } else { StoredText::spool(source).map_err(Problem::Unreadable)? };
        self.prefix = Some(prefix);
        self.text.clone_from(&source.stored);
        Ok(source)
    }

    /// Turns to the next unread part, and returns the text to read it from.
    pub fn next_part(&mut self) -> Option<StoredText> {
        self.part = self.unread.pop()?;
        self.is_in_order = true;
        self.text.clone()
    }
}
