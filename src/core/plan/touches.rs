//! How often the steps of a run touch each block of a sparse model.
//!
//! A block pays its penalty only when it is touched, so it must pay it divided by this chance.

use std::collections::HashMap;

use super::{BatchPlan, Plan};
use crate::core::kernel::Drawn;
use crate::core::objective::{Objective, Outline, Touched};
use crate::core::sampling::{Ahead, Order};
use crate::core::step::Weights;

/// In an order with no formula, passes are drawn until they hold this many values.
const SAMPLED_VALUES: usize = 200_000;
/// A chance of missing a block that is below this changes no f32 rate.
const NEGLIGIBLE: f64 = 1e-9;

/// Batches of one size from one shard, and their share of the steps.
struct Stream {
    shard: usize,
    batch: usize,
    /// Every batch that is drawn from the shard is a multiple of this.
    unit: usize,
    share: f64,
}

/// Memory for counting, so that a shard costs only its non-zeros.
struct Room {
    touched: Touched,
    /// For each block: the place of its latest use, and its count.
    uses: Vec<(usize, usize)>,
}

/// A run whose touches are to be worked out.
pub(crate) struct Touches<'a> {
    pub batch_plan: &'a BatchPlan,
    pub weights: &'a Weights,
    pub objective: &'a dyn Objective,
    pub outline: Outline<'a>,
}

impl Touches<'_> {
    /// For each block, the share of all applications of the rule that touch it. Under MPI every rank
    /// must call it.
    pub fn chances(&self, plan: &Plan) -> Vec<f64> {
        let (outline, blocks) = (&self.outline, self.outline.shape.blocks);
        let is_round = plan.strategy.is_lockstep() && plan.method.local.is_none();
        if plan.replay.as_ref().is_some_and(|record| record.content.arrivals.is_none()) {
            let batch = self.batch_plan.rows_per_step(plan);
            let is_whole = batch >= outline.rows as f64;
            let chance =
                |used: &f64| if is_whole { 1.0 } else { -(batch * (-used).ln_1p()).exp_m1() };
            return self.objective.block_use().iter().map(chance).collect();
        }
        let shards = match outline.rank_shard {
            Some((ranks, own)) => {
                let worker = ranks.0.rank().checked_sub(ranks.0.size() - plan.workers);
                (0..plan.workers)
                    .map(|at| if Some(at) == worker { own.to_vec() } else { Vec::new() })
                    .collect()
            }
            None => self.batch_plan.shards(plan, outline),
        };
        // In a round, a block is missed only if every worker misses it: logarithms make that a sum.
        let mut sums = vec![0.0; blocks];
        let mut room = Room { touched: Touched::among(blocks), uses: vec![(0, 0); blocks] };
        for stream in self.streams(plan, shards.len(), is_round) {
            let rows = &shards[stream.shard];
            if !rows.is_empty() {
                self.each_chance(plan, &stream, rows, &mut room, |block, chance| {
                    sums[block] += if is_round { (-chance).ln_1p() } else { stream.share * chance };
                });
            }
        }
        outline.sum_over_ranks(&mut sums);
        if is_round {
            sums.iter_mut().for_each(|sum| *sum = -sum.exp_m1());
        }
        sums
    }

    fn streams(&self, plan: &Plan, shards: usize, is_round: bool) -> Vec<Stream> {
        if shards == 1 && is_round {
            let batch = self.batch_plan.total_batch();
            return vec![Stream { shard: 0, batch, unit: batch, share: 1.0 }];
        }
        let common = self.batch_plan.batches.iter().copied().fold(0, gcd);
        let mut streams: Vec<Stream> = Vec::new();
        for (worker, batch) in self.batch_plan.batches.iter().copied().enumerate() {
            // A difference is weighted with its penalty in it. A gradient gets that afterwards.
            let is_weighted = plan.method.local.is_some() && !plan.method.protocol.has_own_models();
            let share =
                if is_weighted { &self.weights.shares } else { &self.weights.arrivals }[worker];
            match streams.last_mut().filter(|last| shards == 1 && last.batch == batch) {
                Some(alike) => alike.share += share,
                None => {
                    let unit = if shards == 1 { common } else { batch };
                    streams.push(Stream { shard: worker % shards, batch, unit, share });
                }
            }
        }
        streams
    }

    /// Calls `each` with every block that a shard's `rows` use, and the share of its batches that do.
    fn each_chance(
        &self,
        plan: &Plan,
        &Stream { shard, batch, unit, .. }: &Stream,
        rows: &[u32],
        room: &mut Room,
        mut each: impl FnMut(usize, f64),
    ) {
        let (outline, size) = (&self.outline, rows.len());
        // Over many passes, batches start equally often at every multiple of this.
        let spacing = gcd(size, unit);
        if !plan.order.is_exchangeable() {
            let passes = SAMPLED_VALUES.div_ceil(size * (1 + outline.values_per_row));
            let passes = if plan.order == Order::Cyclic { 1 } else { passes };
            let mut cursor =
                self.batch_plan.cursor(plan, outline, shard, rows.to_vec(), Ahead::Streaming);
            cursor.advance(passes * size);
            let starts = (passes * size / spacing) as f64;
            let order = cursor.drawn().rows;
            let windows = Windows { len: batch.min(size), spacing };
            return self.count_windows(order, windows, room, |block, count| {
                each(block, count as f64 / starts)
            });
        }
        let mut known = HashMap::new();
        let mut by_users = |block, users: usize| {
            let missed = known.entry(users).or_insert_with(|| match plan.order {
                Order::Replacement => (1.0 - users as f64 / size as f64).powf(batch as f64),
                _ => missed_in_shuffle(size, users, batch, spacing),
            });
            each(block, 1.0 - *missed);
        };
        // The objective sums its counts over all the ranks, and a server would not join in.
        if size == outline.rows && outline.rank_shard.is_none() {
            let used =
                self.objective.block_use().iter().enumerate().filter(|(_, used)| **used > 0.0);
            used.for_each(|(block, used)| by_users(block, (used * size as f64).round() as usize));
        } else {
            self.count_windows(rows, Windows { len: 1, spacing: 1 }, room, by_users);
        }
    }

    /// Calls `each` with every block that a ring of rows uses, and how many `windows` on it do.
    fn count_windows(
        &self,
        ring: &[u32],
        Windows { len, spacing }: Windows,
        room: &mut Room,
        mut each: impl FnMut(usize, usize),
    ) {
        let (Room { touched, uses }, mut used) = (room, Vec::new());
        // The ring's last rows come first too, so that the first windows know what they have had.
        let places = (ring.len() - len..ring.len()).zip(&ring[ring.len() - len..]);
        for (place, row) in places.chain((ring.len()..).zip(ring)) {
            touched.clear();
            let drawn = Drawn::alone(std::slice::from_ref(row));
            self.objective.touch(drawn, touched);
            for block in touched.blocks().iter().map(|block| *block as usize) {
                let (last, count) = &mut uses[block];
                if place >= ring.len() {
                    used.extend((*count == 0).then_some(block));
                    // The windows in which this is the block's first use.
                    *count += place / spacing - (*last).max(place - len) / spacing;
                }
                *last = place;
            }
        }
        used.sort_unstable();
        used.dedup();
        used.into_iter().for_each(|block| each(block, std::mem::take(&mut uses[block]).1));
    }
}

/// Runs of `len` rows that start at every multiple of `spacing`.
struct Windows {
    len: usize,
    spacing: usize,
}

/// The chance that a batch has none of the `users` among a shard's `size` rows, which are shuffled
/// anew for each pass. A batch that runs on into the next pass is two independent draws.
fn missed_in_shuffle(size: usize, users: usize, batch: usize, spacing: usize) -> f64 {
    if batch > size {
        return 0.0;
    }
    // The chance that so many distinct rows miss them, as long as it matters.
    let mut missed = vec![1.0];
    while missed.len() <= batch && missed[missed.len() - 1] > NEGLIGIBLE {
        let left = size + 1 - missed.len();
        missed.push(missed[missed.len() - 1] * left.saturating_sub(users) as f64 / left as f64);
    }
    let of = |rows: usize| missed.get(rows).copied().unwrap_or(0.0);
    let heads = (spacing..batch.min(missed.len())).step_by(spacing);
    let split: f64 = heads.map(|head| of(head) * of(batch - head)).sum();
    (of(batch) * ((size - batch) / spacing + 1) as f64 + split) / (size / spacing) as f64
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}
