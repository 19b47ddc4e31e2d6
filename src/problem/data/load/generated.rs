//! Loading a generator's rows.

use super::raw::Raw;
use super::recode::{Recode, Relabel};
use super::slabs::RowSlabs;
use crate::problem::data::read::vocabulary::Vocabulary;
use crate::problem::data::{Generator, RowFilter, Schema};
use crate::support::error::{Error, Result};

pub(super) fn generate(
    generator: &Generator,
    wanted: usize,
    classes: bool,
    filter: &RowFilter,
) -> Result<Raw> {
    if classes && generator.makes_ratings() {
        return Err(Error::data(generator, "its labels are quantities, not classes"));
    }
    let labels = [if classes { 0.0 } else { -1.0 }, 1.0];
    let Some(pieces) = generator.generate_sparse(wanted, labels, filter) else {
        if classes && !filter.keeps_all() {
            return Err(Error::data(
                generator,
                "ranks can find its classes only in a file: see sgdlab data synth",
            ));
        }
        return from_slabs(generator.generate(wanted, filter)?, generator.features(), classes);
    };
    let mut schema = Schema::unnamed(generator.features());
    if classes {
        schema.classes = vec!["-1".into(), "1".into()];
    }
    Ok(Raw::sparse(pieces?, schema, Recode::default()))
}

fn from_slabs(mut slabs: RowSlabs, features: usize, classes: bool) -> Result<Raw> {
    let vocabulary = Vocabulary::growing();
    if classes {
        for label in slabs.labels_mut() {
            *label = vocabulary.class(&label.to_string()).map_err(Error::Data)?;
        }
    }
    let sorted = vocabulary.sort().unwrap_or_default();
    let schema = Schema { classes: sorted.values, ..Schema::unnamed(features) };
    Ok(Raw::dense(slabs, schema, Recode { label: Relabel::by(sorted.places), ..Recode::default() }))
}
