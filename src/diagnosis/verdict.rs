//! A server's verdict. "Healthy" is a claim of its own: every set of Quartz tables needs proof, from a log or from a
//! snapshot, and any evidence against defeats it.

use serde::{Deserialize, Serialize};

use super::evidence::{Evidence, TableSet};
use super::finding::{Confidence, Finding, Outcome, Severity, Subject};
use super::rule::Rule;
use super::sentences::snapshots::{NextStep, Reservation};
use super::sentences::verdicts::{Doubt, Ground};
use super::sentences::{Sentence, boxed};
use super::shared::{doubts, polls};
use super::{lock_wait, poll_full_scan, pool_pressure, scheduler_stalled, stuck_triggers, trigger_backlog};
use crate::engine::Engine;

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Problems,
    CannotTell,
    Healthy,
}

/// What a snapshot must show for each set of tables. The other checks need statistics that many servers do not keep.
static VITAL: [&Rule; 6] = [
    &trigger_backlog::RULE,
    &lock_wait::RULE,
    &poll_full_scan::RULE,
    &scheduler_stalled::RULE,
    &stuck_triggers::RULE,
    &pool_pressure::RULE,
];

pub fn decide(outcome: &Outcome, evidence: &Evidence) -> (Verdict, Option<Box<dyn Sentence>>) {
    let findings = &outcome.findings;
    if findings.iter().any(Finding::is_problem) {
        return (Verdict::Problems, None);
    }
    let ground = match () {
        () if findings.iter().any(|finding| finding.severity > Severity::Info) => Ground::OnlyMuted,
        () if evidence.logs.iter().any(|log| log.is_lost) => Ground::InputLost,
        () if !evidence.snapshots.is_empty() => with_snapshots(outcome, evidence),
        () if evidence.logs.is_empty() => Ground::SchemaOnly,
        () if evidence.statements() == 0 => Ground::NoStatements,
        () => from_logs(evidence),
    };
    (
        if matches!(ground, Ground::Healthy { .. } | Ground::HealthyInSnapshot { .. }) {
            Verdict::Healthy
        } else {
            Verdict::CannotTell
        },
        Some(boxed(ground)),
    )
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

fn with_snapshots(outcome: &Outcome, evidence: &Evidence) -> Ground {
    if evidence.snapshots.iter().any(|snapshot| snapshot.damage.is_some()) {
        return Ground::Reserved { why: Reservation::Incomplete };
    }
    // A sampled log, or one with a threshold, hides nothing that a snapshot sees.
    let used = evidence.sets.iter().filter(|set| !set.classes.is_empty() || set.is_judged());
    let mut doubts = used.filter_map(|set| doubts::against_health(set, evidence, false));
    if let Some(doubt) = doubts.find(|doubt| !matches!(doubt, Doubt::Incomplete)) {
        return Ground::Doubted { doubt };
    }
    if let Some(open) = outcome.unproven.iter().find(|open| open.why.is_contrary()) {
        return Ground::Reserved { why: open.why.clone() };
    }
    let sets =
        evidence.sets.iter().filter(|set| set.is_judged() && !(set.classes.is_empty() && set.inspections.is_empty()));
    let mut ground =
        if evidence.sets.is_empty() { Ground::NoTables } else { Ground::Reserved { why: Reservation::Unused } };
    for set in sets {
        let is_its = |rule: &Rule, own: &Rule, subject: &Subject| {
            rule.id == own.id && (&subject.database, &subject.prefix) == (&set.database, &set.prefix)
        };
        let is_shown = |rule: &&Rule| outcome.health.iter().any(|health| is_its(rule, health.rule, &health.subject));
        let open =
            VITAL.iter().find_map(|rule| outcome.unproven.iter().find(|open| is_its(rule, open.rule, &open.subject)));
        let in_log = polls::proof_of_health(set).filter(|_| doubts::against_health(set, evidence, true).is_none());
        ground = match (open, in_log) {
            (None, _) if VITAL.iter().all(is_shown) => {
                let seen = evidence.sets.iter().filter_map(|set| set.inspections.last());
                Ground::HealthyInSnapshot {
                    triggers: seen.map(|seen| seen.tables.triggers()).fold(0, u64::saturating_add),
                }
            }
            (_, Some(evidence)) => Ground::Healthy { evidence },
            (Some(open), None) => return Ground::Reserved { why: open.why.clone() },
            (None, None) => return Ground::NoProof,
        };
    }
    ground
}

/// The snapshot script needs InnoDB's tables, which TiDB lacks.
pub fn next_step(verdict: Verdict, findings: &[Finding], evidence: &Evidence) -> Option<Box<dyn Sentence>> {
    let is_unsure = |finding: &Finding| finding.is_problem() && finding.confidence < Confidence::Confirmed;
    let is_only_muted = findings.iter().any(|finding| finding.severity > Severity::Info);
    let is_needed = (verdict == Verdict::CannotTell && !is_only_muted) || findings.iter().any(is_unsure);
    let command = match evidence.engine {
        Some(Engine::MySql) => "`qrtz-digest snapshot mysql | mysql -h HOST -u USER -p > db.snapshot`",
        Some(Engine::Postgres) => "`qrtz-digest snapshot postgres | psql -h HOST DATABASE > db.snapshot`",
        None => "`qrtz-digest snapshot --help`",
    };
    (is_needed && evidence.snapshots.is_empty() && !evidence.is_tidb).then(|| boxed(NextStep::Snapshot { command }))
}
