//! Tells which logs come from which server, and names the servers. `docs/inputs.md` has the rules for users.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::places::{self, Folder, Place};
use super::series::{AllSeries, Part, Series, add_series};
use crate::engine::Engine;
use crate::measures::{Merge, Span};
use crate::sources::outcome::Log;
use crate::sources::schema::Schema;
use crate::sources::slow_log::digest::{Digest, Position};
use crate::sources::snapshot::{Identity, Snapshot};

#[derive(Default)]
pub struct Naming {
    /// `--server`: the name of a single server, or a prefix for the names of several.
    pub given: Option<String>,
    /// The servers of earlier runs. One of them keeps its name on a night when the others have no logs.
    pub known: BTreeSet<String>,
    /// The schema dumps, each with the path of its file.
    pub schemas: Vec<(PathBuf, Schema)>,
}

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
    folder: Folder,
}

impl Server {
    pub fn last_record_us(&self) -> Option<i64> {
        self.span().last()
    }

    pub fn span(&self) -> Span {
        Span::sum(self.parts.iter().map(|part| &part.totals.span))
    }
}

/// The logs in one server's folder and its subfolders, by engine and host.
#[derive(Default)]
struct ServerFolder {
    root_depth: usize,
    series: BTreeMap<(Engine, String), Vec<Series>>,
    /// Logs that were empty or lost, and so show no engine.
    silent: Vec<Part>,
    snapshots: Vec<InstanceSnapshots>,
}

/// The snapshots of one server.
struct InstanceSnapshots {
    /// The name of the first snapshot's file.
    name: String,
    snapshots: Vec<(Position, Arc<Snapshot>)>,
}

impl InstanceSnapshots {
    /// Taking a clone for its original would hide one of them, so where that is possible the files must have one name.
    fn is_server_of(&self, snapshot: &Snapshot, series: &str) -> bool {
        self.snapshots.iter().all(|(_, own)| match own.identity_with(snapshot) {
            Identity::Same => true,
            Identity::SameOrClone => self.name == series,
            Identity::Different => false,
        })
    }
}

pub fn identify(series: AllSeries, logs: &[(Log, Place)], naming: &Naming) -> Vec<Server> {
    let mut folders = BTreeMap::<Folder, ServerFolder>::new();
    // A folder sorts before its subfolders, so it is there when they look for it.
    for (origin, series) in series.0 {
        let folder = owner(&folders, &origin.folder, origin.root_depth).unwrap_or(origin.folder);
        let inputs = folders
            .entry(folder)
            .or_insert_with(|| ServerFolder { root_depth: origin.root_depth, ..ServerFolder::default() });
        let own = inputs.series.entry((origin.engine, origin.host)).or_default();
        series.into_iter().for_each(|series| add_series(own, series));
    }
    let mut taken: Vec<_> = logs.iter().filter(|(log, _)| !log.snapshots.is_empty()).collect();
    taken.sort_by_key(|(log, place)| (&place.folder, &log.name));
    taken.into_iter().for_each(|(log, place)| add_snapshots(&mut folders, log, place));
    let silent = logs.iter().filter(|(log, _)| log.engine.is_none() && (log.was_read() || log.lost_input()));
    silent.for_each(|(log, place)| add_silent(&mut folders, log, place));

    let names = folder_names(&folders, &naming.known);
    let mut servers: Vec<Server> = folders
        .into_iter()
        .zip(names)
        .flat_map(|((folder, inputs), name)| inputs.servers(folder, &name, naming))
        .collect();
    naming.schemas.iter().enumerate().for_each(|(place, (path, schema))| add_schema(&mut servers, place, path, schema));
    finish_names(&mut servers, naming);
    servers
}

/// The folder with logs of its own that this one is in, unless that lies above what the command line named.
fn owner(folders: &BTreeMap<Folder, ServerFolder>, folder: &Folder, root_depth: usize) -> Option<Folder> {
    (root_depth..=folder.len())
        .map(|depth| &folder[..depth])
        .find(|above| folders.contains_key(*above))
        .map(<[_]>::to_vec)
}

/// A snapshot belongs to the folder that it is in. One that was named itself, or lies above the servers' folders, belongs
/// to the only server of its engine. Any other folder is a server of its own, though it has no log.
fn add_snapshots(folders: &mut BTreeMap<Folder, ServerFolder>, log: &Log, place: &Place) {
    let has_logs = |inputs: &ServerFolder| inputs.series.keys().any(|(engine, _)| Some(*engine) == log.engine);
    let only = match folders.iter().filter(|(_, inputs)| has_logs(inputs)).collect::<Vec<_>>()[..] {
        [(folder, _)] if log.is_named || folder.starts_with(&place.folder) => Some(folder.clone()),
        _ => None,
    };
    let folder = owner(folders, &place.folder, place.root_depth).or(only).unwrap_or_else(|| place.folder.clone());
    let inputs = folders
        .entry(folder)
        .or_insert_with(|| ServerFolder { root_depth: place.root_depth, ..ServerFolder::default() });
    for snapshot in &log.snapshots {
        let entry = (log.position, Arc::clone(snapshot));
        match inputs.snapshots.iter_mut().find(|taken| taken.is_server_of(snapshot, &place.series)) {
            Some(taken) => taken.snapshots.push(entry),
            None => inputs.snapshots.push(InstanceSnapshots { name: place.series.clone(), snapshots: vec![entry] }),
        }
    }
}

fn add_silent(folders: &mut BTreeMap<Folder, ServerFolder>, log: &Log, place: &Place) {
    let part = || Part { log: log.position, host: 0, totals: log.totals.clone() };
    let below = folders.range(place.folder.clone()..).next().filter(|(folder, _)| folder.starts_with(&place.folder));
    match owner(folders, &place.folder, place.root_depth) {
        Some(folder) => folders.entry(folder).or_default().silent.push(part()),
        // It could be any server's log.
        None if !folders.is_empty() && (log.is_named || below.is_some()) => {
            folders.values_mut().for_each(|inputs| inputs.silent.push(part()))
        }
        None => {
            let inputs = ServerFolder { root_depth: place.root_depth, silent: vec![part()], ..ServerFolder::default() };
            folders.insert(place.folder.clone(), inputs);
        }
    }
}

/// The shortest part of each folder's path that tells it from the others, in the order of `folders`.
fn folder_names(folders: &BTreeMap<Folder, ServerFolder>, known: &BTreeSet<String>) -> Vec<String> {
    let (Some(first), Some(last)) = (folders.keys().next(), folders.keys().next_back()) else { return Vec::new() };
    if folders.len() == 1 {
        let parts =
            (0..first.len()).flat_map(|start| (start + 1..=first.len()).map(move |end| first[start..end].join("/")));
        let is_known = |name: &String| {
            known
                .range(name.clone()..)
                .take_while(|own| own.starts_with(name))
                .any(|own| own == name || own[name.len()..].starts_with('/'))
        };
        return vec![parts.rev().find(is_known).unwrap_or_default()];
    }
    let shared = first.iter().zip(last).take_while(|(a, b)| a == b).count();
    let names_from = |start: &dyn Fn(&ServerFolder) -> usize| {
        let paths: Vec<&[String]> = folders
            .iter()
            .map(|(folder, inputs)| &folder[start(inputs).min(folder.len().saturating_sub(1))..])
            .collect();
        let mut uses = BTreeMap::<&[String], usize>::new();
        paths.iter().for_each(|path| (1..=path.len()).for_each(|end| *uses.entry(&path[..end]).or_default() += 1));
        let shortest = |path: &&[String]| {
            path[..(1..path.len()).find(|&end| uses[&path[..end]] == 1).unwrap_or(path.len())].join("/")
        };
        paths.iter().map(shortest).collect::<Vec<_>>()
    };
    let from_roots = names_from(&|inputs| shared.max(inputs.root_depth.saturating_sub(1)));
    if BTreeSet::from_iter(&from_roots).len() == folders.len() { from_roots } else { names_from(&|_| shared) }
}

fn joined(parts: &[&str]) -> String {
    parts.iter().copied().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("/")
}

impl ServerFolder {
    fn servers(self, folder: Folder, name: &str, naming: &Naming) -> Vec<Server> {
        let is_known = |own: &str| !own.is_empty() && naming.known.contains(&joined(&[name, own]));
        let has_hosts = self.series.keys().any(|(_, host)| !host.is_empty());
        let mut found = Vec::new();
        for ((engine, host), mut series) in self.series {
            // Records that name no host are only banners and stray lines where the others do name one.
            series.retain(|own| {
                !(has_hosts && host.is_empty())
                    || own.parts.iter().any(|part| part.totals.statements > 0)
                    || !own.digest.classes(|_| true).is_empty()
            });
            let overlap = |place: usize| series[..place].iter().any(|earlier| earlier.overlaps(&series[place]));
            let are_apart = (1..series.len()).any(overlap)
                || series.iter().filter(|own| is_known(&joined(&[&host, &own.name]))).count() > 1;
            let mut series = series.into_iter();
            while let Some(mut own) = series.next() {
                if !are_apart {
                    series.by_ref().for_each(|later| own.append(later));
                }
                let label = if are_apart || host.is_empty() { joined(&[&host, &own.name]) } else { host.clone() };
                let digest = own.digest;
                let parts = own.parts;
                found.push(Server { name: label, engine: Some(engine), digest, parts, ..Server::default() });
            }
        }
        share_out(self.snapshots, &mut found);
        if found.is_empty() {
            found.push(Default::default());
        }
        let is_alone = found.len() == 1;
        let server = |mut server: Server| {
            let label = &server.name;
            server.parts.extend(self.silent.iter().map(|part| Part { totals: part.totals.clone(), ..*part }));
            let name = if is_alone && !is_known(label) { name.to_owned() } else { joined(&[name, label]) };
            Server { name, folder: folder.clone(), ..server }
        };
        found.into_iter().map(server).collect()
    }
}

/// Gives a folder's snapshots to the servers of its logs. Where it has several of one engine, only a file's name can tell
/// which is which, as with `db1.log` and `db1.snapshot`. Snapshots that fit no log are a server of their own.
fn share_out(all: Vec<InstanceSnapshots>, servers: &mut Vec<Server>) {
    let engine_of = |taken: &InstanceSnapshots| Some(taken.snapshots[0].1.engine);
    let engines: Vec<_> = all.iter().map(engine_of).collect();
    let stem = |name: &str| name.rsplit_once('.').map_or(name, |(stem, _)| stem).to_owned();
    for taken in all {
        let engine = engine_of(&taken);
        let is_only_pair = engines.iter().filter(|&&own| own == engine).count() == 1
            && servers.iter().filter(|server| server.engine == engine).count() == 1;
        let is_named_alike = |server: &Server| [server.name.clone(), stem(&server.name)].contains(&stem(&taken.name));
        let fits = |server: &Server| {
            server.engine == engine && server.snapshots.is_empty() && (is_only_pair || is_named_alike(server))
        };
        let place = servers.iter().position(fits).unwrap_or_else(|| {
            servers.push(Server { name: taken.name, engine, ..Server::default() });
            servers.len() - 1
        });
        servers[place].snapshots = taken.snapshots;
        servers[place].snapshots.sort_by_key(|(_, snapshot)| snapshot.ended_ms);
    }
}

/// A dump belongs to the server whose folder it is in, or to the only server of its engine. Any other stands alone.
fn add_schema(servers: &mut Vec<Server>, place: usize, path: &Path, schema: &Schema) {
    let Some(engine) = schema.tables.first().map(|table| table.engine) else { return };
    let folder = places::folder(path.parent().unwrap_or(path));
    let only = |is_candidate: &dyn Fn(&Server) -> bool| {
        let mut candidates = servers
            .iter()
            .enumerate()
            .filter(|(_, server)| server.engine.is_none_or(|own| own == engine) && is_candidate(server));
        candidates.next().filter(|_| candidates.next().is_none()).map(|(index, _)| index)
    };
    let found = only(&|server| folder.starts_with(&server.folder))
        .or_else(|| only(&|server| !server.parts.is_empty() || !server.snapshots.is_empty()));
    let index = found.unwrap_or_else(|| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        servers.push(Server { name, folder, ..Server::default() });
        servers.len() - 1
    });
    servers[index].engine = Some(engine);
    servers[index].schemas.push(place);
}

fn finish_names(servers: &mut [Server], naming: &Naming) {
    let given = naming.given.as_deref();
    let is_alone = servers.len() == 1;
    let mut taken = BTreeSet::new();
    for server in servers.iter_mut() {
        let name = match given {
            Some(given) if is_alone => given.to_owned(),
            None if is_alone && !naming.known.contains(&server.name) => String::new(),
            _ if !is_alone && server.name.is_empty() => {
                joined(&[given.unwrap_or_default(), server.folder.last().map_or("-", String::as_str)])
            }
            _ => joined(&[given.unwrap_or_default(), &server.name]),
        };
        let numbered = (1..).map(|number| if number == 1 { name.clone() } else { format!("{name}#{number}") });
        server.name = numbered.into_iter().find(|name| taken.insert(name.clone())).unwrap_or_default();
    }
    servers.sort_by(|a, b| a.name.cmp(&b.name));
}
