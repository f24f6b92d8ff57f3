//! When a measure that grows steadily will reach its limit. Too few days, or too much noise, give no forecast.

use jiff::civil::Date;
use serde::Serialize;

use super::trend::{Measure, Point, Series};
use crate::lang::{Lang, say};
use crate::wording::{counted, duration};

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
    pub summary: String,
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
    /// By least squares.
    fn through(points: &[(f64, f64)]) -> Self {
        let sum = |of: &dyn Fn(f64, f64) -> f64| points.iter().map(|&(x, y)| of(x, y)).sum::<f64>();
        let (mean_x, mean_y) = (sum(&|x, _| x) / points.len() as f64, sum(&|_, y| y) / points.len() as f64);
        let (xx, yy) = (sum(&|x, _| (x - mean_x).powi(2)), sum(&|_, y| (y - mean_y).powi(2)));
        let xy = sum(&|x, y| (x - mean_x) * (y - mean_y));
        Self { slope: xy / xx, fit: xy * xy / (xx * yy) }
    }
}

/// Tries growth by a fixed amount each day, and by a fixed share. The better fit decides.
fn days_to_limit(points: &[Point], limit: f64) -> Option<f64> {
    let (first, last) = (points.first()?, points.last()?);
    if points.len() < LEAST_DAYS || last.value >= limit {
        return None;
    }
    let steady = |scale: fn(f64) -> f64| {
        let scaled: Vec<_> =
            points.iter().map(|own| (days_between(first.day, own.day) as f64, scale(own.value))).collect();
        let (line, recent) = (Line::through(&scaled), Line::through(&scaled[scaled.len() - RECENT_DAYS..]));
        (line.slope > 0.0 && line.fit >= LEAST_FIT && recent.slope >= line.slope * LEAST_RECENT_SLOPE)
            .then(|| (line.fit, (scale(limit) - scale(last.value)) / line.slope))
    };
    let (_, days) = [|value| value, f64::ln].into_iter().filter_map(steady).max_by(|a, b| a.0.total_cmp(&b.0))?;
    (days <= MAX_REACH * (days_between(first.day, last.day) + 1) as f64).then_some(days)
}

fn forecast(series: &Series, limit: f64, lang: Lang) -> Option<Forecast> {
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
    let (since, until, left) = (first.day, last.day, counted(days_left, "day", lang));
    let summary = match series.measure {
        Measure::PeakConnections => say!(
            lang,
            "The busiest host's peak grew from {from:.1} connections on {since} to {to:.1} on {until}. At this rate it will fill a pool of {limit} in about {left}, around {day}.",
            "最繁忙主机的连接数峰值由 {since} 的 {from:.1} 增至 {until} 的 {to:.1}。照此速度，约 {left} 天后（{day} 前后）将占满 {limit} 个连接的连接池。",
            from = first.value,
            to = last.value,
        ),
        _ => say!(
            lang,
            "The poll's time grew from {from} on {since} to {to} on {until}. At this rate it will reach {limit} in about {left}, around {day}.",
            "轮询耗时由 {since} 的 {from} 增至 {until} 的 {to}。照此速度，约 {left} 天后（{day} 前后）将达到 {limit}。",
            from = duration((first.value * 1e3) as u64),
            to = duration((last.value * 1e3) as u64),
            limit = duration((limit * 1e3) as u64),
        ),
    };
    let (server, database, measure) = (series.server.clone(), series.database.clone(), series.measure);
    Some(Forecast { server, database, measure, limit, days_left, day, summary })
}

/// Soonest first. `trend` is ordered by server.
pub fn all(trend: &[Series], pool_size: Option<u64>, lang: Lang) -> Vec<Forecast> {
    let mut forecasts = Vec::new();
    for own in trend.chunk_by(|a, b| a.server == b.server) {
        let last_day = |series: &Series| series.points.last().map(|point| point.day);
        let newest = own.iter().filter_map(last_day).max();
        forecasts.extend(own.iter().filter_map(|series| {
            let limit = match series.measure {
                Measure::PollMsPerCall => POLL_LIMIT_MS,
                Measure::PeakConnections => pool_size? as f64,
                _ => return None,
            };
            (days_between(last_day(series)?, newest?) <= MAX_GAP_DAYS).then(|| forecast(series, limit, lang))?
        }));
    }
    forecasts.sort_by(|a, b| a.day.cmp(&b.day));
    forecasts
}

impl Forecast {
    pub fn line(&self, lang: Lang) -> String {
        let place = [self.server.as_str(), &self.database].join(" ");
        let place = place.trim();
        if place.is_empty() { self.summary.clone() } else { format!("{place}{}{}", lang.colon(), self.summary) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnosis::Source;

    fn days_left(values_ms: impl IntoIterator<Item = f64>) -> Option<u64> {
        let days = std::iter::successors(Some(jiff::civil::date(2025, 3, 1)), |day| day.tomorrow().ok());
        let points = days.zip(values_ms).map(|(day, value)| Point { day, value, source: Source::Log }).collect();
        let series = Series { server: String::new(), database: String::new(), measure: Measure::PollMsPerCall, points };
        all(&[series], None, Lang::En).pop().map(|forecast| forecast.days_left)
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
