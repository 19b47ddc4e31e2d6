//! The simulator: real gradients on real data, in an order that no real clock decides.

mod absences;
mod caches;
mod conflict_free;
mod cores;
mod deferred;
mod delayed;
mod network;
mod queue;
mod racing;
mod replay;
mod timed;

use self::cores::Cores;
use self::deferred::Deferred;
use super::{Run, RunControl};
use crate::core::metrics::{Measured, WorkerStats};
use crate::core::step::{LocalRule, Message, ParameterServer, Worker, Workspace};
use crate::core::strategy::{Fate, Kind};
use crate::support::error::Result;

pub(super) fn run(run: &Run<'_>, control: RunControl<'_>) -> Result<Measured> {
    let cores = Cores::of(run);
    let predicted = cores.as_ref().map(Cores::predicted);
    let measured = match (cores, run.plan.strategy) {
        (Some(cores), Kind::Hogwild(sharing)) => racing::run(run, sharing, cores, control),
        (cores, _) if run.is_partitioned() => conflict_free::run(run, cores, control),
        (cores, _) => with_server(run, cores, control),
    }?;
    Ok(Measured { predicted, ..measured })
}

fn with_server(
    run: &Run<'_>,
    cores: Option<Cores<'_>>,
    control: RunControl<'_>,
) -> Result<Measured> {
    let workers =
        run.row_sources().into_iter().enumerate().map(|(number, rows)| run.worker(number, rows));
    let mut simulation = Simulation {
        run,
        server: run.parameter_server()?,
        workers: workers.collect::<Result<_>>()?,
        space: Workspace::new(run.task),
        control,
        private_rules: vec![
            LocalRule::default();
            if run.plan.strategy.has_private_state() { run.plan.workers } else { 0 }
        ],
        is_foreseen: false,
        deferred: run
            .task
            .fast
            .deferred
            .then(|| Deferred::new(run.task, run.plan.strategy.policy(run.plan.workers))),
    };
    simulation.space.stream = simulation.workers[0].rows.stream();
    simulation.sample(0.0)?;
    match (&run.plan.replay, &run.plan.cluster.delays) {
        (Some(record), _) => replay::follow(&mut simulation, record)?,
        (None, Some(delays)) => delayed::follow(&mut simulation, delays)?,
        (None, None) => timed::simulate(&mut simulation, cores)?,
    }
    let Simulation { server: ParameterServer { stats, events, .. }, control, .. } = simulation;
    Ok(Measured { stats, events, ..control.monitor.finish() })
}

/// The workers and the server of a simulated run. The caller supplies the order of events.
struct Simulation<'a, 'r> {
    run: &'a Run<'a>,
    server: ParameterServer<'a>,
    workers: Vec<Worker>,
    space: Workspace,
    control: RunControl<'r>,
    /// One for each worker under `hogwild:state=private`.
    private_rules: Vec<LocalRule>,
    /// Whether a job's rows are fetched shortly before it starts, and not when the one before does.
    is_foreseen: bool,
    deferred: Option<Deferred>,
}

impl Simulation<'_, '_> {
    /// A job's result depends only on what it reads, so it is computed at once, unless it is deferred.
    #[inline]
    fn start(&mut self, number: usize) -> Result<()> {
        let (task, was_discarded) = (self.run.task, self.server.start(number));
        let worker = &mut self.workers[number];
        if let Some(deferred) = &mut self.deferred {
            worker.draw(task, &mut self.space);
            deferred.start(number, &self.server.aggregator.server, was_discarded);
            return Ok(());
        }
        worker.job(&mut self.server.aggregator.server, was_discarded, &mut self.space)?;
        if !self.is_foreseen {
            task.outline.prefetch(worker.rows.upcoming());
        }
        Ok(())
    }

    /// Returns whether the arrival ended a round.
    #[inline]
    fn deliver(&mut self, number: usize, seconds: f64) -> Result<bool> {
        self.server.aggregator.server.time = seconds;
        if let Some(deferred) = &mut self.deferred {
            let counts = self.server.coordinator.propose(number).0 != Fate::Drop;
            deferred.finish(
                number,
                &mut self.workers[number],
                counts,
                self.run.task,
                &mut self.space,
            )?;
        }
        self.swap_rule(number);
        let ends_round = self.server.deliver(number, &mut self.workers[number])?;
        self.swap_rule(number);
        match &mut self.deferred {
            Some(deferred) => {
                std::mem::swap(&mut self.workers[number].message, &mut deferred.message)
            }
            None => self.forget_job(number),
        }
        Ok(ends_round)
    }

    /// Frees the memory of a job that has ended, if it may be long before its worker has another.
    #[inline]
    fn forget_job(&mut self, number: usize) {
        if let Some(deferred) = &mut self.deferred {
            deferred.forget(number);
        } else if self.server.coordinator.policy.sample.is_some() {
            self.workers[number].message = Message::new(self.run.task.shape);
        }
    }

    /// The size of a running job's message.
    #[inline]
    fn bytes_sent(&self, number: usize) -> usize {
        match self.deferred {
            Some(_) => self.run.task.shape.trained() * size_of::<f32>(),
            None => self.workers[number].message.bytes(),
        }
    }

    #[inline]
    fn swap_rule(&mut self, number: usize) {
        if let Some(own) = self.private_rules.get_mut(number) {
            self.server.aggregator.server.swap_rule(own);
        }
    }

    #[inline]
    fn is_sample_due(&self) -> bool {
        self.server.aggregator.rows() >= self.control.instructions.until
    }

    fn is_over(&self) -> bool {
        self.control.instructions.stop
    }

    /// Returns the seconds that the bold driver's pass held everyone up.
    fn sample(&mut self, seconds: f64) -> Result<f64> {
        self.sample_closing(seconds, |_| ())
    }

    /// `close` completes the workers' figures for any lane that ends here.
    fn sample_closing(&mut self, seconds: f64, close: impl Fn(&mut WorkerStats)) -> Result<f64> {
        self.control.clock.set(seconds);
        self.control.sample_server(&mut self.server.aggregator)?;
        self.control.monitor.retire_lanes(|| {
            let mut stats = self.server.stats.clone();
            close(&mut stats);
            stats
        });
        Ok(self.control.clock.seconds() - seconds)
    }
}
