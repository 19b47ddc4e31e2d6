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

mod choice;
#[cfg(feature = "cli")]
pub mod cli;
mod cluster;
mod compress;
mod data;
mod engine;
mod error;
mod files;
mod kernel;
mod linalg;
mod machine;
mod memory;
mod method;
mod metrics;
mod model;
mod peers;
mod plan;
mod random;
mod report;
mod rule;
mod schedule;
mod solve;
mod step;
mod store;
mod strategy;
mod study;
mod text;
// For the Python package.
#[doc(hidden)]
pub mod threads;
mod train;
mod ulimit;

pub use cluster::{
    Bandwidth, Compute, Latency, MachineModel, Predicted, PredictionCheck, Slow, Speeds, Topology,
};
pub use compress::Compressor;
pub use data::{Column, Generator, Missing, Order, Prep, Rows, Shard, Source, Storage};
pub use data::{Conditioning, Labels, Profile, Scales, Sparsity, fetch_year, verify_year};
pub use error::{Error, Result};
pub use files::check_writable;
pub use kernel::VectorLevel;
pub use machine::{Machine, Pin};
pub use method::{AnyMethod, Compensation, Feedback, Method, Needs, Plain};
pub use metrics::{Average, Network};
pub use metrics::{
    Distribution, Event, Observer, Point, Reached, Record, Staleness, Stop, Trial, Warning,
    WarningKind, WorkerReport,
};
pub use model::{AnyModel, Batch, Loss, Model, Row, Setup, Shape, Touched};
pub use ndarray;
pub use peers::Ranks;
pub use plan::{BatchSize, Config, Engine, Group, Init, Lr, Setting, TuneFor};
pub use report::{Bottleneck, CellSummary, MedianRange, Plot, Report, TableFormat, View};
pub use rule::{AnyRule, Rule};
pub use schedule::Schedule;
pub use solve::OptimumSearch;
pub use step::{Arrival, Job, Merge, Server, ServerHalf, Update, Vector, WorkerHalf};
pub use strategy::{Fate, Strategy};
pub use study::{Preview, RankBy, Study, StudyKind};
pub use train::{
    DataSummary, Final, Fitted, Optimum, Outcome, Overheads, Prediction, Predictions, Problem,
    TestScore, Trained, Tuning, train,
};
