//! The statements that the page lists, each with its details.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use super::charts::bars;
use crate::lang::{Text, say};
use crate::report::model::document::Report;
use crate::report::model::queries::{Entry, QueryRow};
use crate::sources::slow_log::digest::{NameId, Top};
use crate::wording::{brief, count, duration, name, percent, shown};

/// The page has the first statements by each column, so each ranking is true this far for the whole log.
pub const RANKED: usize = 25;
/// It also has the costliest few of each server, so that a quiet server can be looked at beside a busy one.
const PER_SERVER: usize = 5;
/// A log with no more statements than this has them all on the page.
const ALL_UP_TO: usize = 150;
const MAX_STATEMENTS: usize = 230;
const SUMMARY_CHARS: usize = 160;
const QUERY_BYTES: usize = 1500;
/// HTML writes these characters with five or six bytes each, so a text that is full of them is cut shorter.
const MAX_ESCAPES: usize = 100;

pub struct Measure {
    pub title: Text,
    value: fn(&Entry) -> Option<u64>,
    text: fn(u64) -> String,
}

pub const MEASURES: [Measure; 6] = [
    Measure { title: Text("Total", "总耗时"), value: |entry| Some(entry.class.sums.time_us), text: duration },
    Measure { title: Text("Calls", "次数"), value: |entry| Some(entry.class.sums.calls), text: count },
    Measure {
        title: Text("Mean", "平均"),
        value: |entry| entry.class.sums.time_us.checked_div(entry.class.sums.calls),
        text: duration,
    },
    Measure { title: Text("p95", "p95 耗时"), value: |entry| entry.percentiles_us[1], text: duration },
    Measure {
        title: Text("Longest", "最长"), value: |entry| entry.class.sums.worst.map(|(us, _)| us), text: duration
    },
    Measure { title: Text("Rows read", "扫描行数"), value: |entry| entry.class.sums.rows_examined, text: count },
];

pub struct Bucket {
    pub label: &'static str,
    pub calls: u64,
    /// Of the fullest bucket.
    pub percent: String,
}

pub struct ListedStatement {
    pub row: QueryRow,
    pub summary: String,
    pub query: String,
    /// For each of `MEASURES`, the value to sort by and its text.
    pub measures: Vec<(u64, String)>,
    pub latencies: Vec<Bucket>,
    /// The calls over time: the number of bars, their path, and a caption with their period and peak.
    pub calls_over_time: Option<(usize, String, String)>,
    pub users: String,
    pub clients: String,
}

pub fn statements(report: &Report) -> Vec<ListedStatement> {
    let entries = &report.queries.entries;
    let first_by = |measure: &Measure| {
        let mut ranked: Vec<_> = entries
            .iter()
            .enumerate()
            .filter_map(|(place, entry)| Some((Reverse((measure.value)(entry)?), place)))
            .collect();
        if ranked.len() > RANKED {
            ranked.select_nth_unstable(RANKED);
        }
        ranked.into_iter().take(RANKED).map(|(_, place)| place)
    };
    let mut chosen: BTreeSet<usize> = MEASURES.par_iter().flat_map_iter(first_by).collect();
    let mut listed = BTreeMap::<&str, usize>::new();
    let per_server = if report.is_fleet() { PER_SERVER } else { 2 * RANKED };
    for (place, entry) in entries.iter().enumerate() {
        let listed = listed.entry(&entry.server.name).or_default();
        *listed += 1;
        if (*listed <= per_server || entries.len() <= ALL_UP_TO) && chosen.len() < MAX_STATEMENTS {
            chosen.insert(place);
        }
    }
    chosen.into_iter().map(|place| listed_statement(&entries[place], report)).collect()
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
    used.map(|place| Bucket { label: LABELS[place], calls: calls[place], percent: percent(calls[place], most) })
        .collect()
}

fn listed_statement(entry: &Entry, report: &Report) -> ListedStatement {
    const LISTED_NAMES: usize = 4;
    let row = report.queries.row(entry);
    let wording = &report.wording;
    let executions_us = entry.class.sums.time_us.saturating_sub(entry.class.sums.step_us);
    let names = |top: &Top<NameId, 6>| {
        let known = top.known();
        // Past six names the shares are lower bounds, and no longer add up.
        let at_least = if known.iter().map(|(_, time_us)| time_us).sum::<u64>() < executions_us { "≥ " } else { "" };
        let named = known.into_iter().filter(|(id, _)| *id != NameId::NONE).take(LISTED_NAMES);
        let share = |(id, time_us): (_, u64)| {
            format!(
                "{} {at_least}{}",
                brief(&name(entry.server.digest.name(id)), 40),
                percent(time_us.min(executions_us), executions_us)
            )
        };
        wording.lang.list(named.map(share))
    };
    let calls_over_time = entry.usage().and_then(|usage| {
        let calls: Vec<u64> = usage.calls.values().map(|(_, &calls)| calls.into()).collect();
        let most = *calls.iter().max().filter(|_| calls.len() > 1)?;
        let period = entry.class.sums.span;
        let period = wording.span(period)?;
        let most_calls = count(most);
        let bar = duration(usage.calls.width_us() as u64);
        let caption = say!(
            wording.lang,
            "Calls from {period}, at most {most_calls} in {bar}",
            "{period} 的调用次数，每 {bar} 最多 {most_calls} 次"
        );
        Some((calls.len(), bars(&calls, most), caption))
    });
    let query_bytes = row
        .query
        .match_indices(['<', '>', '&', '"', '\''])
        .nth(MAX_ESCAPES)
        .map_or(QUERY_BYTES, |(at, _)| at.min(QUERY_BYTES));
    ListedStatement {
        summary: brief(&row.query, SUMMARY_CHARS),
        query: shown(&row.query, query_bytes),
        measures: MEASURES
            .iter()
            .map(|measure| (measure.value)(entry).map(|value| (value, (measure.text)(value))).unwrap_or_default())
            .collect(),
        latencies: latencies(entry),
        calls_over_time,
        users: entry.usage().map(|usage| names(&usage.users)).unwrap_or_default(),
        clients: entry.usage().map(|usage| names(&usage.clients)).unwrap_or_default(),
        row,
    }
}
