//! Rows that come from no file: a generator's, or the caller's arrays.

use ndarray::{ArrayView1, ArrayView2};

use crate::data::raw::Raw;
use crate::data::recode::{Recode, Relabel};
use crate::data::slabs::RowSlabs;
use crate::data::vocabulary::Vocabulary;
use crate::data::{DenseRows, Generator, RowFilter, Schema};
use crate::error::{Error, Result};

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
        return from_pile(generator.generate(wanted, filter)?, generator.features(), classes);
    };
    let mut schema = Schema::unnamed(generator.features());
    if classes {
        schema.classes = vec!["-1".into(), "1".into()];
    }
    Ok(Raw::sparse(pieces?, schema, Recode::default()))
}

pub(super) fn copy_arrays(
    features: ArrayView2<f32>,
    labels: ArrayView1<f32>,
    wanted: usize,
    classes: bool,
) -> Result<Raw> {
    let (rows, width) = features.dim();
    if rows != labels.len() {
        return Err(Error::Data(format!(
            "there are {rows} rows of features but {} labels",
            labels.len()
        )));
    }
    if features.is_empty() {
        return Err(Error::Data(format!("the features are empty: {rows} rows of {width} columns")));
    }
    let rows = rows.min(wanted);
    DenseRows::check_fits(rows, width)?;
    let mut slabs = RowSlabs::new(width);
    let stride = slabs.stride();
    slabs.append(rows, |run, floats| {
        for (row, out) in run.zip(floats.chunks_exact_mut(stride)) {
            features.row(row).assign_to(&mut out[..width]);
            out[width] = labels[row];
            if let Some(at) = out.iter().position(|value| !value.is_finite()) {
                let place = if at == width {
                    format!("labels[{row}]")
                } else {
                    format!("features[[{row}, {at}]]")
                };
                return Err(Error::data(place, format!("{} is not a finite number", out[at])));
            }
        }
        Ok(())
    })?;
    from_pile(slabs, width, classes)
}

fn from_pile(mut slabs: RowSlabs, features: usize, classes: bool) -> Result<Raw> {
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
