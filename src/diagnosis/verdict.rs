//! A server's verdict. "Healthy" is a claim of its own: every set of tables in use needs proof, and any doubt defeats it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::claim::Caveat;
use super::finding::{Finding, Severity};
use super::resolver::{Status, Statuses};
use super::rules;
use super::sentences::{Observation, Sentence, sentences};
use crate::topology::Subject;

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Problems,
    CannotTell,
    Healthy,
}

sentences! {
    enum VerdictReason {
        Healthy { proof: Observation } =>
            "Healthy: {proof}",
            "健康：{proof}";
        Unproven { why: Observation } =>
            "Cannot tell whether jobs run on time: {why}",
            "无法判断任务是否按时执行：{why}";
        NoEvidence =>
            "Cannot tell whether jobs run on time: nothing shows how Quartz runs",
            "无法判断任务是否按时执行：没有任何证据能说明 Quartz 的运行情况";
        OnlyMuted =>
            "There is no problem apart from the muted ones",
            "除已静音的问题外，没有发现其他问题";
    }
}

/// The verdict on the tables `in_use`, and its reason. With problems, the worst finding is the reason.
pub fn decide(statuses: &Statuses, in_use: &[Subject]) -> (Verdict, Option<Arc<dyn Sentence>>) {
    let findings = &statuses.claims.findings;
    if findings.iter().any(Finding::is_problem) {
        return (Verdict::Problems, None);
    }
    if findings.iter().any(|finding| finding.severity > Severity::Info) {
        return (Verdict::CannotTell, Some(Arc::new(VerdictReason::OnlyMuted)));
    }
    let (verdict, reason) = match proof_of_health(statuses, in_use) {
        Ok(proof) => (Verdict::Healthy, VerdictReason::Healthy { proof: proof.clone() }),
        Err(Some(caveat)) => (Verdict::CannotTell, VerdictReason::Unproven { why: caveat.why.clone() }),
        Err(None) => (Verdict::CannotTell, VerdictReason::NoEvidence),
    };
    (verdict, Some(Arc::new(reason)))
}

/// The headline of the first set's proof if every set has one, or else the reason why one has none.
fn proof_of_health<'a>(statuses: &Statuses<'a>, in_use: &[Subject]) -> Result<&'a Observation, Option<&'a Caveat>> {
    if let Some(doubt) = statuses.claims.doubts.first() {
        return Err(Some(doubt));
    }
    let headlines = in_use.iter().map(|subject| proof_for(statuses, subject)).collect::<Result<Vec<_>, _>>()?;
    headlines.first().copied().ok_or_else(|| general_unknown(statuses.claims.unknowns.iter()))
}

fn proof_for<'a>(statuses: &Statuses<'a>, subject: &Subject) -> Result<&'a Observation, Option<&'a Caveat>> {
    let mut headline = None;
    for rule in rules::all().filter(|rule| rule.needs_proof) {
        match statuses.of(rule, subject) {
            Status::Proven(proof) => headline = headline.or(proof.headline.as_ref()),
            Status::Covered(proof) => headline = proof.headline.as_ref(),
            Status::Unproven(_) => return Err(first_obstacle(statuses, subject)),
        }
    }
    headline.ok_or(None)
}

fn first_obstacle<'a>(statuses: &Statuses<'a>, subject: &Subject) -> Option<&'a Caveat> {
    let of_rule = rules::all().filter(|rule| rule.needs_proof).find_map(|rule| match statuses.of(rule, subject) {
        Status::Unproven(caveat) => caveat,
        _ => None,
    });
    of_rule.or_else(|| general_unknown(statuses.unknowns.about(subject)))
}

/// The first limit of an input as a whole. Such limits are claimed by a rule that is no check of its own.
fn general_unknown<'a>(mut unknowns: impl Iterator<Item = &'a Caveat>) -> Option<&'a Caveat> {
    unknowns.find(|unknown| unknown.rule.check_title.is_none())
}
