//! `ticket.md`: text to paste into a ticket as it is.

use super::fixes;
use crate::diagnosis::CheckStatus;
use crate::lang::{Lang, Text, say};
use crate::report::model::advice::{AdviceRow, IndexRow};
use crate::report::model::checklist::{Checklist, Tally};
use crate::report::model::document::{Finding, Report};
use crate::report::model::text::{commands, needs_psql};
use crate::report::model::timeline::TimelineRows;
use crate::report::model::words::{confidence_word, label, severity_word};
use crate::wording::{brief, counted, join_present, shown};

/// GitHub takes 65,536 characters in an issue. Problems are told in full until they take this much, which leaves room
/// for the other parts.
const MAX_PROBLEM_BYTES: usize = 40_000;
/// Notes, earlier problems that are gone, and problems past that size get a line each, and then only a count.
const LISTED: usize = 12;
const LINE_BYTES: usize = 400;
const MAX_SERVERS: usize = 15;

/// Log text stays text in Markdown. An underscore inside a word, as in a column's name, means nothing there.
fn escaped(text: &str) -> String {
    commands(text)
        .map(|(part, is_command)| if is_command { format!("`{part}`") } else { escaped_prose(part) })
        .collect()
}

fn escaped_prose(text: &str) -> String {
    let characters: Vec<char> = text.chars().collect();
    let is_in_word = |at: usize| {
        at > 0
            && characters[at - 1].is_alphanumeric()
            && characters.get(at + 1).is_some_and(|next| next.is_alphanumeric())
    };
    let needs_escape =
        |at: usize| "\\`*[]<>&|~$".contains(characters[at]) || (characters[at] == '_' && !is_in_word(at));
    (0..characters.len()).flat_map(|at| needs_escape(at).then_some('\\').into_iter().chain([characters[at]])).collect()
}

/// The fence is longer than any run of backticks in the SQL, so no name can end the block.
fn sql_block(sql: &str) -> String {
    let longest = sql.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    textwrap::indent(&format!("{fence}sql\n{}\n{fence}\n", sql.trim_end()), "  ")
}

fn timeline(timeline: &TimelineRows, lang: Lang) -> String {
    let events = timeline.events.iter().map(|event| format!("{} {}", event.clock, event.line(lang)));
    let lines: String =
        events.chain(timeline.left_out_note(lang)).map(|line| format!("  - {}\n", escaped(&line))).collect();
    format!("- **{}**{}{}\n{lines}", label::TIMELINE.get(lang), lang.colon(), timeline.caption)
}

fn in_full(finding: &Finding, report: &Report) -> String {
    let lang = report.wording.lang;
    let part = |label: Text, text: &str| format!("- **{}**{}{}\n", label.get(lang), lang.colon(), escaped(text));
    let list = |label: Text, items: Vec<&String>| {
        let lines: String = items.iter().map(|item| format!("  - {}\n", escaped(item))).collect();
        (!items.is_empty()).then(|| format!("- **{}**\n{lines}", label.get(lang)))
    };
    let script = (!finding.fixes.is_empty()).then(|| fixes::file_name(report, finding)).map(|file| {
        match finding.is_ready_to_fix() {
            true if needs_psql(&finding.fix_sql()) => {
                say!(lang, " The SQL is in {file}, and needs psql.", "SQL 见 {file}，需要用 psql 执行。")
            }
            true => say!(lang, " The SQL is in {file}.", "SQL 见 {file}。"),
            false => say!(
                lang,
                " The cause is not proven, so confirm it first. The SQL is commented out in {file}.",
                "原因尚未证实，请先确认。SQL 已被注释，见 {file}。"
            ),
        }
    });
    let confidence = confidence_word(finding.confidence, lang);
    let Finding { reason, meanwhile, expected, check_sql, .. } = finding;
    let cause = say!(lang, "{reason} ({id}, {confidence})", "{reason}（{id}，{confidence}）", id = finding.label());
    let mut text = format!("### [{}] {}\n\n", severity_word(finding.severity, lang), escaped(&finding.heading(lang)));
    text += &format!("{} ({})\n\n", escaped(finding.lead()), escaped(&finding.place));
    text.extend(finding.after_lead().map(|summary| part(label::PROBLEM, summary)));
    text += &part(label::CAUSE, &cause);
    text.extend(finding.timeline.as_ref().map(|events| timeline(events, lang)));
    text.extend(list(label::EVIDENCE, finding.facts().collect()));
    text.extend(list(label::MEANWHILE, meanwhile.iter().collect()));
    text += &part(label::FIX, &format!("{}{}", finding.remedy, script.unwrap_or_default()));
    let statements = finding.plain_fix();
    if !statements.is_empty() {
        text += &format!("  {}\n{}", label::PLAIN_FIX.get(lang), sql_block(&statements));
    }
    text.extend((!expected.is_empty()).then(|| part(label::EXPECT, expected)));
    if check_sql.is_empty() {
        text += &part(label::CONFIRM, CONFIRM_BY_RUN.get(lang));
    } else {
        let client = needs_psql(check_sql).then_some(label::NEEDS_PSQL);
        let steps: Vec<String> =
            [CONFIRM_BY_SQL].into_iter().chain(client).map(|step| step.get(lang).to_owned()).collect();
        text += &(part(label::CONFIRM, &lang.sentences(&steps)) + &sql_block(check_sql));
    }
    text.extend(finding.change.as_ref().map(|change| part(label::CHANGE, change)));
    text
}

const CONFIRM_BY_SQL: Text =
    Text("Run this read-only SQL before the fix, and again after it.", "处理前后各执行一次下面的只读 SQL。");
const CONFIRM_BY_RUN: Text = Text(
    "After the fix, collect the same kinds of input again, and analyse them with this report as --baseline.",
    "处理之后重新采集同样的输入，并以本报告作为 --baseline 再分析一次。",
);

fn table<'a>(headings: [Text; 3], rows: impl Iterator<Item = [&'a str; 3]>, lang: Lang) -> String {
    let all = [headings.map(|heading| heading.get(lang)), ["---"; 3]].into_iter().chain(rows);
    all.map(|cells| format!("| {} |\n", cells.map(escaped).join(" | "))).collect()
}

fn server_table(report: &Report) -> String {
    let lang = report.wording.lang;
    let reasons: Vec<String> = report.servers.iter().take(MAX_SERVERS).map(|row| report.why(row)).collect();
    let rows = report.servers.iter().zip(&reasons).map(|(row, why)| [&row.server, row.status(lang), why]);
    let table = table([label::SERVER, label::VERDICT, label::WHY], rows, lang);
    match report.servers.len().saturating_sub(MAX_SERVERS) {
        0 => table,
        more => table + &say!(lang, "\nSee servers.csv for {more} more.\n", "\n另有 {more} 台见 servers.csv。\n"),
    }
}

fn review(report: &Report) -> impl Iterator<Item = String> {
    const QUERY_CHARS: usize = 100;
    let lang = report.wording.lang;
    let line = |lead: String, server: &str, query: &str| {
        let server = if report.is_fleet() { format!(" ({server})") } else { String::new() };
        format!("- {}\n", escaped(&format!("{lead}{server}{}{}", lang.colon(), brief(query, QUERY_CHARS))))
    };
    let cost = |share, total, calls| {
        say!(lang, "{share}, {total} in {calls}", "{share}，{calls} 次共 {total}", calls = counted(calls, "call", lang))
    };
    report.review_lists(cost, line).into_iter().map(|(title, lines)| format!("### {title}\n\n{lines}"))
}

fn advised(rows: &[AdviceRow], report: &Report) -> String {
    let lang = report.wording.lang;
    let part = |label: Text, text: &str| format!("- **{}**{}{}\n", label.get(lang), lang.colon(), escaped(text));
    let first = &rows[0];
    let place = join_present(&[&first.server, &first.database], " / ");
    let mut text = format!("#### {}\n\n", escaped(&join_present(&[&first.query_id, &place, &first.cost(lang)], " · ")));
    text += &textwrap::dedent(&sql_block(&first.query));
    text += "\n";
    text.extend((!first.job.is_empty()).then(|| part(label::JOB, &first.job)));
    for row in rows {
        text += &(part(label::CAUSE, &row.cause_text(lang)) + &part(label::FIX, &row.remedy));
        text.extend(report.advice.indexes_of(row).map(|index| sql_block(&index.statement)));
        text.extend((!row.expected.is_empty()).then(|| part(label::EXPECT, &row.expected)));
    }
    text
}

/// The advice takes the room that the problems leave.
fn advice(report: &Report, mut free_bytes: usize) -> Vec<String> {
    const MAX_STATEMENTS: usize = 10;
    let lang = report.wording.lang;
    let advice = &report.advice;
    let mut fits = |text: &String| free_bytes.checked_sub(text.len()).map(|rest| free_bytes = rest).is_some();
    let index = |index: &IndexRow| {
        let confidence = confidence_word(index.confidence, lang);
        format!("- **{}** ({confidence}){}{}\n", escaped(&index.title()), lang.colon(), escaped(&index.summary))
    };
    let indexes: String = advice.indexes.iter().take(LISTED).map(index).take_while(&mut fits).collect();
    let title = if report.leads_with_statements { label::INDEXES.get(lang) } else { &advice.headline };
    let mut sections = Vec::from_iter((!indexes.is_empty()).then(|| format!("### {}\n\n{indexes}", escaped(title))));
    let statements: Vec<String> =
        advice.statements().take(MAX_STATEMENTS).map(|rows| advised(rows, report)).take_while(fits).collect();
    sections.extend((!statements.is_empty()).then(|| format!("### {}\n", label::CAUSES.get(lang))));
    let has_more = advice.statements().count() > statements.len() || advice.indexes.len() > LISTED;
    sections.extend(statements);
    sections.extend(has_more.then(|| {
        say!(lang, "advice.csv and indexes.csv have the rest.\n", "其余内容见 advice.csv 和 indexes.csv。\n")
    }));
    sections
}

fn checklist(report: &Report) -> String {
    let lang = report.wording.lang;
    let Checklist { made, not_made, advice } = report.folded_checklist();
    let (passed, failed): (Vec<_>, Vec<_>) = made.into_iter().partition(|tally| tally.status == CheckStatus::Passed);
    let separator = lang.pick("; ", "；");
    let mut text = format!("### {}\n", label::CHECKLIST.get(lang));
    if !failed.is_empty() {
        let figures: Vec<String> = failed.iter().map(|tally| tally.lines.join(separator)).collect();
        let rows = failed.iter().zip(&figures).map(|(tally, figure)| [tally.check, &tally.result, figure]);
        text += &format!("\n{}", table([label::CHECK, label::RESULT, label::FIGURE], rows, lang));
    }
    let titles =
        |tallies: &[Tally]| escaped(&tallies.iter().map(|tally| tally.check).collect::<Vec<_>>().join(separator));
    if !passed.is_empty() {
        text += &say!(lang, "\n**Passed**: {checks}.\n", "\n**通过**：{checks}。\n", checks = titles(&passed));
    }
    if !not_made.is_empty() {
        text += &say!(
            lang,
            "\n**Not checked**: {checks}. {advice}\n",
            "\n**未检查**：{checks}。{advice}\n",
            checks = titles(&not_made)
        );
    }
    text
}

fn problems_in_full(report: &Report) -> Vec<String> {
    let mut bytes = 0;
    let texts = report.problems().map(|finding| in_full(finding, report));
    texts
        .take_while(|text| {
            bytes += text.len();
            bytes <= MAX_PROBLEM_BYTES
        })
        .collect()
}

fn in_one_line(finding: &Finding, lang: Lang) -> String {
    let Finding { summary, place, .. } = finding;
    let change = finding.change.as_ref().map(|change| format!(" ({change})")).unwrap_or_default();
    format!("{}{}{summary} ({place}){change}", severity_word(finding.severity, lang), lang.colon())
}

pub fn text(report: &Report) -> String {
    let lang = report.wording.lang;
    let mut sections = match report.leads_with_statements {
        true => vec![format!("## {}\n\n{}\n", escaped(&report.advice.headline), report.no_quartz_line())],
        false => vec![format!("## Quartz{}{}\n", lang.colon(), escaped(report.title()))],
    };
    sections.extend((report.is_fleet() && !report.leads_with_statements).then(|| server_table(report)));
    let told = problems_in_full(report);
    let advice = advice(report, MAX_PROBLEM_BYTES - told.iter().map(String::len).sum::<usize>());
    let others = report.problems().skip(told.len()).chain(report.notes());
    sections.extend(told);
    let others = others.filter(|finding| finding.muted.is_none()).map(|finding| in_one_line(finding, lang));
    let mut lines: Vec<String> = report.gone_lines().chain(others).chain(report.advice_results()).collect();
    if lines.len() > LISTED {
        let more = lines.split_off(LISTED).len();
        lines.push(say!(
            lang,
            "{more} more are in findings.csv and changes.csv.",
            "另有 {more} 项见 findings.csv 和 changes.csv。"
        ));
    }
    if !lines.is_empty() {
        sections.push(lines.iter().map(|line| format!("- {}\n", escaped(&shown(line, LINE_BYTES)))).collect());
    }
    sections.extend(report.shows_checklist().then(|| checklist(report)));
    sections.extend(advice);
    let next_step = |step: &String| format!("**{}**{}{}\n", label::NEXT.get(lang), lang.colon(), escaped(step));
    sections.extend(report.next_steps.iter().map(next_step));
    sections.extend(review(report));
    let whole = match report.coverage.is_complete {
        true => say!(lang, "No input was lost.", "输入完整。"),
        false => say!(lang, "Some input was lost; see inputs.csv.", "有输入未能读取，见 inputs.csv。"),
    };
    let details = say!(lang, "report.html has the details.", "详情见 report.html。");
    sections.push(format!("{}\n", lang.sentences(&[escaped(&report.coverage.summary), whole, details])));
    sections.join("\n")
}

#[cfg(test)]
mod tests {
    #[test]
    fn markup_is_escaped_and_column_names_are_not() {
        assert_eq!(super::escaped("NEXT_FIRE_TIME _a_ <b> [c](d)"), r"NEXT_FIRE_TIME \_a\_ \<b\> \[c\](d)");
    }

    #[test]
    fn no_name_ends_a_block_of_sql() {
        assert_eq!(super::sql_block("SELECT `a\n````b`"), "  `````sql\n  SELECT `a\n  ````b`\n  `````\n");
    }
}
