//! Lockstep rounds on threads, which exchange their messages through shared memory.

use std::time::Instant;

use super::lockstep::{self, Group};
use super::threads::WorkerThreads;
use super::timer::{WorkerTimer, sleep_until};
use super::{Instructions, Run, RunControl};
use crate::error::Result;
use crate::metrics::{Measured, WorkerLog};
use crate::step::{Message, Status, Worker};
use crate::store::Exchange;

/// Reading the clock would slow short rounds, so the wait is timed once in this many values.
const VALUES_PER_TIMING: usize = 50_000;

pub(super) fn run(run: &Run<'_>, control: RunControl<'_>) -> Result<Measured> {
    let messages = Exchange::among(run.plan.workers, || Message::new(run.task.shape));
    let ends = messages.into_iter().zip(Exchange::among(run.plan.workers, || 0.0));
    let timed_every = if run.plan.cluster.has_pauses() {
        1
    } else {
        VALUES_PER_TIMING.div_ceil(run.job_values()) as u64
    };
    let inputs = run.row_sources().into_iter().zip(ends).collect();
    WorkerThreads::new(run, control).run(inputs, |threads, timer, (rows, (messages, losses))| {
        let (number, next_timed, sources) = (timer.number, timed_every - 1, Vec::new());
        let mut group =
            Threads { threads, timer, messages, losses, timed_every, next_timed, sources };
        lockstep::work(run, number, rows, &mut group)
    })
}

struct Threads<'t, 'a> {
    threads: &'t WorkerThreads<'a>,
    timer: &'t mut WorkerTimer,
    messages: Exchange<Message>,
    losses: Exchange<f64>,
    timed_every: u64,
    next_timed: u64,
    /// With no server, the workers whose messages this one reads.
    sources: Vec<usize>,
}

impl Group for Threads<'_, '_> {
    fn meet(&mut self, status: Status<'_>) -> Result<Instructions> {
        self.threads.meet(self.timer, |control| control.sample_paused(status))
    }

    #[inline]
    fn time_job(&mut self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let began = self.timer.needs_timing().then(Instant::now);
        work()?;
        if let Some(began) = began {
            self.timer.finish(began, &self.threads.waiting, sleep_until);
        }
        Ok(())
    }

    #[inline]
    fn exchange(
        &mut self,
        worker: &mut Worker,
        round: u64,
        weights: &[f32],
        mut each: impl FnMut(usize, f32, &Message) -> Result<()>,
    ) -> Result<()> {
        let (run, mut idle_since, mut outcome) = (self.threads.run, None, Ok(()));
        let graph = run.plan.method.graph;
        if let Some(graph) = graph {
            graph.sources(round, self.timer.number, &mut self.sources);
        }
        self.messages.all_gather(
            &self.threads.waiting,
            |slot| slot.assign(&worker.message),
            || {
                run.task.data.prefetch(worker.rows.upcoming());
                idle_since = (round == self.next_timed).then(Instant::now);
            },
            |author, message| {
                if outcome.is_ok()
                    && (graph.is_none() || self.sources.binary_search(&author).is_ok())
                {
                    outcome = each(author, weights[author], message);
                }
            },
        )?;
        if let Some(since) = idle_since {
            self.timer.log.waited += since.elapsed().as_secs_f64() * self.timed_every as f64;
            self.next_timed += self.timed_every;
        }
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
