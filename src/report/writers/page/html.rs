//! `report.html`: one offline page. The template escapes everything that it is given.

use std::collections::BTreeSet;
use std::io::{self, Write};

use askama::Template;

use super::causes::{Causes, MAX_INDEXES};
use super::plot::ChartGroup;
use super::ranking::{RANKED, Ranking};
use super::statement::MEASURES;
use super::tables::Listing;
use super::{charts, tables, trends, week};
use crate::diagnosis::{CheckStatus, Severity, Verdict};
use crate::lang::{Lang, say};
use crate::measures::{Merge, Span};
use crate::report::model::advice::{AdviceRow, IndexRow};
use crate::report::model::document::{Finding, Report, ServerRow, generator};
use crate::report::model::text::commands;
use crate::report::model::words::{confidence_word, label, severity_word};
use crate::report::writers::fixes;
use crate::wording::{count, duration, name, percent, shown};

/// The page stays under 2 MB for any log, so that it can be attached to a ticket. The rest of the 2 MB is for the lists
/// of servers and databases that the search offers, which depend on the statements that fit.
const MAX_PAGE_BYTES: usize = 1_850_000;
const MAX_CHOICE_BYTES: usize = 10_000;
// These leave room for the statements. The CSV files have the rest.
pub const MAX_CARDS: usize = 12;
const MAX_SERVERS: usize = 100;
const MAX_ROWS: usize = 15;
const MAX_QUERY_BYTES: usize = 2000;
const MAX_SQL_BYTES: usize = 12_000;

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    report: &'a Report<'a>,
    lang: Lang,
    chart_groups: Vec<ChartGroup>,
    trend_groups: Vec<ChartGroup>,
    week_groups: Vec<ChartGroup>,
    ranking: Ranking<'a>,
    listings: Vec<Listing>,
}

pub fn write(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    let mut page = Page {
        report,
        lang: report.wording.lang,
        chart_groups: charts::groups(report, &report.queries.analysis.servers),
        trend_groups: trends::groups(report),
        week_groups: week::groups(report),
        ranking: Ranking::default(),
        listings: tables::listings(report),
    };
    let ranking = page.render().and_then(|rest| Ranking::new(report, MAX_PAGE_BYTES.saturating_sub(rest.len())));
    page.ranking = ranking.map_err(askama::Error::into_io_error)?;
    page.write_into(out)
}

impl Page<'_> {
    fn t(&self, english: &'static str, chinese: &'static str) -> &'static str {
        self.lang.pick(english, chinese)
    }

    fn tone(&self) -> &'static str {
        match self.report.verdict {
            Verdict::Problems => self.report.worst().map_or("warning", Severity::id),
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
        server.severity.map_or(if server.verdict == Verdict::Healthy { "healthy" } else { "info" }, Severity::id)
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
    fn cost(&self, server: &ServerRow) -> Option<String> {
        let own = self.report.problems().filter(|finding| finding.server == server.server);
        let (time_us, costliest) = own
            .filter_map(|finding| Some((finding.total_time_us.filter(|&time_us| time_us > 0)?, finding)))
            .max_by_key(|(time_us, _)| *time_us)?;
        let all: Vec<Span> = costliest.periods_us.iter().map(|&(from, to)| Span::between(from, to)).collect();
        // Where a log and a snapshot show one problem, its time is the log's.
        let logged: Vec<Span> = all.iter().copied().filter(|period| period.is_near(server.logged, 0)).collect();
        let periods = if logged.is_empty() { &all } else { &logged };
        let (lang, time) = (self.lang, duration(time_us));
        let mut cost = match self.report.wording.span(Span::sum(periods)) {
            Some(period) => say!(lang, "{time} of database time, {period}", "{time} 的数据库时间（{period}）"),
            None => say!(lang, "{time} of database time", "{time} 的数据库时间"),
        };
        if time_us <= server.total_time_us && (all.is_empty() || !logged.is_empty()) {
            let share = percent(time_us, server.total_time_us);
            cost += &say!(lang, "; {share} of all that was logged", "，占日志总耗时的 {share}");
        }
        Some(cost)
    }

    /// The servers or databases of the listed statements, if there is a choice. Too long a list is left to the search.
    fn choices(&self, field: &str) -> Vec<String> {
        let entries = self.ranking.rows.iter().map(|(entry, _)| entry);
        let values: BTreeSet<String> = entries
            .map(|entry| name(if field == "server" { &entry.server.name } else { &entry.class.database }))
            .collect();
        let is_offered = values.len() > 1 && values.iter().map(String::len).sum::<usize>() <= MAX_CHOICE_BYTES;
        values.into_iter().filter(|value| is_offered && !value.is_empty()).collect()
    }

    /// The script puts the number of matches in the place of `#`.
    fn matches_text(&self) -> String {
        let listed = count(self.ranking.rows.len() as u64);
        say!(self.lang, "Matches: # of {listed}.", "{listed} 类语句中有 # 类符合条件。")
    }

    fn left_out_note(&self) -> String {
        let Ranking { left_out, lacks_leaders, .. } = self.ranking;
        let mut note = say!(
            self.lang,
            "Statements that did not fit on this page, and are not searched: {more}. queries.csv has them all.",
            "另有 {more} 类语句本页放不下，不在搜索范围内。完整列表见 queries.csv。",
            more = count(left_out as u64)
        );
        if !lacks_leaders {
            note += &say!(
                self.lang,
                " The whole log's top {RANKED} by each column are here.",
                "整份日志按每一列排名的前 {RANKED} 名都在本页。"
            );
        }
        note
    }

    fn notes(&self) -> impl Iterator<Item = &Finding> {
        self.report.notes().take(MAX_ROWS)
    }

    fn gone(&self) -> Vec<String> {
        self.report.gone_lines().take(MAX_ROWS).chain(self.report.advice_results().take(MAX_ROWS)).collect()
    }

    fn query(&self, query: &str) -> String {
        shown(query, MAX_QUERY_BYTES)
    }

    fn causes(&self, rows: &[AdviceRow]) -> String {
        Causes::new(rows, self.report).to_string()
    }

    fn served(&self, index: &IndexRow) -> String {
        let more = if index.query_ids.len() > MAX_ROWS { " …" } else { "" };
        index.query_ids[..index.query_ids.len().min(MAX_ROWS)].join(" ") + more
    }

    /// SQL that is too long is left out whole, as a part of it must never be run.
    fn sql(&self, sql: &str) -> String {
        if sql.len() <= MAX_SQL_BYTES {
            sql.to_owned()
        } else {
            say!(self.lang, "-- See findings.csv.", "-- 见 findings.csv。")
        }
    }
}
