//! What a worker sends, and sums of it.

use super::{LongSum, MOST_TERMS};
use crate::kernel::{Floats, Kernels};
use crate::model::{Shape, Touched};
use crate::peers::{Packet, Unpacker};
use crate::store::Part;

/// A gradient, or the negated difference that local steps made. Dense or block-sparse.
#[derive(Clone)]
pub(crate) struct Update {
    /// None if it covers all the parameters.
    blocks: Option<Vec<u32>>,
    block_len: usize,
    parameters: usize,
    pub values: Floats,
}

impl Update {
    pub fn new(shape: Shape) -> Self {
        let blocks = shape.sparse.then(Vec::new);
        Self {
            blocks,
            block_len: shape.block_len,
            parameters: shape.parameters(),
            values: Floats::default(),
        }
    }

    #[inline]
    pub fn part(&self) -> Part<'_> {
        part(&self.blocks, self.block_len)
    }

    #[inline]
    pub fn open(&mut self) -> (Part<'_>, &mut [f32]) {
        (part(&self.blocks, self.block_len), &mut self.values)
    }

    /// Makes it cover the blocks that are `touched`.
    #[inline]
    pub fn aim(&mut self, touched: &Touched) {
        if let Some(blocks) = &mut self.blocks {
            blocks.clear();
            blocks.extend_from_slice(touched.blocks());
        }
    }

    /// Its size in a message: every parameter, or each block with its number.
    pub fn bytes(&self) -> usize {
        let words = self
            .blocks
            .as_ref()
            .map_or(self.parameters, |blocks| blocks.len() * (1 + self.block_len));
        words * size_of::<f32>()
    }

    /// As `clone_from`, keeping its memory.
    #[inline]
    pub fn assign(&mut self, other: &Self) {
        if let (Some(blocks), Some(others)) = (&mut self.blocks, &other.blocks) {
            blocks.clone_from(others);
        }
        self.values.assign(&other.values);
    }

    pub fn pack(&self, packet: &mut Packet) {
        packet.run(self.blocks.as_deref().unwrap_or_default()).run(&self.values);
    }

    pub fn unpack(&mut self, message: &mut Unpacker<'_>) {
        let blocks: &[u32] = message.run();
        self.blocks.iter_mut().for_each(|own| blocks.clone_into(own));
        self.values.assign(message.run());
    }

    pub fn scale(&mut self, factor: f32) {
        self.values.iter_mut().for_each(|value| *value *= factor);
    }

    /// Becomes `before - after`. `before` holds every parameter if `whole`, else those aimed at.
    ///
    /// A sparse update keeps only the blocks that moved, so the outer rule leaves the rest alone.
    pub fn set_difference(&mut self, shape: Shape, before: &[f32], whole: bool, after: &[f32]) {
        self.values.resize(before.len());
        let Some(blocks) = &mut self.blocks else {
            let pairs = before.iter().zip(after);
            self.values.iter_mut().zip(pairs).for_each(|(value, (old, new))| *value = old - new);
            return;
        };
        if whole {
            blocks.clear();
            blocks.extend(0..shape.blocks as u32);
        }
        let (len, values, mut kept) = (self.block_len, &mut *self.values, 0);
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
        self.values.resize(kept * len);
        self.values[kept * len..].fill(0.0);
    }
}

#[inline]
fn part(blocks: &Option<Vec<u32>>, block_len: usize) -> Part<'_> {
    blocks.as_deref().map_or(Part::All, |blocks| Part::Blocks { blocks, block_len })
}

/// A weighted sum of updates, in the order given. A sparse one costs its terms' non-zeros.
pub(crate) struct Sum {
    total: Update,
    touched: Touched,
    terms: usize,
    /// The terms before the latest `MOST_TERMS`.
    earlier: LongSum,
}

impl Sum {
    pub fn new(shape: Shape) -> Self {
        let touched = Touched::among(if shape.sparse { shape.blocks } else { 0 });
        Self { total: Update::new(shape), touched, terms: 0, earlier: LongSum::default() }
    }

    #[inline]
    pub fn add(&mut self, kernels: Kernels, weight: f32, term: &Update) {
        let values = &mut self.total.values;
        if self.terms == 0 {
            self.touched.clear();
            values.resize(0);
        } else if self.terms.is_multiple_of(MOST_TERMS) {
            self.earlier.absorb(1.0, values, Part::All);
        }
        self.terms += 1;
        let Some(blocks) = &term.blocks else {
            values.resize(term.values.len());
            return kernels.add_scaled(values, weight, &term.values);
        };
        let earlier = self.touched.slots().len();
        self.touched.name(blocks);
        values.resize(self.touched.blocks().len() * term.block_len);
        let slots = &self.touched.slots()[earlier..];
        Part::Blocks { blocks: slots, block_len: term.block_len }.add(values, weight, &term.values);
    }

    /// The sum so far. The next term starts a new one.
    #[inline]
    pub fn take(&mut self) -> &mut Update {
        self.terms = 0;
        self.earlier.finish(&mut self.total.values);
        self.total.aim(&self.touched);
        &mut self.total
    }
}
