//! Each measure's value from day to day.

use std::collections::BTreeMap;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::history::{self, ApplicationDay, Day, FamilyDay, History, HistoryError, SnapshotCounts};
use crate::diagnosis::Source;
use crate::limits::{MAX_FOLLOWED_FAMILIES, MAX_TREND_DAYS};
use crate::measures::DAY_US;
use crate::sources::application::log::Counted;
use crate::sources::slow_log::digest::day_of;
use crate::sources::snapshot::PollTotals;
use crate::topology::Analysis;
use crate::wording::name;
use crate::workload::family::Family;

/// The mean between snapshots that are further apart belongs to no one day. One missed night is allowed for.
const MAX_SNAPSHOT_GAP_US: i64 = DAY_US * 5 / 2;
/// Snapshots that cover less of a day do not tell how many polls the whole day had.
const LEAST_COVERED_US: i64 = DAY_US / 2;
/// A statement's chart in the page has room for so many days.
const FAMILY_DAYS: u32 = 60;
/// A measure is taken to come from snapshots if one of its last points does.
const RECENT_POINTS: usize = 7;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    PollMsPerCall,
    PollRowsPerCall,
    Polls,
    LockWaitS,
    PeakConnections,
    Triggers,
    OverdueTriggers,
    StartLatenessMs,
    SlowTimeS,
    PoolTimeouts,
    Misfires,
    JobFailures,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub day: Date,
    pub value: f64,
    pub source: Source,
}

pub struct Series {
    pub server: String,
    pub database: String,
    pub measure: Measure,
    /// Oldest first. A day without evidence has no point.
    pub points: Vec<Point>,
}

impl Series {
    /// A log with a threshold and the server's statistics measure different polls, so these have one source.
    pub fn comparable_points(&self) -> impl DoubleEndedIterator<Item = &Point> {
        let mut recent = self.points.iter().rev().take(RECENT_POINTS).map(|point| point.source);
        let source = recent.find(|&source| source != Source::Log).unwrap_or(Source::Log);
        self.points.iter().filter(move |point| point.source == source)
    }
}

pub struct Trend {
    pub series: Vec<Series>,
    /// Without a history, the series have only the days that this run read.
    pub has_history: bool,
    /// The list is empty without a history.
    pub task_days: Vec<history::TaskDay>,
    /// The days of this run's costliest families, by the server's name and the family's id.
    pub families: BTreeMap<(String, u64), Vec<FamilyDay>>,
}

impl Trend {
    pub fn of_run(analysis: &Analysis, zone: &TimeZone) -> Self {
        let days = history::days_of(&analysis.servers, zone);
        let snapshots = history::snapshot_counts(&analysis.servers);
        let logged = history::application_days(&analysis.servers, zone);
        Self {
            series: series(&days, &snapshots, &logged, zone),
            has_history: false,
            task_days: Vec::new(),
            families: BTreeMap::new(),
        }
    }

    /// Adds what this run read to the history, and reads back the recent days.
    pub fn extend(
        history: &History,
        analysis: &Analysis,
        families: &[Family],
        zone: &TimeZone,
        now_us: i64,
    ) -> Result<Self, HistoryError> {
        analysis.renames.iter().try_for_each(|(old, new)| history.rename_server(old, new))?;
        history.add_days(&history::days_of(&analysis.servers, zone))?;
        history.add_snapshots(&history::snapshot_counts(&analysis.servers))?;
        history.add_application_days(&history::application_days(&analysis.servers, zone))?;
        history.add_families(families, zone)?;
        let days_of =
            |family: &Family| Ok(((family.server.name.clone(), family.id), history.family_days(family, FAMILY_DAYS)?));
        let families = families.iter().take(MAX_FOLLOWED_FAMILIES).map(days_of).collect::<Result<_, HistoryError>>()?;
        let today = day_of(now_us, zone).unwrap_or(Date::MAX);
        let days = history.recent_days(today, MAX_TREND_DAYS)?;
        let snapshots = history.recent_snapshots(now_us, MAX_TREND_DAYS)?;
        let logged = history.recent_application_days(today, MAX_TREND_DAYS)?;
        let task_days = history.extend_task_days(analysis, today)?;
        Ok(Self { series: series(&days, &snapshots, &logged, zone), has_history: true, task_days, families })
    }
}

/// By server, database and measure. Where both have a value for a day, that of the snapshots replaces that of the log.
fn series(days: &[Day], snapshots: &[SnapshotCounts], logged: &[ApplicationDay], zone: &TimeZone) -> Vec<Series> {
    let mut all = BTreeMap::<(&str, &str, Measure), BTreeMap<Date, Point>>::new();
    for day in days {
        for (measure, value) in in_logs(day) {
            let point = Point { day: day.day, value, source: Source::Log };
            all.entry((&day.server, &day.database, measure)).or_default().insert(day.day, point);
        }
    }
    for of_database in snapshots.chunk_by(|a, b| (&a.server, &a.database) == (&b.server, &b.database)) {
        for (day, measure, value) in trigger_counts(of_database, zone).chain(poll_costs(of_database, zone)) {
            let point = Point { day, value, source: Source::Snapshot };
            all.entry((&of_database[0].server, &of_database[0].database, measure)).or_default().insert(day, point);
        }
    }
    for ApplicationDay { server, day, counted, count } in logged {
        let measure = match counted {
            Counted::PoolTimeouts => Measure::PoolTimeouts,
            Counted::Misfires => Measure::Misfires,
            Counted::Failures { .. } => Measure::JobFailures,
        };
        let none = Point { day: *day, value: 0.0, source: Source::ApplicationLog };
        all.entry((server, "", measure)).or_default().entry(*day).or_insert(none).value += *count as f64;
    }
    let series = |((server, database, measure), points): (_, BTreeMap<Date, Point>)| Series {
        server: name(server),
        database: name(database),
        measure,
        points: points.into_values().collect(),
    };
    all.into_iter().map(series).collect()
}

fn mean(sum: u64, calls: u64) -> Option<f64> {
    (calls > 0).then(|| sum as f64 / calls as f64)
}

fn in_logs(Day { sums, peak_connections, .. }: &Day) -> impl Iterator<Item = (Measure, f64)> {
    // Plans may be logged for a few slow polls only, whose rows say nothing about the others.
    let shows_rows = sums.measured_polls >= sums.polls / 2;
    let values = [
        (Measure::PollMsPerCall, mean(sums.poll_us, sums.polls).map(|us| us / 1e3)),
        (Measure::PollRowsPerCall, mean(sums.poll_rows, sums.measured_polls).filter(|_| shows_rows)),
        (Measure::Polls, (sums.polls > 0).then_some(sums.polls as f64)),
        (Measure::LockWaitS, (sums.quartz_statements > 0).then_some(sums.lock_wait_us as f64 / 1e6)),
        (Measure::PeakConnections, *peak_connections),
        (Measure::SlowTimeS, (sums.statements > 0).then_some(sums.time_us as f64 / 1e6)),
    ];
    values.into_iter().filter_map(|(measure, value)| Some((measure, value?)))
}

fn trigger_counts(snapshots: &[SnapshotCounts], zone: &TimeZone) -> impl Iterator<Item = (Date, Measure, f64)> {
    let counts = snapshots.iter().flat_map(|snapshot| {
        [
            (snapshot.taken_us, Measure::Triggers, snapshot.triggers),
            (snapshot.taken_us, Measure::OverdueTriggers, snapshot.overdue_triggers),
            (snapshot.taken_us, Measure::StartLatenessMs, snapshot.start_lateness_ms),
        ]
    });
    counts.filter_map(|(taken_us, measure, count)| Some((day_of(taken_us, zone)?, measure, count? as f64)))
}

/// The polls between two snapshots count on the day in the middle of them.
fn poll_costs(snapshots: &[SnapshotCounts], zone: &TimeZone) -> impl Iterator<Item = (Date, Measure, f64)> {
    let differences = snapshots.array_windows().filter_map(|[earlier, later]| {
        let gap_us = later.taken_us.checked_sub(earlier.taken_us).filter(|&gap_us| gap_us <= MAX_SNAPSHOT_GAP_US)?;
        Some((day_of(earlier.taken_us + gap_us / 2, zone)?, later.polls?.minus(earlier.polls?)?, gap_us))
    });
    let mut days = BTreeMap::<Date, (PollTotals, i64)>::new();
    for (day, polls, gap_us) in differences {
        days.entry(day)
            .and_modify(|(sum, us)| (*sum, *us) = (sum.plus(polls), *us + gap_us))
            .or_insert((polls, gap_us));
    }
    days.into_iter().flat_map(|(day, (polls, covered_us))| {
        let in_a_day = (polls.calls as f64 * DAY_US as f64 / covered_us as f64).round();
        let values = [
            (Measure::PollMsPerCall, mean(polls.time_us, polls.calls).map(|us| us / 1e3)),
            (Measure::PollRowsPerCall, polls.rows_examined.and_then(|rows| mean(rows, polls.calls))),
            (Measure::Polls, (covered_us >= LEAST_COVERED_US).then_some(in_a_day)),
        ];
        values.into_iter().filter_map(move |(measure, value)| Some((day, measure, value?)))
    })
}
