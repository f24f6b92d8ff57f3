//! Reads a log on every core. Workers search their blocks, and the results are added up in the file's order.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Mutex, PoisonError};

use super::calendar::Timing;
use super::mixed::{Prefix, Unmixer};
use super::search::{Found, search};
use super::stream::Stream;
use super::tally::Tally;
use crate::input::{Block, Blocks, Buffer};
use crate::spaces::with_plain_spaces;

/// What one reading of a file gave.
#[derive(Default)]
pub struct LogContent {
    pub streams: Vec<Stream>,
    pub has_messages: bool,
    /// A database's log is mixed into it, and was passed over.
    pub has_database_lines: bool,
    pub bytes: u64,
    pub has_unfinished_record: bool,
    pub error: Option<io::Error>,
    pub has_lost_records: bool,
}

impl LogContent {
    fn add_block(&mut self, block: Block) {
        self.has_lost_records |= block.dropped_lines.is_some() || block.error.is_some();
        self.bytes += block.source_bytes;
        self.has_unfinished_record |= block.has_unfinished_record;
        self.error = self.error.take().or(block.error);
    }

    fn with_streams(self, mut tally: Tally) -> Self {
        tally.is_partial |= self.has_lost_records;
        Self {
            has_messages: tally.has_messages,
            has_database_lines: tally.has_database_lines,
            streams: tally.finish(),
            ..self
        }
    }
}

/// Takes blocks in any order, and adds them up in the file's.
struct Sequence<'a> {
    early: BTreeMap<u64, (Block, Found)>,
    next_index: u64,
    tally: Tally<'a>,
    content: LogContent,
}

impl Sequence<'_> {
    fn add(&mut self, block: Block, found: Found) {
        self.early.insert(block.index, (block, found));
        while let Some((block, found)) = self.early.remove(&self.next_index) {
            self.next_index += 1;
            self.tally.add("", found);
            self.content.add_block(block);
        }
    }
}

/// Runs on the current rayon pool.
pub fn read(blocks: &Blocks, timing: &Timing) -> LogContent {
    let tally = Tally::new(timing);
    let sequence =
        Mutex::new(Sequence { early: BTreeMap::new(), next_index: 0, tally, content: LogContent::default() });
    let work = || {
        let mut buffer = Buffer::default();
        while let Some(block) = blocks.next(&mut buffer) {
            // Colour codes do not hide a message from the search, and taking them out of every line would be slow.
            let found = search(&with_plain_spaces(buffer.text(&block)), timing);
            sequence.lock().unwrap_or_else(PoisonError::into_inner).add(block, found);
        }
    };
    rayon::scope(|scope| {
        (1..blocks.most_workers().min(rayon::current_num_threads())).for_each(|_| scope.spawn(|_| work()));
        work();
    });
    let Sequence { tally, content, .. } = sequence.into_inner().unwrap_or_else(PoisonError::into_inner);
    content.with_streams(tally)
}

/// Reads a file whose lines have a collector's prefix. A sender's record can go on in any later block, so one worker does.
pub fn read_mixed(blocks: &Blocks, prefix: Prefix, timing: &Timing) -> LogContent {
    let mut unmixer = Unmixer::new(prefix, Tally::new(timing));
    let mut content = LogContent::default();
    let mut buffer = Buffer::default();
    while let Some(block) = blocks.next(&mut buffer) {
        unmixer.push(buffer.text(&block));
        content.add_block(block);
    }
    content.with_streams(unmixer.finish())
}
