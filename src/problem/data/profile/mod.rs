//! What a data set is like, before any preparation.

mod advice;
mod columns;
mod conditioning;
mod labels;
mod scales;
mod sparsity;

use serde::Serialize;

use self::columns::Columns;
pub use self::conditioning::Conditioning;
pub use self::labels::Labels;
pub use self::scales::Scales;
pub use self::sparsity::Sparsity;
use super::{Dataset, ExactRows, Loaded, Source};
use crate::support::error::Result;

const FORMAT: u32 = 1;

/// The raw training rows, measured. It serializes as the JSON that `sgdlab data info --json` prints.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Profile {
    /// The version of this layout.
    pub format: u32,
    /// Where the rows came from.
    pub data: String,
    /// Whether they were generated.
    pub synthetic: bool,
    /// Whether only their non-zeros are stored.
    pub sparse: bool,
    /// Training rows.
    pub rows: usize,
    /// Columns, apart from the label.
    pub features: usize,
    /// Test rows, which no other figure covers.
    pub test_rows: Option<usize>,
    /// What is to be predicted.
    pub labels: Labels,
    /// The sizes of columns and rows.
    pub scales: Scales,
    /// None if it would be slow to find, or if every column is constant.
    pub conditioning: Option<Conditioning>,
    /// How much the rows' updates collide.
    pub sparsity: Sparsity,
    /// What the figures mean for training, in sentences whose wording may change.
    pub advice: Vec<String>,
    /// What the user should know about how the rows were read.
    pub notes: Vec<String>,
}

impl Profile {
    pub(crate) fn of(source: &Source, mut loaded: Loaded) -> Result<Self> {
        // It describes the rows as they are stored, each once.
        *loaded.train.weights_mut() = None;
        loaded.residuals[0].retain(|it| !it.is_minor);
        let (data, [residuals, ..]) = (&loaded.train, &loaded.residuals);
        let exact = ExactRows { residuals, ..ExactRows::of(data) };
        let columns = Columns::of(exact)?;
        let mut profile = Self {
            format: FORMAT,
            data: source.to_string(),
            synthetic: source.is_synthetic(),
            sparse: data.is_sparse(),
            rows: data.rows(),
            features: data.features(),
            test_rows: loaded.test.as_ref().map(Dataset::rows),
            labels: Labels::of(data, residuals, &loaded.schema),
            scales: Scales::of(data, &columns),
            conditioning: Conditioning::if_cheap(exact)?,
            sparsity: Sparsity::of(data, &columns),
            advice: Vec::new(),
            notes: loaded.notes,
        };
        profile.advice = advice::on(&profile);
        Ok(profile)
    }
}

/// Visits a row's non-zeros with their columns, so that no measure depends on the storage.
fn for_nonzeros(data: &Dataset, row: usize, mut visit: impl FnMut(usize, f32)) {
    data.entries(row, |column, value| {
        if value != 0.0 {
            visit(column, value);
        }
    });
}
