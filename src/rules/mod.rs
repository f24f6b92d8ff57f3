//! From a digest to findings. Nothing here knows a log format or an output format.
//!
//! A new rule is one file here that defines a `RULE`, and its `mod` line and list entry below.

mod evidence;
mod finding;
mod shared;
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
mod table_scan;
mod trigger_backlog;

pub use evidence::{Evidence, LogFacts, Settings};
pub use finding::{Assessment, Confidence, Figure, Finding, Health, Scope, Severity};

use crate::lang::Text;

/// Findings of equal severity are listed in this order: causes before their effects.
pub static RULES: &[&Rule] = &[
    &poll_full_scan::RULE,
    &trigger_backlog::RULE,
    &lock_wait::RULE,
    &lock_failure::RULE,
    &pool_pressure::RULE,
    &job_data_filter::RULE,
    &job_group_scan::RULE,
    &cron_expression_scan::RULE,
    &table_scan::RULE,
    &index_audit::RULE,
    &blind_spot::RULE,
];

pub struct Rule {
    pub id: &'static str,
    pub title: Text,
    /// `explain` and `docs/rules.md` print these.
    pub detects: Text,
    pub hurts: Text,
    pub remedy: Text,
    pub causes: &'static [(&'static str, Text)],
    check: fn(&Evidence, &mut Assessment),
}

impl Rule {
    pub fn named(id: &str) -> Option<&'static Self> {
        RULES.iter().copied().find(|rule| rule.id == id)
    }
}

/// Worst first.
pub fn assess(evidence: &Evidence) -> Assessment {
    let mut assessment = Assessment::default();
    RULES.iter().for_each(|rule| (rule.check)(evidence, &mut assessment));
    let place = |finding: &Finding| RULES.iter().position(|rule| rule.id == finding.rule.id);
    assessment.findings.sort_by_key(|finding| {
        (std::cmp::Reverse(finding.severity), place(finding), std::cmp::Reverse(finding.time_us))
    });
    assessment
}
