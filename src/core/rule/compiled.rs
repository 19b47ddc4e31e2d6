//! A scalar rule, compiled into vector loops and hidden behind `dyn`.

use std::array::from_fn;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use fearless_simd::{f32x16, prelude::*};

use super::sparse::SparseRows;
use super::{FusedLoop, Rule, Step, Updater};
use crate::core::kernel::dense::Stepper;
use crate::core::kernel::{
    Drawn, InPlace, Kernels, LANES, Lanes, RowView, SharedLines, SharedPart, SharedState,
    StateLines, count_commit, tallied, vectorized, vectors, vectors_mut,
};
use crate::core::objective::Linear;

/// Plain state lies in planes: the first float of every parameter, then the second of each, and so on.
pub(crate) trait Compiled: Send + Sync {
    fn planes(&self) -> usize;

    /// Whether it has a [step size](Rule::step_size).
    fn can_shrink(&self) -> bool;

    /// Subtracts each gradient's step from its parameter. Given no parameters, or if it `shows` them, it leaves
    /// the steps in the gradients' place.
    fn steps(&self, kernels: Kernels, step: &Step, of: Coordinates<'_>, state: &mut [f32]);

    /// Replaces each gradient by its step, on shared state. `places` has their parameters' numbers, or is None for all.
    ///
    /// Each vector of state is written back before the next is read. A copy held for the whole pass would overwrite
    /// far more of other threads' work than the parameters' own writes do.
    fn steps_shared(
        &self,
        kernels: Kernels,
        step: &Step,
        of: Coordinates<'_>,
        places: Option<&[usize]>,
        state: SharedState<'_>,
    );

    /// Likewise, with no write lost. Returns how many swaps failed.
    fn steps_by_swap(
        &self,
        step: Step,
        of: Coordinates<'_>,
        places: &mut dyn Iterator<Item = usize>,
        state: SharedState<'_>,
    ) -> u64;

    /// Takes one step for each row, without ever storing a gradient.
    ///
    /// On dense rows it never writes by compare-and-swap.
    fn descend(&self, steps: FusedSteps<'_>, store: InPlace<'_>);
}

/// Some parameters' gradients, values and penalty rates. With no rates, the values may be left out too.
pub(crate) struct Coordinates<'a> {
    pub g: &'a mut [f32],
    pub w: &'a mut [f32],
    pub rates: &'a [f32],
    /// What multiplies the step size in each lane of a vector.
    pub factors: &'a Lanes,
    pub shows: bool,
}

pub(crate) const ONES: Lanes = [1.0; LANES];

/// Consecutive steps of a linear model at batch 1, all of one step size.
#[derive(Clone, Copy)]
pub(crate) struct FusedSteps<'a> {
    pub kernels: Kernels,
    pub model: Linear,
    pub rows: RowView<'a>,
    pub drawn: Drawn<'a>,
    /// The penalty's rate for each parameter.
    pub rates: Option<&'a [f32]>,
    pub first: Step,
    pub t_per_step: u64,
    /// What multiplies the worker's gradients.
    pub weight: f32,
    /// What multiplies the intercept's gradient. On dense rows it is 1.
    pub intercept_step: f32,
}

pub(super) fn compile<const STATE: usize>(rule: impl Rule<STATE>) -> Arc<dyn Compiled> {
    Arc::new(Loops(rule))
}

struct Loops<R, const STATE: usize>(R);

impl<R: Rule<STATE>, const STATE: usize> Compiled for Loops<R, STATE> {
    fn planes(&self) -> usize {
        STATE
    }

    fn can_shrink(&self) -> bool {
        R::step_size(self.0.prepare(1.0, 1), &[0.0; STATE]).is_some()
    }

    fn steps(&self, kernels: Kernels, step: &Step, of: Coordinates<'_>, state: &mut [f32]) {
        vectorized!(kernels, |simd| {
            let running = Running::new(&self.0, *step, of.rates, planes(of.g.len(), state));
            let (mut running, w) = (Running { factors: *of.factors, ..running }, vectors_mut(of.w));
            for (vector, g) in vectors_mut(of.g).iter_mut().enumerate() {
                let Some(w) = w.get_mut(vector) else {
                    // Without a vector operation in it, the compiler would vectorize this loop across its turns.
                    let steps = running.steps(vector, *g, [0.0; LANES]);
                    (f32x16::load_array_ref(simd, &steps) + 0.0).store_array(g);
                    continue;
                };
                let old = *w;
                let steps = f32x16::load_array_ref(simd, &running.steps(vector, *g, old));
                if of.shows {
                    steps.store_array(g);
                }
                (f32x16::load_array_ref(simd, &old) - steps).store_array(w);
            }
        })
    }

    fn steps_shared(
        &self,
        kernels: Kernels,
        step: &Step,
        of: Coordinates<'_>,
        places: Option<&[usize]>,
        state: SharedState<'_>,
    ) {
        vectorized!(kernels, |simd| {
            let state = SharedPart { simd, state, places };
            let (mut running, w) = (Running::new(&self.0, *step, of.rates, state), vectors(of.w));
            for (vector, g) in vectors_mut(of.g).iter_mut().enumerate() {
                let steps = running.steps(vector, *g, w.get(vector).copied().unwrap_or_default());
                // The addition is there for the same reason as in `steps`.
                (f32x16::load_array_ref(simd, &steps) + 0.0).store_array(g);
            }
        })
    }

    fn steps_by_swap(
        &self,
        step: Step,
        of: Coordinates<'_>,
        places: &mut dyn Iterator<Item = usize>,
        state: SharedState<'_>,
    ) -> u64 {
        let (updater, mut retries) = (Updater::new(&self.0, step), 0);
        for ((slot, g), at) in of.g.iter_mut().enumerate().zip(places) {
            let penalized = of.rates.get(slot).map(|rate| (of.w[slot], *rate));
            *g = state.update_exactly(at, &mut retries, |own| updater.step(*g, penalized, own));
        }
        retries
    }

    fn descend(&self, steps: FusedSteps<'_>, store: InPlace<'_>) {
        let FusedSteps { kernels, model, drawn, first, weight, t_per_step, .. } = steps;
        let slope = move |p, y| weight * model.loss.slope(p, y);
        let rates = steps.rates.unwrap_or_default();
        let first =
            Step { scale: 1.0, is_damped: false, penalty: first.penalty.times(weight), ..first };
        match (steps.rows, store) {
            (RowView::Dense(dense), InPlace::Plain { w, state }) => vectorized!(kernels, |simd| {
                let running = &mut Running::new(&self.0, first, rates, planes(w.len(), state));
                let w = &mut vectors_mut(w)[..=model.features / LANES];
                model.table(simd, dense).descend(drawn, w, slope, running);
            }),
            (RowView::Dense(dense), InPlace::Shared { w, state, commits, tally, .. }) => {
                let tallies =
                    tally.map(|tally| *tally += (drawn.rows.len() * w.len()) as u64).is_some();
                vectorized!(kernels, |simd| {
                    let running = Running::new(&self.0, first, rates, (simd, state));
                    let running =
                        &mut Running { t_per_step, commits: Some(commits), tallies, ..running };
                    model.table(simd, dense).descend(drawn, SharedLines(simd, w), slope, running);
                })
            }
            (RowView::Sparse(rows), store) => {
                SparseRows { rule: &self.0, steps, rows }.run_on(store)
            }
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
    next: Step,
    t_per_step: u64,
    updater: Updater<R, STATE>,
    factors: Lanes,
    /// Empty if there is no penalty.
    rates: &'a [Lanes],
    planes: L,
    /// Where a thread that shares the parameters counts its steps.
    commits: Option<&'a AtomicU64>,
    tallies: bool,
}

impl<'a, R: Rule<STATE>, L, const STATE: usize> Running<'a, R, L, STATE> {
    #[inline(always)]
    fn new(rule: &'a R, next: Step, rates: &'a [f32], planes: L) -> Self {
        Self {
            rule,
            next,
            t_per_step: 1,
            updater: Updater::new(rule, next),
            factors: ONES,
            rates: vectors(rates),
            planes,
            commits: None,
            tallies: false,
        }
    }
}

impl<R: Rule<STATE>, L: StateLines<STATE>, const STATE: usize> Stepper
    for Running<'_, R, L, STATE>
{
    #[inline(always)]
    fn begin(&mut self) {
        self.updater = Updater::new(self.rule, self.next);
        self.next.t += self.t_per_step;
    }

    #[inline(always)]
    fn end(&mut self) {
        self.commits.into_iter().for_each(count_commit);
    }

    #[inline(always)]
    fn steps(&mut self, vector: usize, g: Lanes, w: Lanes) -> Lanes {
        let mut planes = self.planes.get(vector);
        let steps = match self.rates.get(vector) {
            None => self.updater.steps(g, self.factors, None, &mut planes),
            Some(rates) => self.updater.steps(g, self.factors, Some((w, *rates)), &mut planes),
        };
        self.planes.set(vector, planes);
        if self.tallies { from_fn(|at| tallied(steps[at])) } else { steps }
    }
}
