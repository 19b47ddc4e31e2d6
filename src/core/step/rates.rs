//! How hard each parameter pays the penalty in one step.

use crate::core::kernel::Floats;
use crate::core::objective::{Objective, Outline, Shape};
use crate::core::store::Part;

/// For each penalized parameter, one over the chance that a step touches it, so that the expected step is right.
#[derive(Clone)]
pub(crate) struct Rates {
    /// Empty if there is no penalty.
    values: Floats,
    /// If the rates follow a server's own count: how often it has applied the rule to each block.
    touches: Vec<u64>,
}

impl Rates {
    /// `chance` gives the probability that one application of the rule touches a block.
    pub fn new(
        objective: &dyn Objective,
        outline: &Outline<'_>,
        chance: impl Fn(usize) -> f64,
    ) -> Self {
        let parameters = if outline.penalty.is_none() { 0 } else { outline.shape.parameters() };
        let mut values = Floats::zeros(parameters);
        for parameter in
            (0..parameters).filter(|at| objective.is_penalized(*at / outline.shape.lanes))
        {
            let chance = chance(parameter / outline.shape.block_len);
            values[parameter] = if chance > 0.0 { chance.recip() as f32 } else { 0.0 };
        }
        Self { values, touches: Vec::new() }
    }

    /// For chances that depend on which jobs meet in an update. The server must [`count`](Self::count) them.
    pub fn counted(self, shape: Shape) -> Self {
        Self { touches: vec![0; shape.blocks], ..self }
    }

    pub fn is_counted(&self) -> bool {
        !self.touches.is_empty()
    }

    /// Application number `t` of the rule, from 1, is about to touch `part`.
    pub fn count(&mut self, part: Part<'_>, t: u64) {
        let Part::Blocks { blocks, block_len } = part else { return };
        for block in blocks.iter().map(|block| *block as usize) {
            self.touches[block] += 1;
            let rate = (t as f64 / self.touches[block] as f64) as f32;
            let rates = self.values[block * block_len..][..block_len].iter_mut();
            rates.filter(|old| **old > 0.0).for_each(|old| *old = rate);
        }
    }

    #[inline]
    pub fn values(&self) -> Option<&[f32]> {
        (!self.values.is_empty()).then_some(&self.values)
    }
}
