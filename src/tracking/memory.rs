//! What earlier runs have left for this one, whether it came from a history, a state file or a report.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::baseline::Baseline;
use super::state::State;
use crate::topology::{Analysis, LastRecords, Locations, LogSeries, Naming};

#[derive(Default)]
pub struct Memory {
    /// `None` if the run is compared with nothing.
    pub baseline: Option<Baseline>,
    pub last_records: LastRecords,
    pub locations: Locations,
    /// The run is one of a series, in which servers keep their names.
    follows_servers: bool,
    server_names: BTreeSet<String>,
    /// It is `None` without a state or a history.
    processes: Option<Arc<[LogSeries]>>,
}

impl Memory {
    /// A state alone says only what was read. Servers are followed where something compares them with earlier runs: a
    /// baseline, or `--stale-after`. `server_names` has those that the stores know besides.
    pub fn new(
        mut baseline: Option<Baseline>,
        state: Option<&State>,
        mut server_names: BTreeSet<String>,
        watches_for_silence: bool,
    ) -> Self {
        let in_state = state.map(|state| (&state.servers, &state.locations)).filter(|(servers, _)| !servers.is_empty());
        let earlier = in_state.or(baseline.as_ref().map(|baseline| (&baseline.last_records, &baseline.locations)));
        let last_records = earlier.map(|(last_records, _)| last_records.clone()).unwrap_or_default();
        let follows_servers = baseline.is_some() || (state.is_some() && watches_for_silence);
        let locations = earlier.filter(|_| follows_servers).map(|(_, locations)| locations.clone()).unwrap_or_default();
        if follows_servers {
            server_names.extend(last_records.keys().filter(|name| !name.is_empty()).cloned());
        }
        if let Some(baseline) = &mut baseline {
            server_names.extend(baseline.server_names());
            baseline.estimate_quiet_days(&last_records);
        }
        let processes = state.map(|state| state.processes.as_slice().into());
        Self { baseline, last_records, locations, follows_servers, server_names, processes }
    }

    /// Adds the servers of earlier runs to what the user has said about servers.
    pub fn naming(&self, given: &Naming) -> Naming {
        Naming {
            remembers: self.follows_servers,
            known: self.server_names.clone(),
            locations: self.locations.clone(),
            series: self.processes.clone(),
            ..given.clone()
        }
    }

    /// Gives the servers the names that this run has for them, and notes where each is and when it was last heard from.
    pub fn after_reading(mut self, analysis: &Analysis, now_us: i64) -> Self {
        if let Some(baseline) = &mut self.baseline {
            baseline.rename_servers(&analysis.renames, &self.last_records);
        }
        self.last_records = analysis.last_records(self.last_records, now_us);
        if self.follows_servers {
            self.locations = analysis.locations(&self.locations, &self.last_records);
        }
        self
    }
}
