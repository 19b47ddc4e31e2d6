//! A fitted preparation: applying it to rows, and undoing it in a linear model.

use ndarray::{Array2, ArrayViewMut2, s};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Prep, scale, unit_rows, whiten};
use crate::data::dataset::moments::means_and_variances;
use crate::data::load::offset;
use crate::data::{Dataset, DenseRows, Residuals};
use crate::error::{Error, Result};

/// Rows that one task maps.
const TASK_ROWS: usize = 128;

/// What was done to the features and the label.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Transform {
    #[serde(flatten)]
    map: Map,
    label_offset: f64,
}

/// What follows the subtraction of `mean`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
enum Map {
    None,
    /// Not linear, so a model's user must scale rows too.
    UnitRows,
    /// Each feature is multiplied by its `scale`, and nothing is subtracted.
    Scale {
        /// Zeros, for programs that apply a stored transform by its fields.
        mean: Vec<f64>,
        scale: Vec<f64>,
    },
    Center {
        mean: Vec<f64>,
    },
    /// Each feature is multiplied by its `scale`.
    Standardize {
        mean: Vec<f64>,
        scale: Vec<f64>,
    },
    /// Each new feature is the dot product with one of the `axes`.
    Whiten {
        mean: Vec<f64>,
        axes: Vec<Vec<f64>>,
    },
}

impl Transform {
    pub(super) const NONE: Self = Self { map: Map::None, label_offset: 0.0 };
    pub(super) const UNIT_ROWS: Self = Self { map: Map::UnitRows, label_offset: 0.0 };

    pub(super) fn scaling(scale: Vec<f64>) -> Self {
        Self { map: Map::Scale { mean: vec![0.0; scale.len()], scale }, label_offset: 0.0 }
    }

    /// Fits a `prep` that centres, on rows from whose columns `origins` were subtracted.
    pub(super) fn fit(
        train: &DenseRows,
        origins: &[f64],
        prep: &Prep,
        centre_label: bool,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let features = train.features();
        let (mut mean, variance) = means_and_variances(train);
        mean.iter_mut().zip(origins).for_each(|(mean, origin)| *mean += origin);
        let label_offset = mean.pop().filter(|_| centre_label).unwrap_or(0.0);
        let constant = variance[..features].iter().filter(|&&variance| variance == 0.0).count();
        if constant > 0 {
            notes.push(format!(
                "features that are constant in training, and so unused: {constant} of {features}"
            ));
        }
        let scale =
            variance[..features].iter().map(|&v| if v > 0.0 { v.sqrt().recip() } else { 0.0 });
        let map = match prep {
            Prep::Center => Map::Center { mean },
            Prep::Whiten { keep } => {
                Map::Whiten { mean, axes: whiten::axes(train, &scale.collect(), *keep, notes)? }
            }
            _ => Map::Standardize { mean, scale: scale.collect() },
        };
        Ok(Self { map, label_offset })
    }

    /// The preparation that this is. Never [`Prep::Auto`].
    pub fn applied(&self) -> Prep {
        match &self.map {
            Map::None => Prep::None,
            Map::UnitRows => Prep::UnitRows,
            Map::Scale { .. } => Prep::Scale,
            Map::Center { .. } => Prep::Center,
            Map::Standardize { .. } => Prep::Standardize,
            Map::Whiten { mean, axes } => {
                Prep::Whiten { keep: (axes.len() < mean.len()).then_some(axes.len()) }
            }
        }
    }

    /// What was subtracted from every label.
    pub fn label_offset(&self) -> f64 {
        self.label_offset
    }

    /// The weights and intercept for raw rows that predict as these do for prepared rows.
    ///
    /// `weights` has an entry for each prepared feature, and no more.
    pub fn fold(&self, weights: &[f32], intercept: f32) -> (Vec<f64>, f64) {
        let weights = weights.iter().copied().map(f64::from);
        let (folded, mean): (Vec<f64>, &[f64]) = match &self.map {
            Map::None | Map::UnitRows => (weights.collect(), &[]),
            Map::Scale { scale, .. } => (weights.zip(scale).map(|(w, s)| w * s).collect(), &[]),
            Map::Center { mean } => (weights.collect(), mean),
            Map::Standardize { mean, scale } => {
                (weights.zip(scale).map(|(w, s)| w * s).collect(), mean)
            }
            Map::Whiten { mean, axes } => {
                let mut folded = vec![0.0; mean.len()];
                for (weight, axis) in weights.zip(axes) {
                    folded.iter_mut().zip(axis).for_each(|(sum, entry)| *sum += weight * entry);
                }
                (folded, mean)
            }
        };
        let at_mean: f64 = folded.iter().zip(mean).map(|(weight, mean)| weight * mean).sum();
        (folded, f64::from(intercept) + self.label_offset - at_mean)
    }

    /// The reverse of [`fold`](Self::fold): prepared weights, then the intercept.
    ///
    /// A weight on a direction that the preparation drops, such as a constant column, joins the intercept.
    pub fn unfold(&self, weights: &[f64], intercept: f64) -> Vec<f64> {
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        let over = |value: f64, scale: f64| if scale == 0.0 { 0.0 } else { value / scale };
        let (mut unfolded, mean): (Vec<f64>, &[f64]) = match &self.map {
            Map::None | Map::UnitRows => (weights.to_vec(), &[]),
            Map::Center { mean } => (weights.to_vec(), mean),
            Map::Scale { mean, scale } | Map::Standardize { mean, scale } => {
                (weights.iter().zip(scale).map(|(w, scale)| over(*w, *scale)).collect(), mean)
            }
            // The axes are at right angles to each other.
            Map::Whiten { mean, axes } => {
                (axes.iter().map(|axis| over(dot(weights, axis), dot(axis, axis))).collect(), mean)
            }
        };
        unfolded.push(intercept + dot(weights, mean) - self.label_offset);
        unfolded
    }

    /// Whether the two differ only by rounding, as fits to the same rows on other engines may.
    pub fn is_near(&self, other: &Self) -> bool {
        let numbers = |transform: &Self| -> Vec<f64> {
            let fitted = match &transform.map {
                Map::None | Map::UnitRows => Vec::new(),
                Map::Center { mean } => mean.clone(),
                Map::Scale { mean, scale } | Map::Standardize { mean, scale } => {
                    [&mean[..], scale].concat()
                }
                Map::Whiten { mean, axes } => [&mean[..], &axes.concat()].concat(),
            };
            [fitted, vec![transform.label_offset]].concat()
        };
        let (own, theirs) = (numbers(self), numbers(other));
        own.len() == theirs.len()
            && own.iter().zip(&theirs).all(|(a, b)| (a - b).abs() <= 1e-9 * (a.abs() + 1e-3))
    }

    /// The features that it makes of so many. None if it was not fitted to that many.
    pub fn width_after(&self, features: usize) -> Option<usize> {
        let fits = |vector: &Vec<f64>| vector.len() == features;
        match &self.map {
            Map::None | Map::UnitRows => Some(features),
            Map::Scale { scale, .. } => fits(scale).then_some(features),
            Map::Center { mean } => fits(mean).then_some(features),
            Map::Standardize { mean, scale } => (fits(mean) && fits(scale)).then_some(features),
            Map::Whiten { mean, axes } => {
                (fits(mean) && axes.iter().all(fits) && (1..=features).contains(&axes.len()))
                    .then_some(axes.len())
            }
        }
    }

    /// Prepares rows as the training rows were. `set` says which rows these are, in an error.
    pub fn apply(&self, data: &mut Dataset, residuals: &[Residuals], set: &str) -> Result<()> {
        match (&self.map, data) {
            (Map::None, _) => {}
            (Map::UnitRows, data) => unit_rows::scale(data),
            (_, Dataset::Dense(dense)) => {
                let origins = offset::subtract_origins(residuals, dense);
                self.apply_to_dense(dense, &origins, set)?;
            }
            (Map::Scale { scale, .. }, Dataset::Sparse(sparse)) => {
                self.check_finite(scale::apply_to_sparse(sparse, scale), set)?;
            }
            (_, Dataset::Sparse(_)) => self.applied().check_keeps_zeros()?,
        }
        Ok(())
    }

    /// `origins` were already subtracted from the columns, of which the label is last.
    pub(super) fn apply_to_dense(
        &self,
        dense: &mut DenseRows,
        origins: &[f64],
        set: &str,
    ) -> Result<()> {
        let (stride, features) = (dense.stride(), dense.features());
        let rest_of = |mean: &[f64]| -> Vec<f64> {
            mean.iter().zip(origins).map(|(mean, origin)| mean - origin).collect()
        };
        let label_offset = self.label_offset - origins[features];
        let mut rescale_rows = |mean: &[f64], scale: &[f64]| {
            let mean = rest_of(mean);
            map_rows(dense, label_offset, |rows| rescale(rows, stride, &mean, scale))
        };
        let overflowed = match &self.map {
            Map::None | Map::UnitRows => None,
            Map::Scale { scale, .. } => rescale_rows(&vec![0.0; features], scale),
            Map::Center { mean } => rescale_rows(mean, &vec![1.0; features]),
            Map::Standardize { mean, scale } => rescale_rows(mean, scale),
            Map::Whiten { mean, axes } => {
                let mean = rest_of(mean);
                let matrix = Array2::from_shape_fn((features, axes.len()), |(i, k)| axes[k][i]);
                let overflowed =
                    map_rows(dense, label_offset, |rows| project(rows, stride, &mean, &matrix));
                dense.keep_features(axes.len());
                overflowed
            }
        };
        self.check_finite(overflowed, set)
    }

    fn check_finite(&self, overflowed: Option<usize>, set: &str) -> Result<()> {
        let Some(row) = overflowed else { return Ok(()) };
        let cause =
            format!("a value is too large for a 32-bit float after --prep {}", self.applied());
        Err(Error::data(format!("{set} row {}", row + 1), cause))
    }
}

/// Maps the features and shifts the labels. Returns the first row that is then not finite.
fn map_rows(
    dense: &mut DenseRows,
    label_offset: f64,
    map: impl Fn(&mut [f32]) + Sync,
) -> Option<usize> {
    let (stride, label) = (dense.stride(), dense.features());
    // Without an early exit the test is vectorized.
    let finite = |floats: &[f32]| floats.iter().fold(true, |all, x| all & x.is_finite());
    let tasks = dense.floats_mut().par_chunks_mut(TASK_ROWS * stride).enumerate();
    tasks.find_map_first(|(task, rows)| {
        map(rows);
        for row in rows.chunks_exact_mut(stride) {
            row[label] = (f64::from(row[label]) - label_offset) as f32;
        }
        rows.chunks_exact(stride).position(|row| !finite(row)).map(|at| task * TASK_ROWS + at)
    })
}

fn rescale(rows: &mut [f32], stride: usize, mean: &[f64], scale: &[f64]) {
    for row in rows.chunks_exact_mut(stride) {
        for ((x, mean), scale) in row.iter_mut().zip(mean).zip(scale) {
            *x = ((f64::from(*x) - mean) * scale) as f32;
        }
    }
}

/// In f64, because a small component is the difference of large terms.
fn project(rows: &mut [f32], stride: usize, mean: &[f64], matrix: &Array2<f64>) {
    let mut centred = Vec::with_capacity(rows.len());
    for row in rows.chunks_exact(stride) {
        centred.extend(row.iter().zip(mean).map(|(&x, mean)| f64::from(x) - mean));
    }
    let count = rows.len() / stride;
    let centred = Array2::from_shape_vec((count, mean.len()), centred).expect("whole rows");
    let mut table = ArrayViewMut2::from_shape((count, stride), rows).expect("whole rows");
    table
        .slice_mut(s![.., ..matrix.ncols()])
        .zip_mut_with(&centred.dot(matrix), |x, &y| *x = y as f32);
}
