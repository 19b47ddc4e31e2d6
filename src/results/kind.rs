//! What a study asks, and what it ranks by.

use serde::{Deserialize, Serialize};

use crate::support::choice::words;
use crate::support::error::{Error, Result, refuse};
use std::fmt;
use std::str::FromStr;

words! {
    /// The question that a study asks.
    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "lowercase")]
    StudyKind, "kind of study" {
        /// Which settings win, by wall clock and by epoch?
        Compare,
        /// Do more workers reach the target sooner, and if not, why not?
        Scale,
        /// Which step sizes survive which delays?
        Staleness,
    }
}

/// What a study ranks its cells by.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum RankBy {
    /// How soon they reach the target.
    #[default]
    Target,
    /// Their models' scores on the validation rows.
    Validation,
    /// How low this measure ends, or a figure that their methods log.
    #[serde(untagged)]
    Measure(String),
}

impl FromStr for RankBy {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(match text.trim() {
            "target" => Self::Target,
            "validation" => Self::Validation,
            "" | "final" => refuse!(
                "--rank-by needs target, validation, or a measure such as objective or gradient"
            ),
            measure => Self::Measure(measure.to_owned()),
        })
    }
}

impl fmt::Display for RankBy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Target => "target",
            Self::Validation => "validation",
            Self::Measure(name) => name,
        })
    }
}
