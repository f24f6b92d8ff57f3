//! The text for the terminal, and for cron's mail.

use std::collections::BTreeMap;
use std::iter::{once, repeat};
use std::path::Path;

use textwrap::core::display_width;

use super::fixes;
use crate::diagnosis::Confidence;
use crate::lang::{Lang, Text, say};
use crate::report::model::advice::{AdviceRow, IndexRow};
use crate::report::model::document::{Finding, Report};
use crate::report::model::timeline::TimelineRows;
use crate::report::model::words::{confidence_word, label, lead, severity_word};
use crate::wording::{brief, count, counted, duration, join_present, printable};

const COLUMNS: usize = 110;
/// A server with hundreds of tenants has the same problem in each.
const MAX_SHOWN: usize = 10;
const MAX_SERVERS: usize = 30;
const NOTE: Text = Text("Note", "提示");

pub fn hanging(lead: &str, text: &str) -> String {
    let indent = " ".repeat(display_width(lead));
    // Settings, flags and paths must stay whole, to be copied.
    let options = textwrap::Options::new(COLUMNS)
        .initial_indent(lead)
        .subsequent_indent(&indent)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    let separator = if text.is_ascii() { textwrap::WordSeparator::AsciiSpace } else { textwrap::WordSeparator::new() };
    textwrap::fill(
        text,
        options.word_separator(separator).break_words(false).wrap_algorithm(textwrap::WrapAlgorithm::FirstFit),
    ) + "\n"
}

pub fn labelled(word: Text, text: &str, lang: Lang) -> String {
    hanging(&lead(word, lang), text)
}

/// The last line of a summary or a notice.
pub fn page_line(folder: &Path, lang: Lang) -> String {
    format!("{}{}\n", lead(Text("Report", "报告"), lang), printable(&folder.join("report.html").to_string_lossy()))
}

fn margin(label: Text, lang: Lang) -> String {
    let label = label.get(lang);
    format!("  {label}{}", " ".repeat(lang.pick(10, 8) - display_width(label)))
}

fn part(label: Text, text: &str, lang: Lang) -> String {
    hanging(&margin(label, lang), text)
}

fn list<'a>(label: Text, items: impl Iterator<Item = &'a String>, lang: Lang) -> String {
    let labels = once(label).chain(repeat(Text("", "")));
    labels.zip(items).map(|(label, item)| hanging(&(margin(label, lang) + "- "), item)).collect()
}

fn timeline(timeline: &TimelineRows, lang: Lang) -> String {
    let indent = margin(Text("", ""), lang);
    let width = timeline.events.iter().map(|event| event.clock.len()).max().unwrap_or(0);
    let mut text = part(label::TIMELINE, &timeline.caption, lang);
    text.extend(
        timeline.events.iter().map(|event| hanging(&format!("{indent}{:width$}  ", event.clock), &event.line(lang))),
    );
    text.extend(timeline.left_out_note(lang).map(|note| hanging(&indent, &note)));
    text
}

pub fn problem(finding: &Finding, report: &Report) -> String {
    let lang = report.wording.lang;
    let confidence = confidence_word(finding.confidence, lang);
    let script = (!finding.fixes.is_empty())
        .then(|| say!(lang, " See {file}.", "见 {file}。", file = fixes::file_name(report, finding)));
    let check = (finding.confidence == Confidence::Possible && !finding.check_sql.is_empty())
        .then(|| say!(lang, " The check SQL is in report.html.", "检查 SQL 见 report.html。"));
    let Finding { reason, remedy, meanwhile, .. } = finding;
    let cause = say!(lang, "{id} ({confidence}). {reason}", "{id}（{confidence}）。{reason}", id = finding.label());
    let mut text = hanging(&(severity_word(finding.severity, lang).to_uppercase() + lang.colon()), finding.lead());
    text.extend(finding.after_lead().map(|summary| part(label::PROBLEM, summary, lang)));
    text += &part(label::WHERE, &finding.place, lang);
    text += &part(label::CAUSE, &cause, lang);
    text.extend(finding.timeline.as_ref().map(|events| timeline(events, lang)));
    text += &list(label::EVIDENCE, finding.facts(), lang);
    text += &list(label::MEANWHILE, meanwhile.iter(), lang);
    text += &part(label::FIX, &format!("{remedy}{}{}", script.unwrap_or_default(), check.unwrap_or_default()), lang);
    text.extend(finding.change.as_ref().map(|change| part(label::CHANGE, change, lang)));
    text
}

fn server_table(report: &Report) -> String {
    let lang = report.wording.lang;
    let shown = &report.servers[..report.servers.len().min(MAX_SERVERS)];
    let heading = [label::SERVER, label::VERDICT, label::WHY].map(|label| label.get(lang));
    let reasons: Vec<String> = shown.iter().map(|row| report.why(row)).collect();
    let rows =
        || once(heading).chain(shown.iter().zip(&reasons).map(|(row, why)| [&row.server, row.status(lang), why]));
    let padded = |row: &[&str; 3], column: usize| {
        let width = rows().map(|row| display_width(row[column])).max().unwrap_or(0);
        format!("{}{}", row[column], " ".repeat(width + 2 - display_width(row[column])))
    };
    let table: String =
        rows().map(|row| hanging(&format!("  {}{}", padded(&row, 0), padded(&row, 1)), row[2])).collect();
    let more = Some(report.servers.len() - shown.len()).filter(|&more| more > 0);
    let more =
        more.map(|more| say!(lang, "  See servers.csv for {more} more.\n", "  另有 {more} 台见 servers.csv。\n"));
    format!("{}\n{table}{}", report.headline, more.unwrap_or_default())
}

fn review(report: &Report) -> impl Iterator<Item = String> {
    const LEAST_QUERY_CHARS: usize = 60;
    let line = |lead: String, server: &str, query: &str| {
        let lead = if report.is_fleet() { format!("  {lead}  {server}: ") } else { format!("  {lead}  ") };
        format!("{lead}{}\n", brief(query, COLUMNS.saturating_sub(display_width(&lead) + 1).max(LEAST_QUERY_CHARS)))
    };
    // A statement that fails can leave the time of its parse or bind step in the log, and no call.
    let times = |calls| if calls == 0 { "-".to_owned() } else { format!("{}×", count(calls)) };
    let cost = |share, total, calls| format!("{share:>4} {total:>8} {:>9}", times(calls));
    report.review_lists(cost, line).into_iter().map(|(title, lines)| format!("{title}\n{lines}"))
}

/// A statement with its causes and remedies.
pub fn advised(rows: &[AdviceRow], lang: Lang) -> String {
    const QUERY_CHARS: usize = 300;
    let first = &rows[0];
    let mut text = format!("  {}\n", join_present(&[&first.server, &first.cost(lang), &first.query_id], "  "));
    text += &part(Text("SQL", "语句"), &brief(&first.query, QUERY_CHARS), lang);
    text.extend((!first.job.is_empty()).then(|| part(label::JOB, &first.job, lang)));
    for row in rows {
        text += &part(label::CAUSE, &row.cause_text(lang), lang);
        text += &part(label::FIX, &row.remedy, lang);
    }
    text
}

/// Beside Quartz's own problems, the advice takes less room.
fn advice(report: &Report) -> Vec<String> {
    let lang = report.wording.lang;
    let advice = &report.advice;
    let (max_indexes, max_statements) = if report.leads_with_statements { (MAX_SHOWN, 5) } else { (3, 1) };
    let line = |(number, index): (usize, &IndexRow)| {
        let confidence = confidence_word(index.confidence, lang);
        let title = index.title();
        let text = say!(
            lang,
            "{title} saves about {time} in {statements} ({confidence}).",
            "{title}：{statements} 类语句，约节省 {time}（{confidence}）。",
            time = duration(index.saving_us),
            statements = counted(index.query_ids.len() as u64, "statement", lang)
        );
        let hurt = (!index.may_hurt.is_empty()).then(|| {
            say!(lang, " It may slow {ids}.", "它可能拖慢 {ids}。", ids = lang.list(index.may_hurt.iter().cloned()))
        });
        hanging(&format!("  {number}. "), &(text + &hurt.unwrap_or_default()))
    };
    let more = |all: usize, shown: usize, file: &str| match all.saturating_sub(shown) {
        0 => String::new(),
        more => say!(lang, "  {file} has {more} more.\n", "  另有 {more} 项见 {file}。\n"),
    };
    let mut paragraphs = Vec::new();
    if !advice.indexes.is_empty() {
        let title = if report.leads_with_statements { label::INDEXES.get(lang) } else { &advice.headline };
        let lines: String = (1..).zip(&advice.indexes).take(max_indexes).map(line).collect();
        paragraphs.push(format!("{title}\n{lines}{}", more(advice.indexes.len(), max_indexes, "indexes.csv")));
    }
    if !advice.rows.is_empty() {
        let statements: Vec<String> =
            advice.statements().take(max_statements).map(|rows| advised(rows, lang)).collect();
        let more = more(advice.statements().count(), max_statements, "advice.csv");
        paragraphs.push(format!("{}\n{}{more}", label::CAUSES.get(lang), statements.join("\n")));
    }
    paragraphs
}

/// A finding that is muted, or is only information.
fn note(finding: &Finding, lang: Lang) -> String {
    let Finding { summary, place, remedy, .. } = finding;
    let text = say!(lang, "{summary} ({place}). {remedy}", "{summary}（{place}）。{remedy}");
    match &finding.muted {
        Some(reason) => labelled(label::MUTED, &format!("{} ({place}): {reason}", finding.label()), lang),
        None => labelled(NOTE, &text, lang),
    }
}

fn healthy_lines(report: &Report) -> impl Iterator<Item = String> {
    let lang = report.wording.lang;
    let mut by_place = BTreeMap::<&str, Vec<&str>>::new();
    report.good_news().for_each(|health| by_place.entry(&health.place).or_default().push(&health.summary));
    by_place.into_iter().map(move |(place, shown)| {
        labelled(Text("OK", "正常"), &format!("{place}{}{}", lang.colon(), shown.join(lang.pick("; ", "；"))), lang)
    })
}

/// One line, unless input was lost. The page has the whole account.
fn input_lines(report: &Report) -> String {
    let lang = report.wording.lang;
    let coverage = &report.coverage;
    if !coverage.is_complete {
        return once(&coverage.summary).chain(&coverage.notes).map(|line| labelled(label::INPUT, line, lang)).collect();
    }
    let cautions: String = coverage.cautions.iter().map(|caution| labelled(NOTE, caution, lang)).collect();
    format!("{cautions}{}{}\n", lead(label::INPUT, lang), coverage.brief)
}

/// A run writes over twenty files, and most readers need three.
fn files_line(report: &Report) -> String {
    let lang = report.wording.lang;
    let fixable = report.problems().find(|finding| !finding.fixes.is_empty());
    let script = fixable.map(|finding| {
        let file = if report.is_fleet() { "fixes/".to_owned() } else { fixes::file_name(report, finding) };
        say!(lang, " The SQL to run is in {file}.", "要执行的 SQL 见 {file}。")
    });
    let text = say!(
        lang,
        "Read report.html, and paste ticket.md into a ticket.{script}",
        "请阅读 report.html；ticket.md 可直接贴进工单。{script}",
        script = script.unwrap_or_default()
    );
    labelled(Text("Files", "文件"), &text, lang)
}

pub fn summary(report: &Report, folder: &Path) -> String {
    let lang = report.wording.lang;
    let mut paragraphs = match report.leads_with_statements {
        true => vec![format!("{}\n{}\n", report.advice.headline, report.no_quartz_line())],
        false => Vec::from_iter(report.is_fleet().then(|| server_table(report))),
    };
    paragraphs.extend(report.problems().take(MAX_SHOWN).map(|finding| problem(finding, report)));
    match report.problems().count() {
        0 if !report.is_fleet() && !report.leads_with_statements => paragraphs.push(format!("{}\n", report.headline)),
        number if number > MAX_SHOWN => paragraphs.push(say!(
            lang,
            "findings.csv has {more} more problems.\n",
            "另有 {more} 个问题见 findings.csv。\n",
            more = number - MAX_SHOWN
        )),
        _ => {}
    }
    match report.leads_with_statements {
        true => paragraphs.extend(advice(report).into_iter().chain(review(report))),
        false => paragraphs.extend(review(report).chain(advice(report))),
    }
    let mut lines: String =
        report.gone_lines().take(MAX_SHOWN).map(|line| labelled(label::CHANGE, &line, lang)).collect();
    lines.extend(report.advice_results().take(MAX_SHOWN).map(|line| labelled(label::CHANGE, &line, lang)));
    lines.extend(report.forecasts.iter().take(MAX_SHOWN).map(|row| labelled(label::FORECAST, &row.line(lang), lang)));
    lines.extend(healthy_lines(report).take(MAX_SHOWN));
    lines.extend(report.notes().take(MAX_SHOWN).map(|finding| note(finding, lang)));
    lines.extend(report.next_steps.iter().map(|step| format!("{}{step}\n", lead(label::NEXT, lang))));
    lines += &input_lines(report);
    lines += &files_line(report);
    paragraphs.push(lines + &page_line(folder, lang));
    paragraphs.join("\n")
}
