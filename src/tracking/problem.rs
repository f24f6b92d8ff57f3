//! A problem as later runs need to know it. These types are stored, in `report.json` and in the history.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::key::{Key, Kind, Schedulers, Scope, ScopeName, Tables};
use crate::diagnosis::{self, Figure, Finding, Observation, POOL_PRESSURE, Rule, Severity, Source, TimeScope};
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    /// `None` up to release 84efffd, which stored none of the fields below either.
    #[serde(default)]
    pub scope: Option<ScopeName>,
    /// The sources that have shown it in this episode. Only these can show that it stays away.
    #[serde(default)]
    pub sources: BTreeSet<Source>,
    /// The parts of a configuration that it has rested on in this episode.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub grounds: BTreeSet<String>,
    /// Its cause was inferred from a slow log, and a direct look may move it to another rule.
    #[serde(default)]
    pub is_guess: bool,
    /// When it was last seen, it was told under its cause and had no finding of its own.
    #[serde(default)]
    pub is_effect: bool,
    /// Its causes and effects that came to light with it or later. Its alert stands for them too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub related: Vec<TrackedProblem>,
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
    /// The source that measured a problem's figure.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
}

impl StoredFigure {
    /// A log with a threshold, for example, measures only the slow calls, and a snapshot all of them.
    pub fn is_measured_like(&self, other: &Self) -> bool {
        self.name == other.name && self.source.zip(other.source).is_none_or(|(source, other)| source == other)
    }
}

pub fn stored_figures(figures: &[Figure]) -> Vec<StoredFigure> {
    figures
        .iter()
        .map(|figure| StoredFigure { name: figure.measure.id().to_owned(), value: figure.value, source: None })
        .collect()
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
            seen.source == Source::Snapshot
                || (seen.source.is_applications() && finding.time_scope != TimeScope::Events)
        };
        let sources = finding.sources();
        // Where findings were joined, the figures of the slow log come first.
        let source = Some(if sources.contains(&Source::Log) { Source::Log } else { finding.summary.source });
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
            measures: stored_figures(&finding.figures)
                .into_iter()
                .map(|figure| StoredFigure { source, ..figure })
                .collect(),
            is_muted: finding.muted.is_some(),
            lifecycle: None,
            server: name(&subject.server),
            last_seen_us,
            job_class: subject.job_class().map(name),
            task: subject.task.as_deref().map(name),
            is_only_in_snapshot: observations.all(is_seen_by_snapshots),
            scope: Some(ScopeName::of(subject)),
            sources,
            grounds: finding.grounds.clone(),
            is_guess: finding.is_guess() && finding.fixes.is_empty(),
            is_effect: false,
            related: Vec::new(),
        }
    }

    /// `None` for a rule that this release does not have.
    pub fn definition(&self) -> Option<&'static Rule> {
        diagnosis::named(&self.rule)
    }

    /// Releases up to 84efffd stored no scope, so it is told from the fields that they did store.
    fn scope_name(&self) -> ScopeName {
        let names_no_tables = self.database.is_empty() && self.table_prefix.is_empty() && self.schedulers.is_empty();
        let is_pool_pressure = self.rule == POOL_PRESSURE;
        self.scope.unwrap_or_else(|| match () {
            () if self.is_about_statement() && !self.query_id.is_empty() => ScopeName::Statement,
            () if self.job_class.is_some() => ScopeName::Task,
            // Of that rule's findings, only those on the server's own limit of connections have an engine and no more.
            () if is_pool_pressure
                && names_no_tables
                && self.engine.is_some()
                && self.cause.is_empty()
                && self.measures.is_empty() =>
            {
                ScopeName::Server
            }
            () if is_pool_pressure => ScopeName::Pool,
            () if names_no_tables && self.definition().is_some_and(|rule| rule.is_about_servers) => ScopeName::Server,
            () => ScopeName::Scheduler,
        })
    }

    pub fn key(&self) -> Key {
        let is_from_slow_log =
            if self.sources.is_empty() { !self.is_only_in_snapshot } else { self.sources.contains(&Source::Log) };
        let tables = Tables::new(self.engine, &self.database, &self.table_prefix, is_from_slow_log);
        let schedulers = |tables| Schedulers { tables, names: self.schedulers.clone() };
        let scope = match (self.scope_name(), self.job_class.clone()) {
            (ScopeName::Server, _) => Scope::Server,
            (ScopeName::Statement, _) => Scope::Statement { tables, id: self.query_id.clone() },
            (ScopeName::Pool, _) => Scope::Pool(schedulers(tables)),
            (_, job_class) if job_class.is_some() || self.task.is_some() => {
                Scope::Task { schedulers: schedulers(tables), job_class, task: self.task.clone() }
            }
            _ if self.schedulers.is_empty() => Scope::Tables(tables),
            _ => Scope::Scheduler(schedulers(tables)),
        };
        let has_separate_causes = self.definition().is_some_and(|rule| rule.has_separate_causes);
        let kind = Kind { rule: self.rule.clone(), cause: has_separate_causes.then(|| self.cause.clone()) };
        Key { kind, server: self.server.clone(), scope }
    }

    /// Takes over the parts of the key that tonight's sources do not show. A problem that forgot them could be taken for
    /// one of any other database, scheduler or task.
    pub fn complete_key(&mut self, earlier: &Self) {
        let has_no_schema = self.key().scope.tables().is_some_and(|tables| tables.schema.is_none());
        self.engine = self.engine.or(earlier.engine);
        if self.table_prefix.is_empty()
            || (has_no_schema && self.engine == Some(Engine::Postgres) && !earlier.table_prefix.is_empty())
        {
            self.table_prefix.clone_from(&earlier.table_prefix);
        }
        if self.database.is_empty() {
            self.database.clone_from(&earlier.database);
            self.is_only_database = earlier.is_only_database;
        }
        if self.table.is_empty() && self.rule == earlier.rule {
            self.table.clone_from(&earlier.table);
        }
        if self.schedulers.is_empty() {
            self.schedulers.clone_from(&earlier.schedulers);
        }
        self.job_class = self.job_class.take().or_else(|| earlier.job_class.clone());
        self.task = self.task.take().or_else(|| earlier.task.clone());
        self.scope = self.scope.map(|scope| match scope {
            ScopeName::Tables | ScopeName::Scheduler if self.job_class.is_some() => ScopeName::Task,
            ScopeName::Tables if !self.schedulers.is_empty() => ScopeName::Scheduler,
            scope => scope,
        });
    }

    /// Releases up to 84efffd stored no sources. Only the application's files gave them a leak or no engine.
    pub fn is_from_application(&self) -> bool {
        match self.sources.is_empty() {
            true => self.engine.is_none() || (self.rule == POOL_PRESSURE && !self.cause.is_empty()),
            false => self.sources.iter().any(|source| source.is_applications()),
        }
    }

    /// Whether its rule lists a problem like `other` among the effects of one like this.
    pub fn explains(&self, other: &Self) -> bool {
        self.definition().is_some_and(|rule| rule.explains(&self.cause, &other.rule, &other.cause))
    }

    /// The worst severity of the problem and of those that it stands for.
    pub fn worst_severity(&self) -> Severity {
        self.related.iter().map(|related| related.severity).fold(self.severity, Severity::max)
    }

    pub fn was_reported(&self) -> bool {
        self.lifecycle.as_ref().is_some_and(|lifecycle| lifecycle.last_reported_us.is_some())
    }

    pub fn move_to(&mut self, server: &str) {
        server.clone_into(&mut self.server);
        self.related.iter_mut().for_each(|related| related.move_to(server));
    }

    pub fn new_lifecycle(&self, first_seen_us: i64) -> Lifecycle {
        let Self { rule, cause, database, table_prefix, table, query_id, schedulers, .. } = self;
        let key = format!("{rule} {cause} {database} {table_prefix} {table} {query_id} {}", schedulers.join(" "));
        let key = key + self.task.as_deref().unwrap_or_default();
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
        self.related.append(&mut other.related);
        if let Some((kept, other)) = self.lifecycle.as_mut().zip(other.lifecycle) {
            kept.first_seen_us = kept.first_seen_us.min(other.first_seen_us);
            kept.last_reported_us = kept.last_reported_us.max(other.last_reported_us);
        }
    }

    pub fn is_about_statement(&self) -> bool {
        self.definition().is_some_and(|rule| rule.is_about_statements)
    }

    pub fn fixed_us(&self) -> Option<i64> {
        self.lifecycle.as_ref()?.fixed_us
    }
}
