//! Runs that differ only in their step size, made together with one in each lane of a vector.

use super::runner::{Attempt, Runner, bytes_needed};
use crate::core::cluster::{Cluster, Compute};
use crate::core::kernel::lanes::FEW_LANES;
use crate::core::kernel::{Floats, LANES};
use crate::core::metrics::{Measured, Observer};
use crate::core::plan::Engine;
use crate::core::step::Task;
use crate::core::strategy::Kind;
use crate::run::settings::Checked;
use crate::support::error::Result;
use crate::support::machine::Pin;
use crate::support::memory;

/// Beyond this, runs are made one by one. It is fixed, so that results do not depend on the machine.
const MOST_BYTES: f64 = 1e9;
/// Up to so many values a row, bookkeeping is much of a step, and all the lanes cost about three runs.
const NARROW: usize = 256;
/// About what one core keeps to itself.
const CACHE_BYTES: usize = 1 << 20;

impl Runner<'_> {
    /// Whether so many `runs` of its own plan are worth making in lanes. Real seconds would mean nothing there.
    pub fn gains_from_lanes(&self, runs: usize) -> bool {
        let fewest = if self.objective.outline().values_per_row <= NARROW { 3 } else { LANES / 2 };
        // The lanes would share one count of races.
        self.plan.engine == Engine::Sim
            && !self.plan.has_races
            && self.plan.conflict_free.is_none()
            && runs >= fewest
            && self.fits_lanes(&self.plan, LANES)
    }

    /// A plan that takes the same steps as its own, on one thread and in lanes, if there is one.
    pub(super) fn trial_plan(&self) -> Option<Checked> {
        let mut plan = self.plan.clone();
        plan.conflict_free = None;
        if plan.engine == Engine::Threads {
            (plan.pin, plan.keeps_record) = (Pin::None, false);
            if plan.workers == 1
                && plan.method.local.is_none()
                && plan.strategy.policy(1).quorum == 1
            {
                (plan.strategy, plan.has_races, plan.cluster) =
                    (Kind::Serial, false, Cluster::default());
            } else if plan.strategy.is_lockstep() {
                plan.engine = Engine::Sim;
                plan.cluster.compute.get_or_insert_with(Compute::default);
            }
        }
        plan.keeps_record = false;
        self.fits_lanes(&plan, self.trial_lanes()).then_some(plan)
    }

    /// How many trials share a pass.
    pub(super) fn trial_lanes(&self) -> usize {
        let shape = self.objective.outline().shape;
        if shape.sparse && shape.blocks * LANES * size_of::<f32>() > CACHE_BYTES {
            FEW_LANES
        } else {
            LANES
        }
    }

    fn fits_lanes(&self, plan: &Checked, lanes: usize) -> bool {
        let outline = self.objective.outline();
        let bytes = outline
            .in_lanes(lanes)
            .map_or(f64::INFINITY, |all| bytes_needed(&all, plan, &self.batch_plan));
        plan.takes_lanes(&outline)
            && bytes <= MOST_BYTES
            && memory::check(bytes, String::new).is_ok()
    }

    /// A run for each of up to [`LANES`] step sizes. See [`Monitor::in_lanes`](crate::core::metrics::Monitor::in_lanes)
    /// for `patience`.
    pub(super) fn run_in_lanes(
        &self,
        plan: &Checked,
        lrs: &[f64],
        attempt: Attempt,
        patience: Option<f64>,
        observer: &dyn Observer,
    ) -> Result<Vec<Measured>> {
        let (outline, rule) = (self.objective.outline(), plan.rule.compiled());
        let lanes = if outline.shape.sparse && lrs.len() <= FEW_LANES { FEW_LANES } else { LANES };
        let (all, rule) = outline.in_lanes(lanes).zip(rule).expect("the plan takes lanes");
        let initial = Floats::in_lanes(&self.initial(plan)?[..outline.shape.parameters()], lanes);
        let factors =
            std::array::from_fn(|lane| lrs.get(lane % lanes).map_or(0.0, |lr| *lr as f32));
        let task = Task { factors, ..self.task_on(all, plan, rule, &initial) };
        let each = lrs.iter().map(|lr| (*lr as f32, self.monitor(plan, attempt, &())));
        let monitor = self.monitor(plan, attempt, observer).in_lanes(lanes, each, patience);
        let mut runs = self.execute(plan, task, 1.0, monitor)?.into_lanes();
        runs.iter_mut().find_map(|run| run.failure.take()).map_or(Ok(runs), Err)
    }
}
