//! Rounds of any method. Every thread reads every message, and has its own copy of the server.

use crate::core::engine::lockstep::{self, Group};
use crate::core::engine::threads::WorkerThreads;
use crate::core::engine::timer::WorkerTimer;
use crate::core::engine::{Instructions, Run, RunControl};
use crate::core::metrics::{Measured, WorkerLog};
use crate::core::step::{Message, Status, Worker};
use crate::core::store::Exchange;
use crate::support::error::Result;

pub(super) fn run(run: &Run<'_>, control: RunControl<'_>) -> Result<Measured> {
    let messages = Exchange::among(run.plan.workers, || Message::new(run.task.shape));
    let ends = messages.into_iter().zip(Exchange::among(run.plan.workers, || 0.0));

    let inputs = run.row_sources().into_iter().zip(ends).collect();
    WorkerThreads::new(run, control).run(inputs, |threads, timer, (rows, (messages, losses))| {
        let (number, sources) = (timer.number, Vec::new());
        let mut group = Threads { threads, timer, messages, losses, sources };
        lockstep::work(run, number, rows, &mut group)
    })
}

struct Threads<'t, 'a> {
    threads: &'t WorkerThreads<'a>,
    timer: &'t mut WorkerTimer,
    messages: Exchange<Message>,
    losses: Exchange<f64>,

    /// With no server, the workers whose messages this one reads.
    sources: Vec<usize>,
}

impl Group for Threads<'_, '_> {
    fn meet(&mut self, status: Status<'_>) -> Result<Instructions> {
        self.threads.meet(self.timer, |control| control.sample_paused(status))
    }

    #[inline]
    fn time_job(&mut self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        self.timer.time_job(&self.threads.waiting, work)
    }

    #[inline]
    fn exchange(
        &mut self,
        worker: &mut Worker,
        round: u64,
        weights: &[f32],
        mut each: impl FnMut(usize, f32, &Message) -> Result<()>,
    ) -> Result<()> {
        let (run, mut outcome) = (self.threads.run, Ok(()));
        let graph = run.plan.method.graph.as_ref();
        if let Some(graph) = graph {
            graph.sources(round, self.timer.number, &mut self.sources);
        }
        self.messages.all_gather(
            &self.threads.waiting,
            |slot| slot.assign(&worker.message),
            || run.task.outline.prefetch(worker.rows.upcoming()),
            |author, message| {
                if outcome.is_ok()
                    && (graph.is_none() || self.sources.binary_search(&author).is_ok())
                {
                    self.timer.log.operations += (1 + message.values()) as u64;
                    outcome = each(author, weights[author], message);
                }
            },
        )?;

        outcome
    }

    fn total(&mut self, own: f64) -> Result<f64> {
        let mut all = 0.0;
        self.losses.all_gather(
            &self.threads.waiting,
            |slot| *slot = own,
            || (),
            |_, loss| all += loss,
        )?;
        Ok(all)
    }

    fn gather_off_clock(&mut self, own: &Message, mut each: impl FnMut(&Message)) -> Result<()> {
        self.threads.pause(self.timer, RunControl::pause)?;
        let waiting = &self.threads.waiting;
        Ok(self.messages.all_gather(
            waiting,
            |slot| slot.assign(own),
            || (),
            |_, message| each(message),
        )?)
    }

    fn log(&mut self) -> &mut WorkerLog {
        &mut self.timer.log
    }
}
