//! Sums over time, in buckets that widen as a log gets longer, so that a year takes no more memory than a day.
//! They serve the charts and `timeline.csv`. No rule reads them.

use std::collections::BTreeMap;

use crate::measures::{Merge, SECOND_US, grow};

/// Each is a multiple of the one before, so buckets merge without being split.
const WIDTHS_S: [i64; 12] = [1, 5, 10, 30, 60, 300, 900, 3600, 6 * 3600, 86_400, 30 * 86_400, 360 * 86_400];
/// Two years of hours, or two weeks of minutes.
const MAX_CELLS: usize = 20_200;

/// The width is the least that keeps within `MAX_CELLS`. That depends on the data alone, and not on its order.
#[derive(Debug)]
pub struct Timeline<K, V> {
    width: usize,
    /// By key and the bucket's start. Times arrive in order, which leaves nodes half empty, so they hold only pointers.
    cells: BTreeMap<(K, i64), Box<V>>,
}

impl<K, V> Default for Timeline<K, V> {
    fn default() -> Self {
        Self { width: 0, cells: BTreeMap::new() }
    }
}

fn floor(at_us: i64, width_us: i64) -> i64 {
    at_us - at_us.rem_euclid(width_us)
}

impl<K: Copy + Ord, V: Merge> Timeline<K, V> {
    pub fn width_us(&self) -> i64 {
        WIDTHS_S[self.width] * SECOND_US
    }

    fn add(&mut self, key: K, at_us: i64, value: &V) {
        self.cells.entry((key, floor(at_us, self.width_us()))).or_default().merge(value);
        while self.cells.len() > MAX_CELLS && self.width + 1 < WIDTHS_S.len() {
            self.widen(self.width + 1);
        }
    }

    fn widen(&mut self, width: usize) {
        self.width = width;
        for ((key, start), value) in std::mem::take(&mut self.cells) {
            self.cells.entry((key, floor(start, self.width_us()))).or_default().merge(&value);
        }
    }

    pub fn merge(&mut self, mut other: Self) {
        if other.cells.len() > self.cells.len() {
            std::mem::swap(self, &mut other);
        }
        if other.width > self.width {
            self.widen(other.width);
        }
        other.cells.into_iter().for_each(|((key, start), value)| self.add(key, start, &value));
    }

    /// The cells of `key` in order, each with the start of its period of at least `least_width_us`.
    pub fn cells_by_period(&self, key: K, least_width_us: i64) -> impl Iterator<Item = (i64, &V)> {
        let period_us = self.period_us(least_width_us);
        self.cells
            .range((key, i64::MIN)..(key, i64::MAX))
            .map(move |((_, start), value)| (floor(*start, period_us), &**value))
    }

    /// The cells of `key` that overlap this time.
    pub fn cells_within(&self, key: K, first_us: i64, last_us: i64) -> impl Iterator<Item = (i64, &V)> {
        let cells = self.cells.range((key, floor(first_us, self.width_us()))..=(key, last_us.max(first_us)));
        cells.map(|((_, start_us), value)| (*start_us, &**value))
    }

    pub fn period_count(&self, key: K, least_width_us: i64) -> usize {
        let mut last = None;
        self.cells_by_period(key, least_width_us).filter(|&(start, _)| last.replace(start) != Some(start)).count()
    }

    /// The sum of `keys` in each period of at least `least_width_us`, by the period's start.
    pub fn periods(&self, keys: impl IntoIterator<Item = K>, least_width_us: i64) -> BTreeMap<i64, V> {
        let mut periods = BTreeMap::<i64, V>::new();
        for (start, value) in keys.into_iter().flat_map(|key| self.cells_by_period(key, least_width_us)) {
            periods.entry(start).or_default().merge(value);
        }
        periods
    }

    /// The width of what `periods` returns.
    pub fn period_us(&self, least_width_us: i64) -> i64 {
        let mut widths = WIDTHS_S[self.width..].iter().map(|width_s| width_s * SECOND_US);
        widths.find(|&width_us| width_us >= least_width_us).unwrap_or(WIDTHS_S[WIDTHS_S.len() - 1] * SECOND_US)
    }
}

/// Fills a timeline. Neighbouring events mostly share a cell, so that one is kept at hand.
pub struct Recorder<K, V> {
    timeline: Timeline<K, V>,
    open: Option<(K, std::ops::Range<i64>, V)>,
}

impl<K, V> Default for Recorder<K, V> {
    fn default() -> Self {
        Self { timeline: Timeline::default(), open: None }
    }
}

impl<K: Copy + Ord, V: Merge> Recorder<K, V> {
    #[inline]
    pub fn cell(&mut self, key: K, at_us: i64) -> &mut V {
        if !self.open.as_ref().is_some_and(|(open_key, bucket, _)| *open_key == key && bucket.contains(&at_us)) {
            self.close();
        }
        let width_us = self.timeline.width_us();
        &mut self
            .open
            .get_or_insert_with(|| (key, floor(at_us, width_us)..floor(at_us, width_us) + width_us, V::default()))
            .2
    }

    fn close(&mut self) {
        if let Some((key, bucket, value)) = self.open.take() {
            self.timeline.add(key, bucket.start, &value);
        }
    }

    pub fn width_us(&self) -> i64 {
        self.timeline.width_us()
    }

    pub fn cells(&self) -> usize {
        self.timeline.cells.len()
    }

    /// Starts afresh, in buckets as wide as those of `shared`.
    pub fn hand_over(&mut self, shared: &mut Timeline<K, V>) {
        self.close();
        shared.merge(std::mem::take(&mut self.timeline));
        self.timeline.width = shared.width;
    }

    pub fn finish(mut self) -> Timeline<K, V> {
        self.close();
        self.timeline
    }
}

/// The server's work in one bucket. A statement counts where it ends, but `busy_us` and `waiting_us` are spread over its run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Load {
    pub statements: u64,
    pub time_us: u64,
    pub quartz_statements: u64,
    pub polls: u64,
    pub poll_us: u64,
    pub lock_wait_us: u64,
    /// The same waits, at the times when they went on.
    pub waiting_us: u64,
    /// The time of Quartz statements in flight.
    pub busy_us: u64,
    /// The most of that in any one second.
    pub peak_busy_us: u64,
    /// The most time in flight in any one second from any one client host, all of its statements counted.
    pub peak_host_us: u64,
    /// Some statement ended in it, or one of Quartz's ran through it.
    pub has_row: bool,
}

impl Merge for Load {
    fn merge(&mut self, other: &Self) {
        self.statements += other.statements;
        grow(&mut self.time_us, other.time_us);
        self.quartz_statements += other.quartz_statements;
        self.polls += other.polls;
        grow(&mut self.poll_us, other.poll_us);
        grow(&mut self.lock_wait_us, other.lock_wait_us);
        grow(&mut self.waiting_us, other.waiting_us);
        grow(&mut self.busy_us, other.busy_us);
        self.has_row |= other.has_row;
        self.peak_host_us = self.peak_host_us.max(other.peak_host_us);
        self.peak_busy_us = self.peak_busy_us.max(other.peak_busy_us);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_year_of_minutes_becomes_hours_and_loses_nothing() {
        let minutes = 365 * 24 * 60;
        let (mut even, mut odd) = (Recorder::<(), Load>::default(), Recorder::default());
        for minute in 0..minutes {
            [&mut even, &mut odd][minute as usize % 2].cell((), minute * 60 * SECOND_US).statements += 1;
        }
        let mut timeline = even.finish();
        timeline.merge(odd.finish());
        let periods = timeline.periods([()], 0);
        assert_eq!((timeline.width_us(), periods.len()), (3600 * SECOND_US, 365 * 24));
        assert!(periods.values().all(|hour| hour.statements == 60));
    }
}
