//! Parameters that threads read and write at once, without a lock.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam::utils::CachePadded;

use super::{Part, Store};
use crate::core::kernel::{
    AtomicFloat, AtomicPair, FloatCell, Floats, InPlace, Kernels, Lanes, SharedState, TALLY,
    count_commit, prefetch_near, tallied,
};
use crate::core::rule::{Compiled, Coordinates, Step};

/// How threads write the store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Sharing {
    /// By compare-and-swap, which overwrites no other thread's write.
    pub is_lossless: bool,
    /// Each thread has rule state of its own.
    pub has_private_state: bool,
}

/// Zeros on cache lines of their own, which the slack on both sides ensures.
struct Aligned<T> {
    cells: Vec<T>,
    used: Range<usize>,
}

impl<T: Default> Aligned<T> {
    fn new(len: usize) -> Self {
        let per_line = size_of::<Lanes>() / size_of::<T>();
        let cells: Vec<T> = std::iter::repeat_with(T::default).take(len + per_line).collect();
        let start = (per_line - cells.as_ptr().addr() / size_of::<T>() % per_line) % per_line;
        Self { cells, used: start..start + len }
    }

    /// One of `count` equal parts.
    fn part(&self, number: usize, count: usize) -> &[T] {
        let len = self.used.len() / count;
        &self.cells[self.used.start + number * len..][..len]
    }
}

pub(crate) struct SharedStore {
    kernels: Kernels,
    sharing: Sharing,
    w: Aligned<AtomicFloat>,
    /// The two parts of a [`SharedState`], for all threads together or for each.
    pairs: Aligned<AtomicPair>,
    odd: Aligned<AtomicFloat>,
    /// The updates that each thread has committed. Only that thread writes its own.
    commits: Vec<CachePadded<AtomicU64>>,
}

impl SharedStore {
    pub fn new(
        kernels: Kernels,
        w: &[f32],
        planes: usize,
        threads: usize,
        sharing: Sharing,
    ) -> Self {
        let states = if sharing.has_private_state { threads } else { 1 };
        let cells = Aligned::<AtomicFloat>::new(w.len());
        cells.part(0, 1).iter().zip(w).for_each(|(cell, w)| cell.set(*w));
        Self {
            kernels,
            sharing,
            w: cells,
            pairs: Aligned::new(states * (planes / 2) * w.len()),
            odd: Aligned::new(states * (planes % 2) * w.len()),
            commits: (0..threads).map(|_| CachePadded::default()).collect(),
        }
    }

    /// One thread's handle.
    pub fn view(&self, thread: usize) -> SharedView<'_> {
        let w = self.w.part(0, 1);
        let (own, states) =
            if self.sharing.has_private_state { (thread, self.commits.len()) } else { (0, 1) };
        SharedView {
            kernels: self.kernels,
            w,
            state: SharedState {
                pairs: self.pairs.part(own, states),
                odd: self.odd.part(own, states),
                len: w.len(),
            },
            lossless: self.sharing.is_lossless,
            retries: 0,
            tally: None,
            tallies: Floats::default(),
            places: Vec::new(),
            commits: &self.commits,
            own: &self.commits[thread],
        }
    }
}

pub(crate) struct SharedView<'a> {
    kernels: Kernels,
    w: &'a [AtomicFloat],
    state: SharedState<'a>,
    lossless: bool,
    commits: &'a [CachePadded<AtomicU64>],
    own: &'a AtomicU64,
    /// Failed swaps so far.
    pub retries: u64,
    /// If it is set, it counts the writes, and each is [`tallied`].
    pub tally: Option<u64>,
    /// A whole vector of such steps.
    tallies: Floats,
    /// The numbers of the parameters in the latest step.
    places: Vec<usize>,
}

impl SharedView<'_> {
    /// It reads a cache line of every other thread, so call it seldom.
    pub fn commits_by_others(&self) -> u64 {
        self.commits.iter().map(|commits| commits.load(Relaxed)).sum::<u64>()
            - self.own.load(Relaxed)
    }

    /// Overwrites whole lines of the parameters, from number `first` on.
    pub fn write(&self, first: usize, values: &[f32]) {
        self.kernels.store_shared(&self.w[first..], values);
    }
}

impl Store for SharedView<'_> {
    #[inline]
    fn read(&self, part: Part<'_>, into: &mut Floats) {
        match part {
            Part::All => {
                into.resize(self.w.len());
                self.kernels.load_shared(self.w, into);
            }
            Part::Blocks { .. } => part.gather(self.w, self.w.len(), into, AtomicFloat::get),
        }
    }

    #[inline]
    fn steps(
        &mut self,
        kernels: Kernels,
        rule: &dyn Compiled,
        step: &Step,
        part: Part<'_>,
        of: Coordinates<'_>,
        _: &mut Floats,
    ) {
        let state = self.state;
        if state.pairs.is_empty() && state.odd.is_empty() {
            rule.steps(kernels, step, of, &mut []);
        } else if self.lossless {
            self.retries += rule.steps_by_swap(*step, of, &mut part.indices(self.w.len()), state);
        } else if let Part::Blocks { blocks, block_len } = part {
            self.places.clear();
            for start in blocks.iter().map(|block| *block as usize * block_len) {
                let block = start..start + block_len;
                state.pairs.get(block.clone()).into_iter().for_each(prefetch_near);
                state.odd.get(block.clone()).into_iter().for_each(prefetch_near);
                self.places.extend(block);
            }
            rule.steps_shared(kernels, step, of, Some(&self.places), state);
        } else {
            rule.steps_shared(kernels, step, of, None, state);
        }
    }

    #[inline]
    fn subtract(&mut self, _: Kernels, part: Part<'_>, steps: &[f32]) {
        if self.lossless {
            part.pair(self.w, steps, |w, step| self.retries += w.subtract_exactly(*step));
        } else if let Some(tally) = &mut self.tally {
            if let Part::Blocks { blocks, block_len } = part {
                *tally += (blocks.len() * block_len) as u64;
                part.pair(self.w, steps, |w, step| w.set(w.get() - tallied(*step)));
            } else {
                *tally += steps.len() as u64;
                if self.tallies.is_empty() {
                    self.tallies = Floats::copy_of(&vec![-TALLY; steps.len()]);
                }
                self.kernels.subtract_shared(self.w, &self.tallies);
            }
        } else if matches!(part, Part::All) {
            self.kernels.subtract_shared(self.w, steps);
        } else {
            part.pair(self.w, steps, |w, step| w.set(w.get() - step));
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
            tally: self.tally.as_mut(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::core::kernel::LANES;
    use crate::core::rule::{AnyRule, Rule};
    use crate::core::store::Plain;

    fn step(lr: f32, t: u64) -> Step {
        Step { lr, t, scale: 1.0, penalty: Default::default(), is_damped: false }
    }

    fn of(g: &mut [f32]) -> Coordinates<'_> {
        Coordinates { g, w: &mut [], rates: &[], factors: &crate::core::rule::ONES, shows: true }
    }

    fn store(len: usize, planes: usize, threads: usize, is_lossless: bool) -> SharedStore {
        let sharing = Sharing { is_lossless, has_private_state: false };
        SharedStore::new(Kernels::best(), &vec![0.0; len], planes, threads, sharing)
    }

    #[test]
    fn whole_lines_move_alike_at_every_vector_level() {
        let values: Vec<f32> = (0..2 * LANES).map(|at| at as f32).collect();
        for level in crate::VectorLevel::available() {
            let kernels = Kernels::new(level).unwrap();
            let store = SharedStore::new(kernels, &values, 0, 1, Sharing::default());
            let (mut view, mut read) = (store.view(0), Floats::default());
            view.subtract(kernels, Part::All, &Vec::from_iter(values.iter().map(|x| 3.0 * x)));
            view.write(LANES, &values[..LANES]);
            view.read(Part::All, &mut read);
            assert!(
                (0..LANES)
                    .all(|at| read[at] == -2.0 * values[at] && read[LANES + at] == values[at])
            );
        }
    }

    /// Five floats of state, no two alike: two pairs and an odd one.
    struct Chain;

    impl Rule<5> for Chain {
        type Coefficients = ();

        fn prepare(&self, _lr: f32, _t: u64) {}

        fn step((): (), g: f32, state: &mut [f32; 5]) -> f32 {
            state.iter_mut().fold(g, |carried, own| {
                *own = 0.5 * *own + 0.75 * carried;
                *own
            })
        }
    }

    #[test]
    fn each_threads_private_state_gives_the_plain_steps_by_line_and_by_block() {
        let blocks = Part::Blocks { blocks: &[3, 0], block_len: 5 };
        let rule = AnyRule::new("chain", Chain);
        let (rule, scratch) = (rule.compiled().unwrap(), &mut Floats::default());
        for level in crate::VectorLevel::available() {
            for is_lossless in [false, true] {
                let (kernels, sharing) = (
                    Kernels::new(level).unwrap(),
                    Sharing { is_lossless, has_private_state: true },
                );
                let store = SharedStore::new(kernels, &[0.0; 2 * LANES], 5, 2, sharing);
                let mut plain = Plain { w: &mut [0.0; 2 * LANES], state: &mut [0.0; 10 * LANES] };
                for (t, part) in (1..).zip([Part::All, blocks, Part::All, blocks]) {
                    let g = Vec::from_iter(
                        part.indices(2 * LANES).map(|at| (at as f32 * t as f32).cos()),
                    );
                    let mut wanted = Floats::copy_of(&g);
                    plain.steps(kernels, rule, &step(0.1, t), part, of(&mut wanted), scratch);
                    for thread in 0..2 {
                        let mut found = Floats::copy_of(&g);
                        store.view(thread).steps(
                            kernels,
                            rule,
                            &step(0.1, t),
                            part,
                            of(&mut found),
                            scratch,
                        );
                        assert_eq!(*found, *wanted, "{level:?} {sharing:?} {t} {thread}");
                    }
                }
            }
        }
    }

    #[test]
    fn compare_and_swap_loses_no_write() {
        let store = store(LANES, 0, 4, true);
        std::thread::scope(|scope| {
            for mut view in (0..4).map(|thread| store.view(thread)) {
                scope.spawn(move || {
                    for _ in 0..20_000 {
                        view.subtract(Kernels::best(), Part::All, &[1.0; LANES]);
                    }
                });
            }
        });
        assert_eq!(store.view(0).commits_by_others(), 60_000);
        assert!(store.view(0).w.iter().all(|w| w.get() == -80_000.0));
    }

    #[test]
    fn blocks_reach_their_own_parameters_and_state_alone() {
        fn exercise(store: &mut impl Store) {
            let part = Part::Blocks { blocks: &[4, 1], block_len: 2 };
            let mut floats = Floats::default();
            store.subtract(Kernels::best(), part, &Floats::copy_of(&[2.0, 4.0, 6.0, 8.0]));
            // With a gradient of zero, only momentum that was kept can move a parameter.
            let adam: AnyRule = "adam".parse().unwrap();
            let mut moved = |part, t, mut g: Floats| {
                let step = step(1.0, t);
                store.steps(
                    Kernels::best(),
                    adam.compiled().unwrap(),
                    &step,
                    part,
                    of(&mut g),
                    &mut floats,
                );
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
            exercise(&mut store(2 * LANES, 2, 1, lossless).view(0));
        }
        exercise(&mut Plain { w: &mut [0.0; 2 * LANES], state: &mut [0.0; 4 * LANES] });
    }

    /// With gradients of 1, AdaGrad's sum counts the writes that were kept.
    #[test]
    fn swaps_lose_no_write_of_rule_state() {
        const STEPS: usize = 50_000;
        let rule: AnyRule = "adagrad".parse().unwrap();
        let step = step(0.0, 1);
        let store = store(LANES, 1, 4, true);
        let parts = [Part::All, Part::Blocks { blocks: &[1, 0], block_len: LANES / 2 }];
        std::thread::scope(|scope| {
            for thread in 0..4 {
                let (mut view, rule) = (store.view(thread), rule.compiled().unwrap());
                scope.spawn(move || {
                    for _ in 0..STEPS {
                        let (g, scratch) = (&mut [1.0; LANES], &mut Floats::default());
                        view.steps(Kernels::best(), rule, &step, parts[thread % 2], of(g), scratch);
                    }
                });
            }
        });
        let sums: Vec<f32> = store.view(0).state.odd.iter().map(AtomicFloat::get).collect();
        assert_eq!(sums, [4.0 * STEPS as f32; LANES]);
    }
}
