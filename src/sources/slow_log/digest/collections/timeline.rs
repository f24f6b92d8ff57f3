//! Sums over time, in buckets that widen as a log gets longer, so that a year takes no more memory than a day.
//! They serve the charts and `timeline.csv`. No rule reads them.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::packed::Packable;
use crate::measures::{Merge, SECOND_US, grow};

/// Each is a multiple of the one before, so buckets merge without being split.
const WIDTHS_S: [i64; 12] = [1, 5, 10, 30, 60, 300, 900, 3600, 6 * 3600, 86_400, 30 * 86_400, 360 * 86_400];
/// Two years of hours, or two weeks of minutes.
const MAX_CELLS: usize = 20_200;

/// The width is the least that keeps within `MAX_CELLS`. That depends on the data alone, and not on its order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Timeline<V> {
    width: usize,
    /// By the bucket's start. Times arrive in order, which leaves nodes half empty, so they hold only pointers.
    cells: BTreeMap<i64, Box<V>>,
}

fn floor(at_us: i64, width_us: i64) -> i64 {
    at_us - at_us.rem_euclid(width_us)
}

impl<V: Merge> Timeline<V> {
    pub fn width_us(&self) -> i64 {
        WIDTHS_S[self.width] * SECOND_US
    }

    fn add(&mut self, at_us: i64, value: &V) {
        self.cells.entry(floor(at_us, self.width_us())).or_default().merge(value);
        while self.cells.len() > MAX_CELLS && self.width + 1 < WIDTHS_S.len() {
            self.widen(self.width + 1);
        }
    }

    fn widen(&mut self, width: usize) {
        self.width = width;
        for (start_us, value) in std::mem::take(&mut self.cells) {
            self.cells.entry(floor(start_us, self.width_us())).or_default().merge(&value);
        }
    }

    pub fn merge(&mut self, mut other: Self) {
        if other.cells.len() > self.cells.len() {
            std::mem::swap(self, &mut other);
        }
        if other.width > self.width {
            self.widen(other.width);
        }
        other.cells.into_iter().for_each(|(start_us, value)| self.add(start_us, &value));
    }

    /// The cells in order, each with the start of its period of at least `least_width_us`.
    pub fn cells_by_period(&self, least_width_us: i64) -> impl Iterator<Item = (i64, &V)> {
        let period_us = self.period_us(least_width_us);
        self.cells.iter().map(move |(start_us, value)| (floor(*start_us, period_us), &**value))
    }

    /// The cells that overlap this time.
    pub fn cells_within(&self, first_us: i64, last_us: i64) -> impl Iterator<Item = (i64, &V)> {
        let cells = self.cells.range(floor(first_us, self.width_us())..=last_us.max(first_us));
        cells.map(|(start_us, value)| (*start_us, &**value))
    }

    /// The sum in each period of at least `least_width_us`, with the period's start, in order.
    pub fn periods(&self, least_width_us: i64) -> impl Iterator<Item = (i64, V)> {
        let mut cells = self.cells_by_period(least_width_us).peekable();
        std::iter::from_fn(move || {
            let start_us = cells.peek()?.0;
            let of_period = std::iter::from_fn(|| cells.next_if(|(next_us, _)| *next_us == start_us));
            Some((start_us, V::sum(of_period.map(|(_, value)| value))))
        })
    }

    /// The least width of which at most `most_periods` periods hold all cells, or else the greatest there is.
    pub fn width_for_us(&self, most_periods: usize) -> i64 {
        let mut width_us = self.width_us();
        while self.periods(width_us).nth(most_periods).is_some() && self.period_us(width_us + 1) > width_us {
            width_us = self.period_us(width_us + 1);
        }
        width_us
    }

    fn period_us(&self, least_width_us: i64) -> i64 {
        let mut widths = WIDTHS_S[self.width..].iter().map(|width_s| width_s * SECOND_US);
        widths.find(|&width_us| width_us >= least_width_us).unwrap_or(WIDTHS_S[WIDTHS_S.len() - 1] * SECOND_US)
    }
}

impl<V: Merge + Clone + Serialize + DeserializeOwned> Packable for Timeline<V> {
    fn append(&mut self, later: Self) {
        self.merge(later);
    }
}

/// Fills a timeline. Neighbouring events mostly share a cell, so that one is kept at hand.
#[derive(Default)]
pub struct Recorder<V> {
    timeline: Timeline<V>,
    open: Option<(std::ops::Range<i64>, V)>,
}

impl<V: Merge> Recorder<V> {
    #[inline]
    pub fn cell(&mut self, at_us: i64) -> &mut V {
        if !self.open.as_ref().is_some_and(|(bucket, _)| bucket.contains(&at_us)) {
            self.close();
        }
        let width_us = self.timeline.width_us();
        let new = || (floor(at_us, width_us)..floor(at_us, width_us) + width_us, V::default());
        &mut self.open.get_or_insert_with(new).1
    }

    fn close(&mut self) {
        if let Some((bucket, value)) = self.open.take() {
            self.timeline.add(bucket.start, &value);
        }
    }

    pub fn width_us(&self) -> i64 {
        self.timeline.width_us()
    }

    pub fn cells(&self) -> usize {
        self.timeline.cells.len()
    }

    /// Starts afresh, in buckets as wide as those of `shared`.
    pub fn hand_over(&mut self, shared: &mut Timeline<V>) {
        self.close();
        shared.merge(std::mem::take(&mut self.timeline));
        self.timeline.width = shared.width;
    }

    pub fn finish(mut self) -> Timeline<V> {
        self.close();
        self.timeline
    }
}

/// The server's work in one bucket. A statement counts where it ends, but `busy_us` and `waiting_us` are spread over its run.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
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
        let mut even = Recorder::<Load>::default();
        let mut odd = Recorder::default();
        for minute in 0..minutes {
            [&mut even, &mut odd][minute as usize % 2].cell(minute * 60 * SECOND_US).statements += 1;
        }
        let mut timeline = even.finish();
        timeline.merge(odd.finish());
        let periods = Vec::from_iter(timeline.periods(0));
        assert_eq!((timeline.width_us(), periods.len()), (3600 * SECOND_US, 365 * 24));
        assert!(periods.iter().all(|(_, hour)| hour.statements == 60));
    }
}
