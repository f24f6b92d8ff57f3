//! How far each log has been read. A log is known by its text, so renaming or compressing it changes nothing.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use crate::input::Source;
use crate::sources::slow_log::parse::SavedCarry;

/// A log is known by this much of its start. Every record has a time or an id, so no two logs share so much.
pub const HEAD_BYTES: usize = 1 << 16;
/// The last bytes read are checked too, in case a file was rewritten behind the same start.
const TAIL_BYTES: u64 = 1 << 10;
/// A log that no run has met for this long is gone. It is over a year, for those who keep and re-read a year of logs.
const KEPT_DAYS: i64 = 400;

/// This is the state file's format.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Bookmark {
    head_bytes: usize,
    head_hash: u64,
    /// Of native text: for a log in an envelope, as it is once unwrapped.
    read_bytes: u64,
    tail_hash: Option<u64>,
    /// Days since the epoch.
    last_met_day: i64,
    carry: SavedCarry,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Bookmarks {
    marks: Vec<Bookmark>,
    #[serde(skip)]
    today: i64,
    /// The places in `marks`, by `head_bytes` and `head_hash`, so that a log is not compared with every other.
    #[serde(skip)]
    by_head: BTreeMap<(usize, u64), Vec<usize>>,
}

/// A log that is being read, and its bookmark if it has one.
pub struct Claim {
    head: Vec<u8>,
    mark: Option<(usize, Bookmark)>,
}

impl Claim {
    pub fn read_bytes(&self) -> u64 {
        self.mark.as_ref().map_or(0, |(_, mark)| mark.read_bytes)
    }

    pub fn carry(&self) -> SavedCarry {
        self.mark.as_ref().map(|(_, mark)| mark.carry.clone()).unwrap_or_default()
    }
}

fn tail_hash(source: &Source, end: u64) -> Option<u64> {
    source.bytes_before(end, TAIL_BYTES).map(|tail| xxh3_64(&tail))
}

impl Bookmarks {
    pub fn start_run(&mut self, now: jiff::Timestamp) {
        self.today = now.as_second() / 86_400;
        for (index, mark) in self.marks.iter().enumerate() {
            self.by_head.entry((mark.head_bytes, mark.head_hash)).or_default().push(index);
        }
    }

    /// Comes after the reading, so that logs which are still there are kept however long no run was made.
    pub fn forget_the_gone(&mut self) {
        self.marks.retain(|mark| mark.last_met_day >= self.today - KEPT_DAYS);
    }

    pub fn claim(&mut self, source: &mut Source) -> Claim {
        let head = source.peek(HEAD_BYTES).to_vec();
        // A log that has not grown, or is longer than its head, is found at once.
        let index = self.furthest((head.len(), xxh3_64(&head)), source).or_else(|| self.by_shorter_head(&head, source));
        let mark = index.map(|index| {
            self.marks[index].last_met_day = self.today;
            (index, self.marks[index].clone())
        });
        Claim { head, mark }
    }

    /// The bookmark with the longest head that is a start of `head`. One pass over it gives the hash at every length.
    fn by_shorter_head(&self, head: &[u8], source: &Source) -> Option<usize> {
        let (mut hasher, mut hashed_bytes, mut hash, mut found) = (Xxh3Default::new(), 0, xxh3_64(b""), None);
        for &(head_bytes, head_hash) in self.by_head.range(..(head.len(), 0)).map(|(key, _)| key) {
            if head_bytes > hashed_bytes {
                hasher.update(&head[hashed_bytes..head_bytes]);
                (hashed_bytes, hash) = (head_bytes, hasher.digest());
            }
            if hash == head_hash {
                found = self.furthest((head_bytes, head_hash), source).or(found);
            }
        }
        found
    }

    /// Of the bookmarks with this head whose last bytes are in `source` too, the one that has read the most.
    fn furthest(&self, head: (usize, u64), source: &Source) -> Option<usize> {
        let has_same_tail = |&index: &usize| {
            let Bookmark { tail_hash: known, read_bytes, .. } = self.marks[index];
            known.is_none_or(|known| tail_hash(source, read_bytes).is_none_or(|found| found == known))
        };
        self.by_head.get(&head)?.iter().copied().filter(has_same_tail).max_by_key(|&index| self.marks[index].read_bytes)
    }

    /// `text` is the log from its start, where it can be read again at any offset.
    pub fn advance(&mut self, claim: Claim, new_bytes: u64, is_native: bool, text: Option<&Source>, carry: SavedCarry) {
        if new_bytes == 0 {
            return;
        }
        let read_bytes = claim.read_bytes().saturating_add(new_bytes);
        let head =
            &claim.head[..if is_native { read_bytes.min(claim.head.len() as u64) as usize } else { claim.head.len() }];
        let tail_hash = text.and_then(|text| tail_hash(text, read_bytes));
        let mark = Bookmark {
            head_bytes: head.len(),
            head_hash: xxh3_64(head),
            read_bytes,
            tail_hash,
            last_met_day: self.today,
            carry,
        };
        match claim.mark {
            Some((index, old)) if old.head_bytes == mark.head_bytes => self.marks[index] = mark,
            // The shorter start stays known: it may be a whole file too, such as one with only a banner.
            _ => {
                self.by_head.entry((mark.head_bytes, mark.head_hash)).or_default().push(self.marks.len());
                self.marks.push(mark);
            }
        }
    }
}
