//! The files that a run reads.

use std::path::Path;

use super::{Config, Init, ProblemPlan};
use crate::core::cluster::{Delay, Speeds, Topology};
use crate::problem::data::{Holdout, Source, cached_year};
use crate::support::choice::names_a_file;
use crate::support::error::Result;
use crate::support::files::Files;

/// The settings whose one value is a path. A comma is part of it.
pub(crate) const PATH_SETTINGS: &[&str] = &["data", "test", "validation", "replay", "machine"];

/// For a setting that takes either a named choice or a path, whether `text` is a path. None for other settings.
pub(crate) fn is_path_of(setting: &str, text: &str) -> Option<bool> {
    let names = match setting {
        "init" => Init::NAMES,
        "speeds" => Speeds::NAMES,
        "topology" => Topology::NAMES,
        "cluster" => &[],
        "delay" => return Some(!Delay::is_number(text) && !text.contains('\n')),
        _ => return None,
    };
    Some(names_a_file(text, names) && !text.contains('\n'))
}

/// Whether one value of a `setting` names a file.
pub(crate) fn is_path(setting: &str, text: &str) -> bool {
    is_path_of(setting, text).unwrap_or_else(|| {
        PATH_SETTINGS.contains(&setting)
            && text != "-"
            && (setting != "data" || matches!(text.parse(), Ok(Source::File(_))))
    })
}

/// The way from `folder` to the file that a `setting` names. None if either is missing.
pub(crate) fn path_from(folder: &Path, setting: &str, file: &Path) -> Option<String> {
    let path = pathdiff::diff_paths(file.canonicalize().ok()?, folder.canonicalize().ok()?)?;
    let text = path.to_str()?;
    // The dot keeps a file from being taken for a built-in choice.
    Some(if is_path(setting, text) { text.to_owned() } else { format!("./{text}") })
}

impl Files {
    /// Adds the inputs of a run: its data, its test file, its starting model, its machine, its speeds and its record, which may name
    /// the data and the test file.
    pub(crate) fn with_inputs_of(mut self, config: &Config) -> Result<Self> {
        let loading = ProblemPlan::new(config)?.loading;
        let data = match loading.source {
            Source::File(path) => Some(path),
            Source::Year => cached_year(),
            Source::Synthetic(_) | Source::Memory(_) | Source::Objective(_) => None,
        };
        if let Some(path) = data {
            self = self.input("the data", path);
        }
        if let Holdout::File(path) = loading.holdout {
            self = self.input("--test", path);
        }
        if let Holdout::File(path) = loading.validation {
            self = self.input("--validation", path);
        }
        if let Some(path) = config.init.as_ref().and_then(Init::path) {
            self = self.input("--init", path);
        }
        if let Some(path) = config.machine.as_ref().and_then(|machine| machine.path()) {
            self = self.input("--machine", path);
        }
        let tables = [
            ("--speeds", config.speeds.as_ref().and_then(|own| own.listed()?.path())),
            ("--cluster", config.cluster.as_ref().and_then(|own| own.0.path())),
            ("--delay", config.delay.as_ref().and_then(|own| own.listed()?.path())),
            ("--topology", config.topology.as_ref().and_then(|own| own.listed()?.path())),
        ];
        for (flag, path) in tables.into_iter().filter_map(|(flag, path)| Some((flag, path?))) {
            self = self.input(flag, path);
        }
        if let Some(record) = &config.replay {
            self = self.input("--replay", record.to_string());
        }
        Ok(self)
    }
}
