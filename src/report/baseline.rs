//! The problems of an earlier report, as `report.json` stores them.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::JSON;
use super::model::{Finding, Measure, SCHEMA_VERSION};
use super::query_changes::RememberedQueries;
use crate::engine::Engine;
use crate::rules::Severity;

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
    pub measures: Vec<Measure>,
    /// Empty for a single server without a name, and in reports of release 0.1.
    #[serde(default)]
    pub server: String,
    /// The end of the logs in which it was last found.
    #[serde(default)]
    pub last_seen_us: Option<i64>,
    #[serde(default)]
    pub is_only_in_snapshot: bool,
}

#[derive(Default, Deserialize)]
pub struct Baseline {
    #[serde(rename = "baseline")]
    pub problems: Vec<Remembered>,
    #[serde(default, rename = "baseline_queries")]
    pub queries: Vec<RememberedQueries>,
    #[serde(default)]
    servers: Vec<Named>,
}

#[derive(Deserialize)]
struct Named {
    server: String,
}

pub enum BaselineError {
    Newer { version: u64 },
    Damaged,
    Io(io::Error),
}

impl Baseline {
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
            server: finding.server.clone(),
            last_seen_us,
            is_only_in_snapshot: finding.is_only_in_snapshot(),
        }
    }
}
