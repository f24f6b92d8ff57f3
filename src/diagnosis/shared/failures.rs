//! The part of a finding about failed statements that is the same for every kind of failure.

use super::advice;
use crate::diagnosis::cause::Cause;
use crate::diagnosis::evidence::{Evidence, TableSet};
use crate::diagnosis::finding::{Figure, Finding, Proof, Severity};
use crate::diagnosis::rule::Rule;
use crate::diagnosis::sentences::failures::{FailureCount, FailureFact};
use crate::diagnosis::sentences::{self, Observation};
use crate::lang::Text;
use crate::measures::{Merge, Span};
use crate::quartz::{Operation, Statement};
use crate::sources::slow_log::digest::Class;

/// Java Quartz tries three times. More failures than a few rounds of that are no passing conflict.
const CRITICAL_FAILURES: u64 = 10;

/// The statements that failed in one way, the most frequent first.
pub struct Failures<'a> {
    pub classes: Vec<(&'a Class, u64)>,
    pub total: u64,
    pub span: Span,
}

impl<'a> Failures<'a> {
    pub fn of(set: &TableSet<'a>, failed: impl Fn(&Class, &Statement) -> (u64, Span)) -> Self {
        let mut all = Self { classes: Vec::new(), total: 0, span: Span::default() };
        for &(class, statement) in &set.classes {
            let (calls, span) = failed(class, statement);
            all.classes.extend((calls > 0).then_some((class, calls)));
            all.total += calls;
            all.span.merge(&span);
        }
        all.classes.sort_by_key(|&(_, calls)| std::cmp::Reverse(calls));
        all
    }

    /// `more` is further evidence. `None` if nothing failed.
    pub fn finding(
        &self,
        rule: &'static Rule,
        cause: Cause,
        summary: FailureFact,
        more: Vec<FailureFact>,
        set: &TableSet,
    ) -> Option<Finding> {
        const LISTED: usize = 3;
        let &(class, _) = self.classes.first()?;
        let count = |&(class, calls)| FailureCount::Of { statement: sentences::Statement::briefly(class), calls };
        let statements = FailureFact::Statements { operations: self.classes.iter().take(LISTED).map(count).collect() };
        let facts = [statements].into_iter().chain(more).map(|fact| Observation::in_log(fact, self.span));
        Some(Finding {
            severity: if self.total >= CRITICAL_FAILURES { Severity::Critical } else { Severity::Warning },
            table: class.statement().map(|statement| statement.table),
            query_id: Some(class.query_id),
            calls: Some(self.total),
            figures: vec![figure(self.total, set)],
            evidence: facts.chain(advice::when(&[self.span])).collect(),
            periods: vec![self.span],
            expected: Some(Text("The errors stop.", "此类错误不再出现。")),
            ..Finding::new(rule, Some(cause), set.subject(), Observation::in_log(summary, self.span))
        })
    }
}

fn figure(failed: u64, set: &TableSet) -> Figure {
    let calls: u64 = set.classes.iter().map(|(class, _)| class.sums.calls).sum();
    Figure { measure: "failures_per_1000_calls", value: 1000.0 * failed as f64 / calls.max(failed).max(1) as f64 }
}

/// For a set with no failures: they would be in the log, and it shows that Quartz ran.
pub fn health(rule: &'static Rule, set: &TableSet, evidence: &Evidence) -> Option<Proof> {
    let would_show = evidence.logs.iter().all(|log| log.totals.shows_errors || log.totals.statements == 0);
    let has_run = set.class(Operation::RowLock).is_some_and(|class| class.sums.calls > 0);
    (would_show && has_run).then(|| Proof::new(rule, set.subject(), vec![figure(0, set)]))
}
