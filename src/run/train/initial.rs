//! The parameters that a run starts from.

use super::RowProblem;
use std::path::Path;

use rand_distr::{Distribution, StandardNormal};

use super::fitted::Content;
use super::{Fitted, Problem, Runner};
use crate::core::kernel::Floats;
use crate::problem::data::Prep;
use crate::run::settings::{Checked, InitKind};
use crate::support::error::{Error, Result};
use crate::support::random::{self, Purpose};

impl Runner<'_> {
    pub(super) fn initial(&self, plan: &Checked) -> Result<Floats> {
        let (shape, seed) = (self.objective.outline().shape, plan.seed);
        let mut floats = self.saved.clone().unwrap_or_else(|| Floats::zeros(shape.parameters()));
        let w = &mut floats[..shape.parameters()];
        match plan.init.0 {
            InitKind::Model => self.objective.initialize(seed, w)?,
            InitKind::Constant(value) => w.fill(value as f32),
            InitKind::Normal { deviation } => {
                let random = &mut random::stream(seed, Purpose::Init, [0, 0]);
                w.fill_with(|| {
                    (deviation * Distribution::<f64>::sample(&StandardNormal, random)) as f32
                });
            }
            InitKind::Saved { .. } => {}
        }
        w[shape.trained()..].fill(0.0);
        // Nothing would ever train or penalize a block that no row touches.
        if shape.sparse && w.iter().any(|w| *w != 0.0) {
            let blocks = w.chunks_mut(shape.block_len).zip(self.objective.block_use());
            blocks.filter(|(_, share)| **share == 0.0).for_each(|(block, _)| block.fill(0.0));
        }
        Ok(floats)
    }
}

impl Problem {
    /// The model that is saved at `path`, as parameters for this problem.
    pub(super) fn saved_parameters(&self, path: &Path) -> Result<Floats> {
        if let Some(rows) = self.rows() {
            return rows.saved_parameters(path);
        }
        let (saved, wanted) = (Fitted::load(path)?, self.data().features);
        if saved.schema().is_ok() || saved.weights().len() != wanted {
            return Err(Error::data(
                path.display(),
                format!(
                    "--init needs the {wanted} parameters of an objective, which this does not hold"
                ),
            ));
        }
        Ok(Floats::copy_of(&Vec::from_iter(saved.weights().iter().map(|w| *w as f32))))
    }
}

impl RowProblem {
    fn saved_parameters(&self, path: &Path) -> Result<Floats> {
        let kind = &self.plan.model.kind;
        let misfit = |why: String| {
            Error::data(path.display(), format!("--init cannot continue from this model: {why}"))
        };
        let saved = Fitted::load_for(path, kind)?
            .map_err(|other| misfit(format!("it is {other}, and this run's is {kind}")))?;
        if let Some(difference) = saved.schema()?.difference_from(&self.loaded.schema) {
            return Err(misfit(difference));
        }
        if let Some(leak) = self.split.leak(&saved.lineage, self.plan.names_its_split()) {
            return Err(misfit(leak));
        }
        let other_prep = |prep: Prep| {
            misfit(format!(
                "it was trained under --prep {prep}, and this run has {}",
                self.transform.applied()
            ))
        };
        let w: Vec<f64> = match saved.content() {
            Content::Linear { unit_rows, .. }
                if *unit_rows != (self.transform.applied() == Prep::UnitRows) =>
            {
                return Err(misfit("only one of the two runs has --prep unit-rows".to_owned()));
            }
            Content::Linear { weights, intercept, .. } => {
                self.transform.unfold(weights, *intercept)
            }
            Content::General { transform, .. }
                if transform.applied() != self.transform.applied() =>
            {
                return Err(other_prep(transform.applied()));
            }
            Content::General { transform, .. } if !transform.is_near(&self.transform) => {
                let why = "its --prep was fitted to other rows; train both under --prep none or unit-rows";
                return Err(misfit(why.to_owned()));
            }
            Content::General { parameters, setup, .. } if setup.sparse == self.setup.sparse => {
                let mut w = parameters.clone();
                self.model().fold_unit(&mut w, -1.0);
                w
            }
            Content::General { .. } => {
                return Err(misfit("it was trained under another --storage".to_owned()));
            }
        };
        Ok(Floats::copy_of(&w.iter().map(|w| *w as f32).collect::<Vec<_>>()))
    }
}
