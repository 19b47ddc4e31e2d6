//! Arrays, as `sgdlab._data` hands them over.

use std::borrow::Cow;
use std::fmt;

use numpy::ndarray::{ArrayView1, ArrayView2, CowArray};
use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use sgdlab::Rows;

#[derive(FromPyObject)]
enum Features<'py> {
    Single(PyReadonlyArray2<'py, f32>),
    Double(PyReadonlyArray2<'py, f64>),
    Sparse(
        usize,
        PyReadonlyArray1<'py, i64>,
        PyReadonlyArray1<'py, u32>,
        PyReadonlyArray1<'py, f64>,
    ),
    Pairs(Vec<String>, Vec<String>),
}

#[derive(FromPyObject)]
enum Labels<'py> {
    Numbers(PyReadonlyArray1<'py, f64>),
    Integers(PyReadonlyArray1<'py, i64>),
    Classes(Vec<String>),
}

/// A label that keeps all its digits as a class, which beyond 2^53 an f64 would not.
#[derive(Clone, Copy)]
struct Integer(i64);

impl From<Integer> for f64 {
    fn from(label: Integer) -> Self {
        label.0 as Self
    }
}

impl fmt::Display for Integer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(FromPyObject)]
pub struct Arrays<'py> {
    features: Features<'py>,
    labels: Option<Labels<'py>>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
}

/// Training rows, and any test and validation rows.
#[derive(FromPyObject)]
pub struct Splits<'py>(Arrays<'py>, Option<Arrays<'py>>, Option<Arrays<'py>>);

/// How long rows may use an array: as long as it is borrowed, or for ever by copying it.
trait Hold<'a, 'out> {
    fn matrix<T: Clone + 'static>(view: ArrayView2<'a, T>) -> CowArray<'out, T, numpy::Ix2>;
    fn vector<T: Clone + 'static>(view: ArrayView1<'a, T>) -> Cow<'out, [T]>;
}

struct Borrow;
struct Own;

impl<'a> Hold<'a, 'a> for Borrow {
    fn matrix<T: Clone + 'static>(view: ArrayView2<'a, T>) -> CowArray<'a, T, numpy::Ix2> {
        view.into()
    }

    fn vector<T: Clone + 'static>(view: ArrayView1<'a, T>) -> Cow<'a, [T]> {
        view.to_slice().map_or_else(|| view.to_vec().into(), Cow::Borrowed)
    }
}

impl<'a> Hold<'a, 'static> for Own {
    fn matrix<T: Clone + 'static>(view: ArrayView2<'a, T>) -> CowArray<'static, T, numpy::Ix2> {
        view.to_owned().into()
    }

    fn vector<T: Clone + 'static>(view: ArrayView1<'a, T>) -> Cow<'static, [T]> {
        view.to_vec().into()
    }
}

impl Arrays<'_> {
    fn rows<'a, 'out, H: Hold<'a, 'out>>(&'a self) -> Rows<'out> {
        let rows = match &self.features {
            Features::Single(matrix) => Rows::dense::<f32>(H::matrix(matrix.as_array())),
            Features::Double(matrix) => Rows::dense::<f64>(H::matrix(matrix.as_array())),
            Features::Sparse(width, offsets, columns, values) => Rows::sparse::<i64, u32, f64>(
                *width,
                H::vector(offsets.as_array()),
                H::vector(columns.as_array()),
                H::vector(values.as_array()),
            ),
            Features::Pairs(users, items) => Rows::pairs(users.clone(), items.clone()),
        };
        let rows =
            self.weights.iter().fold(rows, |rows, own| rows.weights(own.as_array().to_vec()));
        match &self.labels {
            Some(Labels::Numbers(numbers)) => rows.labels(numbers.as_array().to_vec()),
            Some(Labels::Integers(whole)) => rows.labels(whole.as_array().mapv(Integer)),
            Some(Labels::Classes(classes)) => rows.classes(classes.clone()),
            None => rows,
        }
    }

    pub fn borrowed(&self) -> Rows<'_> {
        self.rows::<Borrow>()
    }
}

impl Splits<'_> {
    fn rows<'a, 'out, H: Hold<'a, 'out>>(&'a self) -> Rows<'out> {
        let Self(train, test, validation) = self;
        let rows = test.iter().fold(train.rows::<H>(), |rows, test| rows.test(test.rows::<H>()));
        validation.iter().fold(rows, |rows, validation| rows.validation(validation.rows::<H>()))
    }

    pub fn borrowed(&self) -> Rows<'_> {
        self.rows::<Borrow>()
    }

    /// A study must own its rows.
    pub fn copied(&self) -> Rows<'static> {
        self.rows::<Own>()
    }
}
