//! Batches of a linear model on sparse rows, in lanes.

use crate::core::rule::{Sgd, Updater};
use fearless_simd::{Simd, f32x4, f32x16};

use super::{Scratch, Steps};
use crate::core::kernel::lanes::{FEW_LANES, LaneVector, sparse_dot};
use crate::core::kernel::sparse::Rows;
use crate::core::kernel::{LANES, vectorized};
use crate::core::objective::Linear;

impl Steps<'_> {
    pub fn in_lanes(self, model: Linear, rows: Rows<'_>, w: &mut [f32], scratch: &mut Scratch) {
        vectorized!(self.task.kernels, |simd| match self.task.shape.lanes {
            LANES => self.at_width::<_, f32x16<_>, LANES>(simd, model, rows, w, scratch),
            _ => self.at_width::<_, f32x4<_>, FEW_LANES>(simd, model, rows, w, scratch),
        })
    }

    #[inline(always)]
    fn at_width<S: Simd, V: LaneVector<S>, const N: usize>(
        self,
        simd: S,
        model: Linear,
        rows: Rows<'_>,
        w: &mut [f32],
        scratch: &mut Scratch,
    ) {
        let (task, Scratch { floats: slopes, blocks: paying, columns, .. }) = (self.task, scratch);
        let ((updater, shrinkage), share) = (self.prescaled(), self.first.lr * self.share());
        slopes.resize(self.batch * N, 0.0);
        let (w, slopes) = (w.as_chunks_mut::<N>().0, slopes.as_chunks_mut::<N>().0);
        let factors = V::from_slice(simd, &task.factors[..N]);
        for drawn in self.batches() {
            let (intercept, mut total) =
                (V::from_slice(simd, &w[model.features]), V::splat(simd, 0.0));
            for (at, row) in drawn.rows.iter().enumerate() {
                rows.prefetch(&drawn, at);
                let row = rows.row(*row);
                let p = sparse_dot::<S, V, N>(simd, row, w) + intercept;
                slopes[at] = array(model.loss.slopes(simd, p, row.label) * factors * share);
            }
            for (row, slope) in drawn.rows.iter().zip(&*slopes) {
                let slope = V::from_slice(simd, slope);
                total += slope;
                for (at, x) in rows.row(*row).entries() {
                    step(simd, &updater, &mut w[at], slope * x, None);
                }
            }
            if model.intercept {
                step(
                    simd,
                    &updater,
                    &mut w[model.features],
                    total * task.intercept_step.unwrap_or(1.0),
                    None,
                );
            }
            let Some(rates) = task.rates.values() else { continue };
            let (columns, this_step) = columns.begin_step(rates.iter().copied().step_by(N));
            paying.resize(w.len() + 1, 0);
            let (paying, mut count) = (paying.as_mut_slice(), 0);
            for row in drawn.rows {
                for at in rows.row(*row).columns {
                    paying[count] = *at;
                    count += usize::from(
                        std::mem::replace(&mut columns[*at as usize].1, this_step) != this_step,
                    );
                }
            }
            // A step with no gradient now completes the step lr (g + k w) / (1 + lr k).
            for at in paying[..count].iter().map(|at| *at as usize) {
                step(
                    simd,
                    &updater,
                    &mut w[at],
                    V::splat(simd, 0.0),
                    Some(factors * (shrinkage * columns[at].0)),
                );
            }
        }
    }
}

#[inline(always)]
fn array<S: Simd, V: LaneVector<S>, const N: usize>(vector: V) -> [f32; N] {
    let mut floats = [0.0; N];
    vector.store_slice(&mut floats);
    floats
}

#[inline(always)]
fn step<S: Simd, V: LaneVector<S>, const N: usize>(
    simd: S,
    updater: &Updater<Sgd, 0>,
    w: &mut [f32; N],
    g: V,
    rates: Option<V>,
) {
    let penalized = rates.map(
        #[inline(always)]
        |rates| (*w, array(rates)),
    );
    let step = updater.steps(array(g), [1.0; N], penalized, &mut []);
    (V::from_slice(simd, w) - V::from_slice(simd, &step)).store_slice(w);
}
