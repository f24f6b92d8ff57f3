//! How each scheduler's polling went over time, at the detail that a diagnosis needs.
//!
//! Polling is summed in cells of ten seconds. A diagnosis looks closely only at the places where the pace changes, so
//! the cells in the middle of a steady stretch are joined. A quiet month then takes a few segments, and neither it nor
//! any other scheduler makes an incident less sharp.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::costs::{CLEARLY_SLOW_US, LEAST_SCAN_US, LOOKUP_MULTIPLE, Period, PollRun};
use crate::limits::{MAX_SCHEDULER_SEGMENTS, MAX_SERVER_SEGMENTS};
use crate::measures::{Merge, SECOND_US, Timings};
use crate::sources::slow_log::digest::classes::class::SetId;
use crate::sources::slow_log::digest::collections::names::NameId;
use crate::sources::slow_log::digest::collections::packed::Packable;

/// Short enough to separate the minutes before and after a fix, long enough to hold several polls of a busy scheduler.
pub const CELL_US: i64 = 10 * SECOND_US;
/// A running scheduler polls at least every 30 s. A longer silence than this ends an episode.
pub const EPISODE_GAP_US: i64 = 300 * SECOND_US;
/// A misfire storm scans without pause, so one empty cell is the most that it can hold.
pub const STORM_GAP_US: i64 = CELL_US;
/// Quiet cells are not joined across a longer gap, as another file may fill it.
const QUIET_GAP_US: i64 = 3600 * SECOND_US;
/// A diagnosis looks 30 s around the start of an episode. The rest allows for the cell that is still being filled.
const MARGIN_US: i64 = 50 * SECOND_US;
/// Each scheduler keeps this many segments, which is enough for one incident, however many the others have.
const GUARANTEED_SEGMENTS: usize = 32;
/// A key lookup serves as a yardstick for the polls of the minute before it.
const LOOKUP_WINDOW_US: i64 = 60 * SECOND_US;
/// Lookups do not name their scheduler cheaply, so they count for the few that polled last.
const SCHEDULERS_PER_LOOKUP: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Pace {
    /// misfire-scan ran again and again, or found many triggers.
    Storm,
    Scanning,
    Quiet,
    /// No poll, or polls that were neither clearly cheap nor clearly scans.
    Unclear,
}

impl Pace {
    fn of(period: &Period) -> Self {
        /// Two nodes can each scan once in the same cell with no storm, so it takes a third scan, or long ones.
        const STORM_SCANS: u64 = 3;
        let scans = period.scans.runs();
        let half_us = CELL_US as u64 / 2;
        let is_rapid = scans.calls >= STORM_SCANS || (scans.calls > 1 && scans.time_us >= half_us);
        if is_rapid || period.scans.flags.many_matched { Self::Storm } else { Self::of_polls(period) }
    }

    fn of_polls(Period { polls, lookups, .. }: &Period) -> Self {
        /// Times have outliers, so slow polls count only where they are at least one in five.
        const QUICK_PER_SLOW: u64 = 4;
        let slow_us = match lookups.calls {
            0 => CLEARLY_SLOW_US,
            _ => lookups.typical_us().saturating_mul(LOOKUP_MULTIPLE).clamp(LEAST_SCAN_US, CLEARLY_SLOW_US),
        };
        let scanning = polls.scanning();
        let cheap = polls.cheap();
        let is_common = scanning.calls >= cheap.calls || polls.clearly_slow_calls * QUICK_PER_SLOW >= cheap.calls;
        match () {
            () if polls.heavy.runs.calls > 0 => Self::Scanning,
            () if scanning.calls > 0 && is_common && scanning.typical_us() >= slow_us => Self::Scanning,
            () if cheap.calls > scanning.calls => Self::Quiet,
            () => Self::Unclear,
        }
    }
}

/// One cell, or a steady stretch of them.
#[derive(Clone, Serialize, Deserialize)]
pub struct Segment {
    pub time_us: Range<i64>,
    pub costs: Period,
    /// Set where cells were joined, as their sum could pass for another pace.
    joined_pace: Option<Pace>,
}

impl Segment {
    pub fn pace(&self) -> Pace {
        self.joined_pace.unwrap_or_else(|| Pace::of(&self.costs))
    }

    /// The pace of its polls, whatever misfire-scan did.
    pub fn poll_pace(&self) -> Pace {
        self.joined_pace.filter(|&pace| pace != Pace::Storm).unwrap_or_else(|| Pace::of_polls(&self.costs))
    }
}

/// The positions of each unbroken run of `pace`. Unclear segments do not break a run, and only a gap breaks a storm.
pub fn runs_of(
    segments: &[&Segment],
    pace_of: impl Fn(&Segment) -> Pace,
    pace: Pace,
    max_gap_us: i64,
) -> Vec<Range<usize>> {
    let mut runs = Vec::<Range<usize>>::new();
    let mut end_us = None::<i64>;
    for (position, segment) in segments.iter().enumerate() {
        match (pace_of(segment), runs.last_mut()) {
            (segments_pace, last) if segments_pace == pace => {
                match last.filter(|_| end_us.is_some_and(|end_us| segment.time_us.start - end_us <= max_gap_us)) {
                    Some(run) => run.end = position + 1,
                    None => runs.push(position..position + 1),
                }
                end_us = end_us.max(Some(segment.time_us.end));
            }
            (Pace::Unclear, _) => {}
            _ if pace == Pace::Storm => {}
            _ => end_us = None,
        }
    }
    runs
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SchedulerHistory {
    /// By their start. A tree's nodes are half empty, and so hold only pointers.
    segments: BTreeMap<i64, Box<Segment>>,
    /// What came after a limit on segments was reached.
    pub overflow: Option<Box<Period>>,
    /// The number of segments after the last compaction.
    compacted: usize,
}

impl SchedulerHistory {
    pub fn segments(&self) -> impl Iterator<Item = &Segment> {
        self.segments.values().map(Box::as_ref)
    }

    pub fn total(&self) -> Period {
        Period::sum(self.segments().map(|segment| &segment.costs).chain(self.overflow.as_deref()))
    }

    /// `all` counts the segments of every scheduler.
    fn add(&mut self, segment: &Segment, all: &mut usize) {
        if let Some(known) = self.segments.get_mut(&segment.time_us.start) {
            known.costs.merge(&segment.costs);
            known.time_us.end = known.time_us.end.max(segment.time_us.end);
            known.joined_pace = known.joined_pace.filter(|&pace| segment.pace() == pace || pace != Pace::Quiet);
            return;
        }
        let is_full = |of_scheduler: usize, all: usize| {
            of_scheduler >= MAX_SCHEDULER_SEGMENTS
                || (of_scheduler >= GUARANTEED_SEGMENTS && all >= MAX_SERVER_SEGMENTS)
        };
        let before = self.segments.len();
        if self.overflow.is_none() && before >= GUARANTEED_SEGMENTS.max(2 * self.compacted) {
            self.compact();
            *all -= before - self.segments.len();
            self.overflow = is_full(self.segments.len(), *all).then(Box::default);
        }
        match &mut self.overflow {
            Some(overflow) => overflow.merge(&segment.costs),
            None => {
                self.segments.insert(segment.time_us.start, Box::new(segment.clone()));
                *all += 1;
            }
        }
    }

    fn compact(&mut self) {
        for (pace, max_gap_us) in [
            (Pace::Storm, STORM_GAP_US),
            (Pace::Scanning, EPISODE_GAP_US),
            (Pace::Quiet, QUIET_GAP_US),
            (Pace::Unclear, QUIET_GAP_US),
        ] {
            let segments: Vec<&Segment> = self.segments().collect();
            let middle = |run: Range<usize>| {
                let run = &segments[run];
                let inner = run.first()?.time_us.start + MARGIN_US..run.last()?.time_us.end - MARGIN_US;
                let is_inner = |at: &usize| run[*at].time_us.start >= inner.start && run[*at].time_us.end <= inner.end;
                // The joined segment starts and ends with this pace, so that it leaves the run's gaps as they were.
                let mut positions = (0..run.len()).filter(is_inner).filter(|&at| run[at].pace() == pace);
                Some(run[positions.next()?].time_us.start..=run[positions.next_back()?].time_us.start)
            };
            let middles: Vec<_> =
                runs_of(&segments, Segment::pace, pace, max_gap_us).into_iter().filter_map(middle).collect();
            for starts in middles {
                let start = *starts.start();
                let mut end = i64::MIN;
                let mut costs = Period::default();
                for (_, segment) in self.segments.extract_if(starts, |_, _| true) {
                    end = end.max(segment.time_us.end);
                    costs.merge(&segment.costs);
                }
                self.segments.insert(start, Box::new(Segment { time_us: start..end, costs, joined_pace: Some(pace) }));
            }
        }
        self.compacted = self.segments.len();
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct PollHistory {
    schedulers: BTreeMap<(SetId, NameId), SchedulerHistory>,
    segments: usize,
    /// All reads of one row by its key.
    pub lookups: BTreeMap<SetId, Timings>,
}

impl PollHistory {
    pub fn schedulers_of(&self, set: SetId) -> impl Iterator<Item = (NameId, &SchedulerHistory)> {
        let of_set = self.schedulers.range((set, NameId::NONE)..).take_while(move |((other, _), _)| *other == set);
        of_set.map(|((_, scheduler), history)| (*scheduler, history))
    }

    fn add(&mut self, set: SetId, (scheduler, cell): &(NameId, Segment)) {
        self.schedulers.entry((set, *scheduler)).or_default().add(cell, &mut self.segments);
    }
}

impl Packable for PollHistory {
    fn append(&mut self, other: Self) {
        crate::measures::merge_maps(&mut self.lookups, &other.lookups);
        if self.schedulers.is_empty() {
            self.schedulers = other.schedulers;
            self.segments = other.segments;
            return;
        }
        for (key, history) in other.schedulers {
            let sum = self.schedulers.entry(key).or_default();
            history.segments().for_each(|segment| sum.add(segment, &mut self.segments));
            history.overflow.iter().for_each(|overflow| sum.overflow.get_or_insert_default().merge(overflow));
        }
    }
}

#[derive(Default)]
struct OpenCells {
    /// The latest cell of each scheduler that polled lately, the most recent last.
    cells: Vec<(NameId, Segment)>,
    lookups: Timings,
}

/// Takes a log's polls and key lookups in order.
#[derive(Default)]
pub struct PollWatch {
    open: HashMap<SetId, OpenCells>,
    history: PollHistory,
}

impl PollWatch {
    pub fn add_poll(&mut self, set: SetId, scheduler: NameId, run: &PollRun) {
        let at_us = run.end_us.unwrap_or(0);
        let cells = &mut self.open.entry(set).or_default().cells;
        let index = cells.iter().rposition(|(name, _)| *name == scheduler);
        if let Some((_, cell)) = index.map(|at| &mut cells[at]).filter(|(_, cell)| cell.time_us.contains(&at_us)) {
            return cell.costs.add(run);
        }
        if let Some(closed) = index.or((cells.len() == SCHEDULERS_PER_LOOKUP).then_some(0)) {
            self.history.add(set, &cells.remove(closed));
        }
        let start_us = at_us - at_us.rem_euclid(CELL_US);
        let mut cell = Segment { time_us: start_us..start_us + CELL_US, costs: Period::default(), joined_pace: None };
        cell.costs.add(run);
        cells.reserve_exact(1);
        cells.push((scheduler, cell));
    }

    #[inline]
    pub fn add_lookup(&mut self, set: SetId, duration_us: u64, end_us: Option<i64>) {
        let open = self.open.entry(set).or_default();
        let mut lookup = Timings::default();
        lookup.add(duration_us, end_us);
        open.lookups.merge(&lookup);
        for (_, cell) in &mut open.cells {
            if end_us.unwrap_or(0).abs_diff(cell.time_us.start) <= LOOKUP_WINDOW_US as u64 {
                cell.costs.lookups.merge(&lookup);
            }
        }
    }

    pub fn finish(mut self) -> PollHistory {
        let mut open: Vec<_> = self.open.into_iter().collect();
        open.sort_unstable_by_key(|(set, _)| *set);
        for (set, OpenCells { cells, lookups }) in open {
            cells.iter().for_each(|cell| self.history.add(set, cell));
            self.history.lookups.insert(set, lookups);
        }
        self.history
    }
}
