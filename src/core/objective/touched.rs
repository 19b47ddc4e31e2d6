//! The set of blocks that a batch touches.

const UNTOUCHED: u32 = u32::MAX;

/// The blocks that a batch touches. Each gets a slot in a compact vector, in order of first mention.
///
/// Every operation costs the blocks named, never the model's width.
pub struct Touched {
    slot_of: Vec<u32>,
    blocks: Vec<u32>,
    slots: Vec<u32>,
}

impl Touched {
    /// With room for `shape`'s blocks, if it is sparse.
    pub(crate) fn for_shape(shape: super::Shape) -> Self {
        Self::among(if shape.sparse { shape.blocks } else { 0 })
    }

    pub(crate) fn among(blocks: usize) -> Self {
        Self { slot_of: vec![UNTOUCHED; blocks], blocks: Vec::new(), slots: Vec::new() }
    }

    /// Mentions these blocks. Each mention gets an entry in the gradient's `slots`.
    #[inline]
    pub fn name(&mut self, blocks: &[u32]) {
        let mut distinct = self.blocks.len();
        self.blocks.resize(distinct + blocks.len(), 0);
        let (slot_of, found) = (self.slot_of.as_mut_slice(), self.blocks.as_mut_slice());
        // Whether a block is new is as good as random, so this avoids branching on it.
        self.slots.extend(blocks.iter().map(|&block| {
            let slot = &mut slot_of[block as usize];
            let is_new = *slot == UNTOUCHED;
            *slot = (*slot).min(distinct as u32);
            found[distinct] = block;
            distinct += usize::from(is_new);
            *slot
        }));
        self.blocks.truncate(distinct);
    }

    pub(crate) fn clear(&mut self) {
        for block in self.blocks.drain(..) {
            self.slot_of[block as usize] = UNTOUCHED;
        }
        self.slots.clear();
    }

    /// Forgets the mentions so far. Every block keeps its slot.
    pub(crate) fn clear_mentions(&mut self) {
        self.slots.clear();
    }

    /// The block in each slot.
    pub(crate) fn blocks(&self) -> &[u32] {
        &self.blocks
    }

    /// The slot of each mention.
    pub(crate) fn slots(&self) -> &[u32] {
        &self.slots
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeated_blocks_share_a_slot_until_cleared() {
        let mut touched = Touched::among(10);
        touched.name(&[7, 2, 7]);
        touched.name(&[9, 2]);
        assert_eq!((touched.blocks(), touched.slots()), (&[7, 2, 9][..], &[0, 1, 0, 2, 1][..]));
        touched.clear();
        touched.name(&[9]);
        assert_eq!((touched.blocks(), touched.slots()), (&[9][..], &[0][..]));
    }
}
