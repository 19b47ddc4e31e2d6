//! Checking a method's needs against the other settings, and what follows from them.

use super::cluster::NEEDS_WORKERS;
use super::run::has_races;
use super::{Config, Refusal, filled, unused};
use crate::core::cluster::{Graph, Topology};
use crate::core::compress::Compressor;
use crate::core::method::{AnyMethod, Compensation, CompensationKind, Feedback, Traits};
use crate::core::plan::{Engine, LocalPlan, MethodPlan};
use crate::core::rule::AnyRule;
use crate::core::schedule::Curve;
use crate::core::step::{Merge, Protocol};
use crate::core::strategy::{Kind, Strategy};
use crate::problem::model::Family;
use crate::support::error::refuse;

impl MethodPlan {
    pub(super) fn new(
        c: &mut Config,
        engine: Engine,
        strategy: Kind,
        workers: usize,
    ) -> Result<Self, Refusal> {
        // The default is not recorded, so that stored studies still know their runs.
        c.method.take_if(|method| *method == AnyMethod::default());
        let method = c.method.clone().unwrap_or_default();
        let mut traits = method.traits()?;
        let (needs, has_rounds) = (traits.needs, strategy.policy(workers).barrier);
        check_strategy(&method, traits, engine, strategy)?;
        let why = format!("under --method {method}");
        if method.keeps_slopes() {
            check_saga(c, &method, engine, strategy)?;
        }

        if needs.neighbours && super::cluster::has_absences(c) {
            refuse!("--method {method} mixes with neighbours, which must always be present");
        }
        let graph = match needs.neighbours {
            true => Some(Graph::new(filled(&mut c.topology, Topology::Ring), workers)),
            false => unused(
                &mut c.topology,
                Topology::Ring,
                "topology",
                &format!("{why}, which has a server"),
            )
            .map(|()| None)?,
        };
        traits.has_plain_server &= graph.is_none();
        let compensation = compensation(c, traits, &why, strategy)?;
        let compression = compression(c, traits, &why, strategy)?;
        let skips_zeros =
            compression.is_some() && traits.has_plain_worker && traits.has_plain_server;
        traits.has_plain_server &= !matches!(compression, Some((_, Feedback::Ef21)));
        let mixes = needs.neighbours || (needs.served_models && !has_rounds);
        let recipients = match &graph {
            Some(graph) if has_rounds => graph.degree(),
            // The neighbour sends its own vectors back.
            Some(graph) => 2 * graph.degree().min(1),
            None => {
                usize::from(compression.is_some() || !(strategy == Kind::Serial || has_races(c)))
            }
        };
        let protocol = Protocol {
            recipients,
            degrees: graph.as_ref().filter(|_| has_rounds).and_then(Graph::degrees),
            keeps_models: needs.own_models && !mixes,
            codec: compression
                .as_ref()
                .map(|(compressor, feedback)| compressor.codec(*feedback != Feedback::None)),
            method: method.to_string(),
            vectors: needs.vectors,
            keeps_reads: needs.reads || (compensation.needs_reads() && !has_rounds),
            mixes,
            reports_mean: needs.neighbours,
            skips_zeros,
            sends_changes: mixes && !has_rounds,
            is_dense: compression.is_some() || !(traits.has_plain_server || needs.sparse),
            own_update: needs.own_update,
        };
        let local = local_steps(c, traits, &why, strategy)?;
        if method.is_fedprox() && local.as_ref().is_some_and(|local| local.steps == 1) {
            let why =
                "as fedprox with one local step, which is plain SGD: give --local-steps 2 or more";
            return Err(Refusal::idle("method", why));
        }
        if needs.own_steps || (needs.own_update && traits.has_plain_worker && local.is_none()) {
            unused(
                &mut c.rule,
                AnyRule::default(),
                "rule",
                &format!("{why}, which takes its own steps"),
            )?;
        }
        Ok(Self { method, traits, graph, compensation, compression, local, protocol, has_rounds })
    }
}

fn check_strategy(
    method: &AnyMethod,
    traits: Traits,
    engine: Engine,
    strategy: Kind,
) -> Result<(), Refusal> {
    let needs = traits.needs;
    let is_plain_async = strategy == Strategy::ASYNC.0;
    match (needs.rounds, strategy) {
        (Some(true), Kind::Sync(_)) | (Some(false), Kind::Async { buffer: 1, .. }) => {}
        (None, Kind::Sync(_) | Kind::Async { .. }) => {}
        (None, _) if needs.sync_or_async || needs.neighbours => refuse!(
            "--method {method} is defined for workers that exchange messages freely or in rounds: use --strategy sync or async"
        ),
        (None, _) => {}
        (Some(true), _) => {
            refuse!("--method {method} works in rounds, so it needs --strategy sync")
        }
        (Some(false), _) => {
            refuse!(
                "--method {method} takes arrivals one by one, so it needs --strategy async, with no buffer"
            )
        }
    }
    if needs.own_update && !needs.neighbours && traits.has_plain_server {
        refuse!("--method {method} declares an update of its own, so it must have a server's half");
    } else if needs.neighbours && (traits.has_plain_worker || !traits.has_plain_server) {
        refuse!(
            "--method {method} mixes with neighbours, so it must have a worker's half and no server's half"
        );
    } else if needs.neighbours && !(strategy == Strategy::SYNC.0 || is_plain_async) {
        refuse!(
            "--method {method} has no server to sample, count or drop arrivals: use --strategy sync or async, with no options"
        );
    } else if matches!(strategy, Kind::Hogwild(_))
        && engine == Engine::Threads
        && (!traits.has_plain_server || needs.vectors > 1)
    {
        refuse!(
            "--method {method} needs a server, which Hogwild's threads do not have: use --strategy async"
        );
    }
    Ok(())
}

fn check_saga(
    c: &mut Config,
    method: &AnyMethod,
    engine: Engine,
    strategy: Kind,
) -> Result<(), Refusal> {
    if let Some(model) = c.model.as_ref().filter(|model| !matches!(model.family, Family::Linear)) {
        refuse!(
            "--method {method} keeps one slope for each row, so it needs --model linear, not {model}"
        );
    } else if engine == Engine::Sim
        && matches!(strategy, Kind::Sync(_) | Kind::Async { buffer: 2.., .. })
    {
        refuse!(
            "--method {method} applies each batch by itself: use --strategy async with no buffer, ssp or --delay"
        );
    } else if engine == Engine::Mpi
        || (engine == Engine::Threads && !matches!(strategy, Kind::Serial | Kind::Hogwild(_)))
    {
        refuse!(
            "--method {method} keeps its slopes in shared memory: use --strategy serial, hogwild or conflict-free, or --engine sim"
        );
    } else if engine == Engine::Threads
        && (c.compute.is_some()
            || c.slow.is_some()
            || c.speeds.is_some()
            || c.cluster.is_some()
            || c.keeps_record)
    {
        refuse!(
            "--method {method} takes its steps in place on threads, with no jobs to pause or record: add --engine sim"
        );
    } else if c
        .schedule
        .as_ref()
        .is_some_and(|schedule| matches!(schedule.curve, Curve::Armijo { .. }))
    {
        refuse!(
            "--schedule armijo searches along a batch's own gradient, which --method {method} does not follow"
        );
    }
    unused(
        &mut c.clip,
        f64::INFINITY,
        "clip",
        &format!("under --method {method}, which never forms a batch's gradient"),
    )
}

fn compensation(
    c: &mut Config,
    traits: Traits,
    method: &str,
    strategy: Kind,
) -> Result<CompensationKind, Refusal> {
    let why = match strategy {
        _ if strategy.is_lockstep() => {
            "where no update is stale: use --strategy async or ssp, or --delay"
        }
        _ if has_races(c) => {
            "under Hogwild, whose threads do not know their staleness: use --strategy async"
        }
        _ if traits.needs.own_update => method,
        _ => return Ok(filled(&mut c.compensate, Compensation::default()).kind),
    };
    unused(&mut c.compensate, Compensation::default(), "compensate", why)?;
    Ok(CompensationKind::None)
}

fn compression(
    c: &mut Config,
    traits: Traits,
    method: &str,
    strategy: Kind,
) -> Result<Option<(Compressor, Feedback)>, Refusal> {
    let obstacle = if has_races(c) {
        Some("under Hogwild, whose threads send no messages: use --strategy async")
    } else if c.method.as_ref().is_some_and(AnyMethod::keeps_slopes)
        || c.rule.as_ref().is_some_and(AnyRule::is_newton)
    {
        Some("under saga, svrg or newton, which send no messages")
    } else {
        None
    };
    if let Some(why) = obstacle {
        unused(&mut c.compress, Compressor::default(), "compress", why)?;
    }
    c.compress.take_if(|compressor| *compressor == Compressor::default());
    let Some(compressor) = c.compress.clone() else {
        return unused(&mut c.feedback, Feedback::Classic, "feedback", "without --compress")
            .map(|()| None);
    };
    let feedback = filled(&mut c.feedback, Feedback::Classic);
    if traits.needs.own_update {
        refuse!(
            "--compress is defined for gradients and differences, which workers do not send {method}"
        );
    } else if feedback == Feedback::Ef21 && !matches!(strategy, Kind::Sync(_)) {
        refuse!(
            "--feedback ef21 averages the workers' estimates in rounds, so it needs --strategy sync"
        );
    }
    Ok(Some((compressor, feedback)))
}

fn local_steps(
    c: &mut Config,
    traits: Traits,
    method: &str,
    strategy: Kind,
) -> Result<Option<LocalPlan>, Refusal> {
    let needs = traits.needs;
    if strategy == Kind::Serial || !needs.local_steps {
        unused(
            &mut c.local_steps,
            1,
            "local-steps",
            if needs.local_steps { NEEDS_WORKERS } else { method },
        )?;
    } else {
        c.local_steps.get_or_insert(1);
    }
    let usual_steps = c.local_steps.unwrap_or(1);
    let own = || c.cluster.iter().flat_map(|table| table.0.iter()).map(|row| row.local_steps);
    let has_own_steps = own().any(|steps| steps.is_some());
    if has_own_steps && !needs.local_steps {
        refuse!("--cluster has a column of local steps, which has no effect {method}");
    }
    let steps = own().map(|steps| steps.unwrap_or(usual_steps)).max().unwrap_or(usual_steps);
    let sends_differences = steps > 1
        || has_own_steps
        || (needs.local_steps && !traits.has_plain_worker)
        || needs.neighbours;
    if sends_differences && !needs.own_update {
        let outer_rule = filled(&mut c.outer_rule, AnyRule::default());
        if outer_rule.is_newton() {
            refuse!("--outer-rule: newton needs the objective, but gets only a difference");
        }
        let (merge, outer_lr) = (filled(&mut c.merge, Merge::Mean), filled(&mut c.outer_lr, 1.0));
        return Ok(Some(LocalPlan { steps, usual_steps, merge, outer_rule, outer_lr }));
    }
    let why = if needs.own_update || !needs.local_steps {
        method
    } else {
        "without --local-steps of 2 or more"
    };
    unused(&mut c.merge, Merge::Mean, "merge", why)?;
    unused(&mut c.outer_rule, AnyRule::default(), "outer-rule", why)?;
    unused(&mut c.outer_lr, 1.0, "outer-lr", why)?;
    let (merge, outer_rule) = Default::default();
    Ok(sends_differences.then_some(LocalPlan {
        steps,
        usual_steps,
        merge,
        outer_rule,
        outer_lr: 1.0,
    }))
}
