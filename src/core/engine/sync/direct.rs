//! Rounds of plain gradients among few workers. Each is computed where the others will read it, and every
//! worker applies the sum to its own copy of the parameters.

use std::cell::RefCell;

use super::PlainRounds;
use crate::core::engine::threads::WorkerThreads;
use crate::core::engine::timer::WorkerTimer;
use crate::core::engine::{Run, RunControl};
use crate::core::metrics::Measured;
use crate::core::sampling::RowSource;
use crate::core::step::{Replica, StepCounter};
use crate::core::store::Exchange;
use crate::support::error::Result;

pub(super) fn run<R: Replica>(run: &Run<'_>, control: RunControl<'_>) -> Result<Measured> {
    let ends = Exchange::among(run.task.workers, || R::blank_message(run.task));
    let inputs = run.row_sources().into_iter().zip(ends).collect();
    WorkerThreads::new(run, control).run(inputs, |threads, timer, (rows, messages)| {
        let batch = run.batch_plan.batches[timer.number];
        let replica = R::new(run.task, timer.number, run.round_weights());
        Direct { rows, batch, messages, replica }.run(threads, timer)
    })
}

struct Direct<R: Replica> {
    rows: RowSource,
    batch: usize,
    messages: Exchange<R::Message>,
    replica: R,
}

impl<R: Replica> PlainRounds for Direct<R> {
    fn parameters(&mut self) -> &[f32] {
        self.replica.parameters()
    }

    #[inline(always)]
    fn round(
        &mut self,
        threads: &WorkerThreads<'_>,
        timer: &mut WorkerTimer,
        counter: &mut StepCounter,
    ) -> Result<usize> {
        let (task, waiting) = (threads.run.task, &threads.waiting);
        let Self { rows, batch, messages, replica } = self;
        rows.advance(*batch);
        let (mut operations, mut all_bytes) = (0, 0);
        let shared = RefCell::new(&mut *replica);
        messages.all_gather(
            waiting,
            |own| timer.time_job(waiting, || shared.borrow_mut().compute(task, rows.drawn(), own)),
            || task.outline.prefetch(rows.upcoming()),
            |author, message| {
                let [values, bytes] = shared.borrow_mut().add(task, author, message);
                (operations, all_bytes) = (operations + 1 + values, all_bytes + bytes);
            },
        )?;
        timer.log.operations += operations as u64;
        replica.commit(task, counter.commit());
        Ok(all_bytes)
    }
}
