//! Tells which of the application's files come from one node, and which configuration that node runs with.

use std::collections::{BTreeMap, BTreeSet};

use super::names::only;
use super::places::{Folder, Place};
use crate::sources::application::config::Layers;
use crate::sources::application::log::NodeLog;
use crate::sources::application::runs::{self, Run};
use crate::sources::application::{ApplicationFile, THREAD_DUMP};
use crate::sources::outcome::Log;
use crate::sources::slow_log::digest::Position;

/// The files of one process, and where they were found.
pub struct Node {
    /// Its container's name, or else its file's up to the first dot.
    pub label: String,
    pub folder: Folder,
    pub files: Vec<Position>,
    /// Those of `files` whose times have no zone, and were read in the zone of its log.
    pub files_with_its_zone: Vec<Position>,
    pub log: NodeLog,
    pub runs: Vec<Run>,
    /// It has a log, and not only thread dumps.
    pub has_log: bool,
    /// Empty where no file, or more than one application's, could be its configuration.
    pub configuration: Layers,
}

/// The configuration files of one node, or else those of one folder.
pub struct Configuration {
    pub folder: Folder,
    pub files: Vec<Position>,
    pub layers: Layers,
    /// The label of the node that it is named after.
    pub node: Option<String>,
}

impl Node {
    /// Its newest instance id, or else its label.
    pub fn name(&self) -> &str {
        let logged = self.runs.last().map(|run| &run.node);
        let id = logged.or_else(|| self.log.dumps.iter().rev().find_map(|dump| dump.node.as_ref()));
        id.filter(|id| *id != UNCLUSTERED_ID).unwrap_or(&self.label)
    }

    pub fn ids(&self) -> BTreeSet<&str> {
        let dumped = self.log.dumps.iter().filter_map(|dump| dump.node.as_deref());
        self.runs.iter().map(|run| run.node.as_str()).chain(dumped).collect()
    }

    pub fn schedulers(&self) -> BTreeSet<&str> {
        let dumped = self.log.dumps.iter().map(|dump| dump.scheduler.as_str());
        self.runs.iter().map(|run| run.scheduler.as_str()).chain(dumped).collect()
    }

    fn append(&mut self, mut other: Self) {
        // jstack writes the local time without its zone, which the same process's log may have.
        if let Some(offset_us) = self.log.offset_us.filter(|_| !other.has_log && other.log.has_assumed_utc) {
            other.log.shift(-offset_us);
            self.files_with_its_zone.extend(&other.files);
        }
        self.files.extend(other.files);
        self.has_log |= other.has_log;
        self.log.append(other.log);
        self.runs = runs::of(&self.log);
    }
}

/// Every scheduler outside a cluster has this id, so it tells no node from another.
pub const UNCLUSTERED_ID: &str = "NON_CLUSTERED";

fn stem(place: &Place) -> String {
    place.series.split('.').next().unwrap_or_default().to_owned()
}

pub fn gather(logs: &[(Log, Place)]) -> (Vec<Node>, Vec<Configuration>) {
    let mut files = Vec::new();
    let mut settings = Vec::new();
    for (log, place) in logs {
        let (folder, _) = place.sorted_under();
        match &log.application {
            Some(ApplicationFile::Log(own)) => files.extend(own.iter().map(|own| {
                let node = Node {
                    label: if own.container.is_empty() { stem(place) } else { own.container.clone() },
                    folder: folder.clone(),
                    files: vec![log.position],
                    files_with_its_zone: Vec::new(),
                    runs: runs::of(own),
                    has_log: !log.format.ends_with(THREAD_DUMP),
                    log: own.clone(),
                    configuration: Layers::default(),
                };
                (if own.container.is_empty() { place.series.clone() } else { own.container.clone() }, node)
            })),
            Some(ApplicationFile::Configuration(layers)) => settings.push((folder, stem(place), log.position, layers)),
            None => {}
        }
    }
    let mut nodes = join_files(files);
    let mut configurations = BTreeMap::<(Folder, Option<String>), Configuration>::new();
    for (folder, stem, position, layers) in settings {
        let is_nodes = nodes.iter().any(|node| node.folder == folder && node.label == stem);
        // Spring Boot reads `application.yml` and `application-prod.yml` together, whatever the log is called.
        let node = (is_nodes && stem != "application").then_some(stem);
        let empty = || Configuration {
            folder: folder.clone(),
            files: Vec::new(),
            layers: Layers::default(),
            node: node.clone(),
        };
        let own = configurations.entry((folder.clone(), node.clone())).or_insert_with(empty);
        own.files.push(position);
        own.layers.extend(layers);
    }
    let configurations: Vec<Configuration> = configurations.into_values().collect();
    for node in &mut nodes {
        node.configuration = configuration_of(node, &configurations).cloned().unwrap_or_default();
    }
    tell_labels_apart(&mut nodes);
    (nodes, configurations)
}

/// Each of `files` comes with the name that its rotated copies share. A dump joins the log that is named like it, or
/// else the only node with its instance id.
fn join_files(mut files: Vec<(String, Node)>) -> Vec<Node> {
    files.sort_by(|(a_series, a), (b_series, b)| {
        let order = |own: &Node| (!own.has_log, own.log.span.bounds());
        order(a).cmp(&order(b)).then_with(|| (&a.folder, a_series).cmp(&(&b.folder, b_series)))
    });
    let mut nodes = Vec::<Node>::new();
    let mut by_series = BTreeMap::<(Folder, String), usize>::new();
    for (series, file) in files {
        let key = (file.folder.clone(), series);
        let places = || (0..nodes.len()).filter(|_| !file.has_log);
        let ids: BTreeSet<&str> = file.ids().into_iter().filter(|id| *id != UNCLUSTERED_ID).collect();
        let has_id = |place: &usize| !nodes[*place].ids().is_disjoint(&ids);
        // `dump.1.txt` and `dump.2.txt` are named alike, and may still be of two nodes.
        let is_named_alike = |place: &usize| {
            let own = &nodes[*place];
            (&own.folder, &own.label) == (&file.folder, &file.label) && (own.has_log || own.ids() == file.ids())
        };
        let known = by_series.get(&key).copied().filter(|_| file.has_log);
        match known.or_else(|| only(places().filter(is_named_alike))).or_else(|| only(places().filter(has_id))) {
            Some(place) => nodes[place].append(file),
            None => {
                by_series.insert(key, nodes.len());
                nodes.push(file);
            }
        }
    }
    nodes.iter_mut().for_each(|node| node.log.dumps.sort_by_key(|dump| dump.at_us));
    nodes.sort_by(|a, b| (&a.folder, &a.label).cmp(&(&b.folder, &b.label)));
    nodes
}

/// The one that is named after the node, or else the nearest one above it, or else the only one there is.
fn configuration_of<'a>(node: &Node, all: &'a [Configuration]) -> Option<&'a Layers> {
    let named = all.iter().find(|own| own.folder == node.folder && own.node.as_ref() == Some(&node.label));
    let shared = || all.iter().filter(|own| own.node.is_none());
    let nearest = shared().filter(|own| node.folder.starts_with(&own.folder)).max_by_key(|own| own.folder.len());
    named.or(nearest).or_else(|| only(all).filter(|own| own.node.is_none())).map(|own| &own.layers)
}

/// Nodes often have a folder each, and logs of the same name.
fn tell_labels_apart(nodes: &mut [Node]) {
    let mut uses = BTreeMap::<String, usize>::new();
    nodes.iter().for_each(|node| *uses.entry(node.label.clone()).or_default() += 1);
    let shared = match &*nodes {
        [first, .., last] => first.folder.iter().zip(&last.folder).take_while(|(a, b)| a == b).count(),
        _ => return,
    };
    for node in nodes.iter_mut().filter(|node| uses[&node.label] > 1) {
        node.label = node.folder[shared..].iter().chain([&node.label]).cloned().collect::<Vec<_>>().join("/");
    }
}
