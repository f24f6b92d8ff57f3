//! The state file: one run at a time, and replaced whole or not at all.

use std::fs::{File, TryLockError};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use serde::{Deserialize, Serialize};

use super::bookmarks::Bookmarks;

const VERSION: u64 = 1;

#[derive(Deserialize)]
struct Versioned {
    state_version: u64,
}

#[derive(Serialize, Deserialize)]
struct Content {
    state_version: u64,
    logs: Bookmarks,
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
    pub fn open(path: &Path, now: jiff::Timestamp) -> Result<(Self, Bookmarks), StateError> {
        std::fs::create_dir_all(path.parent().unwrap_or(path))?;
        // Windows cannot lock a file that is open only for appending.
        let lock = File::options().create(true).read(true).append(true).open(Self::lock_path(path))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => StateError::InUse,
            TryLockError::Error(error) => error.into(),
        })?;
        let mut bookmarks = match std::fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Bookmarks::default(),
            text => parse(&text?)?,
        };
        bookmarks.start_run(now);
        Ok((Self { path: path.to_owned(), _lock: lock }, bookmarks))
    }

    pub fn save(&self, mut logs: Bookmarks) -> io::Result<()> {
        logs.forget_the_gone();
        let mut file = BufWriter::new(AtomicWriteFile::open(&self.path)?);
        serde_json::to_writer(&mut file, &Content { state_version: VERSION, logs })?;
        file.into_inner()?.commit()
    }
}

fn parse(text: &[u8]) -> Result<Bookmarks, StateError> {
    let damaged = |error: serde_json::Error| StateError::Damaged { line: error.line() };
    match serde_json::from_slice::<Versioned>(text).map_err(damaged)?.state_version {
        version if version > VERSION => Err(StateError::Newer { version }),
        _ => Ok(serde_json::from_slice::<Content>(text).map_err(damaged)?.logs),
    }
}
