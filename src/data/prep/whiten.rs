//! Principal axes, scaled so that each component has unit variance.

use ndarray::{Array1, Axis, s};

use crate::data::{DenseRows, Moments};
use crate::error::{Result, refuse};
use crate::linalg::symmetric_eigen;
use crate::memory;
use crate::peers::agree;

/// One axis for each kept component, largest first. Where the rows do not vary, the axis is zero.
///
/// `scale` is the reciprocal of each feature's deviation, or zero for a constant one.
pub(super) fn axes(
    train: &DenseRows,
    scale: &Array1<f64>,
    keep: Option<usize>,
    notes: &mut Vec<String>,
) -> Result<Vec<Vec<f64>>> {
    let features = train.features();
    let keep = keep.unwrap_or(features);
    if !(1..=features).contains(&keep) {
        refuse!("whiten:keep={keep} must be from 1 to the number of features, {features}");
    }
    let fits = memory::check(Moments::bytes_to_solve(features), || {
        format!("whitening {features} features")
    });
    // The moments are summed over the ranks, so all must go on, or none.
    agree(train.rank_shard.as_ref().map(|rank_shard| rank_shard.ranks), fits)?;
    let Moments { mean, covariance, .. } = Moments::of(train);
    let covariance = covariance.slice_move(s![..features, ..features]);
    let scale_rows = scale.view().insert_axis(Axis(1));

    // The covariance's own small eigenvalues drown when columns differ much in scale. So whiten
    // by the correlations, then turn to the principal axes: any rotation of white rows is white.
    let (values, vectors) = symmetric_eigen((&covariance * scale * scale_rows).view());
    let solver_noise = values[features - 1] * features as f64 * f64::EPSILON;
    let rounding =
        ((&mean.slice(s![..features]) * scale).pow2() + 1.0) * f64::from(f32::EPSILON).powi(2);
    let varies = |&k: &usize| values[k] > solver_noise + vectors.column(k).pow2().dot(&rounding);
    let varying: Vec<usize> = (0..features).filter(varies).collect();
    let white =
        vectors.select(Axis(1), &varying) / values.select(Axis(0), &varying).sqrt() * scale_rows;
    let loadings = covariance.dot(&white);
    let (_, rotation) = symmetric_eigen(loadings.t().dot(&loadings).view());
    let principal = white.dot(&rotation);

    if varying.len() < keep {
        let rank = varying.len();
        notes.push(format!(
            "the features have rank {rank}, so whitening leaves the other components zero"
        ));
    }
    let mut axes: Vec<Vec<f64>> =
        principal.axis_iter(Axis(1)).rev().map(|axis| axis.to_vec()).collect();
    axes.resize(keep, vec![0.0; features]);
    Ok(axes)
}
