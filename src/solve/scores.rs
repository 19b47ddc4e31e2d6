//! A model's error on the training, validation and test rows, in the label's own terms.

use super::{Objective, Pass, sum_over_rows};
use crate::data::Dataset;
use crate::model::Batch;

/// The rows that a run is scored on, but never trains on.
#[derive(Clone, Copy, Default)]
pub(crate) struct HeldOut<'a> {
    pub validation: Option<&'a Dataset>,
    pub test: Option<&'a Dataset>,
    /// Whether a score is an accuracy, and not an RMSE.
    pub classifies: bool,
}

impl<'a> HeldOut<'a> {
    pub fn sets(self) -> impl Iterator<Item = &'a Dataset> {
        self.validation.into_iter().chain(self.test)
    }

    /// The score on `data` of what `predict` pushes for each batch. Under MPI every rank must call it.
    pub fn score(
        self,
        objective: &Objective<'_>,
        data: &Dataset,
        predict: impl Fn(Batch<'_>, &mut Vec<f32>) + Sync,
    ) -> f64 {
        let term = |prediction: f32, label: f32| match self.classifies {
            true => f64::from(prediction == label),
            false => (f64::from(prediction) - f64::from(label)).powi(2),
        };
        let sum = sum_over_rows(objective.kernels, data, |batch| {
            let mut predictions = Vec::new();
            predict(batch, &mut predictions);
            predictions
                .iter()
                .zip(batch.rows())
                .map(|(prediction, row)| term(*prediction, row.label))
                .sum()
        });
        let mean = sum / data.all_rows() as f64;
        if self.classifies { mean } else { mean.sqrt() }
    }
}

impl Objective<'_> {
    /// The mean loss on `data`, without the penalty. Under MPI every rank must call it.
    pub fn loss_on(&self, data: &Dataset, w: &[f32]) -> f64 {
        sum_over_rows(self.kernels, data, |batch| self.model.loss_sum(batch, w))
            / data.all_rows() as f64
    }

    /// The training score, the validation score and loss, and the test score. Each is None if there are no such rows,
    /// or it is not finite. Unless `all` are wanted, only the validation rows are scored.
    pub fn scores(&self, w: &[f32], all: bool) -> [Option<f64>; 4] {
        self.request(if all { Pass::AllScores } else { Pass::ValidationScore }, w);
        let of =
            |data| self.held_out.score(self, data, |batch, out| self.model.predict(batch, w, out));
        let training = || match &self.known.quadratic {
            Some(form) => (form.value(w) - self.penalty(w)).max(0.0).sqrt(),
            None => of(self.data),
        };
        let test = self.held_out.test.filter(|_| all);
        let loss = self.held_out.validation.map(|data| self.loss_on(data, w));
        [all.then(training), self.held_out.validation.map(of), loss, test.map(of)]
            .map(|score| score.filter(|score| score.is_finite()))
    }
}
