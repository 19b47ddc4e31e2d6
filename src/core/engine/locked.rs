//! A parameter server on threads: every read and commit is whole, under one lock.

use std::time::Instant;

use crossbeam::utils::CachePadded;
use parking_lot::{Condvar, Mutex};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::threads::WorkerThreads;
use super::timer::{FAILURE_POLL, WorkerTimer};
use super::{Run, RunControl};
use crate::core::metrics::Measured;
use crate::core::sampling::Shard;
use crate::core::step::{ParameterServer, Worker, Workspace};
use crate::core::store::{Abandoned, take_waited};
use crate::core::strategy::Kind;
use crate::support::error::Result;

struct LockedServer<'a> {
    state: Mutex<State<'a>>,
    /// One for each worker, notified when it may start, its job is cancelled, or the run is over.
    wakeups: Vec<Condvar>,
    /// Under `round-robin`, the worker that takes the lock next.
    turn: Option<CachePadded<AtomicUsize>>,
}

struct State<'a> {
    server: ParameterServer<'a>,
    /// The rows at which the next sample is due.
    until: u64,
    is_over: bool,
    /// The seconds so far for which the lock was held with the training clock stopped.
    off_clock: f64,
}

pub(super) fn run(run: &Run<'_>, mut control: RunControl<'_>) -> Result<Measured> {
    let mut server = run.parameter_server()?;
    control.sample_paused(server.aggregator.status()?);
    let state = Mutex::new(State {
        server,
        until: control.instructions.until,
        is_over: false,
        off_clock: 0.0,
    });
    let locked = LockedServer {
        state,
        wakeups: (0..run.plan.workers).map(|_| Condvar::new()).collect(),
        turn: (run.plan.strategy == Kind::RoundRobin).then(CachePadded::default),
    };
    let measured =
        WorkerThreads::new(run, control).run(run.row_sources(), |threads, timer, rows| {
            let (mut worker, mut space) =
                (run.worker(timer.number, rows)?, Workspace::new(run.task));
            if threads.meet(timer, |_| ())?.stop {
                Ok(())
            } else {
                locked.work(threads, timer, &mut worker, &mut space)
            }
        })?;

    let ParameterServer { mut stats, events, .. } = locked.state.into_inner().server;
    for (counted, timed) in stats.workers.iter_mut().zip(&measured.stats.workers) {
        (counted.waited, counted.timeline, counted.cpu) =
            (timed.waited, timed.timeline.clone(), timed.cpu);
    }
    Ok(Measured { stats, events, ..measured })
}

impl LockedServer<'_> {
    fn work(
        &self,
        threads: &WorkerThreads<'_>,
        timer: &mut WorkerTimer,
        worker: &mut Worker,
        space: &mut Workspace,
    ) -> Result<()> {
        let (task, number, wakeup) = (threads.run.task, timer.number, &self.wakeups[timer.number]);
        // A shared stream is drawn from in the order that jobs start, and so under the lock.
        let draws_early = threads.run.plan.shard != Shard::Shared;
        let is_wanted =
            |state: &mut State<'_>| !state.is_over && state.server.coordinator.is_running(number);
        let pass_turn = || {
            if let Some(turn) = &self.turn {
                turn.store((number + 1) % task.workers, Release);
                threads.waiting.wake_all();
            }
        };
        let mut off_clock = 0.0;
        loop {
            if draws_early {
                worker.draw(task, space);
            }
            // Reading the clock takes as long as a short job, so only a real wait is timed.
            let mut waited = 0.0;
            if let Some(turn) = &self.turn {
                threads.waiting.until(|| turn.load(Acquire) == number)?;
                waited = take_waited();
            }
            let mut state = self.state.try_lock().unwrap_or_else(|| {
                let asked = Instant::now();
                let state = self.state.lock();
                waited += asked.elapsed().as_secs_f64();
                state
            });
            if is_wanted(&mut state) {
                self.deliver(threads, &mut state, number, worker)?;
            }
            while !(state.is_over
                || state.server.coordinator.is_ready(number)
                || threads.waiting.is_abandoned())
            {
                let asked = Instant::now();
                wakeup.wait_for(&mut state, FAILURE_POLL);
                waited += asked.elapsed().as_secs_f64();
            }
            if waited > 0.0 {
                timer.log.waited += (waited - (state.off_clock - off_clock)).max(0.0);
            }
            off_clock = state.off_clock;
            if state.is_over || threads.waiting.is_abandoned() {
                pass_turn();
                return if state.is_over { Ok(()) } else { Err(Abandoned.into()) };
            }
            let was_discarded = state.server.start(number);
            let start = state.server.aggregator.server.job_start(was_discarded);
            if !draws_early {
                worker.draw(task, space);
            }
            let vectors = state.server.aggregator.server.vectors_for(number);
            worker.read(task, space, |vector, part, copy| part.read(&vectors[vector], copy));
            drop(state);
            pass_turn();

            let began = timer.needs_timing().then(Instant::now);
            worker.compute(task, start, space)?;
            if let Some(began) = began {
                timer.finish(began, &threads.waiting, |end| {
                    wakeup.wait_while_until(&mut self.state.lock(), is_wanted, end).timed_out()
                });
            }
        }
    }

    #[inline(always)]
    fn deliver(
        &self,
        threads: &WorkerThreads<'_>,
        state: &mut State<'_>,
        number: usize,
        worker: &mut Worker,
    ) -> Result<()> {
        // Until this ends well, no other thread may use a server that a failure has left half changed.
        state.is_over = true;
        let (server, mut is_over) = (&mut state.server, false);
        if !threads.run.task.fast.unseen_arrivals {
            server.aggregator.server.time = threads.control.lock().clock.seconds();
        }
        server.deliver(number, worker)?;
        if server.aggregator.rows() >= state.until {
            let mut control = threads.control.lock();
            let (began, on_clock) = (Instant::now(), control.clock.seconds());
            control.sample_server(&mut server.aggregator)?;
            state.off_clock += began.elapsed().as_secs_f64() - (control.clock.seconds() - on_clock);
            (state.until, is_over) = (control.instructions.until, control.instructions.stop);
        }
        state.is_over = is_over;
        if is_over {
            self.wakeups.iter().for_each(|wakeup| _ = wakeup.notify_one());
        }
        for worker in server.coordinator.released.iter().chain(&server.coordinator.cancelled) {
            self.wakeups[*worker as usize].notify_one();
        }
        Ok(())
    }
}
