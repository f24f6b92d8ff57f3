//! Small sums that merge exactly. They saturate, as a log can claim any number.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub const SECOND_US: i64 = 1_000_000;
pub const DAY_US: i64 = 86_400 * SECOND_US;

pub trait Merge: Default {
    fn merge(&mut self, other: &Self);

    fn sum<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self
    where
        Self: 'a,
    {
        let mut sum = Self::default();
        parts.into_iter().for_each(|part| sum.merge(part));
        sum
    }
}

pub fn merge_maps<K: Copy + Ord, V: Merge>(sums: &mut BTreeMap<K, V>, other: &BTreeMap<K, V>) {
    other.iter().for_each(|(key, value)| sums.entry(*key).or_default().merge(value));
}

#[inline]
pub fn grow(sum: &mut u64, more: u64) {
    *sum = sum.saturating_add(more);
}

/// A sum that stays `None` until the log gives a value.
#[inline]
pub fn grow_known(sum: &mut Option<u64>, more: Option<u64>) {
    if let Some(more) = more {
        grow(sum.get_or_insert(0), more);
    }
}

/// Divides a time that ended at `end_us` into equal parts of about a second, each with the time at which it ended.
pub fn spread(end_us: i64, time_us: u64) -> impl Iterator<Item = (i64, u64)> {
    /// A longer time has longer parts, so that the work for one statement is bounded.
    const MAX_PARTS: u64 = 256;
    /// Only the last day of a longer time is spread, as a log can claim any number.
    const MAX_SPREAD_US: u64 = DAY_US as u64;
    let parts = time_us.div_ceil(SECOND_US as u64).min(MAX_PARTS);
    (0..parts).map(move |part| {
        let before_us = time_us.min(MAX_SPREAD_US) * (parts - 1 - part) / parts;
        (end_us.saturating_sub(before_us as i64), time_us / parts + u64::from(part < time_us % parts))
    })
}

/// The earliest and the latest of some times, in microseconds since the epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "StoredSpan", into = "StoredSpan")]
pub struct Span {
    first: i64,
    last: i64,
}

/// A span as `report.json` and the history have it.
type StoredSpan = Option<[StoredTime; 2]>;

#[derive(Serialize, Deserialize)]
struct StoredTime {
    epoch_us: i64,
}

impl From<StoredSpan> for Span {
    fn from(stored: StoredSpan) -> Self {
        stored.map(|[first, last]| Self::between(first.epoch_us, last.epoch_us)).unwrap_or_default()
    }
}

impl From<Span> for StoredSpan {
    fn from(span: Span) -> Self {
        span.bounds().map(|(first, last)| [first, last].map(|epoch_us| StoredTime { epoch_us }))
    }
}

impl Default for Span {
    fn default() -> Self {
        Self { first: i64::MAX, last: i64::MIN }
    }
}

impl Span {
    pub fn between(first: i64, last: i64) -> Self {
        Self { first, last }
    }

    /// Whether the two overlap, or are at most `gap_us` apart.
    pub fn is_near(self, other: Self, gap_us: i64) -> bool {
        self.bounds().zip(other.bounds()).is_some_and(|((first, last), (from, to))| {
            from.saturating_sub(last) <= gap_us && first.saturating_sub(to) <= gap_us
        })
    }

    #[inline]
    pub fn add(&mut self, at: Option<i64>) {
        if let Some(at) = at {
            self.merge(&Self { first: at, last: at });
        }
    }

    pub fn bounds(self) -> Option<(i64, i64)> {
        (self.first <= self.last).then_some((self.first, self.last))
    }

    pub fn first(self) -> Option<i64> {
        self.bounds().map(|(first, _)| first)
    }

    pub fn last(self) -> Option<i64> {
        self.bounds().map(|(_, last)| last)
    }

    /// The part of it that lies in a period.
    pub fn within(self, period: &std::ops::Range<i64>) -> Self {
        let part = Self { first: self.first.max(period.start), last: self.last.min(period.end.saturating_sub(1)) };
        if part.first <= part.last { part } else { Self::default() }
    }

    pub fn length_us(self) -> u64 {
        self.bounds().map_or(0, |(first, last)| last.abs_diff(first))
    }
}

impl Merge for Span {
    #[inline]
    fn merge(&mut self, other: &Self) {
        *self = Self { first: self.first.min(other.first), last: self.last.max(other.last) };
    }
}

/// Some executions, and when they ran.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Timings {
    pub calls: u64,
    pub time_us: u64,
    pub max_us: u64,
    pub span: Span,
    /// The sum of each time's binary logarithm, in 256ths.
    log_time: u64,
}

impl Timings {
    const LOG_STEPS: u64 = 256;

    #[inline]
    pub fn add(&mut self, duration_us: u64, at: Option<i64>) {
        self.calls += 1;
        grow(&mut self.time_us, duration_us);
        self.max_us = self.max_us.max(duration_us);
        self.span.add(at);
        // A straight line between powers of two: within 6% of the logarithm's inverse, and exact in integers.
        let octave = duration_us.max(1).ilog2();
        let within = (duration_us.max(1) << (63 - octave) >> 55) - Self::LOG_STEPS;
        self.log_time += u64::from(octave) * Self::LOG_STEPS + within;
    }

    pub fn mean_us(&self) -> u64 {
        self.time_us / self.calls.max(1)
    }

    /// About the geometric mean, which rare outliers hardly move.
    pub fn typical_us(&self) -> u64 {
        let log = self.log_time / self.calls.max(1);
        (u128::from(Self::LOG_STEPS + log % Self::LOG_STEPS) << (log / Self::LOG_STEPS) >> Self::LOG_STEPS.ilog2())
            as u64
    }
}

impl Merge for Timings {
    fn merge(&mut self, other: &Self) {
        self.calls += other.calls;
        grow(&mut self.time_us, other.time_us);
        self.max_us = self.max_us.max(other.max_us);
        self.span.merge(&other.span);
        self.log_time += other.log_time;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spread_time_loses_nothing() {
        let parts = |time_us| spread(10 * SECOND_US, time_us).collect::<Vec<_>>();
        assert_eq!(parts(3_000_000), [(8_000_000, 1_000_000), (9_000_000, 1_000_000), (10_000_000, 1_000_000)]);
        for time_us in [0, 7, 2_500_001, u64::MAX] {
            assert_eq!(parts(time_us).iter().map(|(_, part_us)| part_us).sum::<u64>(), time_us);
        }
    }

    #[test]
    fn an_outlier_moves_the_mean_but_hardly_the_typical_time() {
        let mut group = Timings::default();
        (0..99).for_each(|_| group.add(50, None));
        assert_eq!(group.typical_us(), 50);
        group.add(5_000_000, None);
        assert_eq!((group.mean_us(), group.typical_us()), (50_049, 55));
    }
}
