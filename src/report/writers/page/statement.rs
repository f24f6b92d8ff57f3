//! One row of the page's list of statements.

use askama::Template;

use super::causes::Causes;
use super::html::MAX_CARDS;
use super::plot::bars;
use crate::lang::{Lang, Text, say};
use crate::limits::MAX_TEXT_CHARS;
use crate::report::model::document::Report;
use crate::report::model::queries::QueryRow;
use crate::report::model::words::operation_word;
use crate::sources::slow_log::digest::{NameId, Top};
use crate::tracking::history::FamilyDay;
use crate::wording::{Wording, brief, count, duration, name, percent};
use crate::workload::statements::Entry;

const SUMMARY_CHARS: usize = 160;

pub struct Measure {
    /// Its name in the page's address.
    pub id: &'static str,
    pub title: Text,
    pub value: fn(&Entry) -> Option<u64>,
    text: fn(u64) -> String,
}

pub const MEASURES: [Measure; 6] = [
    Measure {
        id: "total",
        title: Text("Total", "总耗时"),
        value: |entry| Some(entry.class.sums.time_us),
        text: duration,
    },
    Measure { id: "calls", title: Text("Calls", "次数"), value: |entry| Some(entry.class.sums.calls), text: count },
    Measure { id: "mean", title: Text("Mean", "平均"), value: mean_us, text: duration },
    Measure { id: "p95", title: Text("p95", "p95 耗时"), value: |entry| entry.percentiles.p95_us, text: duration },
    Measure {
        id: "longest",
        title: Text("Longest", "最长"),
        value: |entry| entry.class.sums.worst.map(|(us, _)| us),
        text: duration,
    },
    Measure {
        id: "rows",
        title: Text("Rows read", "扫描行数"),
        value: |entry| entry.class.sums.rows_examined,
        text: count,
    },
];

pub struct Bucket {
    pub label: &'static str,
    pub calls: u64,
    /// The bar's height, as a share of the fullest bucket's.
    pub percent: String,
}

#[derive(Template)]
#[template(path = "statement.html")]
pub struct ListedStatement {
    lang: Lang,
    row: QueryRow,
    operation: String,
    summary: String,
    /// Half a statement must not be offered for copying.
    is_cut: bool,
    /// These three are for the search. A tab, which no shown name holds, stands between two names.
    tables: String,
    users: String,
    hosts: String,
    /// For each of `MEASURES`, the value to sort by and its text.
    measures: Vec<(u64, String)>,
    details: Option<Details>,
}

struct Details {
    /// The advice on it, as HTML.
    causes: String,
    /// The number and the title of the problem that is about it.
    finding: Option<(usize, &'static str)>,
    /// Its family's days, each chart in the form of `calls_over_time`.
    trends: Vec<(usize, String, String)>,
    latencies: Vec<Bucket>,
    /// The number of bars, their path, and a caption with their period and peak.
    calls_over_time: Option<(usize, String, String)>,
    users: String,
    clients: String,
    rows: Option<String>,
    steps: Option<String>,
}

impl ListedStatement {
    pub fn new(entry: &Entry, has_details: bool, report: &Report) -> Self {
        let row = report.queries.row(entry);
        let lang = report.wording.lang;
        let measured = |measure: &Measure| (measure.value)(entry).map(|value| (value, (measure.text)(value)));
        Self {
            lang,
            operation: entry.class.operation().map(|operation| operation_word(operation, lang)).unwrap_or_default(),
            summary: brief(&row.query, SUMMARY_CHARS),
            is_cut: row.query.ends_with('…') && row.query.len() >= MAX_TEXT_CHARS,
            tables: row.tables.join("\t"),
            users: entry.usage().map(|usage| searched_names(&usage.users.top(), entry)).unwrap_or_default(),
            hosts: entry.usage().map(|usage| searched_names(&usage.clients.top(), entry)).unwrap_or_default(),
            measures: MEASURES.iter().map(|measure| measured(measure).unwrap_or_default()).collect(),
            details: has_details.then(|| Details::new(entry, &row, report)),
            row,
        }
    }

    fn t(&self, english: &'static str, chinese: &'static str) -> &'static str {
        self.lang.pick(english, chinese)
    }
}

/// The time of the calls themselves, without PostgreSQL's parse, bind and fetch steps.
fn executions_us(entry: &Entry) -> u64 {
    entry.class.sums.time_us.saturating_sub(entry.class.sums.step_us)
}

/// MySQL can log many throttled statements as one call, which has no mean to speak of.
fn mean_us(entry: &Entry) -> Option<u64> {
    executions_us(entry).checked_div(entry.class.sums.calls).filter(|&mean_us| mean_us <= entry.class.sums.longest_us())
}

fn searched_names(top: &Top<NameId, 6>, entry: &Entry) -> String {
    top.known().into_iter().map(|(id, _)| name(entry.server.digest.name(id))).collect::<Vec<_>>().join("\t")
}

impl Details {
    fn new(entry: &Entry, row: &QueryRow, report: &Report) -> Self {
        let wording = &report.wording;
        let advice = report
            .advice
            .of_family(&row.server, &row.family_id)
            .filter(|rows| rows[0].class_ids.contains(&entry.class.id));
        let mut cards = (1..).zip(report.problems().take(MAX_CARDS));
        let finding = cards.find(|(_, finding)| finding.server == row.server && finding.query_id == row.query_id);
        let days =
            report.family_trends.and_then(|trend| trend.families.get(&(entry.server.name.clone(), entry.family_id)));
        let sums = &entry.class.sums;
        let lang = wording.lang;
        let rows = sums.rows_examined.map(|read| {
            let [read, sent] = [read, sums.rows_sent.unwrap_or(0)].map(count);
            say!(lang, "{read} read, {sent} sent", "扫描 {read}，返回 {sent}")
        });
        let steps = (sums.step_us > 0).then(|| {
            say!(
                lang,
                "Parse, bind and fetch took {time}. That is in the total, but not in the time of any call.",
                "parse、bind 和 fetch 共耗时 {time}，计入总耗时，但不计入单次调用的耗时。",
                time = duration(sums.step_us)
            )
        });
        Self {
            causes: advice.map(|rows| Causes::new(rows, report).to_string()).unwrap_or_default(),
            finding: finding.map(|(number, finding)| (number, finding.title)),
            trends: days.map(|days| trends(days, lang)).unwrap_or_default(),
            latencies: latencies(entry),
            calls_over_time: calls_over_time(entry, wording),
            users: entry.usage().map(|usage| shares(&usage.users.top(), entry, lang)).unwrap_or_default(),
            clients: entry.usage().map(|usage| shares(&usage.clients.top(), entry, lang)).unwrap_or_default(),
            rows,
            steps,
        }
    }
}

fn latencies(entry: &Entry) -> Vec<Bucket> {
    const LABELS: [&str; 7] = ["< 1 ms", "1–10 ms", "10–100 ms", "0.1–1 s", "1–10 s", "10–100 s", "≥ 100 s"];
    let mut calls = [0; LABELS.len()];
    for (duration_us, count) in entry.class.sums.durations_us() {
        calls[(duration_us / 100).checked_ilog10().map_or(0, |power| power as usize).min(LABELS.len() - 1)] += count;
    }
    let most = calls.into_iter().max().unwrap_or(0);
    let used = calls.iter().position(|&calls| calls > 0).unwrap_or(1)
        ..=calls.iter().rposition(|&calls| calls > 0).unwrap_or(0);
    used.map(|position| Bucket {
        label: LABELS[position],
        calls: calls[position],
        percent: percent(calls[position], most),
    })
    .collect()
}

fn shares(top: &Top<NameId, 6>, entry: &Entry, lang: Lang) -> String {
    const LISTED_NAMES: usize = 4;
    const NAME_CHARS: usize = 40;
    let known = top.known();
    let all_us = executions_us(entry);
    // Past six names the shares are lower bounds, and no longer add up.
    let at_least = if known.iter().map(|(_, time_us)| time_us).sum::<u64>() < all_us { "≥ " } else { "" };
    let named = known.into_iter().filter(|(id, _)| *id != NameId::NONE).take(LISTED_NAMES);
    lang.list(named.map(|(id, time_us)| {
        let name = brief(&name(entry.server.digest.name(id)), NAME_CHARS);
        format!("{name} {at_least}{}", percent(time_us.min(all_us), all_us))
    }))
}

/// One bar for each day on which the family was logged. A single day is no trend.
fn trends(days: &[FamilyDay], lang: Lang) -> Vec<(usize, String, String)> {
    let [first, .., last] = days else { return Vec::new() };
    let chart = |title: Text, value: fn(&FamilyDay) -> Option<u64>, text: fn(u64) -> String| {
        let values: Vec<u64> = days.iter().map(value).collect::<Option<_>>()?;
        let caption = say!(
            lang,
            "{title} on each day that has calls: {before} on {from}, {after} on {to}",
            "{title}（每格为有调用的一天）：{from} 为 {before}，{to} 为 {after}",
            title = title.get(lang),
            before = text(*values.first()?),
            after = text(*values.last()?),
            from = first.day,
            to = last.day
        );
        Some((values.len(), bars(&values, *values.iter().max()?), caption))
    };
    let time = chart(Text("Time of a call", "单次耗时"), |day| day.time_us.checked_div(day.calls), duration);
    let rows =
        chart(Text("Rows read by a call", "单次扫描行数"), |day| day.rows_read.checked_div(day.measured_calls), count);
    time.into_iter().chain(rows).collect()
}

fn calls_over_time(entry: &Entry, wording: &Wording) -> Option<(usize, String, String)> {
    let bins = &entry.usage()?.calls;
    let calls: Vec<u64> = bins.values().map(|(_, &calls)| calls.into()).collect();
    let most = *calls.iter().max().filter(|_| calls.len() > 1)?;
    let caption = say!(
        wording.lang,
        "Calls from {period}, at most {most_calls} in {bar}",
        "{period} 的调用次数，每 {bar} 最多 {most_calls} 次",
        period = wording.span(entry.class.sums.span)?,
        most_calls = count(most),
        bar = duration(bins.width_us() as u64)
    );
    Some((calls.len(), bars(&calls, most), caption))
}
