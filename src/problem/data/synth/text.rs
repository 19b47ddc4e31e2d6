//! `synth:sparse`: rows like documents, with a few common words and many rare ones.

use rand::RngExt;
use rand_distr::StandardNormal;
use rayon::prelude::*;

use crate::problem::data::{RowFilter, SparsePiece};
use crate::support::error::Result;
use crate::support::memory;
use crate::support::random::{self, Purpose, Random};

/// The deviation of the logarithm of a row's length.
const LENGTH_SPREAD: f64 = 0.5;
/// The deviation of the true log-odds. The best classifier is right about 87 times in 100.
const SIGNAL: f32 = 4.0;
const VALUES_IN_A_PIECE: f64 = 250_000.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Text {
    pub non_zeros: f64,
    /// The column of rank r is drawn in proportion to r^-skew, so 1 is Zipf's law.
    pub skew: f64,
}

/// A column, by its rank.
struct Word {
    column: u32,
    /// Rare words weigh more, as under tf-idf.
    rarity: f32,
    true_weight: f32,
}

impl Text {
    /// Unit rows, whose labels are drawn from a logistic model and then named by `label`.
    pub fn generate(
        self,
        rows: usize,
        features: usize,
        seed: u64,
        label: [f32; 2],
        filter: &RowFilter,
    ) -> Result<Vec<SparsePiece>> {
        let bytes = if filter.keeps_all() { rows as f64 } else { 0.0 }
            * (8.0 * self.non_zeros.min(features as f64) + 20.0)
            + 20.0 * features as f64;
        memory::check(bytes, || format!("generating {rows} sparse rows of {features} features"))?;
        let words = self.vocabulary(features, seed);
        let piece_rows = (VALUES_IN_A_PIECE / self.non_zeros).ceil() as usize;
        let piece = |(taken, entries): &mut (Vec<bool>, Vec<_>), piece: usize| {
            let mut out = SparsePiece::default();
            for row in piece * piece_rows..rows.min((piece + 1) * piece_rows) {
                let random = &mut random::stream(seed, Purpose::Generator, [0, row as u64]);
                let is_positive = self.row(&words, random, taken, entries);
                out.push(label[usize::from(is_positive)], entries.iter().copied());
            }
            out.filtered(filter, piece * piece_rows)
        };
        let pieces = (0..rows.div_ceil(piece_rows)).into_par_iter();
        Ok(pieces.map_init(|| (vec![false; features], Vec::new()), piece).collect())
    }

    /// Common words are scattered over the columns, as in a real vocabulary.
    fn vocabulary(self, features: usize, seed: u64) -> Vec<Word> {
        let random = &mut random::stream(seed, Purpose::Generator, [1, 0]);
        let mut columns: Vec<u32> = (0..features as u32).collect();
        random::shuffle(random, &mut columns);
        let word = |(rank, column): (usize, u32)| Word {
            column,
            rarity: (1.0 + self.skew * (1.0 + rank as f64).ln()) as f32,
            true_weight: SIGNAL * random.sample::<f32, _>(StandardNormal),
        };
        columns.into_iter().enumerate().map(word).collect()
    }

    /// Leaves a row in `entries`, and returns its class. `taken` is all false before and after.
    fn row(
        self,
        words: &[Word],
        random: &mut Random,
        taken: &mut [bool],
        entries: &mut Vec<(u32, f32)>,
    ) -> bool {
        let spread =
            LENGTH_SPREAD * (random.sample::<f64, _>(StandardNormal) - LENGTH_SPREAD / 2.0);
        let length = ((self.non_zeros * spread.exp()).round() as usize).clamp(1, words.len());
        let rank_at = self.quantile(words.len());
        entries.clear();
        for _ in 0..length {
            let mut rank = (rank_at(random.random()) as usize).saturating_sub(1) % words.len();
            while std::mem::replace(&mut taken[rank], true) {
                rank = (rank + 1) % words.len();
            }
            entries.push((rank as u32, words[rank].rarity * (0.5 + random.random::<f32>())));
        }
        let scale = entries.iter().map(|(_, value)| value * value).sum::<f32>().sqrt().recip();
        let mut log_odds = 0.0;
        for (rank, value) in entries.iter_mut() {
            taken[*rank as usize] = false;
            let word = &words[*rank as usize];
            (*rank, *value) = (word.column, *value * scale);
            log_odds += *value * word.true_weight;
        }
        entries.sort_unstable_by_key(|(column, _)| *column);
        random.random::<f32>() * (1.0 + (-log_odds).exp()) < 1.0
    }

    /// The quantile function of the power law, from 1 to `features + 1`.
    fn quantile(self, features: usize) -> impl Fn(f64) -> f64 {
        let (log_end, power) = ((features as f64 + 1.0).ln(), 1.0 - self.skew);
        let span = (power * log_end).exp_m1();
        move |u| match power {
            0.0 => (u * log_end).exp(),
            1.0 => 1.0 + u * span,
            _ => ((u * span).ln_1p() / power).exp(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_are_unit_and_as_long_and_skewed_as_asked() {
        for (skew, busiest) in [(0.0, 0.0..0.04), (1.0, 0.7..1.01)] {
            let rows = Text { non_zeros: 20.0, skew }
                .generate(3000, 1000, 0, [0.0, 1.0], &RowFilter::All)
                .unwrap();
            let rows = crate::problem::data::SparseRows::join(rows, 1000).unwrap();
            let (mut uses, mut positives) = (vec![0.0; 1000], 0.0);
            for row in (0..3000).map(|row| rows.row(row)) {
                assert!(row.columns.is_sorted_by(|a, b| a < b));
                assert!((row.values.iter().map(|x| x * x).sum::<f32>() - 1.0).abs() < 1e-5);
                row.entries().for_each(|(column, _)| uses[column] += 1.0 / 3000.0);
                positives += row.label / 3000.0;
            }
            assert!((rows.non_zeros() as f64 / 3000.0 - 20.0).abs() < 0.5);
            assert!(busiest.contains(&uses.into_iter().fold(0.0, f64::max)), "skew {skew}");
            assert!((0.25..0.75).contains(&positives));
        }
    }
}
