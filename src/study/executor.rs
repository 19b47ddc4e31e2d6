//! Running cells: tuning, warming up, and repeating, with each result saved as it comes.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::grid::CellPlan;
use crate::core::metrics::{Event, LoadWatch, Observer, Stop};
use crate::core::plan::Engine;
use crate::results::folder::{FORMAT, Tag, Tuned};
use crate::results::{Folder, StoredRun, Timing};
use crate::run::settings::{Checked, Config, Lr};
use crate::run::train::{Outcome, Pace, Problem, REVISION, Runner};
use crate::support::error::Result;
use crate::support::threads::in_pool;

const WARM_UP_SECONDS: f64 = 0.02;
/// A scaling study times each cell by up to this many untraced runs of a second.
const TIMINGS: usize = 3;

/// A cell, with its data.
#[derive(Clone)]
pub(super) struct LoadedCell<'a> {
    pub problem: &'a Problem,
    pub config: Config,
    pub tag: Tag,
    is_simulated: bool,
    tuned: Option<Tuned>,
}

pub(super) struct Executor<'a> {
    folder: &'a Folder,
    observer: &'a dyn Observer,
    id: String,
    repeats: usize,
    /// Steps for the progress bar: finished, and known of.
    done: AtomicUsize,
    pub total: AtomicUsize,
    made: AtomicUsize,
}

/// Runs are interrupted with the study, but their progress and warnings are not its own.
impl Observer for Executor<'_> {
    fn is_interrupted(&self) -> bool {
        self.observer.is_interrupted()
    }
}

pub(super) fn key(text: &str) -> String {
    format!("{:016x}", xxh3_64(text.as_bytes()))
}

impl<'a> Executor<'a> {
    /// `id` is the study's.
    pub fn new(folder: &'a Folder, observer: &'a dyn Observer, id: String, repeats: usize) -> Self {
        let (done, total, made) = Default::default();
        Self { folder, observer, id, repeats, done, total, made }
    }

    /// How many runs were not in the folder.
    pub fn made(self) -> usize {
        self.made.into_inner()
    }

    /// Fails if the cell cannot run on this data.
    pub fn load<'p>(
        &self,
        problem: &'p Problem,
        cell: &CellPlan,
        place: usize,
    ) -> Result<LoadedCell<'p>> {
        let plan = Checked::new(&cell.config)?;
        let is_simulated = plan.engine == Engine::Sim;
        Runner::new(problem, plan)?;
        let cell_key = key(&format!("{} {}", problem.data().fingerprint, cell.identity()?));
        let tag = Tag {
            id: self.id.clone(),
            cell: cell_key,
            place,
            title: cell.title.clone(),
            curvature: None,
            version: cell.version.clone(),
        };
        Ok(LoadedCell { problem, config: cell.config.clone(), tag, is_simulated, tuned: None })
    }

    pub fn repeats(&self) -> usize {
        self.repeats
    }

    pub fn run_grid(&self, cells: Vec<LoadedCell<'_>>, is_timed: bool) -> Result<()> {
        let (mut simulated, mut real): (Vec<_>, Vec<_>) =
            cells.into_iter().partition(|cell| cell.is_simulated);
        let timings = if is_timed { self.repeats.min(TIMINGS) } else { 0 };
        self.total.store(
            (simulated.len() + real.len()) * (1 + self.repeats) + real.len() * timings,
            Relaxed,
        );
        self.step("tuning", 0);
        in_pool(|| simulated.par_iter_mut().with_max_len(1).try_for_each(|cell| self.tune(cell)))?;
        self.run_in_parallel(&simulated)?;

        real.iter_mut().try_for_each(|cell| self.tune(cell))?;
        let mut is_warm = vec![false; real.len()];
        // Repeats take turns across the cells, so that a noisy minute cannot land on one of them.
        for repeat in 0..self.repeats {
            for (cell, is_warm) in real.iter().zip(&mut is_warm) {
                self.run(cell, repeat, is_warm)?;
                if repeat < timings {
                    self.time(cell, repeat)?;
                }
            }
        }
        Ok(())
    }

    /// Every repeat of each cell. A result is None if the study was interrupted first.
    pub fn run_in_parallel(&self, cells: &[LoadedCell<'_>]) -> Result<Vec<Option<Ending>>> {
        let run = |at: usize| self.run(&cells[at / self.repeats], at % self.repeats, &mut true);
        in_pool(|| {
            (0..cells.len() * self.repeats).into_par_iter().with_max_len(1).map(run).collect()
        })
    }

    /// Finds the cell's step size, if it has none.
    pub fn tune(&self, cell: &mut LoadedCell<'_>) -> Result<()> {
        let plan = Checked::new(&cell.config)?;
        if plan.lr == Some(Lr::Auto) && !self.is_interrupted() {
            let runner = Runner::new(cell.problem, plan)?;
            cell.tuned = self.folder.find_current(&cell.tag.cell)?;
            if cell.tuned.is_none() {
                let (lr, tuning, warnings) = runner.tune(self)?;
                let tuned = cell.tuned.insert(Tuned { format: FORMAT, lr, tuning, warnings });
                if !self.is_interrupted() {
                    self.folder.save(&cell.tag.cell, tuned)?;
                }
            }
        }
        self.step("tuning", 1);
        Ok(())
    }

    fn run(
        &self,
        cell: &LoadedCell<'_>,
        repeat: usize,
        is_warm: &mut bool,
    ) -> Result<Option<Ending>> {
        if self.is_interrupted() || repeat >= cell.seeds(self.repeats) {
            return Ok(None);
        }
        let key = cell.key(repeat);
        let runner = Runner::new(cell.problem, Checked::new(&cell.config_for(repeat))?)?;
        // Another repeat's result may have been copied over this one's.
        let is_own = |stored: &StoredRun| {
            stored.outcome.config.get("seed").is_some_and(|seed| *seed == runner.plan.seed)
        };
        let mut stored = match self.folder.find_current(&key)?.filter(is_own) {
            Some(stored) => stored,
            None => {
                if !std::mem::replace(is_warm, true) {
                    runner.pace(WARM_UP_SECONDS, self)?;
                }
                let mut outcome = runner.train(self)?.outcome;
                if outcome.stop == Stop::Interrupted {
                    return Ok(None);
                }
                if let Some(Tuned { tuning, warnings, .. }) = cell.tuned.clone() {
                    outcome.warnings.extend(warnings);
                    (outcome.overheads.tuning, outcome.tuning) = (tuning.seconds, Some(tuning));
                }
                self.made.fetch_add(1, Relaxed);
                StoredRun { outcome, study: None }
            }
        };
        if stored.study.replace(cell.tag.clone()).as_ref() != Some(&cell.tag) {
            self.folder.save(&key, &stored)?;
        }
        self.step("running", 1);
        Ok(Some(Ending::of(&stored.outcome)))
    }

    fn time(&self, cell: &LoadedCell<'_>, repeat: usize) -> Result<()> {
        let key = cell.key(repeat);
        if !self.is_interrupted() && self.folder.find_current::<Timing>(&key)?.is_none() {
            let runner = Runner::new(cell.problem, Checked::new(&cell.config_for(repeat))?)?;
            let (watch, workers) = (LoadWatch::start(), runner.plan.workers);
            let Pace { seconds_per_epoch, waiting } = runner.pace(1.0, self)?;
            let [independent, alone] = match workers {
                1 => [seconds_per_epoch; 2],
                _ => [runner.pace_apart(0.5, self)?, runner.pace_alone(0.5, self)?],
            }
            .map(Some);
            let warnings = watch.and_then(|watch| watch.finish(workers)).into_iter().collect();
            // About a third of a second of reading, and enough epochs for a median.
            let has_rows = runner.objective.outline().stored.is_some();
            let roof = has_rows
                .then(|| runner.roof((0.3 / seconds_per_epoch).clamp(3.0, 300.0) as usize))
                .transpose()?;
            if !self.is_interrupted() {
                let (cell, machine) = (cell.tag.cell.clone(), runner.machine());
                self.folder.save(
                    &key,
                    &Timing {
                        format: FORMAT,
                        revision: REVISION,
                        cell,
                        machine,
                        seconds_per_epoch,
                        roof,
                        waiting,
                        alone,
                        independent,
                        warnings,
                    },
                )?;
            }
        }
        self.step("timing", 1);
        Ok(())
    }

    fn step(&self, stage: &str, steps: usize) {
        let done = self.done.fetch_add(steps, Relaxed) + steps;
        self.observer.on(Event::Study { stage, done, total: self.total.load(Relaxed).max(done) });
    }
}

impl LoadedCell<'_> {
    pub fn tuned_lr(&self) -> Option<f64> {
        self.tuned.as_ref().map(|tuned| tuned.lr)
    }

    /// The name of one repeat's files.
    fn key(&self, repeat: usize) -> String {
        format!("{}-{repeat}", self.tag.cell)
    }

    /// A record fixes the seed.
    pub fn seeds(&self, repeats: usize) -> usize {
        if self.config.replay.is_some() { 1 } else { repeats }
    }

    fn config_for(&self, repeat: usize) -> Config {
        let mut config = self.config.clone();
        if let Some(lr) = self.tuned_lr() {
            (config.lr, config.tune_for) = (Some(Lr::Fixed(lr)), None);
        }
        if config.replay.is_none() {
            config.seed = Some(config.seed.unwrap_or(0).wrapping_add(repeat as u64));
        }
        config
    }
}

/// How a run ended, for widening a sweep.
#[derive(Clone, Copy)]
pub(super) struct Ending {
    /// The mean objective of its last tenth, less its first. Infinite if it diverged.
    pub rise: f64,
}

impl Ending {
    fn of(outcome: &Outcome) -> Self {
        let tail = crate::core::metrics::tail_mean(&outcome.trace, |point| Some(point.objective));
        let rise = tail
            .zip(outcome.trace.first())
            .filter(|_| outcome.stop != Stop::Diverged)
            .map(|(tail, first)| tail - first.objective);
        Self { rise: rise.unwrap_or(f64::INFINITY) }
    }
}
