//! Readers: from a file's text, or from the caller's arrays, to raw rows.

pub(super) mod column;
pub(super) mod file;
mod foreign;
pub(super) mod input;
mod libsvm;
mod lines;
pub(super) mod memory;
mod number;
pub(super) mod table;
mod truth;
pub(super) mod vocabulary;
mod zstd;
