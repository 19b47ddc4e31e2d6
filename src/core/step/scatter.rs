//! The arithmetic of a reduce-scatter: each worker owns some cache lines of the parameters.

use std::ops::Range;

use super::commit::Gathered;
use super::sum::Sum;
use super::{StepCounter, Task, Vector};
use crate::core::kernel::{Floats, LANES};
use crate::core::objective::Shape;
use crate::core::store::{Part, Plain, SharedView};

/// Who owns a block of a sparse model. Lines are dealt out in turn, since the first are often the busiest.
pub(crate) fn owner_of_block(block: u32, block_len: usize, workers: usize) -> usize {
    block as usize * block_len / LANES % workers
}

/// A vector, arranged so that each owner finds its piece at once.
#[derive(Default)]
pub(crate) struct Pieces {
    /// Of the whole vector, as a message.
    pub bytes: usize,
    values: Floats,
    /// If it is sparse: its blocks in the order of their owners, and where each owner's end.
    blocks: Vec<u32>,
    ends: Vec<usize>,
}

impl Pieces {
    pub fn cut(&mut self, vector: &Vector, workers: usize) {
        self.bytes = vector.bytes();
        let Part::Blocks { blocks, block_len } = vector.part() else {
            return self.values.assign(&vector.floats);
        };
        let owner = |block: &u32| owner_of_block(*block, block_len, workers);
        self.ends.clear();
        self.ends.resize(workers, 0);
        blocks.iter().for_each(|block| self.ends[owner(block)] += 1);
        // Each count becomes its piece's start, and moves on to its end as the piece is filled.
        let mut start = 0;
        self.ends.iter_mut().for_each(|count| start += std::mem::replace(count, start));
        self.blocks.resize(blocks.len(), 0);
        self.values.resize(vector.floats.len());
        for (block, values) in blocks.iter().zip(vector.floats.chunks_exact(block_len)) {
            let place = &mut self.ends[owner(block)];
            self.blocks[*place] = *block;
            self.values[*place * block_len..][..block_len].copy_from_slice(values);
            *place += 1;
        }
    }
}

/// One worker's share of the server's work.
pub(crate) struct Owner {
    number: usize,
    piece: Vector,
    sum: Sum,
    scratch: Gathered,
    /// Of a dense model: the parameters that it owns, their values, and the rule's state for them.
    range: Range<usize>,
    w: Floats,
    state: Floats,
}

impl Owner {
    pub fn new(task: &Task<'_>, number: usize) -> Self {
        let lines = if task.shape.sparse { 0 } else { task.initial.len() / LANES };
        let [start, end] = [number, number + 1].map(|owner| owner * lines / task.workers * LANES);
        let shape = if task.shape.sparse { task.shape } else { Shape::dense(end - start) };
        Self {
            number,
            piece: Vector::new(shape),
            sum: Sum::new(shape),
            scratch: Gathered::default(),
            range: start..end,
            w: Floats::copy_of(&task.initial[start..end]),
            state: Floats::zeros(task.store_planes() * (end - start)),
        }
    }

    /// Adds its piece of the next worker's vector to the round's sum. Returns how many values that has.
    pub fn add(&mut self, task: &Task<'_>, weight: f32, pieces: &Pieces) -> usize {
        if task.shape.sparse {
            let start = self.number.checked_sub(1).map_or(0, |before| pieces.ends[before]);
            let (end, len) = (pieces.ends[self.number], task.shape.block_len);
            self.piece.set_sparse_values(
                &pieces.blocks[start..end],
                &pieces.values[start * len..end * len],
            );
        } else {
            self.piece.floats.assign(&pieces.values[self.range.clone()]);
        }
        self.sum
            .add(task.kernels, weight, std::slice::from_ref(&self.piece))
            .expect("its pieces are alike");
        self.piece.values().len()
    }

    /// Applies the round's sum to the parameters that it owns.
    pub fn step(&mut self, task: &Task<'_>, store: &mut SharedView<'_>, counter: &mut StepCounter) {
        let (sum, at) = (&mut self.sum.take()[0], counter.commit());
        if task.shape.sparse {
            task.commit(store, sum, at, &mut self.scratch);
        } else {
            task.commit(
                &mut Plain { w: &mut self.w, state: &mut self.state },
                sum,
                at,
                &mut self.scratch,
            );
            store.write(self.range.start, &self.w);
        }
    }
}
