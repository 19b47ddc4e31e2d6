//! From a [`Config`] to a checked plan: the one place that fills defaults and refuses combinations.

mod cluster;
mod config;
mod init;
mod inputs;
mod measures;
mod method;
mod model;
mod objective;
mod problem;
mod replay;
mod run;
mod setting;
#[cfg(test)]
mod tests;
mod values;

pub(crate) use cluster::expand_delay;
pub use config::Config;
pub use init::Init;
pub(crate) use init::InitKind;
pub(crate) use inputs::{PATH_SETTINGS, is_path, is_path_of, path_from};
pub(crate) use measures::DEFAULT_TARGET_GAP;
pub(crate) use problem::ProblemPlan;
pub(crate) use run::{Checked, DEFAULT_EPOCHS, check_needs_no_validation};
pub(crate) use setting::text_of;
pub use setting::{Group, Setting};
pub use values::{BatchSize, Lr, TuneFor};

use crate::support::error::Error;

/// Why some settings cannot run.
#[derive(Debug)]
pub(crate) struct Refusal {
    pub error: Error,
    /// The setting, if all that is wrong is that it could have no effect. A study drops it from that cell.
    pub idle: Option<&'static str>,
}

impl Refusal {
    fn idle(name: &'static str, why: &str) -> Self {
        Self { error: Error::usage(format!("--{name} has no effect {why}")), idle: Some(name) }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self { error, idle: None }
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        refusal.error
    }
}

/// Fails if the settings cannot run on any data.
pub(crate) fn check(config: &Config) -> Result<(), Refusal> {
    ProblemPlan::checked(config)?;
    Checked::or_refusal(config).map(drop)
}

/// Clears a setting that can have no effect. Its default is accepted, and any other value refused.
fn unused<T: PartialEq>(
    setting: &mut Option<T>,
    default: T,
    name: &'static str,
    why: &str,
) -> Result<(), Refusal> {
    match setting.take() {
        Some(given) if given != default => Err(Refusal::idle(name, why)),
        _ => Ok(()),
    }
}

/// A setting's value, with the default written back so that the result records it.
fn filled<T: Clone>(setting: &mut Option<T>, default: T) -> T {
    setting.get_or_insert(default).clone()
}
