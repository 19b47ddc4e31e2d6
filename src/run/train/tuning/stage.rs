//! Trials of one length, and the two ways to find their best: a walk, or a scan in lanes.

use super::runs::Runs;
use super::{LADDER, MOST_SEEDS, PATIENCE_FOR_TARGET, Search, lr_at, side_by_side};
use crate::core::metrics::{Detail, Scored, Trial};
use crate::run::settings::TuneFor;
use crate::run::train::runner::Attempt;
use crate::run::train::timing::Unwatched;
use crate::support::error::Result;
use crate::support::random::{self, Purpose};
use rand::Rng;
use std::collections::BTreeMap;

const FEWEST_SCANNED: usize = 8;
/// A step size is near instability if one of the next two ends this many times higher.
const UNSTABLE_RATIO: f64 = 10.0;

/// Lower is better, field by field.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) struct Score {
    pub epochs_to_target: f64,
    /// The tail objective, or the validation loss.
    loss: f64,
    pub stopped_early: bool,
}

impl Score {
    pub const FAILED: Self =
        Self { epochs_to_target: f64::INFINITY, loss: f64::INFINITY, stopped_early: false };
}

/// Trials of one length, which can be compared.
pub(super) struct Stage {
    epochs: f64,
    seeds: usize,
    first_seed: usize,
    aim: TuneFor,
    scores: BTreeMap<i32, Score>,
    /// Trials made before they were wanted. They count only once they are, so the cores do not sway the choice.
    early: BTreeMap<i32, Result<(Trial, f64)>>,
    /// Whether trials that aim at the target end there.
    pub stops_at_target: bool,
}

impl Stage {
    pub fn new(epochs: f64, seeds: usize, aim: TuneFor) -> Self {
        Self {
            epochs,
            seeds,
            first_seed: 0,
            stops_at_target: aim == TuneFor::Target,
            aim,
            scores: BTreeMap::new(),
            early: BTreeMap::new(),
        }
    }

    pub fn score(&self, rung: i32) -> Score {
        self.scores.get(&rung).copied().unwrap_or(Score::FAILED)
    }

    /// The first of `rungs` with the lowest score, if that is below the score of `best`.
    fn best_of(&self, best: i32, rungs: impl IntoIterator<Item = i32>) -> i32 {
        rungs
            .into_iter()
            .fold(best, |best, rung| if self.score(rung) < self.score(best) { rung } else { best })
    }

    /// Walks down the ladder, then up, each way until `patience` strides bring nothing better.
    pub fn climb(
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
            let rungs: Vec<i32> =
                [rung].into_iter().chain(later).filter(is_new).take(search.threads).collect();
            let trials = side_by_side(&rungs, |rung| {
                Ok(self.trials(search, &[lr_at(*rung)], self.stops_at_target)?.remove(0))
            });
            self.early.extend(rungs.into_iter().zip(trials));
        }
        let (trial, epochs) = self.early.remove(&rung).expect("it was just tried")?;
        search.epochs += epochs;
        Ok(self.judge(search, rung, trial, epochs))
    }

    /// Tries a rung in each lane around `best`, and further ones for as long as the best is at an end.
    pub fn scan(&mut self, search: &mut Search<'_>, best: i32, stride: i32) -> Result<i32> {
        let lanes = search.runner.trial_lanes();
        let (width, mut best) =
            (lanes.max(FEWEST_SCANNED) as i32 * stride, best.clamp(*LADDER.start(), *LADDER.end()));
        let mut lowest = best - width / 2;
        loop {
            let all = (lowest..lowest + width).step_by(stride as usize);
            let mut rungs = Vec::from_iter(
                all.filter(|rung| LADDER.contains(rung) && !self.scores.contains_key(rung)),
            );
            if rungs.is_empty() || search.observer.is_interrupted() {
                return Ok(best);
            }
            // Passes take the rungs in turn, so that each has a good one to end a race to the target.
            let count = rungs.len().div_ceil(lanes);
            let passes = Vec::from_iter(
                (0..count)
                    .map(|first| Vec::from_iter(rungs[first..].iter().copied().step_by(count))),
            );
            let mut tried = BTreeMap::new();
            for passes in passes.chunks(search.threads) {
                let lrs = |rungs: &[i32]| Vec::from_iter(rungs.iter().copied().map(lr_at));
                let trials = side_by_side(passes, |rungs| {
                    self.trials(search, &lrs(rungs), self.stops_at_target)
                });
                for (rungs, trials) in passes.iter().zip(trials) {
                    let trials = trials?;
                    search.epochs += trials.iter().map(|(_, epochs)| *epochs).fold(0.0, f64::max);
                    tried.extend(rungs.iter().copied().zip(trials));
                }
            }
            for (rung, (trial, epochs)) in tried {
                self.judge(search, rung, trial, epochs);
            }
            // A tie goes to the nearest, so that steps which all change nothing do not lead it away.
            rungs.sort_by_key(|rung| rung.abs_diff(best));
            best = self.best_of(best, rungs);
            let is_new = |rung| !self.scores.contains_key(&rung);
            // While everything diverges, only smaller steps can help.
            lowest += match self.score(best) == Score::FAILED || is_new(best - stride) {
                true => -width,
                false if is_new(best + stride) => width,
                false => return Ok(best),
            };
        }
    }

    fn judge(&mut self, search: &mut Search<'_>, rung: i32, trial: Trial, epochs: f64) -> Score {
        if search.observer.is_interrupted() {
            return Score::FAILED;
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
        search.note(trial);
        self.scores.insert(rung, score);
        score
    }

    /// Gives a winner near instability more seeds, until it loses or has had them all. Returns the winner then.
    ///
    /// There a network's loss ends very low on some seeds and leaps on others, so one trial can win by luck.
    pub fn retry_near_instability(
        &mut self,
        search: &mut Search<'_>,
        mut best: i32,
    ) -> Result<i32> {
        let mut seeds = BTreeMap::new();
        loop {
            let (score, made) = (self.score(best), seeds.entry(best).or_insert(self.seeds));
            let mut larger = self.scores.range(best + 1..=best + 2);
            let is_near = score.loss > 0.0
                && larger.any(|(_, other)| other.loss > UNSTABLE_RATIO * score.loss);
            if !is_near || *made >= MOST_SEEDS {
                return Ok(best);
            }
            let mut again =
                Self { first_seed: *made, ..Self::new(self.epochs, 1, self.aim.clone()) };
            let (trial, epochs) = again.trials(search, &[lr_at(best)], false)?.remove(0);
            search.epochs += epochs;
            let loss = again.judge(search, best, trial, epochs).loss;
            if search.observer.is_interrupted() {
                return Ok(best);
            }
            *made += 1;
            let loss = score.loss + (loss - score.loss) / *made as f64;
            self.scores.insert(best, Score { loss, ..score });
            let lowest = self.best_of(best, self.scores.keys().copied());
            best = self.climb(search, lowest, 1, 1)?;
        }
    }

    /// Runs a rung that reached the target again, to the end. If it then misses, it has failed.
    pub fn confirm(&mut self, search: &mut Search<'_>, rung: i32) -> Result<bool> {
        if !self.stops_at_target || self.score(rung).epochs_to_target.is_infinite() {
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
        search.epochs += epochs;
        search.note(trial);
        Ok(holds)
    }

    /// A trial of each step size, and the epochs that its runs took.
    fn trials(
        &self,
        search: &Search<'_>,
        lrs: &[f64],
        stops_at_target: bool,
    ) -> Result<Vec<(Trial, f64)>> {
        let in_lanes = search.in_lanes.as_ref().filter(|_| lrs.len() > 1);
        let mut plan = search.in_lanes.as_ref().unwrap_or(&search.runner.plan).clone();
        (plan.limits.max_seconds, plan.conflict_free) = (None, None);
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
        let mut trials: Vec<Runs> = lrs.iter().map(|lr| Runs::of(*lr)).collect();
        let mut seeds = random::stream(plan.seed, Purpose::Tuning, [0, 0]);
        let seeds = Vec::from_iter(
            std::iter::repeat_with(|| seeds.next_u64()).skip(self.first_seed).take(self.seeds),
        );
        // On one seed, the first to arrive has won.
        let patience =
            stops_at_target.then_some(if self.seeds == 1 { 1.0 } else { PATIENCE_FOR_TARGET });
        let (runner, observer) = (search.runner, &Unwatched(search.observer));

        for seeds in seeds.chunks(if in_lanes.is_some() { search.threads } else { 1 }) {
            let made = side_by_side(seeds, |seed| {
                let mut plan = plan.clone();
                plan.seed = *seed;
                match in_lanes {
                    Some(_) => runner.run_in_lanes(&plan, lrs, attempt, patience, observer),
                    None => Ok(vec![runner.run(&plan, lrs[0], attempt, observer)?]),
                }
            });
            for made in made {
                for (runs, run) in
                    trials.iter_mut().zip(made?).filter(|(runs, _)| !runs.has_diverged())
                {
                    runs.add(&run, plan.limits.target_gap, aim.as_deref())?;
                }
            }
            if trials.iter().all(Runs::has_diverged) {
                break;
            }
        }
        Ok(trials.iter().map(|runs| (runs.trial(self.epochs), runs.spent)).collect())
    }
}
