//! Joins the rules' outcomes. This is the only place where one rule's result bears on another's.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::cause::Cause;
use super::evidence::Evidence;
use super::finding::{Finding, Outcome, Severity};
use super::inspection::join::join;

/// An entry of the config file. A field that is left out matches anything.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mute {
    pub rule: String,
    pub cause: Option<String>,
    pub server: Option<String>,
    pub database: Option<String>,
    pub reason: String,
}

impl Mute {
    fn applies_to(&self, finding: &Finding) -> bool {
        let matches = |wanted: &Option<String>, own: &str| wanted.as_ref().is_none_or(|wanted| wanted == own);
        self.rule == finding.rule.id
            && matches(&self.cause, finding.cause_id())
            && matches(&self.server, &finding.subject.server)
            && matches(&self.database, &finding.subject.database)
    }
}

pub fn outcomes(outcomes: impl Iterator<Item = Outcome>, evidence: &Evidence) -> Outcome {
    let mut all = Outcome::default();
    for Outcome { findings, health, unproven } in outcomes {
        all.findings.extend(findings);
        all.health.extend(health);
        all.unproven.extend(unproven);
    }
    if !evidence.snapshots.is_empty() {
        join(&mut all, evidence);
    }
    let tables = |finding: &Finding| (finding.subject.database.clone(), finding.subject.prefix.clone());
    let explained: BTreeSet<_> =
        all.findings.iter().filter(|finding| finding.severity > Severity::Info).map(tables).collect();
    all.findings
        .retain(|finding| finding.cause != Some(Cause::SlowStatements) || !explained.contains(&tables(finding)));
    for finding in &mut all.findings {
        let mute = evidence.settings.mutes.iter().find(|mute| mute.applies_to(finding));
        finding.muted = mute.map(|mute| mute.reason.clone());
    }
    // What was lost or never logged could hold the very problem, so a part of a log proves no fix.
    if evidence.is_incomplete() {
        all.health.retain(|health| health.figures.is_empty());
    }
    all
}
