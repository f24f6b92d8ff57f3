//! Which server, and which of its sets of Quartz tables, the application's files are about.

use std::collections::BTreeSet;

use super::names::only;
use super::nodes::{self, Configuration, Node};
use super::places::{Place, configured_name};
use super::servers::Server;
use super::tables::TableInputs;
use crate::sources::application::config::{Key, Layers};
use crate::sources::outcome::Log;
use crate::sources::slow_log::digest::Position;
use crate::sources::snapshot::Tables;
use crate::wording::join_present;

/// The name of the files that fit no server, where there are several servers.
const UNPLACED: &str = "application";

/// What one server has of the application's files.
#[derive(Default)]
pub struct Application {
    pub nodes: Vec<Node>,
    pub configurations: Vec<Configuration>,
}

impl Application {
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty() && self.configurations.is_empty()
    }

    pub fn files(&self) -> BTreeSet<Position> {
        let configured = self.configurations.iter().flat_map(|own| &own.files);
        self.nodes.iter().flat_map(|node| &node.files).chain(configured).copied().collect()
    }

    /// The size that every file which tells one agrees on.
    pub fn pool_size(&self) -> Option<u64> {
        let logged = self.nodes.iter().flat_map(|node| node.log.pool_sizes.iter().copied());
        let in_timeouts = self.nodes.iter().filter_map(|node| node.log.fullest_pool?.size);
        let configured = self.configurations.iter().filter_map(|own| own.layers.pool_size());
        only(logged.chain(in_timeouts).chain(configured).collect::<BTreeSet<_>>())
    }

    /// The threshold that every configuration sets alike.
    pub fn misfire_threshold_ms(&self) -> Option<u64> {
        let threshold = |layers: &Layers| layers.number(Key::MisfireThresholdMs, None);
        only(self.configurations.iter().map(|own| threshold(&own.layers)).collect::<BTreeSet<_>>())?
    }
}

/// How well a snapshot's tables fit a node: 1 if they have its scheduler, and 2 if they have the node too.
fn fit(tables: &Tables, node: &Node) -> u8 {
    let (schedulers, ids) = (node.schedulers(), node.ids());
    let own = tables.schedulers.iter().filter(|own| schedulers.contains(own.name.as_str()));
    own.map(|own| 1 + u8::from(own.last.nodes.iter().any(|row| ids.contains(row.name.as_str())))).max().unwrap_or(0)
}

/// The one of `places` whose tables fit best, if any fit at all.
fn best_fit(places: &[usize], fit_of: impl Fn(usize) -> u8) -> Option<usize> {
    let best = places.iter().map(|&place| fit_of(place)).max().filter(|&best| best > 0)?;
    only(places.iter().copied().filter(|&place| fit_of(place) == best))
}

fn snapshot_tables(server: &Server) -> impl Iterator<Item = &Tables> {
    server.snapshots.iter().flat_map(|(_, snapshot)| &snapshot.sets)
}

/// The servers whose folder is the nearest one that `folder` lies in.
fn owners(servers: &[Server], folder: &[String]) -> Vec<usize> {
    let depth = |place: &usize| {
        let own = &servers[*place].location.folder;
        (servers[*place].has_input() && folder.starts_with(own)).then_some(own.len())
    };
    let nearest = (0..servers.len()).filter_map(|place| depth(&place)).max();
    (0..servers.len()).filter(|place| nearest.is_some() && depth(place) == nearest).collect()
}

/// `node` is `None` for a configuration, which names no node that a snapshot could have.
fn server_of(servers: &[Server], folder: &[String], node: Option<&Node>) -> Option<usize> {
    let owners = owners(servers, folder);
    if configured_name(folder).is_some() {
        return owners.first().copied();
    }
    let all: Vec<usize> = (0..servers.len()).filter(|&place| servers[place].has_input()).collect();
    let fit_of = |place: usize| {
        snapshot_tables(&servers[place]).filter_map(|tables| Some(fit(tables, node?))).max().unwrap_or(0)
    };
    only(owners.iter().copied())
        .or_else(|| best_fit(&owners, fit_of))
        .or_else(|| best_fit(&all, fit_of))
        .or_else(|| only(all.iter().copied()))
}

/// Files that fit no server stand together as one more, so that the nodes of a cluster are still compared.
pub fn add_applications(servers: &mut Vec<Server>, logs: &mut [(Log, Place)], given: &str) {
    let (nodes, configurations) = nodes::gather(logs);
    let zoned: BTreeSet<&Position> = nodes.iter().flat_map(|node| &node.files_with_its_zone).collect();
    logs.iter_mut().filter(|(log, _)| zoned.contains(&log.position)).for_each(|(log, _)| log.assumed.zone = false);
    for node in nodes {
        let place = server_of(servers, &node.folder, Some(&node));
        application_of(servers, place, &node.folder, given).nodes.push(node);
    }
    for own in configurations {
        let is_beside =
            |server: &Server| server.application.nodes.iter().any(|node| node.folder.starts_with(&own.folder));
        let of_nodes = || only((0..servers.len()).filter(|&place| is_beside(&servers[place])));
        let place = server_of(servers, &own.folder, None).or_else(of_nodes);
        application_of(servers, place, &own.folder, given).configurations.push(own);
    }
}

fn application_of<'a>(
    servers: &'a mut Vec<Server>,
    place: Option<usize>,
    folder: &[String],
    given: &str,
) -> &'a mut Application {
    let place = place.unwrap_or_else(|| {
        let configured = configured_name(folder);
        let name = configured.cloned().unwrap_or_else(|| join_present(&[given, UNPLACED], "/"));
        servers.iter().position(|server| server.name == name && !server.has_input()).unwrap_or_else(|| {
            let mut server = Server { name, ..Server::default() };
            server.location.folder = configured.map(|_| folder.to_vec()).unwrap_or_default();
            servers.push(server);
            servers.len() - 1
        })
    });
    &mut servers[place].application
}

fn newest<'a>(set: &TableInputs<'a>) -> Option<&'a Tables> {
    set.snapshots.last().map(|(_, tables)| *tables)
}

fn has_schedulers(set: &TableInputs) -> bool {
    newest(set).is_some_and(|tables| !tables.schedulers.is_empty())
}

/// The places in `sets` of the tables that some scheduler may be using.
fn in_use(sets: &[TableInputs]) -> Vec<usize> {
    let is_unread = |set: &TableInputs| newest(set).is_some_and(|tables| !tables.is_counted);
    let is_in_use = |set: &TableInputs| has_schedulers(set) || is_unread(set) || !set.classes.is_empty();
    (0..sets.len()).filter(|&place| is_in_use(&sets[place])).collect()
}

/// The place in `sets` of the tables that a node uses: those whose snapshot has its scheduler, or else the only ones in
/// use, unless their snapshot shows that they are another scheduler's.
pub fn tables_of(node: &Node, sets: &[TableInputs]) -> Option<usize> {
    let in_use = in_use(sets);
    let may_be_its = |&place: &usize| node.schedulers().is_empty() || !has_schedulers(&sets[place]);
    best_fit(&in_use, |place| newest(&sets[place]).map_or(0, |tables| fit(tables, node)))
        .or_else(|| only(in_use.iter().copied()).filter(may_be_its))
}

/// The settings of the nodes that use one set of tables, each where all of them agree on it.
#[derive(Clone, Copy)]
pub struct NodeSettings {
    pub misfire_threshold_ms: Option<u64>,
    pub workers: Option<u64>,
}

impl NodeSettings {
    fn of_configuration(layers: &Layers) -> Self {
        Self {
            misfire_threshold_ms: layers.number(Key::MisfireThresholdMs, None),
            workers: layers.number(Key::Workers, None),
        }
    }

    /// The count that a node logged at its start is the real one, whatever a file says now.
    fn of_node(node: &Node) -> Self {
        let configured = Self::of_configuration(&node.configuration);
        Self { workers: node.runs.last().and_then(|run| run.workers).or(configured.workers), ..configured }
    }

    fn agreed(all: &[Self]) -> Self {
        let agreed = |setting: fn(&Self) -> Option<u64>| only(all.iter().map(setting).collect::<BTreeSet<_>>())?;
        Self { misfire_threshold_ms: agreed(|own| own.misfire_threshold_ms), workers: agreed(|own| own.workers) }
    }
}

/// One for each of `sets`. A configuration does not name its tables, so it is about those that its nodes use, or
/// without any node about the only ones in use.
pub fn node_settings(application: &Application, sets: &[TableInputs]) -> Vec<NodeSettings> {
    let mut of_sets = vec![Vec::new(); sets.len()];
    for node in &application.nodes {
        if let Some(place) = tables_of(node, sets) {
            of_sets[place].push(NodeSettings::of_node(node));
        }
    }
    if let Some(place) = only(in_use(sets)).filter(|_| application.nodes.is_empty()) {
        of_sets[place].extend(application.configurations.iter().map(|own| NodeSettings::of_configuration(&own.layers)));
    }
    of_sets.iter().map(|all| NodeSettings::agreed(all)).collect()
}
