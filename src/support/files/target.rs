//! Where a path really leads.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// As many links as Linux follows.
const MOST_LINKS: usize = 40;
pub(super) const STDIN: &str = "/dev/fd/0";
pub(super) const STDOUT: &str = "/dev/fd/1";
pub(super) const STDERR: &str = "/dev/fd/2";

/// What writing to a path means.
pub(super) enum Target {
    /// A file to create or replace, by a path with no link in it.
    File(PathBuf),
    /// A descriptor that the shell opened, such as `/dev/stdout`. Whatever it holds is kept.
    Descriptor(PathBuf),
    /// A device or a named pipe.
    Device,
}

impl Target {
    /// Follows links one at a time, since the last may dangle, and any may be a descriptor.
    pub fn of(path: &Path) -> io::Result<Self> {
        let descriptors = ["/dev/fd", "/proc/self/fd", "/proc/thread-self/fd"]
            .map(|folder| fs::canonicalize(folder).ok());
        let mut path = path.to_owned();
        for _ in 0..MOST_LINKS {
            let names_a_folder =
                path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator);
            let Some(name) = path.file_name().filter(|_| !names_a_folder) else {
                return Err(io::ErrorKind::IsADirectory.into());
            };
            let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
            let folder = fs::canonicalize(folder.unwrap_or(Path::new(".")))?;
            path = folder.join(name);
            if descriptors.iter().flatten().any(|descriptors| *descriptors == folder) {
                // The entry's own permissions show how the descriptor was opened.
                return match fs::symlink_metadata(&path)?.permissions().readonly() {
                    true => Err(io::Error::other("it is open for reading only")),
                    false => Ok(Self::Descriptor(path)),
                };
            }
            match fs::read_link(&path) {
                Ok(link) => path = folder.join(link),
                Err(_) if path.exists() && !path.is_file() => return Ok(Self::Device),
                Err(_) => return Ok(Self::File(path)),
            }
        }
        Err(io::Error::other("its symbolic links form a loop"))
    }
}

/// Opens a descriptor to write after what it already holds.
pub(super) fn append_to(descriptor: &Path) -> io::Result<Box<dyn Write>> {
    // A file that is opened again has its own position, so later printing would overwrite it.
    let is = |standard: &str| is_same_file(descriptor, Path::new(standard));
    Ok(if is(STDOUT) {
        Box::new(io::stdout().lock())
    } else if is(STDERR) {
        Box::new(io::stderr().lock())
    } else {
        Box::new(fs::File::options().append(true).open(descriptor)?)
    })
}

/// Whether both exist and are one file, through any symbolic or hard links.
pub(crate) fn is_same_file(one: &Path, other: &Path) -> bool {
    #[cfg(unix)]
    let identity = |path| {
        use std::os::unix::fs::MetadataExt;
        fs::metadata(path).map(|about| (about.dev(), about.ino()))
    };
    #[cfg(not(unix))]
    let identity = fs::canonicalize::<&Path>;
    matches!((identity(one), identity(other)), (Ok(one), Ok(other)) if one == other)
}
