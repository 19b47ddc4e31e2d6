//! An endless stream of passes over one shard.

use super::strata::Turn;
use crate::core::kernel::{Drawn, LOOKAHEAD, prefetch_far};
use crate::support::choice::words;
use crate::support::random::{self, Purpose, Random};

words! {
    /// The order in which a worker visits its rows.
    Order, "order" {
        /// A new random order on each pass.
        Shuffle,
        /// The same order on each pass.
        Cyclic,
        /// Independent draws, so that a row may repeat within a pass.
        Replacement,
        /// As `Shuffle`, but each batch has every class, or tenth of the labels, in about its share.
        Balanced,
        /// Runs of consecutive rows, of about 32 kB each, in a new random order on each pass.
        Blocks,
    }
}

impl Order {
    /// Whether any rows of a shard are as likely as any others to share a batch.
    pub(crate) fn is_exchangeable(self) -> bool {
        matches!(self, Self::Shuffle | Self::Replacement)
    }
}

/// Draws rows, shuffling as it goes. The stream does not depend on how it is cut into draws.
#[derive(Clone)]
pub(crate) struct Cursor {
    rows: Vec<u32>,
    order: Order,
    /// Empty unless the order is balanced.
    turns: Vec<Turn>,
    /// The rows in a block, if the order is by blocks.
    block_rows: usize,
    position: usize,
    rng: ShuffleRng,
    /// The places in `rows` that the next draws pick. They are rolled a draw early and prefetched,
    /// because the rows themselves keep pushing `rows` out of the cache.
    picks: Vec<u32>,
    /// From `head` on: the rows of the latest draw, then those ahead.
    queue: Vec<u32>,
    head: usize,
    drawn: usize,
    ahead: Ahead,
}

/// Who fetches a cursor's rows from main memory.
#[derive(Clone, Copy)]
pub(crate) enum Ahead {
    /// The kernels, as they go.
    Streaming,
    /// The engine, at a better moment. It is shown this many rows beyond each draw.
    Shown(usize),
    /// Of this many rows beyond each draw, the kernels fetch most and the engine the rest, so that
    /// memory stays busy while workers wait for each other.
    Divided(usize),
}

impl Ahead {
    /// The rows beyond a draw that the kernels see, and that are known at all.
    #[inline]
    fn reach(self) -> (usize, usize) {
        match self {
            Self::Streaming => (LOOKAHEAD, LOOKAHEAD),
            Self::Shown(more) => (0, more),
            Self::Divided(more) => (more - more.div_ceil(8), more),
        }
    }
}

/// The random numbers of one shard, from a new stream on each pass.
#[derive(Clone)]
struct ShuffleRng {
    seed: u64,
    shard: u64,
    pass: u64,
    position: usize,
    random: Random,
}

/// Picks are worked through in runs of this many, so that a large batch needs no copy of them.
const MOST_PICKS: usize = 64;
/// Long enough for the hardware to stream, as it does when rows are read in order.
const BLOCK_BYTES: usize = 32_000;
/// Shuffling has a cost for each visit, which tiny draws share by queueing this many at once.
const FEWEST_QUEUED: usize = 32;

impl Cursor {
    pub fn rows(&self) -> &[u32] {
        &self.rows
    }

    pub fn new(rows: Vec<u32>, order: Order, seed: u64, shard: usize, ahead: Ahead) -> Self {
        let shard = shard as u64;
        let random = random::stream(seed, Purpose::RowOrder, [shard, 0]);
        let rng = ShuffleRng { seed, shard, pass: 0, position: 0, random };
        let (turns, picks, queue) = Default::default();
        Self {
            rows,
            order,
            turns,
            block_rows: 1,
            position: 0,
            rng,
            picks,
            queue,
            head: 0,
            drawn: 0,
            ahead,
        }
    }

    /// Gives a balanced cursor the turns that `stratify` made of its rows.
    pub fn in_turns(self, turns: Vec<Turn>) -> Self {
        Self { turns, ..self }
    }

    /// Sizes the blocks for rows of this size.
    pub fn with_row_bytes(self, row_bytes: usize) -> Self {
        Self { block_rows: BLOCK_BYTES.div_ceil(row_bytes), ..self }
    }

    /// Moves on by `count` rows, running into the next pass if need be.
    #[inline]
    pub fn advance(&mut self, count: usize) {
        (self.head, self.drawn) = (self.head + self.drawn, count);
        let wanted = count + self.ahead.reach().1;
        if self.queue.len() < self.head + wanted {
            self.refill(wanted);
        }
    }

    fn refill(&mut self, wanted: usize) {
        self.queue.drain(..std::mem::take(&mut self.head));
        while self.queue.len() < wanted {
            match self.order {
                Order::Blocks => self.enqueue_block(),
                _ => self.enqueue((wanted - self.queue.len()).max(FEWEST_QUEUED)),
            }
        }
    }

    /// The rows of the latest [`advance`](Self::advance).
    #[inline]
    pub fn drawn(&self) -> Drawn<'_> {
        let (seen, known) = self.ahead.reach();
        let queue = &self.queue[self.head..self.queue.len().min(self.head + self.drawn + seen)];
        Drawn::first_of(queue, self.drawn, if seen == 0 { self.drawn } else { known })
    }

    /// The rows after those, if they are the engine's to fetch.
    #[inline]
    pub fn upcoming(&self) -> &[u32] {
        let ((seen, known), next) = (self.ahead.reach(), self.head + self.drawn);
        self.queue.get(next + seen..next + known).unwrap_or_default()
    }

    /// Queues the next block. `picks` holds those that this pass has yet to visit.
    fn enqueue_block(&mut self) {
        if self.picks.is_empty() {
            let ShuffleRng { seed, shard, pass, .. } = self.rng;
            self.picks.extend((0..self.rows.len() as u32).step_by(self.block_rows));
            random::shuffle(
                &mut random::stream(seed, Purpose::RowOrder, [shard, pass]),
                &mut self.picks,
            );
            self.rng.pass += 1;
        }
        let block = &self.rows[self.picks.pop().unwrap_or_default() as usize..];
        self.queue.extend_from_slice(&block[..self.block_rows.min(block.len())]);
    }

    /// Queues up to `wanted` rows, stopping at the end of the pass.
    fn enqueue(&mut self, wanted: usize) {
        let (start, len) = (self.position, self.rows.len());
        let mut count = wanted.min(len - start);
        if self.order == Order::Cyclic {
            self.queue.extend_from_slice(&self.rows[start..start + count]);
        } else {
            count = count.min(MOST_PICKS);
            self.roll(count);
            let (rows, picks) = (self.rows.as_mut_slice(), &self.picks[..count]);
            if self.order == Order::Shuffle {
                picks.iter().zip(start..).for_each(|(pick, at)| rows.swap(at, *pick as usize));
                self.queue.extend_from_slice(&rows[start..start + count]);
            } else if self.order == Order::Balanced {
                self.queue.extend(picks.iter().zip(&self.turns[start..]).map(|(pick, [at, _])| {
                    rows.swap(*at as usize, *pick as usize);
                    rows[*at as usize]
                }));
            } else {
                self.queue.extend(picks.iter().map(|pick| rows[*pick as usize]));
            }
            self.picks.drain(..count);
            self.roll(count);
        }
        self.position = if start + count == len { 0 } else { start + count };
    }

    /// Makes sure of `count` picks: Fisher and Yates's within the shard or a stratum, else any place.
    #[inline]
    fn roll(&mut self, count: usize) {
        let (rows, rng, order) = (self.rows.as_slice(), &mut self.rng, self.order);
        while self.picks.len() < count {
            let end = rows.len().min(rng.position + count - self.picks.len());
            let (mut random, rolled) = (rng.random.clone(), self.picks.len());
            self.picks.resize(rolled + end - rng.position, 0);
            for (pick, at) in self.picks[rolled..].iter_mut().zip(rng.position..) {
                let [first, end] = match order {
                    Order::Shuffle => [at, rows.len()],
                    Order::Balanced => self.turns[at].map(|place| place as usize),
                    _ => [0, rows.len()],
                };
                let place = first + random::below(&mut random, end - first);
                prefetch_far(&rows[place..=place]);
                *pick = place as u32;
            }
            (rng.position, rng.random) = (end, random);
            if end == rows.len() {
                (rng.pass, rng.position) = (rng.pass + 1, 0);
                rng.random = random::stream(rng.seed, Purpose::RowOrder, [rng.shard, rng.pass]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_pass_by_blocks_has_every_row_once_in_runs_and_in_a_new_order() {
        let cursor = Cursor::new((0..103).collect(), Order::Blocks, 0, 0, Ahead::Streaming);
        let mut cursor = cursor.with_row_bytes(BLOCK_BYTES / 10);
        let mut passes = [(); 2].map(|()| {
            cursor.advance(103);
            cursor.drawn().rows.to_vec()
        });
        assert_ne!(passes[0], passes[1]);
        for pass in &mut passes {
            assert!(pass.windows(2).all(|pair| pair[1] % 10 == 0 || pair[1] == pair[0] + 1));
            pass.sort_unstable();
            assert!(pass.iter().copied().eq(0..103));
        }
    }

    fn stream(order: Order, draw: usize, lookahead: usize) -> Vec<u32> {
        let mut cursor = Cursor::new((0..10).collect(), order, 3, 1, Ahead::Shown(lookahead));
        let mut rows = Vec::new();
        while rows.len() < 60 {
            cursor.advance(draw);
            rows.extend(cursor.drawn().rows);
        }
        rows
    }

    #[test]
    fn the_stream_is_the_same_however_it_is_drawn() {
        for order in [Order::Shuffle, Order::Cyclic, Order::Replacement] {
            for (draw, lookahead) in [(3, 0), (4, 16), (30, 1)] {
                assert_eq!(stream(order, draw, lookahead), stream(order, 1, 0));
            }
        }
    }

    #[test]
    fn each_shuffled_pass_is_a_new_permutation() {
        let rows = stream(Order::Shuffle, 4, 2);
        assert_ne!(rows[..10], rows[10..20]);
        for pass in rows.chunks(10) {
            assert!((0..10).all(|row| pass.contains(&row)));
        }
    }

    #[test]
    fn the_streams_never_change() {
        assert_eq!(stream(Order::Shuffle, 1, 0)[..14], [0, 2, 1, 9, 5, 4, 3, 7, 6, 8, 9, 3, 4, 6]);
        assert_eq!(
            stream(Order::Replacement, 1, 0)[..14],
            [0, 1, 0, 9, 2, 1, 8, 2, 5, 3, 3, 6, 4, 8]
        );
    }
}
