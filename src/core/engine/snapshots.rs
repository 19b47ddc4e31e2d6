//! SVRG's snapshots. Each counts as an epoch but draws no rows, so an engine's rows fall behind the trace's.

use super::{Run, pool_for};
use crate::core::metrics::Clock;
use crate::core::schedule::SNAPSHOT_EPOCHS;
use crate::core::step::Task;
use crate::support::error::Result;

pub(super) struct Snapshots<'a> {
    task: &'a Task<'a>,
    /// None unless the method is SVRG.
    pool: Option<rayon::ThreadPool>,
    taken: u64,
}

impl<'a> Snapshots<'a> {
    pub fn new(run: &Run<'a>) -> Result<Self> {
        let pool =
            run.plan.method.method.is_svrg().then(|| pool_for(run.plan.threads())).transpose()?;
        Ok(Self { task: run.task, pool, taken: 0 })
    }

    /// What those so far count for.
    pub fn rows(&self) -> u64 {
        self.taken * self.task.outline.rows as u64
    }

    /// The engine's rows at which the next is due.
    pub fn due(&self) -> u64 {
        if self.pool.is_some() { SNAPSHOT_EPOCHS * self.rows() } else { u64::MAX }
    }

    pub fn take(&mut self, clock: &mut Clock, w: &[f32]) {
        let Task { saga, outline, .. } = self.task;
        if let (Some(pool), Some(saga), Some(rows)) = (&self.pool, saga, outline.stored) {
            pool.install(|| clock.charge(|| saga.snapshot(rows, outline, w)));
            self.taken += 1;
        }
    }
}
