//! Matrix factorization: the mean rating, plus two biases, plus the product of two rows of factors.

use super::{Batch, Model, Row, fill_uniform};
use crate::core::kernel::prefetch_near;
use crate::core::objective::{Factors, Form, Shape, Touched};
use crate::support::random::{self, Purpose};

const INITIAL_DEVIATION: f32 = 0.01;
/// How many ratings ahead an evaluation fetches the parameters.
const ROWS_AHEAD: usize = 12;

fn ids(row: Row<'_>) -> &[u32] {
    row.columns.unwrap_or_default()
}

impl Factors {
    #[inline]
    fn block<'w>(&self, w: &'w [f32], at: u32) -> &'w [f32] {
        &w[at as usize * (self.rank + 1)..][..=self.rank]
    }

    #[inline]
    fn rating(&self, w: &[f32], blocks: &[u32]) -> f32 {
        let biases: f32 = blocks.iter().map(|at| self.block(w, *at)[self.rank]).sum();
        let [user, item] = *blocks else { return self.mean + biases };
        let pairs = self.block(w, user)[..self.rank].iter().zip(self.block(w, item));
        self.mean + biases + pairs.map(|(user, item)| user * item).sum::<f32>() * self.unit.recip()
    }
}

impl Model for Factors {
    fn form(&self) -> Form {
        Form::Factors(*self)
    }

    fn fold_unit(&self, w: &mut [f64], power: f64) {
        let factor = f64::from(self.unit).powf(-power / 2.0);
        w.chunks_exact_mut(self.rank + 1)
            .flat_map(|block| &mut block[..self.rank])
            .for_each(|w| *w *= factor);
    }

    fn shape(&self) -> Shape {
        Shape::sparse(self.ids, self.rank + 1)
    }

    fn initialize(&self, seed: u64, w: &mut [f32]) {
        let random = &mut random::stream(seed, Purpose::Initial, [0, 0]);
        for block in w.chunks_exact_mut(self.rank + 1).take(self.ids) {
            fill_uniform(random, INITIAL_DEVIATION * self.unit, &mut block[..self.rank]);
        }
    }

    fn is_penalized(&self, parameter: usize) -> bool {
        parameter % (self.rank + 1) < self.rank
    }

    fn touch(&self, batch: Batch<'_>, touched: &mut Touched) {
        batch.rows().for_each(|row| touched.name(ids(row)));
    }

    fn gradient(&self, batch: Batch<'_>, w: &[f32], slots: &[u32], g: &mut [f32]) {
        let (share, len, per_unit) = (1.0 / batch.size() as f32, self.rank + 1, self.unit.recip());
        for (at, (row, &[user, item])) in batch.rows().zip(slots.as_chunks().0).enumerate() {
            let share = share * batch.weight(at) as f32;
            let slope = share * self.loss.slope(self.rating(w, &[user, item]), row.label);
            for (own, other) in [(user, item), (item, user)] {
                let (factors, bias) = g[own as usize * len..][..len].split_at_mut(self.rank);
                factors
                    .iter_mut()
                    .zip(self.block(w, other))
                    .for_each(|(g, other)| *g += slope * per_unit * other);
                bias[0] += slope;
            }
        }
    }

    fn loss_sum(&self, batch: Batch<'_>, w: &[f32]) -> f64 {
        let mut later = batch.rows().skip(ROWS_AHEAD);
        let loss = |(at, row): (usize, Row<'_>)| {
            for id in later.next().map(ids).unwrap_or_default() {
                prefetch_near(self.block(w, *id));
            }
            batch.weight(at) * self.loss.value(self.rating(w, ids(row)).into(), row.label)
        };
        batch.rows().enumerate().map(loss).sum()
    }

    fn predict(&self, batch: Batch<'_>, w: &[f32], out: &mut Vec<f32>) {
        out.extend(batch.rows().map(|row| self.rating(w, ids(row))));
    }
}
