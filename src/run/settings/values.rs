//! The values of settings that belong to no other module.

use std::fmt;
use std::str::FromStr;

use crate::support::choice::{POSITIVE, count};
use crate::support::error::{Error, Result};

/// The step size.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Lr {
    /// Found by trial runs.
    #[default]
    Auto,
    /// This value.
    Fixed(f64),
}

impl From<f64> for Lr {
    fn from(lr: f64) -> Self {
        Self::Fixed(lr)
    }
}

impl FromStr for Lr {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim() {
            "auto" => Ok(Self::Auto),
            _ => POSITIVE.parse(text).map(Self::Fixed).map_err(|cause| or(cause, "auto")),
        }
    }
}

impl fmt::Display for Lr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.pad("auto"),
            Self::Fixed(lr) => lr.fmt(f),
        }
    }
}

/// The rows in one worker's step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BatchSize {
    /// This many.
    Rows(usize),
    /// Its whole shard: gradient descent.
    Full,
}

impl Default for BatchSize {
    fn default() -> Self {
        Self::Rows(32)
    }
}

impl From<usize> for BatchSize {
    fn from(rows: usize) -> Self {
        Self::Rows(rows)
    }
}

impl FromStr for BatchSize {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim() {
            "full" => Ok(Self::Full),
            _ => Ok(Self::Rows(count(text, 1).map_err(|cause| or(cause, "full"))? as usize)),
        }
    }
}

impl fmt::Display for BatchSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Full => f.pad("full"),
            Self::Rows(rows) => rows.fmt(f),
        }
    }
}

fn or(cause: Error, word: &str) -> Error {
    Error::usage(format!("{cause}, nor '{word}'"))
}

/// What the search for a step size aims at.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum TuneFor {
    /// The lowest objective over the last tenth of the run.
    #[default]
    Final,
    /// The fewest epochs to the target. If no trial reaches it, the lowest value of its measure.
    Target,
    /// The best validation score of the model that the run would keep.
    Validation,
    /// The lowest mean of this measure, or of a figure that the method logs, over the last tenth of the run.
    Measure(String),
}

impl FromStr for TuneFor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(match text.trim() {
            "final" => Self::Final,
            "target" => Self::Target,
            "validation" => Self::Validation,
            measure => Self::Measure(measure.to_owned()),
        })
    }
}

impl fmt::Display for TuneFor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Final => "final",
            Self::Target => "target",
            Self::Validation => "validation",
            Self::Measure(name) => name,
        })
    }
}
