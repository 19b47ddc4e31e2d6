//! How often each worker's jobs arrive, and what they must count for.

use super::Batching;
use super::{BatchPlan, Engine, Plan};
use crate::core::metrics::Record;
use crate::core::objective::Outline;
use crate::core::sampling::Shard;
use crate::core::step::Weights;
use crate::core::strategy::{Kind, Policy};
use crate::support::error::{Error, Result};

/// A real worker may lead the slowest by two strides, so by half a pass over its shard.
const STRIDES_PER_PASS: usize = 4;

impl BatchPlan {
    pub fn weights(&self, plan: &Plan, outline: &Outline<'_>) -> Result<Weights> {
        let equal = || vec![(plan.workers as f64).recip(); plan.workers];
        let by_rows = |arrivals: &[f64]| {
            normalized(arrivals.iter().zip(&self.batches).map(|(jobs, batch)| jobs * *batch as f64))
        };
        let arrivals = match plan.replay.as_ref().map(|record| (record, &record.content.arrivals)) {
            Some((record, Some(recorded))) => {
                if recorded.len() != plan.workers || recorded.iter().any(|share| *share <= 0.0) {
                    return Err(Error::data(
                        record,
                        "its arrivals are not a share for each worker",
                    ));
                }
                recorded.clone()
            }
            Some((_, None)) => {
                let is_by_rows = plan.strategy.is_lockstep() && plan.method.local.is_none();
                let shares = if is_by_rows { by_rows(&equal()) } else { equal() };
                return Ok(Weights { arrivals: equal(), shares });
            }
            None if plan.runs_freely()
                && plan.strategy.policy(plan.workers).sample.is_none()
                && !plan.cluster.has(|row| row.time.is_some()) =>
            {
                normalized(self.batches.iter().map(|batch| plan.job_nanos(*batch).recip()))
            }
            None => equal(),
        };
        let shares = match plan.shard == Shard::Shared {
            true => by_rows(&arrivals),
            false if !outline.has_rows => equal(),
            false => normalized(self.shard_sizes.iter().map(|rows| *rows as f64)),
        };
        Ok(Weights { arrivals, shares })
    }

    /// The strategy's policy. Real workers that should be equally fast are also kept level, or the
    /// operating system could let one of them train the whole run on its own shard.
    pub fn policy(&self, plan: &Plan, rows: usize) -> Policy {
        let policy = plan.strategy.policy(plan.workers);
        if !matches!(plan.strategy, Kind::Async { .. }) || plan.runs_freely() {
            return policy;
        }
        let jobs_per_pass = rows / (self.total_batch() * plan.batches_per_job());
        let stride = (jobs_per_pass / STRIDES_PER_PASS).max(1) as u64;
        Policy { lead: Some(1), stride: Some(stride), ..policy }
    }
}

impl Plan {
    /// Whether nothing keeps the workers' counts of jobs level.
    fn runs_freely(&self) -> bool {
        match self.strategy {
            Kind::Hogwild(_) => self.engine == Engine::Sim,
            Kind::Async { .. } => {
                self.engine == Engine::Sim
                    || self.strategy.policy(self.workers).sample.is_some()
                    || self.cluster.has_pauses()
                    || self.shard.count(self.workers) == 1
            }
            _ => false,
        }
    }

    /// From one start of a job to the next, for a worker of the usual speed.
    fn job_nanos(&self, batch: usize) -> f64 {
        let crossings = if self.method.graph.is_some() { 1.0 } else { 2.0 };
        self.cluster.batch_nanos(batch) * self.batches_per_job() as f64
            + crossings * self.cluster.link.latency.nanos
    }

    /// Whether the share of the updates that touch a sparse column can be known only by counting
    /// them. That is so if it depends on which workers' jobs arrive, or on which batches meet.
    pub fn counts_touches(&self, outline: &Outline<'_>) -> bool {
        let has_unequal_speeds = match &self.replay {
            Some(record) if record.content.arrivals.is_none() => return false,
            Some(record) => ["slow", "speeds", "cluster"]
                .iter()
                .any(|at| record.content.config.contains_key(*at)),
            None => self.cluster.has_unequal_speeds(),
        };
        let has_unequal_batches =
            matches!(self.batching, Batching::Total(total) if total % self.workers != 0);
        let had_races = |record: &Record| {
            let config = &record.content.config;
            config.get("engine").is_none_or(|engine| engine != "sim")
                || config.contains_key("machine")
        };
        let has_shards = self.shard.count(self.workers) > 1;
        let depends_on_the_run = match self.strategy {
            Kind::Serial => false,
            Kind::Hogwild(_) if self.has_races || self.replay.as_ref().is_some_and(had_races) => {
                false
            }
            strategy if strategy.is_lockstep() => has_shards && !self.order.is_exchangeable(),
            Kind::Sync(_) => true,
            Kind::Async { buffer: 2.., .. } => true,
            Kind::Async { sample: Some(_), .. } if has_shards => true,
            Kind::Async { max_staleness: Some(_), .. } if has_shards => true,
            _ if has_shards => has_unequal_speeds,
            // Each size of batch may keep to its own places in the stream.
            _ => has_unequal_batches && !self.order.is_exchangeable(),
        };
        depends_on_the_run
            && outline.shape.sparse
            && !outline.penalty.is_none()
            && self.method.local.is_none()
    }
}

fn normalized(values: impl Iterator<Item = f64> + Clone) -> Vec<f64> {
    let sum: f64 = values.clone().sum();
    values.map(|value| value / sum).collect()
}
