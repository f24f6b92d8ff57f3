//! The page's charts over time: one group for all servers, one for each, and one for each busy database.

use std::cmp::Reverse;

use super::plot::{Chart, ChartGroup, Limit, Plot};
use crate::lang::{Lang, Text, say};
use crate::measures::{DAY_US, Merge, SECOND_US, Span, grow};
use crate::report::model::document::{Finding, Report};
use crate::report::model::load::LoadOverTime;
use crate::sources::application::log::Counted;
use crate::sources::slow_log::digest::{Activity, CLEARLY_SLOW_US, LONG_WAIT_US, Load};
use crate::topology::Server;
use crate::wording::{Wording, count, duration, name};

/// About three pixels each on a phone.
const MAX_BARS: i64 = 120;
/// Marks beyond this would only shade the whole plot.
const MAX_MARKS: usize = 40;
/// These keep the page small. `timeline.csv` has every server.
const MAX_SERVERS: usize = 20;
const MAX_DATABASES: usize = 20;

/// A poll's chart is at least this high, so that a quick poll stays near the floor.
pub const LEAST_POLL_TOP_US: u64 = 2 * CLEARLY_SLOW_US;

pub fn poll_limit(lang: Lang) -> Limit {
    let time = duration(CLEARLY_SLOW_US);
    let label = say!(lang, "A poll that uses an index usually takes under {time}.", "走索引的轮询通常不到 {time}。");
    Limit { value: CLEARLY_SLOW_US, label }
}

/// The values of a pool's chart are in millionths of a connection.
pub fn pool_limit(size: u64, lang: Lang) -> Limit {
    let label = say!(lang, "The pool's size is {size}.", "连接池大小为 {size}。");
    Limit { value: size.saturating_mul(SECOND_US as u64), label }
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
    /// The rule whose problem it would seem to deny, where the slow log does not show that problem.
    denies: Option<&'static str>,
    value: fn(&Bucket) -> u64,
    text: fn(u64) -> String,
    least_top: u64,
    /// Joins the values of two servers. A mean over both would hide a sick one.
    join: fn(u64, u64) -> u64,
    /// It is given the pool's size.
    limit: fn(Option<u64>, Lang) -> Option<Limit>,
}

/// The values of the fields that a series leaves out.
const COUNT: Series = Series {
    title: Text("", ""),
    rules: &[],
    denies: None,
    value: |_| 0,
    text: count,
    least_top: 10,
    join: u64::saturating_add,
    limit: |_, _| None,
};

const SERIES: [Series; 7] = [
    Series {
        title: Text("Time of all statements", "全部语句的耗时"),
        value: |bucket| bucket.load.time_us,
        text: duration,
        least_top: 100_000,
        ..COUNT
    },
    Series {
        title: Text("Mean time of a poll", "轮询平均耗时"),
        rules: &["poll-full-scan", "trigger-backlog"],
        denies: Some("poll-full-scan"),
        value: |bucket| bucket.load.poll_us / bucket.load.polls.max(1),
        text: duration,
        least_top: LEAST_POLL_TOP_US,
        join: u64::max,
        limit: |_, lang| Some(poll_limit(lang)),
    },
    Series {
        title: Text("Time that Quartz waited for locks", "Quartz 的锁等待时间"),
        rules: &["lock-wait", "lock-failure"],
        denies: Some("lock-wait"),
        value: |bucket| bucket.load.waiting_us,
        text: duration,
        least_top: LONG_WAIT_US,
        ..COUNT
    },
    Series {
        title: Text("Pool level of the busiest client host, a lower bound", "最繁忙客户端主机的连接池水位（下限）"),
        rules: &["pool-pressure"],
        denies: Some("pool-pressure"),
        value: |bucket| bucket.load.peak_host_us,
        text: |busy_us| format!("{:.1}", busy_us as f64 / SECOND_US as f64),
        least_top: SECOND_US as u64,
        join: u64::max,
        limit: |pool_size, lang| Some(pool_limit(pool_size?, lang)),
    },
    Series {
        title: Text("Pool timeouts in the application's log", "应用日志中的连接池超时次数"),
        rules: &["pool-pressure"],
        value: |bucket| bucket.pool_timeouts,
        ..COUNT
    },
    Series {
        title: Text("Misfires in the application's log", "应用日志中的 misfire 次数"),
        rules: &["scheduler-stalled", "misfires"],
        value: |bucket| bucket.misfires,
        ..COUNT
    },
    Series {
        title: Text("Failed jobs in the application's log", "应用日志中的任务失败次数"),
        value: |bucket| bucket.failures,
        ..COUNT
    },
];

/// What one server or database did over time.
struct Course<'a> {
    width_us: i64,
    /// The starts of its first and its last bucket.
    starts: Span,
    /// It is summed anew for each chart, as a fleet's would not all fit in memory.
    load: Option<&'a LoadOverTime<'a>>,
    other_buckets: Vec<(i64, Bucket)>,
    pool_size: Option<u64>,
    /// The rules of its problems that the slow log does not show.
    unlogged_rules: Vec<&'static str>,
}

impl<'a> Course<'a> {
    fn new(width_us: i64, load: Option<&'a LoadOverTime>, other_buckets: Vec<(i64, Bucket)>) -> Self {
        let course = Self {
            width_us,
            starts: Span::default(),
            load,
            other_buckets,
            pool_size: None,
            unlogged_rules: Vec::new(),
        };
        let mut starts = Span::default();
        course.buckets().for_each(|(start_us, _)| starts.add(Some(start_us)));
        Self { starts, ..course }
    }

    fn buckets(&self) -> impl Iterator<Item = (i64, Bucket)> {
        let loads = self.load.into_iter().flat_map(LoadOverTime::buckets);
        loads.map(|(start_us, load)| (start_us, Bucket::of_server(load))).chain(self.other_buckets.iter().copied())
    }

    fn of_server(server: &Server, report: &'a Report) -> Option<Self> {
        let server_name = name(&server.name);
        let timeline = report.timelines.iter().find(|timeline| timeline.server == server_name);
        let logs = || server.application.nodes.iter().map(|node| &node.log);
        let width_us =
            timeline.map(|load| load.width_us).into_iter().chain(logs().map(|log| log.bucket_width_us)).max()?;
        let mut buckets = Vec::new();
        for log in logs().filter(|log| !log.buckets.is_empty()) {
            let counts = log.buckets.iter();
            buckets.extend(
                counts.map(|((start_us, counted), number)| (*start_us, Bucket::of_application(counted, *number))),
            );
            // The axis covers the whole log, so that the quiet time before an incident shows.
            buckets.extend(
                [log.span.first(), log.span.last()].into_iter().flatten().map(|at_us| (at_us, Bucket::default())),
            );
        }
        let unlogged_rules = unlogged_rules(report.problems().filter(|finding| finding.server == server_name));
        Some(Self {
            pool_size: report.pool_size(&server_name),
            unlogged_rules,
            ..Self::new(width_us, timeline, buckets)
        })
    }

    fn of_database(
        width_us: i64,
        activities: impl Iterator<Item = (i64, &'a Activity)>,
        problems: &[&Finding],
    ) -> Self {
        let bucket = |&Activity { time_us, polls, poll_us, waiting_us }| {
            Bucket::of_server(Load { time_us, polls, poll_us, waiting_us, ..Load::default() })
        };
        let buckets = activities.map(|(start_us, activity)| (start_us, bucket(activity))).collect();
        Self { unlogged_rules: unlogged_rules(problems.iter().copied()), ..Self::new(width_us, None, buckets) }
    }

    fn would_mislead(&self, series: &Series) -> bool {
        series.denies.is_some_and(|rule| self.unlogged_rules.contains(&rule))
    }
}

fn unlogged_rules<'a>(problems: impl Iterator<Item = &'a Finding>) -> Vec<&'static str> {
    problems.flat_map(|finding| &finding.unlogged_rules).copied().collect()
}

pub fn groups(report: &Report, servers: &[Server]) -> Vec<ChartGroup> {
    let Report { wording, .. } = report;
    let courses: Vec<(String, Course)> =
        servers.iter().filter_map(|server| Some((name(&server.name), Course::of_server(server, report)?))).collect();
    let of_servers = |label: String, is_wanted: &dyn Fn(&str) -> bool| {
        let wanted: Vec<_> = courses.iter().filter(|(server, _)| is_wanted(server)).map(|(_, course)| course).collect();
        let problems: Vec<_> = report.problems().filter(|finding| is_wanted(&finding.server)).collect();
        group(label, &wanted, &problems, wording)
    };
    let everything = if report.is_fleet() {
        say!(wording.lang, "All servers", "全部服务器")
    } else {
        say!(wording.lang, "All databases", "全部数据库")
    };
    let mut groups = Vec::from_iter(of_servers(everything, &|_| true));
    let each = report.servers.iter().filter(|_| report.is_fleet()).take(MAX_SERVERS);
    groups.extend(each.filter_map(|row| of_servers(row.server.clone(), &|server| server == row.server)));
    groups.extend(database_groups(report, servers));
    groups
}

/// Those with a problem come first, and then the busiest.
fn database_groups(report: &Report, servers: &[Server]) -> Vec<ChartGroup> {
    let mut databases = Vec::new();
    for server in servers.iter().filter(|server| server.digest.usage.databases.len() > 1) {
        for (&id, bins) in server.digest.usage.databases.iter().filter(|(id, _)| !server.digest.name(**id).is_empty()) {
            let server_name = name(&server.name);
            let database = name(server.digest.name(id));
            let problems: Vec<_> = report
                .problems()
                .take(MAX_MARKS)
                .filter(|found| (&found.server, &found.database) == (&server_name, &database))
                .collect();
            let label = if server_name.is_empty() { database } else { format!("{server_name} / {database}") };
            let rank = Reverse((!problems.is_empty(), Activity::sum(bins.values().map(|(_, bin)| bin)).time_us));
            databases.push((rank, label, problems, bins));
        }
    }
    databases.sort_by_key(|(rank, ..)| *rank);
    let groups = databases.into_iter().take(MAX_DATABASES).filter_map(|(_, label, problems, bins)| {
        group(label, &[&Course::of_database(bins.width_us(), bins.values(), &problems)], &problems, &report.wording)
    });
    groups.collect()
}

/// The bars of a group's charts.
struct Axis {
    first_us: i64,
    last_us: i64,
    bar_us: i64,
}

impl Axis {
    fn covering(courses: &[&Course]) -> Option<Self> {
        let width_us = courses.iter().map(|course| course.width_us).max()?;
        let bounds = Span::sum(courses.iter().map(|course| &course.starts)).bounds()?;
        let [first_us, last_us] = <[i64; 2]>::from(bounds).map(|start_us| start_us - start_us.rem_euclid(width_us));
        Some(Self { first_us, last_us, bar_us: ((last_us - first_us) / width_us + MAX_BARS) / MAX_BARS * width_us })
    }

    fn position(&self, at_us: i64) -> usize {
        ((at_us.clamp(self.first_us, self.last_us) - self.first_us) / self.bar_us) as usize
    }

    fn bars(&self) -> usize {
        self.position(self.last_us) + 1
    }

    fn times(&self, wording: &Wording) -> Vec<String> {
        let pattern = if self.last_us - self.first_us > DAY_US / 2 { "%m-%d %H:%M" } else { "%T" };
        (0..self.bars() as i64).map(|bar| wording.time_as(pattern, self.first_us + bar * self.bar_us)).collect()
    }

    fn sums(&self, course: &Course) -> Vec<Bucket> {
        let mut sums = vec![Bucket::default(); self.bars()];
        course.buckets().for_each(|(start_us, bucket)| sums[self.position(start_us)].merge(&bucket));
        sums
    }

    fn marks(&self, problems: &[&Finding], rules: &[&str]) -> String {
        let periods =
            problems.iter().filter(|problem| rules.contains(&problem.rule)).flat_map(|problem| &problem.periods_us);
        let mark = |&(from_us, to_us): &(i64, i64)| {
            format!("M{} 0V100H{}V0z", self.position(from_us), self.position(to_us) + 1)
        };
        periods.take(MAX_MARKS).map(mark).collect()
    }
}

fn group(label: String, courses: &[&Course], problems: &[&Finding], wording: &Wording) -> Option<ChartGroup> {
    let lang = wording.lang;
    let axis = Axis::covering(courses)?;
    let times = axis.times(wording);
    let sums: Vec<Vec<Bucket>> = courses.iter().map(|course| axis.sums(course)).collect();
    let pool_size = courses[0].pool_size.filter(|&size| courses.iter().all(|course| course.pool_size == Some(size)));
    let chart = |series: &Series| {
        let drawn = || sums.iter().zip(courses).filter(|(_, course)| !course.would_mislead(series));
        let value = |bar: usize| drawn().map(|(sums, _)| (series.value)(&sums[bar])).fold(0, series.join);
        let values: Vec<u64> = (0..times.len()).map(value).collect();
        let (peak_position, &peak) =
            values.iter().enumerate().rev().max_by_key(|(_, value)| **value).filter(|(_, value)| **value > 0)?;
        let texts = values.iter().map(|&value| if value == 0 { String::new() } else { (series.text)(value) });
        Some(Chart {
            title: series.title.get(lang),
            reading: say!(
                lang,
                "Peak {value} at {time}",
                "峰值 {value}（{time}）",
                value = (series.text)(peak),
                time = times[peak_position]
            ),
            peak_position,
            plot: Plot::new(&values, series.least_top, (series.limit)(pool_size, lang), series.text),
            marks: axis.marks(problems, series.rules),
            values: texts.collect::<Vec<_>>().join("|"),
        })
    };
    let charts = SERIES.iter().filter_map(chart).collect();
    let bar = duration(axis.bar_us as u64);
    let start = wording.time(axis.first_us);
    let mut note = say!(lang, "Each bar is {bar}, from {start}.", "从 {start} 开始，每格 {bar}。");
    if courses.len() > 1 {
        note += lang.pick(
            " The poll and the pool are those of the worst server in each bar, and the rest are sums.",
            "轮询和连接池取每格中最差的服务器，其余为合计。",
        );
    }
    if SERIES.iter().any(|series| courses.iter().any(|course| course.would_mislead(series))) {
        note += lang.pick(
            " A server's polls, lock waits or pool level are not drawn if it has a problem with them that its slow log does not show.",
            "若某台服务器的轮询、锁等待或连接池存在慢日志看不到的问题，则不绘制它的这一项。",
        );
    }
    Some(ChartGroup { label, note, times, charts })
}
