//! The search for a step size, by trial runs of the same configuration.
//!
//! Short runs find the order of magnitude. They favour too large a step, so runs of full length
//! climb from there to the best. The choice depends on rows, never on time: it repeats if they do.
//! A budget of seconds is first turned into epochs.

mod runs;
mod stage;

use self::stage::{Score, Stage};
use std::panic::resume_unwind;
use std::time::Instant;

use super::runner::Runner;
use super::{REVISION, Tuning};
use crate::core::method::AnyMethod;
use crate::core::metrics::{Average, Event, Limits, Observer, Trial, Warning, WarningKind};
use crate::core::schedule::Curve;
use crate::run::settings::{Checked, DEFAULT_EPOCHS, TuneFor};
use crate::support::error::Result;
use crate::support::threads::builder;

/// Step sizes lie on a ladder with these rungs in each decade.
const RUNGS: [f64; 6] = [1.0, 1.5, 2.0, 3.0, 5.0, 7.0];
const FIRST_RUNG: i32 = -2 * 6;
const LADDER: std::ops::RangeInclusive<i32> = -30 * 6..=6 * 6;
/// A short run's share of the epochs, and the updates that it gets if the run has them.
const SHORT_SHARE: f64 = 1.0 / 32.0;
const SHORT_UPDATES: f64 = 100.0;
/// On a large problem, runs of this share drop the losers. The whole run's best step is then about so
/// many rungs below theirs.
const MIDDLE_SHARE: f64 = 1.0 / 4.0;
const MIDDLE_RUNGS: i32 = 2;
/// Small problems are noisy and cheap: a finalist gets more seeds until it has seen this many values.
const VALUES_FOR_A_FINALIST: f64 = 1e8;
const PATIENCE_FOR_TARGET: f64 = 4.0;
const MOST_SEEDS: usize = 5;
/// A run that stops at its target, or early, may have a vast budget. Its search first allows the default
/// budget, then so many times more, and so on until the best trial stops by itself.
const HORIZON_GROWTH: f64 = 8.0;

pub(crate) fn lr_at(rung: i32) -> f64 {
    let (decade, within) = (rung.div_euclid(6), RUNGS[rung.rem_euclid(6) as usize]);
    format!("{within}e{decade}").parse().expect("this spells a number")
}

pub(crate) fn rung_of(lr: f64) -> i32 {
    LADDER.into_iter().find(|rung| lr_at(*rung) >= lr).unwrap_or(*LADDER.end())
}

pub(super) fn search(
    runner: &Runner<'_>,
    observer: &dyn Observer,
    warn: &mut dyn FnMut(Warning),
) -> Result<(f64, Tuning)> {
    let began = Instant::now();
    let Limits { stop_at_target, early_stop, .. } = runner.plan.limits;
    let epochs = runner.expected_epochs(observer)?;
    let has_gap = runner.objective.outline().baseline.is_some();
    let aim = match runner.plan.tune_for.clone() {
        TuneFor::Target if !has_gap && runner.plan.measures.target.is_none() => TuneFor::Final,
        aim => aim,
    };
    let stops_by_itself = (stop_at_target && aim == TuneFor::Target)
        || (early_stop.is_some() && aim == TuneFor::Validation);
    let horizon = if stops_by_itself { DEFAULT_EPOCHS.min(epochs) } else { epochs };
    let mut search = Search {
        runner,
        observer,
        budget: epochs,
        horizon,
        threads: runner.trial_threads(),
        in_lanes: runner.trial_plan(),
        trials: Vec::new(),
        epochs: 0.0,
    };
    let (best, score) = loop {
        let (best, score) = search.best_rung(&aim)?;
        if score.epochs_to_target.is_finite()
            || score.stopped_early
            || search.horizon >= epochs
            || observer.is_interrupted()
        {
            break (best, score);
        }
        search.horizon = epochs.min(search.horizon * HORIZON_GROWTH);
    };
    if !observer.is_interrupted() && (score == Score::FAILED || !LADDER.contains(&(best + 1))) {
        let message =
            "the search found no best step size between 1e-30 and 1e6; check the data's scale";
        warn(Warning::new(WarningKind::Tuning, message));
    }
    let tuned_for = if score.epochs_to_target.is_finite() || aim != TuneFor::Target {
        aim
    } else {
        runner.plan.measures.target.clone().map_or(TuneFor::Final, TuneFor::Measure)
    }
    .to_string();
    let Search { trials, epochs, .. } = search;
    let seconds = began.elapsed().as_secs_f64();
    Ok((
        lr_at(best),
        Tuning {
            tuned_for,
            epochs,
            seconds,
            trials,
            intercept_step: runner.intercept_step,
            target_objective: None,
            revision: REVISION,
        },
    ))
}

/// Calls `each` for every item, on a thread for each. A run's own passes need rayon's threads to be free.
fn side_by_side<T: Sync, R: Send>(items: &[T], each: impl Fn(&T) -> R + Sync) -> Vec<R> {
    std::thread::scope(|scope| {
        let others: Vec<_> = items[1..]
            .iter()
            .map(|item| builder().spawn_scoped(scope, || each(item)).expect("a thread starts"))
            .collect();
        let first = each(&items[0]);
        let joined = others
            .into_iter()
            .map(|other| other.join().unwrap_or_else(|panic| resume_unwind(panic)));
        [first].into_iter().chain(joined).collect()
    })
}

struct Search<'a> {
    runner: &'a Runner<'a>,
    observer: &'a dyn Observer,
    /// The epochs that the run may take.
    budget: f64,
    /// The epochs of a finalist.
    horizon: f64,
    /// How many threads may make trials side by side.
    threads: usize,
    /// The plan of the trials, if they can be made in lanes.
    in_lanes: Option<Checked>,
    trials: Vec<Trial>,
    epochs: f64,
}

impl Search<'_> {
    fn best_rung(&mut self, aim: &TuneFor) -> Result<(i32, Score)> {
        let (Runner { objective, plan, batch_plan, .. }, epochs) = (self.runner, self.horizon);
        let outline = objective.outline();
        let round = (batch_plan.round_batch(plan) * plan.batches_per_job()) as f64;
        let rows = outline.rows as f64;
        let short = (epochs * SHORT_SHARE).max(SHORT_UPDATES * round / rows).min(epochs);
        let seeds = (VALUES_FOR_A_FINALIST / (epochs * outline.epoch_work())) as usize;
        let (mut scouts, mut finalists) = (
            Stage::new(short, 1, TuneFor::Final),
            Stage::new(epochs, seeds.clamp(1, MOST_SEEDS), aim.clone()),
        );
        let rough = match self.in_lanes {
            Some(_) => scouts.scan(self, FIRST_RUNG, 3)?,
            None => scouts.climb(self, FIRST_RUNG, 4, 2)?,
        };
        let start = if *aim != TuneFor::Target && short < epochs { rough - 4 } else { rough };
        // With a constant step, the best balances progress against noise, and falls steadily as runs lengthen.
        let is_predictable = outline.optimum.is_some()
            && plan.curve == Curve::Constant
            && plan.method.method == AnyMethod::default()
            && plan.average == Average::default();
        let middle = epochs * MIDDLE_SHARE;
        let close = if self.in_lanes.is_some() {
            // Lanes go on past the target to the end, unless that costs more than the winner's run alone.
            finalists.stops_at_target &= plan.limits.stop_at_target || outline.is_large();
            finalists.scan(self, start, 1)?
        } else if outline.is_large()
            && is_predictable
            && *aim == TuneFor::Final
            && 4.0 * short <= middle
        {
            Stage::new(middle, 1, aim.clone()).climb(self, start, 2, 1)? - MIDDLE_RUNGS
        } else {
            // A validation score is noisier than the objective, so one worse step size does not end the walk.
            finalists.climb(self, start, 2, if *aim == TuneFor::Validation { 2 } else { 1 })?
        };
        let mut best = finalists.climb(self, close, 1, 1)?;
        if *aim == TuneFor::Final && outline.optimum.is_none() {
            best = finalists.retry_near_instability(self, best)?;
        }
        // Trials end at the target, but the run goes on, and may yet diverge.
        while !plan.limits.stop_at_target && !finalists.confirm(self, best)? {
            best = finalists.climb(self, best, 1, 1)?;
        }
        Ok((best, finalists.score(best)))
    }

    fn note(&mut self, trial: Trial) {
        self.observer.on(Event::Trial(&trial));
        self.trials.push(trial);
    }
}
