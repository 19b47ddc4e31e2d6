//! Where rows come from.

pub(super) mod arrays;
pub(super) mod fetch;
pub(super) mod rows;

use std::fmt::{self, Display};
use std::path::PathBuf;
use std::str::FromStr;

use super::{Generator, Rows};
use crate::core::objective::AnyObjective;
use crate::problem::quadratic::{self, Quadratic};
use crate::support::error::{Error, Result, refuse};
use crate::support::named::Named;
use std::sync::Arc;

/// Where rows come from: a path, `-`, `year`, a generator such as `synth:year` (the default), or memory.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Source {
    /// A table or LIBSVM text, compressed or not. The path `-` is standard input.
    File(PathBuf),
    /// YearPredictionMSD with its official split. It is downloaded if it is not in the cache.
    Year,
    /// Rows generated from a seed.
    Synthetic(Generator),
    /// Rows in memory. A result holds only their name, as `<name>`, and they cannot be loaded from that.
    Memory(Rows<'static>),
    /// A function in place of rows: `quadratic`, or your own.
    Objective(AnyObjective),
}

const YEAR: &str = "year";

/// The name in `<name>`.
fn name_of_rows(text: &str) -> Option<&str> {
    text.strip_prefix('<')?.strip_suffix('>')
}

impl Source {
    /// Whether the rows are generated. Figures from such rows should say so.
    pub fn is_synthetic(&self) -> bool {
        matches!(self, Self::Synthetic(_) | Self::Objective(AnyObjective { is_built_in: true, .. }))
    }
}

impl Default for Source {
    fn default() -> Self {
        Self::Synthetic(Generator::YEAR)
    }
}

impl From<Rows<'static>> for Source {
    fn from(rows: Rows<'static>) -> Self {
        Self::Memory(rows)
    }
}

impl From<AnyObjective> for Source {
    fn from(objective: AnyObjective) -> Self {
        Self::Objective(objective)
    }
}

fn is_quadratic(text: &str) -> bool {
    text.split(':').next() == Some(quadratic::NAME)
}

impl FromStr for Source {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.is_empty() {
            refuse!("the data needs a path, or a generator such as synth:year");
        }
        if text.starts_with(Generator::PREFIX) {
            return text.parse().map(Self::Synthetic);
        }
        if is_quadratic(text) {
            let quadratic: Quadratic = text.parse()?;
            let named = Named { name: quadratic.spelling.clone(), code: Arc::new(quadratic) as _ };
            return Ok(Self::Objective(AnyObjective { named, is_built_in: true }));
        }
        Ok(match name_of_rows(text) {
            Some(name) => Self::Memory(Rows::name_only(name)),
            None if text == YEAR => Self::Year,
            None => Self::File(text.into()),
        })
    }
}

impl Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            // Spelt bare, this file would read back as something else.
            Self::File(path)
                if path == YEAR
                    || is_quadratic(&path.to_string_lossy())
                    || name_of_rows(&path.to_string_lossy()).is_some()
                    || path.to_string_lossy().starts_with(Generator::PREFIX) =>
            {
                f.pad(&format!("./{}", path.display()))
            }
            Self::File(path) => path.display().fmt(f),
            Self::Year => f.pad(YEAR),
            Self::Memory(rows) => rows.fmt(f),
            Self::Objective(objective) => objective.fmt(f),
            Self::Synthetic(generator) => generator.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_round_trip() {
        for text in [
            "a/b c.csv",
            "-",
            "year",
            "<my songs>",
            "synth:year",
            "synth:gaussian:rows=9:features=2:seed=3:noise=0",
        ] {
            let source: Source = text.parse().unwrap();
            assert_eq!(source.to_string(), text);
            assert_eq!(source.is_synthetic(), text.starts_with("synth"));
        }
        assert_eq!(Source::default().to_string(), "synth:year");
        assert_eq!(Source::File("synth:year".into()).to_string(), "./synth:year");
        assert_eq!(Source::File("year".into()).to_string(), "./year");
        assert_eq!(Source::File("<a>".into()).to_string(), "./<a>");
    }

    #[test]
    fn bad_spellings_name_what_is_valid() {
        for (text, wanted) in [
            ("", "needs a path"),
            ("synth:yaer", "did you mean 'year'"),
            ("synth:year:noise=1", "rows, features, seed"),
            ("synth:year:rows=0", "at least 1"),
            ("synth:gaussian:noise=-1", "zero or more"),
        ] {
            let error = text.parse::<Source>().unwrap_err();
            assert!(matches!(&error, Error::Usage(cause) if cause.contains(wanted)), "{error}");
        }
    }
}
