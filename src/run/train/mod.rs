//! One run, from its settings to its result.

mod advice;
mod calibration;
mod fitted;
mod held_out;
mod initial;
mod inspect;
mod lanes;
mod lineage;
mod newton;
mod outcome;
mod predictions;
mod problem;
mod rows;
mod runner;
mod timing;
mod tuning;
mod whole_run;

pub use fitted::Fitted;
pub(crate) use outcome::REVISION;
pub use outcome::{DataSummary, Final, Optimum, Outcome, Overheads, TestScore, Tuning};
pub use predictions::{Prediction, Predictions};
pub use problem::Problem;
use rows::RowProblem;
pub(crate) use runner::Runner;
pub(crate) use timing::Pace;
pub(crate) use tuning::{lr_at, rung_of};

use crate::core::metrics::Record;
use crate::run::settings::Config;
use crate::support::error::Result;

/// Loads the data that `config` names, and trains on it.
///
/// To train several times on the same data, or to follow a run's progress, use a [`Problem`].
pub fn train(config: &Config) -> Result<Trained> {
    config.check()?;
    Problem::load(config)?.train(config)
}

/// What a run produces.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trained {
    /// What was measured.
    pub outcome: Outcome,
    /// The model at the end of the run.
    pub model: Fitted,
    /// The order of its reads and commits, if [`Config::keep_record`] asked for it.
    pub record: Option<Record>,
}

impl Config {
    /// Fails if the settings cannot run on any data. Call it before a slow load.
    pub fn check(&self) -> Result<()> {
        Ok(crate::run::settings::check(self)?)
    }
}
