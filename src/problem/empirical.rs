//! Rows with a model, as an objective: their mean loss, plus a penalty.

use std::sync::OnceLock;

use super::data::{Dataset, Loaded};
use super::model::{Batch, Model, block_use, sum_over_rows};
use super::solve::{Known, exact_gradient, exact_loss};
use crate::core::kernel::{Drawn, Floats, Kernels, LANES};
use crate::core::objective::{Objective, Outline, Penalty, Sample, Shape, Touched};
use crate::problem::model::over_chunks;
use crate::support::error::Result;

#[derive(Clone, Copy)]
pub(crate) struct EmpiricalRisk<'a> {
    pub kernels: Kernels,
    pub loaded: &'a Loaded,
    pub model: &'a dyn Model,
    pub intercept: bool,
    pub penalty: Penalty,
    pub known: &'a Known,
    pub block_use: &'a OnceLock<Vec<f64>>,
}

impl EmpiricalRisk<'_> {
    fn batch<'b>(&'b self, drawn: Drawn<'b>) -> Batch<'b> {
        Batch { kernels: self.kernels, data: &self.loaded.train, drawn }
    }

    fn penalty_at(&self, w: &[f32]) -> f64 {
        let parameters = if self.penalty.is_none() { 0 } else { self.model.shape().parameters() };
        let penalized = (0..parameters).filter(|at| self.model.is_penalized(*at));
        penalized.map(|at| self.penalty.value(w[at].into())).sum()
    }

    /// Whether a score is an accuracy, and not an RMSE.
    pub fn classifies(&self) -> bool {
        !self.loaded.schema.classes().is_empty()
    }

    /// The mean loss on `data`, without the penalty. Under MPI every rank must call it.
    pub fn loss_on(&self, data: &Dataset, w: &[f32]) -> f64 {
        let w = &Floats::copy_of(w);
        sum_over_rows(self.kernels, data, |batch| self.model.loss_sum(batch, w))
            / data.all_rows() as f64
    }

    /// The score on `data` of what `predict` pushes for each batch. Under MPI every rank must call it.
    pub fn score(&self, data: &Dataset, predict: impl Fn(Batch<'_>, &mut Vec<f32>) + Sync) -> f64 {
        let classifies = self.classifies();
        let term = |prediction: f32, label: f32| match classifies {
            true => f64::from(prediction == label),
            false => (f64::from(prediction) - f64::from(label)).powi(2),
        };
        let sum = sum_over_rows(self.kernels, data, |batch| {
            let mut predictions = Vec::new();
            predict(batch, &mut predictions);
            predictions
                .iter()
                .zip(batch.rows())
                .enumerate()
                .map(|(at, (prediction, row))| batch.weight(at) * term(*prediction, row.label))
                .sum()
        });
        let mean = sum / data.all_rows() as f64;
        if classifies { mean } else { mean.sqrt() }
    }
}

impl Objective for EmpiricalRisk<'_> {
    fn parameters(&self) -> usize {
        self.model.shape().parameters()
    }

    fn outline(&self) -> Outline<'_> {
        let (Loaded { train, validation, test, .. }, known) = (self.loaded, self.known);
        let fixed = if self.intercept { 0 } else { self.model.intercepts().len() };
        let held_out =
            validation.iter().chain(test).map(|data| data.all_rows() * data.values_per_row());
        Outline {
            shape: Shape { fixed, ..self.model.shape() },
            form: self.model.form().for_rows(train.weights().is_some()),
            weights: train.weights(),
            penalty: self.penalty,
            rows: train.all_rows(),
            has_rows: true,
            stored: Some(train.view()),
            rank_shard: train.rank_shard().map(|own| (own.ranks, &own.shard[..])),
            groups: &self.loaded.groups,
            values_per_row: train.values_per_row(),
            has_classes: self.classifies(),
            held_out_values: held_out.reduce(|all, more| all + more),
            is_cheap: known.least_squares.is_some(),
            optimum: known.optimum,
            baseline: known.baseline,
            constant: known.constant,
        }
    }

    fn initialize(&self, seed: u64, w: &mut [f32]) -> Result<()> {
        self.model.initialize(seed, w);
        Ok(())
    }

    fn value(&self, w: &[f32]) -> Result<f64> {
        match &self.known.least_squares {
            Some(form) => Ok(form.loss(w) + self.penalty_at(w)),
            None => self.value_by_pass(w),
        }
    }

    #[inline]
    fn gradient(&self, w: &[f32], sample: &Sample<'_>, g: &mut [f32]) -> Result<()> {
        self.model.gradient(self.batch(sample.drawn), w, sample.slots, g);
        Ok(())
    }

    fn solution(&self) -> Option<Vec<f64>> {
        self.known.minimizer.clone()
    }

    fn value_by_pass(&self, w: &[f32]) -> Result<f64> {
        Ok(self.value_at_loss(w, self.loss_on(&self.loaded.train, w)))
    }

    fn value_at_loss(&self, w: &[f32], loss: f64) -> f64 {
        /// Below this gap, the rounding of f32 scores would begin to show.
        const FINE: f64 = 1e-6;
        let (data, penalty) = (&self.loaded.train, self.penalty_at(w));
        let is_close = self.outline().gap(loss + penalty).is_some_and(|gap| gap < FINE);
        self.model.glm().filter(|_| is_close).map_or(loss, |glm| exact_loss(data, glm, w)) + penalty
    }

    fn lane_losses(&self, all: &[f32], lanes: usize) -> Option<[f64; LANES]> {
        let (model, data) = (self.model.form().linear()?, &self.loaded.train);
        let sums = over_chunks(self.kernels, data, |batch| {
            model.lane_losses(self.kernels, data.view(), batch.drawn, all, lanes)
        });
        Some(std::array::from_fn(|lane| {
            sums.iter().map(|sums| sums[lane]).sum::<f64>() / data.rows() as f64
        }))
    }

    fn full_gradient(&self, w: &[f32]) -> Result<Option<Vec<f64>>> {
        Ok(self.model.glm().map(|glm| exact_gradient(&self.loaded.train, glm, w)))
    }

    fn is_penalized(&self, parameter: usize) -> bool {
        self.model.is_penalized(parameter)
    }

    fn touch(&self, drawn: Drawn<'_>, touched: &mut Touched) {
        self.model.touch(self.batch(drawn), touched);
    }

    fn block_use(&self) -> &[f64] {
        self.block_use.get_or_init(|| block_use(self.kernels, &self.loaded.train, self.model))
    }

    fn loss_sum(&self, drawn: Drawn<'_>, w: &[f32]) -> f64 {
        self.model.loss_sum(self.batch(drawn), w)
    }

    fn scores(&self, w: &[f32], all: bool) -> [Option<f64>; 4] {
        let (Loaded { train, validation, test, .. }, w) = (self.loaded, &Floats::copy_of(w));
        let of = |data| self.score(data, |batch, out| self.model.predict(batch, w, out));
        let training = || {
            self.known.least_squares.as_ref().map_or_else(|| of(train), |form| form.loss(w).sqrt())
        };
        let loss = validation.as_ref().map(|data| self.loss_on(data, w));
        [
            all.then(training),
            validation.as_ref().map(of),
            loss,
            test.as_ref().filter(|_| all).map(of),
        ]
        .map(|score| score.filter(|score| score.is_finite()))
    }
}
