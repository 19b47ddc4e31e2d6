//! The settings of a run, checked as far as they can be without the data.

use serde_json::{Map, Value};

use super::cluster;
use super::method::MethodPlan;
use super::replay::{self, with_record};
use super::{BatchSize, Config, Engine, Init, Lr, Refusal, TuneFor, filled, unused};
use crate::cluster::{Cluster, MachineModel};
use crate::data::{Order, Partition, Sharding};
use crate::error::{Result, refuse};
use crate::kernel::{Kernels, VectorLevel};
use crate::machine::Pin;
use crate::metrics::{Average, Limits, Record, Warning};
use crate::model::{Family, Loss};
use crate::rule::AnyRule;
use crate::schedule::{Curve, Schedule};

use crate::solve::OptimumSearch;
use crate::strategy::{Kind, Strategy};

/// The budget of a run that is given none.
pub(crate) const DEFAULT_EPOCHS: f64 = 20.0;

#[derive(Clone)]
pub(crate) struct Plan {
    pub kernels: Kernels,
    pub rule: AnyRule,
    pub curve: Curve,
    /// None for Newton's method.
    pub lr: Option<Lr>,
    pub tune_for: TuneFor,
    pub batching: Batching,
    pub order: Order,
    pub strategy: Kind,
    pub workers: usize,
    pub shard: Partition,
    pub pin: Pin,
    pub engine: Engine,
    pub cluster: Cluster,
    pub machine: Option<MachineModel>,
    pub method: MethodPlan,
    pub init: Init,
    pub clip: Option<f64>,
    pub intercept_step: Option<f64>,
    /// In epochs.
    pub warmup: f64,
    pub average: Average,
    pub replay: Option<Record>,
    pub keeps_record: bool,

    pub limits: Limits,
    pub seed: u64,
    pub warnings: Vec<Warning>,
    /// The settings that apply, with defaults filled in.
    resolved: Config,
}

#[derive(Clone, Copy)]
pub(crate) enum Batching {
    Each(usize),
    Total(usize),
    Full,
}

impl Plan {
    pub fn new(given: &Config) -> Result<Self> {
        Ok(Self::checked(given)?)
    }

    pub(super) fn checked(given: &Config) -> Result<Self, Refusal> {
        given.check_values()?;
        let mut config = with_record(given)?;
        let c = &mut config;
        cluster::expand_delay(c)?;
        let engine = cluster::engine(c)?;
        c.rule.get_or_insert_default();
        let strategy = cluster::strategy(c)?;
        let kernels = Kernels::new(c.vector_level.unwrap_or_default())?;
        c.vector_level.take_if(|level| *level == VectorLevel::Auto);
        let workers = cluster::workers(c, engine, strategy)?;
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
        c.init.take_if(|init| *init == Init::default());
        c.clip.take_if(|most| *most == f64::INFINITY);
        c.warmup.take_if(|epochs| *epochs == 0.0);
        c.average.take_if(|average| *average == Average::default());
        if rule.is_newton() {
            clear_for_newton(c, strategy)?;
        } else {
            fill_steps(c)?;
        }
        let curve = c.schedule.as_ref().map_or(Curve::Constant, |schedule| schedule.curve);
        if matches!(curve, Curve::Armijo { .. }) {
            check_armijo(&rule, strategy, &method)?;
        }
        c.intercept_step.take_if(|factor| *factor == 1.0);
        if let Some(why) = obstacle_to_intercept_step(c) {
            unused(&mut c.intercept_step, 1.0, "intercept-step", why)?;
        }
        c.epochs = budget_in_epochs(c);
        let ends_at_target = c.lr == Some(Lr::Auto) && c.stop_at_target == Some(true);
        Ok(Self {
            warnings: replay::warnings(given, c, kernels),
            kernels,
            rule,
            curve,
            lr: c.lr,
            tune_for: c.tune_for.take().unwrap_or(
                if c.lr == Some(Lr::Auto) && c.early_stop.is_some() {
                    TuneFor::Validation
                } else if ends_at_target {
                    TuneFor::Target
                } else {
                    TuneFor::Final
                },
            ),
            batching: match (c.total_batch, c.batch) {
                (Some(total), _) => Batching::Total(total),
                (None, Some(BatchSize::Rows(rows))) => Batching::Each(rows),
                (None, _) => Batching::Full,
            },
            order: c.order.unwrap_or_default(),
            strategy,
            workers,
            shard: c.shard.unwrap_or_default(),
            pin: c.pin.unwrap_or_default(),
            engine,
            cluster,
            machine: c.machine.clone(),
            method,
            init: c.init.clone().unwrap_or_default(),
            clip: c.clip,
            intercept_step: c.intercept_step,
            warmup: c.warmup.unwrap_or(0.0),
            average: c.average.unwrap_or_default(),
            replay: c.replay.clone(),
            keeps_record: c.keeps_record,
            limits: Limits {
                epochs: c.epochs.unwrap_or(f64::INFINITY),
                max_seconds: c.max_seconds,
                tol: c.tol,
                early_stop: c.early_stop,
                is_replay: c.replay.is_some(),
                target_gap: filled(&mut c.target_gap, 0.01),
                stop_at_target: filled(&mut c.stop_at_target, false),
            },
            seed: filled(&mut c.seed, 0),
            resolved: config,
        })
    }

    /// Whether `--intercept-step` could be added to these settings, as far as the run's own go.
    pub fn could_scale_intercept_step(&self) -> bool {
        self.intercept_step.is_none()
            && self.replay.is_none()
            && obstacle_to_intercept_step(&self.resolved).is_none()
    }

    /// Whether Hogwild's workers write the parameters themselves. Otherwise it runs as async, with a server.
    pub fn has_races(&self) -> bool {
        has_races(&self.resolved)
    }

    /// The same strategy on one worker with this batch, which has nobody to wait for.
    pub fn alone(&self, batch: usize) -> Result<Self> {
        let mut c = self.resolved.clone().workers(1).batch(batch);
        (c.total_batch, c.slow, c.speeds, c.sample, c.pin, c.compensate) = Default::default();
        if matches!(self.strategy, Kind::Sync(_)) {
            c.strategy = Some(Strategy::SYNC);
        }
        // No buffer may outlast the run.
        c.epochs = c.epochs.map(|epochs| epochs * self.workers as f64);
        Self::new(&c)
    }

    /// Under MPI, who keeps which rows.
    pub fn sharding(&self) -> Option<Sharding> {
        (self.engine == Engine::Mpi).then_some(Sharding {
            shard: self.shard,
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
        if let Some(machine) = &self.machine {
            record.insert("machine".to_owned(), machine.identity().into());
        }
        record
    }

    /// The settings that repeat this run, given the step size that it used.
    pub fn record(&self, lr: Option<f64>) -> Map<String, Value> {
        Config { lr: lr.map(Lr::Fixed), ..self.resolved.clone() }.record()
    }
}

/// None if only another budget ends the run.
pub(super) fn budget_in_epochs(c: &Config) -> Option<f64> {
    c.epochs.or(c.max_seconds.is_none().then_some(DEFAULT_EPOCHS))
}

/// For a problem with no validation rows.
pub(crate) fn check_needs_no_validation(early_stop: Option<f64>, tune_for: TuneFor) -> Result<()> {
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

fn clear_for_newton(c: &mut Config, strategy: Kind) -> Result<(), Refusal> {
    if strategy != Kind::Serial {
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
