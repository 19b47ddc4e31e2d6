//! SAGA (Defazio, Bach and Lacoste-Julien, 2014) for the linear model, and its lock-free form ASAGA
//! (Leblond, Pedregosa and Lacoste-Julien, 2017).
//!
//! It keeps each row's latest slope `a_j`, and `m = mean(a_j x_j)`. A batch's gradient is
//! `mean((slope_j - a_j) x_j) + m + l2 w`, after which `a` and `m` are updated. On sparse rows a step
//! touches only its batch's columns, and divides `m` and the L2 term by their chance of being touched.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::{Loop, Scratch, Steps, Weights, run_on, zero_or_one};
use crate::data::{Dataset, DenseRows};
use crate::kernel::{FloatCell, InPlace, prefetch_at, vectorized};
use crate::model::Linear;

/// How many rows ahead a row's stored slope is fetched.
const SLOPE_AHEAD: usize = 8;

/// What all the workers of a run share.
pub(crate) struct Saga {
    model: Linear,
    /// The bits of an f32 for each row.
    slopes: Vec<AtomicU32>,
    columns: Vec<Column>,
}

/// What a step needs of a parameter, in one cache line.
#[repr(align(16))]
struct Column {
    /// The bits of `m` in f64. In f32 it would drift from the slopes that it sums.
    mean: AtomicU64,
    /// One over the chance that a batch touches it.
    weight: f32,
    /// The L2 term's rate, which includes that weight.
    rate: f32,
}

impl Saga {
    /// `chance` gives the probability that a batch touches a parameter.
    pub fn new(model: Linear, rows: usize, l2: f64, chance: impl Fn(usize) -> f64) -> Self {
        let column = |at| {
            let weight = Some(chance(at)).filter(|chance| *chance > 0.0).map_or(0.0, f64::recip);
            let rate = if at < model.features { l2 * weight } else { 0.0 };
            Column { mean: AtomicU64::new(0), weight: weight as f32, rate: rate as f32 }
        };
        let slopes = std::iter::repeat_with(AtomicU32::default).take(rows).collect();
        Self { model, slopes, columns: (0..=model.features).map(column).collect() }
    }

    pub(in crate::step) fn descend(
        &self,
        steps: Steps<'_>,
        store: InPlace<'_>,
        scratch: &mut Scratch,
    ) {
        match (steps.task.data, store) {
            (Dataset::Dense(rows), InPlace::Plain { w, .. }) => {
                self.descend_dense(steps, rows, w, scratch)
            }
            (_, store @ InPlace::Plain { .. }) => {
                run_on(store, ByEntry::<false> { saga: self, steps, scratch })
            }
            (_, store) => run_on(store, ByEntry::<true> { saga: self, steps, scratch }),
        }
    }

    #[inline(always)]
    fn slope(&self, row: u32) -> f32 {
        f32::from_bits(self.slopes[row as usize].load(Relaxed))
    }

    /// Stores a row's slope, and returns how much `m` must follow it. That is not the change that the
    /// step used, if the row is twice in a batch or another thread has had it meanwhile.
    #[inline(always)]
    fn replace_slope<const SHARED: bool>(&self, row: u32, slope: f32) -> f64 {
        let cell = &self.slopes[row as usize];
        let old = if SHARED { cell.swap(slope.to_bits(), Relaxed) } else { cell.load(Relaxed) };
        if !SHARED {
            cell.store(slope.to_bits(), Relaxed);
        }
        (f64::from(slope) - f64::from(f32::from_bits(old))) / self.slopes.len() as f64
    }

    /// One worker on dense rows, in loops that the compiler can vectorize. It works on a copy of `m`.
    fn descend_dense(
        &self,
        steps: Steps<'_>,
        rows: &DenseRows,
        w: &mut [f32],
        scratch: &mut Scratch,
    ) {
        let (Linear { features, intercept, loss, .. }, task) = (self.model, steps.task);
        let (Scratch { floats: slopes, doubles: mean, .. }, l2) = (scratch, task.penalty.l2());
        let (lr, share, constant) = (steps.lr, steps.share(), f32::from(u8::from(intercept)));
        mean.clear();
        mean.extend(self.columns.iter().map(|column| f64::from_bits(column.mean.load(Relaxed))));
        vectorized!(task.kernels, |simd| {
            let table = self.model.table(simd, rows);
            for drawn in steps.batches() {
                slopes.clear();
                table.predict(drawn, w, |p, label| slopes.push(loss.slope(p, label)));
                w[..features]
                    .iter_mut()
                    .zip(&*mean)
                    .for_each(|(w, mean)| *w -= lr * (*mean as f32 + l2 * *w));
                w[features] -= lr * mean[features] as f32;
                for (at, (row, slope)) in drawn.rows.iter().zip(&*slopes).enumerate() {
                    if let Some(later) = drawn.peek(at + SLOPE_AHEAD) {
                        prefetch_at(&self.slopes, later as usize);
                    }
                    let step = lr * share * (slope - self.slope(*row));
                    w.iter_mut().zip(rows.row(*row as usize).0).for_each(|(w, x)| *w -= step * x);
                    w[features] -= step * constant;
                }
                for (row, slope) in drawn.rows.iter().zip(&*slopes) {
                    let change = self.replace_slope::<false>(*row, *slope);
                    mean.iter_mut()
                        .zip(rows.row(*row as usize).0)
                        .for_each(|(mean, x)| *mean += change * f64::from(*x));
                    mean[features] += change * f64::from(constant);
                }
            }
        });
        self.columns
            .iter()
            .zip(&*mean)
            .for_each(|(column, mean)| column.mean.store(mean.to_bits(), Relaxed));
    }
}

impl Column {
    /// Adds to `m`, and returns it as it was. If it is shared, no other thread's addition is lost.
    #[inline(always)]
    fn add<const SHARED: bool>(&self, amount: f64) -> f32 {
        let added = |bits: u64| (f64::from_bits(bits) + amount).to_bits();
        let mut old = self.mean.load(Relaxed);
        if SHARED {
            while let Err(newer) =
                self.mean.compare_exchange_weak(old, added(old), Relaxed, Relaxed)
            {
                old = newer;
            }
        } else {
            self.mean.store(added(old), Relaxed);
        }
        f64::from_bits(old) as f32
    }
}

/// The loop over a row's stored values one by one: for sparse rows, and for `SHARED` parameters.
struct ByEntry<'a, const SHARED: bool> {
    saga: &'a Saga,
    steps: Steps<'a>,
    scratch: &'a mut Scratch,
}

impl<const SHARED: bool> Loop for ByEntry<'_, SHARED> {
    fn run<C: FloatCell>(
        self,
        Weights { w, mut subtract, end_step }: Weights<'_, C, impl FnMut(&C, f32), impl Fn()>,
    ) {
        let Self { saga, steps, scratch: Scratch { floats, blocks: touched_in, step, .. } } = self;
        let (Linear { features, intercept, loss, sparse }, data) = (saga.model, steps.task.data);
        let (lr, share, columns, w) =
            (steps.lr, steps.share(), &saga.columns[..=features], &w[..=features]);
        // A rare column's large rate is applied implicitly, as plain SGD's is.
        let (implicit, zero_or_one) = (if sparse { lr } else { 0.0 }, zero_or_one());
        for drawn in steps.batches() {
            floats.clear();
            for (at, row) in drawn.rows.iter().enumerate() {
                if let Some(later) = drawn.peek(at + SLOPE_AHEAD) {
                    prefetch_at(&saga.slopes, later as usize);
                }
                let dot = match data {
                    Dataset::Sparse(rows) => {
                        rows.view().prefetch(&drawn, at);
                        rows.view().row(*row).dot(|at| {
                            prefetch_at(columns, at);
                            w[at].get()
                        })
                    }
                    Dataset::Dense(rows) => {
                        drawn.prefetch(at, |row| rows.row(row as usize).0);
                        rows.row(*row as usize).0.iter().zip(w).map(|(x, w)| x * w.get()).sum()
                    }
                };
                let slope = loss.slope(
                    dot + if intercept { w[features].get() } else { 0.0 },
                    data.label(*row as usize),
                );
                floats.extend([slope, share * (slope - saga.slope(*row))]);
            }
            if steps.batch > 1 {
                if *step == 0 || *step == u32::MAX {
                    (*touched_in, *step) = (vec![0; w.len()], 0);
                }
                *step += 1;
            }
            for (row, [slope, change]) in drawn.rows.iter().zip(floats.as_chunks().0) {
                let follow = saga.replace_slope::<SHARED>(*row, *slope);
                // Only a column's first entry in the batch brings `m` and the L2 term.
                let mut apply = |at: usize, x: f32, is_first: bool| {
                    let column = &columns[at];
                    let dense = column.weight * column.add::<SHARED>(follow * f64::from(x))
                        + column.rate * w[at].get();
                    let g = change * x
                        + if steps.batch == 1 {
                            dense
                        } else {
                            zero_or_one[usize::from(is_first)] * dense
                        };
                    subtract(&w[at], lr * g / (1.0 + implicit * column.rate));
                };
                if steps.batch == 1 {
                    data.entries(*row as usize, |at, x| apply(at, x, true));
                    if intercept {
                        apply(features, 1.0, true);
                    }
                } else {
                    let mut apply = |at: usize, x| {
                        apply(at, x, std::mem::replace(&mut touched_in[at], *step) != *step)
                    };
                    data.entries(*row as usize, &mut apply);
                    if intercept {
                        apply(features, 1.0);
                    }
                }
            }
            end_step();
        }
    }
}
