//! How a setting is described, read and written. The settings themselves are in `config`.

use std::fmt::Display;
use std::path::PathBuf;
use std::str::FromStr;

use serde_json::Value;

use crate::core::cluster::{Delay, MachineModel};
use crate::core::metrics::Record;
use crate::support::choice::{self, Range};
use crate::support::error::{Error, Result, refuse};

/// One setting of a [`Config`](super::Config), described for a front end.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Setting {
    /// The flag's name without its dashes, which is also the key in a result's `config`.
    pub name: &'static str,
    /// A placeholder for its value, such as `FILE`. Empty for a switch.
    pub value: &'static str,
    /// What it does, its values and its default.
    pub help: &'static str,
    /// What it is about.
    pub group: Group,
}

/// What a setting is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[non_exhaustive]
pub enum Group {
    /// The rows and their preparation. Fixed when a [`Problem`](crate::Problem) is loaded.
    Data,
    /// The objective. Fixed likewise.
    Model,
    /// The steps.
    Optimizer,
    /// The workers.
    Parallelism,
    /// What runs the workers, and how long things take there.
    Cluster,
    /// When to stop, and the seed.
    Run,
}

impl Group {
    /// Whether settings of this group are fixed when a [`Problem`](crate::Problem) is loaded.
    pub fn defines_the_problem(self) -> bool {
        matches!(self, Self::Data | Self::Model)
    }
}

/// How a setting's value is read from text and recorded in JSON.
pub(super) trait Syntax<T> {
    fn read(&self, text: &str) -> Result<T>;
    fn record(&self, value: &T) -> Value;

    /// Fails for a value, built in code, that could not have been read.
    fn check(&self, value: &T) -> Result<()> {
        self.read(&text_of(&self.record(value))).map(drop)
    }
}

/// A JSON value as it would be typed.
pub(crate) fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// A type with a syntax of its own.
pub(super) struct Spelt;

impl<T: FromStr<Err = Error> + Display> Syntax<T> for Spelt {
    fn read(&self, text: &str) -> Result<T> {
        text.parse()
    }

    fn record(&self, value: &T) -> Value {
        number_or_text(value)
    }
}

/// As [`Spelt`], but a file is not read again to check it.
pub(super) struct DelayOrFile;

impl Syntax<Delay> for DelayOrFile {
    fn read(&self, text: &str) -> Result<Delay> {
        text.parse()
    }

    fn record(&self, value: &Delay) -> Value {
        number_or_text(value)
    }

    fn check(&self, value: &Delay) -> Result<()> {
        value.fixed().map_or(Ok(()), |_| self.read(&value.to_string()).map(drop))
    }
}

/// Values separated by commas, or `none`.
pub(super) struct List;

impl<T: FromStr<Err = Error> + Display> Syntax<Vec<T>> for List {
    fn read(&self, text: &str) -> Result<Vec<T>> {
        if text == "none" { Ok(Vec::new()) } else { text.split(',').map(str::parse).collect() }
    }

    fn record(&self, values: &Vec<T>) -> Value {
        let spellings: Vec<String> = values.iter().map(T::to_string).collect();
        if values.is_empty() { "none".into() } else { spellings.join(",").into() }
    }

    fn check(&self, _: &Vec<T>) -> Result<()> {
        Ok(())
    }
}

/// As [`Spelt`], for a type that is valid however it was made, such as a rule from another crate.
pub(super) struct Trusted;

impl<T: FromStr<Err = Error> + Display> Syntax<T> for Trusted {
    fn read(&self, text: &str) -> Result<T> {
        text.parse()
    }

    fn record(&self, value: &T) -> Value {
        value.to_string().into()
    }

    fn check(&self, _: &T) -> Result<()> {
        Ok(())
    }
}

impl Syntax<f64> for Range {
    fn read(&self, text: &str) -> Result<f64> {
        self.parse(text)
    }

    fn record(&self, value: &f64) -> Value {
        number_or_text(value)
    }
}

fn number_or_text(value: impl Display) -> Value {
    let text = value.to_string();
    text.parse().map_or(Value::String(text), Value::Number)
}

/// A positive number, or `none`, which is infinity.
pub(super) struct Bound;

impl Syntax<f64> for Bound {
    fn read(&self, text: &str) -> Result<f64> {
        if text.trim() == "none" { Ok(f64::INFINITY) } else { choice::POSITIVE.parse(text) }
    }

    fn record(&self, value: &f64) -> Value {
        if *value == f64::INFINITY { "none".into() } else { number_or_text(value) }
    }
}

/// A whole number within these bounds.
#[derive(Clone, Copy)]
pub(super) struct Count(pub u64, pub u64);

impl<T: Copy + TryFrom<u64> + Into<Value>> Syntax<T> for Count {
    fn read(&self, text: &str) -> Result<T> {
        let value = choice::count(text, self.0)?;
        match T::try_from(value) {
            Ok(converted) if value <= self.1 => Ok(converted),
            _ => refuse!("{text} is more than the limit, {}", self.1),
        }
    }

    fn record(&self, value: &T) -> Value {
        (*value).into()
    }
}

pub(super) struct Switch;

impl Syntax<bool> for Switch {
    fn read(&self, text: &str) -> Result<bool> {
        text.parse().map_err(|_| choice::unknown("value", text, &["true", "false"]))
    }

    fn record(&self, value: &bool) -> Value {
        (*value).into()
    }
}

pub(super) struct File;

impl Syntax<PathBuf> for File {
    fn read(&self, text: &str) -> Result<PathBuf> {
        if text.is_empty() {
            refuse!("the file's name is empty");
        }
        Ok(text.into())
    }

    fn record(&self, path: &PathBuf) -> Value {
        path.to_string_lossy().into()
    }
}

pub(super) struct RecordFile;

impl Syntax<Record> for RecordFile {
    fn read(&self, text: &str) -> Result<Record> {
        Record::load(File.read(text)?)
    }

    fn record(&self, record: &Record) -> Value {
        record.to_string().into()
    }

    fn check(&self, _: &Record) -> Result<()> {
        Ok(())
    }
}

pub(super) struct MachineFile;

impl Syntax<MachineModel> for MachineFile {
    fn read(&self, text: &str) -> Result<MachineModel> {
        MachineModel::load(File.read(text)?)
    }

    fn record(&self, machine: &MachineModel) -> Value {
        machine.to_string().into()
    }

    fn check(&self, _: &MachineModel) -> Result<()> {
        Ok(())
    }
}

/// Declares `Config` from one table, so that a setting's builder, flag and JSON key cannot drift.
macro_rules! settings {
    (
        $(#[$config_doc:meta])*
        Config;
        $($group:ident { $(
            $(#[doc = $help:literal])+
            $field:ident($argument:ty): $type:ty = $name:literal $value:literal, $syntax:expr;
        )+ })+
    ) => {
        $(#[$config_doc])*
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct Config {
            $($(pub(crate) $field: Option<$type>,)+)+
            pub(crate) keeps_record: bool,
        }

        impl Config {
            /// Every setting, in the order of the manual.
            pub const SETTINGS: &[Setting] = &[$($(
                Setting { name: $name, value: $value, help: concat!($($help),+), group: Group::$group },
            )+)+];

            $($(
                $(#[doc = $help])+
                #[must_use]
                pub fn $field(mut self, value: $argument) -> Self {
                    self.$field = Some(value.into());
                    self
                }
            )+)+

            /// Sets one setting from text, as the command line does: `set("rule", "adam:beta1=0.8")`.
            pub fn set(mut self, name: &str, text: &str) -> Result<Self> {
                match name {
                    $($($name => self.$field = Some($syntax.read(text).map_err(within(name))?),)+)+
                    _ => return Err(unknown("setting", name, &[$($($name),+),+])),
                }
                Ok(self)
            }

            /// The settings that are set, by name.
            pub(crate) fn record(&self) -> Map<String, Value> {
                let mut record = Map::new();
                $($(if let Some(value) = &self.$field {
                    record.insert($name.to_owned(), $syntax.record(value));
                })+)+
                record
            }

            /// Takes what is unset from `other`.
            pub(crate) fn or(self, other: Self) -> Self {
                Self { $($($field: self.$field.or(other.$field),)+)+ keeps_record: self.keeps_record }
            }

            pub(super) fn check_values(&self) -> Result<()> {
                $($(if let Some(value) = &self.$field {
                    $syntax.check(value).map_err(within($name))?;
                })+)+
                Ok(())
            }
        }
    };
}
pub(super) use settings;

/// Prefixes an error with the flag that it is about.
pub(super) fn within(name: &str) -> impl Fn(Error) -> Error {
    move |cause| match cause {
        Error::Usage(cause) if name != "data" => Error::usage(format!("--{name}: {cause}")),
        other => other,
    }
}
