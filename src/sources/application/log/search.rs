//! Finds the records of a block that matter. Only those are parsed, as most of a log is about other things.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::from_fn;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use memchr::memmem::Finder;

use super::calendar::Timing;
use super::header::{AFTER_PROCESS_ID, HEADER_BYTES, Header, Level, last_number};
use super::layout::{self, header_at, line_starts, record_around, record_starts, starts_record};
use super::messages::{self, ANY_FRAGMENT, Event};
use super::sign::Sign;
use super::stamp::Stamp;
use crate::limits::MAX_TRACE_BYTES;

/// A record without events only shows that its process was alive, and what its clock read.
#[derive(Clone)]
pub struct Record {
    pub header: Header,
    pub events: Arc<[Event]>,
}

#[derive(Default)]
pub struct Found {
    /// These are in the file's order.
    pub records: Vec<Record>,
    pub names_loggers: bool,
    pub has_cut_trace: bool,
}

impl Found {
    pub fn has_messages(&self) -> bool {
        self.records.iter().any(|record| !record.events.is_empty())
    }
}

pub fn search(text: &[u8], timing: &Timing) -> Found {
    let mut parser = Parser::default();
    let mut records = Vec::new();
    let errors = worker_errors(text);
    let mut landmarks = landmarks(text, timing);
    landmarks.extend(&errors);
    let mut landmarks = landmarks.into_iter().peekable();
    let worker_error: Arc<[Event]> = [Event::Sign(Sign::WorkerError, 1)].into();
    let landmark = |start| {
        let header = header_at(text, start);
        let is_error = header.level == Some(Level::Error) && errors.binary_search(&start).is_ok();
        Record { header, events: if is_error { worker_error.clone() } else { Arc::default() } }
    };
    let mut searched = 0;
    while let Some((range, record)) = parser.next(text, searched) {
        searched = range.end;
        if !record.events.is_empty() {
            records.extend(from_fn(|| landmarks.next_if(|&start| start < range.start)).map(landmark));
            landmarks.next_if_eq(&range.start);
            records.push(record);
        }
    }
    records.extend(landmarks.map(landmark));
    Found { records, names_loggers: layout::names_loggers(text), has_cut_trace: parser.has_cut_trace }
}

/// In an incident a log says the same again and again, so a record that differs only in its time is not parsed again.
#[derive(Default)]
struct Parser<'a> {
    /// The key is the text before a record's time, and the text after it.
    known: HashMap<[&'a [u8]; 2], Record>,
    /// The last record was such a repeat, so the next may well be one, and need not be searched.
    is_repeating: bool,
    has_cut_trace: bool,
}

impl<'a> Parser<'a> {
    /// The first record from `start` on that has a fragment of a known message.
    fn next(&mut self, text: &'a [u8], start: usize) -> Option<(Range<usize>, Record)> {
        let following = self.is_repeating.then(|| record_around(text, start, start));
        if let Some(repeat) = following.and_then(|range| Some((range.clone(), self.repeat(&text[range])?))) {
            return Some(repeat);
        }
        let range = record_around(text, start, ANY_FRAGMENT.find_at(text, start)?.start());
        let repeat = self.repeat(&text[range.clone()]);
        self.is_repeating = repeat.is_some();
        Some((range.clone(), repeat.unwrap_or_else(|| self.remembered(text, range))))
    }

    fn stamp_and_key(record: &[u8]) -> Option<(Stamp, [&[u8]; 2])> {
        /// A longer record has a stack trace, whose message or thread seldom repeats within a block.
        const MAX_REPEATED_BYTES: usize = 1 << 10;
        (record.len() <= MAX_REPEATED_BYTES).then(|| layout::around_stamp(record))?
    }

    fn repeat(&self, record: &'a [u8]) -> Option<Record> {
        let (stamp, key) = Self::stamp_and_key(record)?;
        let Record { header, events } = self.known.get(&key)?;
        Some(Record { header: Header { stamp: Some(stamp), ..header.clone() }, events: events.clone() })
    }

    fn remembered(&mut self, text: &'a [u8], range: Range<usize>) -> Record {
        let record = self.parse(text, range.clone());
        // The first time in a line may be a collector's, or another field's.
        if let Some((_, key)) =
            Self::stamp_and_key(&text[range]).filter(|(stamp, _)| record.header.stamp == Some(*stamp))
        {
            self.known.insert(key, record.clone());
        }
        record
    }

    fn parse(&mut self, text: &[u8], range: Range<usize>) -> Record {
        let (header, mut message) = layout::record_at(text, range);
        if message.len() > MAX_TRACE_BYTES && !messages::is_thread_dump(&message) {
            message.truncate(message.floor_char_boundary(MAX_TRACE_BYTES));
            self.has_cut_trace = true;
        }
        Record { header, events: messages::events(&message).into() }
    }
}

/// The starts of the lines that have the level ERROR and the name of a worker's thread, in their order. A dispatcher that
/// keeps a task's exception in a table often logs no more than that.
fn worker_errors(text: &[u8]) -> Vec<usize> {
    static ERROR: LazyLock<Finder> = LazyLock::new(|| Finder::new("ERROR"));
    static WORKER: LazyLock<Finder> = LazyLock::new(|| Finder::new("_Worker-"));
    let mut starts = Vec::new();
    let mut searched = 0;
    while let Some(found) = ERROR.find(&text[searched..]) {
        let start = layout::line_start(text, searched + found);
        searched = memchr::memchr(b'\n', &text[start..]).map_or(text.len(), |length| start + length);
        if WORKER.find(&text[start..searched]).is_some() {
            starts.push(start);
        }
    }
    starts
}

/// The starts of the records that show how long each process lived, and how the days passed.
fn landmarks(text: &[u8], timing: &Timing) -> BTreeSet<usize> {
    let stamped = |start: usize| Some((start, header_at(text, start).stamp?));
    let Some(first) = record_starts(text).find_map(stamped) else { return BTreeSet::new() };
    let last = record_starts(text).rev().find_map(stamped).unwrap_or(first);
    let mut starts = BTreeSet::from([first.0, last.0]);
    starts.extend(ends_of_processes(text));
    if timing.needs_records_between(first.1, last.1) {
        starts.extend(turns_of_the_clock(text));
    }
    starts
}

/// The first and the last line of each process id.
fn ends_of_processes(text: &[u8]) -> impl Iterator<Item = usize> {
    let mut ends = BTreeMap::<u32, [usize; 2]>::new();
    for mark in AFTER_PROCESS_ID.find_iter(text) {
        // The number stands just before the mark, perhaps with two colour codes between.
        const NEARBY_BYTES: usize = 32;
        if let Some((_, id)) = last_number(&text[mark.saturating_sub(NEARBY_BYTES)..mark]) {
            ends.entry(id).or_insert([mark; 2])[1] = mark;
        }
    }
    let starts = ends.into_values().flatten().map(|mark| layout::line_start(text, mark));
    starts.filter(|&start| starts_record(&text[start..]))
}

/// The lines before and after each change of the day, and each step back of the time.
fn turns_of_the_clock(text: &[u8]) -> Vec<usize> {
    let mut starts = Vec::new();
    let mut before: Option<(usize, Stamp)> = None;
    let mut minute: &[u8] = b"";
    for start in line_starts(text) {
        let line = &text[start..];
        // Most lines start as the one before them does, up to its minute, which spares them being parsed.
        if !minute.is_empty() && line.starts_with(minute) {
            before = before.map(|(_, stamp)| (start, stamp));
            continue;
        }
        let Some(stamp) = layout::stamp_of_line(line) else { continue };
        if let Some((before_start, _)) =
            before.filter(|(_, before)| before.day != stamp.day || before.time > stamp.time)
        {
            starts.extend([before_start, start]);
        }
        before = Some((start, stamp));
        let colon = Stamp::find(&line[..line.len().min(HEADER_BYTES)]).map(|(colon, _)| colon);
        minute = colon.map_or(b"", |colon| &line[..colon + ":00".len()]);
    }
    starts
}
