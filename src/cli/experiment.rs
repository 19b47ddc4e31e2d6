//! `sgdlab run`: a command's flags, from a TOML file or a study's folder.

use std::ffi::OsString;
use std::fs::File;
use std::io::read_to_string;
use std::path::{Path, PathBuf};

use clap::{Arg, ArgMatches, Command, value_parser};
use encoding_rs_io::DecodeReaderBytes;
use toml::{Table, Value};

use super::{Exit, Result, flags, study, train};
use crate::results::Folder;
use crate::results::folder::MANIFEST;
use crate::run::settings::{PATH_SETTINGS, is_path, is_path_of, path_from};
use crate::support::text::printable;
use crate::{Config, Error, Plot, Study};

const FORMAT: i64 = 1;
const OWN_KEYS: [&str; 5] = ["format", "command", "question", "run", "figure"];
const OUTPUTS: [&str; 3] = ["record", "save-model", "out"];

pub fn command() -> Command {
    let file = Arg::new("file").value_name("FILE.toml|DIR").value_parser(value_parser!(PathBuf));
    Command::new("run")
        .about("Run train, compare, scale or staleness from a file whose keys are the flags' names")
        .after_help("DATA and flags given here override the file's.")
        .args_override_self(true)
        .arg(file.required(true).help("The experiment, whose paths are relative to it. Or a study's folder, to run that study again: add --out for fresh results."))
        .args(flags::for_settings())
        .args(study::own_flags())
}

struct Experiment<'a> {
    path: &'a Path,
    table: Table,
    /// If it is a study's own description, which that study may replace: the command that made it.
    stored: Option<String>,
}

pub fn run(matches: &ArgMatches, args: &[OsString]) -> Result<Exit> {
    let path = matches.get_one::<PathBuf>("file").expect("clap requires it");
    if path.is_dir() {
        let (table, command) = stored_in(path)?;
        return Experiment { path: &path.join(MANIFEST), table, stored: Some(command) }
            .run(matches, args);
    }
    let text = File::open(path)
        .and_then(|file| read_to_string(DecodeReaderBytes::new(file)))
        .map_err(|cause| Error::Data(format!("{}: {cause}", path.display())))?;
    let table = text.parse().map_err(|cause: toml::de::Error| {
        let line = cause.span().map_or(0, |span| {
            text.as_bytes()[..span.start].iter().filter(|byte| **byte == b'\n').count()
        }) + 1;
        Error::Usage(format!(
            "{}, line {line}: {}",
            path.display(),
            cause.message().replace('\n', "; ")
        ))
    })?;
    Experiment { path, table, stored: None }.run(matches, args)
}

fn stored_in(folder: &Path) -> crate::Result<(Table, String)> {
    let manifest = Folder::at(folder).manifest()?;
    let Some(experiment) = manifest.experiment else {
        let cause = match printable(&manifest.command) {
            command if command.is_empty() => "its study has code or arrays of your own, or is from an earlier release: run the program that made it".to_owned(),
            command => format!("its study does not keep its settings: repeat it with {command}"),
        };
        return Err(Error::data(folder.display(), cause));
    };
    let mut table = Table::try_from(experiment)
        .map_err(|cause| Error::data(folder.join(MANIFEST).display(), cause))?;
    table.insert("out".to_owned(), "".into());
    Ok((table, manifest.command))
}

/// Whether a typed flag takes the place of a file's key.
fn replaces(flag: &str, key: &str) -> bool {
    flag == key || [flag, key].iter().all(|name| ["batch", "total-batch"].contains(name))
}

fn was_typed(typed: &ArgMatches, flag: &str) -> bool {
    typed.value_source(flag) == Some(clap::parser::ValueSource::CommandLine)
}

impl Experiment<'_> {
    fn run(&self, typed: &ArgMatches, args: &[OsString]) -> Result<Exit> {
        if self.table.get("format").is_some_and(|format| {
            !format.as_integer().is_some_and(|format| (1..=FORMAT).contains(&format))
        }) {
            return Err(self
                .refuse(format!("this sgdlab reads experiment files up to format {FORMAT}"))
                .into());
        }
        let says_nothing = |(key, value): (&String, &Value)| {
            ["format", "question"].contains(&key.as_str())
                || value.as_array().is_some_and(Vec::is_empty)
        };
        if self.table.iter().all(says_nothing) {
            let cause = "the experiment is empty; give it settings, as in data = \"songs.csv\"";
            return Err(self.refuse(cause).into());
        }
        let name = self
            .table
            .get("command")
            .map_or(Ok("compare".to_owned()), |name| self.text("command", name))?;
        if name == "train" {
            if let Some(key) =
                ["run", "figure"].into_iter().find(|key| self.table.contains_key(*key))
            {
                return Err(self
                    .refuse(format!("[[{key}]] entries need a study, not train"))
                    .into());
            }
            return train::run(&self.merged(train::command(), typed)?, Some(self.path), args);
        }
        let kind =
            name.parse().map_err(|cause| self.refuse(format!("command: {cause}, and train")))?;
        let matches = self.merged(study::command(kind), typed)?;
        let mut study = Study::built_in_only(kind);
        study = match &self.stored {
            None => study.experiment_file(self.path),
            Some(command)
                if typed.ids().all(|id| id == "file" || !was_typed(typed, id.as_str())) =>
            {
                study.command(command)
            }
            Some(_) => study,
        };
        for (key, value) in self.table.iter().filter(|(_, value)| self.lists_a_switch(value)) {
            study = study.set(key, &self.text(key, value)?)?;
        }
        if let Some(question) = self.table.get("question") {
            study = study.question(self.text("question", question)?);
        }
        for (number, mut entry) in (1..).zip(self.entries("run")?) {
            let mut title = entry
                .remove("name")
                .map_or(Ok(format!("run {number}")), |name| self.text("name", &name))?;
            let place = format!("[[run]] number {number} ({title})");
            // A name such as "GD" would be false once its batch is overridden.
            entry.retain(|key, _| {
                let is_kept = flags::given(typed).all(|(name, _)| !replaces(name, key));
                if !is_kept {
                    title += &format!(" ({key} overridden)");
                }
                is_kept
            });
            let texts: Vec<String> = entry
                .iter()
                .map(|(key, value)| self.text(key, value))
                .collect::<crate::Result<_>>()?;
            let settings = entry.keys().map(String::as_str).zip(texts.iter().map(String::as_str));
            study = study
                .add_run(&title, settings)
                .map_err(|cause| self.refuse(format!("{place}: {cause}")))?;
        }
        for (number, entry) in (1..).zip(self.entries("figure")?) {
            study = self
                .with_figure(study, number, entry)
                .map_err(|cause| self.refuse(format!("[[figure]] number {number}: {cause}")))?;
        }
        let name = self.path.file_stem().unwrap_or_default().to_string_lossy();
        study::run(study, &name, &matches, args)
    }

    /// A program can give a switch both its values, which no flag can.
    fn lists_a_switch(&self, value: &Value) -> bool {
        self.stored.is_some()
            && value.as_array().is_some_and(|items| items.iter().any(Value::is_bool))
    }

    /// The tables that are written as `[[key]]`.
    fn entries(&self, key: &str) -> crate::Result<Vec<Table>> {
        let tables =
            self.table.get(key).map_or(Ok(Vec::new()), |entries| entries.clone().try_into());
        tables.map_err(|_| self.refuse(format!("write each {key} as [[{key}]]")))
    }

    fn with_figure(&self, study: Study, number: usize, entry: Table) -> crate::Result<Study> {
        let (mut name, mut plot) = (format!("figure-{number}.svg"), Plot::new());
        for (key, value) in &entry {
            let text = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
            let texts = value
                .as_array()
                .map_or(vec![text(value)], |values| values.iter().map(text).collect());
            match key.as_str() {
                "out" => name = texts.join(","),
                "only" | "series" => {
                    plot = texts.iter().try_fold(plot, |plot, text| plot.set(key, text))?
                }
                _ => plot = plot.set(key, &texts.join(","))?,
            }
        }
        study.figure(&name, plot)
    }

    /// Parses the file's keys as `command`'s flags, with those that were `typed` in their place.
    fn merged(&self, command: Command, typed: &ArgMatches) -> crate::Result<ArgMatches> {
        let is_switch = |key: &str| {
            command
                .get_arguments()
                .any(|arg| arg.get_id() == key && !arg.get_action().takes_values())
        };
        let valid: Vec<&str> =
            command.get_arguments().map(|arg| arg.get_id().as_str()).chain(OWN_KEYS).collect();
        let mut given: Vec<(&str, String)> = Vec::new();
        for (key, value) in self.table.iter().filter(|(key, _)| !OWN_KEYS.contains(&key.as_str())) {
            if !valid.contains(&key.as_str()) {
                if study::own_flags().iter().any(|flag| flag.get_id() == key) {
                    return Err(self.refuse(format!("{key} needs a study, not train")));
                } else if ["study", "kind"].contains(&key.as_str()) {
                    return Err(self.refuse(format!("unknown key '{key}'; it is called 'command'")));
                }
                let nearest = valid
                    .iter()
                    .min_by_key(|valid| strsim::damerau_levenshtein(&key.to_lowercase(), valid))
                    .unwrap_or(&"");
                return Err(self
                    .refuse(format!("unknown key '{key}'; the nearest valid one is '{nearest}'")));
            }
            let text = self.text(key, value)?;
            if self.lists_a_switch(value) {
                continue;
            } else if is_switch(key) && !value.is_bool() {
                return Err(self.refuse(format!(
                    "{key} is true or false; [[run]] entries can compare the two"
                )));
            } else if Config::SETTINGS.iter().any(|setting| setting.name == key) {
                Study::built_in_only(Default::default())
                    .set(key, &text)
                    .map_err(|cause| self.refuse(cause))?;
            }
            given.push((key, text));
        }
        for key in
            typed.ids().map(|id| id.as_str()).filter(|key| *key != "file" && was_typed(typed, key))
        {
            given.retain(|(own, _)| !replaces(key, own));
            given.extend(
                typed
                    .get_raw(key)
                    .into_iter()
                    .flatten()
                    .map(|value| (key, value.to_string_lossy().into_owned())),
            );
        }
        given.sort_by_key(|(key, _)| *key == "data");
        let words = given.iter().flat_map(|(key, text)| match *key {
            "data" => vec!["--".to_owned(), text.clone()],
            _ if is_switch(key) => {
                (text == "true").then(|| format!("--{key}")).into_iter().collect()
            }
            _ => vec![format!("--{key}={text}")],
        });
        let parsed =
            command.clone().no_binary_name(true).try_get_matches_from(words.collect::<Vec<_>>());
        parsed.map_err(|cause| {
            self.refuse(
                cause.to_string().lines().next().unwrap_or_default().trim_start_matches("error: "),
            )
        })
    }

    /// A value as it would be typed.
    fn text(&self, key: &str, value: &Value) -> crate::Result<String> {
        let takes_a_path = PATH_SETTINGS.contains(&key) || OUTPUTS.contains(&key);
        let text = match value {
            Value::String(list)
                if is_path_of(key, list).is_some() && !self.folder().join(list).is_file() =>
            {
                list.split(',')
                    .map(|one| self.choice_or_path(key, one.trim()))
                    .collect::<Vec<_>>()
                    .join(",")
            }
            Value::String(text) if is_path_of(key, text).is_some() => {
                self.choice_or_path(key, text)
            }
            Value::String(text) => text.clone(),
            Value::Integer(_) | Value::Float(_) | Value::Boolean(_) => value.to_string(),
            Value::Array(items) if !takes_a_path || (key == "data" && self.stored.is_some()) => {
                items
                    .iter()
                    .map(|item| self.text(key, item))
                    .collect::<crate::Result<Vec<_>>>()?
                    .join(",")
            }
            other => {
                return Err(self.refuse(format!("{key} cannot be a TOML {}", other.type_str())));
            }
        };
        let is_path = takes_a_path && (OUTPUTS.contains(&key) || is_path(key, &text));
        Ok(if is_path { self.located(key, &text) } else { text })
    }

    fn choice_or_path(&self, key: &str, text: &str) -> String {
        if is_path_of(key, text) == Some(true) { self.located(key, text) } else { text.to_owned() }
    }

    fn located(&self, key: &str, path: &str) -> String {
        let joined = self.folder().join(path);
        // A study's own paths lead out of its folder again, which would show in its results.
        let is_tidied =
            self.stored.is_some() && !OUTPUTS.contains(&key) && Path::new(path).is_relative();
        let tidy = is_tidied.then(|| path_from(".".as_ref(), key, &joined)).flatten();
        tidy.unwrap_or_else(|| joined.to_string_lossy().into_owned())
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    fn refuse(&self, cause: impl std::fmt::Display) -> Error {
        Error::Usage(format!("{}: {cause}", self.path.display()))
    }
}
