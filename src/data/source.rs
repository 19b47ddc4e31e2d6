//! Where rows come from.

use std::fmt::{self, Display};
use std::path::PathBuf;
use std::str::FromStr;

use super::Generator;
use crate::error::{Error, Result, refuse};

/// Where rows come from: a path, `-`, `year`, or a generator such as `synth:year` (the default).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Source {
    /// A table or LIBSVM text, compressed or not. The path `-` is standard input.
    File(PathBuf),
    /// YearPredictionMSD with its official split. It is downloaded if it is not in the cache.
    Year,
    /// Rows generated from a seed.
    Synthetic(Generator),
    /// The rows that were given to [`Problem::from_arrays`](crate::Problem::from_arrays). A result
    /// names them `<arrays>`, and they cannot be loaded from that name.
    Arrays,
}

const YEAR: &str = "year";
const ARRAYS: &str = "<arrays>";

impl Source {
    /// Whether the rows are generated. Figures from such rows should say so.
    pub fn is_synthetic(&self) -> bool {
        matches!(self, Self::Synthetic(_))
    }
}

impl Default for Source {
    fn default() -> Self {
        Self::Synthetic(Generator::YEAR)
    }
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
        Ok(match text {
            YEAR => Self::Year,
            ARRAYS => Self::Arrays,
            _ => Self::File(text.into()),
        })
    }
}

impl Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            // Spelt bare, this file would read back as something else.
            Self::File(path)
                if path == YEAR
                    || path == ARRAYS
                    || path.to_string_lossy().starts_with(Generator::PREFIX) =>
            {
                f.pad(&format!("./{}", path.display()))
            }
            Self::File(path) => path.display().fmt(f),
            Self::Year => f.pad(YEAR),
            Self::Arrays => f.pad(ARRAYS),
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
