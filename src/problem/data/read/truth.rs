//! The labels of rows that are being predicted. They only score the predictions, so none is an error.

use super::number;
use super::vocabulary::Vocabulary;

/// A quantity, or the number of a class, or -1 for a class that training never saw. NaN if `cell` is no label.
pub(super) fn of(cell: &[u8], classes: Option<&Vocabulary>) -> f64 {
    match classes {
        _ if number::is_missing(cell) => f64::NAN,
        Some(classes) => classes.code(&super::table::text(cell)).map_or(-1.0, f64::from),
        None => number::whole(cell).unwrap_or(f64::NAN),
    }
}
