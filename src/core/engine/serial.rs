//! One worker on plain memory: the baseline of every speed-up.

use super::threads::WorkerThreads;
use super::{Run, RunControl};
use crate::core::kernel::Floats;
use crate::core::metrics::{Measured, Monitor};
use crate::core::sampling::RowSource;
use crate::core::step::{Descent, Status, StepCounter, Task};
use crate::core::store::Plain;
use crate::support::error::Result;

/// Rows to draw at once. Few enough that shuffling overlaps with the fetching of rows.
pub(super) const DRAW: usize = 64;

struct Serial {
    w: Floats,
    state: Floats,
    descent: Descent,
    counter: StepCounter,
}

impl Serial {
    fn new(run: &Run<'_>) -> Self {
        let (task, w) = (run.task, Floats::copy_of(run.task.initial));
        Self {
            state: Floats::zeros(task.store_planes() * w.len()),
            w,
            descent: Descent::new(task.shape),
            counter: StepCounter::start(run.step_size, task.total_batch, 1),
        }
    }

    fn status(&self) -> Status<'_> {
        Status::plain(self.counter.done.rows, self.counter.updates, &self.w)
    }
}

/// Takes `serials`, which are equally far, through the same rows until they have done `until`.
fn descend(task: &Task<'_>, serials: &mut [Serial], row_source: &mut RowSource, until: u64) {
    let batch = task.total_batch;
    while serials[0].counter.done.rows < until {
        let rows = (until - serials[0].counter.done.rows).min(DRAW as u64) as usize;
        row_source.advance(rows.next_multiple_of(batch));
        for Serial { w, state, descent, counter } in &mut *serials {
            descent.run(task, &mut Plain { w, state }, row_source.drawn(), batch, counter);
        }
    }
}

pub(super) fn run(run: &Run<'_>, control: RunControl<'_>) -> Result<Measured> {
    WorkerThreads::new(run, control).run(run.row_sources(), |threads, timer, mut row_source| {
        let mut serial = [Serial::new(run)];
        loop {
            let instructions =
                threads.meet(timer, |control| control.sample_paused(serial[0].status()))?;
            if instructions.stop {
                return Ok(());
            }
            serial[0].counter.step_size = instructions.step_size;
            descend(run.task, &mut serial, &mut row_source, instructions.until);
        }
    })
}

/// Makes serial runs that differ only in their step size, fetching each row once for them all.
///
/// Each has the trace that it would have alone, except for its seconds.
pub(crate) fn share_passes<'a>(
    runs: impl Iterator<Item = (Run<'a>, Monitor<'a>)>,
) -> Result<Vec<Measured>> {
    let (runs, monitors): (Vec<_>, Vec<_>) = runs.unzip();
    let controls = runs.iter().zip(monitors).map(|(run, monitor)| RunControl::new(run, monitor));
    let mut controls = controls.collect::<Result<Vec<_>>>()?;
    let mut serials: Vec<Serial> = runs.iter().map(Serial::new).collect();
    let mut row_source = runs[0].row_sources().remove(0);
    loop {
        let mut running = controls.iter_mut().filter(|control| !control.instructions.stop);
        let mut until = u64::MAX;
        serials.retain_mut(|serial| {
            let control = running.next().expect("each run has its control");
            control.sample_paused(serial.status());
            serial.counter.step_size = control.instructions.step_size;
            if !control.instructions.stop {
                until = until.min(control.instructions.until);
            }
            !control.instructions.stop
        });
        if serials.is_empty() {
            return Ok(controls.into_iter().map(|control| control.monitor.finish()).collect());
        }
        descend(runs[0].task, &mut serials, &mut row_source, until);
    }
}
