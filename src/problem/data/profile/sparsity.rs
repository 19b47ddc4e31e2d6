//! The measures by which Niu, Recht, Ré and Wright bound Hogwild's collisions.

use serde::Serialize;

use super::{Columns, for_nonzeros};
use crate::problem::data::Dataset;
use crate::support::random::{self, Purpose};

const SAMPLED_ROWS: usize = 1024;

/// How much the rows' updates collide. Two rows overlap if both have a non-zero in some column.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Sparsity {
    /// Values that are not zero.
    pub nonzeros: u64,
    /// Their share of all values.
    pub density: f64,
    /// The most non-zeros in one row: Hogwild's Ω.
    pub largest_row: usize,
    /// The share of the rows that use the busiest column: Hogwild's Δ.
    pub busiest_column: f64,
    /// Columns that no row uses.
    pub unused_columns: usize,
    /// The share of the pairs of sampled rows that overlap.
    pub overlap: f64,
    /// The largest share of the other sampled rows that one overlaps: an estimate of Hogwild's ρ.
    pub largest_overlap: f64,
    /// The size of the sample.
    pub sampled_rows: usize,
}

impl Sparsity {
    pub(super) fn of(data: &Dataset, columns: &Columns) -> Self {
        let nonzeros = columns.uses.iter().map(|&uses| u64::from(uses)).sum();
        let most_uses = columns.uses.iter().copied().max().unwrap_or(0);
        let sample = sample(data.rows());
        let neighbours = count_neighbours(data, &sample);
        let others = (sample.len() - 1).max(1) as f64;
        Self {
            nonzeros,
            density: nonzeros as f64 / data.rows() as f64 / data.features() as f64,
            largest_row: (0..data.rows()).map(|row| size_of_row(data, row)).max().unwrap_or(0),
            busiest_column: f64::from(most_uses) / data.rows() as f64,
            unused_columns: columns.uses.iter().filter(|&&uses| uses == 0).count(),
            overlap: f64::from(neighbours.iter().sum::<u32>()) / others / sample.len() as f64,
            largest_overlap: f64::from(neighbours.into_iter().max().unwrap_or(0)) / others,
            sampled_rows: sample.len(),
        }
    }
}

fn size_of_row(data: &Dataset, row: usize) -> usize {
    let mut size = 0;
    for_nonzeros(data, row, |_, _| size += 1);
    size
}

/// A random row from each of some equal runs, so that neither sorted nor periodic files mislead.
fn sample(rows: usize) -> Vec<usize> {
    let mut random = random::stream(0, Purpose::Profile, [0, 0]);
    let size = rows.min(SAMPLED_ROWS);
    let start = |run: usize| (run as u64 * rows as u64 / size as u64) as usize;
    (0..size)
        .map(|run| start(run) + random::below(&mut random, start(run + 1) - start(run)))
        .collect()
}

/// How many of the other sampled rows each one overlaps. A column's bits mark its users in a group.
fn count_neighbours(data: &Dataset, sample: &[usize]) -> Vec<u32> {
    let mut neighbours = vec![0; sample.len()];
    let mut users = vec![0_u64; data.features()];
    for group in sample.chunks(u64::BITS as usize) {
        for (bit, &row) in group.iter().enumerate() {
            for_nonzeros(data, row, |column, _| users[column] |= 1 << bit);
        }
        for (count, &row) in neighbours.iter_mut().zip(sample) {
            let mut met = 0;
            for_nonzeros(data, row, |column, _| met |= users[column]);
            let itself = group.binary_search(&row).map_or(0, |bit| 1 << bit);
            *count += (met & !itself).count_ones();
        }
        for &row in group {
            for_nonzeros(data, row, |column, _| users[column] = 0);
        }
    }
    neighbours
}
