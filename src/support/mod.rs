//! What every layer may use: errors, spellings, files, memory, threads, random streams and MPI.

pub(crate) mod choice;
pub(crate) mod error;
pub(crate) mod files;
pub(crate) mod groups;
pub(crate) mod linalg;
pub(crate) mod machine;
pub(crate) mod memory;
pub(crate) mod named;
pub(crate) mod peers;
pub(crate) mod random;
pub(crate) mod text;
pub mod threads;
