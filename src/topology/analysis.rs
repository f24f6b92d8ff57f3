//! All inputs of one run, sorted into servers, and when each server was last heard from.

use std::collections::{BTreeMap, BTreeSet};

use super::application::LogSeries;
use super::names::Renames;
use super::naming::Locations;
use super::servers::Server;
use crate::sources::outcome::Input;
use crate::sources::slow_log::digest::Position;

/// The time of each server's newest record or snapshot, in microseconds since the epoch. `None` if it has had none.
pub type LastRecords = BTreeMap<String, Option<i64>>;

#[derive(Default)]
pub struct Analysis {
    /// The servers are in the order of their names.
    pub servers: Vec<Server>,
    /// The logs are in the order of the inputs.
    pub logs: Vec<Input>,
    pub renames: Renames,
    /// What later runs need to know of the application's processes. It is empty unless the run is one of a series.
    pub series: Vec<LogSeries>,
}

impl Analysis {
    pub fn log_at(&self, position: Position) -> Option<&Input> {
        let index = self.logs.binary_search_by_key(&Position { line: 0, ..position }, |log| log.position);
        index.ok().map(|index| &self.logs[index])
    }

    /// The servers of which some input could not be read. A lost file that belongs to no server can be any server's.
    pub fn servers_with_lost_input(&self) -> impl Iterator<Item = &Server> {
        let lost: BTreeSet<Position> =
            self.logs.iter().filter(|log| log.lost_input()).map(|log| log.position).collect();
        let placed: BTreeSet<Position> = self.servers.iter().flat_map(Server::files).collect();
        let may_be_any = !lost.is_subset(&placed);
        self.servers.iter().filter(move |server| may_be_any || server.files().any(|file| lost.contains(&file)))
    }

    /// `earlier`, brought up to date. A time in the future counts as now, or it would hide any later silence.
    pub fn last_records(&self, mut earlier: LastRecords, now_us: i64) -> LastRecords {
        for (old, new) in &self.renames {
            if let Some(old_us) = earlier.remove(old).flatten() {
                let last_us = earlier.entry(new.clone()).or_default();
                *last_us = Some(old_us).max(*last_us);
            }
        }
        let watched: Vec<&Server> = self.servers.iter().filter(|server| server.is_watched()).collect();
        // A single server has no name. Once there are several, it goes on under its folder's.
        if watched.iter().any(|server| !server.name.is_empty()) {
            earlier.remove("");
        }
        // A path that cannot be read is no new server beside the named ones.
        let has_names = earlier.keys().any(|name| !name.is_empty());
        for server in watched
            .into_iter()
            .filter(|candidate| !(has_names && candidate.name.is_empty() && candidate.engine.is_none()))
        {
            let last_us = earlier.entry(server.name.clone()).or_default();
            *last_us = server.last_record_us().map(|own_us| own_us.min(now_us)).max(*last_us);
        }
        earlier
    }

    /// `earlier`, brought up to date. A server without input is kept as long as it has a last record.
    pub fn locations(&self, earlier: &Locations, last_records: &LastRecords) -> Locations {
        let kept = earlier.iter().filter(|(name, _)| last_records.contains_key(*name));
        // A path that cannot be read says nothing of where a known server is.
        let is_placed = |server: &&Server| {
            server.has_input() && (server.location.engine.is_some() || !earlier.contains_key(&server.name))
        };
        let present = self.servers.iter().filter(is_placed).map(|server| (&server.name, &server.location));
        kept.chain(present).map(|(name, location)| (name.clone(), location.clone())).collect()
    }

    /// Adds those of `names` that are not there as servers without evidence.
    pub fn add_absent<'n>(&mut self, names: impl Iterator<Item = &'n String>, locations: &Locations) {
        for name in names {
            if let Err(index) = self.servers.binary_search_by(|server| server.name.cmp(name)) {
                let location = locations.get(name).cloned().unwrap_or_default();
                self.servers.insert(index, Server { name: name.clone(), location, ..Server::default() });
            }
        }
    }
}
