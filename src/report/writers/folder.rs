//! The report's folder. No file in it changes until all the new ones are written, and the user's own never do.

use std::collections::HashSet;
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::file::{File, STATEMENTS};
use crate::replacement::{Replacement, remove_abandoned, sync_folder};
use crate::report::model::advice::INDEXES_FOLDER;
use crate::tracking::baseline::REPORT_FILE;

/// Files that some runs write and others do not. One that is left over would pass for part of the new report.
const OCCASIONAL: &[&str] = &[
    STATEMENTS,
    "pools.csv",
    "jobs.csv",
    "tasks.csv",
    "task_trend.csv",
    "nodes.csv",
    "changes.csv",
    "query_changes.csv",
    "trend.csv",
    "fixes.sql",
    "fixes-mysql.sql",
    "fixes-postgres.sql",
];

/// A fleet has a script for each server in these.
const SCRIPT_FOLDERS: [&str; 2] = ["fixes", INDEXES_FOLDER];

/// A name in an earlier report's list is trusted only so far that it cannot lead out of the folder.
fn is_server_script(name: &str) -> bool {
    SCRIPT_FOLDERS.iter().any(|folder| Path::new(name).parent() == Some(Path::new(folder))) && name.ends_with(".sql")
}

pub struct Folder {
    path: PathBuf,
    is_new: bool,
}

impl Folder {
    /// Fails at once if the folder cannot be written, and not after a long run.
    pub fn prepare(path: &Path) -> io::Result<Self> {
        let folder = Self { path: path.to_owned(), is_new: !path.exists() };
        Replacement::prepare(&path.join(REPORT_FILE))?;
        SCRIPT_FOLDERS.iter().for_each(|folder| remove_abandoned(&path.join(folder)));
        Ok(folder)
    }

    /// A file with no name, on the same disk as the report.
    pub fn temporary(&self) -> io::Result<std::fs::File> {
        tempfile::tempfile_in(&self.path)
    }

    pub fn open_statements(&self) -> io::Result<Replacement> {
        Replacement::open(&self.path.join(STATEMENTS))
    }

    pub fn replace(&self, files: &[File], statements: Option<Replacement>) -> io::Result<()> {
        let names: HashSet<&str> = files.iter().map(|file| file.name.as_str()).collect();
        let is_written = |name: &str| names.contains(name) || (name == STATEMENTS && statements.is_some());
        let left_over: Vec<String> = self
            .earlier_files()
            .into_iter()
            .filter(|name| (OCCASIONAL.contains(&name.as_str()) || is_server_script(name)) && !is_written(name))
            .collect();
        // A full disk shows by the time of the sync, and so before any file is replaced.
        let stage = |File { name, write }: &File| {
            let mut out = BufWriter::new(Replacement::open(&self.path.join(name))?);
            write(&mut out)?;
            let file = out.into_inner()?;
            file.sync_data().map(|()| file)
        };
        let (scripts, others): (Vec<_>, Vec<_>) = files.iter().partition(|file| is_server_script(&file.name));
        let staged: Vec<Replacement> = others.into_par_iter().with_max_len(1).map(stage).collect::<io::Result<_>>()?;
        statements.iter().try_for_each(|file| file.sync_data())?;
        // A fleet can have more scripts than a process may keep open, so each is replaced as soon as it is written.
        let has_scripts = |folder: &&str| scripts.iter().any(|script| script.name.starts_with(folder));
        let folders: Vec<_> = SCRIPT_FOLDERS.into_iter().filter(has_scripts).map(|name| self.path.join(name)).collect();
        folders.iter().try_for_each(std::fs::create_dir_all)?;
        scripts.into_par_iter().try_for_each(|script| stage(script)?.rename())?;
        folders.iter().try_for_each(|folder| sync_folder(folder))?;
        for name in left_over {
            std::fs::remove_file(self.path.join(name))
                .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })?;
        }
        SCRIPT_FOLDERS.iter().for_each(|folder| _ = std::fs::remove_dir(self.path.join(folder)));
        statements.into_iter().chain(staged).try_for_each(Replacement::rename)?;
        sync_folder(&self.path)
    }

    /// What the report that is there now says that it wrote.
    fn earlier_files(&self) -> Vec<String> {
        #[derive(serde::Deserialize)]
        struct Listing {
            files: Vec<String>,
        }
        let text = std::fs::read(self.path.join(REPORT_FILE)).unwrap_or_default();
        serde_json::from_slice(&text).map(|Listing { files }| files).unwrap_or_default()
    }
}

impl Drop for Folder {
    /// A run that wrote no report leaves no empty folder. One with files in it is not removed.
    fn drop(&mut self) {
        if self.is_new {
            _ = std::fs::remove_dir(&self.path);
        }
    }
}
