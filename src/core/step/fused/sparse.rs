//! Batches of a linear model on sparse rows.

use super::{Scratch, Steps, zero_or_one};
use crate::core::kernel::FloatCell;
use crate::core::kernel::sparse::Rows;
use crate::core::objective::Linear;
use crate::core::rule::{FusedLoop, Writer};

pub(in crate::core::step) struct SparseBatches<'a> {
    pub steps: Steps<'a>,
    pub model: Linear,
    pub rows: Rows<'a>,
    pub scratch: &'a mut Scratch,
}

/// Each column's rate, beside the latest step that touched it: a column pays once in a step.
#[derive(Default)]
pub(super) struct Columns {
    entries: Vec<(f32, u32)>,
    step: u32,
}

impl Columns {
    #[inline(always)]
    pub fn begin_step(&mut self, rates: impl Iterator<Item = f32>) -> (&mut [(f32, u32)], u32) {
        if self.step == 0 || self.step == u32::MAX {
            (self.entries, self.step) = (rates.map(|rate| (rate, 0)).collect(), 0);
        }
        self.step += 1;
        (&mut self.entries, self.step)
    }
}

impl FusedLoop for SparseBatches<'_> {
    fn run<W: Writer>(self, w: &[W::Cell], mut writer: W) {
        let Self { steps, model, rows, scratch: Scratch { floats: slopes, columns, .. } } = self;
        let ((updater, shrinkage), share, zero_or_one) =
            (steps.prescaled(), steps.first.lr * steps.share(), zero_or_one());
        for drawn in steps.batches() {
            let intercept = if model.intercept { w[model.features].get() } else { 0.0 };
            slopes.clear();
            let mut writes = usize::from(model.intercept);
            rows.for_each(drawn, |row| {
                writes += row.columns.len();
                slopes.push(
                    share * model.loss.slope(row.dot(|at| w[at].get()) + intercept, row.label),
                );
            });
            let scaled =
                drawn.rows.iter().zip(&*slopes).map(|(row, slope)| (rows.row(*row), *slope));
            match steps.task.rates.values().map(|rates| columns.begin_step(rates.iter().copied())) {
                None => scaled.for_each(|(row, slope)| {
                    row.entries()
                        .for_each(|(at, x)| writer.update(&updater, slope * x, None, &w[at]))
                }),
                Some((columns, this_step)) => {
                    let columns = &mut columns[..w.len()];
                    for (row, slope) in scaled {
                        for (at, x) in row.entries() {
                            let (rate, touched_in) = &mut columns[at];
                            let is_new = std::mem::replace(touched_in, this_step) != this_step;
                            let unpaid = zero_or_one[usize::from(is_new)] * w[at].get();
                            writer.update(
                                &updater,
                                slope * x,
                                Some((unpaid, shrinkage * *rate)),
                                &w[at],
                            );
                        }
                    }
                }
            }
            if model.intercept {
                let factor = steps.task.intercept_step.unwrap_or(1.0);
                writer.update(
                    &updater,
                    factor * slopes.iter().sum::<f32>(),
                    None,
                    &w[model.features],
                );
            }
            writer.end_step(writes);
        }
    }
}
