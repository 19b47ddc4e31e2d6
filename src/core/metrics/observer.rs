//! How progress leaves the library, which never prints.

use serde::{Deserialize, Serialize};

use super::{Point, Warning};

/// Follows a run, and may interrupt it. It may be called from any worker's thread.
pub trait Observer: Sync {
    /// Called with the training clock stopped.
    fn on(&self, _event: Event<'_>) {}

    /// Polled about a hundred times a second. Once it is true, the run ends with its result so far.
    fn is_interrupted(&self) -> bool {
        false
    }
}

/// Observes nothing.
impl Observer for () {}

/// Something that happened in a run.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A caveat, as soon as it is known. The result lists it too.
    Warning(&'a Warning),
    /// A trial of a step size has ended.
    Trial(&'a Trial),
    /// The run proper has reached a new point.
    #[non_exhaustive]
    Progress {
        /// The point.
        point: &'a Point,
        /// How much of the run is done, from 0 to 1.
        done: f64,
    },
    /// A study has begun, or has finished a step: a cell's tuning, or one run.
    #[non_exhaustive]
    Study {
        /// What it is doing, in a word.
        stage: &'a str,
        /// Steps finished.
        done: usize,
        /// Steps in all. It grows when a staleness study widens its grid.
        total: usize,
    },
}

/// One step size, tried in the search for the best.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trial {
    /// The step size.
    pub lr: f64,
    /// The length of its runs. Aiming at the target, they end once there, or once far behind.
    pub epochs: f64,
    /// Its runs, each with its own seed.
    pub runs: usize,
    /// The mean objective over the last tenth of its runs. None if any diverged.
    pub tail_objective: Option<f64>,
    /// The mean epochs to the target gap, if every run reached it.
    pub epochs_to_target: Option<f64>,
    /// The mean validation score of the models that its runs kept, if the search aimed at that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub validation: Option<f64>,
    /// Their mean validation loss, which the search then goes by.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub validation_loss: Option<f64>,
    /// The mean of the measure that the search aimed at, over the last tenth of the runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tail_measure: Option<f64>,
    /// The lowest objective that its runs saw, if no optimum is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub least_objective: Option<f64>,
}
