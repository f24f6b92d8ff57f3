//! When a measure that grows steadily will reach its limit. Too few days, or too much noise, give no forecast.

use jiff::civil::Date;
use serde::Serialize;

use super::trend::{Measure, Point, Series};

/// Quartz polls under its lock, so from here on it acquires triggers at most once a second.
const POLL_LIMIT_MS: f64 = 1000.0;
/// A week, so that a rise from Monday to Friday is not taken for growth.
const LEAST_DAYS: usize = 7;
/// The longest of these that shows steady growth is used.
const WINDOWS_DAYS: [i64; 3] = [28, 14, 7];
/// The share of the variation that the line must explain. A single step scores at most 0.77.
const LEAST_FIT: f64 = 0.9;
/// A forecast reaches at most this many times as far as the days that it rests on.
const MAX_REACH: f64 = 4.0;
/// A measure that has had no value for longer, while its server had others, has stopped and may have been fixed.
const MAX_GAP_DAYS: i64 = 2;
/// Growth has stopped if the last days rise by less than this share of the line's slope.
const LEAST_RECENT_SLOPE: f64 = 0.5;
const RECENT_DAYS: usize = 4;

#[derive(Serialize)]
pub struct Forecast {
    pub server: String,
    pub database: String,
    pub measure: Measure,
    pub limit: f64,
    /// Counted from the last day that has a value.
    pub days_left: u64,
    pub day: String,
    #[serde(skip)]
    pub first: Point,
    #[serde(skip)]
    pub last: Point,
}

pub fn days_between(earlier: Date, later: Date) -> i64 {
    later.duration_since(earlier).as_hours() / 24
}

struct Line {
    slope: f64,
    /// The coefficient of determination.
    fit: f64,
}

impl Line {
    /// The line is fitted by least squares.
    fn through(points: &[(f64, f64)]) -> Self {
        let sum = |of: &dyn Fn(f64, f64) -> f64| points.iter().map(|&(x, y)| of(x, y)).sum::<f64>();
        let mean_x = sum(&|x, _| x) / points.len() as f64;
        let mean_y = sum(&|_, y| y) / points.len() as f64;
        let xx = sum(&|x, _| (x - mean_x).powi(2));
        let yy = sum(&|_, y| (y - mean_y).powi(2));
        let xy = sum(&|x, y| (x - mean_x) * (y - mean_y));
        Self { slope: xy / xx, fit: xy * xy / (xx * yy) }
    }
}

/// Tries growth by a fixed amount each day, and by a fixed share. The better fit decides.
fn days_to_limit(points: &[Point], limit: f64) -> Option<f64> {
    let first = points.first()?;
    let last = points.last()?;
    if points.len() < LEAST_DAYS || last.value >= limit {
        return None;
    }
    let steady = |scale: fn(f64) -> f64| {
        let scaled: Vec<_> =
            points.iter().map(|point| (days_between(first.day, point.day) as f64, scale(point.value))).collect();
        let line = Line::through(&scaled);
        let recent = Line::through(&scaled[scaled.len() - RECENT_DAYS..]);
        (line.slope > 0.0 && line.fit >= LEAST_FIT && recent.slope >= line.slope * LEAST_RECENT_SLOPE)
            .then(|| (line.fit, (scale(limit) - scale(last.value)) / line.slope))
    };
    let (_, days) = [|value| value, f64::ln].into_iter().filter_map(steady).max_by(|a, b| a.0.total_cmp(&b.0))?;
    (days <= MAX_REACH * (days_between(first.day, last.day) + 1) as f64).then_some(days)
}

fn forecast(series: &Series, limit: f64) -> Option<Forecast> {
    let last = *series.comparable_points().next_back()?;
    if days_between(last.day, series.points.last()?.day) > MAX_GAP_DAYS {
        return None;
    }
    let (first, days) = WINDOWS_DAYS.into_iter().find_map(|window| {
        let is_inside = |point: &&Point| days_between(point.day, last.day) < window;
        let points: Vec<Point> = series.comparable_points().filter(is_inside).copied().collect();
        Some((*points.first()?, days_to_limit(&points, limit)?))
    })?;
    let days_left = (days.round() as u64).max(1);
    let day = last.day.checked_add(jiff::SignedDuration::from_hours(24 * days_left as i64)).ok()?.to_string();
    let Series { server, database, measure, .. } = series;
    Some(Forecast {
        server: server.clone(),
        database: database.clone(),
        measure: *measure,
        limit,
        days_left,
        day,
        first,
        last,
    })
}

/// Soonest first. `trend` is ordered by server.
pub fn all(trend: &[Series], pool_size: impl Fn(&str) -> Option<u64>) -> Vec<Forecast> {
    let mut forecasts = Vec::new();
    for of_server in trend.chunk_by(|a, b| a.server == b.server) {
        let last_day = |series: &Series| series.points.last().map(|point| point.day);
        let newest = of_server.iter().filter_map(last_day).max();
        forecasts.extend(of_server.iter().filter_map(|series| {
            let limit = match series.measure {
                Measure::PollMsPerCall => POLL_LIMIT_MS,
                Measure::PeakConnections => pool_size(&series.server)? as f64,
                _ => return None,
            };
            (days_between(last_day(series)?, newest?) <= MAX_GAP_DAYS).then(|| forecast(series, limit))?
        }));
    }
    forecasts.sort_by(|a, b| a.day.cmp(&b.day));
    forecasts
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnosis::Source;

    fn days_left(values_ms: impl IntoIterator<Item = f64>) -> Option<u64> {
        let days = std::iter::successors(Some(jiff::civil::date(2025, 3, 1)), |day| day.tomorrow().ok());
        let points = days.zip(values_ms).map(|(day, value)| Point { day, value, source: Source::Log }).collect();
        let series = Series { server: String::new(), database: String::new(), measure: Measure::PollMsPerCall, points };
        all(&[series], |_| None).pop().map(|forecast| forecast.days_left)
    }

    #[test]
    fn steady_growth_is_carried_forward() {
        assert_eq!(days_left((1..=8).map(|day| 50.0 * f64::from(day))), Some(12));
        // 1000 / 2^4 on the last day, doubling every three days.
        assert_eq!(days_left((-9..=0).map(|day| 62.5 * 2f64.powf(f64::from(day) / 3.0))), Some(12));
    }

    #[test]
    fn anything_else_gives_no_forecast() {
        let rising = |days: i32| (1..=days).map(|day| 50.0 * f64::from(day));
        for (why, values) in [
            ("too few days", rising(6).collect::<Vec<_>>()),
            ("flat", vec![400.0; 10]),
            ("noisy", vec![100.0, 600.0, 150.0, 500.0, 200.0, 700.0, 300.0, 650.0]),
            ("one step", [[100.0; 5], [600.0; 5]].concat()),
            ("levelled off", rising(12).chain([600.0; 3]).collect()),
            ("fixed", rising(12).chain([0.4]).collect()),
            ("past the limit", rising(21).collect()),
            ("too far ahead", (0..10).map(|day| 100.0 + f64::from(day)).collect()),
            ("no time at all", vec![0.0; 10]),
        ] {
            assert_eq!(days_left(values), None, "{why}");
        }
    }
}
