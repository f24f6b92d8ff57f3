//! A stream whose start can be looked at before it is read.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use xxhash_rust::xxh3::xxh3_64;

use super::container::StoredText;
use super::extent::{Extent, Followed, Probe, ReadExtent, TAIL_BYTES};

/// A stream is probed in memory up to here, which is more than snapshots and most exports have.
const PROBED_IN_MEMORY_BYTES: u64 = 4 << 20;

pub struct Source<'a> {
    head: Vec<u8>,
    head_read: usize,
    /// Met while looking ahead, and kept until the bytes before it have been read.
    error: Option<io::Error>,
    rest: Box<dyn Read + Send + 'a>,
    /// The same bytes in a file, where each worker can read them at its own offset.
    pub(super) plain: Option<(&'a File, Range<u64>)>,
    /// No server appends to a compressed file or an archive.
    pub may_grow: bool,
    /// The time of modification of its file, or of its member of an archive. A pipe has none.
    pub modified_us: Option<i64>,
    /// Set where the text is decoded from another encoding, to count its bytes as they are stored.
    pub(super) stored_bytes: Option<ByteCount>,
    /// The file from which the text can be opened again. A pipe has none.
    pub stored: Option<StoredText>,
    /// The length of a stream that a probe has read to its end.
    probed_bytes: Option<u64>,
}

/// How many bytes have been read from a source that has been handed on.
#[derive(Clone, Default)]
pub struct ByteCount(Arc<AtomicU64>);

impl ByteCount {
    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

struct CountedSource<'a>(Source<'a>, ByteCount);

impl Read for CountedSource<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&length| _ = self.1.0.fetch_add(length as u64, Ordering::Relaxed))
    }
}

impl<'a> Source<'a> {
    pub fn new(stream: impl Read + Send + 'a, may_grow: bool) -> Self {
        Self {
            head: Vec::new(),
            head_read: 0,
            error: None,
            rest: Box::new(stream),
            plain: None,
            may_grow,
            modified_us: None,
            stored_bytes: None,
            stored: None,
            probed_bytes: None,
        }
    }

    /// The same stream, and a count of the bytes read from it, before any decoding.
    pub fn counted(mut self) -> (Box<dyn Read + Send + 'a>, ByteCount) {
        match self.stored_bytes.take() {
            Some(count) => (Box::new(self), count),
            None => {
                let count = ByteCount::default();
                (Box::new(CountedSource(self, count.clone())), count)
            }
        }
    }

    /// The next `length` bytes, or as many as there are.
    pub fn peek(&mut self, length: usize) -> &[u8] {
        self.head.drain(..std::mem::take(&mut self.head_read));
        if self.error.is_none() && self.head.len() < length {
            let wanted = length - self.head.len();
            self.head.reserve(wanted.min(1 << 16));
            self.error = self.rest.by_ref().take(wanted as u64).read_to_end(&mut self.head).err();
        }
        &self.head[..length.min(self.head.len())]
    }

    /// The error that stopped `peek`.
    pub fn take_error(&mut self) -> Option<io::Error> {
        self.error.take()
    }

    /// Passes over `length` bytes, or as many as there are.
    pub fn skip(&mut self, length: u64) -> io::Result<u64> {
        match &mut self.plain {
            Some((_, range)) => {
                let skipped = length.min(range.end - range.start);
                range.start += skipped;
                Ok(skipped)
            }
            // An old compressed log is met every night, and need not be unpacked a second time.
            None if self.probed_bytes.is_some_and(|bytes| bytes <= length) => {
                let skipped = self.probed_bytes.unwrap_or_default();
                *self = Self::new(io::empty(), self.may_grow);
                Ok(skipped)
            }
            None => io::copy(&mut self.take(length), &mut io::sink()),
        }
    }

    /// copytruncate leaves a run of NULs where the old content was.
    pub(super) fn skip_leading_nuls(&mut self) {
        const CHUNK_BYTES: usize = 1 << 16;
        // A single NUL may be half of a UTF-16 character.
        let mut nuls = if self.peek(2) == [0, 0] { CHUNK_BYTES } else { 0 };
        while nuls == CHUNK_BYTES {
            nuls = self.peek(CHUNK_BYTES).iter().take_while(|&&byte| byte == 0).count();
            self.head_read = nuls;
            if let Some((_, range)) = &mut self.plain {
                range.start = range.end.min(range.start + nuls as u64);
            }
        }
    }

    /// A second view of a plain file, for `plain_extent`.
    pub fn reopened(&self) -> Option<Self> {
        self.plain.clone().map(|plain| Self { plain: Some(plain), ..Self::new(io::empty(), false) })
    }

    /// The first `bytes` of a plain file that is at least so long.
    pub fn plain_extent(&self, bytes: u64) -> Option<Extent> {
        let (file, range) = self.plain.as_ref()?;
        let end = range.start.checked_add(bytes).filter(|&end| end <= range.end)?;
        let range = end.saturating_sub(TAIL_BYTES as u64).max(range.start)..end;
        let mut tail = Vec::new();
        FileRange { file, range }.read_to_end(&mut tail).ok()?;
        Some(Extent { bytes, tail_hash: xxh3_64(&tail) })
    }

    /// Looks at the text before each of `offsets`. The source is still at its start afterwards.
    pub fn probe(&mut self, offsets: impl Iterator<Item = u64>) -> Probe {
        let mut offsets: Vec<u64> = offsets.collect();
        offsets.sort_unstable();
        let Some(&last) = offsets.last() else { return Probe::default() };
        if self.plain.is_some() {
            return self.probe_once(&offsets);
        }
        let is_in_memory =
            self.peek(last.min(PROBED_IN_MEMORY_BYTES) as usize + 1).len() as u64 <= PROBED_IN_MEMORY_BYTES;
        let probe = match &self.stored {
            _ if is_in_memory => Probe::of_stream(&self.head[..], &offsets),
            // Opening an archive again for each member would take time that grows with the square of their number.
            Some(stored) if !stored.is_member => stored.probe(&offsets),
            _ => self.probe_through_disk(&offsets, last).unwrap_or_else(|error| {
                self.error = Some(error);
                Probe::of_stream(&self.head[..], &offsets)
            }),
        };
        self.probed_bytes = probe.whole.filter(|_| !probe.has_failed && self.error.is_none()).map(|whole| whole.bytes);
        probe
    }

    /// Like `probe` for ascending `offsets`, but it uses a stream up.
    pub(super) fn probe_once(&mut self, offsets: &[u64]) -> Probe {
        let Some((_, range)) = &self.plain else { return Probe::of_stream(self, offsets) };
        let length = Some(range.end - range.start).filter(|length| Some(length) <= offsets.last());
        let extents = offsets.iter().filter_map(|&offset| self.plain_extent(offset));
        Probe {
            tail_hashes: extents.map(|extent| (extent.bytes, extent.tail_hash)).collect(),
            whole: length.and_then(|length| self.plain_extent(length)),
            has_failed: false,
        }
    }

    /// Moves the stream up to just past the offset `last` into a temporary file, from where it can be read twice.
    fn probe_through_disk(&mut self, offsets: &[u64], last: u64) -> io::Result<Probe> {
        let mut copy = tempfile::tempfile()?;
        io::copy(&mut self.rest.by_ref().take(last), &mut copy)?;
        copy.rewind()?;
        let probe = Probe::of_stream(self.head.chain(&copy), offsets);
        copy.rewind()?;
        self.rest = Box::new(copy.chain(std::mem::replace(&mut self.rest, Box::new(io::empty()))));
        Ok(probe)
    }

    /// Follows how far the text is read as a stream. It comes before any reading.
    pub fn followed(&mut self) -> ReadExtent {
        let extent = ReadExtent::default();
        extent.add(&self.head[self.head_read..]);
        self.rest = Box::new(Followed(std::mem::replace(&mut self.rest, Box::new(io::empty())), extent.clone()));
        extent
    }
}

impl Read for Source<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.head_read < self.head.len() {
            let length = (&self.head[self.head_read..]).read(buffer)?;
            self.head_read += length;
            return Ok(length);
        }
        self.error.take().map_or_else(|| self.rest.read(buffer), Err)
    }
}

/// A part of a file, read without moving the file's own position. Logs get truncated in use, so none is mapped.
pub(super) struct FileRange<'a> {
    pub file: &'a File,
    pub range: Range<u64>,
}

impl Read for FileRange<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = (self.range.end - self.range.start).min(buffer.len() as u64) as usize;
        #[cfg(unix)]
        let length = std::os::unix::fs::FileExt::read_at(self.file, &mut buffer[..wanted], self.range.start)?;
        #[cfg(windows)]
        let length = std::os::windows::fs::FileExt::seek_read(self.file, &mut buffer[..wanted], self.range.start)?;
        if length == 0 && wanted > 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.range.start += length as u64;
        Ok(length)
    }
}
