//! The files that a run reads.

use super::{Config, Init, ProblemPlan};
use crate::data::{Holdout, Source, cached_year};
use crate::error::Result;
use crate::files::Files;

impl Files {
    /// Adds the inputs of a run: its data, its test file, its starting model, its machine and its record, which may name
    /// the data and the test file.
    pub(crate) fn with_inputs_of(mut self, config: &Config) -> Result<Self> {
        let loading = ProblemPlan::new(config)?.loading;
        let data = match loading.source {
            Source::File(path) => Some(path),
            Source::Year => cached_year(),
            Source::Synthetic(_) | Source::Memory(_) => None,
        };
        if let Some(path) = data {
            self = self.input("the data", path);
        }
        if let Holdout::File(path) = loading.holdout {
            self = self.input("--test", path);
        }
        if let Some(path) = config.init.as_ref().and_then(Init::path) {
            self = self.input("--init", path);
        }
        if let Some(path) = config.machine.as_ref().and_then(|machine| machine.path()) {
            self = self.input("--machine", path);
        }
        if let Some(record) = &config.replay {
            self = self.input("--replay", record.to_string());
        }
        Ok(self)
    }
}
