//! Which worker sees which rows.

use std::fmt;
use std::str::FromStr;

use super::dirichlet;
use crate::support::choice::{Choice, Range, Spelling, unknown};
use crate::support::error::{Error, Result};
use crate::support::random::{self, Purpose};

/// How the training rows are split among the workers.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Shard {
    /// Each worker gets a random share.
    #[default]
    Random,
    /// Each worker gets a run of consecutive rows.
    Contiguous,
    /// The rows are sorted by label, then cut, so that the workers' data differ.
    ByLabel,
    /// One stream over all rows, drawn from in the order that jobs start.
    Shared,
    /// Each worker draws its shares of the classes from a Dirichlet distribution.
    Dirichlet {
        /// The smaller it is, the more the shards differ.
        alpha: f64,
    },
    /// A worker for each value of this column of the data's file, which is then no feature.
    Column(String),
}

const DEFAULT_ALPHA: f64 = 0.5;
const ALPHA: Range = Range { holds: |x| (1e-6..=1e9).contains(&x), wanted: "from 1e-6 to 1e9" };

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if let Some(name) =
            text.trim().strip_prefix("column=").filter(|name| !name.trim().is_empty())
        {
            return Ok(Self::Column(name.trim().to_owned()));
        }
        let mut choice = Choice::parse(text)?;
        let shard = match choice.name {
            "random" => Self::Random,
            "contiguous" => Self::Contiguous,
            "by-label" => Self::ByLabel,
            "shared" => Self::Shared,
            "dirichlet" => Self::Dirichlet { alpha: choice.number("alpha", DEFAULT_ALPHA, ALPHA)? },
            other => {
                return Err(unknown(
                    "shard mode",
                    other,
                    &["random", "contiguous", "by-label", "shared", "dirichlet", "column=NAME"],
                ));
            }
        };
        choice.finish(shard)
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Column(ref name) => f.pad(&format!("column={name}")),
            Self::Random => f.pad("random"),
            Self::Contiguous => f.pad("contiguous"),
            Self::ByLabel => f.pad("by-label"),
            Self::Shared => f.pad("shared"),
            Self::Dirichlet { alpha } => {
                Spelling::of("dirichlet").option("alpha", alpha, DEFAULT_ALPHA).fmt(f)
            }
        }
    }
}

impl Shard {
    /// How many streams of rows the workers draw from.
    pub(crate) fn count(&self, workers: usize) -> usize {
        if *self == Shard::Shared { 1 } else { workers }
    }

    /// The rows of shards of these `sizes`. A lone shard is the file, in order.
    pub(crate) fn split(
        &self,
        sizes: &[usize],
        label: impl Fn(usize) -> f32,
        has_classes: bool,
        seed: u64,
    ) -> Vec<Vec<u32>> {
        let shards = sizes.len();
        let mut rows: Vec<u32> = (0..sizes.iter().sum::<usize>() as u32).collect();
        if shards == 1 {
            return vec![rows];
        }
        let (label, random) = (
            |row: &u32| label(*row as usize),
            &mut random::stream(seed, Purpose::Sharding, [0, 0]),
        );
        match self {
            Shard::Random => random::shuffle(random, &mut rows),
            Shard::ByLabel => rows.sort_by(|a, b| label(a).total_cmp(&label(b))),
            Shard::Dirichlet { alpha } => {
                let strata = super::strata::group(&mut rows, label, has_classes);
                rows = dirichlet::deal(&rows, &strata, sizes, *alpha, random);
            }
            Shard::Contiguous | Shard::Shared | Shard::Column(_) => {}
        }
        let mut rest = rows.as_slice();
        let cut = |size: &usize| {
            let (own, later) = rest.split_at(*size);
            rest = later;
            let mut own = own.to_vec();
            // File order lets a cyclic pass read memory forwards.
            if matches!(self, Shard::Random | Shard::Dirichlet { .. }) {
                own.sort_unstable();
            }
            own
        };
        sizes.iter().map(cut).collect()
    }

    /// The sizes of shards that differ by at most one.
    pub(crate) fn even_sizes(&self, rows: usize, workers: usize) -> Vec<usize> {
        let shards = self.count(workers);
        (0..shards).map(|shard| share(rows, shards, shard)).collect()
    }
}

/// The size of part number `part` when `total` is cut into `parts`, the larger ones first.
pub(crate) fn share(total: usize, parts: usize, part: usize) -> usize {
    total / parts + usize::from(part < total % parts)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn backwards(row: usize) -> f32 {
        -(row as f32)
    }

    #[test]
    fn shards_partition_the_rows_evenly() {
        let rows = 103;
        for mode in [Shard::Random, Shard::Contiguous, Shard::ByLabel] {
            for workers in [1, 2, 7, 103] {
                let shards = mode.split(&mode.even_sizes(rows, workers), backwards, false, 5);
                assert_eq!(shards.len(), workers);
                assert!(shards.iter().all(|shard| shard.len().abs_diff(103 / workers) <= 1));
                let mut all = shards.concat();
                all.sort_unstable();
                assert_eq!(all, (0..103).collect::<Vec<_>>());
            }
        }
    }

    #[test]
    fn each_mode_cuts_in_its_own_order() {
        let rows = 7;
        assert_eq!(
            Shard::Contiguous.split(&Shard::Contiguous.even_sizes(rows, 2), backwards, false, 0),
            [vec![0, 1, 2, 3], vec![4, 5, 6]]
        );
        assert_eq!(
            Shard::ByLabel.split(&Shard::ByLabel.even_sizes(rows, 2), backwards, false, 0),
            [vec![6, 5, 4, 3], vec![2, 1, 0]]
        );
        assert_eq!(
            Shard::Shared.split(&Shard::Shared.even_sizes(rows, 2), backwards, false, 0),
            [vec![0, 1, 2, 3, 4, 5, 6]]
        );
        assert_eq!(
            Shard::ByLabel.split(&Shard::ByLabel.even_sizes(rows, 1), backwards, false, 0),
            [vec![0, 1, 2, 3, 4, 5, 6]]
        );
        assert_ne!(
            Shard::Random.split(&Shard::Random.even_sizes(rows, 2), backwards, false, 0),
            Shard::Random.split(&Shard::Random.even_sizes(rows, 2), backwards, false, 1)
        );
    }
}
