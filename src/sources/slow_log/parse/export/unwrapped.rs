//! Entries as one stream of native text, and the way back from that text to the file.

use std::collections::VecDeque;
use std::io::{self, Cursor, Read};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;

use super::answer::Page;
use super::{Assumed, Entries, Entry};
use crate::engine::Engine;
use crate::sources::slow_log::parse::event::{Event, Kind, Open, Skipped, Stamp};

#[derive(Clone, Copy, Default)]
struct Origin {
    /// Among the entries that are new to this run.
    index: u64,
    /// Where the entry starts in the unwrapped text.
    text_line: u64,
    file_line: u64,
    time: Option<Stamp>,
    process: u64,
    host: u16,
    omits_errors: bool,
    is_repeated: bool,
}

#[derive(Default)]
struct Ledger {
    unclaimed: VecDeque<Origin>,
    skipped: Skipped,
    assumed: Assumed,
    page: Option<Page>,
    entries: u64,
    /// Up to the last entry with text. One that is still being written has none, and is met again by the next run.
    entries_to_last_text: u64,
    has_repeats: bool,
    /// Up to the last repeated entry that comes before any text.
    leading_repeats: u64,
    other_engine: Option<Engine>,
    /// The number of each named host, from 1 in the order in which they appear.
    hosts: HashMap<String, u16>,
}

impl Ledger {
    /// Once every number is taken, further hosts count as unnamed.
    fn host_number(&mut self, name: &str) -> u16 {
        match (self.hosts.get(name), u16::try_from(self.hosts.len() + 1)) {
            (Some(&known), _) => known,
            (None, Ok(next)) if !name.is_empty() => *self.hosts.entry(name.to_owned()).or_insert(next),
            (None, _) => 0,
        }
    }
}

/// What the reader has noted for the stages after it.
#[derive(Clone, Default)]
pub struct Origins {
    ledger: Arc<Mutex<Ledger>>,
    current: Origin,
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

    /// Set if the file is only a part of an API's answer.
    pub fn page(&self) -> Option<Page> {
        self.ledger().page
    }

    /// The name of each `Event::host`, at that index. The first is empty: it stands for records that name no host.
    pub fn host_names(&self) -> Vec<String> {
        let ledger = self.ledger();
        let mut names = vec![String::new(); ledger.hosts.len() + 1];
        ledger.hosts.iter().for_each(|(name, &number)| names[usize::from(number)].clone_from(name));
        names
    }

    /// Gives `host_names` of an earlier run their numbers again. It comes before any reading.
    pub fn number_hosts(&self, names: &[String]) {
        let mut ledger = self.ledger();
        for name in names {
            ledger.host_number(name);
        }
    }

    /// Whether an earlier export held some of the entries that are new to this file.
    pub fn has_repeats(&self) -> bool {
        self.ledger().has_repeats
    }

    /// How many new entries the next run can pass over, if the text after them holds no record yet.
    pub fn leading_repeats(&self) -> u64 {
        self.ledger().leading_repeats
    }

    /// The engine whose records in the same syslog were left out.
    pub fn other_engine(&self) -> Option<Engine> {
        self.ledger().other_engine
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
    pub(in crate::sources::slow_log::parse) fn restore(
        &mut self,
        events: &mut [Event],
        first_line: u64,
        last_line: u64,
    ) {
        let earlier_lines = *self.earlier_lines.get_or_insert(first_line - 1);
        let shared = Arc::clone(&self.ledger);
        let mut ledger = shared.lock().unwrap_or_else(PoisonError::into_inner);
        let mut advance = |current: &mut Origin, text_line| {
            while let Some(next) = ledger.unclaimed.pop_front_if(|next| next.text_line + earlier_lines <= text_line) {
                *current = next;
            }
        };
        for event in events {
            advance(&mut self.current, first_line + event.line);
            let Origin { file_line, time, process, host, omits_errors, is_repeated, .. } = self.current;
            if is_repeated && !matches!(event.kind, Kind::Open(Open::Use | Open::Banner)) {
                event.kind = Kind::Open(Open::Spent);
            }
            event.line = file_line;
            event.end = event.end.or(time);
            event.host = host;
            event.shows_errors &= !omits_errors;
            event.session = if event.session == 0 { process } else { event.session };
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
        let origins = Origins::default();
        let current = Cursor::default();
        (Self { entries, current, origins: origins.clone(), line_feeds: 0, in_mid_line: false, read_before }, origins)
    }

    fn note(&mut self, entry: &Entry) {
        let mut ledger = self.origins.ledger();
        let index = ledger.entries;
        ledger.assumed.add(entry.assumed);
        ledger.page = entry.page;
        ledger.entries += 1;
        if let Some(reason) = entry.skipped {
            ledger.skipped.add(entry.line, reason);
        }
        if entry.is_repeated {
            ledger.has_repeats = true;
            ledger.entries_to_last_text = ledger.entries;
            if entry.text.is_empty() && self.line_feeds == 0 && !self.in_mid_line {
                ledger.leading_repeats = ledger.entries;
            }
        }
        let Some(&last_byte) = entry.text.last() else { return };
        ledger.entries_to_last_text = ledger.entries;
        if !std::mem::replace(&mut self.in_mid_line, last_byte != b'\n') {
            let Entry { line: file_line, time, process, omits_errors, is_repeated, .. } = *entry;
            let text_line = self.line_feeds + 1;
            let host = ledger.host_number(&entry.host);
            ledger.unclaimed.push_back(Origin {
                index,
                text_line,
                file_line,
                time,
                process,
                host,
                omits_errors,
                is_repeated,
            });
        }
        self.line_feeds += memchr::memchr_iter(b'\n', &entry.text).count() as u64;
    }
}

impl Read for Unwrapped<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.position() == self.current.get_ref().len() as u64 {
            let Some(entry) = self.entries.next().transpose()? else { return Ok(0) };
            if entry.other_engine.is_some() {
                self.origins.ledger().other_engine = entry.other_engine;
            }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_get_the_number_of_the_host_that_their_entry_names() {
        let entry = |host: &str| Ok(Entry { text: b"text\n".to_vec(), host: host.to_owned(), ..Entry::default() });
        let (mut text, mut origins) = Unwrapped::new(Box::new(["db2", "", "db1", "db2"].map(entry).into_iter()), 0);
        io::copy(&mut text, &mut io::sink()).unwrap();
        let mut events: Vec<_> = (0..4).map(|line| Event { line, ..Event::default() }).collect();
        origins.restore(&mut events, 1, 4);
        assert_eq!(events.iter().map(|event| event.host).collect::<Vec<_>>(), [1, 0, 2, 1]);
        assert_eq!(origins.host_names(), ["", "db2", "db1"]);
    }
}
