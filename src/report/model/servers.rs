//! A row for each server, and the report's headline.

use std::collections::BTreeSet;

use super::document::ServerRow;
use super::findings::sentence;
use crate::diagnosis::{self, Assessment, Verdict};
use crate::lang::{Lang, say};
use crate::topology::{Analysis, Server};
use crate::wording::{Wording, name};
use crate::workload::statements::Statements;

/// Worst first.
pub fn rows(analysis: &Analysis, assessments: &[Assessment], wording: &Wording) -> Vec<ServerRow> {
    let is_fleet = analysis.servers.len() > 1;
    let mut taken = BTreeSet::new();
    let row = |(server, assessment): (&Server, &Assessment)| {
        let span = server.span();
        let worst = assessment.findings.first().filter(|finding| finding.is_problem());
        let versions = server
            .parts
            .iter()
            .filter_map(|part| Some((part.totals.span.last(), &analysis.log_at(part.log)?.server_version)));
        let newest = server.snapshots.last().map(|(_, snapshot)| snapshot);
        let versions =
            versions.chain(newest.map(|snapshot| (Some(snapshot.ended_ms * 1000), &snapshot.server.version)));
        let why = worst.map(|finding| &finding.summary.fact).or(assessment.reason.as_ref());
        let has_script =
            is_fleet && assessment.findings.iter().any(|finding| finding.is_problem() || !finding.fixes.is_empty());
        ServerRow {
            server: name(&server.name),
            engine: server.engine,
            version: versions
                .filter(|(_, version)| !version.is_empty())
                .max()
                .map(|(_, version)| name(version))
                .unwrap_or_default(),
            verdict: assessment.verdict,
            severity: worst.map(|finding| finding.severity),
            problems: assessment.findings.iter().filter(|finding| finding.is_problem()).count() as u64,
            statements: server.parts.iter().map(|part| part.totals.statements).sum(),
            total_time_us: server.parts.iter().map(|part| part.totals.time_us).fold(0, u64::saturating_add),
            first_seen: span.first().map(|us| wording.iso(us)),
            last_seen: span.last().map(|us| wording.iso(us)),
            logged: span,
            snapshot_at: newest.map(|snapshot| wording.iso(snapshot.started_ms * 1000)),
            summary: why.map(|why| sentence(&**why, wording)).unwrap_or_default(),
            fix_file: has_script.then(|| script_file("fixes", &server.name, &mut taken)),
            pool_size: assessment.pool_size,
        }
    };
    let mut rows: Vec<_> = analysis.servers.iter().zip(assessments).map(row).zip(assessments).collect();
    rows.sort_by_cached_key(|(row, assessment)| {
        (row.verdict, assessment.findings.first().filter(|worst| worst.is_problem()).map(diagnosis::rank))
    });
    rows.into_iter().map(|(row, _)| row).collect()
}

/// For each server, whether any of its input shows Quartz or a problem.
pub fn with_quartz(analysis: &Analysis, assessments: &[Assessment], statements: &Statements) -> Vec<bool> {
    let entries = statements.entries.iter().filter(|entry| entry.class.statement().is_some());
    let logged: BTreeSet<&str> = entries.map(|entry| entry.server.name.as_str()).collect();
    let has_quartz = |(server, assessment): (&Server, &Assessment)| {
        logged.contains(server.name.as_str())
            || !server.application.is_empty()
            || !assessment.tables_in_use.is_empty()
            || assessment.verdict != Verdict::CannotTell
            || server.snapshots.iter().any(|(_, snapshot)| !snapshot.sets.is_empty())
            || assessment.findings.iter().any(|finding| finding.table.is_some())
    };
    analysis.servers.iter().zip(assessments).map(has_quartz).collect()
}

/// A server's name comes from a path or from the log, so only its plain characters go into a file's name.
pub fn script_file(folder: &str, server: &str, taken: &mut BTreeSet<String>) -> String {
    const MAX_CHARS: usize = 60;
    let plain = |character: char| if character.is_alphanumeric() || "-.".contains(character) { character } else { '_' };
    let stem: String = server.trim_start_matches(['.', '-']).chars().take(MAX_CHARS).map(plain).collect();
    let mut stems =
        (1..).map(|number| if number == 1 && !stem.is_empty() { stem.clone() } else { format!("{stem}_{number}") });
    // Windows and macOS do not tell names apart by their letter case.
    format!("{folder}/{}.sql", stems.find(|stem| taken.insert(stem.to_lowercase())).unwrap_or_default())
}

/// `servers` are worst first.
pub fn headline(servers: &[ServerRow], lang: Lang) -> String {
    let with = |verdict| servers.iter().filter(|row| row.verdict == verdict).count();
    let all = servers.len();
    let sick = with(Verdict::Problems);
    let unknown = with(Verdict::CannotTell);
    match servers {
        [] => String::new(),
        [only] => only.summary.clone(),
        _ if sick > 0 => say!(lang, "Problems on {sick} of {all} servers", "{all} 台服务器中有 {sick} 台存在问题"),
        _ if unknown > 0 => say!(
            lang,
            "Cannot tell whether jobs run on time on {unknown} of {all} servers",
            "{all} 台服务器中有 {unknown} 台无法判断任务是否按时执行"
        ),
        _ => say!(lang, "All {all} servers are healthy", "全部 {all} 台服务器都是健康的"),
    }
}
