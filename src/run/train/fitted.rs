//! A trained model, as it is saved and applied.

use std::fmt;
use std::path::Path;

use ndarray::Array2;
use rayon::prelude::*;
use serde::{Deserialize, Deserializer, Serialize};

use super::lineage::Training;
use crate::core::kernel::{Floats, Kernels};
use crate::core::metrics::null_as_nan;
use crate::core::objective::Loss;
use crate::problem::data::{Dataset, Prep, Rows, Schema, Source, Storage, Transform, Unlabelled};
use crate::problem::model::{AnyModel, Family, Setup, over_chunks};
use crate::support::error::{Error, Result, refuse};
use crate::support::files;

const FORMAT: u32 = 1;

/// A trained model, which applies to raw rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fitted {
    format: u32,
    model: String,
    /// Whether it is from another crate, whatever its name. Release 0.1.0 did not record this.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    custom: bool,
    /// The loss of a built-in classifier, which says what its scores mean. Earlier releases did not record this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    loss: Option<String>,
    #[serde(flatten)]
    content: Content,
    /// None for the parameters of an objective.
    schema: Option<Schema>,
    /// Its training, then those that led to it through `--init`. Earlier releases did not record this.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) lineage: Vec<Training>,
    /// The NumPy type of the classes, if Python saved it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    label_dtype: Option<String>,
    /// What its name means, while that is known without parsing it.
    #[serde(skip)]
    kind: Option<AnyModel>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(
    untagged,
    expecting = "it has neither weights and an intercept, nor parameters with their setup and transform"
)]
pub(super) enum Content {
    /// Centring, scaling and whitening are folded in. Scaling rows to unit length cannot be.
    Linear {
        #[serde(deserialize_with = "null_as_nan")]
        intercept: f64,
        #[serde(deserialize_with = "nulls_as_nan")]
        weights: Vec<f64>,
        #[serde(default)]
        unit_rows: bool,
    },
    /// The parameters as trained, for prepared rows.
    General {
        #[serde(deserialize_with = "nulls_as_nan")]
        parameters: Vec<f64>,
        setup: Setup,
        transform: Transform,
    },
}

/// A model that diverged is never saved, but it may be serialized.
fn nulls_as_nan<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<f64>, D::Error> {
    let values = Vec::<Option<f64>>::deserialize(from)?;
    Ok(values.into_iter().map(|value| value.unwrap_or(f64::NAN)).collect())
}

/// What a model says of some rows. It displays as one line a row, with all the digits that count.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Predictions<'a> {
    /// One for each row, in order.
    pub rows: Vec<Prediction<'a>>,
    /// What the user should know about how the rows were read.
    pub notes: Vec<String>,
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
    pub(super) fn new(
        kind: &AnyModel,
        loss: Loss,
        content: Content,
        schema: Schema,
        training: Training,
    ) -> Self {
        let (model, custom) = (kind.to_string(), !kind.is_built_in());
        Self {
            format: FORMAT,
            model,
            custom,
            loss: (!custom && !schema.classes().is_empty()).then(|| loss.to_string()),
            content,
            schema: Some(schema),
            lineage: vec![training],
            label_dtype: None,
            kind: Some(kind.clone()),
        }
    }

    pub(super) fn of_objective(w: &[f32]) -> Self {
        let content = Content::Linear {
            intercept: 0.0,
            weights: w.iter().map(|w| f64::from(*w)).collect(),
            unit_rows: false,
        };
        let (schema, lineage, label_dtype, kind) = Default::default();
        Self {
            format: FORMAT,
            model: "objective".to_owned(),
            custom: false,
            loss: None,
            content,
            schema,
            lineage,
            label_dtype,
            kind,
        }
    }

    /// A linear model's weight for each feature, in the file's order and units.
    ///
    /// For any other model or an objective, all its parameters as they were trained.
    pub fn weights(&self) -> &[f64] {
        let (Content::Linear { weights, .. } | Content::General { parameters: weights, .. }) =
            &self.content;
        weights
    }

    /// A linear model's score for a row of zeros. Zero for any other model.
    pub fn intercept(&self) -> f64 {
        if let Content::Linear { intercept, .. } = self.content { intercept } else { 0.0 }
    }

    /// A row of weights and an intercept for each of the [`scores`](Self::scores), in the data's own units.
    ///
    /// None unless the scores are linear in the features, as those of `linear` and `softmax` are.
    pub fn coefficients(&self) -> Option<Vec<(Vec<f64>, f64)>> {
        match &self.content {
            Content::Linear { intercept, weights, unit_rows } => {
                (!unit_rows).then(|| vec![(weights.clone(), *intercept)])
            }
            Content::General { transform, .. } if transform.applied() == Prep::UnitRows => None,
            Content::General { parameters, setup, transform } => {
                let outputs = self.kind().ok()?.build(setup, Loss::Squared).glm()?.outputs;
                let fold = |output: usize| {
                    let own = parameters[output..].iter().step_by(outputs);
                    let own: Vec<f32> = own.map(|w| *w as f32).collect();
                    transform.fold(&own[..setup.features], own[setup.features])
                };
                Some((0..outputs).map(fold).collect())
            }
        }
    }

    fn is_finite(&self) -> bool {
        self.weights().iter().chain([&self.intercept()]).all(|w| w.is_finite())
    }

    /// The classes in sorted order, spelt as in the training data. None if the label is a quantity.
    pub fn classes(&self) -> &[String] {
        self.schema.as_ref().map_or(&[], Schema::classes)
    }

    /// Reads a file that [`save`](Self::save) wrote, of a built-in model.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::read(path.as_ref(), None)
    }

    /// Reads a file that [`save`](Self::save) wrote, of your own model.
    pub fn load_as(path: impl AsRef<Path>, model: AnyModel) -> Result<Self> {
        Self::read(path.as_ref(), Some(model))
    }

    /// As [`load_as`](Self::load_as), unless the file holds another model than `kind`. Then its name.
    pub(super) fn load_for(path: &Path, kind: &AnyModel) -> Result<Result<Self, String>> {
        let Self { model: name, custom, .. } = files::read_stored(path, "model", FORMAT)?;
        if custom && kind.is_built_in() {
            Ok(Err(format!("a custom model called {name}")))
        } else if name == kind.to_string() {
            Self::load_as(path, kind.clone()).map(Ok)
        } else {
            Ok(Err(name))
        }
    }

    fn kind(&self) -> Result<AnyModel> {
        match &self.kind {
            Some(kind) => Ok(kind.clone()),
            None if self.custom => {
                refuse!("'{}' is a custom model, which only Fitted::load_as can read", self.model)
            }
            None => self.model.parse(),
        }
    }

    pub(super) fn content(&self) -> &Content {
        &self.content
    }

    pub(super) fn schema(&self) -> Result<&Schema> {
        self.schema.as_ref().ok_or_else(|| {
            Error::usage("the model holds an objective's parameters, which apply to no rows")
        })
    }

    fn read(path: &Path, kind: Option<AnyModel>) -> Result<Self> {
        let fitted: Self = files::read_stored(path, "model", FORMAT)?;
        let Some(schema) = &fitted.schema else {
            let is_sound = fitted.model == "objective" && fitted.is_finite();
            return if is_sound {
                Ok(fitted)
            } else {
                Err(Error::data(path.display(), "the model has no schema of its columns"))
            };
        };
        let kind = kind
            .map_or_else(|| fitted.kind(), Ok)
            .map_err(|cause| Error::data(path.display(), cause))?;
        let (weights, features, classes) =
            (fitted.weights().len(), schema.features(), schema.classes().len());
        let fits = match &fitted.content {
            Content::Linear { .. } => weights == features && matches!(classes, 0 | 2),
            Content::General { setup, transform, .. } => {
                !matches!(kind.family, Family::Linear)
                    && transform.width_after(features) == Some(setup.features)
                    && setup.classes == classes
                    && kind.build(setup, Loss::Squared).shape().parameters() == weights
            }
        };
        if !fits {
            let cause = format!(
                "{weights} weights do not fit {kind} on {features} features and {classes} classes"
            );
            return Err(Error::data(path.display(), cause));
        }
        if !fitted.is_finite() {
            return Err(Error::data(path.display(), "the model's weights are not finite"));
        }
        Ok(Self { kind: Some(kind), ..fitted })
    }

    /// Writes the model as JSON. An existing file is replaced only by a complete new one.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        if !self.is_finite() {
            return Err(Error::data(
                path.display(),
                "not saved: the model's weights are not finite",
            ));
        }
        files::write_stored(path, self)
    }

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
        self.apply(Unlabelled::Rows(rows), Output::Scores, &mut Vec::new())
    }

    /// Each row's probability of each of the [`classes`](Self::classes), and any notes on how the rows were read.
    ///
    /// It needs a built-in classifier that was trained on the logistic loss.
    pub fn probabilities(&self, source: &Source) -> Result<(Array2<f64>, Vec<String>)> {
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
        let mut notes = Vec::new();
        let mut logits = self.apply(Unlabelled::Source(source), Output::Scores, &mut notes)?;
        if logits.ncols() == 1 {
            // A margin is the second class's logit, if the first's is zero.
            logits = Array2::from_shape_fn((logits.nrows(), 2), |(row, class)| {
                [0.0, logits[(row, 0)]][class]
            });
        }
        for mut row in logits.rows_mut() {
            let largest = row.fold(f64::NEG_INFINITY, |most, logit| most.max(*logit));
            row.mapv_inplace(|logit| (logit - largest).exp());
            row /= row.sum();
        }
        Ok((logits, notes))
    }

    fn predictions(&self, input: Unlabelled<'_>) -> Result<Predictions<'_>> {
        let mut notes = Vec::new();
        let values = self.apply(input, Output::Predictions, &mut notes)?;
        let name = |value: f64| {
            let class = self.classes().get(value as usize);
            class.map_or(Prediction::Value(value), |class| Prediction::Class(class))
        };
        let label_range = self.schema()?.range_of_offset_label();
        Ok(Predictions { rows: values.into_iter().map(name).collect(), notes, label_range })
    }

    /// A row of outputs for each row of `input`.
    fn apply(
        &self,
        input: Unlabelled<'_>,
        output: Output,
        notes: &mut Vec<String>,
    ) -> Result<Array2<f64>> {
        let classifies = !self.classes().is_empty();
        let (rows, values): (usize, Vec<f64>) = match &self.content {
            Content::Linear { intercept, weights, unit_rows } => {
                let (data, residuals) = input.read(self.schema()?, Storage::Auto, false, notes)?;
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
                (data.rows(), (0..data.rows()).into_par_iter().map(value).collect())
            }
            Content::General { parameters, setup, transform } => {
                let storage = if setup.sparse { Storage::Sparse } else { Storage::Dense };
                let kind = self.kind()?;
                let ratings = matches!(kind.family, Family::Factors { .. });
                let (mut data, residuals) = input.read(self.schema()?, storage, ratings, notes)?;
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
                (data.rows(), chunks.into_iter().flatten().map(in_label_units).collect())
            }
        };
        let (count, model) = (values.len(), &self.model);
        let (columns, wanted) = match output {
            Output::Predictions => (1, "Model::predict must push one for each row"),
            Output::Scores => {
                ((count / rows).max(1), "Model::scores must push equally many for each row")
            }
        };
        Array2::from_shape_vec((rows, columns), values).map_err(|_| {
            Error::usage(format!(
                "the model {model} gave {count} values for {rows} rows, but {wanted}"
            ))
        })
    }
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
