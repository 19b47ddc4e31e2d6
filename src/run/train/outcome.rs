//! The result of a run, as it is stored.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::core::cluster::Predicted;
use crate::core::metrics::{Network, Point, Reached, Staleness, Stop, Trial, Warning, null_as_nan};
use crate::support::machine::Machine;

pub(crate) const FORMAT: u32 = 1;
/// Rises with each release that corrects results, so that a study can tell which stored runs to redo.
pub(crate) const REVISION: u32 = 2;

/// All that was measured of one run. It serializes as the JSON that `sgdlab train --json` prints.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Outcome {
    /// The version of this layout.
    pub format: u32,
    #[serde(default)]
    pub(crate) revision: u32,
    /// The settings that repeat the run, by flag name. See [`Config::from_json`](crate::Config::from_json).
    pub config: Map<String, Value>,
    /// The hardware.
    pub machine: Machine,
    /// Under `--pin`, the CPU that each worker was tied to. None for a worker if that failed.
    #[serde(default)]
    pub pinned: Option<Vec<Option<usize>>>,
    /// The step size, given or found. None for Newton's method.
    pub lr: Option<f64>,
    /// What was read.
    pub data: DataSummary,
    /// The exact optimum, if it is known.
    pub optimum: Option<Optimum>,
    /// The objective of the best constant prediction, or of zero if there is no intercept.
    pub constant_objective: f64,
    /// Why the run ended.
    pub stop: Stop,
    /// Where it ended.
    #[serde(rename = "final")]
    pub end: Final,
    /// When it reached the target gap, if it did.
    pub to_target: Option<Reached>,
    /// How stale its updates were. None for a serial run.
    pub staleness: Option<Staleness>,
    /// Under `conflict-free`, the share of the steps that were in the largest group of their run of batches.
    /// The speed-up cannot exceed one over it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub largest_group: Option<f64>,
    /// How unequal the shards are: the mean squared distance of their gradients at the optimum from the mean
    /// of those. None without several shards and a known optimum.
    #[serde(default)]
    pub heterogeneity: Option<f64>,
    /// Its traffic and times, under MPI.
    pub network: Option<Network>,
    /// Whether its seconds are the simulator's.
    pub simulated: bool,
    /// Under `--machine`, what those seconds are a prediction for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub predicted: Option<Predicted>,
    /// The search for the step size, if there was one.
    pub tuning: Option<Tuning>,
    /// The time that is not on the training clock.
    pub overheads: Overheads,
    /// Its caveats.
    pub warnings: Vec<Warning>,
    /// Settings that are likely to make it faster, each in a sentence with the reason.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub advice: Vec<String>,
    /// The figures that its method logged, by name, with an entry for each point of the trace: the mean
    /// of the values logged since the point before.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub logged: BTreeMap<String, Vec<Option<f64>>>,
    /// Its curve.
    pub trace: Vec<Point>,
    /// If it has two parameters, their values along the run: after every update at first, and then less often.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub path: Vec<[f32; 2]>,
    /// Its place in a study, on the way from a file. Reading that beside the rest would double the time.
    #[serde(default, skip_serializing)]
    pub(crate) study: Option<Value>,
}

/// The data behind a result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DataSummary {
    /// Training rows.
    pub rows: usize,
    /// Features, after preparation.
    pub features: usize,
    /// Test rows.
    pub test_rows: usize,
    /// Validation rows.
    #[serde(default)]
    pub validation_rows: usize,
    /// Which column is the label, in words.
    pub label: String,
    /// The preparation that was applied.
    pub prep: String,
    /// Whether only the non-zeros are stored.
    pub sparse: bool,
    /// Whether the rows were generated.
    pub synthetic: bool,
    /// A hash of the training and held-out rows, before preparation.
    pub fingerprint: String,
}

/// The two ends of the gap's scale.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Optimum {
    /// The least objective: a gap of 0.
    pub objective: f64,
    /// The objective of the best constant prediction: a gap of 1. None if that is optimal too.
    pub baseline: Option<f64>,
    /// The norm of the gradient there, which verifies it. None if it was solved in closed form.
    pub gradient_norm: Option<f64>,
}

/// The end of a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Final {
    /// Epochs done.
    pub epoch: f64,
    /// Steps applied.
    pub updates: u64,
    /// The training clock.
    pub seconds: f64,
    /// The objective.
    #[serde(deserialize_with = "null_as_nan")]
    pub objective: f64,
    /// The gap.
    pub gap: Option<f64>,
    /// The mean gap over the last tenth of the run, which is steadier.
    pub tail_gap: Option<f64>,
    /// The score on the test rows, if there are any and the run did not diverge.
    pub test: Option<TestScore>,
    /// Likewise on the validation rows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub validation: Option<TestScore>,
    /// The mean loss on the validation rows, without any penalty.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub validation_loss: Option<f64>,
    /// Under `--early-stop`, the epoch of the model that was kept. The objective, gap and scores here are that model's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub best_epoch: Option<f64>,
    /// Under `--l1`, the weights that are not zero.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nonzeros: Option<usize>,
    /// As in a [`Point`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub excess: Option<f64>,
    /// As in a [`Point`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub samples: Option<u64>,
    /// As in a [`Point`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gradient: Option<f64>,
    /// As in a [`Point`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub distance: Option<f64>,
    /// Your own [measures](crate::Measure), by name.
    #[serde(flatten)]
    pub measures: BTreeMap<String, Option<f64>>,
}

/// How well a model predicts held-out rows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum TestScore {
    /// The root of the mean squared error, in the label's units.
    #[serde(deserialize_with = "null_as_nan")]
    Rmse(f64),
    /// The share of rows that are put in their own class.
    Accuracy(f64),
}

impl TestScore {
    /// The RMSE or the accuracy.
    pub fn value(self) -> f64 {
        let (Self::Rmse(value) | Self::Accuracy(value)) = self;
        value
    }

    pub(crate) fn name(self) -> &'static str {
        if let Self::Rmse(_) = self { "RMSE" } else { "accuracy" }
    }

    /// The RMSE, or the share of rows in a wrong class.
    pub(crate) fn error(self) -> f64 {
        if let Self::Accuracy(share) = self { 1.0 - share } else { self.value() }
    }
}

/// The search for a step size.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tuning {
    /// What decided it: `final`, `target`, `validation` or a measure.
    pub tuned_for: String,
    /// The epochs of all its runs. Those that share their passes count once.
    pub epochs: f64,
    /// Its wall-clock time.
    pub seconds: f64,
    /// Each step size tried, in order.
    pub trials: Vec<Trial>,
    /// The `--intercept-step` that it chose, if it chose one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub intercept_step: Option<f64>,
    /// In a study with no known optimum, the objective that took the place of the target gap.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target_objective: Option<f64>,
    #[serde(default)]
    pub(crate) revision: u32,
}

/// Seconds that the training clock leaves out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Overheads {
    /// Reading or generating the rows, and preparing them.
    pub loading: f64,
    /// Solving for the optimum.
    pub optimum: f64,
    /// Searching for the step size.
    pub tuning: f64,
    /// Evaluating the trace.
    pub evaluation: f64,
}
