//! Which worker sees which rows, and in what order.

mod cursor;
mod dirichlet;
mod row_source;
mod shard;
mod strata;

pub use cursor::Order;
pub(crate) use cursor::{Ahead, Cursor};
pub(crate) use row_source::{RowSource, Supply};
pub use shard::Shard;
pub(crate) use shard::share;
pub(crate) use strata::stratify;
