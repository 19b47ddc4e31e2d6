//! Stored runs and what they show, in numbers, sentences and tables. Nothing here runs or draws.

pub(crate) mod analysis;
pub(crate) mod export;
pub(crate) mod factors;
pub(crate) mod folder;
mod kind;
pub(crate) mod lock;
mod outdated;
pub(crate) mod quantities;
pub(crate) mod selection;
pub(crate) mod sheets;
mod shelf;
pub(crate) mod summary;
mod surface;
pub(crate) mod tables;

pub(crate) use folder::{Contents, Folder, Manifest, StoredRun, Timing};
pub use kind::{RankBy, StudyKind};
pub(crate) use surface::Surface;
