//! What became of one problem since the baseline.

use serde::Serialize;

use super::problem::{StoredFigure, TrackedProblem};
use crate::engine::Engine;
use crate::wording::printable;

/// Times vary by up to this much from night to night with no change in the system.
pub const NOTABLE_RATIO: f64 = 1.5;
/// Two sources measure different calls, so only a far larger step between their figures is a change in the system.
const ACROSS_SOURCES_RATIO: f64 = 10.0;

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

/// The first measure that both lists have. One that both have from the same source comes before any other.
fn shared_figure<'f>(
    before: &'f [StoredFigure],
    after: &'f [StoredFigure],
) -> Option<(&'f StoredFigure, &'f StoredFigure)> {
    let pairs = || before.iter().flat_map(|before| after.iter().map(move |after| (before, after)));
    pairs()
        .find(|(before, after)| before.is_measured_like(after))
        .or_else(|| pairs().find(|(before, after)| before.name == after.name))
}

impl Change {
    /// Shows the first measure that both runs have.
    pub fn new(status: Status, problem: &TrackedProblem, before: &[StoredFigure], after: &[StoredFigure]) -> Self {
        let (before, after) = shared_figure(before, after).map_or_else(
            || (before.first().filter(|_| after.is_empty()), after.first()),
            |(before, after)| (Some(before), Some(after)),
        );
        Self {
            server: printable(&problem.server),
            status,
            rule: printable(&problem.rule),
            cause: printable(&problem.cause),
            engine: problem.engine,
            database: printable(&problem.database),
            table: printable(&problem.table),
            measure: after.or(before).map(|figure| printable(&figure.name)),
            before: before.map(|figure| figure.value),
            after: after.map(|figure| figure.value),
            is_news: false,
            absent_days: None,
        }
    }

    pub fn between(old: &TrackedProblem, new: &TrackedProblem) -> Self {
        let change = Change::new(Status::Unchanged, new, &old.measures, &new.measures);
        let status = match shared_figure(&old.measures, &new.measures) {
            Some((before, after)) => {
                let ratio = if before.is_measured_like(after) { NOTABLE_RATIO } else { ACROSS_SOURCES_RATIO };
                match () {
                    () if after.value > before.value * ratio => Status::Worse,
                    () if before.value > after.value * ratio => Status::Better,
                    () => Status::Unchanged,
                }
            }
            None if new.severity > old.severity => Status::Worse,
            // The source that showed how bad it is may only be missing tonight.
            None if new.severity < old.severity && old.sources.is_subset(&new.sources) => Status::Better,
            None => Status::Unchanged,
        };
        Change { status, ..change }
    }

    /// The problem has no finding in this run.
    pub fn is_gone(&self) -> bool {
        matches!(self.status, Status::Fixed | Status::NotSeen)
    }
}
