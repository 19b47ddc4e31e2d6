//! Running cells: tuning, warming up, and repeating, with each result saved as it comes.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::grid::CellPlan;
use crate::core::kernel::LANES;
use crate::core::metrics::{Event, LoadWatch, Observer, Stop};
use crate::core::plan::Engine;
use crate::results::folder::{FORMAT, Tag, Tuned};
use crate::results::{Folder, StoredRun, StudyKind, Timing};
use crate::run::settings::{Checked, Config, Lr, is_path};
use crate::run::train::{Outcome, Pace, Problem, REVISION, Runner};
use crate::support::error::{Result, refuse};
use crate::support::groups::grouped;
use crate::support::threads::in_pool;

const WARM_UP_SECONDS: f64 = 0.02;
/// A scaling study times each cell by up to this many untraced runs.
const TIMINGS: usize = 3;
/// Each lasts so many epochs, but from a quarter of these seconds to all of them.
const TIMED_SECONDS: f64 = 1.0;
const TIMED_EPOCHS: f64 = 8.0;

/// A cell, with its data.
#[derive(Clone)]
pub(super) struct LoadedCell<'a> {
    pub problem: &'a Problem,
    pub config: Config,
    pub tag: Tag,
    pub is_simulated: bool,
    pub tuned: Option<Tuned>,
}

pub(super) struct Executor<'a> {
    pub folder: &'a Folder,
    observer: &'a dyn Observer,
    id: String,
    repeats: usize,
    kind: StudyKind,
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
    pub fn new(
        folder: &'a Folder,
        observer: &'a dyn Observer,
        id: String,
        repeats: usize,
        kind: StudyKind,
    ) -> Self {
        let (done, total, made) = Default::default();
        Self { folder, observer, id, repeats, kind, done, total, made }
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

    /// `others` are the cells of the study's other parts.
    pub fn run_grid<'p>(
        &self,
        mut cells: Vec<LoadedCell<'p>>,
        others: Vec<LoadedCell<'p>>,
    ) -> Result<()> {
        let timings = if self.kind == StudyKind::Scale { self.repeats.min(TIMINGS) } else { 0 };
        let steps =
            |cell: &LoadedCell<'_>| 1 + self.repeats + if cell.is_simulated { 0 } else { timings };
        self.total.store(cells.iter().map(steps).sum(), Relaxed);
        self.step("tuning", 0);
        self.tune_all(&mut cells, others)?;
        let (simulated, real): (Vec<_>, Vec<_>) =
            cells.into_iter().partition(|cell| cell.is_simulated);
        self.run_in_parallel(&simulated)?;

        let mut is_warm = vec![false; real.len()];
        // Repeats take turns across the cells, so that a noisy minute cannot land on one of them.
        for repeat in 0..self.repeats {
            for (cell, is_warm) in real.iter().zip(&mut is_warm) {
                let endings = self.run(&[cell], repeat, is_warm)?;
                if let Some(ending) = endings.first().filter(|_| repeat < timings) {
                    self.time(cell, repeat, ending.seconds_per_epoch)?;
                }
            }
        }
        Ok(())
    }

    /// Every repeat of each cell. A result is None if the study was interrupted first.
    pub fn run_in_parallel(&self, cells: &[LoadedCell<'_>]) -> Result<Vec<Option<Ending>>> {
        // Cells that differ only in their step size may share their passes.
        let apart_from_lr =
            |cell: &LoadedCell<'_>| cell.lr().map(|_| Config { lr: None, ..cell.config_for(0) });
        let configs = Vec::from_iter(cells.iter().map(apart_from_lr));
        let alike = grouped(0..cells.len(), |group, &at| {
            group.len() < LANES
                && configs[at].is_some()
                && configs[at] == configs[group[0]]
                && std::ptr::eq(cells[group[0]].problem, cells[at].problem)
        });
        let mut jobs: Vec<(&[usize], usize)> = Vec::new();
        for group in &alike {
            let is_shared =
                group.len() > 1 && cells[group[0]].runner(0)?.gains_from_lanes(group.len());
            for together in group.chunks(if is_shared { LANES } else { 1 }) {
                jobs.extend((0..self.repeats).map(|repeat| (together, repeat)));
            }
        }
        let run = |(together, repeat): &(&[usize], usize)| {
            self.run(&Vec::from_iter(together.iter().map(|at| &cells[*at])), *repeat, &mut true)
        };
        let made: Vec<_> =
            in_pool(|| jobs.par_iter().with_max_len(1).map(run).collect::<Result<_>>())?;
        let mut endings = vec![None; cells.len() * self.repeats];
        for ((together, repeat), made) in jobs.iter().zip(made) {
            together
                .iter()
                .zip(made)
                .for_each(|(at, ending)| endings[at * self.repeats + repeat] = Some(ending));
        }
        Ok(endings)
    }

    /// One repeat of `cells`, which are in lanes if there are several. It has no endings if it was interrupted.
    fn run(
        &self,
        cells: &[&LoadedCell<'_>],
        repeat: usize,
        is_warm: &mut bool,
    ) -> Result<Vec<Ending>> {
        if self.is_interrupted() || repeat >= cells[0].seeds(self.repeats) {
            return Ok(Vec::new());
        }
        let runner = cells[0].runner(repeat)?;
        // Another repeat's result may have been copied over this one's.
        let is_own = |stored: &StoredRun| {
            stored.outcome.config.get("seed").is_some_and(|seed| *seed == runner.plan.seed)
        };
        let find = |cell: &&LoadedCell<'_>| {
            Ok(self.folder.find_current(&cell.key(repeat))?.filter(is_own))
        };
        let found: Vec<Option<StoredRun>> = cells.iter().map(find).collect::<Result<_>>()?;
        let missing = cells.iter().zip(&found).filter(|(_, found)| found.is_none());
        let lrs = Vec::from_iter(missing.map(|(cell, _)| cell.lr().unwrap_or_default()));
        let made = match cells {
            _ if lrs.is_empty() => Vec::new(),
            [_] => {
                if !std::mem::replace(is_warm, true) {
                    runner.pace(WARM_UP_SECONDS, self)?;
                }
                vec![runner.train(self)?.outcome]
            }
            _ => runner.train_in_lanes(&lrs, self)?,
        };
        if made.iter().any(|outcome| outcome.stop == Stop::Interrupted) {
            return Ok(Vec::new());
        }
        // In a comparison it has merely lost, but it has neither a speed nor a stability.
        let is_empty = |outcome: &Outcome| outcome.stop == Stop::Time && outcome.end.updates == 0;
        if self.kind != StudyKind::Compare && made.iter().any(is_empty) {
            refuse!("--max-seconds ends a run before its first update: give it longer");
        }
        self.made.fetch_add(made.len(), Relaxed);
        let (mut made, mut endings) = (made.into_iter(), Vec::new());
        for (cell, found) in cells.iter().zip(found) {
            let mut stored = found.unwrap_or_else(|| {
                let mut outcome = made.next().expect("each missing run was made");
                if let Some(Tuned { tuning, warnings, .. }) = cell.tuned.clone() {
                    outcome.warnings.extend(warnings);
                    (outcome.overheads.tuning, outcome.tuning) = (tuning.seconds, Some(tuning));
                }
                StoredRun { outcome, study: None }
            });
            let has_moved = cell.respell_paths(&mut stored.outcome);
            if stored.study.replace(cell.tag.clone()).as_ref() != Some(&cell.tag) || has_moved {
                self.folder.save(&cell.key(repeat), &stored)?;
            }
            self.step("running", 1);
            endings.push(Ending::of(&stored.outcome));
        }
        Ok(endings)
    }

    fn time(&self, cell: &LoadedCell<'_>, repeat: usize, traced_pace: f64) -> Result<()> {
        let key = cell.key(repeat);
        if !self.is_interrupted() && self.folder.find_current::<Timing>(&key)?.is_none() {
            let runner = cell.runner(repeat)?;
            let (watch, workers) = (LoadWatch::start(), runner.plan.threads());
            let seconds = (TIMED_EPOCHS * traced_pace).clamp(TIMED_SECONDS / 4.0, TIMED_SECONDS);
            let (Pace { seconds_per_epoch, waiting }, half) =
                (runner.pace(seconds, self)?, seconds / 2.0);
            let [independent, alone] = match workers {
                1 => [seconds_per_epoch; 2],
                _ => [runner.pace_apart(half, self)?, runner.pace_alone(half, self)?],
            }
            .map(Some);
            let warnings = watch.and_then(|watch| watch.finish(workers)).into_iter().collect();
            // Enough epochs for a median.
            let has_rows = runner.objective.outline().stored.is_some();
            let roof = has_rows
                .then(|| runner.roof((half / 2.0 / seconds_per_epoch).clamp(3.0, 300.0) as usize))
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

    pub fn step(&self, stage: &str, steps: usize) {
        let done = self.done.fetch_add(steps, Relaxed) + steps;
        self.observer.on(Event::Study { stage, done, total: self.total.load(Relaxed).max(done) });
    }
}

impl LoadedCell<'_> {
    pub fn tuned_lr(&self) -> Option<f64> {
        self.tuned.as_ref().map(|tuned| tuned.lr)
    }

    fn lr(&self) -> Option<f64> {
        if let Some(Lr::Fixed(lr)) = self.config.lr { Some(lr) } else { self.tuned_lr() }
    }

    fn runner(&self, repeat: usize) -> Result<Runner<'_>> {
        Runner::new(self.problem, Checked::new(&self.config_for(repeat))?)
    }

    /// Gives a stored run this cell's paths to the same files, since a report would take two spellings for two
    /// settings. Returns whether any differed.
    fn respell_paths(&self, run: &mut Outcome) -> bool {
        let mut has_moved = false;
        for (name, path) in self.config.record() {
            let is_file = path.as_str().is_some_and(|text| is_path(&name, text));
            if let Some(stored) =
                run.config.get_mut(&name).filter(|stored| is_file && **stored != path)
            {
                (*stored, has_moved) = (path, true);
            }
        }
        has_moved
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
        if let Some(Tuned { lr, tuning, .. }) = &self.tuned {
            (config.lr, config.tune_for) = (Some(Lr::Fixed(*lr)), None);
            config.intercept_step = config.intercept_step.or(tuning.intercept_step);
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
    seconds_per_epoch: f64,
}

impl Ending {
    fn of(outcome: &Outcome) -> Self {
        let tail = crate::core::metrics::tail_mean(&outcome.trace, |point| Some(point.objective));
        let rise = tail
            .zip(outcome.trace.first())
            .filter(|_| outcome.stop != Stop::Diverged)
            .map(|(tail, first)| tail - first.objective);
        Self {
            rise: rise.unwrap_or(f64::INFINITY),
            seconds_per_epoch: (outcome.end.seconds / outcome.end.epoch).max(0.0),
        }
    }
}
