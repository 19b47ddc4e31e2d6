//! Axes along which the rows are uncorrelated, each scaled to unit variance.

use ndarray::{Array2, s};

use super::Map;
use crate::problem::data::{Components, ExactRows, Moments};
use crate::support::error::{Result, refuse};
use crate::support::linalg::symmetric_eigen;
use crate::support::memory;
use crate::support::peers::agree;

/// The default looks for nearly collinear columns only if that takes so few products: more, if a
/// column is beyond f32's digits.
const USUAL_PRODUCTS: f64 = 2e9;
const MOST_PRODUCTS: f64 = 5e10;
const MOST_FEATURES: usize = 1024;

/// One axis for each kept principal component, largest first. Where the rows do not vary, the axis is zero.
pub(super) fn principal(
    rows: ExactRows<'_>,
    keep: Option<usize>,
    notes: &mut Vec<String>,
) -> Result<Map> {
    let features = rows.data.features();
    let keep = keep.unwrap_or(features);
    if !(1..=features).contains(&keep) {
        refuse!("whiten:keep={keep} must be from 1 to the number of features, {features}");
    }
    check_memory(rows)?;
    let moments = rows.moments()?;
    // The covariance's own small eigenvalues drown when columns differ much in scale. So whiten
    // by the correlations, then turn to the principal axes: any rotation of white rows is white.
    let Components { axes, inverse, faint_optimum, .. } =
        Components::of(rows, &moments, true, 0.0)?;
    let rank = axes.ncols();
    if rank < keep {
        notes.push(format!(
            "the features have rank {rank}, so whitening leaves the other components zero"
        ));
    }
    let (axes, inverse) = rows.interrupt.abandon(features, move || {
        let (_, rotation) = symmetric_eigen(inverse.t().dot(&inverse).view());
        let inverse = faint_optimum.map(|_| columns(&inverse.dot(&rotation), keep));
        (columns(&axes.dot(&rotation), keep), inverse.unwrap_or_default())
    })?;
    Ok(Map::Whiten { mean: moments.mean.slice(s![..features]).to_vec(), axes, inverse })
}

/// None unless the features are seen to be collinear, or nearly. Then also a whitening, if the label
/// depends on a combination of them that is too faint for f32.
pub(super) fn if_collinear(rows: ExactRows<'_>, centred: bool) -> Result<Option<Option<Map>>> {
    let (features, count) = (rows.data.features(), rows.data.all_rows());
    let is_rounded = rows.residuals.iter().any(|it| !it.is_minor || it.largest >= 1.0);
    let most = if is_rounded { MOST_PRODUCTS } else { USUAL_PRODUCTS };
    let is_cheap = features <= MOST_FEATURES && count as f64 * (features as f64).powi(2) <= most;
    if !is_cheap || count <= features + 1 || check_memory(rows).is_err() {
        return Ok(None);
    }
    let moments = rows.moments()?;
    let found = Components::of(rows, &moments, centred, 0.0)?;
    let whitening = found.faint_optimum.map(|_| {
        let mean = moments.mean.iter().take(features).map(|mean| if centred { *mean } else { 0.0 });
        let [axes, inverse] = [found.axes, found.inverse].map(|it| columns(&it, features));
        Map::Whiten { mean: mean.collect(), axes, inverse }
    });
    Ok(found.are_collinear.then_some(whitening))
}

/// The moments are summed over the ranks, so all must go on, or none.
fn check_memory(rows: ExactRows<'_>) -> Result<()> {
    let features = rows.data.features();
    let fits = memory::check(Moments::bytes_to_solve(features), || {
        format!("whitening {features} features")
    });
    agree(rows.data.rank_shard().map(|rank_shard| rank_shard.ranks), fits)
}

/// So many columns, the last first, with zeros for any that are lacking.
fn columns(matrix: &Array2<f64>, count: usize) -> Vec<Vec<f64>> {
    let mut columns: Vec<_> = matrix.columns().into_iter().map(|it| it.to_vec()).collect();
    columns.reverse();
    columns.resize(count, vec![0.0; matrix.nrows()]);
    columns
}
