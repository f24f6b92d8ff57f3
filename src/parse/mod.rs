//! Log formats: where records start, and the parsers from records to `Event`s. Nothing here knows Quartz or files.
//!
//! A new format is one file that defines a `Format`, and one line in `FORMATS`.

mod carry;
mod clock;
mod event;
pub mod export;
mod mysql;
mod postgres;
mod text;

use std::io::{self, BufRead};

use bumpalo::Bump;
use jiff::tz::TimeZone;

pub use carry::{Carry, SavedCarry};
pub use event::{Event, Failure, Kind, Plan, Skip, Skipped};
pub use postgres::LinePrefix;

use crate::engine::Engine;
use crate::lang::Lang;
use clock::Clock;

/// Where two formats show on the same line, the earlier one wins, so a wrapper comes before what it wraps.
pub static FORMATS: &[&Format] = &[
    &export::syslog::FORMAT,
    &export::stamped::FORMAT,
    &postgres::jsonlog::FORMAT,
    &export::json::FORMAT,
    &postgres::csvlog::FORMAT,
    &export::table::FORMAT,
    &mysql::FORMAT,
    &postgres::stderr::FORMAT,
];

pub struct Format {
    pub name: &'static str,
    /// The offset of the first line of a sample that shows this format.
    pub detect: fn(sample: &[u8], &Options) -> Option<usize>,
    pub reading: Reading,
}

impl Format {
    pub fn is_native(&self) -> bool {
        matches!(self.reading, Reading::Native(_))
    }
}

pub enum Reading {
    /// Text as a server writes it. It is cut into blocks and parsed in parallel.
    Native(Grammar),
    /// An envelope or a table, which one reader turns back into a native format.
    Wrapped(for<'a> fn(Box<dyn BufRead + Send + 'a>, &'a Options) -> io::Result<export::Entries<'a>>),
}

pub struct Grammar {
    pub engine: Engine,
    /// Whether a block may be cut before the line that opens `ahead`. It must hold only where `parse` starts a record
    /// whatever came earlier. `behind` is the few bytes before that line.
    pub starts_record: fn(behind: &[u8], ahead: &[u8]) -> bool,
    /// Whether the server has finished writing the record that ends a growing file.
    pub is_finished: fn(last_record: &[u8]) -> bool,
    /// Returns the number of line feeds in the block.
    pub parse: for<'a> fn(block: &'a [u8], &mut Parsing<'a, '_>) -> u64,
}

/// The format that shows first in `sample`. A statement's text can imitate any format, but only inside a record.
pub fn detect(sample: &[u8], options: &Options, allowed: impl Fn(&Format) -> bool) -> Option<&'static Format> {
    const ENVELOPE_SAMPLE_BYTES: usize = 1 << 18;
    let (offset, format) = first_shown(sample, options, &allowed)?;
    if offset > 0 || !format.is_native() {
        return Some(format);
    }
    // A slice that starts inside a line has lost that line's envelope. The lines after it still have theirs.
    let rest = text::split_line(&sample[..sample.len().min(ENVELOPE_SAMPLE_BYTES)]).1;
    let later = first_shown(&[b"(cut)\n", rest].concat(), options, &allowed).map(|(_, later)| later);
    later.filter(|later| !later.is_native() && later.name != export::table::FORMAT.name).or(Some(format))
}

fn first_shown(
    sample: &[u8],
    options: &Options,
    allowed: impl Fn(&Format) -> bool,
) -> Option<(usize, &'static Format)> {
    // Enough to hold the records that a detector reads past a line.
    const MARGIN_BYTES: usize = 1 << 14;
    let (mut first, mut sample) = (None, sample);
    // Later formats are the common ones, and their early match spares the others a search of the whole sample.
    for &format in FORMATS.iter().rev().filter(|format| allowed(format)) {
        if let Some(offset) =
            (format.detect)(sample, options).filter(|&offset| first.is_none_or(|(best, _)| offset <= best))
        {
            first = Some((offset, format));
            let lines_end = offset + text::lines(&sample[offset..]).nth(2).map_or(MARGIN_BYTES, |(start, _)| start);
            sample = &sample[..sample.len().min(lines_end)];
        }
    }
    first
}

/// Whether the first line goes on, after a carriage return, as it began. It would pass for one long record.
pub fn has_lines_ended_by_cr(sample: &[u8]) -> bool {
    let line = text::split_line(sample).0;
    line.first_chunk::<5>()
        .is_some_and(|start| line.split(|&byte| byte == b'\r').skip(1).any(|part| part.starts_with(start)))
}

/// Whether a text too short to show its format could be the start of a server's first record.
pub fn opens_unfinished_record(text: &[u8]) -> bool {
    // By then every format has shown itself.
    const MAX_OPENING_BYTES: usize = 1024;
    if text.len() > MAX_OPENING_BYTES {
        return false;
    }
    let is_one_line = !text.contains(&b'\n');
    let starts_with_date = matches!(text, [b'2', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b'-', ..]);
    (is_one_line && starts_with_date)
        || (text::lines(text).count() <= 3 && (text.starts_with(b"# Time: ") || text.starts_with(b"# User@Host: ")))
}

#[derive(Default)]
pub struct Options {
    pub lang: Lang,
    /// For times that name no zone, or name one by letters that are not UTC.
    pub timezone: Option<TimeZone>,
    /// BSD syslog writes no year. Its times are taken to be the latest that are not after this.
    pub now: jiff::Timestamp,
    pub line_prefix: Option<LinePrefix>,
    pub columns: Vec<export::GivenColumn>,
    /// The engine behind a table of statements.
    pub export_engine: Option<Engine>,
}

/// What a worker remembers from block to block. It only saves time, and changes no result.
pub struct Caches<'o> {
    clock: Clock,
    prefixes: postgres::Prefixes<'o>,
}

impl<'o> Caches<'o> {
    pub fn new(options: &'o Options) -> Self {
        Self {
            clock: Clock::new(options.timezone.clone()),
            prefixes: postgres::Prefixes::new(options.line_prefix.as_ref()),
        }
    }

    /// Whether some time had no zone that could be trusted.
    pub fn assumed_zone(&self) -> bool {
        self.clock.assumed_zone
    }
}

/// The parsing of one block.
pub struct Parsing<'a, 'o> {
    /// Holds text that is not in the block as it stands, such as an unescaped string.
    pub arena: &'a Bump,
    pub caches: &'a mut Caches<'o>,
    pub events: Vec<Event<'a>>,
    /// Records that were understood, whether or not they gave an event.
    pub records: u64,
}

impl<'a, 'o> Parsing<'a, 'o> {
    pub fn new(arena: &'a Bump, caches: &'a mut Caches<'o>, expected_events: usize) -> Self {
        Self { arena, caches, events: Vec::with_capacity(expected_events), records: 0 }
    }

    pub fn skip(&mut self, line: u64, reason: Skip) {
        self.events.push(Event { kind: Kind::Skipped(reason), line, ..Event::default() });
    }
}
