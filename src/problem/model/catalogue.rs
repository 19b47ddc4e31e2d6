//! The built-in models by name, and the way to add another.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::network::{Activation, Network};
use super::{Link, Model};
use crate::core::objective::{Factors, Linear, Loss};
use crate::support::choice::{Choice, Spelling, count, unknown};
use crate::support::error::{Error, Result, refuse};

const WIDEST: u64 = 10_000_000;

/// What a model is told of its problem before it is built.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Setup {
    /// Features, after preparation.
    pub features: usize,
    /// Distinct labels, or 0 if the label is a quantity.
    pub classes: usize,
    /// Whether rows are stored sparse.
    pub sparse: bool,
    /// The training labels' mean, after preparation.
    pub label_mean: f32,
    /// False under `--no-intercept`.
    pub intercept: bool,
    /// The labels' spread, for a model that multiplies its parameters. A saved model needs none.
    #[serde(skip)]
    pub(crate) label_unit: Option<f32>,
}

/// A kind of model: a built-in one, parsed from text such as `mlp:hidden=128x64`, or your own.
///
/// Two are equal if they are spelt alike, and both are built in or both are your own.
#[derive(Clone)]
pub struct AnyModel {
    spelling: String,
    pub(crate) family: Family,
}

type Builder = dyn Fn(&Setup) -> Arc<dyn Model> + Send + Sync;

#[derive(Clone)]
pub(crate) enum Family {
    Linear,
    Softmax,
    Mlp {
        hidden: Vec<usize>,
        activation: Activation,
    },
    Factors {
        rank: usize,
    },
    /// It has its own loss.
    Custom {
        build: Arc<Builder>,
        classifies: bool,
    },
}

impl AnyModel {
    /// A model that `build` makes for each problem. Results record it as `name`.
    pub fn new<M: Model + 'static>(
        name: impl fmt::Display,
        build: impl Fn(&Setup) -> M + Send + Sync + 'static,
    ) -> Self {
        let build = Arc::new(move |setup: &Setup| Arc::new(build(setup)) as Arc<dyn Model>);
        Self { spelling: name.to_string(), family: Family::Custom { build, classifies: false } }
    }

    /// As [`new`](Self::new), for a model whose labels are classes.
    pub fn classifier<M: Model + 'static>(
        name: impl fmt::Display,
        build: impl Fn(&Setup) -> M + Send + Sync + 'static,
    ) -> Self {
        let mut model = Self::new(name, build);
        if let Family::Custom { classifies, .. } = &mut model.family {
            *classifies = true;
        }
        model
    }

    pub(crate) fn is_built_in(&self) -> bool {
        !matches!(self.family, Family::Custom { .. })
    }

    /// Allocates nothing, so that a model too large to fit can be refused by its shape.
    pub(crate) fn build(&self, setup: &Setup, loss: Loss) -> Arc<dyn Model> {
        let Setup { features, classes, sparse, intercept, .. } = *setup;
        let unit = setup.label_unit.unwrap_or(1.0);
        let network = |hidden: &[usize], activation| {
            let (link, outputs) =
                if classes > 0 { (Link::Softmax, classes) } else { (Link::Single(loss), 1) };
            Arc::new(Network {
                widths: [&[features], hidden, &[outputs]].concat(),
                activation,
                link,
                intercept,
                sparse,
                unit,
            })
        };
        match &self.family {
            Family::Linear => Arc::new(Linear { features, intercept, loss, sparse }),
            Family::Softmax => network(&[], Activation::Relu),
            Family::Mlp { hidden, activation } => network(hidden, *activation),
            Family::Factors { rank } => {
                Arc::new(Factors { ids: features, rank: *rank, mean: setup.label_mean, unit, loss })
            }
            Family::Custom { build, .. } => build(setup),
        }
    }
}

fn width(text: &str) -> Result<usize> {
    match count(text, 1)? {
        width @ ..=WIDEST => Ok(width as usize),
        _ => refuse!("{text} is more than the limit, {WIDEST}"),
    }
}

impl FromStr for AnyModel {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut choice = Choice::parse(text)?;
        let named = Spelling::of(choice.name);
        let (family, spelling) = match choice.name {
            "linear" => (Family::Linear, named),
            "softmax" => (Family::Softmax, named),
            "mlp" => {
                let hidden: Vec<usize> = choice
                    .take("hidden", |text| text.split('x').map(width).collect())?
                    .unwrap_or(vec![128]);
                let activation = choice.take("activation", str::parse)?.unwrap_or_default();
                let sizes = hidden.iter().map(usize::to_string).collect::<Vec<_>>().join("x");
                (
                    Family::Mlp { hidden, activation },
                    named.maybe("hidden", Some(sizes)).option(
                        "activation",
                        activation,
                        Activation::Relu,
                    ),
                )
            }
            "mf" => {
                let rank = choice.take("rank", width)?.unwrap_or(10);
                (Family::Factors { rank }, named.maybe("rank", Some(rank)))
            }
            other => return Err(unknown("model", other, &["linear", "softmax", "mlp", "mf"])),
        };
        choice.finish(Self { spelling: spelling.to_string(), family })
    }
}

/// The linear model.
impl Default for AnyModel {
    fn default() -> Self {
        Self { spelling: "linear".to_owned(), family: Family::Linear }
    }
}

impl PartialEq for AnyModel {
    fn eq(&self, other: &Self) -> bool {
        self.spelling == other.spelling && self.is_built_in() == other.is_built_in()
    }
}

impl fmt::Display for AnyModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.spelling)
    }
}

impl fmt::Debug for AnyModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AnyModel").field(&self.spelling).finish()
    }
}
