//! Batches of a linear model on sparse rows.

use super::{Loop, Scratch, Steps, Weights, zero_or_one};
use crate::kernel::FloatCell;
use crate::kernel::sparse::Rows;
use crate::model::Linear;

pub(super) struct Batches<'a> {
    pub steps: Steps<'a>,
    pub model: &'a Linear,
    pub rows: Rows<'a>,
    pub scratch: &'a mut Scratch,
}

/// Each column's L2 rate, beside the latest step that touched it: a column pays once in a step.
#[derive(Default)]
pub(super) struct Columns {
    entries: Vec<(f32, u32)>,
    step: u32,
}

impl Columns {
    #[inline(always)]
    fn begin_step(&mut self, rates: &[f32]) -> (&mut [(f32, u32)], u32) {
        if self.step == 0 || self.step == u32::MAX {
            (self.entries, self.step) = (rates.iter().map(|rate| (*rate, 0)).collect(), 0);
        }
        self.step += 1;
        (&mut self.entries, self.step)
    }
}

impl Loop for Batches<'_> {
    fn run<C: FloatCell>(
        self,
        Weights { w, mut subtract, end_step }: Weights<'_, C, impl FnMut(&C, f32), impl Fn()>,
    ) {
        let Self { steps, model, rows, scratch: Scratch { floats: slopes, columns, .. } } = self;
        let (lr, share, zero_or_one) = (steps.lr, steps.share(), zero_or_one());
        for drawn in steps.batches() {
            let intercept = if model.intercept { w[model.features].get() } else { 0.0 };
            slopes.clear();
            rows.for_each(drawn, |row| {
                slopes.push(
                    share * model.loss.slope(row.dot(|at| w[at].get()) + intercept, row.label),
                );
            });
            let scaled =
                drawn.rows.iter().zip(&*slopes).map(|(row, slope)| (rows.row(*row), lr * slope));
            match steps.task.penalty.rates().map(|rates| columns.begin_step(rates)) {
                None => scaled.for_each(|(row, step)| {
                    row.entries().for_each(|(at, x)| subtract(&w[at], step * x))
                }),
                Some((columns, this_step)) => {
                    let columns = &mut columns[..w.len()];
                    for (row, step) in scaled {
                        for (at, x) in row.entries() {
                            let (rate, touched_in) = &mut columns[at];
                            let is_new = std::mem::replace(touched_in, this_step) != this_step;
                            let unpaid = zero_or_one[usize::from(is_new)] * w[at].get();
                            let shrinkage = lr * *rate;
                            subtract(&w[at], (step * x + shrinkage * unpaid) / (1.0 + shrinkage));
                        }
                    }
                }
            }
            if model.intercept {
                let factor = steps.task.intercept_step.unwrap_or(1.0);
                subtract(&w[model.features], factor * lr * slopes.iter().sum::<f32>());
            }
            end_step();
        }
    }
}
