//! Rounds in which every worker takes part: the one loop of `sync`, on threads and over MPI.
//!
//! Every worker has a copy of the server, and gives it the same messages in the same order. So a round
//! has one exchange, and no broadcast after it.

use std::collections::BTreeMap;

use super::{Instructions, Run};
use crate::core::kernel::Floats;
use crate::core::metrics::{Log, WorkerLog};
use crate::core::sampling::RowSource;
use crate::core::step::{Message, ModelMean, Sender, Status, Worker, Workspace};
use crate::core::strategy::{Fate, Request};
use crate::support::error::Result;

/// The other workers, as one of them sees them. All make the same calls, in the same order.
pub(super) trait Group {
    /// Stops the clock, has the run sampled, and starts the clock again unless the run is over.
    fn meet(&mut self, status: Status<'_>) -> Result<Instructions>;

    /// Does a job by `work`, and makes it last its drawn time.
    fn time_job(&mut self, work: impl FnOnce() -> Result<()>) -> Result<()>;

    /// Sends `worker`'s message in this `round`, and calls `each` with the senders and messages that
    /// it receives, in worker order. `weights` are theirs in the sum; `each` is told the one to use.
    fn exchange(
        &mut self,
        worker: &mut Worker,
        round: u64,
        weights: &[f32],
        each: impl FnMut(usize, f32, &Message) -> Result<()>,
    ) -> Result<()>;

    /// The sum of every worker's `own`, in worker order.
    fn total(&mut self, own: f64) -> Result<f64>;

    /// Stops the clock, and calls `each` with every worker's message, in worker order.
    fn gather_off_clock(&mut self, own: &Message, each: impl FnMut(&Message)) -> Result<()>;

    /// This worker's own figures.
    fn log(&mut self) -> &mut WorkerLog;
}

/// Takes worker `number` through the whole run.
#[inline]
pub(super) fn work(
    run: &Run<'_>,
    number: usize,
    rows: RowSource,
    group: &mut impl Group,
) -> Result<()> {
    let (task, round_rows, batches) = (run.task, run.task.round_rows(), &run.batch_plan.batches);
    let job_rows = |worker: usize| batches[worker] * task.batches_per_job();
    let weights = run.round_weights();
    let (mut worker, mut space) = (run.worker(number, rows)?, Workspace::new(task));
    let mut aggregator = run.aggregator(number..number + 1)?;
    let (mut dropped, mut was_discarded, mut own_log) = (0, false, Log::default());
    loop {
        let model = aggregator.server.model_of(number).cloned();
        let (status, mean) = (aggregator.status()?, &mut Floats::default());
        let status = match model {
            Some(model) => {
                with_all_models(run, status, (model, std::mem::take(&mut own_log)), mean, group)?
            }
            None => status,
        };
        let Instructions { stop, until, step_size, seconds, .. } = group.meet(status)?;
        let resumed = std::time::Instant::now();
        if stop {
            let (log, applied) = (group.log(), aggregator.server.updates - dropped);
            (log.updates, log.dropped) = (applied, dropped);
            log.record(0, applied);
            return Ok(());
        }
        aggregator.server.step_size = step_size;
        while aggregator.server.rows < until {
            let server = &mut aggregator.server;
            // Every worker starts every round, so a restart changes nothing, and no round can lack one.
            if !server.requests.is_empty() && leaves_idle(server.requests.drain(..)) {
                return Err(task.deadlock());
            }
            let round = server.updates;
            group.time_job(|| worker.job(server, was_discarded, &mut space))?;
            if task.protocol.mixes {
                own_log.merge(&worker.message.log);
            }
            // Every copy of the server must see the same time, so all take the first worker's.
            if number == 0 && !task.fast.unseen_arrivals {
                worker.message.counts_mut().seconds = seconds + resumed.elapsed().as_secs_f64();
            }
            aggregator.take_model(number, &mut worker.message);
            group.exchange(&mut worker, round, &weights, |author, weight, message| {
                let sender = Sender {
                    worker: author,
                    rows: job_rows(author),
                    staleness: 0,
                    weight,
                    proposed: Fate::Hold,
                };
                if author == 0 {
                    aggregator.server.time = message.counts().seconds;
                }
                let is_counted = aggregator.add_to_round(sender, message)?;
                if author == number {
                    was_discarded = !is_counted;
                    dropped += u64::from(was_discarded);
                }
                Ok(())
            })?;
            let own_loss = |w: &[f32]| task.weighted_loss(worker.rows.drawn(), weights[number], w);
            aggregator.end_round(round_rows, |w| group.total(own_loss(w)))?;
        }
    }
}

/// Whether the last request about any worker cancels it.
fn leaves_idle(requests: impl Iterator<Item = Request>) -> bool {
    let last: BTreeMap<usize, bool> =
        requests.map(|request| (request.worker, request.restarts)).collect();
    last.into_values().any(|restarts| !restarts)
}

/// Each worker knows only its own model, and with no server only its `own` status. This is the whole run's.
fn with_all_models<'m>(
    run: &Run<'_>,
    own: Status<'m>,
    (model, own_log): (Floats, Log),
    point: &'m mut Floats,
    group: &mut impl Group,
) -> Result<Status<'m>> {
    let mut message = Message::new(run.task.shape);
    message.push(false).floats = model;
    message.log = own_log;
    let (mut mean, mut log) = (ModelMean::default(), Log::default());
    group.gather_off_clock(&message, |message| {
        mean.add(&message.vectors()[0].floats);
        log.merge(&message.log);
    })?;
    let status = Status { consensus: mean.consensus(), ..own };
    if !run.task.protocol.mixes {
        return Ok(status);
    }
    point.resize(status.point.len());
    mean.write(point);
    // Every worker sends as much as every other.
    let senders = if run.task.protocol.degrees.is_some() { 1 } else { run.task.workers };
    let (bytes, extra_samples) =
        (status.bytes * senders as u64, status.extra_samples * run.task.workers as i64);
    Ok(Status { bytes, extra_samples, point, log, ..status })
}
