//! Sorts the inputs into the folders of servers. `docs/inputs.md` has the rules for users.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::excerpts::is_excerpt;
use super::naming::KnownFolders;
use super::places::{Folder, Place};
use super::series::{AllSeries, Origin, Part, Series, add_series};
use crate::engine::Engine;
use crate::sources::outcome::Input;
use crate::sources::slow_log::digest::Position;
use crate::sources::snapshot::{Identity, Snapshot};

/// The inputs in one server's folder and its subfolders.
#[derive(Default)]
pub struct ServerFolder {
    pub root_depth: usize,
    /// The key is the engine and the host.
    pub series: BTreeMap<(Engine, String), Vec<Series>>,
    /// Logs that were empty or lost, and so show no engine.
    pub silent: Vec<Part>,
    pub snapshots: Vec<InstanceSnapshots>,
}

/// The snapshots of one database instance.
pub struct InstanceSnapshots {
    /// The name of the first snapshot's file.
    pub name: String,
    pub snapshots: Vec<(Position, Arc<Snapshot>)>,
}

impl InstanceSnapshots {
    /// Taking a clone for its original would hide one of them, so where that is possible the files must have one name.
    fn is_server_of(&self, snapshot: &Snapshot, series: &str) -> bool {
        self.snapshots.iter().all(|(_, earlier)| match earlier.identity_with(snapshot) {
            Identity::Same => true,
            Identity::SameOrClone => self.name == series,
            Identity::Different => false,
        })
    }

    pub fn engine(&self) -> Engine {
        self.snapshots[0].1.engine
    }
}

pub struct Folders<'a> {
    pub all: BTreeMap<Folder, ServerFolder>,
    known: &'a KnownFolders<'a>,
}

/// A folder above those of known servers is no server that takes them in, even if someone leaves a log in it.
pub fn is_stray(folder: &[String], known: &KnownFolders) -> bool {
    match known.get(folder) {
        Some(servers) => servers.iter().all(|(_, location)| location.is_stray),
        None => known.range::<&[String], _>(folder..).next().is_some_and(|(below, _)| below.starts_with(folder)),
    }
}

impl<'a> Folders<'a> {
    pub fn new(series: AllSeries, logs: &[(Input, Place)], known: &'a KnownFolders<'a>) -> Self {
        let mut folders = Self { all: BTreeMap::new(), known };
        // A folder sorts before its subfolders, so it is there when they look for it.
        series.by_origin.into_iter().for_each(|(origin, series)| folders.add_logs(origin, series));
        let mut snapshots: Vec<_> = logs.iter().filter(|(log, _)| !log.snapshots.is_empty()).collect();
        snapshots.sort_by_key(|(log, place)| (&place.folder, &log.name));
        snapshots.into_iter().for_each(|(log, place)| folders.add_snapshots(log, place));
        let of_servers = logs.iter().filter(|(log, _)| log.application.is_none());
        let silent = of_servers.filter(|(log, _)| log.engine.is_none() && (log.was_read() || log.lost_input()));
        silent.for_each(|(log, place)| folders.add_silent(log, place));
        folders
    }

    /// The nearest server's folder that `folder` is or lies in, unless that is above what the command line named.
    fn owner(&self, folder: &[String], root_depth: usize) -> Option<Folder> {
        let is_servers = |above: &&[String]| self.all.contains_key(*above) || self.known.contains_key(above);
        let mut owners = (root_depth..=folder.len()).rev().map(|depth| &folder[..depth]).filter(is_servers);
        owners.find(|above| above.len() == folder.len() || !is_stray(above, self.known)).map(<[_]>::to_vec)
    }

    /// The inputs so far of a known server's folder above `folder`.
    fn known_above(&self, owner: &[String], folder: &[String]) -> Option<&ServerFolder> {
        self.all.get(owner).filter(|_| owner != folder && self.known.contains_key(owner))
    }

    fn entry(&mut self, folder: Folder, root_depth: usize) -> &mut ServerFolder {
        self.all.entry(folder).or_insert_with(|| ServerFolder { root_depth, ..ServerFolder::default() })
    }

    /// A new subfolder of a known server is another server if both logged at the same time.
    fn add_logs(&mut self, Origin { folder, root_depth, engine, host }: Origin, series: Vec<Series>) {
        let key = (engine, host);
        let is_other_server = |owner: &Folder| {
            let mut theirs =
                self.known_above(owner, &folder).and_then(|above| above.series.get(&key)).into_iter().flatten();
            theirs.any(|log| series.iter().any(|known| known.overlaps(&log.parts) && !is_excerpt(known, log)))
        };
        let owner = self.owner(&folder, root_depth).filter(|owner| !is_other_server(owner)).unwrap_or(folder);
        let joined = self.entry(owner, root_depth).series.entry(key).or_default();
        series.into_iter().for_each(|series| _ = add_series(joined, series));
    }

    /// A snapshot belongs to the folder that it is in. One that was named itself, or lies above the servers' folders,
    /// belongs to the only server of its engine. Any other folder is a server of its own, though it has no log.
    fn add_snapshots(&mut self, log: &Input, place: &Place) {
        let (folder, root_depth) = place.sorted_under();
        let has_logs = |inputs: &ServerFolder| inputs.series.keys().any(|(engine, _)| Some(*engine) == log.engine);
        let only = match self.all.iter().filter(|(_, inputs)| has_logs(inputs)).collect::<Vec<_>>()[..] {
            [(only, _)] if place.configured.is_none() && (log.is_named || only.starts_with(&folder)) => {
                Some(only.clone())
            }
            _ => None,
        };
        let is_other_server = |owner: &Folder| {
            let theirs = self.known_above(owner, &folder).and_then(|above| above.snapshots.first());
            theirs.is_some_and(|theirs| !theirs.is_server_of(&log.snapshots[0], &place.series))
        };
        let owner = self.owner(&folder, root_depth).or(only).filter(|owner| !is_other_server(owner)).unwrap_or(folder);
        let all = &mut self.entry(owner, root_depth).snapshots;
        for snapshot in &log.snapshots {
            let entry = (log.position, Arc::clone(snapshot));
            match all.iter_mut().find(|instance| instance.is_server_of(snapshot, &place.series)) {
                Some(instance) => instance.snapshots.push(entry),
                None => all.push(InstanceSnapshots { name: place.series.clone(), snapshots: vec![entry] }),
            }
        }
    }

    fn add_silent(&mut self, log: &Input, place: &Place) {
        let (folder, root_depth) = place.sorted_under();
        let part = Part { log: log.position, host: 0, totals: log.totals.clone(), export_keys: Vec::new() };
        let is_above = self.all.range(folder.clone()..).next().is_some_and(|(below, _)| below.starts_with(&folder));
        let could_be_any = !self.all.is_empty() && place.configured.is_none() && (log.is_named || is_above);
        match self.owner(&folder, root_depth) {
            None if could_be_any => self.all.values_mut().for_each(|inputs| inputs.silent.push(part.clone())),
            owner => self.entry(owner.unwrap_or(folder), root_depth).silent.push(part),
        }
    }
}
