//! Which configuration files belong together, and which node runs with them.

use std::collections::{BTreeMap, BTreeSet};

use super::file_names::{home, stem};
use super::node::Node;
use crate::sources::application::ApplicationFile;
use crate::sources::application::config::Layers;
use crate::sources::outcome::Log;
use crate::sources::slow_log::digest::Position;
use crate::topology::names::only;
use crate::topology::places::{Folder, Place};

/// The configuration files of one node, or else those of one folder.
#[derive(Default)]
pub struct Configuration {
    pub folder: Folder,
    pub files: Vec<Position>,
    /// It has no settings where none of the files sets anything of Quartz's or a pool's.
    pub layers: Layers,
    /// The label of the node that it is named after.
    pub node: Option<String>,
}

pub fn of_files<'a>(logs: &[(Log, Place)], nodes: impl Iterator<Item = &'a Node>) -> Vec<Configuration> {
    let labels: BTreeSet<(&[String], &str)> = nodes.map(|node| (node.home(), node.label.as_str())).collect();
    let mut all = BTreeMap::<(Folder, Option<String>), Configuration>::new();
    for (log, place) in logs {
        let Some(ApplicationFile::Configuration(layers)) = &log.application else { continue };
        let (folder, _) = place.sorted_under();
        let stem = stem(&place.series);
        // Spring Boot reads `application.yml` and `application-prod.yml` together, whatever the log is called.
        let node = (labels.contains(&(home(&folder), &stem)) && stem != "application").then_some(stem);
        let configuration = all.entry((folder.clone(), node.clone())).or_insert_with(|| Configuration {
            folder,
            node,
            ..Configuration::default()
        });
        configuration.files.push(log.position);
        configuration.layers.extend(layers);
    }
    all.into_values().collect()
}

/// The one that is named after the node, or else the nearest one above it, or else the only one there is.
pub fn of_node<'a>(node: &Node, all: &'a [Configuration]) -> Option<&'a Layers> {
    let relevant = || all.iter().filter(|configuration| configuration.layers.is_relevant());
    let named = relevant().find(|configuration| {
        home(&configuration.folder) == node.home() && configuration.node.as_ref() == Some(&node.label)
    });
    let above = relevant()
        .filter(|configuration| configuration.node.is_none() && node.folder.starts_with(home(&configuration.folder)));
    let nearest = above.max_by_key(|configuration| home(&configuration.folder).len());
    named
        .or(nearest)
        .or_else(|| only(relevant()).filter(|configuration| configuration.node.is_none()))
        .map(|configuration| &configuration.layers)
}
