//! A parameter server on threads: every read and commit is whole, under one lock.

use std::time::Instant;

use parking_lot::{Condvar, Mutex};

use super::threads::WorkerThreads;
use super::timer::{FAILURE_POLL, WorkerTimer};
use super::{Run, RunControl};
use crate::data::Shard;
use crate::error::Result;
use crate::metrics::Measured;
use crate::step::{ParameterServer, Worker, Workspace};
use crate::store::Abandoned;
use crate::strategy::Fate;

struct Station<'a> {
    run: &'a Run<'a>,
    desk: Mutex<Desk<'a>>,
    /// One for each worker, rung when it may start, its job is cancelled, or the run is over.
    bells: Vec<Condvar>,
}

struct Desk<'a> {
    hub: ParameterServer<'a>,
    /// The rows at which the referee wants to look.
    until: u64,
    is_over: bool,
}

pub(super) fn run(run: &Run<'_>, control: RunControl<'_>) -> Result<Measured> {
    let desk = Mutex::new(Desk { hub: run.hub(), until: 0, is_over: false });
    let station =
        Station { run, desk, bells: (0..run.plan.workers).map(|_| Condvar::new()).collect() };
    let measured =
        WorkerThreads::new(run, control).run(run.row_sources(), |threads, timer, row_source| {
            let (mut worker, mut space) =
                (run.worker(timer.number, row_source), Workspace::new(run.task));
            let instructions = threads.meet(timer, |control| {
                control.review(0, 0, None, run.initial);
                station.desk.lock().until = control.instructions.until;
            })?;
            if instructions.stop {
                Ok(())
            } else {
                station.serve(threads, timer, &mut worker, &mut space)
            }
        })?;
    let ParameterServer { mut stats, events, .. } = station.desk.into_inner().hub;
    for (counted, timed) in stats.workers.iter_mut().zip(&measured.stats.workers) {
        (counted.waited, counted.timeline) = (timed.waited, timed.timeline.clone());
        counted.cpu = timed.cpu;
    }
    Ok(Measured { stats, events, ..measured })
}

impl Station<'_> {
    fn serve(
        &self,
        threads: &WorkerThreads<'_>,
        timer: &mut WorkerTimer,
        worker: &mut Worker,
        space: &mut Workspace,
    ) -> Result<(), Abandoned> {
        let (task, number, bell) = (self.run.task, timer.number, &self.bells[timer.number]);
        // A shared stream is drawn from in the order that jobs start, and so under the lock.
        let draws_early = self.run.plan.shard != Shard::Shared;
        let mut has_worked = false;
        loop {
            if draws_early {
                worker.draw(task, space);
            }
            let asked = Instant::now();
            let mut desk = self.desk.lock();
            if std::mem::replace(&mut has_worked, true)
                && !desk.is_over
                && desk.hub.coordinator.is_running(number)
            {
                self.deliver(threads, &mut desk, number, worker);
            }
            while !(desk.is_over
                || desk.hub.coordinator.is_ready(number)
                || threads.waiting.is_abandoned())
            {
                bell.wait_for(&mut desk, FAILURE_POLL);
            }
            if desk.is_over || threads.waiting.is_abandoned() {
                timer.log.waited += asked.elapsed().as_secs_f64();
                return if desk.is_over { Ok(()) } else { Err(Abandoned) };
            }
            desk.hub.start(number);
            if !draws_early {
                worker.draw(task, space);
            }
            let server = &desk.hub.server;
            worker.read(task, space, |part, seen| part.read(&server.w, seen));
            let (step_size, rows) = (server.step_size, server.rows);
            drop(desk);

            let began = Instant::now();
            timer.log.waited += (began - asked).as_secs_f64();
            worker.compute(task, step_size, rows, space);
            timer.finish(began, &threads.waiting, |end| {
                let mut desk = self.desk.lock();
                let is_wanted =
                    |desk: &mut Desk<'_>| !desk.is_over && desk.hub.coordinator.is_running(number);
                bell.wait_while_until(&mut desk, is_wanted, end).timed_out()
            });
        }
    }

    fn deliver(
        &self,
        threads: &WorkerThreads<'_>,
        desk: &mut Desk<'_>,
        number: usize,
        worker: &mut Worker,
    ) {
        let hub = &mut desk.hub;
        let fate = hub.arrive(number, worker, worker.job_rows(self.run.task));
        if fate == Fate::Apply && hub.coordinator.policy.barrier {
            hub.end_round(|_| unreachable!("the plan allows no line search with spares"));
        }
        if hub.rows() >= desk.until {
            let mut control = threads.control.lock();
            control.oversee(hub.rows(), hub.server.updates, &hub.server.w);
            hub.server.step_size = control.instructions.step_size;
            (desk.until, desk.is_over) = (control.instructions.until, control.instructions.stop);
        }
        if desk.is_over {
            self.bells.iter().for_each(|bell| _ = bell.notify_one());
        }
        hub.coordinator
            .released
            .iter()
            .for_each(|worker| _ = self.bells[*worker as usize].notify_one());
    }
}
