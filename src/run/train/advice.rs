//! Why a run went wrong or was slow, and what to try.

use super::runner::Runner;
use crate::core::method::CompensationKind;
use crate::core::metrics::{Measured, Stop, Warning, WarningKind, tail_mean};
use crate::core::step::Merge;
use crate::run::settings::Lr;

use crate::support::text::figure;

/// A warning, if the run diverged or ended worse than it began.
pub(super) fn on_instability(
    runner: &Runner<'_>,
    lr: Option<f64>,
    run: &Measured,
) -> Option<Warning> {
    let (first, last) = (run.trace.first()?, run.trace.last()?);
    let is_worse = |tail: f64| tail > first.objective && first.gap.is_some();
    let (kind, what) = match run.stop {
        Stop::Diverged => (WarningKind::Diverged, format!("diverged by epoch {:.3}", last.epoch)),
        Stop::Interrupted => return None,
        _ if tail_mean(&run.trace, |point| Some(point.objective)).is_some_and(is_worse) => {
            (WarningKind::Unstable, "ended worse than it began".to_owned())
        }
        _ => return None,
    };
    let plan = &runner.plan;
    let mut message = format!("the run {what}: the step size {:e} is likely too large. ", lr?);
    message += match plan.lr {
        Some(Lr::Auto) => "Its trials survived on other seeds, so give a smaller --lr",
        _ => "Try a smaller --lr, or --lr auto",
    };
    // A replay keeps the record's preparation and merging, and ratings have no preparation.
    let (data, model) = (runner.problem.data(), &runner.problem.plan.model);
    let is_free = plan.replay.is_none();
    if is_free
        && runner.problem.rows().is_some()
        && !model.reads_ratings()
        && matches!(data.prep.as_str(), "none" | "center")
    {
        message += match (data.sparse, model.intercept) {
            (true, _) => {
                "; if some rows are far longer than others, --prep unit-rows allows larger steps"
            }
            (false, true) => {
                "; if the columns' scales differ, --prep standardize allows larger steps"
            }
            (false, false) => "; if the columns' scales differ, --prep scale allows larger steps",
        };
    }
    if plan.workers > 8
        && !plan.strategy.policy(plan.workers).barrier
        && plan.method.compensation == CompensationKind::None
    {
        message += "; stale updates need smaller steps than fresh ones";
        if !plan.method.traits.needs.own_update && !plan.has_races {
            message += ", or --compensate inverse";
        }
    }
    if is_free && plan.method.local.as_ref().is_some_and(|local| local.merge == Merge::Sum) {
        message += "; summed differences overshoot as workers are added, unlike --merge mean";
    }
    if plan.method.local.as_ref().is_some_and(|local| local.outer_lr > 1.0) {
        message += "; --outer-lr above 1 overshoots too";
    }
    Some(Warning::new(kind, message))
}

/// A warning, if the run used up rows and made no update.
pub(super) fn on_no_update(run: &Measured) -> Option<Warning> {
    let last = run.trace.last().filter(|last| last.updates == 0 && last.epoch > 0.0)?;
    let message = format!(
        "the run made no update by epoch {}: the server held or dropped every message that arrived. \
         If it waits for a full buffer or for a slow worker, give it more --epochs",
        figure(last.epoch)
    );
    Some(Warning::new(WarningKind::NoUpdate, message))
}

/// Advice, if a given step size is held down by the intercept. See [`RowProblem::intercept_step`](super::rows::RowProblem::intercept_step).
pub(super) fn on_intercept(runner: &Runner<'_>) -> Option<String> {
    let rows = runner.problem.rows().filter(|_| runner.plan.could_scale_intercept_step())?;
    Some(format!(
        "every row moves the intercept, far more than any weight, which holds the step size down; \
         --lr auto would add --intercept-step {}",
        rows.intercept_step()?
    ))
}

/// A warning, unless the ranks' vector `levels` are all the same.
pub(super) fn on_vector_levels(levels: &[String]) -> Option<Warning> {
    let rank = levels.iter().position(|level| *level != levels[0])?;
    let message = format!(
        "rank 0 uses {} instructions and rank {rank} uses {}, so they round differently, and a replay \
         cannot end on the same bits; give all ranks the same --vector-level",
        levels[0], levels[rank]
    );
    Some(Warning::new(WarningKind::Rounding, message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_at_different_vector_levels_are_named() {
        let warning = |levels: [&str; 3]| on_vector_levels(&levels.map(str::to_owned));
        assert_eq!(warning(["avx2"; 3]), None);
        assert!(warning(["avx2", "avx2", "neon"]).unwrap().message.contains("rank 2 uses neon"));
    }
}
