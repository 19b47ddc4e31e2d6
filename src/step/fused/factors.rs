//! Batches of matrix factorization. A rating is little work, so this is mostly about fetching in time.

use super::{Loop, Scratch, Steps, Weights};
use crate::kernel::sparse::Rows;
use crate::kernel::{FloatCell, prefetch_at};
use crate::model::Factors;

/// How many ratings ahead a rating is fetched, and then its user's and its item's parameters.
const RATING_AHEAD: usize = 31;
const BLOCKS_AHEAD: usize = 12;
/// A training row is its label, two ids and two values.
const ROW_WORDS: usize = 5;

pub(super) struct Batches<'a> {
    pub steps: Steps<'a>,
    pub model: &'a Factors,
    pub rows: Rows<'a>,
    pub scratch: &'a mut Scratch,
}

impl Loop for Batches<'_> {
    fn run<C: FloatCell>(self, weights: Weights<'_, C, impl FnMut(&C, f32), impl Fn()>) {
        // With the default rank known, its loops are unrolled.
        match self.model.rank {
            10 => self.run_at_rank(10, weights),
            rank => self.run_at_rank(rank, weights),
        }
    }
}

impl Batches<'_> {
    #[inline(always)]
    fn run_at_rank<C: FloatCell>(
        self,
        rank: usize,
        weights: Weights<'_, C, impl FnMut(&C, f32), impl Fn()>,
    ) {
        let Weights { w, mut subtract, end_step } = weights;
        let Self { steps, model, rows, scratch: Scratch { floats, blocks, .. } } = self;
        let (ratings, len) = (rows.words.as_chunks::<ROW_WORDS>().0, rank + 1);
        assert_eq!(
            rows.starts.last(),
            Some(&(ROW_WORDS * (rows.starts.len() - 1))),
            "a rating lacks an id"
        );
        let (lr, share, rates) = (steps.lr, steps.share(), steps.task.penalty.rates());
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
                let step = lr * share * model.loss.slope(rating, f32::from_bits(label));
                // Each side's gradient is the slope times the other side's factors, and then the slope.
                for (own, other) in both.chunks_exact_mut(len).zip([of_item, of_user]) {
                    own[..rank]
                        .iter_mut()
                        .zip(other)
                        .for_each(|(own, other)| *own = step * per_unit * other.get());
                    own[rank] = step;
                }
                blocks.extend([user, item]);
            }
            for (id, steps) in blocks.iter().zip(floats.chunks_exact(len)) {
                block(*id).iter().zip(steps).for_each(|(w, step)| subtract(w, *step));
            }
            if let Some(rates) = rates {
                // Dividing by 1 + lr k now completes the step lr (g + k w) / (1 + lr k). A bias has no penalty.
                blocks.sort_unstable();
                blocks.dedup();
                for id in &*blocks {
                    let shrinkage = lr * rates[*id as usize * len];
                    let share = shrinkage / (1.0 + shrinkage);
                    block(*id)[..rank].iter().for_each(|w| subtract(w, share * w.get()));
                }
            }
            end_step();
        }
    }
}
