//! A study as the keys of an experiment file, which its folder keeps so that `sgdlab run` can repeat it.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::Study;
use super::grid::Axes;
use crate::run::settings::{is_path, path_from};

impl Study {
    /// None if it needs the user's own code or arrays. As in any experiment file, paths start from its `folder`.
    pub(super) fn as_experiment(&self, folder: &Path) -> Option<Value> {
        let mut keys = keys_of(&self.axes, folder);
        let run = |(name, axes): &(String, Axes)| {
            let mut keys = keys_of(axes, folder);
            keys.insert("name".to_owned(), json!(name));
            keys
        };
        let own = [
            ("command", json!(self.kind.to_string())),
            ("question", json!(self.question)),
            ("repeats", json!(self.repeats)),
            ("rank-by", json!(self.rank_by.to_string())),
            ("run", self.named.iter().map(run).collect()),
            ("figure", self.figures.iter().map(|(name, plot)| plot.as_entry(name)).collect()),
        ];
        keys.extend(
            own.into_iter()
                .filter(|(_, value)| !value.is_null())
                .map(|(key, value)| (key.to_owned(), value)),
        );
        self.registry.is_empty().then(|| keys.into())
    }
}

fn keys_of(axes: &Axes, folder: &Path) -> Map<String, Value> {
    let key = |(name, values): &(String, Vec<String>)| {
        let value = |text: &String| match text.parse::<bool>() {
            // A relative path stays relative, so that a project can move together with its results.
            _ if is_path(name, text) && Path::new(text).is_relative() => {
                json!(path_from(folder, name, text.as_ref()).unwrap_or(text.clone()))
            }
            Ok(switch) => json!(switch),
            Err(_) => json!(text),
        };
        (
            name.clone(),
            if let [one] = &values[..] { value(one) } else { values.iter().map(value).collect() },
        )
    };
    axes.all().iter().map(key).collect()
}
