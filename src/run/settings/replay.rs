//! The settings of a replay: the record's, with the few changes that leave its order valid.

use super::setting::text_of;
use super::{Checked, Config, Group, ProblemPlan};
use crate::core::kernel::Kernels;
use crate::core::metrics::{Warning, WarningKind};
use crate::core::plan::Engine;
use crate::support::error::{Error, Result, refuse};

/// Settings that a replay may change. The data is checked by its content instead.
const FREE: [&str; 9] = [
    "rule",
    "lr",
    "tune-for",
    "schedule",
    "compensate",
    "target-gap",
    "target",
    "measure",
    "vector-level",
];

/// `given` itself, unless it replays a record.
pub(super) fn with_record(given: &Config) -> Result<Config> {
    let Some(record) = &given.replay else { return Ok(given.clone()) };
    let mut settings = record.content.config.clone();
    // The record has the order that its machine and speeds gave, and those files may be gone.
    settings.shift_remove("speeds");
    settings.shift_remove("machine");
    settings.retain(|name, value| name != "compute" || !text_of(value).starts_with('<'));
    // A rule, model or method from another crate cannot be rebuilt from its name, but the caller may supply it.
    let mut given_names = given.record();
    let rules = [("rule", &given.rule), ("outer-rule", &given.outer_rule)];
    for (name, rule) in rules {
        if rule.is_some() && (name == "rule" || settings.get(name) == given_names.get(name)) {
            settings.shift_remove(name);
        }
    }
    let own_model =
        given.model.clone().filter(|_| settings.get("model") == given_names.get("model"));
    if own_model.is_some() {
        settings.shift_remove("model");
    }
    let own_method =
        given.method.clone().filter(|_| settings.get("method") == given_names.get("method"));
    if own_method.is_some() {
        settings.shift_remove("method");
    }
    for name in ["compress", "measure"] {
        if given_names.contains_key(name)
            && (name == "measure" || settings.get(name) == given_names.get(name))
        {
            settings.shift_remove(name);
        }
    }
    let mut recorded = Config::from_json(&settings).map_err(|cause| Error::data(record, cause))?;
    recorded.measure = given.measure.clone().or(recorded.measure);
    if record.content.config.get("compress") == given_names.get("compress") {
        recorded.compress = given.compress.clone();
    }
    recorded.model = own_model.or(recorded.model);
    recorded.method = own_method.or(recorded.method);
    recorded.rule = given.rule.clone().or(recorded.rule);
    recorded.outer_rule =
        recorded.outer_rule.or(given.outer_rule.clone().filter(|_| recorded.merge.is_some()));

    let before = recorded.record();
    // Checking the other settings must not start MPI.
    recorded.engine.take_if(|engine| *engine == Engine::Mpi);
    given_names.shift_remove("replay");
    for (name, value) in &given_names {
        let is_data = Config::SETTINGS
            .iter()
            .any(|s| s.name == name && s.group == Group::Data && name != "prep");
        let is_recorded = record.content.config.get(name) == Some(value);
        if FREE.contains(&name.as_str())
            || is_data
            || (name == "speeds" && is_recorded)
            || before.get(name) == Some(value)
        {
            continue;
        }
        // Defaults that do not apply, and `auto`, change nothing once they are resolved.
        let is_idle = || {
            let changed = recorded.clone().set(name, &text_of(value)).ok()?;
            Some(resolved(&changed)? == resolved(&recorded)?)
        };
        let is_implied = matches!(
            (name.as_str(), value.as_str()),
            ("engine", Some("sim")) | ("prep", Some("auto"))
        ) || (name == "stop-at-target" && *value == false);
        if !is_implied && is_idle() != Some(true) {
            let was = before
                .get(name)
                .map_or(format!("no --{name}"), |was| format!("--{name} {}", text_of(was)));
            refuse!(
                "--{name} {} does not fit {record}, which has {was}: a replay may change only the \
                 rule, step size, schedule and compensation",
                text_of(value)
            );
        }
    }
    if given.target.is_some() || given.target_gap.is_some() {
        (recorded.target, recorded.target_gap) = (None, None);
    }
    let mut config = given.clone().or(recorded.clone());
    config.prep = recorded.prep;
    config.engine = Some(Engine::Sim);
    // The record's order stands for its timing, and its end for its limits.
    (config.pin, config.compute, config.slow, config.latency, config.bandwidth) =
        Default::default();
    (config.speeds, config.delay, config.tol, config.stop_at_target) = Default::default();
    Ok(config)
}

/// Caveats on a replay, whose settings are `given` and then `filled` in.
pub(super) fn warnings(given: &Config, filled: &Config, kernels: Kernels) -> Vec<Warning> {
    let Some(record) = &given.replay else { return Vec::new() };
    let (recorded, settings, mut messages) = (&record.content, filled.record(), Vec::new());
    let changed = ["rule", "schedule"].into_iter().find_map(|name| {
        let was = recorded.config.get(name).filter(|was| settings.get(name) != Some(was))?;
        Some(format!("--{name} {}", text_of(was)))
    });
    if let (Some(was), None) = (changed, given.lr) {
        messages.push(format!(
            "the step size is the record's, which was for {was}; --lr auto tunes it anew"
        ));
    }
    let level = kernels.level().to_string();
    if let Some(was) = recorded.vector_level.as_ref().filter(|was| **was != level) {
        messages.push(format!(
            "{record} was made with {was} instructions and this replay uses {level}, so the results \
             differ by rounding; --vector-level {was} gives the same bits, on a CPU that has them"
        ));
    }
    messages.into_iter().map(|message| Warning::new(WarningKind::Substitution, message)).collect()
}

fn resolved(config: &Config) -> Option<impl PartialEq + use<>> {
    Some((ProblemPlan::new(config).ok()?.record, Checked::new(config).ok()?.record(None)))
}
