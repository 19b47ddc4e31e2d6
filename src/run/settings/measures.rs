//! What a run measures, and aims at.

use super::{Config, TuneFor};
use crate::core::metrics::{ALWAYS_MEASURED, Measure, Measures};
use crate::support::choice::{FRACTION, unknown};
use crate::support::error::{Result, refuse};

pub(crate) const DEFAULT_TARGET_GAP: f64 = 0.01;

/// Also returns the target's value. A measure that the target or the tuner names is measured too.
pub(super) fn measures(c: &mut Config) -> Result<(Measures, f64)> {
    if c.target.is_some() && c.target_gap.take().is_some_and(|gap| gap != DEFAULT_TARGET_GAP) {
        refuse!("--target and --target-gap each give the target: choose one");
    } else if let Some(target) = c.target.take_if(|target| target.measure == "gap") {
        c.target_gap = Some(FRACTION.parse(&target.value.to_string())?);
    }
    let mut list = c.measure.take().unwrap_or_default();
    let target = c.target.as_ref().map(|target| target.measure.clone());
    let aim = if let Some(TuneFor::Measure(name)) = &c.tune_for { Some(name) } else { None };
    for (flag, name) in [("--target", target.as_ref()), ("--tune-for", aim)] {
        let Some(name) = name else { continue };
        let listed = Vec::from_iter(list.iter().map(Measure::to_string));
        let mut known = Vec::from_iter(listed.iter().map(String::as_str).chain(ALWAYS_MEASURED));
        // A method of the user's may log anything.
        if name == "test" {
            refuse!("{flag}: the test rows must not steer a choice; use validation");
        } else if known.contains(&name.as_str()) {
        } else if let Ok(measure) = name.parse() {
            list.push(measure);
        } else if c.method.as_ref().is_none_or(|method| method.is_built_in()) {
            known.extend(["gradient", "distance"].iter().chain(if flag == "--target" {
                &[][..]
            } else {
                &["final", "target"]
            }));
            return Err(unknown(&format!("measure for {flag}"), name, &known));
        }
    }
    c.measure = (!list.is_empty()).then(|| list.clone());
    let value = c
        .target
        .as_ref()
        .map_or_else(|| *c.target_gap.get_or_insert(DEFAULT_TARGET_GAP), |target| target.value);
    Ok((Measures { list, target }, value))
}
