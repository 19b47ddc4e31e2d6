//! Measuring a run: its clock, its trace, and when it stops.

mod average;
mod clock;
mod evaluator;
mod grid;
mod load;
mod log;
mod monitor;
mod network;
mod observer;
mod plateau;
mod races;
mod record;
mod scoring;
mod staleness;
mod trace;
mod warning;

pub use average::Average;
pub(crate) use average::Averager;
pub(crate) use clock::Clock;
pub(crate) use evaluator::{Evaluator, Pass};
pub(crate) use grid::{Detail, Grid};
pub(crate) use load::LoadWatch;
pub(crate) use log::{Log, Logged};
pub(crate) use monitor::{Limits, Measured, Monitor, Stamp};
pub use network::Network;
pub use observer::{Event, Observer, Trial};
pub(crate) use plateau::Plateau;
pub(crate) use races::{Races, changes};
pub use record::Record;
pub(crate) use record::{EventKind, Events};
pub(crate) use scoring::Scored;
pub use staleness::{Distribution, Staleness, WorkerReport};
pub(crate) use staleness::{WorkerLog, WorkerStats};
pub use trace::{Point, Reached, Stop};
pub(crate) use trace::{cost_to_reach, null_as_nan, reached, tail_mean};
pub use warning::{Warning, WarningKind};
