//! The problems of an earlier report, as `report.json` stores them.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::problem::TrackedProblem;
use super::query_changes::RememberedQueries;
use crate::state::LastRecords;

pub const REPORT_FILE: &str = "report.json";
pub const SCHEMA_VERSION: u64 = 1;

/// The parts of `report.json` that the next run reads. The history stores them too.
#[derive(Default, Serialize, Deserialize)]
pub struct Baseline {
    #[serde(rename = "baseline")]
    pub problems: Vec<TrackedProblem>,
    #[serde(default, rename = "baseline_queries")]
    pub queries: Vec<RememberedQueries>,
    #[serde(default)]
    pub recently_fixed: Vec<TrackedProblem>,
    /// The history has a table for these.
    #[serde(default, skip_serializing)]
    pub last_records: LastRecords,
    #[serde(default)]
    pub servers: Vec<ServerName>,
}

#[derive(Serialize, Deserialize)]
pub struct ServerName {
    pub server: String,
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
        let text = match std::fs::read(folder.join(REPORT_FILE)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            text => text.map_err(BaselineError::Io)?,
        };
        match serde_json::from_slice::<Versioned>(&text).map_err(|_| BaselineError::Damaged)?.schema_version {
            version if version > SCHEMA_VERSION => Err(BaselineError::Newer { version }),
            _ => serde_json::from_slice(&text).map_err(|_| BaselineError::Damaged),
        }
    }
}
