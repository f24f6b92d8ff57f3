//! The page's charts over time: one group for all servers, one for each, and one for each busy database.

use std::cmp::Reverse;
use std::fmt::Write;

use crate::lang::{Text, say};
use crate::measures::{Merge, SECOND_US, grow};
use crate::report::model::document::{Finding, Report, Timeline};
use crate::sources::application::log::Counted;
use crate::sources::slow_log::digest::{Activity, Load};
use crate::topology::Server;
use crate::wording::{Wording, count, duration, name};

/// About three pixels each on a phone.
const MAX_BARS: i64 = 120;
/// Marks beyond this would only shade the whole plot.
const MAX_MARKS: usize = 40;
/// These keep the page small. `timeline.csv` has every server.
const MAX_SERVERS: usize = 20;
const MAX_DATABASES: usize = 20;

/// An SVG path of upright lines, in a plot that is as wide as there are values and 100 high.
pub fn bars(values: &[u64], top: u64) -> String {
    let mut path = String::new();
    for (place, &value) in values.iter().enumerate().filter(|&(_, &value)| value > 0) {
        _ = write!(path, "M{place}.5 100v-{:.0}", (100.0 * value as f64 / top.max(1) as f64).max(2.0));
    }
    path
}

pub struct Chart {
    pub title: &'static str,
    /// The highest value and its time. The script shows the value under the pointer in its place.
    pub reading: String,
    pub peak_place: usize,
    pub bars: String,
    /// A path that shades the periods of the problems.
    pub marks: String,
    /// Each bar's value as text, joined by `|`.
    pub values: String,
}

pub struct ChartGroup {
    pub label: String,
    pub note: String,
    /// Each bar's time.
    pub times: Vec<String>,
    pub charts: Vec<Chart>,
}

/// One stretch of time, as the server and the application each saw it.
#[derive(Clone, Copy, Default)]
struct Bucket {
    load: Load,
    pool_timeouts: u64,
    misfires: u64,
    failures: u64,
}

impl Merge for Bucket {
    fn merge(&mut self, other: &Self) {
        self.load.merge(&other.load);
        grow(&mut self.pool_timeouts, other.pool_timeouts);
        grow(&mut self.misfires, other.misfires);
        grow(&mut self.failures, other.failures);
    }
}

impl Bucket {
    fn of_server(load: Load) -> Self {
        Self { load, ..Self::default() }
    }

    fn of_application(counted: &Counted, number: u64) -> Self {
        match counted {
            Counted::PoolTimeouts => Self { pool_timeouts: number, ..Self::default() },
            Counted::Misfires => Self { misfires: number, ..Self::default() },
            Counted::Failures { .. } => Self { failures: number, ..Self::default() },
        }
    }
}

struct Series {
    title: Text,
    /// The rules whose periods are marked.
    rules: &'static [&'static str],
    value: fn(&Bucket) -> u64,
    text: fn(u64) -> String,
    /// The plot is at least this high, so that noise does not look like trouble.
    least_top: u64,
}

const SERIES: [Series; 7] = [
    Series {
        title: Text("Time of all statements", "全部语句的耗时"),
        rules: &[],
        value: |own| own.load.time_us,
        text: duration,
        least_top: 1,
    },
    Series {
        title: Text("Mean time of a poll", "轮询平均耗时"),
        rules: &["poll-full-scan", "trigger-backlog"],
        value: |own| own.load.poll_us / own.load.polls.max(1),
        text: duration,
        least_top: 10_000,
    },
    Series {
        title: Text("Time that Quartz waited for locks", "Quartz 的锁等待时间"),
        rules: &["lock-wait", "lock-failure"],
        value: |own| own.load.lock_wait_us,
        text: duration,
        least_top: 500_000,
    },
    Series {
        title: Text("Pool level of the busiest client host, a lower bound", "最繁忙客户端主机的连接池水位（下限）"),
        rules: &["pool-pressure"],
        value: |own| own.load.peak_host_us,
        text: |busy_us| format!("{:.1}", busy_us as f64 / SECOND_US as f64),
        least_top: SECOND_US as u64,
    },
    Series {
        title: Text("Pool timeouts in the application's log", "应用日志中的连接池超时次数"),
        rules: &["pool-pressure"],
        value: |own| own.pool_timeouts,
        text: count,
        least_top: 1,
    },
    Series {
        title: Text("Misfires in the application's log", "应用日志中的 misfire 次数"),
        rules: &["scheduler-stalled", "misfires"],
        value: |own| own.misfires,
        text: count,
        least_top: 1,
    },
    Series {
        title: Text("Failed jobs in the application's log", "应用日志中的任务失败次数"),
        rules: &[],
        value: |own| own.failures,
        text: count,
        least_top: 1,
    },
];

pub fn groups(report: &Report, servers: &[Server]) -> Vec<ChartGroup> {
    let wording = &report.wording;
    let lang = report.wording.lang;
    let of_servers = |label: String, is_wanted: &dyn Fn(&str) -> bool| {
        let timelines: Vec<&Timeline> =
            report.timelines.iter().filter(|timeline| is_wanted(&timeline.server)).collect();
        let wanted = servers.iter().filter(|server| is_wanted(&name(&server.name)));
        let logs: Vec<_> = wanted.flat_map(|server| &server.application.nodes).map(|node| &node.log).collect();
        let widths_us = timelines.iter().map(|timeline| timeline.width_us);
        let width_us = widths_us.chain(logs.iter().map(|log| log.bucket_width_us())).max()?;
        let loads = timelines.iter().flat_map(|timeline| &timeline.buckets);
        let mut buckets: Vec<_> = loads.map(|&(start_us, load)| (start_us, Bucket::of_server(load))).collect();
        for log in logs.iter().filter(|log| !log.buckets.is_empty()) {
            let counts = log.buckets.iter();
            buckets.extend(
                counts.map(|((start_us, counted), number)| (*start_us, Bucket::of_application(counted, *number))),
            );
            // The axis covers the whole log, so that the quiet time before an incident shows.
            buckets.extend(
                [log.span.first(), log.span.last()].into_iter().flatten().map(|at_us| (at_us, Bucket::default())),
            );
        }
        group(
            label,
            &buckets,
            width_us,
            &report.problems().filter(|finding| is_wanted(&finding.server)).collect::<Vec<_>>(),
            wording,
        )
    };
    let everything = if report.is_fleet() {
        say!(lang, "All servers", "全部服务器")
    } else {
        say!(lang, "All databases", "全部数据库")
    };
    let mut groups = Vec::from_iter(of_servers(everything, &|_| true));
    let each = report.servers.iter().filter(|_| report.is_fleet()).take(MAX_SERVERS);
    groups.extend(each.filter_map(|row| of_servers(row.server.clone(), &|server| server == row.server)));

    let mut databases = Vec::new();
    for server in servers.iter().filter(|server| server.digest.usage.databases.len() > 1) {
        for (&id, bins) in server.digest.usage.databases.iter().filter(|(id, _)| !server.digest.name(**id).is_empty()) {
            let own = name(&server.name);
            let database = name(server.digest.name(id));
            let problems: Vec<_> = report
                .problems()
                .take(MAX_MARKS)
                .filter(|found| (&found.server, &found.database) == (&own, &database))
                .collect();
            let label = if own.is_empty() { database } else { format!("{own} / {database}") };
            databases.push((
                Reverse((!problems.is_empty(), Activity::sum(bins.values().map(|(_, bin)| bin)).time_us)),
                label,
                problems,
                bins,
            ));
        }
    }
    databases.sort_by_key(|(rank, ..)| *rank);
    groups.extend(databases.into_iter().take(MAX_DATABASES).filter_map(|(_, label, problems, bins)| {
        let load = |&Activity { time_us, polls, poll_us, lock_wait_us }| Load {
            time_us,
            polls,
            poll_us,
            lock_wait_us,
            ..Load::default()
        };
        let buckets: Vec<_> =
            bins.values().map(|(start_us, activity)| (start_us, Bucket::of_server(load(activity)))).collect();
        group(label, &buckets, bins.width_us(), &problems, wording)
    }));
    groups
}

fn group(
    label: String,
    buckets: &[(i64, Bucket)],
    width_us: i64,
    problems: &[&Finding],
    wording: &Wording,
) -> Option<ChartGroup> {
    let starts = || buckets.iter().map(|(start_us, _)| start_us - start_us.rem_euclid(width_us));
    let (first_us, last_us) = starts().min().zip(starts().max())?;
    let bar_us = ((last_us - first_us) / width_us + MAX_BARS) / MAX_BARS * width_us;
    let mut loads = vec![Bucket::default(); ((last_us - first_us) / bar_us + 1) as usize];
    let place = |at_us: i64| (at_us.clamp(first_us, last_us) - first_us) / bar_us;
    buckets.iter().for_each(|(start_us, load)| loads[place(*start_us) as usize].merge(load));
    let pattern = if last_us - first_us > 43_200 * SECOND_US { "%m-%d %H:%M" } else { "%T" };
    let times: Vec<String> =
        (0..loads.len() as i64).map(|bar| wording.time_as(pattern, first_us + bar * bar_us)).collect();

    let chart = |series: &Series| {
        let values: Vec<u64> = loads.iter().map(series.value).collect();
        let (peak_place, &peak) =
            values.iter().enumerate().rev().max_by_key(|(_, value)| **value).filter(|(_, value)| **value > 0)?;
        let periods = problems
            .iter()
            .filter(|finding| series.rules.contains(&finding.rule))
            .flat_map(|finding| &finding.periods_us);
        let mark = |&(from_us, to_us): &(i64, i64)| format!("M{} 0V100H{}V0z", place(from_us), place(to_us) + 1);
        Some(Chart {
            title: series.title.get(wording.lang),
            reading: say!(
                wording.lang,
                "Peak {value} at {time}",
                "峰值 {value}（{time}）",
                value = (series.text)(peak),
                time = times[peak_place]
            ),
            peak_place,
            bars: bars(&values, peak.max(series.least_top)),
            marks: periods.take(MAX_MARKS).map(mark).collect(),
            values: values
                .iter()
                .map(|&value| if value == 0 { String::new() } else { (series.text)(value) })
                .collect::<Vec<_>>()
                .join("|"),
        })
    };
    let charts = SERIES.iter().filter_map(chart).collect();
    let bar = duration(bar_us as u64);
    let start = wording.time(first_us);
    let note = say!(wording.lang, "Each bar is {bar}, from {start}.", "从 {start} 开始，每格 {bar}。");
    Some(ChartGroup { label, note, times, charts })
}
