//! Keeping a second study out of a folder, while the parts of one study may share it.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::support::error::{Error, Result};

/// A shared lock on a file that holds the id of its holders' study.
///
/// The operating system releases it when the process ends, so a killed study blocks nobody.
pub(crate) struct Lock {
    file: File,
    path: PathBuf,
}

impl Lock {
    /// Fails at once if a study with another `id` holds the file `name` in `folder`.
    pub fn take(folder: &Path, name: &str, id: &str) -> Result<Self> {
        let path = folder.join(name);
        let (file, is_ours) = join(folder, &path, id).map_err(Error::io(folder))?;
        let lock = Self { file, path };
        let cause = "a different study is running in this folder; wait for it to end, or give \
                     another --out";
        if is_ours { Ok(lock) } else { Err(Error::data(folder.display(), cause)) }
    }
}

/// Returns the file with a shared lock, and whether it names `id`.
fn join(folder: &Path, path: &Path, id: &str) -> io::Result<(File, bool)> {
    loop {
        fs::create_dir_all(folder)?;
        let mut file =
            File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        match file.try_lock() {
            Ok(()) => {
                file.set_len(0)?;
                file.write_all(id.as_bytes())?;
                file.unlock()?;
            }
            Err(TryLockError::WouldBlock) => {}
            // Some cluster file systems have no locks. A study must still run there.
            Err(TryLockError::Error(_)) => return Ok((file, true)),
        }
        // This waits only while another process writes its id, or removes the file.
        file.lock_shared()?;
        if is_at(&file, path) {
            return Ok((file, fs::read(path)? == id.as_bytes()));
        }
    }
}

/// False if the last holder removed `file` after it was opened.
fn is_at(file: &File, path: &Path) -> bool {
    #[cfg(unix)]
    let identity = |about: fs::Metadata| std::os::unix::fs::MetadataExt::ino(&about);
    #[cfg(not(unix))]
    let identity = |about: fs::Metadata| about.created().ok();
    file.metadata().map(identity).ok() == fs::metadata(path).map(identity).ok()
}

impl Drop for Lock {
    /// The last holder removes the file. One that is left behind does no harm.
    fn drop(&mut self) {
        let _ = self.file.unlock();
        if self.file.try_lock().is_ok() && is_at(&self.file, &self.path) {
            let _ = fs::remove_file(&self.path);
        }
        let _ = self.file.unlock();
    }
}
