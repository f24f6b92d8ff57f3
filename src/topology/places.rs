//! What a log's path says about its server: the folders that it is in, and its name without the marks of rotation.

use std::path::{Component, Path};
use std::sync::LazyLock;

use regex::Regex;

use super::dates::without_dates;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

static ARCHIVE_ENDING: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)(?:\.(?:zip|tar|tgz|gz|zst|xz|bz2|xlsx))+$"));
/// A date with its time, a day of the week as PostgreSQL's packages use, or a rotation number.
static ROTATION_MARK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"[-_.]?(?:19|20)\d\d[-_.]?\d\d[-_.]?\d\d(?:[-_T.]?\d\d(?:[-:]?\d\d){0,2})?|-(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)\b|(log|csv|json|txt)\.\d+$|^([^.]+)\.\d+$",
    )
});

/// The absolute path of a folder, as a list of names. Archives count as folders, and dates are left out.
pub type Folder = Vec<String>;

#[derive(Clone, Debug)]
pub struct Place {
    pub folder: Folder,
    /// How much of `folder` was named on the command line. It is 0 for a file that was named itself.
    pub root_depth: usize,
    /// The name that all rotated copies of the file share.
    pub series: String,
    /// The server that the config gives this path to.
    pub configured: Option<String>,
}

fn series_name(file_name: &str) -> String {
    let name = ROTATION_MARK.replace_all(&ARCHIVE_ENDING.replace(file_name, ""), "$1$2").into_owned();
    Some(without_dates(&name)).filter(|plain| !plain.is_empty()).unwrap_or(name)
}

fn archive_name(file_name: &str) -> String {
    series_name(&without_dates(&ARCHIVE_ENDING.replace(file_name, "")))
}

pub fn folder(path: &Path) -> Folder {
    let mut names = Vec::<Option<String>>::new();
    let mut is_after_date = false;
    for part in std::path::absolute(Path::new(".").join(path)).unwrap_or_else(|_| path.to_owned()).components() {
        match part {
            Component::ParentDir => drop(names.pop()),
            Component::Normal(name) => {
                let name = name.to_string_lossy();
                let name = if ARCHIVE_ENDING.is_match(&name) { archive_name(&name) } else { without_dates(&name) };
                // A month or a day is a folder of its own in `2026/03/04`.
                is_after_date = name.is_empty() || (is_after_date && name.len() <= 2 && name.parse::<u8>().is_ok());
                names.push(Some(name).filter(|_| !is_after_date));
            }
            _ => {}
        }
    }
    names.into_iter().flatten().collect()
}

/// The inputs of a server that the config names are sorted under a folder that no path can have.
pub fn configured_name(folder: &[String]) -> Option<&String> {
    folder.get(1).filter(|_| folder[0].is_empty())
}

/// Whether `name`, such as `prod/db1`, is a part of the folder's path.
pub fn is_in_path(name: &str, folder: &[String]) -> bool {
    format!("/{}/", folder.join("/")).contains(&format!("/{name}/"))
}

impl Place {
    /// `name` is a file's path, followed by the member's path if it is an archive.
    pub fn of(name: &str, root: Option<&Path>) -> Self {
        let path = Path::new(name);
        Self {
            folder: folder(path.parent().unwrap_or(path)),
            root_depth: root.map_or(0, |root| folder(root).len()),
            series: series_name(&path.file_name().unwrap_or_default().to_string_lossy()),
            configured: None,
        }
    }

    /// The folder under which the input is sorted, and its `root_depth`.
    pub fn sorted_under(&self) -> (Folder, usize) {
        match &self.configured {
            Some(server) => (vec![String::new(), server.clone()], 2),
            None => (self.folder.clone(), self.root_depth),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rotated_copies_share_a_name_and_numbered_hosts_do_not() {
        for name in [
            "slow.log",
            "slow.log.1",
            "slow.log.12.gz",
            "slow.log-20260304.zst",
            "slow-2026-03-04_090000.log",
            "slow-Mon.log",
            "slow-04-03-2026.log",
        ] {
            assert_eq!(series_name(name), "slow.log", "{name}");
        }
        for name in ["db1.log", "10.0.0.7.log", "10.0.0.7"] {
            assert_eq!(series_name(name), name);
        }
    }

    #[test]
    fn a_date_is_no_folder_and_an_archive_is_one() {
        let place = Place::of("/logs/2026/03/04/db1.tar.gz/2026-03-04/07x/slow.log", Some(Path::new("/logs/2026")));
        assert_eq!((place.folder, place.root_depth), (["logs", "db1", "07x"].map(String::from).to_vec(), 1));
        assert_eq!(folder(Path::new("/fleet/01")), ["fleet", "01"]);
    }
}
