//! `ticket.md`: one screen to paste into a ticket.

use super::fixes;
use crate::lang::{Lang, Text, say};
use crate::report::model::document::{Finding, Report};
use crate::report::model::text::commands;
use crate::report::model::words::{confidence_word, label, severity_word};
use crate::wording::{brief, counted};

/// What fits on a screen. Further problems get a line each, and then only a count.
const TOLD_IN_FULL: usize = 2;
const LISTED: usize = 6;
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

fn in_full(finding: &Finding, report: &Report) -> String {
    let lang = report.wording.lang;
    let part = |label: Text, text: &str| format!("- **{}**{}{}\n", label.get(lang), lang.colon(), escaped(text));
    let script = (!finding.fixes.is_empty())
        .then(|| say!(lang, " The SQL is in {file}.", "SQL 见 {file}。", file = fixes::file_name(report, finding)));
    let confidence = confidence_word(finding.confidence, lang);
    let Finding { reason, meanwhile, expected, .. } = finding;
    let cause = say!(lang, "{reason} ({id}, {confidence})", "{reason}（{id}，{confidence}）", id = finding.label());
    let mut text = format!("### [{}] {}\n\n", severity_word(finding.severity, lang), finding.title);
    text += &format!("{} ({})\n\n", escaped(&finding.summary), escaped(&finding.place));
    text += &part(label::EVIDENCE, &lang.sentences(&finding.evidence));
    text += &part(label::CAUSE, &cause);
    text.extend((!meanwhile.is_empty()).then(|| part(label::MEANWHILE, &meanwhile.join("; "))));
    text += &part(label::FIX, &format!("{}{}", finding.remedy, script.unwrap_or_default()));
    // The statement is made only of plain names, so it cannot end its block.
    let statements = finding.plain_fix();
    if !statements.is_empty() {
        text += &textwrap::indent(&format!("{}\n```sql\n{statements}\n```\n", label::PLAIN_FIX.get(lang)), "  ");
    }
    text.extend((!expected.is_empty()).then(|| part(label::EXPECT, expected)));
    text.extend(finding.change.as_ref().map(|change| part(label::CHANGE, change)));
    text
}

fn table<'a>(headings: [Text; 3], rows: impl Iterator<Item = [&'a str; 3]>, lang: Lang) -> String {
    let all = [headings.map(|heading| heading.get(lang)), ["---"; 3]].into_iter().chain(rows);
    all.map(|cells| format!("| {} |\n", cells.map(escaped).join(" | "))).collect()
}

fn server_table(report: &Report) -> String {
    let lang = report.wording.lang;
    let rows = report.servers.iter().take(MAX_SERVERS).map(|row| [&row.server, row.status(lang), &row.summary]);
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

fn checklist(report: &Report) -> String {
    let lang = report.wording.lang;
    let tallies = report.check_tallies();
    let rows = tallies.iter().map(|tally| [tally.check, &tally.result, &tally.figure]);
    format!("### {}\n\n{}", label::CHECKLIST.get(lang), table([label::CHECK, label::RESULT, label::FIGURE], rows, lang))
}

fn in_one_line(finding: &Finding, lang: Lang) -> String {
    let Finding { summary, place, .. } = finding;
    let change = finding.change.as_ref().map(|change| format!(" ({change})")).unwrap_or_default();
    format!("{}{}{summary} ({place}){change}", severity_word(finding.severity, lang), lang.colon())
}

pub fn text(report: &Report) -> String {
    let lang = report.wording.lang;
    let mut sections = vec![format!("## Quartz{}{}\n", lang.colon(), escaped(&report.headline))];
    sections.extend(report.is_fleet().then(|| server_table(report)));
    sections.extend(report.problems().take(TOLD_IN_FULL).map(|finding| in_full(finding, report)));
    let others = report.findings.iter().skip(report.problems().count().min(TOLD_IN_FULL));
    let others = others.filter(|finding| finding.muted.is_none()).map(|finding| in_one_line(finding, lang));
    let mut lines: Vec<String> = report.gone_lines().chain(others).collect();
    if lines.len() > LISTED {
        let more = lines.split_off(LISTED).len();
        lines.push(say!(lang, "{more} more are in report.html.", "另有 {more} 项见 report.html。"));
    }
    if !lines.is_empty() {
        sections.push(lines.iter().map(|line| format!("- {}\n", escaped(line))).collect());
    }
    sections.extend((!report.checklist.is_empty()).then(|| checklist(report)));
    let next_step = |step: &String| format!("**{}**{}{}\n", label::NEXT.get(lang), lang.colon(), escaped(step));
    sections.extend(report.next_steps.iter().map(next_step));
    sections.extend(review(report));
    let whole = match report.coverage.is_complete {
        true => say!(lang, "No input was lost.", "输入完整。"),
        false => say!(lang, "Some input was lost; see inputs.csv.", "有输入未能读取，见 inputs.csv。"),
    };
    let details = say!(
        lang,
        "report.html has the details, and SQL to confirm each finding.",
        "详情和各问题的检查 SQL 见 report.html。"
    );
    sections.push(format!("{}\n", lang.sentences(&[escaped(&report.coverage.summary), whole, details])));
    sections.join("\n")
}

#[cfg(test)]
mod tests {
    #[test]
    fn markup_is_escaped_and_column_names_are_not() {
        assert_eq!(super::escaped("NEXT_FIRE_TIME _a_ <b> [c](d)"), r"NEXT_FIRE_TIME \_a\_ \<b\> \[c\](d)");
    }
}
