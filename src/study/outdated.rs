//! Which stored runs of an earlier release were wrong, so that a resumed study makes them again.

use serde::{Deserialize, Serialize};

use super::StoredRun;
use super::folder::Filed;
use crate::metrics::{Plateau, Stop, cost_to_reach, reached};
use crate::plan::Engine;
use crate::strategy::{Kind, Rounds};
use crate::train::{Outcome, REVISION, Runner};

/// Beyond this many rows, a batch's gradient in f32 could be off by more than 1e-4.
const LARGE_BATCH: usize = 20_000;
/// A smaller share of the clock is within the noise of a timing.
const NOTICEABLE: f64 = 0.05;

/// `superseded/*.json`: a run that was made again. Reports leave it out.
#[derive(Serialize, Deserialize)]
pub(super) struct Superseded(pub StoredRun);

impl Filed for Superseded {
    const SHELF: &str = "superseded";
}

/// What was wrong with `stored`, a run of `runner`'s settings, if anything was.
pub(super) fn fault(runner: &Runner<'_>, stored: &Outcome) -> Option<&'static str> {
    if stored.revision >= REVISION {
        return has_other_rows(runner, stored)
            .then_some("the last digits of its data have changed");
    }
    let plan = &runner.plan;
    let is_real = plan.engine == Engine::Threads;
    let stopped_wrongly = plan.limits.tol.is_some_and(|tol| {
        let Some((first, later)) = stored.trace.split_first() else { return false };
        let mut plateau = Plateau::new(tol, runner.is_exact(), *first);
        stored.stop == Stop::Tolerance
            && stored.lr.is_some()
            && !later.iter().any(|point| plateau.is_reached(*point))
    });
    let store_rule = plan.method.local.as_ref().map_or(&plan.rule, |local| &local.outer_rule);
    let has_state = store_rule.compiled().is_some_and(|rule| rule.planes() > 0);
    let evaluated_on_clock = is_real
        && matches!(
            plan.strategy,
            Kind::Async { .. } | Kind::Ssp { .. } | Kind::Sync(Rounds { spare: 1.., .. })
        )
        && runner.has_closed_form()
        && stored.overheads.evaluation > NOTICEABLE * stored.end.seconds;
    let faults = [
        (stopped_wrongly, "--tol stopped it while its objective was still moving"),
        (
            stored.lr.is_some()
                && runner.batch_plan.batches[0] > LARGE_BATCH
                && stored.data.prep == "none"
                && !stored.data.sparse,
            "the gradients of its large, uncentred batches were summed with too few digits",
        ),
        (
            is_real
                && plan.workers > 1
                && matches!(plan.strategy, Kind::Hogwild(sharing) if sharing.is_lossless)
                && has_state,
            "write=cas could lose writes to its rule's state",
        ),
        (evaluated_on_clock, "its seconds included evaluating its trace"),
    ];
    let own = faults.into_iter().find_map(|(applies, fault)| applies.then_some(fault));
    runner.problem.correction().or(own)
}

/// Whether the data has been edited in digits that the names of stored files do not depend on.
pub(super) fn has_other_rows(runner: &Runner<'_>, stored: &Outcome) -> bool {
    stored.revision >= REVISION && stored.data.fingerprint != runner.problem.data().fingerprint
}

/// Whether `stored` passed the target but did not stay stable, which tuning once overlooked.
pub(super) fn lost_the_target(stored: &Outcome, target: f64) -> bool {
    reached(&stored.trace, target).is_some()
        && cost_to_reach(&stored.trace, stored.stop, target).is_none()
}
