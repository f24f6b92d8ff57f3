//! The files that the paths on the command line stand for.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

#[derive(Debug)]
pub struct Found {
    pub path: PathBuf,
    /// The user named it. A file that was only met in a folder may well be no log.
    pub is_named: bool,
    /// The folder on the command line in which it was found.
    pub root: Option<PathBuf>,
    /// `None` for a pipe.
    pub bytes: io::Result<Option<u64>>,
}

impl Found {
    pub fn is_standard_input(&self) -> bool {
        self.path == Path::new("-")
    }

    /// The same file, to be opened a second time. A pipe cannot be.
    pub fn reopened(&self) -> Option<Self> {
        let bytes = (*self.bytes.as_ref().ok()?)?;
        Some(Self { path: self.path.clone(), is_named: self.is_named, root: self.root.clone(), bytes: Ok(Some(bytes)) })
    }
}

/// Folders are walked in name order, without `excluded` and without hidden entries. Each file comes once.
pub fn discover(paths: &[PathBuf], excluded: &[PathBuf]) -> Vec<Found> {
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let excluded: Vec<PathBuf> = excluded.iter().map(|path| real(path)).collect();
    let mut found = Vec::new();
    let mut seen = HashSet::new();
    for path in paths {
        let is_wanted = |entry: &walkdir::DirEntry| {
            entry.depth() == 0
                || !(entry.file_name().as_encoded_bytes().starts_with(b".") || excluded.contains(&real(entry.path())))
        };
        for entry in WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_wanted) {
            let root = path;
            let (path, depth, bytes) = match entry {
                _ if path == Path::new("-") => (path.clone(), 0, Ok(None)),
                Ok(entry) if entry.file_type().is_file() => {
                    let bytes = entry.metadata().map(|metadata| Some(metadata.len())).map_err(io::Error::from);
                    (entry.path().to_owned(), entry.depth(), bytes)
                }
                Ok(entry) if entry.depth() == 0 && !entry.file_type().is_dir() => (entry.into_path(), 0, Ok(None)),
                Ok(_) => continue,
                Err(error) => {
                    let path = error.path().unwrap_or(path).to_owned();
                    let depth = error.depth();
                    // A link back to a folder above is the only error that has no cause in the system.
                    let Some(cause) = error.into_io_error() else { continue };
                    (path, depth, Err(cause))
                }
            };
            if seen.insert(real(&path)) {
                found.push(Found { path, is_named: depth == 0, root: (depth > 0).then(|| root.clone()), bytes });
            }
        }
    }
    found
}
