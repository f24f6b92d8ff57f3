//! The new content of a file, which takes its place whole or not at all.
//!
//! It is a named temporary file, because an unnamed one can be given a name only where `/proc` is mounted.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::NamedTempFile;

const PREFIX: &str = ".qrtz-digest-";
/// A temporary file that has not been written to for this long was left by a run that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

pub struct Replacement {
    file: NamedTempFile,
    path: PathBuf,
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Windows cannot replace a file that a program such as Excel has open. Asking first keeps a report from being half replaced.
#[cfg(windows)]
fn check_not_in_use(path: &Path) -> io::Result<()> {
    use std::os::windows::fs::OpenOptionsExt;
    const DELETE_ACCESS: u32 = 0x0001_0000;
    const ERROR_SHARING_VIOLATION: i32 = 32;
    match File::options().access_mode(DELETE_ACCESS).open(path) {
        Err(error) if error.raw_os_error() == Some(ERROR_SHARING_VIOLATION) => Err(io::ErrorKind::ResourceBusy.into()),
        _ => Ok(()),
    }
}

impl Replacement {
    /// Makes the file's folder, and fails now, and not after a long run, if the file cannot be written there.
    pub fn prepare(path: &Path) -> io::Result<()> {
        fs::create_dir_all(folder_of(path))?;
        remove_abandoned(folder_of(path));
        Self::open(path).map(drop)
    }

    /// The new file gets the mode of the old one, and its owner where that is allowed.
    pub fn open(path: &Path) -> io::Result<Self> {
        #[cfg(windows)]
        check_not_in_use(path)?;
        let file = tempfile::Builder::new().prefix(PREFIX).make_in(folder_of(path), |name| File::create_new(name))?;
        #[cfg(unix)]
        if let Ok(old) = fs::metadata(path) {
            use std::os::unix::fs::{MetadataExt, fchown};
            _ = fchown(file.as_file(), Some(old.uid()), Some(old.gid()));
            file.as_file().set_permissions(old.permissions())?;
        }
        Ok(Self { file, path: path.to_owned() })
    }

    pub fn sync_data(&self) -> io::Result<()> {
        self.file.as_file().sync_data()
    }

    pub fn commit(self) -> io::Result<()> {
        self.sync_data()?;
        let folder = folder_of(&self.path).to_owned();
        self.rename()?;
        sync_folder(&folder)
    }

    /// A step of `commit`, for many files in one folder: call `sync_data` before it, and `sync_folder` after the last.
    pub fn rename(self) -> io::Result<()> {
        self.file.persist(&self.path)?;
        Ok(())
    }
}

/// A new name survives a power cut only once its folder is on disk. Windows cannot open a folder.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

impl Write for Replacement {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.as_file().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Removes the temporary files that killed runs left in `folder`.
pub fn remove_abandoned(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes()) && age() > Some(ABANDONED_AFTER) {
            _ = fs::remove_file(entry.path());
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::PermissionsExt;
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn only_a_commit_changes_the_file_and_its_mode_stays() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("state");
        fs::write(&path, "old").unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
        let written = || Replacement::open(&path).and_then(|mut new| new.write_all(b"new").map(|()| new)).unwrap();
        drop(written());
        assert_eq!(fs::read(&path).unwrap(), b"old");
        written().commit().unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"new");
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o640);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    fn only_our_own_old_files_count_as_abandoned() {
        let folder = tempfile::tempdir().unwrap();
        let paths = [(".qrtz-digest-old", 2), (".qrtz-digest-new", 0), (".notes", 2)].map(|(name, periods)| {
            let path = folder.path().join(name);
            File::create(&path).unwrap().set_modified(SystemTime::now() - periods * ABANDONED_AFTER).unwrap();
            path
        });
        Replacement::prepare(&folder.path().join("state")).unwrap();
        assert_eq!(paths.map(|path| path.exists()), [false, true, true]);
    }
}
