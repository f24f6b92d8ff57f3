//! What the executions of one statement class add up to.

use std::cmp::Reverse;
use std::hint::select_unpredictable;

use crate::limits::MAX_TEXT_CHARS;
use crate::measures::{Merge, Span, grow, grow_known};
use crate::sources::slow_log::digest::collections::histogram::Histogram;
use crate::sources::slow_log::digest::polls::costs::LEAST_SCAN_US;
use crate::sources::slow_log::parse::{Event, Failure, Kind};
use crate::sql;

/// A line of the `member`th log inside the `file`th input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    pub file: u32,
    pub member: u32,
    pub line: u64,
}

#[derive(Debug, Default)]
pub struct Sums {
    pub calls: u64,
    pub time_us: u64,
    pub durations: Histogram,
    /// As the server logged it.
    pub lock_us: Option<u64>,
    /// Executions whose row counts are known.
    pub measured_calls: u64,
    pub rows_examined: Option<u64>,
    pub rows_sent: Option<u64>,
    pub scan_calls: u64,
    pub scan_rows: u64,
    /// Some execution told how many rows it changed.
    pub shows_changes: bool,
    pub span: Span,
    /// When the last execution ended that no usual threshold would have logged, or 0.
    pub last_quick_us: i64,
    /// Parse, bind and fetch steps, whose time is in `time_us` but in no execution's duration.
    pub step_us: u64,
    pub longest_step_us: u64,
    /// The log quotes it in a message about something else.
    pub is_quoted: bool,
    /// The longest execution; of equals, the earliest.
    pub worst: Option<(u64, Reverse<Position>)>,
    /// That execution as it was logged. Kept only on request.
    pub example: Option<Box<str>>,
    failures: Option<Box<[(u64, Span); Failure::ALL.len()]>>,
}

/// Whether a statement that reads so many rows for so few useful ones is a scan.
#[inline]
pub fn reads_too_much(rows_read: u64, useful_rows: u64, scan_rows: u64) -> bool {
    /// A statement that returns or changes a tenth of what it reads needs those rows.
    const SCAN_RATIO: u64 = 10;
    rows_read >= scan_rows && rows_read / SCAN_RATIO >= useful_rows
}

pub fn is_scan(event: &Event, scan_rows: u64) -> Option<bool> {
    let useful = event.rows_sent.max(event.rows_changed).unwrap_or(0);
    event.rows_examined.map(|examined| reads_too_much(examined, useful, scan_rows))
}

/// Percentiles of durations. They are `None` where no execution was timed.
#[derive(Clone, Copy, Debug)]
pub struct Percentiles {
    pub p10_us: Option<u64>,
    pub p50_us: Option<u64>,
    pub p95_us: Option<u64>,
    pub p99_us: Option<u64>,
}

impl Sums {
    /// How often it failed in this way, and when.
    pub fn failed(&self, failure: Failure) -> (u64, Span) {
        self.failures.as_ref().map(|failures| failures[failure as usize]).unwrap_or_default()
    }

    /// The durations of its executions, each within 1%, and how many took that long.
    pub fn durations_us(&self) -> impl Iterator<Item = (u64, u64)> {
        self.durations.values()
    }

    /// How many executions took a time in this range.
    pub fn calls_taking(&self, range_us: impl std::ops::RangeBounds<u64>) -> u64 {
        self.durations_us().filter(|(duration_us, _)| range_us.contains(duration_us)).map(|(_, calls)| calls).sum()
    }

    pub fn longest_us(&self) -> u64 {
        self.worst.map_or(0, |(duration_us, _)| duration_us)
    }

    /// The 50th, 95th and 99th percentile.
    pub fn percentiles(&self) -> Percentiles {
        Self::joint_percentiles(std::iter::once(self))
    }

    /// The percentiles of several classes' executions together.
    pub fn joint_percentiles<'a>(all: impl Iterator<Item = &'a Self> + Clone) -> Percentiles {
        let longest = all.clone().filter_map(|sums| sums.worst).map(|(duration_us, _)| duration_us).max();
        let estimates = Histogram::percentiles(all.map(|sums| &sums.durations), [10, 50, 95, 99]);
        let [p10_us, p50_us, p95_us, p99_us] = estimates.map(|estimate| estimate.min(longest));
        Percentiles { p10_us, p50_us, p95_us, p99_us }
    }

    /// Returns whether the event is the longest execution of these sums.
    #[inline(always)]
    pub fn add(&mut self, event: &Event, position: Position, scan_rows: u64, keeps_example: bool) -> bool {
        let at = event.end.map(|end| end.us);
        if let Some(failure) = event.failure {
            let (count, span) = &mut self.failures.get_or_insert_default()[failure as usize];
            *count += 1;
            span.add(at);
            if failure == Failure::Other && event.kind == Kind::Failed {
                self.is_quoted = true;
                return false;
            }
        }
        if event.kind == Kind::Step {
            grow(&mut self.step_us, event.duration_us);
            self.longest_step_us = self.longest_step_us.max(event.duration_us);
        }
        if let Some(is_scan) = is_scan(event, scan_rows) {
            self.measured_calls += 1;
            grow_known(&mut self.rows_examined, event.rows_examined);
            self.shows_changes |= event.rows_changed.is_some();
            if is_scan {
                self.scan_calls += 1;
                grow(&mut self.scan_rows, event.rows_examined.unwrap_or(0));
            }
        }
        grow_known(&mut self.rows_sent, event.rows_sent);
        self.span.add(at);
        if matches!(event.kind, Kind::Statement | Kind::Step | Kind::Summary) {
            self.calls += u64::from(event.kind != Kind::Step);
            grow(&mut self.time_us, event.duration_us);
            grow_known(&mut self.lock_us, event.lock_us);
        }
        if event.kind == Kind::Statement {
            self.durations.add(event.duration_us);
            let quick_at = select_unpredictable(event.duration_us < LEAST_SCAN_US, at.unwrap_or(0), 0);
            self.last_quick_us = self.last_quick_us.max(quick_at);
            if self.worst < Some((event.duration_us, Reverse(position))) {
                self.worst = Some((event.duration_us, Reverse(position)));
                self.example = keeps_example.then(|| example(event));
                return true;
            }
        }
        false
    }

    pub fn merge(&mut self, other: Self) {
        self.calls += other.calls;
        grow(&mut self.time_us, other.time_us);
        self.durations.merge(other.durations);
        grow_known(&mut self.lock_us, other.lock_us);
        self.measured_calls += other.measured_calls;
        grow_known(&mut self.rows_examined, other.rows_examined);
        grow_known(&mut self.rows_sent, other.rows_sent);
        self.scan_calls += other.scan_calls;
        grow(&mut self.scan_rows, other.scan_rows);
        self.shows_changes |= other.shows_changes;
        self.span.merge(&other.span);
        self.last_quick_us = self.last_quick_us.max(other.last_quick_us);
        grow(&mut self.step_us, other.step_us);
        self.longest_step_us = self.longest_step_us.max(other.longest_step_us);
        self.is_quoted |= other.is_quoted;
        if self.worst < other.worst {
            self.worst = other.worst;
            self.example = other.example;
        }
        if let Some(failures) = other.failures {
            for (sum, (count, span)) in self.failures.get_or_insert_default().iter_mut().zip(*failures) {
                sum.0 += count;
                sum.1.merge(&span);
            }
        }
    }
}

/// At the length that a report shows.
pub fn cut(mut text: String) -> Box<str> {
    if text.len() > MAX_TEXT_CHARS
        && let Some((end, _)) = text.char_indices().nth(MAX_TEXT_CHARS)
    {
        text.truncate(text.floor_char_boundary(end - 1));
        text.push('…');
    }
    // A copy frees the whole buffer for the next text. Shrinking would leave a hole that none fits.
    text.as_str().into()
}

#[cold]
fn example(event: &Event) -> Box<str> {
    // A character takes at most four bytes.
    let text = |bytes: &[u8]| String::from_utf8_lossy(&bytes[..bytes.len().min(4 * (MAX_TEXT_CHARS + 1))]).into_owned();
    cut(if event.parameters.is_empty() {
        text(event.sql)
    } else {
        text(&sql::with_parameters(event.sql, event.parameters))
    })
}
