//! `report.html`: one offline page. The template escapes everything that it is given.

use std::collections::BTreeSet;

use askama::Template;

use super::charts::{self, ChartGroup};
use super::statements::{ListedStatement, MEASURES, RANKED};
use super::tables::Listing;
use super::{statements, tables, trends, week};
use crate::diagnosis::{CheckStatus, Severity, Verdict};
use crate::lang::{Lang, say};
use crate::report::model::document::{Finding, Report, ServerRow, generator};
use crate::report::model::queries::QueryRow;
use crate::report::model::text::commands;
use crate::report::model::words::{confidence_word, label, severity_word};
use crate::report::writers::fixes;
use crate::wording::{count, duration, percent};

// These keep the page under 2 MB for any log. The CSV files have the rest.
const MAX_CARDS: usize = 12;
const MAX_SERVERS: usize = 100;
const MAX_ROWS: usize = 15;
const MAX_SQL_BYTES: usize = 12_000;

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    report: &'a Report<'a>,
    lang: Lang,
    chart_groups: Vec<ChartGroup>,
    trend_groups: Vec<ChartGroup>,
    week_groups: Vec<ChartGroup>,
    statements: Vec<ListedStatement>,
    listings: Vec<Listing>,
}

pub fn page(report: &Report) -> std::io::Result<String> {
    let statements = statements::statements(report);
    let listings = tables::listings(report);
    let chart_groups = charts::groups(report, &report.queries.analysis.servers);
    Page {
        report,
        lang: report.wording.lang,
        chart_groups,
        trend_groups: trends::groups(report),
        week_groups: week::groups(report),
        statements,
        listings,
    }
    .render()
    .map_err(askama::Error::into_io_error)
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

    /// Whether to act.
    fn verdict(&self) -> String {
        match (self.report.verdict, self.report.worst()) {
            (Verdict::Problems, Some(Severity::Critical)) => say!(self.lang, "Act now", "需要立即处理"),
            (Verdict::Problems, _) => say!(self.lang, "Action is needed", "需要处理"),
            (Verdict::Healthy, _) => say!(self.lang, "Quartz is healthy", "Quartz 运行健康"),
            (Verdict::CannotTell, _) => say!(self.lang, "More evidence is needed", "证据不足，无法下结论"),
        }
    }

    fn server_tone(&self, server: &ServerRow) -> &'static str {
        server.severity.map_or(if server.verdict == Verdict::Healthy { "healthy" } else { "info" }, |severity| {
            severity_word(severity, Lang::En)
        })
    }

    fn check_tone(&self, status: &CheckStatus) -> &'static str {
        match status {
            CheckStatus::Failed => "warning",
            CheckStatus::NotChecked => "info",
            CheckStatus::Passed => "healthy",
        }
    }

    fn problems_of(&self, server: &ServerRow) -> Vec<(usize, &Finding)> {
        let cards = (1..).zip(self.report.problems().take(MAX_CARDS));
        cards.filter(|(_, finding)| finding.server == server.server).collect()
    }

    /// What a server's problems cost. Two findings can count the same statements, so the costliest stands for them.
    fn cost(&self, server: &ServerRow) -> String {
        let own = self.report.problems().filter(|finding| finding.server == server.server);
        match own.filter_map(|finding| finding.total_time_us).max().filter(|&time_us| time_us > 0) {
            Some(time_us) if time_us <= server.total_time_us => say!(
                self.lang,
                "{time} of database time, {share} of all that was logged",
                "{time} 的数据库时间，占日志总耗时的 {share}",
                time = duration(time_us),
                share = percent(time_us, server.total_time_us)
            ),
            Some(time_us) => {
                say!(self.lang, "{time} of database time", "{time} 的数据库时间", time = duration(time_us))
            }
            None => String::new(),
        }
    }

    /// The distinct values of a field of the listed statements, if there is a choice.
    fn choices(&self, field: &str) -> Vec<&str> {
        let rows = self.statements.iter().map(|statement| &statement.row);
        let values: BTreeSet<&str> =
            rows.map(|row| if field == "server" { &*row.server } else { &*row.database }).collect();
        if values.len() > 1 { values.into_iter().filter(|value| !value.is_empty()).collect() } else { Vec::new() }
    }

    fn ranking_note(&self) -> String {
        say!(
            self.lang,
            "This page has {listed} of {all} statements, including the whole log's top {RANKED} for each column. queries.csv has them all.",
            "本页列出 {all} 类语句中的 {listed} 类，其中包含整份日志按每一列排名的前 {RANKED} 名。完整列表见 queries.csv。",
            listed = self.statements.len(),
            all = count(self.report.queries.entries.len() as u64)
        )
    }

    fn rows(&self, row: &QueryRow) -> Option<String> {
        let read = row.rows_examined?;
        let sent = row.rows_sent.unwrap_or(0);
        Some(say!(
            self.lang,
            "{read} read, {sent} sent",
            "扫描 {read}，返回 {sent}",
            read = count(read),
            sent = count(sent)
        ))
    }

    fn notes(&self) -> impl Iterator<Item = &Finding> {
        self.report.notes().take(MAX_ROWS)
    }

    fn gone(&self) -> Vec<String> {
        self.report.gone_lines().take(MAX_ROWS).collect()
    }

    /// SQL that is too long is left out whole, as a part of it must never be run.
    fn sql(&self, sql: &str) -> String {
        if sql.len() <= MAX_SQL_BYTES {
            sql.to_owned()
        } else {
            say!(self.lang, "-- See findings.csv.", "-- 见 findings.csv。")
        }
    }

    fn time(&self, us: &Option<u64>) -> String {
        us.map(duration).unwrap_or_default()
    }
}
