//! What a run is to do, and what follows from that for its workers' rows, weights and fast paths.

mod batches;
mod fast_paths;
mod method;
mod touches;
mod weights;

pub(crate) use batches::BatchPlan;
pub(crate) use method::{LocalPlan, MethodPlan};
pub(crate) use touches::Touches;

use crate::core::cluster::{Cluster, MachineModel};
use crate::core::kernel::Kernels;
use crate::core::metrics::{Average, Limits, Measures, Record, Warning};
use crate::core::rule::AnyRule;
use crate::core::sampling::{Order, Shard};
use crate::core::schedule::Curve;
use crate::core::step::Keeps;
use crate::core::strategy::Kind;
use crate::support::choice::words;
use crate::support::machine::Pin;

words! {
    /// What runs the workers, and what time is.
    Engine, "engine" {
        /// Real threads, and the wall clock.
        Threads,
        /// A simulator with a virtual clock. A run depends on its settings alone.
        Sim,
        /// The processes of an MPI job. It needs the cargo feature `mpi`: see [`Ranks`](crate::Ranks).
        Mpi,
    }
}

#[derive(Clone)]
pub(crate) struct Plan {
    pub kernels: Kernels,
    pub rule: AnyRule,
    pub curve: Curve,
    pub batching: Batching,
    pub order: Order,
    pub strategy: Kind,
    pub workers: usize,
    pub shard: Shard,
    pub pin: Pin,
    pub engine: Engine,
    pub cluster: Cluster,
    pub machine: Option<MachineModel>,
    pub method: MethodPlan,
    pub clip: Option<f64>,
    pub intercept_step: Option<f64>,
    /// In epochs.
    pub warmup: f64,
    pub average: Average,
    pub replay: Option<Record>,
    pub keeps_record: bool,
    /// Whether Hogwild's workers write the parameters themselves. Otherwise it runs as async, with a server.
    pub has_races: bool,
    /// Whether it is made only to count those races, and learns nothing.
    pub counts_races: bool,
    /// Under `conflict-free`, the threads. They take the steps of one serial worker, which the rest of the plan is for.
    pub conflict_free: Option<usize>,
    pub measures: Measures,
    pub limits: Limits,
    pub seed: u64,
    pub warnings: Vec<Warning>,
}

impl Plan {
    /// The cores that it keeps busy, real or simulated.
    pub fn threads(&self) -> usize {
        self.conflict_free.unwrap_or(self.workers)
    }

    /// If its method keeps slopes.
    pub fn keeps(&self) -> Keeps {
        match self.has_races {
            _ if self.method.method.is_svrg() => Keeps::Frozen,
            true => Keeps::Shared,
            false => Keeps::Own,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Batching {
    Each(usize),
    Total(usize),
    Full,
}
