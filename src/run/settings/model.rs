//! Which losses, data and labels each model takes.

use super::{Config, Refusal, filled, unused};
use crate::core::objective::{Loss, Shape};
use crate::problem::data::{Prep, Source, Storage};
use crate::problem::model::{AnyModel, Family};
use crate::support::error::{Error, Result, refuse};
use crate::support::memory;

/// The vectors of parameters that even a serial run holds: state, updates and snapshots.
const LEAST_VECTORS: f64 = 12.0;

pub(crate) struct ModelPlan {
    pub kind: AnyModel,
    /// For a model with its own loss, the nearest one: it gives the best constant prediction.
    pub loss: Loss,
    pub intercept: bool,
}

impl ModelPlan {
    pub(super) fn new(c: &mut Config) -> Result<Self, Refusal> {
        let kind = filled(&mut c.model, AnyModel::default());
        let own_loss = |c: &mut Config, loss| {
            c.loss.take_if(|given| *given == loss);
            unused(
                &mut c.loss,
                Loss::Squared,
                "loss",
                &format!("under --model {kind}, which has its own"),
            )
            .map(|()| loss)
        };
        let loss = match kind.family {
            Family::Softmax | Family::Custom { classifies: true, .. } => {
                own_loss(c, Loss::Logistic)?
            }
            Family::Custom { .. } => own_loss(c, Loss::Squared)?,
            _ => filled(&mut c.loss, Loss::Squared),
        };
        match kind.family {
            Family::Mlp { .. } if loss == Loss::Hinge => {
                refuse!("--model mlp classifies by --loss logistic, not hinge")
            }
            Family::Factors { .. } => check_ratings(c, loss)?,
            _ => {}
        }
        if matches!(kind.family, Family::Mlp { .. } | Family::Factors { .. }) {
            unused(
                &mut c.no_intercept,
                false,
                "no-intercept",
                &format!("under --model {kind}, whose biases are part of it"),
            )?;
        } else {
            c.no_intercept.get_or_insert(false);
        }
        Ok(Self { kind, loss, intercept: c.no_intercept != Some(true) })
    }

    pub fn reads_ratings(&self) -> bool {
        matches!(self.kind.family, Family::Factors { .. })
    }

    /// `place` names the label's column.
    pub fn check_classes(&self, classes: usize, rows: usize, place: String) -> Result<()> {
        let (kind, is_linear) = (&self.kind, matches!(self.kind.family, Family::Linear));
        let cause = match classes {
            _ if !self.loss.classifies() => return Ok(()),
            1 => "every row has the same label, but two or more values are needed".to_owned(),
            3.. if is_linear => format!(
                "--loss {} needs two label values, but there are {classes}; --model softmax takes more",
                self.loss
            ),
            11.. if 2 * classes > rows => {
                format!(
                    "{classes} values in {rows} rows look like a quantity or an id, not classes for --model {kind}; check --label"
                )
            }
            _ => return Ok(()),
        };
        Err(Error::data(place, cause))
    }

    pub fn check_fits(&self, shape: Shape) -> Result<()> {
        let (kind, parameters) = (&self.kind, shape.blocks as f64 * shape.block_len as f64);
        memory::check(LEAST_VECTORS * parameters * size_of::<f32>() as f64, || {
            format!("training --model {kind}, with its {parameters} parameters,")
        })?;
        if parameters == 0.0 || shape.blocks >= u32::MAX as usize {
            refuse!(
                "--model {kind} has {} blocks of parameters, but needs from 1 to below {}",
                shape.blocks,
                u32::MAX
            );
        }
        Ok(())
    }
}

fn check_ratings(c: &mut Config, loss: Loss) -> Result<(), Refusal> {
    let is_other_data = |source: &Source| match source {
        Source::Synthetic(generator) => !generator.makes_ratings(),
        other => *other == Source::Year,
    };
    if loss.classifies() {
        refuse!("--model mf predicts ratings, so it takes --loss squared or huber, not {loss}");
    } else if c.data.as_ref().is_none_or(is_other_data) {
        refuse!("--model mf needs a file of user, item and rating, or synth:ratings");
    }
    let why = "under --model mf, whose rows are pairs of ids";
    c.prep.take_if(|prep| *prep == Prep::None);
    c.storage.take_if(|storage| *storage == Storage::Sparse);
    unused(&mut c.prep, Prep::Auto, "prep", why)?;
    unused(&mut c.storage, Storage::Auto, "storage", why)?;
    unused(&mut c.one_hot, Vec::new(), "one-hot", why)?;
    if c.missing == Some(crate::problem::data::Missing::Mean) {
        refuse!("--missing mean cannot fill in an id: use --missing drop");
    }
    Ok(())
}
