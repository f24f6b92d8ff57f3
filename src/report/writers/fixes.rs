//! The SQL scripts: one for each engine, and in a fleet one for each server. Each is safe to run more than once.

use std::collections::{BTreeMap, BTreeSet};

use super::script::Script;
use crate::engine::Engine;
use crate::lang::say;
use crate::report::model::document::{Finding, Report};
use crate::report::model::words::confidence_word;

fn engines(report: &Report) -> BTreeSet<Engine> {
    report.servers.iter().filter_map(|server| server.engine).collect()
}

fn engine_file(engine: Option<Engine>, has_both: bool) -> String {
    engine.filter(|_| has_both).map_or("fixes.sql".to_owned(), |engine| format!("fixes-{}.sql", engine.id()))
}

/// The script that holds a finding's fixes.
pub fn file_name(report: &Report, finding: &Finding) -> String {
    let servers_file =
        report.servers.iter().find(|row| row.server == finding.server).and_then(|row| row.fix_file.clone());
    servers_file.unwrap_or_else(|| engine_file(finding.engine, engines(report).len() > 1))
}

pub fn files(report: &Report) -> Vec<(String, String)> {
    let listed = || report.findings.iter().filter(|finding| finding.is_problem() || !finding.fixes.is_empty());
    let engines: Vec<Option<Engine>> = engines(report).into_iter().map(Some).collect();
    let mut files = Vec::new();
    for &engine in if engines.is_empty() { &[None] } else { &engines[..] } {
        let file = engine_file(engine, engines.len() > 1);
        let findings = listed().filter(|finding| finding.engine == engine);
        let is_shared = report.servers.iter().filter(|server| server.engine == engine).count() > 1;
        files.push((file.clone(), script(report, &file, engine, findings.collect(), is_shared)));
    }
    let mut by_server = BTreeMap::<&str, Vec<&Finding>>::new();
    listed().for_each(|finding| by_server.entry(&finding.server).or_default().push(finding));
    for (server, file) in report.servers.iter().filter_map(|server| Some((server, server.fix_file.as_ref()?))) {
        let findings = by_server.remove(server.server.as_str()).unwrap_or_default();
        files.push((file.clone(), script(report, file, server.engine, findings, false)));
    }
    files
}

fn script(report: &Report, file: &str, engine: Option<Engine>, findings: Vec<&Finding>, is_shared: bool) -> String {
    let lang = report.wording.lang;
    let mut script = Script::new(lang);
    if is_shared {
        script.comment(&say!(
            lang,
            "This file has the fixes of several servers. On each server, run its own file from the folder fixes instead.",
            "本文件包含多台服务器的修复 SQL。请在每台服务器上改用 fixes 目录中对应的文件。"
        ));
    }
    if findings.iter().all(|finding| finding.fixes.is_empty()) {
        script.nothing_to_run();
    } else {
        script.instructions(
            file,
            engine,
            findings.iter().any(|finding| finding.is_ready_to_fix() && !finding.fixes.is_empty()),
        );
    }
    if !report.advice.indexes.is_empty() {
        script.comment(&say!(
            lang,
            "This file is only for Quartz's tables. See indexes.sql for the application's.",
            "本文件只涉及 Quartz 的表。应用的表见 indexes.sql。"
        ));
    }
    let doubt = say!(
        lang,
        "This fix is commented out, because the cause is not proven, the fix is optional, or the finding is muted. Run the finding's check SQL first.",
        "此修复尚未证实、并非必需或已静音，因此被注释掉。请先执行该问题的检查 SQL。"
    );
    let mut written = BTreeSet::new();
    for finding in findings {
        script.text += "\n";
        script.comment(&format!(
            "{} ({}): {}",
            finding.label(),
            confidence_word(finding.confidence, lang),
            finding.place
        ));
        script.comment(&finding.summary);
        // Where a fix is commented out for its risk, the remedy says what that is.
        if finding.fixes.iter().all(|fix| fix.sql.lines().any(|line| line.starts_with("--"))) {
            script.comment(&finding.remedy);
        }
        for fix in &finding.fixes {
            if written.contains(&&fix.sql) {
                script.comment(&say!(lang, "The index above also fixes this problem.", "上面的索引同样适用于此问题。"));
                continue;
            }
            script.change(fix, Some(doubt.as_str()).filter(|_| !finding.is_ready_to_fix()));
            written.extend(finding.is_ready_to_fix().then_some(&fix.sql));
        }
    }
    script.text
}
