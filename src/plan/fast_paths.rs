//! The one place that chooses a run's shortcuts.

use super::{BatchPlan, Plan};
use crate::kernel::LANES;
use crate::model::Model;
use crate::rule::AnyRule;
use crate::schedule::Curve;
use crate::step::{FastPaths, MOST_TERMS};
use crate::strategy::Kind;

/// A reduce-scatter has the workers meet twice in a round. With fewer than this, that costs more than it saves.
const FEWEST_SCATTERED: usize = 4;

impl Plan {
    pub fn fast_paths(&self, model: &dyn Model, batch_plan: &BatchPlan) -> FastPaths {
        let shape = model.shape();
        let (method, searches) = (&self.method, matches!(self.curve, Curve::Armijo { .. }));
        // Hogwild makes room for a pause job by job, but a serial run cannot.
        let is_paused = self.strategy == Kind::Serial && self.cluster.has_pauses();
        let is_one_step = method.is_plain() && method.local.is_none() && !searches;
        let fused_batches = self.clip.is_none() && self.rule == AnyRule::default() && shape.sparse;
        let has_replica = !shape.sparse
            || fused_batches
                && model.as_linear().is_some()
                && batch_plan.batches.iter().all(|batch| *batch <= MOST_TERMS);
        FastPaths {
            in_place: is_one_step && !is_paused,
            fused: self.clip.is_none() && (shape.sparse || self.intercept_step.is_none()),
            fused_batches,
            serial_batches: fused_batches && is_one_step && self.strategy == Kind::Serial,
            direct_gradient: method.is_plain()
                && method.local.is_none()
                && !shape.sparse
                && !method.protocol.keeps_reads,
            partial_reads: method.traits.has_plain_worker
                && shape.sparse
                && !method.protocol.is_dense,
            unseen_arrivals: method.traits.has_plain_server && !method.compensates(),
            direct_rounds: is_one_step && has_replica && self.workers <= MOST_TERMS,
            scattered_rounds: method.is_plain()
                && !searches
                && self.workers >= FEWEST_SCATTERED
                && shape.parameters() >= LANES * self.workers,
            // An all-reduce sums in an order of its own, which no replay could follow. Nor may the ranks
            // of a line search differ by even a rounding.
            all_reduce: self.engine == super::Engine::Mpi
                && self.strategy.is_lockstep()
                && method.is_plain()
                && !shape.sparse
                && !self.keeps_record
                && !searches,
        }
    }
}
