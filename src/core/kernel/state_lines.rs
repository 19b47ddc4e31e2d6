//! A rule's state, a vector of parameters at a time.

use fearless_simd::{f32x16, prelude::*};

use super::{LANES, Lanes, Lines, SharedLines, SharedState, State};

/// A rule's `N` planes of state.
pub(crate) trait StateLines<const N: usize> {
    fn get(&self, line: usize) -> [Lanes; N];
    fn set(&mut self, line: usize, values: [Lanes; N]);
}

impl<const N: usize> StateLines<N> for [&mut [Lanes]; N] {
    #[inline(always)]
    fn get(&self, line: usize) -> [Lanes; N] {
        let mut values = [[0.0; LANES]; N];
        for (values, plane) in values.iter_mut().zip(self) {
            *values = plane[line];
        }
        values
    }

    #[inline(always)]
    fn set(&mut self, line: usize, values: [Lanes; N]) {
        for (plane, values) in self.iter_mut().zip(values) {
            plane[line] = values;
        }
    }
}

impl<S: Simd, const N: usize> StateLines<N> for (S, SharedState<'_>) {
    #[inline(always)]
    fn get(&self, line: usize) -> [Lanes; N] {
        let ((simd, state), mut values) = (*self, [[0.0; LANES]; N]);
        let (pairs, odd) = values.as_chunks_mut();
        for (plane, pair) in pairs.iter_mut().enumerate() {
            let lines = SharedLines(simd, &state.pairs[plane * state.len..]);
            let (first, second) = simd.deinterleave_f32x16(
                f32x16::load_array_ref(simd, &lines.get(2 * line)),
                f32x16::load_array_ref(simd, &lines.get(2 * line + 1)),
            );
            *pair = [first.to_array(), second.to_array()];
        }
        if let [values] = odd {
            *values = SharedLines(simd, state.odd).get(line);
        }
        values
    }

    #[inline(always)]
    fn set(&mut self, line: usize, values: [Lanes; N]) {
        let ((simd, state), (pairs, odd)) = (*self, values.as_chunks());
        for (plane, [first, second]) in pairs.iter().enumerate() {
            let mut lines = SharedLines(simd, &state.pairs[plane * state.len..]);
            let (low, high) = simd.interleave_f32x16(
                f32x16::load_array_ref(simd, first),
                f32x16::load_array_ref(simd, second),
            );
            lines.set(2 * line, low.to_array());
            lines.set(2 * line + 1, high.to_array());
        }
        if let [values] = odd {
            SharedLines(simd, state.odd).set(line, *values);
        }
    }
}

/// The state of the parameters at `places`, as a compact vector, or that of them all.
pub(crate) struct SharedPart<'a, S> {
    pub simd: S,
    pub state: SharedState<'a>,
    pub places: Option<&'a [usize]>,
}

#[inline(always)]
fn in_line(places: &[usize], line: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..LANES).zip(places.get(line * LANES..).unwrap_or_default().iter().copied())
}

impl<S: Simd, const N: usize> StateLines<N> for SharedPart<'_, S> {
    #[inline(always)]
    fn get(&self, line: usize) -> [Lanes; N] {
        let Some(places) = self.places else { return (self.simd, self.state).get(line) };
        let mut values = [[0.0; LANES]; N];
        for (lane, at) in in_line(places, line) {
            for (plane, value) in values.iter_mut().zip(self.state.get::<N>(at)) {
                plane[lane] = value;
            }
        }
        values
    }

    #[inline(always)]
    fn set(&mut self, line: usize, values: [Lanes; N]) {
        let Some(places) = self.places else { return (self.simd, self.state).set(line, values) };
        for (lane, at) in in_line(places, line) {
            self.state.set::<N>(at, std::array::from_fn(|plane| values[plane][lane]));
        }
    }
}
