//! What a run knows about servers before it reads anything: from its flags, its config and earlier runs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::application::LogSeries;
use super::configured::ConfiguredServers;
use super::places::{Folder, Place};
use crate::engine::Engine;
use crate::sources::schema::Schema;

/// Where a server's inputs come from. Later runs know the server by it, so this is a stored format.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Location {
    pub folder: Folder,
    /// This is the `root_depth` of its `Place`.
    pub root_depth: usize,
    pub engine: Option<Engine>,
    /// As its logs name it. Empty where they do not.
    pub host: String,
    /// The names of its logs and snapshots, without the marks of rotation.
    pub files: BTreeSet<String>,
    /// It was alone in its folder at first, so a file there that is no other server's is its own.
    pub owns_folder: bool,
    /// Its files turned up above the folders of known servers, so it has no claim to any subfolder.
    pub is_stray: bool,
    /// The run's `--server`. Runs that give one path different names mean different servers.
    pub given: Option<String>,
}

/// The key is the name of the server.
pub type Locations = BTreeMap<String, Location>;

/// The known servers that this run's paths can hold, by their folders.
pub type KnownFolders<'a> = BTreeMap<&'a [String], Vec<(&'a String, &'a Location)>>;

#[derive(Clone, Default)]
pub struct Naming {
    /// `--server`: the name of a single server, or a prefix for the names of several.
    pub given: Option<String>,
    pub configured: ConfiguredServers,
    /// The run is one of a series, so it reads and writes `locations`.
    pub remembers: bool,
    /// The servers of earlier runs. Those without a location, or whose logs have moved, are known by name alone.
    pub known: BTreeSet<String>,
    pub locations: Locations,
    /// What earlier runs have read of the application's logs. It is `None` where no later run will go on from this one.
    pub series: Option<Arc<[LogSeries]>>,
    /// The schema dumps, each with the path of its file.
    pub schemas: Arc<[(PathBuf, Schema)]>,
}

impl Naming {
    /// `name` and `root` are as in `Place::of`.
    pub fn place(&self, name: &str, root: Option<&Path>) -> Place {
        Place { configured: self.configured.owner_of(Path::new(name)).cloned(), ..Place::of(name, root) }
    }

    /// The name is that of a server which was alone, and says nothing of its folder.
    pub fn is_name_of_single(&self, name: &str) -> bool {
        name.is_empty() || self.given.as_deref() == Some(name)
    }

    pub fn known_folders<'p>(&self, places: impl Iterator<Item = &'p Place>) -> KnownFolders<'_> {
        let places: BTreeSet<_> = places.map(|place| (&place.folder[..], place.root_depth)).collect();
        let mut folders = KnownFolders::new();
        for (name, location) in &self.locations {
            let known_folder = &location.folder;
            let holds_input =
                places.iter().any(|(folder, depth)| folder.starts_with(known_folder) && known_folder.len() >= *depth);
            let mut roots = places.iter().filter_map(|(folder, depth)| folder.get(..*depth).filter(|_| *depth > 0));
            let is_in_root = roots.any(|root| known_folder.starts_with(root));
            // A single server's folder may be called differently each night, or may have been turned into a fleet's.
            let has_moved = (!holds_input && places.len() == 1) || holds_only_subfolders(known_folder, &places);
            if (holds_input || is_in_root) && !(self.is_name_of_single(name) && has_moved) {
                folders.entry(known_folder).or_default().push((name, location));
            }
        }
        folders.values_mut().for_each(|servers| self.keep_those_meant(servers));
        folders.retain(|_, servers| !servers.is_empty());
        folders
    }

    /// A server keeps its name when `--server` is left out later, and an unnamed one can be given a name.
    fn keep_those_meant(&self, servers: &mut Vec<(&String, &Location)>) {
        let has_one_given = servers.iter().all(|(_, location)| location.given == servers[0].1.given);
        servers.retain(|(name, location)| {
            location.given == self.given || (has_one_given && (self.given.is_none() || name.is_empty()))
        });
    }
}

/// Whether the command line named the folder, and all its inputs lie in several subfolders.
fn holds_only_subfolders(folder: &[String], places: &BTreeSet<(&[String], usize)>) -> bool {
    let inside = places.iter().filter(|(path, root_depth)| path.starts_with(folder) && *root_depth == folder.len());
    let subfolders: BTreeSet<Option<&String>> = inside.map(|(path, _)| path.get(folder.len())).collect();
    subfolders.len() > 1 && !subfolders.contains(&None)
}
