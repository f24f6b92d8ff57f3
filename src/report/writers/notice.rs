//! The text of `--only-changes`: what is new, worse or fixed, and lost input.

use std::path::Path;

use super::terminal::{advised, labelled, page_line, problem};
use crate::lang::say;
use crate::report::model::document::Report;
use crate::report::model::words::label;
use crate::tracking::change::{Change, Status};
use crate::wording::name;

/// A chat message holds only a few problems in full. The list above them names the others.
const MAX_IN_FULL: usize = 5;
const MAX_LINES: usize = 100;

/// The notice is empty where there is no news.
pub fn notice(report: &Report, folder: &Path) -> String {
    let lang = report.wording.lang;
    let news: Vec<&Change> = report.changes.into_iter().flatten().filter(|change| change.is_news).collect();
    // One chat may get the notices of many single servers, so a server without a name is described.
    let unnamed = report.queries.analysis.servers.iter().find(|server| server.name.is_empty());
    let unnamed = unnamed.map(|server| name(&server.description())).unwrap_or_default();
    let of_statements = statement_news(report, &unnamed);
    if news.is_empty() && report.coverage.is_complete {
        return if of_statements.is_empty() { of_statements } else { of_statements + &page_line(folder, lang) };
    }
    let with = |status| news.iter().filter(|change| change.status == status).count();
    let mut text = say!(
        lang,
        "Quartz problems: {new} new, {worse} worse, {fixed} fixed.",
        "Quartz 问题：新出现 {new} 个，恶化 {worse} 个，已修复 {fixed} 个。",
        new = with(Status::New),
        worse = with(Status::Worse),
        fixed = with(Status::Fixed),
    );
    if !report.coverage.is_complete {
        text += &say!(lang, " Some input was lost.", "有输入未能读取。");
    }
    text.push('\n');
    for change in news.iter().take(MAX_LINES) {
        text += &format!("- {}\n", change.line(if change.server.is_empty() { &unnamed } else { &change.server }, lang));
    }
    if let Some(more) = news.len().checked_sub(MAX_LINES).filter(|&more| more > 0) {
        text += &say!(lang, "See changes.csv for {more} more.\n", "另有 {more} 项见 changes.csv。\n");
    }
    let lost = report.inputs.iter().filter(|input| input.lost_input).take(MAX_LINES);
    text.extend(lost.map(|input| labelled(label::INPUT, &format!("{}: {}", input.path, input.problem), lang)));
    let problems: Vec<_> = report.problems().filter(|finding| finding.is_news).take(MAX_IN_FULL).collect();
    text.extend(problems.iter().map(|finding| format!("\n{}", problem(finding, report))));
    text.push('\n');
    let forecasts =
        report.forecasts.iter().filter(|row| problems.iter().any(|problem| problem.server == row.forecast.server));
    text.extend(forecasts.take(MAX_IN_FULL).map(|row| labelled(label::FORECAST, &row.line(lang), lang)));
    text + &of_statements + &page_line(folder, lang)
}

/// It is empty without `--notify-statements`.
fn statement_news(report: &Report, unnamed: &str) -> String {
    let lang = report.wording.lang;
    let events: Vec<_> =
        report.statement_events.iter().filter(|event| report.notifies_statements && event.is_news()).collect();
    if events.is_empty() {
        return String::new();
    }
    let mut text = say!(
        lang,
        "News of the application's statements: {number}.\n",
        "应用的语句有 {number} 项变化。\n",
        number = events.len()
    );
    for event in events.iter().take(MAX_LINES) {
        text += &format!("- {}\n", event.line(if event.server.is_empty() { unnamed } else { &event.server }, lang));
    }
    let with_advice = events.iter().filter(|event| !event.follows_advice());
    let rows = with_advice.filter_map(|event| report.advice.of_family(&event.server, &event.family_id));
    text.extend(rows.take(MAX_IN_FULL).map(|rows| format!("\n{}", advised(rows, lang))));
    text + "\n"
}
