//! From a digest to findings. Nothing here knows a log format or an output format.
//!
//! A new rule is one file here that defines a `RULE`, and its line in the list below.

mod evidence;
mod finding;
mod shared;
#[cfg(test)]
mod testing;

pub use evidence::{Evidence, LogFacts, Settings};
pub use finding::{Assessment, Confidence, Figure, Finding, Health, Scope, Severity};

use crate::lang::Text;

crate::roster::roster! {
    /// Findings of equal severity are listed in this order: causes before their effects.
    RULES: Rule = the RULE of each in [
        poll_full_scan,
        trigger_backlog,
        lock_wait,
        lock_failure,
        pool_pressure,
        job_data_filter,
        job_group_scan,
        cron_expression_scan,
        table_scan,
        index_audit,
        blind_spot,
    ]
}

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
