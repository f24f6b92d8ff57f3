//! From one server's digest and snapshots to its findings and its verdict. Nothing here knows a log format or an output format.
//!
//! A rule is a file here with its `RULE` and its `check`, and a file in `sentences/` with what it can say. Each check
//! sees only the evidence, so the order of the rules changes no result.

mod cause;
mod checklist;
mod evidence;
mod finding;
mod inspection;
mod merge;
mod rule;
mod sentences;
mod shared;
mod sql;
mod verdict;

#[cfg(test)]
mod properties;
#[cfg(test)]
mod testing;

mod blind_spot;
mod cron_expression_scan;
mod index_audit;
mod job_data_filter;
mod job_group_scan;
mod lock_failure;
mod lock_wait;
mod poll_full_scan;
mod pool_pressure;
mod scheduler_stalled;
mod stale_input;
mod statement_failure;
mod stuck_triggers;
mod table_bloat;
mod table_scan;
mod trigger_backlog;

use std::cmp::Reverse;

pub use checklist::CheckStatus;
pub use evidence::{Evidence, LogFacts, Settings};
pub use finding::{Clears, Confidence, Figure, Finding, Proof, Severity, Subject};
pub use merge::Mute;
pub use rule::Rule;
pub use sentences::{Observation, Sentence, Source};
pub use stale_input::{Freshness, STALE_INPUT};
pub use verdict::Verdict;

use finding::Outcome;

type Check = fn(&Evidence) -> Outcome;

/// Findings of equal severity are listed in this order: causes before their effects.
static RULES: &[(&Rule, Check)] = &[
    (&scheduler_stalled::RULE, scheduler_stalled::check),
    (&poll_full_scan::RULE, poll_full_scan::check),
    (&trigger_backlog::RULE, trigger_backlog::check),
    (&lock_wait::RULE, lock_wait::check),
    (&lock_failure::RULE, lock_failure::check),
    (&statement_failure::RULE, statement_failure::check),
    (&stuck_triggers::RULE, stuck_triggers::check),
    (&table_bloat::RULE, table_bloat::check),
    (&pool_pressure::RULE, pool_pressure::check),
    (&job_data_filter::RULE, job_data_filter::check),
    (&job_group_scan::RULE, job_group_scan::check),
    (&cron_expression_scan::RULE, cron_expression_scan::check),
    (&table_scan::RULE, table_scan::check),
    (&index_audit::RULE, index_audit::check),
    (&stale_input::RULE, stale_input::check),
    (&blind_spot::RULE, blind_spot::check),
];

/// The part of the rules above that reads snapshots, where a rule reads logs too.
static SNAPSHOT_CHECKS: &[Check] = &[
    inspection::poll::check,
    inspection::backlog::check,
    inspection::locks::check,
    inspection::failures::check,
    inspection::pool::check,
    inspection::scans::check,
    inspection::blind_spots::check,
];

pub fn all() -> impl Iterator<Item = &'static Rule> {
    RULES.iter().map(|(rule, _)| *rule)
}

pub fn named(id: &str) -> Option<&'static Rule> {
    all().find(|rule| rule.id == id)
}

/// What the rules conclude about one server.
pub struct Assessment {
    pub verdict: Verdict,
    /// Why it is healthy, or why the evidence cannot tell. With problems, the worst finding says it.
    pub ground: Option<Box<dyn Sentence>>,
    /// Worst first.
    pub findings: Vec<Finding>,
    pub health: Vec<Proof>,
    pub checklist: Vec<checklist::Check>,
    pub has_snapshot: bool,
    /// How to take a snapshot, where the logs alone cannot tell.
    pub next_step: Option<Box<dyn Sentence>>,
}

/// The order in which findings are listed, within one server or across several.
pub fn rank(finding: &Finding) -> impl Ord + use<> {
    let place = all().position(|rule| rule.id == finding.rule.id);
    (!finding.is_problem(), Reverse(finding.severity), place, Reverse(finding.time_us))
}

pub fn assess(evidence: &Evidence) -> Assessment {
    let checks = RULES.iter().map(|(_, check)| check).chain(SNAPSHOT_CHECKS);
    let mut outcome = merge::outcomes(checks.map(|check| check(evidence)), evidence);
    outcome.findings.sort_by_cached_key(rank);
    let (verdict, ground) = verdict::decide(&outcome, evidence);
    Assessment {
        verdict,
        ground,
        checklist: checklist::of(&outcome, evidence),
        has_snapshot: !evidence.snapshots.is_empty(),
        next_step: verdict::next_step(verdict, &outcome.findings, evidence),
        findings: outcome.findings,
        health: outcome.health,
    }
}
