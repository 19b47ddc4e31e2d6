//! Losses of one prediction `p` against its label.

use std::fmt;
use std::str::FromStr;

use crate::support::choice::{Choice, POSITIVE, Spelling, unknown};
use crate::support::error::{Error, Result};

/// The loss of one row. For two classes, `y` is +1 for the later-sorting label, and -1 for the other.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Loss {
    /// `(p - y)^2`
    #[default]
    Squared,
    /// `ln(1 + exp(-y p))`
    Logistic,
    /// `max(0, 1 - y p)`
    Hinge,
    /// `r^2` within `delta` of zero, else `delta (2 |r| - delta)`, where `r = p - y`. Parse it from
    /// `huber` or `huber:delta=2`.
    #[non_exhaustive]
    Huber {
        /// Where the square ends.
        delta: f64,
    },
}

/// Labels of classes are stored as their numbers, 0 and 1.
#[inline(always)]
fn sign(label: f32) -> f32 {
    2.0 * label - 1.0
}

impl Loss {
    pub(crate) fn classifies(self) -> bool {
        matches!(self, Self::Logistic | Self::Hinge)
    }

    #[inline(always)]
    pub(crate) fn value(self, p: f64, label: f32) -> f64 {
        let (r, margin) = (p - f64::from(label), p * f64::from(sign(label)));
        match self {
            Self::Squared => r * r,
            Self::Logistic => (-margin.abs()).exp().ln_1p() + (-margin).max(0.0),
            // Not `max`, which would hide a NaN.
            Self::Hinge => {
                if margin >= 1.0 {
                    0.0
                } else {
                    1.0 - margin
                }
            }
            Self::Huber { delta } => {
                if r.abs() <= delta {
                    r * r
                } else {
                    delta * (2.0 * r.abs() - delta)
                }
            }
        }
    }

    /// The derivative in `p`.
    #[inline(always)]
    pub(crate) fn slope(self, p: f32, label: f32) -> f32 {
        let y = sign(label);
        match self {
            Self::Squared => 2.0 * (p - label),
            Self::Logistic => -y / (1.0 + (y * p).exp()),
            Self::Hinge => {
                if y * p > 1.0 {
                    0.0
                } else {
                    -y
                }
            }
            Self::Huber { delta } => 2.0 * (p - label).max(-delta as f32).min(delta as f32),
        }
    }

    /// The first and second derivatives, precisely.
    ///
    /// Huber's straight arms have no curvature to steer Newton's method. They get `damping` times that
    /// of the parabola that touches them.
    pub(crate) fn derivatives(self, p: f64, label: f32, damping: f64) -> (f64, f64) {
        let (r, y) = (p - f64::from(label), f64::from(sign(label)));
        match self {
            Self::Logistic => {
                let doubt = 1.0 / (1.0 + (y * p).exp());
                (-y * doubt, doubt * (1.0 - doubt))
            }
            Self::Hinge => (if y * p > 1.0 { 0.0 } else { -y }, 0.0),
            Self::Huber { delta } if r.abs() > delta => {
                (2.0 * delta.copysign(r), 2.0 * damping * delta / r.abs())
            }
            Self::Squared | Self::Huber { .. } => (2.0 * r, 2.0),
        }
    }
}

impl FromStr for Loss {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut choice = Choice::parse(text)?;
        let loss = match choice.name {
            "squared" => Self::Squared,
            "logistic" => Self::Logistic,
            "hinge" => Self::Hinge,
            "huber" => Self::Huber { delta: choice.number("delta", 1.0, POSITIVE)? },
            other => {
                return Err(unknown("loss", other, &["squared", "logistic", "hinge", "huber"]));
            }
        };
        choice.finish(loss)
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Squared => f.pad("squared"),
            Self::Logistic => f.pad("logistic"),
            Self::Hinge => f.pad("hinge"),
            Self::Huber { delta } => Spelling::of("huber").option("delta", delta, 1.0).fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn derivatives_agree_with_finite_differences() {
        for loss in [Loss::Squared, Loss::Logistic, Loss::Hinge, Loss::Huber { delta: 0.7 }] {
            for (p, label) in
                [(-2.5, 0.0), (-0.4, 0.0), (0.6, 1.0), (3.0, 0.0), (-800.0, 1.0), (800.0, 1.0)]
            {
                let across = |f: &dyn Fn(f64) -> f64| (f(p + 1e-4) - f(p - 1e-4)) / 2e-4;
                let (slope, curvature) = loss.derivatives(p, label, 0.0);
                assert!((slope - across(&|p| loss.value(p, label))).abs() < 1e-5, "{loss} at {p}");
                assert!((curvature - across(&|p| loss.derivatives(p, label, 0.0).0)).abs() < 1e-5);
                assert!((f64::from(loss.slope(p as f32, label)) - slope).abs() < 1e-5);
            }
            assert!(loss.value(f64::NAN, 1.0).is_nan());
        }
    }
}
