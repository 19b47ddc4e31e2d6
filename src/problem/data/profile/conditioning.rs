//! How unevenly least squares is curved.

use ndarray::{Array2, Axis};
use serde::Serialize;

use crate::problem::data::{ExactRows, Moments};
use crate::support::error::Result;
use crate::support::linalg::symmetric_eigen;

/// These keep the eigenvalues and the covariances to about a second each.
const MOST_FEATURES: usize = 1000;
const MOST_PRODUCTS: f64 = 5e10;
/// A correlation eigenvalue below this share of the largest is only the rounding of f32 values.
const NEGLIGIBLE: f64 = 1e-10;
/// The solver's own rounding hides an eigenvalue below this share of the largest.
const UNRESOLVED: f64 = 1e-14;

/// Ratios of the largest eigenvalue to the smallest that is not zero.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Conditioning {
    /// That of the columns' covariance. None if it is above 1e14, too large to measure.
    pub centered: Option<f64>,
    /// That of their correlations.
    pub standardized: f64,
    /// The number of independent columns among those that vary.
    pub rank: usize,
}

impl Conditioning {
    pub(super) fn if_cheap(exact: ExactRows<'_>) -> Result<Option<Self>> {
        let (rows, features) = (exact.data.rows(), exact.data.features());
        if features > MOST_FEATURES || rows as f64 * (features as f64).powi(2) > MOST_PRODUCTS {
            return Ok(None);
        }
        Ok(Self::of(&exact.moments()?))
    }

    fn of(moments: &Moments) -> Option<Self> {
        let (all, features) = (&moments.covariance, moments.mean.len() - 1);
        let varying: Vec<usize> = (0..features).filter(|&at| all[[at, at]] > 0.0).collect();
        let last = varying.len().checked_sub(1)?;
        let covariance = all.select(Axis(0), &varying).select(Axis(1), &varying);
        let deviations = covariance.diag().mapv(f64::sqrt);
        let correlation = Array2::from_shape_fn(covariance.dim(), |(i, j)| {
            covariance[[i, j]] / deviations[i] / deviations[j]
        });
        let (standardized, _) = symmetric_eigen(correlation.view());
        let (centered, _) = symmetric_eigen(covariance.view());
        // Scaling keeps the rank, which is only plain to see once the columns are alike in size.
        let first = standardized.iter().position(|&it| it > NEGLIGIBLE * standardized[last])?;
        Some(Self {
            centered: (centered[first] > UNRESOLVED * centered[last])
                .then(|| centered[last] / centered[first]),
            standardized: standardized[last] / standardized[first],
            rank: varying.len() - first,
        })
    }
}
