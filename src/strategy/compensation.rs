//! Ways to make up for an update's staleness.

use std::fmt;
use std::str::FromStr;

use crate::choice::{Options, POSITIVE, unknown};
use crate::error::{Error, Result};

/// What is done about a stale update, parsed from text such as `inverse` or `dc:lambda=0.1`.
#[derive(Clone, Debug, PartialEq)]
pub struct Compensation {
    spelling: String,
    pub(crate) remedy: CompensationKind,
}

/// All but the last scale the step and not the gradient, which a rule like Adam would cancel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum CompensationKind {
    None,
    /// `1 / max(1, tau)`
    Inverse,
    /// `M / max(M, tau)`, for M workers.
    Adaptive,
    /// `(1 + tau)^-power`
    Poly {
        power: f32,
    },
    /// The gradient becomes `g + lambda g^2 (w now - w read)`.
    Dc {
        lambda: f32,
    },
}

impl CompensationKind {
    #[inline]
    pub fn scale(self, staleness: u64, workers: usize) -> f32 {
        let (tau, workers) = (staleness as f32, workers as f32);
        match self {
            Self::None | Self::Dc { .. } => 1.0,
            Self::Inverse => 1.0 / tau.max(1.0),
            Self::Adaptive => workers / tau.max(workers),
            Self::Poly { power } => (1.0 + tau).powf(-power),
        }
    }
}

impl FromStr for Compensation {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut options = Options::parse(text)?;
        let remedy = match options.name() {
            "none" => CompensationKind::None,
            "inverse" => CompensationKind::Inverse,
            "adaptive" => CompensationKind::Adaptive,
            "poly" => {
                CompensationKind::Poly { power: options.number("power", 0.5, POSITIVE)? as f32 }
            }
            "dc" => {
                CompensationKind::Dc { lambda: options.number("lambda", 0.04, POSITIVE)? as f32 }
            }
            other => {
                return Err(unknown(
                    "compensation",
                    other,
                    &["none", "inverse", "adaptive", "poly", "dc"],
                ));
            }
        };
        Ok(Self { spelling: options.finish()?, remedy })
    }
}

/// No compensation.
impl Default for Compensation {
    fn default() -> Self {
        Self { spelling: "none".to_owned(), remedy: CompensationKind::None }
    }
}

impl fmt::Display for Compensation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.spelling)
    }
}
