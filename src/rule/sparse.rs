//! The fused loop for sparse rows: one step for each row, in place, on plain memory or atomics.

use std::array::from_fn;
use std::sync::atomic::AtomicU64;

use super::{FusedSteps, Rule};
use crate::kernel::sparse::Rows;
use crate::kernel::{FloatCell, InPlace, cells, count_commit, prefetch_at, update_exactly};

/// Past this much in parameters, state and rates, the next row's are prefetched. The parameters
/// alone gain nothing, since the loads of a dot product overlap anyway.
const CACHE_BYTES: usize = 2 << 20;

pub(super) fn descend<R: Rule<STATE>, const STATE: usize>(
    rule: &R,
    steps: FusedSteps<'_>,
    rows: Rows<'_>,
    store: InPlace<'_>,
) {
    match store {
        InPlace::Plain { w, state } => {
            run(rule, steps, rows, [cells(w), cells(state)], None, overwrite::<R, _, STATE>)
        }
        InPlace::Shared { w, state, commits, retries: None } => {
            run(rule, steps, rows, [w, state], Some(commits), overwrite::<R, _, STATE>)
        }
        InPlace::Shared { w, state, commits, retries: Some(retries) } => {
            run(rule, steps, rows, [w, state], Some(commits), |coefficients, g, w, state| {
                let step = update_exactly(state, retries, |state| R::step(coefficients, g, state));
                *retries += w.subtract_exactly(step);
            });
        }
    }
}

#[inline(always)]
fn overwrite<R: Rule<STATE>, C: FloatCell, const STATE: usize>(
    coefficients: R::Coefficients,
    g: f32,
    w: &C,
    cells: [&C; STATE],
) {
    let mut state = from_fn(|plane| cells[plane].get());
    let step = R::step(coefficients, g, &mut state);
    w.set(w.get() - step);
    cells.iter().zip(state).for_each(|(cell, value)| cell.set(value));
}

#[inline(always)]
fn run<R: Rule<STATE>, C: FloatCell, const STATE: usize>(
    rule: &R,
    steps: FusedSteps<'_>,
    rows: Rows<'_>,
    [w, state]: [&[C]; 2],
    commits: Option<&AtomicU64>,
    mut apply: impl FnMut(R::Coefficients, f32, &C, [&C; STATE]),
) {
    let FusedSteps { model, rows: batch, rates, lr, weight, intercept_step, mut t, t_per_step } =
        steps;
    let planes: [&[C]; STATE] = from_fn(|plane| &state[plane * w.len()..][..w.len()]);
    let intercept = model.intercept.then_some(model.features);
    let vectors = 1 + STATE + usize::from(rates.is_some());
    let outgrows_cache = vectors > 1 && vectors * size_of_val(w) > CACHE_BYTES;
    let mut later = batch.drawn.rows.iter().skip(1);
    rows.for_each(batch.drawn, |row| {
        if let Some(next) = outgrows_cache.then(|| later.next()).flatten() {
            for at in rows.row(*next).columns.iter().map(|at| *at as usize) {
                [w].iter().chain(&planes).for_each(|cells| prefetch_at(cells, at));
                rates.into_iter().for_each(|rates| prefetch_at(rates, at));
            }
        }
        let p = row.dot(|at| w[at].get()) + intercept.map_or(0.0, |at| w[at].get());
        let (slope, coefficients) = (weight * model.loss.slope(p, row.label), rule.prepare(lr, t));
        t += t_per_step;
        let mut step =
            |at: usize, g: f32| apply(coefficients, g, &w[at], from_fn(|plane| &planes[plane][at]));
        match rates.map(|rates| &rates[..w.len()]) {
            None => row.entries().for_each(|(at, x)| step(at, slope * x)),
            Some(rates) => row.entries().for_each(|(at, x)| {
                step(at, (slope * x + rates[at] * w[at].get()) / (1.0 + lr * rates[at]));
            }),
        }
        if let Some(at) = intercept {
            step(at, intercept_step * slope);
        }
        commits.into_iter().for_each(count_commit);
    });
}
