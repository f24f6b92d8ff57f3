//! The rows of the exports that have been read. An export is made anew each time, so no bookmark can follow it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::KEPT_DAYS;
use super::place::{InputPlace, may_share_server};
use crate::measures::SECOND_US;
use crate::sources::outcome::{ExportKey, ExportLink};
use crate::sources::slow_log::parse::export::repeats::{EarlierRows, HostRows};
use crate::sources::slow_log::parse::export::row_list::{Capacity, RowList};

/// The next export overlaps those that end within this time of a folder's newest one.
const RECENT_US: i64 = 2 * 86_400 * SECOND_US;
/// A recent export takes about 150 KB of the state, and an older one about 1 KB.
const RECENT: Capacity = Capacity { oldest: 100, sampled: 500, newest: 4000 };
const OLD: Capacity = Capacity { oldest: 8, sampled: 16, newest: 8 };

/// What one export held of one host.
#[derive(Serialize, Deserialize)]
struct Export {
    /// The name of the first file of those that overlap each other, without the marks of rotation.
    series: String,
    rows: Arc<RowList>,
    /// Days since the epoch.
    last_met_day: i64,
    /// A later export holds all its rows.
    #[serde(skip)]
    is_contained: bool,
}

/// State 1 lists no rows. It has only the time of each server's last record, which the next export may hold again.
#[derive(Serialize, Deserialize)]
struct LastRecord {
    /// `None` where the state does not say where the server's inputs are.
    folder: Option<String>,
    time_us: i64,
    last_met_day: i64,
}

/// This is a part of the state's format.
#[derive(Default, Serialize, Deserialize)]
pub struct Exports {
    by_folder: BTreeMap<String, Vec<Export>>,
    last_records: Vec<LastRecord>,
    #[serde(skip)]
    pub(super) today: i64,
    /// This run has no input in these folders, so their servers may have moved to any other.
    #[serde(skip)]
    vacated_folders: BTreeSet<String>,
}

impl Exports {
    /// Comes before the reading, with the place of each file of the run.
    pub fn expect(&mut self, places: impl Iterator<Item = InputPlace>) {
        if self.by_folder.is_empty() {
            return;
        }
        let folders: BTreeSet<String> = places.map(|place| place.folder).collect();
        let is_vacated = |known: &&String| !folders.iter().any(|folder| may_share_server(known, folder));
        self.vacated_folders = self.by_folder.keys().filter(is_vacated).cloned().collect();
    }

    /// Takes over the time of each server's last record from state 1, with the server's folder if that is known.
    pub(super) fn add_last_records(&mut self, servers: Vec<(Option<String>, i64)>) {
        let is_only_server = servers.len() == 1;
        for (folder, time_us) in servers {
            // Any busy server has a row at a given whole second.
            if folder.is_some() || is_only_server || time_us % SECOND_US != 0 {
                self.last_records.push(LastRecord { folder, time_us, last_met_day: self.today });
            }
        }
    }

    /// The exports that one at `place` may repeat, and the key of each.
    pub fn earlier(&self, place: &InputPlace) -> (EarlierRows, Vec<ExportKey>) {
        let is_near = |folder: &String| may_share_server(folder, &place.folder);
        let folders =
            self.by_folder.iter().filter(|(folder, _)| is_near(folder) || self.vacated_folders.contains(*folder));
        let exports = folders.flat_map(|(folder, exports)| {
            exports.iter().enumerate().map(|(index, export)| (Arc::clone(&export.rows), (folder.clone(), index)))
        });
        let (lists, keys) = exports.unzip();
        let last_records = self.last_records.iter().filter(|record| record.folder.as_ref().is_none_or(is_near));
        (EarlierRows { lists, last_records_us: last_records.map(|record| record.time_us).collect() }, keys)
    }

    /// `earlier_keys` are those that `earlier` gave.
    pub fn add(&mut self, place: &InputPlace, rows: HostRows, earlier_keys: &[ExportKey]) -> ExportLink {
        let mut keys = Vec::new();
        let mut series = None;
        for overlap in rows.overlaps {
            let (folder, index) = &earlier_keys[overlap.index];
            if let Some(export) = self.by_folder.get_mut(folder).and_then(|exports| exports.get_mut(*index)) {
                export.is_contained |= overlap.is_contained && !self.vacated_folders.contains(folder);
                series.get_or_insert_with(|| export.series.clone());
                keys.push((folder.clone(), *index));
            }
        }
        let series = series.unwrap_or_else(|| place.series.clone());
        let exports = self.by_folder.entry(place.folder.clone()).or_default();
        keys.push((place.folder.clone(), exports.len()));
        let link = ExportLink { host: rows.list.host.clone(), series: series.clone(), keys };
        exports.push(Export { series, rows: Arc::new(rows.list), last_met_day: self.today, is_contained: false });
        link
    }

    /// Keeps only what later runs need.
    pub(super) fn shrink(&mut self) {
        let first_kept_day = self.today - KEPT_DAYS;
        self.last_records.retain(|record| record.last_met_day >= first_kept_day);
        for exports in self.by_folder.values_mut() {
            exports.retain(|export| !export.is_contained && export.last_met_day >= first_kept_day);
            let newest_us = exports.iter().map(|export| export.rows.last_us).max().unwrap_or_default();
            for export in exports {
                let is_recent = export.rows.last_us >= newest_us.saturating_sub(RECENT_US);
                Arc::make_mut(&mut export.rows).shrink(if is_recent { RECENT } else { OLD });
            }
        }
        self.by_folder.retain(|_, exports| !exports.is_empty());
    }
}
