//! Each column's use, mean and deviation, at a cost of the non-zeros.

use super::for_nonzeros;
use crate::data::{Dataset, Residuals};
use crate::error::Result;
use crate::memory;

/// For these tables, and for those that other measures make from them.
const BYTES_PER_COLUMN: f64 = 40.0;

pub(super) struct Columns {
    /// Rows with a non-zero in each column.
    pub uses: Vec<u32>,
    pub means: Vec<f64>,
    /// Exactly zero for a constant column.
    pub deviations: Vec<f64>,
}

impl Columns {
    pub fn of(data: &Dataset, residuals: &[Residuals]) -> Result<Self> {
        let (rows, features) = (data.rows(), data.features());
        memory::check(features as f64 * BYTES_PER_COLUMN, || {
            format!("describing {features} columns")
        })?;
        let (mut uses, mut means) = (vec![0_u32; features], vec![0.0; features]);
        for row in 0..rows {
            for_nonzeros(data, row, |column, value| {
                uses[column] += 1;
                means[column] += f64::from(value);
            });
        }
        means.iter_mut().for_each(|sum| *sum /= rows as f64);

        let scatter_of_zeros = |(&uses, mean)| (rows - uses as usize) as f64 * mean * mean;
        let mut scatter: Vec<f64> = uses.iter().zip(&means).map(scatter_of_zeros).collect();
        for row in 0..rows {
            for_nonzeros(data, row, |column, value| {
                scatter[column] += (f64::from(value) - means[column]).powi(2);
            });
        }
        for exact in residuals.iter().filter(|it| it.offset.column < features) {
            let mean = exact.differences(data).sum::<f64>() / rows as f64;
            means[exact.offset.column] = exact.offset.origin + mean;
            scatter[exact.offset.column] =
                exact.differences(data).map(|it| (it - mean).powi(2)).sum();
        }
        let deviations = scatter.into_iter().map(|sum| (sum / rows as f64).sqrt()).collect();
        Ok(Self { uses, means, deviations })
    }
}
