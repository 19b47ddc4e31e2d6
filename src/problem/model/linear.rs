//! The linear model: one weight for each feature, then the intercept.

use super::{Batch, Glm, Link, Model};
use crate::core::kernel::sparse::Row;
use crate::core::kernel::vectorized;
use crate::core::objective::{Form, Linear, Loss, Shape, Touched};
use crate::problem::data::Dataset;

impl Linear {
    /// The weights and the intercept.
    pub fn split<'a>(&self, w: &'a [f32]) -> (&'a [f32], f32) {
        (&w[..self.features], if self.intercept { w[self.features] } else { 0.0 })
    }

    /// Calls `each` with every row's prediction and label.
    #[inline(always)]
    fn score(&self, batch: Batch<'_>, w: &[f32], mut each: impl FnMut(f32, f32)) {
        let drawn = batch.drawn;
        match batch.data {
            Dataset::Dense(dense) => vectorized!(batch.kernels, |simd| {
                self.table(simd, dense.as_rows()).predict(drawn, w, each)
            }),
            Dataset::Sparse(sparse) => {
                let intercept = self.split(w).1;
                sparse
                    .view()
                    .for_each(drawn, |row| each(row.dot(|at| w[at]) + intercept, row.label));
            }
        }
    }
}

impl Model for Linear {
    fn form(&self) -> Form {
        Form::Linear(*self)
    }

    fn glm(&self) -> Option<Glm> {
        let Self { features, intercept, loss, .. } = *self;
        (loss != Loss::Hinge).then_some(Glm {
            features,
            outputs: 1,
            intercept,
            link: Link::Single(loss),
        })
    }

    fn shape(&self) -> Shape {
        Shape { sparse: self.sparse, ..Shape::dense(self.features + 1) }
    }

    fn is_penalized(&self, parameter: usize) -> bool {
        parameter < self.features
    }

    fn touch(&self, batch: Batch<'_>, touched: &mut Touched) {
        if let Dataset::Sparse(sparse) = batch.data {
            sparse.view().for_each(batch.drawn, |row| touched.name(row.columns));
        }
        if self.intercept {
            touched.name(&[self.features as u32]);
        }
    }

    fn gradient(&self, batch: Batch<'_>, w: &[f32], mut slots: &[u32], g: &mut [f32]) {
        let drawn = &batch.drawn;
        let (loss, share) = (self.loss, 1.0 / drawn.rows.len() as f32);
        let slope = |at: usize, p, y| share * batch.weight(at) as f32 * loss.slope(p, y);
        match batch.data {
            Dataset::Dense(dense) if batch.data.weights().is_some() => {
                let mut at = 0;
                self.score(
                    batch,
                    w,
                    #[inline(always)]
                    |p, y| {
                        let (slope, (row, _)) =
                            (slope(at, p, y), dense.as_rows().row(drawn.rows[at]));
                        g.iter_mut().zip(row).for_each(|(g, x)| *g += slope * x);
                        g[self.features] += if self.intercept { slope } else { 0.0 };
                        at += 1;
                    },
                );
            }
            Dataset::Dense(dense) => {
                self.dense_gradient(batch.kernels, &dense.as_rows(), drawn, w, g)
            }
            Dataset::Sparse(sparse) => {
                let intercept = slots.last().filter(|_| self.intercept).map(|slot| *slot as usize);
                for (number, row) in
                    drawn.rows.iter().map(|row| sparse.view().row(*row)).enumerate()
                {
                    let columns;
                    (columns, slots) = slots.split_at(row.columns.len());
                    let row = Row { columns, ..row };
                    let slope = slope(
                        number,
                        row.dot(|at| w[at]) + intercept.map_or(0.0, |at| w[at]),
                        row.label,
                    );
                    row.entries().for_each(|(at, x)| g[at] += slope * x);
                    if let Some(at) = intercept {
                        g[at] += slope;
                    }
                }
            }
        }
    }

    fn loss_sum(&self, batch: Batch<'_>, w: &[f32]) -> f64 {
        let (mut sum, mut at) = (0.0, 0);
        self.score(batch, w, |p, y| {
            (sum, at) = (sum + batch.weight(at) * self.loss.value(p.into(), y), at + 1)
        });
        sum
    }

    fn predict(&self, batch: Batch<'_>, w: &[f32], out: &mut Vec<f32>) {
        self.score(batch, w, |p, _| {
            out.push(if self.loss.classifies() { f32::from(p > 0.0) } else { p })
        });
    }
}
