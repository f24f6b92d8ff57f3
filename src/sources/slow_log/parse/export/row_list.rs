//! The rows that one export holds of one host, in a bounded form by which a later export can recognise them.

use serde::{Deserialize, Serialize};

/// A row's time as its export states it, and a hash of its content. Identical rows of one export differ in the hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RowId(pub i64, pub u32);

impl RowId {
    pub fn time_us(self) -> i64 {
        self.0
    }

    /// The hash chooses the sample, so two exports of the same rows choose the same ones.
    fn is_in_sample(self, zero_bits: u32) -> bool {
        self.1.trailing_zeros() >= zero_bits
    }
}

/// How many rows a list keeps. Exports part from each other at their ends, so those are kept whole.
#[derive(Clone, Copy)]
pub struct Capacity {
    pub oldest: usize,
    pub sampled: usize,
    pub newest: usize,
}

impl Capacity {
    /// The exports of one run are compared row by row up to this size, which is more than consoles allow a download.
    pub const IN_RUN: Self = Self { oldest: 1000, sampled: 2000, newest: 16_000 };

    pub fn total(self) -> usize {
        self.oldest + self.sampled + self.newest
    }
}

/// The period of which a list has only a sample.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Sampling {
    first_us: i64,
    last_us: i64,
    /// A row is listed if its hash ends in this many zeros.
    zero_bits: u32,
}

impl Sampling {
    fn spans(self, row: RowId) -> bool {
        (self.first_us..=self.last_us).contains(&row.time_us())
    }

    fn omits(self, row: RowId) -> bool {
        self.spans(row) && !row.is_in_sample(self.zero_bits)
    }
}

/// This is a part of the state's format.
#[derive(Clone, Serialize, Deserialize)]
pub struct RowList {
    /// The host is empty if the export names none.
    pub host: String,
    pub first_us: i64,
    pub last_us: i64,
    /// `shrink` sorts them, and comes before any search.
    rows: Vec<RowId>,
    sampling: Option<Sampling>,
}

impl RowList {
    pub(super) fn new(host: &str) -> Self {
        Self { host: host.to_owned(), first_us: i64::MAX, last_us: i64::MIN, rows: Vec::new(), sampling: None }
    }

    pub(super) fn add(&mut self, row: RowId) {
        self.first_us = self.first_us.min(row.time_us());
        self.last_us = self.last_us.max(row.time_us());
        self.rows.push(row);
        if self.rows.len() >= 2 * Capacity::IN_RUN.total() {
            self.shrink(Capacity::IN_RUN);
        }
    }

    pub fn shrink(&mut self, capacity: Capacity) {
        self.rows.sort();
        self.drop_omitted();
        if self.rows.len() <= capacity.total() {
            return;
        }
        let first_us = self.rows[capacity.oldest].time_us();
        let last_us = self.rows[self.rows.len() - capacity.newest - 1].time_us();
        let mut sampling = self.sampling.map_or(Sampling { first_us, last_us, zero_bits: 0 }, |old| Sampling {
            first_us: old.first_us.min(first_us),
            last_us: old.last_us.max(last_us),
            ..old
        });
        while self.rows.iter().filter(|&&row| sampling.spans(row) && !sampling.omits(row)).count() > capacity.sampled {
            sampling.zero_bits += 1;
        }
        self.sampling = Some(sampling);
        self.drop_omitted();
    }

    fn drop_omitted(&mut self) {
        if let Some(sampling) = self.sampling {
            self.rows.retain(|&row| !sampling.omits(row));
        }
    }

    pub(super) fn rows(&self) -> &[RowId] {
        &self.rows
    }

    pub(super) fn rows_between(&self, first_us: i64, last_us: i64) -> &[RowId] {
        let later = &self.rows[self.rows.partition_point(|row| row.time_us() < first_us)..];
        &later[..later.partition_point(|row| row.time_us() <= last_us)]
    }

    pub(super) fn spans(&self, row: RowId) -> bool {
        (self.first_us..=self.last_us).contains(&row.time_us())
    }

    pub(super) fn lists(&self, row: RowId) -> bool {
        self.rows.binary_search(&row).is_ok()
    }

    /// Whether the row would be missing from the list even if the export held it.
    pub(super) fn omits(&self, row: RowId) -> bool {
        self.sampling.is_some_and(|sampling| sampling.omits(row))
    }
}
