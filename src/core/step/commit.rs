//! The general path's update: a vector goes through the rule into a store.

use fearless_simd::{f32x16, prelude::*};

use super::{Rates, Task, Vector};
use crate::core::kernel::{Floats, InPlace, LANES, Lanes, vectorized, vectors, vectors_mut};
use crate::core::objective::Penalty;
use crate::core::rule::{Compiled, Coordinates, ONES, Step};
use crate::core::store::{Part, Store};

/// One application of a rule.
#[derive(Clone, Copy)]
pub(crate) struct Commit {
    pub lr: f32,
    /// The update's number, from 1.
    pub t: u64,
    /// Multiplies the step.
    pub scale: f32,
    /// What the gradient was multiplied by to compensate for staleness, which the penalty must follow.
    pub weight: f32,
}

/// Compact copies of what a step needs.
#[derive(Default)]
pub(crate) struct Gathered {
    pub w: Floats,
    rates: Floats,
    state: Floats,
}

impl Task<'_> {
    /// Applies what jobs sent, using it up: a gradient by the rule, a difference by the outer rule.
    #[inline(always)]
    pub fn commit(
        &self,
        store: &mut impl Store,
        sent: &mut Vector,
        at: Commit,
        scratch: &mut Gathered,
    ) {
        self.commit_with(&self.rates, store, sent, at, scratch);
    }

    /// As [`commit`](Self::commit), with a server's own rates.
    #[inline(always)]
    pub(super) fn commit_with(
        &self,
        rates: &Rates,
        store: &mut impl Store,
        sent: &mut Vector,
        at: Commit,
        scratch: &mut Gathered,
    ) {
        let (rule, factors, step) = match self.local {
            None => (self.rule, &self.factors, self.step(at, sent.is_sparse())),
            Some(local) => (
                local.outer_rule,
                &ONES,
                Step { lr: local.outer_lr, penalty: Penalty::default(), ..self.step(at, false) },
            ),
        };
        if self.protocol.skips_zeros
            && self.shape.sparse
            && rule.planes() > 0
            && step.penalty == Penalty::default()
        {
            sent.keep_nonzero_blocks();
        }
        self.apply((rule, factors), &step, rates, store, sent, scratch);
    }

    #[inline]
    pub(super) fn apply_gradient(
        &self,
        store: &mut impl Store,
        g: &mut Vector,
        at: Commit,
        scratch: &mut Gathered,
    ) {
        self.apply(
            (self.rule, &self.factors),
            &self.step(at, g.is_sparse()),
            &self.rates,
            store,
            g,
            scratch,
        );
    }

    /// A dense gradient gets the smooth terms where it is computed, so that they are as stale as the rest. A
    /// sparse one gets them here, once however many batches it sums.
    #[inline(always)]
    pub(super) fn step(
        &self,
        Commit { lr, t, scale, weight }: Commit,
        lacks_penalty: bool,
    ) -> Step {
        let penalty = if lacks_penalty { self.penalty } else { self.penalty.unsmooth() };
        Step {
            lr,
            t,
            scale,
            penalty: penalty.times(weight),
            is_damped: lacks_penalty && self.shape.sparse,
        }
    }

    #[inline(always)]
    fn apply(
        &self,
        (rule, factors): (&dyn Compiled, &Lanes),
        step: &Step,
        rates: &Rates,
        store: &mut impl Store,
        g: &mut Vector,
        scratch: &mut Gathered,
    ) {
        let ((part, g), Gathered { w, rates: gathered, state }) = (g.open(), scratch);
        let rates: &[f32] =
            match (rates.values().filter(|_| step.penalty != Penalty::default()), part) {
                (None, _) => &[],
                (Some(rates), Part::All) if !self.shape.sparse => rates,
                (Some(rates), _) => {
                    part.read(rates, gathered);
                    if matches!(part, Part::All) {
                        // This step touches every parameter.
                        gathered.iter_mut().for_each(|rate| *rate = rate.min(1.0));
                    }
                    gathered
                }
            };
        if let (Part::All, InPlace::Plain { w, state }) = (part, store.in_place()) {
            // Only a server's half of the user's own looks at the steps afterwards.
            let shows = !self.fast.unseen_arrivals;
            return rule.steps(
                self.kernels,
                step,
                Coordinates { g, w, rates, factors, shows },
                state,
            );
        }
        let w = if rates.is_empty() {
            &mut []
        } else {
            store.read(part, w);
            &mut **w
        };
        store.steps(
            self.kernels,
            rule,
            step,
            part,
            Coordinates { g, w, rates, factors, shows: true },
            state,
        );
        store.subtract(self.kernels, part, g);
    }

    /// Adds the penalty's smooth terms to a gradient at `w`, where both cover all the parameters.
    #[inline]
    pub(super) fn add_penalty(&self, w: &[f32], g: &mut [f32]) {
        let (Some(rates), penalty) = (self.rates.values(), self.penalty) else { return };
        vectorized!(self.kernels, |simd| {
            for ((g, w), rates) in vectors_mut(g).iter_mut().zip(vectors(w)).zip(vectors(rates)) {
                let mut terms = [0.0; LANES];
                penalty.add_gradient(
                    &mut terms,
                    *w,
                    std::array::from_fn(|at| if rates[at] > 0.0 { 1.0 } else { 0.0 }),
                );
                (f32x16::load_array_ref(simd, g) + f32x16::load_array_ref(simd, &terms))
                    .store_array(g);
            }
        })
    }
}
