//! The settings of a run, checked as far as they can be without the data.

use serde_json::{Map, Value};

use super::cluster;
use super::replay::{self, with_record};
use super::{BatchSize, Config, Init, Lr, Refusal, TuneFor, filled, unused};
use crate::core::kernel::{Kernels, VectorLevel};
use crate::core::metrics::{Average, Limits};
use crate::core::objective::Loss;
use crate::core::plan::{Batching, Engine, MethodPlan, Plan};
use crate::core::rule::AnyRule;
use crate::core::sampling::Shard;
use crate::core::schedule::{Curve, Schedule};
use crate::core::strategy::{Kind, Strategy};
use crate::problem::data::Sharding;
use crate::problem::model::Family;
use crate::problem::solve::OptimumSearch;
use crate::support::error::{Result, refuse};

/// The budget of a run that is given none.
pub(crate) const DEFAULT_EPOCHS: f64 = 20.0;

/// A plan, with the settings that it was made from.
#[derive(Clone)]
pub(crate) struct Checked {
    plan: Plan,
    /// None for Newton's method.
    pub lr: Option<Lr>,
    pub tune_for: TuneFor,
    pub init: Init,
    /// The settings that apply, with defaults filled in.
    resolved: Config,
}

impl std::ops::Deref for Checked {
    type Target = Plan;

    fn deref(&self) -> &Plan {
        &self.plan
    }
}

impl std::ops::DerefMut for Checked {
    fn deref_mut(&mut self) -> &mut Plan {
        &mut self.plan
    }
}

impl Checked {
    pub fn new(given: &Config) -> Result<Self> {
        Ok(Self::or_refusal(given)?)
    }

    pub(super) fn or_refusal(given: &Config) -> Result<Self, Refusal> {
        given.check_values()?;
        let mut config = with_record(given)?;
        let c = &mut config;
        super::objective::fit(c)?;
        let (measures, target_gap) = super::measures::measures(c)?;
        cluster::expand_delay(c)?;
        let engine = cluster::engine(c)?;
        c.rule.get_or_insert_default();
        let strategy = cluster::strategy(c)?;
        let kernels = Kernels::new(c.vector_level.unwrap_or_default())?;
        c.vector_level.take_if(|level| *level == VectorLevel::Auto);
        let workers = cluster::workers(c, engine, strategy)?;
        let conflict_free = (strategy == Kind::ConflictFree).then_some(workers);
        let (strategy, workers) =
            if conflict_free.is_some() { (Kind::Serial, 1) } else { (strategy, workers) };
        let cluster = cluster::cluster(c, engine, strategy, workers)?;
        let method = MethodPlan::new(c, engine, strategy, workers)?;
        let rule = c.rule.clone().unwrap_or_default();
        let applied = method.local.as_ref().map_or(&rule, |local| &local.outer_rule);
        if strategy.has_private_state() && applied.compiled().is_none_or(|rule| rule.planes() == 0)
        {
            let flag = if method.local.is_some() { "--outer-rule" } else { "--rule" };
            refuse!(
                "hogwild:state=private has no effect with {flag} {applied}, which keeps no state"
            );
        }
        if c.replay.is_some() {
            (c.compute, c.latency, c.bandwidth) = (None, None, None);
        }
        // These defaults are not recorded, so that stored studies still know their runs.
        c.optimum.take_if(|search| *search == OptimumSearch::Auto);
        c.l1.take_if(|size| *size == 0.0);
        c.nonconvex.take_if(|size| *size == 0.0);
        c.init.take_if(|init| *init == Init::default());
        c.clip.take_if(|most| *most == f64::INFINITY);
        c.warmup.take_if(|epochs| *epochs == 0.0);
        c.average.take_if(|average| *average == Average::default());
        if rule.is_newton() {
            clear_for_newton(c)?;
        } else {
            fill_steps(c)?;
        }
        let curve = c.schedule.as_ref().map_or(Curve::Constant, |schedule| schedule.curve);
        if matches!(curve, Curve::Armijo { .. }) {
            check_armijo(&rule, strategy, &method)?;
        }
        // Beside --lr auto, which would choose it, a factor of 1 is a choice.
        c.intercept_step.take_if(|factor| *factor == 1.0 && c.lr != Some(Lr::Auto));
        if let Some(why) = obstacle_to_intercept_step(c) {
            unused(&mut c.intercept_step, 1.0, "intercept-step", why)?;
        }
        c.epochs = budget_in_epochs(c);
        let ends_at_target = c.lr == Some(Lr::Auto) && c.stop_at_target == Some(true);
        check_penalty(c, &method)?;
        let usual_aim = match c.lr {
            Some(Lr::Auto) if c.early_stop.is_some() => TuneFor::Validation,
            _ if ends_at_target => TuneFor::Target,
            _ => TuneFor::Final,
        };
        let plan = Plan {
            has_races: has_races(c),
            counts_races: false,
            conflict_free,
            warnings: replay::warnings(given, c, kernels),
            kernels,
            rule,
            curve,
            batching: match (c.total_batch, c.batch) {
                (Some(total), _) => Batching::Total(total),
                (None, Some(BatchSize::Rows(rows))) => Batching::Each(rows),
                (None, _) => Batching::Full,
            },
            order: c.order.unwrap_or_default(),
            strategy,
            workers,
            shard: c.shard.clone().unwrap_or_default(),
            pin: c.pin.unwrap_or_default(),
            engine,
            cluster,
            machine: c.machine.clone(),
            method,
            clip: c.clip,
            intercept_step: c.intercept_step.filter(|factor| *factor != 1.0),
            warmup: c.warmup.unwrap_or(0.0),
            average: c.average.unwrap_or_default(),
            replay: c.replay.clone(),
            keeps_record: c.keeps_record,
            measures,
            limits: Limits {
                epochs: c.epochs.unwrap_or(f64::INFINITY),
                updates: c.updates,
                max_seconds: c.max_seconds,
                tol: c.tol,
                early_stop: c.early_stop,
                is_replay: c.replay.is_some(),
                target_gap,
                stop_at_target: filled(&mut c.stop_at_target, false),
            },
            seed: filled(&mut c.seed, 0),
        };
        cluster::check_shared_memory(&plan)?;
        let (lr, tune_for, init) =
            (c.lr, c.tune_for.take().unwrap_or(usual_aim), c.init.clone().unwrap_or_default());
        Ok(Self { plan, lr, tune_for, init, resolved: config })
    }

    /// Whether `--intercept-step` could be added to these settings, as far as the run's own go.
    pub fn could_scale_intercept_step(&self) -> bool {
        self.resolved.intercept_step.is_none()
            && self.replay.is_none()
            && obstacle_to_intercept_step(&self.resolved).is_none()
    }

    pub fn scale_intercept_step(&mut self, factor: f64) {
        (self.plan.intercept_step, self.resolved.intercept_step) = (Some(factor), Some(factor));
    }

    /// The same strategy on one worker with this batch, which has nobody to wait for.
    pub fn alone(&self, batch: usize) -> Result<Self> {
        let mut c = self.resolved.clone().workers(1).batch(batch);
        (c.total_batch, c.slow, c.speeds, c.sample, c.pin, c.compensate) = Default::default();
        (c.cluster, c.availability) = (None, None);
        c.shard.take_if(|shard| matches!(shard, Shard::Column(_)));
        c.topology.take_if(|topology| topology.listed().is_some());
        if matches!(self.strategy, Kind::Sync(_)) {
            c.strategy = Some(Strategy::SYNC);
        }
        // No buffer may outlast the run.
        c.epochs = c.epochs.map(|epochs| epochs * self.workers as f64);
        Self::new(&c)
    }

    /// Under `--shard column`, takes a worker for each of the data's `groups`.
    pub fn fit_to_groups(&mut self, groups: usize) -> Result<()> {
        let Shard::Column(name) = &self.shard else { return Ok(()) };
        if groups == 0 {
            refuse!(
                "--shard column={name} decides which columns are features: load the problem with it"
            );
        } else if let Some(workers) = self.resolved.workers.filter(|workers| *workers != groups) {
            refuse!(
                "--shard column={name} has {groups} value(s), but the run has {workers} worker(s)"
            );
        }
        let Self { plan, resolved, .. } = Self::new(&self.resolved.clone().workers(groups))?;
        (self.plan.workers, self.plan.method, self.resolved) = (groups, plan.method, resolved);
        Ok(())
    }

    /// Under MPI, who keeps which rows.
    pub fn sharding(&self) -> Option<Sharding> {
        (self.engine == Engine::Mpi).then_some(Sharding {
            shard: self.shard.clone(),
            workers: self.workers,
            seed: self.seed,
        })
    }

    /// The settings beyond the problem's, with the step size as it was given, and each file's hash in
    /// place of its path.
    pub fn run_record(&self) -> Map<String, Value> {
        let mut record = self.resolved.record();
        record.retain(|name, _| {
            Config::SETTINGS.iter().any(|s| s.name == name && !s.group.defines_the_problem())
        });
        if let Some(init) = record.get_mut("init") {
            *init = self.init.identity().into();
        }
        if let Some(speeds) = &self.cluster.speeds {
            record.insert("speeds".to_owned(), speeds.identity().into());
        }
        let tables = [
            ("cluster", self.cluster.table.as_ref().map(|table| table.0.identity())),
            ("delay", self.cluster.delays.as_ref().map(|delays| delays.identity())),
            (
                "topology",
                self.resolved.topology.as_ref().and_then(|own| Some(own.listed()?.identity())),
            ),
        ];
        record.extend(
            tables
                .into_iter()
                .filter_map(|(name, identity)| Some((name.to_owned(), identity?.into()))),
        );
        if let Some(machine) = &self.machine {
            record.insert("machine".to_owned(), machine.identity().into());
        }
        record
    }

    /// The settings that repeat this run, given the step size that it used.
    pub fn record(&self, lr: Option<f64>) -> Map<String, Value> {
        Config {
            lr: lr.map(Lr::Fixed),
            intercept_step: self.intercept_step,
            ..self.resolved.clone()
        }
        .record()
    }
}

/// None if only another budget ends the run.
pub(super) fn budget_in_epochs(c: &Config) -> Option<f64> {
    c.epochs.or((c.max_seconds.is_none() && c.updates.is_none()).then_some(DEFAULT_EPOCHS))
}

/// For a problem with no validation rows.
pub(crate) fn check_needs_no_validation(early_stop: Option<f64>, tune_for: &TuneFor) -> Result<()> {
    let flag = match (early_stop, tune_for) {
        (Some(_), _) => "--early-stop",
        (_, TuneFor::Validation) => "--tune-for validation",
        _ => return Ok(()),
    };
    refuse!(
        "{flag} needs validation rows, since the test rows must not steer a choice: give --validation FILE or --validation-fraction 0.15"
    )
}

pub(super) fn has_races(c: &Config) -> bool {
    matches!(c.strategy, Some(Strategy(Kind::Hogwild(_))))
        && (c.engine == Some(Engine::Threads) || c.machine.is_some())
}

fn obstacle_to_intercept_step(c: &Config) -> Option<&'static str> {
    if c.no_intercept == Some(true) {
        Some("under --no-intercept")
    } else if c.model.as_ref().is_some_and(|model| !matches!(model.family, Family::Linear)) {
        Some("unless --model is linear")
    } else if c.method.is_some() {
        Some("unless --method is plain")
    } else if c.rule.as_ref().is_some_and(|rule| !rule.is_proportional()) {
        Some(
            "unless --rule is sgd, momentum or nesterov, whose steps are proportional to the gradient",
        )
    } else if c
        .schedule
        .as_ref()
        .is_some_and(|schedule| matches!(schedule.curve, Curve::Armijo { .. }))
    {
        Some("under --schedule armijo, which searches along the true gradient")
    } else {
        None
    }
}

/// L1 acts through the rule's step, so it needs a run whose every step is the rule's.
fn check_penalty(c: &Config, method: &MethodPlan) -> Result<()> {
    let (rule, needs) = (c.rule.clone().unwrap_or_default(), method.traits.needs);
    if rule.is_newton() && c.nonconvex.is_some_and(|size| size > 0.0) {
        refuse!("--rule newton needs a convex objective, which --nonconvex is not");
    } else if c.l1.is_none_or(|size| size == 0.0) {
        return Ok(());
    } else if rule.compiled().is_some_and(|rule| !rule.can_shrink()) {
        refuse!(
            "--l1 shrinks weights by the rule's step size, which {rule} does not give: implement Rule::step_size"
        );
    } else if !method.method.keeps_slopes()
        && (needs.own_steps || (needs.own_update && method.local.is_none()))
    {
        refuse!(
            "--l1 shrinks weights after each step of --rule, but --method {} takes its own steps",
            method.method
        );
    } else if c.clip.is_some() {
        refuse!(
            "--clip would shorten the loss's gradient and not --l1's, which moves the optimum: give only one"
        );
    } else if c
        .schedule
        .as_ref()
        .is_some_and(|schedule| matches!(schedule.curve, Curve::Armijo { .. }))
    {
        refuse!("--schedule armijo needs a smooth objective, and --l1 has a corner");
    }
    Ok(())
}

fn fill_steps(c: &mut Config) -> Result<(), Refusal> {
    c.schedule.get_or_insert_default();
    c.order.get_or_insert_default();
    if filled(&mut c.lr, Lr::Auto) != Lr::Auto {
        unused(&mut c.tune_for, TuneFor::Final, "tune-for", "when --lr is a number")?;
    }
    if c.total_batch.is_some() {
        return unused(&mut c.batch, BatchSize::default(), "batch", "beside --total-batch");
    }
    c.batch.get_or_insert_default();
    Ok(())
}

fn clear_for_newton(c: &mut Config) -> Result<(), Refusal> {
    if c.strategy != Some(Strategy::SERIAL) {
        refuse!("--rule newton takes each step from all the rows at once: use --strategy serial");
    }
    if c.engine != Some(Engine::Threads)
        || c.compute.is_some()
        || c.slow.is_some()
        || c.keeps_record
    {
        refuse!("--rule newton has no jobs to simulate, pause or record");
    }
    if let Some(model) =
        c.model.as_ref().filter(|model| !matches!(model.family, Family::Linear | Family::Softmax))
    {
        refuse!("--rule newton needs a convex model, which {model} is not known to be");
    }
    if let Some(method) = &c.method {
        refuse!("--rule newton has no workers or server, so it cannot run --method {method}");
    }
    if c.loss == Some(Loss::Hinge) {
        refuse!("--rule newton needs a smooth loss, and hinge has a corner: try --loss logistic");
    }
    let why = "under --rule newton, which finds its own step from all the rows";
    c.batch.take_if(|batch| *batch == BatchSize::Full);
    c.order = None;
    unused(&mut c.lr, Lr::Auto, "lr", why)?;
    unused(&mut c.clip, f64::INFINITY, "clip", why)?;
    unused(&mut c.warmup, 0.0, "warmup", why)?;
    unused(&mut c.average, Average::default(), "average", why)?;
    unused(&mut c.tune_for, TuneFor::Final, "tune-for", why)?;
    unused(&mut c.schedule, Schedule::default(), "schedule", why)?;
    unused(&mut c.batch, BatchSize::default(), "batch", why)?;
    unused(&mut c.total_batch, 0, "total-batch", why)
}

fn check_armijo(rule: &AnyRule, strategy: Kind, method: &MethodPlan) -> Result<()> {
    if *rule != AnyRule::default() {
        refuse!(
            "--schedule armijo searches along the gradient, so it needs --rule sgd, not {rule}"
        );
    }
    if method.compression.is_some() {
        refuse!(
            "--schedule armijo searches along the true gradient, which --compress does not send"
        );
    }
    if !method.is_plain() {
        refuse!(
            "--schedule armijo searches along the mean gradient, which --method {} may not send",
            method.method
        );
    }
    if method.local.is_some() || !strategy.is_lockstep() {
        refuse!(
            "--schedule armijo needs parameters that hold still while it searches: \
             use --strategy serial or sync, without spares, --sample or --local-steps"
        );
    }
    Ok(())
}
