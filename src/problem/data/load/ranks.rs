//! Loading one rank's shard. It reads the source twice: for the rows' count and labels, then its own.

use std::sync::Arc;

use parking_lot::Mutex;
use xxhash_rust::xxh3::Xxh3Default;

use super::{Holdout, Loaded, Loading, Side};
use crate::core::sampling::Shard;
use crate::problem::data::read::input::STANDARD_INPUT;
use crate::problem::data::source::fetch::locate_year;
use crate::problem::data::{Dataset, Missing, RankShard, RowFilter, Source};
use crate::support::error::{Error, Result, refuse};
use crate::support::peers::Ranks;

/// Who keeps which rows.
#[derive(Clone, PartialEq)]
pub(crate) struct Sharding {
    pub shard: Shard,
    pub workers: usize,
    pub seed: u64,
}

impl Loading {
    /// Every rank must call it. The last `workers` ranks are the workers. `centres` says whether
    /// a label with a large offset will be centred.
    pub fn load_rank_shard(
        &self,
        ranks: Ranks,
        sharding: Sharding,
        centres: bool,
    ) -> Result<Loaded> {
        ranks.check_same("the data's content", &ranks.agree(self.digest())?)?;
        if sharding.shard == Shard::Shared {
            return ranks.agree(self.load());
        }
        let mut notes = Vec::new();
        let (sides, labels) = ranks.agree(self.sides_and_labels(centres))?;
        let (rank, size) = (ranks.0.rank(), ranks.0.size());
        let on_side =
            |side| -> Vec<usize> { (0..sides.len()).filter(|row| sides[*row] == side).collect() };
        let (training, held_out) =
            (on_side(Side::Train), [Side::Test, Side::Validation].map(on_side));
        let mut shards = sharding.shard.split(
            &sharding.shard.even_sizes(training.len(), sharding.workers),
            |row| labels[training[row]],
            self.classes,
            sharding.seed,
        );
        let shard = (rank + sharding.workers)
            .checked_sub(size)
            .map_or(Vec::new(), |worker| shards.swap_remove(worker));
        let mut places = shard.clone();
        places.sort_unstable();
        let own_places =
            |rows: &[usize]| (rank as u32..rows.len() as u32).step_by(size).collect::<Vec<u32>>();

        let mut kept = vec![false; sides.len()];
        places.iter().for_each(|place| kept[training[*place as usize]] = true);
        for rows in &held_out {
            own_places(rows).iter().for_each(|place| kept[rows[*place as usize]] = true);
        }
        let own_sides: Vec<Side> =
            sides.iter().zip(&kept).filter(|(_, kept)| **kept).map(|(side, _)| *side).collect();
        let own = Self { filter: RowFilter::Only(kept.into()), ..self.clone() }
            .read_source(self.most_rows(), &mut notes);
        let mut raw = ranks.agree(own.and_then(|raw| match raw.rows() == own_sides.len() {
            true => Ok(raw),
            false => Err(Error::data(&self.source, "it changed while it was being read")),
        }))?;
        if self.missing == Missing::Mean {
            ranks.agree(raw.fit_means(&own_sides, Some(ranks)))?;
        }
        let mut loaded = ranks.agree(
            self.open_held_out().and_then(|input| self.split(raw, &own_sides, input, notes)),
        )?;

        let shard = shard
            .iter()
            .map(|place| places.partition_point(|other| other < place) as u32)
            .collect();
        let describe = |data: &mut Dataset, all_rows, places, shard| {
            let all_values = ranks.gather(&data.stored_values()).iter().sum();
            data.set_rank_shard(RankShard { ranks, all_rows, all_values, places, shard });
        };
        describe(&mut loaded.train, training.len(), places, shard);
        for (data, rows) in [&mut loaded.test, &mut loaded.validation].into_iter().zip(&held_out) {
            if let Some(data) = data.as_mut().filter(|_| !rows.is_empty()) {
                describe(data, rows.len(), own_places(rows), Vec::new());
            }
        }
        self.finish(loaded)
    }

    /// Each row's side, and a label that sorts as the prepared one will.
    fn sides_and_labels(&self, centres: bool) -> Result<(Vec<Side>, Vec<f32>)> {
        let labels = Arc::new(Mutex::new(Vec::new()));
        let raw = Self { filter: RowFilter::LabelsOnly(labels.clone()), ..self.clone() }
            .read_source(self.most_rows(), &mut Vec::new())?;
        let mut labels: Vec<f32> =
            labels.lock().iter().map(|label| raw.recode.label.apply(*label)).collect();
        let of_label = raw.residuals.iter().find(|it| it.offset.column == raw.schema.features());
        if let Some(residuals) = of_label.filter(|it| centres && !it.is_minor) {
            for (row, label) in labels.iter_mut().enumerate() {
                *label = residuals.difference(row, *label) as f32;
            }
        }
        Ok((self.sides(labels.len())?, labels))
    }

    /// A hash of the files' bytes, which may lie at another path on each machine.
    fn digest(&self) -> Result<String> {
        let (mut hash, mut paths) = (Xxh3Default::new(), Vec::new());
        match &self.source {
            Source::File(path) => paths.push(path.clone()),
            Source::Year => paths.push(locate_year()?),
            Source::Synthetic(generator) => hash.update(generator.to_string().as_bytes()),
            Source::Memory(_) | Source::Objective(_) => unreachable!("ranks do not read these"),
        }
        for holdout in [&self.holdout, &self.validation] {
            if let Holdout::File(path) = holdout {
                paths.push(path.clone());
            }
        }
        for path in paths {
            if path.as_os_str() == STANDARD_INPUT
                || !std::fs::metadata(&path).map_err(Error::io(&path))?.is_file()
            {
                refuse!(
                    "--engine mpi needs a file that every rank can read, which {} is not",
                    path.display()
                );
            }
            std::fs::File::open(&path)
                .and_then(|mut file| std::io::copy(&mut file, &mut hash))
                .map_err(Error::io(&path))?;
        }
        Ok(format!("hash {:016x}", hash.digest()))
    }
}
