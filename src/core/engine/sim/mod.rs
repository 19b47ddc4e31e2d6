//! The simulator: real gradients on real data, in an order that no real clock decides.

mod caches;
mod cores;
mod network;
mod queue;
mod racing;
mod replay;
mod timed;

use self::cores::Cores;
use super::{Run, RunControl};
use crate::core::metrics::Measured;
use crate::core::step::{LocalRule, ParameterServer, Worker, Workspace};
use crate::core::strategy::Kind;
use crate::support::error::Result;

pub(super) fn run(run: &Run<'_>, control: RunControl<'_>) -> Result<Measured> {
    let cores = Cores::of(run);
    let predicted = cores.as_ref().map(Cores::predicted);
    let measured = match (cores, run.plan.strategy) {
        (Some(cores), Kind::Hogwild(sharing)) => racing::run(run, sharing, cores, control),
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
    };
    simulation.sample(0.0)?;
    match &run.plan.replay {
        Some(record) => replay::follow(&mut simulation, record)?,
        None => timed::simulate(&mut simulation, cores)?,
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
}

impl Simulation<'_, '_> {
    /// A job's result depends only on what it reads, so it is computed at once and delivered later.
    #[inline]
    fn start(&mut self, number: usize) -> Result<()> {
        let (task, was_discarded) = (self.run.task, self.server.start(number));
        let worker = &mut self.workers[number];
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
        self.swap_rule(number);
        let ends_round = self.server.deliver(number, &mut self.workers[number])?;
        self.swap_rule(number);
        Ok(ends_round)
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
        self.control.clock.set(seconds);
        self.control.sample_server(&mut self.server.aggregator)?;
        Ok(self.control.clock.seconds() - seconds)
    }
}
