//! The ways to write a step into parameters in place: on plain memory, by atomic stores, or by swaps.

use std::array::from_fn;
use std::sync::atomic::AtomicU64;

use super::{Rule, Updater};
use crate::core::kernel::{AtomicFloat, FloatCell, InPlace, cells, count_commit, update_exactly};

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

    /// Every parameter of a step has been written.
    fn end_step(&self);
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
            InPlace::Shared { w, state, commits, retries: None } => {
                self.run(w, state, Overwrite::new(Some(commits)))
            }
            InPlace::Shared { w, state, commits, retries: Some(retries) } => {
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
        let mut state = from_fn(|plane| cells[plane].get());
        let step = updater.step(g, penalized, &mut state);
        w.set(w.get() - step);
        cells.iter().zip(state).for_each(|(cell, value)| cell.set(value));
    }

    #[inline(always)]
    fn end_step(&self) {
        self.commits.into_iter().for_each(count_commit);
    }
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
    fn end_step(&self) {
        count_commit(self.commits);
    }
}
