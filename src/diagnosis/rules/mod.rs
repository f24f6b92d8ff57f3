//! The rules. Each is one file or one folder, with its explanation, causes, sentences, checks and tests.
//!
//! A check sees only the evidence and never another check's claims, so the order of the rules changes no result.

mod blind_spot;
mod config_audit;
mod cron_expression_scan;
mod crowded_schedule;
mod index_audit;
mod job_data_filter;
mod job_group_scan;
mod large_job_data;
mod lock_failure;
mod lock_wait;
mod misfires;
mod missed_firings;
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

use crate::diagnosis::prelude::*;

type Check = fn(&Evidence) -> Claims;

/// The checklist, and findings of equal severity, are listed in this order: causes before their effects.
static RULES: &[(&Rule, Check)] = &[
    (&scheduler_stalled::RULE, scheduler_stalled::check),
    (&unsafe_cluster::RULE, unsafe_cluster::check),
    (&poll_full_scan::RULE, poll_full_scan::check),
    (&trigger_backlog::RULE, trigger_backlog::check),
    (&large_job_data::RULE, large_job_data::check),
    (&lock_wait::RULE, lock_wait::check),
    (&lock_failure::RULE, lock_failure::check),
    (&statement_failure::RULE, statement_failure::check),
    (&stuck_triggers::RULE, stuck_triggers::check),
    (&table_bloat::RULE, table_bloat::check),
    (&pool_pressure::RULE, pool_pressure::check),
    (&missed_firings::RULE, missed_firings::check),
    (&crowded_schedule::RULE, crowded_schedule::check),
    (&misfires::RULE, misfires::check),
    (&job_data_filter::RULE, job_data_filter::check),
    (&job_group_scan::RULE, job_group_scan::check),
    (&cron_expression_scan::RULE, cron_expression_scan::check),
    (&table_scan::RULE, table_scan::check),
    (&index_audit::RULE, index_audit::check),
    (&config_audit::RULE, config_audit::check),
    (&stale_input::RULE, stale_input::check),
    (&blind_spot::RULE, blind_spot::check),
];

pub fn all() -> impl Iterator<Item = &'static Rule> {
    RULES.iter().map(|(rule, _)| *rule)
}

pub fn named(id: &str) -> Option<&'static Rule> {
    all().find(|rule| rule.id == id)
}

pub fn check(evidence: &Evidence) -> Claims {
    RULES.iter().map(|(_, check)| check(evidence)).fold(Claims::default(), Claims::and)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_is_explained_and_names_only_rules_and_causes_that_exist() {
        for rule in all() {
            assert!(
                [rule.title, rule.detects, rule.hurts, rule.remedy].iter().all(|text| !text.1.is_empty()),
                "{}",
                rule.id
            );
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
