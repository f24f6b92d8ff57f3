//! One server, with all the evidence that this run has of it.

use std::sync::Arc;

use super::application::Application;
use super::naming::{Location, Naming};
use super::series::{Part, Series};
use crate::engine::Engine;
use crate::measures::{Merge, Span};
use crate::sources::application::log::Dating;
use crate::sources::slow_log::digest::{Digest, Position};
use crate::sources::snapshot::Snapshot;
use crate::sql::catalog::Catalog;

#[derive(Default)]
pub struct Server {
    pub name: String,
    /// `None` if all its logs were empty or lost.
    pub engine: Option<Engine>,
    pub digest: Digest,
    pub parts: Vec<Part>,
    /// Its dumps, by their place in `Naming::schemas`.
    pub schemas: Vec<usize>,
    /// Oldest first, each with the input that holds it.
    pub snapshots: Vec<(Position, Arc<Snapshot>)>,
    /// The application's tables, from its snapshots and its dumps.
    pub catalog: Catalog,
    pub application: Application,
    pub location: Location,
    /// An earlier run knew it at this location.
    pub is_known: bool,
}

impl Server {
    /// The time of its newest record or snapshot. The application's log counts too.
    pub fn last_record_us(&self) -> Option<i64> {
        let snapshot_us = self.snapshots.last().map(|(_, snapshot)| snapshot.ended_ms.saturating_mul(1000));
        let dated = self.application.logs().filter(|series| series.stream.clock.dating != Dating::Missing);
        self.span().last().max(snapshot_us).max(dated.filter_map(|series| series.stream.span.last()).max())
    }

    /// Whether it has a kind of input that is expected to go on.
    pub fn is_watched(&self) -> bool {
        // Nobody expects more of a file that someone left above the servers' folders.
        (self.has_input() || self.application.logs().next().is_some()) && !self.location.is_stray
    }

    /// The time that its slow logs cover.
    pub fn span(&self) -> Span {
        Span::sum(self.parts.iter().map(|part| &part.totals.span))
    }

    /// It has a log or a snapshot, even an empty one. A schema dump and the application's files do not count.
    pub fn has_input(&self) -> bool {
        !self.parts.is_empty() || !self.snapshots.is_empty()
    }

    /// Its slow logs, its snapshots and the application's files.
    pub fn files(&self) -> impl Iterator<Item = Position> {
        let snapshots = self.snapshots.iter().map(|(position, _)| *position);
        let all = self.parts.iter().map(|part| part.log).chain(snapshots).chain(self.application.files());
        all.map(|position| Position { line: 0, ..position })
    }

    /// Its name, or for a single server without one, whatever best tells a reader which server it is.
    pub fn description(&self) -> String {
        let Location { folder, root_depth, host, .. } = &self.location;
        let subfolder = folder.get(*root_depth).filter(|_| *root_depth > 0).map(String::as_str);
        let hostname = self.snapshots.last().and_then(|(_, snapshot)| snapshot.setting("hostname"));
        let mut names = [Some(&*self.name), subfolder, Some(host), hostname].into_iter().flatten();
        let path = || folder.iter().map(|name| format!("/{name}")).collect();
        names.find(|name| !name.is_empty()).map_or_else(path, str::to_owned)
    }

    /// For each table the newest snapshot that has it wins, and a dump comes last. One snapshot need not have them all, as on
    /// PostgreSQL it covers one database.
    pub(super) fn fill_catalog(&mut self, naming: &Naming) {
        for (_, snapshot) in self.snapshots.iter().rev() {
            let version = Some(snapshot.server.version.clone()).filter(|version| !version.is_empty());
            self.catalog.fill_from(Catalog { tables: snapshot.application_tables.clone(), version });
        }
        // The rules would take a snapshot that did not look for Quartz's tables for one that found none.
        self.snapshots.retain(|(_, snapshot)| !snapshot.is_catalog_only);
        for &index in &self.schemas {
            self.catalog.fill_from(naming.schemas[index].1.catalog());
        }
    }

    pub(super) fn add_series(&mut self, engine: Engine, series: Series) {
        self.engine = Some(engine);
        self.location.files.extend(series.has_records().then_some(series.name));
        match self.parts.is_empty() {
            true => self.digest = series.digest,
            false => self.digest.add_file(series.digest),
        }
        self.parts.extend(series.parts);
    }
}
