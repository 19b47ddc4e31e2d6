//! Batches of matrix factorization. A rating is little work, so this is mostly about fetching in time.

use super::{Scratch, Steps};
use crate::core::kernel::sparse::Rows;
use crate::core::kernel::{FloatCell, prefetch_at};
use crate::core::objective::Factors;
use crate::core::rule::{FusedLoop, Writer};

/// How many ratings ahead a rating is fetched, and then its user's and its item's parameters.
const RATING_AHEAD: usize = 31;
const BLOCKS_AHEAD: usize = 12;
/// A training row is its label, two ids and two values.
const ROW_WORDS: usize = 5;

pub(in crate::core::step) struct FactorBatches<'a> {
    pub steps: Steps<'a>,
    pub model: Factors,
    pub rows: Rows<'a>,
    pub scratch: &'a mut Scratch,
}

impl FusedLoop for FactorBatches<'_> {
    fn run<W: Writer>(self, w: &[W::Cell], writer: W) {
        // With the default rank known, its loops are unrolled.
        match self.model.rank {
            10 => self.run_at_rank(10, w, writer),
            rank => self.run_at_rank(rank, w, writer),
        }
    }
}

impl FactorBatches<'_> {
    #[inline(always)]
    fn run_at_rank<W: Writer>(self, rank: usize, w: &[W::Cell], mut writer: W) {
        let Self { steps, model, rows, scratch: Scratch { floats, blocks, .. } } = self;
        let (ratings, len) = (rows.words.as_chunks::<ROW_WORDS>().0, rank + 1);
        assert_eq!(
            rows.starts.last(),
            Some(&(ROW_WORDS * (rows.starts.len() - 1))),
            "a rating lacks an id"
        );
        let ((updater, shrinkage), share, rates) =
            (steps.prescaled(), steps.first.lr * steps.share(), steps.task.rates.values());
        let per_unit = model.unit.recip();
        let block = |id: u32| &w[id as usize * len..][..len];
        floats.resize(2 * len * steps.batch, 0.0);
        for drawn in steps.batches() {
            blocks.clear();
            for (at, (row, both)) in
                drawn.rows.iter().zip(floats.chunks_exact_mut(2 * len)).enumerate()
            {
                if let Some(later) = drawn.peek(at + RATING_AHEAD) {
                    [0, 2].into_iter().for_each(|word| {
                        prefetch_at(rows.words, later as usize * ROW_WORDS + word)
                    });
                }
                if let Some([_, user, item, ..]) =
                    drawn.peek(at + BLOCKS_AHEAD).map(|later| ratings[later as usize])
                {
                    for start in [user, item].map(|id| id as usize * len) {
                        (0..rank)
                            .step_by(16)
                            .chain([rank])
                            .for_each(|offset| prefetch_at(w, start + offset));
                        if let Some(rates) = rates {
                            prefetch_at(rates, start);
                        }
                    }
                }
                let [label, user, item, ..] = ratings[*row as usize];
                let (of_user, of_item) = (block(user), block(item));
                let product: f32 =
                    of_user[..rank].iter().zip(of_item).map(|(a, b)| a.get() * b.get()).sum();
                let rating =
                    model.mean + (of_user[rank].get() + of_item[rank].get()) + product * per_unit;
                let slope = share * model.loss.slope(rating, f32::from_bits(label));
                // Each side's gradient is the slope times the other side's factors, and then the slope.
                for (own, other) in both.chunks_exact_mut(len).zip([of_item, of_user]) {
                    own[..rank]
                        .iter_mut()
                        .zip(other)
                        .for_each(|(own, other)| *own = slope * per_unit * other.get());
                    own[rank] = slope;
                }
                blocks.extend([user, item]);
            }
            for (id, g) in blocks.iter().zip(floats.chunks_exact(len)) {
                block(*id).iter().zip(g).for_each(|(w, g)| writer.update(&updater, *g, None, w));
            }
            if let Some(rates) = rates {
                // A step with no gradient now completes the step lr (g + k w) / (1 + lr k). A bias has no penalty.
                blocks.sort_unstable();
                blocks.dedup();
                for id in &*blocks {
                    let rate = shrinkage * rates[*id as usize * len];
                    block(*id)[..rank]
                        .iter()
                        .for_each(|w| writer.update(&updater, 0.0, Some((w.get(), rate)), w));
                }
            }
            writer.end_step(floats.len() + rates.map_or(0, |_| blocks.len() * rank));
        }
    }
}
