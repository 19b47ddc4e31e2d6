//! Rounds of dense gradients among few workers. Each is computed where the others will read it, and every
//! worker applies the sum to its own copy of the parameters.

use super::PlainRounds;
use crate::data::RowSource;
use crate::engine::threads::WorkerThreads;
use crate::engine::timer::WorkerTimer;
use crate::engine::{Run, RunControl};
use crate::error::Result;
use crate::kernel::Floats;
use crate::metrics::Measured;
use crate::step::{StepCounter, Vector, Workspace};
use crate::store::{Exchange, Plain};

pub(super) fn run(run: &Run<'_>, control: RunControl<'_>) -> Result<Measured> {
    let (task, weights) = (run.task, run.round_weights());
    let blank = || Vector::dense(&task.initial[..task.shape.parameters()]);
    let inputs = run.row_sources().into_iter().zip(Exchange::among(task.workers, blank)).collect();
    WorkerThreads::new(run, control).run(inputs, |threads, timer, (rows, gradients)| {
        let mut worker = Direct {
            rows,
            batch: run.batch_plan.batches[timer.number],
            space: Workspace::new(task),
            gradients,
            weights: &weights,
            sum: blank(),
            w: Floats::copy_of(task.initial),
            state: Floats::zeros(task.store_planes() * task.initial.len()),
        };
        worker.run(threads, timer)
    })
}

struct Direct<'a> {
    rows: RowSource,
    batch: usize,
    space: Workspace,
    gradients: Exchange<Vector>,
    weights: &'a [f32],
    sum: Vector,
    w: Floats,
    state: Floats,
}

impl PlainRounds for Direct<'_> {
    fn parameters(&mut self) -> &[f32] {
        &self.w
    }

    #[inline(always)]
    fn round(
        &mut self,
        threads: &WorkerThreads<'_>,
        timer: &mut WorkerTimer,
        counter: &mut StepCounter,
    ) -> Result<usize> {
        let (task, waiting) = (threads.run.task, &threads.waiting);
        let Self { rows, batch, space, gradients, weights, sum, w, state } = self;
        rows.advance(*batch);
        gradients.all_gather(
            waiting,
            |g| timer.time_job(waiting, || space.job.dense_gradient(task, rows.drawn(), w, g)),
            || task.data.prefetch(rows.upcoming()),
            |author, g| match author {
                0 => task.kernels.set_scaled(&mut sum.floats, weights[0], &g.floats),
                _ => task.kernels.add_scaled(&mut sum.floats, weights[author], &g.floats),
            },
        )?;
        timer.log.operations += (task.workers * (1 + task.shape.parameters())) as u64;
        task.commit(&mut Plain { w, state }, sum, counter.commit(), &mut space.job.descent.scratch);
        Ok(task.workers * sum.bytes())
    }
}
