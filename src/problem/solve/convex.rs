//! A convex objective in f64, with its gradient and products with its Hessian.

use rayon::prelude::*;
use smallvec::SmallVec;

use crate::core::objective::{Loss, Penalty};
use crate::problem::data::Dataset;
use crate::problem::model::{Glm, Link, Model};

/// Rows are summed in at most this many parts, whatever the number of threads.
const MOST_PARTS: usize = 16;

/// Parameters lie as the model's do. Scores lie by row, `outputs` to each.
pub(super) struct Convex<'a> {
    pub data: &'a Dataset,
    pub model: Glm,
    /// It has no nonconvex term.
    pub penalty: Penalty,
}

/// The objective around one point.
pub(super) struct Expansion {
    /// The smallest subgradient.
    pub gradient: Vec<f64>,
    /// The Hessian's diagonal.
    pub diagonal: Vec<f64>,
    /// What stands for each row's Hessian.
    curvatures: Vec<f64>,
}

impl Convex<'_> {
    pub fn len(&self) -> usize {
        self.weights() + self.model.outputs
    }

    pub fn scores(&self, w: &[f64]) -> Vec<f64> {
        let mut scores = vec![0.0; self.data.rows() * self.model.outputs];
        let rows = scores.par_chunks_mut(self.model.outputs).enumerate().with_min_len(256);
        rows.for_each(|(row, scores)| self.score(row, w, scores));
        scores
    }

    /// The objective at `w`, whose scores `score` gives by their place.
    pub fn value(&self, w: &[f64], score: impl Fn(usize) -> f64 + Sync) -> f64 {
        let Glm { outputs, link, .. } = self.model;
        let loss = self.mean(1, |row, sum, _| {
            sum[0] += self.data.weight(row)
                * link.value((row * outputs..(row + 1) * outputs).map(&score), self.data.label(row))
        });
        loss[0] + w[..self.weights()].iter().map(|w| self.penalty.value(*w)).sum::<f64>()
    }

    pub fn expand(&self, w: &[f64], scores: &[f64], damping: f64) -> Expansion {
        let Glm { outputs, link, .. } = self.model;
        let (mut slopes, mut curvatures) = (vec![0.0; scores.len()], vec![0.0; scores.len()]);
        let rows = scores
            .par_chunks(outputs)
            .zip(slopes.par_chunks_mut(outputs))
            .zip(curvatures.par_chunks_mut(outputs));
        rows.enumerate().with_min_len(256).for_each(|(row, ((scores, slopes), curvatures))| {
            link.expand(scores, self.data.label(row), damping, slopes, curvatures)
        });
        let mut gradient = self.mean(self.len(), |row, sums, _| {
            self.spread(row, &slopes[row * outputs..][..outputs], |x| x, sums)
        });
        let mut diagonal = self.mean(self.len(), |row, sums, own| {
            own.iter_mut()
                .zip(&curvatures[row * outputs..])
                .for_each(|(own, curvature)| *own = link.diagonal(*curvature));
            self.spread(row, own, |x| x * x, sums);
        });
        gradient[..self.weights()]
            .iter_mut()
            .zip(w)
            .for_each(|(g, w)| *g = self.penalty.subgradient(*g, *w));
        diagonal[..self.weights()].iter_mut().for_each(|entry| *entry += self.penalty.l2);
        Expansion { gradient, diagonal, curvatures }
    }

    /// The Hessian at `around`, times `v`. One pass over the rows.
    pub fn curve(&self, around: &Expansion, v: &[f64]) -> Vec<f64> {
        let mut product = self.mean(self.len(), |row, sums, own| {
            self.score(row, v, own);
            self.model.link.curve(&around.curvatures[row * own.len()..][..own.len()], own);
            self.spread(row, own, |x| x, sums);
        });
        add_scaled(&mut product[..self.weights()], self.penalty.l2, v);
        product
    }

    /// Whether these scores put every row in its own class.
    pub fn separates(&self, scores: &[f64]) -> bool {
        let is_right = scores.chunks(self.model.outputs).enumerate().all(|(row, scores)| {
            self.data.weight(row) == 0.0 || self.model.link.is_right(scores, self.data.label(row))
        });
        self.data.gather_from_ranks(is_right).into_iter().all(|is_right| is_right)
    }

    pub fn weights(&self) -> usize {
        self.model.features * self.model.outputs
    }

    #[inline(always)]
    fn entries(&self, row: usize, mut each: impl FnMut(usize, f64)) {
        self.data.entries(row, |at, x| each(at, x.into()));
        if self.model.intercept {
            each(self.model.features, 1.0);
        }
    }

    #[inline(always)]
    fn score(&self, row: usize, w: &[f64], scores: &mut [f64]) {
        if let [score] = scores {
            // The sums take turns, so that one addition need not wait for the last.
            let mut sums = [0.0; 3];
            self.entries(row, |at, x| sums = [sums[1], sums[2], sums[0] + x * w[at]]);
            *score = sums.iter().sum();
        } else {
            scores.fill(0.0);
            self.entries(row, |at, x| add_scaled(scores, x, &w[at * self.model.outputs..]));
        }
    }

    /// Adds the outer product of `of` each entry of the row with `factors`, times the row's weight.
    #[inline(always)]
    fn spread(&self, row: usize, factors: &[f64], of: impl Fn(f64) -> f64, sums: &mut [f64]) {
        let weight = self.data.weight(row);
        match *factors {
            [factor] => {
                let factor = weight * factor;
                self.entries(row, |at, x| sums[at] += factor * of(x))
            }
            _ => self.entries(row, |at, x| {
                add_scaled(&mut sums[at * factors.len()..], weight * of(x), factors)
            }),
        }
    }

    /// The mean over the rows of what `add` adds to `len` sums. It is lent room for a row's scores.
    pub fn mean(&self, len: usize, add: impl Fn(usize, &mut [f64], &mut [f64]) + Sync) -> Vec<f64> {
        let (rows, outputs) = (self.data.rows(), self.model.outputs);
        // A part must be worth its own vector of sums.
        let parts =
            (self.data.stored_values() * outputs / (8 * len).max(20_000)).clamp(1, MOST_PARTS);
        let part = |part: usize| {
            let (mut sums, mut own) = (vec![0.0; len], vec![0.0; outputs]);
            (rows * part / parts..rows * (part + 1) / parts)
                .for_each(|row| add(row, &mut sums, &mut own));
            sums
        };
        let mut mean = vec![0.0; len];
        for sums in (0..parts).into_par_iter().map(part).collect::<Vec<_>>() {
            add_scaled(&mut mean, 1.0 / self.data.all_rows() as f64, &sums);
        }
        self.data.sum_over_ranks(&mut mean);
        mean
    }
}

/// The mean loss at `w`, in f64 throughout.
pub(crate) fn exact_loss(data: &Dataset, model: Glm, w: &[f32]) -> f64 {
    let (convex, w) = (
        Convex { data, model, penalty: Penalty::default() },
        Vec::from_iter(w.iter().map(|w| f64::from(*w))),
    );
    let scores = convex.scores(&w);
    convex.value(&w, |at| scores[at])
}

/// Its gradient.
pub(crate) fn exact_gradient(data: &Dataset, model: Glm, w: &[f32]) -> Vec<f64> {
    let (convex, w) = (
        Convex { data, model, penalty: Penalty::default() },
        Vec::from_iter(w.iter().map(|w| f64::from(*w))),
    );
    convex.mean(convex.len(), |row, sums, scores| {
        convex.score(row, &w, scores);
        let mut both: SmallVec<[f64; 32]> = smallvec::smallvec![0.0; 2 * scores.len()];
        let (slopes, curvatures) = both.split_at_mut(scores.len());
        model.link.expand(scores, data.label(row), 0.0, slopes, curvatures);
        convex.spread(row, slopes, |x| x, sums);
    })
}

/// The largest eigenvalue of the Hessian of least squares, by power iteration.
pub(crate) fn largest_curvature(
    data: &Dataset,
    model: &dyn Model,
    penalty: Penalty,
) -> Option<f64> {
    const MOST_PASSES: usize = 300;
    let convex = Convex {
        data,
        model: model.glm().filter(|model| model.link == Link::Single(Loss::Squared))?,
        penalty,
    };
    // Any start will do that is not at right angles to the answer.
    let mut v: Vec<f64> = (0..convex.len()).map(|at| 1.0 + (at as f64).sin()).collect();
    let (around, mut value) = (convex.expand(&v, &vec![0.0; data.rows()], 0.0), 0.0);
    for _ in 0..MOST_PASSES {
        let curved = convex.curve(&around, &v);
        let length = dot(&curved, &curved).sqrt();
        let previous = std::mem::replace(&mut value, length / dot(&v, &v).sqrt());
        v = curved.iter().map(|x| x / length).collect();
        if (value - previous).abs() <= 1e-5 * value {
            break;
        }
    }
    value.is_normal().then_some(value)
}

pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

pub(super) fn add_scaled(y: &mut [f64], scale: f64, x: &[f64]) {
    y.iter_mut().zip(x).for_each(|(y, x)| *y += scale * x);
}
