//! What became of one problem since the baseline.

use serde::Serialize;

use super::problem::{StoredFigure, TrackedProblem, value_of};
use crate::engine::Engine;
use crate::wording::printable;

/// Times vary by up to this much from night to night with no change in the system.
pub const NOTABLE_RATIO: f64 = 1.5;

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

#[derive(Serialize)]
pub struct Change {
    pub server: String,
    pub status: Status,
    pub rule: String,
    pub cause: String,
    pub engine: Option<Engine>,
    pub database: String,
    pub table: String,
    pub measure: Option<String>,
    pub before: Option<f64>,
    pub after: Option<f64>,
    /// `--only-changes` prints it.
    #[serde(skip)]
    pub is_news: bool,
    /// For a problem that is new because it is back: the days since it was last seen.
    #[serde(skip)]
    pub absent_days: Option<u64>,
}

impl Change {
    /// Shows the first measure that both runs have.
    pub fn new(status: Status, problem: &TrackedProblem, before: &[StoredFigure], after: &[StoredFigure]) -> Self {
        let shared = before.iter().find(|measure| value_of(after, &measure.name).is_some());
        let measure = shared.or(after.first()).or(before.first()).map(|measure| measure.name.as_str());
        Self {
            server: printable(&problem.server),
            status,
            rule: printable(&problem.rule),
            cause: printable(&problem.cause),
            engine: problem.engine,
            database: printable(&problem.database),
            table: printable(&problem.table),
            measure: measure.map(printable),
            before: measure.and_then(|name| value_of(before, name)),
            after: measure.and_then(|name| value_of(after, name)),
            is_news: false,
            absent_days: None,
        }
    }

    pub fn between(old: &TrackedProblem, new: &TrackedProblem) -> Self {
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

    /// The problem has no finding in this run.
    pub fn is_gone(&self) -> bool {
        matches!(self.status, Status::Fixed | Status::NotSeen)
    }
}
