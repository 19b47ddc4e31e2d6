//! Results of an earlier revision. A study that resumes makes them again, and keeps the old ones.

use std::fs;
use std::io::ErrorKind;

use super::folder::{Filed, Tag};
use super::{Folder, StoredRun};
use crate::run::train::REVISION;
use crate::support::error::{Error, Result};

/// Reports leave it out.
const SUPERSEDED: &str = "superseded";

impl Folder {
    /// As [`find`](Self::find), but what an earlier revision stored is moved away instead.
    pub(crate) fn find_current<T: Filed>(&self, key: &str) -> Result<Option<T>> {
        match self.find::<T>(key) {
            Some(found) if found.revision() < REVISION => self.supersede::<T>(key).map(|()| None),
            found => Ok(found),
        }
    }

    /// Moves away the outdated runs that `is_own` picks, and returns how many.
    pub(crate) fn supersede_runs(&self, is_own: impl Fn(&Tag) -> bool) -> Result<usize> {
        let mut runs = self.survey::<StoredRun>().sound;
        runs.retain(|(_, run)| {
            run.revision() < REVISION && run.study.as_ref().is_some_and(&is_own)
        });
        for key in runs.iter().filter_map(|(path, _)| path.file_stem()?.to_str()) {
            self.supersede::<StoredRun>(key)?;
        }
        Ok(runs.len())
    }

    fn supersede<T: Filed>(&self, key: &str) -> Result<()> {
        let (shelf, old) = (self.path.join(SUPERSEDED), self.path::<T>(key));
        fs::create_dir_all(&shelf).map_err(Error::io(&shelf))?;
        let kind =
            if T::SHELF == StoredRun::SHELF { String::new() } else { format!(".{}", T::SHELF) };
        // A run may be superseded once for each revision.
        let copies = (2..u32::MAX).map(|number| format!(".{number}"));
        let mut names = [String::new()]
            .into_iter()
            .chain(copies)
            .map(|copy| shelf.join(format!("{key}{kind}{copy}.json")));
        match fs::rename(&old, names.find(|name| !name.exists()).unwrap_or_default()) {
            // Another part of the study was quicker.
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
            other => other.map_err(Error::io(&old)),
        }
    }
}
