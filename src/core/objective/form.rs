//! The forms of objective that have fused loops.

use fearless_simd::Simd;

use super::Loss;
use crate::core::kernel::dense::Table;
use crate::core::kernel::{DenseView, Drawn, Kernels, vectorized};

#[derive(Clone, Copy, Default)]
pub(crate) enum Form {
    #[default]
    General,
    Linear(Linear),
    /// That model for several runs at once.
    Lanes(Linear),
    /// That model on weighted rows, which no fused loop takes.
    Weighted(Linear),
    Factors(Factors),
}

impl Form {
    pub fn for_rows(self, are_weighted: bool) -> Self {
        if are_weighted { self.linear().map_or(Self::General, Self::Weighted) } else { self }
    }

    /// The model, if each row's gradient is that row times one slope, as SAGA needs.
    pub fn with_slopes(self) -> Option<Linear> {
        if let Self::Weighted(linear) = self { Some(linear) } else { self.linear() }
    }

    #[inline]
    pub fn linear(self) -> Option<Linear> {
        if let Self::Linear(linear) = self { Some(linear) } else { None }
    }
}

/// One weight for each feature, then the intercept.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Linear {
    pub features: usize,
    /// Without one, its parameter is still there, on a feature that is always zero.
    pub intercept: bool,
    pub loss: Loss,
    pub sparse: bool,
}

impl Linear {
    #[inline(always)]
    pub fn table<'a, S: Simd>(&self, simd: S, dense: DenseView<'a>) -> Table<'a, S> {
        Table::new(simd, dense, self.intercept)
    }

    /// Sets `g` to the mean gradient of some dense rows.
    #[inline(always)]
    pub fn dense_gradient(
        &self,
        kernels: Kernels,
        rows: &DenseView<'_>,
        drawn: &Drawn<'_>,
        w: &[f32],
        g: &mut [f32],
    ) {
        // The rows are borrowed, since a copy would wait for the stores that have only just made them.
        vectorized!(kernels, |simd| {
            let (loss, share) = (self.loss, 1.0 / drawn.rows.len() as f32);
            self.table(simd, *rows).gradient(*drawn, w, g, |p, y| share * loss.slope(p, y))
        })
    }
}

/// A row's columns are its user and its item, apart from any that training never saw. Each has a
/// block: its factors, then its bias.
#[derive(Clone, Copy)]
pub(crate) struct Factors {
    pub ids: usize,
    pub rank: usize,
    pub mean: f32,
    /// The ratings' spread. Factors are in the ratings' units, as biases are, so their product is divided
    /// by this. Then a step size and a penalty mean the same in any units.
    pub unit: f32,
    pub loss: Loss,
}
