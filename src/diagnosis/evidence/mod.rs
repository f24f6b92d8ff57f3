//! Everything that rules may look at: one server's digest and snapshots, arranged by set of Quartz tables.

pub mod episodes;
pub mod inspection;
mod table_set;
pub mod timing;
pub mod waiting;

pub use inspection::Inspection;
pub use table_set::TableSet;

use super::finding::Subject;
use super::merge::Mute;
use crate::engine::{Engine, Product, Version};
use crate::measures::{Merge, Span};
use crate::sources::slow_log::digest::{Digest, EventKind, Totals};
use crate::sources::snapshot::Snapshot;
use crate::sql::definition;

#[derive(Default)]
pub struct Settings {
    pub scan_rows: u64,
    pub pool_size: Option<u64>,
    pub mutes: Vec<Mute>,
    pub freshness: Option<super::Freshness>,
}

/// What one log shows of its server.
pub struct LogFacts<'a> {
    pub server_version: &'a str,
    pub totals: &'a Totals,
    /// Some or all of it could not be read.
    pub is_lost: bool,
}

pub struct Evidence<'a> {
    server: &'a str,
    pub(super) engine: Option<Engine>,
    pub(super) digest: &'a Digest,
    pub(super) logs: Vec<LogFacts<'a>>,
    pub(super) settings: &'a Settings,
    pub(super) sets: Vec<TableSet<'a>>,
    /// Oldest first.
    pub(super) snapshots: Vec<&'a Snapshot>,
    pub(super) is_tidb: bool,
    pub(super) has_crashed: bool,
    is_incomplete: bool,
}

impl<'a> Evidence<'a> {
    pub fn new(
        server: &'a str,
        engine: Option<Engine>,
        digest: &'a Digest,
        logs: Vec<LogFacts<'a>>,
        dumped: Vec<&'a definition::Table>,
        snapshots: Vec<&'a Snapshot>,
        settings: &'a Settings,
    ) -> Self {
        let end_us = Span::sum(logs.iter().map(|log| &log.totals.span)).last();
        let is_incomplete = logs.iter().any(|log| log.is_lost || log.totals.is_sampled);
        let mut versions = logs.iter().filter_map(|log| Version::of(log.server_version));
        let is_tidb = versions.any(|version| version.product == Product::TiDb);
        let mut sets = table_set::all(server, digest, &dumped, end_us);
        snapshots.iter().for_each(|snapshot| table_set::add_snapshot(&mut sets, server, snapshot, end_us));
        sets.iter_mut().for_each(|set| set.is_tidb = is_tidb);
        let has_crashed =
            digest.events.keys().any(|key| matches!(key.kind, EventKind::Crash | EventKind::CrashRecovery));
        Self { server, engine, digest, logs, settings, sets, snapshots, is_tidb, has_crashed, is_incomplete }
    }

    /// The whole server.
    pub(super) fn subject(&self) -> Subject {
        Subject { server: self.server.to_owned(), engine: self.engine, ..Subject::default() }
    }

    /// The sets that the logs show, and not only a schema.
    pub(super) fn logged_sets(&self) -> impl Iterator<Item = &TableSet<'a>> {
        self.sets.iter().filter(|set| !set.classes.is_empty())
    }

    pub(super) fn statements(&self) -> u64 {
        self.logs.iter().map(|log| log.totals.statements).sum()
    }

    /// The shortest statement in any of the logs.
    pub(super) fn shortest_us(&self) -> Option<u64> {
        self.logs.iter().filter_map(|log| log.totals.shortest_us).min()
    }

    /// Some input was lost, or a log is only a sample.
    pub(super) fn is_incomplete(&self) -> bool {
        self.is_incomplete
    }
}
