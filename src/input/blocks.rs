//! Cuts a source into blocks of whole records, by a rule that gives the same cuts at any block size.
//!
//! Workers read a plain file at their own offsets: a block is the records that start within its share of the file.
//! Any other source has one reader, and workers take turns at it.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use memchr::{memchr_iter, memrchr_iter};

use super::Progress;
use super::source::{FileRange, Source};

/// How much of the text around a line decides whether it starts a record.
const BEHIND_BYTES: usize = 3;
const AHEAD_BYTES: usize = 2048;
/// Read past a block's share, so that its last record usually needs no second read.
const MARGIN_BYTES: usize = 2 * AHEAD_BYTES;
/// A long record's buffer doubles, but by no more than this.
const MAX_GROWTH_BYTES: usize = 8 << 20;

#[derive(Clone, Copy)]
pub struct Framing {
    pub block_bytes: usize,
    pub max_record_bytes: usize,
    pub starts_record: fn(behind: &[u8], ahead: &[u8]) -> bool,
    /// Where it is set, a last record that fails it is left for a later run, unless the source can never grow.
    pub is_finished: Option<fn(&[u8]) -> bool>,
}

pub struct Block {
    /// Blocks are numbered from 0 without gaps. Some are empty.
    pub index: u64,
    /// Where the block lies in the worker's buffer.
    pub text: Range<usize>,
    /// Bytes of the source that the block accounts for.
    pub source_bytes: u64,
    /// A record over the limit followed the text, and held this many line feeds.
    pub dropped_lines: Option<u64>,
    pub has_unfinished_record: bool,
    pub error: Option<io::Error>,
}

/// A worker's memory for the block in hand.
#[derive(Default)]
pub struct Buffer {
    bytes: Vec<u8>,
    filled: usize,
    is_at_end: bool,
    error: Option<io::Error>,
}

impl Buffer {
    pub fn text(&self, block: &Block) -> &[u8] {
        &self.bytes[block.text.clone()]
    }

    fn restart(&mut self, usual_bytes: usize, first_bytes: &[u8]) {
        if self.bytes.len() > usual_bytes + MAX_GROWTH_BYTES {
            self.bytes = Vec::new();
        }
        self.filled = 0;
        self.is_at_end = false;
        self.fill(&mut &*first_bytes, first_bytes.len());
    }

    fn fill(&mut self, reader: &mut impl Read, wanted: usize) {
        if self.bytes.is_empty() {
            self.bytes = vec![0; wanted];
        } else if self.bytes.len() < wanted {
            self.bytes.reserve_exact(wanted - self.bytes.len());
            self.bytes.resize(wanted, 0);
        }
        while self.filled < wanted && !self.is_at_end {
            match reader.read(&mut self.bytes[self.filled..wanted]) {
                Ok(length) => (self.filled, self.is_at_end) = (self.filled + length, length == 0),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => (self.error, self.is_at_end) = (Some(error), true),
            }
        }
    }

    /// Lines that start before this offset have enough text after them to be judged.
    fn decidable(&self) -> usize {
        if self.is_at_end { self.filled } else { self.filled.saturating_sub(AHEAD_BYTES) }
    }
}

struct Stream<'a> {
    source: Source<'a>,
    leftover: Vec<u8>,
    next_index: u64,
    is_exhausted: bool,
}

enum Supply<'a> {
    File { file: &'a File, range: Range<u64>, next_index: AtomicU64 },
    Stream(Mutex<Stream<'a>>),
}

pub struct Blocks<'a> {
    supply: Supply<'a>,
    framing: Framing,
    may_grow: bool,
    progress: Progress<'a>,
}

impl<'a> Blocks<'a> {
    pub fn new(mut source: Source<'a>, mut framing: Framing, progress: Progress<'a>) -> Self {
        framing.block_bytes = framing.block_bytes.max(BEHIND_BYTES + 1);
        let may_grow = source.may_grow;
        let supply = match source.plain.take() {
            Some((file, range)) => Supply::File { file, range, next_index: AtomicU64::new(0) },
            None => {
                Supply::Stream(Mutex::new(Stream { source, leftover: Vec::new(), next_index: 0, is_exhausted: false }))
            }
        };
        Self { supply, framing, may_grow, progress }
    }

    /// How many workers could be kept busy.
    pub fn most_workers(&self) -> usize {
        match &self.supply {
            Supply::File { range, .. } => ((range.end - range.start) as usize).div_ceil(self.framing.block_bytes),
            Supply::Stream(_) => usize::MAX,
        }
    }

    pub fn next(&self, buffer: &mut Buffer) -> Option<Block> {
        let size = self.framing.block_bytes;
        match &self.supply {
            Supply::File { file, range, next_index } => {
                let index = next_index.fetch_add(1, Ordering::Relaxed);
                let share_start = Some(range.start + index * size as u64).filter(|&start| start < range.end)?;
                let behind = if index == 0 { 0 } else { BEHIND_BYTES };
                let mut reader = FileRange { file, range: share_start - behind as u64..range.end };
                let left = (range.end - share_start).min((size + MARGIN_BYTES) as u64) as usize;
                buffer.restart(size, b"");
                buffer.fill(&mut reader, behind + left + 1);
                (self.progress)(left.min(size) as u64);
                let share = behind..buffer.filled.min(behind + size);
                Some(match if index == 0 { Some(0) } else { self.first_start(buffer, share.clone()) } {
                    Some(start) => self.cut(index, start..share.end, buffer, &mut reader).0,
                    None => Block {
                        index,
                        text: 0..0,
                        source_bytes: 0,
                        dropped_lines: None,
                        has_unfinished_record: false,
                        error: buffer.error.take(),
                    },
                })
            }
            Supply::Stream(stream) => {
                let stream = &mut *stream.lock().unwrap_or_else(PoisonError::into_inner);
                if stream.is_exhausted {
                    return None;
                }
                buffer.restart(size, &stream.leftover);
                buffer.fill(&mut stream.source, size + MARGIN_BYTES);
                // After an error nothing more can be read, so all that is in hand makes the last block.
                let share_end = if buffer.is_at_end { buffer.filled } else { size };
                let (block, end) = self.cut(stream.next_index, 0..share_end, buffer, &mut stream.source);
                buffer.bytes[end..buffer.filled].clone_into(&mut stream.leftover);
                stream.next_index += 1;
                stream.is_exhausted = buffer.is_at_end && stream.leftover.is_empty();
                if block.error.is_some() {
                    stream.source = Source::new(io::empty(), false);
                }
                Some(block)
            }
        }
    }

    /// Reads on to the first record that starts after `share`. Returns the block, and where that record starts.
    fn cut(&self, index: u64, share: Range<usize>, buffer: &mut Buffer, reader: &mut impl Read) -> (Block, usize) {
        let last_record = |buffer: &Buffer| self.last_start(buffer, share.clone()).unwrap_or(share.start);
        let mut searched = share.end;
        let mut long_record = None;
        let mut dropped = Dropped::default();
        let next = loop {
            match self.first_start(buffer, searched..buffer.decidable()) {
                Some(next) => break next,
                None if buffer.is_at_end => break buffer.filled,
                None => searched = searched.max(buffer.decidable()),
            }
            let record = *long_record.get_or_insert_with(|| last_record(buffer));
            if searched - record > self.framing.max_record_bytes.max(BEHIND_BYTES) {
                let gone = record..searched - BEHIND_BYTES;
                dropped.add(&buffer.bytes[gone.clone()]);
                buffer.bytes.copy_within(gone.end..buffer.filled, record);
                buffer.filled -= gone.len();
                searched -= gone.len();
            }
            buffer.fill(reader, buffer.filled + (buffer.filled - record).clamp(MARGIN_BYTES, MAX_GROWTH_BYTES));
        };
        let too_long = long_record.filter(|record| dropped.bytes > 0 || next - record > self.framing.max_record_bytes);
        // A compressed file that breaks off may be one that is still being written.
        let may_go_on = next == buffer.filled && next > share.start && (self.may_grow || buffer.error.is_some());
        let unfinished = self.framing.is_finished.filter(|_| may_go_on).and_then(|is_finished| {
            let record = last_record(buffer);
            (!is_finished(&buffer.bytes[record..next])).then_some(record)
        });
        if let Some(record) = too_long {
            dropped.add(&buffer.bytes[record..next]);
        }
        let text = share.start..too_long.or(unfinished).unwrap_or(next);
        let block = Block {
            index,
            source_bytes: text.len() as u64 + dropped.bytes,
            text,
            dropped_lines: too_long.map(|_| dropped.lines),
            has_unfinished_record: unfinished.is_some() && too_long.is_none(),
            error: buffer.error.take(),
        };
        (block, next)
    }

    fn starts_record(&self, buffer: &Buffer, at: usize) -> bool {
        let (behind, ahead) = buffer.bytes[..buffer.filled.min(at + AHEAD_BYTES)].split_at(at);
        (self.framing.starts_record)(&behind[at.saturating_sub(BEHIND_BYTES)..], ahead)
    }

    fn first_start(&self, buffer: &Buffer, within: Range<usize>) -> Option<usize> {
        let feeds = buffer.bytes.get(within.start.checked_sub(1)?..within.end.checked_sub(1)?)?;
        memchr_iter(b'\n', feeds).map(|feed| within.start + feed).find(|&at| self.starts_record(buffer, at))
    }

    fn last_start(&self, buffer: &Buffer, within: Range<usize>) -> Option<usize> {
        let feeds = buffer.bytes.get(within.start..within.end.checked_sub(1)?)?;
        memrchr_iter(b'\n', feeds).map(|feed| within.start + feed + 1).find(|&at| self.starts_record(buffer, at))
    }
}

#[derive(Default)]
struct Dropped {
    bytes: u64,
    lines: u64,
}

impl Dropped {
    fn add(&mut self, text: &[u8]) {
        self.bytes += text.len() as u64;
        self.lines += memchr_iter(b'\n', text).count() as u64;
    }
}
