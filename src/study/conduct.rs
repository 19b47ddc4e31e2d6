//! Running a study: tuning, warming up, and repeating, with each result saved as it comes.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::design::Design;
use super::folder::{FORMAT, Tag, Tuned};
use super::grid::Cell;
use super::outdated::{self, Superseded};
use super::{Folder, Manifest, StoredRun, Study, StudyKind, Timing, sweep};
use crate::error::{Error, Result};
use crate::metrics::{Event, Observer, Stop, Warning, WarningKind};
use crate::plan::{Config, Engine, Lr, Plan, ProblemPlan};
use crate::train::{Outcome, Problem, REVISION, Runner};

const WARM_UP_SECONDS: f64 = 0.02;
/// A scaling study times each cell by up to this many untraced runs of a second.
const TIMINGS: usize = 3;

/// A cell, with its data.
#[derive(Clone)]
pub(super) struct Job<'a> {
    pub problem: &'a Problem,
    pub config: Config,
    pub tag: Tag,
    is_simulated: bool,
    tuned: Option<Tuned>,
}

pub(super) struct Conductor<'a> {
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
impl Observer for Conductor<'_> {
    fn is_interrupted(&self) -> bool {
        self.observer.is_interrupted()
    }
}

fn key(text: &str) -> String {
    format!("{:016x}", xxh3_64(text.as_bytes()))
}

pub(super) fn conduct(
    study: &Study,
    design: &Design,
    folder: &Folder,
    observer: &dyn Observer,
) -> Result<usize> {
    // Every part checks the whole study, so that all describe it alike.
    let plans: Result<Vec<_>> =
        design.groups.iter().flatten().map(|cell| ProblemPlan::new(&cell.config)).collect();
    let (problems, own) = Problem::load_each(plans?)?;
    let fingerprints: std::collections::BTreeSet<_> =
        problems.iter().map(|problem| problem.rounded_fingerprint()).collect();
    let (done, total, made) = Default::default();
    let conductor = Conductor {
        folder,
        observer,
        id: key(&format!("{} {fingerprints:?}", design.identity)),
        repeats: design.repeats,
        done,
        total,
        made,
    };

    let (mut own, mut notes, mut groups) = (own.into_iter(), design.notes.clone(), Vec::new());
    let (mut refusal, mut planned) = (None, Vec::new());
    for (place, cells) in design.groups.iter().enumerate() {
        let mut jobs = Vec::new();
        for (cell, problem) in cells.iter().zip(&mut own) {
            match conductor.job(&problems[problem], cell, place) {
                Ok(job) => jobs.push(job),
                Err(Error::Usage(why)) => {
                    let note = format!("Skipped {}: {}.", cell.flags(), refusal.insert(why));
                    notes.push(Warning::new(WarningKind::Skipped, note));
                }
                Err(other) => return Err(other),
            }
        }
        let steps = if design.sweeps { sweep::first_steps(&jobs) } else { 1 };
        planned.push(jobs.iter().map(|job| steps * job.seeds(design.repeats)).sum());
        groups.extend((!jobs.is_empty() && design.owns(place)).then_some(jobs));
    }
    if let Some(why) = refusal.filter(|_| planned.iter().all(|runs| *runs == 0)) {
        return Err(Error::Usage(why));
    }
    notes.iter().for_each(|note| observer.on(Event::Warning(note)));
    let (kind, question, command) = (study.kind, study.question.clone(), study.command.clone());
    folder.open(Manifest {
        format: FORMAT,
        kind,
        question,
        command,
        notes: notes.iter().map(Warning::to_string).collect(),
        planned,
        id: conductor.id.clone(),
        earlier: Vec::new(),
    })?;

    if design.sweeps {
        sweep::all(&conductor, groups)?;
    } else {
        conductor.run_grid(groups.concat(), kind == StudyKind::Scale)?;
    }
    Ok(conductor.made.into_inner())
}

impl<'a> Conductor<'a> {
    /// Fails if the cell cannot run on this data.
    pub fn job<'p>(&self, problem: &'p Problem, cell: &Cell, place: usize) -> Result<Job<'p>> {
        let plan = Plan::new(&cell.config)?;
        let is_simulated = plan.engine == Engine::Sim;
        Runner::new(problem, plan)?;
        // The first release knew only the rounded rows, and its runs must be found.
        let cell_key = key(&format!("{} {}", problem.rounded_fingerprint(), cell.identity()?));
        let tag = Tag {
            id: self.id.clone(),
            cell: cell_key,
            place,
            title: cell.title.clone(),
            curvature: None,
        };
        Ok(Job { problem, config: cell.config.clone(), tag, is_simulated, tuned: None })
    }

    pub fn repeats(&self) -> usize {
        self.repeats
    }

    fn run_grid(&self, jobs: Vec<Job<'_>>, is_timed: bool) -> Result<()> {
        let (mut simulated, mut real): (Vec<_>, Vec<_>) =
            jobs.into_iter().partition(|job| job.is_simulated);
        let timings = if is_timed { self.repeats.min(TIMINGS) } else { 0 };
        self.total.store(
            (simulated.len() + real.len()) * (1 + self.repeats) + real.len() * timings,
            Relaxed,
        );
        self.step("tuning", 0);
        simulated.par_iter_mut().with_max_len(1).try_for_each(|job| self.tune(job))?;
        self.run_in_parallel(&simulated)?;

        real.iter_mut().try_for_each(|job| self.tune(job))?;
        let mut is_warm = vec![false; real.len()];
        // Repeats take turns across the cells, so that a noisy minute cannot land on one of them.
        for repeat in 0..self.repeats {
            for (job, is_warm) in real.iter().zip(&mut is_warm) {
                self.run(job, repeat, is_warm)?;
                if repeat < timings {
                    self.time(job, repeat)?;
                }
            }
        }
        Ok(())
    }

    /// Every repeat of each job. A result is None if the study was interrupted first.
    pub fn run_in_parallel(&self, jobs: &[Job<'_>]) -> Result<Vec<Option<Ending>>> {
        let run = |at: usize| self.run(&jobs[at / self.repeats], at % self.repeats, &mut true);
        (0..jobs.len() * self.repeats).into_par_iter().with_max_len(1).map(run).collect()
    }

    /// Finds the job's step size, if it has none.
    pub fn tune(&self, job: &mut Job<'_>) -> Result<()> {
        let plan = Plan::new(&job.config)?;
        if plan.lr == Some(Lr::Auto) && !self.is_interrupted() {
            let runner = Runner::new(job.problem, plan)?;
            job.tuned =
                self.folder.find(&job.tag.cell).filter(|tuned| self.holds(tuned, job, &runner));
            if job.tuned.is_none() {
                let (lr, tuning, warnings) = runner.tune(self)?;
                let tuned = job.tuned.insert(Tuned { format: FORMAT, lr, tuning, warnings });
                if !self.is_interrupted() {
                    self.folder.save(&job.tag.cell, tuned)?;
                }
            }
        }
        self.step("tuning", 1);
        Ok(())
    }

    /// Whether a stored search still stands. An earlier release's is judged by the runs that it led to.
    fn holds(&self, tuned: &Tuned, job: &Job<'_>, runner: &Runner<'_>) -> bool {
        let is_sound = |stored: StoredRun| {
            outdated::fault(runner, &stored.outcome).is_none()
                && !outdated::lost_the_target(&stored.outcome, runner.plan.limits.target_gap)
        };
        let mut runs = (0..self.repeats).filter_map(|repeat| self.folder.find(&job.key(repeat)));
        match tuned.tuning.revision >= REVISION {
            true => runs
                .next()
                .is_none_or(|run: StoredRun| !outdated::has_other_rows(runner, &run.outcome)),
            false => job.problem.correction().is_none() && runs.all(is_sound),
        }
    }

    /// The stored run, unless it has to be made again. Then it is set aside, and the user told why.
    fn stored_run(
        &self,
        job: &Job<'_>,
        key: &str,
        runner: &Runner<'_>,
    ) -> Result<Option<StoredRun>> {
        // Another repeat's result may have been copied over this one's.
        let is_own = |stored: &StoredRun| {
            stored.outcome.config.get("seed").is_some_and(|seed| *seed == runner.plan.seed)
        };
        let Some(stored) = self.folder.find(key).filter(is_own) else { return Ok(None) };
        let is_retuned = stored.outcome.revision < REVISION
            && job.tuned_lr().is_some_and(|lr| stored.outcome.lr != Some(lr));
        let retuned = is_retuned.then_some("its cell's step size has been tuned anew");
        let Some(fault) = outdated::fault(runner, &stored.outcome).or(retuned) else {
            return Ok(Some(stored));
        };
        let message = format!(
            "runs/{key}.json is made again because {fault}. The old result is kept in superseded/"
        );
        self.observer.on(Event::Warning(&Warning::new(WarningKind::Substitution, message)));
        self.folder.save(key, &Superseded(stored))?;
        Ok(None)
    }

    fn run(&self, job: &Job<'_>, repeat: usize, is_warm: &mut bool) -> Result<Option<Ending>> {
        if self.is_interrupted() || repeat >= job.seeds(self.repeats) {
            return Ok(None);
        }
        let key = job.key(repeat);
        let runner = Runner::new(job.problem, Plan::new(&job.config_for(repeat))?)?;
        let mut stored = match self.stored_run(job, &key, &runner)? {
            Some(stored) => stored,
            None => {
                if !std::mem::replace(is_warm, true) {
                    runner.pace(WARM_UP_SECONDS, self)?;
                }
                let mut outcome = runner.train(self)?.outcome;
                if outcome.stop == Stop::Interrupted {
                    return Ok(None);
                }
                if let Some(Tuned { tuning, warnings, .. }) = job.tuned.clone() {
                    outcome.warnings.extend(warnings);
                    (outcome.overheads.tuning, outcome.tuning) = (tuning.seconds, Some(tuning));
                }
                self.made.fetch_add(1, Relaxed);
                StoredRun { outcome, study: None }
            }
        };
        if stored.study.replace(job.tag.clone()).as_ref() != Some(&job.tag) {
            self.folder.save(&key, &stored)?;
        }
        self.step("running", 1);
        Ok(Some(Ending::of(&stored.outcome)))
    }

    fn time(&self, job: &Job<'_>, repeat: usize) -> Result<()> {
        let (cell, key) = (job.tag.cell.clone(), job.key(repeat));
        if !self.is_interrupted() && self.folder.find::<Timing>(&key).is_none() {
            let runner = Runner::new(job.problem, Plan::new(&job.config_for(repeat))?)?;
            let (seconds_per_epoch, waiting) = runner.pace(1.0, self)?;
            // About a third of a second of reading, and enough epochs for a median.
            let roof = Some(runner.roof((0.3 / seconds_per_epoch).clamp(3.0, 300.0) as usize)?);
            if !self.is_interrupted() {
                let machine = runner.machine();
                self.folder.save(
                    &key,
                    &Timing { format: FORMAT, cell, machine, seconds_per_epoch, roof, waiting },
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

impl Job<'_> {
    pub fn tuned_lr(&self) -> Option<f64> {
        self.tuned.as_ref().map(|tuned| tuned.lr)
    }

    /// The name of one repeat's files.
    fn key(&self, repeat: usize) -> String {
        format!("{}-{repeat}", self.tag.cell)
    }

    /// A record fixes the seed.
    fn seeds(&self, repeats: usize) -> usize {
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
        let tail = crate::metrics::tail_mean(&outcome.trace, |point| Some(point.objective));
        let rise = tail
            .zip(outcome.trace.first())
            .filter(|_| outcome.stop != Stop::Diverged)
            .map(|(tail, first)| tail - first.objective);
        Self { rise: rise.unwrap_or(f64::INFINITY) }
    }
}
