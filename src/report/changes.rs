//! What changed since an earlier report.

use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::JSON;
use super::build::measures;
use super::model::{Finding, Measure, SCHEMA_VERSION, query_id_text};
use super::text::name;
use crate::engine::Engine;
use crate::lang::{Lang, Text, say};
use crate::rules::{Health, Severity};
use crate::wording::printable;

/// Times vary by this much from night to night with no change in the system.
const NOTABLE_RATIO: f64 = 1.5;

/// A problem as the next run needs to know it. This is a stored format.
#[derive(Clone, Serialize, Deserialize)]
pub struct Remembered {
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
    pub measures: Vec<Measure>,
}

#[derive(Default, Deserialize)]
pub struct Baseline {
    baseline: Vec<Remembered>,
}

pub enum BaselineError {
    Newer { version: u64 },
    Damaged,
    Io(io::Error),
}

impl Baseline {
    /// A folder without a report is the first night.
    pub fn read(folder: &Path) -> Result<Self, BaselineError> {
        #[derive(Deserialize)]
        struct Versioned {
            schema_version: u64,
        }
        let text = match std::fs::read(folder.join(JSON)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            text => text.map_err(BaselineError::Io)?,
        };
        match serde_json::from_slice::<Versioned>(&text).map_err(|_| BaselineError::Damaged)?.schema_version {
            version if version > SCHEMA_VERSION => Err(BaselineError::Newer { version }),
            _ => serde_json::from_slice(&text).map_err(|_| BaselineError::Damaged),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    New,
    Worse,
    Better,
    Unchanged,
    /// The logs show health where the problem was.
    Fixed,
    /// The logs show neither the problem nor health.
    NotSeen,
}

impl Status {
    fn word(self) -> Text {
        match self {
            Self::New => Text("new", "新出现"),
            Self::Worse => Text("worse", "恶化"),
            Self::Better => Text("better", "好转"),
            Self::Unchanged => Text("unchanged", "无变化"),
            Self::Fixed => Text("fixed", "已修复"),
            Self::NotSeen => Text("not seen, which is no proof that it is fixed", "本次未出现，但不能证明已修复"),
        }
    }
}

#[derive(Serialize)]
pub struct Change {
    pub status: Status,
    pub rule: String,
    pub cause: String,
    pub engine: Option<Engine>,
    pub database: String,
    pub table: String,
    pub measure: Option<String>,
    pub before: Option<f64>,
    pub after: Option<f64>,
}

impl Change {
    fn new(status: Status, problem: &Remembered, before: &[Measure], after: &[Measure]) -> Self {
        let value_of = |measures: &[Measure], name: &str| {
            measures.iter().find(|measure| measure.name == name).map(|measure| measure.value)
        };
        let shared = before.iter().find(|measure| value_of(after, &measure.name).is_some());
        let measure = shared.or(after.first()).or(before.first()).map(|measure| measure.name.as_str());
        Self {
            status,
            rule: printable(&problem.rule),
            cause: printable(&problem.cause),
            engine: problem.engine,
            database: printable(&problem.database),
            table: printable(&problem.table),
            measure: measure.map(printable),
            before: measure.and_then(|name| value_of(before, name)),
            after: measure.and_then(|name| value_of(after, name)),
        }
    }

    /// It has no finding of its own in this report.
    pub fn is_gone(&self) -> bool {
        matches!(self.status, Status::Fixed | Status::NotSeen)
    }

    fn status_text(&self, lang: Lang) -> String {
        let number = |value: f64| {
            if value >= 100.0 || value.fract() == 0.0 {
                crate::wording::count(value.round() as u64)
            } else {
                format!("{value:.2}")
            }
        };
        let status = self.status.word().get(lang);
        let Some((before, after)) = self.before.zip(self.after).map(|(before, after)| (number(before), number(after)))
        else {
            return status.to_owned();
        };
        let measure = match self.measure.as_deref().unwrap_or_default() {
            "rows_per_call" => Text("rows read in each call", "单次扫描行数").get(lang),
            "ms_per_call" => Text("ms for each call", "单次耗时（ms）").get(lang),
            "peak_connections" => Text("connections at the peak", "连接数峰值").get(lang),
            "failures_per_1000_calls" => Text("failures in 1,000 calls", "每千次调用的失败数").get(lang),
            other => other,
        };
        say!(lang, "{status}: {measure} went from {before} to {after}", "{status}：{measure}由 {before} 变为 {after}")
    }

    /// For a change that has no finding to stand with.
    pub fn line(&self, lang: Lang) -> String {
        let place = [self.database.as_str(), self.table.as_str()]
            .into_iter()
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .join(" ");
        let place = if place.is_empty() { place } else { format!(" ({place})") };
        say!(
            lang,
            "{rule}{place} is {status}",
            "{rule}{place} {status}",
            rule = self.rule,
            status = self.status_text(lang)
        )
    }
}

impl Remembered {
    fn of(finding: &Finding) -> Self {
        Self {
            rule: finding.rule.to_owned(),
            cause: finding.cause.to_owned(),
            severity: finding.severity,
            engine: finding.engine,
            database: finding.database.clone(),
            is_only_database: finding.is_only_database,
            schedulers: finding.schedulers.clone(),
            table_prefix: finding.table_prefix.clone(),
            table: finding.table.to_owned(),
            query_id: finding.query_id.clone(),
            measures: finding.measures.clone(),
        }
    }

    /// A slice of MySQL's log may not name its database.
    fn concerns(&self, rule: &str, engine: Option<Engine>, database: &str, prefix: &str) -> bool {
        (self.rule.as_str(), self.engine, self.table_prefix.as_str()) == (rule, engine, prefix)
            && (self.database == database || self.database.is_empty() || database.is_empty())
    }

    /// The health of another database, or of another scheduler in the same tables, clears nothing.
    fn is_cleared_by(&self, health: &Health) -> bool {
        let (scope, database) = (&health.scope, name(&health.scope.database));
        self.concerns(health.rule.id, scope.engine, &database, &name(&scope.prefix))
            && (self.database == database || self.is_only_database)
            && self.schedulers.iter().all(|own| scope.schedulers.iter().any(|healthy| name(healthy) == *own))
            && health.query_id.is_none_or(|query_id| query_id_text(query_id) == self.query_id)
    }
}

fn trend(old: &Remembered, new: &Remembered) -> Change {
    let change = Change::new(Status::Unchanged, new, &old.measures, &new.measures);
    let status = match change.before.zip(change.after) {
        Some((before, after)) if after > before * NOTABLE_RATIO => Status::Worse,
        Some((before, after)) if before > after * NOTABLE_RATIO => Status::Better,
        None if new.severity > old.severity => Status::Worse,
        None if new.severity < old.severity => Status::Better,
        _ => Status::Unchanged,
    };
    Change { status, ..change }
}

/// Notes each problem's change on it. Returns all changes, and what the next run should compare itself with.
pub fn compare(
    baseline: Option<&Baseline>,
    findings: &mut [Finding],
    health: &[Health],
    lang: Lang,
) -> (Option<Vec<Change>>, Vec<Remembered>) {
    let mut problems: Vec<&mut Finding> =
        findings.iter_mut().filter(|finding| finding.severity > Severity::Info).collect();
    let mut remembered: Vec<Remembered> = problems.iter().map(|finding| Remembered::of(finding)).collect();
    let Some(Baseline { baseline }) = baseline else { return (None, remembered) };
    let mut unmatched: Vec<&Remembered> = baseline.iter().collect();
    let mut partners = vec![None; remembered.len()];
    // A cause can be settled from one night to the next, and it is still the same problem.
    for needs_same_cause in [true, false] {
        for (new, partner) in remembered.iter().zip(&mut partners).filter(|(_, partner)| partner.is_none()) {
            let is_same = |old: &&Remembered| {
                old.concerns(&new.rule, new.engine, &new.database, &new.table_prefix)
                    && (old.cause == new.cause || !needs_same_cause)
            };
            *partner = unmatched.iter().position(is_same).map(|index| unmatched.remove(index));
        }
    }
    let mut changes = Vec::new();
    for ((new, partner), finding) in remembered.iter().zip(partners).zip(&mut problems) {
        let change = partner.map_or_else(|| Change::new(Status::New, new, &[], &new.measures), |old| trend(old, new));
        finding.change = Some(change.status_text(lang));
        changes.push(change);
    }
    for old in unmatched {
        let cleared = health.iter().find(|health| old.is_cleared_by(health));
        let after = cleared.map(|health| measures(&health.figures));
        changes.push(Change::new(
            if cleared.is_some() { Status::Fixed } else { Status::NotSeen },
            old,
            &old.measures,
            &after.unwrap_or_default(),
        ));
        // It stays open until some night shows it fixed.
        remembered.extend(cleared.is_none().then(|| old.clone()));
    }
    (Some(changes), remembered)
}
