//! The gradient of the L2 term.

use super::Vector;
use crate::kernel::{Floats, Kernels};
use crate::model::Model;
use crate::store::Part;

/// A rate for each parameter: the term's gradient is the rate times the parameter.
#[derive(Clone)]
pub(crate) struct Penalty {
    /// None if there is no L2 term.
    rates: Option<Floats>,
    sparse: bool,
    l2: f32,
    /// If the rates follow a server's own count: how often it has applied the rule to each block.
    touches: Vec<u64>,
}

impl Penalty {
    /// `chance` gives the probability that one application of the rule touches a block. A rarely
    /// touched block is penalized that much harder, so that the expected gradient is right.
    pub fn new(model: &dyn Model, l2: f64, chance: impl Fn(usize) -> f64) -> Self {
        let shape = model.shape();
        let rates = (l2 > 0.0).then(|| {
            let mut rates = Floats::zeros(shape.parameters());
            for parameter in (0..shape.parameters()).filter(|at| model.is_penalized(*at)) {
                let chance = chance(parameter / shape.block_len);
                rates[parameter] = if chance > 0.0 { (l2 / chance) as f32 } else { 0.0 };
            }
            rates
        });
        Self { rates, sparse: shape.sparse, l2: l2 as f32, touches: Vec::new() }
    }

    /// For a sparse model whose chances depend on which jobs meet in an update. Its server must
    /// [`count`](Self::count) them.
    pub fn counted(model: &dyn Model, l2: f64) -> Self {
        Self { touches: vec![0; model.shape().blocks], ..Self::new(model, l2, |_| 1.0) }
    }

    pub fn is_counted(&self) -> bool {
        !self.touches.is_empty()
    }

    /// Application number `t` of the rule, from 1, is about to touch `part`.
    pub fn count(&mut self, part: Part<'_>, t: u64) {
        let (Part::Blocks { blocks, block_len }, Some(rates)) = (part, &mut self.rates) else {
            return;
        };
        for block in blocks.iter().map(|block| *block as usize) {
            self.touches[block] += 1;
            let rate = self.l2 * (t as f64 / self.touches[block] as f64) as f32;
            for old in rates[block * block_len..][..block_len].iter_mut().filter(|old| **old > 0.0)
            {
                *old = rate;
            }
        }
    }

    pub fn l2(&self) -> f32 {
        self.l2
    }

    #[inline]
    pub fn rates(&self) -> Option<&[f32]> {
        self.rates.as_deref()
    }

    /// A dense gradient gets the term where it is computed, so that it is as stale as the rest.
    #[inline]
    pub fn add_if_dense(&self, kernels: Kernels, w: &[f32], g: &mut [f32]) {
        if let (Some(rates), false) = (self.rates(), self.sparse) {
            kernels.add_product(g, rates, w);
        }
    }

    /// A sparse gradient gets the term where it is applied, once however many batches it sums.
    ///
    /// A rare block's rate is large. Dividing by `1 + lr rate` keeps its step from overshooting.
    /// `read` fetches the parameters of a part into `w`.
    #[inline(always)]
    pub fn add_if_sparse(
        &self,
        g: &mut Vector,
        lr: f32,
        w: &mut Floats,
        read: impl FnOnce(Part<'_>, &mut Floats),
    ) {
        if let (Some(rates), true) = (self.rates(), g.is_sparse()) {
            let (part, g) = g.open();
            read(part, w);
            part.pair_mut(rates, w, |rate, w| *w *= rate);
            g.iter_mut().zip(w.iter()).for_each(|(g, penalty)| *g += penalty);
            part.pair_mut(rates, g, |rate, g| *g /= 1.0 + lr * rate);
        }
    }

    /// Adds the whole term to a sparse model's gradient, which has been spread over all the parameters.
    pub fn complete_if_sparse(&self, w: &[f32], g: &mut [f32]) {
        if let (Some(rates), true) = (self.rates(), self.sparse) {
            for ((g, w), _) in g.iter_mut().zip(w).zip(rates).filter(|(_, rate)| **rate > 0.0) {
                *g += self.l2 * w;
            }
        }
    }

    /// The term's value on `part`, whose parameters are `w`.
    pub fn value(&self, part: Part<'_>, w: &[f32]) -> f64 {
        let mut sum = 0.0;
        if let Some(rates) = self.rates() {
            part.pair(rates, w, |rate, w| sum += f64::from(*rate) * f64::from(*w).powi(2));
        }
        sum / 2.0
    }
}
