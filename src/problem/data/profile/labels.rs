//! What is to be predicted.

use serde::Serialize;

use crate::problem::data::{Dataset, Residuals, Schema};

/// Labels with more distinct values than this are not counted one by one.
const MOST_CLASSES: usize = 32;

/// The training rows' labels.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Labels {
    /// Where they are in the file, such as "column 12 (quality)".
    pub column: String,
    /// Each distinct label and its rows. Empty if the labels are numbers with over 32 values.
    pub classes: Vec<(String, usize)>,
    /// The smallest. This and the next three are None if the labels are text.
    pub smallest: Option<f64>,
    /// The largest.
    pub largest: Option<f64>,
    /// Their mean.
    pub mean: Option<f64>,
    /// Their population deviation.
    pub deviation: Option<f64>,
}

impl Labels {
    pub(super) fn of(data: &Dataset, residuals: &[Residuals], schema: &Schema) -> Self {
        let exact = residuals.iter().find(|it| it.offset.column == data.features());
        // Adding zero makes -0 and 0 one class.
        let label = |row| f64::from(data.label(row)) + exact.map_or(0.0, |it| it.values[row]);
        let mut labels: Vec<f64> = (0..data.rows()).map(label).collect();
        labels.sort_unstable_by(f64::total_cmp);
        let runs = || labels.chunk_by(|one, other| one == other);
        let names = schema.classes();
        let spelt = |label: f64| {
            if exact.is_some() { label.to_string() } else { (label as f32).to_string() }
        };
        let name = |label: f64| names.get(label as usize).cloned().unwrap_or_else(|| spelt(label));
        let classes = match runs().nth(MOST_CLASSES) {
            Some(_) if names.is_empty() => Vec::new(),
            _ => runs().map(|run| (name(run[0]), run.len())).collect(),
        };
        let if_numeric = |figure: Option<f64>| figure.filter(|_| names.is_empty());
        let numbers = || labels.iter().copied();
        let origin = exact.map_or(0.0, |it| it.offset.origin);
        let mean =
            origin + numbers().map(|label| label - origin).sum::<f64>() / labels.len() as f64;
        let scatter: f64 = numbers().map(|label| (label - mean).powi(2)).sum();
        Self {
            column: schema.describe_label(),
            classes,
            smallest: if_numeric(numbers().next()),
            largest: if_numeric(numbers().next_back()),
            mean: if_numeric(Some(mean)),
            deviation: if_numeric(Some((scatter / labels.len() as f64).sqrt())),
        }
    }
}
