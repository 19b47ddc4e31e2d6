//! Engines: what runs the workers, and what time is.

mod control;
mod hogwild;
mod locked;
mod newton;
mod ranks;
mod roof;
mod serial;
mod sim;
mod sync;
mod threads;
mod timer;

use control::{Instructions, RunControl};
pub(crate) use newton::newton;
pub(crate) use roof::roof;

use crate::cluster::{JobTimer, NANOS_PER_SECOND};
use crate::data::RowSource;
use crate::error::Result;
use crate::metrics::{Clock, Events, Measured, Monitor};
use crate::peers::Ranks;
use crate::plan::{BatchPlan, Engine, Plan};
use crate::schedule::{Curve, StepSize};
use crate::step::{ParameterServer, Server, Task, Worker};
use crate::strategy::Kind;

/// A run, ready to start.
pub(crate) struct Run<'a> {
    pub plan: &'a Plan,
    pub batch_plan: &'a BatchPlan,
    pub task: &'a Task<'a>,
    pub initial: &'a [f32],
    pub step_size: StepSize,
    /// Whether to keep the order of its reads and commits.
    pub records: bool,
}

impl Run<'_> {
    pub fn execute(&self, monitor: Monitor<'_>) -> Result<Measured> {
        let control = RunControl::new(self, monitor)?;
        let Plan { engine, strategy, curve, cluster, workers, .. } = *self.plan;
        let is_plain = !matches!(curve, Curve::Armijo { .. }) && !cluster.has_pauses();
        let mut measured = match (engine, strategy) {
            (Engine::Sim, _) => sim::run(self, control),
            (Engine::Mpi, _) => ranks::run(self, Ranks::join()?, control),
            (_, Kind::Hogwild(write)) => hogwild::run(self, write, control),
            (_, Kind::Serial) if is_plain => serial::run(self, control),
            (_, Kind::Serial | Kind::Sync { spare: 0 }) => sync::run(self, control),
            (_, Kind::Sync { .. } | Kind::Async { .. } | Kind::Ssp { .. }) => {
                locked::run(self, control)
            }
        }?;
        if self.records && measured.events.is_none() {
            let rounds = measured.trace.last().map_or(0, |point| point.updates);
            measured.events = Some(Events::in_lockstep(workers, rounds));
        }
        Ok(measured)
    }

    fn clock(&self) -> Clock {
        let Plan { engine: Engine::Sim, cluster, replay, .. } = self.plan else {
            return Clock::default();
        };
        let rounds = self.task.data.rows() as f64 / self.task.total_batch as f64;
        let pass = rounds * cluster.compute.unwrap_or_default().mean(self.batch_plan.batches[0])
            / NANOS_PER_SECOND;
        // A record's clock has such passes in it already.
        Clock::simulated(if replay.is_some() { 0.0 } else { pass })
    }

    fn hub(&self) -> ParameterServer<'_> {
        let (plan, server) = (self.plan, Server::new(self.task, self.initial, self.step_size));
        ParameterServer::new(
            self.task,
            server,
            plan.strategy.policy(plan.workers),
            plan.workers,
            self.records,
        )
    }

    fn timer(&self, worker: usize) -> Option<JobTimer> {
        let (plan, batch) = (self.plan, self.batch_plan.batches[worker]);
        plan.cluster.timer(plan.seed, (worker, plan.workers), batch, self.task.batches_per_job())
    }

    /// Roughly the work in one job.
    fn job_values(&self) -> usize {
        self.task.shape.touched_by_a_row(self.task.data) * self.round_rows() / self.plan.workers
    }

    fn row_sources(&self) -> Vec<RowSource> {
        self.batch_plan.row_sources(self.plan, self.task.data)
    }

    fn worker(&self, number: usize, row_source: RowSource) -> Worker {
        Worker::new(self.task, row_source, self.batch_plan.batches[number])
    }

    /// Each worker's weight in a round that all take part in.
    fn round_weights(&self) -> Vec<f32> {
        let (steps, workers, round_rows) =
            (self.task.batches_per_job(), self.plan.workers, self.round_rows());
        self.batch_plan
            .batches
            .iter()
            .map(|batch| self.task.weight(batch * steps, workers, round_rows))
            .collect()
    }

    /// The rows of one job from every worker.
    fn round_rows(&self) -> usize {
        self.task.total_batch * self.task.batches_per_job()
    }
}
