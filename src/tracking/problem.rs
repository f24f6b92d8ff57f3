//! A problem as later runs need to know it. These types are stored, in `report.json` and in the history.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::diagnosis::{self, Figure, Finding, Lasts, Observation, Severity, Source};
use crate::engine::Engine;
use crate::quartz::Table;
use crate::wording::{name, query_id_text};

/// Its names are shortened as a report shows them, so compare them only with names that went through `name` too.
#[derive(Clone, Serialize, Deserialize)]
pub struct TrackedProblem {
    pub rule: String,
    pub cause: String,
    pub severity: Severity,
    pub engine: Option<Engine>,
    pub database: String,
    pub is_only_database: bool,
    pub schedulers: Vec<String>,
    pub table_prefix: String,
    pub table: String,
    pub query_id: String,
    /// With a `lifecycle`, the measures and the severity are those that were last reported.
    pub measures: Vec<StoredFigure>,
    #[serde(default)]
    pub is_muted: bool,
    /// Only with `--history` or `--only-changes`.
    #[serde(default, rename = "life", skip_serializing_if = "Option::is_none")]
    pub lifecycle: Option<Lifecycle>,
    /// Empty for a single server without a name, and in reports of release 0.1.
    #[serde(default)]
    pub server: String,
    #[serde(default)]
    pub last_seen_us: Option<i64>,
    #[serde(default)]
    pub is_only_in_snapshot: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job_class: Option<String>,
}

/// One episode of a problem, from when it is first found until it is fixed or stays away. Its return starts another.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Lifecycle {
    pub id: i64,
    pub first_seen_us: i64,
    /// `None` if the problem has always been muted.
    pub last_reported_us: Option<i64>,
    pub fixed_us: Option<i64>,
    /// The problem came back soon after an earlier fix.
    pub has_relapsed: bool,
    /// A time of input on each of the first days since the problem was last seen. `None` up to release b4d77db.
    #[serde(default)]
    pub quiet_days_us: Option<Vec<i64>>,
    /// What the problem cost in a day, when it was last reported.
    #[serde(default)]
    pub daily_harm: Option<StoredFigure>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredFigure {
    pub name: String,
    pub value: f64,
}

pub fn stored_figures(figures: &[Figure]) -> Vec<StoredFigure> {
    figures.iter().map(|figure| StoredFigure { name: figure.measure.to_owned(), value: figure.value }).collect()
}

pub fn value_of(figures: &[StoredFigure], measure: &str) -> Option<f64> {
    figures.iter().find(|figure| figure.name == measure).map(|figure| figure.value)
}

impl TrackedProblem {
    pub fn new(finding: &Finding, last_seen_us: Option<i64>) -> Self {
        let subject = &finding.subject;
        let mut observations = finding.evidence.iter().chain([&finding.summary]);
        // A snapshot sees the same states as the application's files do, but not the events in its log.
        let is_seen_by_snapshots = |seen: &Observation| {
            seen.source == Source::Snapshot || (seen.source.is_applications() && finding.lasts != Lasts::Events)
        };
        Self {
            rule: finding.rule.id.to_owned(),
            cause: finding.cause_id().to_owned(),
            severity: finding.severity,
            engine: subject.engine,
            database: name(&subject.database),
            is_only_database: subject.is_only_database,
            schedulers: subject.schedulers.iter().map(|scheduler| name(scheduler)).collect(),
            table_prefix: name(&subject.prefix),
            table: finding.table.map_or("", Table::name).to_owned(),
            query_id: finding.query_id.map(query_id_text).unwrap_or_default(),
            measures: stored_figures(&finding.figures),
            is_muted: finding.muted.is_some(),
            lifecycle: None,
            server: name(&subject.server),
            last_seen_us,
            job_class: subject.job_class.as_deref().map(name),
            is_only_in_snapshot: observations.all(is_seen_by_snapshots),
        }
    }

    pub fn new_lifecycle(&self, first_seen_us: i64) -> Lifecycle {
        let Self { rule, cause, database, table_prefix, table, query_id, schedulers, .. } = self;
        let key = format!("{rule} {cause} {database} {table_prefix} {table} {query_id} {}", schedulers.join(" "));
        // Any reader of JSON keeps 53 bits exactly.
        let id = (xxh3_64_with_seed(key.as_bytes(), first_seen_us as u64) >> 11) as i64;
        Lifecycle { id, first_seen_us, ..Lifecycle::default() }
    }

    /// A run without `--history` and `--only-changes` stores no lifecycle, and has reported every problem.
    pub fn lifecycle_so_far(&self, now_us: i64) -> Lifecycle {
        let seen_us = self.last_seen_us.unwrap_or(now_us);
        let reported = || Lifecycle { last_reported_us: Some(seen_us), ..self.new_lifecycle(seen_us) };
        self.lifecycle.clone().unwrap_or_else(reported)
    }

    /// Joins the same problem as it was known under another name of its server.
    pub fn absorb(&mut self, mut other: Self) {
        if other.last_seen_us > self.last_seen_us {
            std::mem::swap(self, &mut other);
        }
        if let Some((own, other)) = self.lifecycle.as_mut().zip(other.lifecycle) {
            own.first_seen_us = own.first_seen_us.min(other.first_seen_us);
            own.last_reported_us = own.last_reported_us.max(other.last_reported_us);
        }
    }

    pub fn is_about_statement(&self) -> bool {
        diagnosis::named(&self.rule).is_some_and(|rule| rule.is_about_statements)
    }

    pub fn fixed_us(&self) -> Option<i64> {
        self.lifecycle.as_ref()?.fixed_us
    }
}
