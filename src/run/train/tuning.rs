//! The search for a step size, by trial runs of the same configuration.
//!
//! Short runs find the order of magnitude. They favour too large a step, so runs of full length
//! climb from there to the best. The choice depends on rows, never on time: it repeats if they do.
//! A budget of seconds is first turned into epochs.

use std::collections::BTreeMap;
use std::panic::resume_unwind;
use std::time::Instant;

use rand::Rng;

use super::runner::{Attempt, Runner};
use super::timing::Unwatched;
use super::{REVISION, Tuning};
use crate::core::method::AnyMethod;
use crate::core::metrics::{
    Average, Detail, Event, Limits, Measured, Observer, Scored, Stop, Trial, Warning, WarningKind,
    cost_to_reach, tail_mean, traced,
};
use crate::core::schedule::Curve;
use crate::run::settings::{DEFAULT_EPOCHS, TuneFor};
use crate::support::error::{Result, refuse};
use crate::support::random::{self, Purpose};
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
    Ok((lr_at(best), Tuning { tuned_for, epochs, seconds, trials, revision: REVISION }))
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
        let rough = Stage::new(short, 1, TuneFor::Final).climb(self, FIRST_RUNG, 4, 2)?;

        let seeds = (VALUES_FOR_A_FINALIST / (epochs * outline.epoch_work())) as usize;
        let mut finalists = Stage::new(epochs, seeds.clamp(1, MOST_SEEDS), aim.clone());
        let start = if *aim != TuneFor::Target && short < epochs { rough - 4 } else { rough };
        // With a constant step, the best balances progress against noise, and falls steadily as runs lengthen.
        let is_predictable = outline.optimum.is_some()
            && plan.curve == Curve::Constant
            && plan.method.method == AnyMethod::default()
            && plan.average == Average::default();
        let middle = epochs * MIDDLE_SHARE;
        let close = if outline.is_large()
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
        // Trials end at the target, but the run goes on, and may yet diverge.
        while !plan.limits.stop_at_target && !finalists.confirm(self, best)? {
            best = finalists.climb(self, best, 1, 1)?;
        }
        Ok((best, finalists.score(best)))
    }

    fn note(&mut self, trial: Trial, epochs: f64) {
        self.epochs += epochs;
        self.observer.on(Event::Trial(&trial));
        self.trials.push(trial);
    }
}

/// Lower is better, field by field.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Score {
    epochs_to_target: f64,
    /// The tail objective, or the validation loss.
    loss: f64,
    stopped_early: bool,
}

impl Score {
    const FAILED: Self =
        Self { epochs_to_target: f64::INFINITY, loss: f64::INFINITY, stopped_early: false };
}

/// Trials of one length, which can be compared.
struct Stage {
    epochs: f64,
    seeds: usize,
    aim: TuneFor,
    scores: BTreeMap<i32, Score>,
    /// Trials made before they were wanted. They count only once they are, so the cores do not sway the choice.
    early: BTreeMap<i32, Result<(Trial, f64)>>,
}

impl Stage {
    fn new(epochs: f64, seeds: usize, aim: TuneFor) -> Self {
        Self { epochs, seeds, aim, scores: BTreeMap::new(), early: BTreeMap::new() }
    }

    fn score(&self, rung: i32) -> Score {
        self.scores.get(&rung).copied().unwrap_or(Score::FAILED)
    }

    /// Walks down the ladder, then up, each way until `patience` strides bring nothing better.
    fn climb(
        &mut self,
        search: &mut Search<'_>,
        start: i32,
        stride: i32,
        patience: i32,
    ) -> Result<i32> {
        let mut best = start.clamp(*LADDER.start(), *LADDER.end());
        self.try_rung(search, best, [best - stride, best + stride, best - 2 * stride])?;
        for stride in [-stride, stride] {
            let mut rung = best + stride;
            while LADDER.contains(&rung) && (rung - best) / stride <= patience {
                if search.observer.is_interrupted() {
                    return Ok(best);
                }
                // The far side of the best is needed if this is no better, and the next if it is.
                let later = if (rung - best) / stride < patience {
                    [rung + stride, best - stride, rung + 2 * stride]
                } else {
                    [best - stride, rung + stride, rung + 2 * stride]
                };
                let score = self.try_rung(search, rung, later)?;
                // While everything diverges, only smaller steps can help.
                if score < self.score(best) || (self.score(best) == Score::FAILED && stride < 0) {
                    best = rung;
                }
                rung += stride;
            }
        }
        Ok(best)
    }

    /// `later` are the rungs likeliest to be wanted next, which spare cores try meanwhile.
    fn try_rung(&mut self, search: &mut Search<'_>, rung: i32, later: [i32; 3]) -> Result<Score> {
        if let Some(score) = self.scores.get(&rung) {
            return Ok(*score);
        }
        if !self.early.contains_key(&rung) {
            let is_new = |rung: &i32| {
                LADDER.contains(rung)
                    && !self.scores.contains_key(rung)
                    && !self.early.contains_key(rung)
            };
            let at_once = search.threads * search.runner.trials_per_pass();
            let rungs: Vec<i32> =
                [rung].into_iter().chain(later).filter(is_new).take(at_once).collect();
            let lrs: Vec<f64> = rungs.iter().copied().map(lr_at).collect();
            let shares: Vec<&[f64]> = lrs.chunks(lrs.len().div_ceil(search.threads)).collect();
            let trials =
                side_by_side(&shares, |lrs| self.trials(search, lrs, self.aim == TuneFor::Target));
            let mut rungs = rungs.into_iter();
            for (lrs, trials) in shares.iter().zip(trials) {
                let own: Vec<i32> = rungs.by_ref().take(lrs.len()).collect();
                match trials {
                    Ok(trials) => {
                        self.early.extend(own.into_iter().zip(trials.into_iter().map(Ok)))
                    }
                    // The others are tried again if they are wanted.
                    Err(cause) => _ = self.early.insert(own[0], Err(cause)),
                }
            }
        }
        let (trial, epochs) = self.early.remove(&rung).expect("it was just tried")?;
        if search.observer.is_interrupted() {
            return Ok(Score::FAILED);
        }
        let to_target = trial.epochs_to_target.filter(|_| self.aim == TuneFor::Target);
        let score = Score {
            epochs_to_target: to_target.unwrap_or(f64::INFINITY),
            loss: match self.aim {
                TuneFor::Validation => trial.validation_loss,
                _ => trial.tail_objective.map(|tail| trial.tail_measure.unwrap_or(tail)),
            }
            .unwrap_or(f64::INFINITY),
            stopped_early: trial.validation_loss.is_some()
                && epochs < self.epochs * trial.runs as f64,
        };
        search.note(trial, epochs);
        self.scores.insert(rung, score);
        Ok(score)
    }

    /// Runs a rung that reached the target again, to the end. If it then misses, it has failed.
    fn confirm(&mut self, search: &mut Search<'_>, rung: i32) -> Result<bool> {
        if self.score(rung).epochs_to_target.is_infinite() {
            return Ok(true);
        }
        let (trial, epochs) = self.trials(search, &[lr_at(rung)], false)?.remove(0);
        if search.observer.is_interrupted() {
            return Ok(true);
        }
        let holds = trial.epochs_to_target.is_some();
        if !holds {
            self.scores.insert(rung, Score::FAILED);
        }
        search.note(trial, epochs);
        Ok(holds)
    }

    /// A trial of each step size, and the epochs that its runs took.
    fn trials(
        &self,
        search: &Search<'_>,
        lrs: &[f64],
        stops_at_target: bool,
    ) -> Result<Vec<(Trial, f64)>> {
        let mut plan = search.runner.plan.clone();
        plan.limits.max_seconds = None;
        if plan.limits.epochs.is_infinite() {
            plan.limits.epochs = search.budget;
        }
        (plan.limits.stop_at_target, plan.keeps_record) = (stops_at_target, false);
        // A trial that is far behind the soonest so far cannot win, and need not finish.
        let soonest =
            self.scores.values().map(|score| score.epochs_to_target).fold(f64::INFINITY, f64::min);
        let epochs = if stops_at_target && soonest > 0.0 {
            self.epochs.min(PATIENCE_FOR_TARGET * soonest)
        } else {
            self.epochs
        };
        let aim = match &self.aim {
            TuneFor::Measure(name) => Some(name.clone()),
            TuneFor::Target => plan.measures.target.clone(),
            _ => None,
        };
        plan.measures.target.take_if(|_| self.aim != TuneFor::Target);
        plan.measures.list.retain(|measure| Some(measure.to_string()) == aim);
        let is_scored =
            aim.as_ref().is_some_and(|name| name.starts_with("validation") || name == "train");
        let is_validated = self.aim == TuneFor::Validation;
        plan.limits.early_stop.take_if(|_| !is_validated);
        let attempt = Attempt {
            epochs,
            detail: (self.aim == TuneFor::Final).then_some(Detail::Tail),
            scored: if is_validated {
                Scored::Validation
            } else if is_scored {
                Scored::All
            } else {
                Scored::None
            },
        };
        let mut trials: Vec<Runs> =
            lrs.iter().map(|lr| Runs { lr: *lr, ..Runs::default() }).collect();
        let mut seeds = random::stream(plan.seed, Purpose::Tuning, [0, 0]);
        for _ in 0..self.seeds {
            plan.seed = seeds.next_u64();
            let alive: Vec<&mut Runs> =
                trials.iter_mut().filter(|runs| !runs.tails.contains(&None)).collect();
            let lrs: Vec<f64> = alive.iter().map(|runs| runs.lr).collect();
            if lrs.is_empty() {
                break;
            }
            for (runs, run) in alive.into_iter().zip(search.runner.run_each(
                &plan,
                &lrs,
                attempt,
                &Unwatched(search.observer),
            )?) {
                runs.add(&run, plan.limits.target_gap, aim.as_deref())?;
            }
        }
        Ok(trials.iter().map(|runs| (runs.trial(self.epochs), runs.spent)).collect())
    }
}

/// The runs of one step size, on several seeds.
#[derive(Default)]
struct Runs {
    lr: f64,
    /// None for a run that diverged.
    tails: Vec<Option<f64>>,
    to_target: Vec<Option<f64>>,
    validation: Vec<Option<f64>>,
    validation_loss: Vec<Option<f64>>,
    measures: Vec<Option<f64>>,
    /// Their epochs together.
    spent: f64,
}

impl Runs {
    fn add(&mut self, run: &Measured, target: f64, aim: Option<&str>) -> Result<()> {
        if let Some(name) = aim.filter(|_| run.stop != Stop::Diverged) {
            let start = 0.9 * run.trace.last().map_or(0.0, |point| point.epoch);
            let values = (0..run.trace.len()).filter_map(|at| {
                Some((run.trace[at].epoch, traced(&run.trace, &run.logged, at, name)?))
            });
            let values = Vec::from_iter(values);
            let Some(last) = values.last() else {
                refuse!("--tune-for: nothing in a trial run was measured or logged as '{name}'")
            };
            let tail = Vec::from_iter(
                values
                    .iter()
                    .filter(|(epoch, _)| *epoch >= start.min(last.0))
                    .map(|(_, value)| value),
            );
            self.measures.push(Some(tail.iter().copied().sum::<f64>() / tail.len() as f64));
        }
        self.spent += run.trace.last().map_or(0.0, |point| point.epoch);
        let kept = run.best.as_ref().or(run.trace.last()).filter(|_| run.stop != Stop::Diverged);
        self.validation.push(kept.and_then(|point| point.validation));
        self.validation_loss.push(kept.and_then(|point| point.validation_loss));
        let tail = tail_mean(&run.trace, |point| Some(point.objective));
        self.tails.push(tail.filter(|_| run.stop != Stop::Diverged));
        self.to_target
            .push(cost_to_reach(&run.trace, run.stop, target).map(|reached| reached.epoch));
        Ok(())
    }

    fn trial(&self, epochs: f64) -> Trial {
        let mean = |values: &[Option<f64>]| {
            values.iter().copied().sum::<Option<f64>>().map(|sum| sum / values.len() as f64)
        };
        let (tail_objective, epochs_to_target) = (mean(&self.tails), mean(&self.to_target));
        Trial {
            lr: self.lr,
            epochs,
            runs: self.tails.len(),
            tail_objective,
            epochs_to_target,
            validation: mean(&self.validation),
            validation_loss: mean(&self.validation_loss),
            tail_measure: mean(&self.measures).filter(|mean| mean.is_finite()),
        }
    }
}
