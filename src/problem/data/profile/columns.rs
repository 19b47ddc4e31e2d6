//! Each column's use, mean and deviation, at a cost of the non-zeros.

use super::for_nonzeros;
use crate::problem::data::ExactRows;
use crate::support::error::Result;
use crate::support::memory;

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
    pub fn of(exact: ExactRows<'_>) -> Result<Self> {
        let (data, features) = (exact.data, exact.data.features());
        memory::check(features as f64 * BYTES_PER_COLUMN, || {
            format!("describing {features} columns")
        })?;
        let mut uses = vec![0_u32; features];
        (0..data.rows()).for_each(|row| for_nonzeros(data, row, |column, _| uses[column] += 1));
        let (mut means, variances) = exact.means_and_variances();
        means.truncate(features);
        let deviations = variances.into_iter().take(features).map(f64::sqrt).collect();
        Ok(Self { uses, means, deviations })
    }
}
