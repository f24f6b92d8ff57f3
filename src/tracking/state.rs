//! The state file: one run at a time, and replaced whole or not at all.

use std::fs::{File, TryLockError};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::replacement::Replacement;
use crate::state::Bookmarks;
use crate::topology::{LastRecords, Locations, LogSeries};

/// Version 2 only adds to version 1, whose files are read as they are.
const VERSION: u64 = 2;

#[derive(Deserialize)]
struct Versioned {
    state_version: u64,
}

#[derive(Default, Deserialize)]
pub struct State {
    pub logs: Bookmarks,
    /// Release 0.1 neither writes this nor minds it.
    #[serde(default)]
    pub servers: LastRecords,
    /// Releases up to b4d77db neither write this nor mind it.
    #[serde(default)]
    pub locations: Locations,
    /// What has been read of the application's processes. Version 1 has none of it.
    #[serde(default)]
    pub processes: Vec<LogSeries>,
}

#[derive(Serialize)]
struct Content<'a> {
    state_version: u64,
    logs: &'a Bookmarks,
    servers: &'a LastRecords,
    locations: &'a Locations,
    processes: &'a [LogSeries],
}

#[derive(Debug)]
pub enum StateError {
    InUse,
    Newer { version: u64 },
    Damaged { line: usize },
    Io(io::Error),
}

impl From<io::Error> for StateError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

pub struct StateFile {
    path: PathBuf,
    /// The system drops the lock when the process ends, however it ends.
    _lock: File,
}

impl StateFile {
    /// The state file itself is replaced at each save, so another one carries the lock.
    pub fn lock_path(path: &Path) -> PathBuf {
        path.with_added_extension("lock")
    }

    /// A file that does not exist yet is the first night.
    pub fn open(path: &Path) -> Result<(Self, State), StateError> {
        Replacement::prepare(path)?;
        // Windows cannot lock a file that is open only for appending.
        let lock = File::options().create(true).read(true).append(true).open(Self::lock_path(path))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => StateError::InUse,
            TryLockError::Error(error) => error.into(),
        })?;
        let state = match std::fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => State::default(),
            text => parse(&text?)?,
        };
        Ok((Self { path: path.to_owned(), _lock: lock }, state))
    }

    pub fn save(&self, State { logs, servers, locations, processes }: &State) -> io::Result<()> {
        let mut file = BufWriter::new(Replacement::open(&self.path)?);
        serde_json::to_writer(&mut file, &Content { state_version: VERSION, logs, servers, locations, processes })?;
        file.into_inner()?.commit()
    }
}

fn parse(text: &[u8]) -> Result<State, StateError> {
    let damaged = |error: serde_json::Error| StateError::Damaged { line: error.line() };
    match serde_json::from_slice::<Versioned>(text).map_err(damaged)?.state_version {
        version if version > VERSION => Err(StateError::Newer { version }),
        _ => serde_json::from_slice(text).map_err(damaged),
    }
}
