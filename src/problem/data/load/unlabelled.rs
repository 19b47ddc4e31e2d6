//! Loading rows for a trained model to predict.

use super::generated;
use super::recode::Relabel;
use crate::problem::data::read::input::Input;
use crate::problem::data::read::table::ReadFor;
use crate::problem::data::read::{file, memory};
use crate::problem::data::{
    Dataset, Residuals, RowFilter, Rows, Schema, Source, Storage, locate_year,
};
use crate::support::error::{Error, Result};

/// Rows that need no labels.
#[derive(Clone, Copy)]
pub(crate) enum Unlabelled<'a> {
    Source(&'a Source),
    /// Unlike those of a source, they may be borrowed.
    Rows(&'a Rows<'a>),
}

impl Unlabelled<'_> {
    /// Every row, as the features of `schema` and a label of zero. Also a file's [true labels](super::raw::Raw::truths).
    pub fn read(
        self,
        schema: &Schema,
        storage: Storage,
        ratings: bool,
        notes: &mut Vec<String>,
    ) -> Result<(Dataset, Vec<Residuals>, Vec<f64>)> {
        schema.check()?;
        let purpose = ReadFor { test: None, weight: None, ratings };
        let mut raw = match self {
            Self::Source(Source::File(path)) => {
                file::read_like(Input::open(path)?, schema, purpose, notes)?
            }
            Self::Source(Source::Objective(objective)) => {
                crate::support::error::refuse!("{objective} is an objective, and has no rows")
            }
            Self::Source(Source::Year) => {
                file::read_like(Input::open(&locate_year()?)?, schema, purpose, notes)?
            }
            Self::Source(Source::Memory(rows)) => {
                return Self::Rows(rows).read(schema, storage, ratings, notes);
            }
            Self::Rows(rows) => memory::read_like(rows, rows.to_string(), schema, purpose, notes)?,
            Self::Source(Source::Synthetic(generator)) => {
                if generator.features() != schema.features() {
                    let cause = format!(
                        "it has {} features, but the model has {}",
                        generator.features(),
                        schema.features()
                    );
                    return Err(Error::data(generator, cause));
                }
                generated::generate(generator, usize::MAX, false, &RowFilter::All)?
            }
        };
        raw.recode.label = Relabel::Zero;
        let storage = if raw.recode.has_categories() && storage == Storage::Auto {
            Storage::Sparse
        } else {
            storage
        };
        let mut residuals = std::mem::take(&mut raw.residuals);
        residuals.iter_mut().for_each(|it| it.fill_gaps(it.offset.mean_residual));
        let truths = std::mem::take(&mut raw.truths);
        Ok((raw.into_dataset(storage)?, residuals, truths))
    }
}
