//! Vector loops, and the choice at run time of the instructions that they use.

mod cells;
pub(crate) mod dense;
mod floats;
pub(crate) mod lanes;
mod level;
mod lines;
mod prefetch;
pub(crate) mod primitives;
mod registers;
mod rows;
pub(crate) mod sparse;
mod state;
mod state_lines;
mod vectors;

pub(crate) use cells::{AtomicFloat, FloatCell, InPlace, TALLY, cells, count_commit, tallied};
pub(crate) use floats::{Floats, LANES, Lanes, padded, vectors, vectors_mut};
pub use level::VectorLevel;
pub(crate) use level::{Kernels, vectorized};
pub(crate) use lines::{Lines, SharedLines};
pub(crate) use prefetch::{Drawn, LOOKAHEAD, prefetch_at, prefetch_far, prefetch_near};
pub(crate) use rows::{DenseView, RowView};
pub(crate) use state::{AtomicPair, PlainState, SharedState, State};
pub(crate) use state_lines::{SharedPart, StateLines};
