//! Where the parameters and the rule's state live, and how threads wait for each other.

mod barrier;
mod exchange;
mod plain;
mod shared;
mod waiting;

pub(crate) use barrier::Barrier;
pub(crate) use exchange::Exchange;
pub(crate) use plain::Plain;
pub(crate) use shared::{SharedStore, SharedView, Sharing};
pub(crate) use waiting::{Abandoned, Waiting, take_waited};

use crate::core::kernel::{Floats, InPlace, Kernels, LANES, padded, prefetch_near};
use crate::core::rule::{Compiled, Coordinates, Step};

const BLOCKS_AHEAD: usize = 12;

/// Some of the parameters. Their values travel in a compact vector, padded with zeros.
#[derive(Clone, Copy)]
pub(crate) enum Part<'a> {
    All,
    Blocks { blocks: &'a [u32], block_len: usize },
}

/// Parameters, and the rule's state for each.
pub(crate) trait Store {
    /// Copies the parameters of `part`.
    fn read(&self, part: Part<'_>, into: &mut Floats);

    /// Replaces each gradient of `part` by `rule`'s step, and updates the state.
    fn steps(
        &mut self,
        kernels: Kernels,
        rule: &dyn Compiled,
        step: &Step,
        part: Part<'_>,
        of: Coordinates<'_>,
        scratch: &mut Floats,
    );

    /// Subtracts `steps` from the parameters of `part`.
    fn subtract(&mut self, kernels: Kernels, part: Part<'_>, steps: &[f32]);

    fn in_place(&mut self) -> InPlace<'_>;
}

impl<'a> Part<'a> {
    /// Those blocks, or all the parameters if there are none.
    #[inline]
    pub fn of(blocks: Option<&'a [u32]>, block_len: usize) -> Self {
        blocks.map_or(Self::All, |blocks| Self::Blocks { blocks, block_len })
    }

    /// Its parameters, in the order of its compact vector. There are `parameters` in all.
    pub fn indices(self, parameters: usize) -> impl Iterator<Item = usize> + 'a {
        let (blocks, len) = match self {
            Self::All => (&[0][..], parameters),
            Self::Blocks { blocks, block_len } => (blocks, block_len),
        };
        blocks.iter().flat_map(move |block| *block as usize * len..(*block as usize + 1) * len)
    }

    /// The length of its compact vector, where that of all the parameters is `whole`.
    #[inline]
    pub fn padded(self, whole: usize) -> usize {
        match self {
            Self::All => whole,
            Self::Blocks { blocks, block_len } => padded(blocks.len() * block_len),
        }
    }

    /// Calls `each` with every run of the part's cells, and where it starts in a compact vector.
    #[inline(always)]
    fn runs<Cell>(self, cells: &[Cell], mut each: impl FnMut(&[Cell], usize)) {
        match self {
            Self::All => each(cells, 0),
            Self::Blocks { blocks, block_len: 1 } => {
                blocks.iter().enumerate().for_each(|(slot, block)| {
                    each(std::slice::from_ref(&cells[*block as usize]), slot)
                });
            }
            Self::Blocks { blocks, block_len } => {
                let run = |block: &u32| &cells[*block as usize * block_len..][..block_len];
                for (slot, block) in blocks.iter().enumerate() {
                    blocks
                        .get(slot + BLOCKS_AHEAD)
                        .into_iter()
                        .for_each(|later| prefetch_near(run(later)));
                    each(run(block), slot * block_len);
                }
            }
        }
    }

    /// Calls `each` with every cell of the part, and its counterpart in a compact vector.
    #[inline(always)]
    pub fn pair<Cell>(self, cells: &[Cell], compact: &[f32], mut each: impl FnMut(&Cell, &f32)) {
        self.runs(cells, |run, at| {
            run.iter().zip(&compact[at..at + run.len()]).for_each(|(cell, value)| each(cell, value))
        });
    }

    #[inline(always)]
    pub fn pair_mut<Cell>(
        self,
        cells: &[Cell],
        compact: &mut [f32],
        mut each: impl FnMut(&Cell, &mut f32),
    ) {
        self.runs(cells, |run, at| {
            run.iter()
                .zip(&mut compact[at..at + run.len()])
                .for_each(|(cell, value)| each(cell, value))
        });
    }

    /// Gathers the part from each plane of `whole` cells into a compact plane.
    #[inline(always)]
    pub fn gather<Cell>(
        self,
        cells: &[Cell],
        whole: usize,
        into: &mut Floats,
        get: impl Fn(&Cell) -> f32,
    ) {
        let len = self.padded(whole);
        into.resize(len * (cells.len() / whole));
        for (cells, plane) in cells.chunks_exact(whole).zip(into.chunks_exact_mut(len.max(1))) {
            plane[len - LANES..].fill(0.0);
            self.pair_mut(cells, plane, |cell, value| *value = get(cell));
        }
    }

    /// The reverse of [`gather`](Self::gather).
    #[inline(always)]
    pub fn scatter<Cell>(
        self,
        cells: &[Cell],
        whole: usize,
        from: &[f32],
        set: impl Fn(&Cell, f32),
    ) {
        let planes = from.chunks_exact(self.padded(whole).max(1));
        for (cells, plane) in cells.chunks_exact(whole).zip(planes) {
            self.pair(cells, plane, |cell, value| set(cell, *value));
        }
    }
}
