//! The file of `--metrics`, in Prometheus' text format.
//!
//! The only label that comes from the input is `server`. Databases and statements would multiply the series without
//! bound, so a server shows the value of its worst database.

use std::collections::{BTreeMap, BTreeSet};

use super::csv::files::id;
use crate::diagnosis::{Severity, Source, Verdict};
use crate::limits::MAX_METRIC_SERVERS;
use crate::measures::SECOND_US;
use crate::report::model::document::Report;
use crate::tracking::forecast::days_between;
use crate::tracking::trend::{Measure, Series};
use crate::wording::name;

/// The newest day has only begun when a nightly run reads it, so the day before counts as current too.
const CURRENT_DAYS: i64 = 1;

/// Each measure with its metric, its help, and the factor to Prometheus' base unit. Sums over a day are left out,
/// as they would depend on the hour of the run.
const MEASURES: [(Measure, &str, &str, f64); 6] = [
    (Measure::PollMsPerCall, "poll_duration_seconds", "Mean time of one poll on the newest day.", 1e-3),
    (Measure::PollRowsPerCall, "poll_rows_per_call", "Mean rows read by one poll on the newest day.", 1.0),
    (Measure::PeakConnections, "peak_connections", "Lower bound of the busiest host's connections in use.", 1.0),
    (Measure::Triggers, "triggers", "Triggers in the newest snapshot.", 1.0),
    (Measure::OverdueTriggers, "overdue_triggers", "Overdue triggers in the newest snapshot.", 1.0),
    (
        Measure::StartLatenessMs,
        "start_lateness_seconds",
        "How late a job started in the newest snapshot, at most.",
        1e-3,
    ),
];

/// Values by their labels, so that no series can appear twice.
type Samples = BTreeMap<String, f64>;

fn labels(pairs: &[(&str, &str)]) -> String {
    // PromQL refuses the replacement character, which stands for what a name cannot show.
    let escaped = |value: &str| value.replace('\\', "\\\\").replace('"', "\\\"").replace(['\n', '\u{FFFD}'], "?");
    let pairs: Vec<String> = pairs.iter().map(|(label, value)| format!("{label}=\"{}\"", escaped(value))).collect();
    format!("{{{}}}", pairs.join(","))
}

fn gauge(metric: &str, help: &str, samples: Samples) -> String {
    let head = format!("# HELP qrtz_digest_{metric} {help}\n# TYPE qrtz_digest_{metric} gauge\n");
    let lines: String =
        samples.iter().map(|(labels, value)| format!("qrtz_digest_{metric}{labels} {value}\n")).collect();
    if lines.is_empty() { lines } else { head + &lines }
}

fn single(metric: &str, help: &str, value: f64) -> String {
    gauge(metric, help, Samples::from([(String::new(), value)]))
}

/// The server's statistics cover every poll, so they win over a log of the same days.
fn current_values(trend: &[Series], measure: Measure) -> impl Iterator<Item = (&str, f64)> {
    trend.chunk_by(|a, b| a.server == b.server).filter_map(move |of_server| {
        let newest = of_server.iter().filter_map(|series| series.points.last()).map(|point| point.day).max()?;
        let values = of_server.iter().filter(|series| series.measure == measure).filter_map(|series| {
            let current = series.points.iter().filter(|point| days_between(point.day, newest) <= CURRENT_DAYS);
            current.max_by_key(|point| (point.source != Source::Log, point.day)).map(|point| point.value)
        });
        Some((of_server[0].server.as_str(), values.max_by(f64::total_cmp)?))
    })
}

/// A problem counts until it is shown to be fixed, so that an alert does not end on a night without evidence.
fn problems(report: &Report, servers: &BTreeSet<&str>) -> String {
    let mut by_severity = Samples::new();
    let mut by_rule = Samples::new();
    let with_severity = |server: &str, severity: Severity| labels(&[("server", server), ("severity", severity.id())]);
    for server in servers {
        by_severity
            .extend([Severity::Warning, Severity::Critical].map(|severity| (with_severity(server, severity), 0.0)));
    }
    for problem in report.baseline.iter().filter(|problem| {
        !problem.is_muted && problem.severity > Severity::Info && servers.contains(problem.server.as_str())
    }) {
        *by_severity.entry(with_severity(&problem.server, problem.worst_severity())).or_default() += 1.0;
        *by_rule.entry(labels(&[("server", &problem.server), ("rule", &problem.rule)])).or_default() += 1.0;
    }
    gauge("problems", "Problems that are neither muted nor shown to be fixed.", by_severity)
        + &gauge("rule_problems", "The same problems, by rule.", by_rule)
}

pub fn metrics(report: &Report, trend: &[Series], now_us: i64) -> String {
    let last_records: BTreeMap<String, Option<i64>> =
        report.last_records.iter().map(|(server, last_us)| (name(server), *last_us)).collect();
    // Tonight's servers come first, worst first, in case there are too many.
    let mut seen = BTreeSet::new();
    let mut all = (report.servers.iter().map(|row| row.server.as_str()))
        .chain(last_records.keys().map(String::as_str))
        .chain(report.baseline.iter().map(|problem| problem.server.as_str()))
        .filter(|server| seen.insert(*server));
    let servers: BTreeSet<&str> = all.by_ref().take(MAX_METRIC_SERVERS).collect();
    let by_server = |values: &mut dyn Iterator<Item = (&str, f64)>| -> Samples {
        let shown = values.filter(|(server, _)| servers.contains(server));
        shown.map(|(server, value)| (labels(&[("server", server)]), value)).collect()
    };
    let verdicts = report.servers.iter().take(MAX_METRIC_SERVERS).flat_map(|row| {
        [Verdict::Problems, Verdict::CannotTell, Verdict::Healthy].map(|verdict| {
            (labels(&[("server", &row.server), ("verdict", &id(verdict))]), f64::from(verdict == row.verdict))
        })
    });
    let mut records = last_records.iter().map(|(server, us)| (server.as_str(), (us.unwrap_or(0) / SECOND_US) as f64));
    // The soonest of a server's forecasts is written last, and so stays.
    let forecasts = report.forecasts.iter().rev().map(|row| &row.forecast);
    let mut forecasts = forecasts.map(|forecast| (forecast.server.as_str(), forecast.days_left as f64 * 86_400.0));
    let lost_inputs = report.inputs.iter().filter(|input| input.lost_input).count();
    let mut text = [
        single(
            "last_run_timestamp_seconds",
            "When the last run that wrote a report began.",
            (now_us / SECOND_US) as f64,
        ),
        single("lost_inputs", "Files that the last run could not read in full.", lost_inputs as f64),
        single("omitted_servers", "Servers that are past the limit of this file.", all.count() as f64),
        gauge("last_record_timestamp_seconds", "The newest record or snapshot, or 0 if none.", by_server(&mut records)),
        gauge("verdict", "1 for the verdict on the input of the last run.", verdicts.collect()),
        problems(report, &servers),
        gauge("time_to_limit_seconds", "How soon steady growth reaches a limit.", by_server(&mut forecasts)),
    ]
    .concat();
    for (measure, metric, help, factor) in MEASURES {
        let mut values =
            current_values(trend, measure).map(|(server, value)| (server, (value * factor * 1e9).round() / 1e9));
        text += &gauge(metric, help, by_server(&mut values));
    }
    text
}
