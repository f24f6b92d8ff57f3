//! Compares this run's findings with the baseline.
//!
//! A plain `--baseline` compares with the run before. With `--history` or `--only-changes` each problem also has a
//! lifecycle, which decides what is news.

use std::collections::BTreeSet;

use super::baseline::Baseline;
use super::change::{Change, Status};
use super::lifecycle;
use super::matching::{Proofs, predecessors};
use super::problem::{TrackedProblem, stored_figures};
use super::times::EvidenceTimes;
use crate::diagnosis::{Assessment, Finding, Proof, Ranked, Severity};
use crate::measures::{DAY_US, Merge, Span};
use crate::topology::Analysis;

/// A problem that the logs have shown neither to last nor to be fixed for this long leaves the baseline.
const FORGOTTEN_AFTER_US: i64 = 30 * DAY_US;

#[derive(Default)]
pub struct Comparison {
    pub changes: Vec<Change>,
    /// The index of each finding that is a problem, with the index of its change.
    of_findings: Vec<(usize, Option<usize>)>,
}

/// What the next run compares its findings with.
#[derive(Default)]
pub struct Problems {
    pub open: Vec<TrackedProblem>,
    /// Newest first, as a relapse is matched with the first that fits.
    pub recently_fixed: Vec<TrackedProblem>,
}

/// `now_us` is given where problems have lifecycles.
pub fn compare(
    baseline: &Baseline,
    findings: &[Ranked],
    (analysis, assessments): (&Analysis, &[Assessment]),
    now_us: Option<i64>,
) -> (Comparison, Problems) {
    let times = now_us.map(|now_us| EvidenceTimes::new(&analysis.servers, now_us));
    let end_of_logs_us = || Span::sum(analysis.logs.iter().map(|log| &log.totals.span)).last();
    let end_us = times.as_ref().map_or_else(end_of_logs_us, EvidenceTimes::end_us);
    let mut problems: Vec<_> = findings
        .iter()
        .map(|ranked| ranked.finding)
        .enumerate()
        .filter(|(_, own)| own.severity > Severity::Info)
        .collect();
    remove_unnamed_twins(&mut problems);
    let seen_us = |finding| times.as_ref().map(|times| times.of_finding(finding)[1]).or(end_us);
    let current: Vec<_> = problems.iter().map(|(_, own)| TrackedProblem::new(own, seen_us(own))).collect();
    let earlier = predecessors(&baseline.problems, &current);
    let earlier_fixes = predecessors(&baseline.recently_fixed, &current);

    let mut result = Comparison::default();
    let mut kept = Problems::default();
    for (index, (mut new, (finding_index, finding))) in current.into_iter().zip(problems).enumerate() {
        let old = earlier[index].map(|index| &baseline.problems[index]);
        let fixed_us = earlier_fixes[index].and_then(|index| baseline.recently_fixed[index].fixed_us());
        let change = match (&times, old) {
            (Some(times), _) => lifecycle::found(finding, &mut new, old, fixed_us, times),
            (None, Some(old)) => Some(Change::between(old, &new)),
            (None, None) => Some(Change::new(Status::New, &new, &[], &new.measures)),
        };
        result.of_findings.push((finding_index, change.is_some().then_some(result.changes.len())));
        kept.open.extend(change.is_some().then_some(new));
        result.changes.extend(change);
    }
    let recent = baseline.recently_fixed.iter().filter(|old| times.is_some() && !is_forgotten(old.fixed_us(), end_us));
    kept.recently_fixed = recent.cloned().collect();
    let proofs = Proofs::new(&analysis.servers, assessments);
    let continued: BTreeSet<usize> = earlier.into_iter().flatten().collect();
    for (_, old) in baseline.problems.iter().enumerate().filter(|(index, _)| !continued.contains(index)) {
        result.changes.extend(kept.add_absent(old.clone(), proofs.clearing(old), times.as_ref(), end_us));
    }
    (result, kept)
}

fn is_forgotten(last_seen_us: Option<i64>, end_us: Option<i64>) -> bool {
    end_us.zip(last_seen_us).is_some_and(|(end_us, seen_us)| end_us.saturating_sub(seen_us) > FORGOTTEN_AFTER_US)
}

/// After copytruncate, MySQL's log names no database at first, so one problem can have a second finding without one.
fn remove_unnamed_twins(problems: &mut Vec<(usize, &Finding)>) {
    fn key(finding: &Finding) -> (&str, &str, &str) {
        (finding.rule.id, &finding.subject.server, &finding.subject.prefix)
    }
    let is_named = |finding: &Finding| !finding.subject.database.is_empty();
    let named: BTreeSet<_> = problems.iter().map(|&(_, own)| own).filter(|own| is_named(own)).map(key).collect();
    problems.retain(|(_, own)| is_named(own) || !named.contains(&key(own)));
}

impl Comparison {
    /// By the index of the finding. A finding has no change if its records are older than the problem's fix.
    pub fn changes_of_findings(&self) -> impl Iterator<Item = (usize, Option<&Change>)> {
        self.of_findings.iter().map(|&(finding, change)| (finding, change.map(|index| &self.changes[index])))
    }
}

impl Problems {
    /// An earlier problem that this run did not find is fixed, still open, or forgotten.
    fn add_absent(
        &mut self,
        mut old: TrackedProblem,
        proof: Option<&Proof>,
        times: Option<&EvidenceTimes>,
        end_us: Option<i64>,
    ) -> Option<Change> {
        let change = match (times, proof) {
            (Some(times), _) => lifecycle::absent(&mut old, proof, times),
            (None, Some(proof)) => Change::new(Status::Fixed, &old, &old.measures, &stored_figures(&proof.figures)),
            (None, None) => Change::new(Status::NotSeen, &old, &old.measures, &[]),
        };
        if change.status == Status::Fixed {
            self.recently_fixed.splice(..0, times.map(|_| old));
        } else if !is_forgotten(old.last_seen_us, end_us) {
            self.open.push(TrackedProblem { last_seen_us: old.last_seen_us.or(end_us), ..old });
        } else {
            return None;
        }
        Some(change)
    }
}
