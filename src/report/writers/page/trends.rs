//! The page's charts of the history: one group for each server and database, with a bar for each day.

use std::cmp::Reverse;

use super::charts::{LEAST_POLL_TOP_US, poll_limit, pool_limit};
use super::plot::{Chart, ChartGroup, Limit, Plot};
use crate::lang::{Text, say};
use crate::report::model::document::Report;
use crate::report::model::words::source_word;
use crate::tracking::forecast::days_between;
use crate::tracking::trend::{Measure, Point, Series};
use crate::wording::{count, duration, join_present};

/// These keep the page small. `trend.csv` has the rest.
const MAX_GROUPS: usize = 24;
const MAX_DAYS: i64 = 120;

type Format = fn(f64) -> String;

/// A measure's title, and how its value is written. The number of polls has no chart.
fn look(measure: Measure) -> Option<(Text, Format)> {
    let whole = |value: f64| count(value.round() as u64);
    let milliseconds = |value_ms: f64| duration((value_ms * 1e3) as u64);
    let seconds = |value_s: f64| duration((value_s * 1e6) as u64);
    Some(match measure {
        Measure::PollMsPerCall => (Text("Mean time of a poll", "轮询平均耗时"), milliseconds),
        Measure::PollRowsPerCall => (Text("Rows read by a poll", "单次轮询扫描行数"), whole),
        Measure::LockWaitS => (Text("Time that Quartz waited for locks", "Quartz 的锁等待时间"), seconds),
        Measure::PeakConnections => {
            (Text("Peak connections of the busiest host", "最繁忙主机的连接数峰值"), |peak| {
                format!("{peak:.1}")
            })
        }
        Measure::Triggers => (Text("Triggers", "触发器数量"), whole),
        Measure::OverdueTriggers => (Text("Overdue triggers", "逾期触发器数量"), whole),
        Measure::StartLatenessMs => (Text("How late jobs started", "任务启动延迟"), milliseconds),
        Measure::SlowTimeS => (Text("Time of all logged statements", "日志中全部语句的耗时"), seconds),
        Measure::PoolTimeouts => (Text("Pool timeouts", "连接池超时次数"), whole),
        Measure::Misfires => (Text("Misfires", "misfire 次数"), whole),
        Measure::JobFailures => (Text("Failed jobs", "任务失败次数"), whole),
        Measure::Polls => return None,
    })
}

/// Bars are whole numbers, so a value is drawn in millionths of its unit.
const STEPS_PER_UNIT: f64 = 1e6;

/// In the measure's own unit. Each is small for that measure, so that a harmless value does not fill the chart.
fn least_top(measure: Measure) -> f64 {
    match measure {
        Measure::PollMsPerCall => LEAST_POLL_TOP_US as f64 / 1e3,
        Measure::PollRowsPerCall | Measure::StartLatenessMs => 1000.0,
        _ => 10.0,
    }
}

fn limit(series: &Series, report: &Report) -> Option<Limit> {
    let lang = report.wording.lang;
    match series.measure {
        Measure::PollMsPerCall => Some(poll_limit(lang)).map(|in_us| Limit { value: in_us.value * 1000, ..in_us }),
        Measure::PeakConnections => Some(pool_limit(report.pool_size(&series.server)?, lang)),
        _ => None,
    }
}

/// Those with a problem or a forecast come first, and then those with the most measures.
pub fn groups(report: &Report) -> Vec<ChartGroup> {
    let trend = report.trend.unwrap_or_default();
    let mut databases: Vec<_> = trend.chunk_by(|a, b| (&a.server, &a.database) == (&b.server, &b.database)).collect();
    let problems = report.problems().map(|finding| (&finding.server, &finding.database));
    let notable: Vec<_> = problems
        .chain(report.forecasts.iter().map(|row| (&row.forecast.server, &row.forecast.database)))
        .take(MAX_GROUPS)
        .collect();
    databases.sort_by_cached_key(|series| {
        (
            notable
                .iter()
                .position(|&database| database == (&series[0].server, &series[0].database))
                .unwrap_or(usize::MAX),
            Reverse(series.len()),
        )
    });
    databases.into_iter().filter_map(|series| group(series, report)).take(MAX_GROUPS).collect()
}

fn group(all: &[Series], report: &Report) -> Option<ChartGroup> {
    let lang = report.wording.lang;
    let days = || all.iter().flat_map(|series| &series.points).map(|point| point.day);
    let last = days().max()?;
    let first = days().filter(|&day| days_between(day, last) < MAX_DAYS).min().filter(|&first| first < last)?;
    let times: Vec<String> = std::iter::successors(Some(first), |day| day.tomorrow().ok())
        .take_while(|&day| day <= last)
        .map(|day| day.to_string())
        .collect();
    let chart = |series: &Series| {
        let (title, text) = look(series.measure)?;
        let points: Vec<&Point> = series.comparable_points().filter(|point| point.day >= first).collect();
        let position = |point: &Point| days_between(first, point.day) as usize;
        let mut heights = vec![0; times.len()];
        let mut values = vec![lang.pick("no data", "无数据").to_owned(); times.len()];
        for point in &points {
            (heights[position(point)], values[position(point)]) =
                ((point.value * STEPS_PER_UNIT) as u64, text(point.value));
        }
        let newest = points.last().filter(|_| heights.iter().any(|&height| height > 0))?;
        let least_top = (least_top(series.measure) * STEPS_PER_UNIT) as u64;
        Some(Chart {
            title: title.get(lang),
            reading: say!(
                lang,
                "{value} on {day}, from the {source}",
                "{day}：{value}（来自{source}）",
                value = text(newest.value),
                day = newest.day,
                source = source_word(newest.source, lang)
            ),
            peak_position: position(newest),
            plot: Plot::new(&heights, least_top, limit(series, report), |top| text(top as f64 / STEPS_PER_UNIT)),
            marks: String::new(),
            values: values.join("|"),
        })
    };
    let charts: Vec<Chart> = all.iter().filter_map(chart).collect();
    let names = join_present(&[&all[0].server, &all[0].database], " / ");
    let label = if names.is_empty() { say!(lang, "The server", "整台服务器") } else { names };
    let note = say!(lang, "Each bar is one day. trend.csv has the figures.", "每格一天，具体数值见 trend.csv。");
    (!charts.is_empty()).then_some(ChartGroup { label, note, times, charts })
}
