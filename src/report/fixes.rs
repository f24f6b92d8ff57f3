//! `fixes.sql`: a script for each engine that runs as it stands, and twice.

use std::collections::BTreeSet;

use super::confidence_word;
use super::model::{Finding, Report, generator};
use crate::engine::Engine;
use crate::lang::say;

const COMMENT_COLUMNS: usize = 110;

fn engines(report: &Report) -> BTreeSet<Engine> {
    report
        .inputs
        .iter()
        .map(|input| input.engine)
        .chain(report.findings.iter().map(|finding| finding.engine))
        .flatten()
        .collect()
}

/// The script that holds an engine's fixes.
pub fn file_name(report: &Report, engine: Option<Engine>) -> String {
    engine
        .filter(|_| engines(report).len() > 1)
        .map_or("fixes.sql".to_owned(), |engine| format!("fixes-{}.sql", engine.id()))
}

pub fn files(report: &Report) -> Vec<(String, String)> {
    let engines: Vec<Option<Engine>> = engines(report).into_iter().map(Some).collect();
    let engines = if engines.is_empty() { vec![None] } else { engines };
    engines.into_iter().map(|engine| (file_name(report, engine), script(report, engine))).collect()
}

/// The report's text has no line break of its own, so none of it can leave the comment.
fn comment(text: &str) -> String {
    commented_out(&textwrap::fill(text, COMMENT_COLUMNS))
}

fn commented_out(lines: &str) -> String {
    lines.lines().map(|line| format!("-- {line}\n")).collect()
}

fn script(report: &Report, engine: Option<Engine>) -> String {
    let (lang, file) = (report.wording.lang, file_name(report, engine));
    let findings: Vec<&Finding> = report
        .findings
        .iter()
        .filter(|finding| finding.engine == engine && (finding.is_problem() || !finding.fixes.is_empty()))
        .collect();
    let mut script = comment(&say!(lang, "Written by {generator}.", "由 {generator} 生成。", generator = generator()));
    if findings.iter().all(|finding| finding.fixes.is_empty()) {
        script += &comment(&say!(lang, "There is nothing to run.", "没有需要执行的 SQL。"));
    } else {
        let command = if engine == Some(Engine::Postgres) {
            format!("psql -v ON_ERROR_STOP=1 -f {file} DATABASE")
        } else {
            format!("mysql DATABASE < {file}")
        };
        script += &comment(&say!(lang, "Read it, then run: {command}", "请先阅读，再执行：{command}"));
        script += &comment(&say!(
            lang,
            "Indexes are built online, and only where none like them exists, so it is safe to run twice.",
            "索引在线创建，且仅在不存在同样的索引时才创建，因此可以重复执行。"
        ));
    }
    let mut written = Vec::new();
    for finding in findings {
        script += "\n";
        script += &comment(&format!(
            "{} ({}): {}",
            finding.label(),
            confidence_word(finding.confidence, lang),
            finding.place
        ));
        script += &comment(&finding.summary);
        if finding.fixes.is_empty() {
            script += &comment(&finding.remedy);
        }
        for fix in &finding.fixes {
            if written.contains(&&fix.sql) {
                script += &comment(&say!(lang, "The index above serves this too.", "上面的索引同样适用于此问题。"));
                continue;
            }
            if finding.is_ready_to_fix() {
                script += &format!("{}\n", fix.sql);
                written.push(&fix.sql);
            } else {
                script += &comment(&say!(
                    lang,
                    "Commented out, as it is unproven, optional or muted. Run the finding's check first.",
                    "此修复尚未证实、并非必需或已静音，因此被注释掉。请先执行该问题的检查 SQL。"
                ));
                script += &commented_out(&fix.sql);
            }
            script += &comment(&say!(lang, "To undo:", "回滚方法："));
            script += &commented_out(&textwrap::indent(&fix.undo_sql, "  "));
        }
    }
    script
}
