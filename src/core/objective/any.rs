//! An objective as a setting.

use std::fmt;
use std::sync::Arc;

use super::Objective;
use crate::support::named::Named;

/// An objective ready to run. It converts into a [`Source`](crate::Source), and so takes the place of a run's data.
#[derive(Clone, Debug, PartialEq)]
pub struct AnyObjective {
    pub(crate) named: Named<dyn Objective>,
    pub(crate) is_built_in: bool,
}

impl AnyObjective {
    /// Results record `objective` as `<name>`, and the name should tell its settings apart.
    pub fn new(name: impl fmt::Display, objective: impl Objective + 'static) -> Self {
        Self {
            named: Named { name: name.to_string(), code: Arc::new(objective) },
            is_built_in: false,
        }
    }
}

impl fmt::Display for AnyObjective {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_built_in {
            f.pad(&self.named.name)
        } else {
            f.pad(&format!("<{}>", self.named.name))
        }
    }
}
