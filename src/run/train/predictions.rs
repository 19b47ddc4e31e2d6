//! Applying a trained model to raw rows.

use std::fmt;

use ndarray::Array2;
use rayon::prelude::*;

use super::fitted::Content;
use super::{Fitted, TestScore};
use crate::core::kernel::{Floats, Kernels};
use crate::core::objective::Loss;
use crate::problem::data::{Dataset, Rows, Source, Storage, Unlabelled};
use crate::problem::model::{Family, over_chunks};
use crate::support::error::{Error, Result, refuse};

/// What a model says of some rows. It displays as one line a row, with all the digits that count.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Predictions<'a> {
    /// One for each row, in order.
    pub rows: Vec<Prediction<'a>>,
    /// What the user should know about how the rows were read.
    pub notes: Vec<String>,
    /// If a file has labels: the score against them, and how many rows have one. Each of those counts once.
    pub score: Option<(TestScore, usize)>,
    /// The range of the training labels, if they have a large offset.
    label_range: Option<f64>,
}

impl fmt::Display for Predictions<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // An f32 resolves seven digits of the range, however large the offset is.
        let decimals = self.label_range.map(|range| (7.0 - range.log10()) as usize);
        self.rows.iter().try_for_each(|row| match (row, decimals) {
            (Prediction::Value(value), Some(decimals)) => {
                writeln!(f, "{}", format!("{value:.decimals$}").parse().unwrap_or(*value))
            }
            _ => writeln!(f, "{row}"),
        })
    }
}

/// What a model says of one row.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Prediction<'a> {
    /// A number, in the label's units.
    Value(f64),
    /// A class, spelt as in the training file.
    Class(&'a str),
}

impl fmt::Display for Prediction<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Value(value) if f.precision().is_some() => value.fmt(f),
            // The rows were f32, so further digits would be noise.
            Self::Value(value) => (*value as f32).fmt(f),
            Self::Class(class) => f.pad(class),
        }
    }
}

impl Fitted {
    /// Applies the model to raw rows, with or without their label column.
    ///
    /// Columns are matched by name, if both they and the training file have names.
    pub fn predict(&self, source: &Source) -> Result<Predictions<'_>> {
        self.predictions(Unlabelled::Source(source))
    }

    /// As [`predict`](Self::predict), for rows that may borrow their arrays. They need no labels.
    ///
    /// They have a column for each feature of the training data, after `--drop` and `--one-hot`.
    pub fn predict_rows(&self, rows: &Rows<'_>) -> Result<Predictions<'_>> {
        self.predictions(Unlabelled::Rows(rows))
    }

    /// The raw scores behind [`predict_rows`](Self::predict_rows), with a row for each of `rows`.
    ///
    /// A linear classifier has one column, the margin, which is positive for the second of its
    /// [`classes`](Self::classes). `softmax` and `mlp` have a logit for each class. Where the label is
    /// a quantity, the one column is the prediction.
    pub fn scores(&self, rows: &Rows<'_>) -> Result<Array2<f64>> {
        Ok(self.apply(Unlabelled::Rows(rows), Output::Scores)?.values)
    }

    /// Each row's probability of each of the [`classes`](Self::classes), and the likeliest classes.
    ///
    /// It needs a built-in classifier that was trained on the logistic loss.
    pub fn probabilities(&self, source: &Source) -> Result<(Array2<f64>, Predictions<'_>)> {
        match self.loss.as_deref() {
            Some("logistic") => {}
            Some(loss) => refuse!(
                "only the logistic loss gives probabilities, and this model was trained on {loss}"
            ),
            None if self.custom || self.classes().is_empty() => {
                refuse!("only a built-in classifier gives probabilities")
            }
            None if self.model == "softmax" => {}
            None => refuse!(
                "this model's file does not record its loss, so its scores may not be probabilities: train and save it again"
            ),
        }
        let applied = self.apply(Unlabelled::Source(source), Output::Scores)?;
        let mut logits = applied.values;
        if logits.ncols() == 1 {
            // A margin is the second class's logit, if the first's is zero.
            logits = Array2::from_shape_fn((logits.nrows(), 2), |(row, class)| {
                [0.0, logits[(row, 0)]][class]
            });
        }
        let mut likeliest = Array2::zeros((logits.nrows(), 1));
        for (mut row, class) in logits.rows_mut().into_iter().zip(&mut likeliest) {
            let largest = row.fold(f64::NEG_INFINITY, |most, logit| most.max(*logit));
            *class = row.iter().position(|logit| *logit == largest).unwrap_or(0) as f64;
            row.mapv_inplace(|logit| (logit - largest).exp());
            row /= row.sum();
        }
        Ok((logits, self.named(Applied { values: likeliest, ..applied })?))
    }

    fn predictions(&self, input: Unlabelled<'_>) -> Result<Predictions<'_>> {
        self.named(self.apply(input, Output::Predictions)?)
    }

    fn named(&self, Applied { values, truths, notes }: Applied) -> Result<Predictions<'_>> {
        let score = score(values.iter().copied().zip(truths), !self.classes().is_empty());
        let name = |value: f64| {
            let class = self.classes().get(value as usize);
            class.map_or(Prediction::Value(value), |class| Prediction::Class(class))
        };
        let label_range = self.schema()?.range_of_offset_label();
        Ok(Predictions { rows: values.into_iter().map(name).collect(), notes, score, label_range })
    }

    fn apply(&self, input: Unlabelled<'_>, output: Output) -> Result<Applied> {
        let mut notes = Vec::new();
        let classifies = !self.classes().is_empty();
        let (rows, values, truths): (usize, Vec<f64>, _) = match self.content() {
            Content::Linear { intercept, weights, unit_rows } => {
                let (data, residuals, truths) =
                    input.read(self.schema()?, Storage::Auto, false, &mut notes)?;
                let score = |row| {
                    let rounded = intercept + dot(&data, row, weights, *unit_rows);
                    residuals
                        .iter()
                        .fold(rounded, |sum, it| sum + weights[it.offset.column] * it.values[row])
                };
                let value = |row| match output {
                    Output::Predictions if classifies => f64::from(score(row) > 0.0),
                    _ => score(row),
                };
                (data.rows(), (0..data.rows()).into_par_iter().map(value).collect(), truths)
            }
            Content::General { parameters, setup, transform } => {
                let storage = if setup.sparse { Storage::Sparse } else { Storage::Dense };
                let kind = self.kind()?;
                let ratings = matches!(kind.family, Family::Factors { .. });
                let (mut data, residuals, truths) =
                    input.read(self.schema()?, storage, ratings, &mut notes)?;
                transform.apply(&mut data, &residuals, "input")?;
                // The loss plays no part in a prediction.
                let model = kind.build(setup, Loss::Squared);
                let w = Floats::copy_of(&parameters.iter().map(|w| *w as f32).collect::<Vec<_>>());
                let chunks = over_chunks(Kernels::best(), &data, |batch| {
                    let mut out = Vec::new();
                    // A matrix product rounds by its shape, and a row's answer must not depend on its neighbours.
                    for row in batch.chunks(1) {
                        let before = out.len();
                        if output == Output::Scores {
                            model.scores(row, &w, &mut out);
                        }
                        if out.len() == before && (output == Output::Predictions || !classifies) {
                            model.predict(row, &w, &mut out);
                        }
                    }
                    out
                });
                let in_label_units = |value| f64::from(value) + transform.label_offset();
                (data.rows(), chunks.into_iter().flatten().map(in_label_units).collect(), truths)
            }
        };
        let (count, model) = (values.len(), &self.model);
        let (columns, wanted) = match output {
            Output::Predictions => (1, "Model::predict must push one for each row"),
            Output::Scores => {
                ((count / rows).max(1), "Model::scores must push equally many for each row")
            }
        };
        let values = Array2::from_shape_vec((rows, columns), values).map_err(|_| {
            Error::usage(format!(
                "the model {model} gave {count} values for {rows} rows, but {wanted}"
            ))
        })?;
        Ok(Applied { values, truths, notes })
    }
}

struct Applied {
    /// A row of outputs for each row.
    values: Array2<f64>,
    /// The file's labels, if it has any: NaN where one is missing, and negative for an unknown class.
    truths: Vec<f64>,
    notes: Vec<String>,
}

/// Of predictions beside their labels. A column with no known class in it is taken for a placeholder.
fn score(pairs: impl Iterator<Item = (f64, f64)>, classifies: bool) -> Option<(TestScore, usize)> {
    let pairs = Vec::from_iter(pairs.filter(|(_, truth)| !truth.is_nan()));
    let mean =
        |term: fn(&(f64, f64)) -> f64| pairs.iter().map(term).sum::<f64>() / pairs.len() as f64;
    let score = match classifies {
        true => TestScore::Accuracy(mean(|(own, truth)| f64::from(own == truth))),
        false => TestScore::Rmse(mean(|(own, truth)| (own - truth).powi(2)).sqrt()),
    };
    pairs.iter().any(|(_, truth)| !classifies || *truth >= 0.0).then_some((score, pairs.len()))
}

#[derive(Clone, Copy, PartialEq)]
enum Output {
    Predictions,
    Scores,
}

fn dot(data: &Dataset, row: usize, weights: &[f64], unit_rows: bool) -> f64 {
    let (mut dot, mut squares) = (0.0, 0.0);
    data.entries(row, |column, x| {
        dot += f64::from(x) * weights[column];
        squares += f64::from(x).powi(2);
    });
    if unit_rows && squares > 0.0 { dot / squares.sqrt() } else { dot }
}
