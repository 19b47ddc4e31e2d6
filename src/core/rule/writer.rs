//! The ways to write a step into parameters in place: on plain memory, by atomic stores, or by swaps.

use std::array::from_fn;
use std::sync::atomic::AtomicU64;

use super::{Rule, Updater};
use crate::core::kernel::{
    AtomicFloat, FloatCell, InPlace, cells, count_commit, tallied, update_exactly,
};

pub(crate) trait Writer {
    type Cell: FloatCell;

    /// Takes one parameter through [`Updater::step`].
    fn update<R: Rule<STATE>, const STATE: usize>(
        &mut self,
        updater: &Updater<R, STATE>,
        g: f32,
        penalized: Option<(f32, f32)>,
        w: &Self::Cell,
        state: [&Self::Cell; STATE],
    );

    /// A step has made all its `writes`. Counting them one by one would add stores, which changes the races.
    fn end_step(&mut self, writes: usize);
}

/// A loop that suits any [`Writer`].
pub(crate) trait FusedLoop {
    fn run<W: Writer>(self, w: &[W::Cell], state: &[W::Cell], writer: W);

    #[inline]
    fn run_on(self, store: InPlace<'_>)
    where
        Self: Sized,
    {
        match store {
            InPlace::Plain { w, state } => self.run(cells(w), cells(state), Overwrite::new(None)),
            InPlace::Shared { w, state, commits, tally: Some(tally), .. } => {
                self.run(w, state, Tally { commits, tally })
            }
            InPlace::Shared { w, state, commits, retries: None, .. } => {
                self.run(w, state, Overwrite::new(Some(commits)))
            }
            InPlace::Shared { w, state, commits, retries: Some(retries), .. } => {
                self.run(w, state, Swap { commits, retries })
            }
        }
    }
}

struct Overwrite<'a, C> {
    commits: Option<&'a AtomicU64>,
    cell: std::marker::PhantomData<C>,
}

impl<'a, C> Overwrite<'a, C> {
    fn new(commits: Option<&'a AtomicU64>) -> Self {
        Self { commits, cell: std::marker::PhantomData }
    }
}

impl<C: FloatCell> Writer for Overwrite<'_, C> {
    type Cell = C;

    #[inline(always)]
    fn update<R: Rule<STATE>, const STATE: usize>(
        &mut self,
        updater: &Updater<R, STATE>,
        g: f32,
        penalized: Option<(f32, f32)>,
        w: &C,
        cells: [&C; STATE],
    ) {
        overwrite(updater, (g, penalized), w, cells, |step| step);
    }

    #[inline(always)]
    fn end_step(&mut self, _writes: usize) {
        self.commits.into_iter().for_each(count_commit);
    }
}

struct Tally<'a> {
    commits: &'a AtomicU64,
    tally: &'a mut u64,
}

impl Writer for Tally<'_> {
    type Cell = AtomicFloat;

    #[inline(always)]
    fn update<R: Rule<STATE>, const STATE: usize>(
        &mut self,
        updater: &Updater<R, STATE>,
        g: f32,
        penalized: Option<(f32, f32)>,
        w: &AtomicFloat,
        cells: [&AtomicFloat; STATE],
    ) {
        overwrite(updater, (g, penalized), w, cells, tallied);
    }

    #[inline(always)]
    fn end_step(&mut self, writes: usize) {
        *self.tally += writes as u64;
        count_commit(self.commits);
    }
}

#[inline(always)]
fn overwrite<R: Rule<STATE>, C: FloatCell, const STATE: usize>(
    updater: &Updater<R, STATE>,
    (g, penalized): (f32, Option<(f32, f32)>),
    w: &C,
    cells: [&C; STATE],
    written: impl Fn(f32) -> f32,
) {
    let mut state = from_fn(|plane| cells[plane].get());
    let step = written(updater.step(g, penalized, &mut state));
    w.set(w.get() - step);
    cells.iter().zip(state).for_each(|(cell, value)| cell.set(value));
}

struct Swap<'a> {
    commits: &'a AtomicU64,
    retries: &'a mut u64,
}

impl Writer for Swap<'_> {
    type Cell = AtomicFloat;

    #[inline(always)]
    fn update<R: Rule<STATE>, const STATE: usize>(
        &mut self,
        updater: &Updater<R, STATE>,
        g: f32,
        penalized: Option<(f32, f32)>,
        w: &AtomicFloat,
        state: [&AtomicFloat; STATE],
    ) {
        let step = update_exactly(state, self.retries, |state| updater.step(g, penalized, state));
        *self.retries += w.subtract_exactly(step);
    }

    #[inline(always)]
    fn end_step(&mut self, _writes: usize) {
        count_commit(self.commits);
    }
}
