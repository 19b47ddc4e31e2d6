//! Runs Newton's method, on one thread. A step sees every row, so it counts as an epoch.

use super::RowProblem;
use crate::core::engine::pool_for;
use crate::core::kernel::Floats;
use crate::core::metrics::{Clock, Measured, Monitor, Stamp, Stop};
use crate::problem::solve::{Convergence, Newton};
use crate::support::error::{Result, refuse};

/// Products with the Hessian that one step may take.
const MOST_PASSES: usize = 1000;

pub(crate) fn newton(
    problem: &RowProblem,
    mut monitor: Monitor<'_>,
    initial: &[f32],
) -> Result<Measured> {
    let pool = pool_for(1)?;
    let Some(model) = problem.model().glm() else {
        refuse!("--rule newton needs a smooth convex objective");
    };
    let mut newton = Newton::new(&problem.loaded.train, model, problem.plan.penalty)?;
    newton.move_to(initial);
    let (mut clock, mut stamp) = (Clock::default(), Stamp::default());
    loop {
        let w: Vec<f32> = newton.w.iter().map(|w| *w as f32).collect();
        monitor.visit(stamp, u64::MAX, |copy| *copy = Floats::copy_of(&w));
        monitor.settle();
        monitor.report();
        if monitor.is_stopping() {
            return Ok(monitor.finish());
        }
        let progress = pool.install(|| clock.charge(|| newton.exact_step(MOST_PASSES)));
        if matches!(progress, Convergence::Solved | Convergence::Stuck) {
            monitor.stop_for(Stop::Tolerance);
        }
        let rows = stamp.rows + monitor.grid.epoch_rows;
        stamp = Stamp { rows, updates: stamp.updates + 1, seconds: clock.seconds(), ..stamp };
    }
}
