//! Loops for several linear models at once. Each parameter is one vector, with a lane for each model.

use std::array::from_fn;

use fearless_simd::{Simd, f32x16, i32x16, prelude::*};

use super::{DenseView, Drawn, Lanes, sparse};

#[inline(always)]
pub(crate) fn load<S: Simd>(simd: S, lanes: &Lanes) -> f32x16<S> {
    f32x16::load_array_ref(simd, lanes)
}

/// The lanes of a wide sparse model, which would not stay in the cache with more.
pub(crate) const FEW_LANES: usize = 4;

/// A vector of either width.
pub(crate) trait LaneVector<S: Simd>: SimdFloat<S, Element = f32> {}

impl<S: Simd, V: SimdFloat<S, Element = f32>> LaneVector<S> for V {}

/// The sum of each of `values` times the vector that `get` finds for it.
#[inline(always)]
fn dot<S: Simd, V: LaneVector<S>, W>(
    simd: S,
    values: &[f32],
    weights: &[W],
    get: impl Fn(&W) -> V,
) -> V {
    // Four sums, so that the additions do not wait for each other.
    let mut sums = [V::splat(simd, 0.0); 4];
    let (values, weights) = (values.as_chunks::<4>(), weights.as_chunks::<4>());
    for (values, weights) in values.0.iter().zip(weights.0) {
        for k in 0..4 {
            sums[k] = get(&weights[k]).mul_add(values[k], sums[k]);
        }
    }
    for (value, weight) in values.1.iter().zip(weights.1) {
        sums[0] = get(weight).mul_add(*value, sums[0]);
    }
    (sums[0] + sums[1]) + (sums[2] + sums[3])
}

#[inline(always)]
pub(crate) fn dense_dot<S: Simd>(simd: S, x: &[f32], w: &[Lanes]) -> f32x16<S> {
    dot(
        simd,
        x,
        &w[..x.len()],
        #[inline(always)]
        |w| load(simd, w),
    )
}

#[inline(always)]
pub(crate) fn sparse_dot<S: Simd, V: LaneVector<S>, const N: usize>(
    simd: S,
    row: sparse::Row<'_>,
    w: &[[f32; N]],
) -> V {
    dot(
        simd,
        row.values,
        row.columns,
        #[inline(always)]
        |at| V::from_slice(simd, &w[*at as usize]),
    )
}

/// Sets `g` to the sum of each row times `slope(predictions, label)`. The intercept comes after the features.
#[inline(always)]
pub(crate) fn dense_gradient<S: Simd>(
    simd: S,
    (rows, intercept): (DenseView<'_>, bool),
    drawn: Drawn<'_>,
    w: &[Lanes],
    g: &mut [Lanes],
    slope: impl Fn(f32x16<S>, f32) -> f32x16<S>,
) {
    let (w, g) = (w.split_at(rows.features), g.split_at_mut(rows.features));
    let (mut done, mut total) = (0, f32x16::splat(simd, 0.0));
    let group = Group { simd, rows, drawn, w: w.0, intercept: load(simd, &w.1[0]) };
    // With fewer than 32 registers, the sums of eight rows would not stay in them.
    #[cfg(target_arch = "x86_64")]
    while simd.level().as_avx512().is_some() && drawn.rows.len() - done >= 8 {
        total += group.add::<8>(done, g.0, &slope);
        done += 8;
    }
    while drawn.rows.len() - done >= 4 {
        total += group.add::<4>(done, g.0, &slope);
        done += 4;
    }
    for done in done..drawn.rows.len() {
        total += group.add::<1>(done, g.0, &slope);
    }
    g.1[0] = if intercept { total.to_array() } else { Lanes::default() };
}

struct Group<'a, S: Simd> {
    simd: S,
    rows: DenseView<'a>,
    drawn: Drawn<'a>,
    w: &'a [Lanes],
    intercept: f32x16<S>,
}

impl<S: Simd> Group<'_, S> {
    /// Takes `N` rows from the `first`, which share the loads of `w` and `g`. Returns the sum of their slopes.
    #[inline(always)]
    fn add<const N: usize>(
        &self,
        first: usize,
        g: &mut [Lanes],
        slope: &impl Fn(f32x16<S>, f32) -> f32x16<S>,
    ) -> f32x16<S> {
        let Self { simd, rows, drawn, w, intercept } = *self;
        let (len, zero) = (w.len(), f32x16::splat(simd, 0.0));
        let found: [_; N] = from_fn(|k| rows.row(drawn.rows[first + k]));
        let (g, mut x) = (&mut g[..len], [&[][..]; N]);
        for k in 0..N {
            x[k] = &found[k].0[..len];
        }
        // The requests for later rows are spread out, or they would wait for each other.
        let prefetch = |k: usize| drawn.prefetch(first + k, |row| rows.row(row).0);
        let mut slopes = [intercept; N];
        if N == 1 {
            slopes[0] += dense_dot(simd, x[0], w);
        } else {
            (0..N / 2).for_each(prefetch);
            for at in 0..len {
                let w = load(simd, &w[at]);
                for k in 0..N {
                    slopes[k] = w.mul_add(x[k][at], slopes[k]);
                }
            }
        }
        let mut total = zero;
        for k in 0..N {
            slopes[k] = slope(slopes[k], found[k].1);
            total += slopes[k];
        }
        (N / 2..N).for_each(prefetch);
        for at in 0..len {
            let mut sum = if first == 0 { zero } else { load(simd, &g[at]) };
            for k in 0..N {
                sum = slopes[k].mul_add(x[k][at], sum);
            }
            sum.store_array(&mut g[at]);
        }
        total
    }
}

/// `e^x` to within two roundings. Beyond 80 either way it stands still, which keeps denormal numbers out.
#[inline(always)]
pub(crate) fn exp<S: Simd>(simd: S, x: f32x16<S>) -> f32x16<S> {
    /// ln 2, as a short part whose multiples are exact, and the rest.
    const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
    let x = x.max(-80.0).min(80.0);
    let power = (x * std::f32::consts::LOG2_E).round_ties_even();
    let rest = power.mul_add(-LN_2[1], power.mul_add(-LN_2[0], x));
    let mut series = f32x16::splat(simd, 1.0 / 5040.0);
    for factorial in [720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0] {
        series = series.mul_add(rest, 1.0 / factorial);
    }
    let exponent: i32x16<S> = power.to_int();
    series * ((exponent + 127) << 23).bitcast::<f32x16<S>>()
}

/// `ln(1 + x)` for x from 0 to 1, as `2 atanh(x / (2 + x))`.
#[inline(always)]
pub(crate) fn ln_1p<S: Simd>(simd: S, x: f32x16<S>) -> f32x16<S> {
    let z = x / (x + 2.0);
    // The floor keeps the square from being denormal.
    let square = z.max(1e-9) * z.max(1e-9);
    let mut series = f32x16::splat(simd, 2.0 / 15.0);
    for odd in [13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0] {
        series = series.mul_add(square, 2.0 / odd);
    }
    z * series
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::core::kernel::{Kernels, VectorLevel, vectorized};

    #[test]
    fn the_functions_are_as_precise_as_f32() {
        for level in VectorLevel::available() {
            for x in (-790..790).map(|tenths| tenths as f32 / 10.0) {
                let [power, logarithm] = vectorized!(Kernels::new(level).unwrap(), |simd| {
                    let [x, small] = [x, (-x.abs()).exp()].map(|x| f32x16::splat(simd, x));
                    [exp(simd, x)[3], ln_1p(simd, small)[3]]
                });
                assert!((power / x.exp() - 1.0).abs() < 3e-7, "{level} {x}");
                assert!((logarithm / (-x.abs()).exp().ln_1p() - 1.0).abs() < 4e-7, "{level} {x}");
            }
        }
    }
}
