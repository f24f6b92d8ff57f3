//! What the wrapped formats share: logs inside an envelope (syslog, a container runtime, a cloud's JSON) and statements
//! exported as a table.
//!
//! Each is turned back into the text of a native format, so that one parser serves it however it travelled.

pub mod answer;
pub mod cell;
pub mod columns;
pub mod order;
pub mod repeats;
pub mod row;
pub mod row_list;
pub mod start_time;
mod unwrapped;

use std::io::{self, BufRead, Read};

pub use unwrapped::{Origins, Unwrapped};

use super::event::{Skip, Stamp};
use crate::engine::Engine;
use crate::limits::MAX_RECORD_BYTES;

pub type Entries<'a> = Box<dyn Iterator<Item = io::Result<Entry>> + Send + 'a>;

/// Native text, and what its envelope said of it.
#[derive(Debug, Default)]
pub struct Entry {
    /// The line's number in the file as the user has it.
    pub line: u64,
    /// With its line ending, unless the next entry goes on with the same line.
    pub text: Vec<u8>,
    /// For text that has no time or process id of its own.
    pub time: Option<Stamp>,
    /// The time that an export gives its row, which may be the start. Other exports of the row give the same.
    pub stated_us: Option<i64>,
    /// Set for a row of `mysql.slow_log`, whose time has two possible meanings.
    pub execution: Option<start_time::Execution>,
    /// The export was sorted, so the entry may have another number once the file has grown.
    pub is_reordered: bool,
    /// An earlier export of the same server held it.
    pub is_repeated: bool,
    /// Set on an entry without text that stands for a record of a second engine in the same syslog.
    pub other_engine: Option<Engine>,
    pub process: u64,
    /// The host or instance that wrote it. Empty if the envelope names none.
    pub host: String,
    pub skipped: Option<Skip>,
    pub assumed: Assumed,
    /// It is from a list of slow statements, which has no place for errors, whatever its native format has.
    pub omits_errors: bool,
    /// Set on a last entry without text, if the file is only a part of an API's answer.
    pub page: Option<answer::Page>,
}

/// What had to be taken for granted.
#[derive(Clone, Copy, Debug, Default)]
pub struct Assumed {
    pub zone: bool,
    pub year: bool,
    pub engine: bool,
    /// The meaning of `start_time` in `mysql.slow_log`, where the rows do not show it.
    pub start_time: Option<start_time::Meaning>,
}

impl Assumed {
    fn add(&mut self, other: Self) {
        self.zone |= other.zone;
        self.year |= other.year;
        self.engine |= other.engine;
        self.start_time = self.start_time.or(other.start_time);
    }
}

impl Entry {
    /// Another program's line in the same envelope, which is no loss.
    pub fn foreign(line: u64) -> Self {
        Self { line, ..Self::default() }
    }

    pub fn skipped(line: u64, reason: Skip) -> Self {
        Self { line, skipped: Some(reason), ..Self::default() }
    }
}

/// The lines of a stream with their numbers and endings. A line over the limit is `None`.
pub fn numbered_lines<'a>(
    mut source: impl BufRead + Send + 'a,
) -> impl Iterator<Item = io::Result<(u64, Option<Vec<u8>>)>> + Send + 'a {
    (1..).map_while(move |number| {
        let mut line = Vec::new();
        match source.by_ref().take(MAX_RECORD_BYTES as u64).read_until(b'\n', &mut line) {
            Ok(0) => None,
            Ok(MAX_RECORD_BYTES) => Some(source.skip_until(b'\n').map(|_| (number, None))),
            read => Some(read.map(|_| (number, Some(line)))),
        }
    })
}
