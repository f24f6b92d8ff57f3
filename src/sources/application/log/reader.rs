//! Reads a log on every core. Workers search their blocks for known messages, and only those records are parsed.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Mutex, PoisonError};

use super::layout::{Origin, record_around, record_starts, text_of};
use super::messages::{self, ANY_FRAGMENT, Event};
use super::model::NodeLog;
use super::tally::Tally;
use super::time::Calendar;
use crate::input::{Block, Blocks, Buffer};
use crate::limits::MAX_TRACE_BYTES;
use crate::spaces::with_plain_spaces;

#[derive(Default)]
pub struct Reading {
    pub logs: Vec<NodeLog>,
    pub has_messages: bool,
    pub bytes: u64,
    pub has_unfinished_record: bool,
    pub error: Option<io::Error>,
}

/// What one block holds.
#[derive(Default)]
struct Found {
    /// Its first and its last record that has a time.
    first: Option<Origin>,
    last: Option<Origin>,
    records: Vec<(Origin, Vec<Event>)>,
    has_cut_trace: bool,
}

/// Takes blocks in any order, and adds them up in the file's.
struct Sequence<'a> {
    early: BTreeMap<u64, (Block, Found)>,
    next_index: u64,
    tally: Tally<'a>,
    last: Option<Origin>,
    reading: Reading,
}

impl Sequence<'_> {
    fn add(&mut self, block: Block, found: Found) {
        self.early.insert(block.index, (block, found));
        while let Some((block, found)) = self.early.remove(&self.next_index) {
            self.next_index += 1;
            // Only the ends of the whole file count, so that the size of the blocks changes nothing.
            if let Some(first) = found.first.filter(|_| self.last.is_none()) {
                self.tally.add(first, Vec::new());
            }
            self.last = found.last.or(self.last.take());
            found.records.into_iter().for_each(|(origin, events)| self.tally.add(origin, events));
            self.tally.is_partial |= found.has_cut_trace || block.dropped_lines.is_some() || block.error.is_some();
            self.reading.bytes += block.source_bytes;
            self.reading.has_unfinished_record |= block.has_unfinished_record;
            self.reading.error = self.reading.error.take().or(block.error);
        }
    }
}

/// Runs on the current rayon pool.
pub fn read(blocks: &Blocks, calendar: &mut Calendar) -> Reading {
    let tally = Tally::new(calendar);
    let sequence =
        Mutex::new(Sequence { early: BTreeMap::new(), next_index: 0, tally, last: None, reading: Reading::default() });
    let work = || {
        let mut buffer = Buffer::default();
        while let Some(block) = blocks.next(&mut buffer) {
            // Colour codes do not hide a message from the search, and taking them out of every line would be slow.
            let found = search(&with_plain_spaces(buffer.text(&block)));
            sequence.lock().unwrap_or_else(PoisonError::into_inner).add(block, found);
        }
    };
    rayon::scope(|scope| {
        (1..blocks.most_workers().min(rayon::current_num_threads())).for_each(|_| scope.spawn(|_| work()));
        work();
    });
    let Sequence { mut tally, last, reading, .. } = sequence.into_inner().unwrap_or_else(PoisonError::into_inner);
    last.into_iter().for_each(|last| tally.add(last, Vec::new()));
    Reading { has_messages: tally.has_messages, logs: tally.finish(), ..reading }
}

fn search(text: &[u8]) -> Found {
    let timed = |start: usize| Some(Origin::of(&text[start..])).filter(|origin| origin.stamp.is_some());
    let mut found = Found { first: record_starts(text).find_map(timed), ..Found::default() };
    if found.first.is_some() {
        found.last = record_starts(text).rev().find_map(timed);
    }
    let mut searched = 0;
    while let Some(fragment) = ANY_FRAGMENT.find_at(text, searched) {
        let record = record_around(text, fragment.start());
        searched = record.end;
        let mut message = text_of(&text[record.clone()]);
        if message.len() > MAX_TRACE_BYTES && !messages::is_thread_dump(&message) {
            message.truncate(message.floor_char_boundary(MAX_TRACE_BYTES));
            found.has_cut_trace = true;
        }
        let events = messages::events(&message);
        if !events.is_empty() {
            found.records.push((Origin::of(&text[record]), events));
        }
    }
    found
}
