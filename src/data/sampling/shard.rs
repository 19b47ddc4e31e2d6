//! Which worker sees which rows.

use crate::choice::words;
use crate::data::Dataset;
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
    }
}

impl Shard {
    /// How many streams of rows the workers draw from.
    pub(crate) fn count(self, workers: usize) -> usize {
        if self == Self::Shared { 1 } else { workers }
    }

    /// Each shard's rows. Sizes differ by at most one, and a lone shard is the file, in order.
    pub(crate) fn split(self, data: &Dataset, workers: usize, seed: u64) -> Vec<Vec<u32>> {
        self.split_by(data.rows(), |row| data.label(row), workers, seed)
    }

    /// As [`split`](Self::split), for so many rows that need not be in memory.
    pub(in crate::data) fn split_by(
        self,
        rows: usize,
        label: impl Fn(usize) -> f32,
        workers: usize,
        seed: u64,
    ) -> Vec<Vec<u32>> {
        let shards = self.count(workers);
        let mut rows: Vec<u32> = (0..rows as u32).collect();
        if shards == 1 {
            return vec![rows];
        }
        match self {
            Self::Random => {
                random::shuffle(&mut random::stream(seed, Purpose::Sharding, [0, 0]), &mut rows);
            }
            Self::ByLabel => {
                let label = |row: &u32| label(*row as usize);
                rows.sort_by(|a, b| label(a).total_cmp(&label(b)));
            }
            Self::Contiguous | Self::Shared => {}
        }
        let mut rest = rows.as_slice();
        let cut = |shard| {
            let (own, later) = rest.split_at(share(rows.len(), shards, shard));
            rest = later;
            let mut own = own.to_vec();
            // File order lets a cyclic pass read memory forwards.
            if self == Self::Random {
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
                let shards = mode.split(&data, workers, 5);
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
        assert_eq!(Shard::Contiguous.split(&data, 2, 0), [vec![0, 1, 2, 3], vec![4, 5, 6]]);
        assert_eq!(Shard::ByLabel.split(&data, 2, 0), [vec![6, 5, 4, 3], vec![2, 1, 0]]);
        assert_eq!(Shard::Shared.split(&data, 2, 0), [vec![0, 1, 2, 3, 4, 5, 6]]);
        assert_eq!(Shard::ByLabel.split(&data, 1, 0), [vec![0, 1, 2, 3, 4, 5, 6]]);
        assert_ne!(Shard::Random.split(&data, 2, 0), Shard::Random.split(&data, 2, 1));
    }
}
