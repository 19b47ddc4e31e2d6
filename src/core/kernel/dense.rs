//! Loops over dense rows, for a linear model.

use std::array::from_fn;

use fearless_simd::{f32x16, prelude::*};

use super::{DenseView, Drawn, LANES, Lanes, Lines, vectors, vectors_mut};

/// Dense rows as whole vectors.
///
/// A row's last vector holds its label and whatever follows it. Masks turn the label into the
/// constant feature, and the rest into zeros.
#[derive(Clone, Copy)]
pub(crate) struct Table<'a, S: Simd> {
    simd: S,
    floats: &'a [f32],
    stride: usize,
    features: usize,
    kept: f32x16<S>,
    constant: f32x16<S>,
}

/// One row: its whole vectors, its masked last one, and its label.
#[derive(Clone, Copy)]
struct Row<'a, S: Simd> {
    body: &'a [Lanes],
    tail: f32x16<S>,
    label: f32,
}

/// Sliding a window over these gives the masks without a loop.
const ONES_THEN_ZEROS: [[f32; LANES]; 2] = [[1.0; LANES], [0.0; LANES]];

impl<'a, S: Simd> Table<'a, S> {
    #[inline(always)]
    pub fn new(
        simd: S,
        DenseView { floats, stride, features }: DenseView<'a>,
        intercept: bool,
    ) -> Self {
        let (masks, used) = (ONES_THEN_ZEROS.as_flattened(), features % LANES);
        let kept = f32x16::from_slice(simd, &masks[LANES - used..][..LANES]);
        let one_more = f32x16::from_slice(simd, &masks[LANES - used - 1..][..LANES]);
        let constant = (one_more - kept) * f32::from(u8::from(intercept));
        Self { simd, floats, stride, features, kept, constant }
    }

    #[inline(always)]
    fn whole(&self) -> usize {
        self.features / LANES
    }

    #[inline(always)]
    fn load(&self, lanes: &Lanes) -> f32x16<S> {
        f32x16::load_array_ref(self.simd, lanes)
    }

    #[inline(always)]
    fn row(&self, row: u32) -> Row<'a, S> {
        let whole = self.whole();
        let all = vectors(&self.floats[row as usize * self.stride..][..(whole + 1) * LANES]);
        let tail = self.load(&all[whole]).mul_add(self.kept, self.constant);
        Row { body: &all[..whole], tail, label: all[whole][self.features % LANES] }
    }

    #[inline(always)]
    fn prefetch(&self, drawn: &Drawn<'_>, at: usize) {
        drawn.prefetch(at, |row| &self.floats[row as usize * self.stride..][..=self.features]);
    }

    /// Several rows at once share the loads of `w`, and their sums overlap in the pipeline.
    #[inline(always)]
    fn dots<const N: usize>(&self, rows: &[Row<'a, S>; N], w: &[Lanes]) -> [f32; N] {
        let whole = self.whole();
        let mut sums = [f32x16::splat(self.simd, 0.0); N];
        for (at, w) in w[..whole].iter().enumerate() {
            let w = self.load(w);
            for k in 0..N {
                sums[k] = self.load(&rows[k].body[at]).mul_add(w, sums[k]);
            }
        }
        let (w, mut dots) = (self.load(&w[whole]), [0.0; N]);
        for k in 0..N {
            dots[k] = rows[k].tail.mul_add(w, sums[k]).reduce_sum();
        }
        dots
    }

    /// The sum of all the rows' features: the least work that reads them.
    #[inline(always)]
    pub fn sum(&self, drawn: Drawn<'_>) -> f32 {
        let mut total = f32x16::splat(self.simd, 0.0);
        for (at, &row) in drawn.rows.iter().enumerate() {
            self.prefetch(&drawn, at);
            let Row { body, mut tail, .. } = self.row(row);
            for lanes in body {
                tail += self.load(lanes);
            }
            total += tail;
        }
        total.reduce_sum()
    }

    /// Calls `each` with every row's prediction and label.
    #[inline(always)]
    pub fn predict(&self, drawn: Drawn<'_>, w: &[f32], mut each: impl FnMut(f32, f32)) {
        for (at, &row) in drawn.rows.iter().enumerate() {
            self.prefetch(&drawn, at);
            let row = self.row(row);
            each(self.dots(&[row], vectors(w))[0], row.label);
        }
    }

    /// Sets `g` to the sum of each row times `slope(prediction, label)`.
    #[inline(always)]
    pub fn gradient(
        &self,
        drawn: Drawn<'_>,
        w: &[f32],
        g: &mut [f32],
        slope: impl Fn(f32, f32) -> f32,
    ) {
        let (w, g) = (vectors(w), vectors_mut(g));
        match self.whole() + 1 {
            1 => self.sum_narrow::<1>(drawn, w, g, slope),
            2 => self.sum_narrow::<2>(drawn, w, g, slope),
            3 => self.sum_narrow::<3>(drawn, w, g, slope),
            4 => self.sum_narrow::<4>(drawn, w, g, slope),
            5 => self.sum_narrow::<5>(drawn, w, g, slope),
            6 => self.sum_narrow::<6>(drawn, w, g, slope),
            7 => self.sum_narrow::<7>(drawn, w, g, slope),
            8 => self.sum_narrow::<8>(drawn, w, g, slope),
            _ => self.sum_wide(drawn, w, g, slope),
        }
    }

    /// For rows of `N` vectors, where the parameters and the gradient can stay in registers.
    #[inline(always)]
    fn sum_narrow<const N: usize>(
        &self,
        drawn: Drawn<'_>,
        w: &[Lanes],
        g: &mut [Lanes],
        slope: impl Fn(f32, f32) -> f32,
    ) {
        let zeros = [f32x16::splat(self.simd, 0.0); N];
        let (mut weights, mut sums) = (zeros, zeros);
        for k in 0..N {
            weights[k] = self.load(&w[k]);
        }
        let floats = |row: u32| &self.floats[row as usize * self.stride..][..N * LANES];
        for (at, &row) in drawn.rows.iter().enumerate() {
            drawn.prefetch(at, floats);
            let (row, mut x) = (vectors(floats(row)), zeros);
            for k in 0..N {
                x[k] = self.load(&row[k]);
            }
            x[N - 1] = x[N - 1].mul_add(self.kept, self.constant);
            let mut dot = x[0] * weights[0];
            for k in 1..N {
                dot = x[k].mul_add(weights[k], dot);
            }
            let slope = slope(dot.reduce_sum(), row[N - 1][self.features % LANES]);
            for k in 0..N {
                sums[k] = x[k].mul_add(slope, sums[k]);
            }
        }
        for k in 0..N {
            sums[k].store_array(&mut g[k]);
        }
    }

    #[inline(always)]
    fn sum_wide(
        &self,
        drawn: Drawn<'_>,
        w: &[Lanes],
        g: &mut [Lanes],
        slope: impl Fn(f32, f32) -> f32,
    ) {
        g.fill([0.0; LANES]);
        let (groups, rest) = drawn.rows.as_chunks::<4>();
        for (group, &[a, b, c, d]) in groups.iter().enumerate() {
            for at in 4 * group..4 * group + 4 {
                self.prefetch(&drawn, at);
            }
            self.add_group(&[self.row(a), self.row(b), self.row(c), self.row(d)], w, g, &slope);
        }
        for (&row, at) in rest.iter().zip(4 * groups.len()..) {
            self.prefetch(&drawn, at);
            self.add_group(&[self.row(row)], w, g, &slope);
        }
    }

    #[inline(always)]
    fn add_group<const N: usize>(
        &self,
        rows: &[Row<'a, S>; N],
        w: &[Lanes],
        g: &mut [Lanes],
        slope: &impl Fn(f32, f32) -> f32,
    ) {
        let (whole, dots) = (self.whole(), self.dots(rows, w));
        let slopes: [f32; N] = from_fn(|k| slope(dots[k], rows[k].label));
        for (at, g) in g[..whole].iter_mut().enumerate() {
            let mut sum = self.load(g);
            for k in 0..N {
                sum = self.load(&rows[k].body[at]).mul_add(slopes[k], sum);
            }
            sum.store_array(g);
        }
        let mut sum = self.load(&g[whole]);
        for k in 0..N {
            sum = rows[k].tail.mul_add(slopes[k], sum);
        }
        sum.store_array(&mut g[whole]);
    }

    /// One step for each row, in place.
    ///
    /// Each updated vector of `w` goes straight into the next row's prediction, from its register.
    #[inline(always)]
    pub fn descend(
        &self,
        drawn: Drawn<'_>,
        mut w: impl Lines,
        slope: impl Fn(f32, f32) -> f32,
        stepper: &mut impl Stepper,
    ) {
        let rows = drawn.rows;
        let Some(&first) = rows.first() else { return };
        let whole = self.whole();
        let w = &mut w;
        let mut row = self.row(first);
        let mut sum = f32x16::splat(self.simd, 0.0);
        for vector in 0..whole {
            sum = self.load(&row.body[vector]).mul_add(self.load(&w.get(vector)), sum);
        }
        let mut prediction = row.tail.mul_add(self.load(&w.get(whole)), sum).reduce_sum();
        for at in 0..rows.len() {
            self.prefetch(&drawn, at);
            let next = self.row(rows[(at + 1).min(rows.len() - 1)]);
            let slope = slope(prediction, row.label);
            stepper.begin();
            let mut sum = f32x16::splat(self.simd, 0.0);
            for vector in 0..whole {
                let g = self.load(&row.body[vector]) * slope;
                let moved = self.step(vector, g, w, stepper);
                sum = self.load(&next.body[vector]).mul_add(moved, sum);
            }
            let moved = self.step(whole, row.tail * slope, w, stepper);
            prediction = next.tail.mul_add(moved, sum).reduce_sum();
            stepper.end();
            row = next;
        }
    }

    #[inline(always)]
    fn step(
        &self,
        vector: usize,
        g: f32x16<S>,
        w: &mut impl Lines,
        stepper: &mut impl Stepper,
    ) -> f32x16<S> {
        let old = w.get(vector);
        let moved = self.load(&old) - self.load(&stepper.steps(vector, g.to_array(), old));
        w.set(vector, moved.to_array());
        moved
    }
}

/// An update rule, as the fused loop sees it.
pub(crate) trait Stepper {
    /// A new step begins.
    fn begin(&mut self);
    /// What to subtract from one vector of the parameters, given its gradient and its values.
    fn steps(&mut self, vector: usize, g: Lanes, w: Lanes) -> Lanes;
    /// The step has been written.
    fn end(&mut self);
}
