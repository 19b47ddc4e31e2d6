//! Means and covariances, as partial sums that merge.

use ndarray::{Array1, Array2, Zip};
use rayon::prelude::*;

use crate::data::DenseRows;
use crate::linalg;

/// Rows in one partial sum. It is fixed, so that rounding does not depend on the threads.
const CHUNK_ROWS: usize = 2048;
/// Rows widened to f64 at a time: few enough to stay in cache.
const PANEL_ROWS: usize = 256;
/// Memory for partial sums that wait to be merged.
const WAITING_BYTES: usize = 16 << 20;

/// The mean and population covariance of every column. The label is the last.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Moments {
    pub rows: usize,
    pub mean: Array1<f64>,
    pub covariance: Array2<f64>,
}

impl Moments {
    /// A constant column has a variance of exactly zero.
    pub fn of(dense: &DenseRows) -> Self {
        let width = dense.features() + 1;
        let mut scatter = Array2::zeros((width, width));
        let scatter_of = |chunk: &Chunk| {
            let mut scatter = Array2::zeros((width, width));
            let mut panel = Vec::new();
            for floats in chunk.floats.chunks(PANEL_ROWS * dense.stride()) {
                panel.clear();
                for row in floats.chunks_exact(dense.stride()) {
                    panel.extend(row.iter().zip(&chunk.mean).map(|(&x, mean)| f64::from(x) - mean));
                }
                linalg::add_upper_gram(&mut scatter, &panel);
            }
            scatter
        };
        let mut mean = merge_chunks(dense, width * width, scatter_of, |part, shift, weight| {
            Zip::indexed(&mut scatter).and(&part).for_each(|(i, j), sum, part| {
                *sum += part + weight * shift[i] * shift[j];
            });
        });
        let flat = scatter.as_slice_mut().expect("it was made in the standard layout");
        let rows = merge_ranks(dense, &mut mean, flat, |at| (at / width, at % width));
        for i in 0..width {
            for j in i..width {
                scatter[[i, j]] /= rows.max(1) as f64;
                scatter[[j, i]] = scatter[[i, j]];
            }
        }
        Self { rows, mean: mean.into(), covariance: scatter }
    }

    /// Roughly the memory that [`of`](Self::of) and one eigendecomposition of its result need.
    pub fn bytes_to_solve(features: usize) -> f64 {
        const MATRICES: f64 = 8.0;
        MATRICES * (features as f64 + 1.0).powi(2) * size_of::<f64>() as f64
    }
}

/// Each column's mean and population variance, without the cost of covariances. The label is last.
pub(in crate::data) fn means_and_variances(dense: &DenseRows) -> (Vec<f64>, Vec<f64>) {
    let width = dense.features() + 1;
    let mut scatter = vec![0.0; width];
    let scatter_of = |chunk: &Chunk| {
        let mut scatter = vec![0.0; width];
        for row in chunk.floats.chunks_exact(dense.stride()) {
            for ((sum, &x), mean) in scatter.iter_mut().zip(row).zip(&chunk.mean) {
                let centred = f64::from(x) - mean;
                *sum += centred * centred;
            }
        }
        scatter
    };
    let mut mean = merge_chunks(dense, width, scatter_of, |part, shift, weight| {
        for ((sum, part), shift) in scatter.iter_mut().zip(part).zip(shift) {
            *sum += part + weight * shift * shift;
        }
    });
    let rows = merge_ranks(dense, &mut mean, &mut scatter, |at| (at, at));
    (mean, scatter.into_iter().map(|sum| sum / rows.max(1) as f64).collect())
}

/// Turns one rank's mean and scatter into the whole set's, and returns its rows. `columns` gives the
/// pair of columns behind each entry of the scatter.
fn merge_ranks(
    dense: &DenseRows,
    mean: &mut Vec<f64>,
    scatter: &mut [f64],
    columns: impl Fn(usize) -> (usize, usize),
) -> usize {
    let Some(rank_shard) = &dense.rank_shard else { return dense.rows() };
    // A running mean leaves a constant column's exact.
    let (own, mut rows) = (std::mem::replace(mean, vec![0.0; dense.features() + 1]), 0);
    for (count, part) in rank_shard
        .ranks
        .gather(&(dense.rows(), own.clone()))
        .into_iter()
        .filter(|(count, _)| *count > 0)
    {
        rows += count;
        mean.iter_mut()
            .zip(part)
            .for_each(|(mean, part)| *mean += (part - *mean) * (count as f64 / rows as f64));
    }
    for (at, sum) in scatter.iter_mut().enumerate() {
        let (i, j) = columns(at);
        *sum += dense.rows() as f64 * (own[i] - mean[i]) * (own[j] - mean[j]);
    }
    rank_shard.ranks.0.total(scatter);
    rows
}

struct Chunk<'a> {
    floats: &'a [f32],
    rows: usize,
    mean: Vec<f64>,
}

impl<'a> Chunk<'a> {
    fn new(floats: &'a [f32], dense: &DenseRows) -> Self {
        let mut mean = vec![0.0; dense.features() + 1];
        for row in floats.chunks_exact(dense.stride()) {
            mean.iter_mut().zip(row).for_each(|(sum, &x)| *sum += f64::from(x));
        }
        let rows = floats.len() / dense.stride();
        mean.iter_mut().for_each(|sum| *sum /= rows as f64);
        Self { floats, rows, mean }
    }
}

/// Chan, Golub and LeVeque's merging of centred sums. Returns the columns' means.
///
/// Each chunk's scatter about its own mean, of `scatter_len` numbers, is found in parallel. `merge`
/// gets them in order, with the chunk's shift from the mean so far and that shift's weight.
fn merge_chunks<S: Send>(
    dense: &DenseRows,
    scatter_len: usize,
    scatter_of: impl Fn(&Chunk) -> S + Sync,
    mut merge: impl FnMut(S, &[f64], f64),
) -> Vec<f64> {
    let chunk_len = CHUNK_ROWS * dense.stride();
    let at_once = (WAITING_BYTES / size_of::<f64>() / scatter_len).clamp(2, 256);
    let mut mean = vec![0.0; dense.features() + 1];
    let mut rows = 0;
    for wave in dense.floats()[..dense.rows() * dense.stride()].chunks(at_once * chunk_len) {
        let chunks = wave.par_chunks(chunk_len).map(|floats| Chunk::new(floats, dense));
        let parts: Vec<_> = chunks.map(|chunk| (scatter_of(&chunk), chunk)).collect();
        for (scatter, chunk) in parts {
            let share = chunk.rows as f64 / (rows + chunk.rows) as f64;
            let shift: Vec<f64> =
                chunk.mean.iter().zip(&mean).map(|(new, old)| new - old).collect();
            merge(scatter, &shift, rows as f64 * share);
            mean.iter_mut().zip(&shift).for_each(|(mean, shift)| *mean += shift * share);
            rows += chunk.rows;
        }
    }
    mean
}

#[cfg(test)]
mod tests {
    use ndarray::Axis;

    use super::*;
    use crate::random::{self, Purpose};

    /// A constant column, one far from zero, one that drifts, and noise.
    fn awkward_rows() -> DenseRows {
        let mut dense = DenseRows::zeros(3 * CHUNK_ROWS + 77, 14).unwrap();
        let mut random = random::stream(1, Purpose::Generator, [0, 0]);
        for ((row, column), value) in dense.view_mut().indexed_iter_mut() {
            let noise = random::below(&mut random, 8) as f32;
            *value = [0.1, 1e7 + noise, row as f32].get(column).copied().unwrap_or(noise);
        }
        dense
    }

    #[test]
    fn moments_match_the_definition() {
        let dense = awkward_rows();
        let table = dense.view().mapv(f64::from);
        let mean = table.mean_axis(Axis(0)).unwrap();
        let centred = &table - &mean;
        let covariance = centred.t().dot(&centred) / dense.rows() as f64;
        let close = |a: &f64, b: &f64| (a - b).abs() < 1e-9 * (1.0 + b.abs());

        let moments = Moments::of(&dense);
        assert!(Zip::from(&moments.mean).and(&mean).all(close));
        assert!(Zip::from(&moments.covariance).and(&covariance).all(close));
        assert_eq!(moments.covariance[[0, 0]], 0.0);

        let (means, variances) = means_and_variances(&dense);
        assert_eq!(means, moments.mean.to_vec());
        assert!(Zip::from(&variances).and(covariance.diag()).all(close));
        assert_eq!(variances[0], 0.0);
    }

    #[test]
    fn the_thread_count_changes_no_bit() {
        let dense = awkward_rows();
        let on = |threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| Moments::of(&dense))
        };
        assert_eq!(on(1), on(3));
    }
}
