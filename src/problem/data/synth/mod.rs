//! Generated data sets. Each row has a random stream of its own, so any part can be made alone.

pub(super) mod export;
mod gaussian;
mod ratings;
mod text;
mod year;

use std::fmt::{self, Display};
use std::str::FromStr;

use ndarray::{ArrayViewMut2, s};
use rayon::prelude::*;

use self::text::Text;
use self::year::Year;
use super::RowFilter;
use super::load::slabs::RowSlabs;
use super::{DenseRows, SparsePiece};
use crate::support::choice::{self, Choice, Range, Spelling};
use crate::support::error::{Error, Result, refuse};
use crate::support::random::{self, Purpose, Random};

/// Floats that one task generates.
const TASK_FLOATS: usize = 1 << 15;
const RATINGS: usize = 10_000_000;
const DEFAULT_NOISE: f64 = 1.0;
/// Bounded so that every label is finite in f32.
const NOISE: Range =
    Range { holds: |x| (0.0..=1e30).contains(&x), wanted: "a number, zero or more, up to 1e30" };

const TEXT: Text = Text { non_zeros: 75.0, skew: 1.0 };
const NON_ZEROS: Range = Range { holds: |x| (1.0..=1e4).contains(&x), wanted: "from 1 to 10000" };
const SKEW: Range = Range { holds: |x| (0.0..=2.0).contains(&x), wanted: "from 0 to 2" };

/// A recipe for synthetic rows, made by parsing text such as `synth:year:rows=10000`.
///
/// - `synth:year` imitates the statistics of YearPredictionMSD, at 463,715 x 90.
/// - `synth:gaussian` has independent standard normal features, at 100,000 x 90. Its label is a
///   linear signal of variance 1, plus normal noise of deviation `noise` (1).
/// - `synth:sparse` is like text, at 677,399 x 47,236: unit rows with `non-zeros` (75) values on
///   average, and labels -1 and 1. Columns are used by a power law of exponent `skew` (1).
/// - `synth:ratings` has 10 million ratings for `mf`. Its `features` are the users and items
///   together, by default one for every 40 rows.
///
/// All take `rows`, `features` and `seed` (0).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Generator {
    kind: GeneratorKind,
    rows: usize,
    features: usize,
    seed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum GeneratorKind {
    Year,
    Gaussian { noise: f64 },
    Sparse(Text),
    Ratings,
}

impl Generator {
    pub(super) const PREFIX: &str = "synth:";
    pub(super) const YEAR: Self =
        Self { kind: GeneratorKind::Year, rows: 463_715, features: 90, seed: 0 };
    const GAUSSIAN: Self = Self {
        kind: GeneratorKind::Gaussian { noise: DEFAULT_NOISE },
        rows: 100_000,
        ..Self::YEAR
    };
    const SPARSE: Self =
        Self { kind: GeneratorKind::Sparse(TEXT), rows: 677_399, features: 47_236, seed: 0 };

    /// As [`generate`](Self::generate), if the rows are sparse. The classes' labels are `labels`.
    pub(super) fn generate_sparse(
        &self,
        wanted: usize,
        labels: [f32; 2],
        filter: &RowFilter,
    ) -> Option<Result<Vec<SparsePiece>>> {
        let rows = self.rows.min(wanted);
        Some(match self.kind {
            GeneratorKind::Year | GeneratorKind::Gaussian { .. } => return None,
            _ if rows.max(self.features) >= u32::MAX as usize => {
                Err(Error::data(self, format!("rows and features must be below {}", u32::MAX)))
            }
            GeneratorKind::Sparse(text) => {
                text.generate(rows, self.features, self.seed, labels, filter)
            }
            GeneratorKind::Ratings => ratings::generate(rows, self.features, self.seed, filter),
        })
    }

    /// `synth:ratings`, with as many ids as suit its rows.
    fn ratings(rows: usize) -> Self {
        Self {
            kind: GeneratorKind::Ratings,
            rows,
            features: (rows / ratings::ROWS_PER_ID).max(2),
            seed: 0,
        }
    }

    pub(crate) fn makes_ratings(&self) -> bool {
        self.kind == GeneratorKind::Ratings
    }

    pub(super) fn features(&self) -> usize {
        self.features
    }

    /// The first `wanted` rows, or all if there are fewer.
    pub(super) fn generate(&self, wanted: usize, filter: &RowFilter) -> Result<RowSlabs> {
        let rows = self.rows.min(wanted);
        DenseRows::check_fits(if filter.keeps_all() { rows } else { 1 }, self.features)?;
        match self.kind {
            GeneratorKind::Year => {
                let year = Year::new(self.features);
                self.fill(rows, filter, |streams, table| year.fill(streams, table))
            }
            GeneratorKind::Gaussian { noise } => {
                self.fill(rows, filter, |streams, table| gaussian::fill(noise, streams, table))
            }
            GeneratorKind::Sparse(_) | GeneratorKind::Ratings => refuse!("{self} has sparse rows"),
        }
    }

    /// `fill` gets some rows, label last, and a stream for each.
    fn fill(
        &self,
        rows: usize,
        filter: &RowFilter,
        fill: impl Fn(Vec<Random>, ArrayViewMut2<f32>) + Sync,
    ) -> Result<RowSlabs> {
        let mut slabs = RowSlabs::new(self.features).filtered(filter);
        let stride = slabs.stride();
        let task_rows = TASK_FLOATS.div_ceil(stride);
        slabs.append(rows, |run, floats| {
            floats.par_chunks_mut(task_rows * stride).enumerate().for_each(|(task, floats)| {
                let (first, count) = (run.start + task * task_rows, floats.len() / stride);
                let stream = |row| random::stream(self.seed, Purpose::Generator, [0, row as u64]);
                let table = ArrayViewMut2::from_shape((count, stride), floats).expect("whole rows");
                fill(
                    (first..first + count).map(stream).collect(),
                    table.slice_move(s![.., ..=self.features]),
                );
            });
            Ok(())
        })?;
        Ok(slabs)
    }
}

/// Weights of equal size and alternating sign, as a sum of unit variance over unit `values`.
fn signal(values: &[f32]) -> f64 {
    let term = |pair: &[f32]| f64::from(pair[0]) - f64::from(*pair.get(1).unwrap_or(&0.0));
    values.chunks(2).map(term).sum::<f64>() / (values.len() as f64).sqrt()
}

impl FromStr for Generator {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let Some(recipe) = text.trim().strip_prefix(Self::PREFIX) else {
            refuse!("'{text}' is not a generator, such as synth:year or synth:gaussian");
        };
        let mut choice = Choice::parse(recipe)?;
        let mut generator = match choice.name {
            "year" => Self::YEAR,
            "gaussian" => Self::GAUSSIAN,
            "sparse" => Self::SPARSE,
            "ratings" => Self::ratings(RATINGS),
            other => {
                return Err(choice::unknown(
                    "generator",
                    other,
                    &["year", "gaussian", "sparse", "ratings"],
                ));
            }
        };
        let size = |count: u64| usize::try_from(count).unwrap_or(usize::MAX);
        generator.rows = choice.count("rows", 1)?.map_or(generator.rows, size);
        if generator.makes_ratings() {
            generator = Self::ratings(generator.rows);
        }
        generator.features = choice.count("features", 1)?.map_or(generator.features, size);
        generator.seed = choice.count("seed", 0)?.unwrap_or(generator.seed);
        if let GeneratorKind::Gaussian { noise } = &mut generator.kind {
            *noise = choice.number("noise", DEFAULT_NOISE, NOISE)?;
        }
        if let GeneratorKind::Sparse(text) = &mut generator.kind {
            text.non_zeros = choice.number("non-zeros", TEXT.non_zeros, NON_ZEROS)?;
            text.skew = choice.number("skew", TEXT.skew, SKEW)?;
        }
        choice.finish(generator)
    }
}

impl Display for Generator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, default, noise, text) = match self.kind {
            GeneratorKind::Year => ("synth:year", Self::YEAR, DEFAULT_NOISE, TEXT),
            GeneratorKind::Gaussian { noise } => ("synth:gaussian", Self::GAUSSIAN, noise, TEXT),
            GeneratorKind::Sparse(text) => ("synth:sparse", Self::SPARSE, DEFAULT_NOISE, text),
            GeneratorKind::Ratings => (
                "synth:ratings",
                Self { rows: RATINGS, ..Self::ratings(self.rows) },
                DEFAULT_NOISE,
                TEXT,
            ),
        };
        Spelling::of(name)
            .option("rows", self.rows, default.rows)
            .option("features", self.features, default.features)
            .option("seed", self.seed, default.seed)
            .option("noise", noise, DEFAULT_NOISE)
            .option("non-zeros", text.non_zeros, TEXT.non_zeros)
            .option("skew", text.skew, TEXT.skew)
            .fmt(f)
    }
}

#[cfg(test)]
mod tests;
