//! Sums that are too long for f32, whose rounding error grows with the number of terms.

use crate::core::store::Part;

/// This many terms of one sign still sum to within 1e-5 in f32.
pub(crate) const MOST_TERMS: usize = 256;

/// An f64 total of partial sums that were made in f32.
#[derive(Default)]
pub(super) struct LongSum(Vec<f64>);

impl LongSum {
    /// Adds `weight` times `part` of `partial` to the total, and sets that part back to zero.
    pub fn absorb(&mut self, weight: f64, partial: &mut [f32], part: Part<'_>) {
        let len = partial.len();
        self.0.resize(len, 0.0);
        let mut absorb = |range: std::ops::Range<usize>| {
            for (total, term) in self.0[range.clone()].iter_mut().zip(&mut partial[range]) {
                *total += weight * f64::from(std::mem::take(term));
            }
        };
        match part {
            Part::All => absorb(0..len),
            Part::Blocks { blocks, block_len } => {
                for start in blocks.iter().map(|block| *block as usize * block_len) {
                    absorb(start..start + block_len);
                }
            }
        }
    }

    /// Adds the total to `sum`, and starts a new one.
    #[inline]
    pub fn finish(&mut self, sum: &mut [f32]) {
        for (sum, total) in sum.iter_mut().zip(self.0.drain(..)) {
            *sum = (f64::from(*sum) + total) as f32;
        }
    }
}
