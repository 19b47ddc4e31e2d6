//! The step size over time.

mod line_search;
mod step_size;

use std::fmt;
use std::str::FromStr;

pub(crate) use line_search::backtrack;
pub(crate) use step_size::{Progress, SNAPSHOT_EPOCHS, Span, StepSize, cosine};

use crate::support::choice::{FRACTION, Options, POSITIVE, Range, unknown};
use crate::support::error::{Error, Result};

/// How the step size changes, parsed from text such as `cosine` or `step:factor=0.5:every=2`.
#[derive(Clone, Debug, PartialEq)]
pub struct Schedule {
    spelling: String,
    pub(crate) curve: Curve,
}

/// `e` is the epochs done, and `E` the epochs to do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Curve {
    Constant,
    /// `lr factor^floor(e / every)`
    Step {
        factor: f64,
        every: f64,
    },
    /// `lr / (1 + e)^power`, or after k steps `lr / (1 + k / steps)^power`
    Inverse {
        power: f64,
        steps: Option<f64>,
    },
    /// `lr (1 + cos(pi e / E)) / 2`
    Cosine,
    /// After each epoch, times `up` if the objective fell, else times `down`.
    BoldDriver {
        up: f64,
        down: f64,
    },
    /// Each step starts at lr, and shrinks until its batch's objective falls by `c step |g|^2`.
    Armijo {
        c: f64,
        shrink: f64,
    },
}

const NAMES: [&str; 6] = ["constant", "step", "inverse", "cosine", "bold-driver", "armijo"];
const UP_TO_ONE: Range = Range { holds: |x| x > 0.0 && x <= 1.0, wanted: "above 0 and at most 1" };
const FROM_ONE: Range =
    Range { holds: |x| (1.0..1e6).contains(&x), wanted: "a factor of 1 or more" };

impl FromStr for Schedule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut options = Options::parse(text)?;
        let curve = match options.name() {
            "constant" => Curve::Constant,
            "step" => Curve::Step {
                factor: options.number("factor", 0.9, UP_TO_ONE)?,
                every: options.number("every", 1.0, POSITIVE)?,
            },
            "inverse" => Curve::Inverse {
                power: options.number("power", 0.5, POSITIVE)?,
                steps: Some(options.number("steps", 0.0, POSITIVE)?).filter(|steps| *steps > 0.0),
            },
            "cosine" => Curve::Cosine,
            "bold-driver" => Curve::BoldDriver {
                up: options.number("up", 1.05, FROM_ONE)?,
                down: options.number("down", 0.5, UP_TO_ONE)?,
            },
            "armijo" => Curve::Armijo {
                c: options.number("c", 0.5, FRACTION)?,
                shrink: options.number("shrink", 0.5, FRACTION)?,
            },
            other => return Err(unknown("schedule", other, &NAMES)),
        };
        Ok(Self { spelling: options.finish()?, curve })
    }
}

/// A constant step size.
impl Default for Schedule {
    fn default() -> Self {
        Self { spelling: "constant".to_owned(), curve: Curve::Constant }
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.spelling)
    }
}
