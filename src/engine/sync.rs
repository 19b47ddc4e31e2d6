//! Synchronous SGD on threads.
//!
//! Every worker has a replica of the server, and applies the same sum in the same order. So a round
//! has one exchange, and no broadcast after it.

use std::time::Instant;

use super::threads::WorkerThreads;
use super::timer::sleep_until;
use super::{Run, RunControl};
use crate::error::Result;
use crate::metrics::Measured;
use crate::step::{Server, Sum, Update, Workspace};
use crate::store::Exchange;

/// Reading the clock would slow short rounds, so the wait is timed once in this many values.
const VALUES_PER_TIMING: usize = 50_000;

pub(super) fn run(run: &Run<'_>, control: RunControl<'_>) -> Result<Measured> {
    let (task, workers, round_rows) = (run.task, run.plan.workers, run.round_rows());
    let updates = Exchange::among(workers, || Update::new(task.shape));
    let ends = updates.into_iter().zip(Exchange::among(workers, || 0.0));
    let weights = run.round_weights();
    let timed_every = if run.plan.cluster.has_pauses() {
        1
    } else {
        VALUES_PER_TIMING.div_ceil(run.job_values()) as u64
    };
    let inputs = run.row_sources().into_iter().zip(ends).collect();
    WorkerThreads::new(run, control).run(
        inputs,
        |threads, timer, (row_source, (mut updates, mut losses))| {
            let (mut worker, mut space) =
                (run.worker(timer.number, row_source), Workspace::new(task));
            let mut server = Server::new(task, run.initial, run.step_size);
            let (mut sum, mut next_timed) = (Sum::new(task.shape), timed_every - 1);
            loop {
                let Server { rows, updates: applied, searched, .. } = server;
                let instructions = threads
                    .meet(timer, |control| control.review(rows, applied, searched, &server.w))?;
                if instructions.stop {
                    timer.log.updates = applied;
                    timer.log.record(0, applied);
                    return Ok(());
                }
                server.step_size = instructions.step_size;
                while server.rows < instructions.until {
                    let began = timer.needs_timing().then(Instant::now);
                    worker.job(task, &server.w, server.step_size, server.rows, &mut space);
                    began.map(|began| timer.finish(began, &threads.waiting, sleep_until));
                    let mut idle_since = None;
                    updates.all_gather(
                        &threads.waiting,
                        |slot| slot.assign(&worker.update),
                        || {
                            task.data.prefetch(worker.row_source.upcoming());
                            idle_since = (server.updates == next_timed).then(Instant::now);
                        },
                        |author, update| sum.add(task.kernels, weights[author], update),
                    )?;
                    if let Some(since) = idle_since {
                        timer.log.waited += since.elapsed().as_secs_f64() * timed_every as f64;
                        next_timed += timed_every;
                    }
                    let update = sum.take();
                    server.search(task, update, |w| {
                        let (own, mut all) =
                            (task.model.loss_sum(task.batch(worker.row_source.drawn()), w), 0.0);
                        losses.all_gather(
                            &threads.waiting,
                            |slot| *slot = own,
                            || (),
                            |_, loss| all += loss,
                        )?;
                        Ok(all / round_rows as f64)
                    })?;
                    server.commit(task, update, round_rows, 1.0);
                }
            }
        },
    )
}
