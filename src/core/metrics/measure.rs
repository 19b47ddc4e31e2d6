//! What the trace measures beyond the objective, and what a run aims at.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use crate::support::choice::unknown;
use crate::support::error::{Error, Result, refuse};
use crate::support::named::Named;

/// What every point has, if it can.
pub(crate) const ALWAYS_MEASURED: [&str; 11] = [
    "gap",
    "objective",
    "excess",
    "samples",
    "consensus",
    "train",
    "validation",
    "validation_loss",
    "test",
    "bytes",
    "lr",
];
/// The other fields of a point or of a result's `final`.
const TAKEN: [&str; 10] = [
    "gradient",
    "distance",
    "epoch",
    "epochs",
    "updates",
    "seconds",
    "bits",
    "tail_gap",
    "best_epoch",
    "nonzeros",
];

/// A field of each point of the trace: `gradient`, `distance`, or a function of your own.
#[derive(Clone, Debug, PartialEq)]
pub struct Measure(pub(crate) MeasureKind);

type Function = dyn Fn(&[f32]) -> Result<f64> + Send + Sync;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum MeasureKind {
    Gradient,
    Distance,
    /// It is there whether or not it is asked for.
    Always(String),
    Own(Named<Function>),
}

impl Measure {
    /// A function of the parameters as they are trained, which is called off the clock.
    ///
    /// It fails if the name is that of a built-in field, or has a comma or an equals sign.
    pub fn new(
        name: &str,
        function: impl Fn(&[f32]) -> Result<f64> + Send + Sync + 'static,
    ) -> Result<Self> {
        if ALWAYS_MEASURED.contains(&name)
            || TAKEN.contains(&name)
            || ["final", "target", "none"].contains(&name)
        {
            refuse!("a measure cannot be called '{name}', which is built in");
        } else if name.is_empty() || name.trim() != name || name.contains([',', '=']) {
            refuse!(
                "a measure cannot be called '{name}': a name needs letters, and no comma or equals sign"
            );
        }
        Ok(Self(MeasureKind::Own(Named { name: name.to_owned(), code: Arc::new(function) })))
    }

    pub(crate) fn is_built_in(&self) -> bool {
        !matches!(self.0, MeasureKind::Own(_))
    }
}

impl FromStr for Measure {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(Self(match text.trim() {
            "gradient" => MeasureKind::Gradient,
            "distance" => MeasureKind::Distance,
            name @ ("excess" | "samples") => MeasureKind::Always(name.to_owned()),
            other => {
                return Err(unknown(
                    "measure",
                    other,
                    &["gradient", "distance", "excess", "samples"],
                ));
            }
        }))
    }
}

impl fmt::Display for Measure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match &self.0 {
            MeasureKind::Gradient => "gradient",
            MeasureKind::Distance => "distance",
            MeasureKind::Always(name) | MeasureKind::Own(Named { name, .. }) => name,
        })
    }
}

/// A value for a measure to fall to, parsed from text such as `gradient=1e-8`.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub(crate) measure: String,
    pub(crate) value: f64,
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts = text
            .rsplit_once('=')
            .and_then(|(name, value)| Some((name.trim(), value.trim().parse::<f64>().ok()?)));
        match parts {
            Some((measure, value)) if !measure.is_empty() && value.is_finite() => {
                Ok(Self { measure: measure.to_owned(), value })
            }
            _ => refuse!("'{text}' needs a measure and a number, as in gradient=1e-8"),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={:e}", self.measure, self.value)
    }
}

/// A run's.
#[derive(Clone, Default)]
pub(crate) struct Measures {
    pub list: Vec<Measure>,
    /// The measure that the target is for, unless that is the gap.
    pub target: Option<String>,
}
