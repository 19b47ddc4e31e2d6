//! `--init`: where a run starts.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use xxhash_rust::xxh3::xxh3_64;

use crate::support::choice::{
    Choice, POSITIVE, Range, Spelling, file_unless_misspelt, names_a_file,
};
use crate::support::error::{Error, Result, refuse};

const FINITE: Range = Range { holds: |x| (x as f32).is_finite(), wanted: "a number" };

/// The starting parameters, parsed from `model`, `constant:value=0.5`, `normal:deviation=1`, or the
/// path of a saved model.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Init(pub(crate) InitKind);

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum InitKind {
    /// The model's own start.
    #[default]
    Model,
    Constant(f64),
    Normal {
        deviation: f64,
    },
    /// With a hash of the file, so that a study notices when it changes.
    Saved {
        path: PathBuf,
        digest: u64,
    },
}

impl Init {
    pub(crate) const NAMES: &[&str] = &["model", "constant", "normal"];

    /// The saved model that it continues from, if any.
    pub(crate) fn path(&self) -> Option<&Path> {
        if let InitKind::Saved { path, .. } = &self.0 { Some(path) } else { None }
    }

    /// Its spelling, with a file's content in place of its path.
    pub(crate) fn identity(&self) -> String {
        match self.0 {
            InitKind::Saved { digest, .. } => format!("the model with hash {digest:016x}"),
            _ => self.to_string(),
        }
    }
}

impl FromStr for Init {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if names_a_file(text, Self::NAMES) {
            let path = file_unless_misspelt(text, Self::NAMES)?;
            let digest = xxh3_64(&std::fs::read(&path).map_err(Error::io(&path))?);
            return Ok(Self(InitKind::Saved { path, digest }));
        }
        let mut choice = Choice::parse(text)?;
        let kind = match choice.name {
            "constant" => match choice.take("value", |text| FINITE.parse(text))? {
                Some(value) => InitKind::Constant(value),
                None => {
                    choice.finish(())?;
                    refuse!("constant needs its value, as in constant:value=0.5")
                }
            },
            "normal" => InitKind::Normal { deviation: choice.number("deviation", 1.0, POSITIVE)? },
            _ => InitKind::Model,
        };
        choice.finish(Self(kind))
    }
}

impl fmt::Display for Init {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            InitKind::Model => f.pad("model"),
            InitKind::Constant(value) => {
                Spelling::of("constant").maybe("value", Some(value)).fmt(f)
            }
            InitKind::Normal { deviation } => {
                Spelling::of("normal").option("deviation", *deviation, 1.0).fmt(f)
            }
            InitKind::Saved { path, .. } => path.display().fmt(f),
        }
    }
}
