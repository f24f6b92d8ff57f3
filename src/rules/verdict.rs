//! A server's verdict. "Healthy" is a claim of its own: it needs cheap polls in every set of Quartz tables, and any
//! evidence against defeats it.

use serde::{Deserialize, Serialize};

use super::evidence::{Evidence, TableSet};
use super::finding::{Finding, Severity};
use super::sentences::verdicts::Ground;
use super::sentences::{Sentence, boxed};
use super::shared::{doubts, polls};

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Problems,
    CannotTell,
    Healthy,
}

pub fn decide(findings: &[Finding], evidence: &Evidence) -> (Verdict, Option<Box<dyn Sentence>>) {
    if findings.iter().any(Finding::is_problem) {
        return (Verdict::Problems, None);
    }
    let ground = match () {
        () if findings.iter().any(|finding| finding.severity > Severity::Info) => Ground::OnlyMuted,
        () if evidence.logs.iter().any(|log| log.is_lost) => Ground::InputLost,
        () if evidence.logs.is_empty() => Ground::SchemaOnly,
        () if evidence.statements() == 0 => Ground::NoStatements,
        () => from_logs(evidence),
    };
    (if matches!(ground, Ground::Healthy { .. }) { Verdict::Healthy } else { Verdict::CannotTell }, Some(boxed(ground)))
}

fn from_logs(evidence: &Evidence) -> Ground {
    let sets: Vec<&TableSet> = evidence.logged_sets().collect();
    let health: Option<Vec<_>> = sets.iter().map(|set| polls::proof_of_health(set)).collect();
    let has_polls = health.is_some();
    let doubt = sets.iter().find_map(|set| doubts::against_health(set, evidence, has_polls));
    match (doubt, health.and_then(|health| health.into_iter().next())) {
        (Some(doubt), _) => Ground::Doubted { doubt },
        (None, Some(evidence)) => Ground::Healthy { evidence },
        (None, None) => Ground::NoProof,
    }
}
