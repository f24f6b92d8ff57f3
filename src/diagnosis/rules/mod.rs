//! The rules. Each is one file or one folder, with its explanation, causes, sentences, checks and tests.
//!
//! A check sees only the evidence and never another check's claims, so the order of the rules changes no result.

mod blind_spot;
mod config_audit;
mod cron_expression_scan;
mod crowded_schedule;
mod index_audit;
mod job_blocked;
mod job_data_filter;
mod job_failure;
mod job_group_scan;
mod jvm_pressure;
mod large_job_data;
mod lock_failure;
mod lock_wait;
mod misfires;
mod missed_firings;
mod missing_lock;
mod poll_full_scan;
mod pool_pressure;
mod scheduler_stalled;
mod stale_input;
mod statement_failure;
mod stuck_triggers;
mod table_bloat;
mod table_scan;
mod trigger_backlog;
mod unsafe_cluster;

pub use stale_input::STALE_INPUT;

pub const BLIND_SPOT: &str = blind_spot::RULE.id;
pub const POOL_PRESSURE: &str = pool_pressure::RULE.id;
pub static TRIGGER_BACKLOG: &Rule = &trigger_backlog::RULE;

use crate::diagnosis::prelude::*;

/// The checklist, and findings of equal severity, are listed in this order: causes before their effects.
static RULES: &[&Rule] = &[
    &jvm_pressure::RULE,
    &job_blocked::RULE,
    &scheduler_stalled::RULE,
    &unsafe_cluster::RULE,
    &missing_lock::RULE,
    &poll_full_scan::RULE,
    &trigger_backlog::RULE,
    &large_job_data::RULE,
    &lock_wait::RULE,
    &lock_failure::RULE,
    &statement_failure::RULE,
    &stuck_triggers::RULE,
    &table_bloat::RULE,
    &pool_pressure::RULE,
    &job_failure::RULE,
    &missed_firings::RULE,
    &crowded_schedule::RULE,
    &misfires::RULE,
    &job_data_filter::RULE,
    &job_group_scan::RULE,
    &cron_expression_scan::RULE,
    &table_scan::RULE,
    &index_audit::RULE,
    &config_audit::RULE,
    &stale_input::RULE,
    &blind_spot::RULE,
];

pub fn all() -> impl Iterator<Item = &'static Rule> {
    RULES.iter().copied()
}

pub fn named(id: &str) -> Option<&'static Rule> {
    all().find(|rule| rule.id == id)
}

pub fn check(evidence: &Evidence) -> Claims {
    all().flat_map(|rule| rule.checks).map(|check| check(evidence)).fold(Claims::default(), Claims::and)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_is_explained_and_names_only_rules_and_causes_that_exist() {
        for rule in all() {
            assert!(
                [rule.title, rule.detects, rule.example, rule.hurts, rule.remedy].iter().all(|text| !text.1.is_empty()),
                "{}",
                rule.id
            );
            assert!(rule.vague_causes.iter().all(|id| rule.causes.iter().any(|cause| cause.id == *id)), "{}", rule.id);
            for label in rule
                .effects
                .iter()
                .flat_map(|&(causes, effects)| causes.iter().chain(effects))
                .chain(rule.mistaken_for)
                .chain(rule.continues)
                .chain(rule.contradicts)
            {
                let mut parts = label.split(':');
                let causes = parts.next().and_then(named).expect(label).causes;
                assert!(parts.all(|id| causes.iter().any(|cause| cause.id == id)), "{label}");
            }
        }
    }
}
