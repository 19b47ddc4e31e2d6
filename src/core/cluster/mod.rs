//! The cluster that the simulator imagines, and that injected pauses imitate.

mod compute;
mod delay;
mod link;
mod listed;
mod machine_model;
mod mixing_matrix;
mod presence;
mod speeds;
mod topology;
mod units;
mod workers;

pub(crate) use compute::JobTimer;
pub use compute::{Compute, Slow};
pub use delay::Delay;
pub(crate) use link::Link;
pub(crate) use listed::Listed;
pub(crate) use machine_model::{CoreGroup, Hardware, JobCosts, MachineFile, Work};
pub use machine_model::{MachineModel, Predicted, PredictionCheck};
pub use presence::Availability;
pub(crate) use presence::Presence;
pub use speeds::Speeds;
pub(crate) use topology::Graph;
pub use topology::Topology;
pub(crate) use units::{NANOS_PER_SECOND, read_time, spell_time};
pub(crate) use workers::WorkerRow;
pub use workers::Workers;

use crate::support::random::{self, Purpose};
pub use units::{Bandwidth, Latency};

/// All that is known of the workers. A row of the table overrides the settings that describe them all.
///
/// Times are nanoseconds in f64: sums of whole ones are exact, so events that should tie do.
#[derive(Clone, Default)]
pub(crate) struct Cluster {
    /// None if jobs take the time that they really take.
    pub compute: Option<Compute>,
    pub slow: Option<Slow>,
    pub speeds: Option<Speeds>,
    pub link: Link,
    pub availability: Option<Availability>,
    pub table: Option<Workers>,
    /// The staleness of each update in turn, if that is given.
    pub delays: Option<Listed<Vec<usize>>>,
}

impl Cluster {
    #[inline]
    pub fn row(&self, worker: usize) -> WorkerRow {
        self.table.as_ref().map_or_else(WorkerRow::default, |table| table.0[worker])
    }

    /// Whether any worker's row is like this.
    pub fn has(&self, holds: impl Fn(&WorkerRow) -> bool) -> bool {
        self.table.as_ref().is_some_and(|table| table.0.iter().any(holds))
    }

    pub fn has_absences(&self) -> bool {
        self.availability.is_some() || self.has(WorkerRow::is_ever_absent)
    }

    pub fn presence(&self, worker: usize, seed: u64) -> Presence {
        let row = self.row(worker);
        Presence {
            joins: row.joins.unwrap_or(0.0),
            leaves: row.leaves.unwrap_or(f64::INFINITY),
            availability: self.availability.unwrap_or_default(),
            random: random::stream(seed, Purpose::Availability, [worker as u64, 0]),
        }
    }

    #[inline]
    pub fn link(&self, worker: usize) -> Link {
        let Some(table) = &self.table else { return self.link };
        let row = &table.0[worker];
        Link {
            latency: row.latency.unwrap_or(self.link.latency),
            bandwidth: row.bandwidth.unwrap_or(self.link.bandwidth),
        }
    }

    /// The size of each worker's shard of so many `rows`, if they are given.
    pub fn shard_sizes(&self, rows: usize) -> Option<Vec<usize>> {
        let table = self.table.as_ref().filter(|_| self.has(|row| row.rows.is_some()))?;
        let shares = || table.0.iter().map(|row| row.rows.unwrap_or(1.0));
        let (total, mut sum, mut start) = (shares().sum::<f64>(), 0.0, 0);
        let size = |share: f64| {
            sum += share;
            // The nudge keeps 0.1 + 0.7 of 10 rows from rounding down to 7.
            let end = ((rows as f64 * (sum / total) * (1.0 + 1e-12)) as usize).min(rows);
            end - std::mem::replace(&mut start, end)
        };
        Some(shares().map(size).collect())
    }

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
        let own = self
            .row(worker)
            .time
            .map(|nanos| self.compute.clone().unwrap_or_default().with_mean(nanos));
        let compute = own.as_ref().or(self.compute.as_ref());
        (compute.is_some() || slowdown != 1.0)
            .then(|| JobTimer::new(compute, slowdown, (seed, worker), batch, batches))
    }

    pub fn has_pauses(&self) -> bool {
        self.compute.is_some() || self.has_unequal_speeds()
    }

    pub fn has_unequal_speeds(&self) -> bool {
        let is_timed =
            |row: &WorkerRow| *row != WorkerRow { rows: row.rows, ..WorkerRow::default() };
        self.slow.is_some()
            || self.speeds.is_some()
            || self.availability.is_some()
            || self.has(is_timed)
            || self.compute.as_ref().is_some_and(|compute| compute.own.is_some())
    }

    /// The mean nanoseconds of a batch of so many rows, for a worker of the usual speed.
    pub fn batch_nanos(&self, batch: usize) -> f64 {
        self.compute.as_ref().unwrap_or(&Compute::default()).mean(batch)
    }
}
