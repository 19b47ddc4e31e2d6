//! The simulator: real gradients on real data, in an order that no real clock decides.

mod queue;
mod replay;
mod timed;

use super::{Run, RunControl};
use crate::error::Result;
use crate::metrics::Measured;
use crate::step::{ParameterServer, Worker, Workspace};
use crate::strategy::Fate;

pub(super) fn run(run: &Run<'_>, control: RunControl<'_>) -> Result<Measured> {
    let workers = run
        .row_sources()
        .into_iter()
        .enumerate()
        .map(|(number, row_source)| run.worker(number, row_source));
    let mut simulation = Simulation {
        run,
        hub: run.hub(),
        workers: workers.collect(),
        space: Workspace::new(run.task),
        control,
        searches: 0,
        is_foreseen: false,
    };
    simulation.review(0.0);
    match &run.plan.replay {
        Some(record) => replay::follow(&mut simulation, record)?,
        None => timed::simulate(&mut simulation),
    }
    let Simulation { hub: ParameterServer { stats, events, .. }, control, .. } = simulation;
    Ok(Measured { stats, events, ..control.monitor.finish() })
}

/// All of a run but its time.
struct Simulation<'a, 'r> {
    run: &'a Run<'a>,
    hub: ParameterServer<'a>,
    workers: Vec<Worker>,
    space: Workspace,
    control: RunControl<'r>,
    /// Evaluations that the latest line search made.
    searches: usize,
    /// Whether a job's rows are fetched shortly before it starts, and not when the one before does.
    is_foreseen: bool,
}

impl Simulation<'_, '_> {
    /// A job's result depends only on what it reads, so it is computed at once and delivered later.
    #[inline]
    fn start(&mut self, number: usize) {
        self.hub.start(number);
        let (task, server, worker) = (self.run.task, &self.hub.server, &mut self.workers[number]);
        worker.job(task, &server.w, server.step_size, server.rows, &mut self.space);
        if !self.is_foreseen {
            task.data.prefetch(worker.row_source.upcoming());
        }
    }

    /// Returns whether the arrival ended a round.
    #[inline]
    fn arrive(&mut self, number: usize) -> bool {
        let (task, worker) = (self.run.task, &mut self.workers[number]);
        let fate = self.hub.arrive(number, worker, worker.job_rows(task));
        let ends_round = fate == Fate::Apply && self.hub.coordinator.policy.barrier;
        if ends_round {
            self.searches = 0;
            self.hub.end_round(|w| {
                self.searches += 1;
                self.workers
                    .iter()
                    .map(|worker| task.model.loss_sum(task.batch(worker.row_source.drawn()), w))
                    .sum()
            });
        }
        ends_round
    }

    #[inline]
    fn is_review_due(&self) -> bool {
        self.hub.rows() >= self.control.instructions.until
    }

    fn is_over(&self) -> bool {
        self.control.instructions.stop
    }

    /// Returns the seconds that the bold driver's pass held everyone up.
    fn review(&mut self, seconds: f64) -> f64 {
        let (rows, server) = (self.hub.rows(), &mut self.hub.server);
        self.control.clock.set(seconds);
        self.control.review(rows, server.updates, server.searched, &server.w);
        server.step_size = self.control.instructions.step_size;
        self.control.clock.seconds() - seconds
    }
}
