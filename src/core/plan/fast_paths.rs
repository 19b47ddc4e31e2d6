//! The one place that chooses a run's shortcuts.

use super::{BatchPlan, Engine, Plan};
use crate::core::kernel::LANES;
use crate::core::method::AnyMethod;
use crate::core::objective::Outline;
use crate::core::rule::AnyRule;
use crate::core::schedule::Curve;
use crate::core::step::{FastPaths, Fused, MOST_TERMS, RoundPath};
use crate::core::strategy::Kind;

/// A reduce-scatter has the workers meet twice in a round. With fewer than this, that costs more than it saves.
const FEWEST_SCATTERED: usize = 4;

impl Plan {
    /// Whether the simulator's clock may drop or cancel a job.
    fn may_lose_jobs(&self) -> bool {
        let by_strategy = match self.strategy {
            Kind::Sync(rounds) => rounds.spare > 0 || rounds.timeout.is_some(),
            Kind::Async { max_staleness, .. } => max_staleness.is_some(),
            _ => false,
        };
        let is_timed =
            self.engine == Engine::Sim && self.machine.is_none() && self.replay.is_none();
        is_timed && (by_strategy || self.cluster.has_absences())
    }

    /// Whether its runs at several step sizes can be made in lanes: they meet the same events, and every
    /// operation takes each parameter by itself.
    pub fn takes_lanes(&self, outline: &Outline<'_>) -> bool {
        let is_one_thread = self.engine == Engine::Sim
            || (self.engine == Engine::Threads
                && self.strategy == Kind::Serial
                && !self.cluster.has_pauses());
        let own_step_size = matches!(self.curve, Curve::Armijo { .. } | Curve::BoldDriver { .. });
        is_one_thread
            && outline.form.linear().is_some()
            && self.method.method == AnyMethod::default()
            && self.method.is_plain()
            && self.rule.is_built_in() && !self.rule.is_newton()
            && self.clip.is_none()
            // A sparse difference holds only what has moved, which is not the same in every lane.
            && !(outline.shape.sparse && self.method.local.is_some())
            && !(own_step_size || self.keeps_record)
    }

    pub fn fast_paths(&self, outline: &Outline<'_>, batch_plan: &BatchPlan) -> FastPaths {
        let (method, shape) = (&self.method, outline.shape);
        let is_plain = method.is_plain() && !matches!(self.curve, Curve::Armijo { .. });
        let is_one_step = is_plain && method.local.is_none();
        let is_sparse_sgd = shape.sparse && self.clip.is_none() && self.rule == AnyRule::default();
        let has_replica = !shape.sparse
            || is_sparse_sgd
                && outline.form.linear().is_some()
                && batch_plan.batches.iter().all(|batch| *batch <= MOST_TERMS);
        // Only a server can count touches. An owner's piece of a dense vector has no rates to shrink by.
        let needs_server = !is_plain || self.counts_touches(outline);
        let can_scatter = shape.parameters() / shape.lanes >= LANES * self.workers
            && (shape.sparse || outline.penalty.l1 == 0.0);
        let has_stateless_worker = is_plain
            && !method.method.keeps_slopes()
            && !method.protocol.has_own_models()
            && (method.local.is_none()
                || self.rule.compiled().is_some_and(|rule| rule.planes() == 0));
        FastPaths {
            // Hogwild makes room for a pause job by job, but a serial run cannot.
            in_place: is_one_step && !(self.strategy == Kind::Serial && self.cluster.has_pauses()),
            fused: match self.clip.is_none()
                && outline.weights.is_none()
                && (shape.sparse || self.intercept_step.is_none())
            {
                true if is_sparse_sgd && outline.penalty.is_linear() => Fused::Batches,
                true => Fused::Rows,
                false => Fused::None,
            },
            direct_gradient: method.is_plain()
                && method.local.is_none()
                && !shape.sparse
                && !method.protocol.keeps_reads,
            partial_reads: method.traits.has_plain_worker
                && shape.sparse
                && !method.protocol.is_dense,
            unseen_arrivals: method.traits.has_plain_server && !method.compensates(),
            deferred: self.may_lose_jobs() && has_stateless_worker && !shape.sparse,
            rounds: match self.engine {
                _ if needs_server || !self.strategy.is_lockstep() => RoundPath::General,
                // An all-reduce sums in an order of its own, which no replay could follow.
                Engine::Mpi if !shape.sparse && !self.keeps_record => RoundPath::AllReduce,
                Engine::Mpi => RoundPath::General,
                _ if self.workers >= FEWEST_SCATTERED && can_scatter => RoundPath::Scattered,
                _ if is_one_step && has_replica && self.workers <= MOST_TERMS => RoundPath::Direct,
                _ => RoundPath::General,
            },
        }
    }
}
