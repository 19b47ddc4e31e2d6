//! Which worker sees which rows.

use std::fmt;
use std::str::FromStr;

use super::dirichlet;
use crate::choice::{Choice, Range, Spelling, words};
use crate::data::Dataset;
use crate::error::{Error, Result};
use crate::random::{self, Purpose};

words! {
    /// How the training rows are split among the workers.
    Shard, "shard mode" {
        /// Each worker gets a random share.
        Random,
        /// Each worker gets a run of consecutive rows.
        Contiguous,
        /// The rows are sorted by label, then cut, so that the workers' data differ.
        ByLabel,
        /// One stream over all rows, drawn from in the order that jobs start.
        Shared,
        /// Each worker draws its shares of the classes from a Dirichlet distribution with an alpha of 0.5.
        /// For another, use `Config::set("shard", "dirichlet:alpha=0.1")`.
        Dirichlet,
    }
}

const DEFAULT_ALPHA: f64 = 0.5;
const ALPHA: Range = Range { holds: |x| (1e-6..=1e9).contains(&x), wanted: "from 1e-6 to 1e9" };

/// A [`Shard`] with its options, for which that released type has no room.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Partition {
    mode: Shard,
    alpha: f64,
}

impl From<Shard> for Partition {
    fn from(mode: Shard) -> Self {
        Self { mode, alpha: DEFAULT_ALPHA }
    }
}

impl Default for Partition {
    fn default() -> Self {
        Shard::default().into()
    }
}

impl PartialEq<Shard> for Partition {
    fn eq(&self, mode: &Shard) -> bool {
        self.mode == *mode
    }
}

impl FromStr for Partition {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut choice = Choice::parse(text)?;
        let mut partition = Self::from(choice.name.parse::<Shard>()?);
        if partition == Shard::Dirichlet {
            partition.alpha = choice.number("alpha", DEFAULT_ALPHA, ALPHA)?;
        }
        choice.finish(partition)
    }
}

impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.mode {
            Shard::Dirichlet => {
                Spelling::of("dirichlet").option("alpha", self.alpha, DEFAULT_ALPHA).fmt(f)
            }
            mode => mode.fmt(f),
        }
    }
}

impl Partition {
    /// How many streams of rows the workers draw from.
    pub(crate) fn count(self, workers: usize) -> usize {
        if self == Shard::Shared { 1 } else { workers }
    }

    /// Each shard's rows. Sizes differ by at most one, and a lone shard is the file, in order.
    pub(crate) fn split(
        self,
        data: &Dataset,
        has_classes: bool,
        workers: usize,
        seed: u64,
    ) -> Vec<Vec<u32>> {
        self.split_by(data.rows(), |row| data.label(row), has_classes, workers, seed)
    }

    /// As [`split`](Self::split), for so many rows that need not be in memory.
    pub(in crate::data) fn split_by(
        self,
        rows: usize,
        label: impl Fn(usize) -> f32,
        has_classes: bool,
        workers: usize,
        seed: u64,
    ) -> Vec<Vec<u32>> {
        let shards = self.count(workers);
        let mut rows: Vec<u32> = (0..rows as u32).collect();
        if shards == 1 {
            return vec![rows];
        }
        let (label, random) = (
            |row: &u32| label(*row as usize),
            &mut random::stream(seed, Purpose::Sharding, [0, 0]),
        );
        match self.mode {
            Shard::Random => random::shuffle(random, &mut rows),
            Shard::ByLabel => rows.sort_by(|a, b| label(a).total_cmp(&label(b))),
            Shard::Dirichlet => {
                let sizes = super::strata::group(&mut rows, label, has_classes);
                rows = dirichlet::deal(&rows, &sizes, shards, self.alpha, random);
            }
            Shard::Contiguous | Shard::Shared => {}
        }
        let mut rest = rows.as_slice();
        let cut = |shard| {
            let (own, later) = rest.split_at(share(rows.len(), shards, shard));
            rest = later;
            let mut own = own.to_vec();
            // File order lets a cyclic pass read memory forwards.
            if matches!(self.mode, Shard::Random | Shard::Dirichlet) {
                own.sort_unstable();
            }
            own
        };
        (0..shards).map(cut).collect()
    }
}

/// The size of part number `part` when `total` is cut into `parts`, the larger ones first.
pub(crate) fn share(total: usize, parts: usize, part: usize) -> usize {
    total / parts + usize::from(part < total % parts)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::DenseRows;

    fn labelled_backwards(rows: usize) -> Dataset {
        let mut dense = DenseRows::zeros(rows, 1).unwrap();
        for row in 0..rows {
            dense.view_mut()[[row, 1]] = -(row as f32);
        }
        Dataset::Dense(dense)
    }

    #[test]
    fn shards_partition_the_rows_evenly() {
        let data = labelled_backwards(103);
        for mode in [Shard::Random, Shard::Contiguous, Shard::ByLabel] {
            for workers in [1, 2, 7, 103] {
                let shards = Partition::from(mode).split(&data, false, workers, 5);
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
        let data = labelled_backwards(7);
        assert_eq!(
            Partition::from(Shard::Contiguous).split(&data, false, 2, 0),
            [vec![0, 1, 2, 3], vec![4, 5, 6]]
        );
        assert_eq!(
            Partition::from(Shard::ByLabel).split(&data, false, 2, 0),
            [vec![6, 5, 4, 3], vec![2, 1, 0]]
        );
        assert_eq!(
            Partition::from(Shard::Shared).split(&data, false, 2, 0),
            [vec![0, 1, 2, 3, 4, 5, 6]]
        );
        assert_eq!(
            Partition::from(Shard::ByLabel).split(&data, false, 1, 0),
            [vec![0, 1, 2, 3, 4, 5, 6]]
        );
        assert_ne!(
            Partition::from(Shard::Random).split(&data, false, 2, 0),
            Partition::from(Shard::Random).split(&data, false, 2, 1)
        );
    }
}
