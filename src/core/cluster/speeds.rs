//! `--speeds`: workers that differ in speed for the whole run.

use std::fmt;
use std::str::FromStr;

use super::compute::SIGMA;
use super::listed::Listed;
use crate::support::choice::{Choice, Range, Spelling, names_a_file};
use crate::support::error::{Error, Result};
use crate::support::random::{self, Purpose};
use crate::support::text::excerpt;

const EXPONENT: Range = Range { holds: |x| (0.0..=10.0).contains(&x), wanted: "from 0 to 10" };
const FACTOR: Range =
    Range { holds: |x| (1e-9..=1e9).contains(&x), wanted: "a number from 1e-9 to 1e9" };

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
    Listed(Listed<Vec<f64>>),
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
            Law::Listed(factors) => factors[worker],
        }
    }

    /// Whether a factor of the first so many workers is, or on some seed may be, below 1.
    pub(crate) fn may_shorten_jobs(&self, workers: usize) -> bool {
        match &self.0 {
            Law::Equal | Law::Power { .. } => false,
            Law::LogNormal { sigma } => *sigma > 0.0,
            Law::Listed(factors) => factors.iter().take(workers).any(|factor| *factor < 1.0),
        }
    }

    pub(crate) fn listed(&self) -> Option<&Listed<Vec<f64>>> {
        if let Law::Listed(factors) = &self.0 { Some(factors) } else { None }
    }

    /// Its spelling, with a file's content in place of its path.
    pub(crate) fn identity(&self) -> String {
        let Law::Listed(factors) = &self.0 else { return self.to_string() };
        format!(
            "the speeds with hash {:016x}",
            xxhash_rust::xxh3::xxh3_64(bytemuck::cast_slice(&factors[..]))
        )
    }
}

impl FromStr for Speeds {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if names_a_file(text, Self::NAMES) {
            crate::support::choice::file_unless_misspelt(text, Self::NAMES)?;
            let factor = |cell: &str| {
                FACTOR.parse(cell).map_err(|_| {
                    Error::usage(format!(
                        "'{}' is not {}; each line has one worker's factor",
                        excerpt(cell),
                        FACTOR.wanted
                    ))
                })
            };
            return Ok(Self(Law::Listed(Listed::read(text, "speeds", |table| {
                table.column(&[], factor)
            })?)));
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
            Law::Listed(factors) => factors.fmt(f),
        }
    }
}
