//! Compares this run's findings with the baseline, and decides which changes are news.
//!
//! A plain `--baseline` compares with the run before. With `--history` or `--only-changes` each problem also has a
//! lifecycle, and keeps the figures with which it was last reported, so that slow growth adds up.

use std::collections::BTreeSet;

use super::baseline::Baseline;
use super::change::{Change, Status};
use super::matching::{Proofs, predecessors};
use super::problem::{Lifecycle, StoredFigure, TrackedProblem, stored_figures, value_of};
use super::times::EvidenceTimes;
use crate::diagnosis::{Assessment, Finding, Proof, Severity};
use crate::measures::{DAY_US, Merge, Span};
use crate::topology::Analysis;

/// A problem that the logs have shown neither to last nor to be fixed for this long leaves the baseline.
const FORGOTTEN_AFTER_US: i64 = 30 * DAY_US;
/// A figure that has not fallen to half may only have slipped under a threshold.
const CLEAR_FIX_RATIO: f64 = 2.0;
/// Such a problem, and one that has come back before, is fixed once it has stayed away for a whole working cycle.
const PROBATION_US: i64 = 7 * DAY_US;

#[derive(Default)]
pub struct Comparison {
    pub changes: Vec<Change>,
    /// The index of each finding that is a problem, with the index of its change.
    of_findings: Vec<(usize, Option<usize>)>,
    /// What the next run compares itself with.
    pub open: Vec<TrackedProblem>,
    /// Newest first, as a relapse is matched with the first that fits.
    pub recently_fixed: Vec<TrackedProblem>,
}

/// `now_us` is given where problems have lifecycles.
pub fn compare(
    baseline: &Baseline,
    findings: &[&Finding],
    (analysis, assessments): (&Analysis, &[Assessment]),
    now_us: Option<i64>,
) -> Comparison {
    let times = now_us.map(|now_us| EvidenceTimes::new(&analysis.servers, now_us));
    let end_of_logs_us = || Span::sum(analysis.logs.iter().map(|log| &log.totals.span)).last();
    let end_us = times.as_ref().map_or_else(end_of_logs_us, EvidenceTimes::end_us);
    let problems: Vec<_> = findings.iter().enumerate().filter(|(_, own)| own.severity > Severity::Info).collect();
    let seen_us = |finding| times.as_ref().map(|times| times.of_finding(finding)[1]).or(end_us);
    let current: Vec<_> = problems.iter().map(|(_, own)| TrackedProblem::new(own, seen_us(own))).collect();
    let earlier = predecessors(&baseline.problems, &current);
    let earlier_fixes = predecessors(&baseline.recently_fixed, &current);

    let mut result = Comparison::default();
    for (index, (mut new, (finding_index, finding))) in current.into_iter().zip(problems).enumerate() {
        let old = earlier[index].map(|index| &baseline.problems[index]);
        let fixed_us = earlier_fixes[index].and_then(|index| baseline.recently_fixed[index].fixed_us());
        let change = match (&times, old) {
            (Some(times), _) => follow(old, &mut new, fixed_us, times.of_finding(finding), times.now_us),
            (None, Some(old)) => Some(Change::between(old, &new)),
            (None, None) => Some(Change::new(Status::New, &new, &[], &new.measures)),
        };
        result.of_findings.push((finding_index, change.is_some().then_some(result.changes.len())));
        result.open.extend(change.is_some().then_some(new));
        result.changes.extend(change);
    }
    let recent = baseline.recently_fixed.iter().filter(|old| times.is_some() && !is_forgotten(old.fixed_us(), end_us));
    result.recently_fixed = recent.cloned().collect();
    let proofs = Proofs::new(&analysis.servers, assessments);
    let continued: BTreeSet<usize> = earlier.into_iter().flatten().collect();
    for (_, old) in baseline.problems.iter().enumerate().filter(|(index, _)| !continued.contains(index)) {
        result.add_absent(old.clone(), proofs.clearing(old), times.as_ref(), end_us);
    }
    result
}

fn is_forgotten(last_seen_us: Option<i64>, end_us: Option<i64>) -> bool {
    end_us.zip(last_seen_us).is_some_and(|(end_us, seen_us)| end_us.saturating_sub(seen_us) > FORGOTTEN_AFTER_US)
}

/// Gives `new` its lifecycle. Returns `None` for records from before the problem was fixed at `fixed_us`.
fn follow(
    old: Option<&TrackedProblem>,
    new: &mut TrackedProblem,
    fixed_us: Option<i64>,
    [first_us, last_us]: [i64; 2],
    now_us: i64,
) -> Option<Change> {
    let mut lifecycle = match old {
        Some(old) => old.lifecycle_so_far(now_us),
        None if fixed_us.is_some_and(|fixed_us| last_us < fixed_us) => return None,
        None => Lifecycle { has_relapsed: fixed_us.is_some(), ..new.new_lifecycle(first_us) },
    };
    // A problem that has always been muted is news when the mute is lifted.
    let mut change = match old.filter(|_| lifecycle.last_reported_us.is_some() || new.is_muted) {
        Some(old) => since_last_report(old, new),
        None => Change::new(Status::New, new, &[], &new.measures),
    };
    change.is_news = !new.is_muted && matches!(change.status, Status::New | Status::Worse);
    lifecycle.first_seen_us = lifecycle.first_seen_us.min(first_us);
    lifecycle.last_reported_us = change.is_news.then_some(last_us).or(lifecycle.last_reported_us);
    new.lifecycle = Some(lifecycle);
    Some(change)
}

/// Compares a problem that is found again with its last report, whose figures `new` keeps unless it is worse.
fn since_last_report(old: &TrackedProblem, new: &mut TrackedProblem) -> Change {
    let mut change = Change::between(old, new);
    if new.severity > old.severity {
        change.status = Status::Worse;
    }
    if new.last_seen_us < old.last_seen_us {
        change = Change { status: Status::Unchanged, after: None, ..change };
        *new = TrackedProblem { server: new.server.clone(), is_muted: new.is_muted, ..old.clone() };
    } else if change.status != Status::Worse {
        let added = new.measures.iter().filter(|own| value_of(&old.measures, &own.name).is_none());
        new.measures = old.measures.iter().chain(added).cloned().collect();
    }
    new.severity = new.severity.max(old.severity);
    change
}

fn is_clear_fix(reported: &[StoredFigure], healthy: &[StoredFigure]) -> bool {
    // An index cures a scan and leaves the table as large as it was.
    let mut costs = reported.iter().filter(|figure| figure.name != "triggers");
    let shared = costs.find_map(|before| Some((before.value, value_of(healthy, &before.name)?)));
    shared.is_none_or(|(before, after)| after * CLEAR_FIX_RATIO <= before)
}

impl Comparison {
    /// By the index of the finding. A finding has no change if its records are older than the problem's fix.
    pub fn changes_of_findings(&self) -> impl Iterator<Item = (usize, Option<&Change>)> {
        self.of_findings.iter().map(|&(finding, change)| (finding, change.map(|index| &self.changes[index])))
    }

    /// An earlier problem that this run did not find is fixed, still open, or forgotten.
    fn add_absent(
        &mut self,
        mut old: TrackedProblem,
        proof: Option<&Proof>,
        times: Option<&EvidenceTimes>,
        end_us: Option<i64>,
    ) {
        let seen_us = old.last_seen_us.unwrap_or(i64::MIN);
        let proof = proof.filter(|proof| times.is_none_or(|times| times.of_proof(proof) > seen_us));
        let figures = proof.map(|proof| stored_figures(&proof.figures)).unwrap_or_default();
        let mut change = Change::new(Status::Fixed, &old, &old.measures, &figures);
        if let Some(times) = times {
            let mut lifecycle = old.lifecycle_so_far(times.now_us);
            let is_clear = !lifecycle.has_relapsed && is_clear_fix(&old.measures, &figures);
            let healthy_us = proof.map(|proof| times.of_proof(proof));
            lifecycle.fixed_us = healthy_us.filter(|at_us| is_clear || at_us.saturating_sub(seen_us) >= PROBATION_US);
            change.is_news = lifecycle.fixed_us.is_some() && lifecycle.last_reported_us.is_some() && !old.is_muted;
            old.lifecycle = Some(lifecycle);
        }
        if proof.is_some() && (times.is_none() || old.fixed_us().is_some()) {
            self.changes.push(change);
            self.recently_fixed.splice(..0, times.map(|_| old));
        } else if !is_forgotten(old.last_seen_us, end_us) {
            self.changes.push(Change { status: Status::NotSeen, ..change });
            self.open.push(TrackedProblem { last_seen_us: old.last_seen_us.or(end_us), ..old });
        }
    }
}
