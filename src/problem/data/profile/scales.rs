//! The sizes of columns and rows, which bound the step size.

use serde::Serialize;

use super::{Columns, for_nonzeros};
use crate::problem::data::Dataset;

/// The sizes of columns and rows.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Scales {
    /// Columns with the same value in every row, which may be zero.
    pub constant_columns: usize,
    /// The smallest population deviation of a column that varies, or zero if none does.
    pub smallest_deviation: f64,
    /// Likewise, the median.
    pub median_deviation: f64,
    /// Likewise, the largest.
    pub largest_deviation: f64,
    /// The largest absolute mean of a column.
    pub largest_mean: f64,
    /// The median of the rows' squared norms.
    pub median_squared_norm: f64,
    /// The largest of them.
    pub largest_squared_norm: f64,
}

impl Scales {
    pub(super) fn of(data: &Dataset, columns: &Columns) -> Self {
        let varying: Vec<f64> = columns.deviations.iter().copied().filter(|&it| it > 0.0).collect();
        let constant_columns = data.features() - varying.len();
        let [smallest_deviation, median_deviation, largest_deviation] = spread(varying);
        let squared_norm = |row| {
            let mut sum = 0.0;
            for_nonzeros(data, row, |_, value| sum += f64::from(value).powi(2));
            sum
        };
        let [_, median_squared_norm, largest_squared_norm] =
            spread((0..data.rows()).map(squared_norm).collect());
        Self {
            constant_columns,
            smallest_deviation,
            median_deviation,
            largest_deviation,
            largest_mean: columns.means.iter().fold(0.0, |most, mean| mean.abs().max(most)),
            median_squared_norm,
            largest_squared_norm,
        }
    }
}

/// The smallest, the median and the largest. Zeros if there are no values.
fn spread(mut values: Vec<f64>) -> [f64; 3] {
    values.sort_unstable_by(f64::total_cmp);
    let Some(last) = values.len().checked_sub(1) else { return [0.0; 3] };
    [values[0], values[last / 2].midpoint(values[last.div_ceil(2)]), values[last]]
}
