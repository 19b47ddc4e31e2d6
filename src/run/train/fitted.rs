//! A trained model, as it is saved.

use std::path::Path;

use serde::{Deserialize, Deserializer, Serialize};

use super::lineage::Training;
use crate::core::metrics::null_as_nan;
use crate::core::objective::Loss;
use crate::problem::data::{Prep, Schema, Transform};
use crate::problem::model::{AnyModel, Family, Setup};
use crate::support::error::{Error, Result, refuse};
use crate::support::files;

const FORMAT: u32 = 1;

/// A trained model, which applies to raw rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fitted {
    format: u32,
    pub(super) model: String,
    /// Whether it is from another crate, whatever its name. The first release did not record this.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) custom: bool,
    /// The loss of a built-in classifier, which says what its scores mean. Earlier releases did not record this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) loss: Option<String>,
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

    pub(super) fn kind(&self) -> Result<AnyModel> {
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
}
