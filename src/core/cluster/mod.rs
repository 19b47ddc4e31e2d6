//! The cluster that the simulator imagines, and that injected pauses imitate.

mod compute;
mod machine_model;
mod speeds;
mod topology;
mod units;

pub(crate) use compute::JobTimer;
pub use compute::{Compute, Slow};
pub(crate) use machine_model::{CoreGroup, Hardware, JobCosts, MachineFile, Work};
pub use machine_model::{MachineModel, Predicted, PredictionCheck};
pub use speeds::Speeds;
pub(crate) use topology::Graph;
pub use topology::Topology;
pub(crate) use units::NANOS_PER_SECOND;
pub use units::{Bandwidth, Latency};

/// Times are nanoseconds in f64: sums of whole ones are exact, so events that should tie do.
#[derive(Clone, Default)]
pub(crate) struct Cluster {
    /// None if jobs take the time that they really take.
    pub compute: Option<Compute>,
    pub slow: Option<Slow>,
    pub speeds: Option<Speeds>,
    pub latency: Latency,
    pub bandwidth: Bandwidth,
}

impl Cluster {
    /// None if this worker's jobs are left alone.
    pub fn timer(
        &self,
        seed: u64,
        (worker, workers): (usize, usize),
        batch: usize,
        batches: usize,
    ) -> Option<JobTimer> {
        let slowdown = self.slow.map_or(1.0, |slow| slow.factor_of(worker, workers))
            * self.speeds.as_ref().map_or(1.0, |speeds| speeds.factor_of(worker, seed));
        let is_changed = self.compute.is_some() || slowdown != 1.0;
        is_changed.then(|| JobTimer::new(self.compute, slowdown, (seed, worker), batch, batches))
    }

    pub fn has_pauses(&self) -> bool {
        self.compute.is_some() || self.slow.is_some() || self.speeds.is_some()
    }

    /// Messages to so many `neighbours` share the sender's link.
    pub fn neighbour_exchange(&self, bytes: usize, neighbours: usize) -> f64 {
        self.latency.nanos + self.bandwidth.nanos_for(bytes * neighbours)
    }

    /// Each worker's message goes whole round a ring.
    pub fn all_gather(&self, bytes: usize, workers: usize) -> f64 {
        (workers - 1) as f64 * (self.latency.nanos + self.bandwidth.nanos_for(bytes))
    }

    /// A ring passes 2 (M - 1) messages in a row, each of an M-th of the data.
    pub fn all_reduce(&self, bytes: usize, workers: usize) -> f64 {
        2.0 * (workers - 1) as f64
            * (self.latency.nanos + self.bandwidth.nanos_for(bytes) / workers as f64)
    }
}
