//! Joins the logs that surely come from one server, as soon as they are read, so that few digests are held at once.
//!
//! A series is the rotated copies of one file in one folder, with one engine and host, that follow each other in time.

use std::collections::BTreeMap;

use super::places::{Folder, Place};
use crate::engine::Engine;
use crate::measures::SECOND_US;
use crate::sources::outcome::{ExportKey, Input};
use crate::sources::slow_log::digest::{Digest, Position, Totals};
use crate::sources::slow_log::workers::HostDigest;

/// Files overlap by a little where one was rotated, as times are rounded and some mark a statement's start.
const ROTATION_OVERLAP_US: i64 = 3 * SECOND_US;
/// No rotation explains an overlap of this length, however long the files are.
const CLEAR_OVERLAP_US: i64 = 600 * SECOND_US;
/// Past this many names in one folder, the names are taken to be generated, and only time tells servers apart.
const MAX_NAMED_SERIES: usize = 32;
/// Files are read in the order of their paths, so only a server's few kinds of log take turns.
const MAX_OPEN_SERIES: usize = 4;

/// What one log holds of a server.
#[derive(Clone)]
pub struct Part {
    pub log: Position,
    /// The host's number in its log, as in `Execution::host`.
    pub host: u16,
    pub totals: Totals,
    /// Exports that share rows have a key in common.
    pub export_keys: Vec<ExportKey>,
}

impl Part {
    /// One server writes one log at a time. A copy of the same log is no sign of a second server, and neither is an
    /// export that shares its rows.
    fn clearly_overlaps(&self, other: &Self) -> bool {
        let shares_rows = || self.export_keys.iter().any(|key| other.export_keys.contains(key));
        let one = &self.totals;
        let other = &other.totals;
        let Some(((first, last), (from, to))) = one.span.bounds().zip(other.span.bounds()) else { return false };
        let shared_us = last.min(to) - first.max(from);
        shared_us > ROTATION_OVERLAP_US
            && (shared_us > CLEAR_OVERLAP_US || shared_us >= (last - first).min(to - from) / 2)
            && (one.statements, one.time_us, one.rows_examined, one.span)
                != (other.statements, other.time_us, other.rows_examined, other.span)
            && !shares_rows()
    }
}

pub struct Series {
    pub name: String,
    pub digest: Digest,
    pub parts: Vec<Part>,
}

impl Series {
    pub fn overlaps(&self, parts: &[Part]) -> bool {
        self.parts.iter().any(|known| parts.iter().any(|part| known.clearly_overlaps(part)))
    }

    /// False where its logs are empty, or were all read by earlier runs.
    pub fn has_records(&self) -> bool {
        self.parts.iter().any(|part| part.totals.statements > 0) || !self.digest.classes(|_| true).is_empty()
    }

    pub fn append(&mut self, other: Self) {
        self.digest.add_file(other.digest);
        self.parts.extend(other.parts);
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin {
    pub folder: Folder,
    pub root_depth: usize,
    pub engine: Engine,
    pub host: String,
}

/// Adds `new` to the series of its name that is free at its time, or else as a series of its own. Returns its index.
pub fn add_series(all: &mut Vec<Series>, new: Series) -> usize {
    let ignores_names = all.len() >= MAX_NAMED_SERIES;
    let free = |needs_name: bool| {
        all.iter().position(|series| (series.name == new.name || !needs_name) && !series.overlaps(&new.parts))
    };
    let Some(index) = free(true).or_else(|| ignores_names.then(|| free(false)).flatten()) else {
        all.push(new);
        return all.len() - 1;
    };
    all[index].append(new);
    index
}

#[derive(Default)]
pub struct AllSeries {
    pub by_origin: BTreeMap<Origin, Vec<Series>>,
    /// The series that were added to last, the oldest first. The digests of all others are packed.
    open: Vec<(Origin, usize)>,
}

impl AllSeries {
    pub fn add(&mut self, log: &Input, place: &Place, host: HostDigest) {
        let Some(engine) = log.engine else { return };
        let (folder, root_depth) = place.sorted_under();
        let link = log.export_links.iter().find(|link| link.host == host.name);
        let name = link.map_or(&place.series, |link| &link.series).clone();
        let export_keys = link.map(|link| link.keys.clone()).unwrap_or_default();
        let origin = Origin { folder, root_depth, engine, host: host.name };
        let parts = vec![Part { log: log.position, host: host.number, totals: host.totals, export_keys }];
        self.add_series(origin, Series { name, digest: host.digest, parts });
    }

    pub fn merge(&mut self, other: Self) {
        for (origin, series) in other.by_origin {
            series.into_iter().for_each(|series| self.add_series(origin.clone(), series));
        }
    }

    pub fn pack(&mut self) {
        self.by_origin.values_mut().flatten().for_each(|series| series.digest.pack());
    }

    fn add_series(&mut self, origin: Origin, series: Series) {
        let index = add_series(self.by_origin.entry(origin.clone()).or_default(), series);
        let key = (origin, index);
        self.open.retain(|open| *open != key);
        self.open.push(key);
        if self.open.len() > MAX_OPEN_SERIES {
            let (origin, index) = self.open.remove(0);
            self.by_origin.entry(origin).or_default()[index].digest.pack();
        }
    }
}
