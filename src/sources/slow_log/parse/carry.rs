//! The state that crosses records, and so blocks. Each block passes through it in file order.

use std::collections::BTreeMap;

use bumpalo::Bump;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::event::{Event, Kind, Open};
use super::export::Origins;
use super::postgres::{Backends, SavedBackend};
use crate::engine::{Engine, Version};

pub struct Carry {
    engine: Engine,
    lines: u64,
    /// MySQL writes `use db` only when the database differs from the previous record's.
    database: Vec<u8>,
    /// The host whose records came last, and the databases of the others.
    host: u16,
    other_databases: HashMap<u16, Vec<u8>>,
    server_version: String,
    /// The hash of the last one. InnoDB's status prints it again each time, until there is another.
    last_deadlock: u64,
    backends: Backends,
    origins: Option<Origins>,
}

/// What the next run needs of a `Carry`. This is part of the state file's format.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SavedCarry {
    pub lines: u64,
    database: String,
    server_version: String,
    #[serde(default)]
    last_deadlock: u64,
    backends: Vec<SavedBackend>,
    /// The names of `Event::host`, so that each host has the same number in the next run.
    #[serde(default)]
    pub hosts: Vec<String>,
    #[serde(default)]
    last_host: u16,
    #[serde(default)]
    other_databases: BTreeMap<u16, String>,
}

impl Carry {
    pub fn resume(engine: Engine, saved: SavedCarry, origins: Option<Origins>) -> Self {
        let SavedCarry { lines, database, server_version, last_deadlock, backends, last_host, other_databases, .. } =
            saved;
        Self {
            engine,
            lines,
            database: database.into_bytes(),
            host: last_host,
            other_databases: other_databases.into_iter().map(|(host, name)| (host, name.into_bytes())).collect(),
            server_version,
            last_deadlock,
            backends: Backends::resume(backends),
            origins,
        }
    }

    /// `redact` removes the literals from statements that still wait for their durations.
    pub fn save(&self, redact: impl Fn(&[u8]) -> String) -> SavedCarry {
        SavedCarry {
            lines: self.lines,
            database: String::from_utf8_lossy(&self.database).into_owned(),
            server_version: self.server_version.clone(),
            last_deadlock: self.last_deadlock,
            backends: self.backends.save(redact),
            hosts: self.origins.as_ref().map(Origins::host_names).unwrap_or_default(),
            last_host: self.host,
            other_databases: (self.other_databases.iter())
                .map(|(&host, name)| (host, String::from_utf8_lossy(name).into_owned()))
                .collect(),
        }
    }

    pub fn server_version(&self) -> &str {
        &self.server_version
    }

    /// Gives the events of the next block, which holds `line_count` lines, their places, databases and partners.
    #[inline(never)] // It runs in turn, so a profile should show its share.
    pub fn resolve<'a>(&mut self, events: &mut Vec<Event<'a>>, line_count: u64, arena: &'a Bump) {
        let mut first_line = self.lines + 1;
        self.lines = self.lines.saturating_add(line_count);
        if let Some(origins) = &mut self.origins {
            origins.restore(events, std::mem::take(&mut first_line), self.lines);
        }
        match self.engine {
            Engine::MySql => self.fill_databases(events, first_line, arena),
            Engine::Postgres => self.backends.pair(events, first_line, arena),
        }
    }

    /// The events that were held back for a partner that never came.
    pub fn finish<'a>(&mut self, arena: &'a Bump) -> Vec<Event<'a>> {
        self.backends.finish(arena)
    }

    fn fill_databases<'a>(&mut self, events: &mut [Event<'a>], first_line: u64, arena: &'a Bump) {
        let mut database: &[u8] = arena.alloc_slice_copy(&self.database);
        let mut stamps_start = mariadb_stamps_start(&self.server_version);
        for event in events {
            event.line += first_line;
            if event.host != self.host {
                self.other_databases.insert(std::mem::replace(&mut self.host, event.host), database.to_vec());
                database = arena.alloc_slice_copy(&self.other_databases.remove(&event.host).unwrap_or_default());
            }
            match event.kind {
                Kind::Open(Open::Use) => database = event.sql,
                Kind::Open(Open::Banner) => {
                    database = b"";
                    self.server_version = String::from_utf8_lossy(event.sql).into_owned();
                    stamps_start = mariadb_stamps_start(&self.server_version);
                }
                Kind::Failed if std::mem::replace(&mut self.last_deadlock, event.text_hash) == event.text_hash => {
                    event.kind = Kind::Open(Open::Spent);
                }
                _ => event.database = event.database.or(Some(database)),
            }
            if let Some(stamp) = event.end.as_mut().filter(|end| event.is_mariadb && stamps_start && end.whole_second) {
                stamp.us = stamp.us.saturating_add_unsigned(event.duration_us);
            }
        }
        database.clone_into(&mut self.database);
    }
}

/// From the releases of February 2024 on, MariaDB stamps a record with its start. A log without a banner is taken to be
/// from one of those.
fn mariadb_stamps_start(version: &str) -> bool {
    const FIRST_RELEASES: [[u64; 3]; 7] =
        [[10, 5, 24], [10, 6, 17], [10, 11, 7], [11, 0, 5], [11, 1, 4], [11, 2, 3], [11, 3, 2]];
    Version::of(version).is_none_or(|Version { numbers, .. }| {
        numbers >= [11, 4, 0] || FIRST_RELEASES.iter().any(|first| first[..2] == numbers[..2] && numbers >= *first)
    })
}
