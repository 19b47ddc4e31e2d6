//! Means and covariances in f64, of the values as they were before rounding.

use std::ops::Range;

use ndarray::{Array1, Array2, ArrayView2, ArrayViewMut2};
use rayon::prelude::*;

use crate::problem::data::{Dataset, Interrupt, Residuals};
use crate::support::error::Result;
use crate::support::linalg;

/// Rows widened to f64 at a time: few enough to stay in cache.
const PANEL_ROWS: usize = 256;
/// Rows are summed in at most this many parts, so that rounding does not depend on the threads.
const MOST_PARTS: usize = 64;

/// The mean and population covariance of every column. The label is the last.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Moments {
    pub mean: Array1<f64>,
    pub covariance: Array2<f64>,
}

impl Moments {
    /// Roughly the memory that they and one eigendecomposition need.
    pub fn bytes_to_solve(features: usize) -> f64 {
        const MATRICES: f64 = 10.0;
        MATRICES * (features as f64 + 1.0).powi(2) * size_of::<f64>() as f64
    }
}

/// Rows, with what rounding took from some of their columns. Under MPI, every rank must call each method.
#[derive(Clone, Copy)]
pub(crate) struct ExactRows<'a> {
    pub data: &'a Dataset,
    pub residuals: &'a [Residuals],
    pub interrupt: Interrupt<'a>,
}

impl<'a> ExactRows<'a> {
    /// The rows as they are stored.
    pub fn of(data: &'a Dataset) -> Self {
        Self { data, residuals: &[], interrupt: Interrupt::NEVER }
    }

    /// Each column's mean and population variance, which is exactly zero if it is constant. The label is last.
    pub fn means_and_variances(self) -> (Vec<f64>, Vec<f64>) {
        let (data, label) = (self.data, self.data.features());
        let mut mean = self.mean_of(label + 1, |rows, sums| {
            for row in rows {
                let weight = data.weight(row);
                data.entries(row, |column, x| sums[column] += weight * f64::from(x));
                sums[label] += weight * f64::from(data.label(row));
            }
        });
        let lost = self.mean_of(self.residuals.len(), |rows, sums| {
            for (sum, exact) in sums.iter_mut().zip(self.residuals) {
                *sum = rows.clone().map(|row| data.weight(row) * exact.values[row]).sum();
            }
        });
        self.residuals.iter().zip(lost).for_each(|(it, lost)| mean[it.offset.column] += lost);
        let mut variance = self.mean_about(&mean, |distance| distance.powi(2));
        if data.weights().is_some() {
            // A weighted sum of equal values is rounded, which would give a constant column a variance.
            let errors = self.mean_about(&mean, |distance| distance);
            for ((mean, variance), error) in mean.iter_mut().zip(&mut variance).zip(errors) {
                (*mean, *variance) = (*mean + error, *variance - error.powi(2));
            }
        }
        for (variance, mean) in variance.iter_mut().zip(&mean) {
            // So much is the rounding of the mean itself.
            if *variance <= (f64::EPSILON * mean).powi(2) {
                *variance = 0.0;
            }
        }
        (mean, variance)
    }

    /// Each column's mean `of` its distances from `centre`.
    fn mean_about(self, centre: &[f64], of: impl Fn(f64) -> f64 + Sync) -> Vec<f64> {
        let (data, label) = (self.data, self.data.features());
        self.mean_of(label + 1, |rows, sums| {
            // The weight of all the rows, and of those that store each sparse column.
            let (mut all, mut stored) = (0.0, vec![0.0; if data.is_sparse() { label } else { 0 }]);
            for row in rows.clone() {
                let weight = data.weight(row);
                data.entries(row, |at, x| sums[at] += weight * of(f64::from(x) - centre[at]));
                sums[label] += weight * of(f64::from(data.label(row)) - centre[label]);
                if data.is_sparse() {
                    all += weight;
                    data.entries(row, |at, _| stored[at] += weight);
                }
            }
            for (at, stored) in stored.into_iter().enumerate() {
                sums[at] += (all - stored) * of(-centre[at]);
            }
            for exact in self.residuals {
                let at = exact.offset.column;
                let term = |row| data.weight(row) * of(exact.value(data, row) - centre[at]);
                sums[at] = rows.clone().map(term).sum();
            }
        })
    }

    pub fn moments(self) -> Result<Moments> {
        let (mean, variance) = self.means_and_variances();
        let width = mean.len();
        let upper = self.mean_of_panels(&mean, (width, width), linalg::add_upper_gram)?;
        let covariance = Array2::from_shape_fn((width, width), |(i, j)| {
            if variance[i].min(variance[j]) > 0.0 { upper[[i.min(j), i.max(j)]] } else { 0.0 }
        });
        Ok(Moments { mean: mean.into(), covariance })
    }

    /// The mean over the rows of what `add` adds to a matrix, given some rows less `centre`.
    ///
    /// Each row comes times the root of its weight, so `add` must be quadratic in them.
    pub(super) fn mean_of_panels(
        self,
        centre: &[f64],
        shape: (usize, usize),
        add: impl Fn(ArrayViewMut2<f64>, ArrayView2<f64>) + Sync,
    ) -> Result<Array2<f64>> {
        let mean = self.mean_of(shape.0 * shape.1, |rows, sums| {
            let mut sums = ArrayViewMut2::from_shape(shape, sums).expect("sized by this shape");
            let firsts = rows.clone().step_by(PANEL_ROWS);
            for first in firsts.take_while(|_| !self.interrupt.is_requested()) {
                let panel = self.panel(first..rows.end.min(first + PANEL_ROWS), centre);
                add(sums.view_mut(), panel.view());
            }
        });
        self.interrupt.check()?;
        Ok(Array2::from_shape_vec(shape, mean).expect("sized by this shape"))
    }

    fn panel(self, rows: Range<usize>, centre: &[f64]) -> Array2<f64> {
        let mut panel = Array2::zeros((rows.len(), centre.len()));
        for (row, mut out) in rows.zip(panel.rows_mut()) {
            let out = out.as_slice_mut().expect("made in row order");
            self.data.entries(row, |column, x| out[column] = x.into());
            out[centre.len() - 1] = self.data.label(row).into();
            centre_row(out, row, self.residuals, centre);
            if let Some(root) = self.data.weights().map(|weights| weights[row].sqrt()) {
                out.iter_mut().for_each(|x| *x *= root);
            }
        }
        panel
    }

    /// The mean over the rows of what `add` adds to `len` sums. It must apply the rows' weights.
    pub fn mean_of(self, len: usize, add: impl Fn(Range<usize>, &mut [f64]) + Sync) -> Vec<f64> {
        let (data, rows) = (self.data, self.data.rows());
        // A part must be worth its own vector of sums.
        let parts = (data.stored_values() / (8 * len).max(50_000)).clamp(1, MOST_PARTS);
        let part = |part: usize| {
            let mut sums = vec![0.0; len];
            add(rows * part / parts..rows * (part + 1) / parts, &mut sums);
            sums
        };
        let mut parts: Vec<_> = (0..parts).into_par_iter().map(part).collect();
        let mut sums = parts.swap_remove(0);
        for part in parts {
            sums.iter_mut().zip(part).for_each(|(sum, part)| *sum += part);
        }
        if len > 0 {
            data.sum_over_ranks(&mut sums);
        }
        sums.iter_mut().for_each(|sum| *sum /= data.all_rows().max(1) as f64);
        sums
    }
}

/// Turns the stored values of a row, label last, into its exact values less `centre`.
#[inline]
pub(in crate::problem::data) fn centre_row(
    values: &mut [f64],
    row: usize,
    residuals: &[Residuals],
    centre: &[f64],
) {
    values.iter_mut().zip(centre).for_each(|(x, centre)| *x -= centre);
    residuals.iter().for_each(|exact| values[exact.offset.column] += exact.values[row]);
}

#[cfg(test)]
mod tests {
    use ndarray::{Axis, Zip};

    use super::*;
    use crate::problem::data::DenseRows;
    use crate::support::random::{self, Purpose};

    /// A constant column, one far from zero, one that drifts, and noise.
    fn awkward_rows() -> Dataset {
        let mut dense = DenseRows::zeros(12_077, 14).unwrap();
        let mut random = random::stream(1, Purpose::Generator, [0, 0]);
        for ((row, column), value) in dense.view_mut().indexed_iter_mut() {
            let noise = random::below(&mut random, 8) as f32;
            *value = [0.1, 1e7 + noise, row as f32].get(column).copied().unwrap_or(noise);
        }
        Dataset::Dense(dense)
    }

    #[test]
    fn moments_match_the_definition() {
        let dense = awkward_rows();
        let table = dense.table().mapv(f64::from);
        let mean = table.mean_axis(Axis(0)).unwrap();
        let centred = &table - &mean;
        let covariance = centred.t().dot(&centred) / dense.rows() as f64;
        let close = |a: &f64, b: &f64| (a - b).abs() < 1e-9 * (1.0 + b.abs());

        let moments = ExactRows::of(&dense).moments().unwrap();
        assert!(Zip::from(&moments.mean).and(&mean).all(close));
        assert!(Zip::from(&moments.covariance).and(&covariance).all(close));
        assert_eq!(moments.covariance[[0, 0]], 0.0);

        let (means, variances) = ExactRows::of(&dense).means_and_variances();
        assert_eq!(means, moments.mean.to_vec());
        assert!(Zip::from(&variances).and(covariance.diag()).all(close));
        assert_eq!(variances[0], 0.0);
    }

    #[test]
    fn the_thread_count_changes_no_bit() {
        let dense = awkward_rows();
        let on = |threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| ExactRows::of(&dense).moments().unwrap())
        };
        assert_eq!(on(1), on(3));
    }
}
