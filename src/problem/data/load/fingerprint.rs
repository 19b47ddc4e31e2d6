//! A hash of the rows' content, which tells whether a record or a stored result is about this data.

use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::offset::find;
use crate::problem::data::{Dataset, Loaded, Residuals};

/// The two are equal unless a column with a large offset has residuals.
pub(crate) struct Fingerprints {
    pub exact: String,
    /// Of the 32-bit floats alone, which is all that the first release read.
    pub rounded: String,
}

impl Fingerprints {
    /// Every rank must call it.
    pub fn of(loaded: &Loaded) -> Self {
        let (mut rounded, mut rest) = (0_u64, 0_u64);
        let sets = [Some(&loaded.train), loaded.test.as_ref(), loaded.validation.as_ref()];
        for ((data, residuals), first) in
            sets.into_iter().zip(&loaded.residuals).zip([0, 1 << 32, 2 << 32])
        {
            let Some(data) = data else { continue };
            let rows = sum(data, first, |row, seed| xxh3_64_with_seed(bytes(data, row), seed));
            rounded = rounded.wrapping_add(rows).wrapping_add(data.features() as u64);
            if let Some(weights) = data.weights() {
                // As f32, since their last bits depend on the number of ranks.
                let hash = |row: usize, seed| {
                    xxh3_64_with_seed(&(weights[row] as f32).to_le_bytes(), seed)
                };
                rounded = rounded.wrapping_add(sum(data, first, hash));
            }
            // A filled value's residual is left out: its last bits depend on the number of ranks.
            for Residuals { offset, values, .. } in residuals.iter().filter(|it| !it.is_minor) {
                let fill = find(&loaded.schema.offsets, offset.column);
                let fill = fill.map(|at| loaded.schema.offsets[at].mean_residual);
                rest = rest.wrapping_add(sum(data, first, |row, seed| {
                    let residual = if Some(values[row]) == fill { 0.0 } else { values[row] };
                    let words = [offset.column as u64, residual.to_bits()];
                    xxh3_64_with_seed(bytemuck::cast_slice(&words), seed)
                }));
            }
        }
        let exact = format!("{:016x}", rounded.wrapping_add(rest));
        Self { exact, rounded: format!("{rounded:016x}") }
    }
}

fn bytes(data: &Dataset, row: usize) -> &[u8] {
    match data {
        Dataset::Dense(dense) => {
            bytemuck::cast_slice(&dense.floats()[row * dense.stride()..][..=dense.features()])
        }
        Dataset::Sparse(sparse) => bytemuck::cast_slice(sparse.view().words(row as u32)),
    }
}

/// Each row is hashed with its number, and the hashes are added, so parts can be hashed apart.
fn sum(data: &Dataset, first: u64, hash: impl Fn(usize, u64) -> u64 + Sync) -> u64 {
    let number =
        |row: usize| data.rank_shard().map_or(row as u32, |rank_shard| rank_shard.places[row]);
    let rows = (0..data.rows()).into_par_iter().with_min_len(1024);
    let hashes = rows.map(|row| hash(row, first + u64::from(number(row))));
    data.gather_from_ranks(hashes.reduce(|| 0, u64::wrapping_add))
        .into_iter()
        .fold(0, u64::wrapping_add)
}
