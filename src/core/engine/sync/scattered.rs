//! Rounds by reduce-scatter. There is one copy of the parameters, and each worker sums and steps only its
//! own share of them, so its work does not grow with the number of workers.

use super::PlainRounds;
use crate::core::engine::threads::WorkerThreads;
use crate::core::engine::timer::WorkerTimer;
use crate::core::engine::{Run, RunControl};
use crate::core::kernel::Floats;
use crate::core::metrics::Measured;
use crate::core::step::{Owner, Pieces, Start, StepCounter, Worker, Workspace};
use crate::core::store::{Barrier, Exchange, Part, SharedStore, SharedView, Sharing, Store};
use crate::support::error::Result;

pub(super) fn run(run: &Run<'_>, control: RunControl<'_>) -> Result<Measured> {
    let (task, weights, all_stepped) =
        (run.task, run.round_weights(), Barrier::new(run.task.workers));
    let store = SharedStore::new(
        task.kernels,
        task.initial,
        task.store_planes(),
        task.workers,
        Sharing::default(),
    );
    let inputs =
        run.row_sources().into_iter().zip(Exchange::among(task.workers, Pieces::default)).collect();
    WorkerThreads::new(run, control).run(inputs, |threads, timer, (rows, pieces)| {
        let mut worker = Scattered {
            worker: run.worker(timer.number, rows)?,
            space: Workspace::new(task),
            owner: Owner::new(task, timer.number),
            store: store.view(timer.number),
            pieces,
            all_stepped: &all_stepped,
            weights: &weights,
            sampled: Floats::default(),
        };
        worker.run(threads, timer)
    })
}

struct Scattered<'a> {
    worker: Worker,
    space: Workspace,
    owner: Owner,
    /// Read before the exchange, and written between that and the barrier.
    store: SharedView<'a>,
    pieces: Exchange<Pieces>,
    all_stepped: &'a Barrier,
    weights: &'a [f32],
    sampled: Floats,
}

impl PlainRounds for Scattered<'_> {
    fn parameters(&mut self) -> &[f32] {
        self.store.read(Part::All, &mut self.sampled);
        &self.sampled
    }

    fn round(
        &mut self,
        threads: &WorkerThreads<'_>,
        timer: &mut WorkerTimer,
        counter: &mut StepCounter,
    ) -> Result<usize> {
        let (task, waiting) = (threads.run.task, &threads.waiting);
        let Self { worker, space, owner, store, pieces, all_stepped, weights, .. } = self;
        timer.time_job(waiting, || {
            worker.draw(task, space);
            worker.read(task, space, |_, part, copy| store.read(part, copy));
            worker.compute(task, Start::at(counter), space)
        })?;
        let mut bytes = 0;
        pieces.all_gather(
            waiting,
            |pieces| pieces.cut(&worker.message.vectors()[0], task.workers),
            || task.outline.prefetch(worker.rows.upcoming()),
            |author, pieces| {
                bytes += pieces.bytes;
                timer.log.operations += 1 + owner.add(task, weights[author], pieces) as u64
            },
        )?;
        owner.step(task, store, counter);
        all_stepped.meet(waiting, false, || ())?;
        Ok(bytes)
    }
}
