//! The problems of an earlier report, as `report.json` stores them.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::absence::daily_quiet_days;
use super::matching::predecessors;
use super::problem::TrackedProblem;
use super::query_changes::RememberedQueries;
use super::watch::FollowedServer;
use crate::diagnosis::STALE_INPUT;
use crate::topology::{LastRecords, Locations, Renames};
use crate::wording::name;

pub const REPORT_FILE: &str = "report.json";
pub const SCHEMA_VERSION: u64 = 1;

/// The parts of `report.json` that the next run reads. The history stores them too.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Baseline {
    #[serde(rename = "baseline")]
    pub problems: Vec<TrackedProblem>,
    #[serde(default, rename = "baseline_queries")]
    pub queries: Vec<RememberedQueries>,
    #[serde(default, rename = "baseline_statements")]
    pub statements: Vec<FollowedServer>,
    #[serde(default)]
    pub recently_fixed: Vec<TrackedProblem>,
    /// The history has a table for these.
    #[serde(default, skip_serializing)]
    pub last_records: LastRecords,
    /// The history keeps these with the state.
    #[serde(default, skip_serializing)]
    pub locations: Locations,
    #[serde(default)]
    pub servers: Vec<ServerName>,
}

#[derive(Clone, Serialize, Deserialize)]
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

    /// Releases up to b4d77db noted no quiet days. Their logs are taken to have arrived daily until the last record.
    pub fn estimate_quiet_days(&mut self, last_records: &LastRecords) {
        for problem in self.problems.iter_mut().filter(|problem| !problem.is_only_in_snapshot) {
            let Some(lifecycle) = problem.lifecycle.as_mut().filter(|stored| stored.quiet_days_us.is_none()) else {
                continue;
            };
            let times = problem.last_seen_us.zip(last_records.get(&problem.server).copied().flatten());
            lifecycle.quiet_days_us = times.map(|(seen_us, last_us)| daily_quiet_days(seen_us, last_us));
        }
    }

    /// Where several names become one, each problem and the statements stay as the newest of those servers had them.
    pub fn rename_servers(&mut self, renames: &Renames, last_records: &LastRecords) {
        let mut newest_us = BTreeMap::new();
        for (old, new) in renames {
            let last_us = newest_us.entry(new).or_insert(last_records.get(new).copied().flatten());
            *last_us = last_records.get(old).copied().flatten().max(*last_us);
        }
        let is_outlived = |server: &String| {
            let own_us = last_records.get(server).copied().flatten();
            let newest_us = newest_us.get(renames.get(server).unwrap_or(server));
            newest_us.is_some_and(|&newest_us| own_us < newest_us || (own_us.is_none() && !server.is_empty()))
        };
        // Such a server only seemed silent, as its records went on under another name.
        self.problems.retain(|problem| problem.rule != STALE_INPUT || !is_outlived(&problem.server));
        for (old, new) in renames {
            let is_newest = !is_outlived(old);
            let [old, new] = [old, new].map(|server| name(server));
            move_problems(&mut self.problems, &old, &new);
            self.recently_fixed
                .iter_mut()
                .filter(|problem| problem.server == old)
                .for_each(|problem| problem.server.clone_from(&new));
            self.queries.retain(|query| query.server != *if is_newest { &new } else { &old });
            self.queries.iter_mut().filter(|query| query.server == old).for_each(|query| query.server.clone_from(&new));
            self.statements.retain(|followed| followed.server != *if is_newest { &new } else { &old });
            let renamed = self.statements.iter_mut().filter(|followed| followed.server == old);
            renamed.for_each(|followed| followed.server.clone_from(&new));
        }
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

fn move_problems(all: &mut Vec<TrackedProblem>, old: &str, new: &str) {
    let mut moved: Vec<_> = all.extract_if(.., |problem| problem.server == old).collect();
    if moved.is_empty() {
        return;
    }
    moved.iter_mut().for_each(|problem| problem.move_to(new));
    for (same, problem) in predecessors(all, &moved).into_iter().zip(moved) {
        match same.filter(|&index| all[index].server == new) {
            Some(index) => all[index].absorb(problem),
            None => all.push(problem),
        }
    }
}
