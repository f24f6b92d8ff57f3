//! The inspection checklist: each check of a routine inspection, and whether a server passed it.

use serde::Serialize;

use super::finding::Finding;
use super::resolver::{Status, Statuses};
use super::rule::Rule;
use super::rules;
use super::sentences::Observation;
use crate::engine::Engine;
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
}

/// The findings of `statuses` are worst first. A check is passed only if it is proven for each of `subjects`.
pub fn of(statuses: &Statuses, engine: Engine, subjects: &[Subject]) -> Vec<Check> {
    let mut checks = Vec::new();
    for rule in rules::all().filter(|rule| rule.only_on.is_none_or(|only| only == engine)) {
        let Some(title) = rule.check_title else { continue };
        let (status, figure) = judge(rule, statuses, subjects);
        checks.push(Check { rule, title, status, figure: figure.cloned() });
    }
    checks
}

fn judge<'a>(rule: &Rule, statuses: &Statuses<'a>, subjects: &[Subject]) -> (CheckStatus, Option<&'a Observation>) {
    let findings = &statuses.claims.findings;
    let failure = findings.iter().flat_map(Finding::failed_rules).find(|(failed, _)| failed.id == rule.id);
    let remark = findings.iter().find(|finding| finding.rule.id == rule.id).map(|finding| &finding.summary);
    if let Some(summary) = failure.map(|(_, summary)| summary).or(remark.filter(|_| rule.fails_on_info)) {
        return (CheckStatus::Failed, Some(summary));
    }
    let own_proof = |subject| match statuses.of(rule, subject) {
        Status::Proven(proof) => Some(proof),
        _ => None,
    };
    if let Some([first, ..]) = subjects.iter().map(own_proof).collect::<Option<Vec<_>>>().as_deref() {
        return (CheckStatus::Passed, Some(&first.summary));
    }
    let caveat = subjects.iter().find_map(|subject| statuses.caveat(rule, subject));
    (CheckStatus::NotChecked, remark.or(caveat.map(|caveat| &caveat.why)))
}
