//! The text for the terminal, and for cron's mail.

use std::path::Path;

use textwrap::core::display_width;

use super::fixes;
use crate::diagnosis::Confidence;
use crate::lang::{Lang, Text, say};
use crate::report::model::document::{Finding, Report};
use crate::report::model::text::brief;
use crate::report::model::words::{confidence_word, label, severity_word};
use crate::wording::{count, duration, percent, printable};

const COLUMNS: usize = 110;
/// A server with hundreds of tenants has the same problem in each.
const MAX_SHOWN: usize = 10;
const MAX_SERVERS: usize = 30;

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

fn part(label: Text, text: &str, lang: Lang) -> String {
    let label = label.get(lang);
    hanging(&format!("  {label}{}", " ".repeat(lang.pick(10, 8) - display_width(label))), text)
}

pub fn problem(finding: &Finding, report: &Report) -> String {
    let lang = report.wording.lang;
    let confidence = confidence_word(finding.confidence, lang);
    let script = (!finding.fixes.is_empty())
        .then(|| say!(lang, " See {file}.", "见 {file}。", file = fixes::file_name(report, finding)));
    let check = (finding.confidence == Confidence::Possible && !finding.check_sql.is_empty())
        .then(|| say!(lang, " The check SQL is in report.html.", "检查 SQL 见 report.html。"));
    [
        format!("{}{}{}\n", severity_word(finding.severity, lang).to_uppercase(), lang.colon(), finding.summary),
        part(label::WHERE, &finding.place, lang),
        part(
            label::CAUSE,
            &say!(
                lang,
                "{label} ({confidence}). {reason}",
                "{label}（{confidence}）。{reason}",
                label = finding.label(),
                reason = finding.reason
            ),
            lang,
        ),
        part(label::EVIDENCE, &lang.sentences(&finding.evidence), lang),
        if finding.meanwhile.is_empty() {
            String::new()
        } else {
            part(label::MEANWHILE, &finding.meanwhile.join("; "), lang)
        },
        part(
            label::FIX,
            &format!("{}{}{}", finding.remedy, script.unwrap_or_default(), check.unwrap_or_default()),
            lang,
        ),
        finding.change.as_ref().map(|change| part(label::CHANGE, change, lang)).unwrap_or_default(),
    ]
    .concat()
}

fn server_table(report: &Report) -> String {
    let (lang, shown) = (report.wording.lang, &report.servers[..report.servers.len().min(MAX_SERVERS)]);
    let heading = [label::SERVER, label::VERDICT, label::WHY].map(|label| label.get(lang));
    let rows = || [heading].into_iter().chain(shown.iter().map(|row| [&row.server, row.status(lang), &row.summary]));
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

/// The costliest families, and those that changed.
fn review(report: &Report) -> impl Iterator<Item = String> {
    const LISTED: usize = 5;
    const LEAST_QUERY_CHARS: usize = 60;
    let lang = report.wording.lang;
    let line = |lead: String, server: &str, query: &str| {
        let lead = if report.is_fleet() { format!("  {lead}  {server}: ") } else { format!("  {lead}  ") };
        format!("{lead}{}\n", brief(query, COLUMNS.saturating_sub(display_width(&lead) + 1).max(LEAST_QUERY_CHARS)))
    };
    let costliest = report.top_families(LISTED).into_iter().map(|row| {
        let (share, total) = (percent(row.total_time_us, report.queries.total_us), duration(row.total_time_us));
        line(format!("{share:>4} {total:>8} {:>9}", format!("{}×", count(row.calls))), &row.server, &row.query)
    });
    let changed = report
        .query_changes
        .iter()
        .flatten()
        .take(LISTED)
        .map(|change| line(change.text(lang), &change.server, &change.query));
    let lists: [(Text, String); 2] =
        [(label::COSTLIEST, costliest.collect()), (label::QUERY_CHANGES, changed.collect())];
    lists
        .into_iter()
        .filter(|(_, lines)| !lines.is_empty())
        .map(move |(label, lines)| format!("{}\n{lines}", label.get(lang)))
}

pub fn summary(report: &Report, folder: &Path) -> String {
    let lang = report.wording.lang;
    let mut paragraphs = Vec::from_iter(report.is_fleet().then(|| server_table(report)));
    paragraphs.extend(report.problems().take(MAX_SHOWN).map(|finding| problem(finding, report)));
    match report.problems().count() {
        0 if !report.is_fleet() => paragraphs.push(format!("{}\n", report.headline)),
        number if number > MAX_SHOWN => paragraphs.push(say!(
            lang,
            "findings.csv has {more} more problems.\n",
            "另有 {more} 个问题见 findings.csv。\n",
            more = number - MAX_SHOWN
        )),
        _ => {}
    }
    paragraphs.extend(review(report));
    let lead = |word: Text| format!("{}{}", word.get(lang), lang.colon());
    let gone = report.changes.iter().flatten().filter(|change| change.is_gone());
    let mut lines: Vec<String> =
        gone.take(MAX_SHOWN).map(|change| hanging(&lead(label::CHANGE), &change.line(lang))).collect();
    let forecasts = report.forecasts.iter().take(MAX_SHOWN);
    lines.extend(forecasts.map(|forecast| hanging(&lead(label::FORECAST), &forecast.line(lang))));
    let mut places: Vec<&str> = report.healthy.iter().map(|health| health.place.as_str()).collect();
    places.sort_unstable();
    places.dedup();
    lines.extend(places.into_iter().take(MAX_SHOWN).map(|place| {
        let shown: Vec<&str> = report
            .healthy
            .iter()
            .filter(|health| health.place == place)
            .map(|health| health.summary.as_str())
            .collect();
        hanging(&lead(Text("OK", "正常")), &format!("{place}{}{}", lang.colon(), shown.join(lang.pick("; ", "；"))))
    }));
    lines.extend(report.findings.iter().filter(|finding| !finding.is_problem()).take(MAX_SHOWN).map(|finding| {
        match &finding.muted {
            Some(reason) => hanging(&lead(label::MUTED), &format!("{} ({}): {reason}", finding.label(), finding.place)),
            None => hanging(
                &lead(Text("Note", "提示")),
                &say!(
                    lang,
                    "{summary} ({place}). {remedy}",
                    "{summary}（{place}）。{remedy}",
                    place = finding.place,
                    summary = finding.summary,
                    remedy = finding.remedy
                ),
            ),
        }
    }));
    lines.extend(report.next_steps.iter().map(|step| format!("{}{step}\n", lead(label::NEXT))));
    lines.extend(
        [&report.coverage.summary]
            .into_iter()
            .chain(&report.coverage.notes)
            .map(|note| hanging(&lead(label::INPUT), note)),
    );
    lines.push(format!(
        "{}{}\n",
        lead(Text("Report", "报告")),
        printable(&folder.join("report.html").to_string_lossy())
    ));
    paragraphs.push(lines.concat());
    paragraphs.join("\n")
}
