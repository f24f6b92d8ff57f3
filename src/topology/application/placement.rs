//! Which server each node, configuration and lost file of the application's is about.

use std::collections::{BTreeMap, BTreeSet};

use super::configurations::Configuration;
use super::environments;
use super::file_names::{home, shared_depth};
use super::gather::FoundNode;
use super::node::Node;
use super::process::RunState;
use super::series::LogSeries;
use super::tables::{Fit, best_fit, fit};
use crate::sources::application::ApplicationFile;
use crate::sources::outcome::Input;
use crate::topology::names::{UNPLACED, only};
use crate::topology::naming::{KnownFolders, Naming};
use crate::topology::places::{Folder, Place, configured_name};
use crate::topology::servers::Server;
use crate::wording::join_present;

struct Placer<'a> {
    servers: &'a mut Vec<Server>,
    /// The indexes of the servers that have a database's files, in this run or an earlier one.
    databases: Vec<usize>,
    /// Those of them with a node in their own folder. A node that lies elsewhere needs more evidence to be theirs too.
    with_nodes_in_folder: BTreeSet<usize>,
    /// Those of them with a node whose id a snapshot has shown.
    with_confirmed_nodes: BTreeSet<usize>,
    given: &'a str,
}

/// Files that fit no server become one, so that they get a verdict too.
pub fn place(
    servers: &mut Vec<Server>,
    mut nodes: Vec<FoundNode>,
    configurations: Vec<Configuration>,
    logs: &[(Input, Place)],
    naming: &Naming,
    known: &KnownFolders,
) {
    let with_input = servers.len();
    add_known_servers(servers, &nodes, naming, known);
    let databases = (0..servers.len()).filter(|&index| servers[index].has_input() || servers[index].is_known).collect();
    let given = naming.given.as_deref().unwrap_or_default();
    let mut placer = Placer {
        servers,
        databases,
        with_nodes_in_folder: BTreeSet::new(),
        with_confirmed_nodes: BTreeSet::new(),
        given,
    };
    let owners =
        nodes.iter().filter(|found| !found.is_quiet()).filter_map(|found| only(placer.owners(&found.node.folder)));
    placer.with_nodes_in_folder = owners.collect();
    placer.with_confirmed_nodes = placer
        .databases
        .iter()
        .copied()
        .filter(|&index| nodes.iter().any(|found| placer.confirms(index, found)))
        .collect();
    let mut indexes: Vec<Option<usize>> = nodes.iter().map(|found| placer.server_of_node(found)).collect();
    placer.join_confirmed(&mut nodes, &indexes);
    placer.place_the_rest(&nodes, &mut indexes, naming);
    for (found, index) in nodes.into_iter().zip(indexes).filter_map(|(found, index)| Some((found, index?))) {
        placer.add_node(index, found);
    }
    for configuration in configurations {
        if let Some(index) = placer.server_of_folder(&configuration.folder, configuration.layers.is_relevant()) {
            placer.servers[index].application.configurations.push(configuration);
        }
    }
    for (log, place) in
        logs.iter().filter(|(log, _)| log.lost_input() && matches!(log.application, Some(ApplicationFile::Lost)))
    {
        for index in placer.servers_of_lost_file(&place.sorted_under().0) {
            placer.servers[index].application.lost_files.push(log.position);
        }
    }
    servers.extract_if(with_input.., |server| server.application.is_empty()).for_each(drop);
}

/// A server keeps its application on a night on which its own files are missing.
fn add_known_servers(servers: &mut Vec<Server>, nodes: &[FoundNode], naming: &Naming, known: &KnownFolders) {
    let remembered = nodes.iter().flat_map(|found| &found.series).filter(|series| !series.server.is_empty());
    let mut absent: BTreeMap<_, _> =
        remembered.filter_map(|series| naming.locations.get_key_value(&series.server)).collect();
    absent.extend(known.values().flatten().copied());
    for server in servers.iter() {
        absent.retain(|name, location| {
            **name != server.name && !(name.is_empty() && server.is_known && location.folder == server.location.folder)
        });
    }
    // Before the servers have their final names, a single one may be called anything.
    absent.retain(|name, location| {
        !location.is_stray && location.engine.is_some() && (servers.is_empty() || !naming.is_name_of_single(name))
    });
    let server = |(name, location): (&String, &_)| Server {
        name: name.clone(),
        location: Clone::clone(location),
        is_known: true,
        ..Server::default()
    };
    servers.extend(absent.into_iter().map(server));
}

impl Placer<'_> {
    /// The servers whose folder is the nearest one that `folder` lies in.
    fn owners(&self, folder: &[String]) -> Vec<usize> {
        let depth = |index: usize| {
            Some(&self.servers[index].location.folder).filter(|above| folder.starts_with(above)).map(Vec::len)
        };
        let nearest = self.databases.iter().filter_map(|&index| depth(index)).max();
        self.databases.iter().copied().filter(|&index| nearest.is_some() && depth(index) == nearest).collect()
    }

    fn fit(&self, index: usize, node: &Node) -> Option<Fit> {
        let sets = self.servers[index].snapshots.iter().flat_map(|(_, snapshot)| &snapshot.sets);
        sets.filter_map(|tables| fit(tables, node)).max()
    }

    /// Whether a snapshot of the server has the node's id, or had it in an earlier run.
    fn confirms(&self, index: usize, FoundNode { node, series }: &FoundNode) -> bool {
        let was_confirmed = |series: &LogSeries| {
            series.is_confirmed && (series.server == self.servers[index].name || self.databases.len() == 1)
        };
        self.fit(index, node) == Some(Fit::Node) || series.iter().any(was_confirmed)
    }

    fn server_of_node(&self, FoundNode { node, series }: &FoundNode) -> Option<usize> {
        let owners = self.owners(&node.folder);
        if configured_name(&node.folder).is_some() {
            return owners
                .iter()
                .copied()
                .find(|&index| configured_name(&self.servers[index].location.folder).is_some());
        }
        let remembered = |must_be_confirmed: bool| {
            let mut names =
                series.iter().filter(|series| series.is_confirmed || !must_be_confirmed).map(|series| &series.server);
            names.find_map(|name| {
                self.databases.iter().copied().find(|&index| !name.is_empty() && self.servers[index].name == *name)
            })
        };
        let fit_of = |index| self.fit(index, node);
        remembered(true)
            .or_else(|| only(owners.iter().copied()))
            .or_else(|| best_fit(&owners, fit_of))
            .or_else(|| best_fit(&self.databases, fit_of).filter(|&index| fit_of(index) == Some(Fit::Node)))
            .or_else(|| remembered(false))
            .or_else(|| best_fit(&self.databases, fit_of).filter(|&index| self.accepts_stranger(index, node)))
    }

    /// Whether a node from another folder can be the server's without its id in a snapshot. Beside nodes whose ids are there,
    /// one that is running belongs to another environment.
    fn accepts_stranger(&self, index: usize, node: &Node) -> bool {
        let is_running = node.runs().any(|run| run.state == RunState::Started && run.is_persistent != Some(false));
        !(self.with_nodes_in_folder.contains(&index) || (is_running && self.with_confirmed_nodes.contains(&index)))
    }

    /// Nodes whose ids one server's snapshot has share that database, whatever their folders.
    fn join_confirmed(&self, nodes: &mut [FoundNode], indexes: &[Option<usize>]) {
        let mut confirmed = BTreeMap::<usize, Vec<usize>>::new();
        for (number, (found, index)) in nodes.iter_mut().zip(indexes).enumerate() {
            let Some(index) = *index else { continue };
            let is_confirmed = self.confirms(index, found);
            found.series.iter_mut().for_each(|series| series.is_confirmed = is_confirmed);
            confirmed.entry(index).or_default().extend(is_confirmed.then_some(number));
        }
        confirmed.into_values().for_each(|numbers| environments::unite(nodes, numbers));
    }

    /// A node goes with the others of its environment, or to the only server if that has no application of its own yet.
    fn place_the_rest(&mut self, nodes: &[FoundNode], indexes: &mut [Option<usize>], naming: &Naming) {
        let mut environments = BTreeMap::<usize, Vec<usize>>::new();
        nodes
            .iter()
            .enumerate()
            .for_each(|(number, found)| environments.entry(found.node.environment).or_default().push(number));
        let only_server = only(self.databases.iter().copied());
        let mut alone = Vec::new();
        for numbers in environments.into_values() {
            let of_peers = only(numbers.iter().filter_map(|&number| indexes[number]).collect::<BTreeSet<_>>());
            let is_configured = configured_name(&nodes[numbers[0]].node.folder).is_some();
            let unplaced: Vec<usize> = numbers.into_iter().filter(|&number| indexes[number].is_none()).collect();
            let is_welcome = |&index: &usize| {
                !is_configured && unplaced.iter().all(|&number| self.accepts_stranger(index, &nodes[number].node))
            };
            match of_peers.or(only_server.filter(is_welcome)) {
                Some(index) => unplaced.into_iter().for_each(|number| indexes[number] = Some(index)),
                None if !unplaced.is_empty() => alone.push(unplaced),
                None => {}
            }
        }
        // Any program's log may lie among the servers' folders.
        let has_messages = |numbers: &Vec<usize>| numbers.iter().any(|&number| !nodes[number].is_quiet());
        let is_applications = |numbers: &Vec<usize>| numbers.iter().any(|&number| nodes[number].is_applications());
        if !self.servers.is_empty() {
            alone.retain(has_messages);
        } else if alone.iter().any(is_applications) {
            alone.retain(is_applications);
        }
        // As with a database's logs, a folder with logs of its own is one server, its subfolders included.
        alone.dedup_by(|below, above| {
            let is_inside = nodes[below[0]].node.home().starts_with(nodes[above[0]].node.home());
            above.extend(below.iter().filter(|_| is_inside));
            is_inside
        });
        let homes: Vec<&[String]> = alone.iter().map(|numbers| nodes[numbers[0]].node.home()).collect();
        for (numbers, home) in alone.iter().zip(&homes) {
            let series = numbers.iter().flat_map(|&number| &nodes[number].series);
            let remembered = series
                .map(|series| &series.server)
                .find(|name| !name.is_empty() && !naming.locations.contains_key(*name));
            let index =
                self.add_server(remembered.cloned().unwrap_or_else(|| self.name_for(home, &homes, naming)), home);
            numbers.iter().for_each(|&number| indexes[number] = Some(index));
        }
    }

    /// Several environments are named after their folders, as servers are.
    fn name_for(&self, home: &[String], homes: &[&[String]], naming: &Naming) -> String {
        let shared = |other: &&[String]| shared_depth(home, other);
        let start = homes.iter().map(shared).min().unwrap_or(0);
        let end =
            homes.iter().filter(|other| **other != home).map(shared).max().map_or(0, |depth| home.len().min(depth + 1));
        let by_folder =
            home.last().map(|name| join_present(&[self.given, name], "/")).filter(|name| naming.known.contains(name));
        let name = home.get(start..end).map(|names| names.join("/")).filter(|name| !name.is_empty());
        by_folder.unwrap_or_else(|| join_present(&[self.given, name.as_deref().unwrap_or(UNPLACED)], "/"))
    }

    fn add_server(&mut self, name: String, folder: &[String]) -> usize {
        let mut server = Server { name: configured_name(folder).cloned().unwrap_or(name), ..Server::default() };
        server.location.folder = configured_name(folder).map(|_| folder.to_vec()).unwrap_or_default();
        self.servers.push(server);
        self.servers.len() - 1
    }

    fn add_node(&mut self, index: usize, found: FoundNode) {
        let is_quiet = found.is_quiet();
        let server = &mut self.servers[index];
        // Patroni's log beside a server's must not hide that the server's own has stopped.
        if is_quiet && !found.is_applications() && (server.has_input() || server.is_known) {
            return;
        }
        let FoundNode { node, mut series } = found;
        let start_us = node.last_process().start_us;
        series.iter_mut().for_each(|series| series.process_start_us = start_us);
        server.application.series.extend(series);
        if is_quiet { &mut server.application.quiet_nodes } else { &mut server.application.nodes }.push(node);
    }

    /// The servers of the nodes that lie nearest below a folder.
    fn with_nodes_below(&self, folder: &[String]) -> Vec<usize> {
        let depth = |server: &Server| {
            let homes = server.application.series.iter().map(|series| series.home());
            let of_configurations =
                server.application.configurations.iter().map(|configuration| home(&configuration.folder));
            homes
                .chain(of_configurations.filter(|other| *other == home(folder)))
                .filter(|below| below.starts_with(home(folder)))
                .map(<[_]>::len)
                .min()
        };
        let depths: Vec<Option<usize>> = self.servers.iter().map(depth).collect();
        let nearest = depths.iter().flatten().min();
        (0..depths.len()).filter(|&index| nearest.is_some() && depths[index].as_ref() == nearest).collect()
    }

    /// A configuration names no node, so it goes with the nodes beside it. One that `deserves_server` may become a server.
    fn server_of_folder(&mut self, folder: &Folder, deserves_server: bool) -> Option<usize> {
        let is_configured = configured_name(folder).is_some();
        let is_in_folder = |index: &usize| !is_configured || self.servers[*index].location.folder == *folder;
        let with_applications = (0..self.servers.len())
            .filter(|&index| self.servers[index].has_input() || !self.servers[index].application.is_empty());
        let found = only(self.owners(folder).into_iter().filter(is_in_folder))
            .or_else(|| only(self.with_nodes_below(folder)))
            .or_else(|| only(with_applications).filter(is_in_folder));
        let name = join_present(&[self.given, UNPLACED], "/");
        let unplaced =
            || self.servers.iter().position(|server| server.name == name && !server.has_input() && !is_configured);
        found
            .or_else(unplaced)
            .or_else(|| (deserves_server || self.servers.is_empty()).then(|| self.add_server(name, folder)))
    }

    /// A file that was not read may have been about any of the servers that it can belong to.
    fn servers_of_lost_file(&mut self, folder: &Folder) -> Vec<usize> {
        let possible = [self.owners(folder), self.with_nodes_below(folder)].concat();
        if possible.is_empty() {
            Vec::from_iter(self.server_of_folder(folder, true))
        } else {
            BTreeSet::from_iter(possible).into_iter().collect()
        }
    }
}
