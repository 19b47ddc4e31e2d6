//! `--speeds`: workers that differ in speed for the whole run.

use std::fmt;
use std::fs::File;
use std::io::{Read, read_to_string};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytes;

use super::compute::SIGMA;
use crate::support::choice::{Choice, Range, Spelling, names_a_file};
use crate::support::error::{Error, Result};
use crate::support::random::{self, Purpose};
use crate::support::text::excerpt;

const EXPONENT: Range = Range { holds: |x| (0.0..=10.0).contains(&x), wanted: "from 0 to 10" };
const FACTOR: Range =
    Range { holds: |x| (1e-9..=1e9).contains(&x), wanted: "a number from 1e-9 to 1e9" };
const MOST_BYTES: u64 = 100_000_000;

/// How many times as long each worker's jobs take. It is parsed from `equal`, `power:exponent=0.5`,
/// `lognormal:sigma=1`, or the path of a file with one factor on each line.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Speeds(Law);

#[derive(Clone, Debug, Default, PartialEq)]
enum Law {
    #[default]
    Equal,
    Power {
        exponent: f64,
    },
    LogNormal {
        sigma: f64,
    },
    Listed {
        path: PathBuf,
        factors: Arc<[f64]>,
    },
}

impl Speeds {
    pub(crate) const NAMES: &[&str] = &["equal", "power", "lognormal"];

    pub(super) fn factor_of(&self, worker: usize, seed: u64) -> f64 {
        match &self.0 {
            Law::Equal => 1.0,
            Law::Power { exponent } => (worker as f64 + 1.0).powf(*exponent),
            Law::LogNormal { sigma } => (sigma
                * random::normal(&mut random::stream(seed, Purpose::Speeds, [worker as u64, 0])))
            .exp(),
            Law::Listed { factors, .. } => factors[worker],
        }
    }

    /// Its file, and how many factors that has.
    pub(crate) fn file(&self) -> Option<(&Path, usize)> {
        if let Law::Listed { path, factors } = &self.0 { Some((path, factors.len())) } else { None }
    }

    /// Its spelling, with a file's content in place of its path.
    pub(crate) fn identity(&self) -> String {
        let Law::Listed { factors, .. } = &self.0 else { return self.to_string() };
        format!(
            "the speeds with hash {:016x}",
            xxhash_rust::xxh3::xxh3_64(bytemuck::cast_slice(factors))
        )
    }
}

/// Blank lines, and anything after a `#`, are passed over.
fn read(path: &Path) -> Result<Arc<[f64]>> {
    let text = File::open(path)
        .and_then(|file| read_to_string(DecodeReaderBytes::new(file).take(MOST_BYTES + 1)));
    let text = text.map_err(Error::io(path))?;
    if text.len() as u64 > MOST_BYTES {
        return Err(Error::data(path.display(), "a file of speeds may have at most 100 MB"));
    }
    let mut factors = Vec::new();
    for (number, line) in (1..).zip(text.lines().flat_map(|line| line.split('\r'))) {
        let field = line.split('#').next().unwrap_or_default().trim();
        if !field.is_empty() {
            let cause = || {
                format!(
                    "'{}' is not {}; each line has one worker's factor",
                    excerpt(field),
                    FACTOR.wanted
                )
            };
            let place = || format!("{}, line {number}", path.display());
            factors.push(FACTOR.parse(field).map_err(|_| Error::data(place(), cause()))?);
        }
    }
    match factors.is_empty() {
        true => Err(Error::data(
            path.display(),
            "it has no speeds; each line needs one worker's factor",
        )),
        false => Ok(factors.into()),
    }
}

impl FromStr for Speeds {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if names_a_file(text, Self::NAMES) {
            let path = crate::support::choice::file_unless_misspelt(text, Self::NAMES)?;
            return Ok(Self(Law::Listed { factors: read(&path)?, path }));
        }
        let mut choice = Choice::parse(text)?;
        let law = match choice.name {
            "power" => Law::Power { exponent: choice.number("exponent", 0.5, EXPONENT)? },
            "lognormal" => Law::LogNormal { sigma: choice.number("sigma", 1.0, SIGMA)? },
            _ => Law::Equal,
        };
        choice.finish(Self(law))
    }
}

impl fmt::Display for Speeds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Law::Equal => f.pad("equal"),
            Law::Power { exponent } => {
                Spelling::of("power").option("exponent", *exponent, 0.5).fmt(f)
            }
            Law::LogNormal { sigma } => {
                Spelling::of("lognormal").option("sigma", *sigma, 1.0).fmt(f)
            }
            Law::Listed { path, .. } => path.display().fmt(f),
        }
    }
}
