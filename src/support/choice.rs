//! The syntax that every choice shares, `name:option=value:option=value`, and its numbers.

use std::cell::Cell;
use std::fmt::{self, Display};

use crate::support::error::{Error, Result, refuse};

/// The values that a number may take, and how to say so.
#[derive(Clone, Copy)]
pub(crate) struct Range {
    pub holds: fn(f64) -> bool,
    pub wanted: &'static str,
}

// Training is in f32, so a value that would round to zero or infinity there is out of range.
pub(crate) const POSITIVE: Range =
    Range { holds: |x| (x as f32).is_normal() && x > 0.0, wanted: "a positive number" };
pub(crate) const NON_NEGATIVE: Range =
    Range { holds: |x| (x as f32).is_finite() && x >= 0.0, wanted: "a number, zero or more" };
pub(crate) const BELOW_ONE: Range =
    Range { holds: |x| (0.0..1.0).contains(&(x as f32)), wanted: "a number from 0 to below 1" };
pub(crate) const FRACTION: Range =
    Range { holds: |x| x > 0.0 && x < 1.0, wanted: "a number above 0 and below 1" };

impl Range {
    pub fn parse(self, text: &str) -> Result<f64> {
        match text.trim().parse() {
            Ok(value) if (self.holds)(value) => Ok(value),
            _ => refuse!("'{text}' is not {}", self.wanted),
        }
    }
}

/// A whole number of at least `least`. `1e6` and `1_000_000` are accepted too.
pub(crate) fn count(text: &str, least: u64) -> Result<u64> {
    const EXACT_IN_F64: f64 = 9e15;
    let digits = text.trim().replace('_', "");
    let scientific = || {
        let value: f64 = digits.parse().ok()?;
        (value.fract() == 0.0 && (0.0..EXACT_IN_F64).contains(&value)).then_some(value as u64)
    };
    match digits.parse().ok().or_else(scientific) {
        Some(value) if value >= least => Ok(value),
        _ => refuse!("'{text}' is not a whole number of at least {least}"),
    }
}

/// The error for a word that is none of `valid`.
pub(crate) fn unknown(what: &str, given: &str, valid: &[&str]) -> Error {
    let hint = nearest(given, valid).map(|word| format!(" (did you mean '{word}'?)"));
    let (hint, valid) = (hint.unwrap_or_default(), valid.join(", "));
    Error::usage(format!("unknown {what} '{given}'{hint}; the valid ones are {valid}"))
}

/// The word of `valid` that `given` most likely misspells.
pub(crate) fn nearest<'a>(given: &str, valid: &[&'a str]) -> Option<&'a str> {
    let given = given.to_lowercase();
    let scored = valid.iter().map(|word| (strsim::damerau_levenshtein(&given, word), *word));
    let (distance, word) = scored.min_by_key(|(distance, _)| *distance)?;
    (distance <= word.len().div_ceil(3)).then_some(word)
}

/// Whether `text` stands for a file, and not for one of the choices that have these `names`.
pub(crate) fn names_a_file(text: &str, names: &[&str]) -> bool {
    !names.contains(&text.trim().split(':').next().unwrap_or_default())
}

/// `text` as a path, unless there is no such file and it looks like one of the `names`.
pub(crate) fn file_unless_misspelt(text: &str, names: &[&str]) -> Result<std::path::PathBuf> {
    let path = std::path::PathBuf::from(text);
    match nearest(text.split(':').next().unwrap_or_default(), names).filter(|_| !path.exists()) {
        Some(name) => refuse!("there is no file '{text}' (did you mean '{name}'?)"),
        None => Ok(path),
    }
}

/// A choice being read. Take each option that its name allows, then [`finish`](Self::finish).
pub(crate) struct Choice<'a> {
    pub name: &'a str,
    given: Vec<(&'a str, &'a str)>,
    allowed: Vec<&'static str>,
}

impl<'a> Choice<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        let mut parts = text.trim().split(':');
        let name = parts.next().unwrap_or_default();
        let mut given: Vec<(&str, &str)> = Vec::new();
        for part in parts {
            let Some((key, value)) = part.split_once('=') else {
                refuse!("'{part}' in '{text}' needs the form option=value");
            };
            if given.iter().any(|(earlier, _)| *earlier == key) {
                refuse!("'{text}' gives {key} twice");
            }
            given.push((key, value));
        }
        Ok(Self { name, given, allowed: Vec::new() })
    }

    /// The option's value, read by `parse`, if it was given.
    pub fn take<T>(
        &mut self,
        key: &'static str,
        parse: impl FnOnce(&str) -> Result<T>,
    ) -> Result<Option<T>> {
        self.allowed.push(key);
        let Some((_, text)) = self.given.iter().find(|(given, _)| *given == key) else {
            return Ok(None);
        };
        parse(text).map(Some).map_err(|cause| Error::usage(format!("{}:{key}: {cause}", self.name)))
    }

    pub fn number(&mut self, key: &'static str, default: f64, range: Range) -> Result<f64> {
        Ok(self.take(key, |text| range.parse(text))?.unwrap_or(default))
    }

    pub fn count(&mut self, key: &'static str, least: u64) -> Result<Option<u64>> {
        self.take(key, |text| count(text, least))
    }

    /// Returns `value`, unless an option was given that nothing took.
    pub fn finish<T>(self, value: T) -> Result<T> {
        match self.given.iter().find(|(key, _)| !self.allowed.contains(key)) {
            None => Ok(value),
            Some((key, _)) if self.allowed.is_empty() => {
                refuse!("{} takes no options, but '{key}' was given", self.name)
            }
            Some((key, _)) => Err(unknown(&format!("{} option", self.name), key, &self.allowed)),
        }
    }
}

thread_local! { static SPELLS_DEFAULTS: Cell<bool> = const { Cell::new(false) }; }

/// Runs `spell` with every [`Spelling`] showing its defaults too. Only the code that parses a choice knows those.
pub(crate) fn with_defaults<T>(spell: impl FnOnce() -> T) -> T {
    SPELLS_DEFAULTS.set(true);
    let spelt = spell();
    SPELLS_DEFAULTS.set(false);
    spelt
}

/// A choice being written. Options at their defaults are left out, so equal choices spell alike.
pub(crate) struct Spelling(String);

impl Spelling {
    pub fn of(name: &str) -> Self {
        Self(name.to_owned())
    }

    pub fn option<T: Display + PartialEq>(self, key: &str, value: T, default: T) -> Self {
        self.maybe(key, (value != default || SPELLS_DEFAULTS.get()).then_some(value))
    }

    pub fn maybe(self, key: &str, value: Option<impl Display>) -> Self {
        match value {
            Some(value) => Self(format!("{}:{key}={value}", self.0)),
            None => self,
        }
    }
}

impl Display for Spelling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Reads a choice that is one word, from an enum that derives strum's `VariantArray` and `Display`.
pub(crate) fn word<T: strum::VariantArray + Display + Clone>(what: &str, text: &str) -> Result<T> {
    let names: Vec<String> = T::VARIANTS.iter().map(T::to_string).collect();
    match names.iter().position(|name| name == text.trim()) {
        Some(at) => Ok(T::VARIANTS[at].clone()),
        None => Err(unknown(what, text, &names.iter().map(String::as_str).collect::<Vec<_>>())),
    }
}

/// Declares a public enum of one-word choices, spelt in kebab-case. The first is the default.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident, $what:literal { $($variants:tt)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display, strum::VariantArray)]
        #[strum(serialize_all = "kebab-case")]
        #[non_exhaustive]
        pub enum $name { #[default] $($variants)* }

        impl std::str::FromStr for $name {
            type Err = $crate::support::error::Error;

            fn from_str(text: &str) -> $crate::support::error::Result<Self> {
                $crate::support::choice::word($what, text)
            }
        }
    };
}
pub(crate) use words;

/// A choice whose options are all numbers, spelt as it is read.
pub(crate) struct Options<'a> {
    choice: Choice<'a>,
    spelling: Spelling,
}

impl<'a> Options<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        let choice = Choice::parse(text)?;
        Ok(Self { spelling: Spelling::of(choice.name), choice })
    }

    pub fn name(&self) -> &'a str {
        self.choice.name
    }

    pub fn number(&mut self, key: &'static str, default: f64, range: Range) -> Result<f64> {
        let value = self.choice.number(key, default, range)?;
        self.spelling = Spelling::of(&self.spelling.0).option(key, value, default);
        Ok(value)
    }

    /// The spelling, unless an option was given that nothing took.
    pub fn finish(self) -> Result<String> {
        self.choice.finish(self.spelling.0)
    }
}

/// Drops the last digits, where binary arithmetic leaves its dust on decimal numbers.
pub(crate) fn significant(value: f64) -> f64 {
    format!("{value:.12e}").parse().unwrap_or(value)
}
