//! Rows: where they come from, and how they are prepared.
//!
//! A `source` names them. `read` or `synth` makes raw rows of it, which `load` splits into a training
//! and a test `dataset`. `prep` transforms those.

mod dataset;
mod interrupt;
mod load;
mod prep;
mod profile;
mod read;
mod schema;
mod source;
mod synth;

pub(crate) use dataset::{
    Components, Dataset, DenseRows, ExactRows, Moments, RankShard, RowFilter, SparsePiece,
    SparseRows,
};
pub(crate) use interrupt::Interrupt;
pub(crate) use load::fingerprint::Fingerprints;
pub(crate) use load::offset::Residuals;
pub use load::raw::Storage;
pub(crate) use load::{Holdout, Loaded, Loading, Sharding, Unlabelled};
pub use prep::Prep;
pub(crate) use prep::{Purpose, Transform, prepare, prepare_as};
pub use profile::{Conditioning, Labels, Profile, Scales, Sparsity};
pub use read::column::Column;
pub use read::table::Missing;
pub(crate) use schema::Schema;
pub use source::Source;
pub(crate) use source::fetch::{cached_year, locate_year};
pub use source::fetch::{fetch_year, verify_year};
pub use source::rows::Rows;
pub use synth::Generator;
pub(crate) use synth::export::export;
