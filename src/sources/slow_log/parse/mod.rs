//! Log formats: where records start, and the parsers from records to `Event`s. Nothing here knows Quartz or files.
//!
//! `formats/` has a file for each. The other modules are what they share.

mod carry;
mod client;
mod clock;
mod detect;
mod event;
pub mod export;
mod formats;
mod innodb;
mod innodb_waits;
mod plan;
mod postgres;
mod text;

use std::io::{self, BufRead};

use bumpalo::Bump;
use jiff::tz::TimeZone;

pub use carry::{Carry, SavedCarry};
pub use detect::{detect, has_lines_ended_by_cr, opens_unfinished_record};
pub use event::{Event, Failure, Kind, Notice, Open, Plan, Skip, Skipped};
pub use export::columns::GivenColumn;
pub use formats::{CONTAINER, FORMATS, SYSLOG};
pub use postgres::language::{ERRORS as POSTGRES_ERRORS, News};
pub use postgres::prefix::LinePrefix;
pub use postgres::{PlanNode, plan_nodes};

use crate::engine::Engine;
use crate::lang::Lang;
use clock::Clock;
use postgres::prefix::Prefixes;

pub struct Format {
    pub name: &'static str,
    /// The offset of the first line of a sample that shows this format.
    pub detect: fn(sample: &[u8], &Options) -> Option<usize>,
    pub decoder: Decoder,
}

impl Format {
    pub fn is_native(&self) -> bool {
        matches!(self.decoder, Decoder::Native(_))
    }
}

pub enum Decoder {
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

#[derive(Clone, Default)]
pub struct Options {
    pub lang: Lang,
    /// For times that name no zone, or name one by letters that are not UTC.
    pub timezone: Option<TimeZone>,
    /// BSD syslog writes no year. Its times are taken to be the latest that are not after this.
    pub now: jiff::Timestamp,
    pub line_prefix: Option<LinePrefix>,
    pub columns: Vec<GivenColumn>,
    /// The engine behind a table of statements, and the one that is read from a syslog.
    pub export_engine: Option<Engine>,
}

/// What a worker remembers from block to block. It only saves time, and changes no result.
pub struct Caches<'o> {
    clock: Clock,
    prefixes: Prefixes<'o>,
}

impl<'o> Caches<'o> {
    pub fn new(options: &'o Options) -> Self {
        Self { clock: Clock::new(options.timezone.clone()), prefixes: Prefixes::new(options.line_prefix.as_ref()) }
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
    /// `events` is an empty list, whose memory is used again.
    pub fn new(arena: &'a Bump, caches: &'a mut Caches<'o>, events: Vec<Event<'a>>) -> Self {
        Self { arena, caches, events, records: 0 }
    }

    pub fn skip(&mut self, line: u64, reason: Skip) {
        self.events.push(Event { kind: Kind::Skipped(reason), line, ..Event::default() });
    }
}
