//! Names the servers. A known server keeps its name, whatever else the folders now hold.

use std::collections::{BTreeMap, BTreeSet};

use super::dates::without_dates;
use super::naming::{KnownFolders, Location, Naming};
use super::places::{Folder, Place, configured_name, is_in_path};
use super::servers::Server;
use crate::wording::join_present;

/// The name of the application's files that fit no server, where there are several servers.
pub const UNPLACED: &str = "application";

/// The new name of each earlier server whose past is now another name's.
pub type Renames = BTreeMap<String, String>;

/// Each folder of a server, with its `root_depth`.
pub type Depths = BTreeMap<Folder, usize>;

pub struct Namer<'a> {
    naming: &'a Naming,
    known: &'a KnownFolders<'a>,
    /// What `--server` puts before new names. Once it has named a single server, it is that server's name.
    prefix: &'a str,
    /// Earlier names that no folder of this run is known by, each also without its dates.
    unplaced: BTreeSet<String>,
}

/// The shortest part of each folder's path that tells it from the others.
fn shortest_names(folders: &Depths) -> Vec<String> {
    let (Some(first), Some(last)) = (folders.keys().next(), folders.keys().next_back()) else { return Vec::new() };
    let shared = first.iter().zip(last).take_while(|(a, b)| a == b).count();
    let from_roots = names_from(folders, |root_depth| shared.max(root_depth.saturating_sub(1)));
    if BTreeSet::from_iter(&from_roots).len() == folders.len() { from_roots } else { names_from(folders, |_| shared) }
}

/// `start` tells from a folder's `root_depth` where in its path its name starts.
fn names_from(folders: &Depths, start: impl Fn(usize) -> usize) -> Vec<String> {
    let paths = folders.iter().map(|(folder, depth)| &folder[start(*depth).min(folder.len().saturating_sub(1))..]);
    let mut uses = BTreeMap::<&[String], usize>::new();
    paths.clone().for_each(|path| (1..=path.len()).for_each(|end| *uses.entry(&path[..end]).or_default() += 1));
    let length = |path: &[String]| (1..path.len()).find(|&end| uses[&path[..end]] == 1).unwrap_or(path.len());
    paths.map(|path| path[..length(path)].join("/")).collect()
}

/// Releases up to b4d77db took a folder such as `db1_20260101` for a server. What `--server` gave is left as it is.
fn undated(name: &str, given: &str) -> String {
    let start = if format!("{name}/").starts_with(&format!("{given}/")) { given.len() } else { 0 };
    let parts: Vec<String> = name[start..].split('/').map(without_dates).collect();
    let parts: Vec<&str> = [&name[..start]].into_iter().chain(parts.iter().map(String::as_str)).collect();
    join_present(&parts, "/")
}

impl<'a> Namer<'a> {
    pub fn new(naming: &'a Naming, known: &'a KnownFolders<'a>) -> Self {
        let given = naming.given.as_deref().unwrap_or_default();
        let is_prefix =
            !naming.known.contains(given) || naming.known.iter().any(|name| name.starts_with(&format!("{given}/")));
        let mut unplaced = naming.known.clone();
        unplaced.extend(
            naming.known.iter().filter(|name| !naming.locations.contains_key(*name)).map(|name| undated(name, given)),
        );
        known.values().flatten().for_each(|(name, _)| _ = unplaced.remove(*name));
        unplaced.remove("");
        Self { naming, known, prefix: if is_prefix { given } else { "" }, unplaced }
    }

    pub fn is_unplaced(&self, name: &str) -> bool {
        self.unplaced.contains(name)
    }

    /// The name of each folder, which the names of its new servers start with. It is empty for a single folder.
    pub fn folder_names(&self, mut folders: Depths) -> BTreeMap<Folder, String> {
        for (folder, servers) in self.known {
            folders.entry(folder.to_vec()).or_insert(servers[0].1.root_depth);
        }
        let has_configured = folders.extract_if(.., |folder, _| configured_name(folder).is_some()).count() > 0;
        let is_single = folders.len() == 1 && !has_configured;
        let name = |(folder, shortest): (&Folder, String)| {
            let usual = join_present(&[self.prefix, if is_single { "" } else { &shortest }], "/");
            let owner = self.known.get(&folder[..]).into_iter().flatten().find(|(_, location)| location.owns_folder);
            let name = match owner.filter(|(name, _)| !name.is_empty()) {
                Some((name, _)) => (*name).clone(),
                None if self.is_unplaced(&usual) && !is_single => usual,
                None => self.earlier_name(folder, &folders).unwrap_or(usual),
            };
            (folder.clone(), name)
        };
        folders.keys().zip(shortest_names(&folders)).map(name).collect()
    }

    /// An unplaced name that is a part of this folder's path and of no other's.
    fn earlier_name(&self, folder: &Folder, folders: &Depths) -> Option<String> {
        let parts = (0..folder.len()).flat_map(|start| (start + 1..=folder.len()).map(move |end| (start, end)));
        parts.rev().find_map(|(start, end)| {
            let part = folder[start..end].join("/");
            let name = join_present(&[self.prefix, &part], "/");
            // Servers that share a folder have names such as `db1/a.log`.
            let below = format!("{name}/");
            let has_servers = end == folder.len()
                && self.unplaced.range(below.clone()..).next().is_some_and(|unplaced| unplaced.starts_with(&below));
            let is_only = || folders.keys().filter(|other| is_in_path(&part, other)).count() == 1;
            ((self.is_unplaced(&name) || has_servers) && is_only()).then_some(name)
        })
    }

    /// Makes the names unique, and sorts the servers by them. Names from the config and from earlier runs come first.
    pub fn finish(&self, servers: &mut [Server]) {
        let is_alone = servers.len() == 1 && self.known.values().flatten().count() <= usize::from(servers[0].is_known);
        let known = self.known.values().flatten().map(|(name, _)| *name);
        let reserved: BTreeSet<_> = known.chain(self.naming.configured.0.iter().map(|(name, _)| name)).collect();
        let mut taken = BTreeSet::new();
        for server in servers.iter_mut() {
            let is_settled = server.is_known || configured_name(&server.location.folder).is_some();
            let wanted = if is_settled && !server.name.is_empty() {
                server.name.clone()
            } else {
                self.new_name(server, is_alone)
            };
            let mut names = [wanted.clone()].into_iter().chain((2..).map(|number| format!("{wanted}#{number}")));
            let may_have = |name: &String| is_settled || name.is_empty() || !reserved.contains(name);
            server.name = names.find(|name| may_have(name) && taken.insert(name.clone())).unwrap_or_default();
        }
        servers.sort_by(|a, b| a.name.cmp(&b.name));
    }

    /// `server.name` is the name that its folder, host or file suggests.
    fn new_name(&self, server: &Server, is_alone: bool) -> String {
        let given = self.naming.given.as_deref().unwrap_or_default();
        let was_called_so = self.naming.known.contains(&server.name) || !self.naming.known.contains(given);
        match is_alone {
            true if self.is_unplaced(&server.name) && was_called_so => server.name.clone(),
            true => given.to_owned(),
            false if server.name == self.prefix => {
                join_present(&[self.prefix, server.location.folder.last().map_or("-", String::as_str)], "/")
            }
            false => server.name.clone(),
        }
    }

    /// A server without a name gets one when others join it, the config can rename one, and dated names are merged.
    pub fn renames(&self, servers: &[Server], places: &[&Place]) -> Renames {
        let present: BTreeSet<&str> = servers.iter().map(|server| server.name.as_str()).collect();
        let mut renames = Renames::new();
        for &(name, location) in self.known.values().flatten().filter(|(name, _)| !present.contains(name.as_str())) {
            renames.extend(successor(name, location, servers, places).map(|new| (name.clone(), new.clone())));
        }
        let given = self.naming.given.as_deref().unwrap_or_default();
        let without_location = self.naming.known.iter().filter(|name| !self.naming.locations.contains_key(*name));
        for name in without_location.filter(|name| !present.contains(name.as_str())) {
            let plain = undated(name, given);
            if plain == *name {
                continue;
            }
            // `slowlogs-20260101/db1` is the server that is now called `db1`.
            let path = plain.strip_prefix(self.prefix).unwrap_or(&plain).trim_start_matches('/');
            let there =
                only(servers.iter().filter(|server| path.is_empty() || is_in_path(path, &server.location.folder)));
            let there = there.filter(|_| !present.contains(plain.as_str()));
            renames.insert(name.clone(), there.map_or(plain, |server| server.name.clone()));
        }
        // The application's files came first, and now the files of their database have joined them.
        if let (Some(name), [server]) = (only(&self.naming.known), servers)
            && stands_for_no_server(name)
            && server.name != *name
        {
            renames.entry(name.clone()).or_insert_with(|| server.name.clone());
        }
        renames
    }
}

/// Whether this is the name under which the application's files stand while they fit no server.
pub fn stands_for_no_server(server: &str) -> bool {
    server.rsplit('/').next() == Some(UNPLACED)
}

/// The name under which a known server goes on: its folder's if it had none, or the one that the config gives its files.
fn successor<'a>(name: &str, location: &Location, servers: &'a [Server], places: &[&'a Place]) -> Option<&'a String> {
    let is_same =
        |server: &&Server| server.is_known && server.location.owns_folder && server.location.folder == location.folder;
    let is_its_file =
        |place: &&&Place| place.folder.starts_with(&location.folder) && location.files.contains(&place.series);
    let configured: BTreeSet<_> =
        places.iter().filter(is_its_file).filter_map(|place| place.configured.as_ref()).collect();
    servers.iter().find(is_same).filter(|_| name.is_empty()).map(|server| &server.name).or(only(configured))
}

pub fn only<T>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut items = items.into_iter();
    items.next().filter(|_| items.next().is_none())
}
