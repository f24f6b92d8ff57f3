//! What a log's path says about its server: the folders that it is in, and its name without the marks of rotation.

use std::path::{Component, Path};
use std::sync::LazyLock;

use regex::Regex;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

/// `2026`, `03`, `2026-03-04`, `20260304_0900` or `2026年3月4日`.
static DATE_FOLDER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:(?:19|20)\d\d(?:[-_.年]?\d\d?(?:[-_.月]?\d\d?日?(?:[-_T ]?[\d:-]{2,8}Z?)?|月)?|年)?|\d\d?月|\d\d?日)$",
    )
});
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
}

fn series_name(file_name: &str) -> String {
    ROTATION_MARK.replace_all(&ARCHIVE_ENDING.replace(file_name, ""), "$1$2").into_owned()
}

pub fn folder(path: &Path) -> Folder {
    let mut names = Vec::<Option<String>>::new();
    let mut is_after_date = false;
    for part in std::path::absolute(Path::new(".").join(path)).unwrap_or_else(|_| path.to_owned()).components() {
        match part {
            Component::ParentDir => drop(names.pop()),
            Component::Normal(name) => {
                let name = name.to_string_lossy();
                // A month or a day is a folder of its own in `2026/03/04`.
                is_after_date =
                    DATE_FOLDER.is_match(&name) || (is_after_date && name.len() <= 2 && name.parse::<u8>().is_ok());
                let name = if ARCHIVE_ENDING.is_match(&name) { series_name(&name) } else { name.into_owned() };
                names.push(Some(name).filter(|name| !is_after_date && !name.is_empty()));
            }
            _ => {}
        }
    }
    names.into_iter().flatten().collect()
}

impl Place {
    /// `name` is a file's path, followed by the member's path if it is an archive.
    pub fn of(name: &str, root: Option<&Path>) -> Self {
        let path = Path::new(name);
        Self {
            folder: folder(path.parent().unwrap_or(path)),
            root_depth: root.map_or(0, |root| folder(root).len()),
            series: series_name(&path.file_name().unwrap_or_default().to_string_lossy()),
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
