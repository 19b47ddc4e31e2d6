//! Things that a user should know before trusting a result.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A caveat on a result. Its message names the remedy, where there is one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Warning {
    /// What it is about, for programs.
    pub kind: WarningKind,
    /// One sentence, for people.
    pub message: String,
}

/// What a [`Warning`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum WarningKind {
    /// Something in the data was ignored, or read in a way that may surprise.
    Data,
    /// There are more threads than cores.
    Oversubscribed,
    /// A batch was larger than its shard.
    BatchCut,
    /// No optimum is known, so there is no gap.
    NoGap,
    /// The search for a step size found no clear best.
    Tuning,
    /// The engine does something other than the settings suggest.
    Substitution,
    /// A study left out a combination of settings.
    Skipped,
    /// The run diverged.
    Diverged,
    /// The run ended no better than it began.
    Unstable,
    /// Rounding affects the result more than usual.
    Rounding,
    /// Other programs were using the cores, so the timings are suspect.
    Busy,
    /// The model scores worse on held-out rows than a constant prediction does.
    HeldOut,
    /// The workers did their jobs, but the server never made an update.
    NoUpdate,
}

impl Warning {
    pub(crate) fn new(kind: WarningKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.message)
    }
}
