//! Preparation: a map of the features, fitted on the training rows alone.

mod scale;
mod transform;
mod unit_rows;
mod whiten;

use std::fmt::{self, Display};
use std::str::FromStr;

pub(crate) use self::transform::Transform;
use super::load::offset;
use super::{Dataset, Loaded, Residuals};
use crate::choice::{self, Choice, Spelling};
use crate::error::{Error, Result, refuse};

/// How features are prepared for training. Saved models are in the data's own units regardless.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Prep {
    /// What suits the data: [`Standardize`](Self::Standardize) if it is dense, or else none.
    /// With no intercept, dense rows get [`Scale`](Self::Scale).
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

    /// What it means for such rows and such a model. Never [`Auto`](Self::Auto).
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
                "--prep {self} subtracts the means, which would fill in sparse rows' zeros; give --storage dense, or --prep none, scale or unit-rows"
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

/// Fits `prep` on the training rows, and applies it in place to them and to the held-out rows.
///
/// `centre_label` has no effect where features are not centred. After an error the rows are of no use.
pub(crate) fn prepare(loaded: &mut Loaded, prep: &Prep, centre_label: bool) -> Result<Transform> {
    let prep = prep.resolved(loaded.train.is_sparse(), true);
    let transform = match &mut loaded.train {
        Dataset::Dense(train) if prep.centres() => {
            let origins = offset::subtract_origins(&loaded.residuals[0], train);
            let transform =
                Transform::fit(train, &origins, &prep, centre_label, &mut loaded.notes)?;
            transform.apply_to_dense(train, &origins, "training")?;
            let residuals = std::mem::take(&mut loaded.residuals);
            apply_to_held_out(loaded, &transform, &residuals)?;
            return Ok(transform);
        }
        _ if prep == Prep::UnitRows => Transform::UNIT_ROWS,
        train if prep == Prep::Scale => Transform::scaling(scale::factors(train)),
        _ => prep.check_keeps_zeros().map(|()| Transform::NONE)?,
    };
    prepare_as(loaded, &transform, false).map(|()| transform)
}

/// Applies a preparation that is already fitted. With `rounded` it leaves out the residuals.
pub(crate) fn prepare_as(loaded: &mut Loaded, transform: &Transform, rounded: bool) -> Result<()> {
    let mut residuals = std::mem::take(&mut loaded.residuals);
    if rounded || !transform.applied().centres() {
        let note = residuals.iter().find_map(|it| offset::rounding_note(it, &loaded.schema));
        loaded.notes.extend(note);
        // A saved model must read rows as they were read in training.
        loaded.schema.offsets.clear();
        residuals = Default::default();
    }
    transform.apply(&mut loaded.train, &residuals[0], "training")?;
    apply_to_held_out(loaded, transform, &residuals)
}

fn apply_to_held_out(
    loaded: &mut Loaded,
    transform: &Transform,
    residuals: &[Vec<Residuals>; 3],
) -> Result<()> {
    for (at, rows, name) in
        [(1, &mut loaded.test, "test"), (2, &mut loaded.validation, "validation")]
    {
        if let Some(rows) = rows {
            transform.apply(rows, &residuals[at], name)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests;
