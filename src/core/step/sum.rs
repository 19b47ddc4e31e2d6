//! The weighted sum of the messages that make one update.

use super::Vector;
use super::halves::misuse;
use super::long_sum::{LongSum, MOST_TERMS};
use crate::core::kernel::Kernels;
use crate::core::objective::{Shape, Touched};
use crate::core::store::Part;
use crate::support::error::Result;

/// It adds in the order given. A sparse sum costs its terms' non-zeros.
pub(super) struct Sum {
    shape: Shape,
    terms: usize,
    /// One for each vector of a message.
    totals: Vec<Vector>,
    /// For each total: the blocks that it covers, and its terms before the latest [`MOST_TERMS`].
    parts: Vec<(Touched, LongSum)>,
}

impl Sum {
    pub fn new(shape: Shape) -> Self {
        Self { shape, terms: 0, totals: Vec::new(), parts: Vec::new() }
    }

    #[inline]
    pub fn add(&mut self, kernels: Kernels, weight: f32, message: &[Vector]) -> Result<()> {
        if self.terms == 0 {
            self.begin(message);
        }
        let is_alike = |(total, term): (&Vector, &Vector)| total.is_sparse() == term.is_sparse();
        if message.len() != self.totals.len() || !self.totals.iter().zip(message).all(is_alike) {
            return Err(misuse(
                "the messages of one update cannot be summed: each must have as many vectors as the \
                 others, sent by the same calls",
            ));
        }
        for ((total, (touched, earlier)), term) in
            self.totals.iter_mut().zip(&mut self.parts).zip(message)
        {
            let values = &mut total.floats;
            if self.terms > 0 && self.terms.is_multiple_of(MOST_TERMS) {
                earlier.absorb(1.0, values, Part::All);
            }
            let Part::Blocks { blocks, block_len } = term.part() else {
                values.resize(term.floats.len());
                kernels.add_scaled(values, weight, &term.floats);
                continue;
            };
            touched.clear_mentions();
            touched.name(blocks);
            values.resize(touched.blocks().len() * block_len);
            Part::Blocks { blocks: touched.slots(), block_len }.add(values, weight, &term.floats);
        }
        self.terms += 1;
        Ok(())
    }

    #[inline]
    fn begin(&mut self, message: &[Vector]) {
        self.totals.resize_with(message.len(), || Vector::new(self.shape));
        self.parts
            .resize_with(message.len(), || (Touched::for_shape(self.shape), LongSum::default()));
        for ((total, (touched, _)), term) in
            self.totals.iter_mut().zip(&mut self.parts).zip(message)
        {
            total.set_sparse(term.is_sparse());
            total.floats.resize(0);
            touched.clear();
        }
    }

    /// The sum so far, which has no vectors if it has no terms. The next term starts a new one.
    #[inline]
    pub fn take(&mut self) -> &mut [Vector] {
        if std::mem::take(&mut self.terms) == 0 {
            return &mut [];
        }
        for (total, (touched, earlier)) in self.totals.iter_mut().zip(&mut self.parts) {
            earlier.finish(&mut total.floats);
            total.set_blocks(touched);
        }
        &mut self.totals
    }
}
