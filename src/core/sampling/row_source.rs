//! One worker's supply of rows, under any shard mode.

use std::sync::Arc;

use parking_lot::Mutex;

use super::Cursor;
use crate::core::kernel::Drawn;

#[derive(Clone)]
pub(crate) struct RowSource {
    pub supply: Supply,
    worker: usize,
    /// How many rows it had drawn before the latest draw, and with it.
    drawn: [u64; 2],
}

#[derive(Clone)]
pub(crate) enum Supply {
    /// The worker's own shard.
    Own(Cursor),
    /// A shared stream that the workers draw from in a fixed order. Each follows a copy of it, and
    /// skips the others' rows, which costs less than a lock.
    InTurn { cursor: Cursor, before: usize, round: usize, count: usize },
    /// A shared stream that the workers draw from in any order. `rows` has the `count` that were
    /// drawn, then any that this draw brought into sight.
    Shared { cursor: Arc<Mutex<Cursor>>, rows: Vec<u32>, count: usize },
    /// The rows that a server in another process drew for this job.
    Given(Vec<u32>),
    /// Placeholders, for an objective that has no rows.
    Samples(Vec<u32>),
}

impl RowSource {
    pub fn new(worker: usize, supply: Supply) -> Self {
        Self { supply, worker, drawn: [0; 2] }
    }

    /// Its rows in no order, unless it shares them all.
    pub fn shard(&self) -> Option<&[u32]> {
        if let Supply::Own(cursor) = &self.supply { Some(cursor.rows()) } else { None }
    }

    #[inline(always)]
    pub fn advance(&mut self, wanted: usize) {
        self.advance_with(wanted, None);
    }

    /// A copy of the stream that it shares, if it does. Workers on one thread can draw from that without a lock.
    pub fn stream(&self) -> Option<Cursor> {
        if let Supply::Shared { cursor, .. } = &self.supply {
            Some(cursor.lock().clone())
        } else {
            None
        }
    }

    #[inline(always)]
    pub fn advance_with(&mut self, wanted: usize, stream: Option<&mut Cursor>) {
        self.drawn = [self.drawn[1], self.drawn[1] + wanted as u64];
        match &mut self.supply {
            Supply::Own(cursor) => cursor.advance(wanted),
            Supply::Given(_) => {}
            Supply::Samples(rows) => rows.resize(wanted, 0),
            Supply::InTurn { cursor, round, count, .. } => {
                cursor.advance(*round);
                *count = wanted;
            }
            Supply::Shared { cursor, rows, count } => {
                let mut locked;
                let cursor = match stream {
                    Some(stream) => stream,
                    None => {
                        locked = cursor.lock();
                        &mut *locked
                    }
                };
                cursor.advance(wanted);
                rows.clear();
                rows.extend_from_slice(cursor.drawn().rows);
                let upcoming = cursor.upcoming();
                rows.extend_from_slice(&upcoming[upcoming.len().saturating_sub(wanted)..]);
                *count = wanted;
            }
        }
    }

    /// The rows of the latest [`advance`](Self::advance).
    #[inline(always)]
    pub fn drawn(&self) -> Drawn<'_> {
        let drawn = match &self.supply {
            Supply::Own(cursor) => cursor.drawn(),
            Supply::Given(rows) | Supply::Samples(rows) => Drawn::alone(rows),
            Supply::InTurn { cursor, before, count, .. } => cursor.drawn().slice(*before, *count),
            Supply::Shared { rows, count, .. } => Drawn::alone(&rows[..*count]),
        };
        drawn.from((self.worker, self.drawn[0]))
    }

    /// Rows of a coming job, if they are the engine's to fetch.
    #[inline(always)]
    pub fn upcoming(&self) -> &[u32] {
        match &self.supply {
            Supply::Own(cursor) => cursor.upcoming(),
            Supply::Given(_) | Supply::Samples(_) => &[],
            Supply::InTurn { cursor, before, count, .. } => {
                cursor.upcoming().get(*before..before + count).unwrap_or_default()
            }
            Supply::Shared { rows, count, .. } => &rows[*count..],
        }
    }
}
