//! The servers that the config names, for layouts that no rule could guess.

use std::path::{Component, Path, PathBuf};

/// A file or a folder, in whose names `*` stands for any text.
#[derive(Clone)]
pub struct PathPattern(Vec<String>);

fn names_in(path: &Path) -> Vec<String> {
    let mut names = Vec::new();
    for part in std::path::absolute(path).unwrap_or_else(|_| path.to_owned()).components() {
        match part {
            Component::ParentDir => drop(names.pop()),
            part => names.push(part.as_os_str().to_string_lossy().into_owned()),
        }
    }
    names
}

fn fits(pattern: &str, name: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else { return pattern == name };
    let Some(rest) = name.strip_prefix(head) else { return false };
    (0..=rest.len()).filter_map(|start| rest.get(start..)).any(|rest| fits(tail, rest))
}

impl PathPattern {
    pub fn new(path: &Path) -> Self {
        Self(names_in(path))
    }

    /// Whether `path` fits the pattern, or lies in a folder or archive that does.
    pub fn covers(&self, path: &Path) -> bool {
        let names = names_in(path);
        names.len() >= self.0.len() && self.0.iter().zip(&names).all(|(pattern, name)| fits(pattern, name))
    }

    /// The part before the first name with a `*`.
    pub fn fixed_part(&self) -> PathBuf {
        self.0.iter().take_while(|name| !name.contains('*')).collect()
    }

    pub fn depth(&self) -> usize {
        self.0.len()
    }
}

#[derive(Clone, Default)]
pub struct ConfiguredServers(pub Vec<(String, PathPattern)>);

impl ConfiguredServers {
    /// The longest pattern wins, so that one server's files can lie in another's folder.
    pub fn owner_of(&self, path: &Path) -> Option<&String> {
        let covering = self.0.iter().filter(|(_, pattern)| pattern.covers(path));
        covering.max_by_key(|(_, pattern)| pattern.depth()).map(|(server, _)| server)
    }
}
