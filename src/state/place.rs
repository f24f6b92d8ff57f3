//! Where an input lies. Content alone cannot tell a copy of a log from the log of a cloned machine.

use serde::{Deserialize, Serialize};

/// This is a part of the state's format.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct InputPlace {
    /// The folder's path without its dates, with a slash after each name.
    pub folder: String,
    /// The file's name without the marks of rotation.
    pub series: String,
}

impl InputPlace {
    pub fn new(folder: &[String], series: &str) -> Self {
        Self { folder: folder.iter().map(|name| format!("{name}/")).collect(), series: series.to_owned() }
    }
}

/// A server's folder includes its subfolders. Folders that lie side by side are different servers'.
pub fn may_share_server(folder: &str, other: &str) -> bool {
    folder.starts_with(other) || other.starts_with(folder)
}
