//! From the digest and the rules' assessment to the report's model.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::changes::{self, Baseline};
use super::inputs;
use super::model::{ClientRow, Finding, Fix, Healthy, Measure, Report, TableRow, Timeline, Verdict, query_id_text};
use super::queries::Queries;
use super::text::{name, share, shown};
use crate::digest::{Class, Digest, Merge, SECOND_US, Span};
use crate::lang::{Lang, say};
use crate::pipeline::Analysis;
use crate::quartz::Table;
use crate::rules::{self, Assessment, Figure, Scope};
use crate::sql::Verb;
use crate::wording::Wording;

/// A sentence may quote log text, which can be of any length.
const MAX_SENTENCE_BYTES: usize = 1500;
/// A spreadsheet charts this many rows with ease. A year of hours fits.
const MAX_TIMELINE_ROWS: usize = 10_000;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mute {
    pub rule: String,
    pub cause: Option<String>,
    pub database: Option<String>,
    pub reason: String,
}

#[derive(Default)]
pub struct Settings {
    pub wording: Wording,
    pub mutes: Vec<Mute>,
    pub baseline: Option<Baseline>,
}

pub fn measures(figures: &[Figure]) -> Vec<Measure> {
    figures.iter().map(|figure| Measure { name: figure.measure.to_owned(), value: figure.value }).collect()
}

pub fn build<'a>(analysis: &'a Analysis, assessment: &Assessment, settings: &'a Settings) -> Report<'a> {
    let wording = &settings.wording;
    let (queries, timeline) = rayon::join(|| Queries::new(analysis, wording), || timeline(&analysis.digest));
    let classes = &queries.classes;
    let mut findings: Vec<Finding> = assessment.findings.iter().map(|found| finding(found, settings)).collect();
    findings.sort_by_key(|finding| !finding.is_problem());
    let (changes, baseline) =
        changes::compare(settings.baseline.as_ref(), &mut findings, &assessment.health, wording.lang);
    let healthy = assessment.health.iter().filter(|health| !health.summary.is_empty());
    let healthy = healthy.map(|health| Healthy {
        rule: health.rule.id,
        place: place(&health.scope, None, wording.lang),
        summary: health.summary.clone(),
    });
    let mut report = Report {
        wording: wording.clone(),
        verdict: Verdict::CannotTell,
        headline: String::new(),
        coverage: inputs::coverage(&analysis.logs, classes, wording),
        findings,
        healthy: healthy.collect(),
        changes,
        tables: tables(classes),
        clients: clients(&analysis.digest, classes, wording),
        inputs: analysis.logs.iter().map(|log| inputs::row(log, wording)).collect(),
        queries,
        timeline,
        baseline,
    };
    (report.verdict, report.headline) = verdict(&report, assessment.polls_are_healthy);
    report
}

fn verdict(report: &Report, polls_are_healthy: bool) -> (Verdict, String) {
    let lang = report.wording.lang;
    if let Some(worst) = report.problems().next() {
        return (Verdict::Problems, worst.summary.clone());
    }
    let cannot_tell = |why: String| (Verdict::CannotTell, why);
    let is_blind = |cause| report.findings.iter().any(|finding| finding.cause == cause);
    match report.healthy.first().filter(|_| polls_are_healthy) {
        _ if report
            .findings
            .iter()
            .any(|finding| finding.muted.is_some() && finding.severity > rules::Severity::Info) =>
        {
            cannot_tell(say!(lang, "No problem but those that are muted", "除已静音的问题外，没有发现其他问题"))
        }
        _ if !report.coverage.is_complete => cannot_tell(say!(
            lang,
            "No problem in what was read, but some input was lost",
            "已读取的部分没有问题，但有输入未能读取"
        )),
        _ if report.coverage.statements == 0 => {
            cannot_tell(say!(lang, "There were no statements to judge", "没有可供判断的语句"))
        }
        Some(_) if is_blind("lock-waits-unlogged") => cannot_tell(say!(
            lang,
            "Polls do not scan, but this log cannot show lock waits",
            "轮询没有全表扫描，但这份日志看不出锁等待"
        )),
        Some(_) if is_blind("slow-statements") => cannot_tell(say!(
            lang,
            "Polls do not scan, but this log cannot show why some of Quartz's statements were slow",
            "轮询没有全表扫描，但这份日志看不出 Quartz 的部分语句为什么慢"
        )),
        Some(health) => {
            (Verdict::Healthy, say!(lang, "Healthy: {evidence}", "健康：{evidence}", evidence = health.summary))
        }
        None => cannot_tell(say!(
            lang,
            "No problem found, but this log cannot show that Quartz is healthy",
            "没有发现问题，但这份日志不足以证明 Quartz 是健康的"
        )),
    }
}

pub fn place(scope: &Scope, table: Option<Table>, lang: Lang) -> String {
    let database = (!scope.database.is_empty())
        .then(|| say!(lang, "database {name}", "数据库 {name}", name = name(&scope.database)));
    let tables = match table {
        Some(table) => Some(format!("{}{}", name(&scope.prefix).to_uppercase(), table.name())),
        None => (!scope.prefix.is_empty()).then(|| format!("{}*", name(&scope.prefix).to_uppercase())),
    };
    let parts = [scope.engine.map(|engine| engine.name().to_owned()), database, tables];
    parts.into_iter().flatten().collect::<Vec<_>>().join(lang.pick(", ", "，"))
}

fn finding(found: &rules::Finding, settings: &Settings) -> Finding {
    let (wording, span) = (&settings.wording, Span::sum(&found.periods));
    let sentence = |text: &String| shown(text, MAX_SENTENCE_BYTES);
    let applies = |mute: &&Mute| {
        mute.rule == found.rule.id
            && mute.cause.as_ref().is_none_or(|cause| cause == found.cause)
            && mute.database.as_ref().is_none_or(|database| *database == found.scope.database)
    };
    Finding {
        severity: found.severity,
        rule: found.rule.id,
        cause: found.cause,
        confidence: found.confidence,
        engine: found.scope.engine,
        database: name(&found.scope.database),
        is_only_database: found.scope.is_only_database,
        schedulers: found.scope.schedulers.iter().map(|scheduler| name(scheduler)).collect(),
        table_prefix: name(&found.scope.prefix),
        table: found.table.map_or("", Table::name),
        query_id: found.query_id.map(query_id_text).unwrap_or_default(),
        calls: found.calls,
        total_time_us: found.time_us,
        first_seen: span.first().map(|us| wording.iso(us)),
        last_seen: span.last().map(|us| wording.iso(us)),
        periods_us: found.periods.iter().filter_map(|period| period.bounds()).collect(),
        measures: measures(&found.figures),
        title: found.rule.title.get(wording.lang),
        impact: found.rule.hurts.get(wording.lang),
        place: place(&found.scope, found.table, wording.lang),
        summary: sentence(&found.summary),
        evidence: found.evidence.iter().map(sentence).collect(),
        reason: sentence(&found.reason),
        remedy: sentence(&found.remedy),
        expected: sentence(&found.expected),
        check_sql: found.check_sql.clone(),
        fixes: found.fixes.iter().map(|fix| Fix { sql: fix.sql.clone(), undo_sql: fix.undo_sql.clone() }).collect(),
        muted: settings.mutes.iter().find(applies).map(|mute| sentence(&mute.reason)),
        change: None,
    }
}

fn tables(classes: &[&Class]) -> Vec<TableRow> {
    let (mut rows, mut set_us) = (BTreeMap::new(), BTreeMap::<_, u64>::new());
    for (class, statement) in classes.iter().filter_map(|class| Some((class, class.statement()?))) {
        let (set, table) = ((class.engine, &class.database, statement.prefix()), statement.table);
        let row = rows.entry((set.clone(), table)).or_insert_with(|| TableRow {
            engine: class.engine,
            database: name(&class.database),
            table_prefix: name(&set.2),
            table: table.name(),
            reads: 0,
            writes: 0,
            total_time_us: 0,
            lock_wait_us: None,
            rows_examined: None,
            pool_share: None,
            handbook_pool_impact: table.facts().handbook_pool_impact,
        });
        *if statement.verb == Verb::Select { &mut row.reads } else { &mut row.writes } += class.sums.calls;
        row.total_time_us = row.total_time_us.saturating_add(class.sums.time_us);
        row.lock_wait_us = row.lock_wait_us.into_iter().chain(class.lock_wait_us()).reduce(u64::saturating_add);
        row.rows_examined = row.rows_examined.into_iter().chain(class.sums.rows_examined).reduce(u64::saturating_add);
        set_us.entry(set).and_modify(|sum| *sum = sum.saturating_add(class.sums.time_us)).or_insert(class.sums.time_us);
    }
    let mut rows: Vec<_> = rows
        .into_iter()
        .map(|((set, _), row)| TableRow { pool_share: share(row.total_time_us, set_us[&set]), ..row })
        .collect();
    rows.sort_by_key(|row| std::cmp::Reverse(row.total_time_us));
    rows
}

fn clients(digest: &Digest, classes: &[&Class], wording: &Wording) -> Vec<ClientRow> {
    let sets: BTreeMap<_, _> = classes.iter().filter_map(|class| Some((class.set()?, class))).collect();
    let row = |(&(set, client), level): (_, &crate::digest::PoolLevel)| {
        let class = sets.get(&set)?;
        Some(ClientRow {
            engine: class.engine,
            database: name(&class.database),
            client: name(digest.name(client)),
            peak_connections: level.peak_us as f64 / SECOND_US as f64,
            peak_at: wording.iso(level.peak_at_us),
            main_operation: level.peak_operations.iter().max_by_key(|(_, busy_us)| busy_us)?.0.id(),
        })
    };
    let mut rows: Vec<_> = digest.pools.iter().filter_map(row).collect();
    rows.sort_by(|a, b| b.peak_connections.total_cmp(&a.peak_connections));
    rows
}

fn timeline(digest: &Digest) -> Timeline {
    let mut width_us = digest.load.width_us();
    while digest.load.period_count((), width_us) > MAX_TIMELINE_ROWS && digest.load.period_us(width_us + 1) > width_us {
        width_us = digest.load.period_us(width_us + 1);
    }
    Timeline { width_us, buckets: digest.load.periods([()], width_us).into_iter().collect() }
}
