//! Least squares in closed form, from the moments of the rows.

use ndarray::{Array1, s};

use crate::core::kernel::Kernels;
use crate::core::objective::Loss;
use crate::problem::data::{Components, Dataset, ExactRows, Interrupt, Moments};
use crate::problem::model::{Glm, Link};

/// The objective as a quadratic form. A value costs the width squared, whatever the rows.
pub(crate) struct LeastSquares {
    moments: Moments,
    features: usize,
    intercept: bool,
    l2: f64,
    /// The weights, then the intercept. Of several optima, one that ignores the flat directions.
    pub minimizer: Vec<f64>,
    /// The least value, where the moments are too coarse to give it.
    faint_optimum: Option<f64>,
}

impl LeastSquares {
    /// The moments cost the width squared for each row, and the solution its cube.
    const WIDEST: usize = 1024;

    /// Whether the objective is quadratic, and narrow enough.
    fn exists(data: &Dataset, model: Glm) -> bool {
        !data.is_sparse()
            && model.link == Link::Single(Loss::Squared)
            && model.features <= Self::WIDEST
    }

    /// The memory to make and minimize the form, if there is one.
    pub fn bytes(data: &Dataset, model: Glm) -> f64 {
        if Self::exists(data, model) { Moments::bytes_to_solve(model.features) } else { 0.0 }
    }

    /// None if there is no such form, or after an interrupt.
    pub fn of(data: &Dataset, model: Glm, l2: f64, interrupt: Interrupt<'_>) -> Option<Self> {
        let Glm { features, intercept, .. } = Self::exists(data, model).then_some(model)?;
        let rows = ExactRows { interrupt, ..ExactRows::of(data) };
        let moments = rows.moments().ok()?;
        let Components { axes, weights, faint_optimum, .. } =
            Components::of(rows, &moments, intercept, l2 / 2.0).ok()?;
        let weights = axes.dot(&weights);
        let at_zero = moments.mean[features] - moments.mean.slice(s![..features]).dot(&weights);
        let minimizer =
            weights.into_iter().chain([if intercept { at_zero } else { 0.0 }]).collect();
        Some(Self { moments, features, intercept, l2, minimizer, faint_optimum })
    }

    pub fn optimum(&self) -> f64 {
        self.faint_optimum.unwrap_or_else(|| {
            self.loss(&self.minimizer)
                + self.l2 / 2.0 * self.minimizer[..self.features].iter().map(|w| w * w).sum::<f64>()
        })
    }

    /// The variance of the residuals, plus their squared mean.
    pub fn loss(&self, w: &[impl Copy + Into<f64>]) -> f64 {
        let weights = || w[..self.features].iter().map(|w| (*w).into());
        let residual: Array1<f64> = weights().chain([-1.0]).collect();
        let intercept = if self.intercept { w[self.features].into() } else { 0.0 };
        let mean = self.moments.mean.dot(&residual) + intercept;
        let (covariance, residual) =
            (self.moments.covariance.as_standard_layout(), residual.to_vec());
        let variance =
            Kernels::best().quadratic_form(covariance.as_slice().unwrap_or_default(), &residual);
        // Not `max`, which would hide a NaN.
        let variance = if variance < 0.0 { 0.0 } else { variance };
        variance + mean * mean
    }

    /// The objective of the best constant prediction, or of zero if there is no intercept.
    pub fn baseline(&self) -> f64 {
        let label = self.features;
        let mean = if self.intercept { 0.0 } else { self.moments.mean[label] };
        self.moments.covariance[[label, label]] + mean * mean
    }
}
