//! The CSV files. Each is a list of columns: a name, and how to fill its cell.

use std::borrow::Borrow;
use std::convert::identity;
use std::io::{self, Write};

use rayon::prelude::*;
use serde::Serialize;

use crate::measures::SECOND_US;
use crate::report::model::document::{CheckRow, Finding, InputRow, PoolRow, Report, ServerRow, TableRow};
use crate::report::model::jobs::{JobRow, NodeRow};
use crate::report::model::load::LoadOverTime;
use crate::report::model::queries::QueryRow;
use crate::report::model::schedule::Week;
use crate::report::writers::file::File;
use crate::sources::slow_log::digest::Load;
use crate::sources::snapshot::Minute;
use crate::tracking::change::Change;
use crate::tracking::trend::{Point, Series};
use crate::wording::name;

pub type Column<'a, Row> = (&'static str, &'a (dyn Fn(&Row) -> String + Sync));

const BOM: &[u8] = "\u{feff}".as_bytes();

pub fn seconds(us: u64) -> String {
    with_point(us, 6)
}

pub fn milliseconds(us: u64) -> String {
    with_point(us, 3)
}

/// `queries.csv` has eight of these in each row, and padding by `format!` is slow.
fn with_point(units: u64, places: usize) -> String {
    let digits = units.to_string();
    let (whole, part) = digits.split_at(digits.len().saturating_sub(places));
    [if whole.is_empty() { "0" } else { whole }, &".000000"[..1 + places - part.len()], part].concat()
}

pub fn fraction(value: f64) -> String {
    format!("{value:.4}")
}

/// What the log does not tell is an empty cell.
pub fn or_empty<T>(value: Option<T>, text: impl Fn(T) -> String) -> String {
    value.map(text).unwrap_or_default()
}

pub fn plain(value: &Option<impl ToString>) -> String {
    or_empty(value.as_ref(), ToString::to_string)
}

/// The name that a value has in `report.json`.
pub fn id(value: impl Serialize) -> String {
    serde_json::to_value(value).ok().and_then(|value| value.as_str().map(str::to_owned)).unwrap_or_default()
}

pub fn writer<W: Write>(out: W) -> csv::Writer<W> {
    csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(out)
}

pub fn finish<W: Write>(writer: csv::Writer<W>) -> io::Result<W> {
    writer.into_inner().map_err(csv::IntoInnerError::into_error)
}

pub fn with_header<W: Write, Row>(mut out: W, columns: &[Column<Row>], with_bom: bool) -> io::Result<csv::Writer<W>> {
    out.write_all(if with_bom { BOM } else { b"" })?;
    let mut writer = writer(out);
    writer.write_record(columns.iter().map(|(name, _)| name))?;
    Ok(writer)
}

/// A spreadsheet runs a cell that starts with one of these. No number in a report is negative.
pub fn as_text(cell: String) -> String {
    if cell.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{cell}") } else { cell }
}

pub fn write_row<Row>(writer: &mut csv::Writer<impl Write>, columns: &[Column<Row>], row: &Row) -> io::Result<()> {
    Ok(writer.write_record(columns.iter().map(|(_, cell)| as_text(cell(row))))?)
}

/// Writes the header, and a row for each of `items`.
pub fn table<'i, Item: Sync, Row, Made: Borrow<Row>>(
    out: &mut dyn Write,
    items: &'i [Item],
    row_of: impl Fn(&'i Item) -> Made + Sync,
    columns: &[Column<Row>],
    with_bom: bool,
) -> io::Result<()> {
    write_rows(finish(with_header(out, columns, with_bom)?)?, items, row_of, columns)
}

/// The rows are made on every core, some thousands at a time.
fn write_rows<'i, Item: Sync, Row, Made: Borrow<Row>>(
    out: &mut dyn Write,
    items: &'i [Item],
    row_of: impl Fn(&'i Item) -> Made + Sync,
    columns: &[Column<Row>],
) -> io::Result<()> {
    const ROWS_PER_TASK: usize = 64;
    const ROWS_IN_MEMORY: usize = 32 * ROWS_PER_TASK;
    let text = |items: &'i [Item]| {
        let mut writer = writer(Vec::new());
        items.iter().try_for_each(|item| write_row(&mut writer, columns, row_of(item).borrow()))?;
        finish(writer)
    };
    items.chunks(ROWS_IN_MEMORY).try_for_each(|items| {
        let texts: Vec<Vec<u8>> = items.par_chunks(ROWS_PER_TASK).map(text).collect::<io::Result<_>>()?;
        texts.iter().try_for_each(|text| out.write_all(text))
    })
}

pub fn files<'a>(report: &'a Report, with_bom: bool) -> Vec<File<'a>> {
    let queries = &report.queries;
    let mut files = vec![
        File::new("findings.csv", move |out| findings(out, report, with_bom)),
        File::new("queries.csv", move |out| table(out, queries.entries, |entry| queries.row(entry), QUERIES, with_bom)),
        File::new("inputs.csv", move |out| table(out, &report.inputs, identity, INPUTS, with_bom)),
        File::new("tables.csv", move |out| table(out, &report.tables, identity, TABLES, with_bom)),
        File::new("timeline.csv", move |out| timeline(out, report, with_bom)),
        File::new("servers.csv", move |out| table(out, &report.servers, identity, SERVERS, with_bom)),
        File::new("checklist.csv", move |out| table(out, &report.checklist, identity, CHECKLIST, with_bom)),
    ];
    let has_snapshot = report.servers.iter().any(|server| server.snapshot_at.is_some());
    if has_snapshot {
        files.push(File::new("pools.csv", move |out| table(out, &report.pools, identity, POOLS, with_bom)));
    }
    if has_snapshot || !report.nodes.is_empty() {
        files.push(File::new("jobs.csv", move |out| table(out, &report.jobs, identity, JOBS, with_bom)));
        files.push(File::new("tasks.csv", move |out| {
            table(out, &report.tasks, identity, super::tasks::TASKS, with_bom)
        }));
        files.push(File::new("nodes.csv", move |out| table(out, &report.nodes, identity, NODES, with_bom)));
        files.push(File::new("schedule.csv", move |out| schedule(out, report, with_bom)));
    }
    if !report.task_days.is_empty() {
        let columns = super::tasks::TASK_DAYS;
        files.push(File::new("task_trend.csv", move |out| table(out, report.task_days, identity, columns, with_bom)));
    }
    if let Some(changes) = report.changes {
        files.push(File::new("changes.csv", move |out| table(out, changes, identity, CHANGES, with_bom)));
    }
    files
}

fn findings(out: &mut dyn Write, report: &Report, with_bom: bool) -> io::Result<()> {
    let lang = report.wording.lang;
    let columns: &[Column<Finding>] = &[
        ("severity", &|row| id(row.severity)),
        ("rule", &|row| row.rule.to_owned()),
        ("cause", &|row| row.cause.to_owned()),
        ("confidence", &|row| id(row.confidence)),
        ("engine", &|row| id(row.engine)),
        ("database", &|row| row.database.clone()),
        ("table", &|row| row.table.to_owned()),
        ("query_id", &|row| row.query_id.clone()),
        ("calls", &|row| plain(&row.calls)),
        ("total_time_s", &|row| or_empty(row.total_time_us, seconds)),
        ("summary", &|row| row.summary.clone()),
        ("evidence", &|row| lang.sentences(&row.evidence)),
        ("remedy", &|row| row.remedy.clone()),
        ("check_sql", &|row| row.check_sql.clone()),
        ("fix_sql", &Finding::fix_sql),
        ("undo_sql", &Finding::undo_sql),
        ("table_prefix", &|row| row.table_prefix.clone()),
        ("first_seen", &|row| plain(&row.first_seen)),
        ("last_seen", &|row| plain(&row.last_seen)),
        ("reason", &|row| row.reason.clone()),
        ("expected", &|row| row.expected.clone()),
        ("change", &|row| plain(&row.change)),
        ("muted", &|row| plain(&row.muted)),
        ("server", &|row| row.server.clone()),
        ("meanwhile", &|row| row.meanwhile.join("; ")),
        ("job_class", &|row| plain(&row.job_class)),
        ("task", &|row| plain(&row.task)),
    ];
    table(out, &report.findings, identity, columns, with_bom)
}

const CHECKLIST: &[Column<CheckRow>] = &[
    ("server", &|row| row.server.clone()),
    ("rule", &|row| row.rule.to_owned()),
    ("check", &|row| row.title.to_owned()),
    ("status", &|row| id(row.status)),
    ("source", &|row| id(row.source)),
    ("figure", &|row| row.figure.clone()),
];

const POOLS: &[Column<PoolRow>] = &[
    ("server", &|row| row.server.clone()),
    ("snapshot_at", &|row| row.snapshot_at.clone()),
    ("user", &|row| row.user.clone()),
    ("client", &|row| row.client.clone()),
    ("open", &|row| row.open.to_string()),
    ("mean_in_use", &|row| fraction(row.mean_in_use)),
    ("peak_in_use", &|row| row.peak_in_use.to_string()),
    ("mean_waiting", &|row| fraction(row.mean_waiting)),
    ("runs_quartz", &|row| row.runs_quartz.to_string()),
];

fn schedule(out: &mut dyn Write, report: &Report, with_bom: bool) -> io::Result<()> {
    let columns: &[Column<(&Week, Minute)>] = &[
        ("server", &|(week, _)| week.of.server.clone()),
        ("database", &|(week, _)| week.of.database.clone()),
        ("scheduler", &|(week, _)| week.of.scheduler.clone()),
        ("minute", &|(_, minute)| report.wording.iso(minute.start_ms * 1000)),
        ("firings", &|(_, minute)| minute.firings.to_string()),
        ("top_job_class", &|(_, minute)| name(minute.top_class)),
        ("lower_bounds", &|(week, _)| if week.schedule.is_partial() { "firings" } else { "" }.to_owned()),
        ("triggers", &|(_, minute)| minute.triggers.to_string()),
    ];
    let mut writer = with_header(out, columns, with_bom)?;
    for week in &report.weeks {
        let mut minutes = week.schedule.week().into_iter().filter(|minute| minute.firings > 0);
        minutes.try_for_each(|minute| write_row(&mut writer, columns, &(week, minute)))?;
    }
    finish(writer).map(drop)
}

const JOBS: &[Column<JobRow>] = &[
    ("server", &|row| row.of.server.clone()),
    ("database", &|row| row.of.database.clone()),
    ("scheduler", &|row| row.of.scheduler.clone()),
    ("job_class", &|row| row.job_class.clone()),
    ("triggers", &|row| plain(&row.triggers)),
    ("running", &|row| plain(&row.running)),
    ("nodes", &|row| row.nodes.join(" ")),
    ("oldest_running_s", &|row| or_empty(row.oldest_running_us, seconds)),
    ("in_error", &|row| plain(&row.in_error)),
    ("blocked", &|row| plain(&row.blocked)),
    ("largest_job_data_bytes", &|row| plain(&row.largest_job_data_bytes)),
    ("skipped", &|row| plain(&row.skipped)),
    ("failures", &|row| plain(&row.failures)),
    ("lower_bounds", &|row| row.lower_bounds.join(" ")),
];

const NODES: &[Column<NodeRow>] = &[
    ("server", &|row| row.of.server.clone()),
    ("database", &|row| row.of.database.clone()),
    ("scheduler", &|row| row.of.scheduler.clone()),
    ("node", &|row| row.node.clone()),
    ("running", &|row| plain(&row.running)),
    ("oldest_running_s", &|row| or_empty(row.oldest_running_us, seconds)),
    ("last_checkin", &|row| plain(&row.last_checkin)),
    ("version", &|row| plain(&row.version)),
    ("workers", &|row| plain(&row.workers)),
    ("misfires", &|row| plain(&row.misfires)),
    ("pool_timeouts", &|row| plain(&row.pool_timeouts)),
];

const SERVERS: &[Column<ServerRow>] = &[
    ("server", &|row| row.server.clone()),
    ("engine", &|row| id(row.engine)),
    ("version", &|row| row.version.clone()),
    ("verdict", &|row| id(row.verdict)),
    ("problems", &|row| row.problems.to_string()),
    ("statements", &|row| row.statements.to_string()),
    ("total_time_s", &|row| seconds(row.total_time_us)),
    ("first_seen", &|row| plain(&row.first_seen)),
    ("last_seen", &|row| plain(&row.last_seen)),
    ("snapshot_at", &|row| plain(&row.snapshot_at)),
    ("summary", &|row| row.summary.clone()),
];

const QUERIES: &[Column<QueryRow>] = &[
    ("query_id", &|row| row.query_id.clone()),
    ("engine", &|row| row.engine.id().to_owned()),
    ("database", &|row| row.database.clone()),
    ("quartz_table", &|row| row.quartz_table.to_owned()),
    ("operation", &|row| row.operation.to_owned()),
    ("calls", &|row| row.calls.to_string()),
    ("total_time_s", &|row| seconds(row.total_time_us)),
    ("time_share", &|row| or_empty(row.time_share, fraction)),
    ("mean_ms", &|row| or_empty(row.total_time_us.checked_div(row.calls), milliseconds)),
    ("p50_ms", &|row| or_empty(row.p50_us, milliseconds)),
    ("p95_ms", &|row| or_empty(row.p95_us, milliseconds)),
    ("p99_ms", &|row| or_empty(row.p99_us, milliseconds)),
    ("max_ms", &|row| or_empty(row.max_us, milliseconds)),
    ("lock_time_s", &|row| or_empty(row.lock_time_us, seconds)),
    ("rows_examined", &|row| plain(&row.rows_examined)),
    ("rows_sent", &|row| plain(&row.rows_sent)),
    ("scan_calls", &|row| plain(&row.scan_calls)),
    ("first_seen", &|row| plain(&row.first_seen)),
    ("last_seen", &|row| plain(&row.last_seen)),
    ("worst_at", &|row| plain(&row.worst_at)),
    ("query", &|row| row.query.clone()),
    ("lock_wait_s", &|row| or_empty(row.lock_wait_us, seconds)),
    ("lock_failures", &|row| plain(&Some(row.lock_failures).filter(|&failures| failures > 0))),
    ("example", &|row| plain(&row.example)),
    ("server", &|row| row.server.clone()),
    ("family_id", &|row| row.family_id.clone()),
    ("tables", &|row| row.tables.join(" ")),
    ("top_user", &|row| row.top_user.clone()),
    ("top_client", &|row| row.top_client.clone()),
];

const INPUTS: &[Column<InputRow>] = &[
    ("path", &|row| row.path.clone()),
    ("format", &|row| row.format.clone()),
    ("bytes", &|row| plain(&row.bytes)),
    ("statements", &|row| plain(&row.statements)),
    ("total_time_s", &|row| or_empty(row.total_time_us, seconds)),
    ("skipped_records", &|row| plain(&row.skipped_records)),
    ("first_seen", &|row| plain(&row.first_seen)),
    ("last_seen", &|row| plain(&row.last_seen)),
    ("problem", &|row| row.problem.clone()),
    ("engine", &|row| id(row.engine)),
    ("filtered_statements", &|row| plain(&row.filtered_statements)),
    ("server", &|row| row.server.clone()),
];

const TABLES: &[Column<TableRow>] = &[
    ("engine", &|row| row.engine.id().to_owned()),
    ("database", &|row| row.database.clone()),
    ("table", &|row| row.table.to_owned()),
    ("reads", &|row| row.reads.to_string()),
    ("writes", &|row| row.writes.to_string()),
    ("total_time_s", &|row| seconds(row.total_time_us)),
    ("lock_wait_s", &|row| or_empty(row.lock_wait_us, seconds)),
    ("rows_examined", &|row| plain(&row.rows_examined)),
    ("pool_share", &|row| or_empty(row.pool_share, fraction)),
    ("handbook_pool_impact", &|row| plain(&row.handbook_pool_impact)),
    ("table_prefix", &|row| row.table_prefix.clone()),
    ("server", &|row| row.server.clone()),
];

const CHANGES: &[Column<Change>] = &[
    ("status", &|row| id(row.status)),
    ("rule", &|row| row.rule.clone()),
    ("cause", &|row| row.cause.clone()),
    ("engine", &|row| id(row.engine)),
    ("database", &|row| row.database.clone()),
    ("table", &|row| row.table.clone()),
    ("measure", &|row| plain(&row.measure)),
    ("before", &|row| or_empty(row.before, fraction)),
    ("after", &|row| or_empty(row.after, fraction)),
    ("server", &|row| row.server.clone()),
];

fn timeline(out: &mut dyn Write, report: &Report, with_bom: bool) -> io::Result<()> {
    let connections = |busy_us: u64, width_us: i64| fraction(busy_us as f64 / width_us as f64);
    let columns: &[Column<(&LoadOverTime, i64, Load)>] = &[
        ("start", &|(_, start_us, _)| report.wording.iso(*start_us)),
        ("statements", &|(.., load)| load.statements.to_string()),
        ("quartz_statements", &|(.., load)| load.quartz_statements.to_string()),
        ("poll_time_s", &|(.., load)| seconds(load.poll_us)),
        ("lock_wait_s", &|(.., load)| seconds(load.lock_wait_us)),
        ("avg_connections", &|(all, _, load)| connections(load.busy_us, all.width_us)),
        ("peak_connections", &|(.., load)| connections(load.peak_busy_us, SECOND_US)),
        ("polls", &|(.., load)| load.polls.to_string()),
        ("width_s", &|(all, ..)| (all.width_us / SECOND_US).to_string()),
        ("server", &|(all, ..)| all.server.clone()),
        ("peak_host_connections", &|(.., load)| connections(load.peak_host_us, SECOND_US)),
    ];
    let out = finish(with_header(out, columns, with_bom)?)?;
    report
        .timelines
        .iter()
        .try_for_each(|all| write_rows(out, &all.buckets(), |&(start_us, load)| (all, start_us, load), columns))
}

pub fn trend(out: &mut dyn Write, trend: &[Series], with_bom: bool) -> io::Result<()> {
    let mut rows: Vec<_> = trend.iter().flat_map(|series| std::iter::repeat(series).zip(&series.points)).collect();
    rows.sort_by_key(|(_, point)| point.day);
    let columns: &[Column<(&Series, &Point)>] = &[
        ("day", &|(_, point)| point.day.to_string()),
        ("server", &|(series, _)| series.server.clone()),
        ("database", &|(series, _)| series.database.clone()),
        ("measure", &|(series, _)| id(series.measure)),
        ("value", &|(_, point)| ((point.value * 1e6).round() / 1e6).to_string()),
        ("source", &|(_, point)| id(point.source)),
    ];
    table(out, &rows, identity, columns, with_bom)
}
