//! The inspection checklist: each check of a routine inspection, and whether a server passed it.

use std::sync::Arc;

use serde::Serialize;

use super::evidence::server::Evidence;
use super::resolver::{Status, Statuses};
use super::rule::Rule;
use super::rules;
use super::sentences::{Observation, Source, sentences};
use crate::lang::Text;
use crate::topology::Subject;

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum CheckStatus {
    Failed,
    NotChecked,
    Passed,
}

pub struct Check {
    pub rule: &'static Rule,
    pub title: Text,
    pub status: CheckStatus,
    pub figure: Option<Observation>,
    /// The source that is not in the input, and would settle a check that was not made.
    pub lacks: Option<Source>,
}

sentences! {
    enum Undecided {
        Beside { problem: Observation } =>
            "this cannot be judged beside another problem: {problem}",
            "存在其他问题，无法判断此项：{problem}";
    }
}

/// The findings of `statuses` are worst first. A check is passed only if it is proven for each of `subjects`.
pub fn of(statuses: &Statuses, evidence: &Evidence, subjects: &[Subject]) -> Vec<Check> {
    let Some(engine) = evidence.engine else { return Vec::new() };
    let check = |rule: &'static Rule| {
        let title = rule.check_title?;
        let (status, figure) = judge(rule, statuses, subjects);
        let is_lacking = status == CheckStatus::NotChecked && !has_source(evidence, rule.checked_by);
        Some(Check { rule, title, status, figure, lacks: is_lacking.then_some(rule.checked_by) })
    };
    rules::all().filter(|rule| rule.only_on.is_none_or(|only| only == engine)).filter_map(check).collect()
}

fn has_source(evidence: &Evidence, source: Source) -> bool {
    let mut nodes = evidence.application.nodes.iter();
    match source {
        Source::Log => !evidence.logs.is_empty(),
        Source::Schema => evidence.sets.iter().any(|set| !set.definitions.is_empty()),
        Source::Snapshot => !evidence.snapshots.is_empty(),
        Source::ApplicationLog => nodes.chain(&evidence.application.quiet_nodes).any(|node| node.has_log),
        Source::ThreadDump => nodes.any(|node| node.dumps().next().is_some()),
        Source::Configuration => !evidence.application.configurations.is_empty(),
    }
}

fn judge(rule: &Rule, statuses: &Statuses, subjects: &[Subject]) -> (CheckStatus, Option<Observation>) {
    let remark = statuses.claims.findings.iter().find(|finding| finding.rule.id == rule.id);
    let failure = (statuses.problems().find(|problem| problem.rule.id == rule.id))
        .or(remark.filter(|_| rule.fails_on_info))
        .map(|finding| &finding.summary)
        .or_else(|| statuses.refutation(rule).map(|problem| problem.effect_on_jobs().unwrap_or(&problem.summary)));
    if failure.is_some() {
        return (CheckStatus::Failed, failure.cloned());
    }
    // A problem that names no tables, or other ones, has not defeated the proofs, but the row speaks for the whole server.
    let obstacle = statuses
        .problems()
        .find(|problem| problem.rule.contradicts.contains(&rule.id) || problem.is_any_of(rule.refuted_by));
    let proof_for = |subject| match statuses.of(rule, subject) {
        Status::Proven(proof) if obstacle.is_none() => Some(proof),
        _ => None,
    };
    if let Some([first, ..]) = subjects.iter().map(proof_for).collect::<Option<Vec<_>>>().as_deref() {
        return (CheckStatus::Passed, Some(first.summary.clone()));
    }
    let caveat = subjects.iter().find_map(|subject| statuses.caveat(rule, subject));
    let why = remark.map(|finding| &finding.summary).or(caveat.map(|caveat| &caveat.why)).cloned();
    let beside = |problem: Observation| Observation {
        fact: Arc::new(Undecided::Beside { problem: problem.clone() }),
        ..problem
    };
    (CheckStatus::NotChecked, why.or_else(|| obstacle.map(|problem| beside(problem.summary.clone()))))
}
