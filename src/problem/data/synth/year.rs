//! Rows that are hard for SGD in the ways that YearPredictionMSD is.
//!
//! A row is a standard normal vector, times a heavy-tailed size of its own, mixed to the real
//! spectrum, then scaled and shifted column by column. The constants are a rough fit to the real
//! set's summary statistics.

use ndarray::linalg::general_mat_mul;
use ndarray::{Array1, Array2, ArrayViewMut2, Axis, s};
use rand_distr::{Distribution, Exp1, StandardNormal};

use super::signal;
use crate::support::linalg::symmetric_eigen;
use crate::support::random::{self, Purpose, Random};

/// Columns are correlated within groups of this many, so a wide row costs no more per column.
const GROUP: usize = 90;

/// Ranks and eigenvalues of the correlation matrix. Between these the decline is geometric.
const SPECTRUM: [(f64, f64); 10] = [
    (0.0, 10.5),
    (3.0, 3.8),
    (6.0, 2.2),
    (12.0, 1.6),
    (25.0, 1.0),
    (50.0, 0.5),
    (70.0, 0.265),
    (80.0, 0.16),
    (85.0, 0.11),
    (89.0, 0.053),
];

/// Kinds of column: how many, their first and last deviation, and their mean in deviations.
/// They stand for timbre's averages, variances and covariances.
const KINDS: [(usize, f64, f64, f64); 3] =
    [(12, 40.0, 4.0, 0.6), (12, 1760.0, 120.0, 1.7), (66, 500.0, 30.0, 0.1)];

/// A row's squared size is this floor plus a lognormal of this spread, and 1 on average.
const SIZE_FLOOR: f64 = 0.22;
const SIZE_SPREAD: f64 = 1.43;

const LABEL_MEAN: f64 = 1998.4;
const LABEL_DEVIATION: f64 = 10.93;
const EXPLAINED: f64 = 0.24;

pub(super) struct Year {
    features: usize,
    /// For a whole group, and for a narrower last one: independent values to centred columns.
    mixers: [Array2<f32>; 2],
    means: Array1<f32>,
}

impl Year {
    pub fn new(features: usize) -> Self {
        let (deviations, means): (Vec<f64>, Vec<f32>) = KINDS
            .into_iter()
            .flat_map(|(count, first, last, mean)| {
                let deviations =
                    (0..count).map(move |at| between(first, last, at as f64 / (count - 1) as f64));
                deviations.map(move |deviation| (deviation, (mean * deviation) as f32))
            })
            .unzip();
        let mixers = [GROUP, features % GROUP].map(|width| {
            let factor = correlation_factor(width);
            Array2::from_shape_fn((width, width), |(from, to)| {
                (factor[[to, from]] * deviations[to]) as f32
            })
        });
        Self { features, mixers, means: means.into() }
    }

    pub fn fill(&self, streams: Vec<Random>, table: ArrayViewMut2<f32>) {
        let (mut features, mut labels) = table.split_at(Axis(1), self.features);
        let mut independent = Array2::zeros(features.dim());
        for ((mut random, row), label) in
            streams.into_iter().zip(independent.rows_mut()).zip(&mut labels)
        {
            *label = draw_row(&mut random, row.into_slice().expect("a row is contiguous"));
        }
        let groups = features.axis_chunks_iter_mut(Axis(1), GROUP);
        for (mut group, independent) in groups.zip(independent.axis_chunks_iter(Axis(1), GROUP)) {
            let width = group.ncols();
            general_mat_mul(
                1.0,
                &independent,
                &self.mixers[usize::from(width < GROUP)],
                0.0,
                &mut group,
            );
            group += &self.means.slice(s![..width]);
        }
    }
}

/// Fills `values` with uncorrelated numbers of unit variance, and returns their label.
fn draw_row(random: &mut Random, values: &mut [f32]) -> f32 {
    let normal: f64 = StandardNormal.sample(random);
    let lognormal = (SIZE_SPREAD * (normal - SIZE_SPREAD / 2.0)).exp();
    let size = (SIZE_FLOOR + (1.0 - SIZE_FLOOR) * lognormal).sqrt() as f32;
    // A mirrored gamma of shape 2 has the real residuals' long tail into the past.
    let waits: [f64; 2] = [Exp1.sample(random), Exp1.sample(random)];
    let noise = (2.0 - waits[0] - waits[1]) / 2.0_f64.sqrt();
    values.fill_with(|| size * Distribution::<f32>::sample(&StandardNormal, random));
    let standard = EXPLAINED.sqrt() * signal(values) + (1.0 - EXPLAINED).sqrt() * noise;
    (LABEL_MEAN + LABEL_DEVIATION * standard).round() as f32
}

fn between(first: f64, last: f64, share: f64) -> f64 {
    first * (last / first).powf(share)
}

/// `width` eigenvalues along [`SPECTRUM`], with a mean of 1.
fn spectrum(width: usize) -> Array1<f64> {
    let values = Array1::from_shape_fn(width, |at| {
        let rank = (at * (GROUP - 1)) as f64 / (width - 1).max(1) as f64;
        let next = SPECTRUM.partition_point(|knot| knot.0 < rank).max(1);
        let ((from, first), (to, last)) = (SPECTRUM[next - 1], SPECTRUM[next]);
        between(first, last, (rank - from) / (to - from))
    });
    &values / values.mean().unwrap_or(1.0)
}

/// A matrix `F` such that `F F'` has a unit diagonal and the wanted spectrum.
///
/// It ignores the generator's seed, so that all seeds sample one population.
fn correlation_factor(width: usize) -> Array2<f64> {
    let mut random = random::stream(0, Purpose::Generator, [1, 0]);
    let noise = Array2::from_shape_simple_fn((width, width), || StandardNormal.sample(&mut random));
    let mut factor = symmetric_eigen(noise.view()).1 * spectrum(width).sqrt();
    // Bendel and Mickey's method: rotating a short row with a long one keeps the spectrum, and
    // some angle gives the short one unit length.
    for _ in 1..width {
        let excess = factor.map_axis(Axis(1), |row| row.dot(&row) - 1.0);
        let short = excess.iter().position(|&excess| excess < -1e-9);
        let long = excess.iter().position(|&excess| excess > 1e-9);
        let Some((short, long)) = short.zip(long) else { break };
        let (one, other) = (factor.row(short).to_owned(), factor.row(long).to_owned());
        let overlap = one.dot(&other);
        let root = (overlap * overlap - excess[short] * excess[long]).sqrt();
        let (sin, cos) = (excess[short] / (overlap + root.copysign(overlap))).atan().sin_cos();
        factor.row_mut(short).assign(&(cos * &one - sin * &other));
        factor.row_mut(long).assign(&(sin * &one + cos * &other));
    }
    factor
}
