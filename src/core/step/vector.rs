//! A vector in a message.

use crate::core::kernel::Floats;
use crate::core::objective::{Shape, Touched};
use crate::core::store::Part;
use crate::support::peers::{Packet, Unpacker};

/// A value for each parameter, such as a gradient.
///
/// It is dense, unless the method [takes sparse vectors](crate::Needs::sparse) and
/// [`Job::send_gradient`](super::Job::send_gradient) or [`Job::send_local_steps`](super::Job::send_local_steps)
/// made it from sparse rows. Then it holds only the parameters that those rows touch.
#[derive(Clone, Debug)]
pub struct Vector {
    /// None if it covers all the parameters.
    blocks: Option<Vec<u32>>,
    block_len: usize,
    parameters: usize,
    /// How many of the last parameters are always zero, and so are never sent.
    fixed: usize,
    /// The runs that it is for. Its size in a message is that of one.
    lanes: usize,
    /// The values, padded with zeros.
    pub(crate) floats: Floats,
}

impl Vector {
    /// A copy of `values`, one for each parameter.
    pub fn dense(values: &[f32]) -> Self {
        Self { floats: Floats::copy_of(values), ..Self::new(Shape::dense(values.len())) }
    }

    /// The values that it holds: of every parameter in order, unless it is sparse.
    pub fn values(&self) -> &[f32] {
        &self.floats[..self.stored()]
    }

    /// As [`values`](Self::values), to change them.
    pub fn values_mut(&mut self) -> &mut [f32] {
        let stored = self.stored();
        &mut self.floats[..stored]
    }

    /// The parameter that each of its values belongs to.
    pub fn indices(&self) -> impl Iterator<Item = usize> {
        self.part().indices(self.parameters)
    }

    /// Lets `change` alter each value, given the parameter that it belongs to.
    pub fn for_each_mut(&mut self, mut change: impl FnMut(usize, &mut f32)) {
        let indices = Part::of(self.blocks.as_deref(), self.block_len).indices(self.parameters);
        indices.zip(self.floats.iter_mut()).for_each(|(at, value)| change(at, value));
    }

    /// Adds `scale` times this vector to `dense`.
    ///
    /// # Panics
    ///
    /// Unless `dense` has a value for each parameter.
    pub fn add_to(&self, dense: &mut [f32], scale: f32) {
        assert_eq!(dense.len(), self.parameters, "add_to needs a value for each parameter");
        self.part().add(dense, scale, &self.floats);
    }

    /// Empty, and sparse if `shape` is.
    pub(crate) fn new(shape: Shape) -> Self {
        let (blocks, floats) = (shape.sparse.then(Vec::new), Floats::default());
        let Shape { block_len, fixed, lanes, .. } = shape;
        Self { blocks, block_len, parameters: shape.parameters(), fixed, lanes, floats }
    }

    fn stored(&self) -> usize {
        self.blocks.as_ref().map_or(self.parameters, |blocks| blocks.len() * self.block_len)
    }

    pub(super) fn parameters(&self) -> usize {
        self.parameters
    }

    #[inline]
    pub(crate) fn part(&self) -> Part<'_> {
        Part::of(self.blocks.as_deref(), self.block_len)
    }

    #[inline]
    pub(super) fn open(&mut self) -> (Part<'_>, &mut [f32]) {
        (Part::of(self.blocks.as_deref(), self.block_len), &mut self.floats)
    }

    /// Whether it holds only some of the parameters, which [`indices`](Self::indices) lists.
    #[inline]
    pub fn is_sparse(&self) -> bool {
        self.blocks.is_some()
    }

    #[inline]
    pub(super) fn set_sparse(&mut self, is_sparse: bool) {
        if self.is_sparse() != is_sparse {
            self.blocks = is_sparse.then(Vec::new);
        }
    }

    /// If it is sparse, makes it cover the blocks that are `touched`.
    #[inline]
    pub(super) fn set_blocks(&mut self, touched: &Touched) {
        if let Some(blocks) = &mut self.blocks {
            blocks.clear();
            blocks.extend_from_slice(touched.blocks());
        }
    }

    /// Makes a sparse vector hold these values of these blocks.
    pub(super) fn set_sparse_values(&mut self, blocks: &[u32], values: &[f32]) {
        blocks.clone_into(self.blocks.get_or_insert_default());
        self.floats.assign_padded(values);
    }

    /// Becomes dense, with `spare` for room.
    pub(super) fn spread(&mut self, spare: &mut Floats) {
        if self.is_sparse() {
            spare.resize(0);
            spare.resize(self.parameters);
            self.part().add(spare, 1.0, &self.floats);
            std::mem::swap(&mut self.floats, spare);
            self.blocks = None;
        }
    }

    /// Becomes a dense copy of `values`.
    pub(super) fn set_dense(&mut self, values: &[f32]) {
        self.blocks = None;
        self.floats.assign_padded(values);
    }

    /// Its size in a message: every parameter, or each block with its number.
    #[inline]
    pub(crate) fn bytes(&self) -> usize {
        let numbers = match &self.blocks {
            Some(blocks) => (self.stored() >> self.lanes.trailing_zeros()) + blocks.len(),
            None => (self.parameters >> self.lanes.trailing_zeros()) - self.fixed,
        };
        numbers * size_of::<f32>()
    }

    /// The values of a dense vector that a message carries.
    pub(super) fn sent_values(&mut self) -> &mut [f32] {
        &mut self.floats[..self.parameters - self.fixed]
    }

    /// A dense vector becomes sparse, and covers just the blocks in which it is not zero.
    pub(super) fn keep_nonzero_blocks(&mut self) {
        let (len, mut blocks) = (self.block_len, Vec::new());
        for block in 0..self.parameters / len {
            let range = block * len..(block + 1) * len;
            if self.floats[range.clone()].iter().any(|value| *value != 0.0) {
                self.floats.copy_within(range, blocks.len() * len);
                blocks.push(block as u32);
            }
        }
        self.floats.resize(blocks.len() * len);
        self.floats[blocks.len() * len..].fill(0.0);
        self.blocks = Some(blocks);
    }

    /// As `clone_from`, keeping its memory.
    #[inline]
    pub(super) fn assign(&mut self, other: &Self) {
        self.set_sparse(other.is_sparse());
        if let (Some(blocks), Some(others)) = (&mut self.blocks, &other.blocks) {
            blocks.clone_from(others);
        }
        self.floats.assign(&other.floats);
    }

    pub(super) fn pack(&self, packet: &mut Packet) {
        packet.optional_run(self.blocks.as_deref()).run(&self.floats);
    }

    pub(super) fn unpack(&mut self, message: &mut Unpacker<'_>) {
        match message.optional_run() {
            Some(blocks) => blocks.clone_into(self.blocks.get_or_insert_default()),
            None => self.blocks = None,
        }
        self.floats.assign(message.run());
    }

    #[inline]
    pub(crate) fn scale(&mut self, factor: f32) {
        if factor != 1.0 {
            self.floats.iter_mut().for_each(|value| *value *= factor);
        }
    }

    /// Becomes `before - after`. `before` holds every parameter if `whole`, else its own blocks.
    ///
    /// A sparse vector keeps only the blocks that moved, so the outer rule leaves the rest alone.
    pub(super) fn set_difference(
        &mut self,
        shape: Shape,
        before: &[f32],
        whole: bool,
        after: &[f32],
    ) {
        self.floats.resize(before.len());
        let Some(blocks) = &mut self.blocks else {
            let pairs = before.iter().zip(after);
            self.floats.iter_mut().zip(pairs).for_each(|(value, (old, new))| *value = old - new);
            return;
        };
        if whole {
            blocks.clear();
            blocks.extend(0..shape.blocks as u32);
        }
        let (len, values, mut kept) = (self.block_len, &mut *self.floats, 0);
        for slot in 0..blocks.len() {
            let (block, mut moved) = (blocks[slot], false);
            for offset in 0..len {
                let change = before[slot * len + offset] - after[block as usize * len + offset];
                values[kept * len + offset] = change;
                moved |= change != 0.0;
            }
            blocks[kept] = block;
            kept += usize::from(moved);
        }
        blocks.truncate(kept);
        self.floats.resize(kept * len);
        self.floats[kept * len..].fill(0.0);
    }
}
