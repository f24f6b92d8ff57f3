//! What a report says. These types are `report.json`, so their field names are a promise.

use std::collections::BTreeSet;

use serde::Serialize;

use super::advice::Advice;
use super::forecasts::ForecastRow;
use super::jobs::{JobRow, NodeRow};
use super::queries::{Queries, QueryRow};
use super::review::{FamilyRow, Review};
use super::schedule::Week;
use super::timeline::TimelineRows;
use super::words::{label, severity_word, source_word, verdict_word};
use crate::diagnosis::{BLIND_SPOT, CheckStatus, Confidence, Fix, Severity, Source, Verdict};
use crate::engine::Engine;
use crate::lang::Lang;
use crate::measures::Span;
use crate::sources::snapshot::SetTotals;
use crate::topology::{LastRecords, Locations};
use crate::tracking::baseline::SCHEMA_VERSION;
use crate::tracking::change::Change;
use crate::tracking::problem::{StoredFigure, TrackedProblem};
use crate::tracking::query_changes::{QueryChange, RememberedQueries};
use crate::tracking::trend::{Series, Trend};
use crate::tracking::watch::{FollowedServer, StatementEvent};
use crate::wording::{Wording, duration, join_present, percent};

#[derive(Serialize)]
pub struct Report<'a> {
    #[serde(skip)]
    pub wording: Wording,
    pub verdict: Verdict,
    pub headline: String,
    /// The input has statements and no sign of Quartz, so the advice comes first and the checklist stays in its file.
    #[serde(skip)]
    pub leads_with_statements: bool,
    pub coverage: Coverage,
    /// Worst first, as are the findings.
    pub servers: Vec<ServerRow>,
    pub findings: Vec<Finding>,
    /// What the logs show to be in order.
    pub healthy: Vec<Healthy>,
    pub checklist: Vec<CheckRow>,
    pub snapshots: Vec<SnapshotRow>,
    /// The pools' levels come from snapshots.
    pub pools: Vec<PoolRow>,
    pub jobs: Vec<JobRow>,
    pub tasks: Vec<super::tasks::TaskRow>,
    pub nodes: Vec<NodeRow>,
    #[serde(skip)]
    pub weeks: Vec<Week<'a>>,
    /// How to take a snapshot, where the logs alone cannot tell.
    pub next_steps: Vec<String>,
    /// `None` without a baseline.
    pub changes: Option<&'a [Change]>,
    pub tables: Vec<TableRow>,
    pub clients: Vec<ClientRow>,
    pub inputs: Vec<InputRow>,
    #[serde(skip)]
    pub queries: Queries<'a>,
    #[serde(skip)]
    pub review: Review<'a>,
    /// `None` without a baseline.
    pub query_changes: Option<&'a [QueryChange]>,
    #[serde(flatten)]
    pub advice: Advice,
    pub statement_events: &'a [StatementEvent],
    #[serde(skip)]
    pub notifies_statements: bool,
    #[serde(skip)]
    pub timelines: Vec<super::load::LoadOverTime<'a>>,
    /// What the next run compares itself with.
    pub baseline: &'a [TrackedProblem],
    pub baseline_queries: &'a [RememberedQueries],
    pub baseline_statements: &'a [FollowedServer],
    /// Kept for a while, to tell a relapse from a new problem and from a log that arrives late.
    pub recently_fixed: &'a [TrackedProblem],
    pub last_records: &'a LastRecords,
    /// Only in a run that has a baseline.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub locations: Option<&'a Locations>,
    /// `None` without a history.
    #[serde(skip)]
    pub trend: Option<&'a [Series]>,
    #[serde(skip)]
    pub family_trends: Option<&'a Trend>,
    /// The list is empty without a history.
    #[serde(skip)]
    pub task_days: &'a [crate::tracking::history::TaskDay],
    pub forecasts: Vec<ForecastRow<'a>>,
}

#[derive(Serialize)]
pub struct Document<'a> {
    schema_version: u64,
    generator: String,
    language: &'static str,
    #[serde(flatten)]
    report: &'a Report<'a>,
    top_queries: Vec<QueryRow>,
    top_families: Vec<FamilyRow>,
    files: Vec<String>,
}

impl<'a> Document<'a> {
    pub fn new(report: &'a Report<'a>, files: Vec<String>) -> Self {
        const TOP_QUERIES: usize = 50;
        Self {
            schema_version: SCHEMA_VERSION,
            generator: generator(),
            language: report.wording.lang.tag(),
            report,
            top_queries: report.queries.top(TOP_QUERIES),
            top_families: report.top_families(TOP_QUERIES),
            files,
        }
    }
}

pub fn generator() -> String {
    format!("qrtz-digest {}", env!("CARGO_PKG_VERSION"))
}

#[derive(Serialize)]
pub struct ServerRow {
    pub server: String,
    pub engine: Option<Engine>,
    pub version: String,
    pub verdict: Verdict,
    /// The severity of the server's worst problem.
    pub severity: Option<Severity>,
    pub problems: u64,
    pub statements: u64,
    pub total_time_us: u64,
    pub first_seen: Option<String>,
    pub last_seen: Option<String>,
    /// The times of the first and the last record, as numbers.
    #[serde(skip)]
    pub logged: Span,
    pub snapshot_at: Option<String>,
    /// Its worst problem, or else the ground for its verdict.
    pub summary: String,
    /// Its own script, where there are several servers.
    pub fix_file: Option<String>,
    #[serde(skip)]
    pub pool_size: Option<u64>,
}

impl ServerRow {
    /// The severity of its worst problem, or else its verdict.
    pub fn status(&self, lang: Lang) -> &'static str {
        self.severity.map_or_else(|| verdict_word(self.verdict, lang), |severity| severity_word(severity, lang))
    }
}

#[derive(Serialize)]
pub struct Coverage {
    /// False if some input was lost.
    pub is_complete: bool,
    pub statements: u64,
    pub quartz_statements: u64,
    /// What was read, in a sentence.
    pub summary: String,
    /// What was lost, skipped, left out or assumed.
    pub notes: Vec<String>,
    /// Those of the notes that can change how the results are to be read.
    #[serde(skip)]
    pub cautions: Vec<String>,
    /// What was read, in few enough words for one line.
    #[serde(skip)]
    pub brief: String,
}

#[derive(Serialize)]
pub struct Finding {
    pub server: String,
    pub severity: Severity,
    pub rule: &'static str,
    pub cause: &'static str,
    pub confidence: Confidence,
    pub engine: Option<Engine>,
    pub database: String,
    pub schedulers: Vec<String>,
    pub job_class: Option<String>,
    pub task: Option<String>,
    pub table_prefix: String,
    pub table: &'static str,
    pub query_id: String,
    pub calls: Option<u64>,
    pub total_time_us: Option<u64>,
    pub first_seen: Option<String>,
    pub last_seen: Option<String>,
    #[serde(skip)]
    pub periods_us: Vec<(i64, i64)>,
    pub measures: Vec<StoredFigure>,
    pub title: &'static str,
    /// Why such a problem matters, for a reader who is no DBA.
    pub impact: &'static str,
    /// Engine, database and table, in words.
    pub place: String,
    pub summary: String,
    /// What it did to jobs, which can be its summary. Where no harm is known, what can be said of them.
    pub effect_on_jobs: String,
    /// The evidence shows that effect.
    #[serde(skip)]
    pub has_known_effect: bool,
    /// The events of its incident. Of several findings about one incident, only the worst has them.
    pub timeline: Option<TimelineRows>,
    /// The rules of it and of its effects whose problem the slow log does not show.
    #[serde(skip)]
    pub unlogged_rules: Vec<&'static str>,
    pub evidence: Vec<String>,
    /// The summary and then each piece of evidence, as data.
    pub observations: Vec<ObservationRow>,
    /// The application's statements that took the most time on that server during the incident.
    pub meanwhile: Vec<String>,
    pub reason: String,
    pub remedy: String,
    pub expected: String,
    pub check_sql: String,
    pub fixes: Vec<Fix>,
    /// The user's reason for muting it.
    pub muted: Option<String>,
    /// Since the baseline, in words.
    pub change: Option<String>,
    /// `--only-changes` prints it.
    #[serde(skip)]
    pub is_news: bool,
    /// It is a note whose fix is worth applying before it becomes a problem.
    #[serde(skip)]
    pub is_followed: bool,
}

#[derive(Serialize)]
pub struct ObservationRow {
    pub source: Source,
    pub first_seen: Option<String>,
    pub last_seen: Option<String>,
    pub fact: serde_json::Value,
}

impl Finding {
    pub fn is_problem(&self) -> bool {
        self.severity > Severity::Info && self.muted.is_none()
    }

    /// Only such a fix stands in `fixes.sql` ready to run.
    pub fn is_ready_to_fix(&self) -> bool {
        (self.is_problem() || (self.is_followed && self.muted.is_none())) && self.confidence > Confidence::Possible
    }

    /// The title, and the server if it has a name.
    pub fn heading(&self, lang: Lang) -> String {
        join_present(&[&self.server, self.title], lang.colon())
    }

    /// The sentence to read first.
    pub fn lead(&self) -> &str {
        if self.has_known_effect { &self.effect_on_jobs } else { &self.summary }
    }

    /// The summary, where the lead is another sentence.
    pub fn after_lead(&self) -> Option<&str> {
        Some(self.summary.as_str()).filter(|summary| *summary != self.lead())
    }

    /// The evidence, less the sentence that would repeat the lead.
    pub fn facts(&self) -> impl Iterator<Item = &String> {
        self.evidence.iter().filter(|fact| self.after_lead().is_none() || !fact.contains(self.lead()))
    }

    /// `poll-full-scan:missing-index`
    pub fn label(&self) -> String {
        if self.cause.is_empty() { self.rule.to_owned() } else { format!("{}:{}", self.rule, self.cause) }
    }

    pub fn fix_sql(&self) -> String {
        self.fixes.iter().map(|fix| fix.sql.as_str()).collect::<Vec<_>>().join("\n")
    }

    /// The fixes without their checks, for someone who must approve the change.
    pub fn plain_fix(&self) -> String {
        let statements = self.fixes.iter().map(|fix| fix.statement.as_str()).filter(|statement| !statement.is_empty());
        statements.collect::<Vec<_>>().join("\n")
    }

    pub fn undo_sql(&self) -> String {
        self.fixes.iter().map(|fix| fix.undo_sql.as_str()).collect::<Vec<_>>().join("\n")
    }
}

#[derive(Serialize)]
pub struct Healthy {
    pub server: String,
    pub rule: &'static str,
    pub place: String,
    pub summary: String,
}

#[derive(Serialize)]
pub struct CheckRow {
    pub server: String,
    pub rule: &'static str,
    pub title: &'static str,
    pub status: CheckStatus,
    pub source: Option<Source>,
    pub figure: String,
    /// The source that would settle a check which was not made.
    #[serde(skip)]
    pub lacks: Option<Source>,
}

pub fn with_source(text: &str, source: Source, lang: Lang) -> String {
    let source = source_word(source, lang);
    lang.pick(format!("({source}) {text}"), format!("（{source}）{text}"))
}

#[derive(Serialize)]
pub struct SnapshotRow {
    pub server: String,
    pub snapshot_at: String,
    pub uptime_s: Option<u64>,
    pub table_sets: Vec<SetTotals>,
}

/// The connections of one user from one host during a snapshot.
#[derive(Serialize)]
pub struct PoolRow {
    pub server: String,
    pub snapshot_at: String,
    pub user: String,
    pub client: String,
    pub open: u32,
    pub mean_in_use: f64,
    pub peak_in_use: u32,
    pub mean_waiting: f64,
    pub runs_quartz: bool,
}

#[derive(Serialize)]
pub struct TableRow {
    pub server: String,
    pub engine: Engine,
    pub database: String,
    pub table_prefix: String,
    pub table: &'static str,
    pub reads: u64,
    pub writes: u64,
    pub total_time_us: u64,
    pub lock_wait_us: Option<u64>,
    pub rows_examined: Option<u64>,
    /// Of the time that Quartz's statements in this database held connections.
    pub pool_share: Option<f64>,
    pub handbook_pool_impact: Option<&'static str>,
}

#[derive(Serialize)]
pub struct ClientRow {
    pub server: String,
    pub engine: Engine,
    pub database: String,
    pub client: String,
    /// A lower bound.
    pub peak_connections: f64,
    pub peak_at: String,
    pub main_operation: &'static str,
}

#[derive(Serialize)]
pub struct InputRow {
    pub server: String,
    pub path: String,
    pub format: String,
    pub engine: Option<Engine>,
    pub bytes: Option<u64>,
    pub statements: Option<u64>,
    pub total_time_us: Option<u64>,
    pub skipped_records: Option<u64>,
    pub filtered_statements: Option<u64>,
    pub first_seen: Option<String>,
    pub last_seen: Option<String>,
    pub problem: String,
    pub lost_input: bool,
}

impl Report<'_> {
    pub fn top_families(&self, count: usize) -> Vec<FamilyRow> {
        self.review.families.iter().take(count).map(|family| family.row(self.queries.total_us)).collect()
    }

    /// The costliest families and those that changed, each list with its title. `cost` words a family's share of the
    /// time, its total time and its calls. `line` joins such a text with the server and the statement.
    pub fn review_lists(
        &self,
        cost: impl Fn(String, String, u64) -> String,
        line: impl Fn(String, &str, &str) -> String,
    ) -> Vec<(&'static str, String)> {
        const LISTED: usize = 5;
        let lang = self.wording.lang;
        // PostgreSQL logs no duration for a statement that fails.
        let has_cost = |row: &FamilyRow| row.calls > 0 || row.total_time_us > 0;
        let costliest = self.top_families(LISTED).into_iter().filter(has_cost).map(|row| {
            let share = percent(row.total_time_us, self.queries.total_us);
            line(cost(share, duration(row.total_time_us), row.calls), &row.server, &row.query)
        });
        let changes = self.query_changes.into_iter().flatten().take(LISTED);
        let changed: String = changes.map(|change| line(change.text(lang), &change.server, &change.query)).collect();
        // The advice lists the costliest statements itself.
        let costliest = costliest.filter(|_| !self.leads_with_statements || self.advice.rows.is_empty());
        let lists = [(label::COSTLIEST.get(lang), costliest.collect()), (label::QUERY_CHANGES.get(lang), changed)];
        lists.into_iter().filter(|(_, lines)| !lines.is_empty()).collect()
    }

    /// A line for each earlier problem that has no finding in this report.
    pub fn gone_lines(&self) -> impl Iterator<Item = String> {
        self.changes
            .into_iter()
            .flatten()
            .filter(|change| change.is_gone())
            .map(|change| change.line(&change.server, self.wording.lang))
    }

    /// What came of earlier advice, a line for each statement.
    pub fn advice_results(&self) -> impl Iterator<Item = String> {
        let results = self.statement_events.iter().filter(|event| event.follows_advice());
        results.map(|event| event.line(&event.server, self.wording.lang))
    }

    /// All that a report which leads with the statements says of Quartz.
    pub fn no_quartz_line(&self) -> &'static str {
        self.wording.lang.pick(
            "The input has no sign of Quartz, so it cannot tell whether jobs run on time.",
            "输入中没有 Quartz 的迹象，因此无法判断任务是否按时执行。",
        )
    }

    pub fn shows_checklist(&self) -> bool {
        !self.checklist.is_empty() && !self.leads_with_statements
    }

    pub fn pool_size(&self, server: &str) -> Option<u64> {
        self.servers.iter().find(|row| row.server == server)?.pool_size
    }

    /// What a server's worst problem did to jobs and then that problem, or else the ground for its verdict.
    pub fn why(&self, server: &ServerRow) -> String {
        let worst = self.problems().find(|finding| finding.server == server.server);
        match worst.filter(|finding| finding.after_lead().is_some()) {
            Some(finding) => [finding.lead(), &finding.summary].join(self.wording.lang.pick(". ", "。")),
            None => server.summary.clone(),
        }
    }

    /// The headline, with what happened to jobs in the place of a single server's worst problem.
    pub fn title(&self) -> &str {
        self.problems().next().filter(|_| !self.is_fleet()).map_or(&self.headline, Finding::lead)
    }

    /// What is in order on the servers that have no problem. Beside a problem it would read as an all-clear.
    pub fn good_news(&self) -> impl Iterator<Item = &Healthy> {
        let sick = self.servers.iter().filter(|row| row.verdict == Verdict::Problems);
        let sick: BTreeSet<&str> = sick.map(|row| row.server.as_str()).collect();
        self.healthy.iter().filter(move |health| !sick.contains(health.server.as_str()))
    }

    /// Whether a server has a problem of this rule that its slow log does not show.
    pub fn log_misses(&self, server: &str, rule: &str) -> bool {
        self.problems().any(|finding| finding.server == server && finding.unlogged_rules.contains(&rule))
    }

    pub fn is_fleet(&self) -> bool {
        self.servers.len() > 1
    }

    pub fn problems(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.is_problem())
    }

    /// The findings that are muted, or are only information.
    pub fn notes(&self) -> impl Iterator<Item = &Finding> {
        // `no_quartz_line` stands for the notes on what cannot be seen of Quartz.
        let is_told = |finding: &Finding| self.leads_with_statements && finding.rule == BLIND_SPOT;
        self.findings.iter().filter(move |finding| !finding.is_problem() && !is_told(finding))
    }

    /// The worst finding that is not muted.
    pub fn worst(&self) -> Option<Severity> {
        self.findings.iter().filter(|finding| finding.muted.is_none()).map(|finding| finding.severity).max()
    }

    /// Nothing here calls for anyone's attention.
    pub fn is_clean(&self) -> bool {
        self.verdict != Verdict::Problems && self.coverage.is_complete
    }
}
