//! The history's file: one run at a time, and changed whole or not at all.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OpenFlags};

/// `QRTZ`, in the header field that SQLite keeps for telling one program's files from another's.
const APPLICATION_ID: i32 = 0x5152_545A;
/// `schema.sql` is version 1, and each of these makes the next version. A new file goes through them too.
const MIGRATIONS: &[&str] = &[
    "ALTER TABLE snapshots ADD COLUMN start_lateness_ms INTEGER",
    super::application::CREATE,
    super::processes::CREATE,
    super::families::CREATE,
];
const VERSION: i64 = 1 + MIGRATIONS.len() as i64;
/// Long enough for someone's query to end. Another run holds the file for longer, and is not waited for.
const LOCK_WAIT: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub enum HistoryError {
    InUse,
    Newer {
        version: i64,
    },
    /// Or another program's file.
    Damaged,
    Io(io::Error),
}

impl From<io::Error> for HistoryError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<rusqlite::Error> for HistoryError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Self::InUse,
            Some(ErrorCode::DiskFull) => Self::Io(io::ErrorKind::StorageFull.into()),
            Some(ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => Self::Io(io::ErrorKind::PermissionDenied.into()),
            Some(ErrorCode::CannotOpen | ErrorCode::SystemIoFailure | ErrorCode::OutOfMemory) => {
                Self::Io(io::Error::other(error))
            }
            // What is left is a file that is not a database, or whose tables or values are not as we wrote them.
            _ => Self::Damaged,
        }
    }
}

/// An open transaction. Dropping it leaves the file as it was.
pub struct History {
    pub(super) connection: Connection,
}

impl History {
    /// SQLite keeps the old pages here during a run, and puts them back if the run was killed.
    pub fn journal_path(path: &Path) -> PathBuf {
        let mut name = path.as_os_str().to_owned();
        name.push("-journal");
        name.into()
    }

    /// A file that does not exist yet, or is empty, is the first night.
    pub fn open(path: &Path) -> Result<Self, HistoryError> {
        // SQLite gives names such as `:memory:` a meaning of their own, which an absolute path never has.
        let path = std::path::absolute(path)?;
        std::fs::create_dir_all(path.parent().unwrap_or(&path))?;
        // The system says why a file cannot be written, where SQLite only says that it cannot.
        drop(std::fs::File::options().create(true).append(true).open(&path)?);
        let connection = Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        connection.busy_timeout(LOCK_WAIT)?;
        connection.execute_batch("BEGIN EXCLUSIVE")?;
        let number = |name| connection.pragma_query_value(None, name, |row| row.get::<_, i64>(0));
        match (number("application_id")?, number("user_version")?) {
            (0, 0) if std::fs::metadata(&path)?.len() == 0 => {
                connection.execute_batch(include_str!("schema.sql"))?;
                connection.pragma_update(None, "application_id", APPLICATION_ID)?;
                connection.pragma_update(None, "user_version", 1)?;
            }
            (id, version) if id != i64::from(APPLICATION_ID) || version < 1 => return Err(HistoryError::Damaged),
            (_, version) if version > VERSION => return Err(HistoryError::Newer { version }),
            _ if connection.pragma_query_value(None, "quick_check", |row| row.get::<_, String>(0))? != "ok" => {
                return Err(HistoryError::Damaged);
            }
            _ => {}
        }
        // This is part of the run's transaction, so a run that fails leaves the old version.
        for version in number("user_version")?..VERSION {
            connection.execute_batch(MIGRATIONS[version as usize - 1])?;
            connection.pragma_update(None, "user_version", version + 1)?;
        }
        Ok(Self { connection })
    }

    /// Writes the changes without making them final, so that a full disk shows before the report is replaced.
    pub fn flush(&self) -> Result<(), HistoryError> {
        Ok(self.connection.cache_flush()?)
    }

    pub fn commit(self) -> Result<(), HistoryError> {
        Ok(self.connection.execute_batch("COMMIT")?)
    }
}

/// A log can claim any number. This leaves room to add many such claims in SQLite's signed integers.
pub(super) fn stored(number: u64) -> i64 {
    const LARGEST: u64 = 1 << 53;
    number.min(LARGEST) as i64
}

pub(super) fn loaded(number: i64) -> u64 {
    number.max(0) as u64
}
