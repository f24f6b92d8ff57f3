//! Entries as one stream of native text, and the way back from that text to the file.

use std::collections::VecDeque;
use std::io::{self, Cursor, Read};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{Assumed, Entries};
use crate::parse::event::{Event, Kind, Open, Skipped, Stamp};

#[derive(Clone, Copy, Default)]
struct Origin {
    /// Where the entry starts in the unwrapped text.
    text_line: u64,
    file_line: u64,
    time: Option<Stamp>,
    process: u64,
    stream: u64,
}

#[derive(Default)]
struct Ledger {
    unclaimed: VecDeque<Origin>,
    skipped: Skipped,
    assumed: Assumed,
}

/// What the reader has noted for the stages after it.
#[derive(Clone, Default)]
pub struct Origins {
    ledger: Arc<Mutex<Ledger>>,
    current: Origin,
    last_stream: u64,
}

impl Origins {
    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The entries that could not be read, and what was assumed of the others.
    pub fn remarks(&self) -> (Skipped, Assumed) {
        let ledger = self.ledger();
        (ledger.skipped.clone(), ledger.assumed)
    }

    /// Gives the events of the block that spans `first_line..=last_line` their lines in the file.
    pub(in crate::parse) fn restore(&mut self, events: &mut Vec<Event>, first_line: u64, last_line: u64) {
        let shared = Arc::clone(&self.ledger);
        let mut ledger = shared.lock().unwrap_or_else(PoisonError::into_inner);
        let mut advance = |current: &mut Origin, text_line| {
            while let Some(next) = ledger.unclaimed.pop_front_if(|next| next.text_line <= text_line) {
                *current = next;
            }
        };
        for mut event in std::mem::take(events) {
            advance(&mut self.current, first_line + event.line);
            let Origin { file_line, time, process, stream, .. } = self.current;
            let last_stream = std::mem::replace(&mut self.last_stream, stream);
            if last_stream != stream && last_stream != 0 {
                events.push(Event { kind: Kind::Open(Open::Banner), ..Event::default() });
            }
            (event.line, event.end) = (file_line, event.end.or(time));
            event.session = if event.session == 0 { process } else { event.session };
            events.push(event);
        }
        advance(&mut self.current, last_line);
    }
}

pub struct Unwrapped<'a> {
    entries: Entries<'a>,
    current: Cursor<Vec<u8>>,
    origins: Origins,
    text_bytes: u64,
    line_feeds: u64,
    in_mid_line: bool,
    read_before_bytes: u64,
}

impl<'a> Unwrapped<'a> {
    /// An earlier run read the first `read_before_bytes` of the text, and they are passed over.
    pub fn new(entries: Entries<'a>, read_before_bytes: u64) -> (Self, Origins) {
        let origins = Origins::default();
        let current = Cursor::default();
        (
            Self {
                entries,
                current,
                origins: origins.clone(),
                text_bytes: 0,
                line_feeds: 0,
                in_mid_line: false,
                read_before_bytes,
            },
            origins,
        )
    }
}

impl Read for Unwrapped<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.position() == self.current.get_ref().len() as u64 {
            let Some(entry) = self.entries.next().transpose()? else { return Ok(0) };
            let (is_new, text_line) = (self.text_bytes >= self.read_before_bytes, self.line_feeds + 1);
            let continues_line = self.in_mid_line;
            self.text_bytes += entry.text.len() as u64;
            self.line_feeds += memchr::memchr_iter(b'\n', &entry.text).count() as u64;
            self.in_mid_line = entry.text.last().map_or(continues_line, |&last| last != b'\n');
            if !is_new {
                continue;
            }
            let mut ledger = self.origins.ledger();
            let (all, own) = (&mut ledger.assumed, entry.assumed);
            *all = Assumed { zone: all.zone || own.zone, year: all.year || own.year, engine: all.engine || own.engine };
            if let Some(reason) = entry.skipped {
                ledger.skipped.add(entry.line, reason);
            } else if !continues_line {
                ledger.unclaimed.push_back(Origin {
                    text_line,
                    file_line: entry.line,
                    time: entry.time,
                    process: entry.process,
                    stream: entry.stream,
                });
            }
            self.current = Cursor::new(entry.text);
        }
        self.current.read(buffer)
    }
}
