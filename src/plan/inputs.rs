//! The files that a run reads.

use super::{Config, ProblemPlan};
use crate::data::{Holdout, Source, cached_year};
use crate::error::Result;
use crate::files::Files;

impl Files {
    /// The inputs of a run: its data, its test file and its record. A record may name the other two.
    pub fn of_run(config: &Config) -> Result<Self> {
        Self::default().with_inputs_of(config)
    }

    pub(crate) fn with_inputs_of(mut self, config: &Config) -> Result<Self> {
        let loading = ProblemPlan::new(config)?.loading;
        let data = match loading.source {
            Source::File(path) => Some(path),
            Source::Year => cached_year(),
            Source::Synthetic(_) | Source::Arrays => None,
        };
        if let Some(path) = data {
            self = self.input("the data", path);
        }
        if let Holdout::File(path) = loading.holdout {
            self = self.input("--test", path);
        }
        if let Some(record) = &config.replay {
            self = self.input("--replay", record.to_string());
        }
        Ok(self)
    }
}
