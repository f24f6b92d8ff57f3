//! `report.html`: one offline page. The template escapes everything that it is given.

use std::collections::BTreeMap;

use askama::Template;

use super::charts::{Chart, charts};
use super::model::{Finding, QueryRow, Report, generator};
use super::{confidence_word, fixes, label, severity_word};
use crate::lang::{Lang, say};
use crate::quartz::Statement;
use crate::rules::{Severity, Verdict};
use crate::wording::{count, duration, percent};

// These keep the page under 1 MB for any log. The CSV files have the rest.
const MAX_CARDS: usize = 12;
const MAX_SERVERS: usize = 200;
const MAX_ROWS: usize = 15;
const MAX_STATEMENTS: usize = 50;
const MAX_QUERY_BYTES: usize = 600;
const MAX_SQL_BYTES: usize = 6000;

struct Share {
    name: &'static str,
    remark: String,
    calls: u64,
    time_us: u64,
    percent: String,
}

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    report: &'a Report<'a>,
    top_queries: Vec<QueryRow>,
    lang: Lang,
    charts: Vec<Chart>,
    breakdowns: [(&'static str, Vec<Share>); 2],
}

pub fn page(report: &Report) -> std::io::Result<String> {
    let lang = report.wording.lang;
    let handbook = |table: &str| match report
        .tables
        .iter()
        .find(|row| row.table == table)
        .and_then(|row| row.handbook_pool_impact)
    {
        Some("high") => say!(lang, "handbook: high", "手册评级：高"),
        Some("medium") => say!(lang, "handbook: medium", "手册评级：中"),
        Some(_) => say!(lang, "handbook: low", "手册评级：低"),
        None => String::new(),
    };
    let breakdowns = [
        (
            lang.pick("Quartz's time by operation", "Quartz 耗时：按操作"),
            shares(report, |statement| statement.operation.id(), |_| String::new()),
        ),
        (
            lang.pick("Quartz's time by table", "Quartz 耗时：按表"),
            shares(report, |statement| statement.table.name(), handbook),
        ),
    ];
    let charts = if report.coverage.quartz_statements > 0 { charts(report) } else { Vec::new() };
    Page { report, top_queries: report.queries.top(MAX_STATEMENTS), lang, charts, breakdowns }
        .render()
        .map_err(askama::Error::into_io_error)
}

fn shares(report: &Report, key: fn(&Statement) -> &'static str, remark: impl Fn(&str) -> String) -> Vec<Share> {
    const SHOWN: usize = 8;
    let mut sums = BTreeMap::<_, (u64, u64)>::new();
    for (class, statement) in report.queries.classes.iter().filter_map(|(_, class)| Some((class, class.statement()?))) {
        let (calls, time_us) = sums.entry(key(statement)).or_default();
        (*calls, *time_us) = (*calls + class.sums.calls, time_us.saturating_add(class.sums.time_us));
    }
    let total_us = sums.values().map(|(_, time_us)| *time_us).fold(0, u64::saturating_add);
    let share = |(name, (calls, time_us))| Share {
        name,
        remark: remark(name),
        calls,
        time_us,
        percent: percent(time_us, total_us),
    };
    let mut shares: Vec<Share> = sums.into_iter().map(share).collect();
    shares.sort_by_key(|share| std::cmp::Reverse(share.time_us));
    shares.truncate(SHOWN);
    shares
}

impl Page<'_> {
    fn t(&self, english: &'static str, chinese: &'static str) -> &'static str {
        self.lang.pick(english, chinese)
    }

    fn tone(&self) -> &'static str {
        match self.report.verdict {
            Verdict::Problems => self.report.worst().map_or("warning", |severity| severity_word(severity, Lang::En)),
            Verdict::Healthy => "healthy",
            Verdict::CannotTell => "info",
        }
    }

    fn verdict(&self) -> String {
        match (self.report.verdict, self.report.problems().count()) {
            (Verdict::Problems, 1) => say!(self.lang, "1 problem found", "发现 1 个问题"),
            (Verdict::Problems, number) => say!(self.lang, "{number} problems found", "发现 {number} 个问题"),
            (Verdict::Healthy, _) => say!(self.lang, "Quartz is healthy", "Quartz 运行健康"),
            (Verdict::CannotTell, _) => say!(self.lang, "No verdict", "无法下结论"),
        }
    }

    fn notes(&self) -> impl Iterator<Item = &Finding> {
        self.report
            .findings
            .iter()
            .filter(|finding| finding.severity == Severity::Info || finding.muted.is_some())
            .take(MAX_ROWS)
    }

    fn gone(&self) -> Vec<String> {
        self.report
            .changes
            .iter()
            .flatten()
            .filter(|change| change.is_gone())
            .take(MAX_ROWS)
            .map(|change| change.line(self.lang))
            .collect()
    }

    /// SQL that is too long is left out whole, as a part of it must never be run.
    fn sql(&self, sql: &str) -> String {
        if sql.len() <= MAX_SQL_BYTES {
            sql.to_owned()
        } else {
            say!(self.lang, "-- See findings.csv.", "-- 见 findings.csv。")
        }
    }

    fn query(&self, query: &QueryRow) -> String {
        super::text::shown(&query.query, MAX_QUERY_BYTES)
    }

    fn time(&self, us: &Option<u64>) -> String {
        us.map(duration).unwrap_or_default()
    }

    fn number(&self, number: &Option<u64>) -> String {
        number.map(count).unwrap_or_default()
    }
}
