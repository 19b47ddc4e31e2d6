//! `sync` on threads. Each loop sums a parameter's terms in worker order, so all give the same bits.

mod direct;
mod replicated;
mod scattered;

use super::threads::WorkerThreads;
use super::timer::WorkerTimer;
use super::{Run, RunControl};
use crate::core::metrics::Measured;
use crate::core::step::{DenseReplica, RoundPath, SparseReplica, Status, StepCounter};
use crate::support::error::Result;

pub(super) fn run(run: &Run<'_>, control: RunControl<'_>) -> Result<Measured> {
    match run.task.fast.rounds {
        RoundPath::Scattered => scattered::run(run, control),
        RoundPath::Direct if run.task.shape.sparse => direct::run::<SparseReplica>(run, control),
        RoundPath::Direct => direct::run::<DenseReplica>(run, control),
        _ => replicated::run(run, control),
    }
}

/// One worker's part in the rounds of plain SGD, which need no server's half.
trait PlainRounds {
    fn parameters(&mut self) -> &[f32];

    /// Returns the bytes that all the workers sent.
    fn round(
        &mut self,
        threads: &WorkerThreads<'_>,
        timer: &mut WorkerTimer,
        counter: &mut StepCounter,
    ) -> Result<usize>;

    #[inline]
    fn run(&mut self, threads: &WorkerThreads<'_>, timer: &mut WorkerTimer) -> Result<()> {
        let mut counter =
            StepCounter::start(threads.run.step_size, threads.run.task.round_rows(), 1);
        let mut bytes = 0;
        loop {
            let instructions = threads.meet(timer, |control| {
                control.sample_paused(Status {
                    bytes,
                    ..Status::plain(counter.done.rows, counter.updates, self.parameters())
                });
            })?;
            if instructions.stop {
                timer.log.updates = counter.updates;
                timer.log.record(0, counter.updates);
                return Ok(());
            }
            counter.step_size = instructions.step_size;
            while counter.done.rows < instructions.until {
                bytes += (self.round(threads, timer, &mut counter)?
                    * threads.run.task.protocol.recipients) as u64;
                counter.advance(1);
            }
        }
    }
}
