//! Each cell's step size, searched for once and kept in the folder.
//!
//! With no known optimum, the target depends on the best objective of the whole study. So a first search
//! of each cell aims at its lowest end, and a second at the target that the best of those sets.

use rayon::prelude::*;

use super::executor::{Executor, LoadedCell};
use crate::core::kernel::Kernels;
use crate::core::metrics::{Observer, Trial};
use crate::results::folder::{FORMAT, Tuned};
use crate::run::settings::{Checked, Lr, TuneFor};
use crate::run::train::Runner;
use crate::support::error::Result;
use crate::support::threads::in_pool;

impl Executor<'_> {
    /// `others` are the cells of the study's other parts, any of which may reach the best objective.
    pub fn tune_all<'p>(
        &self,
        cells: &mut Vec<LoadedCell<'p>>,
        others: Vec<LoadedCell<'p>>,
    ) -> Result<()> {
        let own = cells.len();
        cells.extend(others.into_iter().filter(lacks_a_target));
        each(cells, |cell| self.tune(cell))?;
        let least = Vec::from_iter(cells.iter().map(|cell| (cell.problem, least_objective(cell))));
        cells.truncate(own);
        each(cells, |cell| {
            let rivals = least.iter().filter(|(problem, _)| std::ptr::eq(*problem, cell.problem));
            match rivals.filter_map(|(_, least)| *least).reduce(f64::min) {
                Some(best) if lacks_a_target(cell) => self.tune_against(cell, best),
                _ => Ok(()),
            }
        })
    }

    /// Finds the cell's step size, if it has none.
    pub fn tune(&self, cell: &mut LoadedCell<'_>) -> Result<()> {
        let plan = Checked::new(&cell.config)?;
        if plan.lr == Some(Lr::Auto) && !self.is_interrupted() {
            cell.tuned = self.folder.find_current(&cell.tag.cell)?;
            if cell.tuned.is_none() {
                let (lr, tuning, warnings) = Runner::new(cell.problem, plan)?.tune(self)?;
                self.keep(cell, Tuned { format: FORMAT, lr, tuning, warnings })?;
            }
        }
        self.step("tuning", 1);
        Ok(())
    }

    /// The second search, with `best` in the optimum's place. The first one's step size stays if none arrives.
    fn tune_against(&self, cell: &mut LoadedCell<'_>, best: f64) -> Result<()> {
        let is_due =
            |tuned: &Tuned| tuned.tuning.target_objective.is_none() && !self.is_interrupted();
        let Some(mut tuned) = cell.tuned.clone().filter(is_due) else { return Ok(()) };
        let mut runner = Runner::new(cell.problem, Checked::new(&cell.config)?)?;
        let range = runner.objective.outline().constant - best;
        let level = best + runner.plan.limits.target_gap * range;
        if range > 0.0 && least_objective(cell).is_some_and(|own| own <= level) {
            runner.plan.measures.target = Some("objective".to_owned());
            runner.plan.limits.target_gap = level;
            let (lr, second, _) = runner.tune(self)?;
            if second.tuned_for == TuneFor::Target.to_string() {
                (tuned.lr, tuned.tuning.tuned_for) = (lr, second.tuned_for);
            }
            // Only first searches set the target, so that it is the same after an interruption.
            let later =
                second.trials.into_iter().map(|trial| Trial { least_objective: None, ..trial });
            tuned.tuning.trials.extend(later);
            tuned.tuning.epochs += second.epochs;
            tuned.tuning.seconds += second.seconds;
        }
        tuned.tuning.target_objective = Some(level);
        self.keep(cell, tuned)
    }

    fn keep(&self, cell: &mut LoadedCell<'_>, tuned: Tuned) -> Result<()> {
        let tuned = cell.tuned.insert(tuned);
        if self.is_interrupted() { Ok(()) } else { self.folder.save(&cell.tag.cell, tuned) }
    }
}

/// Simulated cells go in parallel. The others need the cores to themselves.
fn each<'p>(
    cells: &mut [LoadedCell<'p>],
    work: impl Fn(&mut LoadedCell<'p>) -> Result<()> + Sync,
) -> Result<()> {
    let (simulated, real): (Vec<_>, Vec<_>) = cells.iter_mut().partition(|cell| cell.is_simulated);
    in_pool(|| simulated.into_par_iter().with_max_len(1).try_for_each(&work))?;
    real.into_iter().try_for_each(work)
}

/// Whether its search aims at a target gap, on a problem that has no gap.
fn lacks_a_target(cell: &LoadedCell<'_>) -> bool {
    let aims_at_a_gap = |plan: Checked| {
        plan.lr == Some(Lr::Auto)
            && plan.tune_for == TuneFor::Target
            && plan.measures.target.is_none()
    };
    Checked::new(&cell.config).is_ok_and(aims_at_a_gap)
        && cell.problem.objective(Kernels::best()).outline().baseline.is_none()
}

/// Its trials' luckiest point. A report measures against their tails, which seldom lie lower, so the target
/// that was tuned for is at least as hard as the one that ranks.
fn least_objective(cell: &LoadedCell<'_>) -> Option<f64> {
    let trials = &cell.tuned.as_ref()?.tuning.trials;
    trials.iter().filter_map(|trial| trial.least_objective).reduce(f64::min)
}
