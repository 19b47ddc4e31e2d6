//! A laboratory for parallel SGD.
//!
//! A [`Config`] holds the settings of a run, under the names of the command line's flags. [`train`]
//! runs it, and returns the model with all that was measured.
//!
//! ```
//! use sgdlab::{Config, Strategy};
//!
//! let config = Config::new()
//!     .data("synth:year:rows=5000".parse()?)
//!     .strategy(Strategy::HOGWILD)
//!     .rule("adagrad".parse()?);
//! let outcome = sgdlab::train(&config)?.outcome;
//! println!("lr {:?} ends at a gap of {:?}", outcome.lr, outcome.end.gap);
//! # Ok::<(), sgdlab::Error>(())
//! ```
//!
//! A [`Problem`] keeps data loaded between runs, and a [`Study`] runs a grid of them. [`Rule`],
//! [`Model`] and [`Method`] add an update rule, a model or a distributed method of your own.

#[cfg(feature = "cli")]
pub mod cli;
mod core;
mod problem;
mod report;
mod results;
mod run;
mod study;
mod support;

pub use crate::core::cluster::{
    Availability, Bandwidth, Compute, Delay, Latency, MachineModel, Predicted, PredictionCheck,
    Slow, Speeds, Topology, Workers,
};
pub use crate::core::compress::Compressor;
pub use crate::core::kernel::VectorLevel;
pub use crate::core::method::{AnyMethod, Compensation, Feedback, Method, Needs, Plain};
pub use crate::core::metrics::{Average, Network};
pub use crate::core::metrics::{
    Distribution, Event, Observer, Point, Reached, Record, Staleness, Stop, Trial, Warning,
    WarningKind, WorkerReport,
};
pub use crate::core::metrics::{Measure, Target};
pub use crate::core::objective::{AnyObjective, Objective, Sample};
pub use crate::core::objective::{Loss, Shape, Touched};
pub use crate::core::plan::Engine;
pub use crate::core::rule::{AnyRule, Rule};
pub use crate::core::sampling::{Order, Shard};
pub use crate::core::schedule::Schedule;
pub use crate::core::step::{Arrival, Job, Merge, Server, ServerHalf, Update, Vector, WorkerHalf};
pub use crate::core::strategy::{Fate, Strategy};
pub use crate::problem::data::{Column, Generator, Missing, Prep, Rows, Source, Storage};
pub use crate::problem::data::{
    Conditioning, Labels, Profile, Scales, Sparsity, fetch_year, verify_year,
};
pub use crate::problem::model::{AnyModel, Batch, Model, Row, Setup};
pub use crate::problem::solve::OptimumSearch;
pub use crate::report::{Bottleneck, CellSummary, MedianRange, Plot, Report, TableFormat};
pub use crate::results::{RankBy, StudyKind};
pub use crate::run::settings::{BatchSize, Config, Group, Init, Lr, Setting, TuneFor};
pub use crate::run::train::{
    DataSummary, Final, Fitted, Optimum, Outcome, Overheads, Prediction, Predictions, Problem,
    TestScore, Trained, Tuning, train,
};
pub use crate::study::{Preview, Study};
pub use crate::support::error::{Error, Result};
pub use crate::support::files::check_writable;
pub use crate::support::machine::{Machine, Pin};
pub use crate::support::peers::Ranks;
// For the Python package.
#[doc(hidden)]
pub use crate::support::threads;
pub use ndarray;
