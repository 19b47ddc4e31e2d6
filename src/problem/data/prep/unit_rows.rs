//! Scaling each row to length 1.

use rayon::prelude::*;

use crate::problem::data::Dataset;

pub(super) fn scale(data: &mut Dataset) {
    match data {
        Dataset::Dense(dense) => {
            let (stride, features) = (dense.stride(), dense.features());
            let rows = dense.floats_mut().par_chunks_exact_mut(stride);
            rows.for_each(|row| scale_row(&mut row[..features]));
        }
        Dataset::Sparse(sparse) => {
            (0..sparse.rows()).for_each(|row| scale_row(sparse.row_mut(row).2));
        }
    }
}

/// In f64, where no square of an f32 overflows or vanishes.
fn scale_row(values: &mut [f32]) {
    let length = values.iter().map(|&x| f64::from(x).powi(2)).sum::<f64>().sqrt();
    if length > 0.0 {
        let factor = length.recip();
        values.iter_mut().for_each(|x| *x = (f64::from(*x) * factor) as f32);
    }
}
