//! How often one sender logged each sign, moment by moment. The moments tell which records two files share.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::header::Level;
use super::sign::{Burst, Sign};
use crate::limits::{MAX_APPLICATION_MOMENTS, MAX_APPLICATION_SIGNS};
use crate::measures::{Merge, SECOND_US, Span, grow};
use crate::sources::application::pairs;

/// Moments widen through these to keep within their limit. Every zone's midnight is at a full quarter of an hour, so even
/// the widest lies within one day, and stays whole when it is moved to another zone.
pub const WIDTHS_US: [i64; 5] = [1000, SECOND_US, 10 * SECOND_US, 60 * SECOND_US, 900 * SECOND_US];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Moment {
    /// It is `None` in a log without times.
    pub start_us: Option<i64>,
    pub level: Option<Level>,
}

/// The records of one sign in one moment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Records {
    pub all: Burst,
    /// The part of the count that an earlier run has reported, or that lies before `--since`.
    pub known: u64,
    /// What the name of the thread tells of its scheduler, as in `Header::owner`. It is empty where the records differ.
    pub owner: String,
}

impl Merge for Records {
    fn merge(&mut self, other: &Self) {
        if self.all.count == 0 {
            self.owner.clone_from(&other.owner);
        } else if !self.owner.is_empty() && self.owner != other.owner {
            self.owner.clear();
        }
        self.all.merge(&other.all);
        grow(&mut self.known, other.known);
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SignCounts {
    #[serde(with = "pairs")]
    pub moments: BTreeMap<Moment, Records>,
    /// The records that earlier runs have reported, and whose moments were not kept. Its count is that of one process.
    pub summed: Burst,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    #[serde(with = "pairs")]
    signs: BTreeMap<Sign, SignCounts>,
    moments: usize,
    /// An index into `WIDTHS_US`.
    width: usize,
}

pub fn floor(at_us: i64, width_us: i64) -> i64 {
    at_us - at_us.rem_euclid(width_us)
}

impl Counts {
    pub fn signs(&self) -> &BTreeMap<Sign, SignCounts> {
        &self.signs
    }

    pub fn width_us(&self) -> i64 {
        WIDTHS_US[self.width.min(WIDTHS_US.len() - 1)]
    }

    /// Says whether there was room for the sign.
    pub fn add(&mut self, sign: &Sign, level: Option<Level>, records: &Records) -> bool {
        let start_us = records.all.span.first().map(|at_us| floor(at_us, self.width_us()));
        let is_full = self.signs.len() >= MAX_APPLICATION_SIGNS;
        let counts = match self.signs.get_mut(sign) {
            Some(counts) => counts,
            None if sign.has_name() && is_full => return false,
            None => self.signs.entry(sign.clone()).or_default(),
        };
        let before = counts.moments.len();
        counts.moments.entry(Moment { start_us, level }).or_default().merge(records);
        self.moments += counts.moments.len() - before;
        if self.moments > MAX_APPLICATION_MOMENTS && self.width + 1 < WIDTHS_US.len() {
            self.width += 1;
            self.change(|_| true);
        }
        true
    }

    /// Adds the counts of other records. Says whether there was room for all their signs.
    pub fn append(&mut self, other: &Self) -> bool {
        if other.width > self.width {
            self.width = other.width;
            self.change(|_| true);
        }
        let mut had_room = true;
        for (sign, counts) in &other.signs {
            for (moment, records) in &counts.moments {
                had_room &= self.add(sign, moment.level, records);
            }
            if counts.summed != Burst::default() {
                self.signs.entry(sign.clone()).or_default().summed.merge(&counts.summed);
            }
        }
        had_room
    }

    /// Lets `keep` change the records of each moment, and drops those for which it returns false.
    pub fn change(&mut self, mut keep: impl FnMut(&mut Records) -> bool) {
        let width_us = self.width_us();
        for counts in self.signs.values_mut() {
            for (moment, mut records) in std::mem::take(&mut counts.moments) {
                if keep(&mut records) {
                    let start_us = records.all.span.first().map(|at_us| floor(at_us, width_us));
                    counts.moments.entry(Moment { start_us, ..moment }).or_default().merge(&records);
                }
            }
        }
        self.signs.retain(|_, counts| *counts != SignCounts::default());
        self.moments = self.signs.values().map(|counts| counts.moments.len()).sum();
    }

    /// Keeps the newest `kept_moments` apart, and sums the others. The sums count only what lies from `start_us` on, and
    /// those that ended before `oldest_us` are dropped unless a leak of that time needs them.
    pub fn condense(&mut self, kept_moments: usize, start_us: Option<i64>, oldest_us: Option<i64>) {
        let mut starts_us: Vec<_> =
            self.signs.values().flat_map(|counts| counts.moments.keys().map(|moment| moment.start_us)).collect();
        starts_us.sort_unstable();
        // Wide moments would blur all later records too.
        let summed_moments = starts_us.len().saturating_sub(if self.width > 0 { 0 } else { kept_moments });
        let last_summed_us = summed_moments.checked_sub(1).and_then(|index| starts_us[index]).max(oldest_us);
        for counts in self.signs.values_mut() {
            if counts.summed.span.last() < start_us {
                counts.summed.count = 0;
            }
            for (_, records) in counts.moments.extract_if(.., |moment, _| moment.start_us <= last_summed_us) {
                let count = if records.all.span.last() >= start_us { records.all.count } else { 0 };
                counts.summed.merge(&Burst { count, ..records.all });
            }
        }
        self.signs.retain(|sign, counts| {
            let is_needed = sign.lasts_with_process() && counts.summed.count > 0;
            is_needed || !counts.moments.is_empty() || counts.summed.span.last() > oldest_us
        });
        self.width = 0;
        self.change(|_| true);
    }
}

impl Records {
    pub fn new(count: u64, at_us: Option<i64>, owner: &str) -> Self {
        let mut span = Span::default();
        span.add(at_us);
        Self { all: Burst { count, span }, known: 0, owner: owner.to_owned() }
    }
}
