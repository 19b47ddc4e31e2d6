//! A fitted preparation: applying it to rows, and undoing it in a linear model.

use ndarray::{Array2, ArrayView2, ArrayViewMut2, Zip, aview1, s};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Prep, sparse, unit_rows};
use crate::problem::data::dataset::moments::centre_row;
use crate::problem::data::{Dataset, DenseRows, Interrupt, Residuals};
use crate::support::error::{Error, Result};

/// The most rows that one task maps, and the most values.
const TASK_ROWS: usize = 128;
const TASK_VALUES: usize = 1 << 18;

/// What was done to the features and the label.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Transform {
    #[serde(flatten)]
    pub(super) map: Map,
    pub(super) label_offset: f64,
    /// Whether it also starts from the exact values of columns with no large offset.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) every_digit: bool,
    /// The centre and the spread of the prepared labels, for a model that takes its units from them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label_units: Option<[f64; 2]>,
}

/// What follows the subtraction of `mean`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub(super) enum Map {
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
        /// Each gives a new feature's weight from the raw weights. Empty if the axes are at right angles.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        inverse: Vec<Vec<f64>>,
    },
}

impl Transform {
    pub(super) fn of(map: Map) -> Self {
        Self { map, label_offset: 0.0, every_digit: false, label_units: None }
    }

    /// Whether it has a use for the digits that f32 lacks, in the label or else in the features.
    pub(super) fn keeps_digits(&self, of_label: bool) -> bool {
        if of_label { self.label_offset != 0.0 } else { self.applied().centres() }
    }

    /// The preparation that this is. Never [`Prep::Auto`].
    pub fn applied(&self) -> Prep {
        match &self.map {
            Map::None => Prep::None,
            Map::UnitRows => Prep::UnitRows,
            Map::Scale { .. } => Prep::Scale,
            Map::Center { .. } => Prep::Center,
            Map::Standardize { .. } => Prep::Standardize,
            Map::Whiten { mean, axes, .. } => {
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
            Map::Whiten { mean, axes, .. } => {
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
            Map::Whiten { mean, inverse, .. } if !inverse.is_empty() => {
                (inverse.iter().map(|row| dot(weights, row)).collect(), mean)
            }
            Map::Whiten { mean, axes, .. } => {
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
                Map::Whiten { mean, axes, .. } => [&mean[..], &axes.concat()].concat(),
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
            Map::Whiten { mean, axes, inverse } => {
                let are_whole =
                    fits(mean) && axes.iter().all(fits) && [0, axes.len()].contains(&inverse.len());
                (are_whole && (1..=features).contains(&axes.len())).then_some(axes.len())
            }
        }
    }

    /// Prepares rows as the training rows were. `set` says which rows these are, in an error.
    pub fn apply(&self, data: &mut Dataset, residuals: &[Residuals], set: &str) -> Result<()> {
        self.apply_unless(data, residuals, set, Interrupt::NEVER)
    }

    pub(super) fn apply_unless(
        &self,
        data: &mut Dataset,
        residuals: &[Residuals],
        set: &str,
        interrupt: Interrupt<'_>,
    ) -> Result<()> {
        let (mean, scale): (&[f64], &[f64]) = match &self.map {
            Map::None if self.label_offset == 0.0 => return Ok(()),
            Map::UnitRows => {
                unit_rows::scale(data);
                return Ok(());
            }
            Map::None => (&[], &[]),
            Map::Scale { scale, .. } => (&[], scale),
            Map::Center { mean } => (mean, &[]),
            Map::Standardize { mean, scale } => (mean, scale),
            Map::Whiten { mean, .. } => data.make_dense().map(|()| (&mean[..], &[][..]))?,
        };
        let overflowed = match data {
            Dataset::Sparse(rows) => {
                sparse::rescale(rows, residuals, [mean, scale], self.label_offset)?
            }
            Dataset::Dense(dense) => {
                let (features, mut centre, mut scale) =
                    (dense.features(), mean.to_vec(), scale.to_vec());
                centre.resize(features, 0.0);
                centre.push(self.label_offset);
                scale.resize(features, 1.0);
                if let Map::Whiten { axes, .. } = &self.map {
                    let matrix = Array2::from_shape_fn((features, axes.len()), |(i, k)| axes[k][i]);
                    // In f64, because a small component is the difference of large terms.
                    let overflowed =
                        map_rows(dense, residuals, &centre, interrupt, |rows, mut out| {
                            let out = &mut out.slice_mut(s![.., ..axes.len()]);
                            out.zip_mut_with(&rows.dot(&matrix), |x, y| *x = *y as f32);
                        });
                    dense.keep_features(axes.len());
                    overflowed
                } else {
                    map_rows(dense, residuals, &centre, interrupt, |rows, out| {
                        let all = Zip::from(out).and(rows).and_broadcast(aview1(&scale));
                        all.for_each(|out, x, scale| *out = (x * scale) as f32);
                    })
                }
            }
        };
        interrupt.check()?;
        let Some(row) = overflowed else { return Ok(()) };
        let cause =
            format!("a value is too large for a 32-bit float after --prep {}", self.applied());
        Err(Error::data(format!("{set} row {}", row + 1), cause))
    }
}

/// Subtracts `centre`, which ends with the label's, and has `map` write the features. Returns the first
/// row that is then not finite.
fn map_rows(
    dense: &mut DenseRows,
    residuals: &[Residuals],
    centre: &[f64],
    interrupt: Interrupt<'_>,
    map: impl Fn(ArrayView2<f64>, ArrayViewMut2<f32>) + Sync,
) -> Option<usize> {
    let (stride, label) = (dense.stride(), dense.features());
    let task_rows = (TASK_VALUES / stride).clamp(1, TASK_ROWS);
    // Without an early exit the test is vectorized.
    let finite = |floats: &[f32]| floats.iter().fold(true, |all, x| all & x.is_finite());
    let tasks = dense.floats_mut().par_chunks_mut(task_rows * stride).enumerate();
    tasks.filter(|_| !interrupt.is_requested()).find_map_first(|(task, rows)| {
        let (first, count) = (task * task_rows, rows.len() / stride);
        let mut wide = Vec::with_capacity(count * centre.len());
        for (at, row) in rows.chunks_exact_mut(stride).enumerate() {
            wide.extend(row[..=label].iter().map(|x| f64::from(*x)));
            let values = &mut wide[at * centre.len()..];
            centre_row(values, first + at, residuals, centre);
            row[label] = values[label] as f32;
        }
        let wide = ArrayView2::from_shape((count, centre.len()), &wide).expect("whole rows");
        let out = ArrayViewMut2::from_shape((count, stride), &mut *rows).expect("whole rows");
        map(wide.slice(s![.., ..label]), out.slice_move(s![.., ..label]));
        rows.chunks_exact(stride).position(|row| !finite(row)).map(|at| first + at)
    })
}
