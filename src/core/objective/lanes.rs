//! A linear model in lanes: runs that read the same rows, each with parameters of its own.

use fearless_simd::{Simd, f32x4, f32x16, prelude::*};

use super::{Form, Linear, Loss, Outline, Shape};
use crate::core::kernel::lanes::{
    FEW_LANES, LaneVector, dense_dot, dense_gradient, exp, ln_1p, load, sparse_dot,
};
use crate::core::kernel::{
    Drawn, Floats, Kernels, LANES, Lanes, RowView, sparse, vectorized, vectors, vectors_mut,
};

impl Outline<'_> {
    /// With each parameter as a block, which has a float for each lane. None unless the model is linear.
    pub fn in_lanes(self, lanes: usize) -> Option<Self> {
        let shape = Shape { block_len: lanes, lanes, ..self.shape };
        Some(Self { shape, form: Form::Lanes(self.form.linear()?), ..self })
    }
}

impl Floats {
    /// `values` in every lane.
    pub fn in_lanes(values: &[f32], lanes: usize) -> Self {
        let mut all = Self::zeros(values.len() * lanes);
        all.chunks_mut(lanes).zip(values).for_each(|(all, value)| all.fill(*value));
        all
    }

    /// Becomes one `lane` of `all`, which has so many `lanes`.
    pub fn assign_lane(&mut self, all: &[f32], lane: usize, lanes: usize) {
        self.resize(all.len() / lanes);
        self.iter_mut().zip(all.chunks(lanes)).for_each(|(value, all)| *value = all[lane]);
    }
}

/// With zeros in any further lanes.
#[inline(always)]
fn widened<S: Simd, V: LaneVector<S>>(simd: S, vector: V) -> f32x16<S> {
    let mut all = Lanes::default();
    vector.store_slice(&mut all[..V::LEN]);
    load(simd, &all)
}

impl Loss {
    #[inline(always)]
    pub(crate) fn slopes<S: Simd, V: LaneVector<S>>(self, simd: S, p: V, label: f32) -> V {
        let (p, y) = (widened(simd, p), 2.0 * label - 1.0);
        let slopes = match self {
            Self::Squared => (p - label) * 2.0,
            Self::Logistic => f32x16::splat(simd, -y) / (exp(simd, p * y) + 1.0),
            _ => load(simd, &p.to_array().map(|p| self.slope(p, label))),
        };
        V::from_slice(simd, &slopes.as_slice()[..V::LEN])
    }

    #[inline(always)]
    fn add_values<S: Simd>(self, simd: S, p: f32x16<S>, label: f32, sums: &mut [f64; LANES]) {
        if self == Self::Logistic {
            let margin = p * (2.0 * label - 1.0);
            // Halving the difference, unlike `max`, does not hide a NaN.
            let values = ln_1p(simd, exp(simd, -margin.abs())) + (margin.abs() - margin) * 0.5;
            sums.iter_mut()
                .zip(values.to_array())
                .for_each(|(sum, value)| *sum += f64::from(value));
        } else {
            sums.iter_mut()
                .zip(p.to_array())
                .for_each(|(sum, p)| *sum += self.value(p.into(), label));
        }
    }
}

impl Linear {
    /// Each lane's sum of the losses of the `drawn` rows.
    pub fn lane_losses(
        &self,
        kernels: Kernels,
        rows: RowView<'_>,
        drawn: Drawn<'_>,
        w: &[f32],
        lanes: usize,
    ) -> [f64; LANES] {
        let mut sums = [0.0; LANES];
        let mut intercept = Lanes::default();
        intercept[..lanes].copy_from_slice(&w[self.features * lanes..][..lanes]);
        vectorized!(kernels, |simd| {
            for (at, row) in drawn.rows.iter().enumerate() {
                let dot = match rows {
                    RowView::Dense(rows) => dense_dot(simd, rows.row(*row).0, vectors(w)),
                    RowView::Sparse(rows) => {
                        rows.prefetch(&drawn, at);
                        match lanes {
                            LANES => sparse_dot(simd, rows.row(*row), vectors(w)),
                            _ => widened(
                                simd,
                                sparse_dot::<_, f32x4<_>, FEW_LANES>(
                                    simd,
                                    rows.row(*row),
                                    w.as_chunks().0,
                                ),
                            ),
                        }
                    }
                };
                let p = dot + load(simd, &intercept);
                self.loss.add_values(simd, p, rows.label(*row), &mut sums);
            }
        });
        sums
    }

    /// Sets `g` to each lane's mean gradient. On sparse rows, `w` and `g` are compact, with these `slots`.
    #[inline]
    pub fn lane_gradient(
        &self,
        kernels: Kernels,
        (rows, drawn): (&RowView<'_>, &Drawn<'_>),
        (slots, lanes): (&[u32], usize),
        w: &[f32],
        g: &mut [f32],
    ) {
        let share = 1.0 / drawn.rows.len() as f32;
        match *rows {
            RowView::Dense(rows) => vectorized!(kernels, |simd| {
                dense_gradient(
                    simd,
                    (rows, self.intercept),
                    *drawn,
                    vectors(w),
                    vectors_mut(g),
                    #[inline(always)]
                    |p, label| self.loss.slopes(simd, p, label) * share,
                )
            }),
            RowView::Sparse(rows) => vectorized!(kernels, |simd| match lanes {
                LANES =>
                    self.sparse_gradient::<_, f32x16<_>, LANES>(simd, rows, drawn.rows, slots, w, g),
                _ => self
                    .sparse_gradient::<_, f32x4<_>, FEW_LANES>(simd, rows, drawn.rows, slots, w, g),
            }),
        }
    }

    #[inline(always)]
    fn sparse_gradient<S: Simd, V: LaneVector<S>, const N: usize>(
        &self,
        simd: S,
        rows: sparse::Rows<'_>,
        drawn: &[u32],
        mut slots: &[u32],
        w: &[f32],
        g: &mut [f32],
    ) {
        g.fill(0.0);
        let (w, g) = (w.as_chunks::<N>().0, g.as_chunks_mut::<N>().0);
        let intercept = slots.last().filter(|_| self.intercept).map(|slot| *slot as usize);
        let at_zero = V::from_slice(simd, &intercept.map_or([0.0; N], |at| w[at]));
        for row in drawn {
            let (row, columns) = (rows.row(*row), slots);
            let row = sparse::Row { columns: &columns[..row.columns.len()], ..row };
            slots = &columns[row.columns.len()..];
            let p = sparse_dot::<S, V, N>(simd, row, w) + at_zero;
            let slope = self.loss.slopes(simd, p, row.label) * (1.0 / drawn.len() as f32);
            for (at, x) in row.entries() {
                slope.mul_add(x, V::from_slice(simd, &g[at])).store_slice(&mut g[at]);
            }
            if let Some(at) = intercept {
                (slope + V::from_slice(simd, &g[at])).store_slice(&mut g[at]);
            }
        }
    }
}
