//! A file that takes its place only once it is complete, and otherwise leaves nothing behind.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use tempfile::{NamedTempFile, TempPath};

/// The drafts that have names. A process that is told to exit runs no destructor to remove them.
static NAMED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

pub(super) struct Draft {
    pub file: File,
    name: Option<TempPath>,
}

impl Draft {
    /// Where the file system allows, it has no name, so that even a killed process leaves nothing.
    pub fn beside(target: &Path) -> io::Result<Self> {
        match unnamed::create(target.parent().unwrap_or(target)) {
            Ok(file) => Ok(Self { file, name: None }),
            Err(_) => Self::named(target),
        }
    }

    fn named(target: &Path) -> io::Result<Self> {
        let mut named = NAMED.lock();
        // Opened by hand because tempfile's own files are private to their owner.
        let (file, name) = make_beside(target, |name| File::create_new(name))?.into_parts();
        named.retain(|name| name.exists());
        named.push(name.to_path_buf());
        Ok(Self { file, name: Some(name) })
    }

    pub fn replace(self, target: &Path) -> io::Result<()> {
        if let Ok(existing) = fs::metadata(target) {
            self.file.set_permissions(existing.permissions())?;
        }
        self.file.sync_all()?;
        let name = match self.name {
            Some(name) => name,
            None => make_beside(target, |name| unnamed::link(&self.file, name))?.into_temp_path(),
        };
        Ok(name.persist(target)?)
    }
}

/// For a process that is about to exit.
#[cfg(feature = "cli")]
pub(crate) fn discard_drafts() {
    NAMED.lock().drain(..).for_each(|name| _ = fs::remove_file(name));
}

fn make_beside<T>(
    target: &Path,
    make: impl FnMut(&Path) -> io::Result<T>,
) -> io::Result<NamedTempFile<T>> {
    tempfile::Builder::new().suffix(".part").make_in(target.parent().unwrap_or(target), make)
}

#[cfg(target_os = "linux")]
mod unnamed {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, OFlags, linkat, open};

    use super::{File, Path, fs, io};

    const DESCRIPTORS: &str = "/proc/self/fd";

    pub fn create(folder: &Path) -> io::Result<File> {
        fs::metadata(DESCRIPTORS)?;
        Ok(open(folder, OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC, 0o666.into())?.into())
    }

    pub fn link(file: &File, name: &Path) -> io::Result<()> {
        let descriptor = format!("{DESCRIPTORS}/{}", file.as_raw_fd());
        Ok(linkat(CWD, descriptor, CWD, name, AtFlags::SYMLINK_FOLLOW)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod unnamed {
    use super::{File, Path, io};

    pub fn create(_: &Path) -> io::Result<File> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn link(_: &File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_named_draft_is_listed_until_it_takes_its_place() {
        let folder = tempfile::tempdir().unwrap();
        let target = folder.path().join("model.json");
        let draft = Draft::named(&target).unwrap();
        assert!(NAMED.lock().iter().any(|name| name.starts_with(&folder) && name.exists()));
        draft.replace(&target).unwrap();
        assert!(target.exists() && fs::read_dir(&folder).unwrap().count() == 1);
    }
}
