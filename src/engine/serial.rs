//! One worker on plain memory: the baseline of every speed-up.

use super::threads::WorkerThreads;
use super::{Run, RunControl};
use crate::error::Result;
use crate::kernel::Floats;
use crate::metrics::Measured;
use crate::step::{Descent, Status, StepCounter};
use crate::store::Plain;

/// Rows to draw at once. Few enough that shuffling overlaps with the fetching of rows.
pub(super) const DRAW: usize = 64;

pub(super) fn run(run: &Run<'_>, control: RunControl<'_>) -> Result<Measured> {
    let (task, batch) = (run.task, run.batch_plan.batches[0]);
    WorkerThreads::new(run, control).run(run.row_sources(), |threads, timer, mut row_source| {
        let mut w = Floats::copy_of(task.initial);
        let mut state = Floats::zeros(task.store_planes() * w.len());
        let mut descent = Descent::new(task.shape);
        let mut counter = StepCounter::start(run.step_size, batch, 1);
        loop {
            let instructions = threads.meet(timer, |control| {
                control.sample_paused(Status::plain(counter.rows, counter.updates, &w))
            })?;
            if instructions.stop {
                return Ok(());
            }
            counter.step_size = instructions.step_size;
            let mut store = Plain { w: &mut w, state: &mut state };
            while counter.rows < instructions.until {
                let rows = (instructions.until - counter.rows).min(DRAW as u64) as usize;
                row_source.advance(rows.next_multiple_of(batch));
                descent.run(task, &mut store, row_source.drawn(), batch, &mut counter);
            }
        }
    })
}
