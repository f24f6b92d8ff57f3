//! Tells whether a text is the one that an earlier run read, by the bytes that lead up to an offset.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::sync::{Arc, Mutex, PoisonError};

use xxhash_rust::xxh3::xxh3_64;

/// Every record has a time or an id, so two logs that have parted do not share this much at the same offset.
pub(super) const TAIL_BYTES: usize = 1 << 10;
/// A decoder ends a text with this where the file ends inside a character, which may be whole by the next run.
const REPLACEMENT_CHARACTER: &[u8] = "\u{fffd}".as_bytes();

/// The start of a text, known by its length and its last bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extent {
    pub bytes: u64,
    pub tail_hash: u64,
}

/// What a text holds at the offsets that were asked for.
#[derive(Default)]
pub struct Probe {
    /// The hash of the tail at each offset that the text reaches.
    pub tail_hashes: BTreeMap<u64, u64>,
    /// The whole text, if it ends at or before the last offset.
    pub whole: Option<Extent>,
    /// A read failed, so `whole` is only what came before the failure.
    pub(super) has_failed: bool,
}

impl Probe {
    /// `offsets` are in ascending order.
    pub(super) fn of_stream(mut text: impl Read, offsets: &[u64]) -> Self {
        let mut probe = Self::default();
        let mut tail = Tail::default();
        let past_the_last = offsets.last().map(|last| last.saturating_add(1));
        for offset in offsets.iter().copied().chain(past_the_last) {
            probe.has_failed = io::copy(&mut text.by_ref().take(offset - tail.text_bytes), &mut tail).is_err();
            if tail.text_bytes < offset {
                probe.whole = Some(tail.extent(0));
                break;
            }
            probe.tail_hashes.insert(offset, tail.extent(0).tail_hash);
        }
        probe
    }

    pub fn has(&self, extent: Extent) -> bool {
        self.tail_hashes.get(&extent.bytes) == Some(&extent.tail_hash)
    }
}

/// The last bytes of a text that has been written to it.
#[derive(Default)]
struct Tail {
    text_bytes: u64,
    last: Vec<u8>,
}

impl Tail {
    fn add(&mut self, bytes: &[u8]) {
        const KEPT_BYTES: usize = TAIL_BYTES + REPLACEMENT_CHARACTER.len();
        self.text_bytes += bytes.len() as u64;
        self.last.extend(&bytes[bytes.len().saturating_sub(KEPT_BYTES)..]);
        self.last.drain(..self.last.len().saturating_sub(KEPT_BYTES));
    }

    fn extent(&self, left_out_bytes: usize) -> Extent {
        let last = &self.last[..self.last.len() - left_out_bytes];
        let tail_hash = xxh3_64(&last[last.len().saturating_sub(TAIL_BYTES)..]);
        Extent { bytes: self.text_bytes - left_out_bytes as u64, tail_hash }
    }
}

impl Write for Tail {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.add(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// How far a stream has been read, after it has been handed on to its reader.
#[derive(Clone, Default)]
pub struct ReadExtent(Arc<Mutex<Tail>>);

impl ReadExtent {
    pub(super) fn add(&self, bytes: &[u8]) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).add(bytes);
    }

    pub fn get(&self) -> Extent {
        let tail = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        tail.extent(if tail.last.ends_with(REPLACEMENT_CHARACTER) { REPLACEMENT_CHARACTER.len() } else { 0 })
    }
}

/// A stream that adds what is read from it to a `ReadExtent`.
pub(super) struct Followed<R>(pub R, pub ReadExtent);

impl<R: Read> Read for Followed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&length| self.1.add(&buffer[..length]))
    }
}
