//! Joins a plan to a problem, runs it, and writes up the result.

use super::outcome::{FORMAT, REVISION};
use super::{Final, Outcome, Overheads, Problem, Trained, Tuning, advice, tuning};
use crate::data::Order;
use crate::engine::{self, Run};
use crate::error::{Error, Result, refuse};
use crate::machine::{Machine, Pin, installed_cores, pinning_shortfall};
use crate::memory;
use crate::metrics::{
    Detail, Event, Grid, Limits, Measured, Monitor, Observer, Record, Stop, Warning, WarningKind,
    WorkerLog, reached, tail_mean,
};
use crate::peers::Ranks;
use crate::plan::{BatchPlan, Engine, Lr, Plan};
use crate::schedule::StepSize;
use crate::step::{LocalSteps, Penalty, Task};
use crate::strategy::{Kind, Strategy};

pub(crate) struct Runner<'a> {
    pub problem: &'a Problem,
    pub plan: Plan,
    pub batch_plan: BatchPlan,
}

/// How one run of a plan differs from another.
#[derive(Clone, Copy)]
pub(super) struct Attempt {
    pub lr: f64,
    /// It may be cut short of the plan's epochs. The schedule still spans those.
    pub epochs: f64,
    /// Fewer points than usual, if its whole curve is not needed.
    pub detail: Option<Detail>,
}

impl<'a> Runner<'a> {
    pub fn new(problem: &'a Problem, plan: Plan) -> Result<Self> {
        let batch_plan = problem.batch_plan(&plan)?;
        if let Some(record) =
            plan.replay.as_ref().filter(|r| r.content.fingerprint != problem.data().fingerprint)
        {
            return Err(Error::data(
                record,
                "this record does not fit the run: it was made on other rows",
            ));
        }
        if plan.limits.stop_at_target && problem.optimum().is_none() {
            refuse!("--stop-at-target needs a known optimum, and this problem has none: try --tol");
        }
        let threads = if plan.engine == Engine::Threads { plan.workers } else { 0 };
        memory::check_with_threads(bytes_needed(problem, &plan, &batch_plan), threads, || {
            format!("training this model on {} worker(s)", plan.workers)
        })?;
        Ok(Self { problem, plan, batch_plan })
    }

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
        self.problem
            .warnings()
            .into_iter()
            .chain(self.batch_plan.warnings.clone())
            .for_each(&mut warn);
        let (lr, tuning) = match self.plan.lr {
            Some(Lr::Auto) => {
                let (lr, tuning) = tuning::search(self, observer, &mut warn)?;
                (Some(lr), Some(tuning))
            }
            Some(Lr::Fixed(lr)) => (Some(lr), None),
            None => (None, None),
        };
        let attempt =
            Attempt { lr: lr.unwrap_or(1.0), epochs: self.plan.limits.epochs, detail: None };
        let mut measured = self.run(&self.plan, attempt, observer)?;
        let pinning = self.pinned(&measured).and_then(|cpus| pinning_shortfall(&cpus));
        let caveats = [
            advice::on_instability(self, lr, &measured),
            advice::on_saturation(&self.plan, &measured),
            pinning.map(|message| Warning::new(WarningKind::Substitution, message)),
        ];
        caveats.into_iter().flatten().for_each(&mut warn);
        let model = self.problem.fitted(&measured.w);
        let events = measured.events.take();
        let reached = measured.trace.last().map_or(0.0, |point| point.epoch);
        if self.plan.replay.is_some() && measured.stop == Stop::Epochs && reached < attempt.epochs {
            warn(Warning::new(
                WarningKind::Substitution,
                format!("the record ends at epoch {reached:.3}"),
            ));
        }
        let outcome = self.write_up(measured, lr, tuning, warnings);
        let record = events.map(|events| {
            let clock = outcome.trace.iter().map(|point| (point.epoch, point.seconds)).collect();
            let mut config = outcome.config.clone();
            config.shift_remove("replay");
            Record::new(
                config,
                outcome.data.fingerprint.clone(),
                self.problem.transform.clone(),
                outcome.machine.vector_level.clone(),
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

    /// Runs for `seconds` with no trace. Returns the seconds per epoch, and the share spent waiting.
    pub fn pace(&self, seconds: f64, observer: &dyn Observer) -> Result<(f64, Option<f64>)> {
        const ENDLESS: f64 = 1e12;
        let mut plan = self.plan.clone();
        plan.limits =
            Limits { max_seconds: Some(seconds), tol: None, stop_at_target: false, ..plan.limits };
        // A schedule that has run out would time steps of size zero.
        plan.limits.epochs = ENDLESS;
        let lr = if let Some(Lr::Fixed(lr)) = plan.lr { lr } else { 1.0 };
        let run =
            self.run(&plan, Attempt { lr, epochs: ENDLESS, detail: Some(Detail::Ends) }, observer)?;
        let last = run.trace.last().expect("every trace has its starting point");
        Ok((
            last.seconds / last.epoch,
            run.stats.report(last.seconds).and_then(|staleness| staleness.waiting),
        ))
    }

    /// The memory roof's median seconds over so many epochs.
    pub fn roof(&self, epochs: usize) -> Result<f64> {
        // Every strategy reads the same rows. This one's feeds can hand out an epoch at once.
        let mut plan = self.plan.clone();
        (plan.strategy, plan.engine) = (Strategy::ASYNC.0, Engine::Threads);
        let data = &self.problem.loaded.train;
        engine::roof(&plan, self.batch_plan.row_sources(&plan, data), data, epochs)
    }

    pub fn machine(&self) -> Machine {
        Machine::using(self.plan.kernels)
    }

    /// `plan` is the runner's own, but for its seed and limits.
    pub(super) fn run(
        &self,
        plan: &Plan,
        attempt: Attempt,
        observer: &dyn Observer,
    ) -> Result<Measured> {
        let objective = self.problem.objective(plan.kernels);
        let (data, model) = (objective.data, objective.model);
        let (rows, shape) = (data.all_rows(), model.shape());
        let detail = match (attempt.detail, objective.is_cheap()) {
            (None | Some(Detail::Tail), true) => Detail::Fine,
            (detail, _) => detail.unwrap_or(Detail::Coarse),
        };
        // The nudge keeps 0.07 epochs of 100 rows from rounding up to 8.
        let budget = ((attempt.epochs * rows as f64 * (1.0 - 1e-15)).ceil() as u64).min(1 << 60);
        let grid = Grid { epoch_rows: rows as u64, budget, detail };
        let is_exact = self.is_exact();
        let monitor = Monitor::new(objective, grid, plan.limits, is_exact, observer);
        let initial = self.problem.initial(plan.seed);
        let Some(rule) = plan.rule.compiled() else { return engine::newton(monitor) };
        let local = plan.local.as_ref().and_then(|local| {
            let (steps, merge, outer_lr) = (local.steps, local.merge, local.outer_lr as f32);
            Some(LocalSteps { steps, merge, outer_rule: local.outer_rule.compiled()?, outer_lr })
        });
        let task = Task {
            kernels: plan.kernels,
            data,
            model,
            shape,
            penalty: self.penalty(),
            rule,
            local,
            compensation: plan.compensation,
            total_batch: self.batch_plan.total_batch(),
        };
        let step_size = StepSize::new(plan.curve, attempt.lr, rows, plan.limits.epochs);
        Run {
            plan,
            batch_plan: &self.batch_plan,
            task: &task,
            initial: &initial,
            step_size,
            records: plan.keeps_record,
        }
        .execute(monitor)
    }

    /// Whether a job from every worker covers all the rows, so that there is no sampling noise.
    pub fn is_exact(&self) -> bool {
        self.batch_plan.total_batch() >= self.problem.loaded.train.all_rows()
            && self.plan.order != Order::Replacement
    }

    /// Whether the objective is evaluated from the rows' moments, with no pass over them.
    pub fn has_closed_form(&self) -> bool {
        self.problem.objective(self.plan.kernels).is_cheap()
    }

    fn pinned(&self, measured: &Measured) -> Option<Vec<Option<usize>>> {
        let cpu = |worker| measured.stats.workers.get(worker).and_then(|log: &WorkerLog| log.cpu);
        (self.plan.pin != Pin::None).then(|| (0..self.plan.workers).map(cpu).collect())
    }

    fn penalty(&self) -> Penalty {
        let (problem, rows) = (self.problem, self.batch_plan.rows_per_step(&self.plan));
        let is_always_touched =
            !problem.model().shape().sparse || rows >= problem.loaded.train.all_rows() as f64;
        Penalty::new(problem.model(), problem.plan.l2, |block| match is_always_touched {
            true => 1.0,
            false => -(rows * (-problem.block_use()[block]).ln_1p()).exp_m1(),
        })
    }

    fn write_up(
        &self,
        measured: Measured,
        lr: Option<f64>,
        tuning: Option<Tuning>,
        warnings: Vec<Warning>,
    ) -> Outcome {
        let (Self { problem, plan, .. }, Measured { trace, stop, w, .. }) = (self, &measured);
        let last = trace.last().expect("every trace has its starting point");
        let mut config = problem.plan.record.clone();
        for (name, value) in plan.record(lr) {
            config.entry(name).or_insert(value);
        }
        let pinned = self.pinned(&measured);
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
            constant_objective: problem.constant_objective(),
            stop: *stop,
            end: Final {
                epoch: last.epoch,
                updates: last.updates,
                seconds: last.seconds,
                objective: last.objective,
                gap: last.gap,
                tail_gap: tail_mean(trace, |point| point.gap),
                test: (*stop != Stop::Diverged).then(|| problem.test(plan.kernels, w)).flatten(),
            },
            to_target: reached(trace, plan.limits.target_gap),
            staleness: measured
                .stats
                .report(last.seconds)
                .filter(|_| plan.strategy != Kind::Serial),
            network: measured.network.clone(),
            simulated: plan.engine == Engine::Sim && plan.replay.is_none(),
            overheads: Overheads {
                tuning: tuning.as_ref().map_or(0.0, |tuning| tuning.seconds),
                evaluation: measured.evaluation_seconds,
                ..problem.overheads
            },
            tuning,
            warnings,
            trace: measured.trace,
        }
    }
}

/// A generous estimate of a run's memory, beyond the data.
fn bytes_needed(problem: &Problem, plan: &Plan, batch_plan: &BatchPlan) -> f64 {
    /// A real worker's replicas, updates and state, in vectors of parameters.
    const VECTORS: f64 = 12.0;
    const BOOKKEEPING_FLOATS: f64 = 250.0;
    let (data, shape) = (&problem.loaded.train, problem.model().shape());
    let (whole, workers) = (shape.padded() as f64, plan.workers as f64);
    let job_values = (data.values_per_row() + 1) as f64
        * (batch_plan.batches[0] * plan.batches_per_job()) as f64;
    let touched = if shape.sparse {
        whole.min(
            (job_values + shape.blocks.saturating_sub(data.features()) as f64)
                * shape.block_len as f64,
        )
    } else {
        whole
    };
    let local_state = plan
        .local
        .as_ref()
        .and(plan.rule.compiled())
        .map_or(0.0, |rule| rule.planes() as f64 * whole);
    let floats = match plan.engine {
        Engine::Sim => {
            VECTORS * whole + workers * (BOOKKEEPING_FLOATS + 3.0 * touched + local_state)
        }
        Engine::Mpi => (VECTORS + 3.0 * workers) * whole,
        Engine::Threads => VECTORS * whole * workers,
    };
    floats * size_of::<f32>() as f64
}
