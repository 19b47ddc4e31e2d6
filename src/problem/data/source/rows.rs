//! Rows that the caller holds in memory.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ndarray::{CowArray, Ix2};

use super::arrays::{Csr, DenseArray, Numbers, SparseArray, Words};

/// Data in memory: features, with labels and test rows if it has them.
///
/// Rows that own their arrays convert to a [`Source`](crate::Source), and so go wherever a file does.
/// Rows that borrow them go to [`Problem::from_rows`](crate::Problem::from_rows),
/// [`Fitted::predict_rows`](crate::Fitted::predict_rows) and [`Fitted::scores`](crate::Fitted::scores).
/// Either way, features are copied only when they are loaded, and that is when they are checked.
///
/// A clone shares the arrays. Two are equal only if one is a clone of the other, under the same name.
///
/// ```
/// use sgdlab::ndarray::array;
/// use sgdlab::{Config, Prediction, Rows};
///
/// let rows = Rows::dense(array![[1.0], [2.0], [8.0], [9.0]]).classes(["low", "low", "high", "high"]);
/// let run = sgdlab::train(&Config::new().data(rows.into()).loss("logistic".parse()?))?;
/// let predictions = run.model.predict_rows(&Rows::dense(array![[7.5]]))?;
/// assert_eq!(predictions.rows, [Prediction::Class("high")]);
/// # Ok::<(), sgdlab::Error>(())
/// ```
#[derive(Clone)]
pub struct Rows<'a> {
    name: Arc<str>,
    /// Tells apart rows of one name. None if only the name is known.
    id: Option<u64>,
    /// None if the rows are not at hand, as when their name was read from a result.
    pub(in crate::problem::data) features: Option<Features<'a>>,
    pub(in crate::problem::data) labels: Option<LabelArray<'a>>,
    pub(in crate::problem::data) weights: Option<Arc<[f64]>>,
    pub(in crate::problem::data) test: Option<Arc<Rows<'a>>>,
    pub(in crate::problem::data) validation: Option<Arc<Rows<'a>>>,
}

#[derive(Clone)]
pub(in crate::problem::data) enum Features<'a> {
    Dense(Arc<dyn DenseArray + 'a>),
    Sparse(Arc<dyn SparseArray + 'a>),
    /// Users, then items.
    Pairs([Arc<dyn Words + 'a>; 2]),
}

#[derive(Clone)]
pub(in crate::problem::data) enum LabelArray<'a> {
    Numbers(Arc<dyn Numbers + 'a>),
    Classes(Arc<dyn Words + 'a>),
}

impl<'a> Rows<'a> {
    /// A row for each row of a matrix: an array, a view or a reference, of any order or stride.
    pub fn dense<T>(features: impl Into<CowArray<'a, T, Ix2>>) -> Self
    where
        T: Copy + Into<f64> + Send + Sync + 'a,
    {
        Self::of(Features::Dense(Arc::new(features.into())))
    }

    /// Compressed sparse rows (CSR) of `width` features, from vectors or slices.
    ///
    /// Row `i` has the `values` at `offsets[i]..offsets[i + 1]`, in the `columns` at the same places.
    /// Columns count from 0, and must rise within a row.
    pub fn sparse<O, C, T>(
        width: usize,
        offsets: impl Into<Cow<'a, [O]>>,
        columns: impl Into<Cow<'a, [C]>>,
        values: impl Into<Cow<'a, [T]>>,
    ) -> Self
    where
        O: Copy + TryInto<usize> + Display + Send + Sync + 'a,
        C: Copy + TryInto<usize> + Display + Send + Sync + 'a,
        T: Copy + Into<f64> + Send + Sync + 'a,
    {
        let (offsets, columns, values) = (offsets.into(), columns.into(), values.into());
        Self::of(Features::Sparse(Arc::new(Csr { width, offsets, columns, values })))
    }

    /// A user and an item for each row, as `--model mf` needs. The [`labels`](Self::labels) are the ratings.
    ///
    /// Ids are numbers or text, and are known by how they display.
    pub fn pairs(
        users: impl IntoIterator<Item: Display + Send + Sync + 'a>,
        items: impl IntoIterator<Item: Display + Send + Sync + 'a>,
    ) -> Self {
        Self::of(Features::Pairs([
            Arc::new(Vec::from_iter(users)),
            Arc::new(Vec::from_iter(items)),
        ]))
    }

    /// Gives each row a number as its label. Under a loss that classifies, each distinct one is a class.
    #[must_use]
    pub fn labels(
        self,
        labels: impl IntoIterator<Item: Copy + Into<f64> + Display + Send + Sync + 'a>,
    ) -> Self {
        let labels = Some(LabelArray::Numbers(Arc::new(Vec::from_iter(labels))));
        Self { labels, id: new_id(), ..self }
    }

    /// Gives each row a class as its label. Classes are known by how they display, and sort as in a file.
    #[must_use]
    pub fn classes(self, classes: impl IntoIterator<Item: Display + Send + Sync + 'a>) -> Self {
        let labels = Some(LabelArray::Classes(Arc::new(Vec::from_iter(classes))));
        Self { labels, id: new_id(), ..self }
    }

    /// Gives each row a weight of 0 or more in the mean loss, as `--weight` does. Only their ratios matter.
    #[must_use]
    pub fn weights(self, weights: impl IntoIterator<Item = f64>) -> Self {
        Self { weights: Some(weights.into_iter().collect()), id: new_id(), ..self }
    }

    /// Adds test rows, with the same features and with labels.
    #[must_use]
    pub fn test(self, test: Self) -> Self {
        Self { test: Some(Arc::new(test)), id: new_id(), ..self }
    }

    /// Adds validation rows, likewise.
    #[must_use]
    pub fn validation(self, validation: Self) -> Self {
        Self { validation: Some(Arc::new(validation)), id: new_id(), ..self }
    }

    /// Gives the rows the name that results and messages show, as `<name>`.
    #[must_use]
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into().into(), ..self }
    }

    /// Their name, which is `arrays` unless one was given.
    pub fn name(&self) -> &str {
        &self.name
    }

    fn of(features: Features<'a>) -> Self {
        Self { id: new_id(), features: Some(features), ..Self::name_only("arrays") }
    }

    /// What a result's `config` holds of some rows.
    pub(super) fn name_only(name: &str) -> Self {
        Self {
            name: name.into(),
            id: None,
            features: None,
            labels: None,
            weights: None,
            test: None,
            validation: None,
        }
    }

    pub(crate) fn is_name_only(&self) -> bool {
        self.id.is_none()
    }

    /// Equal to these rows, but free of what they borrow.
    pub(crate) fn without_arrays(&self) -> Rows<'static> {
        Rows { id: self.id, ..Rows::name_only(&self.name) }
    }
}

fn new_id() -> Option<u64> {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    Some(NEXT.fetch_add(1, Ordering::Relaxed))
}

// The arrays are only ever read.
impl UnwindSafe for Rows<'_> {}
impl RefUnwindSafe for Rows<'_> {}

impl PartialEq for Rows<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id && self.name == other.name
    }
}

impl Display for Rows<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("<{}>", self.name))
    }
}

impl fmt::Debug for Rows<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Rows").field(&self.name).finish()
    }
}
