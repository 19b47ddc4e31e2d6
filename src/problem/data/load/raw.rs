//! Rows as a reader leaves them, and splitting them into training and test sets of either storage.

use rayon::prelude::*;

use super::recode::{self, Expansion, Recode, Relabel};
use super::slabs::{RowSlabs, SLABS_IN_FLIGHT};
use super::split::Side;
use crate::problem::data::schema::{Layout, describe};
use crate::problem::data::{Dataset, DenseRows, Residuals, Schema, SparsePiece, SparseRows};
use crate::support::choice::words;
use crate::support::error::{Error, Result};
use crate::support::memory;
use crate::support::peers::Ranks;

words! {
    /// How rows are kept in memory.
    Storage, "storage" {
        /// Tables are dense, unless --one-hot makes them mostly zeros. LIBSVM is sparse, unless more than half its values are not zero.
        Auto,
        /// Every value.
        Dense,
        /// Only the values that are not zero, so that a step costs no more than those.
        Sparse,
    }
}

/// Rows, in parts that are freed one by one as the final sets fill.
pub(in crate::problem::data) struct Raw {
    parts: Vec<Part>,
    pub schema: Schema,
    pub recode: Recode,
    /// What [`Storage::Auto`] means for these rows.
    pub auto_storage: Storage,
    pub residuals: Vec<Residuals>,
    /// One for each row, if they have any.
    pub weights: Option<Vec<f64>>,
    /// The weights' place among a training table's columns.
    pub weight_column: Option<usize>,
    /// Of rows to predict: each one's label, as `read/truth.rs` gives it.
    /// Empty if they have none.
    pub truths: Vec<f64>,
}

enum Part {
    /// With how many of its rows are in use.
    Dense(DenseRows, usize),
    Sparse(SparsePiece),
}

impl Part {
    fn rows(&self) -> usize {
        match self {
            Self::Dense(_, rows) => *rows,
            Self::Sparse(piece) => piece.rows(),
        }
    }
}

impl Raw {
    pub fn dense(slabs: RowSlabs, schema: Schema, recode: Recode) -> Self {
        let parts = slabs.into_slabs().map(|(slab, rows)| Part::Dense(slab, rows)).collect();
        Self::of(parts, schema, recode, Storage::Dense)
    }

    pub fn sparse(pieces: Vec<SparsePiece>, schema: Schema, recode: Recode) -> Self {
        let parts = pieces.into_iter().map(Part::Sparse).collect();
        Self::of(parts, schema, recode, Storage::Sparse)
    }

    fn of(parts: Vec<Part>, schema: Schema, recode: Recode, auto_storage: Storage) -> Self {
        let (residuals, weights, weight_column, truths) = Default::default();
        Self { parts, schema, recode, auto_storage, residuals, weights, weight_column, truths }
    }

    pub fn rows(&self) -> usize {
        self.parts.iter().map(Part::rows).sum()
    }

    /// Sets what fills a table's missing values, from its training rows alone.
    pub(super) fn fit_means(&mut self, sides: &[Side], ranks: Option<Ranks>) -> Result<()> {
        let features = self.schema.features();
        let Layout::Table { columns, means } = &mut self.schema.layout else { return Ok(()) };
        let slabs = self.parts.iter().filter_map(|part| match part {
            Part::Dense(slab, rows) => Some((0..*rows).map(|row| slab.row(row).0)),
            Part::Sparse(_) => None,
        });
        let weights = (0..sides.len()).map(|row| self.weights.as_ref().map_or(1.0, |all| all[row]));
        let training =
            slabs.flatten().zip(weights).zip(sides).filter(|(_, side)| **side == Side::Train);
        *means = recode::means(&self.recode, training.map(|(row, _)| row), features, ranks)
            .map_err(|input| {
                let mut inputs =
                    columns.iter().enumerate().filter(|(_, field)| field.role.is_input());
                let (at, field) = inputs.nth(input).expect("every input is a column");
                let cause = format!(
                    "no training row has a value, so there is no mean; give --drop {}",
                    at + 1
                );
                Error::data(describe(at, &field.name), cause)
            })?;
        Ok(())
    }

    fn is_stored_sparse(&self, storage: Storage) -> bool {
        let (inputs, features) = (self.recode.places.len(), self.schema.features());
        let is_mostly_zeros = self.recode.has_categories() && features >= (10 * inputs).max(100);
        match storage {
            Storage::Auto => self.auto_storage == Storage::Sparse || is_mostly_zeros,
            named => named == Storage::Sparse,
        }
    }

    /// Takes the residuals of the rows on each of the [`SIDES`].
    pub(super) fn split_residuals(&mut self, sides: &[Side]) -> [Vec<Residuals>; 3] {
        let all = std::mem::take(&mut self.residuals);
        SIDES.map(|side| all.iter().map(|column| column.of_rows(rows_on(sides, side))).collect())
    }

    /// Every row, in one set.
    pub fn into_dataset(self, storage: Storage) -> Result<Dataset> {
        let sides = vec![Side::Train; self.rows()];
        let [all, ..] = self.split(&sides, storage)?;
        Ok(all)
    }

    /// The rows on each of the [`SIDES`], in their order here. `sides` has one entry a row.
    pub(super) fn split(mut self, sides: &[Side], storage: Storage) -> Result<[Dataset; 3]> {
        let weights = self.weights.take();
        let mut sets = self.split_rows(sides, storage)?;
        for (set, side) in sets.iter_mut().zip(SIDES) {
            *set.weights_mut() =
                weights.as_ref().map(|all| rows_on(sides, side).map(|row| all[row]).collect());
        }
        Ok(sets)
    }

    fn split_rows(self, mut sides: &[Side], storage: Storage) -> Result<[Dataset; 3]> {
        let is_sparse = self.is_stored_sparse(storage);
        let splitter = Splitter {
            recode: &self.recode,
            expansion: self.recode.expansion(self.schema.means()),
            features: self.schema.features(),
        };
        let counts = SIDES.map(|side| count(sides, side));
        let grows = self.recode.has_categories() || matches!(self.parts[..], [Part::Sparse(_), ..]);
        let with_sides = |part: Part| {
            let sides = sides.split_off(..part.rows()).expect("every row has a side");
            (part, sides)
        };
        let parts = self.parts.into_iter().map(with_sides).collect();
        if is_sparse {
            return splitter.split_sparse(parts);
        }
        if grows {
            DenseRows::check_fits(counts.iter().sum(), splitter.features)
                .map_err(|cause| Error::Data(format!("{cause}; give --storage sparse")))?;
        }
        splitter.split_dense(parts, counts)
    }
}

const SIDES: [Side; 3] = [Side::Train, Side::Test, Side::Validation];

fn count(sides: &[Side], wanted: Side) -> usize {
    sides.iter().filter(|&&side| side == wanted).count()
}

fn rows_on(sides: &[Side], wanted: Side) -> impl Iterator<Item = usize> {
    (0..sides.len()).filter(move |&row| sides[row] == wanted)
}

struct Splitter<'a> {
    recode: &'a Recode,
    expansion: Option<Expansion<'a>>,
    features: usize,
}

impl Splitter<'_> {
    /// Calls `each` with rising features and their values, and returns the label.
    #[inline]
    fn entries(&self, part: &Part, row: usize, mut each: impl FnMut(usize, f32)) -> f32 {
        self.recode.label.apply(match part {
            Part::Dense(slab, _) => {
                let (inputs, label) = slab.row(row);
                match &self.expansion {
                    Some(expansion) => expansion.entries(inputs, each),
                    None => inputs.iter().enumerate().for_each(|(at, &value)| each(at, value)),
                }
                label
            }
            Part::Sparse(piece) => {
                let (row, first) = (piece.row(row), self.recode.first_index as usize);
                row.entries().for_each(|(index, value)| each(index - first, value));
                row.label
            }
        })
    }

    fn split_dense(
        &self,
        mut parts: Vec<(Part, &[Side])>,
        counts: [usize; 3],
    ) -> Result<[Dataset; 3]> {
        if let ([(Part::Dense(slab, rows), _)], None) = (&mut parts[..], &self.expansion)
            && *rows == counts[0]
        {
            // Copying would add a sixth to the time of loading.
            let mut train = std::mem::replace(slab, DenseRows::reserve(0, self.features)?);
            train.keep_rows(*rows);
            let stride = train.stride();
            for label in train.floats_mut().iter_mut().skip(self.features).step_by(stride) {
                *label = self.recode.label.apply(*label);
            }
            let empty = || DenseRows::reserve(0, self.features);
            return Ok([train, empty()?, empty()?].map(Dataset::Dense));
        }
        let [train, test, validation] = counts.map(|rows| DenseRows::reserve(rows, self.features));
        let mut sets = [train?, test?, validation?];
        let stride = sets[0].stride();
        let mut unfilled = sets.each_mut().map(DenseRows::floats_mut);
        let mut moves = parts.into_iter().map(|(part, sides)| {
            let outs = [0, 1, 2].map(|set| {
                let floats = unfilled[set].split_off_mut(..count(sides, SIDES[set]) * stride);
                floats.expect("the matrices were sized by these counts")
            });
            (part, sides, outs)
        });
        loop {
            let wave: Vec<_> = moves.by_ref().take(SLABS_IN_FLIGHT).collect();
            if wave.is_empty() {
                break;
            }
            wave.into_par_iter().for_each(|(part, sides, outs)| {
                for (side, floats) in SIDES.into_iter().zip(outs) {
                    let rows = rows_on(sides, side).zip(floats.chunks_exact_mut(stride));
                    rows.for_each(|(row, out)| self.write_row(&part, row, out));
                }
            });
        }
        Ok(sets.map(Dataset::Dense))
    }

    /// `out` starts as zeros.
    fn write_row(&self, part: &Part, row: usize, out: &mut [f32]) {
        out[self.features] = match (part, &self.expansion) {
            (Part::Dense(slab, _), None) => {
                let (inputs, label) = slab.row(row);
                out[..self.features].copy_from_slice(inputs);
                self.recode.label.apply(label)
            }
            _ => self.entries(part, row, |feature, value| out[feature] = value),
        };
    }

    fn split_sparse(&self, parts: Vec<(Part, &[Side])>) -> Result<[Dataset; 3]> {
        // A stored value takes twice the room that it did, less the room that is freed.
        let growth = parts.par_iter().map(|(part, _)| match part {
            Part::Dense(slab, _) => {
                let values = slab.floats().iter().filter(|value| **value != 0.0).count();
                (2 * values).saturating_sub(slab.floats().len()) * size_of::<f32>()
            }
            Part::Sparse(_) => 0,
        });
        memory::check(growth.sum::<usize>() as f64, || "making the table sparse".into())?;
        let is_final = self.recode.label == Relabel::Keep && self.recode.first_index == 0;
        let split = |(part, sides): (Part, &[Side])| match part {
            Part::Sparse(piece) if is_final && count(sides, Side::Train) == sides.len() => {
                (piece, SparsePiece::default(), SparsePiece::default())
            }
            part => SIDES.map(|side| self.piece(&part, rows_on(sides, side))).into(),
        };
        let pieces: Vec<_> = parts.into_par_iter().map(split).collect();
        let (train, test, validation): (Vec<_>, Vec<_>, Vec<_>) = pieces.into_iter().collect();
        let join = |pieces| SparseRows::join(pieces, self.features).map(Dataset::Sparse);
        Ok([join(train)?, join(test)?, join(validation)?])
    }

    fn piece(&self, part: &Part, rows: impl Iterator<Item = usize>) -> SparsePiece {
        let (mut piece, mut entries) = (SparsePiece::default(), Vec::new());
        for row in rows {
            entries.clear();
            let label = self.entries(part, row, |at, value| entries.push((at as u32, value)));
            piece.push(label, entries.iter().copied());
        }
        piece
    }
}
