//! From a [`Config`] to a checked plan: the one place that fills defaults and refuses combinations.

mod batches;
mod cluster;
mod config;
mod inputs;
mod model;
mod problem;
mod replay;
mod run;
mod setting;
#[cfg(test)]
mod tests;
mod values;

pub(crate) use batches::BatchPlan;
pub use cluster::Engine;
pub(crate) use cluster::expand_delay;
pub use config::Config;
pub(crate) use problem::ProblemPlan;
pub(crate) use run::Plan;
pub(crate) use setting::text_of;
pub use setting::{Group, Setting};
pub use values::{BatchSize, Lr, TuneFor};

use crate::error::{Error, Result, refuse};

const NO_EFFECT: &str = " has no effect ";

/// The setting that [`unused`] refused, if that is what `error` is. A study drops it from that cell.
pub(crate) fn idle_setting(error: &Error) -> Option<&str> {
    let Error::Usage(message) = error else { return None };
    Some(message.strip_prefix("--")?.split_once(NO_EFFECT)?.0)
}

/// Clears a setting that can have no effect. Its default is accepted, and any other value refused.
fn unused<T: PartialEq>(setting: &mut Option<T>, default: T, name: &str, why: &str) -> Result<()> {
    if setting.take().is_some_and(|given| given != default) {
        refuse!("--{name}{NO_EFFECT}{why}");
    }
    Ok(())
}

/// A setting's value, with the default written back so that the result records it.
fn filled<T: Clone>(setting: &mut Option<T>, default: T) -> T {
    setting.get_or_insert(default).clone()
}
