//! Scaling columns without centring them, which keeps zeros and adds no intercept.

use crate::data::{Dataset, SparseRows};

/// The reciprocal of each feature's root mean square, or zero for a column of zeros.
pub(super) fn factors(train: &Dataset) -> Vec<f64> {
    let mut squares = vec![0.0; train.features()];
    for row in 0..train.rows() {
        train.entries(row, |column, x| squares[column] += f64::from(x).powi(2));
    }
    train.sum_over_ranks(&mut squares);
    let rows = train.all_rows() as f64;
    squares.into_iter().map(|sum| if sum > 0.0 { (rows / sum).sqrt() } else { 0.0 }).collect()
}

/// Returns the first row that is then not finite.
pub(super) fn apply_to_sparse(sparse: &mut SparseRows, factors: &[f64]) -> Option<usize> {
    (0..sparse.rows()).find(|&row| {
        let (_, columns, values) = sparse.row_mut(row);
        for (x, column) in values.iter_mut().zip(columns) {
            *x = (f64::from(*x) * factors[*column as usize]) as f32;
        }
        !values.iter().all(|x| x.is_finite())
    })
}
