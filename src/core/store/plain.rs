//! Parameters that one thread has to itself.

use std::cell::Cell;

use super::{Part, Store};
use crate::core::kernel::{Floats, InPlace, Kernels, cells};
use crate::core::rule::{Compiled, Coordinates, Step};

pub(crate) struct Plain<'a> {
    pub w: &'a mut [f32],
    pub state: &'a mut [f32],
}

impl Part<'_> {
    /// Copies the part out of plain parameters.
    #[inline]
    pub fn read(self, w: &[f32], into: &mut Floats) {
        match self {
            Self::All => into.assign(w),
            Self::Blocks { .. } => self.gather(w, w.len(), into, |w| *w),
        }
    }

    /// Adds `scale` times a compact vector to the part, in plain parameters.
    #[inline]
    pub fn add(self, w: &mut [f32], scale: f32, values: &[f32]) {
        self.pair(cells(w), values, |w, value| w.set(w.get() + scale * value));
    }

    /// Overwrites the part in plain parameters.
    #[inline]
    pub fn write(self, w: &mut [f32], from: &[f32]) {
        match self {
            Self::All => w.copy_from_slice(from),
            Self::Blocks { .. } => self.pair(cells(w), from, |w, value| w.set(*value)),
        }
    }
}

impl Store for Plain<'_> {
    #[inline]
    fn read(&self, part: Part<'_>, into: &mut Floats) {
        part.read(self.w, into);
    }

    #[inline]
    fn steps(
        &mut self,
        kernels: Kernels,
        rule: &dyn Compiled,
        step: &Step,
        part: Part<'_>,
        of: Coordinates<'_>,
        scratch: &mut Floats,
    ) {
        if matches!(part, Part::All) || self.state.is_empty() {
            return rule.steps(kernels, step, of, self.state);
        }
        let (state, whole) = (cells(self.state), self.w.len());
        part.gather(state, whole, scratch, Cell::get);
        rule.steps(kernels, step, of, scratch);
        part.scatter(state, whole, scratch, Cell::set);
    }

    #[inline]
    fn subtract(&mut self, kernels: Kernels, part: Part<'_>, steps: &[f32]) {
        match part {
            Part::All => kernels.add_scaled(self.w, -1.0, steps),
            Part::Blocks { .. } => part.add(self.w, -1.0, steps),
        }
    }

    #[inline]
    fn in_place(&mut self) -> InPlace<'_> {
        InPlace::Plain { w: self.w, state: self.state }
    }
}
