//! What a study asks, and what it ranks by.

use serde::{Deserialize, Serialize};

use crate::support::choice::words;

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

words! {
    /// What a study ranks its cells by.
    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "lowercase")]
    RankBy, "ranking" {
        /// How soon they reach the target gap.
        Target,
        /// Their models' scores on the validation rows.
        Validation,
    }
}
