//! Preparation: a map of the features, fitted on the training rows alone.

mod label;
mod sparse;
mod transform;
mod unit_rows;
mod whiten;

use std::fmt::{self, Display};
use std::str::FromStr;

use self::label::Location;
use self::transform::Map;
pub(crate) use self::transform::Transform;
use super::load::offset;
use super::{ExactRows, Interrupt, Loaded, Residuals};
use crate::support::choice::{self, Choice, Spelling};
use crate::support::error::{Error, Result, refuse};

/// How features are prepared for training. Saved models are in the data's own units regardless.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Prep {
    /// What suits the data: [`Standardize`](Self::Standardize), or with no intercept [`Scale`](Self::Scale).
    /// Sparse columns of like size are left alone, and nearly collinear ones may be whitened.
    #[default]
    Auto,
    /// The values as they are.
    None,
    /// Subtracts each column's mean.
    Center,
    /// Centres, then divides by the population deviation. A constant column becomes zero.
    Standardize,
    /// Principal components, largest first, each scaled to unit variance.
    #[non_exhaustive]
    Whiten {
        /// How many components to keep, or all.
        keep: Option<usize>,
    },
    /// Scales each row to length 1. A row of zeros stays so.
    UnitRows,
    /// Divides each column by its root mean square, without centring it.
    Scale,
}

impl Prep {
    /// Whether it subtracts the means. [`Auto`](Self::Auto) must be resolved first.
    pub(crate) fn centres(&self) -> bool {
        matches!(self, Self::Center | Self::Standardize | Self::Whiten { .. })
    }

    /// What it usually means for such rows and such a model. Never [`Auto`](Self::Auto).
    pub(crate) fn resolved(&self, sparse: bool, intercept: bool) -> Self {
        match self {
            Self::Auto if sparse => Self::None,
            Self::Auto if intercept => Self::Standardize,
            // Centring would be an intercept by another name.
            Self::Auto => Self::Scale,
            named => named.clone(),
        }
    }

    /// Fails for what would fill in the zeros of sparse rows.
    pub(crate) fn check_keeps_zeros(&self) -> Result<()> {
        if self.centres() {
            refuse!(
                "--prep {self} subtracts the means, which would fill in sparse rows' zeros; give --storage dense, or --prep auto, none, scale or unit-rows"
            );
        }
        Ok(())
    }
}

impl FromStr for Prep {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut choice = Choice::parse(text)?;
        let prep = match choice.name {
            "auto" => Self::Auto,
            "none" => Self::None,
            "center" => Self::Center,
            "standardize" => Self::Standardize,
            "scale" => Self::Scale,
            "unit-rows" => Self::UnitRows,
            "whiten" => {
                let keep = choice.count("keep", 1)?;
                Self::Whiten { keep: keep.map(|keep| keep.try_into().unwrap_or(usize::MAX)) }
            }
            other => {
                let valid =
                    ["auto", "none", "center", "standardize", "whiten", "scale", "unit-rows"];
                return Err(choice::unknown("preparation", other, &valid));
            }
        };
        choice.finish(prep)
    }
}

impl Display for Prep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.pad("auto"),
            Self::None => f.pad("none"),
            Self::Center => f.pad("center"),
            Self::Standardize => f.pad("standardize"),
            Self::Scale => f.pad("scale"),
            Self::UnitRows => f.pad("unit-rows"),
            Self::Whiten { keep } => Spelling::of("whiten").maybe("keep", *keep).fmt(f),
        }
    }
}

/// What the rows are prepared for.
#[derive(Clone, Copy, Default)]
pub(crate) struct Purpose {
    pub intercept: bool,
    /// The loss's `delta`, if it is Huber's.
    pub huber: Option<f64>,
    pub ratings: bool,
    /// Whether the model multiplies its parameters, and so must be told the label's units.
    pub needs_units: bool,
    /// Whether the model is linear and has no penalty, so that any basis has the same optimum.
    pub may_whiten: bool,
    /// Whether the model is known to follow a shift of the label.
    pub may_shift_label: bool,
    /// Whether the rows are a one-hot table, whose objective must not depend on its storage.
    pub is_one_hot: bool,
}

/// Fits `prep` on the training rows, and applies it in place to them and to the held-out rows.
///
/// After an error the rows are of no use.
pub(crate) fn prepare(
    loaded: &mut Loaded,
    prep: &Prep,
    purpose: Purpose,
    interrupt: Interrupt<'_>,
) -> Result<Transform> {
    let transform = fit(loaded, prep, purpose, interrupt)?;
    prepare_as(loaded, &transform, false, interrupt).map(|()| transform)
}

fn fit(
    loaded: &mut Loaded,
    given: &Prep,
    purpose: Purpose,
    interrupt: Interrupt<'_>,
) -> Result<Transform> {
    let Loaded { train: data, schema, residuals: [residuals, ..], notes, .. } = loaded;
    let (is_auto, features) = (*given == Prep::Auto, data.features());
    match given {
        Prep::None => return Ok(Transform::of(Map::None)),
        Prep::UnitRows => return Ok(Transform::of(Map::UnitRows)),
        _ if data.is_sparse() => given.check_keeps_zeros()?,
        _ => {}
    }
    residuals.sort_by_key(|it| it.is_minor);
    let (major, minor) = residuals.split_at(residuals.partition_point(|it| !it.is_minor));
    let (all, mut rows) =
        (ExactRows { data, residuals, interrupt }, ExactRows { data, residuals: major, interrupt });
    let is_quantity = schema.classes().is_empty();

    let with_label = |map, rows, shifts: &dyn Fn(&Location) -> bool| {
        let label = Location::of(rows, purpose.huber);
        let label_offset = if shifts(&label) { label.centre } else { 0.0 };
        let units =
            [label.centre - label_offset, if label.spread > 1e-30 { label.spread } else { 1.0 }];
        Transform {
            label_offset,
            label_units: purpose.needs_units.then_some(units),
            ..Transform::of(map)
        }
    };
    if purpose.ratings {
        return Ok(with_label(Map::None, rows, &|_| !major.is_empty()));
    }
    let usage = (is_auto && data.is_sparse()).then(|| sparse::Usage::of(rows));
    let are_alike = !purpose.is_one_hot
        && usage.as_ref().is_some_and(|it| it.are_alike(rows, purpose.intercept));
    let prep = given.resolved(false, purpose.intercept);
    let looks = purpose.may_whiten && (is_auto || prep == Prep::Standardize);
    let collinear = match looks && !(are_alike && residuals.is_empty()) {
        true => whiten::if_collinear(all, prep.centres())?,
        false => None,
    };
    if are_alike && !matches!(collinear, Some(Some(_))) {
        return Ok(match is_quantity && purpose.intercept && purpose.may_shift_label {
            true => with_label(Map::None, rows, &|label| label.centre.abs() > label.spread),
            false => Transform::of(Map::None),
        });
    }

    let (mut mean, mut variance) = rows.means_and_variances();
    // The rows that hid a large offset from the reader may not be among those that train. And
    // rounding would give collinear columns a difference that they lack.
    let is_harmed = |it: &Residuals| it.largest > 1e-4 * variance[it.offset.column].sqrt();
    let mut every_digit =
        prep.centres() && minor.iter().any(|it| collinear.is_some() || is_harmed(it));
    if every_digit {
        rows = all;
        (mean, variance) = rows.means_and_variances();
    }
    let whitening = match prep {
        Prep::Whiten { keep } => Some(whiten::principal(all, keep, notes)?),
        _ => collinear.flatten().filter(|_| {
            let then = if is_auto {
                "so they are whitened"
            } else {
                "which only --prep auto or whiten can keep"
            };
            notes.push(format!(
                "the label depends on a tiny difference of nearly collinear columns, {then}"
            ));
            is_auto
        }),
    };
    if matches!(&whitening, Some(Map::Whiten { inverse, .. }) if !inverse.is_empty()) {
        (rows, every_digit) = (all, true);
    }
    mean.truncate(features);
    variance.truncate(features);
    let constant = variance.iter().filter(|variance| **variance == 0.0).count();
    if constant > 0 && prep.centres() && !data.is_sparse() {
        notes.push(format!(
            "features that are constant in training, and so unused: {constant} of {features}"
        ));
    }
    let over_root = |square: f64| if square > 0.0 { square.sqrt().recip() } else { 0.0 };
    let map = whitening.unwrap_or_else(|| match prep {
        Prep::Center => Map::Center { mean },
        Prep::Scale => {
            let squares = mean.iter().zip(variance).map(|(mean, variance)| mean * mean + variance);
            Map::Scale { scale: squares.map(over_root).collect(), mean: vec![0.0; features] }
        }
        _ => {
            // The intercept stands in for the means that are left, so the objective is that of dense rows.
            if let Some(usage) = usage {
                (0..features).filter(|at| !usage.is_mostly_full(*at)).for_each(|at| mean[at] = 0.0);
            }
            Map::Standardize { mean, scale: variance.into_iter().map(over_root).collect() }
        }
    });
    let centres_label = prep.centres() && is_quantity;
    let transform =
        if centres_label { with_label(map, rows, &|_| true) } else { Transform::of(map) };
    Ok(Transform { every_digit, ..transform })
}

/// Applies a preparation that is already fitted. With `rounded` it leaves out the residuals.
pub(crate) fn prepare_as(
    loaded: &mut Loaded,
    transform: &Transform,
    rounded: bool,
    interrupt: Interrupt<'_>,
) -> Result<()> {
    let Loaded { train, test, validation, schema, residuals, notes, .. } = loaded;
    let label = train.features();
    let is_exact = |column: usize, is_minor: bool| {
        !rounded && transform.keeps_digits(column == label) && (!is_minor || transform.every_digit)
    };
    let mut note = None;
    let sets =
        [("training", Some(train)), ("test", test.as_mut()), ("validation", validation.as_mut())];
    for ((name, rows), residuals) in sets.into_iter().zip(std::mem::take(residuals)) {
        let (exact, mut lost): (Vec<_>, Vec<_>) =
            residuals.into_iter().partition(|it| is_exact(it.offset.column, it.is_minor));
        lost.retain(|it| !it.is_minor);
        note = note.or_else(|| offset::rounding_note(&lost, schema));
        if let Some(rows) = rows {
            transform.apply_unless(rows, &exact, name, interrupt)?;
        }
    }
    notes.extend(note);
    // A saved model must read rows as they were read in training.
    schema
        .offsets
        .retain(|it| is_exact(it.column, it.is_minor) && !(it.is_minor && it.column == label));
    Ok(())
}

#[cfg(test)]
mod tests;
