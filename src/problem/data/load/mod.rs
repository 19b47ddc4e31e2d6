//! From a source to training rows and test rows.

pub(super) mod fingerprint;
mod generated;
mod groups;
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
use crate::support::error::{Error, Result, refuse};

/// YearPredictionMSD, whose first rows train, so that no artist is on both sides.
const YEAR_ROWS: usize = 515_345;
const YEAR_TRAINING_ROWS: usize = 463_715;
const YEAR_FEATURES: usize = 90;

/// Where test or validation rows come from.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Holdout {
    /// Nowhere, or for test rows the source's official split.
    #[default]
    None,
    File(PathBuf),
    Fraction {
        share: f64,
        seed: u64,
    },
}

/// Held-out rows that are apart from the training rows, and not yet read.
enum HeldOutInput<'a> {
    File(Input<'a>),
    Memory(&'a Rows<'a>),
}

/// Everything that decides which rows are loaded.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Loading {
    pub source: Source,
    pub label: Column,
    pub weight: Option<Column>,
    pub drop: Vec<Column>,
    pub one_hot: Vec<Column>,
    pub missing: Missing,
    pub storage: Storage,
    pub holdout: Holdout,
    pub validation: Holdout,
    /// Keeps the first so many training rows, after any split.
    pub limit: Option<usize>,
    /// Whether labels are classes, to be stored as their numbers in sorted order.
    pub classes: bool,
    /// Whether rows are a user, an item and a rating. Each id then becomes a sparse feature.
    pub ratings: bool,
    pub filter: RowFilter,
    /// The column that gives each row's worker. It is among those dropped.
    pub group: Option<Column>,
}

/// Rows in memory. No set is empty, and all have the same features, at least one.
pub(crate) struct Loaded {
    pub train: Dataset,
    pub test: Option<Dataset>,
    pub validation: Option<Dataset>,
    pub schema: Schema,
    /// The training rows of each value of [`Loading::group`], in the order of the values.
    pub groups: Vec<Vec<u32>>,
    /// Of the training, test and validation rows, until they are prepared.
    pub residuals: [Vec<Residuals>; 3],
    /// What the user should know about how the rows were read or prepared.
    pub notes: Vec<String>,
}

impl Loaded {
    /// A copy, to be prepared in another way.
    pub fn try_clone(&self) -> Result<Self> {
        let (train, test) =
            (self.train.try_clone()?, self.test.as_ref().map(Dataset::try_clone).transpose()?);
        let (schema, residuals) = (self.schema.clone(), self.residuals.clone());
        let validation = self.validation.as_ref().map(Dataset::try_clone).transpose()?;
        Ok(Self {
            train,
            test,
            validation,
            schema,
            residuals,
            groups: self.groups.clone(),
            notes: self.notes.clone(),
        })
    }
}

impl Loading {
    pub fn load(&self) -> Result<Loaded> {
        let mut loaded = match &self.source {
            Source::Memory(rows) => self.load_rows(rows),
            _ => self
                .load_from(self.open_held_out()?, |wanted, notes| self.read_source(wanted, notes)),
        }?;
        if let Some(column) = &self.group {
            loaded.groups = self.groups(column, &loaded)?;
        }
        Ok(loaded)
    }

    /// Copies the caller's rows, which `source` only names if they are borrowed.
    pub fn load_rows(&self, rows: &Rows<'_>) -> Result<Loaded> {
        let mut inputs = self.open_held_out()?;
        let given = [
            (&rows.test, &self.holdout, "test"),
            (&rows.validation, &self.validation, "validation"),
        ];
        for (input, (own, holdout, name)) in inputs.iter_mut().zip(given) {
            let Some(own) = own else { continue };
            if *holdout != Holdout::None {
                refuse!(
                    "{rows} has {name} rows, so --{name} and --{name}-fraction cannot give others"
                );
            } else if own.test.is_some() || own.validation.is_some() {
                refuse!(
                    "the {name} rows of {rows} have test rows of their own, or validation rows, which have no use"
                );
            }
            *input = Some(HeldOutInput::Memory(own));
        }
        self.load_from(inputs, |wanted, notes| memory::read(rows, self, wanted, notes))
    }

    /// Whether a table's rows need not be moved once they are read.
    pub(super) fn trains_on_rows_as_read(&self) -> bool {
        let is_split = self.has_years_split() || self.has_fraction();
        let is_recoded =
            self.ratings || !self.one_hot.is_empty() || self.storage == Storage::Sparse;
        !is_split && !is_recoded && self.missing != Missing::Mean && self.filter.keeps_all()
    }

    fn has_fraction(&self) -> bool {
        [&self.holdout, &self.validation]
            .iter()
            .any(|holdout| matches!(holdout, Holdout::Fraction { .. }))
    }

    fn has_years_split(&self) -> bool {
        self.source == Source::Year && self.holdout == Holdout::None
    }

    /// The most rows that can be of use.
    fn most_rows(&self) -> usize {
        self.limit.filter(|_| !self.has_fraction()).unwrap_or(usize::MAX)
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
            Source::Objective(objective) => {
                crate::support::error::refuse!("{objective} is an objective, and has no rows")
            }
            Source::Memory(rows) => memory::read(rows, self, wanted, notes),
        }
    }

    /// `read` is told the most rows that can be of use.
    fn load_from(
        &self,
        inputs: [Option<HeldOutInput<'_>>; 2],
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
        self.finish(self.split(raw, &sides, inputs, notes)?)
    }

    fn sides(&self, rows: usize) -> Result<Vec<Side>> {
        let mut sides = vec![Side::Train; rows];
        if self.has_years_split() {
            sides[YEAR_TRAINING_ROWS.min(rows)..].fill(Side::Test);
        }
        for (holdout, side) in [(&self.holdout, Side::Test), (&self.validation, Side::Validation)] {
            if let Holdout::Fraction { share, seed } = *holdout {
                split::hold_out(&mut sides, side, share, seed)?;
            }
        }
        split::limit_training(&mut sides, self.limit.unwrap_or(usize::MAX));
        Ok(sides)
    }

    fn split(
        &self,
        mut raw: Raw,
        sides: &[Side],
        inputs: [Option<HeldOutInput<'_>>; 2],
        mut notes: Vec<String>,
    ) -> Result<Loaded> {
        let (schema, mut residuals) = (raw.schema.clone(), raw.split_residuals(sides));
        let purpose =
            ReadFor { test: Some(self.missing), weight: raw.weight_column, ratings: self.ratings };
        let [train, mut test, mut validation] =
            raw.split(sides, if self.ratings { Storage::Sparse } else { self.storage })?;
        let sets = [(1, &mut test, "test"), (2, &mut validation, "validation")];
        for (input, (at, set, name)) in inputs.into_iter().zip(sets) {
            let Some(input) = input else { continue };
            let storage = if train.is_sparse() { Storage::Sparse } else { Storage::Dense };
            let mut raw = match input {
                HeldOutInput::File(input) => file::read_like(input, &schema, purpose, &mut notes)?,
                HeldOutInput::Memory(rows) => {
                    let name = format!("the {name} rows of {}", self.source);
                    memory::read_like(rows, name, &schema, purpose, &mut notes)?
                }
            };
            residuals[at] = std::mem::take(&mut raw.residuals);
            *set = raw.into_dataset(storage)?;
        }
        Ok(Loaded {
            train,
            test: Some(test),
            validation: Some(validation),
            schema,
            residuals,
            groups: Vec::new(),
            notes,
        })
    }

    /// Drops empty held-out sets, completes the weights and the residuals, and notes a limit that was not reached.
    fn finish(&self, mut loaded: Loaded) -> Result<Loaded> {
        loaded.test.take_if(|test| test.all_rows() == 0);
        loaded.validation.take_if(|validation| validation.all_rows() == 0);
        let sets = [Some(&mut loaded.train), loaded.test.as_mut(), loaded.validation.as_mut()];
        for (set, name) in sets.into_iter().zip(["training", "test", "validation"]) {
            let name = format!("the {name} rows of {}", self.source);
            set.map_or(Ok(()), |set| set.normalize_weights(&name))?;
        }
        offset::fill_gaps(&mut loaded);
        offset::flatten_rounding_noise(&mut loaded);
        let rows = loaded.train.all_rows();
        if let Some(limit) = self.limit.filter(|limit| rows < *limit) {
            loaded
                .notes
                .push(format!("--limit is {limit}, but there are only {rows} training rows"));
        }
        Ok(loaded)
    }

    /// The test and validation files. They are opened first, so that a wrong path does not cost a long read.
    fn open_held_out(&self) -> Result<[Option<HeldOutInput<'_>>; 2]> {
        let paths = [&self.holdout, &self.validation]
            .map(|holdout| if let Holdout::File(path) = holdout { Some(path) } else { None });
        let data = if let Source::File(path) = &self.source { Some(path) } else { None };
        let all = [(data, "the data"), (paths[0], "--test"), (paths[1], "--validation")];
        let piped: Vec<&str> = all
            .iter()
            .filter(|(path, _)| path.is_some_and(|path| path == STANDARD_INPUT))
            .map(|(_, name)| *name)
            .collect();
        if let [first, second, ..] = piped[..] {
            refuse!("{first} and {second} cannot both be standard input");
        }
        let [test, validation] = paths
            .map(|path| path.map(|path| Input::open(path).map(HeldOutInput::File)).transpose());
        Ok([test?, validation?])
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
            ("weight", self.weight.is_some()),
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
