//! Loading data for some purpose other than training.

use std::path::Path;

use crate::problem::data::{Generator, Loading, Profile, Source, export};
use crate::run::settings::{Config, ProblemPlan};
use crate::support::error::Result;
use crate::support::files::check_writable;

impl Profile {
    /// Reads or generates the data that `config` names, and measures its rows with no preparation.
    ///
    /// ```
    /// use sgdlab::{Config, Profile};
    ///
    /// let profile = Profile::load(&Config::new().data("synth:gaussian:rows=500".parse()?))?;
    /// assert_eq!((profile.rows, profile.sparsity.overlap), (500, 1.0));
    /// # Ok::<(), sgdlab::Error>(())
    /// ```
    pub fn load(config: &Config) -> Result<Self> {
        let loading = ProblemPlan::new(config)?.loading;
        // Labels that are not numbers are classes. Standard input cannot be read a second time.
        let as_classes = || Loading { classes: true, ..loading.clone() }.load();
        let loaded = loading.load().or_else(|first| match loading.source {
            Source::File(_) | Source::Memory(_) => as_classes().map_err(|_| first),
            _ => Err(first),
        })?;
        Self::of(&loading.source, loaded)
    }
}

impl Generator {
    /// Writes the rows: as CSV with the label first if they are dense, as LIBSVM if sparse,
    /// and ratings as CSV of user, item and rating.
    ///
    /// Every value reads back to the same bits. On failure an existing file is untouched.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        check_writable(path.as_ref())?;
        let plan = ProblemPlan::new(&Config::new().data(Source::Synthetic(self.clone())))?;
        export(&plan.loading.load()?.train, self.makes_ratings(), path.as_ref())
    }
}
