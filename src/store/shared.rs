//! Parameters that threads read and write at once, without a lock.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam::utils::CachePadded;

use super::{Part, Store};
use crate::kernel::{AtomicFloat, FloatCell, Floats, InPlace, Kernels, LANES, count_commit};
use crate::rule::{Compiled, Step};

pub(crate) struct SharedStore {
    /// The parameters, then the state, from `start` on. The slack on both sides keeps them on cache
    /// lines of their own.
    cells: Vec<AtomicFloat>,
    start: usize,
    len: usize,
    planes: usize,
    /// The updates that each thread has committed. Only that thread writes its own.
    commits: Vec<CachePadded<AtomicU64>>,
}

impl SharedStore {
    pub fn new(w: &[f32], planes: usize, threads: usize) -> Self {
        let count = (planes + 1) * w.len() + LANES;
        let cells: Vec<_> = std::iter::repeat_with(AtomicFloat::default).take(count).collect();
        let start = (LANES - cells.as_ptr().addr() / size_of::<AtomicFloat>() % LANES) % LANES;
        cells[start..].iter().zip(w).for_each(|(cell, w)| cell.set(*w));
        Self {
            cells,
            start,
            len: w.len(),
            planes,
            commits: (0..threads).map(|_| CachePadded::default()).collect(),
        }
    }

    /// One thread's handle. If `lossless`, it writes parameters and state by compare-and-swap.
    pub fn view(&self, thread: usize, lossless: bool) -> SharedView<'_> {
        let (w, rest) = self.cells[self.start..].split_at(self.len);
        SharedView {
            w,
            state: &rest[..self.planes * self.len],
            lossless,
            retries: 0,
            commits: &self.commits,
            own: &self.commits[thread],
        }
    }
}

pub(crate) struct SharedView<'a> {
    w: &'a [AtomicFloat],
    state: &'a [AtomicFloat],
    lossless: bool,
    commits: &'a [CachePadded<AtomicU64>],
    own: &'a AtomicU64,
    /// Failed swaps so far.
    pub retries: u64,
}

impl SharedView<'_> {
    /// It reads a cache line of every other thread, so call it seldom.
    pub fn commits_by_others(&self) -> u64 {
        self.commits.iter().map(|commits| commits.load(Relaxed)).sum::<u64>()
            - self.own.load(Relaxed)
    }
}

impl Store for SharedView<'_> {
    #[inline]
    fn read(&self, part: Part<'_>, into: &mut Floats) {
        part.gather(self.w, self.w.len(), into, AtomicFloat::get);
    }

    #[inline]
    fn steps(
        &mut self,
        rule: &dyn Compiled,
        step: Step,
        part: Part<'_>,
        g: &mut [f32],
        scratch: &mut Floats,
    ) {
        if self.state.is_empty() {
            return rule.steps(step, g, &mut []);
        } else if self.lossless {
            self.retries +=
                rule.steps_by_swap(step, g, &mut part.indices(self.w.len()), self.state);
            return;
        }
        part.gather(self.state, self.w.len(), scratch, AtomicFloat::get);
        rule.steps(step, g, scratch);
        part.scatter(self.state, self.w.len(), scratch, AtomicFloat::set);
    }

    #[inline]
    fn subtract(&mut self, _: Kernels, part: Part<'_>, scale: f32, steps: &[f32]) {
        if self.lossless {
            part.pair(self.w, steps, |w, step| self.retries += w.subtract_exactly(scale * step));
        } else {
            part.pair(self.w, steps, |w, step| w.set(w.get() - scale * step));
        }
        count_commit(self.own);
    }

    #[inline]
    fn in_place(&mut self) -> InPlace<'_> {
        InPlace::Shared {
            w: self.w,
            state: self.state,
            commits: self.own,
            retries: self.lossless.then_some(&mut self.retries),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rule::AnyRule;
    use crate::store::Plain;

    #[test]
    fn compare_and_swap_loses_no_write() {
        let store = SharedStore::new(&[0.0; LANES], 0, 4);
        std::thread::scope(|scope| {
            for mut view in (0..4).map(|thread| store.view(thread, true)) {
                scope.spawn(move || {
                    for _ in 0..20_000 {
                        view.subtract(Kernels::best(), Part::All, 1.0, &[1.0; LANES]);
                    }
                });
            }
        });
        assert_eq!(store.view(0, true).commits_by_others(), 60_000);
        assert!(store.view(0, true).w.iter().all(|w| w.get() == -80_000.0));
    }

    #[test]
    fn blocks_reach_their_own_parameters_and_state_alone() {
        fn exercise(store: &mut impl Store) {
            let part = Part::Blocks { blocks: &[4, 1], block_len: 2 };
            let mut floats = Floats::default();
            store.subtract(Kernels::best(), part, 2.0, &Floats::copy_of(&[1.0, 2.0, 3.0, 4.0]));
            // With a gradient of zero, only momentum that was kept can move a parameter.
            let adam: AnyRule = "adam".parse().unwrap();
            let mut moved = |part, t, mut g: Floats| {
                let step = Step { kernels: Kernels::best(), lr: 1.0, t };
                store.steps(adam.compiled().unwrap(), step, part, &mut g, &mut floats);
                (0..g.len()).filter(|at| g[*at] != 0.0).collect::<Vec<_>>()
            };
            assert_eq!(moved(part, 1, Floats::copy_of(&[0.0, 0.0, 7.0])), [2]);
            assert_eq!(moved(part, 2, Floats::zeros(LANES)), [2]);
            assert_eq!(moved(Part::All, 3, Floats::zeros(2 * LANES)), [2]);
            store.read(Part::All, &mut floats);
            assert_eq!(floats[..10], [0.0, 0.0, -6.0, -8.0, 0.0, 0.0, 0.0, 0.0, -2.0, -4.0]);
            store.read(part, &mut floats);
            assert_eq!(*floats, *Floats::copy_of(&[-2.0, -4.0, -6.0, -8.0]));
        }
        for lossless in [false, true] {
            exercise(&mut SharedStore::new(&[0.0; 2 * LANES], 2, 1).view(0, lossless));
        }
        exercise(&mut Plain { w: &mut [0.0; 2 * LANES], state: &mut [0.0; 4 * LANES] });
    }

    /// With gradients of 1, AdaGrad's sum counts the writes that were kept.
    #[test]
    fn swaps_lose_no_write_of_rule_state() {
        const STEPS: usize = 50_000;
        let rule: AnyRule = "adagrad".parse().unwrap();
        let step = Step { kernels: Kernels::best(), lr: 0.0, t: 1 };
        let store = SharedStore::new(&[0.0; LANES], 1, 4);
        let parts = [Part::All, Part::Blocks { blocks: &[1, 0], block_len: LANES / 2 }];
        std::thread::scope(|scope| {
            for thread in 0..4 {
                let (mut view, rule) = (store.view(thread, true), rule.compiled().unwrap());
                scope.spawn(move || {
                    for _ in 0..STEPS {
                        let (g, scratch) = (&mut [1.0; LANES], &mut Floats::default());
                        view.steps(rule, step, parts[thread % 2], g, scratch);
                    }
                });
            }
        });
        let sums: Vec<f32> = store.view(0, true).state.iter().map(AtomicFloat::get).collect();
        assert_eq!(sums, [4.0 * STEPS as f32; LANES]);
    }
}
