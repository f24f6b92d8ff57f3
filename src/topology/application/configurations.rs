//! Which configuration files belong together, and which node runs with them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::file_names::{home, stem};
use super::node::Node;
use crate::sources::application::ApplicationFile;
use crate::sources::application::config::{File, Layers, NamedFile};
use crate::sources::outcome::Input;
use crate::sources::slow_log::digest::Position;
use crate::topology::names::only;
use crate::topology::places::{Folder, Place};

/// The configuration files of one node, or else those of one folder.
pub struct Configuration {
    pub folder: Folder,
    pub files: Vec<Position>,
    pub layers: Layers,
    /// The label of the node that it is named after.
    pub node: Option<String>,
}

/// Spring Boot and Quarkus read this subfolder together with the folder above it.
const CONFIG_FOLDER: &str = "config";

/// Whether a folder holds what only an application's tests read, by the layouts of Maven and Gradle.
fn is_for_tests(folder: &[String]) -> bool {
    let is_tests = |name: &str| name == "it" || name.starts_with("test") || name.ends_with("Test");
    folder.iter().any(|name| name == "test-classes")
        || folder.windows(2).any(|pair| is_tests(&pair[1]) && pair[0] == "src")
        || folder.windows(2).any(|pair| pair == ["test", "resources"] || pair == ["resources", "test"])
}

/// Resolves the files of each real folder. Of the copies that several days left of one file, the newest counts.
fn layers_of(files: &[(&Input, &Place, &File)]) -> Layers {
    let mut files = files.to_vec();
    files.sort_by_key(|(log, ..)| (Path::new(&log.name).parent(), Reverse(log.name.len()), &log.name));
    let mut folders = BTreeMap::<&[String], BTreeMap<_, NamedFile>>::new();
    for (_, place, file) in files {
        let above = place.folder.split_last().filter(|(last, _)| *last == CONFIG_FOLDER).map(|(_, above)| above);
        let below_root = place.folder.get(place.root_depth..).filter(|_| place.root_depth > 0).unwrap_or_default();
        let shown_folders =
            if below_root.is_empty() && above.is_some() { &[CONFIG_FOLDER.to_owned()] } else { below_root };
        let shown_name = [shown_folders, std::slice::from_ref(&place.series)].concat().join("/");
        let named = NamedFile { file, name: &place.series, shown_name, is_in_config_folder: above.is_some() };
        folders.entry(above.unwrap_or(&place.folder)).or_default().insert((above.is_some(), &place.series), named);
    }
    let mut layers = Layers::default();
    folders.into_values().for_each(|files| layers.add_folder(&Vec::from_iter(files.into_values())));
    layers
}

pub fn of_files<'a>(logs: &[(Input, Place)], nodes: impl Iterator<Item = &'a Node>) -> Vec<Configuration> {
    let labels: BTreeSet<(&[String], &str)> = nodes.map(|node| (node.home(), node.label.as_str())).collect();
    let files = || {
        logs.iter().filter_map(|(log, place)| match &log.application {
            Some(ApplicationFile::Configuration(file)) => Some((log, place, file)),
            _ => None,
        })
    };
    let folders: BTreeSet<Folder> = files().map(|(_, place, _)| place.sorted_under().0).collect();
    // The tests' files count only if they are all that there is, and someone has pointed at them.
    let has_main_files = files().any(|(_, place, _)| !is_for_tests(&place.folder));
    let is_left_out = |place: &Place| {
        let root = place.folder.get(..place.root_depth).filter(|root| !root.is_empty()).unwrap_or(&place.folder);
        is_for_tests(&place.folder) && (has_main_files || !is_for_tests(root))
    };
    let mut groups = BTreeMap::<(Folder, Option<String>), Vec<_>>::new();
    for found @ (_, place, _) in files() {
        let (mut folder, _) = place.sorted_under();
        if folder.split_last().is_some_and(|(last, above)| last == CONFIG_FOLDER && folders.contains(above)) {
            folder.pop();
        }
        let stem = stem(&place.series);
        // Spring Boot reads `application.yml` and `application-prod.yml` together, whatever the log is called.
        let node = (labels.contains(&(home(&folder), &stem)) && stem != "application").then_some(stem);
        groups.entry((folder, node)).or_default().push(found);
    }
    let configuration = |((folder, node), mut group): (_, Vec<(&Input, &Place, &File)>)| {
        let files = group.iter().map(|(log, ..)| log.position).collect();
        group.retain(|(_, place, _)| !is_left_out(place));
        Configuration { folder, node, files, layers: layers_of(&group) }
    };
    groups.into_iter().map(configuration).collect()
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
