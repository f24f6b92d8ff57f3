//! All inputs of one run, sorted into servers, and when each server was last heard from.

use super::servers::Server;
use crate::sources::outcome::Log;
use crate::sources::slow_log::digest::Position;
use crate::state::LastRecords;

#[derive(Default)]
pub struct Analysis {
    /// In the order of their names.
    pub servers: Vec<Server>,
    /// In the order of the inputs.
    pub logs: Vec<Log>,
}

impl Analysis {
    pub fn log_at(&self, position: Position) -> Option<&Log> {
        let index = self.logs.binary_search_by_key(&Position { line: 0, ..position }, |log| log.position);
        index.ok().map(|index| &self.logs[index])
    }

    /// `earlier`, brought up to date. A time in the future counts as now, or it would hide any later silence.
    pub fn last_records(&self, mut earlier: LastRecords, now_us: i64) -> LastRecords {
        let watched: Vec<&Server> = self.servers.iter().filter(|server| !server.parts.is_empty()).collect();
        // A single server has no name. Once there are several, it goes on under its folder's.
        if watched.iter().any(|server| !server.name.is_empty()) {
            earlier.remove("");
        }
        // A path that cannot be read is no new server beside the named ones.
        let has_names = earlier.keys().any(|name| !name.is_empty());
        for server in watched.into_iter().filter(|own| !(has_names && own.name.is_empty() && own.engine.is_none())) {
            let last_us = earlier.entry(server.name.clone()).or_default();
            *last_us = server.last_record_us().map(|own_us| own_us.min(now_us)).max(*last_us);
        }
        earlier
    }

    /// Adds those of `names` that are not there as servers without evidence.
    pub fn add_absent<'n>(&mut self, names: impl Iterator<Item = &'n String>) {
        for name in names {
            if let Err(place) = self.servers.binary_search_by(|server| server.name.cmp(name)) {
                self.servers.insert(place, Server::default());
                self.servers[place].name.clone_from(name);
            }
        }
    }
}
