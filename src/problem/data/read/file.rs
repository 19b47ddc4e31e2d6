//! Choosing the reader for a file, by what it holds and never by its name.

use std::path::Path;

use super::input::{Input, STANDARD_INPUT};
use super::lines::Lines;
use super::table::{Preamble, ReadFor, Start};
use super::{foreign, libsvm, table};
use crate::problem::data::load::raw::Raw;
use crate::problem::data::schema::Layout;
use crate::problem::data::{Loading, Schema};
use crate::support::error::{Error, Result};

/// At most `wanted` rows of training data.
pub(in crate::problem::data) fn read(
    path: &Path,
    loading: &Loading,
    wanted: usize,
    notes: &mut Vec<String>,
) -> Result<Raw> {
    let noted = notes.len();
    read_once(path, loading, wanted, 0, notes).or_else(|error| {
        // What looked like a trailing separator may be a column whose values start late.
        let can_reread = path != STANDARD_INPUT && path.is_file();
        let count = || with_start(Input::open(path)?, loading.ratings, table::count_late_columns);
        let Some(Ok(Some(columns))) = can_reread.then(count) else { return Err(error) };
        notes.truncate(noted);
        read_once(path, loading, wanted, columns, notes)
    })
}

fn read_once(
    path: &Path,
    loading: &Loading,
    wanted: usize,
    least_columns: usize,
    notes: &mut Vec<String>,
) -> Result<Raw> {
    with_start(Input::open(path)?, loading.ratings, |lines, start| {
        if start.preamble.is_none() && libsvm::recognize(&start.block) == Some(true) {
            if loading.ratings {
                return Err(Error::data(
                    lines.name(),
                    "this is LIBSVM, but --model mf needs a table of user, item and rating",
                ));
            }
            loading.refuse_table_flags(format_args!("{}, which is LIBSVM", lines.name()))?;
            return libsvm::read(lines, start.block, loading, wanted);
        }
        table::read(lines, Start { least_columns, ..start }, loading, wanted, notes)
    })
}

/// Rows laid out as `schema` says.
pub(in crate::problem::data) fn read_like(
    input: Input,
    schema: &Schema,
    purpose: ReadFor,
    notes: &mut Vec<String>,
) -> Result<Raw> {
    with_start(input, purpose.ratings, |lines, start| {
        let indexed = matches!(schema.layout, Layout::Indexed { .. });
        let is_libsvm = match libsvm::recognize(&start.block) {
            _ if start.preamble.is_some() => false,
            Some(is_libsvm) => is_libsvm,
            None if !indexed || purpose.test.is_some() || schema.features() > 1 => indexed,
            // The model has one feature. Only a header tells a column of it from labels of empty rows.
            None if libsvm::starts_with_label(&start.block) => {
                let cause = "these lone numbers may be the model's one feature, or LIBSVM labels of \
                             empty rows; put a name above a feature, or 1:0 after a label";
                return Err(Error::data(lines.name(), cause));
            }
            None => false,
        };
        if is_libsvm {
            return libsvm::read_like(lines, start.block, schema, purpose.test.is_some(), notes);
        }
        table::read_like(lines, start, schema, purpose, notes)
    })
}

/// If `read` fails on what looks like another format, the error names that format.
fn with_start<T>(
    input: Input,
    ratings: bool,
    read: impl FnOnce(Lines, Start) -> Result<T>,
) -> Result<T> {
    input.with_lines(|mut lines| {
        let mut block = lines.first_block()?;
        let preamble = Preamble::take(&mut lines, &mut block, ratings)?;
        let foreign = foreign::by_lines(&block).map(|cause| Error::data(lines.name(), cause));
        read(lines, Start { block, preamble, least_columns: 0 })
            .map_err(|error| foreign.unwrap_or(error))
    })
}
