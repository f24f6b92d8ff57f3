//! Puts an export back in the order of time. Consoles list the newest first, or the slowest.

use std::collections::VecDeque;
use std::io;

use super::{Entries, Entry};

/// Enough entries to tell how an export is ordered.
const SAMPLED_ENTRIES: usize = 1000;
/// An export out of order is sorted in parts of this size. Consoles cap their downloads far below it.
const SORTED_BYTES: usize = 128 << 20;

pub fn chronological<'a>(mut entries: impl Iterator<Item = io::Result<Entry>> + Send + 'a) -> Entries<'a> {
    let (mut ready, mut is_in_order) = (VecDeque::new(), false);
    Box::new(std::iter::from_fn(move || {
        if ready.is_empty() && !is_in_order {
            let mut part: Vec<_> = entries.by_ref().take(SAMPLED_ENTRIES).collect();
            let times: Vec<i64> = part.iter().flatten().filter_map(|entry| Some(entry.time?.us)).collect();
            let steps =
                |wanted: fn(&i64, &i64) -> bool| times.windows(2).filter(|pair| wanted(&pair[0], &pair[1])).count();
            let (forward, back) = (steps(i64::lt), steps(i64::gt));
            // Even a server's own log steps back now and then.
            is_in_order = back * 4 <= forward;
            if !is_in_order {
                let mut bytes = 0;
                while bytes < SORTED_BYTES
                    && let Some(entry) = entries.next()
                {
                    bytes += size_of::<Entry>() + entry.as_ref().map_or(SORTED_BYTES, |entry| entry.text.len());
                    part.push(entry);
                }
                // The lines of one record share a time, and keep their order only if it is reversed first.
                if back > forward {
                    part.reverse();
                }
                part.sort_by_key(|entry| {
                    entry
                        .as_ref()
                        .map_or((true, 0, None), |entry| (false, entry.stream, entry.time.map(|time| time.us)))
                });
            }
            ready = part.into();
        }
        ready.pop_front().or_else(|| entries.next())
    }))
}
