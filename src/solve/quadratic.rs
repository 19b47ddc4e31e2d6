//! Least squares in closed form, from the moments of the rows.

use ndarray::{Array1, Array2, Axis, s};

use crate::data::{Dataset, DenseRows, Moments};
use crate::linalg::symmetric_eigen;
use crate::model::{Glm, Link, Loss};

/// Directions flatter than this, beside the steepest, are the rounding of collinear f32 columns.
const FLAT: f64 = 1e-12;

/// The objective as a quadratic form. A value costs the width squared, whatever the rows.
pub(crate) struct Quadratic {
    moments: Moments,
    features: usize,
    intercept: bool,
    l2: f64,
}

impl Quadratic {
    /// The moments cost the width squared for each row, and the solution its cube.
    const WIDEST: usize = 1024;

    /// The rows to take moments of. None if the objective is not quadratic, or too wide.
    fn rows(data: &Dataset, model: Glm) -> Option<&DenseRows> {
        let (Dataset::Dense(dense), Link::Single(Loss::Squared)) = (data, model.link) else {
            return None;
        };
        (model.features <= Self::WIDEST).then_some(dense)
    }

    /// The memory to make and minimize the form, if there is one.
    pub fn bytes(data: &Dataset, model: Glm) -> f64 {
        Self::rows(data, model).map_or(0.0, |_| Moments::bytes_to_solve(model.features))
    }

    /// Makes one pass over the rows, if there is such a form.
    pub fn of(data: &Dataset, model: Glm, l2: f64) -> Option<Self> {
        let Glm { features, intercept, .. } = model;
        Some(Self { moments: Moments::of(Self::rows(data, model)?), features, intercept, l2 })
    }

    /// The variance of the residuals, plus their squared mean, plus the L2 term.
    pub fn value(&self, w: &[impl Copy + Into<f64>]) -> f64 {
        let weights = || w[..self.features].iter().map(|w| (*w).into());
        let residual: Array1<f64> = weights().chain([-1.0]).collect();
        let intercept = if self.intercept { w[self.features].into() } else { 0.0 };
        let mean = self.moments.mean.dot(&residual) + intercept;
        let rows = self.moments.covariance.rows().into_iter();
        let variance: f64 = rows.zip(&residual).map(|(row, r)| r * row.dot(&residual)).sum();
        // Not `max`, which would hide a NaN.
        let variance = if variance < 0.0 { 0.0 } else { variance };
        variance + mean * mean + self.l2 / 2.0 * weights().map(|w| w * w).sum::<f64>()
    }

    /// The objective of the best constant prediction, or of zero if there is no intercept.
    pub fn baseline(&self) -> f64 {
        self.second_moments()[[self.features, self.features]]
    }

    /// The weights, then the intercept. Of several optima, one that ignores the flat directions.
    pub fn minimizer(&self) -> Vec<f64> {
        let (d, mut moments) = (self.features, self.second_moments());
        moments.diag_mut().slice_mut(s![..d]).mapv_inplace(|x| x + self.l2 / 2.0);
        // Solving for columns of unit size makes flatness mean the same on any scale.
        let is_constant = |at: usize| moments[[at, at]] <= 1e-24 * self.moments.mean[at].powi(2);
        let unit = |at| if is_constant(at) { 0.0 } else { moments[[at, at]].sqrt().recip() };
        let scale = Array1::from_shape_fn(d, unit);
        let scaled = &moments.slice(s![..d, ..d]) * &scale * scale.view().insert_axis(Axis(1));
        let (values, vectors) = symmetric_eigen(scaled.view());
        let floor = FLAT * values.last().copied().unwrap_or(0.0);
        let inverse = values.mapv(|value| if value > floor { value.recip() } else { 0.0 });
        let target = &moments.slice(s![..d, d]) * &scale;
        let weights = vectors.dot(&(vectors.t().dot(&target) * inverse)) * scale;
        let intercept = self.moments.mean[d] - self.moments.mean.slice(s![..d]).dot(&weights);
        weights.into_iter().chain([if self.intercept { intercept } else { 0.0 }]).collect()
    }

    /// About the mean if an intercept absorbs it, else about zero.
    fn second_moments(&self) -> Array2<f64> {
        let Moments { mean, covariance, .. } = &self.moments;
        if self.intercept {
            return covariance.clone();
        }
        covariance + &mean.view().insert_axis(Axis(1)) * &mean.view().insert_axis(Axis(0))
    }
}
