//! The geometry of the report's charts over time. Positions are percentages of the plot.

use super::model::Report;
use crate::digest::{Load, Merge, SECOND_US};
use crate::lang::{Text, say};
use crate::wording::duration;

/// About two pixels each on a phone.
const MAX_BARS: i64 = 160;
/// Marks beyond this would only shade the whole plot.
const MAX_MARKS: usize = 60;

pub struct Bar {
    pub x: f64,
    pub width: f64,
    pub height: f64,
    pub tip: String,
}

pub struct Mark {
    pub x: f64,
    pub width: f64,
    pub rule: &'static str,
}

pub struct Chart {
    pub title: String,
    /// The value at the top of the plot.
    pub top: String,
    pub bars: Vec<Bar>,
    pub marks: Vec<Mark>,
    /// Left, middle and right.
    pub times: [String; 3],
}

struct Series {
    title: Text,
    /// The rules whose periods are marked.
    rules: &'static [&'static str],
    value: fn(&Load) -> u64,
    text: fn(u64) -> String,
    /// The plot is at least this high, so that noise does not look like trouble.
    least_top: u64,
}

const SERIES: [Series; 3] = [
    Series {
        title: Text("Mean time of a poll", "轮询平均耗时"),
        rules: &["poll-full-scan", "trigger-backlog"],
        value: |load| load.poll_us / load.polls.max(1),
        text: duration,
        least_top: 10_000,
    },
    Series {
        title: Text("Time spent waiting for locks", "锁等待时间"),
        rules: &["lock-wait", "lock-failure"],
        value: |load| load.lock_wait_us,
        text: duration,
        least_top: 500_000,
    },
    Series {
        title: Text(
            "Pool level: Quartz statements in flight at the peak, a lower bound",
            "连接池水位下限：同时执行的 Quartz 语句峰值",
        ),
        rules: &["pool-pressure", "lock-wait"],
        value: |load| load.peak_busy_us,
        text: |busy_us| format!("{:.1}", busy_us as f64 / SECOND_US as f64),
        least_top: SECOND_US as u64,
    },
];

pub fn charts(report: &Report) -> Vec<Chart> {
    let (wording, buckets) = (&report.wording, || report.timelines.iter().flat_map(|timeline| &timeline.buckets));
    let width_us = report.timelines.iter().map(|timeline| timeline.width_us).max().unwrap_or(SECOND_US);
    let starts = || buckets().map(|(start_us, _)| start_us - start_us.rem_euclid(width_us));
    let Some((first_us, last_us)) = starts().min().zip(starts().max()) else { return Vec::new() };
    let bar_us = ((last_us - first_us) / width_us + MAX_BARS) / MAX_BARS * width_us;
    let mut loads = vec![Load::default(); ((last_us - first_us) / bar_us + 1) as usize];
    buckets().for_each(|(start_us, load)| loads[((start_us - first_us) / bar_us) as usize].merge(load));
    let length_us = bar_us * loads.len() as i64;
    let percent = |us: i64| 100.0 * us.clamp(0, length_us) as f64 / length_us as f64;
    let pattern = if length_us > 86_400 * SECOND_US { "%m-%d %H:%M" } else { "%T" };

    let chart = |series: &Series| {
        let top = loads.iter().map(series.value).fold(series.least_top, u64::max);
        let bar = |(index, value): (usize, u64)| {
            let offset_us = index as i64 * bar_us;
            let tip = format!("{}  {}", wording.time(first_us + offset_us), (series.text)(value));
            Bar { x: percent(offset_us), width: percent(bar_us), height: 100.0 * value as f64 / top as f64, tip }
        };
        let marked = report.problems().filter(|finding| series.rules.contains(&finding.rule));
        let marks = marked.flat_map(|finding| {
            finding.periods_us.iter().map(|&(from, to)| {
                let [first_bar, last_bar] = [from, to].map(|us| (us - first_us) / bar_us);
                Mark {
                    x: percent(first_bar * bar_us),
                    width: percent((last_bar - first_bar + 1) * bar_us),
                    rule: finding.rule,
                }
            })
        });
        Chart {
            title: say!(
                wording.lang,
                "{title} (a bar is {bar})",
                "{title}（每格 {bar}）",
                title = series.title.get(wording.lang),
                bar = duration(bar_us as u64)
            ),
            top: (series.text)(top),
            bars: loads.iter().map(series.value).enumerate().filter(|&(_, value)| value > 0).map(bar).collect(),
            marks: marks.take(MAX_MARKS).collect(),
            times: [0, 1, 2].map(|half| wording.time_as(pattern, first_us + length_us / 2 * half)),
        }
    };
    SERIES.iter().map(chart).collect()
}
