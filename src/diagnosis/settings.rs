//! What the user tells the rules.

use serde::Deserialize;

use super::finding::Finding;
use crate::sources::application::stack::is_same_task;
use crate::topology::LastRecords;

#[derive(Clone, Default)]
pub struct Settings {
    pub scan_rows: u64,
    pub pool_size: Option<u64>,
    /// These two overrule what the application's files say.
    pub workers: Option<u64>,
    pub misfire_threshold_ms: Option<u64>,
    /// `--show-literals`, which also shows the names of jobs.
    pub shows_literals: bool,
    pub mutes: Vec<Mute>,
    pub freshness: Option<Freshness>,
}

/// An entry of the config file. A field that is left out matches anything.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mute {
    pub rule: String,
    pub cause: Option<String>,
    pub server: Option<String>,
    pub database: Option<String>,
    pub job_class: Option<String>,
    pub task: Option<String>,
    pub reason: String,
}

impl Mute {
    pub fn applies_to(&self, finding: &Finding) -> bool {
        let matches = |wanted: &Option<String>, found: &str| wanted.as_ref().is_none_or(|wanted| wanted == found);
        self.rule == finding.rule.id
            && matches(&self.cause, finding.cause_id())
            && matches(&self.server, &finding.subject.server)
            && matches(&self.database, &finding.subject.database)
            && matches(&self.job_class, finding.subject.job_class().unwrap_or_default())
            && self
                .task
                .as_ref()
                .is_none_or(|wanted| finding.subject.task.as_ref().is_some_and(|task| is_same_task(wanted, task)))
    }
}

/// `--stale-after`, with what it is measured against.
#[derive(Clone)]
pub struct Freshness {
    pub limit_us: u64,
    pub now_us: i64,
    /// Each server's last record, from this run and from earlier ones.
    pub last_records: LastRecords,
}

impl Freshness {
    pub fn is_stale(&self, last_record_us: Option<i64>) -> bool {
        last_record_us.is_none_or(|last_us| self.age_us(last_us) > self.limit_us)
    }

    pub fn stale_servers(&self) -> impl Iterator<Item = &String> {
        self.last_records.iter().filter(|(_, last_us)| self.is_stale(**last_us)).map(|(server, _)| server)
    }

    pub fn age_us(&self, last_us: i64) -> u64 {
        self.now_us.saturating_sub(last_us).max(0) as u64
    }
}
