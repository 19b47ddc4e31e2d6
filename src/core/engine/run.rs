//! A run that is ready to start, and the parts that every engine builds from it.

use std::ops::Range;

use crate::core::cluster::{Cluster, Compute, JobTimer, NANOS_PER_SECOND};
use crate::core::metrics::Clock;
use crate::core::plan::{BatchPlan, Engine, Plan};
use crate::core::sampling::RowSource;
use crate::core::schedule::StepSize;
use crate::core::step::{Aggregator, ParameterServer, Task, Worker};
use crate::support::error::Result;

pub(crate) struct Run<'a> {
    pub plan: &'a Plan,
    pub batch_plan: &'a BatchPlan,
    pub task: &'a Task<'a>,
    pub step_size: StepSize,
}

impl<'a> Run<'a> {
    /// Under `conflict-free`. A dense model's steps all conflict, so one thread takes them as the serial engine does.
    pub(super) fn is_partitioned(&self) -> bool {
        self.plan.conflict_free.is_some() && self.task.shape.sparse
    }

    pub(super) fn clock(&self) -> Clock {
        let Plan { engine: Engine::Sim, replay, .. } = self.plan else {
            return Clock::default();
        };
        let rounds = self.task.outline.rows as f64 / self.task.total_batch as f64;
        let rounds = rounds / self.plan.conflict_free.unwrap_or(1) as f64;
        let pass =
            rounds * self.cluster(0).batch_nanos(self.batch_plan.batches[0]) / NANOS_PER_SECOND;
        // A record's clock has such passes in it already.
        Clock::simulated(if replay.is_some() { 0.0 } else { pass })
    }

    /// A copy of the method's server, from which the `hosted` workers read.
    pub(super) fn aggregator(&self, hosted: Range<usize>) -> Result<Aggregator<'a>> {
        let half = self.task.guard(None, || Ok(self.plan.method.server_half()))?;
        Aggregator::new(self.task, half, self.step_size, hosted)
    }

    pub(super) fn parameter_server(&self) -> Result<ParameterServer<'a>> {
        let (plan, rows) = (self.plan, self.task.outline.rows);
        let policy = self.batch_plan.policy(plan, rows);
        ParameterServer::new(
            self.aggregator(0..plan.workers)?,
            policy,
            (0..plan.workers).map(|at| self.batch_plan.batches[at] * plan.steps_of(at)).collect(),
            plan.keeps_record,
        )
    }

    pub(super) fn worker(&self, number: usize, rows: RowSource) -> Result<Worker> {
        let half = self.task.guard(Some(number), || Ok(self.plan.method.worker_half()))?;
        Ok(Worker::new(
            self.task,
            number,
            half,
            rows,
            self.batch_plan.batches[number],
            self.plan.steps_of(number),
        ))
    }

    pub(super) fn row_sources(&self) -> Vec<RowSource> {
        self.batch_plan.row_sources(self.plan, &self.task.outline)
    }

    /// The plan's, with a worker's time for a batch if that comes from `--machine`.
    pub(super) fn cluster(&self, worker: usize) -> Cluster {
        let on_machine =
            self.plan.machine.as_ref().map(|machine| self.batch_nanos(&machine.file, worker)[1]);
        Cluster {
            compute: on_machine.map(Compute::fixed).or(self.plan.cluster.compute.clone()),
            ..self.plan.cluster.clone()
        }
    }

    pub(super) fn job_timer(&self, worker: usize) -> Option<JobTimer> {
        let (plan, batch) = (self.plan, self.batch_plan.batches[worker]);
        self.cluster(worker).timer(plan.seed, (worker, plan.workers), batch, plan.steps_of(worker))
    }

    /// Each worker's weight in a round in which all take part.
    pub(super) fn round_weights(&self) -> Vec<f32> {
        self.task.weights_in_round(0..self.task.workers).collect()
    }

    /// Roughly the work in one job.
    pub(super) fn job_values(&self) -> usize {
        let task = self.task;
        task.outline.touched_by_a_row() * task.round_rows() / task.workers
    }
}
