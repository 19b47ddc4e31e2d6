//! The rows that a saved model has been trained on, so that a run which continues it is not scored on them.

use std::path::Path;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::problem::data::{Dataset, Holdout, Loaded, Loading};
use crate::support::error::Result;
use crate::support::files::read_stored;

/// The hashes that a model keeps of its training rows.
const KEPT: usize = 64;
/// Roughly how many it chooses them from.
const SAMPLED: usize = 4096;

/// One training's rows, as a bottom-k sketch, which finds them again in any order, storage or file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Training {
    /// The least hashes of the training rows, in order.
    rows: Vec<u32>,
    /// The sum of the hashes of each held-out set.
    held_out: Vec<u32>,
    /// The flags that split the rows.
    split: String,
}

/// The lineage of the model that is saved at `path`.
pub(super) fn read(path: &Path) -> Result<Vec<Training>> {
    #[derive(Deserialize)]
    struct Saved {
        #[serde(default)]
        lineage: Vec<Training>,
    }
    read_stored(path, "model", u32::MAX).map(|saved: Saved| saved.lineage)
}

/// A problem's rows, before they are prepared.
pub(super) struct Split {
    pub training: Training,
    /// The flag and the sum of hashes of each set that was drawn from the data.
    drawn: Vec<(&'static str, u32)>,
    /// The least hashes of those sets and the training rows together.
    rows: Vec<u32>,
}

impl Split {
    /// Every rank must call it.
    pub fn of(loaded: &Loaded, loading: &Loading) -> Self {
        let bound = (f64::from(u32::MAX) * SAMPLED as f64 / loaded.train.all_rows() as f64) as u32;
        let (_, mut all) = sample(&loaded.train, bound);
        let mut rows = singles(all.clone());
        rows.truncate(KEPT);
        let (mut drawn, mut flags, mut split_seed) = (Vec::new(), Vec::new(), None);
        for (flag, holdout, data) in [
            ("--test-fraction", &loading.holdout, &loaded.test),
            ("--validation-fraction", &loading.validation, &loaded.validation),
        ] {
            let (Holdout::Fraction { share, seed }, Some(data)) = (holdout, data) else { continue };
            let (sum, hashes) = sample(data, bound);
            drawn.push((flag, sum));
            all.extend(hashes);
            flags.push(format!("{flag} {share}"));
            split_seed = Some(format!("--split-seed {seed}"));
        }
        flags.extend(split_seed);
        let held_out = drawn.iter().map(|(_, sum)| *sum).collect();
        Self {
            training: Training { rows, held_out, split: flags.join(" ") },
            drawn,
            rows: singles(all),
        }
    }

    /// Why a model with this `lineage` cannot be scored on the held-out rows, if it cannot.
    ///
    /// A model of an earlier release has none, so only the user can say how its rows were split.
    pub fn leak(&self, lineage: &[Training], is_seed_given: bool) -> Option<String> {
        if lineage.is_empty() && !is_seed_given {
            return self.drawn.first().map(|(flag, _)| {
                format!(
                    "it does not record which rows it was trained on, so {flag} may hold out some of them; \
                     give the fractions that it was trained with, and its seed (0 by default) as --split-seed"
                )
            });
        }
        lineage.iter().filter(|earlier| self.shares_rows_with(earlier)).find_map(|earlier| {
            let (flag, _) = self.drawn.iter().find(|(_, sum)| !earlier.held_out.contains(sum))?;
            let remedy = match &*earlier.split {
                "" => "it held none out, so".to_owned(),
                split if split == self.training.split => {
                    "the data has changed since, so".to_owned()
                }
                split => format!("split the same data as it did, with {split}, or"),
            };
            Some(format!(
                "{flag} would hold out rows that it was trained on; {remedy} give new rows to {}",
                flag.trim_end_matches("-fraction")
            ))
        })
    }

    /// Whether over a quarter of either's rows are the other's. Fewer may be equal by chance.
    fn shares_rows_with(&self, earlier: &Training) -> bool {
        // Both samples are complete up to here.
        let end = self.rows.last().min(earlier.rows.last());
        let [own, theirs] = [&self.rows, &earlier.rows]
            .map(|rows| &rows[..rows.partition_point(|hash| Some(hash) <= end)]);
        let shared = theirs.iter().filter(|hash| own.binary_search(hash).is_ok()).count();
        4 * shared > own.len().min(theirs.len())
    }
}

/// The sum of the rows' hashes, and those up to `bound`.
fn sample(data: &Dataset, bound: u32) -> (u32, Vec<u32>) {
    let hash = |row| {
        let mut sum = 0_u64;
        data.entries(row, |column, x| {
            // A zero of either sign adds nothing, as if it were not stored.
            let weight = (column as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let weight = (weight ^ (weight >> 31)) | 1;
            sum = sum.wrapping_add(weight.wrapping_mul((x + 0.0).to_bits().into()));
        });
        xxh3_64(bytemuck::cast_slice(&[sum, data.label(row).to_bits().into()])) as u32
    };
    let mut hashes: Vec<u32> =
        (0..data.rows()).into_par_iter().with_min_len(1024).map(hash).collect();
    let sum = hashes.iter().copied().fold(0, u32::wrapping_add);
    hashes.retain(|hash| *hash <= bound);
    let (sums, hashes): (Vec<_>, Vec<_>) =
        data.gather_from_ranks((sum, hashes)).into_iter().unzip();
    (sums.into_iter().fold(0, u32::wrapping_add), hashes.concat())
}

/// The hashes that occur once, in order. A row that recurs would turn up in new data too.
fn singles(mut hashes: Vec<u32>) -> Vec<u32> {
    hashes.sort_unstable();
    hashes.chunk_by(u32::eq).filter(|run| run.len() == 1).map(|run| run[0]).collect()
}
