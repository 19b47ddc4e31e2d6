//! Passes over all the rows.

use rayon::prelude::*;

use super::Batch;
use crate::core::kernel::{Drawn, Kernels};
use crate::problem::data::Dataset;
use crate::support::threads::in_pool;

/// Partial sums cover this many rows, whatever the number of threads.
const CHUNK: usize = 1024;

/// Sums `of` over all the rows, in parallel, to the same bits on any number of threads.
pub(crate) fn sum_over_rows(
    kernels: Kernels,
    data: &Dataset,
    of: impl Fn(Batch<'_>) -> f64 + Sync,
) -> f64 {
    let mut sum = [over_chunks(kernels, data, of).iter().sum()];
    data.sum_over_ranks(&mut sum);
    sum[0]
}

/// Applies `of` to the rows, a chunk at a time, in parallel.
pub(crate) fn over_chunks<T: Send>(
    kernels: Kernels,
    data: &Dataset,
    of: impl Fn(Batch<'_>) -> T + Sync,
) -> Vec<T> {
    let chunk = |chunk: usize| {
        let first = chunk * CHUNK;
        let rows: [u32; CHUNK] = std::array::from_fn(|at| (first + at) as u32);
        let drawn = Drawn::alone(&rows[..CHUNK.min(data.rows() - first)]);
        of(Batch { kernels, data, drawn })
    };
    in_pool(|| (0..data.rows().div_ceil(CHUNK)).into_par_iter().map(chunk).collect())
}
