//! A whole run: the search for a step size, the run itself, its warnings, and its result.

use super::outcome::{FORMAT, REVISION};
use super::runner::{Attempt, Runner};
use super::{Final, Outcome, Overheads, Trained, Tuning, advice, tuning};
use crate::core::kernel::Floats;
use crate::core::metrics::{
    Event, LoadWatch, Measured, Observer, Record, Scored, Stop, Warning, WarningKind, WorkerLog,
    reached, tail_mean,
};
use crate::core::plan::Engine;
use crate::core::step::Task;
use crate::core::strategy::Kind;
use crate::run::settings::Lr;
use crate::support::error::{Result, refuse};
use crate::support::machine::{Pin, installed_cores, pinning_shortfall};
use crate::support::memory;
use crate::support::peers::Ranks;

impl Runner<'_> {
    /// Adds the warnings that only all the ranks together can know of.
    pub(super) fn among(mut self, ranks: Ranks) -> Self {
        let hosts = ranks.gather(&(ranks.0.host(), installed_cores()));
        let sharing = |host: &String| hosts.iter().filter(|(other, _)| other == host).count();
        if let Some((host, cores)) = hosts.iter().find(|(host, cores)| sharing(host) > *cores) {
            let message = format!(
                "{} ranks take turns on {cores} core(s), so the times say nothing about scaling",
                sharing(host)
            );
            self.batch_plan.warnings.push(Warning::new(WarningKind::Oversubscribed, message));
        }
        self.batch_plan
            .warnings
            .extend(advice::on_vector_levels(&ranks.gather(&self.machine().vector_level)));
        self
    }

    pub fn train(&self, observer: &dyn Observer) -> Result<Trained> {
        let mut warnings = Vec::new();
        let mut warn = |warning: Warning| {
            observer.on(Event::Warning(&warning));
            warnings.push(warning);
        };
        self.first_warnings().for_each(&mut warn);
        if self.plan.keeps_record {
            let rows = self.expected_epochs(observer)? * self.objective.outline().rows as f64;
            let jobs = self.batch_plan.jobs(&self.plan, rows);
            memory::check(jobs * 10.0 * size_of::<u32>() as f64, || {
                format!("recording {jobs} jobs")
            })?;
        }
        let (lr, tuning) = match self.plan.lr {
            Some(Lr::Auto) => {
                let (lr, tuning) = tuning::search(self, observer, &mut warn)?;
                (Some(lr), Some(tuning))
            }
            Some(Lr::Fixed(lr)) => (Some(lr), None),
            None => (None, None),
        };
        let watch = (self.plan.engine == Engine::Threads).then(LoadWatch::start).flatten();
        let mut measured = self.run(&self.plan, lr.unwrap_or(1.0), self.whole(), observer)?;
        watch.and_then(|watch| watch.finish(self.plan.threads())).into_iter().for_each(warn);
        self.count_races(&mut measured, observer);
        self.conclude(measured, lr, tuning, warnings, observer)
    }

    /// What [`train`](Self::train) would give at each of up to 16 step sizes, where it [gains from lanes](Self::gains_from_lanes).
    pub fn train_in_lanes(&self, lrs: &[f64], observer: &dyn Observer) -> Result<Vec<Outcome>> {
        let runs = self.run_in_lanes(&self.plan, lrs, self.whole(), None, observer)?;
        let conclude = |(run, lr): (Measured, &f64)| {
            Ok(self
                .conclude(run, Some(*lr), None, self.first_warnings().collect(), observer)?
                .outcome)
        };
        runs.into_iter().zip(lrs).map(conclude).collect()
    }

    fn whole(&self) -> Attempt {
        Attempt { epochs: self.plan.limits.epochs, detail: None, scored: Scored::All }
    }

    fn first_warnings(&self) -> impl Iterator<Item = Warning> {
        self.problem
            .rows()
            .into_iter()
            .flat_map(|rows| rows.warnings())
            .chain(self.batch_plan.warnings.clone())
    }

    fn conclude(
        &self,
        mut measured: Measured,
        lr: Option<f64>,
        tuning: Option<Tuning>,
        mut warnings: Vec<Warning>,
        observer: &dyn Observer,
    ) -> Result<Trained> {
        let mut warn = |warning: Warning| {
            observer.on(Event::Warning(&warning));
            warnings.push(warning);
        };
        if let Some(name) = self.plan.measures.target.as_ref().filter(|_| {
            measured.stop != Stop::Diverged
                && measured.trace.iter().all(|point| point.level().is_none())
        }) {
            refuse!("--target: nothing in this run was measured or logged as '{name}'");
        }
        let pinning = self.pinned(&measured).and_then(|cpus| pinning_shortfall(&cpus));
        let caveats = [
            advice::on_instability(self, lr, &measured),
            advice::on_no_update(&measured),
            pinning.map(|message| Warning::new(WarningKind::Substitution, message)),
        ];
        caveats.into_iter().flatten().for_each(&mut warn);
        let model = self.problem.fitted(&measured.w);
        let events = measured.events.take();
        let reached = measured.trace.last().map_or(0.0, |point| point.epoch);
        let is_cut_short = reached < self.plan.limits.epochs && self.plan.limits.epochs.is_finite();
        if self.plan.replay.is_some() && measured.stop == Stop::Epochs && is_cut_short {
            warn(Warning::new(
                WarningKind::Substitution,
                format!("the record ends at epoch {reached:.3}"),
            ));
        }
        let mut outcome = self.write_up(&mut measured, lr, tuning, warnings);
        if let Some(warning) = self
            .problem
            .rows()
            .and_then(|rows| rows.on_held_out(&self.plan, &outcome.end, &measured.w))
        {
            observer.on(Event::Warning(&warning));
            outcome.warnings.push(warning);
        }
        let record = events.map(|events| {
            let clock = outcome.trace.iter().map(|point| (point.epoch, point.seconds)).collect();
            let mut config = outcome.config.clone();
            config.shift_remove("replay");
            Record::new(
                config,
                outcome.data.fingerprint.clone(),
                serde_json::json!(self.problem.rows().map(|rows| &rows.transform)),
                outcome.machine.vector_level.clone(),
                self.arrivals(),
                clock,
                events,
            )
        });
        Ok(Trained { outcome, model, record })
    }

    /// Finds the step size, without making the run.
    pub fn tune(&self, observer: &dyn Observer) -> Result<(f64, Tuning, Vec<Warning>)> {
        let mut warnings = Vec::new();
        let (lr, tuning) = tuning::search(self, observer, &mut |warning| warnings.push(warning))?;
        Ok((lr, tuning, warnings))
    }

    fn heterogeneity(&self) -> Option<f64> {
        let (plan, outline) = (&self.plan, self.objective.outline());
        let solution = (plan.shard.count(plan.workers) > 1 && outline.has_rows)
            .then(|| self.objective.solution())??;
        let w = &Floats::copy_of(&Vec::from_iter(solution.iter().map(|w| *w as f32)));
        let shards = match outline.rank_shard {
            Some((_, own)) => vec![own.to_vec()],
            None => self.batch_plan.shards(plan, &outline),
        };
        let task =
            Task { intercept_step: None, saga: None, ..self.task(plan, plan.rule.compiled()?, w) };
        Some(task.heterogeneity(&shards, w))
    }

    fn pinned(&self, measured: &Measured) -> Option<Vec<Option<usize>>> {
        let cpu = |worker| measured.stats.workers.get(worker).and_then(|log: &WorkerLog| log.cpu);
        (self.plan.pin != Pin::None).then(|| (0..self.plan.threads()).map(cpu).collect())
    }

    fn write_up(
        &self,
        measured: &mut Measured,
        lr: Option<f64>,
        tuning: Option<Tuning>,
        warnings: Vec<Warning>,
    ) -> Outcome {
        let (Self { problem, plan, .. }, Measured { trace, stop, w, .. }) = (self, &*measured);
        let last = trace.last().expect("every trace has its starting point");
        let kept = measured.best.as_ref().unwrap_or(last);
        let [validation, test] = problem
            .rows()
            .filter(|_| *stop != Stop::Diverged)
            .map_or([None; 2], |rows| rows.held_out_scores(plan, w));
        let mut config = problem.plan.record.clone();
        for (name, value) in plan.record(lr) {
            config.entry(name).or_insert(value);
        }
        let pinned = self.pinned(measured);
        if pinned.as_ref().is_some_and(|cpus| cpus.iter().all(Option::is_none)) {
            config.insert("pin".to_owned(), Pin::None.to_string().into());
        }
        Outcome {
            format: FORMAT,
            revision: REVISION,
            pinned,
            config,
            machine: self.machine(),
            lr,
            data: problem.data(),
            optimum: problem.optimum(),
            constant_objective: self.objective.outline().constant,
            stop: *stop,
            end: Final {
                epoch: last.epoch,
                updates: last.updates,
                seconds: last.seconds,
                objective: kept.objective,
                gap: kept.gap,
                tail_gap: tail_mean(trace, |point| point.gap),
                test,
                validation,
                validation_loss: validation.and(kept.validation_loss),
                excess: kept.excess,
                samples: last.samples,
                gradient: kept.gradient,
                distance: kept.distance,
                measures: kept.measures.clone(),
                nonzeros: (problem.plan.penalty.l1 > 0.0).then(|| {
                    let weights =
                        w[..self.objective.outline().shape.parameters()].iter().enumerate();
                    weights.filter(|(at, w)| **w != 0.0 && self.objective.is_penalized(*at)).count()
                }),
                best_epoch: measured.best.as_ref().map(|point| point.epoch),
            },
            to_target: reached(trace, plan.limits.target_gap),
            staleness: measured
                .stats
                .report(last.seconds)
                .filter(|_| plan.strategy != Kind::Serial || plan.conflict_free.is_some()),
            largest_group: plan.conflict_free.map(|_| measured.stats.largest_group.unwrap_or(1.0)),
            heterogeneity: *self.heterogeneity.get_or_init(|| self.heterogeneity()),
            network: measured.network.clone(),
            predicted: measured.predicted.clone(),
            simulated: plan.engine == Engine::Sim && plan.replay.is_none(),
            overheads: Overheads {
                tuning: tuning.as_ref().map_or(0.0, |tuning| tuning.seconds),
                evaluation: measured.evaluation_seconds,
                ..problem.overheads
            },
            tuning,
            warnings,
            advice: advice::on_intercept(self).into_iter().collect(),
            logged: std::mem::take(&mut measured.logged),
            trace: std::mem::take(&mut measured.trace),
            path: std::mem::take(&mut measured.path),
            study: None,
        }
    }
}
