//! Rows that count unequally in the mean loss.

use super::Dataset;
use crate::support::error::{Error, Result};

impl Dataset {
    /// Each row's weight, unless all count alike. Once the rows are loaded, the mean over all ranks is 1.
    #[inline]
    pub fn weights(&self) -> Option<&[f64]> {
        match self {
            Self::Dense(dense) => dense.weights.as_deref(),
            Self::Sparse(sparse) => sparse.weights.as_deref(),
        }
    }

    #[inline]
    pub fn weight(&self, row: usize) -> f64 {
        self.weights().map_or(1.0, |weights| weights[row])
    }

    pub(in crate::problem::data) fn weights_mut(&mut self) -> &mut Option<Vec<f64>> {
        match self {
            Self::Dense(dense) => &mut dense.weights,
            Self::Sparse(sparse) => &mut sparse.weights,
        }
    }

    /// Scales the weights to a mean of 1, so that a step size and a penalty keep their meaning. Equal ones are
    /// dropped, which frees the fused loops. `set` names the rows in an error. Every rank must call it.
    pub(in crate::problem::data) fn normalize_weights(&mut self, set: &str) -> Result<()> {
        let Some(mut weights) = self.weights_mut().take() else { return Ok(()) };
        let mut total = [weights.iter().sum()];
        self.sum_over_ranks(&mut total);
        if total[0] == 0.0 {
            return Err(Error::data(set, "every weight is zero"));
        }
        weights.iter_mut().for_each(|weight| *weight = *weight / total[0] * self.all_rows() as f64);
        let differ = weights.iter().any(|weight| (weight - 1.0).abs() > 1e-8);
        *self.weights_mut() = self.gather_from_ranks(differ).contains(&true).then_some(weights);
        Ok(())
    }
}
