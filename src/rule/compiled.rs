//! A scalar rule, compiled into vector loops and hidden behind `dyn`.

use std::array::from_fn;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use fearless_simd::{f32x16, prelude::*};

use super::{Rule, sparse};
use crate::data::Dataset;
use crate::kernel::dense::Stepper;
use crate::kernel::{
    AtomicFloat, InPlace, Kernels, LANES, Lanes, Lines, SharedLines, count_commit, update_exactly,
    vectorized, vectors_mut,
};
use crate::model::{Batch, Linear};

/// State lies in planes: the first float of every parameter, then the second of each, and so on.
pub(crate) trait Compiled: Send + Sync {
    fn planes(&self) -> usize;

    /// Replaces each gradient in `g` by its step.
    fn steps(&self, step: Step, g: &mut [f32], state: &mut [f32]);

    /// As [`steps`](Self::steps), and subtracts `scale` times each from `w`, in the same pass.
    fn move_by_steps(
        &self,
        step: Step,
        g: &mut [f32],
        state: &mut [f32],
        w: &mut [f32],
        scale: f32,
    );

    /// As [`steps`](Self::steps), on shared state of which no write may be lost. `parameters` has
    /// the place of each gradient's state in a plane. Returns how many swaps failed.
    fn steps_by_swap(
        &self,
        step: Step,
        g: &mut [f32],
        parameters: &mut dyn Iterator<Item = usize>,
        state: &[AtomicFloat],
    ) -> u64;

    /// Takes one step for each row, without ever storing a gradient.
    ///
    /// On dense rows it never writes by compare-and-swap.
    fn descend(&self, steps: FusedSteps<'_>, store: InPlace<'_>);
}

/// What all the coordinates of one step share.
#[derive(Clone, Copy)]
pub(crate) struct Step {
    pub kernels: Kernels,
    pub lr: f32,
    /// The update's number, from 1.
    pub t: u64,
}

/// Consecutive steps of a linear model at batch 1, all of one step size.
#[derive(Clone, Copy)]
pub(crate) struct FusedSteps<'a> {
    pub model: &'a Linear,
    pub rows: Batch<'a>,
    /// The L2 term's rate for each parameter.
    pub rates: Option<&'a [f32]>,
    pub lr: f32,
    /// What multiplies the worker's gradients.
    pub weight: f32,
    /// What multiplies the intercept's gradient. On dense rows it is 1.
    pub intercept_step: f32,
    /// The number of the first update.
    pub t: u64,
    pub t_per_step: u64,
}

pub(super) fn compile<const STATE: usize>(rule: impl Rule<STATE>) -> Arc<dyn Compiled> {
    Arc::new(Loops(rule))
}

struct Loops<R, const STATE: usize>(R);

impl<R: Rule<STATE>, const STATE: usize> Compiled for Loops<R, STATE> {
    fn planes(&self) -> usize {
        STATE
    }

    fn steps(&self, Step { kernels, lr, t }: Step, g: &mut [f32], state: &mut [f32]) {
        vectorized!(kernels, |_| {
            let mut running = Running::new(&self.0, lr, t, planes(g.len(), state));
            for (vector, g) in vectors_mut(g).iter_mut().enumerate() {
                *g = running.steps(vector, *g);
            }
        })
    }

    fn move_by_steps(
        &self,
        step: Step,
        g: &mut [f32],
        state: &mut [f32],
        w: &mut [f32],
        scale: f32,
    ) {
        vectorized!(step.kernels, |simd| {
            let mut running = Running::new(&self.0, step.lr, step.t, planes(g.len(), state));
            for (vector, (g, w)) in vectors_mut(g).iter_mut().zip(vectors_mut(w)).enumerate() {
                *g = running.steps(vector, *g);
                f32x16::load_array_ref(simd, g)
                    .mul_add(-scale, f32x16::load_array_ref(simd, w))
                    .store_array(w);
            }
        })
    }

    fn steps_by_swap(
        &self,
        step: Step,
        g: &mut [f32],
        parameters: &mut dyn Iterator<Item = usize>,
        state: &[AtomicFloat],
    ) -> u64 {
        let (coefficients, len, mut retries) =
            (self.0.prepare(step.lr, step.t), state.len() / STATE.max(1), 0);
        for (g, at) in g.iter_mut().zip(parameters) {
            let cells = from_fn(|plane| &state[plane * len + at]);
            *g = update_exactly(cells, &mut retries, |state| R::step(coefficients, *g, state));
        }
        retries
    }

    fn descend(&self, steps: FusedSteps<'_>, store: InPlace<'_>) {
        let FusedSteps { model, rows: batch, rates, lr, weight, t, t_per_step, .. } = steps;
        let (drawn, loss) = (batch.drawn, model.loss);
        let slope = move |p, y| weight * loss.slope(p, y);
        let rates = rates.map(|rates| (rates, weight));
        match (batch.data, store) {
            (Dataset::Dense(dense), InPlace::Plain { w, state }) => {
                vectorized!(batch.kernels, |simd| {
                    let running = &mut Running::new(&self.0, lr, t, planes(w.len(), state));
                    let w = &mut vectors_mut(w)[..=model.features / LANES];
                    model.table(simd, dense).descend(drawn, w, rates, slope, running);
                })
            }
            (Dataset::Dense(dense), InPlace::Shared { w, state, commits, .. }) => {
                vectorized!(batch.kernels, |simd| {
                    let planes = from_fn(|plane| SharedLines(simd, &state[plane * w.len()..]));
                    let first = Running::new(&self.0, lr, t, planes);
                    let running = &mut Running { t_per_step, commits: Some(commits), ..first };
                    model.table(simd, dense).descend(
                        drawn,
                        SharedLines(simd, w),
                        rates,
                        slope,
                        running,
                    );
                })
            }
            (Dataset::Sparse(rows), store) => sparse::descend(&self.0, steps, rows.view(), store),
        }
    }
}

#[inline(always)]
fn planes<const STATE: usize>(len: usize, mut state: &mut [f32]) -> [&mut [Lanes]; STATE] {
    from_fn(|_| {
        let (plane, rest) = std::mem::take(&mut state).split_at_mut(len);
        state = rest;
        vectors_mut(plane)
    })
}

/// A rule with its state, part of the way through some steps.
struct Running<'a, R: Rule<STATE>, L, const STATE: usize> {
    rule: &'a R,
    lr: f32,
    next_t: u64,
    t_per_step: u64,
    coefficients: R::Coefficients,
    planes: [L; STATE],
    /// Where a thread that shares the parameters counts its steps.
    commits: Option<&'a AtomicU64>,
}

impl<'a, R: Rule<STATE>, L, const STATE: usize> Running<'a, R, L, STATE> {
    #[inline(always)]
    fn new(rule: &'a R, lr: f32, t: u64, planes: [L; STATE]) -> Self {
        let coefficients = rule.prepare(lr, t);
        Self { rule, lr, next_t: t, t_per_step: 1, coefficients, planes, commits: None }
    }
}

impl<R: Rule<STATE>, L: Lines, const STATE: usize> Stepper for Running<'_, R, L, STATE> {
    #[inline(always)]
    fn begin(&mut self) {
        self.coefficients = self.rule.prepare(self.lr, self.next_t);
        self.next_t += self.t_per_step;
    }

    #[inline(always)]
    fn end(&mut self) {
        self.commits.into_iter().for_each(count_commit);
    }

    // Local copies cannot alias, which is what lets the compiler turn the lanes into one vector.
    #[inline(always)]
    fn steps(&mut self, vector: usize, mut g: Lanes) -> Lanes {
        let mut planes = [[0.0; LANES]; STATE];
        for (plane, stored) in planes.iter_mut().zip(&self.planes) {
            *plane = stored.get(vector);
        }
        for lane in 0..LANES {
            let mut state = from_fn(|plane| planes[plane][lane]);
            g[lane] = R::step(self.coefficients, g[lane], &mut state);
            for (plane, value) in planes.iter_mut().zip(state) {
                plane[lane] = value;
            }
        }
        for (stored, plane) in self.planes.iter_mut().zip(planes) {
            stored.set(vector, plane);
        }
        g
    }
}
