//! Rows as text that reads back to the same bits.

use std::io::{self, Write};
use std::path::Path;

use rayon::prelude::*;

use crate::problem::data::{Dataset, DenseRows, SparseRows};
use crate::support::error::Result;
use crate::support::files::write_whole;

/// Values that one task spells, on average.
const TASK_VALUES: usize = 1 << 15;
/// Tasks whose text is in memory at once.
const WAVE_TASKS: usize = 64;

/// Writes dense rows as CSV with the label first, and sparse rows as LIBSVM, or `ratings` as triples.
pub(crate) fn export(data: &Dataset, ratings: bool, path: &Path) -> Result<()> {
    let line = |row, text: &mut Vec<u8>| match data {
        Dataset::Dense(dense) => csv_line(dense, row, text),
        Dataset::Sparse(sparse) if ratings => {
            let row = sparse.row(row);
            row.columns
                .iter()
                .for_each(|id| text.extend(itoa::Buffer::new().format(*id).bytes().chain([b','])));
            push_number(row.label, text);
            text.push(b'\n');
        }
        Dataset::Sparse(sparse) => libsvm_line(sparse, row, text),
    };
    write_whole(path, |out| write_lines(out, data.rows(), data.stored_values() / data.rows(), line))
}

/// Spells rows in parallel, and writes them in order.
fn write_lines(
    out: &mut dyn Write,
    rows: usize,
    values_per_row: usize,
    line: impl Fn(usize, &mut Vec<u8>) + Sync,
) -> io::Result<()> {
    let task_rows = TASK_VALUES.div_ceil(values_per_row + 1);
    let mut texts = vec![Vec::new(); WAVE_TASKS];
    for wave in (0..rows).step_by(WAVE_TASKS * task_rows) {
        texts.par_iter_mut().enumerate().for_each(|(task, slot)| {
            // Neighbouring vectors' lengths share a cache line.
            let mut text = std::mem::take(slot);
            text.clear();
            (wave + task * task_rows..rows).take(task_rows).for_each(|row| line(row, &mut text));
            *slot = text;
        });
        texts.iter().try_for_each(|text| out.write_all(text))?;
    }
    Ok(())
}

fn csv_line(dense: &DenseRows, row: usize, text: &mut Vec<u8>) {
    let (features, label) = dense.row(row);
    push_number(label, text);
    for &value in features {
        text.push(b',');
        push_number(value, text);
    }
    text.push(b'\n');
}

fn libsvm_line(sparse: &SparseRows, row: usize, text: &mut Vec<u8>) {
    push_number(sparse.row(row).label, text);
    let mut width = 0;
    for (column, value) in sparse.row(row).entries() {
        width = column + 1;
        push_entry(width, value, text);
    }
    // The format has no header, so only an entry can tell a reader of the last column.
    if row + 1 == sparse.rows() && width < sparse.features() {
        push_entry(sparse.features(), 0.0, text);
    }
    text.push(b'\n');
}

fn push_entry(index: usize, value: f32, text: &mut Vec<u8>) {
    text.push(b' ');
    text.extend_from_slice(itoa::Buffer::new().format(index).as_bytes());
    text.push(b':');
    push_number(value, text);
}

/// The shortest spelling that identifies `value`.
fn push_number(value: f32, text: &mut Vec<u8>) {
    let mut buffer = ryu::Buffer::new();
    let spelling = buffer.format_finite(value);
    text.extend_from_slice(spelling.strip_suffix(".0").unwrap_or(spelling).as_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::problem::data::SparsePiece;

    #[test]
    fn sparse_rows_count_from_one_and_keep_their_width() {
        let mut piece = SparsePiece::default();
        piece.push(-1.0, [(0, 0.1), (3, 2e-9)].into_iter());
        piece.push(1.0, [].into_iter());
        piece.push(1.0, [(1, 30.0)].into_iter());
        let file = tempfile::NamedTempFile::new().unwrap();
        export(&Dataset::Sparse(SparseRows::join(vec![piece], 9).unwrap()), false, file.path())
            .unwrap();
        let text = std::fs::read_to_string(file.path()).unwrap();
        assert_eq!(text, "-1 1:0.1 4:2e-9\n1\n1 2:30 9:0\n");
    }
}
