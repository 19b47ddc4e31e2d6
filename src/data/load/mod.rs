//! From a source to training rows and test rows.

pub(super) mod fingerprint;
mod generated;
pub(super) mod offset;
mod ranks;
pub(super) mod raw;
pub(super) mod recode;
pub(super) mod slabs;
mod split;
mod unlabelled;

use std::path::PathBuf;

pub(crate) use self::ranks::Sharding;
use self::raw::Raw;
use self::split::Side;
pub(crate) use self::unlabelled::Unlabelled;
use super::read::input::{Input, STANDARD_INPUT};
use super::read::table::ReadFor;
use super::read::{file, memory};
use super::{Column, Dataset, Missing, Residuals, Schema, Source, Storage, locate_year};
use super::{RowFilter, Rows};
use crate::error::{Error, Result, refuse};

/// YearPredictionMSD, whose first rows train, so that no artist is on both sides.
const YEAR_ROWS: usize = 515_345;
const YEAR_TRAINING_ROWS: usize = 463_715;
const YEAR_FEATURES: usize = 90;

/// Where test rows come from.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Holdout {
    /// The source's official split, if it has one.
    #[default]
    None,
    File(PathBuf),
    Fraction {
        share: f64,
        seed: u64,
    },
}

/// Test rows that are apart from the training rows, and not yet read.
enum TestInput<'a> {
    File(Input<'a>),
    Memory(&'a Rows<'a>),
}

/// Everything that decides which rows are loaded.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Loading {
    pub source: Source,
    pub label: Column,
    pub drop: Vec<Column>,
    pub one_hot: Vec<Column>,
    pub missing: Missing,
    pub storage: Storage,
    pub holdout: Holdout,
    /// Keeps the first so many training rows, after any split.
    pub limit: Option<usize>,
    /// Whether labels are classes, to be stored as their numbers in sorted order.
    pub classes: bool,
    /// Whether rows are a user, an item and a rating. Each id then becomes a sparse feature.
    pub ratings: bool,
    pub filter: RowFilter,
}

/// Rows in memory. Neither set is empty, and both have the same features, at least one.
pub(crate) struct Loaded {
    pub train: Dataset,
    pub test: Option<Dataset>,
    pub schema: Schema,
    /// Of the training rows and of the test rows, until they are prepared.
    pub residuals: [Vec<Residuals>; 2],
    /// What the user should know about how the rows were read or prepared.
    pub notes: Vec<String>,
}

impl Loaded {
    /// A copy, to be prepared in another way.
    pub fn try_clone(&self) -> Result<Self> {
        let (train, test) =
            (self.train.try_clone()?, self.test.as_ref().map(Dataset::try_clone).transpose()?);
        let (schema, residuals) = (self.schema.clone(), self.residuals.clone());
        Ok(Self { train, test, schema, residuals, notes: self.notes.clone() })
    }
}

impl Loading {
    pub fn load(&self) -> Result<Loaded> {
        match &self.source {
            Source::Memory(rows) => self.load_rows(rows),
            _ => self.load_from(self.open_test()?, |wanted, notes| self.read_source(wanted, notes)),
        }
    }

    /// Copies the caller's rows, which `source` only names if they are borrowed.
    pub fn load_rows(&self, rows: &Rows<'_>) -> Result<Loaded> {
        let test = match &rows.test {
            None => self.open_test()?,
            Some(_) if self.holdout != Holdout::None => {
                refuse!("{rows} has test rows, so --test and --test-fraction cannot give others")
            }
            Some(test) if test.test.is_some() => {
                refuse!("the test rows of {rows} have test rows of their own, which have no use")
            }
            Some(test) => Some(TestInput::Memory(test)),
        };
        self.load_from(test, |wanted, notes| memory::read(rows, self, wanted, notes))
    }

    /// Whether a table's rows need not be moved once they are read.
    pub(super) fn trains_on_rows_as_read(&self) -> bool {
        let is_split = self.has_years_split() || matches!(self.holdout, Holdout::Fraction { .. });
        let is_recoded =
            self.ratings || !self.one_hot.is_empty() || self.storage == Storage::Sparse;
        !is_split && !is_recoded && self.missing != Missing::Mean && self.filter.keeps_all()
    }

    fn has_years_split(&self) -> bool {
        self.source == Source::Year && self.holdout == Holdout::None
    }

    /// The most rows that can be of use.
    fn most_rows(&self) -> usize {
        self.limit
            .filter(|_| !matches!(self.holdout, Holdout::Fraction { .. }))
            .unwrap_or(usize::MAX)
    }

    fn read_source(&self, wanted: usize, notes: &mut Vec<String>) -> Result<Raw> {
        let is_official = self.has_years_split();
        match &self.source {
            Source::File(path) => {
                let raw = file::read(path, self, wanted, notes)?;
                if (raw.rows(), raw.schema.features()) == (YEAR_ROWS, YEAR_FEATURES) {
                    notes.push(format!(
                        "this looks like YearPredictionMSD, whose official split trains on the first {YEAR_TRAINING_ROWS} rows \
                         only, so that no artist is in the test set too; give 'year' as the data to use it"
                    ));
                }
                Ok(raw)
            }
            Source::Year => self.read_year(
                if is_official { usize::MAX } else { wanted.min(YEAR_TRAINING_ROWS) },
                notes,
            ),
            Source::Synthetic(generator) => {
                self.refuse_table_flags(generator)?;
                generated::generate(generator, wanted, self.classes, &self.filter)
            }
            Source::Memory(rows) => memory::read(rows, self, wanted, notes),
        }
    }

    /// `read` is told the most rows that can be of use.
    fn load_from(
        &self,
        test_input: Option<TestInput<'_>>,
        read: impl FnOnce(usize, &mut Vec<String>) -> Result<Raw>,
    ) -> Result<Loaded> {
        if self.limit == Some(0) {
            refuse!("--limit 0 leaves no rows for training");
        }
        let mut notes = Vec::new();
        let mut raw = read(self.most_rows(), &mut notes)?;
        let sides = self.sides(raw.rows())?;
        if self.missing == Missing::Mean {
            raw.fit_means(&sides, None)?;
        }
        Ok(self.finish(self.split(raw, &sides, test_input, notes)?))
    }

    fn sides(&self, rows: usize) -> Result<Vec<Side>> {
        let mut sides = match self.holdout {
            Holdout::Fraction { share, seed } => split::draw(rows, share, seed)?,
            _ => vec![Side::Train; rows],
        };
        if self.has_years_split() {
            sides[YEAR_TRAINING_ROWS.min(rows)..].fill(Side::Test);
        }
        split::limit_training(&mut sides, self.limit.unwrap_or(usize::MAX));
        Ok(sides)
    }

    fn split(
        &self,
        mut raw: Raw,
        sides: &[Side],
        test_input: Option<TestInput<'_>>,
        mut notes: Vec<String>,
    ) -> Result<Loaded> {
        let (schema, mut residuals) = (raw.schema.clone(), raw.split_residuals(sides));
        let [train, mut test] =
            raw.split(sides, if self.ratings { Storage::Sparse } else { self.storage })?;
        if let Some(input) = test_input {
            let storage = if train.is_sparse() { Storage::Sparse } else { Storage::Dense };
            let purpose = ReadFor { test: Some(self.missing), ratings: self.ratings };
            let mut raw = match input {
                TestInput::File(input) => file::read_like(input, &schema, purpose, &mut notes)?,
                TestInput::Memory(rows) => {
                    let name = format!("the test rows of {}", self.source);
                    memory::read_like(rows, name, &schema, purpose, &mut notes)?
                }
            };
            residuals[1] = std::mem::take(&mut raw.residuals);
            test = raw.into_dataset(storage)?;
        }
        Ok(Loaded { train, test: Some(test), schema, residuals, notes })
    }

    /// Drops an empty test set, completes the residuals, and notes a limit that was not reached.
    fn finish(&self, mut loaded: Loaded) -> Loaded {
        loaded.test.take_if(|test| test.all_rows() == 0);
        offset::fill_gaps(&mut loaded);
        let rows = loaded.train.all_rows();
        if let Some(limit) = self.limit.filter(|limit| rows < *limit) {
            loaded
                .notes
                .push(format!("--limit is {limit}, but there are only {rows} training rows"));
        }
        loaded
    }

    /// Opened first, so that a wrong path does not cost a long read.
    fn open_test(&self) -> Result<Option<TestInput<'_>>> {
        let Holdout::File(path) = &self.holdout else { return Ok(None) };
        if path == STANDARD_INPUT && self.source == Source::File(path.clone()) {
            refuse!("the data and --test cannot both be standard input");
        }
        Ok(Some(TestInput::File(Input::open(path)?)))
    }

    fn read_year(&self, wanted: usize, notes: &mut Vec<String>) -> Result<Raw> {
        let path = locate_year()?;
        let raw = file::read(&path, self, wanted, notes)?;
        if self.filter.keeps_all() && raw.rows() != wanted.min(YEAR_ROWS) {
            let cause = format!(
                "it has {} rows, not YearPredictionMSD's {YEAR_ROWS}; delete it, and fetch again",
                raw.rows()
            );
            return Err(Error::data(path.display(), cause));
        }
        Ok(raw)
    }

    /// For data whose form is known only once it is in hand.
    pub(super) fn refuse_table_flags(&self, data: impl std::fmt::Display) -> Result<()> {
        let given = [
            ("label", !matches!(self.label, Column::First | Column::Number(1))),
            ("drop", !self.drop.is_empty()),
            ("one-hot", !self.one_hot.is_empty()),
            ("missing", self.missing != Missing::Error),
        ];
        match given.into_iter().find(|(_, is_given)| *is_given) {
            Some((flag, _)) => refuse!("--{flag} is for tables, and has no effect on {data}"),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests;
