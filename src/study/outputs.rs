//! The files that a study or its report may replace.

use std::fs;
use std::path::{Path, PathBuf};

use crate::report::REPORT_FILES;
use crate::results::folder::{FIGURES, MANIFEST, SHELVES};
use crate::support::files::{Files, is_same_file};

impl Files {
    /// What a report on `folder` writes, with the files that its results were made from as inputs.
    #[cfg(feature = "cli")]
    pub fn of_report(folder: &Path) -> Self {
        Self::of_results(folder).with_report_in(folder)
    }

    /// The files that the results in `folder` were made from, as inputs.
    #[cfg(feature = "cli")]
    pub fn of_results(folder: &Path) -> Self {
        use crate::results::folder::{Folder, StoredRun};
        use crate::run::settings::{PATH_SETTINGS, is_path_of};

        let mut files = Self::default();
        for (path, StoredRun { outcome, .. }) in Folder::at(folder).survey().sound {
            // Results are far too many to list, and only a link can make one an output.
            if REPORT_FILES.iter().any(|(name, _)| is_same_file(&folder.join(name), &path)) {
                files = files.input("a result", path);
            }
            for (name, text) in
                outcome.config.iter().filter_map(|(name, value)| Some((name, value.as_str()?)))
            {
                if PATH_SETTINGS.contains(&name.as_str()) || is_path_of(name, text) == Some(true) {
                    files = files.input("a result's input", text);
                }
            }
        }
        files
    }

    pub(super) fn with_study_in(self, folder: &Path) -> Self {
        let is_input = |path: &PathBuf| self.inputs.iter().any(|(_, own)| is_same_file(own, path));
        let results = SHELVES.iter().flat_map(|shelf| entries(&folder.join(shelf), "json"));
        let shelves = SHELVES.iter().chain(&[FIGURES]).map(|shelf| folder.join(shelf));
        let read: Vec<PathBuf> = results.chain(shelves).filter(is_input).collect();
        let own = read.into_iter().chain([folder.join(MANIFEST)]);
        own.fold(self, |files, path| files.output("the study", path)).with_report_in(folder)
    }

    fn with_report_in(self, folder: &Path) -> Self {
        let paths = REPORT_FILES.iter().map(|(name, _)| folder.join(name));
        let paths = paths
            .chain(entries(&folder.join(FIGURES), "svg"))
            .chain(entries(&folder.join(FIGURES), "pdf"))
            .chain(entries(&folder.join(FIGURES), "png"));
        paths.fold(self, |files, path| files.output("the report", path))
    }
}

fn entries(folder: &Path, extension: &'static str) -> impl Iterator<Item = PathBuf> + use<> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(move |path| path.extension().is_some_and(|own| own == extension))
}
