//! A run that is ready to start, and the parts that every engine builds from it.

use std::ops::Range;

use crate::cluster::{JobTimer, NANOS_PER_SECOND};
use crate::data::RowSource;
use crate::error::Result;
use crate::metrics::Clock;
use crate::plan::{BatchPlan, Engine, Plan};
use crate::schedule::StepSize;
use crate::step::{Aggregator, ParameterServer, Task, Worker};

pub(crate) struct Run<'a> {
    pub plan: &'a Plan,
    pub batch_plan: &'a BatchPlan,
    pub task: &'a Task<'a>,
    pub step_size: StepSize,
}

impl<'a> Run<'a> {
    pub(super) fn clock(&self) -> Clock {
        let Plan { engine: Engine::Sim, cluster, replay, .. } = self.plan else {
            return Clock::default();
        };
        let rounds = self.task.data.rows() as f64 / self.task.total_batch as f64;
        let pass = rounds * cluster.compute.unwrap_or_default().mean(self.batch_plan.batches[0])
            / NANOS_PER_SECOND;
        // A record's clock has such passes in it already.
        Clock::simulated(if replay.is_some() { 0.0 } else { pass })
    }

    /// A copy of the method's server, from which the `hosted` workers read.
    pub(super) fn aggregator(&self, hosted: Range<usize>) -> Result<Aggregator<'a>> {
        let half = self.task.guard(None, || Ok(self.plan.method.server_half()))?;
        Aggregator::new(self.task, half, self.step_size, hosted)
    }

    pub(super) fn parameter_server(&self) -> Result<ParameterServer<'a>> {
        let Plan { strategy, workers, keeps_record, .. } = *self.plan;
        ParameterServer::new(self.aggregator(0..workers)?, strategy.policy(workers), keeps_record)
    }

    pub(super) fn worker(&self, number: usize, rows: RowSource) -> Result<Worker> {
        let half = self.task.guard(Some(number), || Ok(self.plan.method.worker_half()))?;
        Ok(Worker::new(self.task, number, half, rows, self.batch_plan.batches[number]))
    }

    pub(super) fn row_sources(&self) -> Vec<RowSource> {
        self.batch_plan.row_sources(self.plan, self.task.data)
    }

    pub(super) fn job_timer(&self, worker: usize) -> Option<JobTimer> {
        let (plan, batch) = (self.plan, self.batch_plan.batches[worker]);
        plan.cluster.timer(plan.seed, (worker, plan.workers), batch, self.task.batches_per_job())
    }

    /// Roughly the work in one job.
    pub(super) fn job_values(&self) -> usize {
        let task = self.task;
        task.shape.touched_by_a_row(task.data) * task.round_rows() / task.workers
    }
}
