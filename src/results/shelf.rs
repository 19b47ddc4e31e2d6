//! Reading a subfolder of results, past any file that is damaged, foreign or a copy.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::folder::FORMAT;
use crate::support::error::{Error, Result};
use crate::support::files::read_stored;

/// A kind of file, and the subfolder that holds it.
pub(crate) trait Filed: Serialize + DeserializeOwned + Send {
    const SHELF: &str;

    /// The [`REVISION`](crate::run::train::REVISION) that made it.
    fn revision(&self) -> u32;

    /// The key of the cell that it was saved for, which begins its file's name.
    fn cell(&self) -> Option<&str> {
        None
    }

    /// Why it is of no use, though it parses.
    fn defect(&self) -> Option<&'static str> {
        None
    }

    /// Two files that share any of these hold one measurement.
    fn identities(&self) -> Vec<String> {
        Vec::new()
    }
}

pub(crate) fn read<T: Filed>(path: &Path) -> Result<T> {
    // Opening a named pipe would wait for ever.
    if !path.is_file() {
        return Err(Error::data(path.display(), "it is not a file"));
    }
    let value: T = read_stored(path, "result", FORMAT)?;
    value.defect().map_or(Ok(value), |defect| Err(Error::data(path.display(), defect)))
}

/// What a subfolder holds.
pub(crate) struct Survey<T> {
    /// In the order of their paths.
    pub sound: Vec<(PathBuf, T)>,
    /// A sentence for each file that is ignored.
    pub notes: Vec<String>,
}

impl<T: Filed> Survey<T> {
    pub fn of(shelf: &Path) -> Self {
        let mut survey = Self { sound: Vec::new(), notes: Vec::new() };
        let paths = json_files(shelf).unwrap_or_else(|cause| {
            survey.notes.push(format!("Ignored {cause}."));
            Vec::new()
        });
        let values: Vec<Result<T>> = paths.par_iter().map(|path| read(path)).collect();
        for (path, value) in paths.into_iter().zip(values) {
            match value {
                Ok(value) => survey.sound.push((path, value)),
                Err(cause) => survey.notes.push(format!("Ignored {cause}.")),
            }
        }
        survey
    }

    /// Keeps one file of each measurement: the one with the name that the study gave it, if any has.
    pub fn without_copies(mut self) -> Self {
        self.sound.sort_by_cached_key(|(path, value)| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            (!value.cell().is_some_and(|cell| name.starts_with(cell)), name.len())
        });
        let mut seen = HashMap::<String, PathBuf>::new();
        self.sound.retain(|(path, value)| {
            let identities = value.identities();
            if let Some(first) = identities.iter().find_map(|identity| seen.get(identity)) {
                let (copy, first) = (path.display(), first.display());
                self.notes.push(format!("Ignored {copy}: it is the same run as {first}."));
                return false;
            }
            seen.extend(identities.into_iter().map(|identity| (identity, path.clone())));
            true
        });
        self.sound.sort_by(|(one, _), (other, _)| one.cmp(other));
        self
    }

    pub fn into_values(self, notes: &mut Vec<String>) -> Vec<T> {
        notes.extend(self.notes);
        self.sound.into_iter().map(|(_, value)| value).collect()
    }
}

fn json_files(shelf: &Path) -> Result<Vec<PathBuf>> {
    if !shelf.exists() {
        return Ok(Vec::new());
    }
    let entries =
        fs::read_dir(shelf).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.map_err(Error::io(shelf))?;
    // Archives made on macOS leave a hidden `._name.json` beside each file.
    let is_hidden = |path: &Path| {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    };
    paths.retain(|path| path.extension().is_some_and(|end| end == "json") && !is_hidden(path));
    paths.sort();
    Ok(paths)
}
