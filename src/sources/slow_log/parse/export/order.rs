//! Puts an export back in the order of time. Consoles list the newest first, or the slowest, and mix servers.

use std::collections::VecDeque;
use std::io;

use super::{Entries, Entry};

/// Enough entries to tell how an export is ordered.
const SAMPLED_ENTRIES: usize = 1000;
/// An export out of order is sorted in parts of this size. Consoles cap their downloads far below it.
const SORTED_BYTES: usize = 128 << 20;

/// Even a server's own log steps back by this much, as its sessions race to write.
const RACE_US: i64 = 1_000_000;

struct Order {
    /// And from one server, so that what a record leaves out can be taken from the one before.
    is_chronological: bool,
    is_newest_first: bool,
}

impl Order {
    fn of(sample: &[io::Result<Entry>]) -> Self {
        let with_text = || sample.iter().flatten().filter(|entry| !entry.text.is_empty());
        let times: Vec<i64> = with_text().filter_map(|entry| Some(entry.time?.us)).collect();
        let steps = |wanted: fn(i64) -> bool| times.windows(2).filter(|pair| wanted(pair[1] - pair[0])).count();
        let forward = steps(|us| us > 0);
        let back = steps(|us| us < 0);
        let far_back = steps(|us| us <= -RACE_US);
        let is_mixed = with_text().zip(with_text().skip(1)).any(|(one, next)| one.host != next.host);
        let is_newest_first = back > forward;
        Self { is_chronological: !is_mixed && !is_newest_first && far_back * 4 <= forward, is_newest_first }
    }
}

/// Entries sort by server and then by time. An error comes last, as does a note on the whole file.
fn sort_key(entry: &io::Result<Entry>) -> (bool, &str, Option<i64>) {
    entry.as_ref().map_or((true, "", None), |entry| (entry.page.is_some(), &entry.host, entry.time.map(|time| time.us)))
}

pub fn chronological<'a>(mut entries: impl Iterator<Item = io::Result<Entry>> + Send + 'a) -> Entries<'a> {
    let mut ready = VecDeque::new();
    let mut is_in_order = false;
    Box::new(std::iter::from_fn(move || {
        if ready.is_empty() && !is_in_order {
            let mut part: Vec<_> = entries.by_ref().take(SAMPLED_ENTRIES).collect();
            let order = Order::of(&part);
            is_in_order = order.is_chronological;
            if !is_in_order {
                let mut bytes = 0;
                while bytes < SORTED_BYTES
                    && let Some(entry) = entries.next()
                {
                    bytes += size_of::<Entry>() + entry.as_ref().map_or(SORTED_BYTES, |entry| entry.text.len());
                    part.push(entry);
                }
                // The lines of one record share a time, and keep their order only if it is reversed first.
                if order.is_newest_first {
                    part.reverse();
                }
                part.sort_by(|one, other| sort_key(one).cmp(&sort_key(other)));
                part.iter_mut().flatten().for_each(|entry| entry.is_reordered = true);
            }
            ready = part.into();
        }
        ready.pop_front().or_else(|| entries.next())
    }))
}
