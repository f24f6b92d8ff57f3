//! Entries as one stream of native text, and the way back from that text to the file.

use std::collections::VecDeque;
use std::io::{self, Cursor, Read};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{Assumed, Entries, Entry};
use crate::parse::event::{Event, Kind, Open, Skipped, Stamp};

#[derive(Clone, Copy, Default)]
struct Origin {
    /// Among the entries that are new to this run.
    index: u64,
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
    entries: u64,
    /// Up to the last entry with text. One that is still being written has none, and is met again by the next run.
    entries_to_last_text: u64,
}

/// What the reader has noted for the stages after it.
#[derive(Clone, Default)]
pub struct Origins {
    ledger: Arc<Mutex<Ledger>>,
    current: Origin,
    last_stream: u64,
    /// Lines of text that earlier runs read.
    earlier_lines: Option<u64>,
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

    pub fn has_only_foreign_entries(&self) -> bool {
        let ledger = self.ledger();
        ledger.entries > 0 && ledger.entries_to_last_text == 0
    }

    /// How many new entries the next run can pass over. Bytes would not do: a syslog message grows as pieces arrive.
    pub fn entries_read(&self, has_unfinished_record: bool) -> u64 {
        let ledger = self.ledger();
        let unfinished = ledger.unclaimed.front().filter(|_| has_unfinished_record);
        unfinished.map_or(ledger.entries_to_last_text, |origin| origin.index)
    }

    /// Gives the events of the block that spans `first_line..=last_line` their lines in the file.
    pub(in crate::parse) fn restore(&mut self, events: &mut Vec<Event>, first_line: u64, last_line: u64) {
        let earlier_lines = *self.earlier_lines.get_or_insert(first_line - 1);
        let shared = Arc::clone(&self.ledger);
        let mut ledger = shared.lock().unwrap_or_else(PoisonError::into_inner);
        let mut advance = |current: &mut Origin, text_line| {
            while let Some(next) = ledger.unclaimed.pop_front_if(|next| next.text_line + earlier_lines <= text_line) {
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
    line_feeds: u64,
    in_mid_line: bool,
    read_before: u64,
}

impl<'a> Unwrapped<'a> {
    /// An earlier run read the first `read_before` entries, and they are passed over.
    pub fn new(entries: Entries<'a>, read_before: u64) -> (Self, Origins) {
        let (origins, current) = (Origins::default(), Cursor::default());
        (Self { entries, current, origins: origins.clone(), line_feeds: 0, in_mid_line: false, read_before }, origins)
    }

    fn note(&mut self, entry: &Entry) {
        let mut ledger = self.origins.ledger();
        let (all, own, index) = (ledger.assumed, entry.assumed, ledger.entries);
        ledger.assumed =
            Assumed { zone: all.zone || own.zone, year: all.year || own.year, engine: all.engine || own.engine };
        ledger.entries += 1;
        if let Some(reason) = entry.skipped {
            ledger.skipped.add(entry.line, reason);
        }
        let Some(&last_byte) = entry.text.last() else { return };
        ledger.entries_to_last_text = ledger.entries;
        if !std::mem::replace(&mut self.in_mid_line, last_byte != b'\n') {
            let Entry { line: file_line, time, process, stream, .. } = *entry;
            let text_line = self.line_feeds + 1;
            ledger.unclaimed.push_back(Origin { index, text_line, file_line, time, process, stream });
        }
        self.line_feeds += memchr::memchr_iter(b'\n', &entry.text).count() as u64;
    }
}

impl Read for Unwrapped<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.position() == self.current.get_ref().len() as u64 {
            let Some(entry) = self.entries.next().transpose()? else { return Ok(0) };
            if self.read_before > 0 {
                self.read_before -= 1;
                continue;
            }
            self.note(&entry);
            self.current = Cursor::new(entry.text);
        }
        self.current.read(buffer)
    }
}
