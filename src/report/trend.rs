//! Each measure's value from day to day, and `trend.csv`.

use std::collections::BTreeMap;
use std::io::{self, Write};

use jiff::civil::Date;
use serde::Serialize;

use super::csv::{self, Column};
use super::text::name;
use crate::history::Day;
use crate::rules::Source;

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
    SlowTimeS,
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

/// By server, database and measure.
pub fn series(days: &[Day]) -> Vec<Series> {
    let mut all = BTreeMap::<(&str, &str, Measure), BTreeMap<Date, Point>>::new();
    for day in days {
        for (measure, value) in in_logs(day) {
            let point = Point { day: day.day, value, source: Source::Log };
            all.entry((&day.server, &day.database, measure)).or_default().insert(day.day, point);
        }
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

pub fn write_csv(out: &mut dyn Write, trend: &[Series], with_bom: bool) -> io::Result<()> {
    let mut rows: Vec<(&Series, &Point)> =
        trend.iter().flat_map(|series| series.points.iter().map(move |point| (series, point))).collect();
    rows.sort_by_key(|(_, point)| point.day);
    let columns: &[Column<(&Series, &Point)>] = &[
        ("day", &|(_, point)| point.day.to_string()),
        ("server", &|(series, _)| series.server.clone()),
        ("database", &|(series, _)| series.database.clone()),
        ("measure", &|(series, _)| csv::id(series.measure)),
        ("value", &|(_, point)| ((point.value * 1e6).round() / 1e6).to_string()),
        ("source", &|(_, point)| csv::id(point.source)),
    ];
    csv::table(out, &rows, std::convert::identity, columns, with_bom)
}
