//! `synth:ratings`: evenly drawn users and items, whose ratings have a low rank plus noise.

use rand::RngExt;
use rand_distr::StandardNormal;
use rayon::prelude::*;

use crate::problem::data::{RowFilter, SparsePiece};
use crate::support::error::{Result, refuse};
use crate::support::memory;
use crate::support::random::{self, Purpose};

/// Fifty ratings for each user, and two hundred for each item.
pub(super) const ROWS_PER_ID: usize = 40;
const RANK: usize = 5;
const MEAN: f32 = 3.5;
/// The deviation of each factor, each bias, and the noise.
const DEVIATION: f32 = 0.55;
const PIECE_ROWS: usize = 1 << 16;

/// The first four fifths of the `ids` are users, and the rest items.
pub(super) fn generate(
    rows: usize,
    ids: usize,
    seed: u64,
    filter: &RowFilter,
) -> Result<Vec<SparsePiece>> {
    if ids < 2 {
        refuse!("synth:ratings needs at least two features: a user and an item");
    }
    memory::check(36.0 * rows as f64 + 24.0 * ids as f64, || format!("generating {rows} ratings"))?;
    let normal = |random: &mut random::Random| DEVIATION * random.sample::<f32, _>(StandardNormal);
    let taste = &mut random::stream(seed, Purpose::Generator, [1, 0]);
    let tastes: Vec<[f32; RANK + 1]> =
        (0..ids).map(|_| std::array::from_fn(|_| normal(taste))).collect();
    let items = ids.div_ceil(5);
    let piece = |piece: usize| {
        let mut out = SparsePiece::default();
        for row in piece * PIECE_ROWS..rows.min((piece + 1) * PIECE_ROWS) {
            let random = &mut random::stream(seed, Purpose::Generator, [0, row as u64]);
            let pair = [random::below(random, ids - items), ids - 1 - random::below(random, items)];
            let [user, item] = pair.map(|id| &tastes[id]);
            let product: f32 = user[..RANK].iter().zip(item).map(|(user, item)| user * item).sum();
            let rating = MEAN + user[RANK] + item[RANK] + product + normal(random);
            out.push(rating, pair.into_iter().map(|id| (id as u32, 1.0)));
        }
        out.filtered(filter, piece * PIECE_ROWS)
    };
    Ok((0..rows.div_ceil(PIECE_ROWS)).into_par_iter().map(piece).collect())
}
