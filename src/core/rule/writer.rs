//! The ways to write a step into parameters in place: on plain memory, by atomic stores, or by swaps.

use std::marker::PhantomData;
use std::sync::atomic::AtomicU64;

use super::{Rule, Sgd, Updater};
use crate::core::kernel::{
    AtomicFloat, FloatCell, InPlace, PlainState, SharedState, State, cells, count_commit, tallied,
};

pub(crate) trait Writer {
    type Cell: FloatCell;

    fn state(&self) -> impl State;

    /// Takes `w`, which is parameter number `at`, through [`Updater::step`].
    fn update_at<R: Rule<STATE>, const STATE: usize>(
        &mut self,
        updater: &Updater<R, STATE>,
        g: f32,
        penalized: Option<(f32, f32)>,
        w: &Self::Cell,
        at: usize,
    );

    /// Plain SGD has no state, so its parameter needs no number.
    #[inline(always)]
    fn update(
        &mut self,
        updater: &Updater<Sgd, 0>,
        g: f32,
        penalized: Option<(f32, f32)>,
        w: &Self::Cell,
    ) {
        self.update_at(updater, g, penalized, w, 0);
    }

    /// A step has made all its `writes`. Counting them one by one would add stores, which changes the races.
    fn end_step(&mut self, writes: usize);
}

/// A loop that suits any [`Writer`].
pub(crate) trait FusedLoop {
    fn run<W: Writer>(self, w: &[W::Cell], writer: W);

    #[inline]
    fn run_on(self, store: InPlace<'_>)
    where
        Self: Sized,
    {
        match store {
            InPlace::Plain { w, state } => {
                let state = PlainState { planes: cells(state), len: w.len() };
                self.run(cells(w), Overwrite { state, commits: None, cell: PhantomData })
            }
            InPlace::Shared { w, state, commits, tally: Some(tally), .. } => {
                self.run(w, Tally { state, commits, tally })
            }
            InPlace::Shared { w, state, commits, retries: None, .. } => {
                self.run(w, Overwrite { state, commits: Some(commits), cell: PhantomData })
            }
            InPlace::Shared { w, state, commits, retries: Some(retries), .. } => {
                self.run(w, Swap { state, commits, retries })
            }
        }
    }
}

struct Overwrite<'a, C, S> {
    state: S,
    commits: Option<&'a AtomicU64>,
    cell: PhantomData<C>,
}

impl<C: FloatCell, S: State> Writer for Overwrite<'_, C, S> {
    type Cell = C;

    #[inline(always)]
    fn state(&self) -> impl State {
        self.state
    }

    #[inline(always)]
    fn update_at<R: Rule<STATE>, const STATE: usize>(
        &mut self,
        updater: &Updater<R, STATE>,
        g: f32,
        penalized: Option<(f32, f32)>,
        w: &C,
        at: usize,
    ) {
        overwrite(updater, (g, penalized), w, (self.state, at), |step| step);
    }

    #[inline(always)]
    fn end_step(&mut self, _writes: usize) {
        self.commits.into_iter().for_each(count_commit);
    }
}

struct Tally<'a> {
    state: SharedState<'a>,
    commits: &'a AtomicU64,
    tally: &'a mut u64,
}

impl Writer for Tally<'_> {
    type Cell = AtomicFloat;

    #[inline(always)]
    fn state(&self) -> impl State {
        self.state
    }

    #[inline(always)]
    fn update_at<R: Rule<STATE>, const STATE: usize>(
        &mut self,
        updater: &Updater<R, STATE>,
        g: f32,
        penalized: Option<(f32, f32)>,
        w: &AtomicFloat,
        at: usize,
    ) {
        overwrite(updater, (g, penalized), w, (self.state, at), tallied);
    }

    #[inline(always)]
    fn end_step(&mut self, writes: usize) {
        *self.tally += writes as u64;
        count_commit(self.commits);
    }
}

#[inline(always)]
fn overwrite<R: Rule<STATE>, const STATE: usize>(
    updater: &Updater<R, STATE>,
    (g, penalized): (f32, Option<(f32, f32)>),
    w: &impl FloatCell,
    (state, at): (impl State, usize),
    written: impl Fn(f32) -> f32,
) {
    let mut own = state.get(at);
    let step = written(updater.step(g, penalized, &mut own));
    w.set(w.get() - step);
    state.set(at, own);
}

struct Swap<'a> {
    state: SharedState<'a>,
    commits: &'a AtomicU64,
    retries: &'a mut u64,
}

impl Writer for Swap<'_> {
    type Cell = AtomicFloat;

    #[inline(always)]
    fn state(&self) -> impl State {
        self.state
    }

    #[inline(always)]
    fn update_at<R: Rule<STATE>, const STATE: usize>(
        &mut self,
        updater: &Updater<R, STATE>,
        g: f32,
        penalized: Option<(f32, f32)>,
        w: &AtomicFloat,
        at: usize,
    ) {
        let step =
            self.state.update_exactly(at, self.retries, |state| updater.step(g, penalized, state));
        *self.retries += w.subtract_exactly(step);
    }

    #[inline(always)]
    fn end_step(&mut self, _writes: usize) {
        count_commit(self.commits);
    }
}
