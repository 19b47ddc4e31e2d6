//! Ways to make up for an update's staleness, around any method's server.

use std::fmt;
use std::str::FromStr;

use crate::core::step::{Arrival, Server, ServerHalf, Update};
use crate::core::strategy::Fate;
use crate::support::choice::{Options, POSITIVE, unknown};
use crate::support::error::{Error, Result};

/// What is done about a stale update, parsed from text such as `inverse` or `dc:lambda=0.1`.
#[derive(Clone, Debug, PartialEq)]
pub struct Compensation {
    spelling: String,
    pub(crate) kind: CompensationKind,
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
    pub fn needs_reads(self) -> bool {
        matches!(self, Self::Dc { .. })
    }

    #[inline]
    fn scale(self, staleness: u64, workers: usize) -> f32 {
        let (tau, workers) = (staleness as f32, workers as f32);
        match self {
            Self::None | Self::Dc { .. } => 1.0,
            Self::Inverse => 1.0 / tau.max(1.0),
            Self::Adaptive => workers / tau.max(workers),
            Self::Poly { power } => (1.0 + tau).powf(-power),
        }
    }
}

/// A server's half that compensates each arrival before `inner` sees it.
pub(crate) struct Compensated {
    pub kind: CompensationKind,
    pub inner: Box<dyn ServerHalf>,
}

impl ServerHalf for Compensated {
    fn start(&mut self, server: &mut Server<'_>) -> Result<()> {
        self.inner.start(server)
    }

    fn receive(&mut self, arrival: &mut Arrival<'_>, server: &mut Server<'_>) -> Result<Fate> {
        if let CompensationKind::Dc { lambda } = self.kind {
            let (now, mut read) = (server.vector(0), arrival.read().iter());
            arrival.vectors_mut()[0].for_each_mut(|at, g| {
                *g += lambda * *g * *g * (now[at] - read.next().unwrap_or(&now[at]));
            });
        }
        arrival.scale_step(self.kind.scale(arrival.staleness(), server.workers()));
        self.inner.receive(arrival, server)
    }

    fn update(&mut self, update: &mut Update<'_>, server: &mut Server<'_>) -> Result<()> {
        self.inner.update(update, server)
    }

    fn report(&self, server: &Server<'_>, point: &mut [f32]) -> Result<()> {
        self.inner.report(server, point)
    }
}

impl FromStr for Compensation {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut options = Options::parse(text)?;
        let kind = match options.name() {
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
        Ok(Self { spelling: options.finish()?, kind })
    }
}

/// No compensation.
impl Default for Compensation {
    fn default() -> Self {
        Self { spelling: "none".to_owned(), kind: CompensationKind::None }
    }
}

impl fmt::Display for Compensation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.spelling)
    }
}
