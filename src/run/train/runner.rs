//! Joins a plan to a problem, and runs it once at a given step size.

use std::borrow::Cow;
use std::sync::OnceLock;

use super::{Problem, newton};
use crate::core::engine::Run;
use crate::core::kernel::Floats;
use crate::core::method::Feedback;
use crate::core::metrics::{
    Detail, Evaluator, Grid, MeasureKind, Measured, Monitor, Observer, Scored, Warning, WarningKind,
};
use crate::core::objective::{Objective, Outline};
use crate::core::plan::{BatchPlan, Engine, Plan, Touches};
use crate::core::rule::{Compiled, ONES};
use crate::core::sampling::Order;
use crate::core::schedule::Curve;
use crate::core::step::{LocalSteps, Rates, Saga, Task, Weights};
use crate::core::strategy::Kind;
use crate::run::settings::{Checked, Lr};
use crate::support::error::{Error, Result, refuse};
use crate::support::machine::{Machine, Pin, topology};
use crate::support::memory;

pub(crate) struct Runner<'a> {
    pub problem: &'a Problem,
    pub plan: Checked,
    pub objective: Box<dyn Objective + 'a>,
    pub batch_plan: BatchPlan,
    /// The parameters of the saved model that it continues from.
    pub(super) saved: Option<Floats>,
    /// The `--intercept-step` that `--lr auto` has chosen.
    pub(super) intercept_step: Option<f64>,
    weights: Weights,
    /// The [chances](Touches::chances) under its own seed.
    chances: OnceLock<Vec<f64>>,
    pub(super) heterogeneity: OnceLock<Option<f64>>,
}

/// How one run of a plan differs from another.
#[derive(Clone, Copy)]
pub(super) struct Attempt {
    /// It may be cut short of the plan's epochs. The schedule still spans those.
    pub epochs: f64,
    /// Fewer points than usual, if its whole curve is not needed.
    pub detail: Option<Detail>,
    pub scored: Scored,
}

impl<'a> Runner<'a> {
    pub fn new(problem: &'a Problem, mut plan: Checked) -> Result<Self> {
        let (objective, strategy) = (problem.objective(plan.kernels), plan.strategy);
        let outline = objective.outline();
        plan.fit_to_groups(outline.groups.len())?;
        plan.method.fit_to(outline.shape, strategy)?;
        let chooses = plan.lr == Some(Lr::Auto) && plan.could_scale_intercept_step();
        let intercept_step =
            problem.rows().filter(|_| chooses).and_then(|rows| rows.intercept_step());
        intercept_step.into_iter().for_each(|factor| plan.scale_intercept_step(factor));
        let mut batch_plan = BatchPlan::new(&plan, &outline)?;
        if plan.conflict_free.is_some() && problem.rows().is_some_and(|rows| rows.has_intercept()) {
            refuse!(
                "--strategy conflict-free needs --no-intercept: every row moves the intercept, which would join them all in one group"
            );
        } else if plan.threads() > plan.workers && !outline.shape.sparse {
            plan.conflict_free = Some(1);
            let message = "every step of this model touches all its parameters, so conflict-free runs on one thread; it needs sparse rows";
            batch_plan.warnings.push(Warning::new(WarningKind::Substitution, message));
        }
        batch_plan.warnings.extend(problem.unlike_calibration(&plan));
        if let Some(record) =
            plan.replay.as_ref().filter(|r| r.content.fingerprint != problem.data().fingerprint)
        {
            return Err(Error::data(
                record,
                "this record does not fit the run: it was made on other rows",
            ));
        }
        if problem.data().validation_rows == 0 {
            crate::run::settings::check_needs_no_validation(
                plan.limits.early_stop,
                &plan.tune_for,
            )?;
        }
        let wants = |kind| plan.measures.list.iter().any(|measure| measure.0 == kind);
        if wants(MeasureKind::Distance) && objective.solution().is_none() {
            refuse!("--measure distance needs a known solution, and this problem has none");
        } else if plan.measures.target.as_deref() == Some("excess") && outline.optimum.is_none() {
            refuse!(
                "--target excess needs a known optimum, and this problem has none: try objective or gradient"
            );
        } else if plan.limits.stop_at_target
            && plan.measures.target.is_none()
            && outline.optimum.is_none()
        {
            refuse!("--stop-at-target needs a known optimum, and this problem has none: try --tol");
        }
        memory::check(bytes_needed(&outline, &plan, &batch_plan), || {
            format!("training this model on {} worker(s)", plan.workers)
        })?;
        let saved = plan.init.path().map(|path| problem.saved_parameters(path)).transpose()?;
        let weights = batch_plan.weights(&plan, &outline)?;
        Ok(Self {
            problem,
            plan,
            objective,
            batch_plan,
            saved,
            weights,
            chances: OnceLock::new(),
            heterogeneity: OnceLock::new(),
            intercept_step,
        })
    }

    /// How many threads can make trial runs side by side without changing each other's results.
    pub(super) fn trial_threads(&self) -> usize {
        let plan = &self.plan;
        let is_one_thread = plan.engine == Engine::Sim
            || (plan.engine == Engine::Threads && plan.workers == 1 && plan.pin == Pin::None);
        // A study that is tuning many cells at once has filled the cores already.
        let cores = if is_one_thread && rayon::current_thread_index().is_none() {
            topology().physical_cores
        } else {
            1
        };
        let outline = self.objective.outline();
        let bytes = bytes_needed(&outline, plan, &self.batch_plan)
            + (outline.rows * size_of::<u32>()) as f64;
        let fits = |runs: &usize| memory::check(*runs as f64 * bytes, String::new).is_ok();
        (2..=cores.min(3)).rfind(fits).unwrap_or(1)
    }

    pub fn machine(&self) -> Machine {
        Machine::using(self.plan.kernels.level())
    }

    /// `plan` is the runner's own, but for its seed and limits.
    pub(super) fn run(
        &self,
        plan: &Checked,
        lr: f64,
        attempt: Attempt,
        observer: &dyn Observer,
    ) -> Result<Measured> {
        let (monitor, initial) = (self.monitor(plan, attempt, observer), self.initial(plan)?);
        let Some(rule) = plan.rule.compiled() else {
            return newton::newton(
                self.problem.rows().expect("only rows take newton"),
                monitor,
                &initial,
            );
        };
        self.execute(plan, self.task(plan, rule, &initial), lr, monitor)
    }

    pub(super) fn execute(
        &self,
        plan: &Plan,
        task: Task<'_>,
        lr: f64,
        monitor: Monitor<'_>,
    ) -> Result<Measured> {
        let step_size = self.batch_plan.step_size(plan, task.outline.rows, lr);
        let measured =
            Run { plan, batch_plan: &self.batch_plan, task: &task, step_size }.execute(monitor);
        task.failure.into_inner().map_or(measured, Err)
    }

    pub(super) fn monitor<'m>(
        &'m self,
        plan: &'m Plan,
        attempt: Attempt,
        observer: &'m dyn Observer,
    ) -> Monitor<'m> {
        let evaluator = Evaluator::new(&*self.objective);
        let (outline, rows) = (&evaluator.outline, evaluator.outline.rows);
        let is_measured_by_rows = outline.stored.is_some()
            && plan.measures.list.iter().any(|it| it.0 == MeasureKind::Gradient);
        let detail = match (attempt.detail, outline.is_cheap && !is_measured_by_rows) {
            (None | Some(Detail::Tail), true) => Detail::Fine,
            (None, _)
                if outline.is_large()
                    && !plan.limits.stop_at_target
                    && plan.limits.early_stop.is_none() =>
            {
                Detail::Thin
            }
            (Some(Detail::Tail), _) if outline.is_large() => Detail::ThinTail,
            (detail, _) => detail.unwrap_or(Detail::Coarse),
        };
        // The nudge keeps 0.07 epochs of 100 rows from rounding up to 8.
        let budget = ((attempt.epochs * rows as f64 * (1.0 - 1e-15)).ceil() as u64).min(1 << 60);
        let budget = plan
            .limits
            .updates
            .filter(|_| !plan.method.method.is_svrg())
            .and_then(|most| self.batch_plan.rows_of_updates(plan, most))
            .map_or(budget, |rows| budget.min(rows));
        let grid = Grid {
            epoch_rows: rows as u64,
            budget,
            detail,
            is_cyclic: plan.order == Order::Cyclic,
        };
        Monitor::new(
            evaluator,
            grid,
            plan.limits,
            &plan.measures,
            self.is_exact(),
            attempt.scored,
            observer,
        )
    }

    pub(super) fn task<'t>(
        &'t self,
        plan: &'t Plan,
        rule: &'t dyn Compiled,
        initial: &'t [f32],
    ) -> Task<'t> {
        self.task_on(self.objective.outline(), plan, rule, initial)
    }

    /// `outline` is the objective's, or that in lanes.
    pub(super) fn task_on<'t>(
        &'t self,
        outline: Outline<'t>,
        plan: &'t Plan,
        rule: &'t dyn Compiled,
        initial: &'t [f32],
    ) -> Task<'t> {
        let objective = &*self.objective;
        let local = plan.method.local.as_ref().and_then(|local| {
            let (steps, merge, outer_lr) = (local.steps, local.merge, local.outer_lr as f32);
            Some(LocalSteps { steps, merge, outer_rule: local.outer_rule.compiled()?, outer_lr })
        });
        let (linear, shape) = (
            outline.form.with_slopes().filter(|_| plan.method.method.keeps_slopes()),
            outline.shape,
        );
        let touches = Touches {
            batch_plan: &self.batch_plan,
            weights: &self.weights,
            objective,
            outline: objective.outline(),
        };
        let is_counted = plan.counts_touches(&outline);
        let chances = match shape.sparse
            && (linear.is_some() || !(outline.penalty.is_none() || is_counted))
        {
            false => Cow::Borrowed(&[][..]),
            // Large random shards are so alike that trials on other seeds can spare themselves a pass.
            true if plan.seed == self.plan.seed || outline.is_large() => {
                Cow::Borrowed(&self.chances.get_or_init(|| touches.chances(&self.plan))[..])
            }
            true => Cow::Owned(touches.chances(plan)),
        };
        let chance = |block: usize| chances.get(block).copied().unwrap_or(1.0);
        let (rates, fast) =
            (Rates::new(objective, &outline, chance), plan.fast_paths(&outline, &self.batch_plan));
        Task {
            kernels: plan.kernels,
            objective,
            outline,
            shape,
            penalty: outline.penalty.rounded(),
            rates: if is_counted { rates.counted(shape) } else { rates },
            failure: OnceLock::new(),
            saga: linear.map(|linear| Saga::new(linear, outline.rows, plan.keeps(), chance)),
            is_serial: plan.strategy == Kind::Serial
                && plan.method.is_plain()
                && !matches!(plan.curve, Curve::Armijo { .. }),
            weights: &self.weights,
            rule,
            factors: ONES,
            is_sgd: plan.rule == Default::default(),
            local,
            clip: plan.clip.map(|most| most as f32),
            intercept_step: plan.intercept_step.map(|factor| factor as f32),
            initial,
            workers: plan.workers,
            seed: plan.seed,
            protocol: &plan.method.protocol,
            fast,
            total_batch: self.batch_plan.round_batch(plan),
        }
    }

    /// Whether a job from every worker covers all the rows, so that there is no sampling noise.
    pub fn is_exact(&self) -> bool {
        self.batch_plan.round_batch(&self.plan) >= self.objective.outline().rows
            && self.objective.outline().has_rows
            && self.plan.order != Order::Replacement
    }

    /// What a record needs, to weight the workers as this run does.
    pub(super) fn arrivals(&self) -> Option<Vec<f64>> {
        match &self.plan.replay {
            Some(record) => record.content.arrivals.clone(),
            None => Some(self.weights.arrivals.clone()),
        }
    }
}

/// A generous estimate of a run's memory, beyond the data.
pub(super) fn bytes_needed(outline: &Outline<'_>, plan: &Checked, batch_plan: &BatchPlan) -> f64 {
    /// A real worker's replicas, updates and state, in vectors of parameters.
    const VECTORS: f64 = 12.0;
    const BOOKKEEPING_FLOATS: f64 = 250.0;
    let shape = outline.shape;
    let (whole, workers) = (shape.padded() as f64, plan.workers as f64);
    let job_values = (outline.values_per_row + 1) as f64
        * (batch_plan.batches[0] * plan.batches_per_job()) as f64;
    let touched = if shape.sparse { whole.min(job_values * shape.block_len as f64) } else { whole };
    let (method, needs) = (&plan.method, plan.method.traits.needs);
    let vectors = needs.vectors as f64;
    let message =
        vectors * if plan.fast_paths(outline, batch_plan).partial_reads { touched } else { whole };
    let rule_state =
        method.local.as_ref().and(plan.rule.compiled()).map_or(0, |rule| rule.planes());
    let mixed = if needs.neighbours { 2.0 * vectors } else { 0.0 };
    let applied = method.local.as_ref().map_or(&plan.rule, |local| &local.outer_rule);
    let private = applied
        .compiled()
        .filter(|_| plan.strategy.has_private_state())
        .map_or(0, |rule| rule.planes());
    // A worker keeps its feedback as it is and as it was. Each copy of the server follows every h of ef21.
    let copies =
        if plan.engine == Engine::Threads && plan.strategy.is_lockstep() { workers } else { 1.0 };
    let feedback = match method.compression {
        Some((_, Feedback::Classic)) => 2.0,
        Some((_, Feedback::Ef21)) => 2.0 + copies,
        _ => 0.0,
    };
    let shown = if needs.own_models { 2.0 } else { 0.0 };
    let kept = ((rule_state + private) as f64
        + needs.vectors_per_worker as f64
        + mixed
        + feedback
        + shown)
        * whole;
    // A worker that is not sampled holds no message, unless its job was cut short.
    let policy = plan.strategy.policy(plan.workers);
    let senders = match policy.sample.filter(|sample| *sample == policy.quorum || !policy.barrier) {
        // A job that is deferred holds only a share in a copy of the parameters.
        _ if plan.fast_paths(outline, batch_plan).deferred && !policy.barrier => {
            (plan.strategy.participants(plan.workers) as f64)
                .min(policy.max_staleness.map_or(workers, |most| most as f64 + 1.0))
        }
        sample => sample.map_or(workers, |sample| sample as f64),
    };
    let history = plan
        .cluster
        .delays
        .as_ref()
        .and_then(|delays| delays.iter().max())
        .map_or(0.0, |most| *most as f64);
    let buffers = if method.compression.is_some() { 6.0 } else { 3.0 };
    let floats = match plan.engine {
        Engine::Sim if !plan.has_races => {
            (VECTORS + history) * vectors * whole
                + workers * (BOOKKEEPING_FLOATS + kept)
                + senders * buffers * message
        }
        Engine::Mpi => (VECTORS + 3.0 * workers) * vectors * whole + workers * kept,
        Engine::Threads | Engine::Sim => (VECTORS * vectors * whole + kept) * plan.threads() as f64,
    };
    let saga = if method.method.keeps_slopes() { outline.rows as f64 + 6.0 * whole } else { 0.0 };
    (floats + saga) * size_of::<f32>() as f64
}

#[cfg(test)]
mod tests;
