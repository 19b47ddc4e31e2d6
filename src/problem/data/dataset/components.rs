//! The directions in which rows vary, made uncorrelated and of unit variance.
//!
//! A covariance matrix squares the rows' condition number, so it loses the faint directions of nearly
//! collinear columns. Those are measured again, from the rows.

use ndarray::{Array1, Array2, ArrayView1, Axis, concatenate, linalg::general_mat_mul, s};

use super::{ExactRows, Moments};
use crate::support::error::Result;
use crate::support::linalg::symmetric_eigen;

/// Below this share of the largest variance, f32 weights cannot follow a direction.
const FAINT: f64 = 1e-8;
/// Below this share, a direction may be the rounding of columns before they were centred.
const FLAT: f64 = 1e-12;
/// The F statistic that rounding noise reaches once in some thousands of data sets.
const SIGNIFICANT: f64 = 15.0;

pub(crate) struct Components {
    /// A column of weights on the features for each component.
    pub axes: Array2<f64>,
    /// Weights on the features, times this, are weights on the components.
    pub inverse: Array2<f64>,
    /// Each component's covariance with the label, which is its weight in least squares.
    pub weights: Array1<f64>,
    /// The least squares objective, if the label depends on a faint component.
    pub faint_optimum: Option<f64>,
    /// Whether some combination of the features is constant, or nearly.
    pub are_collinear: bool,
}

impl Components {
    /// Moments are about the mean if `centred`, else about zero. `ridge` is added to each feature's variance.
    pub fn of(rows: ExactRows<'_>, moments: &Moments, centred: bool, ridge: f64) -> Result<Self> {
        let (mean, d) = (&moments.mean, moments.mean.len() - 1);
        let mut second = moments.covariance.clone();
        if !centred {
            second += &(&mean.view().insert_axis(Axis(1)) * mean);
        }
        second.diag_mut().slice_mut(s![..d]).mapv_inplace(|x| x + ridge);
        // Columns of unit size make faintness mean the same on any scale.
        let size = second.diag().slice(s![..d]).sqrt();
        let scale = size.mapv(|size| if size > 0.0 { size.recip() } else { 0.0 });
        let by_row = |factors: &Array1<f64>| factors.clone().insert_axis(Axis(1));
        let scaled = &second.slice(s![..d, ..d]) * &scale * by_row(&scale);
        let (values, vectors) =
            rows.interrupt.abandon(d, move || symmetric_eigen(scaled.view()))?;

        // The variance that rounding the values to `epsilon` puts in a direction.
        let magnitude = (&mean.slice(s![..d]) * &scale).pow2() + 1.0;
        let noise = |v: ArrayView1<f64>, epsilon: f64| v.pow2().dot(&magnitude) * epsilon.powi(2);
        let single_noise = |v: ArrayView1<f64>| noise(v, f32::EPSILON.into()).min(1e-4);
        let (strong, faint): (Vec<usize>, Vec<usize>) = (0..d).partition(|&k| {
            values[k] > (FAINT * values[d - 1]).max(single_noise(vectors.column(k)))
        });
        let flat = FLAT * values[d - 1];
        let (kept, deviations) =
            (vectors.select(Axis(1), &strong), values.select(Axis(0), &strong).sqrt());
        let axes = &kept / &deviations * by_row(&scale);
        let inverse = kept * deviations * by_row(&size);
        let weights = axes.t().dot(&second.slice(s![..d, d]));
        let strong = Self { axes, inverse, weights, faint_optimum: None, are_collinear: false };
        if faint.len() == size.iter().filter(|size| **size == 0.0).count() {
            return Ok(strong);
        }

        let vectors = vectors.select(Axis(1), &faint);
        let axes = &vectors * by_row(&scale);
        let centre = if centred { mean.to_vec() } else { vec![0.0; d + 1] };
        // The faint components' covariances with the features, the label and each other.
        let shape = (d + 1 + faint.len(), faint.len());
        let mut sums = rows.mean_of_panels(&centre, shape, |sums, panel| {
            let faint = panel.slice(s![.., ..d]).dot(&axes);
            let (mut with_columns, mut with_own) = sums.split_at(Axis(0), d + 1);
            general_mat_mul(1.0, &panel.t(), &faint, 1.0, &mut with_columns);
            general_mat_mul(1.0, &faint.t(), &faint, 1.0, &mut with_own);
        })?;
        let (strong, with_label, vectors, axes, values, leaks) =
            rows.interrupt.abandon(d, move || {
                sums.slice_mut(s![..d, ..]).scaled_add(ridge, &axes);
                // They still hold traces of the strong components, which are taken out.
                let overlap = strong.axes.t().dot(&sums.slice(s![..d, ..]));
                let own = &sums.slice(s![d + 1.., ..]) + axes.t().dot(&axes) * ridge;
                let (values, turn) = symmetric_eigen((own - overlap.t().dot(&overlap)).view());
                let with_label = (&sums.row(d) - strong.weights.dot(&overlap)).dot(&turn);
                let axes = (axes - strong.axes.dot(&overlap)).dot(&turn);
                let leaks = overlap.dot(&turn).pow2().sum_axis(Axis(0));
                (strong, with_label, vectors.dot(&turn), axes, values, leaks)
            })?;
        let solver_noise = values[faint.len() - 1].abs() * faint.len() as f64 * f64::EPSILON;
        let mut real: Vec<usize> = (0..faint.len()).collect();
        real.retain(|&k| {
            values[k]
                > solver_noise + 1e-6 * leaks[k] + noise(vectors.column(k), 16.0 * f64::EPSILON)
        });

        // A column may be the sum of others, rounded to f32. The label does not depend on that rounding.
        let explained = real.iter().map(|&k| with_label[k].powi(2) / values[k]);
        let left = second[[d, d]] - strong.weights.pow2().sum() - explained.clone().sum::<f64>();
        let freedom = rows.data.all_rows().saturating_sub(strong.weights.len() + real.len() + 1);
        let by_chance = (left.max(0.0) / freedom as f64).max(1e-11 * second[[d, d]]);
        let matters = freedom > 0 && explained.clone().any(|it| it > SIGNIFICANT * by_chance);
        real.retain(|&k| matters || values[k] > single_noise(vectors.column(k)).max(flat));

        let deviations = values.select(Axis(0), &real).sqrt();
        let axes = axes.select(Axis(1), &real) / &deviations;
        let inverse = vectors.select(Axis(1), &real) * &deviations * by_row(&size);
        let weights = with_label.select(Axis(0), &real) / deviations;
        Ok(Self {
            axes: concatenate![Axis(1), axes, strong.axes],
            inverse: concatenate![Axis(1), inverse, strong.inverse],
            weights: concatenate![Axis(0), weights, strong.weights],
            faint_optimum: matters.then_some(left.max(0.0)),
            are_collinear: true,
        })
    }
}
