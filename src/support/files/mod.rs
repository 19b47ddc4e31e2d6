//! Stored files. They are written so that a reader only ever sees a complete one.

mod draft;
mod overlap;
mod target;

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use self::draft::Draft;
#[cfg(feature = "cli")]
pub(crate) use self::draft::discard_drafts;
pub(crate) use self::overlap::Files;
pub(crate) use self::target::is_same_file;
use self::target::{Target, append_to};
use crate::support::error::{Error, Result};

/// Writes beside `path`, then renames into place. On failure an existing file is untouched.
///
/// A device, or a descriptor such as `/dev/stdout`, is written to and never replaced.
pub(crate) fn write_whole(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let attempt = || {
        let target = match Target::of(path)? {
            Target::File(target) => target,
            Target::Descriptor(descriptor) => return stream(append_to(&descriptor)?, write),
            Target::Device => return stream(fs::File::create(path)?, write),
        };
        let draft = Draft::beside(&target)?;
        stream(&draft.file, write)?;
        draft.replace(&target)
    };
    attempt().map_err(Error::io(path))
}

fn stream(out: impl Write, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::new(out);
    write(&mut out).and_then(|()| out.flush())
}

/// Writes `value` as a line of JSON.
pub(crate) fn write_stored(path: &Path, value: &impl Serialize) -> Result<()> {
    write_whole(path, |out| {
        serde_json::to_writer(&mut *out, value)?;
        writeln!(out)
    })
}

/// Reads the JSON of a `kind` of file, such as "model", whose format is at most `newest`.
pub(crate) fn read_stored<T: DeserializeOwned>(path: &Path, kind: &str, newest: u32) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let text =
        fs::File::open(path).and_then(|file| io::read_to_string(DecodeReaderBytes::new(file)));
    let text = text.map_err(Error::io(path))?;
    let malformed = |cause| Error::data(path.display(), format!("not an sgdlab {kind}: {cause}"));
    match serde_json::from_str(&text).map_err(malformed)? {
        Versioned { format } if (1..=newest).contains(&format) => {
            serde_json::from_str(&text).map_err(malformed)
        }
        Versioned { format } => {
            let cause =
                format!("this {kind} has format {format}, and this sgdlab reads up to {newest}");
            Err(Error::data(path.display(), cause))
        }
    }
}

/// Fails now if saving a model or a record to `path` is bound to fail later, so that no long run is wasted.
pub fn check_writable(path: impl AsRef<Path>) -> Result<()> {
    let path = path.as_ref();
    match Target::of(path) {
        Ok(Target::File(target)) => Draft::beside(&target).map(drop),
        other => other.map(drop),
    }
    .map_err(Error::io(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_keeps_the_old_file_and_leaves_no_draft() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("model.json");
        write_whole(&path, |out| out.write_all(b"old")).unwrap();
        let failure = write_whole(&path, |out| {
            out.write_all(&[b'x'; 100_000])?;
            Err(io::ErrorKind::StorageFull.into())
        });
        assert!(failure.unwrap_err().to_string().contains("model.json"));
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
