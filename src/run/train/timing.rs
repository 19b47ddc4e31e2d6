//! Runs that are made only to be timed, and the memory roof.

use super::runner::{Attempt, Runner};
use crate::core::engine;
use crate::core::metrics::{Detail, Limits, Measured, Observer, Scored};
use crate::core::plan::{BatchPlan, Engine};
use crate::core::schedule::Curve;
use crate::core::strategy::Strategy;
use crate::run::settings::{Checked, Lr};
use crate::support::error::Result;
use crate::support::machine::{pin, topology};

const ENDLESS: f64 = 1e12;
const SMALL_LR: f64 = 1e-6;

/// For runs that are interrupted with the run proper, but whose progress is not its progress.
pub(super) struct Unwatched<'a>(pub &'a dyn Observer);

impl Observer for Unwatched<'_> {
    fn is_interrupted(&self) -> bool {
        self.0.is_interrupted()
    }
}

pub(crate) struct Pace {
    pub seconds_per_epoch: f64,
    /// The share of the workers' time that went on waiting.
    pub waiting: Option<f64>,
}

impl Runner<'_> {
    /// Runs for `seconds` with no trace.
    pub fn pace(&self, seconds: f64, observer: &dyn Observer) -> Result<Pace> {
        self.pace_within(seconds, ENDLESS, observer)
    }

    fn pace_within(&self, seconds: f64, epochs: f64, observer: &dyn Observer) -> Result<Pace> {
        let run = self.untraced(self.plan.clone(), seconds, epochs, observer)?;
        let last = run.trace.last().expect("every trace has its starting point");
        let waiting = run.stats.report(last.seconds).and_then(|staleness| staleness.waiting);
        Ok(Pace { seconds_per_epoch: last.seconds / last.epoch, waiting })
    }

    /// Gives a run of Hogwild on threads the races of a second one, since counting would slow it and change them.
    pub(super) fn count_races(&self, timed: &mut Measured, observer: &dyn Observer) {
        const MOST_SECONDS: f64 = 0.2;
        /// No parameter is then written more often than an f32 can count.
        const MOST_ROWS: f64 = 8e6;
        let mut plan = self.plan.clone();
        let Some(last) =
            timed.trace.last().filter(|_| plan.has_races && plan.engine == Engine::Threads)
        else {
            return;
        };
        (plan.counts_races, plan.curve, plan.average) = (true, Curve::Constant, Default::default());
        let epochs = last.epoch.max(1e-9).min(MOST_ROWS / self.objective.outline().rows as f64);
        // A user's code may fail at the parameters of that run, which must not cost the real one its result.
        if let Ok(counted) = self.untraced(plan, MOST_SECONDS, epochs, observer) {
            timed.stats.workers[0].races = counted.stats.races();
        }
    }

    fn untraced(
        &self,
        mut plan: Checked,
        seconds: f64,
        epochs: f64,
        observer: &dyn Observer,
    ) -> Result<Measured> {
        plan.limits = Limits {
            // A schedule that has run out would time steps of size zero.
            epochs: ENDLESS,
            updates: None,
            max_seconds: Some(seconds),
            tol: None,
            early_stop: None,
            stop_at_target: false,
            ..plan.limits
        };
        (plan.keeps_record, plan.measures) = Default::default();
        let lr = if let Some(Lr::Fixed(lr)) = plan.lr { lr } else { SMALL_LR };
        let attempt = Attempt { epochs, detail: Some(Detail::Ends), scored: Scored::None };
        self.run(&plan, lr, attempt, &Unwatched(observer))
    }

    /// The epochs that its budget allows. For a budget of seconds, a short run gives an estimate.
    pub(super) fn expected_epochs(&self, observer: &dyn Observer) -> Result<f64> {
        let Limits { mut epochs, updates, max_seconds, .. } = self.plan.limits;
        let per_update = self.batch_plan.least_rows_per_update(&self.plan) as f64;
        let epochs_of = |updates: f64| updates * per_update / self.objective.outline().rows as f64;
        if let Some(updates) = updates {
            epochs = epochs.min(epochs_of(updates as f64));
        }
        let Some(seconds) = max_seconds else { return Ok(epochs) };
        if let Some(record) = &self.plan.replay {
            return Ok(record.last_epoch());
        }
        let pace = match self.plan.engine {
            Engine::Sim => self.pace_within(seconds, epochs.min(4.0), observer),
            _ => self.pace_within((seconds / 4.0).min(0.1), epochs, observer),
        };
        // The estimate is NaN if no job ends within the budget.
        let fitting = (seconds / pace?.seconds_per_epoch).max(epochs_of(1.0));
        Ok(epochs.min(fitting).min(ENDLESS))
    }

    /// The seconds per epoch of one of its workers, with the same strategy and batch, and all the rows.
    pub fn pace_alone(&self, seconds: f64, observer: &dyn Observer) -> Result<f64> {
        let plan = self.plan.alone(self.batch_plan.batches[0])?;
        Ok(Runner::new(self.problem, plan)?.pace(seconds, observer)?.seconds_per_epoch)
    }

    /// The seconds per epoch of all its workers at once, each on its own shard and with a model of its own.
    pub fn pace_apart(&self, seconds: f64, observer: &dyn Observer) -> Result<f64> {
        let (plan, placement) = (&self.plan, topology().placement(self.plan.pin));
        let shards = self.batch_plan.shards(plan, &self.objective.outline());
        let rates = engine::pool_of(plan.threads())?.broadcast(|thread| -> Result<f64> {
            // The worker's thread inherits the place.
            let number = thread.index();
            pin(&placement, number);
            let mut own = plan.alone(self.batch_plan.batches[number % plan.workers])?;
            own.seed = own.seed.wrapping_add(number as u64);
            let mut runner = Runner::new(self.problem, own)?;
            runner.batch_plan.only_rows = Some(shards[number % shards.len()].clone());
            Ok(runner.pace(seconds, observer)?.seconds_per_epoch.recip())
        });
        Ok(rates.into_iter().sum::<Result<f64>>()?.recip())
    }

    /// The memory roof's median seconds over so many epochs.
    pub fn roof(&self, epochs: usize) -> Result<f64> {
        // Every strategy reads the same rows. This one's row sources can hand out an epoch at once.
        let mut plan = self.plan.clone();
        (plan.strategy, plan.engine) = (Strategy::ASYNC.0, Engine::Threads);
        plan.workers = plan.threads();
        let outline = &self.objective.outline();
        engine::roof(
            &plan,
            BatchPlan::new(&plan, outline)?.row_sources(&plan, outline),
            outline,
            epochs,
        )
    }
}
