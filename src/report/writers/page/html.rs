//! `report.html`: one offline page. The template escapes everything that it is given.

use std::collections::BTreeSet;
use std::io::{self, Write};

use askama::Template;

use super::causes::{Causes, MAX_INDEXES};
use super::lanes::lanes;
use super::plot::ChartGroup;
use super::ranking::{RANKED, Ranking};
use super::statement::MEASURES;
use super::tables::Listing;
use super::{charts, tables, trends, week};
use crate::diagnosis::{self, CheckStatus, Rule, Severity, Verdict};
use crate::engine::Engine;
use crate::lang::{Lang, say};
use crate::measures::{Merge, Span};
use crate::report::model::advice::{AdviceRow, IndexRow};
use crate::report::model::document::{Finding, Report, ServerRow, generator};
use crate::report::model::text::{commands, needs_psql};
use crate::report::model::words::{confidence_word, label, severity_word, source_word};
use crate::report::writers::fixes;
use crate::wording::{count, duration, name, percent, shown};

/// The page stays under 2 MB for any log, so that it can be attached to a ticket. The rest of the 2 MB is for the lists
/// of servers and databases that the search offers, which depend on the statements that fit.
const MAX_PAGE_BYTES: usize = 1_850_000;
const MAX_CHOICE_BYTES: usize = 10_000;
// These leave room for the statements. The CSV files have the rest.
pub const MAX_CARDS: usize = 12;
const MAX_SERVERS: usize = 100;
/// More problems of one server would push the other servers off the first screen.
const MAX_PROBLEMS_IN_ROW: usize = 3;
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

    /// A server's worst problem, and its next ones that have a card. Each comes with the number of its card.
    fn problems_of(&self, server: &ServerRow) -> Vec<(Option<usize>, &Finding)> {
        let numbered = (1..).zip(self.report.problems()).filter(|(_, finding)| finding.server == server.server);
        let with_cards = numbered.map(|(number, finding)| ((number <= MAX_CARDS).then_some(number), finding));
        let listed = with_cards.take(MAX_PROBLEMS_IN_ROW).enumerate();
        listed.filter(|(index, (card, _))| *index == 0 || card.is_some()).map(|(_, problem)| problem).collect()
    }

    /// The page loads nothing, so it holds the explanation of each rule that it links to.
    fn rules(&self) -> Vec<&'static Rule> {
        let linked = self.report.problems().take(MAX_CARDS).chain(self.notes());
        let ids: BTreeSet<&str> = linked.map(|finding| finding.rule).collect();
        diagnosis::all().filter(|rule| ids.contains(rule.id)).collect()
    }

    fn threshold_text(&self, threshold: &diagnosis::Threshold) -> String {
        say!(
            self.lang,
            "({source}) {measure}: {value}",
            "（{source}）{measure}：{value}",
            source = crate::report::source_word(threshold.source, self.lang),
            measure = threshold.measure.get(self.lang),
            value = threshold.value.get(self.lang)
        )
    }

    /// PostgreSQL's plain statement cannot name its database.
    fn plain_fix_note(&self, engine: Option<Engine>, database: &str) -> String {
        let lang = self.lang;
        let place = match (engine, database) {
            (Some(Engine::Postgres), "") => {
                say!(lang, "Run it in any client, outside a transaction.", "可用任何客户端在事务之外执行。")
            }
            (Some(Engine::Postgres), _) => say!(
                lang,
                "Run it in any client, in the database {database} and outside a transaction.",
                "可用任何客户端连接到数据库 {database}，在事务之外执行。"
            ),
            _ => say!(
                lang,
                "It has no lock timeout, so run it while no long transaction is open.",
                "它没有设置锁超时，请在没有长事务时执行。"
            ),
        };
        let undo =
            say!(lang, "The undo below works after either form.", "无论执行哪一种写法，都可以用下面的 SQL 回滚。");
        lang.sentences(&[place, undo])
    }

    /// The script puts the number of visible statements in the place of `#`.
    fn partial_text(&self) -> String {
        say!(
            self.lang,
            "This printout lists only # of {all} statements. queries.csv has them all.",
            "共 {all} 类语句，这里只打印了其中的 # 类。完整列表见 queries.csv。",
            all = count(self.report.queries.entries.len() as u64)
        )
    }

    /// What a server's problems cost. Two findings can count the same statements, so the costliest stands for them.
    fn cost(&self, server: &ServerRow) -> Option<String> {
        let problems = self.report.problems().filter(|finding| finding.server == server.server);
        let (time_us, costliest) = problems
            .filter_map(|finding| Some((finding.total_time_us.filter(|&time_us| time_us > 0)?, finding)))
            .max_by_key(|(time_us, _)| *time_us)?;
        let all: Vec<Span> = costliest.periods_us.iter().map(|&(from, to)| Span::between(from, to)).collect();
        // Where a log and a snapshot show one problem, its time is the log's.
        let logged: Vec<Span> = all.iter().copied().filter(|period| period.is_near(server.logged, 0)).collect();
        let periods = if logged.is_empty() { &all } else { &logged };
        let lang = self.lang;
        let time = duration(time_us);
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
