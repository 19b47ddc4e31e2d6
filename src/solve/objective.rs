//! The objective on all the training rows, and the gap.

use rayon::prelude::*;

use super::{HeldOut, Known};
use crate::data::Dataset;
use crate::kernel::{Drawn, Kernels};
use crate::model::{Batch, Model};
use crate::threads::in_pool;

/// Partial sums cover this many rows, whatever the number of threads.
const CHUNK: usize = 1024;

#[derive(Clone, Copy)]
pub(crate) struct Objective<'a> {
    pub kernels: Kernels,
    pub data: &'a Dataset,
    pub model: &'a dyn Model,
    pub l2: f64,
    pub known: &'a Known,
    pub held_out: HeldOut<'a>,
    /// Calls on the other ranks to join in a pass, if they are waiting to be told.
    pub request_evaluation: Option<&'a EvaluationRequest<'a>>,
}

type EvaluationRequest<'a> = dyn Fn(Pass, &[f32]) + Sync + 'a;

/// What a pass over the rows computes.
#[derive(Clone, Copy)]
pub(crate) enum Pass {
    Objective,
    ValidationScore,
    AllScores,
}

impl Objective<'_> {
    /// The value, by the cheapest means.
    pub fn value(&self, w: &[f32]) -> f64 {
        self.known.quadratic.as_ref().map_or_else(|| self.by_pass(w), |form| form.value(w))
    }

    pub fn is_cheap(&self) -> bool {
        self.known.quadratic.is_some()
    }

    /// The value by a pass over the rows, as an algorithm that needs it must pay for it.
    pub fn by_pass(&self, w: &[f32]) -> f64 {
        self.request(Pass::Objective, w);
        let loss = sum_over_rows(self.kernels, self.data, |batch| self.model.loss_sum(batch, w));
        loss / self.data.all_rows() as f64 + self.penalty(w)
    }

    pub(super) fn request(&self, pass: Pass, w: &[f32]) {
        if let Some(request) = self.request_evaluation.filter(|_| self.data.rank_shard().is_some())
        {
            request(pass, w);
        }
    }

    pub(super) fn penalty(&self, w: &[f32]) -> f64 {
        let mut squares = 0.0;
        if self.l2 > 0.0 {
            let penalized =
                (0..self.model.shape().parameters()).filter(|at| self.model.is_penalized(*at));
            squares = penalized.map(|at| f64::from(w[at]).powi(2)).sum();
        }
        self.l2 / 2.0 * squares
    }

    pub fn gap(&self, value: f64) -> Option<f64> {
        let (optimum, baseline) = (self.known.optimum?, self.known.baseline?);
        let gap = (value - optimum) / (baseline - optimum);
        gap.is_finite().then_some(gap.max(0.0))
    }
}

/// Sums `of` over all the rows, in parallel, to the same bits on any number of threads.
pub(crate) fn sum_over_rows(
    kernels: Kernels,
    data: &Dataset,
    of: impl Fn(Batch<'_>) -> f64 + Sync,
) -> f64 {
    let mut sum = [over_chunks(kernels, data, of).iter().sum()];
    data.sum_over_ranks(&mut sum);
    sum[0]
}

/// Applies `of` to the rows, a chunk at a time, in parallel.
pub(crate) fn over_chunks<T: Send>(
    kernels: Kernels,
    data: &Dataset,
    of: impl Fn(Batch<'_>) -> T + Sync,
) -> Vec<T> {
    let chunk = |chunk: usize| {
        let first = chunk * CHUNK;
        let rows: [u32; CHUNK] = std::array::from_fn(|at| (first + at) as u32);
        let drawn = Drawn::alone(&rows[..CHUNK.min(data.rows() - first)]);
        of(Batch { kernels, data, drawn })
    };
    in_pool(|| (0..data.rows().div_ceil(CHUNK)).into_par_iter().map(chunk).collect())
}
