//! The problems of an earlier report, as `report.json` stores them.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::query_changes::RememberedQueries;
use crate::diagnosis::Severity;
use crate::engine::Engine;
use crate::report::model::document::{Finding, Measure, Report, SCHEMA_VERSION};
use crate::report::writers::file::JSON;
use crate::state::LastRecords;

/// A problem as the next run needs to know it. This is a stored format.
#[derive(Clone, Serialize, Deserialize)]
pub struct Remembered {
    pub rule: String,
    pub cause: String,
    pub severity: Severity,
    pub engine: Option<Engine>,
    pub database: String,
    pub is_only_database: bool,
    pub schedulers: Vec<String>,
    pub table_prefix: String,
    pub table: String,
    pub query_id: String,
    /// With a `life`, these and the severity are as they were last reported.
    pub measures: Vec<Measure>,
    #[serde(default)]
    pub is_muted: bool,
    /// Only with `--history` or `--only-changes`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub life: Option<Life>,
    /// Empty for a single server without a name, and in reports of release 0.1.
    #[serde(default)]
    pub server: String,
    /// The end of the logs in which it was last found.
    #[serde(default)]
    pub last_seen_us: Option<i64>,
    #[serde(default)]
    pub is_only_in_snapshot: bool,
}

/// From when a problem is first found until it is fixed. One that comes back starts a new life.
#[derive(Clone, Serialize, Deserialize)]
pub struct Life {
    pub id: i64,
    pub first_seen_us: i64,
    /// `None` if it has always been muted.
    pub last_reported_us: Option<i64>,
    pub fixed_us: Option<i64>,
    /// It came back soon after an earlier fix.
    pub has_relapsed: bool,
}

/// The parts of `report.json` that the next run reads. The history stores them too.
#[derive(Default, Serialize, Deserialize)]
pub struct Baseline {
    #[serde(rename = "baseline")]
    pub problems: Vec<Remembered>,
    #[serde(default, rename = "baseline_queries")]
    pub queries: Vec<RememberedQueries>,
    #[serde(default)]
    pub recently_fixed: Vec<Remembered>,
    /// The history has a table for these.
    #[serde(default, skip_serializing)]
    pub last_records: LastRecords,
    #[serde(default)]
    servers: Vec<Named>,
}

#[derive(Serialize, Deserialize)]
struct Named {
    server: String,
}

pub enum BaselineError {
    Newer { version: u64 },
    Damaged,
    Io(io::Error),
}

impl Baseline {
    /// What `read` would find once the report is written.
    pub fn after(report: &Report) -> Self {
        Self {
            problems: report.baseline.clone(),
            queries: report.baseline_queries.clone(),
            recently_fixed: report.recently_fixed.clone(),
            last_records: report.last_records.clone(),
            servers: report.servers.iter().map(|row| Named { server: row.server.clone() }).collect(),
        }
    }

    pub fn server_names(&self) -> BTreeSet<String> {
        let names =
            self.servers.iter().map(|row| &row.server).chain(self.problems.iter().map(|problem| &problem.server));
        names.filter(|name| !name.is_empty()).cloned().collect()
    }

    /// A folder without a report is the first night.
    pub fn read(folder: &Path) -> Result<Self, BaselineError> {
        #[derive(Deserialize)]
        struct Versioned {
            schema_version: u64,
        }
        let text = match std::fs::read(folder.join(JSON)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            text => text.map_err(BaselineError::Io)?,
        };
        match serde_json::from_slice::<Versioned>(&text).map_err(|_| BaselineError::Damaged)?.schema_version {
            version if version > SCHEMA_VERSION => Err(BaselineError::Newer { version }),
            _ => serde_json::from_slice(&text).map_err(|_| BaselineError::Damaged),
        }
    }
}

impl Remembered {
    pub fn of(finding: &Finding, last_seen_us: Option<i64>) -> Self {
        Self {
            rule: finding.rule.to_owned(),
            cause: finding.cause.to_owned(),
            severity: finding.severity,
            engine: finding.engine,
            database: finding.database.clone(),
            is_only_database: finding.is_only_database,
            schedulers: finding.schedulers.clone(),
            table_prefix: finding.table_prefix.clone(),
            table: finding.table.to_owned(),
            query_id: finding.query_id.clone(),
            measures: finding.measures.clone(),
            is_muted: finding.muted.is_some(),
            life: None,
            server: finding.server.clone(),
            last_seen_us,
            is_only_in_snapshot: finding.is_only_in_snapshot(),
        }
    }
}
