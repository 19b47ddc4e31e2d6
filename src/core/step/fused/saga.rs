//! SAGA (Defazio, Bach and Lacoste-Julien, 2014) for the linear model, and its lock-free form ASAGA
//! (Leblond, Pedregosa and Lacoste-Julien, 2017).
//!
//! It keeps each row's latest slope `a_j`, and `m = mean(a_j x_j)`. A batch's gradient is
//! `mean((slope_j - a_j) x_j) + m + l2 w`, after which `a` and `m` are updated. On sparse rows a step
//! touches only its batch's columns, and divides `m` and the L2 term by their chance of being touched.
//!
//! SVRG (Johnson and Zhang, 2013) takes the same steps, with `a` and `m` as its latest snapshot left them.

use rayon::prelude::*;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::{Scratch, Steps, zero_or_one};
use crate::core::kernel::{DenseView, Drawn, FloatCell, InPlace, RowView, prefetch_at, vectorized};
use crate::core::objective::{Linear, Outline, Penalty, Touched};
use crate::core::rule::{FusedLoop, Sgd, Step, Updater, Writer};
use crate::core::step::Task;
use crate::core::store::Part;

/// How many rows ahead a row's stored slope is fetched.
const SLOPE_AHEAD: usize = 8;

/// How the steps keep `a` and `m` up to date.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Keeps {
    /// No two threads ever want the same entry.
    Own,
    Shared,
    /// They do not: this is SVRG.
    Frozen,
}

/// What all the workers of a run share.
pub(crate) struct Saga {
    model: Linear,
    keeps: Keeps,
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
    /// The penalty's rate: that weight, or 0 for the intercept.
    rate: f32,
}

impl Saga {
    /// `chance` gives the probability that a batch touches a parameter.
    pub fn new(model: Linear, rows: usize, keeps: Keeps, chance: impl Fn(usize) -> f64) -> Self {
        let column = |at| {
            let weight = Some(chance(at)).filter(|chance| *chance > 0.0).map_or(0.0, f64::recip);
            let rate = if at < model.features { weight } else { 0.0 };
            Column { mean: AtomicU64::new(0), weight: weight as f32, rate: rate as f32 }
        };
        let slopes = std::iter::repeat_with(AtomicU32::default).take(rows).collect();
        Self { model, keeps, slopes, columns: (0..=model.features).map(column).collect() }
    }

    pub(in crate::core::step) fn descend(
        &self,
        steps: Steps<'_>,
        rows: RowView<'_>,
        store: InPlace<'_>,
        scratch: &mut Scratch,
    ) {
        match (rows, store) {
            (RowView::Dense(rows), InPlace::Plain { w, .. })
                if steps.task.outline.penalty.is_linear() =>
            {
                self.descend_dense(steps, rows, w, scratch)
            }
            (_, store) => match self.keeps {
                Keeps::Own => {
                    ByEntry::<false, false> { saga: self, steps, rows, scratch }.run_on(store)
                }
                Keeps::Shared => {
                    ByEntry::<true, false> { saga: self, steps, rows, scratch }.run_on(store)
                }
                Keeps::Frozen => {
                    ByEntry::<false, true> { saga: self, steps, rows, scratch }.run_on(store)
                }
            },
        }
    }

    /// Sets every slope, and `m`, to those at `w`. The bits do not depend on the threads that share the pass.
    pub fn snapshot(&self, rows: RowView<'_>, outline: &Outline<'_>, w: &[f32]) {
        const MOST_PARTS: usize = 64;
        let (Linear { features, intercept, loss, .. }, count) = (self.model, self.slopes.len());
        // A part must be worth its own vector of sums.
        let parts = (count * outline.values_per_row / (16 * features).max(50_000))
            .clamp(1, MOST_PARTS)
            .next_power_of_two();
        let part = |part: usize| {
            let mut sums = vec![0.0; features + 1];
            for row in (count * part / parts..count * (part + 1) / parts).map(|row| row as u32) {
                let slope = outline.weight(row)
                    * loss.slope(
                        rows.dot(row, |at| w[at]) + if intercept { w[features] } else { 0.0 },
                        rows.label(row),
                    );
                self.slopes[row as usize].store(slope.to_bits(), Relaxed);
                rows.entries_then(row, intercept.then_some(features), |at, x| {
                    sums[at] += f64::from(slope) * f64::from(x)
                });
            }
            sums
        };
        let sums: Vec<Vec<f64>> = (0..parts).into_par_iter().map(part).collect();
        self.columns.par_iter().enumerate().with_min_len(4096).for_each(|(at, column)| {
            column.mean.store(
                (sums.iter().map(|sums| sums[at]).sum::<f64>() / count as f64).to_bits(),
                Relaxed,
            );
        });
    }

    /// The general path's gradient. Under a sparse shape, `w` and `g` hold the `touched` blocks alone.
    pub(in crate::core::step) fn gradient(
        &self,
        task: &Task<'_>,
        drawn: Drawn<'_>,
        w: &[f32],
        touched: &Touched,
        g: &mut [f32],
    ) {
        let (Linear { features, intercept, loss, sparse }, Some(rows)) =
            (self.model, task.outline.stored)
        else {
            return;
        };

        let part = Part::of(sparse.then(|| touched.blocks()), 1);
        for (g, column) in g.iter_mut().zip(part.indices(features + 1).map(|at| &self.columns[at]))
        {
            *g = column.weight * f64::from_bits(column.mean.load(Relaxed)) as f32;
        }
        let (mut slots, mut entries) = (touched.slots().iter(), Vec::new());
        let stored: Vec<f32> = drawn.rows.iter().map(|row| self.slope(*row)).collect();
        for (&row, stored) in drawn.rows.iter().zip(stored) {
            entries.clear();
            rows.entries(row, |at, x| {
                entries.push((at, slots.next().map_or(at, |slot| *slot as usize), x))
            });
            entries.extend(intercept.then(|| {
                (features, touched.slots().last().map_or(features, |slot| *slot as usize), 1.0)
            }));
            let slope = task.outline.weight(row)
                * loss
                    .slope(entries.iter().map(|(_, slot, x)| w[*slot] * x).sum(), rows.label(row));
            let follow = if self.keeps == Keeps::Frozen {
                0.0
            } else {
                self.replace_slope::<true>(row, slope)
            };
            for &(at, slot, x) in &entries {
                g[slot] += (slope - stored) / drawn.rows.len() as f32 * x;
                let (column, change) = (&self.columns[at], follow * f64::from(x));
                match self.keeps {
                    Keeps::Own => _ = column.add::<false>(change),
                    Keeps::Shared => _ = column.add::<true>(change),
                    Keeps::Frozen => {}
                }
            }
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
        rows: DenseView<'_>,
        w: &mut [f32],
        scratch: &mut Scratch,
    ) {
        let (Linear { features, intercept, loss, .. }, task) = (self.model, steps.task);
        let Scratch { floats: slopes, doubles: mean, .. } = scratch;
        let penalty = Penalty { l2: task.penalty.l2, ..Penalty::default() };
        let updater =
            Steps { first: Step { penalty, is_damped: false, ..steps.first }, ..steps }.updater();
        let (step, share, constant) = (
            |g, penalized| updater.step(g, penalized, &mut []),
            steps.share(),
            f32::from(u8::from(intercept)),
        );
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
                    .for_each(|(w, mean)| *w -= step(*mean as f32, Some((*w, 1.0))));
                w[features] -= step(mean[features] as f32, None);
                for (at, (row, slope)) in drawn.rows.iter().zip(&*slopes).enumerate() {
                    if let Some(later) = drawn.peek(at + SLOPE_AHEAD) {
                        prefetch_at(&self.slopes, later as usize);
                    }
                    let change = share * (slope - self.slope(*row));
                    w.iter_mut()
                        .zip(rows.row(*row).0)
                        .for_each(|(w, x)| *w -= step(change * x, None));
                    w[features] -= step(change * constant, None);
                }
                for (row, slope) in
                    drawn.rows.iter().zip(&*slopes).filter(|_| self.keeps != Keeps::Frozen)
                {
                    let change = self.replace_slope::<false>(*row, *slope);
                    mean.iter_mut()
                        .zip(rows.row(*row).0)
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
struct ByEntry<'a, const SHARED: bool, const FROZEN: bool> {
    saga: &'a Saga,
    steps: Steps<'a>,
    rows: RowView<'a>,
    scratch: &'a mut Scratch,
}

impl<const SHARED: bool, const FROZEN: bool> FusedLoop for ByEntry<'_, SHARED, FROZEN> {
    fn run<W: Writer>(self, w: &[W::Cell], writer: W) {
        let steps = self.steps;
        match self.steps.task.outline.penalty.is_linear() && self.saga.model.sparse {
            true => self.steps_by(steps.prescaled(), steps.first.lr, w, writer),
            false => self.steps_by((steps.updater(), 1.0), 1.0, w, writer),
        }
    }
}

impl<const SHARED: bool, const FROZEN: bool> ByEntry<'_, SHARED, FROZEN> {
    #[inline(always)]
    fn steps_by<W: Writer>(
        self,
        (updater, on_rates): (Updater<Sgd, 0>, f32),
        on_gradients: f32,
        w: &[W::Cell],
        mut writer: W,
    ) {
        let Self {
            saga,
            steps,
            rows: data,
            scratch: Scratch { floats, blocks: touched_in, step, .. },
        } = self;
        let Linear { features, intercept, loss, .. } = saga.model;
        let (share, columns, w) = (steps.share(), &saga.columns[..=features], &w[..=features]);
        let zero_or_one = zero_or_one();
        for drawn in steps.batches() {
            floats.clear();
            let mut writes = 0;
            for (at, row) in drawn.rows.iter().enumerate() {
                if let Some(later) = drawn.peek(at + SLOPE_AHEAD) {
                    prefetch_at(&saga.slopes, later as usize);
                }
                let dot = match data {
                    RowView::Sparse(rows) => {
                        rows.prefetch(&drawn, at);
                        rows.row(*row).dot(|at| {
                            prefetch_at(columns, at);
                            w[at].get()
                        })
                    }
                    RowView::Dense(rows) => {
                        drawn.prefetch(at, |row| rows.row(row).0);
                        rows.row(*row).0.iter().zip(w).map(|(x, w)| x * w.get()).sum()
                    }
                };
                let slope = loss
                    .slope(dot + if intercept { w[features].get() } else { 0.0 }, data.label(*row));
                writes += data.values(*row) + usize::from(intercept);
                floats.extend([slope, share * (slope - saga.slope(*row))]);
            }
            if steps.batch > 1 {
                if *step == 0 || *step == u32::MAX {
                    (*touched_in, *step) = (vec![0; w.len()], 0);
                }
                *step += 1;
            }
            for (row, [slope, change]) in drawn.rows.iter().zip(floats.as_chunks().0) {
                let follow = if FROZEN { 0.0 } else { saga.replace_slope::<SHARED>(*row, *slope) };
                // Only a column's first entry in the batch brings `m` and the penalty.
                data.entries_then(
                    *row,
                    intercept.then_some(features),
                    #[inline(always)]
                    |at, x| {
                        let column = &columns[at];
                        let mean = column.weight
                            * if FROZEN {
                                f64::from_bits(column.mean.load(Relaxed)) as f32
                            } else {
                                column.add::<SHARED>(follow * f64::from(x))
                            };
                        let (mut g, mut own) = (mean, w[at].get());
                        if steps.batch > 1 {
                            let once = zero_or_one[usize::from(
                                std::mem::replace(&mut touched_in[at], *step) != *step,
                            )];
                            (g, own) = (once * g, once * own);
                        }
                        writer.update(
                            &updater,
                            on_gradients * (change * x + g),
                            Some((own, on_rates * column.rate)),
                            &w[at],
                        );
                    },
                );
            }
            writer.end_step(writes);
        }
    }
}
