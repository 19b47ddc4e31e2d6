//! One worker on plain memory: the baseline of every speed-up.

use super::control::Instructions;
use super::threads::WorkerThreads;
use super::{Run, RunControl};
use crate::core::kernel::Floats;
use crate::core::metrics::Measured;
use crate::core::step::{Descent, Status, StepCounter};
use crate::core::store::Plain;
use crate::support::error::Result;

/// Rows to draw at once. Few enough that shuffling overlaps with the fetching of rows.
pub(super) const DRAW: usize = 64;

pub(super) fn run(run: &Run<'_>, control: RunControl<'_>) -> Result<Measured> {
    WorkerThreads::new(run, control).run(run.row_sources(), |threads, timer, mut row_source| {
        let (task, batch) = (run.task, run.task.total_batch);
        let mut w = Floats::copy_of(task.initial);
        let (mut state, mut descent) =
            (Floats::zeros(task.store_planes() * w.len()), Descent::new(task.shape));
        let mut counter = StepCounter::start(run.step_size, batch, 1);
        loop {
            let status = Status::plain(counter.done.rows, counter.updates, &w);
            let Instructions { stop, until, step_size, .. } =
                threads.meet(timer, |control| control.sample_paused(status))?;
            if stop {
                return Ok(());
            }
            counter.step_size = step_size;
            while counter.done.rows < until {
                let rows = (until - counter.done.rows).min(DRAW as u64) as usize;
                row_source.advance(rows.next_multiple_of(batch));
                descent.run(
                    task,
                    &mut Plain { w: &mut w, state: &mut state },
                    row_source.drawn(),
                    batch,
                    &mut counter,
                );
            }
        }
    })
}
